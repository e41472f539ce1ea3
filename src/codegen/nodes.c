/* nodes.c - gives each node its LLVM value, by the lowering that its row of the primitive table names. */
#include "codegen/emit.h"

typedef struct {
    AfLowering *own;
    enum { NO_CODE, BY_FUNCTION, BY_INTRINSIC, BY_MATH, BY_RUNTIME, BY_SERVICE, BY_HOST } how;
    const char *name, *accuracy;
    bool mends;
} Lowering;

static const Lowering lowerings[AF_NPRIMS] = {
#define SCALAR(f) .how = BY_FUNCTION, .own = af_lower_##f
#define OWN(f) SCALAR(f)
#define INTRINSIC(intrinsic) .how = BY_INTRINSIC, .name = (intrinsic)
#define MATH(function, sleef, mend) .how = BY_MATH, .name = (function), .accuracy = (sleef), .mends = (mend)
#define RUNTIME(f) .how = BY_RUNTIME, .name = #f
#define SERVICE(f) .how = BY_SERVICE, .name = #f
#define HOST(f) .how = BY_HOST, .name = #f
#define BUNDLE .how = NO_CODE
#define PRIM(id, name, operands, effect, lowering) [AF_##id] = {lowering},
#include "ir/machine.def"
#include "ir/object.def"
};

static LlValue lower(AfEmitter *e, const AfNode *n)
{
    const Lowering *l = &lowerings[n->prim];
    switch (l->how) {
    case BY_FUNCTION: return l->own(e, n);
    case BY_INTRINSIC: return af_lower_intrinsic(e, n, l->name);
    case BY_MATH: return af_lower_math(e, n, l->name, l->accuracy, l->mends);
    case BY_RUNTIME:
    case BY_SERVICE: return af_lower_runtime(e, n, l->name, l->how == BY_SERVICE);
    case BY_HOST: return af_lower_host(e, n, l->name);
    default: return NULL;
    }
}

/* --- Hot and cold --- */

enum { LONGEST_COLD_CHAIN = 12 };

static bool must_run(const AfNode *n)
{
    return af_prims[n->prim].effect != AF_PURE || n->prim == AF_RESULT || n->prim == AF_DATA ||
           af_touches_object(n);
}

/* Marks a node as read, where 0 steps of cold computation away means by hot code. */
static void mark(AfEmitter *e, uint8_t *distances, const AfNode *n, int distance)
{
    if (n->kind != AF_APPLY)
        return;
    e->is_hot[n->id] |= distance == 0 || distance > LONGEST_COLD_CHAIN;
    distances[n->id] = (uint8_t)Py_MAX(distances[n->id], distance);
}

static bool reads_when_cold(const AfNode *n, uint32_t operand)
{
    return n->prim == AF_CHECKPOINT || (n->prim == AF_WATCH && operand != 3) ||
           (n->prim == AF_CHECK && af_is(n->in[0], AF_OR));
}

/* Users come first, since the walk is backwards. */
static void find_hot_in(AfEmitter *e, uint8_t *distances, const AfGraph *g)
{
    AF_EACH_NODE_REVERSE (n, g) {
        e->is_hot[n->id] |= must_run(n);
        e->adopts |= n->prim == AF_ADOPT;
        int distance = e->is_hot[n->id] ? 0 : distances[n->id] + 1;
        for (uint32_t i = 0; i < n->nin; i++) {
            if (af_body(n, i))
                find_hot_in(e, distances, af_body(n, i));
            mark(e, distances, n->in[i], distance + reads_when_cold(n, i));
        }
        /* A check of `a or b` tries b only if a fails. */
        if (n->prim == AF_CHECK && af_is(n->in[0], AF_OR))
            mark(e, distances, n->in[0]->in[0], 0);
    }
}

void af_find_hot_nodes(AfEmitter *e)
{
    uint8_t *distances = AF_NEW(e->cx, uint8_t, e->flow.order.at[0]->module->nnodes);
    for (uint32_t i = e->flow.order.n; i--;)
        find_hot_in(e, distances, e->flow.order.at[i]);
}

void af_forget_cold_nodes(AfEmitter *e, uint32_t keep)
{
    while (e->recomputed.n > keep)
        e->values[e->recomputed.at[--e->recomputed.n]->id] = NULL;
}

/* --- Values --- */

LlValue af_address(AfEmitter *e, int64_t k)
{
    if (k == AF_NULL_ADDRESS)
        return LLVMConstNull(e->ptr);
    const char *name =
        e->unit->has_symbols ? e->unit->addresses.at[k] : af_format(e->cx, AF_ADDRESS_SYMBOL "%" PRId64, k);
    LlValue known = LLVMGetNamedGlobal(e->module, name);
    return known ? known : LLVMAddGlobal(e->module, e->i8, name);
}

static LlValue constant(AfEmitter *e, const AfNode *n)
{
    LlType type = ll_type(e, n->type, false);
    if (n->type == AF_HANDLE && n->integer && e->unit->is_standalone)
        return af_heap_constant(e, n->integer);
    if (type == e->ptr)
        return af_address(e, n->integer);
    return af_is_float(n->type) ? ll_real(type, n->real) : ll_int(type, n->integer);
}

LlValue af_get(AfEmitter *e, const AfNode *n)
{
    if (n->kind == AF_CONST)
        return constant(e, n);
    if (n == e->f.index)
        return LLVMBuildAdd(e->b, ll_splat(e, e->values[n->id]), ll_iota(e, e->i64), "");
    if (!e->values[n->id]) {
        LlValue value = lower(e, n);
        e->values[n->id] = value;
        AF_PUSH(e->cx, e->recomputed, (AfNode *)n);
    }
    return e->values[n->id];
}

LlValue af_get_as(AfEmitter *e, const AfNode *n, bool varies)
{
    return varies ? ll_splat(e, af_get(e, n)) : af_get(e, n);
}

LlValue af_in(AfEmitter *e, const AfNode *n, uint32_t operand)
{
    return af_get_as(e, n->in[operand], e->varies[n->id]);
}

void af_emit_nodes(AfEmitter *e, const AfGraph *g)
{
    for (const AfNode *n = g->first; n != g->last; n = n->next) {
        if (af_prims[n->prim].effect == AF_WRITES && n->prim != AF_WATCH && n->prim != AF_NOTE &&
            n->prim != AF_PREFETCH)
            af_test_watches(e);
        uint32_t recomputed = e->recomputed.n;
        e->values[n->id] = e->is_hot[n->id] ? lower(e, n) : NULL;
        af_forget_cold_nodes(e, recomputed);
    }
    af_test_watches(e);
}
