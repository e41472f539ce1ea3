/* tiles.c - the frame of every kernel: what the runtime is told about it, and the way to each of its points.
 */
#include "loop/nest.h"

enum {
    STREAM_COST = 3, /* cycles to move 16 elements of 8 bytes through the cache */

    SHORT = 16, /* an axis with a known extent up to this is never cut */
};

static bool is_broadcast(const AfNest *nest, const AfStream *s)
{
    for (uint32_t axis = 0; axis < nest->rank; axis++)
        if (af_equals(s->strides[axis], 0))
            return true;
    return false;
}

static bool is_target_itself(const AfNest *nest, const AfStream *s)
{
    const AfStream *target = nest->streams;
    return !s->table && nest->kind != AF_SCATTER && s->data == target->data && s->type == target->type &&
           !memcmp(s->strides, target->strides, nest->rank * sizeof(AfNode *));
}

/* Folds, scans and packed arrays are always new. A plain target can be staged, unless the source is smaller.
 */
static int64_t role_of_source(const AfNest *nest, const AfStream *s)
{
    bool is_new = nest->kind == AF_FOLD || nest->kind == AF_SCAN || nest->kind == AF_PACKED;
    int64_t role = s->table ? AF_TABLE : 0;
    if (is_new || !af_may_alias(s->owner, nest->streams->owner) || is_target_itself(nest, s))
        return role;
    return role | AF_SUSPECT |
           (!s->table && (nest->kind != AF_VIEW || is_broadcast(nest, s)) ? AF_MOVABLE : 0);
}

static int64_t cost_of(const AfNest *nest)
{
    int64_t cost = af_body_cost(nest->body);
    for (const AfStream *s = nest->streams; s < nest->streams + nest->nstreams; s++) {
        const AfNode *stride = s->strides[nest->rank - 1];
        if (!af_equals(stride, 0) && s->data->type == AF_PTR)
            cost += (STREAM_COST * af_types[s->type].bytes + 7) / 8;
    }
    bool is_serial = nest->kind != AF_FOLD && af_is_ordered(nest, nest->rank - 1);
    return is_serial ? 8 * cost : cost;
}

static void add_use(AfBuilder *b, AfTile *tile, AfNode *view, int64_t role)
{
    AF_PUSH(b->module->cx, tile->operands,
            af_emit(&tile->outer, AF_USES, AF_BUNDLE, AF_NODES(view, af_i64(b, role))));
}

/* The runtime may move the stream, so the tile takes it from parameters. */
static void use_stream(AfBuilder *b, AfTile *tile, const AfNest *nest, uint32_t i, int64_t role)
{
    const AfStream *s = &nest->streams[i];
    if (s->owner->kind == AF_CONST)
        return;
    /* A reduction of nothing still fills its target. */
    AfNest box = *nest;
    for (uint32_t axis = 0; !i && nest->kind == AF_FOLD && axis < nest->rank; axis++)
        box.extents[axis] = af_is_ordered(nest, axis) ? af_i64(b, 1) : nest->extents[axis];
    add_use(b, tile, role & AF_TABLE ? s->table : af_stream_view(&tile->outer, &box, s), role);
    if (!(role & AF_MOVABLE))
        return;
    AfStream *seen = &tile->nest->streams[i];
    seen->data = af_add_param(b->graph, AF_PTR, b->loc);
    seen->owner = af_integer(b->module, AF_REF, 0);
    for (uint32_t axis = 0; axis < nest->rank; axis++)
        if (s->strides[axis]->kind != AF_CONST)
            seen->strides[axis] = af_add_param(b->graph, AF_I64, b->loc);
}

