/* strided.c - what only run time can tell about strided arrays: overlap, the order to copy in, and layout.
 * Needs ranks up to AF_MAX_RANK, and arrays that lie in memory, so that no offset overflows. Strides may be
 * negative, zero or unaligned. Nothing here allocates, and only af_copy touches an element. */
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

static bool is_empty(const AfStrided *array)
{
    for (int64_t i = 0; i < array->rank; i++)
        if (array->axes[i].extent == 0)
            return true;
    return false;
}

/* --- Overlap --- */

/* Enough for any slices of one array. The general problem is NP-complete, so the search must give up. */
enum { SEARCH_STEPS = 64 };

/* The sums that take each stride from 0 to `most` times. Strides are positive, distinct and descending. */
typedef struct {
    int n;
    int64_t reach; /* the largest sum */
    struct Term {
        int64_t stride, most;
    } terms[2 * AF_MAX_RANK];
} Sums;

/* The lowest and the highest address at which an element starts. */
typedef struct {
    int64_t first, last;
} Span;

static Span span_of(const AfStrided *array)
{
    Span span = {(intptr_t)array->data, (intptr_t)array->data};
    for (int64_t i = 0; i < array->rank; i++) {
        int64_t reach = (array->axes[i].extent - 1) * array->axes[i].stride;
        *(reach < 0 ? &span.first : &span.last) += reach;
    }
    return span;
}

static void add_axes(Sums *sums, const AfStrided *array)
{
    for (int64_t i = 0; i < array->rank; i++) {
        struct Term term = {llabs(array->axes[i].stride), array->axes[i].extent - 1};
        if (!term.stride || !term.most)
            continue;
        sums->reach += term.stride * term.most;
        int at = 0;
        while (at < sums->n && sums->terms[at].stride > term.stride)
            at++;
        if (at < sums->n && sums->terms[at].stride == term.stride) {
            sums->terms[at].most += term.most;
            continue;
        }
        for (int later = sums->n++; later > at; later--)
            sums->terms[later] = sums->terms[later - 1];
        sums->terms[at] = term;
    }
}

/* Whether some sum of the terms from `at` on, which come to `reach` at most, may lie in [low, high]. */
static bool may_hit(const Sums *sums, int at, int64_t reach, int64_t low, int64_t high, int *steps)
{
    if (high < 0 || low > reach)
        return false;
    if (low <= 0 || --*steps < 0)
        return true;
    int64_t divisor = 0;
    for (int i = at; i < sums->n; i++)
        divisor = af_gcd(sums->terms[i].stride, divisor);
    if (!divisor || high - high % divisor < low)
        return false;

    struct Term term = sums->terms[at];
    int64_t rest = reach - term.stride * term.most;
    int64_t times = high / term.stride < term.most ? high / term.stride : term.most;
    for (int64_t taken = times * term.stride; taken >= 0 && taken + rest >= low; taken -= term.stride)
        if (may_hit(sums, at + 1, rest, low - taken, high - taken, steps))
            return true;
    return false;
}

/* Count a's elements up from its first, and b's down from its last. Two of them share a byte when the two
 * distances add up to that between the starting points, give or take an item. */
static bool may_share_bytes(const AfStrided *a, const AfStrided *b, int64_t distance)
{
    Sums sums;
    sums.n = 0;
    sums.reach = 0;
    add_axes(&sums, a);
    add_axes(&sums, b);
    int steps = SEARCH_STEPS;
    return may_hit(&sums, 0, sums.reach, distance - a->item_bytes + 1, distance + b->item_bytes - 1, &steps);
}

/* Whether each axis steps clear of all that the finer ones cover, were the items `item_bytes` wide. */
static bool keeps_items_apart(const AfStrided *array, int64_t item_bytes)
{
    for (int64_t i = 0; i < array->rank; i++) {
        int64_t stride = llabs(array->axes[i].stride), covered = item_bytes;
        for (int64_t j = 0; j < array->rank; j++)
            if (j != i && llabs(array->axes[j].stride) <= stride)
                covered += llabs(array->axes[j].stride) * (array->axes[j].extent - 1);
        if (array->axes[i].extent > 1 && stride < covered)
            return false;
    }
    return true;
}

/* Views with the same strides are two fields of one array of records. If the records are apart, an element
 * can meet only the one at its own point. That covers identical views, nearby columns and interleavings. */
static bool are_fields_of_records(const AfStrided *a, const AfStrided *b)
{
    for (int64_t i = 0; i < a->rank; i++)
        if (a->axes[i].extent > 1 && a->axes[i].stride != b->axes[i].stride)
            return false;
    int64_t offset = (intptr_t)b->data - (intptr_t)a->data;
    int64_t start = offset < 0 ? offset : 0;
    int64_t stop = offset + b->item_bytes > a->item_bytes ? offset + b->item_bytes : a->item_bytes;
    return keeps_items_apart(a, stop - start);
}

