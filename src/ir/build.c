/* build.c - value numbering as nodes are made. */
#include "ir/build.h"

AfBuilder af_builder(AfModule *m)
{
    return (AfBuilder){.module = m, .known = AF_NEW(m->cx, AfMap, 1)};
}

AfBuilder af_nest(const AfBuilder *b, const char *name)
{
    AfBuilder inner = *b;
    inner.graph = af_new_graph(b->module, name);
    inner.graph->parent = b->graph;
    inner.before = NULL;
    return inner;
}

/* A check is known by what it tests, and not by where it would leave. */
static uint32_t identifying_operands(AfPrim prim, uint32_t nin)
{
    return af_prims[prim].effect == AF_CHECKS ? nin - 2 : nin;
}

static uint64_t key_of(AfPrim prim, AfType type, uint32_t n, AfNode *const in[])
{
    uint64_t key = af_hash(prim, (uint64_t)type << 32);
    for (uint32_t i = 0; i < n; i++)
        key = af_hash(key, in[i]->id);
    return key;
}

static bool sees(const AfGraph *g, const AfNode *n)
{
    while (g && g != n->graph)
        g = g->parent;
    return g != NULL;
}

static AfNode *find_known(const AfBuilder *b, AfPrim prim, AfType type, uint32_t n, AfNode *const in[])
{
    /* The search is bounded, or a node that many unrelated graphs make would take quadratic time. */
    int patience = 8;
    for (AfEntry *e = af_map_find(b->known, key_of(prim, type, n, in)); e && patience--; e = e->older) {
        AfNode *known = e->value;
        if (known->prim == prim && known->type == type && identifying_operands(prim, known->nin) == n &&
            (!n || !memcmp(known->in, in, n * sizeof(AfNode *))) && sees(b->graph, known))
            return known;
    }
    return NULL;
}

static void remember(AfBuilder *b, AfNode *n)
{
    uint64_t key = key_of(n->prim, n->type, identifying_operands(n->prim, n->nin), n->in);
    af_map_add(b->module->cx, b->known, key, n);
}

void af_assume(AfBuilder *b, AfNode *condition)
{
    AfNode *fact = af_new_apply(b->module, b->loc, AF_CHECK, AF_VOID, AF_NODES(condition, NULL, NULL));
    fact->graph = b->graph;
    remember(b, fact);
}

bool af_is_certain(const AfBuilder *b, AfNode *condition)
{
    return af_equals(condition, true) || find_known(b, AF_CHECK, AF_VOID, 1, &condition);
}

static bool does_nothing(AfPrim prim, AfNode *const in[])
{
    switch (prim) {
    case AF_CHECK: return af_equals(in[0], true);
    case AF_NOTE: return af_equals(in[0], false);
    case AF_WATCH: return af_equals(in[0], false) || (in[3]->kind == AF_CONST && isfinite(in[3]->real));
    default: return false;
    }
}

AfNode *af_emit(AfBuilder *b, AfPrim prim, AfType type, uint32_t nin, AfNode *const in[])
{
    if (does_nothing(prim, in))
        return NULL;
    if (prim == AF_LOAD_IF && in[2]->kind == AF_CONST)
        return in[2]->integer ? af_emit(b, AF_LOAD, type, 2, in) : af_number(b, type, 1);
    AfEffect effect = af_prims[prim].effect;
    bool repeatable = effect == AF_PURE || effect == AF_CHECKS;
    if (repeatable) {
        AfNode *same = af_fold(b, prim, type, in);
        if (same || (same = find_known(b, prim, type, identifying_operands(prim, nin), in)))
            return same;
    }
    AfNode *n = af_insert(b->graph, b->before, af_new_apply(b->module, b->loc, prim, type, nin, in));
    if (repeatable)
        remember(b, n);
    return n;
}

