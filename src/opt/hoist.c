/* hoist.c - gives each innermost counted loop a copy without the checks that can be made in front of it.
 *
 * At its head, the loop works out how many iterations are sure to pass those checks, and runs that many in
 * the copy. If not even one is, the original body runs once. So `a[i - 1]` wraps round in a first, slow
 * iteration, an index that runs off the end raises exactly where it should, and polls come once for each run.
 */
#include "opt/innermost.h"
#include "opt/opt.h"

enum {
    LONGEST_RUN = 1024,
    STEEPEST = 1 << 30,
    DEEPEST_SEARCH = 6,
};

/* How a value changes from one iteration to the next. */
typedef struct {
    AfNode *now; /* in this iteration, computed ahead of the body. NULL if nothing is known */
    AfNode *slope;
} Trend;

typedef struct {
    AfInnermost loop;
    Trend *trends;
    bool *is_dropped; /* from the copy */
    AfBuilder ahead;
    AfNode *is_safe, *run, *magnitudes;
} Hoister;

/* --- What can be known ahead --- */

static Trend trend_of(Hoister *h, AfNode *n)
{
    int64_t step = n->kind == AF_PARAM && n->graph == h->loop.head ? af_step_of(h->loop.flow, n) : 0;
    return step || af_is_invariant(&h->loop, n) ? (Trend){n, af_i64(&h->ahead, step)} : h->trends[n->id];
}

static bool moves(Trend t)
{
    return !af_equals(t.slope, 0);
}

static Trend follow(Hoister *h, const AfNode *n)
{
    AfBuilder *b = &h->ahead;
    AfNode *in[3], *slope = af_i64(b, 0);
    Trend t[3] = {{0}};
    uint32_t moving = 0;
    for (uint32_t i = 0; i < n->nin; i++) {
        if (i == AF_COUNT(in) || !(t[i] = trend_of(h, n->in[i])).now)
            return (Trend){0};
        in[i] = t[i].now;
        moving += moves(t[i]);
    }
    if (n->prim == AF_ADD || n->prim == AF_SUB)
        slope = af_op2(b, n->prim, t[0].slope, t[1].slope);
    else if (n->prim == AF_NATURAL)
        slope = t[0].slope;
    else if (n->prim == AF_MUL && moving == 1)
        slope = af_op2(b, AF_MUL, t[moves(t[1])].slope, in[moves(t[0])]);
    else if (moving || af_is_library(n->prim))
        return (Trend){0};
    return (Trend){af_emit(b, n->prim, n->type, n->nin, in), slope};
}

static void require(Hoister *h, AfNode *condition)
{
    h->is_safe = af_op2(&h->ahead, AF_AND, h->is_safe, condition);
}

/* Requires that a value changes too little to wrap round within one run, unless it is sure to. */
static bool keep_gentle(Hoister *h, Trend t)
{
    if (!t.now)
        return false;
    AfBuilder *b = &h->ahead;
    AfNode *is_gentle =
        af_op2k(b, AF_LT, af_cast(b, af_op2k(b, AF_ADD, t.slope, STEEPEST), AF_U64), 2 * (int64_t)STEEPEST);
    if (!af_equals(is_gentle, false))
        require(h, is_gentle);
    return !af_equals(is_gentle, false);
}

/* Requires 0 <= i < extent now, and ends the run before that stops being so. */
static bool keep_in_range(Hoister *h, Trend i, Trend extent)
{
    AfBuilder *b = &h->ahead;
    if (!extent.now || moves(extent) || !keep_gentle(h, i))
        return false;
    require(h, af_is_in_range(b, i.now, extent.now));
    if (moves(i)) {
        AfNode *above = af_op2(b, AF_SUB, af_op2k(b, AF_SUB, extent.now, 1), i.now);
        AfNode *gap = af_select(b, af_op2k(b, AF_LT, i.slope, 0), i.now, above);
        AfNode *steps = af_op2(b, AF_FLOORDIV, gap, af_op2k(b, AF_MAX, af_op1(b, AF_ABS, i.slope), 1));
        h->run = af_op2(b, AF_MIN, h->run, af_op2k(b, AF_ADD, steps, 1));
    }
    return true;
}

static bool is_small(const AfNode *n)
{
    if (n->kind == AF_CONST)
        return n->integer == (int32_t)n->integer;
    return af_is(n, AF_CAST) && !af_is_inexact(n->in[0]->type) && af_types[n->in[0]->type].bytes <= 4;
}

/* The parameter of the head from which a value differs by a few small steps on all paths, or NULL. */
static AfNode *origin_of(const Hoister *h, AfNode *n, int patience)
{
    if (af_is_invariant(&h->loop, n) || !patience--)
        return NULL;
    if (n->kind == AF_APPLY)
        return (n->prim == AF_ADD || n->prim == AF_SUB) && is_small(n->in[1])
                   ? origin_of(h, n->in[0], patience)
                   : NULL;
    if (n->graph == h->loop.head)
        return n;
    AfNode *origin = NULL;
    AF_EACH (caller, h->loop.flow->of[n->graph->id].callers) {
        AfNode *own = origin_of(h, af_argument_for(caller, n), patience);
        if (!own || (origin && own != origin))
            return NULL;
        origin = own;
    }
    return origin;
}

