/* search.c - reductions to one value that stop as soon as an element has settled them. */
#include "loop/nest.h"

/* Whether the first element that differs from the identity settles a reduction: any, all, or the least of
 * some places. The others need not be looked at, unless they could have errors to report. */
static bool is_search(const AfNest *nest)
{
    const AfNode *x = nest->body->last->in[0];
    if (nest->is_on_grid || af_notes_in(nest->body) || (nest->extents[nest->rank - 1]->kind == AF_CONST))
        return false;
    if (x->type == AF_BOOL)
        return nest->combine == AF_OR || nest->combine == AF_AND;
    if (nest->rank > 1 || nest->combine != AF_MIN || x->type != AF_I64 || !af_is(x, AF_SELECT) ||
        x->in[2]->kind != AF_CONST || x->in[2]->integer != INT64_MAX)
        return false;
    AF_EACH (param, nest->body->params)
        if (param == x->in[1])
            return af_equals(nest->streams[1 + param_index].data, 0) &&
                   nest->streams[1 + param_index].data->type == AF_I64 &&
                   af_equals(nest->streams[1 + param_index].strides[0], 1);
    return false;
}

/* `finder` points to the number of some tile that has found what is sought. That one and those after it skip
 * the blocks that they have left. Threads may see it late, which only costs time. */
static void search_from(AfBuilder *b, const AfTile *tile, uint32_t axis, AfNode *finder, AfNode **found)
{
    enum { STEP = 2048 };
    const AfNest *nest = tile->nest;
    bool is_last = axis + 1 == nest->rank;
    AfNode *nobody = af_integer(b->module, AF_REF, 0), *extent = nest->extents[axis];
    AfNode *count = is_last ? af_op2k(b, AF_FLOORDIV, af_op2k(b, AF_ADD, extent, STEP - 1), STEP) : extent;
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0), count, 1, found);
    AfLoop unless_found = af_open_if(
        b, af_op2(b, AF_LT, tile->number, af_emit(b, AF_LOAD, AF_I64, AF_NODES(nobody, finder))), 1, found);
    if (is_last) {
        AfNode *first = af_op2k(b, AF_MUL, loop.index, STEP);
        AfNode *nothing = af_identity(b, nest->combine, nest->streams->type), *best = nothing;
        AfNode *stop = af_op2(b, AF_MIN, af_op2k(b, AF_ADD, first, STEP), extent);
        AfLoop lanes = af_open_loop(b, AF_VECTOR, first, stop, 1, &best);
        AfTile point = af_step(b, tile, axis, lanes.index);
        af_prefetch_if_busy(b, &point);
        best = af_combine_elements(b, nest, best, af_elements(b, &point)[0]);
        af_close_loop(b, &lanes);
        best = af_emit(b, AF_ACROSS, best->type, AF_NODES(best, af_i64(b, nest->combine), nest->site));
        *found = af_combine_elements(b, nest, *found, best);
        AfLoop if_found = af_open_if(b, af_op2(b, AF_NE, best, nothing), 0, NULL);
        af_emit(b, AF_STORE, AF_VOID,
                AF_NODES(nobody, finder, nothing->type == AF_BOOL ? af_i64(b, 0) : tile->number));
        af_close_loop(b, &if_found);
    } else {
        AfTile inner = af_step(b, tile, axis, loop.index);
        search_from(b, &inner, axis + 1, finder, found);
    }
    af_close_loop(b, &unless_found);
    af_close_loop(b, &loop);
}

AfNode *af_prepare_search(AfBuilder *b, const AfNest *nest)
{
    if (!is_search(nest))
        return NULL;
    AfNode *finder = af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(b, 8)));
    af_emit(b, AF_STORE, AF_VOID,
            AF_NODES(af_integer(b->module, AF_REF, 0), finder, af_i64(b, AF_MAX_TILES)));
    return finder;
}

AfNode *af_search_tile(AfBuilder *b, const AfTile *tile, AfNode *finder)
{
    AfNode *found = af_identity(b, tile->nest->combine, tile->nest->streams->type);
    search_from(b, tile, 0, finder, &found);
    return found;
}
