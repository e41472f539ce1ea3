/* watches.c - finds NumPy's floating-point errors from the values that operations give.
 *
 * Most operations hand a NaN or an infinity on, so one test of an expression's last result covers the ones
 * before it. Only if that test fails is each operation asked whether it made the value or merely passed it
 * on. */
#include "codegen/emit.h"

enum { WHEN, SITE, POLE, RESULT, OPERANDS, MOST_OPERANDS = 3 };

LlValue af_lower_watch(AfEmitter *e, const AfNode *n)
{
    AF_PUSH(e->cx, e->watches, (AfNode *)n);
    return NULL;
}

void af_add_note(AfEmitter *e, LlValue site, LlValue bits)
{
    /* It touches nothing that code could keep in a register: the notes are read as volatile. */
    LlValue call = ll_call_named(e, "af_note", NULL, LL_VALUES(e->f.call, site, bits));
    ll_attribute(e, LLVMGetCalledValue(call), "memory", LL_INACCESSIBLE_MEMORY_ONLY);
    ll_attribute(e, LLVMGetCalledValue(call), "willreturn", 0);
}

LlValue af_lower_note(AfEmitter *e, const AfNode *n)
{
    LlRarely rarely = ll_open_rarely(e, ll_any(e, af_get(e, n->in[0])));
    if (e->f.grid)
        af_fault_on_grid(e);
    else
        af_add_note(e, af_get(e, n->in[1]), af_get(e, n->in[2]));
    ll_close_rarely(e, rarely);
    return NULL;
}

LlValue af_lower_noted(AfEmitter *e, const AfNode *n)
{
    LlValue any = ll_load(e, e->i8, ll_load(e, e->ptr, e->f.call, offsetof(AfCall, notes)),
                          n->in[0]->kind == AF_CONST ? n->in[0]->integer : 0);
    LLVMSetVolatile(any, true);
    return LLVMBuildIsNotNull(e->b, any, "");
}

static LlValue is_nan(AfEmitter *e, LlValue x)
{
    return LLVMBuildFCmp(e->b, LLVMRealUNO, x, x, "");
}

LlValue af_is_not_finite(AfEmitter *e, LlValue x)
{
    return is_nan(e, LLVMBuildFSub(e->b, x, x, ""));
}

/* Errors that have been looked for, as an array of AfFinding. */
typedef struct {
    LlValue words;
    AF_VECTOR(int64_t) sites;
} Findings;

static LlValue as_bits(AfEmitter *e, LlValue flags)
{
    if (ll_lanes(flags))
        flags = LLVMBuildBitCast(e->b, flags, LLVMIntTypeInContext(e->llvm, ll_lanes(flags)), "");
    return LLVMBuildZExt(e->b, flags, e->i64, "");
}

static Findings open_findings(AfEmitter *e, uint32_t most)
{
    return (Findings){ll_slot(e, most * sizeof(AfFinding)), {0}};
}

/* `values` are the operands of a watch. */
static void look_for_errors(AfEmitter *e, Findings *f, int64_t site, unsigned n, LlValue *values)
{
    LLVMBuilderRef b = e->b;
    LlValue when =
        e->f.mask && ll_lanes(values[WHEN]) ? LLVMBuildAnd(b, values[WHEN], e->f.mask, "") : values[WHEN];
    LlValue invalid = is_nan(e, values[RESULT]),
            infinite = LLVMBuildXor(b, af_is_not_finite(e, values[RESULT]), invalid, "");
    for (unsigned i = OPERANDS; i < n; i++) {
        invalid = LLVMBuildAnd(b, invalid, LLVMBuildNot(b, is_nan(e, values[i]), ""), "");
        infinite = LLVMBuildAnd(b, infinite, LLVMBuildNot(b, af_is_not_finite(e, values[i]), ""), "");
    }
    LlValue lanes[] = {LLVMBuildAnd(b, invalid, when, ""), LLVMBuildAnd(b, infinite, when, ""), values[POLE]};
    for (int64_t i = 0; i < 3; i++) {
        lanes[i] = as_bits(e, lanes[i]);
        LLVMBuildStore(b, lanes[i], ll_at(e, f->words, 8 * (3 * (int64_t)f->sites.n + i)));
    }
    AF_PUSH(e->cx, f->sites, site);
}

static void report(AfEmitter *e, const Findings *f)
{
    LlValue sites = ll_constant_data(e, f->sites.at, f->sites.n * sizeof *f->sites.at);
    LlValue call = ll_call_named(e, "af_note_findings", NULL,
                                 LL_VALUES(e->f.call, sites, f->words, ll_i64(e, f->sites.n)));
    ll_attribute(e, LLVMGetCalledValue(call), "memory", LL_INACCESSIBLE_MEMORY_ONLY | LL_READS_ARGUMENTS);
    ll_attribute(e, LLVMGetCalledValue(call), "willreturn", 0);
}

