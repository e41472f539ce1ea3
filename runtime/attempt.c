/* attempt.c - runs a chunk of a hand-written loop as a kernel, and undoes it if that gives up.
 * Chunks are timed, so that the next one is about as long as threads need and as short as signals do. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_WORK = 400 * AF_MICROSECOND,     /* for each thread. Its log then stays in the cache */
    EVEN_WORK = 20000 * AF_MICROSECOND,    /* up to here, a chunk grows until each thread has several tiles */
    LONGEST_WORK = 75000 * AF_MICROSECOND, /* of a grain. At twice that, a chunk is given up */
    TILES_OF_THREAD = 8,
    POLL_WORK = 2000, /* iterations between two looks at the clock */
    ALONE_NANOSECONDS = 30 * AF_MICROSECOND,
    LATE_FACTOR = 16,
};

enum { LEAST_LOG = 1 << 15, MOST_LOG = 1 << 25 }; /* bytes */

typedef struct {
    AfCall stand_in;         /* which has notes of its own, and a poll that any thread may call */
    int64_t start, patience; /* a brief attempt starts the clock at its first poll, if any */
    bool is_late;
    const AfJob *job;
    int64_t grain, work, pieces, tiles, finished;
    uint64_t taken; /* a bit for each log that a tile is writing to */
    struct {
        _Alignas(64) AfLog log;
    } seats[AF_MAX_TILES];
} Attempt;

static int64_t iterations_for(int64_t work, int64_t cost)
{
    return work * (AF_COST_PER_UNIT) / cost;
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
    int64_t now = af_nanoseconds();
    if (!a->start)
        a->start = now;
    bool is_late = now - a->start > a->patience && !has_given_up(stand_in);
    if (is_late)
        __atomic_store_n(&a->is_late, true, __ATOMIC_RELAXED);
    return is_late || has_given_up(stand_in);
}

/* --- Logs --- */

int64_t af_grow_log(AfLog *log)
{
    size_t used = (size_t)(log->next - log->start),
           room = (size_t)af_greatest(2 * (log->end - log->start), LEAST_LOG);
    char *start = room <= MOST_LOG ? af_block_resize(log->start, room) : NULL;
    if (start)
        *log = (AfLog){start + used, start + room, start};
    return start != NULL;
}

static void undo(const AfLog *log)
{
    for (const char *end = log->next; end != log->start;) {
        const AfSaved *saved = (const AfSaved *)end - 1;
        char *const *addresses = (char *const *)saved - (saved->is_scattered ? saved->lanes : 0);
        const char *elements = end -= saved->bytes;
        for (int64_t lane = 0; lane < saved->lanes; lane++)
            if (saved->active >> lane & 1)
                memcpy(saved->is_scattered ? addresses[lane] : saved->first + lane * saved->stride,
                       elements + lane * saved->item_bytes, saved->item_bytes);
    }
}

/* --- Running --- */

static int take_seat(Attempt *a)
{
    for (int seat = 0;; seat = (seat + 1) % af_threads())
        if (!(__atomic_fetch_or(&a->taken, UINT64_C(1) << seat, __ATOMIC_ACQUIRE) >> seat & 1))
            return seat;
}

static void run_tile(const void *shared, int tile)
{
    Attempt *a = (Attempt *)shared;
    if (has_given_up(&a->stand_in))
        return;
    int seat = take_seat(a);
    int64_t bounds[] = {0, 0, (intptr_t)&a->seats[seat].log};
    for (int i = 0; i < 2; i++)
        bounds[i] = af_least(a->pieces * (tile + i) / a->tiles * a->grain, af_extent_of(a->job, 0));
    a->job->body(a->job->block, tile, bounds);
    __atomic_fetch_add(&a->finished, !has_given_up(&a->stand_in), __ATOMIC_RELAXED);
    __atomic_fetch_and(&a->taken, ~(UINT64_C(1) << seat), __ATOMIC_RELEASE);
}

static bool are_apart(const AfJob *job)
{
    for (const AfUse *u = job->uses, *end = u + job->nuses; u < end; u++) {
        if (!(u->role & AF_WRITTEN))
            continue;
        if (af_overlaps_itself(u->view))
            return false;
        for (const AfUse *other = job->uses; other < end; other++)
            if (other != u && af_overlaps(u->view, other->view))
                return false;
    }
    return true;
}

/* Returns whether all tiles have run to their ends. If not, none has left a trace. */
static bool run_tiles(AfCall *call, Attempt *a)
{
    int seats = a->tiles > 1 ? af_threads() : 1;
    for (int seat = 0; seat < seats; seat++)
        a->seats[seat].log = (AfLog){0};
    a->finished = 0;
    a->taken = 0;
    af_flush(call);
    if (a->work < AF_GRAIN)
        a->job->body(a->job->block, 0, (int64_t[]){0, af_extent_of(a->job, 0), (intptr_t)&a->seats[0].log});
    else
        af_share_work(call, run_tile, a, a->tiles, a->work);
    for (int seat = 0; seat < seats; seat++) {
        if (has_given_up(&a->stand_in))
            undo(&a->seats[seat].log);
        af_block_free(a->seats[seat].log.start);
    }
    return !has_given_up(&a->stand_in);
}

/* A shorter chunk helps if most tiles were slow, and not if one iteration is. */
static bool may_retry(const Attempt *a)
{
    if (!a->is_late || a->tiles == 1)
        return a->is_late && a->pieces > 1;
    return a->pieces > af_threads() && 2 * a->finished < a->tiles;
}

int64_t af_attempt_job(AfCall *call, const AfJob *job)
{
    if (!are_apart(job))
        return 0;
    uint8_t notes[call->nsites + AF_FIXED_SITES];
    int64_t run = af_extent_of(job, 0), cost = llabs(job->cost);
    Attempt a; /* whose seats are many */
    a.stand_in = (AfCall){.notes = memset(notes, 0, sizeof notes),
                          .ignored = call->ignored,
                          .budget = POLL_WORK,
                          .poll = should_stop};
    a.job = job;
    a.is_late = false;
    a.grain = af_greatest(job->divisible, 1);
    a.work = af_work_of(run, cost);
    a.pieces = (run - 1) / a.grain + 1;
    a.tiles = job->divisible && job->cost > 0 ? af_least(a.pieces, af_tiles_for(a.work)) : 1;
    a.start = a.work < AF_GRAIN ? 0 : af_nanoseconds();
    a.patience = a.work < AF_GRAIN && a.pieces > 1 ? ALONE_NANOSECONDS : 2 * LONGEST_WORK;
    job->block[AF_BLOCK_CALL] = (intptr_t)&a.stand_in;
    bool stands = run_tiles(call, &a);
    int64_t spent = a.start ? af_nanoseconds() - a.start : a.work;
    af_spend(call, spent);
    if (!stands)
        return may_retry(&a) ? -af_least(af_saturating_product(cost, LATE_FACTOR), INT64_MAX / 4) : 0;
    for (int64_t site = 1; notes[0] && site < call->nsites; site++)
        af_note(call, site, notes[site]);
    return 1 + spent * af_least(a.tiles, af_threads()) * (16 * AF_CYCLES_PER_UNIT) / run;
}
