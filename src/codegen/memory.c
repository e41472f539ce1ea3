/* memory.c - buffers, and loads and stores of one element or of one for each lane. */
#include "codegen/emit.h"

#include <llvm/Config/llvm-config.h>

LlValue af_lower_allocate(AfEmitter *e, const AfNode *n)
{
    LlValue bytes = af_get(e, n->in[0]), zeroed = LLVMBuildZExt(e->b, af_get(e, n->in[1]), e->i64, "");
    LlValue buffer = ll_call_named(e, "af_buffer_new", e->ptr, LL_VALUES(e->f.call, bytes, zeroed));
    af_leave_unless(e, LLVMBuildIsNotNull(e->b, buffer, ""), n->in[2], af_get(e, n->in[3]));
    return buffer;
}

LlValue af_lower_data(AfEmitter *e, const AfNode *n)
{
    return ll_load(e, e->ptr, af_get(e, n->in[0]), offsetof(AfBuffer, data));
}

static void count_buffer(AfEmitter *e, LlValue owner, int change)
{
    LlValue old = af_tag(e, ll_load(e, e->i64, owner, offsetof(AfBuffer, references)), "counts");
    LlValue count = LLVMBuildAdd(e->b, old, ll_i64(e, change), "");
    af_tag(e, LLVMBuildStore(e->b, count, ll_at(e, owner, offsetof(AfBuffer, references))), "counts");
    if (change < 0) {
        LlRarely rarely = ll_open_rarely(e, LLVMBuildIsNull(e->b, count, ""));
        ll_call_named(e, "af_buffer_free", NULL, LL_VALUES(e->f.call, owner));
        ll_close_rarely(e, rarely);
    }
}

LlValue af_lower_count(AfEmitter *e, const AfNode *n)
{
    LlValue x = af_get(e, n->in[0]);
    int change = n->prim == AF_RETAIN ? 1 : -1;
    if (n->in[0]->type == AF_HANDLE && e->unit->is_standalone) {
        if (n->in[0]->kind != AF_CONST)
            af_count_on_heap(e, x, change);
    } else if (n->in[0]->type == AF_HANDLE) {
        af_count_object(e, x, change);
    } else if (!e->adopts) {
        count_buffer(e, x, change);
    } else {
        LlBlock object = ll_block(e, "ndarray"), buffer = ll_block(e, "buffer"), after = ll_block(e, "");
        LLVMBuildCondBr(e->b, af_is_adopted(e, x), object, buffer);
        ll_move(e, object);
        af_count_object(e, ll_at(e, x, -1), change);
        LLVMBuildBr(e->b, after);
        ll_move(e, buffer);
        count_buffer(e, x, change);
        LLVMBuildBr(e->b, after);
        ll_move(e, after);
    }
    return NULL;
}

LlValue af_lower_scratch(AfEmitter *e, const AfNode *n)
{
    return ll_slot(e, (uint64_t)n->in[0]->integer);
}

/* --- Accesses --- */

enum { MOST_SPACING = 4 }; /* of elements that are still loaded as whole vectors */

/* A load, or with a value a store. A bool is a byte by now. */
typedef struct {
    AfType type;
    LlValue value;
} Access;

static LlValue access_one(AfEmitter *e, Access a, LlType type, LlValue pointer)
{
    LlValue instruction =
        a.value ? LLVMBuildStore(e->b, a.value, pointer) : LLVMBuildLoad2(e->b, type, pointer, "");
    LLVMSetAlignment(instruction, (unsigned)Py_MIN(af_types[af_part_type(a.type)].bytes, 8));
    return instruction;
}

/* Lanes that are masked off read as 1, which no operation finds fault with or is slow on. */
static LlValue access_masked(AfEmitter *e, Access a, LlType type, LlValue where, LlValue mask)
{
    static const char *const names[2][2] = {{"llvm.masked.load", "llvm.masked.store"},
                                            {"llvm.masked.gather", "llvm.masked.scatter"}};
    LlValue args[4];
    unsigned n = 0;
    if (a.value)
        args[n++] = a.value;
    args[n++] = where;
    if (LLVM_VERSION_MAJOR < 22)
        args[n++] = ll_int(e->i32, af_types[af_part_type(a.type)].bytes);
    args[n++] = mask;
    if (!a.value)
        args[n++] = af_is_inexact(a.type) ? ll_real(type, 1) : ll_int(type, 1);
    return ll_intrinsic(e, names[ll_lanes(where) > 0][a.value != NULL], 2,
                        (LlType[]){type, LLVMTypeOf(where)}, n, args);
}

