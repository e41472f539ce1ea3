/* objects.c - Python objects in place: their counts, their fields, and calls of the host's functions for
 * them. Nothing else in codegen/ knows how CPython lays an object out. */
#include "codegen/emit.h"

#define FIELD(type, field) ((int64_t)offsetof(type, field))

static LlValue load_field(AfEmitter *e, AfType type, LlValue object, int64_t offset)
{
    return af_tag_field(e, ll_load(e, ll_type(e, type, false), object, offset), type);
}

static LlValue has_class(AfEmitter *e, LlValue object, int class)
{
    return LLVMBuildICmp(e->b, LLVMIntEQ, load_field(e, AF_PTR, object, FIELD(PyObject, ob_type)),
                         af_address(e, class), "");
}

static void leave_unless(AfEmitter *e, const AfNode *n, LlValue condition)
{
    int64_t site = n->in[n->nin - 1]->integer; /* or its complement, if the error may be caught */
    af_leave_unless(e, condition, n->in[n->nin - 2], ll_i64(e, site < 0 ? ~site : site));
}

/* --- Reference counts --- */

/* From CPython 3.12, the count is the low half of its word, and is negative for an object that never dies. */
static LlValue load_count(AfEmitter *e, LlValue object)
{
    return af_tag(e, ll_load(e, PY_VERSION_HEX >= 0x030c0000 ? e->i32 : e->i64, object, 0), "counts");
}

void af_count_object(AfEmitter *e, LlValue object, int change)
{
    LlValue old = load_count(e, object), step = ll_int(LLVMTypeOf(old), change);
    if (PY_VERSION_HEX >= 0x030c0000) {
        LlValue zero = ll_int(LLVMTypeOf(old), 0);
        step = LLVMBuildSelect(e->b, LLVMBuildICmp(e->b, LLVMIntSLT, old, zero, ""), zero, step, "");
    }
    LlValue count = LLVMBuildAdd(e->b, old, step, "");
    af_tag(e, LLVMBuildStore(e->b, count, object), "counts");
    if (change < 0) {
        LlRarely rarely = ll_open_rarely(e, LLVMBuildIsNull(e->b, count, ""));
        ll_call_named(e, "_Py_Dealloc", NULL, 1, &object);
        ll_close_rarely(e, rarely);
    }
}

/* An ndarray as an owner has the lowest bit of its address set. */
LlValue af_lower_adopt(AfEmitter *e, const AfNode *n)
{
    return ll_at(e, af_get(e, n->in[0]), 1);
}

LlValue af_is_adopted(AfEmitter *e, LlValue owner)
{
    return LLVMBuildTrunc(e->b, LLVMBuildPtrToInt(e->b, owner, e->i64, ""), e->i1, "");
}

/* --- Reading --- */

LlValue af_lower_field(AfEmitter *e, const AfNode *n)
{
    return load_field(e, n->type, af_get(e, n->in[0]), n->in[1]->integer);
}

LlValue af_lower_peek(AfEmitter *e, const AfNode *n)
{
    LlValue object = load_field(e, AF_HANDLE, af_get(e, n->in[1]), 0);
    leave_unless(e, n, LLVMBuildIsNotNull(e->b, object, ""));
    return object;
}

/* An int of at most one digit is read here, and a longer one by the host. */
static LlValue unbox_int(AfEmitter *e, const AfNode *n, LlValue object)
{
    LLVMBuilderRef b = e->b;
    leave_unless(e, n, has_class(e, object, AF_INT_CLASS));
    LlValue size = load_field(e, AF_I64, object, 16),
            digit = LLVMBuildZExt(b, load_field(e, AF_U32, object, 24), e->i64, "");
#if PY_VERSION_HEX >= 0x030c0000
    LlValue is_long = LLVMBuildICmp(b, LLVMIntUGE, size, ll_i64(e, 2 << 3), "");
    LlValue sign = LLVMBuildSub(b, ll_i64(e, 1), LLVMBuildAnd(b, size, ll_i64(e, 3), ""), "");
#else
    LlValue is_long = LLVMBuildICmp(b, LLVMIntUGT, LLVMBuildAdd(b, size, ll_i64(e, 1), ""), ll_i64(e, 2), ""),
            sign = size;
#endif
    LlValue usual = LLVMBuildMul(b, sign, digit, "");
    LlRarely rarely = ll_open_rarely(e, is_long);
    LlType pair = LLVMStructTypeInContext(e->llvm, (LlType[]){e->i64, e->i64}, 2, false);
    LlValue read = ll_call_pure(e, "af_read_int", pair, 1, &object);
    ll_attribute(e, LLVMGetCalledValue(read), "memory", LL_READS_ARGUMENTS);
    leave_unless(e, n, LLVMBuildIsNull(b, LLVMBuildExtractValue(b, read, 1, ""), ""));
    return ll_rejoin(e, rarely, usual, LLVMBuildExtractValue(b, read, 0, ""));
}

LlValue af_lower_unbox(AfEmitter *e, const AfNode *n)
{
    LLVMBuilderRef b = e->b;
    LlValue object = af_get(e, n->in[0]);
    if (n->type == AF_I64)
        return unbox_int(e, n, object);
    LlBlock real = ll_block(e, "float"), whole = ll_block(e, "int"), after = ll_block(e, "");
    LLVMBuildCondBr(b, has_class(e, object, AF_FLOAT_CLASS), real, whole);
    ll_move(e, after);
    LlValue phi = LLVMBuildPhi(b, ll_type(e, AF_F64, false), "");
    ll_move(e, real);
    ll_incoming(e, phi, load_field(e, AF_F64, object, FIELD(PyFloatObject, ob_fval)));
    LLVMBuildBr(b, after);
    ll_move(e, whole);
    LlValue number = unbox_int(e, n, object),
            shifted = LLVMBuildAdd(b, number, ll_i64(e, (int64_t)1 << 53), "");
    leave_unless(e, n, LLVMBuildICmp(b, LLVMIntULE, shifted, ll_i64(e, (int64_t)1 << 54), ""));
    ll_incoming(e, phi, LLVMBuildSIToFP(b, number, LLVMTypeOf(phi), ""));
    LLVMBuildBr(b, after);
    ll_move(e, after);
    return phi;
}

