/* fold.c - constant folding and algebra on typed nodes. Every rule is exact, for NaNs and signed zeros too.
 */
#include "ir/build.h"

static bool is_constant(const AfNode *n)
{
    return n->kind == AF_CONST;
}

bool af_equals(const AfNode *n, double value)
{
    if (!is_constant(n) || n->type == AF_VOID || (n->type == AF_U64 && n->integer < 0))
        return false;
    return af_is_float(n->type) ? n->real == value : (double)n->integer == value;
}

bool af_type_fits(AfType from, AfType to)
{
    int narrow = af_types[af_part_type(from)].bytes, wide = af_types[af_part_type(to)].bytes;
    if (from == to || from == AF_BOOL)
        return true;
    if (to == AF_BOOL || (af_is_complex(from) && !af_is_complex(to)))
        return false;
    if (af_is_inexact(from))
        return af_is_inexact(to) && narrow <= wide;
    return narrow < wide && (af_types[to].kind != 'u' || !af_is_signed(from));
}

static bool is_natural(const AfNode *n, int patience)
{
    if (is_constant(n))
        return n->integer >= 0;
    if (n->kind != AF_APPLY || !patience--)
        return false;
    AfNode *const *in = n->in;
    switch (n->prim) {
    case AF_NATURAL:
    case AF_INDEX: return true;
    case AF_MAX:
    case AF_AND: return is_natural(in[0], patience) || is_natural(in[1], patience);
    case AF_MIN:
    case AF_OR:
    case AF_XOR:
    case AF_FLOORDIV: return is_natural(in[0], patience) && is_natural(in[1], patience);
    case AF_SELECT: return is_natural(in[1], patience) && is_natural(in[2], patience);
    case AF_SHR: return is_natural(in[0], patience);
    case AF_MOD: return is_natural(in[1], patience);
    case AF_CAST: return !af_is_signed(in[0]->type) && af_type_fits(in[0]->type, n->type);
    default: return false;
    }
}

bool af_is_natural(const AfNode *n)
{
    return af_is_signed(n->type) && is_natural(n, 4);
}

static bool follows_count(const AfNode *n, const AfNode *count, int patience)
{
    if (n->kind != AF_APPLY || !patience--)
        return n == count;
    switch (n->prim) {
    case AF_NATURAL:
    case AF_INDEX:
    case AF_SUB:
    case AF_AND:
    case AF_MOD: return follows_count(n->in[0], count, patience);
    case AF_ADD:
    case AF_MIN:
    case AF_MAX: return follows_count(n->in[0], count, patience) || follows_count(n->in[1], count, patience);
    case AF_SELECT:
        return follows_count(n->in[1], count, patience) || follows_count(n->in[2], count, patience);
    default: return false;
    }
}

bool af_follows_count(const AfNode *n, const AfNode *count)
{
    return follows_count(n, count, 10);
}

AfSum af_split_sum(const AfNode *n)
{
    if (n->kind == AF_CONST)
        return (AfSum){NULL, (uint64_t)n->integer};
    if (af_is(n, AF_NATURAL))
        return af_split_sum(n->in[0]);
    if (!(af_is(n, AF_ADD) || af_is(n, AF_SUB)) || n->in[1]->kind != AF_CONST)
        return (AfSum){n, 0};
    AfSum sum = af_split_sum(n->in[0]);
    sum.constant += n->prim == AF_ADD ? (uint64_t)n->in[1]->integer : -(uint64_t)n->in[1]->integer;
    return sum;
}

uint32_t af_vouches_for(const AfNode *n)
{
    switch (n->prim) {
    case AF_ADD:
    case AF_SUB:
    case AF_MUL:
    case AF_FMA:
    case AF_HYPOT: return n->nin;
    case AF_CAST:
    case AF_EXACT: return af_is_float(n->in[0]->type);
    case AF_DIV:
    case AF_NEG:
    case AF_ABS:
    case AF_SQRT:
    case AF_FLOOR:
    case AF_CEIL:
    case AF_LOG:
    case AF_LOG2:
    case AF_LOG10:
    case AF_LOG1P:
    case AF_SIN:
    case AF_COS:
    case AF_TAN: return 1;
    default: return 0;
    }
}