static LlValue access_scattered(AfEmitter *e, Access a, LlValue pointers)
{
    AfType part = af_part_type(a.type);
    LlValue mask = e->f.mask ? e->f.mask : ll_int(ll_type(e, AF_BOOL, true), 1), parts[2];
    if (part == a.type)
        return access_masked(e, a, ll_type(e, part, true), pointers, mask);
    for (unsigned i = 0; i < 2; i++) {
        Access half = {part, a.value ? LLVMBuildExtractValue(e->b, a.value, i, "") : NULL};
        parts[i] = access_scattered(e, half, ll_at(e, pointers, (int64_t)i * af_types[part].bytes));
    }
    return a.value ? NULL : ll_pair(e, parts[0], parts[1]);
}

static LlValue interleave(AfEmitter *e, LlValue x, LlValue y)
{
    LlValue *order = AF_NEW(e->cx, LlValue, 2 * (size_t)e->f.lanes);
    for (uint32_t i = 0; i < 2 * e->f.lanes; i++)
        order[i] = ll_int(e->i32, i / 2 + i % 2 * e->f.lanes);
    return LLVMBuildShuffleVector(e->b, x, y, LLVMConstVector(order, 2 * e->f.lanes), "");
}

/* Between complex lanes as they lie in memory, and a vector for each part. */
static LlValue take_apart(AfEmitter *e, LlValue all)
{
    LlValue re = ll_shuffle(e, all, NULL, e->f.lanes, 0, 2);
    return ll_pair(e, re, ll_shuffle(e, all, NULL, e->f.lanes, 1, 2));
}

static LlValue put_together(AfEmitter *e, LlValue pair)
{
    LlValue re = LLVMBuildExtractValue(e->b, pair, 0, "");
    return interleave(e, re, LLVMBuildExtractValue(e->b, pair, 1, ""));
}

static LlValue access_dense(AfEmitter *e, Access a, LlValue pointer)
{
    bool is_complex = af_is_complex(a.type);
    LlType type = LLVMVectorType(ll_type(e, af_part_type(a.type), false), e->f.lanes << is_complex);
    LlValue mask = e->f.mask && is_complex ? interleave(e, e->f.mask, e->f.mask) : e->f.mask;
    if (a.value && is_complex)
        a.value = put_together(e, a.value);
    /* A load of no lanes is very slow if its page is not mapped. */
    if (e->f.may_be_idle && !a.value)
        pointer = LLVMBuildSelect(e->b, ll_any(e, e->f.mask), pointer, ll_slot(e, 16), "");
    LlValue all = mask ? access_masked(e, a, type, pointer, mask) : access_one(e, a, type, pointer);
    return a.value || !is_complex ? all : take_apart(e, all);
}

static LlValue reverse(AfEmitter *e, LlValue v)
{
    return v ? ll_shuffle(e, v, NULL, e->f.lanes, (int)e->f.lanes - 1, -1) : NULL;
}

static LlValue access_backwards(AfEmitter *e, Access a, LlValue pointer)
{
    LlValue mask = e->f.mask;
    e->f.mask = reverse(e, mask);
    a.value = reverse(e, a.value);
    LlValue all = access_dense(e, a, ll_at(e, pointer, (1 - (int64_t)e->f.lanes) * af_types[a.type].bytes));
    e->f.mask = mask;
    return a.value ? NULL : reverse(e, all);
}

/* Processors take several times longer to gather and scatter than to move the lanes one by one. */
static LlValue access_lane_by_lane(AfEmitter *e, Access a, LlValue pointer, LlValue stride)
{
    LlValue all = LLVMGetPoison(ll_type(e, a.type, true));
    pointer = ll_conceal(e, pointer); /* or each lane would get a counter of its own, and those be spilled */
    for (uint32_t i = 0; i < e->f.lanes; i++, pointer = LLVMBuildGEP2(e->b, e->i8, pointer, &stride, 1, "")) {
        Access one = {a.type, a.value ? LLVMBuildExtractElement(e->b, a.value, ll_i64(e, i), "") : NULL};
        LlValue x = access_one(e, one, ll_type(e, a.type, false), pointer);
        all = a.value ? NULL : LLVMBuildInsertElement(e->b, all, x, ll_i64(e, i), "");
    }
    return all;
}

