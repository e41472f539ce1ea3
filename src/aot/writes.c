/* writes.c - finds the arguments and globals that a module may write to, by following each target's owner
 * back to where it came from. Needs a module that has not been lowered. */
#include "aot/aot.h"

typedef struct {
    AfDraft *draft;
    AfNodes calls, returns; /* of routines */
    AfNodes boxes;
    bool *is_traced;
    AfLoc write;
    bool has_found;
} Search;

static void reach_input(Search *s, uint32_t word)
{
    AF_EACH (global, s->draft->plan->globals) {
        if (global.word == word) {
            af_refuse(s->draft, s->write, "a write to a global array");
            return;
        }
    }
    s->draft->is_written[word] = s->has_found = true;
}

static const AfGraph *entry_of(const Search *s, const AfGraph *g)
{
    while (s->draft->flow.of[g->id].idom)
        g = s->draft->flow.of[g->id].idom;
    return g;
}

static void trace(Search *s, const AfNode *n);

static void trace_parameter(Search *s, const AfNode *n)
{
    enum { FIRST_ARGUMENT_OF_CALL = 3 };
    uint32_t k = 0;
    while (n->graph->params.at[k] != n)
        k++;
    AF_EACH (caller, s->draft->flow.of[n->graph->id].callers)
        trace(s, caller->last->in[af_first_argument(caller->last) + k]);
    AF_EACH (call, s->calls)
        if (call->in[0]->callee == n->graph)
            trace(s, call->in[FIRST_ARGUMENT_OF_CALL + k]);
}

/* `n` is an owner, or a bundle that holds some. */
static void trace(Search *s, const AfNode *n)
{
    if ((n->type != AF_REF && n->type != AF_BUNDLE) || n->kind == AF_CONST || s->is_traced[n->id])
        return;
    s->is_traced[n->id] = true;
    if (n->kind == AF_PARAM) {
        trace_parameter(s, n);
    } else if (n->prim == AF_INPUT) {
        reach_input(s, (uint32_t)n->in[0]->integer);
    } else if (n->prim == AF_RESULT && n->in[0]->prim == AF_CALL) {
        AF_EACH (tail, s->returns)
            if (entry_of(s, tail->graph) == n->in[0]->in[0]->callee)
                trace(s, tail->in[n->in[1]->integer]);
    } else if (n->prim == AF_FIELD) {
        /* What comes out of an object may be any array that has gone into one. */
        if (s->draft->plan->has_constant_arrays)
            af_refuse(s->draft, s->write, "a write to a global array");
        AF_EACH (box, s->boxes)
            trace(s, box->in[0]);
    } else if (n->prim != AF_ALLOCATE) {
        for (uint32_t i = 0; i < (n->prim == AF_UNPACKED ? 1 : n->nin); i++)
            trace(s, n->in[i]);
    }
}

/* The outputs of NumPy's loops are always new arrays. */
static void trace_targets(Search *s, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        s->write = n->loc;
        if (n->prim == AF_MAP)
            trace(s, n->in[1]);
        else if (n->prim == AF_STORE || n->prim == AF_STORE_IF || n->prim == AF_COPY)
            trace(s, n->in[0]);
        if (n->nin && af_body(n, 0))
            trace_targets(s, af_body(n, 0));
    }
}

bool af_find_writes(AfDraft *d)
{
    AfContext *cx = d->product->cx;
    Search s = {d, .is_traced = AF_NEW(cx, bool, d->module->nnodes)};
    d->is_written = AF_NEW(cx, bool, d->plan->input_words);
    AF_EACH (g, d->flow.order) {
        AF_EACH_NODE (n, g) {
            if (n->prim == AF_CALL)
                AF_PUSH(cx, s.calls, n);
            if (n->prim == AF_BOX)
                AF_PUSH(cx, s.boxes, n);
        }
        if (g->last->prim == AF_RETURN)
            AF_PUSH(cx, s.returns, g->last);
    }
    AF_EACH (g, d->flow.order)
        trace_targets(&s, g);
    return s.has_found;
}