int64_t af_conflicts(const AfStrided *target, const AfStrided *source)
{
    Span written = span_of(target), read = span_of(source);
    if (written.last + target->item_bytes <= read.first || read.last + source->item_bytes <= written.first)
        return false;
    if (is_empty(target) || are_fields_of_records(target, source))
        return false;
    return may_share_bytes(target, source, read.last - written.first);
}

/* --- Copying --- */

/* A transposing copy reads one line per point of a run. This many stay in the cache until the next run, even
 * when a stride of a power of two puts them all in one set. */
enum { STRIP_POINTS = 16 };

typedef struct {
    int64_t extent, to, from; /* the last two are strides */
} Loop;

typedef struct {
    char *to;
    const char *from;
    int64_t item_bytes;
    int rank;
    bool transposes;
    Loop loops[AF_MAX_RANK]; /* outermost first */
} Copy;

static void insert_loop(Copy *copy, Loop loop)
{
    if (loop.to < 0) {
        copy->to += (loop.extent - 1) * loop.to;
        copy->from += (loop.extent - 1) * loop.from;
        loop = (Loop){loop.extent, -loop.to, -loop.from};
    }
    int at = copy->rank++;
    for (; at > 0 && copy->loops[at - 1].to < loop.to; at--)
        copy->loops[at] = copy->loops[at - 1];
    copy->loops[at] = loop;
}

static void merge_loops(Copy *copy)
{
    int last = 0;
    for (int i = 1; i < copy->rank; i++) {
        Loop outer = copy->loops[last], inner = copy->loops[i];
        if (outer.to == inner.extent * inner.to && outer.from == inner.extent * inner.from)
            inner.extent *= outer.extent;
        else
            last++;
        copy->loops[last] = inner;
    }
    copy->rank = last + 1;
}

/* If the source runs along another loop than the target does, that loop goes second from the inside. */
static void pair_transposed_loops(Copy *copy)
{
    int last = copy->rank - 1, finest = last;
    for (int i = 0; i < last; i++)
        if (copy->loops[i].from && llabs(copy->loops[i].from) < llabs(copy->loops[finest].from))
            finest = i;
    copy->transposes = finest != last;
    if (copy->transposes) {
        Loop moved = copy->loops[finest];
        copy->loops[finest] = copy->loops[last - 1];
        copy->loops[last - 1] = moved;
    }
}

/* Finds the fewest loops that write the target forwards, in memory order. There is always at least one. */
static void plan_copy(Copy *copy, const AfStrided *target, const AfStrided *source)
{
    copy->to = target->data;
    copy->from = source->data;
    copy->item_bytes = target->item_bytes;
    copy->rank = 0;
    for (int64_t i = 0; i < target->rank; i++)
        if (target->axes[i].extent > 1)
            insert_loop(copy, (Loop){target->axes[i].extent, target->axes[i].stride, source->axes[i].stride});
    if (!copy->rank)
        insert_loop(copy, (Loop){1, copy->item_bytes, copy->item_bytes});
    merge_loops(copy);
    pair_transposed_loops(copy);
}

static bool is_contiguous(Loop loop, int64_t item_bytes)
{
    return loop.to == item_bytes && loop.from == item_bytes;
}

static inline void copy_items(char *to, const char *from, Loop loop, size_t item_bytes)
{
    for (int64_t i = 0; i < loop.extent; i++)
        memcpy(to + i * loop.to, from + i * loop.from, item_bytes);
}

static void copy_run(char *to, const char *from, Loop loop, int64_t item_bytes)
{
    if (is_contiguous(loop, item_bytes)) {
        memcpy(to, from, (size_t)(loop.extent * item_bytes));
        return;
    }
    switch (item_bytes) { /* with a constant size, memcpy is one move */
    case 1: copy_items(to, from, loop, 1); break;
    case 2: copy_items(to, from, loop, 2); break;
    case 4: copy_items(to, from, loop, 4); break;
    case 8: copy_items(to, from, loop, 8); break;
    case 16: copy_items(to, from, loop, 16); break;
    default: copy_items(to, from, loop, (size_t)item_bytes); break;
    }
}

/* Copies `rows` of `run`, in strips if the source lies across the runs. */
static void copy_plane(const Copy *copy, char *to, const char *from, Loop rows, Loop run)
{
    int64_t width = copy->transposes ? STRIP_POINTS : run.extent;
    for (int64_t j = 0; j < run.extent; j += width) {
        Loop strip = {run.extent - j < width ? run.extent - j : width, run.to, run.from};
        for (int64_t i = 0; i < rows.extent; i++)
            copy_run(to + i * rows.to + j * run.to, from + i * rows.from + j * run.from, strip,
                     copy->item_bytes);
    }
}

static void copy_loops(const Copy *copy, char *to, const char *from, const Loop *loops, int rank)
{
    if (rank == 1)
        copy_run(to, from, loops[0], copy->item_bytes);
    else if (rank == 2)
        copy_plane(copy, to, from, loops[0], loops[1]);
    else
        for (int64_t i = 0; i < loops->extent; i++)
            copy_loops(copy, to + i * loops->to, from + i * loops->from, loops + 1, rank - 1);
}