/* Adding the lanes up is an error if that made a NaN or an infinity that none of them was. */
void af_watch_lanes(AfEmitter *e, int64_t site, LlValue lanes, LlValue total)
{
    LlRarely rarely = ll_open_rarely(e, af_is_not_finite(e, total));
    LlValue nan = ll_real(LLVMTypeOf(total), NAN), infinity = ll_real(LLVMTypeOf(total), INFINITY);
    LlValue worst = LLVMBuildSelect(e->b, ll_any(e, af_is_not_finite(e, lanes)), infinity,
                                    LLVMConstNull(LLVMTypeOf(total)), "");
    worst = LLVMBuildSelect(e->b, ll_any(e, is_nan(e, lanes)), nan, worst, "");
    Findings findings = open_findings(e, 1);
    look_for_errors(e, &findings, site, LL_VALUES(ll_int(e->i1, 1), NULL, ll_int(e->i1, 0), total, worst));
    report(e, &findings);
    ll_close_rarely(e, rarely);
}

bool af_totals_show_errors(AfEmitter *e, const AfGraph *body)
{
    AfMap covered = {0};
    for (uint32_t i = 0; i < body->last->nin; i++) {
        const AfNode *total = body->params.at[1 + i];
        bool was_covered = af_map_get(&covered, total->id);
        af_add_vouched(e->cx, &covered, body->last->in[i]);
        if (was_covered || !af_map_get(&covered, total->id) || !af_is_float(total->type))
            return false;
    }
    bool has_watches = false;
    AF_EACH_NODE (n, body) {
        has_watches |= n->prim == AF_WATCH;
        if (n->prim == AF_WATCH ? !af_map_get(&covered, n->in[RESULT]->id)
                                : af_prims[n->prim].effect == AF_WRITES && n->prim != AF_PREFETCH)
            return false;
    }
    return has_watches;
}

typedef struct {
    const AfNode *node;
    LlValue value;
} Saved;

typedef struct {
    AfMap watched, seen;
    AF_VECTOR(Saved) saved;
} Replay;

/* Arranges for cheap arithmetic to be done again where it is examined, so that the fast path need not keep
 * its every step in a register. The fence stops LLVM from seeing that it is the same. */
static void do_again(AfEmitter *e, Replay *r, const AfNode *n, bool is_near)
{
    if (n->kind == AF_CONST || !af_is_float(n->type) || n->type == AF_F16 || !e->values[n->id] ||
        af_map_get(&r->seen, n->id))
        return;
    af_map_add(e->cx, &r->seen, n->id, r);
    AF_PUSH(e->cx, r->saved, (Saved){n, e->values[n->id]});
    bool is_watched = af_map_get(&r->watched, n->id);
    /* The operands of a node from another graph may lie in another function. */
    bool is_given = n->kind == AF_PARAM || n->graph != e->watches.at[0]->graph;
    if (is_given || !af_vouches_for(n) || af_is_library(n->prim) || !(is_watched || is_near)) {
        e->values[n->id] = ll_intrinsic1(e, "llvm.arithmetic.fence", 1, &e->values[n->id]);
        return;
    }
    e->values[n->id] = NULL;
    for (uint32_t i = 0; i < n->nin; i++)
        do_again(e, r, n->in[i], is_watched);
}

static void examine(AfEmitter *e, Findings *f, const AfNode *watch)
{
    LlValue values[OPERANDS + MOST_OPERANDS] = {0};
    for (uint32_t i = 0; i < watch->nin; i++)
        values[i] = af_get_as(e, watch->in[i], i != SITE && e->varies[watch->id]);
    look_for_errors(e, f, watch->in[SITE]->integer, watch->nin, values);
}

void af_test_watches(AfEmitter *e)
{
    if (!e->watches.n)
        return;
    AfMap covered = {0};
    LlValue sums[4] = {0}, suspect = ll_int(e->i1, 0); /* for each width, of scalars and of vectors */
    for (uint32_t i = e->watches.n; i--;) {
        const AfNode *result = e->watches.at[i]->in[RESULT];
        if (af_map_get(&covered, result->id))
            continue;
        af_add_vouched(e->cx, &covered, result);
        LlValue x = af_get(e, result), *sum = &sums[2 * (result->type == AF_F64) + (ll_lanes(x) > 0)];
        *sum = *sum ? LLVMBuildFAdd(e->b, *sum, x, "") : x;
    }
    for (size_t i = 0; i < AF_COUNT(sums); i++)
        if (sums[i])
            suspect = LLVMBuildOr(e->b, suspect, ll_any(e, af_is_not_finite(e, sums[i])), "");
    LlRarely rarely = ll_open_rarely(e, suspect);
    Replay replay = {0};
    AF_EACH (watch, e->watches)
        af_map_add(e->cx, &replay.watched, watch->in[RESULT]->id, watch);
    AF_EACH (watch, e->watches)
        do_again(e, &replay, watch->in[RESULT], false);
    Findings findings = open_findings(e, e->watches.n);
    AF_EACH (watch, e->watches)
        examine(e, &findings, watch);
    report(e, &findings);
    e->watches.n = 0;
    ll_close_rarely(e, rarely);
    AF_EACH (saved, replay.saved)
        e->values[saved.node->id] = saved.value;
}
