/* parallelise.c - puts an attempt in front of the outermost loop of each nest that threads or
 * lanes can speed up. See region.h. */
#include "loop/loop.h"
#include "loop/region.h"

enum {
    MOST_KERNELS = 24,     /* in a function, for the sake of compile time */
    LEAST_OF_LEAF = 24,    /* iterations of a loop with no other in it, below which no attempt pays */
    LEAST_OF_NEST = 8,     /* if it is known to have fewer, the loops inside had better be attempted */
    TOTAL_BITS = 61,       /* which leave room for the shares of a chunk */
    LEAST_FOR_THREADS = 8, /* the cost of an iteration that is worth a kernel with no lanes */
};

static const char NEEDS_VALUE[] = "an iteration needs a value from the one before (a sum of floats counts, "
                                  "but for `prange` and `fastmath`)";
static const char TOUCHES[] =
    "an iteration may touch an element that another writes (`prange` promises that none does)";

typedef struct {
    AfRegion r;
    AfLevel *top;
    AfBuilder head;
    AfNodes state;               /* a parameter for each of the loop's own */
    AfNode *count, *cost, *left; /* the cost is 0 until a chunk has been timed */
    AfNode *is_shared;           /* whether the iterations that threads would share are independent */
    AfNode *tiles;               /* where their number goes, and after it their shares of each total */
    bool is_for_brief_loops;     /* long inner ones are left to attempts of their own */
} Attempt;

static void jump_to_attempt(const Attempt *a, AfBuilder *b, AfNode *const state[], AfNode *cost)
{
    af_jump(b, a->head.graph, a->state.n, state);
    af_add_argument(b->graph, cost);
}

/* Repeats the poll at the loop's head, for other parameters. */
static void poll(const Attempt *a, AfBuilder *b, AfNodes state)
{
    AfContext *cx = b->module->cx;
    AfMap copies = {0};
    AF_EACH (param, a->top->head->params)
        af_map_add(cx, &copies, param->id, state.at[param_index]);
    for (const AfNode *n = a->top->head->first; n != a->top->head->last; n = n->next) {
        AfNode **in = AF_NEW(cx, AfNode *, n->nin);
        for (uint32_t i = 0; i < n->nin; i++)
            in[i] = af_map_get(&copies, n->in[i]->id) ? af_map_get(&copies, n->in[i]->id) : n->in[i];
        af_map_add(cx, &copies, n->id, af_emit(b, n->prim, n->type, n->nin, in));
    }
}

static AfNode *place_of_share(const Attempt *a, AfBuilder *b, uint32_t total, AfNode *tile)
{
    return af_offset(b, a->tiles, af_op2k(b, AF_ADD, tile, 1 + (int64_t)total * AF_MAX_TILES), af_i64(b, 8));
}

static bool shares_inner_loop(const Attempt *a)
{
    return a->r.shared && a->r.shared != a->top;
}

static void emit_tile(Attempt *a, AfBuilder *b, AfNode *run)
{
    AfNode *nobody = af_integer(b->module, AF_REF, 0), *number = af_add_param(b->graph, AF_I64, b->loc);
    AfNode *start = af_add_param(b->graph, AF_I64, b->loc), *stop = af_add_param(b->graph, AF_I64, b->loc);
    AfNodes totals = {0};
    AF_EACH (param, a->state)
        if (param != a->count)
            AF_PUSH(b->module->cx, totals, param);
    AfNode *share[] = {start, stop}, *bounds[] = {a->count, af_op2(b, AF_ADD, a->count, run)};
    for (int i = 0; i < 2 && !shares_inner_loop(a); i++)
        bounds[i] = af_op2(b, AF_ADD, a->count, share[i]);
    af_emit_region(&a->r, b, bounds, share, totals);
    AF_EACH (total, totals)
        af_emit(b, AF_STORE, AF_VOID, AF_NODES(nobody, place_of_share(a, b, total_index, number), total));
    if (totals.n) {
        AfNode *tiles = af_op2k(b, AF_ADD, number, 1);
        af_emit(b, AF_STORE_IF, AF_VOID, AF_NODES(nobody, a->tiles, tiles, af_op2(b, AF_EQ, stop, run)));
    }
    af_emit(b, AF_RETURN, AF_VOID, 0, NULL);
}

