/* unmask.c - does without packing where the packed elements only go back under the same mask, or into a
 * total. So `x[m] = f(x[m], y[m])` becomes a select, and `x[m].sum()` a masked reduction, over the space of
 * the mask. */
#include "loop/loop.h"
#include "loop/maps.h"

enum { COSTLIEST = 70 }; /* beyond it, computing the elements that are not selected costs more than packing */
enum { WORTH_SKIPPING = 50 };
enum { MASK = AF_MAP_SOURCES, VALUES };

typedef struct {
    AfNode *consumer, *mask;
    const bool *escapes;
    AfNodes maps; /* those that lead to it */
    int64_t cost;
    AfNewMap new;
    AfNode *is_selected;
} Chain;

static bool holds(AfNodes nodes, const AfNode *n)
{
    AF_EACH (member, nodes)
        if (member == n)
            return true;
    return false;
}

/* The last map before `reader` to write to a view's buffer, if that wrote to this very view. */
static AfNode *filler_of(const AfNode *view, const AfNode *reader)
{
    AfNode *n = reader->prev;
    while (n && !(n->prim == AF_MAP && af_owner_behind(n->in[AF_MAP_TARGET]) == view->in[AF_VIEW_OWNER]))
        n = n->prev;
    const AfNode *target = n ? n->in[AF_MAP_TARGET] : NULL;
    return target && (target->prim == AF_PACKED ? af_table_of(target) : target) == view ? n : NULL;
}

static bool follow_sources(Chain *c, const AfNode *map);

static bool follow(Chain *c, AfNode *view, const AfNode *reader)
{
    AfView whole = af_read_view(view);
    AfNode *map =
        view->prim == AF_VIEW && whole.rank == 1 && af_is_whole(&whole) ? filler_of(view, reader) : NULL;
    if (!map || holds(c->maps, map))
        return map;
    AF_PUSH(reader->graph->module->cx, c->maps, map);
    if (map->in[AF_MAP_TARGET]->prim != AF_PACKED)
        return follow_sources(c, map);
    c->mask = c->mask ? c->mask : map->in[MASK];
    return map->in[MASK] == c->mask && af_can_move(map, c->consumer);
}

static bool follow_sources(Chain *c, const AfNode *map)
{
    c->cost += af_body_cost(af_map_body(map));
    for (uint32_t i = AF_MAP_SOURCES; i < map->nin; i++)
        if (!follow(c, map->in[i], map))
            return false;
    return c->cost <= COSTLIEST && map->nin > AF_MAP_SOURCES;
}

/* Whether the buffers of a chain serve it alone, and its errors would still be reported in time. */
static bool is_closed(const Chain *c)
{
    AF_EACH (map, c->maps) {
        const AfNode *owner = af_owner_behind(map->in[AF_MAP_TARGET]);
        if (owner->graph != map->graph || c->escapes[owner->id])
            return false;
        for (const AfNode *n = owner->next; n; n = n->next)
            if (af_uses_buffer(n, owner) && n != c->consumer && !holds(c->maps, n))
                return false;
        for (const AfNode *n = map->next; n != c->consumer; n = n->next)
            if (n->prim != AF_MAP && af_stands_in_the_way(n, map))
                return false;
    }
    return true;
}

static AfNode *compute(Chain *c, const AfNode *map, AfMap *done)
{
    AfBuilder *b = &c->new.body;
    const AfGraph *body = af_map_body(map);
    if (map->in[AF_MAP_TARGET]->prim == AF_PACKED) {
        /* The other points get an operand that no operation finds fault with or is slow on. */
        AfNode *x = af_add_source(&c->new, map->in[VALUES], body->params.at[1]->type);
        return af_select(b, c->is_selected, x, af_number(b, x->type, 1));
    }
    if (af_map_get(done, map->id))
        return af_map_get(done, map->id);
    AfNode **args = AF_NEW(b->module->cx, AfNode *, body->params.n);
    for (uint32_t i = 0; i < body->params.n; i++)
        args[i] = compute(c, filler_of(map->in[AF_MAP_SOURCES + i], map), done);
    AfNode *element = af_inline(b, body, args)[0];
    af_map_add(b->module->cx, done, map->id, element);
    return element;
}

/* Vectors in which nothing is selected skip the work. */
static AfNode *compute_if_selected(Chain *c, const AfNode *map)
{
    AfBuilder *b = &c->new.body;
    AfNode *x = af_number(b, af_map_body(map)->last->in[0]->type, 0);
    AfLoop branch = af_open_if(b, c->is_selected, 1, &x);
    x = compute(c, map, &(AfMap){0});
    af_close_loop(b, &branch);
    return x;
}

/* The same reduction, over all points of the mask. */
static AfNode *spread_fold(AfBuilder *b, const Chain *c)
{
    const AfNode *fold = c->consumer->in[AF_MAP_TARGET];
    AfView view = af_read_view(fold->in[AF_FOLD_VIEW]), space = af_read_view(c->mask);
    view.rank = space.rank;
    for (uint32_t axis = 0; axis < space.rank; axis++) {
        view.extents[axis] = space.extents[axis];
        view.strides[axis] = af_i64(b, 0);
    }
    AfNode *axes = af_i64(b, UINT32_MAX >> (32 - space.rank));
    return af_emit(b, AF_FOLD, AF_BUNDLE,
                   AF_NODES(af_emit_view(b, &view), fold->in[AF_FOLD_PRIM], axes, fold->in[AF_FOLD_SITE]));
}

static void unmask(AfBuilder *b, AfNode *consumer, const bool *escapes)
{
    AfNode *target = consumer->in[AF_MAP_TARGET];
    bool is_fold = target->prim == AF_FOLD;
    Chain c = {consumer, target->prim == AF_UNPACKED ? consumer->in[MASK] : NULL, escapes, .cost = 0};
    if (is_fold ? af_read_view(target).rank != 1 || !af_equals(target->in[AF_FOLD_AXES], 1) ||
                      !follow_sources(&c, consumer)
                : target->prim != AF_UNPACKED || !follow(&c, af_table_of(target), consumer))
        return;
    if (!c.mask || !is_closed(&c))
        return;
    c.new = af_begin_map(b, is_fold ? spread_fold(b, &c) : target->in[0]);
    c.is_selected = af_add_source(&c.new, c.mask, AF_BOOL);
    const AfNode *last = is_fold ? consumer : filler_of(af_table_of(target), consumer);
    AfNode *x = c.cost < WORTH_SKIPPING ? compute(&c, last, &(AfMap){0}) : compute_if_selected(&c, last);
    af_mask_errors(c.new.body, c.is_selected);
    AfNode *otherwise = is_fold ? af_identity(&c.new.body, (AfPrim)target->in[AF_FOLD_PRIM]->integer, x->type)
                                : af_add_source(&c.new, target->in[0], x->type);
    x = af_select(&c.new.body, c.is_selected, x, otherwise);
    af_replace_map(consumer, &c.new, 1, &x);
    AF_EACH (map, c.maps)
        af_unlink(map);
}

void af_unmask(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    const bool *escapes = af_find_escapes(m, &flow);
    AfBuilder b = af_builder(m);
    AF_EACH (g, flow.order) {
        bool packs = false;
        b.graph = g;
        AF_EACH_NODE (n, g) {
            b.before = n;
            b.loc = n->loc;
            if (n->prim == AF_MAP && packs)
                unmask(&b, n, escapes);
            packs |= n->prim == AF_MAP && n->in[AF_MAP_TARGET]->prim == AF_PACKED;
        }
    }
}