static void copy_tile(const void *captured, int64_t tile, const int64_t *bounds)
{
    (void)tile;
    const Copy *copy = captured;
    char *to = copy->to;
    const char *from = copy->from;
    Loop loops[AF_MAX_RANK];
    int i = 0;
    do {
        int64_t start = *bounds++, stop = *bounds++;
        loops[i] = (Loop){stop - start, copy->loops[i].to, copy->loops[i].from};
        to += start * loops[i].to;
        from += start * loops[i].from;
    } while (++i < copy->rank);
    copy_loops(copy, to, from, loops, copy->rank);
}

void af_copy(AfCall *call, const AfStrided *target, const AfStrided *source)
{
    if (is_empty(target))
        return;
    Copy copy;
    plan_copy(&copy, target, source);
    int64_t extents[AF_MAX_RANK];
    for (int i = 0; i < copy.rank; i++)
        extents[i] = copy.loops[i].extent;

    /* memcpy moves about 32 bytes a cycle, and a strided loop about half an item. */
    bool contiguous = is_contiguous(copy.loops[copy.rank - 1], copy.item_bytes);
    int64_t cost = contiguous ? (copy.item_bytes + 1) / 2 : 32;
    af_run_tiles(call, copy_tile, &copy, copy.rank, extents, -1, cost);
}

/* --- The layout of results --- */

typedef struct {
    int64_t item_bytes, rank, operands;
    const int64_t *extents, *strides;
} Layout;

typedef enum { UNDECIDED, INSIDE, OUTSIDE } Place;

/* Where the operands want an axis, relative to a later one. Only those that move along both have a say, and
 * any one of them can insist on C order. */
static Place place_of(const Layout *layout, int64_t axis, int64_t later)
{
    Place place = UNDECIDED;
    if (layout->extents[axis] == 1 || layout->extents[later] == 1)
        return place;
    for (int64_t i = 0; i < layout->operands && place != OUTSIDE; i++) {
        const int64_t *strides = layout->strides + i * layout->rank;
        if (strides[axis] && strides[later])
            place = llabs(strides[axis]) < llabs(strides[later]) ? INSIDE : OUTSIDE;
    }
    return place;
}

/* Lists the axes innermost first. The comparison is not transitive, so only the very insertion sort that
 * NumPy's iterator uses gives its answers: an axis passes undecided ones if it belongs inside one beyond. */
static void order_axes(const Layout *layout, int64_t *order)
{
    for (int64_t sorted = 0; sorted < layout->rank; sorted++) {
        int64_t axis = layout->rank - 1 - sorted, at = sorted;
        Place place = UNDECIDED;
        for (int64_t i = sorted - 1; i >= 0 && place != OUTSIDE; i--) {
            place = place_of(layout, axis, order[i]);
            if (place == INSIDE)
                at = i;
        }
        for (int64_t i = sorted; i > at; i--)
            order[i] = order[i - 1];
        order[at] = axis;
    }
}

/* The number of axes along which an operand moves, if it is a scalar or is dense in Fortran order, else -1.
 * Its item size is unknown, so its first stride stands in for that. */
static int64_t fortran_axes(const Layout *layout, const int64_t *strides)
{
    int64_t axes = 0, next = 0;
    for (int64_t i = 0; i < layout->rank; i++) {
        if (layout->extents[i] == 1)
            continue;
        if (strides[i] < 0 || (axes && strides[i] != next))
            return -1;
        next = strides[i] * layout->extents[i];
        axes++;
    }
    return next ? axes : 0;
}

/* NumPy skips its iterator for such operands. That shows only in the strides of axes of extent 1. */
static bool are_all_fortran(const Layout *layout)
{
    bool any = false;
    for (int64_t i = 0; i < layout->operands; i++) {
        int64_t axes = fortran_axes(layout, layout->strides + i * layout->rank);
        if (axes < 0)
            return false;
        any |= axes > 1;
    }
    return any;
}

int64_t af_result_stride(const int64_t *layout, int64_t axis)
{
    Layout result = {layout[0], layout[1], layout[2], layout + 3, layout + 3 + layout[1]};
    for (int64_t i = 0; i < result.rank; i++)
        if (result.extents[i] == 0)
            return 0; /* as in every empty array that NumPy allocates */
    int64_t order[AF_MAX_RANK];
    if (are_all_fortran(&result))
        for (int64_t i = 0; i < result.rank; i++)
            order[i] = i;
    else
        order_axes(&result, order);
    uint64_t stride = (uint64_t)result.item_bytes; /* it may wrap, for a result too large to allocate */
    for (int64_t i = 0; i < result.rank && order[i] != axis; i++)
        stride *= (uint64_t)result.extents[order[i]];
    return (int64_t)stride;
}
