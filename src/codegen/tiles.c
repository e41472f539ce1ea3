/* tiles.c - launches. A tile becomes a function of its own, which gets what it uses from around it in a block
 * of memory. A table of constants tells the runtime where in that block the kernel's arrays are. */
#include "codegen/tiles.h"

enum {
    LEAST_ROW = 32,
    FEW_LANES = 8,
    SHUFFLING_COST = 8, /* of a strided array, at the full width */
};

static bool is_inside(const AfNode *n, const AfGraph *tile)
{
    const AfGraph *g = n->graph;
    while (g && g != tile && g->last->prim == AF_RETURN)
        g = g->parent;
    return g == tile;
}

static int64_t add_slot(AfLaunch *l, const AfNode *value, const AfNode *name)
{
    AF_PUSH(l->e->cx, l->slots, (AfSlot){value, name, l->words});
    l->words += af_words(value->type);
    return l->slots.at[l->slots.n - 1].word;
}

static int64_t word_of(AfLaunch *l, const AfNode *value, bool is_captured)
{
    if (!af_map_get(&l->shared, value->id))
        af_map_add(l->e->cx, &l->shared, value->id, (void *)add_slot(l, value, is_captured ? value : NULL));
    return (int64_t)af_map_get(&l->shared, value->id);
}

static void find_captured(AfLaunch *l, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        /* An access names its owner for the optimiser's sake alone. */
        for (uint32_t i = n->prim >= AF_LOAD && n->prim <= AF_STORE_IF; i < n->nin; i++) {
            AfNode *used = n->in[i];
            if (af_body(n, i)) {
                used->callee->parent = n->graph;
                find_captured(l, used->callee);
            } else if (used->kind != AF_CONST && !is_inside(used, l->tile)) {
                word_of(l, used, true);
            }
        }
    }
}

/* --- The plan --- */

static void add_reference(AfLaunch *l, const AfNode *value, bool is_movable)
{
    int64_t word = value->kind == AF_CONST ? 0
                   : is_movable            ? add_slot(l, value, l->tile->params.at[l->next_param++])
                                           : word_of(l, value, false);
    AF_PUSH(l->e->cx, l->arrays, word ? 2 * (uint64_t)word + 1 : 2 * (uint64_t)value->integer);
}

static void describe_array(AfLaunch *l, const AfNode *view, int64_t role)
{
    const AfNode *data = view->in[VIEW_DATA];
    uint64_t offset = 0;
    for (; !(role & AF_MOVABLE) && af_is(data, AF_OFFSET) && data->in[1]->kind == AF_CONST &&
           data->in[2]->kind == AF_CONST;
         data = data->in[0])
        offset += (uint64_t)data->in[1]->integer * (uint64_t)data->in[2]->integer;
    AF_PUSH(l->e->cx, l->arrays, (uint64_t)role);
    AF_PUSH(l->e->cx, l->arrays, offset);
    if (role & AF_MOVABLE)
        AF_PUSH(l->e->cx, l->movables, l->words);
    add_reference(l, data, role & AF_MOVABLE);
    add_reference(l, view->in[VIEW_ITEM_BYTES], false);
    AF_PUSH(l->e->cx, l->arrays, view->nin - VIEW_AXES);
    for (uint32_t i = VIEW_AXES; i < view->nin; i++)
        add_reference(l, view->in[i], role & AF_MOVABLE && (i - VIEW_AXES) % 2);
}

/* Whether a kernel has to finish each of its rows, of a length that is not known, before the next. */
static bool works_by_rows(const AfNode *n)
{
    uint32_t last = n->in[BOX]->nin - 1;
    int64_t divisible = n->in[DIVISIBLE]->integer;
    return n->prim == AF_TILES && divisible && !(divisible >> last) && af_equals(n->in[PARTS], 0) &&
           n->in[BOX]->in[last]->kind != AF_CONST;
}

/* Whether it also takes several rows of one array together, which are then likely to be a small window. */
static bool works_by_windows(const AfNode *n)
{
    uint32_t rank = n->in[BOX]->nin;
    return works_by_rows(n) && n->nin <= USES + 2 && !(n->in[DIVISIBLE]->integer >> (rank - 2));
}

int64_t af_count_strided(const AfNode *launch)
{
    int64_t count = 0;
    for (uint32_t i = USES; i < launch->nin; i++) {
        const AfNode *view = af_used_view(launch, i);
        count += !(af_role_of_use(launch, i) & AF_TABLE) &&
                 af_lies_apart(view->in[view->nin - 1], view->in[VIEW_ITEM_BYTES]->integer);
    }
    return count;
}