/* Reads the whole stretch, but for the elements between, and picks every so-many-th. */
static LlValue load_spaced(AfEmitter *e, Access a, LlValue pointer, uint32_t spacing)
{
    uint32_t width = e->f.lanes * (spacing == 3 ? 4 : spacing);
    LlValue *order = AF_NEW(e->cx, LlValue, width),
            mask = e->f.mask ? e->f.mask : ll_int(ll_type(e, AF_BOOL, true), 1);
    for (uint32_t i = 0; i < width; i++)
        order[i] = ll_int(e->i32, i % spacing || i / spacing >= e->f.lanes ? e->f.lanes : i / spacing);
    mask = LLVMBuildShuffleVector(e->b, mask, LLVMConstNull(LLVMTypeOf(mask)), LLVMConstVector(order, width),
                                  "");
    LlValue all = access_masked(e, a, LLVMVectorType(ll_type(e, a.type, false), width), pointer, mask);
    return ll_shuffle(e, all, NULL, e->f.lanes, 0, (int)spacing);
}

static LlValue access_at_once(AfEmitter *e, Access a, LlValue first, LlValue stride)
{
    LlValue offsets = LLVMBuildMul(e->b, ll_splat(e, stride), ll_iota(e, e->i64), "");
    return access_scattered(e, a, LLVMBuildGEP2(e->b, e->i8, first, &offsets, 1, ""));
}

/* Goes on where several ways to make an access meet. */
static LlValue join(AfEmitter *e, LlBlock after, Access a, unsigned n, LlValue *results, LlBlock *blocks)
{
    ll_move(e, after);
    if (a.value)
        return NULL;
    LlValue phi = LLVMBuildPhi(e->b, LLVMTypeOf(results[0]), "");
    LLVMAddIncoming(phi, results, blocks, n);
    return phi;
}

static LlValue access_by_stride(AfEmitter *e, Access a, LlValue first, LlValue stride)
{
    if (af_is_complex(a.type) || e->f.may_be_idle || (e->f.mask && !e->f.may_be_whole))
        return access_at_once(e, a, first, stride);
    if (!e->f.mask)
        return access_lane_by_lane(e, a, first, stride);
    LlBlock blocks[] = {ll_block(e, "whole"), ll_block(e, "last")}, after = ll_block(e, "");
    LlValue results[2],
        bits = LLVMBuildBitCast(e->b, e->f.mask, LLVMIntTypeInContext(e->llvm, e->f.lanes), "");
    LLVMBuildCondBr(e->b, LLVMBuildIsNull(e->b, LLVMBuildNot(e->b, bits, ""), ""), blocks[0], blocks[1]);
    for (int is_last = 0; is_last < 2; is_last++) {
        ll_move(e, blocks[is_last]);
        results[is_last] = (is_last ? access_at_once : access_lane_by_lane)(e, a, first, stride);
        LLVMBuildBr(e->b, after);
    }
    return join(e, after, a, 2, results, blocks);
}

/* A stride that is not known is often dense all the same, or zero. The branch goes one way all along a row.
 */
static LlValue access_by_any_stride(AfEmitter *e, Access a, LlValue first, LlValue stride)
{
    LlBlock blocks[] = {ll_block(e, "strided"), ll_block(e, "dense"),
                        a.value ? NULL : ll_block(e, "repeated")};
    LlBlock after = ll_block(e, "");
    LlValue choice = LLVMBuildSwitch(e->b, stride, blocks[0], 2), results[3];
    unsigned n = a.value ? 2 : 3;
    for (unsigned i = 0; i < n; i++) {
        ll_move(e, blocks[i]);
        if (i)
            LLVMAddCase(choice, ll_i64(e, i == 1 ? af_types[a.type].bytes : 0), blocks[i]);
        results[i] = i == 0   ? access_by_stride(e, a, first, stride)
                     : i == 1 ? access_dense(e, a, first)
                              : ll_splat(e, access_one(e, a, ll_type(e, a.type, false), first));
        blocks[i] = LLVMGetInsertBlock(e->b);
        LLVMBuildBr(e->b, after);
    }
    return join(e, after, a, n, results, blocks);
}

