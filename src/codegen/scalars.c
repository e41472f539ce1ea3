/* scalars.c - arithmetic. Each function serves one value and a vector of them alike. */
#include "codegen/emit.h"

typedef struct {
    LlValue x, y;
    AfType type; /* of the operands */
    LlType ll;
} Operands;

static Operands operands_of(AfEmitter *e, const AfNode *n)
{
    LlValue x = af_in(e, n, 0);
    return (Operands){x, n->nin > 1 ? af_in(e, n, 1) : x, n->in[0]->type, LLVMTypeOf(x)};
}

static LlValue compare(AfEmitter *e, AfPrim prim, AfType type, LlValue x, LlValue y)
{
    static const LLVMRealPredicate reals[] = {LLVMRealOEQ, LLVMRealUNE, LLVMRealOLT, LLVMRealOLE};
    static const LLVMIntPredicate integers[2][4] = {{LLVMIntEQ, LLVMIntNE, LLVMIntULT, LLVMIntULE},
                                                    {LLVMIntEQ, LLVMIntNE, LLVMIntSLT, LLVMIntSLE}};
    if (af_is_float(type))
        return LLVMBuildFCmp(e->b, reals[prim - AF_EQ], x, y, "");
    return LLVMBuildICmp(e->b, integers[af_is_signed(type)][prim - AF_EQ], x, y, "");
}

LlValue af_combine(AfEmitter *e, AfPrim prim, AfType type, LlValue x, LlValue y)
{
    static const LLVMOpcode opcodes[2][7] = {
        {LLVMAdd, LLVMSub, LLVMMul, LLVMSDiv, LLVMAnd, LLVMOr, LLVMXor},
        {LLVMFAdd, LLVMFSub, LLVMFMul, LLVMFDiv, LLVMAnd, LLVMOr, LLVMXor}};
    if (prim != AF_MIN && prim != AF_MAX)
        return LLVMBuildBinOp(e->b, opcodes[af_is_float(type)][prim - AF_ADD], x, y, "");
    LlValue best = LLVMBuildSelect(
        e->b, prim == AF_MIN ? compare(e, AF_LT, type, x, y) : compare(e, AF_LT, type, y, x), x, y, "");
    return af_is_float(type) ? LLVMBuildSelect(e->b, LLVMBuildFCmp(e->b, LLVMRealUNO, x, x, ""), x, best, "")
                             : best;
}

LlValue af_lower_arithmetic(AfEmitter *e, const AfNode *n)
{
    Operands o = operands_of(e, n);
    return af_combine(e, n->prim, o.type, o.x, o.y);
}

LlValue af_lanes_before(AfEmitter *e, const AfNode *condition)
{
    if (!af_is(condition, AF_LE) || e->varies[condition->in[0]->id] ||
        !af_counts_lanes(e, condition->in[1], e->f.index))
        return NULL;
    const AfNode *counter = condition->in[1];
    LlValue first = e->values[e->f.index->id];
    if (counter != e->f.index)
        first = LLVMBuildAdd(e->b, first, af_get(e, counter->in[0]), "");
    return LLVMBuildSub(e->b, af_combine(e, AF_MAX, AF_I64, af_get(e, condition->in[0]), first), first, "");
}

LlValue af_lower_comparison(AfEmitter *e, const AfNode *n)
{
    /* This needs no vector of 64-bit numbers, which would be several registers wide. */
    LlValue before = af_lanes_before(e, n);
    if (before)
        return LLVMBuildNot(e->b, ll_first_lanes(e, before), "");
    Operands o = operands_of(e, n);
    return compare(e, n->prim, o.type, o.x, o.y);
}

LlValue af_lower_negation(AfEmitter *e, const AfNode *n)
{
    LlValue x = af_in(e, n, 0);
    return (n->prim == AF_NOT      ? LLVMBuildNot
            : af_is_float(n->type) ? LLVMBuildFNeg
                                   : LLVMBuildNeg)(e->b, x, "");
}

LlValue af_lower_magnitude(AfEmitter *e, const AfNode *n)
{
    LlValue x = af_in(e, n, 0);
    return af_is_float(n->type) ? ll_intrinsic1(e, "llvm.fabs", 1, &x)
                                : ll_intrinsic1(e, "llvm.abs", LL_VALUES(x, ll_int(e->i1, 0)));
}