static void cover(AfContext *cx, AfMap *covered, const AfNode *n, int patience)
{
    if (n->kind == AF_CONST || !patience || af_map_get(covered, n->id))
        return;
    af_map_add(cx, covered, n->id, covered);
    for (uint32_t i = 0; n->kind == AF_APPLY && i < af_vouches_for(n); i++)
        cover(cx, covered, n->in[i], patience - 1);
}

void af_add_vouched(AfContext *cx, AfMap *covered, const AfNode *n)
{
    cover(cx, covered, n, 24);
}

static AfNode *fold_reals(AfBuilder *b, AfPrim prim, AfType type, double x, double y)
{
    switch (prim) {
    case AF_ADD: return af_real(b->module, type, x + y);
    case AF_SUB: return af_real(b->module, type, x - y);
    case AF_MUL: return af_real(b->module, type, x * y);
    case AF_DIV: return af_real(b->module, type, x / y);
    case AF_NEG: return af_real(b->module, type, -x);
    case AF_ABS: return af_real(b->module, type, fabs(x));
    case AF_TRUNC: return af_real(b->module, type, trunc(x));
    case AF_EQ: return af_bool(b, x == y);
    case AF_NE: return af_bool(b, x != y);
    case AF_LT: return af_bool(b, x < y);
    case AF_LE: return af_bool(b, x <= y);
    case AF_ISNAN: return af_bool(b, isnan(x));
    case AF_ISINF: return af_bool(b, isinf(x));
    case AF_ISFINITE: return af_bool(b, isfinite(x));
    default: return NULL;
    }
}

/* No sum or product of two 64-bit operands is too large for this, but for u64 squared, which is not folded.
 */
__extension__ typedef __int128 Wide;

static Wide wide_value(const AfNode *n)
{
    return n->type == AF_U64 ? (Wide)(uint64_t)n->integer : n->integer;
}

static AfNode *fold_integers(AfBuilder *b, AfPrim prim, AfType type, Wide x, Wide y)
{
    Wide r;
    switch (prim) {
    case AF_ADD:
    case AF_ADD_OVERFLOWS: r = x + y; break;
    case AF_SUB:
    case AF_SUB_OVERFLOWS: r = x - y; break;
    case AF_MUL:
    case AF_MUL_OVERFLOWS:
        if (type == AF_U64)
            return NULL;
        r = x * y;
        break;
    case AF_FLOORDIV: r = y ? x / y - (x % y && (x < 0) != (y < 0)) : 0; break;
    case AF_MOD: r = y ? (x % y + y) % y : 0; break;
    case AF_SHL: r = y < 0 || y > 63 ? 0 : x * ((Wide)1 << y); break;
    case AF_SHR: r = x >> (y < 0 || y > 64 ? 64 : y); break;
    case AF_AND: r = x & y; break;
    case AF_OR: r = x | y; break;
    case AF_XOR: r = x ^ y; break;
    case AF_NOT: r = ~x; break;
    case AF_NEG: r = -x; break;
    case AF_ABS: r = x < 0 ? -x : x; break;
    case AF_MIN: r = x < y ? x : y; break;
    case AF_MAX: r = x < y ? y : x; break;
    case AF_EQ: return af_bool(b, x == y);
    case AF_NE: return af_bool(b, x != y);
    case AF_LT: return af_bool(b, x < y);
    case AF_LE: return af_bool(b, x <= y);
    default: return NULL;
    }
    AfNode *wrapped = af_integer(b->module, type, (int64_t)r);
    return prim >= AF_ADD_OVERFLOWS ? af_bool(b, wide_value(wrapped) != r) : wrapped;
}

