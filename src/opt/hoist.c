/* hoist.c - gives each innermost counted loop a copy without the checks that can be made in front of it.
 *
 * At its head, the loop works out how many iterations are sure to pass those checks, and runs that many in
 * the copy. If not even one is, the original body runs once. So `a[i - 1]` wraps round in a first, slow
 * iteration, an index that runs off the end raises exactly where it should, and polls come once for each run.
 */
#include "ir/build.h"
#include "ir/flow.h"
#include "opt/opt.h"

enum {
    LONGEST_RUN = 1024,
    LARGEST_LOOP = 400, /* nodes */
    STEEPEST = 1 << 30,
};

/* How a value changes from one iteration to the next. */
typedef struct {
    AfNode *now; /* in this iteration, computed ahead of the body. NULL if nothing is known */
    AfNode *slope;
} Trend;

typedef struct {
    AfModule *module;
    AfFlow flow;
    Trend *trends;
    bool *is_hoisted;
    AfNode **copy; /* by node, a graph's own constant included */

    AfGraph *head, *body;
    AfGraphs graphs; /* the head, and all that the body dominates */
    AfGraphs latches;
    AfNode *count, *length, *poll;
    AfBuilder ahead;
    AfNode *is_safe, *run, *magnitudes;
} Hoister;

static bool is_inside(const Hoister *h, const AfGraph *g)
{
    return g == h->head || af_dominates(&h->flow, h->body, g);
}

static bool is_invariant(const Hoister *h, const AfNode *n)
{
    return n->kind == AF_CONST || !is_inside(h, n->graph);
}

static AfNode *without_assumption(AfNode *n)
{
    return af_is(n, AF_NATURAL) ? n->in[0] : n;
}

/* --- Which loops qualify --- */

static bool counts_up(const Hoister *h, const AfGraph *latch)
{
    uint32_t i = 0;
    while (h->head->params.at[i] != h->count)
        i++;
    const AfNode *next = latch->last->in[1 + i];
    return af_is(next, AF_ADD) && without_assumption(next->in[0]) == h->count && af_equals(next->in[1], 1);
}

static bool is_plain(const AfNode *n)
{
    AfEffect effect = af_prims[n->prim].effect;
    return effect == AF_PURE || effect == AF_CHECKS || effect == AF_TAIL || n->prim == AF_LOAD ||
           n->prim == AF_STORE || n->prim == AF_WATCH || n->prim == AF_NOTE || n->prim >= AF_ADDRESS;
}

/* What follows a `break` could read the head's values, which the copy would not have set. */
static bool add_graph(Hoister *h, AfGraph *g, uint32_t *size)
{
    AfGraph *next[2];
    for (uint32_t i = 0, n = af_successors(g, next); i < n; i++) {
        if (next[i] == h->head)
            AF_PUSH(h->module->cx, h->latches, g);
        if (next[i] == h->head ? !counts_up(h, g)
                               : !is_inside(h, next[i]) && af_dominates(&h->flow, h->head, next[i]))
            return false;
    }
    AF_EACH_NODE (n, g)
        if (!is_plain(n) || ++*size > LARGEST_LOOP)
            return false;
    AF_PUSH(h->module->cx, h->graphs, g);
    return true;
}

static bool find_counted_loop(Hoister *h, AfGraph *head)
{
    const AfNode *tail = head->last;
    if (tail->prim != AF_SWITCH || !af_is(tail->in[0], AF_LT) || !af_is(tail->in[0]->in[0], AF_NATURAL))
        return false;
    h->head = head;
    h->body = tail->in[1]->callee;
    h->count = tail->in[0]->in[0]->in[0];
    h->length = tail->in[0]->in[1];
    h->graphs.n = h->latches.n = 0;
    h->poll = NULL;
    AF_EACH_NODE (n, head) {
        if (n->prim == AF_POLL)
            h->poll = n;
        else if (af_prims[n->prim].effect != AF_PURE && n != tail)
            return false;
    }
    if (!h->poll || h->count->kind != AF_PARAM || h->count->graph != head || !is_invariant(h, h->length))
        return false;
    AF_PUSH(h->module->cx, h->graphs, head);
    const AfFlowInfo *body = &h->flow.of[h->body->id];
    uint32_t size = 0;
    for (uint32_t rank = body->rank; h->graphs.n <= body->leave - body->enter; rank++) {
        AfGraph *g = h->flow.order.at[rank];
        if (is_inside(h, g) && !add_graph(h, g, &size))
            return false;
    }
    return h->latches.n > 0;
}

