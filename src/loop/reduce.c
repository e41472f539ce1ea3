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

static Total empty_total(AfBuilder *b, const AfNest *nest, bool is_compensated)
{
    Total total = {.parts = af_is_complex(type_of(nest)) ? 2 : 1};
    while (total.n < total.parts << is_compensated)
        total.at[total.n++] = af_identity(b, nest->combine, af_part_type(type_of(nest)));
    return total;
}

static void absorb(AfBuilder *b, const AfNest *nest, Total *total, AfNode *element)
{
    for (uint32_t i = 0; i < total->parts; i++)
        total->at[i] = af_combine_elements(b, nest, total->at[i], af_op1(b, i ? AF_IMAG : AF_REAL, element));
}

/* Knuth's sum of two floats, which also gives what rounding lost. */
static void absorb_exactly(AfBuilder *b, const AfNest *nest, Total *total, const Total *block)
{
    for (uint32_t i = 0; i < total->parts; i++) {
        AfNode *x = total->at[i], *y = block->at[i], *sum = af_combine_elements(b, nest, x, y),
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
    absorb(b, tile->nest, total, af_elements(b, &point)[0]);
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
        (is_float_sum(nest) ? absorb_blocks : absorb_run)(b, tile, af_i64(b, 0), nest->extents[axis], total);
        return;
    }
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0), nest->extents[axis], total->n, total->at);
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
        total.at[i] = af_emit(
            b, AF_ACROSS, total.at[i]->type,
            AF_NODES(total.at[i], af_i64(b, nest->combine == AF_FMA ? AF_ADD : nest->combine), nest->site));
    return value_of(b, &total);
}

/* --- The innermost axis is kept --- */

/* Some rows that are added to the target together, with the total in a register meanwhile. */
typedef struct {
    AfNode *start, *stop, *is_first;
} Rows;

static void add_rows(AfBuilder *b, const AfTile *tile, void *data)
{
    const Rows *rows = data;
    const AfNest *nest = tile->nest;
    AfNode *total =
        af_select(b, rows->is_first, af_identity(b, nest->combine, type_of(nest)), af_load_element(b, tile));
    AfLoop loop = af_open_loop(b, AF_FOR, rows->start, rows->stop, 1, &total);
    AfTile point = af_step(b, tile, nest->rank - 2, loop.index);
    total = af_combine_elements(b, nest, total, af_elements(b, &point)[0]);
    af_close_loop(b, &loop);
    af_store_element(b, tile, total);
}

/* Each loop runs at least once, as even a reduction of nothing has to fill its target. */
static void add_all_rows(AfBuilder *b, const AfTile *tile, uint32_t axis, AfNode *is_first, AfNode *is_empty)
{
    enum { NARROW = 512, FEW_ROWS = 8, MANY_ROWS = 64 }; /* long rows are each a stream for the prefetcher */
    const AfNest *nest = tile->nest;
    AfNode *extent = nest->extents[axis], *zero = af_i64(b, 0), *count = extent, *step = NULL;
    is_empty = af_op2(b, AF_OR, is_empty, af_op2k(b, AF_EQ, extent, 0));
    if (axis + 2 == nest->rank) {
        AfNode *is_narrow =
            af_op2k(b, AF_LE, nest->extents[axis + 1], NARROW / af_types[type_of(nest)].bytes);
        extent = af_select(b, is_empty, zero, extent);
        step =
            af_select(b, is_narrow, af_i64(b, __builtin_ctz(MANY_ROWS)), af_i64(b, __builtin_ctz(FEW_ROWS)));
        count = af_op2k(b, AF_ADD, af_op2(b, AF_SHR, af_op2k(b, AF_SUB, extent, 1), step), 1);
    }
    AfLoop loop = af_open_loop(b, AF_FOR, zero, af_op2k(b, AF_MAX, count, 1), 0, NULL);
    is_first = af_op2(b, AF_AND, is_first, af_op2k(b, AF_EQ, loop.index, 0));
    if (step) {
        AfNode *stop = af_op2(b, AF_MIN, af_op2(b, AF_SHL, af_op2k(b, AF_ADD, loop.index, 1), step), extent);
        af_each_point(b, tile, axis + 1, nest->rank, add_rows,
                      &(Rows){af_op2(b, AF_SHL, loop.index, step), stop, is_first});
    } else {
        AfTile inner = af_step(b, tile, axis, loop.index);
        add_all_rows(b, &inner, axis + 1, is_first, is_empty);
    }
    af_close_loop(b, &loop);
}

/* --- Whole reductions --- */

static bool reduces_innermost(const AfNest *nest)
{
    return af_is_ordered(nest, nest->rank - 1);
}

static void reduce_at(AfBuilder *b, const AfTile *tile, void *Py_UNUSED(data))
{
    uint32_t axis = (uint32_t)__builtin_ctz(tile->nest->ordered);
    if (reduces_innermost(tile->nest))
        af_store_element(b, tile, reduce_in_lanes(b, tile, axis));
    else
        add_all_rows(b, tile, axis, af_bool(b, true), af_bool(b, false));
}

/* With no axis kept, each tile leaves a partial result. If there are several, they are reduced in their turn.
 */
static void reduce_to_scalar(AfBuilder *b, AfNest *nest)
{
    AfStream target = nest->streams[0];
    AfNode *bytes = af_i64(b, af_types[target.type].bytes), *nobody = af_integer(b->module, AF_REF, 0);
    AfNode *partials = af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_op2k(b, AF_MUL, bytes, AF_MAX_TILES)));
    nest->streams[0].owner = nobody;
    AfTile tile = af_open_tile(b, nest, af_every_axis(nest), NULL);
    af_coalesce(b, &tile, nest->rank - 1);
    AfNode *partial = reduce_in_lanes(b, &tile, 0);
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(nobody, af_offset(b, partials, tile.number, bytes), partial));
    AfNode *count = af_close_tile(b, &tile, AF_I64);

    Total total = empty_total(b, nest, is_float_sum(nest)), one = empty_total(b, nest, false);
    partial = af_emit(b, AF_LOAD, target.type, AF_NODES(nobody, partials));
    for (uint32_t i = 0; i < one.parts; i++)
        total.at[i] = af_op1(b, i ? AF_IMAG : AF_REAL, partial);
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 1), count, total.n, total.at);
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