/* A value that is known ahead, and from which this one strays little within a run; or NULL. A tally has one,
 * whichever iterations add to it. */
static AfNode *near_value(Hoister *h, AfNode *n)
{
    if (is_small(n))
        return af_i64(&h->ahead, 0);
    if (keep_gentle(h, trend_of(h, n)))
        return trend_of(h, n).now;
    AfNode *tally = origin_of(h, n, DEEPEST_SEARCH);
    AF_EACH (latch, h->loop.latches)
        if (tally && origin_of(h, af_argument_for(latch, tally), DEEPEST_SEARCH) != tally)
            return NULL;
    return tally;
}

/* Two numbers below 2^61 cannot overflow in a sum within one run. */
static bool keep_small(Hoister *h, const AfNode *overflows)
{
    AfBuilder *b = &h->ahead;
    AfNode *near[2];
    for (int i = 0; i < 2; i++)
        if (overflows->in[i]->type != AF_I64 || !(near[i] = near_value(h, overflows->in[i])))
            return false;
    for (int i = 0; i < 2; i++)
        if (!is_small(near[i]))
            h->magnitudes = af_op2(b, AF_OR, h->magnitudes, af_op2k(b, AF_ADD, near[i], (int64_t)1 << 61));
    return true;
}

static bool hoist_check(Hoister *h, const AfNode *n)
{
    AfNode *condition = n->in[0];
    Trend t = trend_of(h, condition);
    if (n->prim == AF_INDEX) {
        if (!keep_in_range(h, t, trend_of(h, n->in[1])))
            return false;
        h->trends[n->id] = t;
        return true;
    }
    if (t.now && !af_is(n->in[1], AF_HOLDING)) {
        require(h, t.now);
        return true;
    }
    if (af_is(condition, AF_LT) && af_is_natural(condition->in[0]) && af_is_natural(condition->in[1]))
        return keep_in_range(h, trend_of(h, condition->in[0]), trend_of(h, condition->in[1]));
    const AfNode *test = af_is(condition, AF_NOT) ? condition->in[0] : condition;
    return test != condition && (af_is(test, AF_ADD_OVERFLOWS) || af_is(test, AF_SUB_OVERFLOWS)) &&
           keep_small(h, test);
}

/* Whether a condition looks at the count, or at nothing that changes. */
static bool is_foreseeable(Hoister *h, AfNode *condition, int patience)
{
    if (trend_of(h, condition).now)
        return true;
    for (uint32_t i = 0; patience && condition->kind == AF_APPLY && i < condition->nin; i++) {
        AfNode *x = condition->in[i];
        if (x->type == AF_BOOL ? is_foreseeable(h, x, patience - 1)
                               : trend_of(h, x).now && moves(trend_of(h, x)))
            return true;
    }
    return false;
}

/* A check under such a condition may be meant to fail wherever it is not reached, so it stays. One under a
 * test of the data seldom is. */
static bool is_guarded(Hoister *h, const AfGraph *g)
{
    const AfFlow *flow = h->loop.flow;
    bool runs_each_time = true;
    AF_EACH (latch, h->loop.latches)
        runs_each_time &= af_dominates(flow, g, latch);
    if (runs_each_time)
        return false;
    const AfGraph *before = flow->of[g->id].idom;
    return !af_in_loop(flow, g, h->loop.head) || is_guarded(h, before) ||
           (before->last->prim == AF_SWITCH && is_foreseeable(h, before->last->in[0], DEEPEST_SEARCH));
}

static void look_ahead(Hoister *h)
{
    AfBuilder *b = &h->ahead;
    h->is_safe = af_bool(b, true);
    h->magnitudes = af_i64(b, 0);
    h->run = af_op2k(b, AF_MIN, af_op2(b, AF_SUB, h->loop.length, h->loop.count), LONGEST_RUN);
    AF_EACH (g, h->loop.graphs) {
        if (is_guarded(h, g))
            continue;
        AF_EACH_NODE (n, g) {
            if (n->prim == AF_CHECK || n->prim == AF_INDEX)
                h->is_dropped[n->id] = hoist_check(h, n);
            else if (af_prims[n->prim].effect == AF_PURE && n->type != AF_BUNDLE && !af_touches_object(n))
                h->trends[n->id] = follow(h, n);
        }
    }
    require(h, af_op2k(b, AF_LT, af_cast(b, h->magnitudes, AF_U64), (int64_t)1 << 62));
}

/* --- Watches --- */

/* If the copy does nothing but add to floats, of which any error leaves one a NaN or an infinity, drops its
 * watches and returns those. */
