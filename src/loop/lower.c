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
static bool lower_inline(AfBuilder *b, AfNest *nest)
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

static void lower_plain(AfBuilder *b, AfNest *nest, bool is_repeated)
{
    if (lower_inline(b, nest))
        return;
    if (is_left_to_runtime(nest, is_repeated)) {
        AfNode *target = af_stream_view(b, nest, nest->streams);
        af_emit(b, AF_COPY, AF_VOID, AF_NODES(target, af_stream_view(b, nest, nest->streams + 1)));
        return;
    }
    AfTile tile = af_open_tile(b, nest, af_every_axis(nest), NULL);
    af_coalesce(b, &tile, nest->rank - 1);
    af_each_point(b, &tile, 0, nest->rank, af_fill_element, NULL);
    af_close_tile(b, &tile, AF_VOID);
}

static void lower_map(AfBuilder *b, const AfNode *map, bool is_repeated)
{
    AfNest nest = af_nest_of(b, map);
    switch (nest.kind) {
    case AF_FOLD: af_lower_fold(b, &nest); break;
    case AF_SCAN: af_lower_scan(b, &nest); break;
    case AF_SCATTER: af_lower_scatter(b, &nest); break;
    case AF_PACKED:
    case AF_UNPACKED: af_lower_packed(b, &nest); break;
    default: lower_plain(b, &nest, is_repeated);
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
