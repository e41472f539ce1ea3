/* queue.c - lets launches wait, and then runs them together, a strip at a time, while their data is in the
 * cache.
 *
 * This is loop fusion, interchange and time tiling, decided from the addresses that a call really uses. Each
 * launch is cut along one axis, and its point i there is run at the time i + lag. The lag is the least that
 * keeps it behind all that it depends on, so a stencil trails its predecessor by a row. Each thread takes a
 * range of times. It leaves out the first points of a launch, which depend on its neighbour's, and those gaps
 * are filled in afterwards. A small launch that no lag would suit *follows* all the strips. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_ENTRIES = 256,
    MOST_REGIONS = 40,
    ARENA_WORDS = 10 * 1024,
    MOST_BYPASSES = 64, /* in a row: then the queue is only in the way */
    MOST_ALONE = 4,
    MOST_FOLLOWERS = 4,
    FOLLOWERS_SHARE = 16,                  /* of the work in the queue, at most */
    LONGEST_WAIT = 30000 * AF_MICROSECOND, /* of work, for the sake of signals */
    STRIP_BYTES = 24 * 1024,               /* half of a first-level cache */
    SWEEP_BYTES = 72 * 1024,               /* each of whose lines is used by several launches in a row */
    SKEWED_BYTES = 640 * 1024,             /* most of a second-level one */
    STRIP_WORK = AF_MICROSECOND / 4,       /* for each launch, to make up for its call */
    FEW_ROWS = 8,                          /* which kernels take together, so even long ones go in a strip */
    SWEEP = 16,                            /* launches */
    LINE = 64,
    SECOND_LEVEL = 2,
};

static const int64_t FAR = INT64_MAX / 4;

/* Point i of a launch runs at time i + lag, and a thread whose times start at t takes the points from t +
 * lead. */
typedef struct {
    int64_t lag, lead;
} Skew;

typedef struct {
    AfJob job;
    int64_t axis;   /* or negative if it is not cut */
    int64_t extent; /* 0 if it follows */
    Skew skew;
    bool follows;
    bool ends_epoch; /* warnings are due after it */
} Entry;

/* Of some accesses: the lowest address at time 0, and the highest before the points from `lead` on. */
typedef struct {
    int64_t low, high;
} Front;

/* Memory that launches walk through at one pace, or in no known way if that is 0. */
typedef struct {
    AfSpan span;
    int64_t pace, width; /* bytes */
    bool is_written;
    Front reads, writes;
} Region;

typedef struct AfQueue {
    int64_t nentries, followers, nregions, used, work, bypasses;
    int64_t first, last; /* times */
    int64_t widest;      /* gap */
    int64_t parts;       /* that a launch insists on, or 0 */
    int64_t grid, strip; /* the times that parts start at multiples of, and that a strip takes */
    int64_t lookahead;   /* bytes of the next strip to ask for after each launch */
    AfCall *epoch;       /* stands in for the call, to keep the notes of the latest launches apart */
    int64_t alone;       /* how often in a row a small launch has waited for nothing */
    Region regions[MOST_REGIONS];
    Entry entries[MOST_ENTRIES];
    int64_t arena[ARENA_WORDS];
} AfQueue;

/* --- Running --- */

static void run_points(const Entry *e, int64_t tile, int64_t start, int64_t stop)
{
    start = af_greatest(start, 0);
    stop = af_least(stop, e->extent);
    if (start >= stop)
        return;
    int64_t bounds[2 * AF_MAX_RANK];
    for (int64_t i = 0; i < e->job.rank; i++) {
        bounds[2 * i] = i == e->axis ? start : 0;
        bounds[2 * i + 1] = i == e->axis ? stop : af_extent_of(&e->job, i);
    }
    e->job.body(e->job.block, tile, bounds);
}

static int64_t start_of_part(const AfQueue *q, int64_t part)
{
    int64_t length = q->last - q->first,
            time = length / q->parts * part + length % q->parts * part / q->parts;
    return q->first + (part < q->parts ? time / q->grid * q->grid : time);
}

/* What all launches together touch at time 0, if none lags. */
static int64_t start_of_row(const Region *r)
{
    return af_least(r->reads.low, r->writes.low);
}

