/* wide.c - Python ints that outgrow 64 bits on their way to a mask or a modulus, as in hashes and generators.
 *
 * A wide int has a bound on its bits in its type, so its arithmetic needs no checks. One that is a u64 can go
 * round a loop. Any other is an i256, of which LLVM computes only the bits that the mask keeps. */
#include "infer/objects.h"

enum { MOST_BITS = 255, LOOK_AHEAD = 12 };

/* A number whose magnitude is at most 2^bits, and less if it is natural. */
typedef struct {
    AfNode *x;
    uint32_t bits;
    bool is_natural;
} Wide;

static bool is_int(AfValue v)
{
    return af_is_sort(v, AF_SORT_WIDE) || af_forms(v) == 1u << AF_FORM_INT;
}

static Wide widen(AfInfer *in, AfValue v)
{
    if (af_is_sort(v, AF_SORT_WIDE))
        return (Wide){af_cast(&in->b, v.leaves[0], AF_I256), v.type->number, v.type->is_certain};
    AfNode *x = af_number_in(in, v);
    bool is_small = x->kind == AF_CONST && x->integer >= 0;
    return (Wide){af_cast(&in->b, x, AF_I256),
                  is_small ? 64 - (uint32_t)__builtin_clzll((uint64_t)x->integer | 1) : 63, af_is_natural(x)};
}

static AfValue value_of(AfInfer *in, Wide w)
{
    AfBuilder *b = &in->b;
    if (w.bits > MOST_BITS)
        af_decline(in, "an int of more than %d bits", MOST_BITS);
    if (w.bits < 63 + (uint32_t)w.is_natural) {
        AfNode *x = af_cast(b, w.x, AF_I64);
        return af_int(in, w.is_natural ? af_op1(b, AF_NATURAL, x) : x);
    }
    const AfPyType *type = af_wide_type(&in->plan->types, w.bits, w.is_natural);
    return af_object_value(in, type, af_cast(b, w.x, type->element));
}

static AfNode *number(AfBuilder *b, int64_t value)
{
    return af_cast(b, af_i64(b, value), AF_I256);
}

AfValue af_wide_literal(AfInfer *in, PyObject *object)
{
    AfBuilder *b = &in->b;
    uint64_t low = PyLong_AsUnsignedLongLongMask(object);
    uint64_t high = PyLong_AsUnsignedLongLongMask(
        af_own(in->cx, PyNumber_Rshift(object, af_own(in->cx, PyLong_FromLong(64)))));
    AfNode *x = af_cast(b, af_integer(b->module, AF_U64, (int64_t)high), AF_I256);
    x = af_op2(b, AF_SHL, x, number(b, 64));
    x = af_op2(b, AF_OR, x, af_cast(b, af_integer(b->module, AF_U64, (int64_t)low), AF_I256));
    return high ? value_of(in, (Wide){x, 128 - (uint32_t)__builtin_clzll(high), true})
                : af_object_value(in, af_wide_type(&in->plan->types, 64, true),
                                  af_integer(b->module, AF_U64, (int64_t)low));
}

static AfPrim plain(AfPrim prim)
{
    return prim >= AF_PY_IADD && prim <= AF_PY_IXOR ? AF_PY_ADD + (prim - AF_PY_IADD) : prim;
}

static bool grows(AfPrim prim)
{
    return prim == AF_PY_ADD || prim == AF_PY_SUB || prim == AF_PY_MUL || prim == AF_PY_SHL;
}

AfPrim af_reducer_ahead(const AfInfer *in)
{
    const AfFrame *frame = in->path.frame;
    const AfNode *n = frame->next;
    for (int i = 0; i < LOOK_AHEAD && (n = frame->scope->program->last_use[n->id]); i++) {
        AfPrim prim = plain(n->prim);
        if (prim == AF_PY_AND || prim == AF_PY_MOD)
            return prim;
        if (!grows(prim) && prim != AF_PY_XOR && prim != AF_PY_OR && prim != AF_PY_SHR)
            break;
    }
    return AF_JUMP;
}

static void require(AfInfer *in, AfNode *condition)
{
    af_check(in, condition, AF_BIG_INT, "an int of more than 64 bits");
}

/* A shift by a variable count is expected to stay within a word. */
static Wide shift(AfInfer *in, AfPrim prim, Wide x, AfValue by)
{
    AfBuilder *b = &in->b;
    AfNode *count = af_as_index(in, by);
    bool is_known = count->kind == AF_CONST && count->integer >= 0 && count->integer <= MOST_BITS;
    if (!is_known)
        af_check(in, af_op2k(b, AF_LE, af_cast(b, count, AF_U64), 64), AF_BIG_INT, "a long shift");
    uint32_t most = is_known ? (uint32_t)count->integer : 64, least = is_known ? most : 0;
    uint32_t bits = prim == AF_SHL ? x.bits + most : x.bits - Py_MIN(x.bits, least);
    return (Wide){af_op2(b, prim, x.x, af_cast(b, count, AF_I256)), bits, x.is_natural};
}

