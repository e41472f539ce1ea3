/* lower.c - turns each map into tiles, loops over its outer axes, and a vector loop over its innermost one.
 */
#include "ir/flow.h"
#include "loop/loop.h"
#include "loop/nest.h"

/* The runtime's copy is slower to start than a kernel, but takes no time to compile and is better at
 * transposing. */
static bool is_left_to_runtime(const AfNest *nest, bool is_repeated)
{
    const AfStream *target = nest->streams, *source = target + 1;
    if (nest->nstreams != 2 || nest->body->last->in[0] != nest->body->params.at[0] ||
        source->data->type != AF_PTR)
        return false;
    bool transposes = false;
    for (uint32_t axis = 0; axis + 1 < nest->rank; axis++)
        transposes |= af_equals(source->strides[axis], af_types[source->type].bytes) &&
                      source->strides[nest->rank - 1]->kind != AF_CONST;
    return transposes || (!is_repeated && !af_equals(source->strides[nest->rank - 1], 0) &&
                          nest->extents[nest->rank - 1]->kind != AF_CONST);
}

static int64_t count_points(const AfNest *nest, int64_t most)
{
    int64_t points = 1;
    for (uint32_t axis = 0; axis < nest->rank; axis++)
        points =
            nest->extents[axis]->kind == AF_CONST && nest->extents[axis]->integer <= most && points <= most
                ? points * nest->extents[axis]->integer
                : INT32_MAX;
    return points;
}

/* A few points need no kernel. All are read before any is written. */
bool af_lower_inline(AfBuilder *b, AfNest *nest)
{
    enum { MOST_POINTS = 16, MOST_COST = 96 };
    int64_t points = count_points(nest, MOST_POINTS);
    if (points > MOST_POINTS ||
        (points > 1 && points * (af_body_cost(nest->body) + nest->nstreams) > MOST_COST))
        return false;
    AfTile whole = {nest, .addresses = AF_NEW(b->module->cx, AfNode *, nest->nstreams)}, at[MOST_POINTS];
    AfNode *elements[MOST_POINTS];
    for (uint32_t i = 0; i < nest->nstreams; i++)
        whole.addresses[i] = nest->streams[i].data;
    for (int64_t i = 0; i < points; i++) {
        at[i] = whole;
        for (int64_t axis = nest->rank, rest = i; axis--; rest /= nest->extents[axis]->integer)
            at[i] = af_step(b, &at[i], (uint32_t)axis, af_i64(b, rest % nest->extents[axis]->integer));
        elements[i] = af_elements(b, &at[i])[0];
    }
    for (int64_t i = 0; i < points; i++)
        af_store_element(b, &at[i], elements[i]);
    return true;
}

static void fill_point(AfBuilder *b, const AfTile *point, void *Py_UNUSED(data))
{
    af_prefetch_if_busy(b, point);
    af_fill_element(b, point, NULL);
}

/* The long rows of a vast result are filled in two runs, so that the second stores whole cache lines. */
static void fill_row(AfBuilder *b, const AfTile *tile, void *is_vast)
{
    enum { LINE = 64, LONG = 8 * LINE };
    const AfNest *nest = tile->nest;
    const AfStream *target = nest->streams;
    int64_t bytes = af_types[target->type].bytes;
    AfNode *length = nest->extents[nest->rank - 1], *zero = af_i64(b, 0);
    AfNode *gap =
        af_op2k(b, AF_AND, af_op1(b, AF_NEG, af_emit(b, AF_LOW_BITS, AF_I64, 1, tile->addresses)), LINE - 1);
    AfNode *is_long = af_op2(b, AF_AND, is_vast, af_op2(b, AF_LE, af_i64(b, LONG / bytes), length));
    AfNode *head = af_select(b, is_long, af_op2k(b, AF_FLOORDIV, gap, bytes), zero);
    AfNode *streams = af_op2(b, AF_AND, is_long, af_op2k(b, AF_EQ, af_op2k(b, AF_MOD, gap, bytes), 0));

    AfLoop runs =
        af_open_loop(b, AF_FOR, af_cast(b, af_op2k(b, AF_EQ, head, 0), AF_I64), af_i64(b, 2), 0, NULL);
    AfNode *is_rest = af_op2k(b, AF_NE, runs.index, 0);
    streams = af_op2(b, AF_AND, streams, is_rest);
    AfLoop lanes = af_open_loop(b, AF_VECTOR, af_select(b, is_rest, head, zero),
                                af_select(b, is_rest, length, head), 0, NULL);
    AfTile point = af_step(b, tile, nest->rank - 1, lanes.index);
    af_prefetch_if_busy(b, &point);
    AfNode *x = af_elements(b, &point)[0];
    af_emit(b, AF_STORE_PAST, AF_VOID, AF_NODES(target->owner, point.addresses[0], x, streams));
    af_close_loop(b, &lanes);
    af_close_loop(b, &runs);
}