/* If the lanes' addresses are evenly spaced, gives the first and sets the stride. */
static LlValue first_address(AfEmitter *e, const AfNode *address, const AfNode **step)
{
    if (!e->varies[address->id])
        return af_get(e, address);
    if (!af_is(address, AF_OFFSET) || e->varies[address->in[2]->id])
        return NULL;
    bool is_index = address->in[1] == e->f.index && !*step;
    if (!is_index && e->varies[address->in[1]->id])
        return NULL;
    *step = is_index ? address->in[2] : *step;
    LlValue base = first_address(e, address->in[0], step);
    LlValue index = is_index ? e->values[e->f.index->id] : af_get(e, address->in[1]);
    LlValue offset = LLVMBuildMul(e->b, index, af_get(e, address->in[2]), "");
    return base ? LLVMBuildGEP2(e->b, e->i8, base, &offset, 1, "") : NULL;
}

static bool may_be_dense(const AfNode *step)
{
    return step->kind == AF_PARAM || af_is(step, AF_SELECT) || af_is(step, AF_RESULT_STRIDE) ||
           af_is(step, AF_RESHAPED_STRIDE);
}

bool af_lies_apart(const AfNode *step, int64_t item_bytes)
{
    return step->kind == AF_CONST ? llabs(step->integer) > MOST_SPACING * item_bytes : !may_be_dense(step);
}

static LlValue access_evenly(AfEmitter *e, Access a, LlValue first, const AfNode *step)
{
    int64_t bytes = af_types[a.type].bytes;
    if (may_be_dense(step))
        return access_by_any_stride(e, a, first, af_get(e, step));
    if (af_equals(step, (double)bytes))
        return access_dense(e, a, first);
    if (af_equals(step, (double)-bytes) && !af_is_complex(a.type))
        return access_backwards(e, a, first);
    for (uint32_t spacing = 2;
         spacing <= MOST_SPACING && !a.value && !af_is_complex(a.type) && e->target->vector_bytes == 64;
         spacing++)
        if (af_equals(step, (double)(spacing * bytes)))
            return load_spaced(e, a, first, spacing);
    return access_by_stride(e, a, first, af_get(e, step));
}

/* An index that is clamped or wraps round is consecutive in all vectors but those at the edges. */
static LlValue access_mostly_dense(AfEmitter *e, Access a, const AfNode *address)
{
    LlValue base = af_get(e, address->in[0]), index = af_get(e, address->in[1]),
            pointers = af_get(e, address);
    LlValue first = LLVMBuildExtractElement(e->b, index, ll_i64(e, 0), ""), results[2];
    LlValue dense = LLVMBuildAdd(e->b, ll_splat(e, first), ll_iota(e, e->i64), "");
    LlValue offset = LLVMBuildMul(e->b, first, af_get(e, address->in[2]), "");
    LlBlock blocks[] = {ll_block(e, "dense"), ll_block(e, "edge")}, after = ll_block(e, "");
    LlValue is_edge = ll_any(e, LLVMBuildICmp(e->b, LLVMIntNE, index, dense, ""));
    ll_branch_likely(e, LLVMBuildNot(e->b, is_edge, ""), blocks[0], blocks[1]);
    for (int i = 0; i < 2; i++) {
        ll_move(e, blocks[i]);
        results[i] = i ? access_scattered(e, a, pointers)
                       : access_dense(e, a, LLVMBuildGEP2(e->b, e->i8, base, &offset, 1, ""));
        LLVMBuildBr(e->b, after);
    }
    return join(e, after, a, 2, results, blocks);
}