static AfNode *fold_conversion(AfBuilder *b, AfPrim prim, AfNode *x, AfType to)
{
    if (is_constant(x) && af_is_float(x->type)) {
        if (af_is_float(to))
            return af_real(b->module, to, x->real);
        return af_integer(b->module, to, fabs(x->real) < 0x1p64 ? (int64_t)(Wide)x->real : 0);
    }
    if (is_constant(x)) {
        if (!af_is_float(to))
            return af_integer(b->module, to, x->integer);
        return af_real(b->module, to, to == AF_F32 ? (float)wide_value(x) : (double)wide_value(x));
    }
    bool lost_nothing = af_is(x, AF_EXACT) || (af_is(x, AF_CAST) && af_type_fits(x->in[0]->type, x->type));
    /* A float that stands for an integer must still wrap as the integer does. */
    if (lost_nothing && (!af_is_float(x->in[0]->type) || af_is_float(x->type) || af_is_float(to)))
        return af_convert(b, prim, x->in[0], to);
    return prim == AF_EXACT && af_type_fits(x->type, to) ? af_cast(b, x, to) : NULL;
}

static AfNode *fold_select(AfBuilder *b, AfNode *condition, AfNode *x, AfNode *y)
{
    if (is_constant(condition) || x == y)
        return af_equals(condition, false) ? y : x;
    if (af_is(condition, AF_NOT))
        return af_select(b, condition->in[0], y, x);
    if (af_is(condition, AF_LT) && af_is_signed(x->type) && x == condition->in[y == condition->in[0]] &&
        y == condition->in[x == condition->in[0]])
        return af_op2(b, x == condition->in[0] ? AF_MIN : AF_MAX, x, y);
    if (x->type == AF_BOOL && af_equals(x, true))
        return af_op2(b, AF_OR, condition, y);
    if (x->type == AF_BOOL && af_equals(y, false))
        return af_op2(b, AF_AND, condition, x);
    return NULL;
}

/* An index whose sign is known needs no test of it. */
static AfNode *fold_index(AfBuilder *b, AfNode *const in[])
{
    AfNode *i = in[0], *extent = in[1], *valid;
    if (af_is_natural(i)) {
        valid = af_op2(b, AF_LT, i, extent);
    } else if (is_constant(i)) {
        i = af_op2(b, AF_ADD, extent, i);
        valid = af_op2(b, AF_LE, af_i64(b, 0), i);
    } else {
        return NULL;
    }
    af_emit(b, AF_CHECK, AF_VOID, AF_NODES(valid, in[2], in[3]));
    return i;
}

/* Constant steps are merged, and sorted with a constant stride last, so that equal places in a stencil are
 * one node. */
static AfNode *fold_offset(AfBuilder *b, AfNode *pointer, AfNode *index, AfNode *stride)
{
    if (af_equals(index, 0) || af_equals(stride, 0))
        return pointer;
    if (!is_constant(index) || !af_is(pointer, AF_OFFSET) || !is_constant(pointer->in[1]))
        return NULL;
    AfNode *const *inner = pointer->in;
    if (inner[2] == stride)
        return af_offset(b, inner[0], af_op2(b, AF_ADD, inner[1], index), stride);
    bool is_sorted =
        is_constant(inner[2]) == is_constant(stride) ? inner[2]->id < stride->id : is_constant(stride);
    return is_sorted ? NULL : af_offset(b, af_offset(b, inner[0], index, stride), inner[1], inner[2]);
}

static bool commutes(AfPrim prim)
{
    return prim == AF_ADD || prim == AF_MUL || (prim >= AF_AND && prim <= AF_XOR) || prim == AF_MIN ||
           prim == AF_MAX || prim == AF_ADD_OVERFLOWS || prim == AF_MUL_OVERFLOWS || prim == AF_EQ ||
           prim == AF_NE;
}

static AfNode *fold_same_operands(AfBuilder *b, AfPrim prim, AfNode *x)
{
    switch (prim) {
    case AF_AND:
    case AF_OR:
    case AF_MIN:
    case AF_MAX: return x;
    case AF_SUB:
    case AF_XOR: return af_number(b, x->type, 0);
    case AF_EQ:
    case AF_LE: return af_bool(b, true);
    case AF_NE:
    case AF_LT: return af_bool(b, false);
    default: return NULL;
    }
}

