/* ll.c - small words for LLVM's builder: types, lanes, calls and blocks. */
#include "codegen/emit.h"

enum { MOST_LANES = 128, MOST_ARGUMENTS = 32 };

LlType ll_type(AfEmitter *e, AfType type, bool varies)
{
    if (af_is_complex(type)) {
        LlType part = ll_type(e, af_part_type(type), varies);
        return LLVMStructTypeInContext(e->llvm, (LlType[]){part, part}, 2, false);
    }
    LlType scalar = type == AF_BOOL  ? e->i1
                    : type == AF_F32 ? LLVMFloatTypeInContext(e->llvm)
                    : type == AF_F64 ? LLVMDoubleTypeInContext(e->llvm)
                    : af_types[type].kind == 'p'
                        ? e->ptr
                        : LLVMIntTypeInContext(e->llvm, 8 * (unsigned)af_types[type].bytes);
    return varies ? LLVMVectorType(scalar, e->f.lanes) : scalar;
}

static bool is_vector(LlType type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

static bool is_pair(LlValue v)
{
    return LLVMGetTypeKind(LLVMTypeOf(v)) == LLVMStructTypeKind;
}

static LlValue repeat(LlType type, LlValue constant)
{
    LlValue lanes[MOST_LANES];
    for (unsigned i = 0; i < LLVMGetVectorSize(type); i++)
        lanes[i] = constant;
    return LLVMConstVector(lanes, LLVMGetVectorSize(type));
}

LlValue ll_int(LlType type, int64_t value)
{
    if (is_vector(type))
        return repeat(type, ll_int(LLVMGetElementType(type), value));
    unsigned bits = LLVMGetIntTypeWidth(type);
    return LLVMConstInt(type, bits < 64 ? (uint64_t)value & UINT64_MAX >> (64 - bits) : (uint64_t)value,
                        bits > 64);
}

LlValue ll_i64(AfEmitter *e, int64_t value)
{
    return ll_int(e->i64, value);
}

LlValue ll_real(LlType type, double value)
{
    if (is_vector(type))
        return repeat(type, ll_real(LLVMGetElementType(type), value));
    bool is_half = LLVMGetTypeKind(type) == LLVMIntegerTypeKind;
    return is_half ? ll_int(type, af_half_bits(value)) : LLVMConstReal(type, value);
}

uint32_t ll_lanes(LlValue v)
{
    LlType type = is_pair(v) ? LLVMStructGetTypeAtIndex(LLVMTypeOf(v), 0) : LLVMTypeOf(v);
    return is_vector(type) ? LLVMGetVectorSize(type) : 0;
}

static LlValue part(AfEmitter *e, LlValue pair, unsigned which)
{
    return LLVMBuildExtractValue(e->b, pair, which, "");
}

LlValue ll_pair(AfEmitter *e, LlValue re, LlValue im)
{
    LlType type = LLVMStructTypeInContext(e->llvm, (LlType[]){LLVMTypeOf(re), LLVMTypeOf(im)}, 2, false);
    return LLVMBuildInsertValue(e->b, LLVMBuildInsertValue(e->b, LLVMGetPoison(type), re, 0, ""), im, 1, "");
}

/* Lane i of the result is lane first + i * step of x and y laid end to end. */
LlValue ll_shuffle(AfEmitter *e, LlValue x, LlValue y, uint32_t count, int first, int step)
{
    LlValue lanes[MOST_LANES];
    for (int i = 0; i < (int)count; i++)
        lanes[i] = ll_int(e->i32, first + i * step);
    return LLVMBuildShuffleVector(e->b, x, y ? y : LLVMGetPoison(LLVMTypeOf(x)),
                                  LLVMConstVector(lanes, count), "");
}

LlValue ll_splat(AfEmitter *e, LlValue v)
{
    if (ll_lanes(v))
        return v;
    if (is_pair(v)) {
        LlValue re = ll_splat(e, part(e, v, 0));
        return ll_pair(e, re, ll_splat(e, part(e, v, 1)));
    }
    LlValue one = LLVMBuildInsertElement(e->b, LLVMGetPoison(LLVMVectorType(LLVMTypeOf(v), e->f.lanes)), v,
                                         ll_i64(e, 0), "");
    return ll_shuffle(e, one, NULL, e->f.lanes, 0, 0);
}

LlValue ll_iota(AfEmitter *e, LlType element)
{
    LlValue lanes[MOST_LANES];
    for (uint32_t i = 0; i < e->f.lanes; i++)
        lanes[i] = ll_int(element, i);
    return LLVMConstVector(lanes, e->f.lanes);
}

LlValue ll_first_lanes(AfEmitter *e, LlValue count)
{
    LlType narrow = e->f.lanes > 16 ? e->i8 : e->i32;
    count = LLVMBuildTrunc(e->b, ll_intrinsic1(e, "llvm.umin", LL_VALUES(count, ll_i64(e, e->f.lanes))),
                           narrow, "");
    return LLVMBuildICmp(e->b, LLVMIntSLT, ll_iota(e, narrow), ll_splat(e, count), "");
}

LlValue ll_any(AfEmitter *e, LlValue flags)
{
    if (!ll_lanes(flags))
        return flags;
    if (e->f.mask)
        flags = LLVMBuildAnd(e->b, flags, e->f.mask, "");
    return LLVMBuildIsNotNull(
        e->b, LLVMBuildBitCast(e->b, flags, LLVMIntTypeInContext(e->llvm, ll_lanes(flags)), ""), "");
}

LlValue ll_select(AfEmitter *e, LlValue condition, LlValue x, LlValue y)
{
    if (!is_pair(x))
        return LLVMBuildSelect(e->b, condition, x, y, "");
    LlValue parts[2];
    for (unsigned i = 0; i < 2; i++) {
        LlValue ours = part(e, x, i);
        parts[i] = ll_select(e, condition, ours, part(e, y, i));
    }
    return ll_pair(e, parts[0], parts[1]);
}

/* --- Memory --- */

LlValue ll_slot(AfEmitter *e, uint64_t bytes)
{
    LlBlock here = LLVMGetInsertBlock(e->b);
    ll_move(e, e->f.slots);
    LlValue slot = LLVMBuildAlloca(e->b, LLVMArrayType2(e->i64, (bytes + 7) / 8), "");
    ll_move(e, here);
    return slot;
}

LlValue ll_constant_data(AfEmitter *e, const void *data, size_t bytes)
{
    LlValue text = LLVMConstStringInContext(e->llvm, data, (unsigned)bytes, true);
    LlValue global = LLVMAddGlobal(e->module, LLVMTypeOf(text), "");
    LLVMSetInitializer(global, text);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, 8);
    return global;
}

