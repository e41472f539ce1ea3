/* exits.c - checks and polls, and the blocks that leave native code.
 * All the checks of one checkpoint share one block, which writes its recipe and its values as 64-bit words.
 */
#include "codegen/emit.h"

static LlValue call_host(AfEmitter *e, size_t service, LlType result, unsigned n, LlValue *args)
{
    return ll_call(e, ll_load(e, e->ptr, e->f.call, (int64_t)service), result, n, args);
}

static void store_value(AfEmitter *e, const AfNode *n, LlValue pointer, unsigned alignment)
{
    LlValue value = af_get(e, n);
    if (n->type == AF_BOOL)
        value = LLVMBuildZExt(e->b, value, e->i8, "");
    LLVMSetAlignment(LLVMBuildStore(e->b, value, pointer), alignment);
}

int64_t af_write_words(AfEmitter *e, const AfNode *bundle, uint32_t first, LlValue words)
{
    int64_t count = 0;
    for (uint32_t i = first; i < bundle->nin; count += af_words(bundle->in[i++]->type))
        store_value(e, bundle->in[i], ll_at(e, words, 8 * count), 8);
    return count;
}

static void write_record(AfEmitter *e, const AfNode *checkpoint)
{
    LlValue record = e->f.is_main ? ll_load(e, e->ptr, e->f.call, offsetof(AfCall, outputs))
                                  : ll_slot(e, 32 * (uint64_t)checkpoint->nin);
    int64_t words = af_write_words(e, checkpoint, 0, record);
    if (!e->f.is_main)
        call_host(e, offsetof(AfCall, save), NULL, LL_VALUES(e->f.call, record, ll_i64(e, words)));
}

/* The host gets the culprit, and then the objects that it has to release, or NULL for a buffer. */
static void hand_over(AfEmitter *e, const AfNode *holding)
{
    LlValue objects = ll_slot(e, 8 * (uint64_t)holding->nin);
    for (uint32_t i = 1; i < holding->nin; i++) {
        LlValue x = af_get(e, holding->in[i]);
        if (holding->in[i]->type == AF_REF)
            x = LLVMBuildSelect(e->b, af_is_adopted(e, x), ll_at(e, x, -1), LLVMConstNull(e->ptr), "");
        LLVMBuildStore(e->b, x, ll_at(e, objects, 8 * ((int64_t)i - 1)));
    }
    ll_call_named(e, "af_take_over", NULL, LL_VALUES(e->f.call, objects, ll_i64(e, holding->nin - 1)));
}

/* The objects of standalone code go with their heap. */
static const AfNode *needed_part(const AfEmitter *e, const AfNode *checkpoint)
{
    return e->unit->is_standalone && af_is(checkpoint, AF_HOLDING) ? checkpoint->in[0] : checkpoint;
}

static LlValue exit_phi(AfEmitter *e, const AfNode *checkpoint);

static void leave(AfEmitter *e, const AfNode *checkpoint, LlValue site)
{
    uint32_t recomputed = e->recomputed.n;
    checkpoint = needed_part(e, checkpoint);
    if (af_is(checkpoint, AF_HOLDING)) {
        hand_over(e, checkpoint);
        LlValue phi = exit_phi(e, checkpoint->in[0]);
        ll_incoming(e, phi, site);
        LLVMBuildBr(e->b, LLVMGetInstructionParent(phi));
    } else {
        if (checkpoint->kind != AF_CONST)
            write_record(e, checkpoint);
        LlType result = LLVMGetReturnType(LLVMGlobalGetValueType(e->f.function));
        LLVMBuildRet(e->b,
                     e->f.is_main ? site : LLVMBuildInsertValue(e->b, LLVMGetUndef(result), site, 0, ""));
    }
    af_forget_cold_nodes(e, recomputed);
}

