/* twofold.h - arithmetic in twice the precision, and the functions of vectors that are built on it.
 * These need a fused multiply-add. Each result is within an ULP in the lanes where `holds` is true. */
#ifndef AF_CODEGEN_TWOFOLD_H
#define AF_CODEGEN_TWOFOLD_H

#include "codegen/emit.h"

/* The unrounded sum of two floats. The second may be NULL for 0. */
typedef struct {
    LlValue high, low;
} Twofold;

static inline LlValue like(LlValue x, double value)
{
    return ll_real(LLVMTypeOf(x), value);
}

static inline LlValue add(AfEmitter *e, LlValue x, LlValue y)
{
    return LLVMBuildFAdd(e->b, x, y, "");
}

static inline LlValue sub(AfEmitter *e, LlValue x, LlValue y)
{
    return LLVMBuildFSub(e->b, x, y, "");
}

static inline LlValue mul(AfEmitter *e, LlValue x, LlValue y)
{
    return LLVMBuildFMul(e->b, x, y, "");
}

static inline LlValue fused(AfEmitter *e, LlValue x, LlValue y, LlValue z)
{
    return ll_intrinsic1(e, "llvm.fma", LL_VALUES(x, y, z));
}

static inline LlValue minus(AfEmitter *e, LlValue x)
{
    return LLVMBuildFNeg(e->b, x, "");
}

static inline LlValue size_of(AfEmitter *e, LlValue x)
{
    return ll_intrinsic1(e, "llvm.fabs", 1, &x);
}

static inline LlValue compare(AfEmitter *e, LlValue x, LLVMRealPredicate how, double limit)
{
    return LLVMBuildFCmp(e->b, how, x, like(x, limit), "");
}

static inline LlValue is_within(AfEmitter *e, LlValue x, double low, double high)
{
    return LLVMBuildAnd(e->b, compare(e, x, LLVMRealOGT, low), compare(e, x, LLVMRealOLT, high), "");
}

/* The first is the larger, or 0. */
static inline Twofold exact_sum(AfEmitter *e, LlValue large, LlValue small)
{
    LlValue high = add(e, large, small);
    return (Twofold){high, add(e, sub(e, large, high), small)};
}

static inline Twofold product(AfEmitter *e, Twofold x, Twofold y)
{
    LlValue high = mul(e, x.high, y.high), low = fused(e, x.high, y.high, minus(e, high));
    low = x.low ? fused(e, x.low, y.high, low) : low;
    return (Twofold){high, y.low ? fused(e, x.high, y.low, low) : low};
}

static inline Twofold quotient(AfEmitter *e, Twofold x, Twofold y)
{
    LlValue inverse = LLVMBuildFDiv(e->b, like(y.high, 1), y.high, ""), high = mul(e, x.high, inverse);
    LlValue rest = fused(e, minus(e, high), y.high, x.high);
    rest = x.low ? add(e, rest, x.low) : rest;
    return (Twofold){high, mul(e, y.low ? fused(e, minus(e, high), y.low, rest) : rest, inverse)};
}

/* powers.c */
bool af_is_simple_exponent(const AfNode *exponent);
LlValue af_simple_power(AfEmitter *e, LlValue x, const AfNode *exponent, bool as_libm, LlValue *holds);
LlValue af_hypotenuse(AfEmitter *e, AfType element, LlValue x, LlValue y, LlValue *holds);

/* exponentials.c */
LlValue af_exponential(AfEmitter *e, AfType element, LlValue x, LlValue *holds);
LlValue af_logarithm(AfEmitter *e, AfType element, LlValue x, LlValue *holds);
LlValue af_general_power(AfEmitter *e, AfType element, LlValue x, LlValue y, LlValue *holds);
LlValue af_hyperbolic_tangent(AfEmitter *e, AfType element, LlValue x, LlValue *holds);

#endif