static int64_t length_of_row(const Region *r)
{
    return af_least(af_greatest(r->reads.high, r->writes.high) - start_of_row(r), r->pace);
}

/* How far the cache has been asked for the next strip. */
typedef struct {
    int64_t time, stop, region, offset;
} Lookahead;

static void look_ahead(const AfQueue *q, Lookahead *at)
{
    for (int64_t left = q->lookahead; left > 0 && at->time < at->stop;) {
        const Region *r = &q->regions[at->region];
        int64_t row = start_of_row(r) + at->time * r->pace, end = length_of_row(r);
        for (; left > 0 && at->offset < end; at->offset += LINE, left -= LINE)
            __builtin_prefetch((const char *)(row + at->offset), 0, SECOND_LEVEL);
        if (at->offset >= end) {
            at->offset = 0;
            at->region = at->region + 1 < q->nregions ? at->region + 1 : 0;
            at->time += !at->region;
        }
    }
}

static void run_part(const void *shared, int part)
{
    const AfQueue *q = shared;
    int64_t start = start_of_part(q, part), stop = start_of_part(q, part + 1);
    for (int64_t time = start; time < stop; time += q->strip) {
        int64_t end = af_least(time + q->strip, stop);
        Lookahead next = {.time = end, .stop = af_least(end + q->strip, stop)};
        for (const Entry *e = q->entries; e < q->entries + q->nentries; e++) {
            run_points(e, part, af_greatest(time - e->skew.lag, part ? start + e->skew.lead : 0),
                       end - e->skew.lag);
            look_ahead(q, &next);
        }
    }
}

static void fill_gap(const void *shared, int gap)
{
    const AfQueue *q = shared;
    int64_t time = start_of_part(q, gap + 1);
    for (const Entry *e = q->entries; e < q->entries + q->nentries; e++)
        run_points(e, gap, time - e->skew.lag, time + e->skew.lead);
}

static int64_t bytes_of_row(const AfQueue *q)
{
    int64_t bytes = 1;
    for (const Region *r = q->regions; r < q->regions + q->nregions; r++)
        bytes += af_least(r->pace, r->width + LINE);
    return bytes;
}

/* Many launches in step are a sweep. Each reads a little of the same rows, which the processor cannot
 * foresee. */
static void choose_strip(AfQueue *q)
{
    bool sweeps = q->nentries >= SWEEP && !q->widest;
    int64_t row = bytes_of_row(q);
    int64_t few = q->widest || sweeps ? af_least(FEW_ROWS, SKEWED_BYTES / 4 / row) : FEW_ROWS;
    double calls = (double)q->nentries * (double)(q->last - q->first) / (double)(q->work + 1);
    q->strip = af_greatest(af_greatest((sweeps ? SWEEP_BYTES : STRIP_BYTES) / row, few),
                           1 + (int64_t)(STRIP_WORK * calls));
    q->strip -= q->strip % (q->strip > 2 * FEW_ROWS ? 2 * FEW_ROWS : q->strip > FEW_ROWS ? FEW_ROWS : 1);
    q->lookahead = 0;
    for (const Region *r = q->regions; sweeps && r < q->regions + q->nregions; r++)
        q->lookahead += (length_of_row(r) + LINE) * q->strip / q->nentries;
}

static void run_strips(AfCall *call, AfQueue *q)
{
    int64_t length = q->last - q->first;
    q->grid = !q->parts && length >= LINE * LINE ? LINE : 1;
    if (!q->parts) {
        q->parts = af_least(af_tiles_for(q->work), q->widest ? af_threads() : 4 * af_threads());
        q->parts = af_least(q->parts, af_greatest(af_threads(), length / FEW_ROWS));
        q->parts = af_greatest(af_least(q->parts, length / (q->widest + q->grid)), 1);
    }
    choose_strip(q);
    af_share_work(call, run_part, q, q->parts, q->work);
    if (q->widest)
        af_share_work(call, fill_gap, q, q->parts - 1, q->work / length * q->widest);
}

