/* lower.c - turns each map into tiles, loops over its outer axes, and a vector loop over its innermost one.
 * If the target may overlap a source, that is tested as the code runs, and only then is a buffer put between.
 */
#include "ir/flow.h"
#include "loop/loop.h"
#include "loop/nest.h"

enum { STREAM_COST = 3 }; /* cycles to move 16 elements of 8 bytes through the cache */

AfLoop af_open_loop(AfBuilder *b, AfPrim prim, AfNode *start, AfNode *stop, uint32_t n, AfNode **carried)
{
    AfContext *cx = b->module->cx;
    AfLoop loop = {*b, prim, .n = n, .carried = carried};
    *b = af_nest(b, prim == AF_VECTOR ? "lanes" : "step");
    AF_PUSH(cx, loop.operands, b->graph->self);
    AF_PUSH(cx, loop.operands, start);
    AF_PUSH(cx, loop.operands, stop);
    loop.index = af_add_param(b->graph, AF_I64, b->loc);
    for (uint32_t i = 0; i < n; i++) {
        AF_PUSH(cx, loop.operands, carried[i]);
        carried[i] = af_add_param(b->graph, carried[i]->type, b->loc);
    }
    return loop;
}

void af_close_loop(AfBuilder *b, AfLoop *loop)
{
    af_emit(b, AF_RETURN, AF_VOID, loop->n, loop->carried);
    *b = loop->outer;
    AfNode *whole =
        af_emit(b, loop->prim, loop->n ? AF_BUNDLE : AF_VOID, loop->operands.n, loop->operands.at);
    for (uint32_t i = 0; i < loop->n; i++)
        loop->carried[i] = af_result(b, whole, loop->carried[i]->type, i);
}

AfTile af_open_tile(AfBuilder *b, const AfNest *nest)
{
    AfTile tile = {nest, *b, .addresses = AF_NEW(b->module->cx, AfNode *, nest->nstreams)};
    *b = af_nest(b, "tile");
    tile.number = af_add_param(b->graph, AF_I64, b->loc);
    for (uint32_t axis = 0; axis < nest->rank; axis++) {
        tile.starts[axis] = af_add_param(b->graph, AF_I64, b->loc);
        tile.stops[axis] = af_add_param(b->graph, AF_I64, b->loc);
    }
    for (uint32_t i = 0; i < nest->nstreams; i++)
        tile.addresses[i] = nest->streams[i].data;
    return tile;
}

AfNode *af_close_tile(AfBuilder *b, AfTile *tile, uint32_t divisible)
{
    const AfNest *nest = tile->nest;
    int64_t cost = af_body_cost(nest->body);
    for (uint32_t i = 0; i < nest->nstreams; i++) {
        const AfStream *s = &nest->streams[i];
        if (!af_equals(s->strides[nest->rank - 1], 0))
            cost += (STREAM_COST * af_types[s->type].bytes + 7) / 8;
    }
    AfNode *operands[3 + AF_MAX_RANK] = {b->graph->self, af_i64(b, divisible), af_i64(b, cost)};
    memcpy(operands + 3, nest->extents, nest->rank * sizeof(AfNode *));
    af_emit(b, AF_RETURN, AF_VOID, 0, NULL);
    *b = tile->outer;
    return af_emit(b, AF_TILES, AF_I64, 3 + nest->rank, operands);
}

AfTile af_step(AfBuilder *b, const AfTile *tile, uint32_t axis, AfNode *index)
{
    AfTile next = *tile;
    next.addresses = AF_NEW(b->module->cx, AfNode *, tile->nest->nstreams);
    for (uint32_t i = 0; i < tile->nest->nstreams; i++) {
        AfNode *at = tile->addresses[i], *stride = tile->nest->streams[i].strides[axis];
        next.addresses[i] = at->type == AF_PTR ? af_offset(b, at, index, stride)
                                               : af_op2(b, AF_ADD, at, af_op2(b, AF_MUL, index, stride));
    }
    return next;
}

AfNode *af_element(AfBuilder *b, const AfTile *tile)
{
    const AfNest *nest = tile->nest;
    AfNode **args = AF_NEW(b->module->cx, AfNode *, nest->nstreams);
    for (uint32_t i = 1; i < nest->nstreams; i++) {
        AfNode *at = tile->addresses[i];
        const AfStream *s = &nest->streams[i];
        args[i] = at->type == AF_PTR ? af_emit(b, AF_LOAD, s->type, AF_NODES(s->owner, at)) : at;
    }
    return af_inline(b, nest->body, args + 1);
}

void af_store_element(AfBuilder *b, const AfTile *tile, AfNode *value)
{
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(tile->nest->streams[0].owner, tile->addresses[0], value));
}

