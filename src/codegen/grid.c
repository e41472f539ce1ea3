/* grid.c - tiles as GPU kernels. A kernel is the scalar code of its tile, which each thread of a row runs:
 * they take turns at the iterations of a vector loop, and meet where its lanes are combined. Addresses are
 * the host's, and each access adds the distance to its owner's mirror. See runtime/cuda/gpu.h. */
#include "codegen/tiles.h"
#include "cuda/gpu.h"

#include <llvm/Config/llvm-config.h>

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3 };
enum { MOST_WORDS = 512 }; /* of a kernel's parameters */

typedef struct AfGridState {
    LlValue block;
    int64_t cut;
    AfMap shifts; /* the words of owners */
    bool may_fault;
} Grid;

static LlValue read_register(AfEmitter *e, const char *name)
{
    LlValue x = ll_intrinsic(e, af_format(e->cx, "llvm.nvvm.read.ptx.sreg.%s", name), 0, NULL, 0, NULL);
    return LLVMBuildZExt(e->b, x, e->i64, "");
}

static LlValue read_word(AfEmitter *e, int64_t word)
{
    return ll_load(e, e->i64, e->f.grid->block, 8 * word);
}

static LlValue in_global_memory(AfEmitter *e, LlValue address)
{
    return LLVMBuildIntToPtr(e->b, address, LLVMPointerTypeInContext(e->llvm, GLOBAL_SPACE), "");
}

/* --- Inside a kernel --- */

LlValue af_address_on_grid(AfEmitter *e, const AfNode *access)
{
    const AfNode *owner = access->in[0];
    LlValue address = LLVMBuildPtrToInt(e->b, af_get(e, access->in[1]), e->i64, "");
    if (owner->kind == AF_CONST) /* of a movable array, which the runtime has moved */
        return in_global_memory(e, address);
    int64_t word = (int64_t)af_map_get(&e->f.grid->shifts, owner->id);
    if (!word)
        af_fail(e->cx, access->loc,
                "bad IR after lowering: a kernel touches an array that it has not listed");
    return in_global_memory(e, LLVMBuildAdd(e->b, address, read_word(e, word), ""));
}

void af_fault_on_grid(AfEmitter *e)
{
    e->f.grid->may_fault = true;
    LLVMBuildStore(e->b, ll_int(e->i32, 1), in_global_memory(e, read_word(e, e->f.grid->cut + AF_CUT_FAULT)));
}

/* The value of the thread whose number differs in one bit. Threads exchange 32 bits at a time. */
static LlValue exchange(AfEmitter *e, LlValue x, AfType type, LlValue bit, LlValue members)
{
    enum { WHOLE_WARP = AF_WARP - 1 };
    LlType own = LLVMIntTypeInContext(e->llvm, type == AF_BOOL ? 1 : 8 * (unsigned)af_types[type].bytes);
    LlValue bits = LLVMBuildZExtOrBitCast(e->b, LLVMBuildBitCast(e->b, x, own, ""), e->i64, ""),
            all = ll_i64(e, 0);
    for (int low = 0; low < 8 * af_types[type].bytes; low += 32) {
        LlValue half = LLVMBuildTrunc(e->b, LLVMBuildLShr(e->b, bits, ll_i64(e, low), ""), e->i32, "");
        half = ll_intrinsic(
            e, "llvm.nvvm.shfl.sync.bfly.i32", 0, NULL,
            LL_VALUES(members, half, LLVMBuildTrunc(e->b, bit, e->i32, ""), ll_int(e->i32, WHOLE_WARP)));
        all = LLVMBuildOr(e->b, all,
                          LLVMBuildShl(e->b, LLVMBuildZExt(e->b, half, e->i64, ""), ll_i64(e, low), ""), "");
    }
    return LLVMBuildBitCast(e->b, LLVMBuildTruncOrBitCast(e->b, all, own, ""), LLVMTypeOf(x), "");
}

