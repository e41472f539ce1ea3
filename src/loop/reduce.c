/* reduce.c - the loops of reductions.
 *
 * If the innermost axis is reduced, each lane keeps a total of its own. Floats are added in short blocks, and
 * the blocks' sums with their rounding errors, which is more accurate than NumPy's pairwise order. If the
 * innermost axis is kept, rows are added to the target one after another, exactly as NumPy adds them.
 * Neither order depends on the number of threads. */
#include "cuda/gpu.h"
#include "loop/nest.h"

enum {
    BLOCK = 256,
    MOST_ABREAST = 2 * AF_ROWS_ABREAST, /* for a bare product */
    LIGHT = 6,                          /* the cost of a body that is worth writing out so often */
};

/* The running values of some reductions. A complex one has two parts, and each may have its lost digits too.
 */
typedef struct {
    uint32_t parts, n;
    AfNode *at[2 * MOST_ABREAST];
} Total;

/* The points at which they have come to. */
typedef struct {
    uint32_t n;
    AfTile at[MOST_ABREAST];
} Points;

static AfType type_of(const AfNest *nest)
{
    return nest->streams[0].type;
}

static bool is_float_sum(const AfNest *nest)
{
    return nest->combine == AF_ADD && af_is_inexact(type_of(nest));
}

/* In another order, these could overflow on the way to a product that does not. */
static bool is_float_product(const AfNest *nest)
{
    return nest->combine == AF_MUL && af_is_inexact(type_of(nest));
}

static Total empty_total(AfBuilder *b, const AfNest *nest, uint32_t count, bool is_compensated)
{
    Total total = {.parts = count << af_is_complex(type_of(nest))};
    while (total.n < total.parts << is_compensated)
        total.at[total.n++] = af_identity(b, nest->combine, af_part_type(type_of(nest)));
    return total;
}

