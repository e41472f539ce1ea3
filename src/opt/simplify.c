/* simplify.c - removes parameters that always get one value, and builds the module again without them.
 *
 * The specialiser passes every live value through every join. Once most of those are gone, each graph can see
 * what its dominators computed and checked, so the builder folds and shares much more than it could before.
 * Switches that it decides disappear, and a graph with one caller joins that caller. */
#include "ir/build.h"
#include "ir/flow.h"
#include "opt/opt.h"

enum { MOST_ROUNDS = 3 };

typedef struct {
    AfModule *module;
    AfFlow flow;
    AfNode **stands_for; /* by parameter: the one value that it gets, or itself */
    AfNode **copy;       /* by node */
    AfGraph **home;      /* by graph: where its nodes go; NULL while nothing reaches it */
    AfNode **given;      /* by graph: the condition under which it runs */
    bool decided;
} Simplifier;

/* NULL for a parameter that has got no value yet. */
static AfNode *resolve(const Simplifier *s, AfNode *n)
{
    while (n && n->kind == AF_PARAM && s->stands_for[n->id] != n)
        n = s->stands_for[n->id];
    return n;
}

static AfNode *only_argument(const Simplifier *s, AfNode *param)
{
    AfNode *only = NULL;
    AF_EACH (caller, s->flow.of[param->graph->id].callers) {
        AfNode *argument = resolve(s, af_argument_for(caller, param));
        if (argument == param)
            continue;
        if (argument && only && argument != only)
            return param;
        only = argument ? argument : only;
    }
    return only ? only : param;
}

/* The first search is optimistic, and finds the values that are set again to what they were. It gives up too
 * soon on an inner loop's parameter if the outer one's varies, so a second looks at those that are left. */
static void find_redundant_parameters(Simplifier *s, bool is_second)
{
    for (bool changed = true; changed;) {
        changed = false;
        AF_EACH (g, s->flow.order) {
            AF_EACH (param, g->params) {
                if ((s->stands_for[param->id] == param) != is_second)
                    continue;
                AfNode *only = only_argument(s, param);
                changed |= only != s->stands_for[param->id];
                s->stands_for[param->id] = only;
            }
        }
    }
}

static AfNode *copy_of(const Simplifier *s, AfNode *n)
{
    if (n->kind != AF_CONST)
        return s->copy[n->id];
    return af_callee(n) ? s->home[n->callee->id]->self : n;
}

static void copy_parameters(Simplifier *s, const AfGraph *g, AfGraph *to)
{
    AF_EACH (param, g->params) {
        AfNode *only = s->stands_for[param->id];
        s->copy[param->id] =
            only && only != param ? copy_of(s, only) : af_add_param(to, param->type, param->loc);
    }
}

static void copy_node(Simplifier *s, AfBuilder *b, const AfNode *n)
{
    AfNode **in = AF_NEW(s->module->cx, AfNode *, n->nin);
    for (uint32_t i = 0; i < n->nin; i++) {
        const AfGraph *body = af_body(n, i);
        if (body) {
            AfBuilder inner = af_nest(b, body->name);
            s->home[body->id] = inner.graph;
            copy_parameters(s, body, inner.graph);
            AF_EACH_NODE (step, body)
                copy_node(s, &inner, step);
        }
        in[i] = copy_of(s, n->in[i]);
    }
    b->loc = n->loc;
    s->copy[n->id] = af_emit(b, n->prim, n->type, n->nin, in);
}

static AfNode *reach(Simplifier *s, const AfGraph *g)
{
    if (!s->home[g->id])
        s->home[g->id] = af_new_graph(s->module, g->name);
    return s->home[g->id]->self;
}

static void copy_call(Simplifier *s, AfBuilder *b, const AfNode *tail)
{
    AfContext *cx = s->module->cx;
    AfGraph *target = tail->in[tail->prim == AF_SWITCH]->callee;
    AfNodes in = {0};
    if (tail->prim == AF_SWITCH) {
        AfNode *condition = copy_of(s, tail->in[0]), *contrary = af_op1(b, AF_NOT, condition);
        if (af_is_certain(b, contrary)) {
            target = tail->in[2]->callee;
        } else if (!af_is_certain(b, condition)) {
            AF_PUSH(cx, in, condition);
            AF_PUSH(cx, in, reach(s, target));
            s->given[target->id] = condition;
            target = tail->in[2]->callee;
            s->given[target->id] = contrary;
        }
        s->decided |= !in.n;
    }
    if (!in.n && s->flow.of[target->id].callers.n == 1) {
        s->home[target->id] = b->graph;
        return;
    }
    AfPrim prim = in.n ? AF_SWITCH : AF_JUMP;
    AF_PUSH(cx, in, reach(s, target));
    AF_EACH (param, target->params)
        if (s->stands_for[param->id] == param)
            AF_PUSH(cx, in, copy_of(s, af_argument_for(tail->graph, param)));
    b->loc = tail->loc;
    af_emit(b, prim, AF_VOID, in.n, in.at);
}

static void copy_graph(Simplifier *s, AfBuilder *b, const AfGraph *g)
{
    const AfFlowInfo *info = &s->flow.of[g->id];
    b->graph = s->home[g->id];
    if (info->idom && s->home[info->idom->id] != b->graph)
        b->graph->parent = s->home[info->idom->id];
    copy_parameters(s, g, b->graph);
    if (s->given[g->id] && info->callers.n == 1)
        af_assume(b, s->given[g->id]);
    AF_EACH_NODE (n, g) {
        if (n->prim == AF_JUMP || n->prim == AF_SWITCH)
            copy_call(s, b, n);
        else
            copy_node(s, b, n);
    }
}

static bool simplify_once(AfModule *m)
{
    AfContext *cx = m->cx;
    Simplifier s = {m,
                    af_analyse_flow(cx, m),
                    AF_NEW(cx, AfNode *, m->nnodes),
                    AF_NEW(cx, AfNode *, m->nnodes),
                    AF_NEW(cx, AfGraph *, m->ngraphs),
                    AF_NEW(cx, AfNode *, m->ngraphs),
                    false};
    find_redundant_parameters(&s, false);
    find_redundant_parameters(&s, true);
    m->graphs.n = 0;
    AF_EACH (g, s.flow.order)
        if (!s.flow.of[g->id].idom)
            reach(&s, g)->callee->is_entry = true;
    AfBuilder b = af_builder(m);
    /* A loop with two ways in may now be entered only by the later one. */
    bool *is_copied = AF_NEW(cx, bool, m->ngraphs);
    for (bool found = true; found;) {
        found = false;
        AF_EACH (g, s.flow.order) {
            if (s.home[g->id] && !is_copied[g->id]) {
                copy_graph(&s, &b, g);
                is_copied[g->id] = found = true;
            }
        }
    }
    return s.decided;
}

void af_simplify(AfModule *m)
{
    for (int round = 1; simplify_once(m) && round < MOST_ROUNDS;)
        round++;
}
