/* prove.c - walks a region once: moves ahead of it the checks that ranges can settle, and takes its addresses
 * apart.
 *
 * A check is moved only if each iteration comes to it, as one under an `if` may be meant to fail wherever it
 * is not reached. Nor is one moved on a rough range, which could fail ahead and never in fact. */
#include "loop/region.h"

/* From here on, `x` is below `limit`, or with no limit it is not negative. */
typedef struct {
    const AfGraph *graph;
    const AfNode *x;
    AfNode *limit;
    bool holds_everywhere;
} Fact;

typedef struct {
    AfRegion *r;
    AF_VECTOR(Fact) facts;
} Prover;

static void learn(Prover *p, const AfGraph *g, const AfNode *condition, bool holds_everywhere)
{
    if (af_is(condition, AF_LT) && condition->in[0]->type == AF_I64)
        AF_PUSH(p->r->module->cx, p->facts, (Fact){g, condition->in[0], condition->in[1], holds_everywhere});
    else if (af_is(condition, AF_LE) && af_equals(condition->in[0], 0))
        AF_PUSH(p->r->module->cx, p->facts, (Fact){g, condition->in[1], NULL, holds_everywhere});
}

static bool is_rough(const Prover *p, AfNode *n)
{
    return !af_fixed(p->r, n) && p->r->insights[n->id].is_rough;
}

/* --- Checks --- */

/* The condition under which x < y, or x <= y, always holds; or NULL. */
static AfNode *stays_below(Prover *p, AfNode *x, AfPrim how, AfNode *y, const AfGraph *g)
{
    AfRegion *r = p->r;
    AfRange gap = af_range_sum(r, AF_SUB, af_range_of(r, x, g), af_range_of(r, y, g));
    gap = af_range_end(r, gap, r->level_of[g->id], 0, true);
    return gap.low ? af_is_below(r, gap, af_i64(&r->ahead, how == AF_LE)) : NULL;
}

static void settle(AfRegion *r, const AfNode *check, AfNode *passes, bool is_sure)
{
    AfInsight *insight = &r->insights[check->id];
    insight->passes = passes;
    insight->is_proved = passes && (is_sure || af_equals(passes, true));
    if (insight->is_proved)
        af_require(r, passes);
}

static bool starts_below_zero(AfRange x)
{
    for (uint32_t depth = 0; depth < AF_MOST_LEVELS; depth++)
        if (x.slopes[depth] && !af_equals(x.slopes[depth], 1))
            return false;
    return x.low && x.low->kind == AF_CONST && x.low->integer < 0;
}

static void prove_index(Prover *p, AfNode *n, bool is_sure)
{
    AfRegion *r = p->r;
    AfBuilder *b = &r->ahead;
    AfInsight *insight = &r->insights[n->id];
    AfNode *i = af_fixed(r, n->in[0]), *extent = af_fixed(r, n->in[1]);
    AfRange range = af_range_of(r, n->in[0], n->graph);
    insight->wraps = i || (is_sure && starts_below_zero(range) && !is_rough(p, n->in[0]));
    if (i && extent) {
        insight->fixed = af_from_end(b, i, extent);
        settle(r, n, af_is_in_range(b, insight->fixed, extent), is_sure);
    } else if (!insight->wraps) {
        AfNode *below = stays_below(p, n->in[0], AF_LT, n->in[1], n->graph);
        AfNode *above = stays_below(p, af_i64(b, 0), AF_LE, n->in[0], n->graph);
        insight->range = range;
        settle(r, n, below ? af_op2(b, AF_AND, below, above) : NULL, is_sure && !insight->is_rough);
    }
    AF_PUSH(r->module->cx, p->facts, (Fact){n->graph, n, n->in[1], insight->is_proved});
}

/* Working out a range tells whether anything in it overflows. */
static AfNode *never_overflows(AfRegion *r, const AfNode *test, const AfGraph *g)
{
    AfNode result = *test;
    result.prim = test->prim - AF_ADD_OVERFLOWS + AF_ADD;
    result.type = test->in[0]->type;
    result.graph = (AfGraph *)g;
    AfRange span = af_whole_range(r, af_find_range(r, &result), r->level_of[g->id]);
    if (!span.low || (span.overflows && af_equals(span.overflows, true)))
        return NULL;
    return span.overflows ? af_op1(&r->ahead, AF_NOT, span.overflows) : af_bool(&r->ahead, true);
}