static LlValue access_at(AfEmitter *e, Access a, const AfNode *address)
{
    if (!e->varies[address->id]) {
        if (a.value && ll_lanes(a.value))
            return access_scattered(e, a, af_get_as(e, address, true));
        return access_one(e, a, ll_type(e, a.type, false), af_get(e, address));
    }
    const AfNode *step = NULL;
    LlValue first = first_address(e, address, &step);
    if (first)
        return access_evenly(e, a, first, step);
    if (af_is(address, AF_OFFSET) && !e->varies[address->in[0]->id] &&
        af_equals(address->in[2], af_types[a.type].bytes) && af_follows_count(address->in[1], e->f.index))
        return access_mostly_dense(e, a, address);
    return access_scattered(e, a, af_get(e, address));
}

/* Where no lane is to be touched, one address is swapped for that of a spare slot. */
static LlValue access_if(AfEmitter *e, Access a, const AfNode *address, LlValue holds)
{
    LlValue outer = e->f.mask;
    if (!e->varies[address->id] && !(a.value && ll_lanes(a.value))) {
        LlValue pointer = LLVMBuildSelect(e->b, ll_any(e, holds), af_get(e, address), ll_slot(e, 16), "");
        LlValue x = access_one(e, a, ll_type(e, a.type, false), pointer);
        return ll_lanes(holds) ? ll_splat(e, x) : x;
    }
    bool was_idle = e->f.may_be_idle;
    holds = ll_splat(e, holds);
    e->f.mask = outer ? LLVMBuildAnd(e->b, outer, holds, "") : holds;
    e->f.may_be_idle = true;
    LlValue result = access_at(e, a, address);
    e->f.may_be_idle = was_idle;
    e->f.mask = outer;
    return result;
}

/* The address that a choice gives the first lane, or NULL if it is not between evenly spaced ones, by bounds
 * on the index. `differ` comes to hold if a bound lies among the lanes. */
static LlValue choose_first_address(AfEmitter *e, const AfNode *address, const AfNode **step, LlValue *differ)
{
    if (!af_is(address, AF_SELECT)) {
        const AfNode *own = NULL, *other = *step;
        LlValue first = first_address(e, address, &own);
        *step = own;
        return own && (!other || own == other) ? first : NULL;
    }
    const AfNode *condition = address->in[0];
    LlValue before = af_lanes_before(e, condition), holds = af_get(e, condition);
    if (before) {
        LlValue last_before = LLVMBuildSub(e->b, before, ll_i64(e, 1), "");
        *differ = LLVMBuildOr(
            e->b, *differ, LLVMBuildICmp(e->b, LLVMIntULT, last_before, ll_i64(e, e->f.lanes - 1), ""), "");
        holds = LLVMBuildIsNull(e->b, before, "");
    }
    LlValue then = ll_lanes(holds) ? NULL : choose_first_address(e, address->in[1], step, differ);
    LlValue otherwise = then ? choose_first_address(e, address->in[2], step, differ) : NULL;
    return otherwise ? LLVMBuildSelect(e->b, holds, then, otherwise, "") : NULL;
}

/* Loads from each of the addresses that a choice is between, in the lanes that it is chosen for. */
static LlValue load_each_choice(AfEmitter *e, Access a, const AfNode *address, LlValue wanted)
{
    if (!af_is(address, AF_SELECT))
        return access_if(e, a, address, wanted);
    LlValue holds = af_get_as(e, address->in[0], true);
    LlValue then = load_each_choice(e, a, address->in[1], LLVMBuildAnd(e->b, wanted, holds, ""));
    wanted = LLVMBuildAnd(e->b, wanted, LLVMBuildNot(e->b, holds, ""), "");
    return ll_select(e, holds, then, load_each_choice(e, a, address->in[2], wanted));
}

static LlValue load_chosen(AfEmitter *e, Access a, const AfNode *address)
{
    const AfNode *step = NULL;
    LlValue differ = ll_int(e->i1, 0), every_lane = ll_int(ll_type(e, AF_BOOL, true), 1);
    LlValue first = choose_first_address(e, address, &step, &differ);
    if (!first)
        return load_each_choice(e, a, address, every_lane);
    LlBlock blocks[] = {ll_block(e, "alike"), ll_block(e, "seam")}, after = ll_block(e, "");
    LlValue results[2];
    ll_branch_likely(e, LLVMBuildNot(e->b, differ, ""), blocks[0], blocks[1]);
    for (int is_seam = 0; is_seam < 2; is_seam++) {
        ll_move(e, blocks[is_seam]);
        results[is_seam] =
            is_seam ? load_each_choice(e, a, address, every_lane) : access_evenly(e, a, first, step);
        blocks[is_seam] = LLVMGetInsertBlock(e->b);
        LLVMBuildBr(e->b, after);
    }
    return join(e, after, a, 2, results, blocks);
}

