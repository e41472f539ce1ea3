/* job.h - a launch, as the runtime's own files pass it on. */
#ifndef AF_RUNTIME_JOB_H
#define AF_RUNTIME_JOB_H

#include "threads.h"

/* The addresses from `low` up to, and without, `high`. */
typedef struct {
    int64_t low, high;
} AfSpan;

typedef struct {
    int64_t role;
    AfStrided *view;
} AfUse;

typedef struct {
    AfTileBody *body;
    int64_t *block;
    int64_t block_words, rank, divisible, cost, work;
    bool may_wait;
    int64_t nuses;
    AfUse *uses;
} AfJob;

/* How a GPU hears of what the host does, so that code for the CPU alone is linked without any of it. */
typedef struct AfDevice {
    bool (*fetch)(AfCall *call, AfSpan span, bool writes);    /* both are false once the device has failed */
    bool (*touch)(AfCall *call, AfSpan element, bool writes); /* which is then accessed at once */
    void (*note_buffer)(AfCall *call, const AfBuffer *buffer, bool is_zeroed);
    void (*forget_buffer)(AfCall *call, const AfBuffer *buffer);
    bool (*multiply)(AfCall *caller, const AfInnerCall *call); /* false if the CPU has to */
} AfDevice;

static inline int64_t af_extent_of(const AfJob *job, int64_t axis)
{
    return job->block[AF_BLOCK_BOUNDS + 2 * axis + 1];
}

static inline int64_t af_least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t af_greatest(int64_t a, int64_t b)
{
    return a < b ? b : a;
}

static inline bool af_spans_meet(AfSpan a, AfSpan b)
{
    return a.low < b.high && b.low < a.high;
}

static inline AfSpan af_hull(AfSpan a, AfSpan b)
{
    return (AfSpan){af_least(a.low, b.low), af_greatest(a.high, b.high)};
}

static inline AfSpan af_span_of(const AfStrided *array)
{
    AfSpan span = {(intptr_t)array->data, (intptr_t)array->data + array->item_bytes};
    for (int64_t i = 0; i < array->rank; i++) {
        int64_t reach = (array->axes[i].extent - 1) * array->axes[i].stride;
        if (!array->axes[i].extent)
            return (AfSpan){0};
        span.low += af_least(reach, 0);
        span.high += af_greatest(reach, 0);
    }
    return span;
}

/* --- tiles.c --- */

static inline int64_t af_saturating_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t af_work_of(int64_t points, int64_t cost)
{
    return af_saturating_product(points, cost) / AF_COST_PER_UNIT;
}

static inline void af_spend(AfCall *call, int64_t work)
{
    if (__builtin_sub_overflow(call->budget, work, &call->budget))
        call->budget = -1;
}

/* The number of tiles that so much work is worth, which is a power of two. */
int64_t af_tiles_for(int64_t work);

/* Runs tasks that come to so much work, on threads if that pays. */
void af_share_work(AfCall *call, AfTask *task, const void *shared, int64_t count, int64_t work);

/* Runs a job now, and returns the number of its tiles. */
int64_t af_run_job(AfCall *call, const AfJob *job);

/* --- strided.c --- */

/* --- launch.c --- */

/* A job with no body yet. `room` needs as many words as the plan has, and `uses` as many arrays. */
AfJob af_read_job(const AfKernelPlan *plan, int64_t *block, int64_t *room, AfUse *uses);

/* Whether a kernel would overwrite a source before it has read it. */
bool af_uses_conflict(AfUse target, AfUse source);

/* --- attempt.c --- */

int64_t af_attempt_job(AfCall *call, const AfJob *job); /* its `divisible` is the grain */

/* --- copy.c --- */

/* Makes a job of a copy between arrays that do not overlap, and passes it on to af_submit. */
void af_submit_copy(AfCall *call, const AfStrided *target, const AfStrided *source);

/* --- queue.c --- */

/* Queues a job, or runs it after those that it depends on. Returns what af_run_job does, if that has run. */
int64_t af_submit(AfCall *call, const AfJob *job);

void af_wait_for_span(AfCall *call, AfSpan span, bool writes);

#endif
