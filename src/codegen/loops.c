/* loops.c - counted loops, and loops over vectors. */
#include "codegen/emit.h"

enum { BODY, START, STOP, INITIAL };

enum {
    MOST_LANES = 64,
    LIGHT = 24, /* up to this many nodes, a body is worth a second copy without masks */
};

/* --- Which values vary --- */

static bool set_varies(AfEmitter *e, const AfNode *n, bool varies)
{
    bool changes = varies && !e->varies[n->id];
    e->varies[n->id] |= varies;
    return changes;
}

static bool find_varying(AfEmitter *e, const AfGraph *g);

static bool is_loop(const AfNode *n)
{
    return n->prim >= AF_FOR && n->prim <= AF_VECTOR;
}

/* Whether the lanes end a loop at different times. */
static bool diverges(const AfEmitter *e, const AfNode *loop)
{
    return e->varies[loop->in[STOP]->id] ||
           (loop->prim == AF_WHILE && e->varies[loop->in[BODY]->callee->params.at[1]->id]);
}

static bool find_varying_in_loop(AfEmitter *e, const AfNode *loop)
{
    const AfGraph *body = loop->in[BODY]->callee;
    bool changed = false;
    AF_EACH (param, body->params) {
        bool varies = loop->prim == AF_VECTOR || (param_index && diverges(e, loop));
        if (param_index)
            varies |= e->varies[loop->in[INITIAL + param_index - 1]->id] ||
                      e->varies[body->last->in[param_index - 1]->id];
        changed |= set_varies(e, param, varies);
    }
    return find_varying(e, body) || changed;
}

static bool find_varying(AfEmitter *e, const AfGraph *g)
{
    bool changed = false;
    AF_EACH_NODE (n, g) {
        bool varies = n->prim == AF_EXPAND || n->prim == AF_COMPRESS || n->prim == AF_LANE_BEFORE;
        if (is_loop(n))
            changed |= find_varying_in_loop(e, n);
        else if (n->prim == AF_RESULT)
            varies = e->varies[n->in[0]->in[BODY]->callee->params.at[1 + n->in[1]->integer]->id];
        else if (n->prim != AF_ACROSS && n->prim != AF_FIRST_LANE)
            for (uint32_t i = 0; i < n->nin; i++)
                varies |= e->varies[n->in[i]->id];
        changed |= set_varies(e, n, varies);
    }
    return changed;
}

typedef struct {
    uint32_t nodes, widest;
    bool calls, carries, diverges, is_skewed;
} Census;

bool af_counts_lanes(const AfEmitter *e, const AfNode *n, const AfNode *index)
{
    return index && (n == index || (af_is(n, AF_ADD) && n->in[1] == index && !e->varies[n->in[0]->id] &&
                                    n->graph == index->graph));
}

/* Whether a counter is only compared with bounds. */
static bool is_only_compared(const AfEmitter *e, const AfNode *counter)
{
    if (!af_counts_lanes(e, counter, counter->graph->params.at[0]))
        return false;
    for (const AfNode *n = counter->next; n; n = n->next)
        for (uint32_t i = 0; i < n->nin; i++)
            if (n->in[i] == counter && (n->prim != AF_LE || !i || e->varies[n->in[0]->id]))
                return false;
    return true;
}

static bool has_loops(const AfGraph *g)
{
    AF_EACH_NODE (n, g)
        if (is_loop(n))
            return true;
    return false;
}

static void take_census(const AfEmitter *e, const AfGraph *g, Census *census)
{
    AF_EACH_NODE (n, g) {
        AfType type = n->prim == AF_STORE || n->prim == AF_STORE_PAST ? n->in[2]->type
                      : n->prim == AF_COMPRESS                        ? n->in[3]->type
                                                                      : n->type;
        if (n->nin && af_body(n, BODY))
            take_census(e, n->in[BODY]->callee, census);
        census->is_skewed |= n->prim == AF_LANE_BEFORE;
        census->carries |= is_loop(n) && n->nin > INITIAL && !af_is_if(n);
        census->diverges |= is_loop(n) && !af_is_if(n) && diverges(e, n);
        if (e->varies[n->id] && type != AF_PTR && type != AF_BUNDLE && type != AF_VOID &&
            !is_only_compared(e, n)) {
            census->nodes += n->prim != AF_RESULT && (e->varies[g->params.at[0]->id] || !has_loops(g));
            census->widest = Py_MAX(census->widest, (uint32_t)af_types[af_part_type(type)].bytes);
            census->calls |= af_is_library(n->prim);
        }
    }
}