static void absorb(AfBuilder *b, const AfNest *nest, AfNode **parts, AfNode *element)
{
    for (uint32_t i = 0; i <= af_is_complex(element->type); i++)
        parts[i] = af_combine_elements(b, nest, parts[i], af_op1(b, i ? AF_IMAG : AF_REAL, element));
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

static AfNode *value_of(AfBuilder *b, const AfNest *nest, const Total *total, uint32_t k)
{
    return af_is_complex(type_of(nest)) ? af_op2(b, AF_COMPLEX, total->at[0], total->at[1]) : total->at[k];
}

static uint32_t rows_abreast(const AfNest *nest)
{
    int64_t cost = af_body_cost(nest->body);
    if (cost > LIGHT || nest->is_rare || nest->is_on_grid || af_is_complex(type_of(nest)))
        return 1;
    return cost <= 1 && nest->combine == AF_FMA ? MOST_ABREAST : AF_ROWS_ABREAST;
}

/* --- The innermost axis is reduced --- */

static Points step_all(AfBuilder *b, Points points, uint32_t axis, AfNode *index)
{
    for (uint32_t k = 0; k < points.n; k++)
        points.at[k] = af_step(b, &points.at[k], axis, index);
    return points;
}

static void absorb_run(AfBuilder *b, Points points, AfNode *start, AfNode *stop, Total *total)
{
    const AfNest *nest = points.at->nest;
    AfLoop lanes =
        af_open_loop(b, is_float_product(nest) ? AF_FOR : AF_VECTOR, start, stop, total->n, total->at);
    points = step_all(b, points, nest->rank - 1, lanes.index);
    af_prefetch_if_busy(b, points.at);
    for (uint32_t k = 0; k < points.n; k++)
        absorb(b, nest, total->at + k, af_elements(b, &points.at[k])[0]);
    af_close_loop(b, &lanes);
}

/* Each block runs down a number of rows, if that is given. */
static void absorb_blocks(AfBuilder *b, Points points, AfNode *rows, Total *total)
{
    const AfNest *nest = points.at->nest;
    AfNode *length = nest->extents[nest->rank - 1];
    AfNode *count = af_op2k(b, AF_FLOORDIV, af_op2k(b, AF_ADD, length, BLOCK - 1), BLOCK);
    AfLoop blocks = af_open_loop(b, AF_FOR, af_i64(b, 0), count, total->n, total->at), down;
    AfNode *first = af_op2k(b, AF_MUL, blocks.index, BLOCK);
    Total block = empty_total(b, nest, points.n, false);
    if (rows) {
        down = af_open_loop(b, AF_FOR, af_i64(b, 0), rows, block.n, block.at);
        points = step_all(b, points, nest->rank - 2, down.index);
    }
    absorb_run(b, points, first, af_op2(b, AF_MIN, af_op2k(b, AF_ADD, first, BLOCK), length), &block);
    if (rows)
        af_close_loop(b, &down);
    if (rows) {
        absorb_exactly(b, nest, total, &block);
    } else {
        /* The sum of a short row should not have to wait for corrections that are known to be 0. */
        Total before = *total;
        memcpy(total->at, block.at, block.n * sizeof(AfNode *));
        AfLoop later = af_open_if(b, af_op2k(b, AF_NE, blocks.index, 0), total->n, total->at);
        *total = before;
        absorb_exactly(b, nest, total, &block);
        af_close_loop(b, &later);
    }
    af_close_loop(b, &blocks);
}

/* Short rows share a block. */
static void absorb_rows(AfBuilder *b, Points points, Total *total)
{
    enum { SHORT = 16, LOG_ROWS = 3 };
    const AfNest *nest = points.at->nest;
    AfNode *extent = nest->extents[nest->rank - 2], *zero = af_i64(b, 0);
    AfNode *shift =
        af_select(b, af_op2k(b, AF_LE, nest->extents[nest->rank - 1], SHORT), af_i64(b, LOG_ROWS), zero);
    AfNode *count = af_op2k(b, AF_ADD, af_op2(b, AF_SHR, af_op2k(b, AF_SUB, extent, 1), shift), 1);
    AfLoop loop = af_open_loop(b, AF_FOR, zero, count, total->n, total->at);
    AfNode *first = af_op2(b, AF_SHL, loop.index, shift);
    AfNode *rows =
        af_op2(b, AF_MIN, af_op2(b, AF_SUB, extent, first), af_op2(b, AF_SHL, af_i64(b, 1), shift));
    absorb_blocks(b, step_all(b, points, nest->rank - 2, first), rows, total);
    af_close_loop(b, &loop);
}

static void absorb_from(AfBuilder *b, Points points, uint32_t axis, Total *total)
{
    const AfNest *nest = points.at->nest;
    if (axis + 2 == nest->rank && is_float_sum(nest)) {
        absorb_rows(b, points, total);
    } else if (axis + 1 < nest->rank) {
        AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0), nest->extents[axis], total->n, total->at);
        absorb_from(b, step_all(b, points, axis, loop.index), axis + 1, total);
        af_close_loop(b, &loop);
    } else if (is_float_sum(nest)) {
        absorb_blocks(b, points, NULL, total);
    } else {
        absorb_run(b, points, af_i64(b, 0), nest->extents[axis], total);
    }
}

static Total reduce_in_lanes(AfBuilder *b, Points points, uint32_t axis)
{
    const AfNest *nest = points.at->nest;
    AfNode *prim = af_i64(b, nest->combine == AF_FMA ? AF_ADD : nest->combine);
    Total total = empty_total(b, nest, points.n, is_float_sum(nest));
    absorb_from(b, points, axis, &total);
    if (is_float_sum(nest)) {
        AfNode *is_long = axis + 1 < nest->rank ? af_bool(b, true)
                                                : af_op2(b, AF_LT, af_i64(b, BLOCK), nest->extents[axis]);
        AfLoop once = af_open_if(b, is_long, total.parts, total.at);
        settle(b, &total);
        af_close_loop(b, &once);
    }
    for (uint32_t i = 0; i < total.parts && !is_float_product(nest); i++)
        total.at[i] = af_emit(b, AF_ACROSS, total.at[i]->type, AF_NODES(total.at[i], prim, nest->site));
    return total;
}