static LLVMMetadataRef describe_kind(AfEmitter *e, const char *kind, const char *parent)
{
    LLVMMetadataRef parts[] = {LLVMMDStringInContext2(e->llvm, kind, strlen(kind)),
                               parent ? describe_kind(e, parent, strcmp(parent, "memory") ? "memory" : NULL)
                                      : NULL,
                               LLVMValueAsMetadata(ll_i64(e, 0))};
    return LLVMMDNodeInContext2(e->llvm, parts, parent ? 3 : 1);
}

static LlValue tag(AfEmitter *e, LlValue access, const char *kind, const char *parent)
{
    if (!access || !(LLVMIsALoadInst(access) || LLVMIsAStoreInst(access)))
        return access;
    LLVMMetadataRef class = describe_kind(e, kind, parent),
                    parts[] = {class, class, LLVMValueAsMetadata(ll_i64(e, 0))};
    LLVMSetMetadata(access, LLVMGetMDKindIDInContext(e->llvm, "tbaa", 4),
                    LLVMMetadataAsValue(e->llvm, LLVMMDNodeInContext2(e->llvm, parts, 3)));
    return access;
}

LlValue af_tag(AfEmitter *e, LlValue access, const char *kind)
{
    return tag(e, access, kind, "memory");
}

/* The bytes of a bytearray may be an array's elements too. */
LlValue af_tag_field(AfEmitter *e, LlValue access, AfType type)
{
    return af_tag(e, access, type == AF_U8 ? "elements" : af_types[type].name);
}

/* What one `allocate` makes is apart from the inputs, and from what another makes. Kernels need no such help.
 */
static LlValue set_apart(AfEmitter *e, LlValue access, const AfNode *owner, AfType type)
{
    if (e->f.lanes)
        return access;
    if (owner->type == AF_HANDLE)
        return af_tag_field(e, access, type);
    if (af_is(owner, AF_INPUT))
        return tag(e, access, "inputs", "elements");
    if (af_is(owner, AF_ALLOCATE))
        return tag(e, access, af_format(e->cx, "buffer %u", owner->id), "elements");
    return owner->kind == AF_CONST ? access : af_tag(e, access, "elements");
}

static LlValue access_on_grid(AfEmitter *e, Access a, const AfNode *n)
{
    LlType type = ll_type(e, a.type, false);
    if (n->prim != AF_LOAD_IF)
        return access_one(e, a, type, af_address_on_grid(e, n));
    LlRarely wanted = ll_open_if(e, af_get(e, n->in[2]));
    return ll_rejoin(e, wanted, LLVMConstNull(type), access_one(e, a, type, af_address_on_grid(e, n)));
}

LlValue af_lower_load(AfEmitter *e, const AfNode *n)
{
    Access a = {n->type == AF_BOOL ? AF_U8 : n->type, NULL};
    LlValue value = e->f.grid               ? access_on_grid(e, a, n)
                    : n->prim == AF_LOAD_IF ? access_if(e, a, n->in[1], af_get(e, n->in[2]))
                    : af_is(n->in[1], AF_SELECT) && e->varies[n->id]
                        ? load_chosen(e, a, n->in[1])
                        : set_apart(e, access_at(e, a, n->in[1]), n->in[0], a.type);
    return n->type == AF_BOOL ? LLVMBuildIsNotNull(e->b, value, "") : value;
}

/* Whole vectors at a multiple of their size can be stored without their cache lines being read. */
static void store_past_cache(AfEmitter *e, Access a, const AfNode *address, const AfNode *when)
{
    LlBlock past = ll_block(e, "past"), through = ll_block(e, "through"), after = ll_block(e, "");
    LLVMBuildCondBr(e->b, af_get(e, when), past, through);
    ll_move(e, past);
    LlValue store = access_at(e, a, address);
    LLVMMetadataRef one = LLVMValueAsMetadata(ll_int(e->i32, 1));
    LLVMSetAlignment(store, Py_MIN(64, e->f.lanes * (unsigned)af_types[a.type].bytes));
    LLVMSetVolatile(store, true); /* or it would be merged with the other */
    LLVMSetMetadata(store, LLVMGetMDKindIDInContext(e->llvm, "nontemporal", 11),
                    LLVMMetadataAsValue(e->llvm, LLVMMDNodeInContext2(e->llvm, &one, 1)));
    LLVMBuildBr(e->b, after);
    ll_move(e, through);
    access_at(e, a, address);
    LLVMBuildBr(e->b, after);
    ll_move(e, after);
}