/* The notes of the last epoch are the call's own, if it has not ended. */
static void pass_on_notes(AfCall *call, const AfQueue *q)
{
    uint8_t *own = call->notes;
    for (const Entry *e = q->entries, *end = e + q->nentries; e < end; e++) {
        uint8_t *notes = ((AfCall *)e->job.block[AF_BLOCK_CALL])->notes;
        if (notes[0] && e->ends_epoch) {
            call->notes = notes;
            call->warn_late(call);
            call->notes = own;
        }
        for (int64_t site = 0; notes[0] && e + 1 == end && site < call->nsites; site++)
            own[site] |= notes[site];
    }
}

int64_t af_flush(AfCall *call)
{
    if (call->device)
        return call->device->fetch(call, (AfSpan){0, INT64_MAX}, true);
    if (!call->is_pending)
        return true;
    AfQueue *q = call->queue;
    q->alone = q->nentries == 1 && q->work < AF_GRAIN ? q->alone + 1 : 0;
    if (q->alone >= MOST_ALONE)
        call->in_a_hurry = MOST_BYPASSES;
    if (q->nentries == 1 + q->followers)
        af_run_job(call, &q->entries[0].job);
    else
        run_strips(call, q);
    for (const Entry *e = q->entries; q->followers && e < q->entries + q->nentries; e++)
        if (e->follows)
            af_run_job(call, &e->job);
    call->is_pending = false;
    pass_on_notes(call, q);
    return true;
}

bool af_give_notes(AfCall *call)
{
    if (call->notes[0]) {
        af_flush(call);
        return call->warn(call);
    }
    if (call->is_pending && !call->device) {
        call->queue->entries[call->queue->nentries - 1].ends_epoch = true;
        call->queue->epoch = NULL;
    }
    return false;
}

static void note_bypass(AfCall *call)
{
    if (call->is_pending && ++call->queue->bypasses > MOST_BYPASSES)
        af_flush(call);
}

void af_wait_for_span(AfCall *call, AfSpan span, bool writes)
{
    if (call->device)
        call->device->fetch(call, span, writes);
    for (int64_t i = 0; call->is_pending && !call->device && i < call->queue->nregions; i++) {
        const Region *r = &call->queue->regions[i];
        if ((writes || r->is_written) && af_spans_meet(span, r->span))
            af_flush(call);
    }
}

int64_t af_touch(AfCall *call, const char *element, int64_t bytes, int64_t writes)
{
    AfSpan span = {(intptr_t)element, (intptr_t)element + bytes};
    if (call->device)
        return call->device->touch(call, span, writes);
    af_wait_for_span(call, span, writes);
    note_bypass(call);
    return true;
}

/* --- Finding a launch its place --- */

typedef struct {
    AfSpan whole, first; /* of all its points, and of those at 0 along the axis */
    int64_t pace;
    bool writes;
} Access;

static Access access_of(AfUse use, int64_t axis)
{
    int64_t pace = axis < 0 || use.role & AF_TABLE ? 0 : af_greatest(use.view->axes[axis].stride, 0);
    AfSpan whole = af_span_of(use.view), first = whole;
    if (pace && whole.low < whole.high)
        first.high -= (use.view->axes[axis].extent - 1) * pace;
    return (Access){whole, first, pace, use.role & AF_WRITTEN};
}

/* Most launches touch the very row that the last one did. */
static int64_t floor_quotient(int64_t a, int64_t b)
{
    return -b <= a && a < b ? -(a < 0) : a / b - (a % b < 0);
}

static void keep_behind(Skew *skew, const Access *a, Front front, int64_t pace)
{
    if (front.low == FAR)
        return;
    skew->lag = af_greatest(skew->lag, floor_quotient(a->first.high - 1 - front.low, pace));
    skew->lead = af_greatest(skew->lead, floor_quotient(front.high - 1 - a->first.low, pace));
}

