/* repeats.c - drops a map that computes what an earlier one of its graph has, as `a > 0` in `a[a > 0] = b[a >
 * 0]`. Only maps with no errors to report are dropped, as each of the two would give its own warning. */
#include "loop/loop.h"
#include "loop/maps.h"
#include "opt/opt.h"

enum { PATIENCE = 200 }; /* nodes to look at */

static bool same_value(const AfNode *a, const AfNode *b, const AfGraph *ours, const AfGraph *theirs,
                       int *patience)
{
    if (a->graph != ours || b->graph != theirs)
        return a == b;
    if (a->kind != b->kind || a->type != b->type || --*patience < 0)
        return false;
    AF_EACH (param, ours->params)
        if (param == a)
            return theirs->params.at[param_index] == b;
    for (uint32_t i = 0; i < a->nin && a->nin == b->nin; i++)
        if (!same_value(a->in[i], b->in[i], ours, theirs, patience))
            return false;
    return a->prim == b->prim && a->nin == b->nin;
}

static bool same_target(AfNode *a, AfNode *b)
{
    const AfNode *ours = af_view_behind(a), *theirs = af_view_behind(b);
    size_t layout = (ours->nin - AF_VIEW_ITEM_BYTES) * sizeof(AfNode *);
    return a->prim == b->prim && ours->nin == theirs->nin &&
           !memcmp(ours->in + AF_VIEW_ITEM_BYTES, theirs->in + AF_VIEW_ITEM_BYTES, layout) &&
           (a->prim == AF_VIEW || !memcmp(a->in + 1, b->in + 1, (a->nin - 1) * sizeof(AfNode *)));
}

/* Views of a buffer that was renamed are not one node yet. */
static bool same_operand(const AfNode *a, const AfNode *b)
{
    if (a == b || a->kind != AF_APPLY || !af_is(b, a->prim) || a->nin != b->nin ||
        (a->type != AF_BUNDLE && a->prim != AF_DATA))
        return a == b;
    for (uint32_t i = 0; i < a->nin; i++)
        if (!same_operand(a->in[i], b->in[i]))
            return false;
    return true;
}

static bool same_map(const AfNode *a, const AfNode *b)
{
    if (a->nin != b->nin || !same_target(a->in[AF_MAP_TARGET], b->in[AF_MAP_TARGET]))
        return false;
    for (uint32_t i = AF_MAP_SOURCES; i < a->nin; i++)
        if (!same_operand(a->in[i], b->in[i]))
            return false;
    const AfGraph *ours = af_map_body(a), *theirs = af_map_body(b);
    return !af_notes_in(theirs) &&
           same_value(ours->last->in[0], theirs->last->in[0], ours, theirs, &(int){PATIENCE});
}

/* Whether only later maps have to do with the buffer that a map fills, and only read it. */
static bool is_only_read(const AfNode *map, const bool *escapes)
{
    const AfNode *owner = af_owner_behind(map->in[AF_MAP_TARGET]);
    if (!af_fills_buffer(map) || escapes[owner->id])
        return false;
    for (const AfNode *n = owner->next; n; n = n->next)
        if (n != map && af_uses_buffer(n, owner) &&
            (n->prim != AF_MAP || af_mentions(n->in[AF_MAP_TARGET], owner)))
            return false;
    return true;
}

/* The load that gives the result of a reduction to a scalar, or NULL. */
static AfNode *scalar_of(const AfNode *map)
{
    const AfNode *fold = map->in[AF_MAP_TARGET];
    if (fold->prim != AF_FOLD || !af_equals(fold->in[AF_FOLD_SITE], AF_SITE_NONE))
        return NULL;
    for (AfNode *n = map->next; n && n->prim != AF_MAP; n = n->next)
        if (n->prim == AF_LOAD && n->in[1] == fold->in[AF_FOLD_VIEW]->in[AF_VIEW_DATA] &&
            af_is(n->in[1], AF_SCRATCH))
            return n;
    return NULL;
}

static bool drop_repeats_of(const AfFlow *flow, AfNode *map, const bool *escapes)
{
    bool dropped = false;
    int patience = PATIENCE;
    for (AfNode *n = map->next, *next; n && patience--; n = next) {
        next = n->next;
        bool repeats = n->prim == AF_MAP && same_map(map, n);
        if (repeats && scalar_of(map) && scalar_of(n))
            af_rename(flow, scalar_of(n), scalar_of(map));
        else if (repeats && is_only_read(map, escapes) && is_only_read(n, escapes))
            af_rename(flow, af_owner_behind(n->in[AF_MAP_TARGET]), af_owner_behind(map->in[AF_MAP_TARGET]));
        else if (af_stands_in_the_way(n, map))
            break;
        else
            continue;
        af_unlink(n);
        dropped = true;
    }
    return dropped;
}

void af_drop_repeats(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    const bool *escapes = af_find_escapes(m, &flow);
    bool dropped = false;
    AF_EACH (g, flow.order)
        for (AfNode *n = g->first; n; n = n->next)
            dropped |= n->prim == AF_MAP && drop_repeats_of(&flow, n, escapes);
    if (dropped)
        af_simplify(m);
}