/* A light reduction waits for its own last step, so it takes two registers' worth at a time. */
uint32_t af_choose_lanes(AfEmitter *e, const AfGraph *tile)
{
    while (find_varying(e, tile))
        continue;
    Census census = {.widest = 1};
    take_census(e, tile, &census);
    uint32_t lanes = e->target->vector_bytes / census.widest;
    return Py_MIN(lanes << (census.carries && !census.calls && !census.is_skewed &&
                            census.nodes <= (census.diverges ? 2 * LIGHT : LIGHT / 4)),
                  MOST_LANES);
}

/* --- Loops --- */

static void narrow_mask(AfEmitter *e, LlValue condition, bool may_be_idle)
{
    e->f.mask = e->f.mask ? LLVMBuildAnd(e->b, e->f.mask, condition, "") : condition;
    e->f.may_be_whole = false;
    e->f.may_be_idle = may_be_idle;
}

static void restore_lanes(AfEmitter *e, const AfFunction *outer)
{
    e->f.index = outer->index;
    e->f.mask = outer->mask;
    e->f.may_be_whole = outer->may_be_whole;
    e->f.may_be_idle = outer->may_be_idle;
}

/* Whether the body of an `if` is short, and does nothing if no lane is active. */
static bool may_run_idle(const AfEmitter *e, const AfGraph *body, int *patience)
{
    for (const AfNode *n = body->first; n != body->last; n = n->next) {
        if (--*patience < 0 || af_is_library(n->prim) ||
            (af_prims[n->prim].effect != AF_PURE && !e->varies[n->id]))
            return false;
        if (is_loop(n) && !(af_is_if(n) && diverges(e, n) && may_run_idle(e, n->in[BODY]->callee, patience)))
            return false;
    }
    return true;
}

/* Lanes take a branch together, if any does. One that is short they take in any case. */
static void emit_if(AfEmitter *e, const AfNode *n, LlValue *carried)
{
    const AfGraph *body = n->in[BODY]->callee;
    AfFunction outer = e->f;
    LlValue holds = LLVMBuildIsNotNull(e->b, af_get(e, n->in[STOP]), ""),
            *results = AF_NEW(e->cx, LlValue, n->nin);
    bool is_straight = ll_lanes(holds) && may_run_idle(e, body, &(int){LIGHT});
    LlBlock blocks[] = {LLVMGetInsertBlock(e->b), ll_block(e, "if")}, after = ll_block(e, "");
    LLVMBuildCondBr(e->b, is_straight ? ll_int(e->i1, 1) : ll_any(e, holds), blocks[1], after);
    ll_move(e, blocks[1]);
    if (ll_lanes(holds))
        narrow_mask(e, holds, is_straight);
    e->f.may_be_whole |= af_is(n->in[STOP]->in[0], AF_LIKELY);
    AF_EACH (param, body->params)
        e->values[param->id] = param_index ? carried[param_index - 1] : ll_i64(e, 0);
    af_emit_nodes(e, body);
    for (uint32_t i = 0; i < body->last->nin; i++) {
        results[i] = af_get_as(e, body->last->in[i], ll_lanes(carried[i]) > 0);
        results[i] = ll_lanes(holds) ? ll_select(e, holds, results[i], carried[i]) : results[i];
    }
    blocks[1] = LLVMGetInsertBlock(e->b);
    LLVMBuildBr(e->b, after);
    restore_lanes(e, &outer);
    ll_move(e, after);
    for (uint32_t i = 0; i < body->last->nin; i++) {
        LlValue phi = e->values[body->params.at[1 + i]->id] = LLVMBuildPhi(e->b, LLVMTypeOf(carried[i]), "");
        LLVMAddIncoming(phi, (LlValue[]){carried[i], results[i]}, blocks, 2);
    }
}