static AfType result_type(AfPrim prim, AfType operand)
{
    if (prim >= AF_ADD_OVERFLOWS && prim <= AF_ISFINITE)
        return AF_BOOL;
    if (prim == AF_COMPLEX)
        return operand == AF_F32 ? AF_C64 : AF_C128;
    return prim == AF_REAL || prim == AF_IMAG ? af_part_type(operand) : operand;
}

static AfNode *as_half(AfBuilder *b, AfNode *result)
{
    return result->type == AF_F32 ? af_cast(b, result, AF_F16) : result;
}

AfNode *af_op1(AfBuilder *b, AfPrim prim, AfNode *x)
{
    if (x->type == AF_F16)
        return as_half(b, af_op1(b, prim, af_cast(b, x, AF_F32)));
    return af_emit(b, prim, result_type(prim, x->type), AF_NODES(x));
}

AfNode *af_op2(AfBuilder *b, AfPrim prim, AfNode *x, AfNode *y)
{
    if (x->type == AF_F16) {
        x = af_cast(b, x, AF_F32);
        return as_half(b, af_op2(b, prim, x, af_cast(b, y, AF_F32)));
    }
    return af_emit(b, prim, result_type(prim, x->type), AF_NODES(x, y));
}

AfNode *af_op2k(AfBuilder *b, AfPrim prim, AfNode *x, int64_t y)
{
    bool inexact = af_is_inexact(x->type);
    return af_op2(b, prim, x, inexact ? af_number(b, x->type, (double)y) : af_integer(b->module, x->type, y));
}

AfNode *af_select(AfBuilder *b, AfNode *condition, AfNode *x, AfNode *y)
{
    return af_emit(b, AF_SELECT, x->type, AF_NODES(condition, x, y));
}

AfNode *af_offset(AfBuilder *b, AfNode *pointer, AfNode *index, AfNode *stride)
{
    return af_emit(b, AF_OFFSET, AF_PTR, AF_NODES(pointer, index, stride));
}

AfNode *af_result(AfBuilder *b, AfNode *of, AfType type, uint32_t k)
{
    return af_emit(b, AF_RESULT, type, AF_NODES(of, af_i64(b, k)));
}

AfNode *af_from_end(AfBuilder *b, AfNode *i, AfNode *extent)
{
    return af_select(b, af_op2k(b, AF_LT, i, 0), af_op2(b, AF_ADD, i, extent), i);
}

AfNode *af_is_in_range(AfBuilder *b, AfNode *i, AfNode *extent)
{
    return af_op2(b, AF_LT, af_cast(b, i, AF_U64), af_cast(b, extent, AF_U64));
}

void af_jump(AfBuilder *b, AfGraph *to, uint32_t n, AfNode *const args[])
{
    AfNode **in = AF_NEW(b->module->cx, AfNode *, n + 1);
    for (uint32_t i = 0; i <= n; i++)
        in[i] = i ? args[i - 1] : to->self;
    af_emit(b, AF_JUMP, AF_VOID, n + 1, in);
}

void af_branch(AfBuilder *b, AfNode *condition, const AfGraph *then, const AfGraph *otherwise)
{
    af_emit(b, AF_SWITCH, AF_VOID, AF_NODES(condition, then->self, otherwise->self));
}

AfNode *af_convert(AfBuilder *b, AfPrim prim, AfNode *x, AfType to)
{
    if (x->type == to)
        return x;
    if (af_is_complex(to)) {
        AfNode *real = af_convert(b, prim, af_op1(b, AF_REAL, x), af_part_type(to));
        return af_op2(b, AF_COMPLEX, real, af_convert(b, prim, af_op1(b, AF_IMAG, x), af_part_type(to)));
    }
    if (af_is_complex(x->type)) {
        AfNode *real = af_convert(b, prim, af_op1(b, AF_REAL, x), to);
        return to == AF_BOOL ? af_op2(b, AF_OR, real, af_cast(b, af_op1(b, AF_IMAG, x), to)) : real;
    }
    return to == AF_BOOL ? af_op2k(b, AF_NE, x, 0) : af_emit(b, prim, to, AF_NODES(x));
}

