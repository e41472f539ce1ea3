/* ranges.c - the values that an integer takes in a region, as expressions that are computed ahead of it. */
#include "loop/region.h"

AfNode *af_fixed(const AfRegion *r, AfNode *n)
{
    return af_holds(r, r->levels.at[0], n->graph) ? r->insights[n->id].fixed : n;
}

AfRange af_exactly(AfNode *fixed)
{
    return (AfRange){fixed, fixed, .overflows = NULL};
}

bool af_is_exact(AfRange x)
{
    return x.low && x.low == x.high;
}

/* The count of a loop means nothing after it. */
AfRange af_range_of(const AfRegion *r, AfNode *n, const AfGraph *user)
{
    if (n->type != AF_I64 || af_fixed(r, n))
        return af_exactly(n->type == AF_I64 ? af_fixed(r, n) : NULL);
    return af_holds(r, r->level_of[n->graph->id], user) ? r->insights[n->id].range : (AfRange){0};
}

static AfNode *either(AfRegion *r, AfNode *x, AfNode *y)
{
    return x && y ? af_op2(&r->ahead, AF_OR, x, y) : x ? x : y;
}

AfNode *af_is_below(AfRegion *r, AfRange x, AfNode *bound)
{
    AfBuilder *b = &r->ahead;
    return af_op1(b, AF_NOT, either(r, x.overflows, af_op2(b, AF_LE, bound, x.high)));
}

void af_trust(AfRegion *r, AfRange x)
{
    if (x.overflows)
        af_require(r, af_op1(&r->ahead, AF_NOT, x.overflows));
}

/* NULL stands for 0, here as among slopes. */
static AfNode *compute(AfRegion *r, AfRange *result, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &r->ahead;
    x = x ? x : af_i64(b, 0);
    y = y ? y : af_i64(b, 0);
    result->overflows = either(r, result->overflows, af_op2(b, prim - AF_ADD + AF_ADD_OVERFLOWS, x, y));
    return af_op2(b, prim, x, y);
}

static AfNode *as_slope(AfNode *n)
{
    return af_equals(n, 0) ? NULL : n;
}

AfRange af_range_sum(AfRegion *r, AfPrim prim, AfRange x, AfRange y)
{
    if (!x.low || !y.low)
        return (AfRange){0};
    AfRange sum = {.overflows = either(r, x.overflows, y.overflows)};
    sum.low = compute(r, &sum, prim, x.low, prim == AF_SUB ? y.high : y.low);
    sum.high = compute(r, &sum, prim, x.high, prim == AF_SUB ? y.low : y.high);
    for (uint32_t depth = 0; depth < AF_MOST_LEVELS; depth++)
        sum.slopes[depth] = as_slope(compute(r, &sum, prim, x.slopes[depth], y.slopes[depth]));
    return sum;
}

static AfRange scale(AfRegion *r, AfRange x, AfNode *factor)
{
    if (af_equals(factor, 0) || !x.low)
        return af_exactly(af_equals(factor, 0) ? factor : NULL);
    AfNode *one = compute(r, &x, AF_MUL, x.low, factor), *other = compute(r, &x, AF_MUL, x.high, factor);
    x.low = af_op2(&r->ahead, AF_MIN, one, other);
    x.high = af_op2(&r->ahead, AF_MAX, one, other);
    for (uint32_t depth = 0; depth < AF_MOST_LEVELS; depth++)
        x.slopes[depth] = as_slope(compute(r, &x, AF_MUL, x.slopes[depth], factor));
    return x;
}

AfRange af_range_end(AfRegion *r, AfRange x, const AfLevel *level, uint32_t depth, bool is_upper)
{
    for (; x.low && level && level->depth >= depth; level = level->outer) {
        AfNode *slope = x.slopes[level->depth];
        if (!slope)
            continue;
        x.slopes[level->depth] = NULL;
        AfNode *parts[] = {af_op2k(&r->ahead, AF_MIN, slope, 0), af_op2k(&r->ahead, AF_MAX, slope, 0)};
        x = af_range_sum(r, AF_ADD, x, scale(r, level->last, parts[is_upper]));
        x = af_range_sum(r, AF_ADD, x, scale(r, af_exactly(level->first), parts[!is_upper]));
    }
    x.low = x.high = is_upper ? x.high : x.low;
    return x;
}