/* An instance keeps its attributes in the order of its class's keys, even once it has a dict, as long as that
 * shares those keys. */
LlValue af_lower_values(AfEmitter *e, const AfNode *n)
{
    LlValue object = af_get(e, n->in[0]);
#if PY_VERSION_HEX >= 0x030d0000
    enum { INLINE_VALUES = sizeof(PyObject), VALID = 3, VALUES = 8 };
    leave_unless(e, n, LLVMBuildIsNotNull(e->b, load_field(e, AF_I8, object, INLINE_VALUES + VALID), ""));
    return ll_at(e, object, INLINE_VALUES + VALUES);
#else
    enum { OWN_VALUES = -32, DICT = -24, TAGGED = PY_VERSION_HEX >= 0x030c0000 };
    LlValue values = load_field(e, AF_PTR, object, TAGGED ? DICT : OWN_VALUES);
    LlValue has_dict =
        TAGGED ? LLVMBuildNot(e->b, af_is_adopted(e, values), "") : LLVMBuildIsNull(e->b, values, "");
    values = ll_at(e, values, TAGGED);
    LlRarely rarely = ll_open_rarely(e, has_dict);
    LlValue found = ll_call_named(e, "af_values_in_dict", e->ptr, LL_VALUES(object, af_get(e, n->in[1])));
    /* It may move the values, but only from where native code cannot have seen them. */
    ll_attribute(e, LLVMGetCalledValue(found), "memory", LL_INACCESSIBLE_MEMORY_ONLY);
    leave_unless(e, n, LLVMBuildIsNotNull(e->b, found, ""));
    return ll_rejoin(e, rarely, values, found);
#endif
}

/* --- Writing --- */

static LlValue succeeded(AfEmitter *e, LlValue result)
{
    return LLVMTypeOf(result) == e->ptr ? LLVMBuildIsNotNull(e->b, result, "")
                                        : LLVMBuildICmp(e->b, LLVMIntSGE, result, ll_i64(e, 0), "");
}

/* A float that nothing else refers to can be changed in place, since nobody could tell. */
static void put_float(AfEmitter *e, const AfNode *n, LlValue slot, LlValue value)
{
    LlValue old = load_field(e, AF_HANDLE, slot, 0), count = load_count(e, old),
            is_float = has_class(e, old, AF_FLOAT_CLASS);
    LlValue is_ours = LLVMBuildICmp(e->b, LLVMIntEQ, count, ll_int(LLVMTypeOf(count), 1), "");
    LlBlock reuse = ll_block(e, "reuse"), replace = ll_block(e, "replace"), after = ll_block(e, "");
    ll_branch_likely(e, LLVMBuildAnd(e->b, is_float, is_ours, ""), reuse, replace);
    ll_move(e, reuse);
    af_tag_field(e, LLVMBuildStore(e->b, value, ll_at(e, old, FIELD(PyFloatObject, ob_fval))), AF_F64);
    LLVMBuildBr(e->b, after);
    ll_move(e, replace);
    leave_unless(e, n, succeeded(e, ll_call_named(e, "af_put_float", e->i64, LL_VALUES(slot, value))));
    LLVMBuildBr(e->b, after);
    ll_move(e, after);
}

LlValue af_lower_put(AfEmitter *e, const AfNode *n)
{
    LlValue slot = af_get(e, n->in[1]), value = af_get(e, n->in[2]);
    if (e->unit->is_standalone) {
        af_put_on_heap(e, n);
    } else if (n->in[2]->type == AF_F64) {
        put_float(e, n, slot, value);
    } else if (n->in[2]->type == AF_I64) {
        leave_unless(e, n, succeeded(e, ll_call_named(e, "af_put_int", e->i64, LL_VALUES(slot, value))));
    } else {
        LlValue old = load_field(e, AF_HANDLE, slot, 0);
        af_count_object(e, value, 1);
        af_tag_field(e, LLVMBuildStore(e->b, value, slot), AF_HANDLE);
        af_count_object(e, old, -1);
    }
    return NULL;
}

/* A pack reaches the host as its length and then its words. */
LlValue af_lower_host(AfEmitter *e, const AfNode *n, const char *name)
{
    LlValue args[8] = {e->f.call, af_get(e, n->in[n->nin - 1])};
    for (uint32_t i = 0; i + 2 < n->nin; i++) {
        const AfNode *x = n->in[i];
        args[2 + i] = x->type == AF_BUNDLE ? ll_slot(e, 8 + 32 * (uint64_t)x->nin) : af_get(e, x);
        if (x->type == AF_BUNDLE) {
            LLVMBuildStore(e->b, ll_i64(e, x->nin), args[2 + i]);
            af_write_words(e, x, 0, ll_at(e, args[2 + i], 8));
        }
    }
    if (e->unit->is_standalone)
        name = af_format(e->cx, "af_heap_%s", name + strlen("af_"));
    LlValue result = ll_call_named(e, name, n->type == AF_HANDLE ? e->ptr : e->i64, n->nin, args);
    leave_unless(e, n, succeeded(e, result));
    return result;
}