static AfNode *both(AfRegion *r, AfNode *x, AfNode *y)
{
    return x && y ? af_op2(&r->ahead, AF_AND, x, y) : NULL;
}

/* A fixed condition under which another always holds, or NULL. Whether an integer fits a type, or a float, is
 * one comparison without a sign. */
static AfNode *always_holds(Prover *p, AfNode *condition, const AfGraph *g)
{
    AfRegion *r = p->r;
    if (af_fixed(r, condition) || condition->kind != AF_APPLY)
        return af_fixed(r, condition);
    AfNode *x = condition->in[0], *y = condition->in[condition->nin - 1];
    switch (condition->prim) {
    case AF_AND: x = always_holds(p, x, g); return both(r, x, always_holds(p, y, g));
    case AF_LT: return stays_below(p, x, AF_LT, y, g);
    case AF_LE:
        if (x->type != AF_U64 || !af_is(x, AF_CAST) || y->kind != AF_CONST || y->integer < 0)
            return stays_below(p, x, AF_LE, y, g);
        y = stays_below(p, x->in[0], AF_LE, af_i64(&r->ahead, y->integer), g);
        return both(r, y, stays_below(p, af_i64(&r->ahead, 0), AF_LE, x->in[0], g));
    default: return NULL;
    }
}

/* No `if` is there to keep a sum from overflowing, so those checks are always moved. */
static void prove_check(Prover *p, const AfNode *n, bool is_sure)
{
    AfNode *condition = n->in[0], *passes = always_holds(p, condition, n->graph);
    const AfNode *test = af_is(condition, AF_NOT) ? condition->in[0] : condition;
    bool is_overflow = test != condition && test->kind == AF_APPLY && test->prim >= AF_ADD_OVERFLOWS &&
                       test->prim <= AF_MUL_OVERFLOWS;
    if (!passes && is_overflow)
        passes = never_overflows(p->r, test, n->graph);
    settle(p->r, n, passes, is_overflow || (is_sure && !is_rough(p, condition)));
    learn(p, n->graph, condition, p->r->insights[n->id].is_proved);
}

/* --- Accesses --- */

static AfStep *step_for(AfContext *cx, AfAccess *a, AfNode *stride, AfNode *zero)
{
    for (AfStep *step = a->steps.at; step < a->steps.at + a->steps.n; step++)
        if (step->stride == stride)
            return step;
    AF_PUSH(cx, a->steps, (AfStep){stride, af_exactly(zero), {0}, {0}});
    return &a->steps.at[a->steps.n - 1];
}

/* The least of the fixed limits that an index is known to be below. */
static AfNode *limit_of(Prover *p, AfAccess *a, AfNode *index)
{
    AfRegion *r = p->r;
    AfNode *least = NULL;
    bool is_checked = af_fixed(r, index);
    AF_EACH (fact, p->facts) {
        if (fact.x != index || !af_dominates(r->flow, fact.graph, a->node->graph))
            continue;
        AfNode *limit = fact.limit ? af_fixed(r, fact.limit) : af_i64(&r->ahead, INT64_MAX);
        a->is_safe &= fact.holds_everywhere;
        is_checked = true;
        if (limit)
            least = least ? af_op2(&r->ahead, AF_MIN, least, limit) : limit;
    }
    a->is_safe &= is_checked;
    return least;
}

static bool add_access(Prover *p, const AfNode *n)
{
    AfRegion *r = p->r;
    AfContext *cx = r->module->cx;
    AfAccess a = {n, n->in[1], .is_safe = true};
    for (; af_is(a.root, AF_OFFSET); a.root = a.root->in[0]) {
        AfNode *index = a.root->in[1], *stride = af_fixed(r, a.root->in[2]);
        if (!stride)
            return false;
        AfStep *step = step_for(cx, &a, stride, af_i64(&r->ahead, 0));
        step->index = af_range_sum(r, AF_ADD, step->index, af_range_of(r, index, n->graph));
        AF_PUSH(cx, step->terms, index);
        AF_PUSH(cx, step->limits, limit_of(p, &a, index));
    }
    AF_PUSH(cx, r->accesses, a);
    return !af_holds(r, r->levels.at[0], a.root->graph) && af_fixed(r, n->in[0]) == n->in[0];
}

