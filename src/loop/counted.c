/* counted.c - emits the counted loops of a region, each in the order that has been chosen for it. A loop
 * keeps in *cells* the elements that it stores to all along, and its lanes keep shares of its totals. */
#include "loop/structure.h"

/* --- Addresses --- */

static AfNode *address_at(const AfStructurer *s, const AfAccess *a, AfNode *const counts[])
{
    AfNode *address = a->root;
    AF_EACH (step, a->steps) {
        address = af_offset(s->b, address, step.index.low, step.stride);
        for (uint32_t depth = 0; depth < AF_MOST_LEVELS; depth++)
            if (step.index.slopes[depth])
                address = af_offset_in_lanes(s, address, counts[depth],
                                             af_op2(s->b, AF_MUL, step.index.slopes[depth], step.stride));
    }
    return address;
}

AfNode *af_load_at(AfStructurer *s, const AfAccess *a, AfNode *const counts[])
{
    s->b->loc = a->node->loc;
    return af_emit(s->b, AF_LOAD, af_accessed_type(a->node),
                   AF_NODES(a->node->in[0], address_at(s, a, counts)));
}

void af_store_at(AfStructurer *s, const AfAccess *a, AfNode *const counts[], AfNode *value)
{
    s->b->loc = a->node->loc;
    AfNode *store =
        af_emit(s->b, AF_STORE, AF_VOID, AF_NODES(a->node->in[0], address_at(s, a, counts), value));
    AF_PUSH(s->r->module->cx, s->stores, store);
}

/* --- Loops --- */

AfLoop af_open_level(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop, AfNodes carried)
{
    AfLoop loop =
        af_open_loop(s->b, level->is_vector ? AF_VECTOR : AF_FOR, start, stop, carried.n, carried.at);
    s->lane = level->is_vector ? loop.index : s->lane;
    return loop;
}

typedef AF_VECTOR(const AfAccess *) Cells;

/* Gives a cell to each element that a loop stores to all along. In a vector loop, it would be the lanes' to
 * share. */
static Cells find_cells(AfRegion *r, const AfLevel *level)
{
    Cells cells = {0};
    AfAccess *end = r->accesses.at + r->accesses.n;
    for (const AfAccess *store = r->accesses.at; store < end && !level->is_vector; store++) {
        const AfGraph *g = store->node->graph;
        bool is_own = level == r->sunk ? af_holds(r, level, g) : r->level_of[g->id] == level;
        if (store->node->prim != AF_STORE || store->cell || !is_own || !af_may_keep(r, store, level))
            continue;
        AF_PUSH(r->module->cx, cells, store);
        for (AfAccess *a = r->accesses.at; a < end; a++)
            a->cell = a->root == store->root && af_holds(r, level, a->node->graph) ? store : a->cell;
    }
    return cells;
}

void af_emit_steps(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop, AfNodes carried)
{
    AfContext *cx = s->r->module->cx;
    uint32_t since = s->changes.n;
    Cells cells = find_cells(s->r, level);
    AfNode *counts[AF_MOST_LEVELS] = {0};
    AfNodes all = {0};
    AF_EACH (value, carried)
        AF_PUSH(cx, all, value);
    AF_EACH (cell, cells) {
        for (const AfLevel *around = s->r->level_of[cell->node->graph->id]; around; around = around->outer)
            counts[around->depth] = get(s, VALUE, around->count);
        AF_PUSH(cx, all, af_load_at(s, cell, counts));
    }
    AfLoop loop = af_open_level(s, level, start, stop, all);
    AF_EACH (cell, cells)
        put(s, CELL, cell->node, all.at[carried.n + cell_index]);
    af_emit_iteration(s, level, loop.index, all.at);
    AF_EACH (t, level->totals) {
        if (level->is_vector && t.is_ordered) {
            af_emit(s->b, AF_ADD_LANES, AF_VOID, AF_NODES(get(s, CELL, t.param), all.at[t_index]));
            all.at[t_index] = carried.at[t_index];
        }
    }
    AF_EACH (cell, cells)
        all.at[carried.n + cell_index] = take(s, CELL, cell->node);
    af_close_scope(s, &loop, since, NULL);
    s->changes.n = since;
    for (uint32_t i = 0; i < carried.n; i++)
        carried.at[i] = all.at[i];
    AF_EACH (cell, cells) {
        AfLoop has_run = af_open_if(s->b, af_op2(s->b, AF_LT, start, stop), 0, NULL);
        af_store_at(s, cell, counts, all.at[carried.n + cell_index]);
        af_close_loop(s->b, &has_run);
    }
}