static AfNode *add_up(const Attempt *a, AfBuilder *b, uint32_t k, AfNode *so_far)
{
    const AfTotal *t = &a->top->totals.at[k];
    AfNode *nobody = af_integer(b->module, AF_REF, 0);
    AfNode *sum = af_emit(b, AF_LOAD, so_far->type, AF_NODES(nobody, place_of_share(a, b, k, af_i64(b, 0))));
    if (t->is_ordered)
        return sum;
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 1),
                               af_emit(b, AF_LOAD, AF_I64, AF_NODES(nobody, a->tiles)), 1, &sum);
    AfNode *share = af_emit(b, AF_LOAD, sum->type, AF_NODES(nobody, place_of_share(a, b, k, loop.index)));
    sum = af_op2(b, t->prim, sum, share);
    af_close_loop(b, &loop);
    return af_add_shares(b, t, so_far, sum);
}

/* Goes on after a chunk. Where the order of a sum depends on the chunks, they must not depend on the clock.
 */
static void go_on(const Attempt *a, AfBuilder *b, AfNode *run, AfNode *cost, AfNode *measured)
{
    AfNodes state = {0};
    uint32_t total = 0;
    AF_EACH (param, a->state) {
        AF_PUSH(b->module->cx, state,
                param == a->count ? af_op2(b, AF_ADD, param, run) : add_up(a, b, total++, param));
        measured = af_is_inexact(param->type) && a->r.shared ? cost : measured;
    }
    poll(a, b, state);
    jump_to_attempt(a, b, state.at, measured);
}

/* The iterations that a tile should have a multiple of. */
static int64_t grain_of(const AfRegion *r, const AfLevel *level)
{
    enum { VECTORS = 16, ROW = 64, LONG_ROW = 128 };
    if (!level->is_vector)
        return 1;
    return level == r->sunk ? LONG_ROW : af_is_innermost(r, level) ? ROW : VECTORS;
}

/* Spreads the cost of so many iterations, or its negative, over another number of them. */
static AfNode *spread(AfBuilder *b, AfNode *cost, AfNode *from, AfNode *to)
{
    if (from == to)
        return cost;
    AfNode *ratio = af_op2(b, AF_DIV, af_cast(b, from, AF_F64), af_cast(b, to, AF_F64));
    AfNode *size = af_op2(b, AF_MUL, af_cast(b, af_op1(b, AF_ABS, cost), AF_F64), ratio);
    size = af_cast(b, af_op2(b, AF_MIN, af_op1(b, AF_CEIL, size), af_number(b, AF_F64, 0x1p60)), AF_I64);
    return af_select(b, af_op2k(b, AF_LT, cost, 0), af_op1(b, AF_NEG, size), size);
}

/* Returns what the runtime does, or NULL if it could not be told all that the kernel touches. */
static AfNode *launch(Attempt *a, AfBuilder *b, AfNode *cost, AfNode *run)
{
    AfContext *cx = b->module->cx;
    AfBuilder tile = af_nest(b, "tile");
    AfNode *bytes = af_i64(b, 8 * (1 + (int64_t)a->top->totals.n * AF_MAX_TILES));
    a->tiles = af_emit(b, AF_SCRATCH, AF_PTR, 1, &bytes);
    emit_tile(a, &tile, run);
    const AfLevel *shared = a->r.shared;
    AfNode *extent = shares_inner_loop(a) ? af_fixed(&a->r, shared->length) : run;
    cost = spread(b, cost, run, extent);
    AfNode *head[] = {tile.graph->self, af_i64(b, shared ? grain_of(&a->r, shared) : 0), af_i64(b, 0),
                      af_select(b, a->is_shared, cost, af_op1(b, AF_NEG, cost)),
                      af_emit(b, AF_PACK, AF_BUNDLE, 1, &extent)};
    AfNodes operands = {0};
    for (size_t i = 0; i < AF_COUNT(head); i++)
        AF_PUSH(cx, operands, head[i]);
    a->top->last = af_exactly(af_op2k(&a->r.ahead, AF_SUB, af_op2(&a->r.ahead, AF_ADD, a->count, run), 1));
    if (!af_list_uses(&a->r, &operands))
        return NULL;
    return spread(b, af_emit(b, AF_ATTEMPT, AF_I64, operands.n, operands.at), extent, run);
}