static void find_loads_to_lift(AfRegion *r)
{
    AF_EACH (a, r->accesses)
        r->insights[a.node->id].may_lift =
            a.is_safe && af_is_always_reached(r, a.node->graph) && !af_is_written(r, &a);
}

/* --- The walk --- */

static void enter_level(Prover *p, AfLevel *level)
{
    AfRegion *r = p->r;
    AfBuilder *b = &r->ahead;
    if (level->outer) {
        /* Where the loop runs, its length is positive. The others are given up long before this count. */
        AfNode *length = level->length;
        length = length && af_is(length, AF_MAX) && af_equals(length->in[1], 0) ? length->in[0] : length;
        AfRange range = length ? af_range_of(r, length, level->head) : (AfRange){0};
        bool is_known = range.low && !is_rough(p, length);
        level->first = af_i64(b, 0);
        level->is_bounded = is_known && !level->breaks;
        level->last = is_known ? af_range_sum(r, AF_SUB, range, af_exactly(af_i64(b, 1)))
                               : af_exactly(af_i64(b, (int64_t)1 << 36));
    }
    if (level->count) {
        AfInsight *count = &r->insights[level->count->id];
        *count = (AfInsight){.range = af_exactly(af_i64(b, 0)), .moves = (uint8_t)(1 << level->depth)};
        count->range.slopes[level->depth] = af_i64(b, 1);
        count->is_rough = !level->is_bounded;
    }
}

static void enter_graph(Prover *p, AfGraph *g)
{
    AfRegion *r = p->r;
    AfLevel *level = r->level_of[g->id];
    AF_EACH (param, g->params)
        r->insights[param->id] = (AfInsight){.moves = (uint8_t)((2 << level->depth) - 1)};
    if (g == level->head)
        enter_level(p, level);
    const AfGraphs callers = r->flow->of[g->id].callers;
    const AfNode *tail = callers.at[0]->last;
    if (callers.n != 1 || tail->prim != AF_SWITCH)
        return;
    const AfNode *condition = tail->in[0];
    bool holds = tail->in[1]->callee == g;
    for (; af_is(condition, AF_NOT); holds = !holds)
        condition = condition->in[0];
    if (holds)
        learn(p, g, condition, callers.at[0] == level->head && level->is_bounded);
}

static void follow(Prover *p, AfNode *n)
{
    AfRegion *r = p->r;
    AfInsight *insight = &r->insights[n->id];
    AfNode **in = AF_NEW(r->module->cx, AfNode *, n->nin);
    bool is_fixed = af_prims[n->prim].effect == AF_PURE;
    *insight = (AfInsight){0};
    insight->is_rough = n->prim == AF_CAST || n->prim == AF_SELECT;
    for (uint32_t i = 0; i < n->nin && n->type != AF_VOID; i++) {
        if (n->in[i]->type == AF_BUNDLE)
            continue;
        is_fixed &= (in[i] = af_fixed(r, n->in[i])) != NULL;
        insight->moves |= in[i] ? 0 : r->insights[n->in[i]->id].moves;
        insight->is_rough |= n->prim != AF_MOD && is_rough(p, n->in[i]);
    }
    if (is_fixed)
        insight->fixed = af_emit(&r->ahead, n->prim, n->type, n->nin, in);
    else if (af_prims[n->prim].effect == AF_PURE)
        insight->range = af_find_range(r, n);
}

bool af_prove_checks(AfRegion *r)
{
    Prover p = {r, {0}};
    AF_EACH (g, r->graphs) {
        enter_graph(&p, g);
        bool is_sure = af_is_always_reached(r, g);
        AF_EACH_NODE (n, g) {
            if (n->type == AF_BUNDLE)
                continue;
            follow(&p, n);
            if (n->prim == AF_INDEX)
                prove_index(&p, n, is_sure);
            if (n->prim == AF_CHECK)
                prove_check(&p, n, is_sure);
            if ((n->prim == AF_LOAD || n->prim == AF_STORE) && !add_access(&p, n))
                return false;
        }
    }
    find_loads_to_lift(r);
    return true;
}
