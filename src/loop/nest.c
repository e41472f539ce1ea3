/* nest.c - a map as a box of points: its streams, and the order of its axes. */
#include "loop/nest.h"

bool af_may_alias(const AfNode *a, const AfNode *b)
{
    if (a->kind == AF_CONST || b->kind == AF_CONST)
        return false;
    if (af_is(b, AF_ALLOCATE) && !af_is(a, AF_ALLOCATE))
        return af_may_alias(b, a);
    bool is_older =
        af_is(b, AF_INPUT) || (b->kind == AF_PARAM && (b->graph->is_entry || b->graph == a->graph));
    return a == b || !af_is(a, AF_ALLOCATE) || !(is_older || af_is(b, AF_ALLOCATE));
}

int64_t af_body_cost(const AfGraph *body)
{
    int64_t cost = 0;
    AF_EACH_NODE (n, body) {
        bool divides = n->prim == AF_DIV || n->prim == AF_SQRT;
        bool is_serial = n->prim >= AF_ERF || af_is_complex(n->type);
        if (af_is_library(n->prim))
            cost += is_serial ? 600 : n->prim == AF_POW ? 200 : 60;
        else if (n->prim >= AF_FLOORDIV && n->prim <= AF_REM)
            cost += n->in[1]->kind == AF_CONST ? 16 : 160;
        else if (af_prims[n->prim].effect == AF_PURE)
            cost += divides ? 12 : 1;
    }
    return cost;
}

static AfStream stream_of(AfBuilder *b, AfNode *operand, AfType type, const AfNode *space)
{
    const AfNode *view = af_view_behind(operand);
    AfStream s = {view->in[AF_VIEW_OWNER], view->in[AF_VIEW_DATA], type, {0}};
    AfNode *zero = af_i64(b, 0);
    uint32_t rank = af_view_rank(space), missing = rank - af_view_rank(view), kept = 0;
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (af_equals(af_view_extent(space, axis), 1))
            continue;
        AfNode *extent = axis < missing ? af_i64(b, 1) : af_view_extent(view, axis - missing);
        AfNode *stride = af_equals(extent, 1) ? zero : view->in[AF_VIEW_AXES + 2 * (axis - missing) + 1];
        s.strides[kept++] =
            operand->prim == AF_STRETCH ? af_select(b, af_op2k(b, AF_EQ, extent, 1), zero, stride) : stride;
    }
    if (!kept)
        s.strides[0] = zero;
    return s;
}

void af_sink_axis(AfNest *nest, uint32_t axis)
{
    for (; axis + 1 < nest->rank; axis++) {
        for (uint32_t i = 0; i <= nest->nstreams; i++) {
            AfNode **pair = (i < nest->nstreams ? nest->streams[i].strides : nest->extents) + axis,
                   *first = pair[0];
            pair[0] = pair[1];
            pair[1] = first;
        }
        if ((nest->reduced >> axis ^ nest->reduced >> (axis + 1)) & 1)
            nest->reduced ^= 3u << axis;
    }
}

/* The innermost axis is the one along which most streams are dense. */
static void order_axes(AfNest *nest, bool is_reduction)
{
    uint32_t best = nest->rank - 1, most = 0;
    /* Without a sign of the layout, reduce in registers, which is accurate whatever it is. */
    if (nest->reduced)
        best = 31 - (uint32_t)__builtin_clz(nest->reduced);
    for (uint32_t axis = nest->rank; axis--;) {
        uint32_t votes = 0;
        for (uint32_t i = is_reduction; i < nest->nstreams; i++) {
            const AfStream *s = &nest->streams[i];
            double bytes = af_types[s->type].bytes;
            votes += af_equals(s->strides[axis], bytes) || af_equals(s->strides[axis], -bytes);
        }
        if (votes > most) {
            best = axis;
            most = votes;
        }
    }
    for (uint32_t axis = best ? 0 : nest->rank - 1; axis-- > 1;)
        af_sink_axis(nest, axis);
    af_sink_axis(nest, best);
}

AfNest af_nest_of(AfBuilder *b, const AfNode *map)
{
    AfNode *target = map->in[AF_MAP_TARGET], *space = af_view_behind(target);
    AfNest nest = {.body = map->in[AF_MAP_BODY]->callee, .nstreams = map->nin - AF_MAP_TARGET};
    uint32_t reduced = 0;
    if (target->prim == AF_FOLD) {
        reduced = (uint32_t)target->in[AF_FOLD_AXES]->integer;
        nest.combine = (AfPrim)target->in[AF_FOLD_PRIM]->integer;
        nest.site = target->in[AF_FOLD_SITE];
    }
    for (uint32_t axis = 0; axis < af_view_rank(space); axis++) {
        if (!af_equals(af_view_extent(space, axis), 1)) {
            nest.reduced |= (reduced >> axis & 1) << nest.rank;
            nest.extents[nest.rank++] = af_view_extent(space, axis);
        }
    }
    if (!nest.rank)
        nest.extents[nest.rank++] = af_i64(b, 1);
    nest.streams = AF_NEW(b->module->cx, AfStream, nest.nstreams);
    nest.streams[0] = stream_of(b, target, nest.body->last->in[0]->type, space);
    AF_EACH (param, nest.body->params)
        nest.streams[1 + param_index] =
            stream_of(b, map->in[AF_MAP_SOURCES + param_index], param->type, space);
    order_axes(&nest, target->prim == AF_FOLD);
    return nest;
}

AfNest af_copy_nest(AfContext *cx, const AfNest *nest)
{
    AfNest copy = *nest;
    copy.streams =
        memcpy(AF_NEW(cx, AfStream, nest->nstreams), nest->streams, nest->nstreams * sizeof(AfStream));
    return copy;
}

void af_coalesce(AfBuilder *b, AfNest *nest)
{
    uint32_t inner = nest->rank - 1;
    for (uint32_t axis = inner; axis--;) {
        if ((nest->reduced >> axis ^ nest->reduced >> inner) & 1)
            return;
        AfNode *continues = af_bool(b, true), **length = &nest->extents[inner];
        for (const AfStream *s = nest->streams; s < nest->streams + nest->nstreams; s++) {
            if (af_equals(s->strides[axis], 0) != af_equals(s->strides[inner], 0))
                return;
            AfNode *agrees =
                af_op2(b, AF_EQ, s->strides[axis], af_op2(b, AF_MUL, *length, s->strides[inner]));
            continues = af_op2(b, AF_AND, continues, agrees);
        }
        *length = af_select(b, continues, af_op2(b, AF_MUL, *length, nest->extents[axis]), *length);
        nest->extents[axis] = af_select(b, continues, af_i64(b, 1), nest->extents[axis]);
    }
}