/* A modulus is positive, and either a u64 or 2^64. */
static Wide reduce(AfInfer *in, Wide x, Wide m)
{
    AfBuilder *b = &in->b;
    AfNode *below = af_op2(b, AF_SUB, m.x, number(b, 1)), *low = af_cast(b, below, AF_U64);
    require(in, af_op2(b, AF_EQ, af_cast(b, low, AF_I256), below));
    if (m.bits > 64) {
        require(in, af_op2k(b, AF_EQ, low, -1));
        return (Wide){af_cast(b, af_cast(b, x.x, AF_U64), AF_I256), 64, true};
    }
    AfNode *words[5] = {af_cast(b, m.x, AF_I64)};
    for (int i = 0; i < 4; i++)
        words[1 + i] = af_cast(b, af_op2(b, AF_SHR, x.x, number(b, 64 * (int64_t)i)), AF_I64);
    AfNode *rest = af_emit(b, AF_WIDE_MOD, AF_I64, AF_NODES(af_emit(b, AF_PACK, AF_BUNDLE, 5, words)));
    return (Wide){af_cast(b, af_cast(b, rest, AF_U64), AF_I256), m.bits, true};
}

static AfValue as_float(AfInfer *in, AfValue v)
{
    if (!af_is_sort(v, AF_SORT_WIDE))
        return v;
    AfBuilder *b = &in->b;
    AfNode *x = v.leaves[0];
    if (x->type == AF_U64)
        return af_scalar(in, AF_FORM_FLOAT, af_cast(b, x, AF_F64));
    require(in, af_op2(b, AF_EQ, x, af_op2(b, AF_SHL, number(b, 1), number(b, 64))));
    return af_scalar(in, AF_FORM_FLOAT, af_number(b, AF_F64, 0x1p64));
}

/* Dividing by a power of two rounds no further than making a float does. */
static AfValue divide(AfInfer *in, AfValue x, AfValue y)
{
    AfBuilder *b = &in->b;
    AfNode *divisor = widen(in, y).x, *below = af_op2(b, AF_SUB, divisor, number(b, 1));
    require(in, af_op2(b, AF_EQ, af_op2(b, AF_AND, divisor, below), number(b, 0)));
    x = af_scalar(in, AF_FORM_FLOAT, af_as_double(in, as_float(in, x)));
    return af_operate(in, AF_PY_DIV, x, as_float(in, y));
}

AfValue af_operate_widely(AfInfer *in, AfPrim prim, AfValue left, AfValue right)
{
    AfBuilder *b = &in->b;
    bool is_wide = af_is_sort(left, AF_SORT_WIDE) || af_is_sort(right, AF_SORT_WIDE);
    prim = plain(prim);
    if (is_wide && prim <= AF_PY_DIV && (af_forms(left) | af_forms(right)) == 1u << AF_FORM_FLOAT) {
        left = as_float(in, left);
        return af_operate(in, prim, left, as_float(in, right));
    }
    if (!is_int(left) || !is_int(right) ||
        !(is_wide || (grows(prim) && af_reducer_ahead(in) && !af_may_guess(in))))
        return (AfValue){0};

    Wide x = widen(in, left), y = widen(in, right);
    uint32_t most = Py_MAX(x.bits, y.bits);
    bool natural = x.is_natural && y.is_natural;
    switch (prim) {
    case AF_PY_ADD: return value_of(in, (Wide){af_op2(b, AF_ADD, x.x, y.x), most + 1, natural});
    case AF_PY_SUB: return value_of(in, (Wide){af_op2(b, AF_SUB, x.x, y.x), most + 1, false});
    case AF_PY_MUL: return value_of(in, (Wide){af_op2(b, AF_MUL, x.x, y.x), x.bits + y.bits, natural});
    case AF_PY_SHL: return value_of(in, shift(in, AF_SHL, x, right));
    case AF_PY_SHR: return value_of(in, shift(in, AF_SHR, x, right));
    case AF_PY_OR: return value_of(in, (Wide){af_op2(b, AF_OR, x.x, y.x), most + !natural, natural});
    case AF_PY_XOR: return value_of(in, (Wide){af_op2(b, AF_XOR, x.x, y.x), most + !natural, natural});
    case AF_PY_NEG: return value_of(in, (Wide){af_op2(b, AF_SUB, number(b, 0), x.x), x.bits, false});
    case AF_PY_INVERT: return value_of(in, (Wide){af_op1(b, AF_NOT, x.x), x.bits + !x.is_natural, false});
    case AF_PY_MOD: return value_of(in, reduce(in, x, y));
    case AF_PY_DIV: return divide(in, left, right);
    case AF_PY_AND: {
        /* The narrower operand is taken for a mask, which is hardly ever negative. */
        Wide mask = x.bits < y.bits || (x.is_natural && !y.is_natural && x.bits <= 64) ? x : y;
        require(in, mask.is_natural ? af_bool(b, true) : af_op2(b, AF_LE, number(b, 0), mask.x));
        return value_of(in, (Wide){af_op2(b, AF_AND, x.x, y.x), mask.bits, true});
    }
    default:
        if (prim < AF_PY_LT || prim > AF_PY_GE)
            return (AfValue){0};
        return af_scalar(in, AF_FORM_BOOL, af_compare(b, prim, x.x, y.x));
    }
}

AfValue af_narrow_int(AfInfer *in, AfValue v)
{
    AfBuilder *b = &in->b;
    if (!af_is_sort(v, AF_SORT_WIDE))
        return v;
    if (!af_may_guess(in) && !in->request->standalone)
        af_decline(in, "an int of more than 64 bits");
    AfNode *wide = af_cast(b, v.leaves[0], AF_I256), *x = af_cast(b, wide, AF_I64);
    af_check(in, af_op2(b, AF_EQ, af_emit(b, AF_CAST, AF_I256, 1, &x), wide),
             af_may_guess(in) ? AF_EXIT_GUESS : AF_BIG_INT, "an int of more than 64 bits");
    return af_int(in, x);
}