static void use_streams(AfBuilder *b, AfTile *tile, const AfNest *nest)
{
    bool is_table = nest->streams->table && nest->kind != AF_UNPACKED, is_staged = false;
    for (uint32_t i = 1; i < nest->nstreams; i++)
        is_staged |= (role_of_source(nest, &nest->streams[i]) & (AF_SUSPECT | AF_MOVABLE)) == AF_SUSPECT;
    use_stream(b, tile, nest, 0, AF_WRITTEN | (is_table ? AF_TABLE : 0) | (is_staged ? AF_MOVABLE : 0));
    for (int suspects = AF_SUSPECT; suspects >= 0; suspects -= AF_SUSPECT) {
        for (uint32_t i = 1; i < nest->nstreams; i++) {
            int64_t role = role_of_source(nest, &nest->streams[i]);
            if ((role & AF_SUSPECT) == suspects)
                use_stream(b, tile, nest, i, role);
        }
    }
    if (nest->kind == AF_UNPACKED)
        add_use(b, tile, nest->streams->table, AF_TABLE);
}

AfTile af_open_tile(AfBuilder *b, const AfNest *nest, uint32_t divisible, AfNode *parts)
{
    AfContext *cx = b->module->cx;
    AfTile tile = {AF_NEW(cx, AfNest, 1), .addresses = AF_NEW(cx, AfNode *, nest->nstreams), .outer = *b};
    *tile.nest = af_copy_nest(cx, nest);
    for (uint32_t axis = parts != NULL; axis < nest->rank; axis++)
        if (nest->extents[axis]->kind == AF_CONST && nest->extents[axis]->integer <= SHORT &&
            axis + 1 == nest->rank)
            divisible &= ~(1u << axis);
    AfNode *box = af_emit(b, AF_PACK, AF_BUNDLE, nest->rank, nest->extents), *starts[AF_MAX_RANK];
    *b = af_nest(b, "tile");
    AfNode *head[] = {b->graph->self, af_i64(b, divisible), af_i64(b, cost_of(nest)),
                      parts ? parts : af_i64(b, 0), box};
    for (size_t i = 0; i < AF_COUNT(head); i++)
        AF_PUSH(cx, tile.operands, head[i]);

    tile.number = af_add_param(b->graph, AF_I64, b->loc);
    for (uint32_t axis = 0; axis < nest->rank; axis++) {
        AfNode *start = af_add_param(b->graph, AF_I64, b->loc),
               *stop = af_add_param(b->graph, AF_I64, b->loc);
        starts[axis] = divisible >> axis & 1 ? start : af_i64(b, 0);
        if (divisible >> axis & 1 || nest->extents[axis]->kind != AF_CONST)
            tile.nest->extents[axis] = af_op2(b, AF_SUB, stop, starts[axis]);
    }
    use_streams(b, &tile, nest);
    for (uint32_t i = 0; i < nest->nstreams; i++)
        tile.addresses[i] = tile.nest->streams[i].data;
    for (uint32_t axis = 0; axis < nest->rank; axis++)
        tile = af_step(b, &tile, axis, starts[axis]);
    return tile;
}

AfNode *af_close_tile(AfBuilder *b, AfTile *tile, AfType type)
{
    af_emit(b, AF_RETURN, AF_VOID, 0, NULL);
    if (tile->nest->is_on_grid)
        af_strip_for_grid(b->graph);
    *b = tile->outer;
    return af_emit(b, tile->nest->is_on_grid ? AF_GRID : AF_TILES, type, tile->operands.n, tile->operands.at);
}

void af_coalesce(AfBuilder *b, const AfTile *tile, uint32_t inner)
{
    AfNest *nest = tile->nest;
    for (uint32_t axis = inner; axis--;) {
        AfNode *continues = af_bool(b, true), **length = &nest->extents[inner];
        if (af_is_ordered(nest, axis) != af_is_ordered(nest, inner))
            return;
        for (const AfStream *s = nest->streams; s < nest->streams + nest->nstreams; s++)
            if (af_equals(s->strides[axis], 0) != af_equals(s->strides[inner], 0))
                return;
        for (const AfStream *s = nest->streams; s < nest->streams + nest->nstreams; s++)
            continues =
                af_op2(b, AF_AND, continues,
                       af_op2(b, AF_EQ, s->strides[axis], af_op2(b, AF_MUL, *length, s->strides[inner])));
        *length = af_select(b, continues, af_op2(b, AF_MUL, *length, nest->extents[axis]), *length);
        nest->extents[axis] = af_select(b, continues, af_i64(b, 1), nest->extents[axis]);
    }
}

