/* attempt.c - runs a chunk of a hand-written loop as a kernel, and undoes it if that gives up.
 * Chunks are timed, so that the next one is about as long as threads need and as short as signals do. */
#include "job.h"

#include <string.h>

enum {
    CHUNK_WORK = 400 * AF_MICROSECOND,     /* for each thread. What has to be kept then stays in the cache */
    EVEN_WORK = 20000 * AF_MICROSECOND,    /* up to here, a chunk grows until each thread has several tiles */
    LONGEST_WORK = 75000 * AF_MICROSECOND, /* of a grain. At twice that, a chunk is given up */
    TILES_OF_THREAD = 8,
    POLL_WORK = 2000, /* iterations between two looks at the clock */
    ALONE_NANOSECONDS = 30 * AF_MICROSECOND,
    LATE_FACTOR = 16,
};

typedef struct {
    AfCall stand_in; /* which has notes of its own, and a poll that any thread may call */
    int64_t deadline;
    bool is_late;
    const AfJob *job;
    int64_t pieces, tiles;
} Attempt;

static int64_t iterations_for(int64_t work, int64_t cost)
{
    return work * (16 * AF_CYCLES_PER_UNIT) / cost;
}

int64_t af_chunk(int64_t cost, int64_t left, int64_t grain)
{
    if (af_work_of(left, cost) < CHUNK_WORK)
        return left;
    if (iterations_for(LONGEST_WORK, cost) < grain)
        return 0;
    int64_t each = af_greatest(iterations_for(CHUNK_WORK, cost),
                               af_least(TILES_OF_THREAD * grain, iterations_for(EVEN_WORK, cost)));
    int64_t run = af_greatest(each / grain, 1) * grain * af_threads();
    return left < run + run / 2 ? left : run;
}

static bool has_given_up(const AfCall *stand_in)
{
    return __atomic_load_n(&stand_in->notes[AF_SITE_FAULT], __ATOMIC_RELAXED);
}

static bool should_stop(AfCall *stand_in)
{
    Attempt *a = (Attempt *)stand_in;
    bool is_late = af_nanoseconds() > a->deadline && !has_given_up(stand_in);
    if (is_late)
        __atomic_store_n(&a->is_late, true, __ATOMIC_RELAXED);
    return is_late || has_given_up(stand_in);
}

static void run_tile(const void *shared, int tile)
{
    const Attempt *a = shared;
    int64_t bounds[2];
    for (int i = 0; i < 2; i++)
        bounds[i] = af_least(a->pieces * (tile + i) / a->tiles * a->job->divisible, af_extent_of(a->job, 0));
    if (!has_given_up(&a->stand_in))
        a->job->body(a->job->block, tile, bounds);
}

static bool are_apart(const AfJob *job)
{
    for (const AfUse *u = job->uses, *end = u + job->nuses; u < end; u++) {
        if (!(u->role & AF_WRITTEN))
            continue;
        if (af_overlaps_itself(u->view))
            return false;
        for (const AfUse *other = job->uses; other < end; other++)
            if (other != u && !(other->role & AF_KEPT) && af_overlaps(u->view, other->view))
                return false;
    }
    return true;
}

/* Returns whether all tiles have run to their ends. */
static bool run_tiles(AfCall *call, Attempt *a)
{
    af_flush(call);
    af_share_work(call, run_tile, a, a->tiles, a->job->work);
    return !has_given_up(&a->stand_in) && !a->is_late;
}

/* Keeps a copy of each array from the i-th on, until it is clear that the chunk stands. */
static bool run_keeping(AfCall *call, Attempt *a, int64_t i)
{
    while (i < a->job->nuses &&
           !(a->job->uses[i].role & AF_KEPT && af_span_of(a->job->uses[i].view, -1).high))
        i++;
    if (i == a->job->nuses)
        return run_tiles(call, a);
    const AfStrided *view = a->job->uses[i].view;
    int64_t room[AF_MOST_VIEW_WORDS];
    AfStrided *copy = af_duplicate(view, room);
    AfBuffer *buffer = af_move_to_buffer(call, copy, NULL);
    if (!buffer)
        return false;
    af_copy_distinct(call, copy, view);
    bool stands = run_keeping(call, a, i + 1);
    if (!stands)
        af_copy_distinct(call, view, copy);
    af_flush(call);
    af_buffer_free(call, buffer);
    return stands;
}

int64_t af_attempt_job(AfCall *call, const AfJob *job, bool may_fail)
{
    if (!are_apart(job))
        return 0;
    uint8_t notes[call->nsites + AF_FIXED_SITES];
    int64_t run = af_extent_of(job, 0), pieces = (run - 1) / job->divisible + 1;
    bool is_alone = job->work < AF_GRAIN, is_timed = may_fail || !is_alone;
    int64_t start = is_timed ? af_nanoseconds() : 0;
    Attempt a = {.job = job, .pieces = pieces, .tiles = af_least(pieces, af_tiles_for(job->work))};
    a.stand_in.notes = memset(notes, 0, sizeof notes);
    a.stand_in.ignored = call->ignored;
    a.stand_in.budget = POLL_WORK;
    a.stand_in.poll = should_stop;
    a.deadline = start + (is_alone && pieces > 1 ? ALONE_NANOSECONDS : 2 * LONGEST_WORK);
    job->block[AF_BLOCK_CALL] = (intptr_t)&a.stand_in;
    bool stands = run_keeping(call, &a, 0);
    int64_t spent = is_timed ? af_nanoseconds() - start : job->work;
    af_spend(call, spent);
    if (!stands) {
        bool may_retry = a.is_late && (is_alone ? pieces > 1 : pieces > af_threads());
        return may_retry ? -af_least(af_saturating_product(job->cost, LATE_FACTOR), INT64_MAX / 4) : 0;
    }
    for (int64_t site = 1; notes[0] && site < call->nsites; site++)
        af_note(call, site, notes[site]);
    return is_timed ? 1 + spent * af_least(a.tiles, af_threads()) * (16 * AF_CYCLES_PER_UNIT) / run
                    : job->cost;
}
