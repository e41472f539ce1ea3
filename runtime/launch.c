/* launch.c - starts a kernel. A small one is called at once. For others, the arrays are read from its block,
 * so that one whose target overlaps a source can be given a buffer, and so that the queue knows what it
 * touches. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

enum { ROLE, OFFSET, VIEW, VIEW_HEAD = 3, MOST_VIEW_WORDS = VIEW_HEAD + 2 * AF_MAX_RANK };

enum { NEAR = 32 }; /* bytes */

static bool is_in_block(int64_t reference)
{
    return reference & 1;
}

static int64_t read_word(const int64_t *block, int64_t reference)
{
    return is_in_block(reference) ? block[reference >> 1] : reference >> 1;
}

static int64_t words_of(const int64_t *array)
{
    return VIEW + VIEW_HEAD + array[VIEW + 2]; /* twice the rank is its reference */
}

static AfStrided *read_view(const int64_t *array, const int64_t *block, int64_t *room)
{
    for (int64_t i = VIEW; i < words_of(array); i++)
        room[i - VIEW] = read_word(block, array[i]);
    room[0] += array[OFFSET];
    return (AfStrided *)room;
}

AfJob af_read_job(const AfKernelPlan *plan, int64_t *block, int64_t *room, AfUse *uses)
{
    const int64_t *array = plan->words;
    for (int64_t i = 0; i < plan->narrays; i++, array += words_of(array))
        uses[i] = (AfUse){array[ROLE], read_view(array, block, room + (array - plan->words))};
    return (AfJob){NULL, block, plan->block_words, plan->rank, plan->divisible, .nuses = plan->narrays, uses};
}

/* --- Buffers --- */

/* Makes a view one of a new buffer. Strides of 0 stay so, as do those that are constants in `array`, if
 * given. */
static AfBuffer *move_to_buffer(AfCall *call, AfStrided *view, const int64_t *array)
{
    AfSpan span = {0, view->item_bytes};
    for (int is_free = 0; is_free < 2; is_free++) {
        for (int64_t i = view->rank - 1; i >= 0; i--) {
            AfAxis *axis = &view->axes[i];
            if ((!array || is_in_block(array[VIEW + VIEW_HEAD + 2 * i + 1])) != is_free || !axis->stride)
                continue;
            if (is_free)
                axis->stride = span.high - span.low;
            *(axis->stride < 0 ? &span.low : &span.high) += (axis->extent - 1) * axis->stride;
        }
    }
    AfBuffer *buffer = af_buffer_new(call, span.high - span.low, false);
    view->data = buffer ? buffer->data - span.low : NULL;
    return buffer;
}

static void tell_kernel(const int64_t *array, int64_t *block, const AfStrided *view)
{
    block[array[VIEW] >> 1] = (intptr_t)view->data - array[OFFSET];
    for (int64_t i = 0; i < view->rank; i++) {
        int64_t reference = array[VIEW + VIEW_HEAD + 2 * i + 1];
        if (is_in_block(reference))
            block[reference >> 1] = view->axes[i].stride;
    }
}

static AfStrided *duplicate(const AfStrided *view, int64_t *room)
{
    return memcpy(room, view, sizeof *view + (size_t)view->rank * sizeof *view->axes);
}

/* Copies each element once, however often it is repeated. */
static void copy_distinct(AfCall *call, const AfStrided *to, const AfStrided *from)
{
    int64_t room[2][MOST_VIEW_WORDS];
    AfStrided *target = duplicate(to, room[0]), *source = duplicate(from, room[1]);
    for (int64_t i = 0; i < to->rank; i++)
        if (!to->axes[i].stride)
            target->axes[i].extent = source->axes[i].extent = 1;
    af_submit_copy(call, target, source);
}

int64_t af_copy(AfCall *call, const AfStrided *target, const AfStrided *source)
{
    int64_t room[MOST_VIEW_WORDS];
    if (!af_overlaps(target, source)) {
        af_submit_copy(call, target, source);
        return 0;
    }
    AfStrided *staged = duplicate(source, room);
    AfBuffer *buffer = move_to_buffer(call, staged, NULL);
    if (!buffer)
        return -1;
    copy_distinct(call, staged, source);
    af_submit_copy(call, target, staged);
    af_buffer_free(call, buffer);
    return 0;
}

/* --- Launches --- */

bool af_uses_conflict(AfUse target, AfUse source)
{
    return source.role & AF_SUSPECT &&
           ((target.role | source.role) & AF_TABLE ? af_overlaps : af_conflicts)(target.view, source.view);
}

