/* unroll.c - writes out the reductions that are known to be short, which makes them plain maps that can be
 * fused. The elements are combined in the order of reduce.c, so that a result does not change when code is
 * specialised. */
#include "ir/flow.h"
#include "loop/loop.h"
#include "loop/nest.h"

enum { LONGEST = 8, MOST_POINTS = 32 };

typedef struct {
    const AfNode *map;
    AfNest nest; /* for how it combines */
    AfView space;
    uint32_t axes;
    int lanes; /* the axis that would be spread over them, or -1 */
    AfNewMap new;
    int64_t at[AF_MAX_RANK];
} Unroller;

static AfNode *element_here(Unroller *u)
{
    AfBuilder *b = &u->new.outer;
    const AfGraph *body = af_map_body(u->map);
    AfNode **args = AF_NEW(b->module->cx, AfNode *, body->params.n);
    AF_EACH (param, body->params) {
        AfNode *operand = u->map->in[AF_MAP_SOURCES + param_index];
        AfView view = af_spread_view(b, operand, &u->space);
        for (uint32_t axis = 0; axis < view.rank; axis++) {
            if (u->axes >> axis & 1) {
                view.data = af_advance_data(b, view.data, af_i64(b, u->at[axis]), view.strides[axis]);
                view.extents[axis] = af_i64(b, 1);
            }
        }
        args[param_index] = af_add_source(&u->new, af_with_view(b, operand, &view), param->type);
    }
    return af_inline(&u->new.body, body, args)[0];
}

static AfNode *absorb_from(Unroller *u, uint32_t axis, AfNode *total)
{
    if (axis == u->space.rank)
        return af_combine_elements(&u->new.body, &u->nest, total, element_here(u));
    if (!(u->axes >> axis & 1) || (int)axis == u->lanes)
        return absorb_from(u, axis + 1, total);
    for (u->at[axis] = 0; u->at[axis] < u->space.extents[axis]->integer; u->at[axis]++)
        total = absorb_from(u, axis + 1, total);
    return total;
}

static AfNode *reduce(Unroller *u)
{
    AfBuilder *b = &u->new.body;
    AfNode *nothing = af_identity(b, u->nest.combine, u->nest.streams->type), *totals[LONGEST];
    if (u->lanes < 0)
        return absorb_from(u, 0, nothing);
    int64_t n = u->space.extents[u->lanes]->integer;
    for (int64_t i = 0; i < n; i++) {
        u->at[u->lanes] = i;
        totals[i] = absorb_from(u, 0, nothing);
    }
    for (int64_t half = LONGEST / 2; half; n = Py_MIN(n, half), half /= 2)
        for (int64_t i = 0; i + half < n; i++)
            totals[i] = af_combine_elements(b, &u->nest, totals[i], totals[i + half]);
    return totals[0];
}

static bool is_short(const AfView *space, uint32_t axes, uint32_t sources)
{
    int64_t points = 1;
    for (uint32_t axis = 0; axis < space->rank; axis++) {
        const AfNode *extent = space->extents[axis];
        if (!(axes >> axis & 1))
            continue;
        if (extent->kind != AF_CONST || extent->integer < 1 || extent->integer > LONGEST)
            return false;
        points = Py_MIN(points * extent->integer, MOST_POINTS + 1);
    }
    return points * sources <= MOST_POINTS;
}

void af_unroll_fold(AfBuilder *b, AfNode *map)
{
    const AfNode *fold = map->in[AF_MAP_TARGET];
    Unroller u = {map, .space = af_read_view(map->in[AF_MAP_TARGET]),
                  .axes = (uint32_t)fold->in[AF_FOLD_AXES]->integer, .lanes = -1};
    if (!is_short(&u.space, u.axes, map->nin - AF_MAP_SOURCES))
        return;
    u.nest = af_nest_of(b, map);
    AfView target = u.space;
    for (uint32_t axis = 0; axis < target.rank; axis++) {
        if (!(u.axes >> axis & 1))
            continue;
        if (af_is_ordered(&u.nest, u.nest.rank - 1) && !af_equals(target.extents[axis], 1))
            u.lanes = (int)axis;
        target.extents[axis] = af_i64(b, 1);
    }
    u.new = af_begin_map(b, af_emit_view(b, &target));
    AfNode *total = reduce(&u);
    af_replace_map(map, &u.new, 1, &total);
}

void af_unroll(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    AfBuilder b = af_builder(m);
    AF_EACH (g, flow.order) {
        b.graph = g;
        AF_EACH_NODE (n, g) {
            b.before = n;
            b.loc = n->loc;
            if (n->prim == AF_MAP && n->in[AF_MAP_TARGET]->prim == AF_FOLD)
                af_unroll_fold(&b, n);
        }
    }
}