/* --- What can be known ahead --- */

static Trend trend_of(Hoister *h, AfNode *n)
{
    return is_invariant(h, n) || n == h->count ? (Trend){n, af_i64(&h->ahead, n == h->count)}
                                               : h->trends[n->id];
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
    AfNode *place = af_cast(b, i.now, AF_U64);
    require(h, af_op2(b, AF_LT, place, af_cast(b, extent.now, AF_U64)));
    if (moves(i)) {
        AfNode *above = af_op2(b, AF_SUB, af_op2k(b, AF_SUB, extent.now, 1), i.now);
        AfNode *gap = af_select(b, af_op2k(b, AF_LT, i.slope, 0), i.now, above);
        AfNode *steps = af_op2(b, AF_FLOORDIV, gap, af_op2k(b, AF_MAX, af_op1(b, AF_ABS, i.slope), 1));
        h->run = af_op2(b, AF_MIN, h->run, af_op2k(b, AF_ADD, steps, 1));
    }
    return true;
}

/* Two numbers below 2^61 cannot overflow in a sum within one run. */
static bool keep_small(Hoister *h, const AfNode *overflows)
{
    AfBuilder *b = &h->ahead;
    Trend t[] = {trend_of(h, overflows->in[0]), trend_of(h, overflows->in[1])};
    if (overflows->in[0]->type != AF_I64 || !keep_gentle(h, t[0]) || !keep_gentle(h, t[1]))
        return false;
    for (int i = 0; i < 2; i++)
        if (t[i].now->kind != AF_CONST || t[i].now->integer != (int32_t)t[i].now->integer)
            h->magnitudes = af_op2(b, AF_OR, h->magnitudes, af_op2k(b, AF_ADD, t[i].now, (int64_t)1 << 61));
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

/* A check under an `if` may be meant to fail wherever it is not reached, so it stays. */
static bool runs_each_time(const Hoister *h, const AfGraph *g)
{
    AF_EACH (latch, h->latches)
        if (!af_dominates(&h->flow, g, latch))
            return false;
    return true;
}

static void look_ahead(Hoister *h)
{
    AfBuilder *b = &h->ahead;
    h->is_safe = af_bool(b, true);
    h->magnitudes = af_i64(b, 0);
    h->run = af_op2k(b, AF_MIN, af_op2(b, AF_SUB, h->length, h->count), LONGEST_RUN);
    AF_EACH (g, h->graphs) {
        if (!runs_each_time(h, g))
            continue;
        AF_EACH_NODE (n, g) {
            if (n->prim == AF_CHECK || n->prim == AF_INDEX)
                h->is_hoisted[n->id] = hoist_check(h, n);
            else if (af_prims[n->prim].effect == AF_PURE && n->type != AF_BUNDLE && !af_touches_object(n))
                h->trends[n->id] = follow(h, n);
        }
    }
    require(h, af_op2k(b, AF_LT, af_cast(b, h->magnitudes, AF_U64), (int64_t)1 << 62));
}

/* --- The copy --- */

static AfNode *copy_of(const Hoister *h, AfNode *n)
{
    bool is_ours = af_callee(n) ? is_inside(h, n->callee) : !is_invariant(h, n);
    return is_ours ? h->copy[n->id] : n;
}

static void copy_node(Hoister *h, AfBuilder *b, const AfNode *n)
{
    AfNode **in = AF_NEW(h->module->cx, AfNode *, n->nin);
    for (uint32_t i = 0; i < n->nin; i++)
        in[i] = copy_of(h, n->in[i]);
    b->loc = n->loc;
    if (!h->is_hoisted[n->id])
        h->copy[n->id] = af_emit(b, n->prim, n->type, n->nin, in);
    else if (n->prim == AF_INDEX)
        h->copy[n->id] = af_op1(b, AF_NATURAL, in[0]);
}

static void jump(AfBuilder *b, AfGraph *to, AfNodes args)
{
    AfNodes in = {0};
    AF_PUSH(b->module->cx, in, to->self);
    AF_EACH (arg, args)
        AF_PUSH(b->module->cx, in, arg);
    af_emit(b, AF_JUMP, AF_VOID, in.n, in.at);
}

/* Returns its head. It runs until the count is `stop`, and then goes back to the original head. */
static AfGraph *copy_loop(Hoister *h, AfBuilder b, AfNode *stop)
{
    AF_EACH (g, h->graphs) {
        AfGraph *twin = af_new_graph(h->module, g == h->head ? "unchecked" : g->name);
        twin->parent = g == h->head ? b.graph : h->copy[h->flow.of[g->id].idom->self->id]->callee;
        h->copy[g->self->id] = twin->self;
        AF_EACH (param, g->params)
            h->copy[param->id] = af_add_param(twin, param->type, param->loc);
    }
    AF_EACH (g, h->graphs) {
        b.graph = h->copy[g->self->id]->callee;
        AF_EACH_NODE (n, g)
            if (n != h->poll && n != h->head->last)
                copy_node(h, &b, n);
    }
    b.graph = h->copy[h->head->self->id]->callee;
    AfBuilder back = af_nest(&b, "again");
    AfNode *more = af_op2(&b, AF_LT, h->copy[h->count->id], stop);
    af_emit(&b, AF_SWITCH, AF_VOID, AF_NODES(more, h->copy[h->body->self->id], back.graph->self));
    AfNode *operands[4] = {h->run};
    for (uint32_t i = 1; i < h->poll->nin; i++)
        operands[i] = copy_of(h, h->poll->in[i]);
    af_emit(&back, AF_POLL, AF_VOID, h->poll->nin, operands);
    jump(&back, h->head, b.graph->params);
    return b.graph;
}

static void hoist(Hoister *h)
{
    AfNode *poll = h->poll;
    AfBuilder at_head = af_builder(h->module);
    at_head.graph = h->head;
    at_head.loc = poll->loc;
    h->ahead = af_nest(&at_head, "ahead");
    look_ahead(h);

    AfBuilder safe = af_nest(&h->ahead, "safe");
    jump(&safe, copy_loop(h, safe, af_op2(&safe, AF_ADD, h->count, h->run)), h->head->params);
    if (af_equals(h->is_safe, true))
        jump(&h->ahead, safe.graph, (AfNodes){0});
    else
        af_emit(&h->ahead, AF_SWITCH, AF_VOID,
                AF_NODES(af_op1(&h->ahead, AF_LIKELY, h->is_safe), safe.graph->self, h->body->self));
    h->head->last->in[1] = h->ahead.graph->self;
    af_unlink(poll);
    af_insert(h->body, h->body->first, poll);
}

/* The loops that change have no loop inside them, so what was found about the others stays true. */
void af_hoist(AfModule *m)
{
    AfContext *cx = m->cx;
    Hoister h = {m, af_analyse_flow(cx, m), .trends = AF_NEW(cx, Trend, m->nnodes),
                 .is_hoisted = AF_NEW(cx, bool, m->nnodes), .copy = AF_NEW(cx, AfNode *, m->nnodes)};
    AF_EACH (g, h.flow.order)
        if (h.flow.of[g->id].loop == g && find_counted_loop(&h, g))
            hoist(&h);
}