/* Returns false if the launch depends on the queue in a way that no lag would honour. */
static bool find_skew(const AfQueue *q, Entry *e, const Access *accesses)
{
    Skew skew = {-FAR, -FAR};
    for (const Access *a = accesses; a < accesses + e->job.nuses; a++) {
        for (const Region *r = q->regions; r < q->regions + q->nregions; r++) {
            if (!(a->writes || r->is_written) || !af_spans_meet(a->whole, r->span))
                continue;
            if (!r->pace || (e->axis >= 0 && a->pace != r->pace))
                return false;
            keep_behind(&skew, a, r->writes, r->pace);
            if (a->writes)
                keep_behind(&skew, a, r->reads, r->pace);
        }
    }
    /* No point may fall to two threads. Either number can grow without harm. */
    if (skew.lag + skew.lead < 0) {
        skew.lag = af_greatest(skew.lag, af_least(0, -skew.lead));
        skew.lead = -skew.lag;
    }
    e->skew = skew;
    return true;
}

static int64_t words_of_epoch(const AfCall *call)
{
    return (int64_t)sizeof *call / 8 + call->nsites / 8 + 1;
}

static bool has_room(const AfCall *call, const AfJob *job)
{
    const AfQueue *q = call->queue;
    return q->nentries < MOST_ENTRIES && q->nregions + job->nuses <= MOST_REGIONS &&
           q->used + job->block_words + words_of_epoch(call) <= ARENA_WORDS &&
           (q->work <= LONGEST_WAIT || q->nentries < 8);
}

static bool keeps_step(const AfQueue *q, const Entry *e)
{
    int64_t gap = e->skew.lag + e->skew.lead, length = af_greatest(q->last - q->first, e->extent);
    int64_t parts = e->job.block[AF_BLOCK_PARTS];
    /* A launch that spans only some of the times would be left to only some of the threads. */
    if (4 * (q->last - q->first) < 3 * e->extent || (4 * e->extent < 3 * length && e->job.work >= AF_GRAIN))
        return false;
    /* The tiles of a sum fix its order, which must not depend on what else is waiting. */
    if ((parts || q->parts) && (gap || q->widest || e->skew.lag || q->first || e->extent != q->last ||
                                (parts && q->parts && parts != q->parts)))
        return false;
    return llabs(e->skew.lag) <= 2 * length &&
           (!gap || gap <= af_least(length / 8, SKEWED_BYTES / bytes_of_row(q)));
}

static void record_access(AfQueue *q, const Entry *e, Access a)
{
    Region *r = q->regions;
    while (r < q->regions + q->nregions && !(af_spans_meet(a.whole, r->span) &&
                                             (r->pace == a.pace || (e->axis < 0 && !e->follows && r->pace))))
        r++;
    if (r == q->regions + q->nregions)
        q->regions[q->nregions++] = (Region){a.whole, a.pace, 0, false, {FAR, -FAR}, {FAR, -FAR}};
    Front *front = a.writes ? &r->writes : &r->reads;
    front->low = af_least(front->low, a.first.low - e->skew.lag * r->pace);
    front->high = af_greatest(front->high, a.first.high + e->skew.lead * r->pace);
    r->span = (AfSpan){af_least(r->span.low, a.whole.low), af_greatest(r->span.high, a.whole.high)};
    r->width = af_greatest(r->width, a.first.high - a.first.low);
    r->is_written |= a.writes;
}

static void add_entry(AfCall *call, const Entry *entry, const Access *accesses)
{
    AfQueue *q = call->queue;
    Entry *e = &q->entries[q->nentries++];
    *e = *entry;
    if (!q->epoch) {
        q->epoch = memset(q->arena + q->used, 0, 8 * (size_t)words_of_epoch(call));
        q->epoch->notes = (uint8_t *)(q->epoch + 1);
        q->epoch->ignored = call->ignored;
        q->used += words_of_epoch(call);
    }
    e->job.block = memcpy(q->arena + q->used, e->job.block, 8 * (size_t)e->job.block_words);
    e->job.block[AF_BLOCK_CALL] = (intptr_t)q->epoch;
    q->used += e->job.block_words;
    for (int64_t i = 0; i < e->job.nuses; i++)
        record_access(q, e, accesses[i]);
    q->followers += e->follows;
    q->bypasses = 0;
    call->is_pending = true;
    if (e->follows)
        return;
    q->first = af_least(q->first, e->skew.lag);
    q->last = af_greatest(q->last, e->extent + e->skew.lag);
    q->widest = af_greatest(q->widest, e->skew.lag + e->skew.lead);
    q->parts = af_greatest(q->parts, e->job.block[AF_BLOCK_PARTS]);
    q->work += e->job.work;
}

