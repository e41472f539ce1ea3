/* dependence.c - whether the iterations of a region's loop are independent.
 *
 * Accesses with one root are compared index by index, ahead of the kernel. That is sound if different indices
 * give different elements, and if different roots stay apart. The runtime tests both, on each root's *hull*:
 * the box of all its indices. */
#include "loop/region.h"

enum { MOST_PAIRS = 400 };

static AfRange index_along(AfRegion *r, const AfAccess *a, const AfNode *stride)
{
    AF_EACH (step, a->steps)
        if (step.stride == stride)
            return step.index;
    return af_exactly(af_i64(&r->ahead, 0));
}

static bool moves_from(AfRange x, uint32_t depth)
{
    while (depth < AF_MOST_LEVELS && !x.slopes[depth])
        depth++;
    return depth < AF_MOST_LEVELS || x.low != x.high;
}

/* One of two indices, in the loop where its access stands. */
typedef struct {
    AfRange range;
    const AfLevel *level;
} Index;

/* Whether x - y stays below a bound, where they share only the counts of the loops around `level`. */
static AfNode *lies_within(AfRegion *r, const AfLevel *level, Index x, Index y, AfNode *bound)
{
    AfRange high = af_range_end(r, x.range, x.level, level->depth, true);
    AfRange lead = af_range_sum(r, AF_SUB, high, af_range_end(r, y.range, y.level, level->depth, false));
    return af_is_below(r, af_range_end(r, lead, level->outer, 0, true), bound);
}

/* The condition under which two indices differ in different iterations. Only what may well hold is tried. */
static AfNode *differ(AfRegion *r, const AfLevel *level, const AfLevel *outermost, Index x, Index y)
{
    AfBuilder *b = &r->ahead;
    AfNode *slope = x.range.slopes[level->depth], *differs = af_bool(b, false), *zero = af_i64(b, 0);
    if (!x.range.low || !y.range.low)
        return differs;
    if (slope && slope == y.range.slopes[level->depth]) {
        /* Each iteration may have a stretch of its own. */
        Index ours = x, theirs = y;
        ours.range.slopes[level->depth] = theirs.range.slopes[level->depth] = NULL;
        AfNode *width = af_op1(b, AF_ABS, slope), *is_behind = lies_within(r, outermost, ours, theirs, width);
        differs = af_op2(b, AF_AND, is_behind, lies_within(r, outermost, theirs, ours, width));
        if (differs->kind == AF_CONST)
            return differs;
    } else if (moves_from(x.range, outermost->depth) && moves_from(y.range, outermost->depth)) {
        return differs;
    }
    differs = af_op2(b, AF_OR, differs, lies_within(r, outermost, x, y, zero));
    return af_op2(b, AF_OR, differs, lies_within(r, outermost, y, x, zero));
}

static AfNode *stay_apart(AfRegion *r, const AfLevel *level, const AfLevel *outermost, const AfAccess *store,
                          const AfAccess *other)
{
    AfNode *apart = af_bool(&r->ahead, false);
    for (uint32_t i = 0; i < store->steps.n + other->steps.n && !af_equals(apart, true); i++) {
        const AfStep *step = i < store->steps.n ? &store->steps.at[i] : &other->steps.at[i - store->steps.n];
        Index x = {index_along(r, store, step->stride), r->level_of[store->node->graph->id]};
        Index y = {index_along(r, other, step->stride), r->level_of[other->node->graph->id]};
        apart = af_op2(&r->ahead, AF_OR, apart, differ(r, level, outermost, x, y));
    }
    return apart;
}

/* The one count at which a store can come to an element that stands still, or nothing. */
static AfRange meeting_point(AfRegion *r, const AfLevel *level, const AfAccess *store, const AfAccess *other)
{
    AF_EACH (step, store->steps) {
        AfRange x = step.index, y = index_along(r, other, step.stride);
        const AfNode *slope = x.slopes[level->depth];
        x.slopes[level->depth] = NULL;
        if (slope && (af_equals(slope, 1) || af_equals(slope, -1)) && x.low && y.low &&
            !moves_from(x, level->depth) && !moves_from(y, level->depth))
            return slope->integer > 0 ? af_range_sum(r, AF_SUB, y, x) : af_range_sum(r, AF_SUB, x, y);
    }
    return (AfRange){0};
}