typedef enum { WHOLE, LAST_MASKED, ALL_MASKED } Steps;

/* Runs the body from `start` while a whole step fits below `stop`, or with a mask while any of one does.
 * Returns the index that it stopped at. `carried` goes from the values before the loop to those after it. */
static LlValue emit_loop(AfEmitter *e, const AfNode *n, LlValue start, LlValue stop, LlValue *carried,
                         Steps steps)
{
    bool is_masked = steps != WHOLE;
    AfFunction outer = e->f;
    const AfGraph *body = n->in[BODY]->callee;
    int64_t step = n->prim == AF_VECTOR ? e->f.lanes : 1;
    LlBlock before = LLVMGetInsertBlock(e->b), head = ll_block(e, body->name), inside = ll_block(e, ""),
            after = ll_block(e, "");
    LlValue limit = is_masked || step == 1 ? stop : LLVMBuildNSWSub(e->b, stop, ll_i64(e, step - 1), "");
    LLVMBuildBr(e->b, head);
    ll_move(e, head);
    AF_EACH (param, body->params) {
        LlValue *first = param_index ? &carried[param_index - 1] : &start;
        e->values[param->id] = LLVMBuildPhi(e->b, LLVMTypeOf(*first), "");
        LLVMAddIncoming(e->values[param->id], first, &before, 1);
        *first = e->values[param->id];
    }
    LlValue index = start,
            goes_on = LLVMBuildICmp(e->b, LLVMIntSLT, ll_lanes(stop) ? ll_splat(e, index) : index, limit, "");
    if (n->prim == AF_WHILE)
        goes_on = carried[0];
    LLVMBuildCondBr(e->b, ll_any(e, goes_on), inside, after);

    ll_move(e, inside);
    if (n->prim == AF_VECTOR && !e->f.grid)
        e->f.index = body->params.at[0];
    if (is_masked) {
        e->f.mask = ll_first_lanes(e, LLVMBuildNSWSub(e->b, stop, index, ""));
        e->f.may_be_whole = steps == ALL_MASKED;
    }
    if (ll_lanes(goes_on))
        narrow_mask(e, goes_on, false);
    af_emit_nodes(e, body);
    for (uint32_t i = 0; i < body->last->nin; i++) {
        LlValue next = af_get_as(e, body->last->in[i], ll_lanes(carried[i]) > 0);
        LlValue takes = is_masked ? e->f.mask : ll_lanes(goes_on) ? goes_on : NULL;
        ll_incoming(e, carried[i], takes ? ll_select(e, takes, next, carried[i]) : next);
    }
    ll_incoming(
        e, index,
        LLVMBuildNSWAdd(e->b, index, n->prim == AF_VECTOR && e->f.grid ? e->f.threads : ll_i64(e, step), ""));
    LLVMBuildBr(e->b, head);
    restore_lanes(e, &outer);
    ll_move(e, after);
    return index;
}

static void switch_watches(AfEmitter *e, const AfGraph *body, bool are_on)
{
    AF_EACH_NODE (n, body)
        if (n->prim == AF_WATCH)
            e->is_hot[n->id] = are_on;
}

/* Runs the whole steps of a loop with no watches. If its totals then show an error, they are dropped, and the
 * index that is returned is the first, so that the loop that follows starts afresh. */
static LlValue try_unwatched(AfEmitter *e, const AfNode *n, LlValue start, LlValue stop, LlValue *carried)
{
    const AfGraph *body = n->in[BODY]->callee;
    uint32_t count = n->nin - INITIAL;
    LlValue *totals = memcpy(AF_NEW(e->cx, LlValue, count), carried, count * sizeof(LlValue));
    switch_watches(e, body, false);
    LlValue reached = emit_loop(e, n, start, stop, totals, WHOLE), is_clean = ll_int(e->i1, 1);
    switch_watches(e, body, true);
    for (uint32_t i = 0; i < count; i++)
        is_clean = LLVMBuildAnd(e->b, is_clean,
                                LLVMBuildNot(e->b, ll_any(e, af_is_not_finite(e, totals[i])), ""), "");
    LlRarely rarely = ll_open_rarely(e, LLVMBuildNot(e->b, is_clean, ""));
    LlBlock blocks[] = {rarely.before, LLVMGetInsertBlock(e->b)};
    reached = ll_rejoin(e, rarely, reached, start);
    for (uint32_t i = 0; i < count; i++) {
        LlValue either[] = {totals[i], carried[i]};
        carried[i] = LLVMBuildPhi(e->b, LLVMTypeOf(totals[i]), "");
        LLVMAddIncoming(carried[i], either, blocks, 2);
    }
    return reached;
}

