/* powers.c - constant powers, hypotenuses and exponentials of vectors, with no call.
 * The first two are carried in twice the precision. Each result is within an ULP where `holds` says that
 * nothing has left the range. */
#include "codegen/emit.h"

enum { LARGEST_EXPONENT = 16 };

/* The unrounded sum of two floats. The second may be NULL for 0. */
typedef struct {
    LlValue high, low;
} Twofold;

static LlValue fused(AfEmitter *e, LlValue x, LlValue y, LlValue z)
{
    return ll_intrinsic1(e, "llvm.fma", LL_VALUES(x, y, z));
}

static LlValue minus(AfEmitter *e, LlValue x)
{
    return LLVMBuildFNeg(e->b, x, "");
}

LlValue af_is_below(AfEmitter *e, LlValue x, double limit)
{
    return LLVMBuildFCmp(e->b, LLVMRealOLT, ll_intrinsic1(e, "llvm.fabs", 1, &x),
                         ll_real(LLVMTypeOf(x), limit), "");
}

static Twofold product(AfEmitter *e, Twofold x, Twofold y)
{
    if (!x.high)
        return y;
    LlValue high = LLVMBuildFMul(e->b, x.high, y.high, ""), low = fused(e, x.high, y.high, minus(e, high));
    low = x.low ? fused(e, x.low, y.high, low) : low;
    return (Twofold){high, y.low ? fused(e, x.high, y.low, low) : low};
}

static Twofold root(AfEmitter *e, LlValue x)
{
    LlValue high = ll_intrinsic1(e, "llvm.sqrt", 1, &x), tiny = ll_real(LLVMTypeOf(x), 1e-37);
    LlValue twice = fused(e, high, ll_real(LLVMTypeOf(x), 2), tiny); /* which is never 0 */
    return (Twofold){high, LLVMBuildFDiv(e->b, fused(e, minus(e, high), high, x), twice, "")};
}

static Twofold reciprocal(AfEmitter *e, Twofold x)
{
    LlValue one = ll_real(LLVMTypeOf(x.high), 1), high = LLVMBuildFDiv(e->b, one, x.high, "");
    LlValue error = fused(e, minus(e, high), x.high, one);
    return (Twofold){high,
                     LLVMBuildFMul(e->b, high, x.low ? fused(e, minus(e, high), x.low, error) : error, "")};
}

bool af_has_quick_power(const AfEmitter *e, const AfNode *exponent)
{
    return e->target->vector_bytes >= 32 && exponent->kind == AF_CONST && exponent->real != 0 &&
           fabs(exponent->real) <= LARGEST_EXPONENT && rint(2 * exponent->real) == 2 * exponent->real;
}

LlValue af_quick_power(AfEmitter *e, LlValue x, const AfNode *exponent, LlValue *holds)
{
    LLVMBuilderRef b = e->b;
    LlType type = LLVMTypeOf(x);
    double size = fabs(exponent->real), limit = exp2((exponent->type == AF_F64 ? 900 : 90) / fmax(size, 1));
    bool is_whole = floor(size) == size;
    LlValue magnitude = ll_intrinsic1(e, "llvm.fabs", 1, &x), tested = is_whole ? magnitude : x;
    *holds = LLVMBuildFCmp(b, LLVMRealOGT, tested,
                           ll_real(type, is_whole ? 1 / limit : fmax(1 / limit, 1e-60)), "");
    if (exponent->real > 0)
        *holds = LLVMBuildOr(b, *holds, LLVMBuildFCmp(b, LLVMRealOEQ, x, LLVMConstNull(type), ""), "");
    *holds = LLVMBuildAnd(b, *holds, LLVMBuildFCmp(b, LLVMRealOLT, tested, ll_real(type, limit), ""), "");

    Twofold result = is_whole ? (Twofold){0} : root(e, magnitude), square = {is_whole ? x : magnitude, NULL};
    for (int bits = (int)size; bits; bits >>= 1) {
        result = bits & 1 ? product(e, result, square) : result;
        square = product(e, square, square);
    }
    if (exponent->real < 0)
        result = reciprocal(e, result);
    LlValue sum = result.low ? LLVMBuildFAdd(b, result.high, result.low, "") : result.high;
    return ll_intrinsic1(e, "llvm.copysign", LL_VALUES(sum, result.high));
}