/* Whether a map's result is too large for the cache, and so had better not be fetched into it first. */
static AfNode *is_vast_result(AfBuilder *b, const AfNode *map, const AfNest *nest)
{
    enum { VAST = 20 << 20 }; /* bytes */
    const AfNode *owner = nest->streams->owner;
    if (!af_fills_buffer(map) || map->graph->last->prim != AF_LEAVE || nest->streams->type == AF_BOOL)
        return af_bool(b, false);
    for (const AfNode *n = owner->next; n; n = n->next)
        for (uint32_t i = AF_MAP_SOURCES; (n->prim == AF_MAP || n->prim == AF_TILES) && i < n->nin; i++)
            if (n->in[i]->type == AF_BUNDLE && af_mentions(n->in[i], owner))
                return af_bool(b, false);
    return af_op2(b, AF_LT, af_i64(b, VAST), owner->in[0]);
}

static void lower_plain(AfBuilder *b, const AfNode *map, AfNest *nest, bool is_repeated)
{
    if (af_lower_inline(b, nest))
        return;
    if (!nest->is_on_grid && is_left_to_runtime(nest, is_repeated)) {
        AfNode *target = af_stream_view(b, nest, nest->streams);
        af_emit(b, AF_COPY, AF_VOID, AF_NODES(target, af_stream_view(b, nest, nest->streams + 1)));
        return;
    }
    uint32_t last = nest->rank - 1;
    bool is_dense = af_equals(nest->streams->strides[last], af_types[nest->streams->type].bytes);
    AfNode *is_vast = is_dense && !nest->is_on_grid && nest->extents[last]->kind != AF_CONST
                          ? is_vast_result(b, map, nest)
                          : af_bool(b, false);
    AfTile tile = af_open_tile(b, nest, af_every_axis(nest), NULL);
    af_coalesce(b, &tile, last);
    if (af_equals(is_vast, false)) {
        af_each_point(b, &tile, 0, nest->rank, fill_point, NULL);
    } else {
        af_each_point(b, &tile, 0, last, fill_row, is_vast);
        af_emit(b, AF_FENCE, AF_VOID, 1, &is_vast);
    }
    af_close_tile(b, &tile, AF_VOID);
}

static void choose_processor(AfBuilder *b, AfNest *nest)
{
    AfContext *cx = b->module->cx;
    const char *reason = af_reason_to_stay(nest);
    nest->is_on_grid = !reason;
    if (reason)
        AF_PUSH(cx, b->module->remarks, (AfRemark){b->loc, af_format(cx, "copied to the CPU: %s", reason)});
    else
        nest->site = af_i64(b, AF_SITE_NONE);
}

static void lower_map(AfBuilder *b, const AfNode *map, bool is_repeated)
{
    AfNest nest = af_nest_of(b, map);
    if (b->module->is_for_gpu)
        choose_processor(b, &nest);
    switch (nest.kind) {
    case AF_FOLD: af_lower_fold(b, &nest); break;
    case AF_SCAN: af_lower_scan(b, &nest); break;
    case AF_SCATTER: af_lower_scatter(b, &nest); break;
    case AF_PACKED:
    case AF_UNPACKED: af_lower_packed(b, &nest); break;
    default: lower_plain(b, map, &nest, is_repeated);
    }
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
            lower_map(&b, n, flow.of[g->id].loop != NULL);
            af_unlink(n);
        }
    }
}