static void reduce_points(AfBuilder *b, Points points)
{
    const AfNest *nest = points.at->nest;
    Total total = reduce_in_lanes(b, points, (uint32_t)__builtin_ctz(nest->ordered));
    for (uint32_t k = 0; k < points.n; k++)
        af_store_element(b, &points.at[k], value_of(b, nest, &total, k));
}

/* Whether the rows along an axis have a source in common, which is then read once for several of them. */
static bool rows_share(const AfNest *nest, uint32_t axis)
{
    for (uint32_t i = 1; i < nest->nstreams && rows_abreast(nest) > 1; i++)
        if (af_equals(nest->streams[i].strides[axis], 0) &&
            !af_equals(nest->streams[i].strides[nest->rank - 1], 0))
            return true;
    return false;
}

/* --- The innermost axis is kept --- */

/* Some rows that are added to the target together, with the total in a register meanwhile. */
typedef struct {
    AfNode *start, *stop, *is_first;
} Rows;

/* A thread that has only a part of each row leaves gaps, which the processor does not see across. */
static void prefetch_rows(AfBuilder *b, const AfTile *point)
{
    enum { AHEAD = 2 * MOST_ABREAST };
    const AfNest *nest = point->nest;
    for (uint32_t i = 1; i < nest->nstreams; i++) {
        const AfStream *s = &nest->streams[i];
        AfNode *bytes = af_i64(b, af_types[s->type].bytes), *stride = s->strides[nest->rank - 2];
        if (s->data->type == AF_PTR && stride->kind != AF_CONST && s->strides[nest->rank - 1] == bytes)
            af_emit(b, AF_PREFETCH, AF_VOID,
                    AF_NODES(af_offset(b, point->addresses[i], af_i64(b, AHEAD), stride), bytes));
    }
}

static void add_rows(AfBuilder *b, Points points, Rows rows)
{
    const AfNest *nest = points.at->nest;
    AfNode *totals[MOST_ABREAST], *start = rows.start;
    for (uint32_t i = 0; i < points.n; i++)
        totals[i] = af_select(b, rows.is_first, af_identity(b, nest->combine, type_of(nest)),
                              af_load_element(b, &points.at[i]));
    for (int64_t abreast = points.n > 1 ? 1 : rows_abreast(nest); abreast; abreast = abreast > 1) {
        AfNode *count = af_op2k(b, AF_FLOORDIV, af_op2(b, AF_SUB, rows.stop, start), abreast);
        AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0), count, points.n, totals);
        AfNode *first = af_op2(b, AF_ADD, start, af_op2k(b, AF_MUL, loop.index, abreast));
        for (int64_t k = 0; k < abreast; k++) {
            Points row = step_all(b, points, nest->rank - 2, af_op2k(b, AF_ADD, first, k));
            for (uint32_t i = 0; i < points.n; i++)
                totals[i] = af_combine_elements(b, nest, totals[i], af_elements(b, &row.at[i])[0]);
            if (abreast > 1 && nest->combine != AF_FMA)
                prefetch_rows(b, row.at);
        }
        af_close_loop(b, &loop);
        start = af_op2(b, AF_ADD, start, af_op2k(b, AF_MUL, count, abreast));
    }
    for (uint32_t i = 0; i < points.n; i++)
        af_store_element(b, &points.at[i], totals[i]);
}

/* Each loop runs at least once, as even a reduction of nothing has to fill its target. */
static void add_all_rows(AfBuilder *b, Points points, uint32_t axis, AfNode *is_first, AfNode *is_empty)
{
    enum {
        NARROW = 512,
        FEW_ROWS = MOST_ABREAST,
        MANY_ROWS = 64
    }; /* long rows are each a stream for the prefetcher */
    const AfNest *nest = points.at->nest;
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
        Rows rows = {af_op2(b, AF_SHL, loop.index, step), stop, is_first};
        AfLoop lanes = af_open_loop(b, AF_VECTOR, zero, nest->extents[axis + 1], 0, NULL);
        add_rows(b, step_all(b, points, axis + 1, lanes.index), rows);
        af_close_loop(b, &lanes);
    } else {
        add_all_rows(b, step_all(b, points, axis, loop.index), axis + 1, is_first, is_empty);
    }
    af_close_loop(b, &loop);
}

