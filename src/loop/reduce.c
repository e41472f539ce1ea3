/* reduce.c - the loops of reductions.
 *
 * If the innermost axis is reduced, each lane keeps a total of its own. Floats are added in short blocks, and
 * the blocks' sums with their rounding errors, which is more accurate than NumPy's pairwise order. If the
 * innermost axis is kept, rows are added to the target one after another, exactly as NumPy adds them.
 * Neither order depends on the number of threads. */
#include "loop/nest.h"

enum { BLOCK = 256, MOST_TOTALS = 4 };

/* The running value of a reduction. A complex one has two parts, and each may have its lost digits too. */
typedef struct {
    uint32_t parts, n;
    AfNode *at[MOST_TOTALS];
} Total;

static AfType type_of(const AfNest *nest)
{
    return nest->streams[0].type;
}

static bool is_float_sum(const AfNest *nest)
{
    return nest->combine == AF_ADD && af_is_inexact(type_of(nest));
}

static AfNode *identity(AfBuilder *b, AfPrim prim, AfType type)
{
    if (prim != AF_MIN && prim != AF_MAX)
        return af_number(b, type, prim == AF_MUL || prim == AF_AND);
    if (af_is_float(type))
        return af_number(b, type, prim == AF_MIN ? INFINITY : -INFINITY);
    return af_integer(b->module, type, prim == AF_MIN ? af_type_max(type) : af_type_min(type));
}

static Total empty_total(AfBuilder *b, const AfNest *nest, bool is_compensated)
{
    Total total = {.parts = af_is_complex(type_of(nest)) ? 2 : 1};
    while (total.n < total.parts << is_compensated)
        total.at[total.n++] = identity(b, nest->combine, af_part_type(type_of(nest)));
    return total;
}

static AfNode *combine(AfBuilder *b, const AfNest *nest, AfNode *x, AfNode *y)
{
    AfNode *result = af_op2(b, nest->combine, x, y);
    if (!af_equals(nest->site, AF_SITE_NONE))
        af_emit(b, AF_WATCH, AF_VOID,
                AF_NODES(af_bool(b, true), nest->site, af_bool(b, false), result, x, y));
    return result;
}

static void absorb(AfBuilder *b, const AfNest *nest, Total *total, AfNode *element)
{
    for (uint32_t i = 0; i < total->parts; i++)
        total->at[i] = combine(b, nest, total->at[i], af_op1(b, i ? AF_IMAG : AF_REAL, element));
}

/* Knuth's sum of two floats, which also gives what rounding lost. */
static void absorb_exactly(AfBuilder *b, const AfNest *nest, Total *total, const Total *block)
{
    for (uint32_t i = 0; i < total->parts; i++) {
        AfNode *x = total->at[i], *y = block->at[i], *sum = combine(b, nest, x, y),
               **lost = &total->at[total->parts + i];
        AfNode *y_taken = af_op2(b, AF_SUB, sum, x),
               *x_lost = af_op2(b, AF_SUB, x, af_op2(b, AF_SUB, sum, y_taken));
        *lost = af_op2(b, AF_ADD, *lost, af_op2(b, AF_ADD, x_lost, af_op2(b, AF_SUB, y, y_taken)));
        total->at[i] = sum;
    }
}

/* Gives each part its lost digits back. An infinite sum has lost none, though the arithmetic says NaN. */
static void settle(AfBuilder *b, Total *total)
{
    for (; total->n > total->parts; total->n--) {
        AfNode *lost = total->at[total->n - 1], **sum = &total->at[total->n - 1 - total->parts];
        *sum = af_select(b, af_op1(b, AF_ISFINITE, lost), af_op2(b, AF_ADD, *sum, lost), *sum);
    }
}

static AfNode *value_of(AfBuilder *b, const Total *total)
{
    return total->parts == 2 ? af_op2(b, AF_COMPLEX, total->at[0], total->at[1]) : total->at[0];
}

/* --- The innermost axis is reduced --- */

