/* heap.c - the objects of standalone code, which runtime/objects/object.h lays out. */
#include "codegen/emit.h"
#include "objects/object.h"

static LlValue load_once(AfEmitter *e, LlValue from, int64_t offset)
{
    static const char kind[] = "invariant.load";
    LlValue x = ll_load(e, e->ptr, from, offset);
    LLVMSetMetadata(x, LLVMGetMDKindIDInContext(e->llvm, kind, sizeof kind - 1),
                    LLVMMetadataAsValue(e->llvm, LLVMMDNodeInContext2(e->llvm, NULL, 0)));
    return x;
}

/* The unit's address for a constant is one more than its place in the table. */
LlValue af_heap_constant(AfEmitter *e, int64_t k)
{
    LlValue table =
        load_once(e, load_once(e, e->f.call, offsetof(AfCall, heap)), offsetof(AfHeap, constants));
    return load_once(e, table, 8 * ((intptr_t)e->unit->addresses.at[k] - 1));
}

static LlValue load_count(AfEmitter *e, LlValue object)
{
    return af_tag(e, ll_load(e, e->i64, object, offsetof(AfObject, count)), "counts");
}

/* Continues in a new block if a condition holds, and else in `otherwise`. */
static void go_on_if(AfEmitter *e, LlValue condition, LlBlock otherwise)
{
    LlBlock next = ll_block(e, "");
    ll_branch_likely(e, condition, next, otherwise);
    ll_move(e, next);
}

static void end_at(AfEmitter *e, LlBlock after)
{
    LLVMBuildBr(e->b, after);
    ll_move(e, after);
}

void af_count_on_heap(AfEmitter *e, LlValue object, int change)
{
    LlBlock after = ll_block(e, "");
    LlValue old = load_count(e, object);
    go_on_if(e, LLVMBuildICmp(e->b, LLVMIntSGT, old, ll_i64(e, 0), ""), after);
    LlValue count = LLVMBuildAdd(e->b, old, ll_i64(e, change), "");
    af_tag(e, LLVMBuildStore(e->b, count, object), "counts");
    if (change < 0) {
        LlRarely rarely = ll_open_rarely(e, LLVMBuildIsNull(e->b, count, ""));
        ll_call_named(e, "af_heap_free", NULL, LL_VALUES(e->f.call, object));
        ll_close_rarely(e, rarely);
    }
    end_at(e, after);
}

/* A number that nothing else refers to is changed in place. */
static void put_number(AfEmitter *e, const AfNode *n, LlValue slot, LlValue old)
{
    LlValue x = af_get(e, n->in[2]), kind = ll_i64(e, n->in[2]->type == AF_F64 ? AF_IS_FLOAT : AF_IS_INT);
    LlBlock replace = ll_block(e, "replace"), after = ll_block(e, "");
    go_on_if(e, LLVMBuildIsNotNull(e->b, old, ""), replace);
    LlValue is_ours = LLVMBuildICmp(e->b, LLVMIntEQ, load_count(e, old), ll_i64(e, 1), "");
    LlValue class = af_tag(e, ll_load(e, e->i64, old, offsetof(AfObject, kind)), "classes");
    go_on_if(e, LLVMBuildAnd(e->b, is_ours, LLVMBuildICmp(e->b, LLVMIntEQ, class, kind, ""), ""), replace);
    af_tag_field(e, LLVMBuildStore(e->b, x, ll_at(e, old, offsetof(AfNumberObject, whole))), n->in[2]->type);
    LLVMBuildBr(e->b, after);
    ll_move(e, replace);
    LlValue bits = LLVMBuildBitCast(e->b, x, e->i64, "");
    LlValue fails = ll_call_named(e, "af_heap_put_number", e->i64, LL_VALUES(e->f.call, slot, kind, bits));
    af_leave_unless(e, LLVMBuildIsNull(e->b, fails, ""), n->in[3], af_get(e, n->in[4]));
    end_at(e, after);
}

/* The slot may be empty, and may become so. */
void af_put_on_heap(AfEmitter *e, const AfNode *n)
{
    LlValue slot = af_get(e, n->in[1]), old = af_tag_field(e, ll_load(e, e->ptr, slot, 0), AF_HANDLE);
    if (n->in[2]->type != AF_HANDLE) {
        put_number(e, n, slot, old);
        return;
    }
    LlValue object = af_get(e, n->in[2]);
    LlBlock after = ll_block(e, "");
    if (n->in[2]->kind != AF_CONST)
        af_count_on_heap(e, object, 1);
    af_tag_field(e, LLVMBuildStore(e->b, object, slot), AF_HANDLE);
    go_on_if(e, LLVMBuildIsNotNull(e->b, old, ""), after);
    af_count_on_heap(e, old, -1);
    end_at(e, after);
}

LlValue af_lower_operate(AfEmitter *e, const AfNode *n)
{
    return af_lower_host(e, n, "af_operate");
}