static bool comes_before(const AfRegion *r, const AfNode *n, const AfNode *later)
{
    if (n->graph != later->graph)
        return af_dominates(r->flow, n->graph, later->graph);
    while (n && n != later)
        n = n->next;
    return n;
}

/* The condition under which a load is of what its own or a later iteration stores. */
static AfNode *reads_ahead(AfRegion *r, const AfLevel *level, const AfAccess *store, const AfAccess *other)
{
    AfNode *is_ahead = af_bool(&r->ahead, false);
    AF_EACH (step, store->steps) {
        Index x = {step.index, level}, y = {index_along(r, other, step.stride), level};
        const AfNode *slope = x.range.slopes[level->depth];
        if (!slope || slope->kind != AF_CONST || slope != y.range.slopes[level->depth] || !x.range.low ||
            !y.range.low)
            continue;
        x.range.slopes[level->depth] = y.range.slopes[level->depth] = NULL;
        bool goes_up = slope->integer > 0;
        is_ahead = af_op2(&r->ahead, AF_OR, is_ahead,
                          lies_within(r, level, goes_up ? x : y, goes_up ? y : x, af_i64(&r->ahead, 1)));
    }
    return is_ahead;
}

static bool becomes_pivot(AfRange *pivot, AfRange count)
{
    if (!pivot->low)
        *pivot = count;
    return count.low && count.low == pivot->low && !memcmp(count.slopes, pivot->slopes, sizeof count.slopes);
}

/* With a place for a pivot, it is for the lanes of an innermost loop. A load that comes before a store in an
 * iteration does so in all the lanes of a vector. */
static AfNode *independence(AfRegion *r, const AfLevel *level, const AfLevel *outermost, AfRange *pivot)
{
    AfNode *all = af_bool(&r->ahead, true);
    uint32_t pairs = 0;
    AF_EACH (store, r->accesses) {
        if ((level->is_promised && level == outermost) || store.node->prim != AF_STORE ||
            !af_holds(r, level, store.node->graph))
            continue;
        AF_EACH (other, r->accesses) {
            if (other.root != store.root || !af_holds(r, level, other.node->graph))
                continue;
            AfNode *apart = stay_apart(r, level, outermost, &store, &other);
            if (pivot && !af_equals(apart, true) && other.node->prim == AF_LOAD &&
                comes_before(r, other.node, store.node))
                apart = becomes_pivot(pivot, meeting_point(r, level, &store, &other))
                            ? af_bool(&r->ahead, true)
                            : af_op2(&r->ahead, AF_OR, apart, reads_ahead(r, level, &store, &other));
            all = af_op2(&r->ahead, AF_AND, all, apart);
            if (af_equals(all, false) || ++pairs > MOST_PAIRS)
                return af_bool(&r->ahead, false);
        }
    }
    return all;
}

AfNode *af_independence(AfRegion *r, const AfLevel *level, const AfLevel *outermost)
{
    return independence(r, level, outermost, NULL);
}

AfNode *af_independence_of_lanes(AfRegion *r, AfLevel *level)
{
    return independence(r, level, level,
                        af_is_innermost(r, level) && !level->totals.n ? &level->pivot : NULL);
}

/* --- Boxes --- */

typedef struct {
    uint32_t rank;
    int64_t item_bytes;
    AfNode *strides[AF_MOST_LEVELS];
    AfRange spans[AF_MOST_LEVELS];
} Box;