static AfNodes drop_watches(Hoister *h)
{
    AfContext *cx = h->loop.module->cx;
    const AfGraph *body = h->loop.body;
    AfNodes totals = {0}, watches = {0};
    AfMap covered = {0};
    if (h->loop.graphs.n != 2 || !af_way_in(h->loop.flow, h->loop.head))
        return totals;
    AF_EACH (param, h->loop.head->params) {
        AfMap own = {0};
        af_add_vouched(cx, &own, af_argument_for(body, param));
        if (af_is_float(param->type) && af_map_get(&own, param->id)) {
            af_add_vouched(cx, &covered, af_argument_for(body, param));
            AF_PUSH(cx, totals, param);
        }
    }
    for (AfNode *n = body->first; n != body->last; n = n->next) {
        if (n->prim == AF_WATCH && af_map_get(&covered, n->in[3]->id))
            AF_PUSH(cx, watches, n);
        else if (af_prims[n->prim].effect > AF_READS && !h->is_dropped[n->id])
            return (AfNodes){0};
    }
    AF_EACH (watch, watches)
        h->is_dropped[watch->id] = true;
    return watches.n ? totals : watches;
}

/* Unless the totals are finite, the run is dropped, and the original body goes through it with its watches. A
 * new parameter of the head says how far. */
static void test_totals(Hoister *h, AfBuilder *b, AfNodes totals, AfNode *stop)
{
    AfGraph *head = h->loop.head;
    AfBuilder finite = af_nest(b, "finite"), watched = af_nest(b, "watched");
    AfNode *are_finite = af_bool(b, true), *none = af_i64(b, 0);
    AF_EACH (total, totals)
        are_finite = af_op2(b, AF_AND, are_finite, af_op1(b, AF_ISFINITE, af_copied(&h->loop, total)));
    af_branch(b, af_op1(b, AF_LIKELY, are_finite), finite.graph, watched.graph);
    af_jump(&watched, head, head->params.n, head->params.at);
    af_add_argument(watched.graph, stop);
    AfNode *watched_until = af_add_param(head, AF_I64, b->loc);
    AF_EACH (caller, h->loop.flow->of[head->id].callers)
        af_add_argument(caller, caller == h->loop.body ? watched_until : none);
    require(h, af_op2(&h->ahead, AF_LE, watched_until, h->loop.count));
    *b = finite;
}

/* --- The copy --- */

/* It runs until the count is `stop`, and then goes back to the original head. */
static void enter_copy(Hoister *h, AfBuilder *from, AfNode *stop)
{
    AfInnermost *loop = &h->loop;
    AfNodes totals = drop_watches(h);
    AfBuilder b = af_copy_innermost(loop, from, "unchecked", NULL, h->is_dropped),
              back = af_nest(&b, "again");
    af_jump(from, b.graph, loop->head->params.n, loop->head->params.at);
    af_branch(&b, af_op2(&b, AF_LT, af_copied(loop, loop->count), stop),
              af_copied(loop, loop->body->self)->callee, back.graph);
    if (totals.n)
        test_totals(h, &back, totals, stop);
    AfNode *operands[4] = {h->run};
    for (uint32_t i = 1; i < loop->poll->nin; i++)
        operands[i] = af_copied(loop, loop->poll->in[i]);
    af_emit(&back, AF_POLL, AF_VOID, loop->poll->nin, operands);
    af_jump(&back, loop->head, b.graph->params.n, b.graph->params.at);
    if (totals.n)
        af_add_argument(back.graph, af_i64(&b, 0));
}

static void hoist(Hoister *h)
{
    const AfInnermost *loop = &h->loop;
    AfBuilder at_head = af_builder(loop->module);
    at_head.graph = loop->head;
    at_head.loc = loop->poll->loc;
    h->ahead = af_nest(&at_head, "ahead");
    look_ahead(h);

    AfBuilder safe = af_nest(&h->ahead, "safe");
    enter_copy(h, &safe, af_op2(&safe, AF_ADD, loop->count, h->run));
    if (af_equals(h->is_safe, true))
        af_jump(&h->ahead, safe.graph, 0, NULL);
    else
        af_branch(&h->ahead, af_op1(&h->ahead, AF_LIKELY, h->is_safe), safe.graph, loop->body);
    loop->head->last->in[1] = h->ahead.graph->self;
    af_unlink(loop->poll);
    af_insert(loop->body, loop->body->first, loop->poll);
}

/* The loops that change have no loop inside them, so what was found about the others stays true. */
void af_hoist(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    Hoister h = {af_no_innermost(m, &flow), .trends = AF_NEW(m->cx, Trend, m->nnodes),
                 .is_dropped = AF_NEW(m->cx, bool, m->nnodes)};
    AF_EACH (g, flow.order)
        if (af_find_innermost(&h.loop, g))
            hoist(&h);
}
