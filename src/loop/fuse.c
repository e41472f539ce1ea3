/* fuse.c - computes temporary arrays where they are read, instead of storing them.
 *
 * A map can be fused if it fills a new buffer that only later maps of its graph read, each as a whole and at
 * its own points. Nothing else may hold the buffer, checkpoints included, and nothing between may write to
 * what the map reads. The maps that remain are *roots*, and get the bodies of all that were fused into them.
 */
#include "ir/flow.h"
#include "loop/loop.h"
#include "loop/nest.h"

enum {
    MOST_ROOTS = 3,     /* that may each compute one temporary again */
    CHEAP = 8,          /* the cost at which that beats a trip through memory */
    LARGEST_KERNEL = 96 /* in maps: beyond it, registers run out and compiling is slow */
};

typedef struct Statement {
    AfNode *map;
    AfNodes readers;                     /* the maps that have its target as a source, once for each time */
    AF_VECTOR(struct Statement *) roots; /* none for a root */
    uint32_t size;                       /* of a root, in maps */
    AfNode *element;                     /* in the body that is being built */
    const struct Statement *element_root;
} Statement;

typedef struct {
    AfModule *module;
    uint32_t *uses;     /* by node */
    Statement **of;     /* by map */
    Statement **filler; /* by view: the last map that wrote to it */
} Fuser;

static void count_uses(Fuser *f, const AfGraph *g)
{
    AF_EACH_NODE (n, g)
        for (uint32_t i = 0; i < n->nin; i++)
            f->uses[n->in[i]->id]++;
}

static bool is_temporary(const Fuser *f, const Statement *s)
{
    const AfNode *view = s->map->in[AF_MAP_TARGET];
    if (view->prim != AF_VIEW)
        return false;
    const AfNode *owner = view->in[AF_VIEW_OWNER], *data = view->in[AF_VIEW_DATA];
    return af_is(owner, AF_ALLOCATE) && owner->graph == s->map->graph && af_is(data, AF_DATA) &&
           f->uses[owner->id] == 2 && f->uses[data->id] == 1 && f->uses[view->id] == 1 + s->readers.n;
}

static bool is_broadcast(const AfNode *view, AfNode *reader)
{
    const AfNode *space = af_view_behind(reader->in[AF_MAP_TARGET]);
    if (af_view_rank(view) != af_view_rank(space))
        return true;
    for (uint32_t axis = 0; axis < af_view_rank(view); axis++)
        if (af_equals(af_view_extent(view, axis), 1) && !af_equals(af_view_extent(space, axis), 1))
            return true;
    return false;
}

static bool reads_from(const AfNode *map, const AfNode *owner)
{
    for (uint32_t i = AF_MAP_SOURCES; i < map->nin; i++)
        if (af_may_alias(af_view_behind(map->in[i])->in[AF_VIEW_OWNER], owner))
            return true;
    return false;
}

static bool can_move(const Fuser *f, const AfNode *map, const AfNode *to)
{
    for (const AfNode *n = map->next; n != to; n = n->next) {
        if (n->prim == AF_MAP) {
            if (!f->of[n->id]->roots.n &&
                reads_from(map, af_view_behind(n->in[AF_MAP_TARGET])->in[AF_VIEW_OWNER]))
                return false;
        } else if (n->prim == AF_STORE) {
            if (reads_from(map, n->in[0]))
                return false;
        } else if (af_prims[n->prim].effect == AF_WRITES && n->prim != AF_WATCH && n->prim != AF_NOTE) {
            return false;
        }
    }
    return true;
}

static void add_root(AfContext *cx, Statement *s, Statement *root)
{
    AF_EACH (known, s->roots)
        if (known == root)
            return;
    AF_PUSH(cx, s->roots, root);
}

/* The statements after this one have been decided. */
static bool try_to_fuse(Fuser *f, Statement *s)
{
    AF_EACH (reader, s->readers) {
        Statement *r = f->of[reader->id];
        if (is_broadcast(s->map->in[AF_MAP_TARGET], reader))
            return false;
        if (!r->roots.n)
            add_root(f->module->cx, s, r);
        AF_EACH (root, r->roots)
            add_root(f->module->cx, s, root);
    }
    if (s->roots.n > MOST_ROOTS || (s->roots.n > 1 && af_body_cost(s->map->in[AF_MAP_BODY]->callee) > CHEAP))
        return false;
    AF_EACH (root, s->roots)
        if (root->size == LARGEST_KERNEL || !can_move(f, s->map, root->map))
            return false;
    AF_EACH (root, s->roots)
        root->size++;
    return true;
}

