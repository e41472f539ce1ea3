/* functions.c - entries become LLVM functions, graphs their blocks, and parameters phis.
 * The main function takes the AfCall. A recursive one also takes the depth that is left and its arguments,
 * and returns a struct of a site, which is 0 unless it is leaving, and its results. */
#include "codegen/emit.h"

AfFunction af_open_function(AfEmitter *e, LlValue function)
{
    AfFunction outer = e->f;
    e->f = (AfFunction){.function = function, .call = LLVMGetFirstParam(function)};
    ll_attribute(e, function, "nounwind", 0);
    ll_setting(e, function, "prefer-vector-width", "512");
    e->f.slots = ll_block(e, "slots");
    ll_move(e, ll_block(e, "start"));
    return outer;
}

void af_close_function(AfEmitter *e, AfFunction outer)
{
    ll_move(e, e->f.slots);
    LLVMBuildBr(e->b, LLVMGetNextBasicBlock(e->f.slots));
    e->f = outer;
}

/* The main function keeps the budget in a register. A recursive one is left too often for that to pay. */
void af_publish_budget(AfEmitter *e)
{
    if (e->f.is_main)
        LLVMBuildStore(e->b, ll_load(e, e->i64, e->f.budget, 0),
                       ll_at(e, e->f.call, offsetof(AfCall, budget)));
}

void af_reload_budget(AfEmitter *e)
{
    if (e->f.is_main || e->f.lanes)
        LLVMBuildStore(e->b, ll_load(e, e->i64, e->f.call, offsetof(AfCall, budget)), e->f.budget);
}

static LlValue load_fixed(AfEmitter *e, LlType type, LlValue pointer, int64_t offset)
{
    LlValue value = ll_load(e, type, pointer, offset);
    LLVMSetAlignment(value, 8);
    LLVMSetMetadata(value, LLVMGetMDKindIDInContext(e->llvm, "invariant.load", 14),
                    LLVMMetadataAsValue(e->llvm, LLVMMDNodeInContext2(e->llvm, NULL, 0)));
    return value;
}

static LlValue read_word(AfEmitter *e, AfType type, int64_t word)
{
    LlValue inputs = load_fixed(e, e->ptr, e->f.call, offsetof(AfCall, inputs));
    if (type == AF_BOOL)
        return LLVMBuildIsNotNull(e->b, load_fixed(e, e->i8, inputs, 8 * word), "");
    return load_fixed(e, ll_type(e, type, false), inputs, 8 * word);
}

LlValue af_lower_input(AfEmitter *e, const AfNode *n)
{
    return read_word(e, n->type, n->in[0]->integer);
}

LlValue af_lower_depth(AfEmitter *e, const AfNode *Py_UNUSED(n))
{
    return e->f.is_main ? read_word(e, AF_I64, 0) : LLVMGetParam(e->f.function, 1);
}

LlValue af_lower_has_stack(AfEmitter *e, const AfNode *Py_UNUSED(n))
{
    LlValue here = ll_intrinsic(e, "llvm.stacksave", 1, &e->ptr, 0, NULL);
    return LLVMBuildICmp(e->b, LLVMIntUGT, here,
                         load_fixed(e, e->ptr, e->f.call, offsetof(AfCall, stack_limit)), "");
}

LlValue af_lower_call(AfEmitter *e, const AfNode *n)
{
    LlValue callee = e->functions[n->in[0]->callee->id], *args = AF_NEW(e->cx, LlValue, n->nin);
    args[0] = e->f.call;
    for (uint32_t i = 2; i < n->nin; i++)
        args[i - 1] = af_get(e, n->in[i]);
    af_publish_budget(e);
    LlValue results = LLVMBuildCall2(e->b, LLVMGlobalGetValueType(callee), callee, args, n->nin - 1, "");
    LLVMSetInstructionCallConv(results, LLVMFastCallConv);
    LlValue site = LLVMBuildExtractValue(e->b, results, 0, "");
    af_leave_unless(e, LLVMBuildIsNull(e->b, site, ""), n->in[1], site);
    af_reload_budget(e);
    return results;
}

LlValue af_lower_foreign(AfEmitter *e, const AfNode *n)
{
    LlValue *args = AF_NEW(e->cx, LlValue, n->nin), block = NULL;
    for (uint32_t i = 0; i < n->nin; i++)
        args[i] = af_get(e, n->in[i]);
    if (n->prim == AF_BLOCKING) {
        block = ll_load(e, e->ptr, e->f.call, offsetof(AfCall, block));
        ll_call(e, block, NULL, LL_VALUES(e->f.call, ll_i64(e, true)));
    }
    LlValue result =
        ll_call(e, args[1], n->type == AF_VOID ? NULL : ll_type(e, n->type, false), n->nin - 2, args + 2);
    if (block)
        ll_call(e, block, NULL, LL_VALUES(e->f.call, ll_i64(e, false)));
    return result;
}

/* A loop has the phis of its parameters for its results. */
LlValue af_lower_result(AfEmitter *e, const AfNode *n)
{
    const AfNode *of = n->in[0];
    unsigned k = 1 + (unsigned)n->in[1]->integer;
    if (of->prim == AF_CALL)
        return LLVMBuildExtractValue(e->b, e->values[of->id], k, "");
    return e->values[of->in[0]->callee->params.at[k]->id];
}

static void pass_arguments(AfEmitter *e, const AfNode *tail, const AfGraph *to)
{
    AF_EACH (param, to->params)
        ll_incoming(e, e->values[param->id], af_get(e, af_argument_for(tail->graph, param)));
}

