/* verify.c - checks what graph.h promises, and what the front end adds to that for untyped graphs.
 * Shapes come first, since the flow analysis on which the rest depends takes them for granted. */
#include "ir/flow.h"
#include "ir/print.h"

typedef struct {
    AfContext *cx;
    const char *stage;
    AfNames names;
    AfFlow flow;
    const AfGraph **home; /* by node id: the graph in whose lists it was found */
    bool *in_sight;       /* by node id: defined so far in this graph, or in those whose body it is */
    bool *is_open;        /* by graph id: this graph, and those whose body it is */
    const AfGraph *graph;
    const AfNode *node;
} Verifier;

static void require(const Verifier *v, bool holds, const char *complaint)
{
    if (holds)
        return;
    const char *graph = v->names.graphs[v->graph->id];
    if (!v->node)
        af_fail(v->cx, AF_NOWHERE, "bad IR after %s: %s, in %s", v->stage, complaint, graph);
    af_fail(v->cx, v->node->loc, "bad IR after %s: %s, in %s: %s", v->stage, complaint, graph,
            af_print_node(&v->names, v->node));
}

static bool is_tail_call(const AfNode *n)
{
    return n->prim == AF_JUMP || n->prim == AF_SWITCH;
}

/* --- Shapes --- */

static void check_arguments(const Verifier *v, const AfGraph *callee, uint32_t first)
{
    require(v, v->node->nin - first == callee->params.n, "the wrong number of arguments");
    for (uint32_t i = 0; i < callee->params.n; i++)
        require(v, v->node->in[first + i]->type == callee->params.at[i]->type,
                "an argument of the wrong type");
}

static void check_tail_call(const Verifier *v, const AfNode *n)
{
    for (uint32_t i = n->prim == AF_SWITCH; i < af_first_argument(n); i++) {
        const AfGraph *callee = af_callee(n->in[i]);
        require(v, callee, "a tail call of what is not a graph");
        require(v, !callee->is_entry, "a tail call of an entry");
        check_arguments(v, callee, af_first_argument(n));
    }
}

/* A handler takes the items of the record, and then the exception. */
static void check_try(const Verifier *v, const AfNode *n)
{
    const AfGraph *handler = af_callee(n->in[0]);
    require(v, handler && !handler->is_entry, "a handler that is not a graph");
    require(v, handler->params.n == n->nin, "the wrong number of arguments");
}

/* Records do not overlap, and only a raise ends a graph with one in force. */
static void check_records(Verifier *v, const AfGraph *g)
{
    const AfNode *record = NULL;
    AF_EACH_NODE (n, g) {
        v->node = n;
        if (n->prim == AF_PY_UNTRY) {
            require(v, n->in[0] == record, "the end of a record that is not in force");
            record = NULL;
        }
        if (n->prim == AF_PY_TRY || n->prim == AF_RETURN || is_tail_call(n))
            require(v, !record, "a record that does not end");
        if (n->prim == AF_PY_TRY) {
            check_try(v, n);
            record = n;
        }
    }
}

static void adopt(Verifier *v, const AfNode *n, AfKind kind)
{
    require(v, n->kind == kind && n->graph == v->graph && !v->home[n->id], "a node that belongs elsewhere");
    v->home[n->id] = v->graph;
}

static void check_shape(Verifier *v, const AfGraph *g)
{
    v->graph = g;
    v->node = NULL;
    AF_EACH (param, g->params)
        adopt(v, param, AF_PARAM);
    require(v, g->first && g->last && af_prims[g->last->prim].effect == AF_TAIL, "no tail");
    AF_EACH_NODE (n, g) {
        v->node = n;
        adopt(v, n, AF_APPLY);
        require(v, (n->prev ? n->prev->next : g->first) == n && (n->next ? n->next->prev : g->last) == n,
                "a broken list");
        require(v, n == g->last || af_prims[n->prim].effect != AF_TAIL, "a tail before the end");
        int64_t wanted = af_prims[n->prim].operands;
        require(v, wanted < 0 ? n->nin >= AF_AT_LEAST(wanted) : n->nin == wanted,
                "the wrong number of operands");
        for (uint32_t i = 0; i < n->nin; i++)
            require(v, n->in[i], "a missing operand");
        if (is_tail_call(n))
            check_tail_call(v, n);
    }
    check_records(v, g);
}

/* --- Types --- */

static bool is_exact_bool(const AfNode *n)
{
    return af_is(n, AF_PY_TRUTH) || af_is(n, AF_PY_NOT) || af_is(n, AF_PY_IS) || af_is(n, AF_PY_MORE);
}

static void check_python_switch(const Verifier *v, const AfNode *n)
{
    require(v, is_exact_bool(n->in[0]), "a condition that may not be a bool");
    for (uint32_t arm = 1; arm <= 2; arm++)
        require(v, v->flow.of[n->in[arm]->callee->id].callers.n == 1, "an arm with another caller");
}