LlValue ll_at(AfEmitter *e, LlValue pointer, int64_t bytes)
{
    return LLVMBuildGEP2(e->b, e->i8, pointer, (LlValue[]){ll_i64(e, bytes)}, 1, "");
}

LlValue ll_conceal(AfEmitter *e, LlValue pointer)
{
    LlType type = LLVMFunctionType(e->ptr, &e->ptr, 1, false);
    LlValue nothing = LLVMGetInlineAsm(type, "", 0, "=r,0", 4, false, false, LLVMInlineAsmDialectATT, false);
    LlValue call = LLVMBuildCall2(e->b, type, nothing, &pointer, 1, "");
    ll_attribute(e, call, "memory", 0);
    return call;
}

LlValue ll_load(AfEmitter *e, LlType type, LlValue pointer, int64_t offset)
{
    LlValue value = LLVMBuildLoad2(e->b, type, ll_at(e, pointer, offset), "");
    LLVMSetAlignment(value, Py_MIN(LLVMGetAlignment(value), 8));
    return value;
}

/* --- Calls --- */

static LlType signature(AfEmitter *e, LlType result, unsigned n, LlValue *args)
{
    LlType types[MOST_ARGUMENTS];
    for (unsigned i = 0; i < n; i++)
        types[i] = LLVMTypeOf(args[i]);
    return LLVMFunctionType(result ? result : LLVMVoidTypeInContext(e->llvm), types, n, false);
}

void ll_setting(AfEmitter *e, LlValue function, const char *key, const char *value)
{
    LLVMAddAttributeAtIndex(
        function, LLVMAttributeFunctionIndex,
        LLVMCreateStringAttribute(e->llvm, key, (unsigned)strlen(key), value, (unsigned)strlen(value)));
}

void ll_attribute(AfEmitter *e, LlValue function, const char *name, uint64_t value)
{
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    (LLVMIsACallInst(function) ? LLVMAddCallSiteAttribute : LLVMAddAttributeAtIndex)(
        function, LLVMAttributeFunctionIndex, LLVMCreateEnumAttribute(e->llvm, kind, value));
}

