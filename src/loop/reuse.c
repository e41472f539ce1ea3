/* reuse.c - has a map write its result over a temporary that it is the last to read, point for point. */
#include "loop/loop.h"
#include "loop/maps.h"

/* Python may have been given a buffer, and another name may have been chosen for it. */
static bool is_private_until(const AfNode *owner, const AfNode *map)
{
    for (const AfNode *n = owner->next; n != map; n = n->next)
        if (af_uses_buffer(n, owner) &&
            (n->type == AF_REF ? n->prim != AF_ALLOCATE : n->prim >= AF_BOX || n->prim == AF_CALL))
            return false;
    return true;
}

static bool is_used_after(const AfNode *owner, const AfNode *map)
{
    for (const AfNode *n = map->next; n; n = n->next)
        if (af_uses_buffer(n, owner))
            return true;
    return false;
}

static bool is_used_before(const AfNode *owner, const AfNode *map)
{
    for (const AfNode *n = owner->next; n != map; n = n->next)
        if (af_uses_buffer(n, owner))
            return true;
    return false;
}

static bool can_take_over(AfNode *map, AfNode *source, const bool *escapes)
{
    AfView target = af_read_view(map->in[AF_MAP_TARGET]), view = af_read_view(source);
    if (source->prim != AF_VIEW || !af_is_whole(&view) || view.owner->graph != map->graph ||
        escapes[view.owner->id] || view.owner == target.owner || view.item_bytes != target.item_bytes ||
        view.rank != target.rank)
        return false;
    for (uint32_t axis = 0; axis < view.rank; axis++)
        if (view.extents[axis] != target.extents[axis] ||
            (view.strides[axis] != target.strides[axis] && !af_equals(view.extents[axis], 1)))
            return false;
    for (uint32_t i = AF_MAP_SOURCES; i < map->nin; i++)
        if (map->in[i] != source && af_mentions(map->in[i], view.owner))
            return false;
    return is_private_until(view.owner, map) && !is_used_after(view.owner, map) &&
           !is_used_before(target.owner, map);
}

/* The new buffer's data may be worked out before the old one is made. */
static bool comes_first(const AfNode *a, const AfNode *b)
{
    while (a && a != b)
        a = a->next;
    return a;
}

void af_reuse(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    bool *escapes = af_find_escapes(m, &flow);
    AF_EACH (g, flow.order) {
        AF_EACH_NODE (n, g) {
            AfNode *new =
                n->prim == AF_MAP &&af_fills_buffer(n) ? af_owner_behind(n->in[AF_MAP_TARGET]) : NULL;
            for (uint32_t i = AF_MAP_SOURCES; new &&i < n->nin; i++) {
                AfNode *old = af_owner_behind(n->in[i]);
                if (!can_take_over(n, n->in[i], escapes) || !comes_first(old, new))
                    continue;
                af_rename(&flow, new, old);
                escapes[old->id] = escapes[new->id];
                break;
            }
        }
    }
}