static LlValue emit_plan(AfLaunch *l, const AfNode *n)
{
    AfEmitter *e = l->e;
    AfKernelPlan head = {n->in[BOX]->nin,
                         n->in[DIVISIBLE]->integer,
                         n->in[COST]->integer,
                         works_by_rows(n) ? LEAST_ROW : 0,
                         .may_wait = n->type == AF_VOID,
                         .narrays = n->nin - USES};
    for (uint32_t i = USES; i < n->nin; i++) {
        int64_t role = af_role_of_use(n, i);
        describe_array(l, af_used_view(n, i), role);
        uint64_t stride = l->arrays.at[l->arrays.n - 1];
        head.nsuspects += (role & AF_SUSPECT) != 0;
        if (!(role & AF_TABLE) && stride & 1 && stride / 2 < 64)
            head.loose_strides |= (uint64_t)1 << stride / 2;
    }
    head.block_words = l->words;
    head.nwords = l->arrays.n;
    size_t bytes = sizeof head + 8 * (size_t)l->arrays.n;
    char *data = memcpy(af_alloc(e->cx, bytes), &head, sizeof head);
    if (l->arrays.n)
        memcpy(data + sizeof head, l->arrays.at, bytes - sizeof head);
    return ll_constant_data(e, data, bytes);
}

AfLaunch af_plan_launch(AfEmitter *e, const AfNode *launch)
{
    const AfNode *box = launch->in[BOX];
    AfLaunch l = {e, launch->in[BODY]->callee, box->nin, .words = AF_BLOCK_BOUNDS + 2 * (int64_t)box->nin,
                  .next_param = 1 + 2 * box->nin};
    find_captured(&l, l.tile);
    for (uint32_t axis = 0; axis < box->nin; axis++) {
        int64_t word = AF_BLOCK_BOUNDS + 2 * (int64_t)axis + 1;
        AF_PUSH(e->cx, l.slots, (AfSlot){box->in[axis], NULL, word});
        af_map_add(e->cx, &l.shared, box->in[axis]->id, (void *)word);
    }
    AF_PUSH(e->cx, l.slots, (AfSlot){launch->in[PARTS], NULL, AF_BLOCK_PARTS});
    l.plan = emit_plan(&l, launch);
    return l;
}

/* --- The code --- */

LlValue af_fill_block(const AfLaunch *l)
{
    AfEmitter *e = l->e;
    LlValue block = ll_slot(e, 8 * (uint64_t)l->words);
    LLVMBuildStore(e->b, e->f.call, ll_at(e, block, 8 * (int64_t)AF_BLOCK_CALL));
    for (uint32_t axis = 0; axis < l->rank; axis++)
        LLVMBuildStore(e->b, ll_i64(e, 0), ll_at(e, block, 8 * (AF_BLOCK_BOUNDS + 2 * (int64_t)axis)));
    AF_EACH (slot, l->slots) {
        LlValue value = af_get(e, slot.value);
        LLVMBuildStore(e->b, value, ll_at(e, block, 8 * slot.word));
    }
    af_forget_cold_nodes(e, 0);
    return block;
}

void af_emit_tile_body(const AfLaunch *l, LlValue block)
{
    AfEmitter *e = l->e;
    LlValue *outside = AF_NEW(e->cx, LlValue, l->slots.n);
    AF_EACH (slot, l->slots) {
        if (!slot.name)
            continue;
        outside[slot_index] = e->values[slot.name->id];
        e->values[slot.name->id] = ll_load(e, ll_type(e, slot.name->type, false), block, 8 * slot.word);
    }
    af_emit_nodes(e, l->tile);
    LLVMBuildRetVoid(e->b);
    AF_EACH (slot, l->slots)
        if (slot.name)
            e->values[slot.name->id] = outside[slot_index];
}