/* Both threads of a pair put the lower one's value first, so that all end up with the same bits. */
static LlValue combine_in_warp(AfEmitter *e, const AfNode *across, LlValue x, LlValue width)
{
    LlValue place = read_register(e, "laneid");
    LlValue members = LLVMBuildSub(e->b, LLVMBuildShl(e->b, ll_i64(e, 1), width, ""), ll_i64(e, 1), "");
    members = LLVMBuildShl(e->b, members, LLVMBuildAnd(e->b, place, LLVMBuildNeg(e->b, width, ""), ""), "");
    members = LLVMBuildTrunc(e->b, members, e->i32, "");
    for (int64_t step = 1; step < AF_WARP; step *= 2) {
        LlValue bit = ll_i64(e, step);
        LlRarely wide = ll_open_if(e, LLVMBuildICmp(e->b, LLVMIntULT, bit, width, ""));
        LlValue other = exchange(e, x, across->type, bit, members);
        LlValue is_low = LLVMBuildIsNull(e->b, LLVMBuildAnd(e->b, place, bit, ""), "");
        LlValue low = LLVMBuildSelect(e->b, is_low, x, other, ""),
                high = LLVMBuildSelect(e->b, is_low, other, x, "");
        x = ll_rejoin(e, wide, x, af_combine(e, (AfPrim)across->in[1]->integer, across->type, low, high));
    }
    return x;
}

static void wait_for_block(AfEmitter *e)
{
    if (LLVM_VERSION_MAJOR >= 21)
        ll_intrinsic(e, "llvm.nvvm.barrier.cta.sync.aligned.all", 0, NULL, LL_VALUES(ll_int(e->i32, 0)));
    else
        ll_intrinsic(e, "llvm.nvvm.barrier0", 0, NULL, 0, NULL);
}

static LlValue shared_word(AfEmitter *e, LlValue index)
{
    LlValue words = LLVMGetNamedGlobal(e->module, "totals");
    if (!words) {
        LlType type = LLVMArrayType2(e->i64, AF_BLOCK_THREADS / AF_WARP);
        words = LLVMAddGlobalInAddressSpace(e->module, type, "totals", SHARED_SPACE);
        LLVMSetInitializer(words, LLVMGetUndef(type));
        LLVMSetLinkage(words, LLVMInternalLinkage);
    }
    return LLVMBuildGEP2(e->b, e->i64, words, &index, 1, "");
}

/* Each warp leaves its total in shared memory. Its threads then take one each, and combine those in turn. */
LlValue af_across_on_grid(AfEmitter *e, const AfNode *across)
{
    LlValue warp = ll_i64(e, AF_WARP), lane = e->f.thread;
    LlValue x = combine_in_warp(e, across, af_get(e, across->in[0]),
                                af_combine(e, AF_MIN, AF_I64, e->f.threads, warp));
    LlRarely wide = ll_open_if(e, LLVMBuildICmp(e->b, LLVMIntUGT, e->f.threads, warp, ""));
    LlValue warps = LLVMBuildUDiv(e->b, e->f.threads, warp, "");
    LlRarely first = ll_open_if(e, LLVMBuildIsNull(e->b, LLVMBuildURem(e->b, lane, warp, ""), ""));
    LLVMBuildStore(e->b, x, shared_word(e, LLVMBuildUDiv(e->b, lane, warp, "")));
    ll_close_rarely(e, first);
    wait_for_block(e);
    LlValue mine = LLVMBuildAnd(e->b, lane, LLVMBuildSub(e->b, warps, ll_i64(e, 1), ""), "");
    LlValue total = LLVMBuildLoad2(e->b, LLVMTypeOf(x), shared_word(e, mine), "");
    wait_for_block(e);
    return ll_rejoin(e, wide, x, combine_in_warp(e, across, total, warps));
}

/* --- The frame of a kernel --- */

/* Gives the tile's parameters their values. A row of threads beyond the last tile returns. */
static void find_tile(AfEmitter *e, const AfNode *launch)
{
    AfNode *const *params = launch->in[BODY]->callee->params.at;
    LlValue first = LLVMBuildMul(e->b, read_register(e, "ctaid.x"), read_register(e, "ntid.y"), "");
    LlValue number = LLVMBuildAdd(e->b, first, read_register(e, "tid.y"), "");
    LlBlock spare = ll_block(e, "spare"), needed = ll_block(e, "");
    LLVMBuildCondBr(e->b,
                    LLVMBuildICmp(e->b, LLVMIntULT, number, read_word(e, e->f.grid->cut + AF_CUT_TILES), ""),
                    needed, spare);
    ll_move(e, spare);
    LLVMBuildRetVoid(e->b);
    ll_move(e, needed);

    int64_t divisible = launch->in[DIVISIBLE]->integer;
    LlValue rest = LLVMBuildTrunc(e->b, number, e->i32, "");
    for (int64_t axis = launch->in[BOX]->nin; axis--;) {
        LlValue start = ll_i64(e, 0), stop = read_word(e, AF_BLOCK_BOUNDS + 2 * axis + 1);
        if (divisible >> axis & 1) {
            int64_t word = e->f.grid->cut + AF_CUT_AXES + 2 * axis;
            LlValue step = read_word(e, word),
                    count = LLVMBuildTrunc(e->b, read_word(e, word + 1), e->i32, "");
            LlValue index =
                axis == __builtin_ctzll((uint64_t)divisible) ? rest : LLVMBuildURem(e->b, rest, count, "");
            rest = LLVMBuildUDiv(e->b, rest, count, "");
            index = LLVMBuildZExt(e->b, index, e->i64, "");
            number = af_equals(launch->in[PARTS], 0) ? number : index;
            start = af_combine(e, AF_MIN, AF_I64, LLVMBuildMul(e->b, index, step, ""), stop);
            stop = af_combine(e, AF_MIN, AF_I64, LLVMBuildAdd(e->b, start, step, ""), stop);
        }
        e->values[params[1 + 2 * axis]->id] = start;
        e->values[params[2 + 2 * axis]->id] = stop;
    }
    e->values[params[0]->id] = number;
}

