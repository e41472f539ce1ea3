/* strided.c - what only run time can tell about strided arrays: overlap and layout.
 * Needs ranks up to AF_MAX_RANK, and arrays that lie in memory, so that no offset overflows. Strides may be
 * negative, zero or unaligned. Nothing here allocates, or touches an element. */
#include "job.h"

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

const AfStrided *af_strided(AfStridedRoom *room, void *data, int64_t item_bytes, int rank,
                            const int64_t *extents, const int64_t *strides)
{
    room->array = (AfStrided){data, item_bytes, rank};
    for (int axis = 0; axis < rank; axis++)
        room->array.axes[axis] = (AfAxis){extents[axis], strides[axis]};
    return &room->array;
}

bool af_overlaps_itself(const AfStrided *array)
{
    return !is_empty(array) && !keeps_items_apart(array, array->item_bytes);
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

int64_t af_overlaps(const AfStrided *a, const AfStrided *b)
{
    AfSpan ours = af_span_of(a), theirs = af_span_of(b);
    return af_spans_meet(ours, theirs) && may_share_bytes(a, b, theirs.high - b->item_bytes - ours.low);
}

/* A row and a column cross once, and that is often at the same point of both. */
static bool cross_in_step(const AfStrided *a, const AfStrided *b)
{
    int64_t ours = a->axes->stride, theirs = b->axes->stride, gap = b->data - a->data;
    if (ours == theirs || gap % (ours - theirs))
        return false;
    int64_t at = gap / (ours - theirs), rest = a->axes->extent - at - 1;
    if (at < 0 || rest < 0)
        return false;
    /* Neither may meet the other before the crossing or after it. */
    int64_t room[5];
    for (int side = 0; side < 4; side++) {
        const AfStrided *cut = side & 1 ? a : b;
        AfStrided *piece = (AfStrided *)room;
        *piece = (AfStrided){cut->data + (side & 2 ? (at + 1) * cut->axes->stride : 0), cut->item_bytes, 1};
        piece->axes[0] = (AfAxis){side & 2 ? rest : at, cut->axes->stride};
        if (af_overlaps(piece, side & 1 ? b : a))
            return false;
    }
    return true;
}

static bool is_dense_line(const AfStrided *array)
{
    return array->rank == 1 && llabs(array->axes->stride) == array->item_bytes;
}

int64_t af_conflicts(const AfStrided *target, const AfStrided *source)
{
    return af_spans_meet(af_span_of(target), af_span_of(source)) && !are_fields_of_records(target, source) &&
           ((is_dense_line(target) && is_dense_line(source) && target->axes->extent > 1) ||
            (af_overlaps(target, source) && !(target->rank == 1 && cross_in_step(target, source))));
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

/* From the last axis back, each new one takes its share of a run of old ones that continue one another. */
int64_t af_reshaped_stride(const AfStrided *array, const int64_t *shape, int64_t axis)
{
    int64_t old = array->rank, left = 1, stride = array->item_bytes;
    for (int64_t i = shape[0] - 1; i >= 0; i--) {
        int64_t extent = shape[1 + i] ? shape[1 + i] : 1;
        while (!is_empty(array) && left % extent) {
            old--;
            if (left == 1)
                stride = array->axes[old].stride;
            else if (array->axes[old].extent != 1 && array->axes[old].stride != left * stride)
                return false;
            left *= array->axes[old].extent;
        }
        if (i == axis)
            return stride;
        stride *= extent;
        left = is_empty(array) ? 1 : left / extent;
    }
    return true;
}