LlValue af_lower_loop(AfEmitter *e, const AfNode *n)
{
    const AfGraph *body = n->in[BODY]->callee;
    LlValue start = af_get(e, n->in[START]), stop = af_get(e, n->in[STOP]),
            *carried = AF_NEW(e->cx, LlValue, n->nin);
    for (uint32_t i = INITIAL; i < n->nin; i++)
        carried[i - INITIAL] = af_get_as(e, n->in[i], e->varies[body->params.at[1 + i - INITIAL]->id]);
    if (af_is_if(n)) {
        emit_if(e, n, carried);
        return NULL;
    }
    if (e->f.grid) {
        emit_loop(e, n, n->prim == AF_VECTOR ? LLVMBuildNSWAdd(e->b, start, e->f.thread, "") : start, stop,
                  carried, WHOLE);
        return NULL;
    }
    Census census = {0};
    take_census(e, body, &census);
    /* Only the widest instruction set masks for free. */
    bool is_light =
        !census.is_skewed && ((!census.calls && census.nodes <= LIGHT) || e->target->vector_bytes < 64);
    if (is_light && census.nodes && !diverges(e, n) && af_totals_show_errors(e, body))
        start = try_unwatched(e, n, start, stop, carried);
    else if (is_light && n->prim == AF_VECTOR)
        start = emit_loop(e, n, start, stop, carried, WHOLE);
    emit_loop(e, n, start, stop, carried, n->prim != AF_VECTOR ? WHOLE : is_light ? LAST_MASKED : ALL_MASKED);
    return NULL;
}

LlValue af_lower_lanes(AfEmitter *e, const AfNode *n)
{
    if (n->prim != AF_LANE_BEFORE)
        return n->prim == AF_LANES ? ll_i64(e, e->f.lanes) : e->values[n->in[0]->id];
    LlValue first = af_in(e, n, 1);
    return ll_shuffle(e, first, af_in(e, n, 0), e->f.lanes, (int)e->f.lanes - 1, 1);
}

/* Adding -0.0 changes nothing. */
LlValue af_lower_add_lanes(AfEmitter *e, const AfNode *n)
{
    LlValue pointer = af_get(e, n->in[0]), terms = af_get_as(e, n->in[1], true);
    LlType type = LLVMTypeOf(terms);
    terms = e->f.mask ? ll_select(e, e->f.mask, terms, ll_real(type, -0.0)) : terms;
    LlValue sum = ll_load(e, LLVMGetElementType(type), pointer, 0);
    return LLVMBuildStore(e->b, ll_intrinsic(e, "llvm.vector.reduce.fadd", 1, &type, LL_VALUES(sum, terms)),
                          pointer);
}

LlValue af_lower_across(AfEmitter *e, const AfNode *n)
{
    if (e->f.grid)
        return af_across_on_grid(e, n);
    LlValue all = af_get_as(e, n->in[0], true), lanes = all;
    for (uint32_t count = e->f.lanes / 2; count; count /= 2) {
        LlValue low = ll_shuffle(e, lanes, NULL, count, 0, 1);
        lanes = af_combine(e, (AfPrim)n->in[1]->integer, n->type, low,
                           ll_shuffle(e, lanes, NULL, count, (int)count, 1));
    }
    LlValue total = LLVMBuildExtractElement(e->b, lanes, ll_i64(e, 0), "");
    if (!af_equals(n->in[2], AF_SITE_NONE))
        af_watch_lanes(e, n->in[2]->integer, all, total);
    return total;
}
