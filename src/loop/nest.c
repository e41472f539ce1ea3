/* nest.c - a map as a box of points: its streams, and the order of its axes. */
#include "loop/nest.h"

static AfStream stream_of(AfBuilder *b, AfNode *operand, AfType type, const AfView *space)
{
    AfView view = af_spread_view(b, operand, space);
    AfStream s = {view.owner, view.data, type, {af_i64(b, 0)}, af_table_of(operand)};
    for (uint32_t axis = 0, kept = 0; axis < space->rank; axis++)
        if (!af_equals(space->extents[axis], 1))
            s.strides[kept++] = view.strides[axis];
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
        if ((nest->ordered >> axis ^ nest->ordered >> (axis + 1)) & 1)
            nest->ordered ^= 3u << axis;
    }
}

/* Whether a stream has another element at each point, as the matrix has in its product with a vector. */
static bool is_everywhere(const AfNest *nest, const AfStream *s)
{
    for (uint32_t axis = 0; axis < nest->rank; axis++)
        if (af_equals(s->strides[axis], 0))
            return false;
    return true;
}

/* Whether a fold's window slides along a kept axis. Its positions then go side by side, as there are many,
 * unless it is a sum that has to be as accurate as a pairwise one. */
static bool slides(const AfNest *nest, uint32_t kept)
{
    if (af_is_inexact(nest->streams->type) && nest->combine == AF_ADD)
        return false;
    for (const AfStream *s = nest->streams + 1; s < nest->streams + nest->nstreams; s++)
        for (uint32_t axis = 0; axis < nest->rank && af_equals(s->strides[kept], af_types[s->type].bytes);
             axis++)
            if (af_is_ordered(nest, axis) && s->strides[axis] == s->strides[kept] && s->data->type == AF_PTR)
                return true;
    return false;
}

/* Whether a stream is dense along an axis, or nearly so and along no other. */
static bool is_densest(const AfNest *nest, const AfStream *s, uint32_t axis)
{
    enum { WIDEST = 4 };
    int64_t item = af_types[s->type].bytes;
    int64_t own = s->strides[axis]->kind == AF_CONST ? llabs(s->strides[axis]->integer) : 0;
    for (uint32_t other = 0; other < nest->rank && own > item; other++)
        if (s->strides[other]->kind == AF_CONST && s->strides[other]->integer &&
            llabs(s->strides[other]->integer) < own)
            return false;
    return own && own <= WIDEST * item;
}

/* The innermost axis is the one along which most streams are dense, the target counting for more. */
static void order_axes(AfNest *nest)
{
    bool is_fold = nest->kind == AF_FOLD;
    uint32_t best = nest->rank - 1, most = 0;
    /* Without a sign of the layout, reduce in registers, which is accurate whatever it is. */
    if (is_fold && nest->ordered)
        best = 31 - (uint32_t)__builtin_clz(nest->ordered);
    for (uint32_t axis = nest->rank; axis--;) {
        uint32_t votes = 0;
        for (uint32_t i = is_fold; i < nest->nstreams; i++) {
            const AfStream *s = &nest->streams[i];
            if (s->data->type == AF_PTR && is_densest(nest, s, axis))
                votes += 2 + !i + 16 * (is_fold && is_everywhere(nest, s));
        }
        votes += is_fold && !af_is_ordered(nest, axis) && slides(nest, axis) ? 64 : 0;
        if (votes > most) {
            best = axis;
            most = votes;
        }
    }
    for (uint32_t axis = best ? 0 : nest->rank - 1; axis-- > 1;)
        af_sink_axis(nest, axis);
    af_sink_axis(nest, best);
}

static AfType target_type(const AfNode *map)
{
    const AfNode *target = map->in[AF_MAP_TARGET];
    if (target->prim != AF_UNPACKED)
        return af_map_body(map)->last->in[0]->type;
    int64_t bytes = target->in[0]->in[AF_VIEW_ITEM_BYTES]->integer; /* which is all that matters */
    return bytes > 8 ? AF_C128 : AF_U8 + __builtin_ctzll((uint64_t)bytes);
}

AfNest af_nest_of(AfBuilder *b, const AfNode *map)
{
    AfNode *target = map->in[AF_MAP_TARGET];
    AfView space = af_read_view(target);
    AfNest nest = {target->prim, .body = af_map_body(map), .nstreams = map->nin - AF_MAP_TARGET};
    uint32_t ordered = 0;
    if (nest.kind >= AF_FOLD && nest.kind <= AF_SCATTER) {
        ordered = (uint32_t)target->in[AF_FOLD_AXES]->integer;
        nest.combine = (AfPrim)target->in[AF_FOLD_PRIM]->integer;
        nest.site = target->in[AF_FOLD_SITE];
    }
    for (uint32_t axis = 0; axis < space.rank; axis++) {
        if (!af_equals(space.extents[axis], 1)) {
            nest.ordered |= (ordered >> axis & 1) << nest.rank;
            nest.extents[nest.rank++] = space.extents[axis];
        }
    }
    if (nest.rank == AF_MAX_RANK)
        af_fail(b->module->cx, b->loc, "an operation on %d axes", AF_MAX_RANK);
    if (!nest.rank)
        nest.extents[nest.rank++] = af_i64(b, 1);
    nest.streams = AF_NEW(b->module->cx, AfStream, nest.nstreams);
    nest.streams[0] = stream_of(b, target, target_type(map), &space);
    AF_EACH (param, nest.body->params)
        nest.streams[1 + param_index] =
            stream_of(b, map->in[AF_MAP_SOURCES + param_index], param->type, &space);
    if (nest.kind <= AF_SCAN)
        order_axes(&nest);
    return nest;
}

AfNest af_copy_nest(AfContext *cx, const AfNest *nest)
{
    AfNest copy = *nest;
    copy.streams =
        memcpy(AF_NEW(cx, AfStream, nest->nstreams), nest->streams, nest->nstreams * sizeof(AfStream));
    return copy;
}

AfNode *af_stream_view(AfBuilder *b, const AfNest *nest, const AfStream *s)
{
    AfView view = {AF_VIEW, s->owner, s->data, af_i64(b, af_types[s->type].bytes), .rank = nest->rank};
    memcpy(view.extents, nest->extents, sizeof view.extents);
    memcpy(view.strides, s->strides, sizeof view.strides);
    return af_emit_view(b, &view);
}

AfNode *af_combine_elements(AfBuilder *b, const AfNest *nest, AfNode *x, AfNode *y)
{
    if (af_is_complex(x->type)) {
        AfNode *re = af_combine_elements(b, nest, af_op1(b, AF_REAL, x), af_op1(b, AF_REAL, y));
        return af_op2(b, AF_COMPLEX, re,
                      af_combine_elements(b, nest, af_op1(b, AF_IMAG, x), af_op1(b, AF_IMAG, y)));
    }
    bool fuses = nest->combine == AF_FMA && af_is(y, AF_MUL) && af_has_fma();
    AfNode *result = fuses ? af_emit(b, AF_FMA, x->type, AF_NODES(y->in[0], y->in[1], x))
                           : af_op2(b, nest->combine == AF_FMA ? AF_ADD : nest->combine, x, y);
    AfNode *operands[] = {af_bool(b, true), nest->site, af_bool(b, false), result, x, y, y};
    if (nest->combine == AF_FMA && af_is(y, AF_MUL))
        memcpy(operands + 5, y->in, 2 * sizeof(AfNode *));
    if (!af_equals(nest->site, AF_SITE_NONE))
        af_emit(b, AF_WATCH, AF_VOID, 6 + (operands[5] != y), operands);
    return result;
}