LlValue af_lower_leading_zeros(AfEmitter *e, const AfNode *n)
{
    return ll_intrinsic1(e, "llvm.ctlz", LL_VALUES(af_in(e, n, 0), ll_int(e->i1, 0)));
}

LlValue af_lower_shift(AfEmitter *e, const AfNode *n)
{
    Operands o = operands_of(e, n);
    LlValue most = ll_int(o.ll, 8 * af_types[o.type].bytes - 1);
    LlValue in_range = LLVMBuildICmp(e->b, LLVMIntULE, o.y, most, "");
    if (n->prim == AF_SHR && af_is_signed(o.type))
        return LLVMBuildAShr(e->b, o.x, LLVMBuildSelect(e->b, in_range, o.y, most, ""), "");
    LlValue shifted = LLVMBuildBinOp(e->b, n->prim == AF_SHL ? LLVMShl : LLVMLShr, o.x, o.y, "");
    return LLVMBuildSelect(e->b, in_range, shifted, ll_int(o.ll, 0), "");
}

/* The processor traps on a divisor of 0, and on one of -1 if the quotient overflows. Both divide by 1 here.
 */
static LlValue divide_integers(AfEmitter *e, const AfNode *n)
{
    LLVMBuilderRef b = e->b;
    Operands o = operands_of(e, n);
    bool is_quotient = n->prim == AF_FLOORDIV;
    LlValue zero = ll_int(o.ll, 0), one = ll_int(o.ll, 1), by_zero = LLVMBuildIsNull(b, o.y, "");
    if (!af_is_signed(o.type) || (af_is_natural(n->in[0]) && af_is_natural(n->in[1]))) {
        LlValue result = LLVMBuildBinOp(b, is_quotient ? LLVMUDiv : LLVMURem, o.x,
                                        LLVMBuildSelect(b, by_zero, one, o.y, ""), "");
        return is_quotient ? LLVMBuildSelect(b, by_zero, zero, result, "") : result;
    }
    LlValue is_special = LLVMBuildICmp(b, LLVMIntULE, LLVMBuildAdd(b, o.y, one, ""), one, "");
    LlValue divisor = LLVMBuildSelect(b, is_special, one, o.y, ""), rest = LLVMBuildSRem(b, o.x, divisor, "");
    if (n->prim == AF_REM)
        return rest;
    LlValue is_negative = LLVMBuildICmp(b, LLVMIntSLT, rest, zero, ""),
            is_positive = LLVMBuildICmp(b, LLVMIntSGT, rest, zero, "");
    LlValue is_off =
        LLVMBuildSelect(b, LLVMBuildICmp(b, LLVMIntSLT, o.y, zero, ""), is_positive, is_negative, "");
    if (!is_quotient)
        return LLVMBuildAdd(b, rest, LLVMBuildSelect(b, is_off, o.y, zero, ""), "");
    LlValue truncated = LLVMBuildSDiv(b, o.x, divisor, "");
    LlValue floored = LLVMBuildSub(b, truncated, LLVMBuildZExt(b, is_off, o.ll, ""), "");
    return LLVMBuildSelect(b, is_special, LLVMBuildMul(b, o.x, o.y, ""), floored, "");
}

static LlValue as_doubles(AfEmitter *e, AfType type, LlValue x)
{
    return LLVMBuildCast(e->b, af_is_signed(type) ? LLVMSIToFP : LLVMUIToFP, x, ll_type(e, AF_F64, true), "");
}

static LlValue any_is_vast(AfEmitter *e, LlValue doubles)
{
    LlValue size = ll_intrinsic1(e, "llvm.fabs", 1, &doubles);
    return ll_any(e, LLVMBuildFCmp(e->b, LLVMRealOGE, size, ll_real(LLVMTypeOf(size), 0x1p51), ""));
}