/* It is cold, so this is in an exit. A launch that is waiting might still use the memory that it gets. */
LlValue af_lower_rebuilt(AfEmitter *e, const AfNode *n)
{
    if (n->prim == AF_INSIDE)
        return ll_at(e, ll_load(e, e->ptr, af_get(e, n->in[0]), offsetof(AfBuffer, data)), n->in[1]->integer);
    int64_t item = af_types[n->in[1]->type].bytes;
    ll_call_named(e, "af_flush", e->i64, 1, &e->f.call);
    LlValue buffer = ll_call_named(e, "af_buffer_new", e->ptr,
                                   LL_VALUES(e->f.call, ll_i64(e, item * (n->nin - 1)), ll_i64(e, false)));
    LlBlock made = ll_block(e, ""), failed = ll_block(e, "no_memory");
    ll_branch_likely(e, LLVMBuildIsNotNull(e->b, buffer, ""), made, failed);
    ll_move(e, failed);
    leave(e, &(AfNode){.kind = AF_CONST}, ll_i64(e, AF_SITE_NO_MEMORY));
    ll_move(e, made);
    LlValue data = ll_load(e, e->ptr, buffer, offsetof(AfBuffer, data));
    for (uint32_t i = 1; i < n->nin; i++)
        store_value(e, n->in[i], ll_at(e, data, item * (i - 1)), (unsigned)Py_MIN(item, 8));
    return buffer;
}

/* The value of a checkpoint is the phi for the site in its block. */
static LlValue exit_phi(AfEmitter *e, const AfNode *checkpoint)
{
    checkpoint = needed_part(e, checkpoint);
    bool is_shared = checkpoint->kind != AF_CONST;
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

/* A tile has one way out, which tells the runtime that the attempt has failed. */
static LlBlock way_out_of_tile(AfEmitter *e)
{
    if (!e->f.way_out) {
        LlBlock here = LLVMGetInsertBlock(e->b);
        ll_move(e, e->f.way_out = ll_block(e, "give_up"));
        af_add_note(e, ll_i64(e, AF_SITE_FAULT), ll_i64(e, AF_NOTE_FAULT));
        LLVMBuildRetVoid(e->b);
        ll_move(e, here);
    }
    return e->f.way_out;
}

void af_leave_unless(AfEmitter *e, LlValue condition, const AfNode *checkpoint, LlValue site)
{
    LlValue phi = e->f.lanes ? NULL : exit_phi(e, checkpoint);
    LlBlock next = ll_block(e, "");
    if (phi)
        ll_incoming(e, phi, site);
    if (ll_lanes(condition))
        condition = LLVMBuildNot(e->b, ll_any(e, LLVMBuildNot(e->b, condition, "")), "");
    ll_branch_likely(e, condition, next, phi ? LLVMGetInstructionParent(phi) : way_out_of_tile(e));
    ll_move(e, next);
}

/* The budget tells the host how much work the loops have done. */
LlValue af_lower_leave(AfEmitter *e, const AfNode *n)
{
    if (e->flow.past_loops)
        af_publish_budget(e);
    leave(e, n->in[0], af_get(e, n->in[1]));
    return NULL;
}

LlValue af_lower_check(AfEmitter *e, const AfNode *n)
{
    const AfNode *condition = n->in[0];
    if (!af_is(condition, AF_OR) || e->varies[n->id]) {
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
    LlRarely rarely = ll_open_rarely(e, LLVMBuildICmp(e->b, LLVMIntUGE, i, extent, ""));
    LlValue wrapped = LLVMBuildAdd(e->b, i, extent, "");
    af_leave_unless(e, LLVMBuildICmp(e->b, LLVMIntULT, wrapped, extent, ""), n->in[2], af_get(e, n->in[3]));
    return ll_rejoin(e, rarely, i, wrapped);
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
    af_publish_budget(e);
    if (n->nin > 3)
        af_write_words(e, n->in[3], 0, ll_load(e, e->ptr, e->f.call, offsetof(AfCall, outputs)));
    af_leave_unless(e, host_agrees(e, offsetof(AfCall, poll)), n->in[1], af_get(e, n->in[2]));
    af_reload_budget(e);
    ll_close_rarely(e, rarely);
    return NULL;
}

LlValue af_lower_warn(AfEmitter *e, const AfNode *n)
{
    LlValue is_noted = af_lower_noted(e, n);
    LlRarely rarely = ll_open_rarely(e, LLVMBuildOr(e->b, is_noted, af_is_pending(e), ""));
    LlValue fails = ll_call_named(e, "af_give_notes", e->i8, 1, &e->f.call);
    af_leave_unless(e, LLVMBuildIsNull(e->b, fails, ""), n->in[0], ll_i64(e, AF_SITE_HOST_ERROR));
    ll_close_rarely(e, rarely);
    return NULL;
}
