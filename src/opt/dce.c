/* dce.c - removes the nodes and parameters that nothing reads, and puts each pure node just before its first
 * use in its graph. So the order of a graph depends on its effects alone, and not on how it was built. */
#include "ir/flow.h"
#include "opt/opt.h"

typedef struct {
    AfContext *cx;
    AfFlow flow;
    bool *is_live;
    AfNodes work;
} Sweep;

static void mark(Sweep *s, AfNode *n)
{
    if (n->kind != AF_CONST && !s->is_live[n->id]) {
        s->is_live[n->id] = true;
        AF_PUSH(s->cx, s->work, n);
    }
}

/* A reference that a call returns has to be released, even if it is not read. */
static bool has_effect(const AfNode *n)
{
    AfEffect effect = af_prims[n->prim].effect;
    return (effect != AF_PURE && effect != AF_READS) ||
           (n->prim == AF_RESULT && (n->type == AF_REF || n->type == AF_HANDLE));
}

static bool can_float(const AfNode *n)
{
    return af_prims[n->prim].effect == AF_PURE && !has_effect(n) && !af_touches_object(n);
}

static void mark_effects(Sweep *s, const AfGraph *g)
{
    AF_EACH_NODE (n, g)
        if (has_effect(n))
            mark(s, n);
}

static bool calls_in_tail(const AfNode *n)
{
    return n->prim == AF_JUMP || n->prim == AF_SWITCH;
}

/* Only the parameters of graphs that are called in tails can go. */
static bool has_callers(const Sweep *s, const AfGraph *g)
{
    return s->flow.of[g->id].callers.n > 0;
}

static void mark_operands(Sweep *s, const AfNode *n)
{
    if (n->kind == AF_PARAM) {
        AF_EACH (caller, s->flow.of[n->graph->id].callers)
            mark(s, af_argument_for(caller, n));
        return;
    }
    for (uint32_t i = 0; i < (calls_in_tail(n) ? af_first_argument(n) : n->nin); i++) {
        if (af_body(n, i))
            mark_effects(s, af_body(n, i));
        mark(s, n->in[i]);
    }
}

static void drop_arguments(const Sweep *s, AfNode *tail)
{
    uint32_t first = af_first_argument(tail), kept = first;
    AF_EACH (param, tail->in[first - 1]->callee->params)
        if (s->is_live[param->id])
            tail->in[kept++] = tail->in[first + param_index];
    tail->nin = kept;
}

static void drop_parameters(const Sweep *s, AfGraph *g)
{
    uint32_t kept = 0;
    AF_EACH (param, g->params)
        if (s->is_live[param->id])
            g->params.at[kept++] = param;
    g->params.n = kept;
}

/* --- Order --- */

/* A node that is waiting for its place is in no graph. The walk has a stack of its own, as chains are long.
 */
static void place(Sweep *s, AfGraph *g, AfNode *root)
{
    s->work.n = 0;
    AF_PUSH(s->cx, s->work, root);
    while (s->work.n) {
        AfNode *n = s->work.at[s->work.n - 1];
        uint32_t waiting = s->work.n;
        for (uint32_t i = n->nin; i-- && !n->graph;)
            if (n->in[i]->kind == AF_APPLY && !n->in[i]->graph)
                AF_PUSH(s->cx, s->work, n->in[i]);
        if (s->work.n == waiting) {
            s->work.n--;
            if (!n->graph)
                af_insert(g, NULL, n);
        }
    }
}

static void place_captured(Sweep *s, AfGraph *g, const AfNode *user)
{
    for (uint32_t i = 0; i < user->nin; i++) {
        if (user->in[i]->kind == AF_APPLY && !user->in[i]->graph)
            place(s, g, user->in[i]);
        if (af_body(user, i))
            AF_EACH_NODE (n, af_body(user, i))
                place_captured(s, g, n);
    }
}

static void sweep(Sweep *s, AfGraph *g)
{
    AfNodes live = {0};
    AF_EACH_NODE (n, g) {
        if (s->is_live[n->id])
            AF_PUSH(s->cx, live, n);
        if (s->is_live[n->id] && n->nin && af_body(n, 0))
            sweep(s, af_body(n, 0));
    }
    AF_EACH_NODE (n, g)
        af_unlink(n);
    AfNode *tail = live.at[--live.n];
    AF_EACH (n, live) {
        if (!can_float(n)) {
            place_captured(s, g, n);
            af_insert(g, NULL, n);
        }
    }
    place_captured(s, g, tail);
    AF_EACH (n, live)
        place(s, g, n);
    af_insert(g, NULL, tail);
}

void af_dce(AfModule *m)
{
    Sweep s = {m->cx, af_analyse_flow(m->cx, m), .is_live = AF_NEW(m->cx, bool, m->nnodes)};
    AF_EACH (g, s.flow.order)
        mark_effects(&s, g);
    while (s.work.n)
        mark_operands(&s, s.work.at[--s.work.n]);
    AF_EACH (g, s.flow.order)
        if (calls_in_tail(g->last))
            drop_arguments(&s, g->last);
    AF_EACH (g, s.flow.order) {
        if (has_callers(&s, g))
            drop_parameters(&s, g);
        sweep(&s, g);
    }
}
