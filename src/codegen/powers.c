/* powers.c - whole and half powers, and hypotenuses of vectors, by products and a square root. */
#include "codegen/twofold.h"

enum { LARGEST_EXPONENT = 16 };

/* What is missing from a square root, given what is missing from its square. */
static LlValue rest_of_root(AfEmitter *e, LlValue high, LlValue residue)
{
    LlValue twice = fused(e, high, like(high, 2), like(high, 1e-37)); /* which is never 0 */
    return LLVMBuildFDiv(e->b, residue, twice, "");
}

static Twofold root(AfEmitter *e, LlValue x)
{
    LlValue high = ll_intrinsic1(e, "llvm.sqrt", 1, &x);
    return (Twofold){high, rest_of_root(e, high, fused(e, minus(e, high), high, x))};
}

bool af_is_simple_exponent(const AfNode *exponent)
{
    return exponent->kind == AF_CONST && exponent->real != 0 && fabs(exponent->real) <= LARGEST_EXPONENT &&
           rint(2 * exponent->real) == 2 * exponent->real;
}

/* Whether a sum is so far from halfway between two doubles that libm, whose `pow` errs by less than 0.52 ULP
 * here, rounds it the same way. */
static LlValue is_beyond_doubt(AfEmitter *e, Twofold x)
{
    x = exact_sum(e, x.high, x.low);
    return LLVMBuildFCmp(e->b, LLVMRealOEQ, fused(e, x.low, like(x.low, 1 + 1.0 / 23), x.high), x.high, "");
}

/* `as_libm` is for doubles, and has it hold only where it gives what libm does. */
LlValue af_simple_power(AfEmitter *e, LlValue x, const AfNode *exponent, bool as_libm, LlValue *holds)
{
    double size = fabs(exponent->real),
           limit = exp2((exponent->type == AF_F64 && !as_libm ? 900 : 90) / fmax(size, 1));
    bool is_whole = floor(size) == size;
    LlValue magnitude = size_of(e, x);
    *holds =
        is_whole ? is_within(e, magnitude, 1 / limit, limit) : is_within(e, x, fmax(1 / limit, 1e-60), limit);
    if (exponent->real > 0)
        *holds = LLVMBuildOr(e->b, *holds, compare(e, x, LLVMRealOEQ, 0), "");

    Twofold result = is_whole ? (Twofold){0} : root(e, magnitude), square = {is_whole ? x : magnitude, NULL};
    for (int bits = (int)size; bits; bits >>= 1) {
        if (bits & 1)
            result = result.high ? product(e, result, square) : square;
        square = product(e, square, square);
    }
    if (exponent->real < 0)
        result = quotient(e, (Twofold){like(x, 1), NULL}, result);
    if (as_libm && result.low)
        *holds = LLVMBuildAnd(e->b, *holds, is_beyond_doubt(e, result), "");
    LlValue sum = result.low ? add(e, result.high, result.low) : result.high;
    return ll_intrinsic1(e, "llvm.copysign", LL_VALUES(sum, result.high));
}

LlValue af_hypotenuse(AfEmitter *e, AfType element, LlValue x, LlValue y, LlValue *holds)
{
    LLVMBuilderRef b = e->b;
    double limit = element == AF_F64 ? 1e30 : 1e14;
    x = size_of(e, x);
    y = size_of(e, y);
    LlValue is_flat = LLVMBuildFCmp(b, LLVMRealOGT, x, y, "");
    Twofold large = {LLVMBuildSelect(b, is_flat, x, y, ""), NULL},
            small = {LLVMBuildSelect(b, is_flat, y, x, ""), NULL};
    large = product(e, large, large);
    small = product(e, small, small);
    LlValue sum = add(e, large.high, small.high), high = ll_intrinsic1(e, "llvm.sqrt", 1, &sum);
    LlValue residue = add(e, fused(e, minus(e, high), high, large.high), small.high);
    *holds =
        LLVMBuildOr(b, is_within(e, high, 1 / limit, limit), compare(e, add(e, x, y), LLVMRealOEQ, 0), "");
    return add(e, high, rest_of_root(e, high, add(e, residue, add(e, large.low, small.low))));
}
