/* halves.c - conversions between float16 and wider floats.
 * To LLVM a float16 is an i16, so that no processor needs instructions or a library for it. */
#include "codegen/emit.h"

enum {
    SHIFT = 13,          /* between the fractions of the two */
    REBIAS = 112 << 23,  /* between their exponents */
    INFINITE = 255 << 23 /* as a float32 */
};

static LlValue with(AfEmitter *e, LLVMOpcode op, LlValue x, int64_t constant)
{
    return LLVMBuildBinOp(e->b, op, x, ll_int(LLVMTypeOf(x), constant), "");
}

static LlValue if_below(AfEmitter *e, LlValue x, int64_t limit, LlValue then, LlValue otherwise)
{
    LlValue is_below = LLVMBuildICmp(e->b, LLVMIntULT, x, ll_int(LLVMTypeOf(x), limit), "");
    return LLVMBuildSelect(e->b, is_below, then, otherwise, "");
}

LlValue af_widen_half(AfEmitter *e, LlValue half)
{
    LLVMBuilderRef b = e->b;
    LlType word = ll_type(e, AF_U32, ll_lanes(half)), single = ll_type(e, AF_F32, ll_lanes(half));
    LlValue bits = LLVMBuildZExt(b, half, word, ""), size = with(e, LLVMAnd, bits, 0x7fff);
    LlValue tiny = LLVMBuildSIToFP(b, size, single, "");
    tiny = LLVMBuildBitCast(b, LLVMBuildFMul(b, tiny, ll_real(single, 0x1p-24), ""), word, "");
    LlValue wide = with(e, LLVMAdd, with(e, LLVMShl, size, SHIFT), REBIAS);
    wide = if_below(e, size, 0x7c00, wide, with(e, LLVMOr, wide, INFINITE));
    wide = if_below(e, size, 0x400, tiny, wide);
    LlValue sign = with(e, LLVMShl, with(e, LLVMAnd, bits, 0x8000), 16);
    return LLVMBuildBitCast(b, LLVMBuildOr(b, wide, sign, ""), single, "");
}

/* The bits of a float32 that has been rounded to odd, after which a second rounding does no harm. */
static LlValue single_bits(AfEmitter *e, LlValue x, LlType single, LlType word)
{
    LLVMBuilderRef b = e->b;
    LlValue near = LLVMBuildFPCast(b, x, single, ""), bits = LLVMBuildBitCast(b, near, word, "");
    if (LLVMTypeOf(x) == single)
        return bits;
    LlValue back = LLVMBuildFPExt(b, near, LLVMTypeOf(x), "");
    LlValue size = ll_intrinsic1(e, "llvm.fabs", 1, &x), rounded = ll_intrinsic1(e, "llvm.fabs", 1, &back);
    LlValue grew = LLVMBuildZExt(b, LLVMBuildFCmp(b, LLVMRealOGT, rounded, size, ""), word, "");
    LlValue changed = LLVMBuildZExt(b, LLVMBuildFCmp(b, LLVMRealONE, rounded, size, ""), word, "");
    return LLVMBuildOr(b, LLVMBuildSub(b, bits, grew, ""), changed, "");
}

LlValue af_narrow_to_half(AfEmitter *e, LlValue x)
{
    LLVMBuilderRef b = e->b;
    LlType word = ll_type(e, AF_U32, ll_lanes(x)), single = ll_type(e, AF_F32, ll_lanes(x));
    LlValue bits = single_bits(e, x, single, word), size = with(e, LLVMAnd, bits, INT32_MAX);
    /* Beside 0.5, the last place of a float32 is that of a subnormal float16. */
    LlValue tiny = LLVMBuildFAdd(b, LLVMBuildBitCast(b, size, single, ""), ll_real(single, 0.5), "");
    tiny = with(e, LLVMSub, LLVMBuildBitCast(b, tiny, word, ""), 126 << 23);
    /* A tie goes to the even neighbour. */
    LlValue is_odd = with(e, LLVMAnd, with(e, LLVMLShr, size, SHIFT), 1);
    LlValue half = LLVMBuildAdd(b, with(e, LLVMAdd, size, (1 << (SHIFT - 1)) - 1 - REBIAS), is_odd, "");
    half = if_below(e, size, REBIAS + (1 << 23), tiny, with(e, LLVMLShr, half, SHIFT));
    LlValue vast = if_below(e, size, INFINITE + 1, ll_int(word, 0x7c00), ll_int(word, 0x7e00));
    half = if_below(e, size, REBIAS + (31 << 23), half, vast);
    LlValue sign = with(e, LLVMAnd, with(e, LLVMLShr, bits, 16), 0x8000);
    return LLVMBuildTrunc(b, LLVMBuildOr(b, half, sign, ""), ll_type(e, AF_F16, ll_lanes(x)), "");
}