LlValue ll_call(AfEmitter *e, LlValue callee, LlType result, unsigned n, LlValue *args)
{
    return LLVMBuildCall2(e->b, signature(e, result, n, args), callee, args, n, "");
}

LlValue ll_call_named(AfEmitter *e, const char *name, LlType result, unsigned n, LlValue *args)
{
    LlValue callee = LLVMGetNamedFunction(e->module, name);
    if (!callee) {
        callee = LLVMAddFunction(e->module, name, signature(e, result, n, args));
        ll_attribute(e, callee, "nounwind", 0);
        ll_attribute(e, callee, "nobuiltin", 0);
    }
    return ll_call(e, callee, result, n, args);
}

LlValue ll_call_pure(AfEmitter *e, const char *name, LlType result, unsigned n, LlValue *args)
{
    LlValue call = ll_call_named(e, name, result, n, args), callee = LLVMGetCalledValue(call);
    ll_attribute(e, callee, "memory", 0);
    ll_attribute(e, callee, "willreturn", 0);
    return call;
}

LlValue ll_intrinsic(AfEmitter *e, const char *name, unsigned ntypes, LlType *types, unsigned n,
                     LlValue *args)
{
    LlValue callee =
        LLVMGetIntrinsicDeclaration(e->module, LLVMLookupIntrinsicID(name, strlen(name)), types, ntypes);
    return LLVMBuildCall2(e->b, LLVMGlobalGetValueType(callee), callee, args, n, "");
}

LlValue ll_intrinsic1(AfEmitter *e, const char *name, unsigned n, LlValue *args)
{
    return ll_intrinsic(e, name, 1, (LlType[]){LLVMTypeOf(args[0])}, n, args);
}

/* --- Blocks --- */

LlBlock ll_block(AfEmitter *e, const char *name)
{
    return LLVMAppendBasicBlockInContext(e->llvm, e->f.function, name);
}

void ll_move(AfEmitter *e, LlBlock block)
{
    LLVMPositionBuilderAtEnd(e->b, block);
}

void ll_incoming(AfEmitter *e, LlValue phi, LlValue value)
{
    LLVMAddIncoming(phi, &value, (LlBlock[]){LLVMGetInsertBlock(e->b)}, 1);
}

void ll_branch_likely(AfEmitter *e, LlValue condition, LlBlock likely, LlBlock otherwise)
{
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(e->llvm, "branch_weights", 14),
                                 LLVMValueAsMetadata(ll_int(e->i32, 1 << 20)),
                                 LLVMValueAsMetadata(ll_int(e->i32, 1))};
    LLVMSetMetadata(LLVMBuildCondBr(e->b, condition, likely, otherwise),
                    LLVMGetMDKindIDInContext(e->llvm, "prof", 4),
                    LLVMMetadataAsValue(e->llvm, LLVMMDNodeInContext2(e->llvm, weights, AF_COUNT(weights))));
}

LlRarely ll_open_rarely(AfEmitter *e, LlValue condition)
{
    LlBlock before = LLVMGetInsertBlock(e->b), rare = ll_block(e, "rare"), after = ll_block(e, "");
    ll_branch_likely(e, LLVMBuildNot(e->b, condition, ""), after, rare);
    ll_move(e, rare);
    return (LlRarely){before, after, e->recomputed.n};
}

LlRarely ll_open_if(AfEmitter *e, LlValue condition)
{
    LlBlock before = LLVMGetInsertBlock(e->b), then = ll_block(e, "then"), after = ll_block(e, "");
    LLVMBuildCondBr(e->b, condition, then, after);
    ll_move(e, then);
    return (LlRarely){before, after, e->recomputed.n};
}

LlValue ll_rejoin(AfEmitter *e, LlRarely rarely, LlValue usual, LlValue rare)
{
    LlBlock last = LLVMGetInsertBlock(e->b);
    ll_close_rarely(e, rarely);
    LlValue phi = LLVMBuildPhi(e->b, LLVMTypeOf(usual), "");
    LLVMAddIncoming(phi, (LlValue[]){usual, rare}, (LlBlock[]){rarely.before, last}, 2);
    return phi;
}

void ll_close_rarely(AfEmitter *e, LlRarely rarely)
{
    af_forget_cold_nodes(e, rarely.recomputed);
    LLVMBuildBr(e->b, rarely.after);
    ll_move(e, rarely.after);
}