static void emit_tail(AfEmitter *e, const AfNode *tail)
{
    AfGraph *next[2];
    uint32_t n = af_successors(tail->graph, next);
    for (uint32_t i = 0; i < n; i++)
        pass_arguments(e, tail, next[i]);
    if (n == 1) {
        LLVMBuildBr(e->b, e->blocks[next[0]->id]);
    } else if (n == 2 && af_is(tail->in[0], AF_LIKELY)) {
        ll_branch_likely(e, af_get(e, tail->in[0]), e->blocks[next[0]->id], e->blocks[next[1]->id]);
    } else if (n == 2) {
        LLVMBuildCondBr(e->b, af_get(e, tail->in[0]), e->blocks[next[0]->id], e->blocks[next[1]->id]);
    } else if (tail->prim == AF_LEAVE) {
        af_lower_leave(e, tail);
    } else if (e->unit->is_c_function) {
        LLVMBuildRet(e->b, tail->nin ? af_get(e, tail->in[0]) : NULL);
    } else {
        LlValue *results = AF_NEW(e->cx, LlValue, tail->nin + 1);
        results[0] = ll_i64(e, AF_SITE_NONE);
        for (uint32_t i = 0; i < tail->nin; i++)
            results[i + 1] = af_get(e, tail->in[i]);
        LLVMBuildAggregateRet(e->b, results, tail->nin + 1);
    }
}

/* The graphs of a function stand together in the order, and its entry first. */
static uint32_t end_of_function(const AfEmitter *e, uint32_t first)
{
    uint32_t end = first + 1;
    while (end < e->flow.order.n && e->flow.of[e->flow.order.at[end]->id].idom)
        end++;
    return end;
}

static LlValue declare_routine(AfEmitter *e, uint32_t first)
{
    const AfGraph *entry = e->flow.order.at[first];
    const AfNode *returns = NULL;
    for (uint32_t i = first, end = end_of_function(e, first); i < end; i++)
        if (e->flow.order.at[i]->last->prim == AF_RETURN)
            returns = e->flow.order.at[i]->last;
    uint32_t nresults = 1 + (returns ? returns->nin : 0), nparams = 2 + entry->params.n;
    LlType *results = AF_NEW(e->cx, LlType, nresults), *params = AF_NEW(e->cx, LlType, nparams);
    for (uint32_t i = 0; i < nresults; i++)
        results[i] = i ? ll_type(e, returns->in[i - 1]->type, false) : e->i64;
    for (uint32_t i = 0; i < nparams; i++)
        params[i] = i == 0 ? e->ptr : i == 1 ? e->i64 : ll_type(e, entry->params.at[i - 2]->type, false);
    LlType result = LLVMStructTypeInContext(e->llvm, results, nresults, false);
    LlValue function =
        LLVMAddFunction(e->module, "routine", LLVMFunctionType(result, params, nparams, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(function, LLVMFastCallConv);
    return function;
}

static void emit_function(AfEmitter *e, uint32_t first)
{
    AfGraph **graphs = e->flow.order.at, *entry = graphs[first];
    uint32_t end = end_of_function(e, first);
    AfFunction outer = af_open_function(e, e->functions[entry->id]);
    e->f.is_main = first == 0 && !e->unit->is_c_function;
    e->f.budget = first == 0 ? ll_slot(e, 8) : ll_at(e, e->f.call, offsetof(AfCall, budget));
    af_reload_budget(e);
    e->blocks[entry->id] = LLVMGetInsertBlock(e->b);
    AF_EACH (param, entry->params)
        e->values[param->id] = LLVMGetParam(e->f.function, (first ? 2 : 0) + param_index);
    for (uint32_t i = first + 1; i < end; i++) {
        ll_move(e, e->blocks[graphs[i]->id] = ll_block(e, graphs[i]->name));
        AF_EACH (param, graphs[i]->params)
            e->values[param->id] = LLVMBuildPhi(e->b, ll_type(e, param->type, false), "");
    }
    for (uint32_t i = first; i < end; i++) {
        ll_move(e, e->blocks[graphs[i]->id]);
        af_emit_nodes(e, graphs[i]);
        emit_tail(e, graphs[i]->last);
    }
    af_close_function(e, outer);
}

static LlType type_of_main(AfEmitter *e)
{
    if (!e->unit->is_c_function)
        return LLVMFunctionType(e->i64, &e->ptr, 1, false);
    const AfGraph *entry = e->flow.order.at[0];
    const AfNode *returns = e->flow.order.at[e->flow.order.n - 1]->last;
    LlType *params = AF_NEW(e->cx, LlType, entry->params.n);
    AF_EACH (param, entry->params)
        params[param_index] = ll_type(e, param->type, false);
    return LLVMFunctionType(returns->nin ? ll_type(e, returns->in[0]->type, false)
                                         : LLVMVoidTypeInContext(e->llvm),
                            params, entry->params.n, false);
}

void af_emit_module(AfEmitter *e, const char *name)
{
    af_find_hot_nodes(e);
    e->functions[e->flow.order.at[0]->id] = LLVMAddFunction(e->module, name, type_of_main(e));
    for (uint32_t first = end_of_function(e, 0); first < e->flow.order.n; first = end_of_function(e, first))
        e->functions[e->flow.order.at[first]->id] = declare_routine(e, first);
    for (uint32_t first = 0; first < e->flow.order.n; first = end_of_function(e, first))
        emit_function(e, first);
}
