/* exponentials.c - exp, log, pow and tanh of vectors, inline and for ordinary operands.
 * These are the functions on which a call of SLEEF is no faster than NumPy. The series are Taylor's. */
#include "codegen/twofold.h"

#include <float.h>

enum {
    MOST_TERMS = 11,
    LARGEST_EXPONENT = 16, /* of a power, for it multiplies the error of the logarithm */
    SATURATED = 20,        /* tanh is 1 from here */
};

typedef struct {
    AfType integer;
    int digits, exp_terms, log_terms;
    double least, ln2, rest_of_ln2;
    double normal, vanishing; /* beyond the first, exp may not be a normal number. Below the second it is 0 */
} Format;

static const Format *format_of(AfType element)
{
    static const Format floats = {AF_I32, 23, 5, 4, FLT_MIN, (float)M_LN2, M_LN2 - (float)M_LN2, 87, -104},
                        doubles = {AF_I64, 52, 11, 10, DBL_MIN, M_LN2, 2.3190468138462996e-17, 708, -746};
    return element == AF_F64 ? &doubles : &floats;
}

static LlValue bits_of(AfEmitter *e, const Format *f, LlValue x)
{
    return LLVMBuildBitCast(e->b, x, ll_type(e, f->integer, true), "");
}

/* Multiplies a normal number by two to the power of the lowest bits of n. */
static LlValue scale(AfEmitter *e, const Format *f, LlValue x, LlValue n)
{
    LlValue exponent = LLVMBuildShl(e->b, n, ll_int(LLVMTypeOf(n), f->digits), "");
    return LLVMBuildBitCast(e->b, LLVMBuildAdd(e->b, bits_of(e, f, x), exponent, ""), LLVMTypeOf(x), "");
}

/* The even and the odd terms are two chains, which run side by side. */
static LlValue polynomial(AfEmitter *e, LlValue x, int terms, const double *coefficients)
{
    LlValue square = mul(e, x, x), chains[2] = {0};
    for (int k = terms; k--;) {
        LlValue coefficient = like(x, coefficients[k]), *chain = &chains[k % 2];
        *chain = *chain ? fused(e, *chain, square, coefficient) : coefficient;
    }
    return fused(e, chains[1], x, chains[0]);
}

/* Returns p and sets n, such that exp(x) = 2^n (1 + p). The low part of p is up to a fifth of the high one.
 */
static Twofold split_exponential(AfEmitter *e, const Format *f, Twofold x, LlValue *n)
{
    /* Adding this rounds to an integer, and leaves it in the lowest bits. */
    LlValue rounder = like(x.high, ldexp(1.5, f->digits));
    LlValue rounded = fused(e, x.high, like(rounder, M_LOG2E), rounder), whole = sub(e, rounded, rounder);
    LlValue high = fused(e, whole, like(whole, -f->ln2), x.high), rest = like(whole, -f->rest_of_ln2);
    LlValue low = x.low ? fused(e, whole, rest, x.low) : mul(e, whole, rest), r = add(e, high, low);
    double coefficients[MOST_TERMS] = {1.0 / 6};
    for (int k = 1; k < f->exp_terms; k++)
        coefficients[k] = coefficients[k - 1] / (k + 3);
    *n = bits_of(e, f, rounded);
    low = fused(e, polynomial(e, r, f->exp_terms, coefficients), mul(e, mul(e, r, r), r), low);
    return (Twofold){high, fused(e, mul(e, r, like(r, 0.5)), r, low)};
}

LlValue af_exponential(AfEmitter *e, AfType element, LlValue x, LlValue *holds)
{
    const Format *f = format_of(element);
    LlValue n, vanishes = compare(e, x, LLVMRealOLT, f->vanishing);
    Twofold p = split_exponential(e, f, (Twofold){x, NULL}, &n);
    *holds = LLVMBuildOr(e->b, compare(e, size_of(e, x), LLVMRealOLT, f->normal), vanishes, "");
    return LLVMBuildSelect(e->b, vanishes, like(x, 0),
                           scale(e, f, add(e, add(e, p.low, p.high), like(x, 1)), n), "");
}