/* Runs the iterations up to the pivot, and then the rest. */
static void emit_around_pivot(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop)
{
    AfBuilder *b = s->b;
    AfNode *pivot = level->pivot.low;
    for (const AfLevel *outer = level->outer; outer; outer = outer->outer)
        if (level->pivot.slopes[outer->depth])
            pivot = af_op2(b, AF_ADD, pivot,
                           af_op2(b, AF_MUL, level->pivot.slopes[outer->depth], get(s, VALUE, outer->count)));
    AfNode *is_met = af_op2(b, AF_AND, af_op2(b, AF_LE, start, pivot), af_op2(b, AF_LT, pivot, stop));
    AfNode *middle = af_select(b, is_met, af_op2k(b, AF_ADD, pivot, 1), start);
    AfLoop parts =
        af_open_loop(b, AF_FOR, af_cast(b, af_op1(b, AF_NOT, is_met), AF_I64), af_i64(b, 2), 0, NULL);
    AfNode *is_first = af_op2k(b, AF_EQ, parts.index, 0);
    start = af_select(b, is_first, start, middle);
    stop = af_select(b, is_first, middle, stop);
    af_emit_steps(s, level, start, stop, (AfNodes){0});
    af_close_loop(b, &parts);
}

/* Emits a counted loop in whichever order has been chosen for it. */
static void emit_scheduled(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop,
                           AfNodes carried)
{
    uint32_t since = s->changes.n;
    if (get(s, OPENED, level->count)) {
        af_emit_iteration(s, level, get(s, OPENED, level->count), NULL);
    } else if (level == s->r->sunk) {
        af_emit_strips(s, start, stop);
    } else if (s->r->tables.n && level->outer) {
        af_emit_wavefront(s);
        s->changes.n = since;
    } else if (level->is_vector && level->pivot.low) {
        emit_around_pivot(s, level, start, stop);
    } else {
        af_emit_steps(s, level, start, stop, carried);
    }
}

/* An ordered total is added up in scratch space, which its cell points to. */
static AfNode *begin_lanes(AfStructurer *s, const AfTotal *t, AfNode *so_far)
{
    AfBuilder *b = s->b;
    if (t->is_ordered) {
        put(s, CELL, t->param, af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(b, sizeof(double)))));
        af_emit(b, AF_STORE, AF_VOID,
                AF_NODES(af_integer(b->module, AF_REF, 0), get(s, CELL, t->param), so_far));
    }
    return af_begin_share(b, t, so_far);
}

/* No watch sees the sum of an ordered total, so that has to show that it has had no error. */
static AfNode *end_lanes(AfStructurer *s, const AfTotal *t, AfNode *so_far, AfNode *share)
{
    AfBuilder *b = s->b;
    if (t->is_ordered) {
        AfNode *sum = af_emit(b, AF_LOAD, so_far->type,
                              AF_NODES(af_integer(b->module, AF_REF, 0), take(s, CELL, t->param)));
        af_give_up_unless(s, af_op1(b, AF_ISFINITE, sum));
        return sum;
    }
    AfNode *own = af_end_share(b, t, so_far, share);
    af_give_up_unless(s, af_share_holds(b, t, so_far, own, LANE_BITS));
    own = af_emit(b, AF_ACROSS, own->type, AF_NODES(own, af_i64(b, t->prim), af_i64(b, AF_SITE_NONE)));
    so_far = af_add_shares(b, t, so_far, own);
    af_give_up_unless(s, af_is_small(b, t, so_far, TILE_BITS));
    return so_far;
}

void af_emit_counted(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop, AfNodes carried)
{
    if (!level->is_vector) {
        emit_scheduled(s, level, start, stop, carried);
        return;
    }
    AfNodes shares = {0};
    AF_EACH (t, level->totals)
        AF_PUSH(s->r->module->cx, shares, begin_lanes(s, &t, carried.at[t_index]));
    s->is_in_lanes = true;
    emit_scheduled(s, level, start, stop, shares);
    s->is_in_lanes = false;
    AF_EACH (t, level->totals)
        carried.at[t_index] = end_lanes(s, &t, carried.at[t_index], shares.at[t_index]);
}