static AfNode *fold_constant_operand(AfBuilder *b, AfPrim prim, AfNode *x, AfNode *y)
{
    int64_t k = y->integer;
    bool is_true = y->type == AF_BOOL && k, power_of_two = k > 0 && !(k & (k - 1));
    switch (prim) {
    case AF_ADD:
    case AF_SUB:
    case AF_XOR:
    case AF_SHL:
    case AF_SHR: return k == 0 ? x : NULL;
    case AF_MUL: return k == 0 ? y : k == 1 ? x : NULL;
    case AF_AND: return k == 0 ? y : is_true ? x : NULL;
    case AF_OR: return k == 0 ? x : is_true ? y : NULL;
    case AF_MAX: return k <= 0 && af_is_natural(x) ? x : NULL;
    case AF_MIN: return k <= 0 && af_is_natural(x) ? y : NULL;
    case AF_LT: return k <= 0 && af_is_natural(x) ? af_bool(b, false) : NULL;
    case AF_FLOORDIV: return power_of_two ? af_op2k(b, AF_SHR, x, __builtin_ctzll((uint64_t)k)) : NULL;
    case AF_MOD: return power_of_two ? af_op2k(b, AF_AND, x, k - 1) : NULL;
    case AF_SUB_OVERFLOWS: return k == 0 || (k > 0 && af_is_natural(x)) ? af_bool(b, false) : NULL;
    case AF_ADD_OVERFLOWS: return k == 0 || (k < 0 && af_is_natural(x)) ? af_bool(b, false) : NULL;
    case AF_MUL_OVERFLOWS: return k == 0 || k == 1 ? af_bool(b, false) : NULL;
    case AF_NE: return k == 0 && af_is(x, AF_CAST) && x->in[0]->type == AF_BOOL ? x->in[0] : NULL;
    default: return NULL;
    }
}

static AfNode *fold_integer_algebra(AfBuilder *b, AfPrim prim, AfNode *x, AfNode *y)
{
    if (x == y)
        return fold_same_operands(b, prim, x);
    if (is_constant(y))
        return fold_constant_operand(b, prim, x, y);
    if (is_constant(x) && commutes(prim))
        return af_op2(b, prim, y, x);
    if (prim == AF_LE && is_constant(x) && x->integer <= 0 && af_is_natural(y))
        return af_bool(b, true);
    if (prim == AF_SUB_OVERFLOWS && af_is_natural(x) && af_is_natural(y))
        return af_bool(b, false);
    return NULL;
}

AfNode *af_fold(AfBuilder *b, AfPrim prim, AfType type, AfNode *const in[])
{
    if (prim == AF_INDEX)
        return fold_index(b, in);
    if (prim == AF_OFFSET)
        return fold_offset(b, in[0], in[1], in[2]);
    if (prim > AF_TRUNC)
        return NULL;

    AfNode *x = in[0], *y = in[af_prims[prim].operands > 1];
    if (type == AF_I256 || x->type == AF_I256)
        return prim == AF_CAST && af_is(x, AF_CAST) && x->in[0]->type == type && x->type == AF_I256 ? x->in[0]
                                                                                                    : NULL;
    switch (prim) {
    case AF_SELECT: return fold_select(b, x, y, in[2]);
    case AF_CAST:
    case AF_EXACT: return fold_conversion(b, prim, x, type);
    case AF_NATURAL: return is_constant(x) || af_is_natural(x) ? x : NULL;
    case AF_REAL: return af_is(x, AF_COMPLEX) ? x->in[0] : x->type == type ? x : NULL;
    case AF_IMAG: return af_is(x, AF_COMPLEX) ? x->in[1] : x->type == type ? af_number(b, type, 0) : NULL;
    case AF_COMPLEX: return af_is(x, AF_REAL) && af_is(y, AF_IMAG) && x->in[0] == y->in[0] ? x->in[0] : NULL;
    default: break;
    }
    if (is_constant(x) && is_constant(y) && af_is_float(x->type))
        return fold_reals(b, prim, type, x->real, y->real);
    if (is_constant(x) && is_constant(y))
        return fold_integers(b, prim, x->type, wide_value(x), wide_value(y));
    if (prim == AF_NOT)
        return af_is(x, AF_NOT) ? x->in[0] : NULL;
    return af_prims[prim].operands == 2 && !af_is_inexact(x->type) ? fold_integer_algebra(b, prim, x, y)
                                                                   : NULL;
}