LlValue af_lower_fence(AfEmitter *e, const AfNode *n)
{
    LlRarely rarely = ll_open_rarely(e, af_get(e, n->in[0]));
    ll_call_named(e, "af_fence", NULL, 0, NULL);
    ll_close_rarely(e, rarely);
    return NULL;
}

LlValue af_lower_low_bits(AfEmitter *e, const AfNode *n)
{
    return LLVMBuildPtrToInt(e->b, af_get(e, n->in[0]), e->i64, "");
}

LlValue af_lower_store(AfEmitter *e, const AfNode *n)
{
    Access a = {n->in[2]->type, af_in(e, n, 2)};
    if (a.type == AF_BOOL)
        a = (Access){AF_U8, LLVMBuildZExt(e->b, a.value, ll_type(e, AF_U8, e->varies[n->id]), "")};
    if (e->f.grid)
        access_on_grid(e, a, n);
    else if (n->prim == AF_STORE_IF)
        access_if(e, a, n->in[1], af_get(e, n->in[3]));
    else if (n->prim == AF_STORE_PAST && !e->f.mask)
        store_past_cache(e, a, n->in[1], n->in[3]);
    else
        set_apart(e, access_at(e, a, n->in[1]), n->in[0], a.type);
    return NULL;
}

/* Returns the start of a new record in the tile's log. */
static LlValue extend_log(AfEmitter *e, int64_t bytes)
{
    LlValue log = ll_load(e, e->ptr, e->f.bounds, 16), next = ll_load(e, e->ptr, log, offsetof(AfLog, next));
    LlValue is_full = LLVMBuildICmp(e->b, LLVMIntUGT, ll_at(e, next, bytes),
                                    ll_load(e, e->ptr, log, offsetof(AfLog, end)), "");
    LlRarely rarely = ll_open_rarely(e, is_full);
    af_leave_unless(e, LLVMBuildIsNotNull(e->b, ll_call_named(e, "af_grow_log", e->i64, 1, &log), ""), NULL,
                    NULL);
    next = ll_rejoin(e, rarely, next, ll_load(e, e->ptr, log, offsetof(AfLog, next)));
    LLVMBuildStore(e->b, ll_at(e, next, bytes), ll_at(e, log, offsetof(AfLog, next)));
    return next;
}

static void save(AfEmitter *e, const AfNode *address, AfType type)
{
    const AfNode *step = NULL;
    LlValue first = first_address(e, address, &step), old = access_at(e, (Access){type, NULL}, address);
    int64_t lanes = Py_MAX(ll_lanes(old), 1), elements = (lanes * af_types[type].bytes + 7) / 8 * 8;
    int64_t tail = elements + (first ? 0 : 8 * lanes), bytes = tail + (int64_t)sizeof(AfSaved);
    LlValue record = extend_log(e, bytes), active = ll_i64(e, -1);
    LLVMSetAlignment(
        LLVMBuildStore(e->b, lanes > 1 && af_is_complex(type) ? put_together(e, old) : old, record), 8);
    if (!first)
        LLVMSetAlignment(LLVMBuildStore(e->b, af_get(e, address), ll_at(e, record, elements)), 8);
    if (lanes > 1 && e->f.mask)
        active = LLVMBuildZExt(
            e->b, LLVMBuildBitCast(e->b, e->f.mask, LLVMIntTypeInContext(e->llvm, e->f.lanes), ""), e->i64,
            "");
    AfSaved sizes = {.bytes = (uint16_t)bytes, (uint16_t)af_types[type].bytes, (uint16_t)lanes, !first};
    int64_t word;
    memcpy(&word, (char *)&sizes + offsetof(AfSaved, bytes), sizeof word);
    LlValue fields[] = {first, step ? af_get(e, step) : NULL, active, ll_i64(e, word)};
    for (int64_t i = 0; i < (int64_t)AF_COUNT(fields); i++)
        LLVMBuildStore(e->b, fields[i] ? fields[i] : ll_i64(e, 0), ll_at(e, record, tail + 8 * i));
}