/* --- Whole reductions --- */

static bool reduces_innermost(const AfNest *nest)
{
    return af_is_ordered(nest, nest->rank - 1);
}

static void reduce_together(AfBuilder *b, Points points)
{
    const AfNest *nest = points.at->nest;
    if (reduces_innermost(nest))
        reduce_points(b, points);
    else
        add_all_rows(b, points, (uint32_t)__builtin_ctz(nest->ordered), af_bool(b, true), af_bool(b, false));
}

static void reduce_at(AfBuilder *b, const AfTile *tile, void *Py_UNUSED(data))
{
    reduce_together(b, (Points){1, {*tile}});
}

/* Where too few rows are left, the last is done several times. */
static void reduce_abreast(AfBuilder *b, const AfTile *tile, void *Py_UNUSED(data))
{
    const AfNest *nest = tile->nest;
    uint32_t axis = (uint32_t)__builtin_ctz(nest->ordered) - 1;
    AfNode *last = af_op2k(b, AF_SUB, nest->extents[axis], 1);
    Points points = {.n = reduces_innermost(nest) ? rows_abreast(nest) : AF_ROWS_ABREAST};
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0),
                               af_op2k(b, AF_ADD, af_op2k(b, AF_FLOORDIV, last, points.n), 1), 0, NULL);
    for (uint32_t k = 0; k < points.n; k++)
        points.at[k] =
            af_step(b, tile, axis,
                    af_op2(b, AF_MIN, af_op2k(b, AF_ADD, af_op2k(b, AF_MUL, loop.index, points.n), k), last));
    reduce_together(b, points);
    af_close_loop(b, &loop);
}

static AfStream new_totals(AfBuilder *b, AfType type, AfNode *count, bool is_zeroed)
{
    AfNode *bytes = af_op2k(b, AF_MUL, count, af_types[type].bytes);
    AfNode *owner =
        af_emit(b, AF_ALLOCATE, AF_REF,
                AF_NODES(bytes, af_bool(b, is_zeroed), af_i64(b, 0), af_i64(b, AF_SITE_NO_MEMORY)));
    AfView all = {AF_VIEW, owner, af_emit(b, AF_DATA, AF_PTR, 1, &owner), af_i64(b, af_types[type].bytes), 1,
                  {count}, {0}};
    all.strides[0] = all.item_bytes;
    return (AfStream){owner, all.data, type, .table = af_emit_view(b, &all)};
}

/* Room for a result from each tile. A GPU cannot reach the stack. */
static AfNode *make_partials(AfBuilder *b, AfNest *nest)
{
    AfStream *target = nest->streams;
    if (!nest->is_on_grid) {
        target->owner = af_integer(b->module, AF_REF, 0);
        return af_emit(b, AF_SCRATCH, AF_PTR,
                       AF_NODES(af_i64(b, (int64_t)af_types[target->type].bytes * AF_MAX_TILES)));
    }
    AfStream partials = new_totals(b, target->type, af_i64(b, AF_MAX_GRID_TILES), false);
    target->owner = partials.owner;
    target->table = partials.table;
    return partials.data;
}

/* With no axis kept, each tile leaves a partial result. If there are several, they are reduced in their turn.
 */