static void take_by_value(AfEmitter *e, LlValue function, int64_t words)
{
    LlType type = LLVMArrayType2(e->i64, (uint64_t)words);
    LLVMAddAttributeAtIndex(
        function, 1, LLVMCreateTypeAttribute(e->llvm, LLVMGetEnumAttributeKindForName("byval", 5), type));
    LLVMSetParamAlignment(LLVMGetFirstParam(function), 8);
}

static void emit_kernel(const AfLaunch *l, const AfNode *launch, Grid *grid, const char *name)
{
    AfEmitter *e = l->e;
    LLVMModuleRef host = e->module;
    LlBlock here = LLVMGetInsertBlock(e->b);
    e->module = e->kernels = e->kernels ? e->kernels : af_new_gpu_module(e);
    LlValue function =
        LLVMAddFunction(e->module, name, LLVMFunctionType(LLVMVoidTypeInContext(e->llvm), &e->ptr, 1, false));
    LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
    take_by_value(e, function, l->words);
    AfFunction outer = af_open_function(e, function);
    ll_attribute(e, function, "convergent", 0);
    grid->block = LLVMGetFirstParam(function);
    e->f.grid = grid;
    e->f.lanes = 1;
    e->f.thread = read_register(e, "tid.x");
    e->f.threads = read_register(e, "ntid.x");
    find_tile(e, launch);
    af_emit_tile_body(l, grid->block);
    af_close_function(e, outer);
    e->module = host;
    ll_move(e, here);
}

/* --- The launch --- */

static bool has_lanes(const AfGraph *g)
{
    AF_EACH_NODE (n, g)
        if (n->prim == AF_VECTOR || (n->prim == AF_FOR && has_lanes(n->in[0]->callee)))
            return true;
    return false;
}

static int64_t word_for_shift(AfLaunch *l, Grid *grid, const AfNode *owner)
{
    if (!af_map_get(&grid->shifts, owner->id))
        af_map_add(l->e->cx, &grid->shifts, owner->id, (void *)l->words++);
    return (int64_t)af_map_get(&grid->shifts, owner->id);
}

LlValue af_lower_grid(AfEmitter *e, const AfNode *n)
{
    AfLaunch l = af_plan_launch(e, n);
    Grid grid = {.cut = l.words};
    size_t bytes = sizeof(AfGridKernel) + (n->nin - USES) * sizeof(int64_t);
    AfGridKernel *kernel = af_alloc(e->cx, bytes);
    l.words += AF_CUT_AXES + 2 * (int64_t)n->in[BOX]->nin;
    for (uint32_t i = USES, moved = 0; i < n->nin; i++)
        kernel->shifts[i - USES] = af_role_of_use(n, i) & AF_MOVABLE
                                       ? l.movables.at[moved++]
                                       : word_for_shift(&l, &grid, af_used_view(n, i)->in[VIEW_OWNER]);
    if (l.words > MOST_WORDS)
        af_fail(e->cx, n->loc, "a statement with too many operands for a GPU");
    LlValue block = af_fill_block(&l);
    kernel->number = e->nkernels++;
    kernel->cut = grid.cut;
    kernel->has_lanes = has_lanes(l.tile);
    emit_kernel(&l, n, &grid, af_format(e->cx, AF_KERNEL_NAME, kernel->number));
    kernel->may_fault = grid.may_fault;
    return af_call_launcher(
        e, "af_launch_grid", true,
        LL_VALUES(e->f.call, l.plan, ll_constant_data(e, kernel, bytes), block, af_gpu_image(e)));
}
