/* brief.c - runs a kernel over a short slice right where it stands, as a launch would cost more than the
 * work. This is a second copy of the same tile, with the same lanes, so the result is the same either way. It
 * is only taken when the runtime would have had nothing to do but call the tile, or to stage a dense target.
 */
#include "codegen/tiles.h"

enum {
    LIGHT = 64,       /* the cost of a kernel that is worth compiling twice */
    MOST_COPIES = 24, /* in one function */
    STAGE_BYTES = 2048,
};

bool af_may_be_brief(const AfEmitter *e, const AfNode *launch)
{
    return launch->prim == AF_TILES && launch->in[BOX]->nin == 1 && af_equals(launch->in[PARTS], 0) &&
           launch->in[COST]->integer <= LIGHT && e->flow.of[launch->graph->id].loop &&
           e->f.briefs < MOST_COPIES;
}

/* --- Overlap --- */

typedef struct {
    LlValue low, high;
} Span;

static Span span_of(AfEmitter *e, const AfNode *view)
{
    LlValue data = LLVMBuildPtrToInt(e->b, af_get(e, view->in[VIEW_DATA]), e->i64, ""), zero = ll_i64(e, 0);
    Span span = {data, LLVMBuildAdd(e->b, data, af_get(e, view->in[VIEW_ITEM_BYTES]), "")};
    for (uint32_t i = VIEW_AXES; i < view->nin; i += 2) {
        LlValue last = LLVMBuildSub(e->b, af_get(e, view->in[i]), ll_i64(e, 1), "");
        last = af_combine(e, AF_MAX, AF_I64, last, zero);
        LlValue reach = LLVMBuildNSWMul(e->b, last, af_get(e, view->in[i + 1]), "");
        span.low = LLVMBuildAdd(e->b, span.low, af_combine(e, AF_MIN, AF_I64, reach, zero), "");
        span.high = LLVMBuildAdd(e->b, span.high, af_combine(e, AF_MAX, AF_I64, reach, zero), "");
    }
    return span;
}

static LlValue suspects_come_near(AfEmitter *e, const AfNode *launch)
{
    LlValue any = ll_int(e->i1, 0);
    for (uint32_t i = USES + 1; af_role_of_use(launch, i) & AF_SUSPECT; i++) {
        Span target = span_of(e, af_used_view(launch, USES)), source = span_of(e, af_used_view(launch, i));
        LlValue ends_after = LLVMBuildICmp(e->b, LLVMIntULT, target.low, source.high, "");
        LlValue starts_before = LLVMBuildICmp(e->b, LLVMIntULT, source.low, target.high, "");
        any = LLVMBuildOr(e->b, any, LLVMBuildAnd(e->b, ends_after, starts_before, ""), "");
    }
    return any;
}

/* The size of the target's elements if it is dense and may go by way of the stack, and else 0. */
static int64_t bytes_to_stage(const AfNode *launch)
{
    if (af_role_of_use(launch, USES) != (AF_WRITTEN | AF_MOVABLE))
        return 0;
    const AfNode *target = af_used_view(launch, USES);
    int64_t bytes = target->in[VIEW_ITEM_BYTES]->integer;
    return af_equals(target->in[VIEW_AXES + 1], (double)bytes) ? bytes : 0;
}

/* --- The code --- */

static void bind_parameters(AfEmitter *e, const AfNode *launch, LlValue length)
{
    AfNode *const *param = launch->in[BODY]->callee->params.at;
    e->values[(*param++)->id] = ll_i64(e, 0); /* the tile's number */
    e->values[(*param++)->id] = ll_i64(e, 0);
    e->values[(*param++)->id] = length;
    for (uint32_t i = USES; i < launch->nin; i++) {
        if (!(af_role_of_use(launch, i) & AF_MOVABLE))
            continue;
        const AfNode *view = af_used_view(launch, i), *stride = view->in[VIEW_AXES + 1];
        e->values[(*param++)->id] = af_get(e, view->in[VIEW_DATA]);
        if (stride->kind != AF_CONST)
            e->values[(*param++)->id] = af_get(e, stride);
    }
}