static void reduce_nest(AfBuilder *b, AfNest *nest);

static AfNode *count_parts(AfBuilder *b, const AfNest *nest)
{
    static const struct {
        int64_t parts, rows, points;
    } steps[] = {{2, 16, 1 << 15}, {16, 256, 1 << 20}};
    AfNode *parts = af_i64(b, 1), *points = af_size_product(b, nest->extents[0], nest->extents[1]);
    for (size_t i = 0; i < AF_COUNT(steps); i++) {
        AfNode *is_small = af_op2(b, AF_OR, af_op2k(b, AF_LT, nest->extents[0], steps[i].rows),
                                  af_op2k(b, AF_LT, points, steps[i].points));
        parts = af_select(b, is_small, parts, af_i64(b, steps[i].parts));
    }
    return parts;
}

/* Where the order is free, whole rows are dealt out, and each part has a row of totals of its own. */
static void reduce_in_parts(AfBuilder *b, AfNest *nest)
{
    AfType type = type_of(nest);
    AfNode *parts = count_parts(b, nest), *item = af_i64(b, af_types[type].bytes), *zero = af_i64(b, 0);
    AfNode *row = af_op2(b, AF_MUL, nest->extents[1], item);
    AfNode *owner = af_emit(
        b, AF_ALLOCATE, AF_REF,
        AF_NODES(af_op2(b, AF_MUL, row, parts), af_bool(b, true), zero, af_i64(b, AF_SITE_NO_MEMORY)));
    AfStream totals = {owner, af_emit(b, AF_DATA, AF_PTR, 1, &owner), type, {row, item}, NULL};
    AfBuilder body = af_nest(b, "element");
    af_emit(&body, AF_RETURN, AF_VOID, AF_NODES(af_add_param(body.graph, type, b->loc)));
    AfNest last = *nest;
    last.extents[0] = parts;
    last.streams = (AfStream[]){nest->streams[0], totals};
    last.nstreams = 2;
    last.body = body.graph;

    totals.table = af_stream_view(b, &last, &totals);
    totals.strides[0] = zero;
    nest->streams[0] = totals;
    AfTile tile = af_open_tile(b, nest, 1, parts);
    tile.addresses[0] = af_offset(b, tile.addresses[0], tile.number, row);
    add_all_rows(b, &tile, 0, af_bool(b, false), af_bool(b, false));
    af_close_tile(b, &tile, AF_VOID);
    reduce_nest(b, &last);
    af_emit(b, AF_RELEASE, AF_VOID, 1, &owner);
}

/* The reduced axes go inside the kept ones, but for a kept one that is innermost. */
static void reduce_nest(AfBuilder *b, AfNest *nest)
{
    bool keeps_innermost = !reduces_innermost(nest);
    uint32_t sunk = 0;
    for (uint32_t axis = 0; axis + sunk < nest->rank;) {
        if (af_is_ordered(nest, axis)) {
            af_sink_axis(nest, axis);
            sunk++;
        } else {
            axis++;
        }
    }
    if (keeps_innermost)
        af_sink_axis(nest, nest->rank - 1 - sunk);
    if (nest->ordered == af_every_axis(nest)) {
        reduce_to_scalar(b, nest);
        return;
    }
    AfTile tile = af_open_tile(b, nest, af_every_axis(nest) & ~nest->ordered, NULL);
    af_coalesce(b, &tile, nest->rank - 1 - keeps_innermost);
    af_each_point(b, &tile, 0, (uint32_t)__builtin_ctz(nest->ordered), reduce_at, NULL);
    af_close_tile(b, &tile, AF_VOID);
}

void af_lower_fold(AfBuilder *b, AfNest *nest)
{
    uint32_t inner = nest->rank - 1;
    if (!nest->ordered) {
        /* The axes that it reduces have one element each. This one stands for them. */
        for (uint32_t i = 0; i < nest->nstreams; i++)
            nest->streams[i].strides[nest->rank] = af_i64(b, 0);
        nest->ordered = 1u << nest->rank;
        nest->extents[nest->rank++] = af_i64(b, 1);
        af_sink_axis(nest, inner);
        reduce_nest(b, nest);
        return;
    }
    bool is_tall = nest->rank == 2 && nest->ordered == 1 && nest->extents[0]->kind != AF_CONST;
    if (is_tall && nest->combine == AF_FMA) {
        reduce_in_parts(b, nest);
        return;
    }
    if (!is_float_sum(nest) || reduces_innermost(nest) || !af_is_ordered(nest, inner - 1) ||
        nest->extents[inner]->kind == AF_CONST) {
        reduce_nest(b, nest);
        return;
    }
    /* If the rows turn out to have one element, the column is contiguous, and NumPy adds it pairwise. */
    AfNest column = af_copy_nest(b->module->cx, nest);
    AfNode *is_column = af_op2k(b, AF_EQ, nest->extents[inner], 1);
    column.rank--;
    AfLoop once = af_open_if(b, is_column, 0, NULL);
    reduce_nest(b, &column);
    af_close_loop(b, &once);
    once = af_open_if(b, af_op1(b, AF_NOT, is_column), 0, NULL);
    reduce_nest(b, nest);
    af_close_loop(b, &once);
}
