/* library.c - calls of libm, of SLEEF for vectors, and of the runtime.
 * Every lane of a kernel goes through the same function, so a result does not depend on its position. */
#include "codegen/twofold.h"

enum { MOST_ARGUMENTS = 4, MOST_PIECES = 16 };

typedef struct {
    const char *name;
    AfType type; /* of the operands and of the result */
    unsigned n;
    LlValue args[MOST_ARGUMENTS];
} Call;

static Call call_of(AfEmitter *e, const AfNode *n, const char *name)
{
    Call call = {name, n->type, n->nin, {0}};
    for (uint32_t i = 0; i < n->nin; i++)
        call.args[i] = af_in(e, n, i);
    return call;
}

/* C passes a complex double as it would pass its two parts, and returns it in two registers. */
static LlValue call_once(AfEmitter *e, Call call)
{
    if (af_is_complex(call.type)) {
        call.args[1] = LLVMBuildExtractValue(e->b, call.args[0], 1, "");
        call.args[0] = LLVMBuildExtractValue(e->b, call.args[0], 0, "");
        call.n = 2;
    }
    return ll_call_pure(e, call.name, ll_type(e, call.type, false), call.n, call.args);
}

static LlValue get_lane(AfEmitter *e, AfType type, LlValue v, LlValue lane)
{
    if (!af_is_complex(type))
        return LLVMBuildExtractElement(e->b, v, lane, "");
    LlValue re = get_lane(e, AF_F64, LLVMBuildExtractValue(e->b, v, 0, ""), lane);
    return ll_pair(e, re, get_lane(e, AF_F64, LLVMBuildExtractValue(e->b, v, 1, ""), lane));
}

static LlValue set_lane(AfEmitter *e, AfType type, LlValue v, LlValue lane, LlValue x)
{
    if (!af_is_complex(type))
        return LLVMBuildInsertElement(e->b, v, x, lane, "");
    for (unsigned i = 0; i < 2; i++) {
        LlValue part = LLVMBuildExtractValue(e->b, v, i, "");
        v = LLVMBuildInsertValue(
            e->b, v, set_lane(e, AF_F64, part, lane, LLVMBuildExtractValue(e->b, x, i, "")), i, "");
    }
    return v;
}

static LlValue call_each_lane(AfEmitter *e, Call call)
{
    if (!ll_lanes(call.args[0]))
        return call_once(e, call);
    LlType type = ll_type(e, call.type, true);
    LlBlock before = LLVMGetInsertBlock(e->b), loop = ll_block(e, "lane"), after = ll_block(e, "");
    LLVMBuildBr(e->b, loop);
    ll_move(e, loop);
    LlValue lane = LLVMBuildPhi(e->b, e->i64, ""), so_far = LLVMBuildPhi(e->b, type, "");
    for (unsigned i = 0; i < call.n; i++)
        call.args[i] = get_lane(e, call.type, call.args[i], lane);
    LlValue results = set_lane(e, call.type, so_far, lane, call_once(e, call));
    LlValue next = LLVMBuildAdd(e->b, lane, ll_i64(e, 1), "");
    LLVMAddIncoming(lane, (LlValue[]){ll_i64(e, 0), next}, (LlBlock[]){before, loop}, 2);
    LLVMAddIncoming(so_far, (LlValue[]){LLVMConstNull(type), results}, (LlBlock[]){before, loop}, 2);
    LLVMBuildCondBr(e->b, LLVMBuildICmp(e->b, LLVMIntULT, next, ll_i64(e, e->f.lanes), ""), loop, after);
    ll_move(e, after);
    return results;
}

/* For floats, 3.5 ULP are allowed, and some functions have a faster form that needs them. */
static const char *sleef_name(AfEmitter *e, const char *name, const char *accuracy, AfType type,
                              uint32_t lanes)
{
    uint32_t bytes = lanes * (uint32_t)af_types[type].bytes;
    const char *set = bytes >= 16 ? e->target->sleef_names[__builtin_ctz(bytes / 16)] : NULL;
    for (int exact = type == AF_F64; set && accuracy && exact < 2; exact++) {
        const char *symbol = af_format(e->cx, "Sleef_%s%c%u%s%s", name, type == AF_F64 ? 'd' : 'f', lanes,
                                       exact ? accuracy : "_u35", set);
        if (af_find_symbol(symbol))
            return symbol;
    }
    return NULL;
}