/* Whether to begin depends on a guess alone, and not on the clock, as the kernel's `exp` is not libm's. */
static bool emit_attempt(Attempt *a, bool has_lanes)
{
    enum { LEAST_WITH_LANES = 100, LEAST_WITHOUT = 8000 }; /* nanoseconds */
    AfRegion *r = &a->r;
    AfBuilder *b = &r->ahead, serial = af_nest(&a->head, "serial");
    AfNode *has_begun = af_op2k(&a->head, AF_NE, a->cost, 0), *guess = af_estimate_cost(r, a->top, NULL);
    AfNode *work = af_op2(b, AF_MUL, guess, af_cast(b, a->left, AF_F64));
    AfNode *pays =
        af_op2(b, AF_LT, af_number(b, AF_F64, 64 * (has_lanes ? LEAST_WITH_LANES : LEAST_WITHOUT)), work);
    AF_EACH (level, r->levels)
        pays = af_op2(b, AF_OR, pays, af_bool(b, level->breaks || !level->length));
    if (a->is_for_brief_loops)
        af_require(r, af_op2(b, AF_LT, guess, af_number(b, AF_F64, 64 * LEAST_WITHOUT)));
    guess = af_cast(b, af_op2(b, AF_MIN, guess, af_number(b, AF_F64, 0x1p50)), AF_I64);
    AfNode *cost = af_select(b, has_begun, a->cost, guess);
    AfNode *run = af_emit(b, AF_CHUNK, AF_I64, AF_NODES(cost, a->left, af_i64(b, grain_of(r, a->top))));

    AfBuilder launcher = af_nest(b, "launch"), next = af_nest(&launcher, "next");
    AfNode *result = launch(a, &launcher, cost, run);
    if (!result || af_equals(r->is_safe, false))
        return false;
    AfBuilder undone = af_nest(&launcher, "undone"), retry = af_nest(&undone, "retry");
    af_branch(&launcher, af_op2(&launcher, AF_LT, af_i64(b, 0), result), next.graph, undone.graph);
    go_on(a, &next, run, cost, result);
    af_branch(&undone, af_op2k(&undone, AF_NE, result, 0), retry.graph, serial.graph);
    poll(a, &retry, a->state);
    jump_to_attempt(a, &retry, a->state.at, af_op1(&retry, AF_NEG, result));
    af_require(r, af_op2(b, AF_AND, af_op2(b, AF_OR, has_begun, pays), af_op2k(b, AF_NE, run, 0)));
    af_branch(b, r->is_safe, launcher.graph, serial.graph);
    AfNode *least = af_i64(b, r->levels.n > 1 ? 1 + a->top->is_vector : LEAST_OF_LEAF);
    least = af_select(&a->head, has_begun, af_i64(b, 1), least);
    af_branch(&a->head, af_op2(&a->head, AF_LE, least, a->left), b->graph, serial.graph);
    af_jump(&serial, a->top->head, a->state.n, a->state.at);
    return true;
}

static const char *why_in_order(const Attempt *a)
{
    return af_count_ordered(a->top) ? NEEDS_VALUE : TOUCHES;
}

/* Whether threads could take an inner loop, if that were attempted by itself. */
static bool has_loops_to_share(const AfRegion *r)
{
    AF_EACH (level, r->levels)
        if (level->outer && level->is_vector && !af_count_ordered(level))
            return true;
    return false;
}

/* Whether its inner loops may well be over too soon to pay for attempts of their own. They have to fill a few
 * vectors all the same. And a log that outgrows the cache would cost more than is gained. */
static bool has_brief_loops(AfRegion *r)
{
    AF_EACH (level, r->levels) {
        if (!level->is_bounded ||
            (level->depth > 1 && (level->length->kind != AF_CONST || level->outer->length->kind != AF_CONST)))
            return false;
        if (level->is_vector && level->length->kind != AF_CONST)
            af_require(r, af_op2(&r->ahead, AF_LE, af_i64(&r->ahead, LEAST_OF_LEAF - 1),
                                 af_range_end(r, level->last, level->outer, 0, true).high));
    }
    AF_EACH (g, r->graphs)
        AF_EACH_NODE (n, g)
            if (af_prims[n->prim].effect == AF_CHECKS && !r->insights[n->id].passes)
                return false;
    return true;
}

/* Chooses the lanes, the order of the loops and what threads share. Lanes alone are worth a kernel, so the
 * outermost loop need not be independent. */
