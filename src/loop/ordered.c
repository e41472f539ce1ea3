/* ordered.c - the loops of maps whose points have to come in order: scans, scatters, and packing by a mask.
 */
#include "loop/nest.h"

/* The first total is the first element, whatever the sign of a zero. */
static AfNode *before_first(AfBuilder *b, const AfNest *nest)
{
    AfType type = nest->streams->type, part = af_part_type(type);
    if (nest->combine != AF_ADD || !af_is_inexact(type))
        return af_identity(b, nest->combine, type);
    AfNode *zero = af_number(b, part, -0.0);
    return part == type ? zero : af_op2(b, AF_COMPLEX, zero, zero);
}

static void scan_row(AfBuilder *b, const AfTile *tile, void *Py_UNUSED(data))
{
    const AfNest *nest = tile->nest;
    AfNode *total = before_first(b, nest);
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0), nest->extents[nest->rank - 1], 1, &total);
    AfTile point = af_step(b, tile, nest->rank - 1, loop.index);
    total = af_combine_elements(b, nest, total, af_elements(b, &point)[0]);
    af_store_element(b, &point, total);
    af_close_loop(b, &loop);
}

typedef struct {
    AfNode *has_previous, *stride;
} Row;

static void add_to_previous(AfBuilder *b, const AfTile *tile, void *data)
{
    const Row *row = data;
    const AfStream *target = tile->nest->streams;
    AfNode *address = af_offset(b, tile->addresses[0], af_i64(b, -1), row->stride);
    AfNode *total = af_emit(b, AF_LOAD_IF, target->type, AF_NODES(target->owner, address, row->has_previous));
    total = af_select(b, row->has_previous, total, before_first(b, tile->nest));
    af_store_element(b, tile, af_combine_elements(b, tile->nest, total, af_elements(b, tile)[0]));
}

static void scan_rows(AfBuilder *b, const AfTile *tile, void *Py_UNUSED(data))
{
    const AfNest *nest = tile->nest;
    uint32_t axis = (uint32_t)__builtin_ctz(nest->ordered);
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0), nest->extents[axis], 0, NULL);
    AfTile row = af_step(b, tile, axis, loop.index);
    af_each_point(b, &row, axis + 1, nest->rank, add_to_previous,
                  &(Row){af_op2k(b, AF_NE, loop.index, 0), nest->streams->strides[axis]});
    af_close_loop(b, &loop);
}

void af_lower_scan(AfBuilder *b, AfNest *nest)
{
    AfTile tile = af_open_tile(b, nest, af_every_axis(nest) & ~nest->ordered, NULL);
    uint32_t axis = nest->ordered ? (uint32_t)__builtin_ctz(nest->ordered) : nest->rank;
    af_each_point(b, &tile, 0, axis,
                  axis == nest->rank       ? af_fill_element
                  : axis + 1 == nest->rank ? scan_row
                                           : scan_rows,
                  NULL);
    af_close_tile(b, &tile, AF_VOID);
}

/* --- Scatters --- */

static void scatter_element(AfBuilder *b, const AfTile *tile, void *Py_UNUSED(data))
{
    AfNode **results = af_elements(b, tile), *x = results[0];
    AfTile target = *tile;
    target.addresses = (AfNode *[]){af_offset(b, tile->addresses[0], results[1], af_i64(b, 1))};
    if (tile->nest->combine)
        x = af_combine_elements(b, tile->nest, af_load_element(b, &target), x);
    af_store_element(b, &target, x);
}

static void scatter_row(AfBuilder *b, const AfTile *tile, void *Py_UNUSED(data))
{
    uint32_t last = tile->nest->rank - 1;
    bool is_serial = af_is_ordered(tile->nest, last) || af_equals(tile->nest->extents[last], 1);
    AfLoop loop =
        af_open_loop(b, is_serial ? AF_FOR : AF_VECTOR, af_i64(b, 0), tile->nest->extents[last], 0, NULL);
    AfTile point = af_step(b, tile, last, loop.index);
    scatter_element(b, &point, NULL);
    af_close_loop(b, &loop);
}

void af_lower_scatter(AfBuilder *b, AfNest *nest)
{
    AfTile tile = af_open_tile(b, nest, af_every_axis(nest) & ~nest->ordered, NULL);
    af_each_point(b, &tile, 0, nest->rank - 1, scatter_row, NULL);
    af_close_tile(b, &tile, AF_VOID);
}

/* --- Packing --- */

typedef struct {
    AfNode *cursor, *end, *is_sparse;
} Packer;

static void pack_element(AfBuilder *b, const AfTile *tile, void *data)
{
    const Packer *p = data;
    const AfStream *target = tile->nest->streams;
    AfNode **results = af_elements(b, tile);
    if (tile->nest->kind == AF_PACKED) {
        af_emit(b, AF_COMPRESS, AF_VOID, AF_NODES(p->cursor, p->end, results[1], results[0], p->is_sparse));
        return;
    }
    AfNode *x = af_emit(b, AF_EXPAND, target->type, AF_NODES(p->cursor, p->end, results[0]));
    af_emit(b, AF_STORE_IF, AF_VOID, AF_NODES(target->owner, tile->addresses[0], x, results[0]));
}

void af_lower_packed(AfBuilder *b, AfNest *nest)
{
    enum { SPARSE = 64 }; /* points for each that is kept */
    AfView table = af_read_view(nest->streams->table);
    AfNode *end = af_offset(b, table.data, table.extents[0], table.item_bytes);
    AfNode *points = af_i64(b, 1);
    for (uint32_t axis = 0; axis < nest->rank; axis++)
        points = af_op2(b, AF_MUL, points, nest->extents[axis]);
    AfNode *is_sparse = af_op2(b, AF_LT, table.extents[0], af_op2k(b, AF_FLOORDIV, points, SPARSE));
    AfTile tile = af_open_tile(b, nest, 0, NULL);
    Packer packer = {af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(b, 8))), end, is_sparse};
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(af_integer(b->module, AF_REF, 0), packer.cursor, table.data));
    af_coalesce(b, &tile, nest->rank - 1);
    af_each_point(b, &tile, 0, nest->rank, pack_element, &packer);
    af_close_tile(b, &tile, AF_VOID);
}