static bool has_notes(const AfGraph *body)
{
    AF_EACH_NODE (n, body)
        if (n->prim == AF_WATCH || n->prim == AF_NOTE)
            return true;
    return false;
}

/* --- Building a root's body --- */

typedef struct {
    Fuser *fuser;
    const Statement *root;
    AfBuilder b;
    AfNodes operands;
} Kernel;

static AfNode *source_parameter(Kernel *k, AfNode *source, const AfNode *like)
{
    for (uint32_t i = AF_MAP_SOURCES; i < k->operands.n; i++)
        if (k->operands.at[i] == source && k->b.graph->params.at[i - AF_MAP_SOURCES]->type == like->type)
            return k->b.graph->params.at[i - AF_MAP_SOURCES];
    AF_PUSH(k->b.module->cx, k->operands, source);
    return af_add_param(k->b.graph, like->type, like->loc);
}

static AfNode *compute(Kernel *k, Statement *s)
{
    if (s->element_root == k->root)
        return s->element;
    const AfGraph *body = s->map->in[AF_MAP_BODY]->callee;
    AfNode **args = AF_NEW(k->b.module->cx, AfNode *, body->params.n);
    AF_EACH (param, body->params) {
        AfNode *source = s->map->in[AF_MAP_SOURCES + param_index];
        Statement *filler = k->fuser->filler[source->id];
        args[param_index] =
            filler && filler->roots.n ? compute(k, filler) : source_parameter(k, source, param);
    }
    s->element_root = k->root;
    return s->element = af_inline(&k->b, body, args);
}

static void rebuild(Fuser *f, Statement *root)
{
    AfBuilder outer = af_builder(f->module);
    outer.graph = root->map->graph;
    outer.loc = root->map->loc;
    Kernel k = {f, root, af_nest(&outer, "element"), {0}};
    AF_PUSH(f->module->cx, k.operands, k.b.graph->self);
    AF_PUSH(f->module->cx, k.operands, root->map->in[AF_MAP_TARGET]);
    AfNode *element = compute(&k, root);
    af_emit(&k.b, AF_RETURN, AF_VOID, 1, &element);
    root->map->nin = k.operands.n;
    root->map->in = k.operands.at;
}

static void fuse_graph(Fuser *f, AfGraph *g)
{
    AfContext *cx = f->module->cx;
    AF_VECTOR(Statement *) all = {0};
    AF_EACH_NODE (n, g) {
        if (n->prim != AF_MAP)
            continue;
        for (uint32_t i = AF_MAP_SOURCES; i < n->nin; i++) {
            Statement *filler = f->filler[n->in[i]->id];
            if (filler && filler->map->graph == g)
                AF_PUSH(cx, filler->readers, n);
        }
        Statement *s = f->of[n->id] = f->filler[n->in[AF_MAP_TARGET]->id] = AF_NEW(cx, Statement, 1);
        *s = (Statement){.map = n, .size = 1};
        AF_PUSH(cx, all, s);
    }
    for (uint32_t i = all.n; i--;) {
        Statement *s = all.at[i];
        if (!is_temporary(f, s) || !try_to_fuse(f, s))
            s->roots.n = 0;
    }
    AF_EACH (s, all)
        if (s->size > 1)
            rebuild(f, s);
    AF_EACH (s, all)
        if (s->roots.n ||
            (!s->readers.n && is_temporary(f, s) && !has_notes(s->map->in[AF_MAP_BODY]->callee)))
            af_unlink(s->map);
}

void af_fuse(AfModule *m)
{
    AfContext *cx = m->cx;
    AfFlow flow = af_analyse_flow(cx, m);
    Fuser f = {m, AF_NEW(cx, uint32_t, m->nnodes), AF_NEW(cx, Statement *, m->nnodes),
               AF_NEW(cx, Statement *, m->nnodes)};
    AF_EACH (g, flow.order)
        count_uses(&f, g);
    AF_EACH (g, flow.order)
        fuse_graph(&f, g);
}