LlValue af_quick_hypotenuse(AfEmitter *e, AfType element, LlValue x, LlValue y, LlValue *holds)
{
    LLVMBuilderRef b = e->b;
    LlType type = LLVMTypeOf(x);
    double limit = element == AF_F64 ? 1e30 : 1e14;
    x = ll_intrinsic1(e, "llvm.fabs", 1, &x);
    y = ll_intrinsic1(e, "llvm.fabs", 1, &y);
    LlValue is_flat = LLVMBuildFCmp(b, LLVMRealOGT, x, y, "");
    Twofold large = {LLVMBuildSelect(b, is_flat, x, y, ""), NULL},
            small = {LLVMBuildSelect(b, is_flat, y, x, ""), NULL};
    large = product(e, large, large);
    small = product(e, small, small);
    LlValue sum = LLVMBuildFAdd(b, large.high, small.high, ""), high = ll_intrinsic1(e, "llvm.sqrt", 1, &sum);
    LlValue residue = LLVMBuildFAdd(b, fused(e, minus(e, high), high, large.high), small.high, "");
    residue = LLVMBuildFAdd(b, residue, LLVMBuildFAdd(b, large.low, small.low, ""), "");
    *holds =
        LLVMBuildOr(b, LLVMBuildFCmp(b, LLVMRealOGT, high, ll_real(type, 1 / limit), ""),
                    LLVMBuildFCmp(b, LLVMRealOEQ, LLVMBuildFAdd(b, x, y, ""), LLVMConstNull(type), ""), "");
    *holds = LLVMBuildAnd(b, *holds, LLVMBuildFCmp(b, LLVMRealOLT, high, ll_real(type, limit), ""), "");
    return LLVMBuildFAdd(
        b, high, LLVMBuildFDiv(b, residue, fused(e, high, ll_real(type, 2), ll_real(type, 1e-37)), ""), "");
}

typedef struct {
    AfType integer;
    int digits, degree;
    double ln2, rest_of_ln2;
    double normal,
        vanishing; /* the arguments beyond which a result may be subnormal, and below which it is 0 */
} Format;

static double factorial(int k)
{
    return k ? k * factorial(k - 1) : 1;
}

/* (exp(r) - 1 - r) / r^2 by Taylor's series, in two chains that run side by side. */
static LlValue rest_of_series(AfEmitter *e, LlValue r, LlValue square, int odd_degree)
{
    LlValue chains[2] = {0};
    for (int k = odd_degree; k >= 2; k--) {
        LlValue coefficient = ll_real(LLVMTypeOf(r), 1 / factorial(k)), *chain = &chains[k % 2];
        *chain = *chain ? fused(e, *chain, square, coefficient) : coefficient;
    }
    return fused(e, chains[1], r, chains[0]);
}

/* exp(x) = 2^n exp(r), where n is x / ln 2 rounded. Subnormal results are left to the library. */
LlValue af_quick_exponential(AfEmitter *e, AfType element, LlValue x, LlValue *holds)
{
    static const Format formats[] = {{AF_I32, 23, 7, (float)M_LN2, M_LN2 - (float)M_LN2, 87, -104},
                                     {AF_I64, 52, 13, M_LN2, 2.3190468138462996e-17, 708, -746}};
    const Format *format = &formats[element == AF_F64];
    LLVMBuilderRef b = e->b;
    LlType type = LLVMTypeOf(x), integer = ll_type(e, format->integer, true);

    /* Adding this rounds to an integer, and leaves it in the lowest bits. */
    LlValue rounder = ll_real(type, ldexp(1.5, format->digits));
    LlValue rounded = fused(e, x, ll_real(type, M_LOG2E), rounder),
            n = LLVMBuildFSub(b, rounded, rounder, "");
    Twofold r = {fused(e, n, ll_real(type, -format->ln2), x),
                 LLVMBuildFMul(b, n, ll_real(type, -format->rest_of_ln2), "")};
    LlValue whole = LLVMBuildFAdd(b, r.high, r.low, ""), square = LLVMBuildFMul(b, whole, whole, "");
    LlValue small = fused(e, rest_of_series(e, whole, square, format->degree), square, r.low);
    LlValue near_one = LLVMBuildFAdd(b, LLVMBuildFAdd(b, small, r.high, ""), ll_real(type, 1), "");
    LlValue scale =
        LLVMBuildShl(b, LLVMBuildBitCast(b, rounded, integer, ""), ll_int(integer, format->digits), "");
    LlValue bits = LLVMBuildAdd(b, LLVMBuildBitCast(b, near_one, integer, ""), scale, "");

    LlValue vanishes = LLVMBuildFCmp(b, LLVMRealOLT, x, ll_real(type, format->vanishing), "");
    *holds = LLVMBuildOr(b, af_is_below(e, x, format->normal), vanishes, "");
    return LLVMBuildSelect(b, vanishes, LLVMConstNull(type), LLVMBuildBitCast(b, bits, type, ""), "");
}