static LlValue call_in_pieces(AfEmitter *e, Call call, uint32_t width)
{
    LlValue pieces[MOST_PIECES] = {0};
    uint32_t count = e->f.lanes / width;
    for (uint32_t k = 0; k < count; k++) {
        LlValue args[MOST_ARGUMENTS] = {0};
        for (unsigned i = 0; i < call.n; i++)
            args[i] = ll_shuffle(e, call.args[i], NULL, width, (int)(k * width), 1);
        pieces[k] = ll_call_pure(e, call.name, LLVMTypeOf(args[0]), call.n, args);
    }
    for (; count > 1; count /= 2, width *= 2)
        for (size_t k = 0; k < count / 2; k++)
            pieces[k] = ll_shuffle(e, pieces[2 * k], pieces[2 * k + 1], 2 * width, 0, 1);
    return pieces[0];
}

static LlValue mend_infinities(AfEmitter *e, Call libm, LlValue results)
{
    LlValue size = ll_intrinsic1(e, "llvm.fabs", 1, &results);
    LlValue is_large = LLVMBuildFCmp(e->b, LLVMRealOEQ, size, ll_real(LLVMTypeOf(size), INFINITY), "");
    LlRarely rarely = ll_open_rarely(e, ll_any(e, is_large));
    return ll_rejoin(e, rarely, results,
                     LLVMBuildSelect(e->b, is_large, call_each_lane(e, libm), results, ""));
}

static LlValue call_math(AfEmitter *e, Call call, const char *accuracy, bool mends)
{
    Call sleef = call;
    uint32_t width = Py_MIN(e->f.lanes, e->target->vector_bytes / (uint32_t)af_types[call.type].bytes);
    sleef.name = ll_lanes(call.args[0]) && af_is_float(call.type) && !e->unit->is_program
                     ? sleef_name(e, call.name, accuracy, call.type, width)
                     : NULL;
    call.name = af_format(e->cx, "%s%s%s",
                          e->f.grid                  ? AF_LIBDEVICE_PREFIX
                          : af_is_complex(call.type) ? "c"
                                                     : "",
                          call.name, call.type == AF_F32 ? "f" : "");
    if (!sleef.name)
        return call_each_lane(e, call);
    LlValue results = call_in_pieces(e, sleef, width);
    return mends ? mend_infinities(e, call, results) : results;
}

/* --- Quicker ways, which hold for ordinary operands --- */

static LlValue complex_exponential(AfEmitter *e, LlValue z, LlValue *holds)
{
    LlValue x = LLVMBuildExtractValue(e->b, z, 0, ""), y = LLVMBuildExtractValue(e->b, z, 1, "");
    LlValue size = af_exponential(e, AF_F64, x, holds), parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = mul(e, size, call_math(e, (Call){i ? "sin" : "cos", AF_F64, 1, {y}}, "_u10", false));
    *holds = LLVMBuildAnd(e->b, is_within(e, x, -700, 700), is_within(e, y, -INFINITY, INFINITY), "");
    return ll_pair(e, parts[0], parts[1]);
}

static bool is_in_users_loop(const AfNode *n)
{
    for (const AfGraph *g = n->graph; g->parent; g = g->parent)
        AF_EACH_NODE (launch, g->parent)
            if (launch->prim == AF_ATTEMPT && af_body(launch, 0) == g)
                return true;
    return false;
}

/* A program has to give libm's result wherever Python would, on any processor. */
static bool may_differ_from_libm(const AfEmitter *e, const AfNode *n)
{
    return !e->unit->is_program || !(n->prim == AF_HYPOT || af_is_complex(n->type) || is_in_users_loop(n));
}

