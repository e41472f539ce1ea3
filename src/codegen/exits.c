/* exits.c - checks and polls, and the blocks that leave native code.
 * All the checks of one checkpoint share one block, which writes its recipe and its values as 64-bit words.
 */
#include "codegen/emit.h"

static LlValue call_host(AfEmitter *e, size_t service, LlType result, unsigned n, LlValue *args)
{
    return ll_call(e, ll_load(e, e->ptr, e->f.call, (int64_t)service), result, n, args);
}

static void write_record(AfEmitter *e, const AfNode *checkpoint)
{
    int64_t words = 0;
    LlValue record = e->f.is_main ? ll_load(e, e->ptr, e->f.call, offsetof(AfCall, outputs))
                                  : ll_slot(e, 16 * (uint64_t)checkpoint->nin);
    for (uint32_t i = 0; i < checkpoint->nin; words += checkpoint->in[i++]->type == AF_C128 ? 2 : 1) {
        LlValue value = af_get(e, checkpoint->in[i]);
        if (checkpoint->in[i]->type == AF_BOOL)
            value = LLVMBuildZExt(e->b, value, e->i8, "");
        LLVMBuildStore(e->b, value, ll_at(e, record, 8 * words));
    }
    if (!e->f.is_main)
        call_host(e, offsetof(AfCall, save), NULL, LL_VALUES(e->f.call, record, ll_i64(e, words)));
}

static void leave(AfEmitter *e, const AfNode *checkpoint, LlValue site)
{
    uint32_t recomputed = e->recomputed.n;
    if (checkpoint && checkpoint->kind != AF_CONST)
        write_record(e, checkpoint);
    af_forget_cold_nodes(e, recomputed);
    LlType result = LLVMGetReturnType(LLVMGlobalGetValueType(e->f.function));
    LLVMBuildRet(e->b, e->f.is_main ? site : LLVMBuildInsertValue(e->b, LLVMGetUndef(result), site, 0, ""));
}

/* The value of a checkpoint is the phi for the site in its block. */
static LlValue exit_phi(AfEmitter *e, const AfNode *checkpoint)
{
    bool is_shared = checkpoint && checkpoint->kind != AF_CONST;
    if (is_shared && e->values[checkpoint->id])
        return e->values[checkpoint->id];
    /* Other checks will come here, so what was computed for this one is out of reach. */
    af_forget_cold_nodes(e, 0);
    LlBlock here = LLVMGetInsertBlock(e->b);
    ll_move(e, ll_block(e, "exit"));
    LlValue site = LLVMBuildPhi(e->b, e->i64, "site");
    leave(e, checkpoint, site);
    ll_move(e, here);
    if (is_shared)
        e->values[checkpoint->id] = site;
    return site;
}

void af_leave_unless(AfEmitter *e, LlValue condition, const AfNode *checkpoint, LlValue site)
{
    LlValue phi = exit_phi(e, checkpoint);
    LlBlock next = ll_block(e, "");
    ll_incoming(e, phi, site);
    ll_branch_likely(e, condition, next, LLVMGetInstructionParent(phi));
    ll_move(e, next);
}

LlValue af_lower_leave(AfEmitter *e, const AfNode *n)
{
    leave(e, n->in[0], af_get(e, n->in[1]));
    return NULL;
}

LlValue af_lower_check(AfEmitter *e, const AfNode *n)
{
    const AfNode *condition = n->in[0];
    if (!af_is(condition, AF_OR)) {
        af_leave_unless(e, af_get(e, condition), n->in[1], af_get(e, n->in[2]));
        return NULL;
    }
    LlRarely rarely = ll_open_rarely(e, LLVMBuildNot(e->b, af_get(e, condition->in[0]), ""));
    af_leave_unless(e, af_get(e, condition->in[1]), n->in[1], af_get(e, n->in[2]));
    ll_close_rarely(e, rarely);
    return NULL;
}

/* One unsigned test passes the indices that are in range and not negative. */
LlValue af_lower_index(AfEmitter *e, const AfNode *n)
{
    LlValue i = af_get(e, n->in[0]), extent = af_get(e, n->in[1]);
    LlValue is_outside = LLVMBuildICmp(e->b, LLVMIntUGE, i, extent, "");
    LlBlock direct = LLVMGetInsertBlock(e->b);
    LlRarely rarely = ll_open_rarely(e, is_outside);
    LlValue wrapped = LLVMBuildAdd(e->b, i, extent, "");
    af_leave_unless(e, LLVMBuildICmp(e->b, LLVMIntULT, wrapped, extent, ""), n->in[2], af_get(e, n->in[3]));
    LlBlock from_end = LLVMGetInsertBlock(e->b);
    ll_close_rarely(e, rarely);
    LlValue phi = LLVMBuildPhi(e->b, e->i64, "");
    LLVMAddIncoming(phi, (LlValue[]){i, wrapped}, (LlBlock[]){direct, from_end}, 2);
    return phi;
}

static LlValue host_agrees(AfEmitter *e, size_t service)
{
    return LLVMBuildIsNull(e->b, call_host(e, service, e->i8, 1, &e->f.call), "");
}

LlValue af_lower_poll(AfEmitter *e, const AfNode *n)
{
    LlValue left = LLVMBuildSub(e->b, ll_load(e, e->i64, e->f.budget, 0), af_get(e, n->in[0]), "");
    LLVMBuildStore(e->b, left, e->f.budget);
    LlRarely rarely = ll_open_rarely(e, LLVMBuildICmp(e->b, LLVMIntSLT, left, ll_i64(e, 0), ""));
    af_leave_unless(e, host_agrees(e, offsetof(AfCall, poll)), n->in[1], af_get(e, n->in[2]));
    af_reload_budget(e);
    ll_close_rarely(e, rarely);
    return NULL;
}

LlValue af_lower_warn(AfEmitter *e, const AfNode *n)
{
    LlRarely rarely = ll_open_rarely(e, af_lower_noted(e, n));
    af_leave_unless(e, host_agrees(e, offsetof(AfCall, warn)), NULL, ll_i64(e, AF_SITE_HOST_ERROR));
    ll_close_rarely(e, rarely);
    return NULL;
}