/* A constant distance is added last, so that neighbours in a stencil share one pointer. */
static AfNode *advance(AfBuilder *b, AfNode *data, AfNode *index, AfNode *stride)
{
    if (af_is(data, AF_OFFSET) && data->in[1]->kind == AF_CONST && data->in[2]->kind == AF_CONST)
        return af_offset(b, advance(b, data->in[0], index, stride), data->in[1], data->in[2]);
    return af_advance_data(b, data, index, stride);
}

AfTile af_step(AfBuilder *b, const AfTile *tile, uint32_t axis, AfNode *index)
{
    AfTile next = *tile;
    next.addresses = AF_NEW(b->module->cx, AfNode *, tile->nest->nstreams);
    for (uint32_t i = 0; i < tile->nest->nstreams; i++)
        next.addresses[i] = advance(b, tile->addresses[i], index, tile->nest->streams[i].strides[axis]);
    return next;
}

void af_each_point(AfBuilder *b, const AfTile *tile, uint32_t first, uint32_t end, AfVisit *visit, void *data)
{
    if (first == end) {
        visit(b, tile, data);
        return;
    }
    AfPrim prim = first + 1 == tile->nest->rank ? AF_VECTOR : AF_FOR;
    AfLoop loop = af_open_loop(b, prim, af_i64(b, 0), tile->nest->extents[first], 0, NULL);
    AfTile inner = af_step(b, tile, first, loop.index);
    af_each_point(b, &inner, first + 1, end, visit, data);
    af_close_loop(b, &loop);
}

AfNode **af_elements(AfBuilder *b, const AfTile *tile)
{
    const AfNest *nest = tile->nest;
    AfNode **args = AF_NEW(b->module->cx, AfNode *, nest->nstreams);
    for (uint32_t i = 1; i < nest->nstreams; i++) {
        AfNode *at = tile->addresses[i];
        const AfStream *s = &nest->streams[i];
        args[i] = at->type == AF_PTR && !s->table ? af_emit(b, AF_LOAD, s->type, AF_NODES(s->owner, at)) : at;
    }
    return af_inline(b, nest->body, args + 1);
}

AfNode *af_load_element(AfBuilder *b, const AfTile *tile)
{
    const AfStream *target = tile->nest->streams;
    return af_emit(b, AF_LOAD, target->type, AF_NODES(target->owner, tile->addresses[0]));
}

void af_store_element(AfBuilder *b, const AfTile *tile, AfNode *value)
{
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(tile->nest->streams[0].owner, tile->addresses[0], value));
}

void af_fill_element(AfBuilder *b, const AfTile *tile, void *Py_UNUSED(data))
{
    af_store_element(b, tile, af_elements(b, tile)[0]);
}

void af_prefetch_if_busy(AfBuilder *b, const AfTile *point)
{
    enum { BUSY = 40, AHEAD = 6144 };
    const AfNest *nest = point->nest;
    for (uint32_t i = 0; i < nest->nstreams && af_body_cost(nest->body) >= BUSY; i++) {
        const AfStream *s = &nest->streams[i];
        AfNode *bytes = af_i64(b, af_types[s->type].bytes);
        if (s->data->type == AF_PTR && !s->table && s->strides[nest->rank - 1] == bytes &&
            !is_broadcast(nest, s) && (i || nest->kind == AF_VIEW))
            af_emit(b, AF_PREFETCH, AF_VOID,
                    AF_NODES(af_offset(b, point->addresses[i], af_i64(b, 1), af_i64(b, AHEAD)), bytes));
    }
}