AfNode *af_size_product(AfBuilder *b, AfNode *x, AfNode *y)
{
    AfNode *too_large = af_op2(b, AF_MUL_OVERFLOWS, x, y);
    return af_select(b, too_large, af_i64(b, INT64_MAX), af_op2(b, AF_MUL, x, y));
}

AfNode *af_number(AfBuilder *b, AfType type, double value)
{
    if (af_is_complex(type))
        return af_cast(b, af_number(b, af_part_type(type), value), type);
    return af_is_float(type) ? af_real(b->module, type, value) : af_integer(b->module, type, (int64_t)value);
}

AfLoop af_open_loop(AfBuilder *b, AfPrim prim, AfNode *start, AfNode *stop, uint32_t n, AfNode **carried)
{
    AfContext *cx = b->module->cx;
    AfLoop loop = {*b, prim, .n = n, .carried = carried};
    *b = af_nest(b, prim == AF_VECTOR ? "lanes" : "step");
    AF_PUSH(cx, loop.operands, b->graph->self);
    AF_PUSH(cx, loop.operands, start);
    AF_PUSH(cx, loop.operands, stop);
    loop.index = af_add_param(b->graph, AF_I64, b->loc);
    for (uint32_t i = 0; i < n; i++) {
        AF_PUSH(cx, loop.operands, carried[i]);
        carried[i] = af_add_param(b->graph, carried[i]->type, b->loc);
    }
    return loop;
}

void af_close_loop(AfBuilder *b, AfLoop *loop)
{
    af_emit(b, AF_RETURN, AF_VOID, loop->n, loop->carried);
    *b = loop->outer;
    AfNode *whole =
        af_emit(b, loop->prim, loop->n ? AF_BUNDLE : AF_VOID, loop->operands.n, loop->operands.at);
    for (uint32_t i = 0; i < loop->n; i++)
        loop->carried[i] = af_result(b, whole, loop->carried[i]->type, i);
}

static AfNode **copy_nodes(AfBuilder *b, const AfGraph *body, AfMap *copies)
{
    AfContext *cx = b->module->cx;
    for (const AfNode *n = body->first;; n = n->next) {
        AfNode **in = AF_NEW(cx, AfNode *, n->nin);
        for (uint32_t i = 0; i < n->nin; i++) {
            const AfGraph *inner = af_body(n, i);
            AfNode *copy = af_map_get(copies, n->in[i]->id);
            in[i] = copy ? copy : n->in[i];
            if (!inner)
                continue;
            AfBuilder twin = af_nest(b, inner->name);
            AF_EACH (param, inner->params)
                af_map_add(cx, copies, param->id, af_add_param(twin.graph, param->type, param->loc));
            af_emit(&twin, AF_RETURN, AF_VOID, inner->last->nin, copy_nodes(&twin, inner, copies));
            in[i] = twin.graph->self;
        }
        if (n == body->last)
            return in;
        b->loc = n->loc;
        af_map_add(cx, copies, n->id, af_emit(b, n->prim, n->type, n->nin, in));
    }
}

AfNode **af_inline(AfBuilder *b, const AfGraph *body, AfNode *const args[])
{
    AfLoc loc = b->loc;
    AfMap copies = {0};
    for (uint32_t i = 0; i < body->params.n; i++)
        af_map_add(b->module->cx, &copies, body->params.at[i]->id, args[i]);
    AfNode **results = copy_nodes(b, body, &copies);
    b->loc = loc;
    return results;
}

void af_mask_errors(AfBuilder b, AfNode *when)
{
    b.known = AF_NEW(b.module->cx, AfMap, 1);
    AF_EACH_NODE (n, b.graph) {
        b.before = n;
        if (n->prim == AF_WATCH || n->prim == AF_NOTE)
            n->in[0] = af_op2(&b, AF_AND, n->in[0], when);
    }
}