static AfRange span_of_step(AfRegion *r, const AfAccess *a, const AfStep *step)
{
    AfBuilder *b = &r->ahead;
    const AfGraph *g = a->node->graph;
    AfRange sum = af_exactly(af_i64(b, 0));
    AF_EACH (term, step->terms) {
        AfRange span = af_whole_range(r, af_range_of(r, term, g), r->level_of[g->id]);
        AfNode *limit = step->limits.at[term_index];
        if (limit) {
            AfNode *last = af_op2k(b, AF_SUB, af_op2k(b, AF_MAX, limit, 0), 1);
            span.high = span.low ? af_op2(b, AF_MIN, span.high, last) : last;
            span.low = span.low ? af_op2k(b, AF_MAX, span.low, 0) : af_i64(b, 0);
        }
        sum = af_range_sum(r, AF_ADD, sum, span);
    }
    af_trust(r, sum);
    return sum;
}

static bool widen(AfRegion *r, Box *box, const AfAccess *a)
{
    AfBuilder *b = &r->ahead;
    bool is_first = !box->item_bytes;
    AfRange zero = af_exactly(af_i64(b, 0));
    box->item_bytes = Py_MAX(box->item_bytes, af_types[af_accessed_type(a->node)].bytes);
    AF_EACH (step, a->steps) {
        uint32_t axis = 0;
        while (axis < box->rank && box->strides[axis] != step.stride)
            axis++;
        if (axis == AF_MOST_LEVELS)
            return false;
        if (axis == box->rank) {
            box->strides[box->rank] = step.stride;
            box->spans[box->rank++] = zero;
        }
    }
    for (uint32_t axis = 0; axis < box->rank; axis++) {
        AfRange span = zero, *old = &box->spans[axis];
        AF_EACH (step, a->steps)
            span = step.stride == box->strides[axis] ? span_of_step(r, a, &step) : span;
        if (!span.low)
            return false;
        old->low = is_first ? span.low : af_op2(b, AF_MIN, old->low, span.low);
        old->high = is_first ? span.high : af_op2(b, AF_MAX, old->high, span.high);
    }
    return true;
}

/* The steps of an address are listed from the last to the first. */
static void add_use(AfRegion *r, const AfAccess *a, const Box *box, int64_t role, AfNodes *uses)
{
    AfBuilder *b = &r->ahead;
    AfView view = {AF_VIEW, a->node->in[0], a->root, af_i64(b, box->item_bytes), .rank = 0};
    for (uint32_t axis = box->rank; axis--;) {
        AfRange span = box->spans[axis];
        AfRange length = af_range_sum(r, AF_SUB, af_exactly(span.high), af_exactly(span.low));
        length = af_range_sum(r, AF_ADD, length, af_exactly(af_i64(b, 1)));
        af_trust(r, length);
        view.data = af_offset(b, view.data, span.low, box->strides[axis]);
        view.extents[view.rank] = af_op2k(b, AF_MAX, length.low, 0);
        view.strides[view.rank++] = box->strides[axis];
    }
    AfNode *use =
        af_emit(b, AF_USES, AF_BUNDLE, AF_NODES(af_emit_view(b, &view), af_i64(b, role | AF_TABLE)));
    AF_PUSH(r->module->cx, *uses, use);
}

/* Lists a root at its first access, if it is written or may be part of what is. */
static bool add_hull(AfRegion *r, const AfAccess *first, AfNodes *uses)
{
    bool is_suspect = false;
    for (const AfAccess *a = r->accesses.at; a < r->accesses.at + r->accesses.n; a++) {
        if (a < first && a->root == first->root)
            return true;
        is_suspect |= a->node->prim == AF_STORE && af_may_alias(a->node->in[0], first->node->in[0]);
    }
    Box hull = {0};
    AF_EACH (a, r->accesses)
        if (is_suspect && a.root == first->root && !widen(r, &hull, &a))
            return false;
    if (is_suspect)
        add_use(r, first, &hull, af_is_written(r, first) ? AF_WRITTEN : 0, uses);
    return true;
}

bool af_list_uses(AfRegion *r, AfNodes *uses)
{
    for (const AfAccess *a = r->accesses.at; a < r->accesses.at + r->accesses.n; a++)
        if (!add_hull(r, a, uses))
            return false;
    return true;
}