/* Returns NULL if there is none. */
static LlValue try_quick_way(AfEmitter *e, const AfNode *n, Call call, LlValue *holds)
{
    LlValue x = call.args[0], y = call.args[1];
    if (e->target->vector_bytes < 32) /* which has no fused multiply-add */
        return NULL;
    bool as_libm = !e->f.grid && (!e->varies[n->id] || !may_differ_from_libm(e, n));
    if (n->prim == AF_POW && af_is_simple_exponent(n->in[1]) &&
        (n->type == AF_F64 || (n->type == AF_F32 && !as_libm)))
        return af_simple_power(e, x, n->in[1], as_libm, holds);
    if (as_libm || e->f.grid)
        return NULL;
    if (n->type != AF_F32 && n->type != AF_F64)
        return n->prim == AF_EXP && n->type == AF_C128 ? complex_exponential(e, x, holds) : NULL;
    switch (n->prim) {
    case AF_EXP: return af_exponential(e, n->type, x, holds);
    case AF_LOG: return n->type == AF_F64 ? af_logarithm(e, n->type, x, holds) : NULL;
    case AF_TANH: return af_hyperbolic_tangent(e, n->type, x, holds);
    case AF_HYPOT: return af_hypotenuse(e, n->type, x, y, holds);
    case AF_POW: return af_general_power(e, n->type, x, y, holds);
    default: return NULL;
    }
}

LlValue af_lower_math(AfEmitter *e, const AfNode *n, const char *name, const char *accuracy, bool mends)
{
    Call call = call_of(e, n, name);
    LlValue holds, quick = try_quick_way(e, n, call, &holds);
    if (!quick)
        return call_math(e, call, accuracy, mends);
    LlRarely rarely = ll_open_rarely(e, ll_any(e, LLVMBuildNot(e->b, holds, "")));
    return ll_rejoin(e, rarely, quick, ll_select(e, holds, quick, call_math(e, call, accuracy, mends)));
}

LlValue af_lower_quotient(AfEmitter *e, const AfNode *n)
{
    Call call = call_of(e, n, "af_quotient");
    LlType type = ll_type(e, AF_F64, e->varies[n->id]);
    LlValue x = LLVMBuildSIToFP(e->b, call.args[0], type, ""),
            y = LLVMBuildSIToFP(e->b, call.args[1], type, "");
    LlValue x_fits = is_within(e, x, 1 - 0x1p53, 0x1p53 - 1), quick = LLVMBuildFDiv(e->b, x, y, "");
    LlValue both_fit = LLVMBuildAnd(e->b, x_fits, is_within(e, y, 1 - 0x1p53, 0x1p53 - 1), "");
    LlRarely rarely = ll_open_rarely(e, ll_any(e, LLVMBuildNot(e->b, both_fit, "")));
    call.type = AF_I64;
    return ll_rejoin(e, rarely, quick, LLVMBuildBitCast(e->b, call_each_lane(e, call), type, ""));
}

/* A view reaches the runtime as an AfStrided, and a pack as its words. */
LlValue af_spill(AfEmitter *e, const AfNode *bundle)
{
    LlValue words = ll_slot(e, 8 * (uint64_t)bundle->nin);
    for (uint32_t i = 0; i < bundle->nin; i++) {
        bool is_head = bundle->prim == AF_VIEW && i < 3;
        LlValue word =
            is_head && i == 2 ? ll_i64(e, (bundle->nin - 3) / 2) : af_get(e, bundle->in[i + is_head]);
        LLVMBuildStore(e->b, word, ll_at(e, words, 8 * (int64_t)i));
    }
    return words;
}

LlValue af_lower_runtime(AfEmitter *e, const AfNode *n, const char *name, bool passes_call)
{
    if (n->in[0]->type != AF_BUNDLE)
        return call_each_lane(e, call_of(e, n, name));
    LlValue args[MOST_ARGUMENTS] = {e->f.call};
    for (uint32_t i = 0; i < n->nin; i++)
        args[passes_call + i] = n->in[i]->type == AF_BUNDLE ? af_spill(e, n->in[i]) : af_get(e, n->in[i]);
    if (passes_call)
        af_publish_budget(e);
    LlValue result = ll_call_named(e, name, e->i64, passes_call + n->nin, args);
    if (passes_call)
        af_reload_budget(e);
    return result;
}
