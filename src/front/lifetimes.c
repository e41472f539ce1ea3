/* lifetimes.c - where each value is last used, and where CPython would let go of it.
 * Needs closed graphs whose applications were numbered in their order. */
#include "front/stages.h"

static void find_last_uses(AfProgram *p)
{
    p->last_use = AF_NEW(p->module->cx, AfNode *, p->module->nnodes);
    AF_EACH (g, p->module->graphs)
        AF_EACH_NODE (n, g)
            for (uint32_t i = 0; i < n->nin; i++)
                if (n->in[i]->kind != AF_CONST)
                    p->last_use[n->in[i]->id] = n;
}

/* Lists `value` for release after `n` if that is its end, and only once. */
static void release(AfProgram *p, AfNode *end[], const AfNode *value, const AfNode *n)
{
    if (end[value->id] == n) {
        end[value->id] = NULL;
        AF_PUSH(p->module->cx, p->released[n->id], (AfNode *)value);
    }
}

void af_find_lifetimes(AfFront *f)
{
    AfProgram *p = f->program;
    find_last_uses(p);

    AfNode **end = AF_NEW(f->cx, AfNode *, p->module->nnodes);
    AF_EACH (g, p->module->graphs) {
        AF_EACH (param, g->params)
            end[param->id] = p->last_use[param->id] ? p->last_use[param->id] : g->self;
        AF_EACH_NODE (n, g)
            end[n->id] = p->last_use[n->id] ? p->last_use[n->id] : n;
    }
    AF_EACH (hold, f->holds)
        if (hold.until->id > end[hold.value->id]->id)
            end[hold.value->id] = hold.until;

    p->released = AF_NEW(p->module->cx, AfNodes, p->module->nnodes);
    AF_EACH (g, p->module->graphs) {
        AF_EACH (param, g->params)
            release(p, end, param, g->self);
        AF_EACH_NODE (n, g) {
            /* Operands go in the order in which they were computed. */
            if (n->prim == AF_PY_SETITEM || n->prim == AF_PY_SETATTR)
                release(p, end, n->in[2], n);
            for (uint32_t i = 0; i < n->nin; i++)
                release(p, end, n->in[i], n);
            release(p, end, n, n);
        }
    }
    AF_EACH (hold, f->holds)
        release(p, end, hold.value, hold.until);
}