static LlValue emit_tile(const AfLaunch *l, uint32_t lanes)
{
    AfEmitter *e = l->e;
    LlType type =
        LLVMFunctionType(LLVMVoidTypeInContext(e->llvm), (LlType[]){e->ptr, e->i64, e->ptr}, 3, false);
    LlValue function = LLVMAddFunction(e->module, "tile", type), block = LLVMGetParam(function, 0);
    LlBlock here = LLVMGetInsertBlock(e->b);
    LLVMSetLinkage(function, LLVMInternalLinkage);
    AfFunction outer = af_open_function(e, function);
    e->f.lanes = lanes;
    e->f.call = ll_load(e, e->ptr, block, 8 * (int64_t)AF_BLOCK_CALL);
    e->f.bounds = LLVMGetParam(function, 2);
    e->f.budget = ll_slot(e, 8);
    af_reload_budget(e);
    for (uint32_t i = 0; i <= 2 * l->rank; i++)
        e->values[l->tile->params.at[i]->id] =
            i ? ll_load(e, e->i64, e->f.bounds, 8 * ((int64_t)i - 1)) : LLVMGetParam(function, 1);
    af_emit_tile_body(l, block);
    af_close_function(e, outer);
    ll_move(e, here);
    return function;
}

/* The host finds the buffers of an exit by itself, so this one needs no checkpoint. */
LlValue af_call_launcher(AfEmitter *e, const char *name, bool may_fail, unsigned n, LlValue *args)
{
    af_publish_budget(e);
    LlValue result = ll_call_named(e, name, e->i64, n, args);
    af_reload_budget(e);
    if (may_fail)
        af_leave_unless(e, LLVMBuildICmp(e->b, LLVMIntSGE, result, ll_i64(e, 0), ""),
                        &(AfNode){.kind = AF_CONST}, ll_i64(e, AF_SITE_NO_MEMORY));
    return result;
}

LlValue af_emit_launch(AfEmitter *e, const AfNode *n, uint32_t lanes)
{
    const AfNode *box = n->in[BOX];
    AfLaunch l = af_plan_launch(e, n);
    LlValue block = af_fill_block(&l);
    bool has_suspects = af_role_of_use(n, USES + 1) & AF_SUSPECT;
    LlValue body = emit_tile(&l, lanes);
    if (works_by_windows(n) && lanes > FEW_LANES) {
        LlValue is_narrow =
            LLVMBuildICmp(e->b, LLVMIntSLE, af_get(e, box->in[box->nin - 1]), ll_i64(e, FEW_LANES), "");
        af_forget_cold_nodes(e, 0);
        body = LLVMBuildSelect(e->b, is_narrow, emit_tile(&l, FEW_LANES), body, "");
    }
    return af_call_launcher(e, n->prim == AF_TILES ? "af_launch" : "af_launch_attempt", has_suspects,
                            LL_VALUES(e->f.call, l.plan, body, block));
}

/* Gathering elements into the widest vectors costs more than it saves, if there is little else to do. */
LlValue af_lower_tiles(AfEmitter *e, const AfNode *n)
{
    uint32_t lanes = af_choose_lanes(e, n->in[BODY]->callee);
    if (n->prim == AF_TILES && e->target->vector_bytes == 64 &&
        n->in[COST]->integer < SHUFFLING_COST * af_count_strided(n))
        lanes /= 2;
    return (af_may_be_brief(e, n) ? af_launch_unless_brief : af_emit_launch)(e, n, lanes);
}

LlValue af_lower_copy(AfEmitter *e, const AfNode *n)
{
    LlValue target = af_spill(e, n->in[0]), source = af_spill(e, n->in[1]);
    return af_call_launcher(e, "af_copy", true, LL_VALUES(e->f.call, target, source));
}

LlValue af_is_pending(AfEmitter *e)
{
    return LLVMBuildIsNotNull(e->b, ll_load(e, e->i64, e->f.call, offsetof(AfCall, is_pending)), "");
}

LlValue af_lower_wait(AfEmitter *e, const AfNode *n)
{
    LlRarely rarely = ll_open_rarely(e, af_is_pending(e));
    LlValue is_fit = n->prim == AF_FLUSH ? ll_call_named(e, "af_flush", e->i64, 1, &e->f.call)
                                         : ll_call_named(e, "af_touch", e->i64,
                                                         LL_VALUES(e->f.call, af_get(e, n->in[0]),
                                                                   af_get(e, n->in[1]), af_get(e, n->in[2])));
    if (n->graph->module->is_for_gpu)
        af_leave_unless(e, LLVMBuildIsNotNull(e->b, is_fit, ""), &(AfNode){.kind = AF_CONST},
                        ll_i64(e, AF_SITE_NO_MEMORY));
    ll_close_rarely(e, rarely);
    return NULL;
}