static void fill_from(AfBuilder *b, const AfTile *tile, uint32_t axis)
{
    bool is_last = axis + 1 == tile->nest->rank;
    AfLoop loop =
        af_open_loop(b, is_last ? AF_VECTOR : AF_FOR, tile->starts[axis], tile->stops[axis], 0, NULL);
    AfTile inner = af_step(b, tile, axis, loop.index);
    if (is_last)
        af_store_element(b, &inner, af_element(b, &inner));
    else
        fill_from(b, &inner, axis + 1);
    af_close_loop(b, &loop);
}

static void fill(AfBuilder *b, AfNest *nest)
{
    af_coalesce(b, nest);
    AfTile tile = af_open_tile(b, nest);
    fill_from(b, &tile, 0);
    af_close_tile(b, &tile, UINT32_MAX >> (32 - nest->rank));
}

/* --- Overlap --- */

static AfNode *view_of(AfBuilder *b, const AfNest *nest, const AfStream *s)
{
    AfNode *operands[AF_VIEW_AXES + 2 * AF_MAX_RANK] = {s->owner, s->data,
                                                        af_i64(b, af_types[s->type].bytes)};
    for (uint32_t axis = 0; axis < nest->rank; axis++) {
        operands[AF_VIEW_AXES + 2 * axis] = nest->extents[axis];
        operands[AF_VIEW_AXES + 2 * axis + 1] = s->strides[axis];
    }
    return af_emit(b, AF_VIEW, AF_BUNDLE, AF_VIEW_AXES + 2 * nest->rank, operands);
}

/* 1 if the target has to be staged, and else 0. */
static AfNode *find_conflicts(AfBuilder *b, const AfNest *nest)
{
    AfNode *any = af_i64(b, 0), *target = view_of(b, nest, nest->streams);
    for (const AfStream *s = nest->streams + 1; s < nest->streams + nest->nstreams; s++) {
        AfNode *source = view_of(b, nest, s);
        if (source != target && af_may_alias(s->owner, nest->streams->owner))
            any = af_op2(b, AF_OR, any, af_emit(b, AF_CONFLICTS, AF_I64, AF_NODES(target, source)));
    }
    return any;
}

/* A loop that runs once or never is this IR's `if`. */
static void fill_through_buffer(AfBuilder *b, AfNest *nest, AfNode *conflicts)
{
    AfStream *target = nest->streams, staged = *target;
    AfNode *is_staged = af_cast(b, conflicts, AF_BOOL), *bytes = af_i64(b, af_types[target->type].bytes);
    for (uint32_t axis = nest->rank; axis--;) {
        staged.strides[axis] = af_select(b, is_staged, bytes, target->strides[axis]);
        bytes = af_op2(b, AF_MUL, bytes, nest->extents[axis]);
    }
    AfNode *buffer[] = {target->owner, target->data};
    AfLoop once = af_open_loop(b, AF_FOR, af_i64(b, 0), conflicts, 2, buffer);
    buffer[0] = af_emit(b, AF_ALLOCATE, AF_REF,
                        AF_NODES(bytes, af_bool(b, false), af_i64(b, 0), af_i64(b, AF_SITE_NO_MEMORY)));
    buffer[1] = af_emit(b, AF_DATA, AF_PTR, 1, buffer);
    af_close_loop(b, &once);
    staged.owner = buffer[0];
    staged.data = buffer[1];

    AfNode *to = view_of(b, nest, target), *from = view_of(b, nest, &staged);
    *target = staged;
    fill(b, nest);
    once = af_open_loop(b, AF_FOR, af_i64(b, 0), conflicts, 0, NULL);
    af_emit(b, AF_COPY, AF_VOID, AF_NODES(to, from));
    af_emit(b, AF_RELEASE, AF_VOID, 1, &staged.owner);
    af_close_loop(b, &once);
}

static void lower_map(AfBuilder *b, const AfNode *map)
{
    AfNest nest = af_nest_of(b, map);
    if (map->in[AF_MAP_TARGET]->prim == AF_FOLD) {
        af_lower_reduction(b, &nest);
        return;
    }
    AfNode *conflicts = find_conflicts(b, &nest);
    if (af_equals(conflicts, 0))
        fill(b, &nest);
    else
        fill_through_buffer(b, &nest, conflicts);
}

void af_lower(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    AfBuilder b = af_builder(m);
    AF_EACH (g, flow.order) {
        g->parent = flow.of[g->id].idom;
        AF_EACH_NODE (n, g) {
            if (n->prim != AF_MAP)
                continue;
            b.graph = g;
            b.before = n;
            b.loc = n->loc;
            lower_map(&b, n);
            af_unlink(n);
        }
    }
}