/* Processors have no division of integer vectors. That of doubles is exact for operands below 2^52. */
static LlValue divide_as_doubles(AfEmitter *e, AfPrim prim, Operands o)
{
    LLVMBuilderRef b = e->b;
    LlValue x = as_doubles(e, o.type, o.x), ratio = LLVMBuildFDiv(b, x, as_doubles(e, o.type, o.y), "");
    ratio = ll_intrinsic1(e, prim == AF_REM ? "llvm.trunc" : "llvm.floor", 1, &ratio);
    LlValue whole = LLVMBuildFreeze(b, LLVMBuildFPToSI(b, ratio, ll_type(e, AF_I64, true), ""), "");
    whole = LLVMBuildTruncOrBitCast(b, whole, o.ll, "");
    return prim == AF_FLOORDIV ? whole : LLVMBuildSub(b, o.x, LLVMBuildMul(b, whole, o.y, ""), "");
}

/* A first quotient that is a little short leaves a rest that is small, and has the dividend's sign. */
static LlValue divide_in_two_steps(AfEmitter *e, AfPrim prim, Operands o)
{
    LLVMBuilderRef b = e->b;
    LlValue y = as_doubles(e, o.type, o.y),
            inverse = LLVMBuildFDiv(b, ll_real(LLVMTypeOf(y), 1 - 0x1p-50), y, "");
    LlValue most = LLVMBuildFMul(b, as_doubles(e, o.type, o.x), inverse, "");
    most = LLVMBuildFreeze(
        b, LLVMBuildCast(b, af_is_signed(o.type) ? LLVMFPToSI : LLVMFPToUI, most, o.ll, ""), "");
    o.x = LLVMBuildSub(b, o.x, LLVMBuildMul(b, most, o.y, ""), "");
    LlValue result = divide_as_doubles(e, prim, o);
    return prim == AF_FLOORDIV ? LLVMBuildAdd(b, most, result, "") : result;
}

static LlValue divide(AfEmitter *e, const AfNode *n)
{
    if (!e->varies[n->id] || (n->in[1]->kind == AF_CONST && af_types[n->type].bytes < 8))
        return divide_integers(e, n);
    Operands o = operands_of(e, n);
    bool is_wide = af_types[o.type].bytes == 8;
    LlValue result = divide_as_doubles(e, n->prim, o);
    if (is_wide) {
        LlRarely rarely = ll_open_rarely(e, any_is_vast(e, as_doubles(e, o.type, o.x)));
        result = ll_rejoin(e, rarely, result, divide_in_two_steps(e, n->prim, o));
        rarely = ll_open_rarely(e, any_is_vast(e, as_doubles(e, o.type, o.y)));
        result = ll_rejoin(e, rarely, result, divide_integers(e, n));
    }
    return LLVMBuildSelect(e->b, LLVMBuildIsNull(e->b, o.y, ""), ll_int(o.ll, 0), result, "");
}

/* An index that wraps round seldom has to. Among single values, a neighbour's is the likely one. */
static bool seldom_wraps(const AfEmitter *e, const AfNode *mod)
{
    const AfNode *x = mod->in[0];
    if (e->varies[mod->id])
        return af_follows_count(x, e->f.index);
    return mod->in[1]->kind != AF_CONST && (af_is(x, AF_ADD) || af_is(x, AF_SUB)) &&
           (af_equals(x->in[1], 1) || af_equals(x->in[1], -1));
}

LlValue af_lower_division(AfEmitter *e, const AfNode *n)
{
    if (n->prim != AF_MOD || !af_is_signed(n->type) || !seldom_wraps(e, n))
        return divide(e, n);
    Operands o = operands_of(e, n);
    LlValue wraps = LLVMBuildOr(e->b, compare(e, AF_LT, o.type, o.x, ll_int(o.ll, 0)),
                                compare(e, AF_LE, o.type, o.y, o.x), "");
    LlRarely rarely = ll_open_rarely(e, ll_any(e, wraps));
    return ll_rejoin(e, rarely, o.x, divide(e, n));
}

static LlValue overflows(AfEmitter *e, const AfNode *n)
{
    static const char *const verbs[] = {"add", "sub", "mul"};
    Operands o = operands_of(e, n);
    const char *name = af_format(e->cx, "llvm.%c%s.with.overflow", af_is_signed(o.type) ? 's' : 'u',
                                 verbs[n->prim - AF_ADD_OVERFLOWS]);
    return LLVMBuildExtractValue(e->b, ll_intrinsic1(e, name, LL_VALUES(o.x, o.y)), 1, "");
}