static void check_python_call(const Verifier *v, const AfNode *args, const AfNode *kwargs)
{
    require(v,
            args->kind == AF_CONST ? PyTuple_CheckExact(args->object)
                                   : af_is(args, AF_PY_TUPLE) || af_is(args, AF_PY_SPREAD),
            "arguments that are not packed");
    require(v,
            kwargs->kind == AF_CONST ? kwargs->object == Py_None
                                     : af_is(kwargs, AF_PY_KEYWORDS) || af_is(kwargs, AF_PY_MERGE),
            "keywords that are not packed");
}

static void check_types(const Verifier *v, const AfNode *n)
{
    AfNode *const *in = n->in;
    if (af_implied_type(n->prim) == AF_OBJECT)
        for (uint32_t i = n->prim == AF_PY_TRY; i < n->nin; i++)
            require(v, in[i]->type == AF_OBJECT, "an operand that is not an object");

    switch (n->prim) {
    case AF_PY_CALL: check_python_call(v, in[1], in[2]); break;
    case AF_SWITCH:
        if (in[0]->type == AF_OBJECT)
            check_python_switch(v, n);
        else
            require(v, in[0]->type == AF_BOOL, "a condition that is not a bool");
        break;
    case AF_CHECK: require(v, in[0]->type == AF_BOOL, "a condition that is not a bool"); break;
    case AF_SELECT:
        require(v, in[0]->type == AF_BOOL, "a condition that is not a bool");
        require(v, in[1]->type == n->type && in[2]->type == n->type, "types that disagree");
        break;
    case AF_ADD:
    case AF_SUB:
    case AF_MUL:
    case AF_DIV:
    case AF_AND:
    case AF_OR:
    case AF_XOR:
    case AF_MIN:
    case AF_MAX:
    case AF_FLOORDIV:
    case AF_MOD:
    case AF_REM: require(v, in[0]->type == n->type && in[1]->type == n->type, "types that disagree"); break;
    case AF_EQ:
    case AF_NE:
    case AF_LT:
    case AF_LE: require(v, in[0]->type == in[1]->type && n->type == AF_BOOL, "types that disagree"); break;
    default: break;
    }
}

/* --- Definition before use --- */

static bool is_in_flow(const Verifier *v, const AfGraph *g)
{
    return v->flow.order.at[v->flow.of[g->id].rank] == g;
}

/* `block` is the graph of the flow that is being checked, itself or through its bodies. */
static void check_operand(const Verifier *v, const AfNode *x, const AfGraph *block)
{
    if (x->kind == AF_CONST)
        return;
    const AfGraph *home = v->home[x->id];
    require(v, home, "an operand that is in no graph");
    require(v, x->type != AF_OBJECT || home == v->graph, "an untyped graph that is not closed");
    if (v->is_open[home->id])
        require(v, v->in_sight[x->id], "a use before the definition");
    else
        require(v, is_in_flow(v, home) && af_dominates(&v->flow, home, block), "an operand out of sight");
}

static void check_uses(Verifier *v, const AfGraph *g, const AfGraph *block)
{
    v->is_open[g->id] = true;
    AF_EACH (param, g->params)
        v->in_sight[param->id] = true;
    AF_EACH_NODE (n, g) {
        for (uint32_t i = 0; i < n->nin; i++) {
            v->graph = g;
            v->node = n;
            check_operand(v, n->in[i], block);
            const AfGraph *body = af_body(n, i);
            if (body) {
                require(v, body->last->prim == AF_RETURN, "a body that does not return");
                require(v, !v->is_open[body->id] && !is_in_flow(v, body), "a body that runs elsewhere too");
                check_uses(v, body, block);
            }
        }
        v->graph = g;
        v->node = n;
        check_types(v, n);
        v->in_sight[n->id] = true;
    }
    AF_EACH_NODE (n, g)
        v->in_sight[n->id] = false;
    v->is_open[g->id] = false;
}

void af_verify(AfContext *cx, const AfModule *m, const char *stage)
{
    Verifier v = {.cx = cx,
                  .stage = stage,
                  .names = af_name_module(cx, m),
                  .home = AF_NEW(cx, const AfGraph *, m->nnodes),
                  .in_sight = AF_NEW(cx, bool, m->nnodes),
                  .is_open = AF_NEW(cx, bool, m->ngraphs),
                  .graph = m->graphs.at[0]};
    require(&v, v.graph->is_entry, "a first graph that is not an entry");
    AF_EACH (g, v.names.order)
        check_shape(&v, g);
    v.flow = af_analyse_flow(cx, m);
    AF_EACH (g, v.flow.order)
        check_uses(&v, g, g);
}
