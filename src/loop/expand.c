/* expand.c - writes out, as loads and stores, the maps over a few points that stand in a loop or ahead of
 * one. The passes over hand-written loops can then see through arithmetic on short vectors. */
#include "loop/loop.h"
#include "loop/nest.h"

enum { MOST_POINTS = 9 };

/* A table is read in the body, under no owner's name. */
static bool is_plain(const AfNode *map)
{
    for (uint32_t i = AF_MAP_SOURCES; i < map->nin; i++)
        if (af_table_of(map->in[i]))
            return false;
    AF_EACH_NODE (n, af_map_body(map))
        if (af_prims[n->prim].effect == AF_READS || n->prim == AF_FOR)
            return false;
    return map->in[AF_MAP_TARGET]->prim == AF_VIEW || map->in[AF_MAP_TARGET]->prim == AF_FOLD;
}

/* Those along which it reduces do not count, but must be known too. */
static bool has_few_points(const AfNode *map)
{
    AfNode *target = map->in[AF_MAP_TARGET];
    AfView view = af_read_view(target);
    int64_t points = 1, reduced = target->prim == AF_FOLD ? target->in[AF_FOLD_AXES]->integer : 0;
    for (uint32_t axis = 0; axis < view.rank && points <= MOST_POINTS; axis++) {
        if (view.extents[axis]->kind != AF_CONST || view.extents[axis]->integer > MOST_POINTS)
            return false;
        points *= reduced >> axis & 1 ? 1 : view.extents[axis]->integer;
    }
    return points <= MOST_POINTS;
}

static void expand(AfBuilder *b, AfNode *map)
{
    if (map->in[AF_MAP_TARGET]->prim == AF_FOLD)
        af_unroll_fold(b, map);
    AfNest nest = af_nest_of(b, map);
    if (nest.kind == AF_VIEW && af_lower_inline(b, &nest))
        af_unlink(map);
}

void af_expand(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    AfBuilder b = af_builder(m);
    for (uint32_t rank = 0; rank < flow.past_loops; rank++) {
        b.graph = flow.order.at[rank];
        AF_EACH_NODE (n, b.graph) {
            b.before = n;
            b.loc = n->loc;
            if (n->prim == AF_MAP && is_plain(n) && has_few_points(n))
                expand(&b, n);
        }
    }
}