AfRange af_whole_range(AfRegion *r, AfRange x, const AfLevel *level)
{
    AfRange low = af_range_end(r, x, level, 0, false), high = af_range_end(r, x, level, 0, true);
    return (AfRange){low.low, high.high, .overflows = either(r, low.overflows, high.overflows)};
}

static AfRange span_of(AfRegion *r, const AfNode *n, uint32_t operand)
{
    return af_whole_range(r, af_range_of(r, n->in[operand], n->graph), r->level_of[n->graph->id]);
}

static AfRange between(AfRegion *r, int64_t low, int64_t high)
{
    return (AfRange){af_i64(&r->ahead, low), af_i64(&r->ahead, high), .overflows = NULL};
}

static AfRange choose(AfRegion *r, AfPrim for_low, AfPrim for_high, AfRange x, AfRange y)
{
    if (!x.low || !y.low)
        return (AfRange){0};
    AfNode *low = af_op2(&r->ahead, for_low, x.low, y.low);
    return (AfRange){low, af_op2(&r->ahead, for_high, x.high, y.high),
                     .overflows = either(r, x.overflows, y.overflows)};
}

/* Of a quotient, a remainder, a shift or a mask, whose second operand is fixed. */
static AfRange cut_down(AfRegion *r, const AfNode *n, AfNode *divisor)
{
    AfBuilder *b = &r->ahead;
    if (divisor->kind == AF_CONST && divisor->integer <= 0)
        return (AfRange){0};
    if (n->prim == AF_MOD || n->prim == AF_AND) {
        if (!af_is_natural(divisor))
            return (AfRange){0};
        AfNode *high = af_op2k(b, AF_MAX, af_op2k(b, AF_SUB, divisor, n->prim == AF_MOD), 0);
        return (AfRange){af_i64(b, 0), high, .overflows = NULL};
    }
    AfRange x = span_of(r, n, 0);
    if (!x.low)
        return x;
    AfNode *one = af_op2(b, n->prim, x.low, divisor), *other = af_op2(b, n->prim, x.high, divisor);
    compute(r, &x, AF_SUB, NULL, x.low);
    return (AfRange){af_op2(b, AF_MIN, one, other), af_op2(b, AF_MAX, one, other), .overflows = x.overflows};
}

AfRange af_find_range(AfRegion *r, const AfNode *n)
{
    if (n->type != AF_I64)
        return (AfRange){0};
    AfRange x = af_range_of(r, n->in[0], n->graph), y = af_range_of(r, n->in[n->nin > 1], n->graph);
    AfNode *left = af_fixed(r, n->in[0]), *right = af_fixed(r, n->in[n->nin > 1]);
    AfType from = n->in[0]->type;
    switch (n->prim) {
    case AF_PROMISED:
    case AF_NATURAL: return x;
    case AF_NEG: return scale(r, x, af_i64(&r->ahead, -1));
    case AF_ADD:
    case AF_SUB: return af_range_sum(r, n->prim, x, y);
    case AF_MUL: return right ? scale(r, x, right) : left ? scale(r, y, left) : (AfRange){0};
    case AF_MIN:
    case AF_MAX: return choose(r, n->prim, n->prim, span_of(r, n, 0), span_of(r, n, 1));
    case AF_SELECT: return choose(r, AF_MIN, AF_MAX, span_of(r, n, 1), span_of(r, n, 2));
    case AF_MOD:
    case AF_AND:
    case AF_SHR:
    case AF_FLOORDIV: return right ? cut_down(r, n, right) : (AfRange){0};
    case AF_CAST:
        return from == AF_BOOL              ? between(r, 0, 1)
               : af_type_fits(from, AF_I64) ? between(r, af_type_min(from), af_type_max(from))
                                            : (AfRange){0};
    default: return (AfRange){0};
    }
}
