/* lanes.c - what the loops of a region cost, and which of them get the lanes.
 * An outer loop may: each lane then runs the inner loops by itself, so no sum changes its order. */
#include "loop/region.h"

enum {
    FEW_ITERATIONS = 8, /* which do not fill a vector */
    TYPICAL_LENGTH = 16,
    ACROSS_COST = 12,
    ORDERED_COST = 4, /* of a term that has to wait for the one before */
};

/* --- Costs, in about the cycles of one iteration --- */

static double scalar_cost(const AfNode *n)
{
    if (af_is_library(n->prim))
        return 24;
    if (n->prim == AF_DIV || n->prim == AF_SQRT || (n->prim >= AF_FLOORDIV && n->prim <= AF_REM))
        return 4;
    switch (n->prim) {
    case AF_NATURAL:
    case AF_OFFSET:
    case AF_JUMP:
    case AF_POLL:
    case AF_WATCH: return 0;
    case AF_SWITCH: return 2; /* as some are mispredicted */
    case AF_LOAD:
    case AF_STORE: return 1;
    default: return af_is_inexact(n->type) ? 1 : n->type == AF_BOOL ? 0 : 0.5;
    }
}

/* As a share of what the access costs without lanes. */
static const double TOGETHER = 0.2, MOSTLY_TOGETHER = 0.6, STRIDED = 1.1, SCATTERED = 2;

static double cost_in_lanes(const AfRegion *r, const AfAccess *a, const AfLevel *lanes)
{
    double cost = TOGETHER;
    AF_EACH (step, a->steps) {
        const AfNode *slope = step.index.slopes[lanes->depth];
        bool is_dense = af_equals(step.stride, af_types[af_accessed_type(a->node)].bytes);
        AF_EACH (term, step.terms) {
            if (af_fixed(r, term) || !(r->insights[term->id].moves >> lanes->depth & 1))
                continue;
            if (slope)
                cost = Py_MAX(cost,
                              is_dense && (af_equals(slope, 1) || af_equals(slope, -1)) ? TOGETHER : STRIDED);
            else
                cost = Py_MAX(cost,
                              is_dense && af_follows_count(term, lanes->count) ? MOSTLY_TOGETHER : SCATTERED);
        }
    }
    return cost;
}

bool af_lies_together(const AfRegion *r, const AfAccess *a, const AfLevel *lanes)
{
    return cost_in_lanes(r, a, lanes) == TOGETHER;
}

/* Of the level's own graphs, inside the vector loop `lanes` if there is one. An index with an exact
 * range is stepped along with its address, at no cost. */
static double own_cost(const AfRegion *r, const AfLevel *level, const AfLevel *lanes)
{
    double cost = level == lanes ? ORDERED_COST * af_count_ordered(level) : 0;
    AF_EACH (g, r->graphs) {
        AF_EACH_NODE (n, g) {
            const AfInsight *insight = &r->insights[n->id];
            if (r->level_of[g->id] != level || (g == level->head && level->length) || n->type == AF_BUNDLE ||
                insight->fixed || insight->is_proved || af_is_exact(insight->range) ||
                (lanes && (n->prim == AF_LOAD || n->prim == AF_STORE)))
                continue;
            bool is_serial = af_is_library(n->prim) && (n->prim >= AF_FMOD || af_is_complex(n->type));
            cost += scalar_cost(n) * (!lanes || is_serial ? 1 : 0.25);
        }
    }
    AF_EACH (a, r->accesses)
        if (lanes && r->level_of[a.node->graph->id] == level)
            cost += r->insights[a.node->id].may_lift && !(r->insights[a.node->id].moves >> level->depth)
                        ? 0
                        : cost_in_lanes(r, &a, lanes);
    /* Lanes that have finished wait for the others. */
    return lanes && !level->is_bounded ? 1.5 * cost : cost;
}

static double typical_length(const AfLevel *level)
{
    return level->length && level->length->kind == AF_CONST && !level->breaks ? (double)level->length->integer
                                                                              : TYPICAL_LENGTH;
}

double af_cost_of_iteration(const AfRegion *r, const AfLevel *level, const AfLevel *lanes)
{
    lanes = level->is_vector ? level : lanes;
    double cost = own_cost(r, level, lanes);
    AF_EACH (inner, r->levels)
        if (inner->outer == level)
            cost += typical_length(inner) * af_cost_of_iteration(r, inner, lanes) +
                    inner->is_vector * (1 + ACROSS_COST * inner->totals.n);
    return cost;
}

AfNode *af_estimate_cost(AfRegion *r, const AfLevel *level, const AfLevel *lanes)
{
    enum { CYCLES_OF_16 = 10 }; /* as some operations run side by side */
    AfBuilder *b = &r->ahead;
    lanes = level->is_vector ? level : lanes;
    AfNode *cost = af_number(b, AF_F64, 1 + CYCLES_OF_16 * own_cost(r, level, lanes));
    AF_EACH (inner, r->levels) {
        if (inner->outer != level)
            continue;
        AfNode *last = inner->is_bounded ? af_range_end(r, inner->last, level, 0, true).high : NULL;
        AfNode *length = last ? af_op2k(b, AF_ADD, af_cast(b, af_op2k(b, AF_MAX, last, 0), AF_F64), 1)
                              : af_number(b, AF_F64, TYPICAL_LENGTH);
        cost = af_op2(b, AF_ADD, cost, af_op2(b, AF_MUL, length, af_estimate_cost(r, inner, lanes)));
    }
    return cost;
}

/* --- Lanes --- */

bool af_has_results(const AfRegion *r, const AfLevel *level)
{
    AF_EACH (a, r->accesses)
        if (a.node->prim == AF_STORE && af_holds(r, level, a.node->graph))
            return true;
    return level->totals.n;
}

/* The order of a sum is that of the lanes if each has one term at most. */
static bool totals_suit_lanes(const AfRegion *r, AfLevel *level)
{
    if (!af_find_totals(r, level))
        return false;
    AF_EACH (t, level->totals)
        if (t.is_ordered && (t.updates > 1 || t.is_nested))
            return false;
    return true;
}

bool af_give_lanes(AfRegion *r, AfLevel *level, AfNode **condition)
{
    static const double WORTH_IT = 0.85;
    AfNode *of_inner = *condition;
    bool has_lanes = false;
    AF_EACH (inner, r->levels)
        if (inner->outer == level)
            has_lanes |= af_give_lanes(r, inner, &of_inner);
    bool may = totals_suit_lanes(r, level) && level->is_bounded && typical_length(level) >= FEW_ITERATIONS &&
               af_has_results(r, level);
    AfNode *own = may ? af_independence_of_lanes(r, level) : af_bool(&r->ahead, false);
    double before = af_cost_of_iteration(r, level, NULL);
    uint64_t had_lanes = 0;
    AF_EACH (other, r->levels) {
        had_lanes |= (uint64_t)other->is_vector << other_index;
        other->is_vector = af_holds(r, level, other->head) ? other == level : other->is_vector;
    }
    if (!af_equals(own, false) && af_cost_of_iteration(r, level, NULL) < WORTH_IT * before) {
        *condition = af_op2(&r->ahead, AF_AND, *condition, own);
        return true;
    }
    AF_EACH (other, r->levels)
        other->is_vector = had_lanes >> other_index & 1;
    *condition = of_inner;
    return has_lanes;
}