static void reduce_to_scalar(AfBuilder *b, AfNest *nest)
{
    AfStream target = nest->streams[0];
    AfNode *bytes = af_i64(b, af_types[target.type].bytes), *partials = make_partials(b, nest);
    AfNode *owner = nest->streams->owner, *finder = af_prepare_search(b, nest);
    AfTile tile = af_open_tile(b, nest, is_float_product(nest) ? 0 : af_every_axis(nest), NULL);
    af_coalesce(b, &tile, nest->rank - 1);
    Total own = finder ? (Total){1, 1, {af_search_tile(b, &tile, finder)}}
                       : reduce_in_lanes(b, (Points){1, {tile}}, 0);
    AfNode *partial = value_of(b, nest, &own, 0);
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(owner, af_offset(b, partials, tile.number, bytes), partial));
    AfNode *count = af_close_tile(b, &tile, AF_I64);

    Total total = empty_total(b, nest, 1, is_float_sum(nest)), one = empty_total(b, nest, 1, false);
    partial = af_emit(b, AF_LOAD, target.type, AF_NODES(owner, partials));
    for (uint32_t i = 0; i < one.parts; i++)
        total.at[i] = af_op1(b, i ? AF_IMAG : AF_REAL, partial);
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 1), count, total.n, total.at);
    partial = af_emit(b, AF_LOAD, target.type, AF_NODES(owner, af_offset(b, partials, loop.index, bytes)));
    for (uint32_t i = 0; i < one.parts; i++)
        one.at[i] = af_op1(b, i ? AF_IMAG : AF_REAL, partial);
    if (is_float_sum(nest))
        absorb_exactly(b, nest, &total, &one);
    else
        absorb(b, nest, total.at, partial);
    af_close_loop(b, &loop);
    if (nest->is_on_grid)
        af_emit(b, AF_RELEASE, AF_VOID, 1, &owner);
    settle(b, &total);
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(target.owner, target.data, value_of(b, nest, &total, 0)));
}

static void reduce_nest(AfBuilder *b, AfNest *nest);

/* Enough to keep a GPU's threads busy, however few the columns. */
static AfNode *count_parts_on_grid(AfBuilder *b, const AfNest *nest)
{
    enum { THREADS = 1 << 18, LEAST_ROWS = 32, MOST_PARTS = 512 };
    AfNode *parts = af_op2(b, AF_MIN, af_op2(b, AF_FLOORDIV, af_i64(b, THREADS), nest->extents[1]),
                           af_op2k(b, AF_FLOORDIV, nest->extents[0], LEAST_ROWS));
    return af_op2k(b, AF_MAX, af_op2k(b, AF_MIN, parts, MOST_PARTS), 1);
}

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
    AfNode *parts = (nest->is_on_grid ? count_parts_on_grid : count_parts)(b, nest);
    AfNode *item = af_i64(b, af_types[type].bytes), *row = af_op2(b, AF_MUL, nest->extents[1], item);
    /* The queue comes back to a part for each strip, so there the totals start at zero. */
    AfStream totals = new_totals(b, type, af_op2(b, AF_MUL, nest->extents[1], parts), !nest->is_on_grid);
    AfStream rows = {totals.owner, totals.data, type, {row, item}, NULL};
    AfBuilder body = af_nest(b, "element");
    af_emit(&body, AF_RETURN, AF_VOID, AF_NODES(af_add_param(body.graph, type, b->loc)));
    AfNest last = *nest;
    last.extents[0] = parts;
    last.streams = (AfStream[]){nest->streams[0], rows};
    last.nstreams = 2;
    last.body = body.graph;

    totals.strides[0] = af_i64(b, 0);
    totals.strides[1] = item;
    nest->streams[0] = totals;
    AfTile tile = af_open_tile(b, nest, nest->is_on_grid ? af_every_axis(nest) : 1, parts);
    tile.addresses[0] = af_offset(b, tile.addresses[0], tile.number, row);
    add_all_rows(b, (Points){1, {tile}}, 0, af_bool(b, nest->is_on_grid), af_bool(b, false));
    af_close_tile(b, &tile, AF_VOID);
    reduce_nest(b, &last);
    af_emit(b, AF_RELEASE, AF_VOID, 1, &totals.owner);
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
    uint32_t kept = (uint32_t)__builtin_ctz(nest->ordered);
    if (kept && rows_share(nest, kept - 1))
        af_each_point(b, &tile, 0, kept - 1, reduce_abreast, NULL);
    else
        af_each_point(b, &tile, 0, kept, reduce_at, NULL);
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
    if (is_tall && (nest->combine == AF_FMA || (nest->is_on_grid && !is_float_product(nest)))) {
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
    column.is_rare = true;
    AfLoop once = af_open_if(b, is_column, 0, NULL);
    reduce_nest(b, &column);
    af_close_loop(b, &once);
    once = af_open_if(b, af_op1(b, AF_NOT, is_column), 0, NULL);
    reduce_nest(b, nest);
    af_close_loop(b, &once);
}
