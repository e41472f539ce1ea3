/* lifetimes.c - where each value is last used, and where CPython would let go of it.
 * Needs closed graphs whose nodes were numbered in their order, beginning with the graph's `self`. */
#include "front/stages.h"

typedef struct {
    AfProgram *program;
    const AfNode **end; /* by node id: what the value is released after; NULL once that is listed */
    bool *is_held;      /* by node id: its end is a pop, and not a use */
} Lifetimes;

static void find_records(AfProgram *p)
{
    p->record = AF_NEW(p->module->cx, AfNode *, p->module->nnodes);
    AF_EACH (g, p->module->graphs) {
        AfNode *record = NULL;
        AF_EACH_NODE (n, g) {
            p->record[n->id] = n->prim == AF_PY_TRY ? n : record;
            record = n->prim == AF_PY_UNTRY ? NULL : p->record[n->id];
        }
        if (record)
            p->last_use[record->id] = g->last;
    }
}

static void find_last_uses(AfProgram *p)
{
    p->last_use = AF_NEW(p->module->cx, AfNode *, p->module->nnodes);
    AF_EACH (g, p->module->graphs)
        AF_EACH_NODE (n, g)
            for (uint32_t i = 0; i < n->nin; i++)
                if (n->in[i]->kind != AF_CONST)
                    p->last_use[n->in[i]->id] = n;
}

static void find_ends(Lifetimes *l, const AfFront *f)
{
    AfNode *const *last_use = l->program->last_use;
    AF_EACH (g, l->program->module->graphs) {
        AF_EACH (param, g->params)
            l->end[param->id] = last_use[param->id] ? last_use[param->id] : g->self;
        AF_EACH_NODE (n, g)
            l->end[n->id] = last_use[n->id] ? last_use[n->id] : n;
    }
    AF_EACH (hold, f->holds) {
        if (hold.until->id >= l->end[hold.value->id]->id) {
            l->end[hold.value->id] = hold.until;
            l->is_held[hold.value->id] = true;
        }
    }
}

/* Lists `value` for release after `n`, if that is its end. */
static void release(Lifetimes *l, AfNode *value, const AfNode *n, bool by_pop)
{
    if (l->end[value->id] == n && l->is_held[value->id] == by_pop) {
        l->end[value->id] = NULL;
        AF_PUSH(l->program->module->cx, l->program->released[n->id], value);
    }
}

/* The operand that was computed i-th. The value of an assignment comes first. */
static AfNode *in_source_order(const AfNode *n, uint32_t i)
{
    bool is_assignment = n->prim == AF_PY_SETITEM || n->prim == AF_PY_SETATTR;
    return n->in[is_assignment ? (i + 2) % 3 : i];
}

static void release_operands(Lifetimes *l, const AfNode *n)
{
    bool is_binary = (n->prim >= AF_PY_ADD && n->prim <= AF_PY_IXOR) || n->prim == AF_PY_GETITEM;
    bool backwards = AF_RELEASES_BACKWARDS && !(is_binary && PY_MINOR_VERSION == 14);
    for (uint32_t i = 0; i < n->nin; i++)
        release(l, in_source_order(n, backwards ? n->nin - 1 - i : i), n, false);
}

void af_find_lifetimes(AfFront *f)
{
    AfProgram *p = f->program;
    uint32_t nnodes = p->module->nnodes;
    Lifetimes l = {p, AF_NEW(f->cx, const AfNode *, nnodes), AF_NEW(f->cx, bool, nnodes)};
    find_last_uses(p);
    find_records(p);
    find_ends(&l, f);

    p->released = AF_NEW(p->module->cx, AfNodes, nnodes);
    AF_EACH (g, p->module->graphs) {
        AF_EACH (param, g->params)
            release(&l, param, g->self, false);
        AF_EACH_NODE (n, g) {
            release_operands(&l, n);
            release(&l, n, n, false);
        }
    }
    AF_EACH (hold, f->holds)
        release(&l, hold.value, hold.until, true);
}