LlValue af_lower_save(AfEmitter *e, const AfNode *n)
{
    LlBlock then = ll_block(e, "save"), after = ll_block(e, "");
    LLVMBuildCondBr(e->b, af_get(e, n->in[2]), then, after);
    ll_move(e, then);
    save(e, n->in[0], n->in[1]->type == AF_BOOL ? AF_U8 : n->in[1]->type);
    LLVMBuildBr(e->b, after);
    ll_move(e, after);
    return NULL;
}

LlValue af_lower_prefetch(AfEmitter *e, const AfNode *n)
{
    enum { LINE = 64, SECOND_LEVEL = 2 };
    LlValue first = first_address(e, n->in[0], &(const AfNode *){NULL});
    for (int64_t at = 0; first && !e->f.mask && at < e->f.lanes * n->in[1]->integer; at += LINE)
        ll_intrinsic(e, "llvm.prefetch", 1, &e->ptr,
                     LL_VALUES(ll_at(e, first, at), ll_int(e->i32, 0), ll_int(e->i32, SECOND_LEVEL),
                               ll_int(e->i32, 1)));
    return NULL;
}

LlValue af_lower_packing(AfEmitter *e, const AfNode *n)
{
    LLVMBuilderRef b = e->b;
    AfType type = n->prim == AF_COMPRESS ? n->in[3]->type : n->type,
           part = type == AF_BOOL ? AF_U8 : af_part_type(type);
    LlValue cursor = af_get(e, n->in[0]), next = ll_load(e, e->ptr, cursor, 0), mask = af_in(e, n, 2);
    mask = e->f.mask ? LLVMBuildAnd(b, mask, e->f.mask, "") : mask;
    LlValue bits = LLVMBuildZExt(b, LLVMBuildBitCast(b, mask, LLVMIntTypeInContext(e->llvm, e->f.lanes), ""),
                                 e->i64, "");
    LlBlock done = n->prim == AF_COMPRESS ? ll_block(e, "") : NULL;
    if (done) {
        /* Where a branch would be easy to predict, the values are not even loaded unless one is kept. */
        LlBlock some = ll_block(e, "some");
        LlValue is_dense = LLVMBuildZExt(b, LLVMBuildNot(b, af_get(e, n->in[4]), ""), e->i64, "");
        LLVMBuildCondBr(b, LLVMBuildIsNull(b, LLVMBuildOr(b, bits, is_dense, ""), ""), done, some);
        ll_move(e, some);
    }
    LlValue bytes =
        LLVMBuildMul(b, ll_intrinsic1(e, "llvm.ctpop", 1, &bits), ll_i64(e, af_types[type].bytes), "");
    LlValue after = LLVMBuildGEP2(b, e->i8, next, &bytes, 1, "");
    LLVMBuildStore(b, after, cursor);
    mask = LLVMBuildSelect(b, LLVMBuildICmp(b, LLVMIntULE, after, af_get(e, n->in[1]), ""), mask,
                           LLVMConstNull(LLVMTypeOf(mask)), "");
    mask = af_is_complex(type) ? interleave(e, mask, mask) : mask;
    LlType all = LLVMVectorType(ll_type(e, part, false), ll_lanes(mask));
    if (n->prim == AF_EXPAND) {
        LlValue x =
            ll_intrinsic(e, "llvm.masked.expandload", 1, &all, LL_VALUES(next, mask, LLVMConstNull(all)));
        return af_is_complex(type) ? take_apart(e, x) : x;
    }
    LlValue x = af_in(e, n, 3);
    x = af_is_complex(type) ? put_together(e, x) : LLVMBuildZExtOrBitCast(b, x, all, "");
    ll_intrinsic(e, "llvm.masked.compressstore", 1, &all, LL_VALUES(x, next, mask));
    LLVMBuildBr(b, done);
    ll_move(e, done);
    return NULL;
}