static void absorb_run(AfBuilder *b, const AfTile *tile, AfNode *start, AfNode *stop, Total *total)
{
    AfLoop lanes = af_open_loop(b, AF_VECTOR, start, stop, total->n, total->at);
    AfTile point = af_step(b, tile, tile->nest->rank - 1, lanes.index);
    absorb(b, tile->nest, total, af_element(b, &point));
    af_close_loop(b, &lanes);
}

static void absorb_blocks(AfBuilder *b, const AfTile *tile, AfNode *start, AfNode *stop, Total *total)
{
    AfNode *count =
        af_op2k(b, AF_FLOORDIV, af_op2k(b, AF_ADD, af_op2(b, AF_SUB, stop, start), BLOCK - 1), BLOCK);
    AfLoop blocks = af_open_loop(b, AF_FOR, af_i64(b, 0), count, total->n, total->at);
    AfNode *first = af_op2(b, AF_ADD, start, af_op2k(b, AF_MUL, blocks.index, BLOCK));
    Total block = empty_total(b, tile->nest, false);
    absorb_run(b, tile, first, af_op2(b, AF_MIN, af_op2k(b, AF_ADD, first, BLOCK), stop), &block);
    absorb_exactly(b, tile->nest, total, &block);
    af_close_loop(b, &blocks);
}

static void absorb_from(AfBuilder *b, const AfTile *tile, uint32_t axis, Total *total)
{
    const AfNest *nest = tile->nest;
    if (axis + 1 == nest->rank) {
        (is_float_sum(nest) ? absorb_blocks : absorb_run)(b, tile, tile->starts[axis], tile->stops[axis],
                                                          total);
        return;
    }
    AfLoop loop = af_open_loop(b, AF_FOR, tile->starts[axis], tile->stops[axis], total->n, total->at);
    AfTile inner = af_step(b, tile, axis, loop.index);
    absorb_from(b, &inner, axis + 1, total);
    af_close_loop(b, &loop);
}

static AfNode *reduce_in_lanes(AfBuilder *b, const AfTile *tile, uint32_t axis)
{
    const AfNest *nest = tile->nest;
    Total total = empty_total(b, nest, is_float_sum(nest));
    absorb_from(b, tile, axis, &total);
    settle(b, &total);
    for (uint32_t i = 0; i < total.parts; i++)
        total.at[i] = af_emit(b, AF_ACROSS, total.at[i]->type,
                              AF_NODES(total.at[i], af_i64(b, nest->combine), nest->site));
    return value_of(b, &total);
}

/* --- The innermost axis is kept --- */

static void update_rows(AfBuilder *b, const AfTile *tile, uint32_t axis, bool is_first)
{
    const AfNest *nest = tile->nest;
    bool is_last = axis + 1 == nest->rank;
    AfLoop loop =
        af_open_loop(b, is_last ? AF_VECTOR : AF_FOR, tile->starts[axis], tile->stops[axis], 0, NULL);
    AfTile inner = af_step(b, tile, axis, loop.index);
    Total total = empty_total(b, nest, false);
    if (is_last && !is_first) {
        AfNode *old =
            af_emit(b, AF_LOAD, type_of(nest), AF_NODES(nest->streams[0].owner, inner.addresses[0]));
        for (uint32_t i = 0; i < total.parts; i++)
            total.at[i] = af_op1(b, i ? AF_IMAG : AF_REAL, old);
        absorb(b, nest, &total, af_element(b, &inner));
    }
    if (is_last)
        af_store_element(b, &inner, value_of(b, &total));
    else
        update_rows(b, &inner, axis + 1, false);
    af_close_loop(b, &loop);
}

/* --- Whole reductions --- */

static bool reduces_innermost(const AfNest *nest)
{
    return nest->reduced >> (nest->rank - 1) & 1;
}

