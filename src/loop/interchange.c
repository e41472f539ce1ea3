/* interchange.c - cuts one loop of a region into strips, and moves the loop over a strip inside all the
 * others.
 *
 * That serves two ends. A loop with lanes that stands outside, as one over the columns of a C array does,
 * comes to walk along memory. And a loop that adds to the same elements again and again, as the middle one of
 * a product in the order i, k, j does, is jammed into the vector loop, where those stay in registers for a
 * strip. Either way, each element sees its operations in the order that was written. */
#include "loop/structure.h"

enum { STRIP_OF_LANES = 1024, STRIP_OF_TERMS = 8 };

/* --- Which loop --- */

AfLevel *af_only_inner(const AfRegion *r, const AfLevel *level)
{
    AfLevel *only = NULL;
    AF_EACH (inner, r->levels) {
        if (inner->outer == level && only)
            return NULL;
        only = inner->outer == level ? inner : only;
    }
    bool is_box = only && level->head->params.n == 1 && only->head->params.n == 1 && only->is_bounded &&
                  af_fixed(r, only->length) && af_is_always_reached(r, only->head);
    return is_box ? only : NULL;
}

/* The innermost loop, if the rest of a level only leads to it, and so may be repeated for each iteration of
 * that. */
static const AfLevel *core_of(const AfRegion *r, const AfLevel *level)
{
    const AfLevel *inner = af_only_inner(r, level);
    AF_EACH (a, r->accesses)
        if (r->level_of[a.node->graph->id] == level && af_is_written(r, &a))
            return NULL;
    return !inner || af_is_innermost(r, inner) ? inner : core_of(r, inner);
}

/* Whether all that is touched lies along the lanes, and what is stored is spread over the loop inside them.
 */
static bool walks_across_rows(const AfRegion *r, const AfLevel *level, const AfLevel *core)
{
    AF_EACH (a, r->accesses)
        if (af_holds(r, level, a.node->graph) &&
            (!af_lies_together(r, &a, level) || (a.node->prim == AF_STORE && !af_moves_with(&a, core))))
            return false;
    return true;
}

/* Whether all stores stand still in a level, and the loops inside it are independent whatever its count. */
static bool adds_terms(AfRegion *r, const AfLevel *level, const AfLevel *core)
{
    AF_EACH (a, r->accesses)
        if (a.node->prim == AF_STORE && af_holds(r, level, a.node->graph) && !af_may_keep(r, &a, level))
            return false;
    for (const AfLevel *inner = core; inner != level; inner = inner->outer)
        if (!af_equals(af_independence(r, inner, level), true))
            return false;
    return true;
}

void af_interchange(AfRegion *r)
{
    for (uint32_t i = r->levels.n; i-- && !r->sunk;) {
        AfLevel *level = r->levels.at[i];
        const AfLevel *core = level->is_bounded ? core_of(r, level) : NULL;
        if (core && (level->is_vector ? walks_across_rows(r, level, core)
                                      : core->is_vector && adds_terms(r, level, core)))
            r->sunk = level;
    }
    /* Otherwise, what the outer loops check and watch would never run. */
    for (const AfLevel *level = r->sunk; level && (level = af_only_inner(r, level));)
        af_require(r, af_op2(&r->ahead, AF_LT, af_i64(&r->ahead, 0), af_fixed(r, level->length)));
    if (r->sunk == r->levels.at[0] && !r->sunk->is_vector)
        r->shared = r->levels.at[1];
}

/* --- Emitting --- */

/* Opens the loops inside a level out of turn. Their own places then get a single iteration. */
static void emit_inside(AfStructurer *s, const AfLevel *outer, AfNode *start, AfNode *stop)
{
    const AfLevel *level = af_only_inner(s->r, outer);
    if (!level) {
        af_emit_steps(s, s->r->sunk, start, stop, (AfNodes){0});
        return;
    }
    AfNode *whole[] = {af_i64(s->b, 0), af_fixed(s->r, level->length)};
    AfNode *const *bounds = level == s->r->shared ? s->share : whole;
    AfLoop loop = af_open_level(s, level, bounds[0], bounds[1], (AfNodes){0});
    put(s, OPENED, level->count, loop.index);
    put(s, VALUE, level->count, loop.index);
    emit_inside(s, level, start, stop);
    af_close_loop(s->b, &loop);
}

void af_emit_strips(AfStructurer *s, AfNode *start, AfNode *stop)
{
    AfBuilder *b = s->b;
    int64_t width = s->r->sunk->is_vector ? STRIP_OF_LANES : STRIP_OF_TERMS;
    AfNode *length = af_op2(b, AF_SUB, af_op2(b, AF_MAX, stop, start), start);
    AfNode *last = af_op2k(b, AF_FLOORDIV, af_op2k(b, AF_SUB, length, 1), width);
    AfLoop strips = af_open_loop(b, AF_FOR, af_i64(b, 0), af_op2k(b, AF_ADD, last, 1), 0, NULL);
    start = af_op2(b, AF_ADD, start, af_op2k(b, AF_MUL, strips.index, width));
    stop = af_op2(b, AF_ADD, start, af_op2k(b, AF_MIN, af_op2(b, AF_SUB, stop, start), width));
    emit_inside(s, s->r->sunk, start, stop);
    af_close_loop(b, &strips);
}
