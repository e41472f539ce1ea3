/* wait.c - makes code wait for the launches in the queue, wherever it could tell that they have not run.
 * A loop with no launch of its own waits once, in front. With a GPU, the same marks bring arrays back from
 * it. */
#include "ir/flow.h"
#include "loop/loop.h"
#include "loop/maps.h"

typedef struct {
    AfModule *module;
    AfFlow flow;
    bool *launches;   /* by the head of a loop */
    bool *is_pending; /* by graph, at its start */
    bool adopts;
} Waiter;

static bool may_wait(const AfNode *n)
{
    if (n->prim == AF_FOR)
        AF_EACH_NODE (inner, n->in[0]->callee)
            if (may_wait(inner))
                return true;
    if (n->graph->module->is_for_gpu)
        return n->prim == AF_GRID || n->prim == AF_INNER_LOOP || n->prim == AF_ALLOCATE;
    return n->prim == AF_COPY || (n->prim == AF_TILES && n->type == AF_VOID);
}

/* Whether a node may look at any array or at the notes, or free memory behind the runtime's back. */
static bool needs_all(const Waiter *w, const AfNode *n)
{
    switch (n->prim) {
    case AF_CALL:
    case AF_FOREIGN:
    case AF_BLOCKING:
    case AF_PUT:
    case AF_RETURN: return true;
    case AF_NOTED: return !w->module->is_for_gpu;
    case AF_RELEASE: return w->adopts || n->in[0]->type == AF_HANDLE;
    case AF_LOAD: return n->in[0]->type == AF_HANDLE && n->type == AF_U8;
    case AF_STORE: return n->in[0]->type == AF_HANDLE;
    default: return n->prim >= AF_BOX;
    }
}

static bool enters_quiet_loop(const Waiter *w, const AfGraph *g)
{
    AfGraph *next[2];
    for (uint32_t i = 0, n = af_successors(g, next); i < n; i++) {
        const AfGraph *loop = w->flow.of[next[i]->id].loop;
        /* Between kernels on a GPU, it is not worth copying every array there and back. */
        if (loop && !w->launches[loop->id] && !af_in_loop(&w->flow, g, loop) &&
            !(w->module->is_for_gpu && w->flow.of[loop->id].outer))
            return true;
    }
    return false;
}

/* Returns whether launches may be waiting at the end. Without a builder it only finds that out. */
static bool walk(const Waiter *w, AfGraph *g, bool is_pending, AfBuilder *b)
{
    AF_EACH_NODE (n, g) {
        bool is_body_end =
            n == g->last && n->prim == AF_RETURN && w->flow.order.at[w->flow.of[g->id].rank] != g;
        bool flushes = !is_body_end && (needs_all(w, n) || (n == g->last && enters_quiet_loop(w, g)));
        bool touches = n->prim >= AF_LOAD && n->prim <= AF_STORE && n->in[0]->type == AF_REF &&
                       n->in[0]->kind != AF_CONST;
        if (b) {
            b->graph = g;
            b->before = n;
            b->loc = n->loc;
        }
        if (b && is_pending && flushes)
            af_emit(b, AF_FLUSH, AF_VOID, 0, NULL);
        else if (b && is_pending && touches)
            af_emit(b, AF_TOUCH, AF_VOID,
                    AF_NODES(n->in[1], af_i64(b, af_types[(n->prim == AF_STORE ? n->in[2] : n)->type].bytes),
                             af_i64(b, n->prim == AF_STORE)));
        if (n->prim == AF_FOR)
            walk(w, n->in[0]->callee, is_pending, b);
        is_pending = (is_pending && !flushes) || may_wait(n);
    }
    return is_pending;
}

void af_insert_waits(AfModule *m)
{
    Waiter w = {m, af_analyse_flow(m->cx, m), AF_NEW(m->cx, bool, m->ngraphs),
                AF_NEW(m->cx, bool, m->ngraphs), false};
    AF_EACH (g, w.flow.order) {
        AF_EACH_NODE (n, g) {
            w.adopts |= n->prim == AF_ADOPT;
            for (const AfGraph *loop = w.flow.of[g->id].loop; loop && may_wait(n);
                 loop = w.flow.of[loop->id].outer)
                w.launches[loop->id] = true;
        }
    }
    for (bool changed = true; changed;) {
        changed = false;
        AF_EACH (g, w.flow.order) {
            bool is_pending = walk(&w, g, w.is_pending[g->id], NULL);
            AF_EACH (next, w.flow.of[g->id].callees) {
                changed |= is_pending && !w.is_pending[next->id];
                w.is_pending[next->id] |= is_pending;
            }
        }
    }
    AfBuilder b = af_builder(m);
    AF_EACH (g, w.flow.order)
        walk(&w, g, w.is_pending[g->id], &b);
}