/* A source that can be moved is small, and is copied. For any other, the target goes by way of a buffer. Each
 * call deals with the first conflict from the i-th array on. */
static int64_t submit_from(AfCall *call, const AfJob *job, const AfKernelPlan *plan, int64_t i)
{
    while (i < job->nuses && !af_uses_conflict(job->uses[0], job->uses[i]))
        i++;
    if (i == job->nuses)
        return af_submit(call, job);
    int64_t moved = job->uses[i].role & AF_MOVABLE ? i : 0, room[MOST_VIEW_WORDS];
    AfStrided *view = job->uses[moved].view, *original = duplicate(view, room);
    const int64_t *array = plan->words;
    for (int64_t k = 0; k < moved; k++)
        array += words_of(array);
    AfBuffer *buffer = move_to_buffer(call, view, array);
    if (!buffer)
        return -1;
    tell_kernel(array, job->block, view);
    if (moved)
        copy_distinct(call, view, original);
    int64_t result = submit_from(call, job, plan, moved ? i + 1 : job->nuses);
    if (!moved)
        af_submit_copy(call, original, view);
    af_buffer_free(call, buffer);
    return result;
}

typedef enum { AT_ONCE, MAY_WAIT, ATTEMPTED } Way;

static __attribute__((noinline)) int64_t submit(AfCall *call, const AfKernelPlan *plan, AfTileBody *body,
                                                int64_t *block, int64_t cost, int64_t work, Way way)
{
    int64_t room[plan->nwords + 1];
    AfUse uses[plan->narrays + 1];
    AfJob job = af_read_job(plan, block, room, uses);
    job.body = body;
    job.cost = cost;
    job.work = work;
    job.may_wait = way == MAY_WAIT;
    if (way == ATTEMPTED)
        return af_attempt_job(call, &job);
    return submit_from(call, &job, plan, af_least(1, plan->narrays));
}

static AfSpan span_of(const int64_t *array, const int64_t *block)
{
    int64_t data = read_word(block, array[VIEW]) + array[OFFSET];
    AfSpan span = {data, data + (array[VIEW + 1] >> 1)};
    for (const int64_t *axis = array + VIEW + VIEW_HEAD; axis < array + words_of(array); axis += 2) {
        int64_t reach =
            (int64_t)((uint64_t)(read_word(block, axis[0]) - 1) * (uint64_t)read_word(block, axis[1]));
        span.low += af_least(reach, 0);
        span.high += af_greatest(reach, 0);
    }
    return span;
}

/* The suspects follow the target. */
static bool suspects_come_near(const AfKernelPlan *plan, const int64_t *block)
{
    const int64_t *array = plan->words;
    AfSpan target = span_of(array, block);
    for (int64_t i = 0; i < plan->nsuspects; i++) {
        array += words_of(array);
        if (af_spans_meet(target, span_of(array, block)))
            return true;
    }
    return false;
}

int64_t af_launch(AfCall *call, const AfKernelPlan *plan, AfTileBody *body, int64_t *block)
{
    int64_t points = af_greatest(block[AF_BLOCK_BOUNDS + 2 * plan->rank - 1], plan->least_row);
    for (int64_t axis = 0; axis + 1 < plan->rank; axis++)
        points = af_saturating_product(points, block[AF_BLOCK_BOUNDS + 2 * axis + 1]);
    int64_t cost = plan->cost;
    for (uint64_t words = plan->loose_strides; words; words &= words - 1)
        cost += llabs(block[__builtin_ctzll(words)]) > NEAR ? AF_STRIDED_COST : 0;
    int64_t work = af_work_of(points, cost);
    af_spend(call, work < INT64_MAX ? work + AF_LAUNCH_WORK : work);
    bool is_small = work < AF_WORTH_WAITING;
    if (!is_small && work < AF_GRAIN && call->in_a_hurry) {
        call->in_a_hurry--;
        is_small = true;
    }
    if (!is_small || call->is_pending || block[AF_BLOCK_PARTS] > 1 ||
        (plan->nsuspects && suspects_come_near(plan, block)))
        return submit(call, plan, body, block, cost, work,
                      plan->may_wait && (!is_small || call->is_pending) ? MAY_WAIT : AT_ONCE);
    body(block, 0, block + AF_BLOCK_BOUNDS);
    return 1;
}

int64_t af_launch_attempt(AfCall *call, const AfKernelPlan *plan, AfTileBody *body, int64_t *block)
{
    int64_t cost = block[AF_BLOCK_COST];
    return submit(call, plan, body, block, cost, af_work_of(block[AF_BLOCK_BOUNDS + 1], cost), ATTEMPTED);
}