/* With x = 2^k m and m near 1, log(x) = k log(2) + 2 artanh(s), where s = (m - 1) / (m + 1). */
static Twofold logarithm(AfEmitter *e, const Format *f, LlValue x, LlValue *holds)
{
    LLVMBuilderRef b = e->b;
    LlValue k = LLVMBuildSub(b, bits_of(e, f, x), bits_of(e, f, like(x, M_SQRT1_2)), "");
    k = LLVMBuildAShr(b, k, ll_int(LLVMTypeOf(k), f->digits), "");
    LlValue m = scale(e, f, x, LLVMBuildNeg(b, k, "")), one = like(x, 1), two = like(x, 2);
    k = LLVMBuildSIToFP(b, LLVMBuildTruncOrBitCast(b, k, ll_type(e, AF_I32, true), ""), LLVMTypeOf(x), "");

    Twofold s = quotient(e, (Twofold){sub(e, m, one), NULL}, exact_sum(e, one, m));
    double coefficients[MOST_TERMS] = {0};
    for (int j = 0; j < f->log_terms; j++)
        coefficients[j] = 2.0 / (2 * j + 3);
    LlValue square = mul(e, s.high, s.high), series = polynomial(e, square, f->log_terms, coefficients);
    Twofold base = product(e, (Twofold){k, NULL}, (Twofold){like(x, f->ln2), like(x, f->rest_of_ln2)});
    Twofold sum = exact_sum(e, base.high, mul(e, s.high, two));
    LlValue low = fused(e, s.low, fused(e, square, two, two), add(e, sum.low, base.low));
    *holds = is_within(e, x, f->least, INFINITY);
    return exact_sum(e, sum.high, fused(e, series, mul(e, square, s.high), low));
}

LlValue af_logarithm(AfEmitter *e, AfType element, LlValue x, LlValue *holds)
{
    return logarithm(e, format_of(element), x, holds).high;
}

LlValue af_general_power(AfEmitter *e, AfType element, LlValue x, LlValue y, LlValue *holds)
{
    LLVMBuilderRef b = e->b;
    const Format *f = format_of(element);
    LlValue n;
    Twofold t = product(e, logarithm(e, f, x, holds), (Twofold){y, NULL}), p = split_exponential(e, f, t, &n);
    Twofold sum = exact_sum(e, like(x, 1), p.high);
    LlValue is_zero =
        LLVMBuildAnd(b, LLVMBuildIsNull(b, bits_of(e, f, x), ""), compare(e, y, LLVMRealOGT, 0), "");
    *holds = LLVMBuildAnd(b, *holds, compare(e, size_of(e, y), LLVMRealOLE, LARGEST_EXPONENT), "");
    *holds = LLVMBuildAnd(b, *holds, compare(e, size_of(e, t.high), LLVMRealOLT, f->normal), "");
    *holds = LLVMBuildOr(b, *holds, is_zero, "");
    return LLVMBuildSelect(b, is_zero, x, scale(e, f, add(e, sum.high, add(e, sum.low, p.low)), n), "");
}

/* tanh(x) = t / (t + 2), where t = exp(2x) - 1. */
LlValue af_hyperbolic_tangent(AfEmitter *e, AfType element, LlValue x, LlValue *holds)
{
    const Format *f = format_of(element);
    LlValue n, size = size_of(e, x), one = like(x, 1);
    size = LLVMBuildSelect(e->b, compare(e, size, LLVMRealOLT, SATURATED), size, like(x, SATURATED), "");
    Twofold p = split_exponential(e, f, (Twofold){add(e, size, size), NULL}, &n);
    LlValue power = scale(e, f, one, n);
    Twofold t = exact_sum(e, sub(e, power, one), mul(e, power, p.high));
    t = exact_sum(e, t.high, fused(e, power, p.low, t.low));
    LlValue above = add(e, t.high, like(x, 2));
    /* The sum is at least 2, so taking that away again is exact until the quotient is as good as 1. */
    LlValue lost = sub(e, t.high, sub(e, above, like(x, 2)));
    Twofold q = quotient(e, t, (Twofold){above, add(e, lost, t.low)});
    *holds = compare(e, x, LLVMRealORD, 0);
    return ll_intrinsic1(e, "llvm.copysign", LL_VALUES(add(e, q.high, q.low), x));
}
