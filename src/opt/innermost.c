/* innermost.c - finds the counted loops that have no other loop in them, and copies their bodies. */
#include "opt/innermost.h"

enum { LARGEST_LOOP = 400 }; /* nodes */

AfInnermost af_no_innermost(AfModule *m, const AfFlow *flow)
{
    return (AfInnermost){m, flow, .twins = AF_NEW(m->cx, AfNode *, m->nnodes)};
}

static bool is_inside(const AfInnermost *loop, const AfGraph *g)
{
    return g == loop->head || af_dominates(loop->flow, loop->body, g);
}

bool af_is_invariant(const AfInnermost *loop, const AfNode *n)
{
    return n->kind == AF_CONST || !is_inside(loop, n->graph);
}

/* --- Which loops qualify --- */

/* An inner loop shows by its poll. */
static bool is_plain(const AfNode *n)
{
    switch (n->prim) {
    case AF_LOAD:
    case AF_STORE:
    case AF_ALLOCATE:
    case AF_WATCH:
    case AF_NOTE:
    case AF_WARN: return true;
    default: {
        AfEffect effect = af_prims[n->prim].effect;
        return effect == AF_PURE || effect == AF_CHECKS || effect == AF_TAIL || n->prim >= AF_ADDRESS;
    }
    }
}

/* What follows a `break` could read the head's values, which a copy would not have set. */
static bool add_graph(AfInnermost *loop, AfGraph *g)
{
    AfGraph *next[2];
    for (uint32_t i = 0, n = af_successors(g, next); i < n; i++) {
        if (next[i] == loop->head)
            AF_PUSH(loop->module->cx, loop->latches, g);
        if (!is_inside(loop, next[i]) && af_dominates(loop->flow, loop->head, next[i]))
            return false;
    }
    AF_EACH_NODE (n, g)
        if (!is_plain(n) || ++loop->size > LARGEST_LOOP)
            return false;
    AF_PUSH(loop->module->cx, loop->graphs, g);
    return true;
}

bool af_find_innermost(AfInnermost *loop, AfGraph *head)
{
    const AfFlow *flow = loop->flow;
    const AfNode *tail = head->last;
    AfNode *count = flow->of[head->id].loop == head ? af_tested_count(flow, head) : NULL;
    if (!count || !af_is(tail->in[0]->in[0], AF_NATURAL))
        return false;
    *loop = (AfInnermost){loop->module,
                          flow,
                          loop->twins,
                          head,
                          tail->in[1]->callee,
                          .count = count,
                          .length = tail->in[0]->in[1]};
    AF_EACH_NODE (n, head) {
        if (n->prim == AF_POLL)
            loop->poll = n;
        else if (af_prims[n->prim].effect != AF_PURE && n != tail)
            return false;
    }
    if (!loop->poll || !af_is_invariant(loop, loop->length))
        return false;
    AF_PUSH(loop->module->cx, loop->graphs, head);
    const AfFlowInfo *body = &flow->of[loop->body->id];
    for (uint32_t rank = body->rank; loop->graphs.n <= body->leave - body->enter; rank++)
        if (is_inside(loop, flow->order.at[rank]) && !add_graph(loop, flow->order.at[rank]))
            return false;
    return true;
}

/* --- Copies --- */

AfNode *af_copied(const AfInnermost *loop, AfNode *n)
{
    bool is_ours = af_callee(n) ? is_inside(loop, n->callee) : !af_is_invariant(loop, n);
    return is_ours ? loop->twins[n->id] : n;
}

static void copy_node(AfInnermost *loop, AfBuilder *b, const AfNode *n, bool is_dropped)
{
    AfNode **in = AF_NEW(loop->module->cx, AfNode *, n->nin);
    for (uint32_t i = 0; i < n->nin; i++)
        in[i] = af_copied(loop, n->in[i]);
    b->loc = n->loc;
    if (!is_dropped)
        loop->twins[n->id] = af_emit(b, n->prim, n->type, n->nin, in);
    else if (n->prim == AF_INDEX)
        loop->twins[n->id] = af_op1(b, AF_NATURAL, in[0]);
}

AfBuilder af_copy_innermost(AfInnermost *loop, const AfBuilder *outer, const char *name, const AfGraph *next,
                            const bool *is_dropped)
{
    AfBuilder at_head = af_nest(outer, name), b = at_head;
    AF_EACH (g, loop->graphs) {
        AfGraph *twin = g == loop->head ? at_head.graph : af_new_graph(loop->module, g->name);
        if (g != loop->head)
            twin->parent = loop->twins[loop->flow->of[g->id].idom->self->id]->callee;
        loop->twins[g->self->id] = twin->self;
        AF_EACH (param, g->params)
            loop->twins[param->id] = af_add_param(twin, param->type, param->loc);
    }
    if (next)
        loop->twins[loop->head->self->id] = next->self;
    AF_EACH (g, loop->graphs) {
        b.graph = g == loop->head ? at_head.graph : loop->twins[g->self->id]->callee;
        AF_EACH_NODE (n, g)
            if (n != loop->poll && n != loop->head->last)
                copy_node(loop, &b, n, is_dropped && is_dropped[n->id]);
    }
    return at_head;
}
