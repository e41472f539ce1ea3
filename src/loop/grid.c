/* grid.c - which nests run on a GPU. Those that do get the loops that they would on the CPU, in which a tile
 * is a row of threads, and its lanes are those threads. */
#include "loop/nest.h"

static bool has_gpu_form(const AfNode *n)
{
    if (af_is_integer(n->type) && af_types[n->type].bytes > 8)
        return n->prim < AF_FLOORDIV || n->prim > AF_REM;
    if (af_is_library(n->prim))
        return n->prim <= AF_FMOD && af_is_float(n->type);
    switch (n->prim) {
    case AF_FOR:
        AF_EACH_NODE (inner, n->in[0]->callee)
            if (!has_gpu_form(inner))
                return false;
        return true;
    case AF_LOAD:
    case AF_LOAD_IF:
    case AF_NOTE:
    case AF_OFFSET:
    case AF_RESULT:
    case AF_RETURN:
    case AF_WATCH: return true;
    default: return n->prim >= AF_ADD && n->prim <= AF_COPYSIGN;
    }
}

const char *af_reason_to_stay(const AfNest *nest)
{
    bool is_all_ordered = nest->ordered == af_every_axis(nest);
    if (nest->kind == AF_PACKED || nest->kind == AF_UNPACKED)
        return "packing by a mask";
    if (is_all_ordered && nest->kind != AF_FOLD)
        return nest->kind == AF_SCAN ? "a scan of one row" : "a store through indices that may repeat";
    if (is_all_ordered && nest->combine == AF_MUL && af_is_inexact(nest->streams->type))
        return "a product of floats, which has to be taken in order";
    for (uint32_t i = is_all_ordered; i < nest->nstreams; i++)
        if (nest->streams[i].data->type == AF_PTR && nest->streams[i].owner->kind == AF_CONST)
            return "an operand that is no array";
    AF_EACH_NODE (n, nest->body)
        if (!has_gpu_form(n))
            return af_is_complex(n->type) ? "a function of complex numbers" : "a function of integers";
    return NULL;
}

void af_strip_for_grid(const AfGraph *tile)
{
    AF_EACH_NODE (n, tile) {
        if (n->nin && af_body(n, 0))
            af_strip_for_grid(af_body(n, 0));
        if (n->prim == AF_WATCH || n->prim == AF_PREFETCH ||
            (n->prim == AF_NOTE && !af_equals(n->in[1], AF_SITE_FAULT)))
            af_unlink(n);
    }
}