/* Vectors have no wide product, but factors of 32 bits need none. */
LlValue af_lower_overflow(AfEmitter *e, const AfNode *n)
{
    if (n->prim != AF_MUL_OVERFLOWS || !e->varies[n->id] || n->in[0]->type != AF_I64)
        return overflows(e, n);
    Operands o = operands_of(e, n);
    int64_t factor = n->in[1]->kind == AF_CONST ? n->in[1]->integer : 0;
    if (factor > 0)
        return LLVMBuildOr(e->b, compare(e, AF_LT, o.type, o.x, ll_int(o.ll, INT64_MIN / factor)),
                           compare(e, AF_LT, o.type, ll_int(o.ll, INT64_MAX / factor), o.x), "");
    LlValue half = ll_int(o.ll, (int64_t)1 << 31);
    LlValue bits =
        LLVMBuildOr(e->b, LLVMBuildAdd(e->b, o.x, half, ""), LLVMBuildAdd(e->b, o.y, half, ""), "");
    LlRarely rarely = ll_open_rarely(e, ll_any(e, compare(e, AF_LT, AF_U64, ll_int(o.ll, UINT32_MAX), bits)));
    return ll_rejoin(e, rarely, ll_int(ll_type(e, AF_BOOL, true), 0), overflows(e, n));
}

LlValue af_lower_classification(AfEmitter *e, const AfNode *n)
{
    LlValue x = af_in(e, n, 0);
    if (n->prim == AF_ISNAN)
        return LLVMBuildFCmp(e->b, LLVMRealUNO, x, x, "");
    LlValue size = ll_intrinsic1(e, "llvm.fabs", 1, &x);
    return LLVMBuildFCmp(e->b, n->prim == AF_ISINF ? LLVMRealOEQ : LLVMRealOLT, size,
                         ll_real(LLVMTypeOf(x), INFINITY), "");
}

LlValue af_lower_selection(AfEmitter *e, const AfNode *n)
{
    LlValue condition = af_get(e, n->in[0]), x = af_in(e, n, 1);
    return ll_select(e, condition, x, af_in(e, n, 2));
}

static LlValue convert(AfEmitter *e, LlValue x, AfType from, AfType to)
{
    if (from == AF_F16)
        return convert(e, af_widen_half(e, x), AF_F32, to);
    if (to == AF_F16)
        return af_narrow_to_half(e, af_is_float(from) ? x : convert(e, x, from, AF_F32));
    LlType type = ll_type(e, to, ll_lanes(x));
    if (af_is_float(from) && af_is_float(to))
        return LLVMBuildFPCast(e->b, x, type, "");
    if (af_is_float(from))
        return LLVMBuildFreeze(
            e->b, LLVMBuildCast(e->b, af_is_signed(to) ? LLVMFPToSI : LLVMFPToUI, x, type, ""), "");
    if (af_is_float(to))
        return LLVMBuildCast(e->b, af_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, x, type, "");
    return LLVMBuildIntCast2(e->b, x, type, af_is_signed(from), "");
}

LlValue af_lower_conversion(AfEmitter *e, const AfNode *n)
{
    return convert(e, af_in(e, n, 0), n->in[0]->type, n->type);
}

LlValue af_lower_assumption(AfEmitter *e, const AfNode *n)
{
    return af_in(e, n, 0);
}

LlValue af_lower_pair(AfEmitter *e, const AfNode *n)
{
    Operands o = operands_of(e, n);
    return ll_pair(e, o.x, o.y);
}

LlValue af_lower_part(AfEmitter *e, const AfNode *n)
{
    return LLVMBuildExtractValue(e->b, af_in(e, n, 0), n->prim == AF_IMAG, "");
}

LlValue af_lower_address(AfEmitter *e, const AfNode *n)
{
    LlValue pointer = af_get(e, n->in[0]), index = af_in(e, n, 1);
    LlValue bytes = LLVMBuildMul(e->b, index, af_in(e, n, 2), "");
    return LLVMBuildGEP2(e->b, e->i8, pointer, &bytes, 1, "");
}

LlValue af_lower_intrinsic(AfEmitter *e, const AfNode *n, const char *name)
{
    LlValue args[3];
    for (uint32_t i = 0; i < n->nin; i++)
        args[i] = af_in(e, n, i);
    return ll_intrinsic1(e, name, n->nin, args);
}