static bool try_to_queue(AfCall *call, const AfJob *job, int64_t axis)
{
    AfQueue *q = call->queue;
    Entry e = {*job, axis, axis < 0 ? 1 : af_extent_of(job, axis), {0, 0}, false, false};
    Access accesses[MOST_REGIONS];
    for (int64_t i = 0; i < job->nuses; i++)
        accesses[i] = access_of(job->uses[i], axis);
    if (!call->is_pending)
        memset(q, 0, offsetof(AfQueue, alone));
    else if (!has_room(call, job) || !find_skew(q, &e, accesses) || !keeps_step(q, &e))
        return false;
    add_entry(call, &e, accesses);
    return true;
}

/* This keeps the queue open, as for a second product with one matrix after the parts of the first are added.
 * What the launch touches has no pace, so whatever depends on it cannot join the strips. */
static bool try_to_follow(AfCall *call, const AfJob *job)
{
    const AfQueue *q = call->queue;
    if (q->followers == MOST_FOLLOWERS || job->work > q->work / FOLLOWERS_SHARE || !has_room(call, job))
        return false;
    Access accesses[MOST_REGIONS];
    for (int64_t i = 0; i < job->nuses; i++)
        accesses[i] = access_of(job->uses[i], -1);
    add_entry(call, &(Entry){*job, -1, .follows = true}, accesses);
    return true;
}

/* The outermost axis, if it may be cut and has enough points to be shared out. Else a negative number. */
static int64_t axis_to_cut(const AfJob *job)
{
    int64_t axis = 0;
    while (axis + 1 < job->rank && af_extent_of(job, axis) == 1 && !job->block[AF_BLOCK_PARTS])
        axis++;
    int64_t extent = af_extent_of(job, axis);
    return job->divisible >> axis & 1 &&
                   (extent >= 8 * af_threads() || extent % af_threads() == 0 || job->work < AF_GRAIN)
               ? axis
               : -1;
}

static bool may_queue(AfCall *call, const AfJob *job)
{
    if (!job->may_wait || job->nuses > MOST_REGIONS || job->work > FAR / MOST_ENTRIES ||
        job->block_words + words_of_epoch(call) > ARENA_WORDS)
        return false;
    if (!call->queue && (call->queue = malloc(sizeof *call->queue)))
        call->queue->alone = 0;
    return call->queue;
}

static bool depends_on_queue(const AfCall *call, const AfJob *job)
{
    for (int64_t i = 0; call->is_pending && i < job->nuses; i++) {
        AfSpan span = af_span_of(job->uses[i].view);
        for (const Region *r = call->queue->regions; r < call->queue->regions + call->queue->nregions; r++)
            if ((job->uses[i].role & AF_WRITTEN || r->is_written) && af_spans_meet(span, r->span))
                return true;
    }
    return false;
}

int64_t af_submit(AfCall *call, const AfJob *job)
{
    if (call->device) {
        for (const AfUse *use = job->uses; use < job->uses + job->nuses; use++)
            af_wait_for_span(call, af_span_of(use->view), use->role & AF_WRITTEN);
        return af_run_job(call, job);
    }
    bool is_large = job->work >= AF_WORTH_WAITING, depends = depends_on_queue(call, job);
    if ((is_large || depends) && may_queue(call, job)) {
        int64_t axis = axis_to_cut(job);
        if (axis >= 0 && try_to_queue(call, job, axis))
            return 0;
        if (depends && job->work < AF_GRAIN && !job->block[AF_BLOCK_PARTS] && try_to_queue(call, job, -1))
            return 0;
        if (depends && try_to_follow(call, job))
            return 0;
        af_flush(call);
        if (is_large && axis >= 0 && try_to_queue(call, job, axis))
            return 0;
    }
    if (depends)
        af_flush(call);
    note_bypass(call);
    return af_run_job(call, job);
}

void af_end_queue(AfCall *call)
{
    af_flush(call);
    free(call->queue);
    call->queue = NULL;
}