static void run_tile(AfEmitter *e, const AfGraph *tile, uint32_t lanes)
{
    e->f.lanes = lanes;
    af_emit_nodes(e, tile);
    e->f.lanes = 0;
}

static void run_staged_if(AfEmitter *e, const AfGraph *tile, uint32_t lanes, LlValue condition, LlValue bytes)
{
    enum { TARGET = 3 }; /* among the tile's parameters */
    LlValue *data = &e->values[tile->params.at[TARGET]->id], target = *data;
    e->f.stage = e->f.stage ? e->f.stage : ll_slot(e, STAGE_BYTES);
    *data = LLVMBuildSelect(e->b, condition, e->f.stage, target, "");
    run_tile(e, tile, lanes);
    LlRarely rarely = ll_open_rarely(e, condition);
    LLVMBuildMemCpy(e->b, target, 1, e->f.stage, 1, bytes);
    ll_close_rarely(e, rarely);
}

static LlValue is_below(AfEmitter *e, LlValue length, int64_t limit)
{
    return LLVMBuildICmp(e->b, LLVMIntULT, length, ll_i64(e, limit), "");
}

LlValue af_launch_unless_brief(AfEmitter *e, const AfNode *launch, uint32_t lanes)
{
    const AfGraph *tile = launch->in[BODY]->callee;
    int64_t cost = 1 + launch->in[COST]->integer + AF_STRIDED_COST * af_count_strided(launch);
    int64_t item_bytes = bytes_to_stage(launch);
    LlValue length = af_get(e, launch->in[BOX]->in[0]), is_near = suspects_come_near(e, launch);
    LlValue is_safe = LLVMBuildNot(e->b, is_near, "");
    if (item_bytes)
        is_safe = LLVMBuildOr(e->b, is_safe, is_below(e, length, STAGE_BYTES / item_bytes), "");
    LlValue is_idle = LLVMBuildNot(e->b, af_is_pending(e), "");
    LlValue is_brief =
        LLVMBuildAnd(e->b, is_idle, is_below(e, length, AF_WORTH_WAITING * AF_COST_PER_UNIT / cost), "");
    LlRarely rarely = ll_open_rarely(e, LLVMBuildNot(e->b, LLVMBuildAnd(e->b, is_brief, is_safe, ""), ""));
    LlValue count = af_emit_launch(e, launch, lanes);
    LlBlock blocks[] = {LLVMGetInsertBlock(e->b), NULL}, after = ll_block(e, "");
    LLVMBuildBr(e->b, after);

    ll_move(e, rarely.after);
    af_forget_cold_nodes(e, 0);
    bind_parameters(e, launch, length);
    if (item_bytes)
        run_staged_if(e, tile, lanes, is_near, LLVMBuildMul(e->b, length, ll_i64(e, item_bytes), ""));
    else
        run_tile(e, tile, lanes);
    LlValue work =
        LLVMBuildUDiv(e->b, LLVMBuildMul(e->b, length, ll_i64(e, cost), ""), ll_i64(e, AF_COST_PER_UNIT), "");
    work = LLVMBuildAdd(e->b, work, ll_i64(e, AF_LAUNCH_WORK), "");
    LLVMBuildStore(e->b, LLVMBuildSub(e->b, ll_load(e, e->i64, e->f.budget, 0), work, ""), e->f.budget);
    blocks[1] = LLVMGetInsertBlock(e->b);
    LLVMBuildBr(e->b, after);

    ll_move(e, after);
    LlValue either = LLVMBuildPhi(e->b, e->i64, "");
    LLVMAddIncoming(either, (LlValue[]){count, ll_i64(e, 1)}, blocks, 2);
    e->f.briefs++;
    return either;
}