static bool schedule(Attempt *a)
{
    AfRegion *r = &a->r;
    AfNode *lanes_are_safe = af_bool(&r->ahead, true);
    a->is_shared = af_count_ordered(a->top) ? af_bool(&r->ahead, false) : af_independence(r, a->top, a->top);
    r->shared = af_equals(a->is_shared, false) ? NULL : a->top;
    if (!af_give_lanes(r, a->top, &lanes_are_safe)) {
        af_require(r, r->shared ? a->is_shared : lanes_are_safe);
        return r->shared || af_plan_wavefront(r);
    }
    af_require(r, lanes_are_safe);
    af_interchange(r);
    if (r->shared != a->top)
        a->is_shared = af_bool(&r->ahead, true);
    a->is_for_brief_loops = !r->shared && has_loops_to_share(r);
    return !a->is_for_brief_loops || has_brief_loops(r);
}

static bool parallelise(Attempt *a, AfGraph *head)
{
    AfRegion *r = &a->r;
    if (!af_find_region(r, head) || !af_way_in(r->flow, head))
        return false;
    if (!af_find_totals(r, a->top = r->levels.at[0]))
        return af_blame(r, "it may end early");
    AfBuilder outside = af_builder(r->module);
    outside.graph = af_way_in(r->flow, head);
    outside.loc = head->last->loc;
    a->head = af_nest(&outside, "attempt");
    AF_EACH (param, head->params) {
        AF_PUSH(r->module->cx, a->state, af_add_param(a->head.graph, param->type, param->loc));
        a->count = param == a->top->count ? a->state.at[param_index] : a->count;
    }
    a->cost = af_add_param(a->head.graph, AF_I64, outside.loc);
    a->left = af_op2(&a->head, AF_SUB, af_op2k(&a->head, AF_MAX, a->top->length, 0), a->count);
    r->ahead = af_nest(&a->head, "ahead");
    r->is_safe = af_bool(&outside, true);
    const AfTotal *total = a->top->totals.at;
    AF_EACH (param, a->state)
        if (param != a->count)
            af_require(r, af_is_small(&r->ahead, total++, param, TOTAL_BITS));
    a->top->is_bounded = true;
    a->top->first = a->count;
    a->top->last = af_exactly(af_op2k(&r->ahead, AF_SUB, a->top->length, 1));
    if (!af_prove_checks(r))
        return af_blame(r, "it takes views that are more than slices with a fixed step");
    if (!af_has_results(r, a->top))
        return af_blame(r, "it has no result");
    if (!schedule(a) || af_equals(r->is_safe, false))
        return af_blame(r, why_in_order(a));
    bool has_lanes = false;
    AF_EACH (level, r->levels)
        has_lanes |= level->is_vector;
    const AfNode *length = a->top->length;
    bool is_short =
        length->kind == AF_CONST && length->integer < (r->levels.n > 1 ? LEAST_OF_NEST : LEAST_OF_LEAF);
    if (is_short || (!has_lanes && af_cost_of_iteration(r, a->top, NULL) < LEAST_FOR_THREADS))
        return af_blame(r, "it has too little work");
    if (!emit_attempt(a, has_lanes))
        return af_blame(r, "the elements that it touches have no known bounds");
    if (!has_lanes)
        AF_PUSH(r->module->cx, r->module->remarks,
                (AfRemark){outside.loc, "not vectorised: lanes would not pay for fetching their elements"});
    if (!r->shared)
        AF_PUSH(r->module->cx, r->module->remarks,
                (AfRemark){outside.loc, af_format(r->module->cx, "on one thread: %s", why_in_order(a))});
    AfNode *way_in = outside.graph->last;
    af_unlink(way_in);
    jump_to_attempt(a, &outside, way_in->in + 1, af_i64(&outside, 0));
    return true;
}

void af_parallelise(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    AfRegion blank = {m, &flow, AF_NEW(m->cx, AfLevel *, m->ngraphs), AF_NEW(m->cx, AfInsight, m->nnodes),
                      .is_safe = NULL};
    bool *is_taken = AF_NEW(m->cx, bool, m->ngraphs);
    uint32_t kernels = 0;
    AF_EACH (g, flow.order) {
        const AfGraph *outer = flow.of[g->id].outer;
        if (flow.of[g->id].loop != g || kernels == MOST_KERNELS)
            continue;
        is_taken[g->id] = outer && is_taken[outer->id];
        if (is_taken[g->id])
            continue;
        Attempt attempt = {.r = blank};
        bool has_kernel = parallelise(&attempt, g);
        kernels += has_kernel;
        is_taken[g->id] = has_kernel && !attempt.is_for_brief_loops;
        if (attempt.r.obstacle)
            AF_PUSH(m->cx, m->remarks,
                    (AfRemark){g->last->loc, af_format(m->cx, "runs in order: %s", attempt.r.obstacle)});
    }
}
