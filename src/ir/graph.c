/* graph.c - making and linking graphs and nodes. Nothing here moves or frees them. */
#include "ir/graph.h"

AfModule *af_new_module(AfContext *cx)
{
    AfModule *m = AF_NEW(cx, AfModule, 1);
    m->cx = cx;
    return m;
}

static AfNode *new_node(AfModule *m, AfKind kind, AfType type, AfLoc loc)
{
    AfNode *n = AF_NEW(m->cx, AfNode, 1);
    *n = (AfNode){.kind = kind, .type = type, .id = m->nnodes++, .loc = loc};
    return n;
}

AfGraph *af_new_graph(AfModule *m, const char *name)
{
    AfGraph *g = AF_NEW(m->cx, AfGraph, 1);
    *g = (AfGraph){.module = m, .id = m->ngraphs++, .name = name};
    g->self = new_node(m, AF_CONST, AF_VOID, AF_NOWHERE);
    g->self->callee = g;
    AF_PUSH(m->cx, m->graphs, g);
    return g;
}

AfNode *af_add_param(AfGraph *g, AfType type, AfLoc loc)
{
    AfNode *n = new_node(g->module, AF_PARAM, type, loc);
    n->graph = g;
    AF_PUSH(g->module->cx, g->params, n);
    return n;
}

/* Every kind of constant fits `integer`, which here stands for the whole union. */
static AfNode *intern(AfModule *m, AfNode like)
{
    uint64_t key = af_hash(like.type, (uint64_t)like.integer);
    for (AfEntry *e = af_map_find(&m->constants, key); e; e = e->older) {
        AfNode *known = e->value;
        if (known->type == like.type && known->integer == like.integer)
            return known;
    }
    AfNode *n = new_node(m, AF_CONST, like.type, AF_NOWHERE);
    n->integer = like.integer;
    if (n->type == AF_OBJECT)
        af_own(m->cx, Py_NewRef(n->object));
    af_map_add(m->cx, &m->constants, key, n);
    return n;
}

AfNode *af_object(AfModule *m, PyObject *object)
{
    return intern(m, (AfNode){.type = AF_OBJECT, .object = object});
}

AfNode *af_integer(AfModule *m, AfType type, int64_t value)
{
    int spare = type == AF_BOOL ? 63 : 64 - 8 * af_types[type].bytes;
    uint64_t high = (uint64_t)value << spare;
    value = af_is_signed(type) ? (int64_t)high >> spare : (int64_t)(high >> spare);
    return intern(m, (AfNode){.type = type, .integer = value});
}

AfNode *af_real(AfModule *m, AfType type, double value)
{
    if (type == AF_F16)
        value = af_half_value(af_half_bits(value));
    return intern(m, (AfNode){.type = type, .real = type == AF_F32 ? (float)value : value});
}

AfNode *af_new_apply(AfModule *m, AfLoc loc, AfPrim prim, AfType type, uint32_t nin, AfNode *const in[])
{
    AfNode *n = new_node(m, AF_APPLY, type, loc);
    n->prim = prim;
    n->nin = nin;
    n->in = AF_NEW(m->cx, AfNode *, nin);
    for (uint32_t i = 0; i < nin; i++)
        n->in[i] = in[i];
    return n;
}

AfNode *af_insert(AfGraph *g, AfNode *before, AfNode *n)
{
    n->graph = g;
    n->next = before;
    n->prev = before ? before->prev : g->last;
    *(n->prev ? &n->prev->next : &g->first) = n;
    *(n->next ? &n->next->prev : &g->last) = n;
    return n;
}

void af_unlink(AfNode *n)
{
    *(n->prev ? &n->prev->next : &n->graph->first) = n->next;
    *(n->next ? &n->next->prev : &n->graph->last) = n->prev;
    n->graph = NULL;
}

uint32_t af_successors(const AfGraph *g, AfGraph *out[2])
{
    const AfNode *tail = g->last;
    if (tail->prim == AF_JUMP) {
        out[0] = tail->in[0]->callee;
        return 1;
    }
    if (tail->prim == AF_SWITCH) {
        out[0] = tail->in[1]->callee;
        out[1] = tail->in[2]->callee;
        return 2;
    }
    return 0;
}

AfNode *af_argument_for(const AfGraph *caller, const AfNode *param)
{
    uint32_t i = 0;
    while (param->graph->params.at[i] != param)
        i++;
    return caller->last->in[af_first_argument(caller->last) + i];
}

void af_add_argument(AfGraph *caller, AfNode *value)
{
    AfNode *tail = caller->last;
    tail->in =
        memcpy(AF_NEW(caller->module->cx, AfNode *, tail->nin + 1), tail->in, tail->nin * sizeof(AfNode *));
    tail->in[tail->nin++] = value;
}