static void reduce_from(AfBuilder *b, const AfTile *tile, uint32_t axis)
{
    const AfNest *nest = tile->nest;
    if (!(nest->reduced >> axis & 1) && axis + 1 < nest->rank) {
        AfLoop loop = af_open_loop(b, AF_FOR, tile->starts[axis], tile->stops[axis], 0, NULL);
        AfTile inner = af_step(b, tile, axis, loop.index);
        reduce_from(b, &inner, axis + 1);
        af_close_loop(b, &loop);
    } else if (reduces_innermost(nest)) {
        af_store_element(b, tile, reduce_in_lanes(b, tile, axis));
    } else {
        update_rows(b, tile, nest->rank - 1, true);
        update_rows(b, tile, axis, false);
    }
}

/* With no axis kept, each tile leaves a partial result, and those are reduced in their turn. */
static void reduce_to_scalar(AfBuilder *b, const AfNest *nest, uint32_t every_axis)
{
    AfStream target = nest->streams[0];
    AfNode *bytes = af_i64(b, af_types[target.type].bytes), *nobody = af_integer(b->module, AF_REF, 0);
    AfNode *partials = af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_op2k(b, AF_MUL, bytes, AF_MAX_TILES)));
    AfTile tile = af_open_tile(b, nest);
    AfNode *partial = reduce_in_lanes(b, &tile, 0);
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(nobody, af_offset(b, partials, tile.number, bytes), partial));
    AfNode *count = af_close_tile(b, &tile, every_axis);

    Total total = empty_total(b, nest, is_float_sum(nest)), one = empty_total(b, nest, false);
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0), count, total.n, total.at);
    partial = af_emit(b, AF_LOAD, target.type, AF_NODES(nobody, af_offset(b, partials, loop.index, bytes)));
    for (uint32_t i = 0; i < one.parts; i++)
        one.at[i] = af_op1(b, i ? AF_IMAG : AF_REAL, partial);
    if (is_float_sum(nest))
        absorb_exactly(b, nest, &total, &one);
    else
        absorb(b, nest, &total, partial);
    af_close_loop(b, &loop);
    settle(b, &total);
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(target.owner, target.data, value_of(b, &total)));
}

/* The reduced axes go inside the kept ones, but for a kept one that is innermost. */
static void reduce_nest(AfBuilder *b, AfNest *nest)
{
    bool keeps_innermost = !reduces_innermost(nest);
    uint32_t sunk = 0, every_axis = UINT32_MAX >> (32 - nest->rank);
    for (uint32_t axis = 0; axis + sunk < nest->rank;) {
        if (nest->reduced >> axis & 1) {
            af_sink_axis(nest, axis);
            sunk++;
        } else {
            axis++;
        }
    }
    if (keeps_innermost)
        af_sink_axis(nest, nest->rank - 1 - sunk);
    af_coalesce(b, nest);
    if (nest->reduced == every_axis) {
        reduce_to_scalar(b, nest, every_axis);
        return;
    }
    AfTile tile = af_open_tile(b, nest);
    reduce_from(b, &tile, 0);
    af_close_tile(b, &tile, every_axis & ~nest->reduced);
}

void af_lower_reduction(AfBuilder *b, AfNest *nest)
{
    uint32_t inner = nest->rank - 1;
    if (!is_float_sum(nest) || reduces_innermost(nest) || !inner || !(nest->reduced >> (inner - 1) & 1)) {
        reduce_nest(b, nest);
        return;
    }
    /* If the rows turn out to have one element, the column is contiguous, and NumPy adds it pairwise. */
    AfNest column = af_copy_nest(b->module->cx, nest);
    AfNode *is_column = af_cast(b, af_op2k(b, AF_EQ, nest->extents[inner], 1), AF_I64);
    column.rank--;
    AfLoop once = af_open_loop(b, AF_FOR, af_i64(b, 0), is_column, 0, NULL);
    reduce_nest(b, &column);
    af_close_loop(b, &once);
    once = af_open_loop(b, AF_FOR, is_column, af_i64(b, 1), 0, NULL);
    reduce_nest(b, nest);
    af_close_loop(b, &once);
}
