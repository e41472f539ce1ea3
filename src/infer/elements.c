/* elements.c - what each ufunc does to one element, with the floating-point errors that NumPy reports.
 * Errors are found from values and not from the processor's flags, which vector math libraries do not keep.
 */
#include "infer/numpy_api.h"
#include "infer/rules.h"

static AfNode *site_of(const AfElement *e)
{
    return af_notes_site(e->in, e->name, e->is_scalar);
}

static void note(const AfElement *e, AfNode *when, int bits)
{
    if (e->name && !af_equals(when, false))
        af_guard(e->in, AF_NOTE, AF_NODES(when, site_of(e), af_i64(&e->in->b, bits)));
}

static void watch_if(const AfElement *e, AfNode *when, AfNode *result, AfNode *pole, AfNode *x, AfNode *y)
{
    if (e->name && !af_equals(when, false))
        af_guard(e->in, AF_WATCH,
                 AF_NODES(when, site_of(e), pole ? pole : af_bool(&e->in->b, false), result, x, y));
}

static AfNode *watch(const AfElement *e, AfNode *result, AfNode *pole, AfNode *x, AfNode *y)
{
    watch_if(e, af_bool(&e->in->b, true), result, pole, x, y);
    return result;
}

/* Whether arithmetic with this operand has no error, whatever the other one is. */
static bool is_harmless(AfPrim prim, const AfNode *n)
{
    double size = n->kind == AF_CONST ? fabs(n->real) : NAN;
    if (prim == AF_MUL)
        return size > 0 && size <= 1;
    return prim == AF_DIV ? size >= 1 && isfinite(size) : size < 1e30;
}

static AfNode *real_arithmetic(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &e->in->b;
    AfNode *result = af_op2(b, prim, x, y);
    e->in->plan->has_notes |= e->name != NULL; /* it may underflow */
    if (is_harmless(prim, y) || (prim != AF_DIV && is_harmless(prim, x)))
        return result;
    return watch(e, result, prim == AF_DIV ? af_op2k(b, AF_EQ, y, 0) : NULL, x, y);
}

/* Arrays of integers wrap silently, and so may NumPy's scalars inside a loop. */
static void note_wrapping(const AfElement *e, AfPrim test, AfNode *x, AfNode *y)
{
    if (e->is_operator && (e->in->request->exact || !af_is_repeated(e->in)))
        note(e, af_op2(&e->in->b, test, x, y), AF_NOTE_OVERFLOW);
}

static AfNode *integer_arithmetic(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    if (x->type == AF_BOOL)
        return af_op2(&e->in->b, prim == AF_MUL ? AF_AND : AF_OR, x, y);
    note_wrapping(e, AF_ADD_OVERFLOWS + (prim - AF_ADD), x, y);
    return af_op2(&e->in->b, prim, x, y);
}

typedef struct {
    AfNode *re, *im;
} Parts;

static Parts parts_of(AfBuilder *b, AfNode *z)
{
    return (Parts){af_op1(b, AF_REAL, z), af_op1(b, AF_IMAG, z)};
}

static void need_real(const AfElement *e, const AfNode *x)
{
    if (af_is_complex(x->type))
        af_decline(e->in, "this function of complex numbers");
}

/* --- Handlers --- */

static AfNode *plain(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    need_real(e, x);
    return af_prims[prim].operands == 1 ? af_op1(&e->in->b, prim, x) : af_op2(&e->in->b, prim, x, y);
}

static AfNode *same(const AfElement *Py_UNUSED(e), AfPrim Py_UNUSED(prim), AfNode *x, AfNode *Py_UNUSED(y))
{
    return x;
}

static AfNode *sum(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &e->in->b;
    if (!af_is_complex(x->type))
        return af_is_float(x->type) ? real_arithmetic(e, prim, x, y) : integer_arithmetic(e, prim, x, y);
    Parts p = parts_of(b, x), q = parts_of(b, y);
    AfNode *re = real_arithmetic(e, prim, p.re, q.re);
    return af_op2(b, AF_COMPLEX, re, real_arithmetic(e, prim, p.im, q.im));
}

/* x * y + z. NumPy's array loops round this once where the processor can, and its scalars twice. */
static AfNode *multiply_add(const AfElement *e, AfNode *x, AfNode *y, AfNode *z)
{
    AfBuilder *b = &e->in->b;
    if (e->is_operator || !e->name || !af_has_fma())
        return real_arithmetic(e, AF_ADD, real_arithmetic(e, AF_MUL, x, y), z);
    AfNode *result = af_emit(b, AF_FMA, x->type, AF_NODES(x, y, z));
    af_guard(e->in, AF_WATCH, AF_NODES(af_bool(b, true), site_of(e), af_bool(b, false), result, x, y, z));
    return result;
}

static AfNode *product(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &e->in->b;
    if (!af_is_complex(x->type))
        return sum(e, prim, x, y);
    Parts p = parts_of(b, x), q = parts_of(b, y);
    AfNode *re = multiply_add(e, p.re, q.re, af_op1(b, AF_NEG, real_arithmetic(e, AF_MUL, p.im, q.im)));
    return af_op2(b, AF_COMPLEX, re, multiply_add(e, p.re, q.im, real_arithmetic(e, AF_MUL, p.im, q.re)));
}

/* Smith's method. NumPy multiplies by a reciprocal where Python divides. */
static AfNode *complex_quotient(const AfElement *e, Parts p, Parts q)
{
    AfBuilder *b = &e->in->b;
    AfNode *real_size = af_op1(b, AF_ABS, q.re),
           *is_flat = af_op2(b, AF_LE, af_op1(b, AF_ABS, q.im), real_size);
    AfNode *is_zero = af_op2(b, AF_AND, is_flat, af_op2k(b, AF_EQ, q.re, 0)),
           *one = af_number(b, q.re->type, 1);
    AfNode *large = af_select(b, is_zero, one, af_select(b, is_flat, q.re, q.im));
    AfNode *small = af_select(b, is_flat, q.im, q.re), *ratio = real_arithmetic(e, AF_DIV, small, large);
    AfNode *divisor = real_arithmetic(e, AF_ADD, large, real_arithmetic(e, AF_MUL, small, ratio));
    AfNode *near = af_select(b, is_flat, p.re, p.im), *far = af_select(b, is_flat, p.im, p.re);
    if (e->name) {
        /* NumPy skips these steps if the divisor is zero, so they must have no errors then. */
        near = af_select(b, is_zero, one, near);
        far = af_select(b, is_zero, one, far);
    }
    AfNode *re = real_arithmetic(e, AF_ADD, near, real_arithmetic(e, AF_MUL, far, ratio));
    AfNode *scaled = real_arithmetic(e, AF_MUL, near, ratio), *minuend = af_select(b, is_flat, far, scaled);
    AfNode *im = real_arithmetic(e, AF_SUB, minuend, af_select(b, is_flat, scaled, far));
    if (!e->name) {
        re = af_op2(b, AF_DIV, re, divisor);
        return af_op2(b, AF_COMPLEX, re, af_op2(b, AF_DIV, im, divisor));
    }
    /* To compare the divisor's parts is an invalid operation if one is a NaN. */
    note(e, af_op2(b, AF_OR, af_op1(b, AF_ISNAN, q.re), af_op1(b, AF_ISNAN, q.im)), AF_NOTE_INVALID);
    AfNode *scale = real_arithmetic(e, AF_DIV, one, divisor);
    AfNode *factor = af_select(b, is_zero, af_number(b, one->type, INFINITY), scale);
    AfNode *parts[] = {af_select(b, is_zero, p.re, re), af_select(b, is_zero, p.im, im)};
    for (int i = 0; i < 2; i++)
        parts[i] = watch(e, af_op2(b, AF_MUL, parts[i], factor), is_zero, parts[i], scale);
    return af_op2(b, AF_COMPLEX, parts[0], parts[1]);
}

static AfNode *quotient(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    if (!af_is_complex(x->type))
        return real_arithmetic(e, prim, x, y);
    Parts p = parts_of(&e->in->b, x);
    return complex_quotient(e, p, parts_of(&e->in->b, y));
}

static AfNode *reciprocal(const AfElement *e, AfPrim prim, AfNode *x, AfNode *Py_UNUSED(y))
{
    if (!af_is_float(x->type))
        af_decline(e->in, "the reciprocal of what is not a float");
    return real_arithmetic(e, prim, af_number(&e->in->b, x->type, 1), x);
}

static AfNode *float_division(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &e->in->b;
    AfNode *zero = af_number(b, x->type, 0), *rest = af_op2(b, AF_FMOD, x, y);
    if (prim == AF_REM)
        return rest;
    AfNode *has_rest = af_op2(b, AF_NE, rest, zero), *is_negative = af_op2(b, AF_LT, rest, zero);
    AfNode *is_off = af_op2(b, AF_AND, has_rest, af_op2(b, AF_XOR, is_negative, af_op2(b, AF_LT, y, zero)));
    if (prim == AF_MOD) {
        rest = af_select(b, is_off, af_op2(b, AF_ADD, rest, y), rest);
        return af_select(b, has_rest, rest, af_op2(b, AF_COPYSIGN, zero, y));
    }
    /* This is within rounding of a whole number, which is the answer. */
    AfNode *near = af_op2(b, AF_DIV, af_op2(b, AF_SUB, x, rest), y), *ratio = af_op2(b, AF_DIV, x, y);
    near = af_select(b, is_off, af_op2k(b, AF_SUB, near, 1), near);
    AfNode *whole = af_op1(b, AF_FLOOR, near);
    note(e, af_op1(b, AF_ISINF, near), AF_NOTE_INVALID); /* from the next subtraction */
    AfNode *is_low = af_op2(b, AF_LT, af_number(b, x->type, 0.5), af_op2(b, AF_SUB, near, whole));
    whole = af_select(b, is_low, af_op2k(b, AF_ADD, whole, 1), whole);
    whole = af_select(b, af_op2(b, AF_NE, near, zero), whole, af_op2(b, AF_COPYSIGN, zero, ratio));
    return af_select(b, af_op2(b, AF_EQ, y, zero), ratio, whole);
}

static AfNode *division(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &e->in->b;
    AfNode *by_zero = af_op2k(b, AF_EQ, y, 0);
    if (af_is_float(x->type))
        return watch(e, float_division(e, prim, x, y), by_zero, x, y);
    note(e, by_zero, AF_NOTE_DIVIDE);
    if (prim == AF_FLOORDIV && af_is_signed(x->type)) {
        AfNode *is_least = af_op2k(b, AF_EQ, x, af_type_min(x->type));
        note(e, af_op2(b, AF_AND, is_least, af_op2k(b, AF_EQ, y, -1)), AF_NOTE_OVERFLOW);
    }
    return af_op2(b, prim, x, y);
}

static AfNode *integer_power(AfBuilder *b, AfNode *x, AfNode *y)
{
    if (y->kind != AF_CONST || y->integer < 0 || y->integer > 64) {
        AfNode *base = af_cast(b, x, AF_I64);
        return af_cast(b, af_op2(b, AF_POWER, base, af_cast(b, y, AF_I64)), x->type);
    }
    AfNode *result = af_number(b, x->type, 1);
    for (int64_t bits = y->integer; bits; bits >>= 1, x = af_op2(b, AF_MUL, x, x))
        if (bits & 1)
            result = af_op2(b, AF_MUL, result, x);
    return result;
}

/* If one exponent serves all elements, the ufunc has shortcuts for these. They are exact, and the square root
 * differs from a power at -0.0 and -inf. */
static AfNode *uniform_power(const AfElement *e, AfNode *x, AfNode *y, AfNode *result)
{
    static const struct {
        double exponent;
        AfUfunc u;
        AfType named_for; /* the type of Python's number for which the operator calls that ufunc itself */
    } shortcuts[] = {{-1, AF_U_RECIPROCAL, AF_I64},
                     {0.5, AF_U_SQRT, AF_F64},
                     {1, AF_U_POSITIVE, AF_VOID},
                     {2, AF_U_SQUARE, AF_I64}};
    AfBuilder *b = &e->in->b;
    AfNode *pole = af_op2k(b, AF_EQ, x, 0), *is_power = af_bool(b, true);
    for (size_t i = 0; i < AF_COUNT(shortcuts); i++) {
        if (shortcuts[i].u == AF_U_SQRT && af_has_old_power() && !e->weak_exponent)
            continue;
        AfNode *quick = af_compute(&(AfElement){.in = e->in}, shortcuts[i].u, x, x);
        AfNode *applies = af_op2(b, AF_EQ, y, af_number(b, y->type, shortcuts[i].exponent));
        result = af_select(b, applies, quick, result);
        if (e->weak_exponent && (e->weak_exponent->type == shortcuts[i].named_for || af_has_old_power())) {
            watch_if(&(AfElement){e->in, af_ufuncs[shortcuts[i].u].name, .is_scalar = e->is_scalar}, applies,
                     quick, pole, x, x);
            is_power = af_op2(b, AF_AND, is_power, af_op1(b, AF_NOT, applies));
        }
    }
    watch_if(e, is_power, result, pole, x, y);
    return result;
}

static AfNode *power(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &e->in->b;
    if (af_is_integer(x->type))
        return integer_power(b, x, y);
    bool keeps_libm = af_is_program(e->in) && (!e->name || e->is_operator); /* whose square may be another */
    if (y == af_number(b, y->type, 2) && !keeps_libm)
        return product(e, AF_MUL, x, x);
    need_real(e, x);
    AfNode *result = af_equals(y, 1) ? x : af_op2(b, prim, x, y);
    if (e->name && !e->is_operator && (e->is_scalar || y->graph != b->graph))
        return uniform_power(e, x, y, result);
    return watch(e, result, af_op2k(b, AF_EQ, x, 0), x, y);
}

static AfNode *negation(const AfElement *e, AfPrim prim, AfNode *x, AfNode *Py_UNUSED(y))
{
    AfBuilder *b = &e->in->b;
    if (af_is_integer(x->type))
        note_wrapping(e, AF_SUB_OVERFLOWS, af_number(b, x->type, 0), x);
    if (!af_is_complex(x->type))
        return af_op1(b, prim, x);
    Parts p = parts_of(b, x);
    AfNode *re = af_op1(b, prim, p.re);
    return af_op2(b, AF_COMPLEX, re, af_op1(b, prim, p.im));
}

static AfNode *magnitude(const AfElement *e, AfPrim prim, AfNode *x, AfNode *Py_UNUSED(y))
{
    AfBuilder *b = &e->in->b;
    if (af_is_complex(x->type)) {
        Parts p = parts_of(b, x);
        return af_op2(b, AF_HYPOT, p.re, p.im);
    }
    if (af_is_signed(x->type))
        note_wrapping(e, AF_SUB_OVERFLOWS, af_number(b, x->type, 0), x);
    return af_is_signed(x->type) || af_is_float(x->type) ? af_op1(b, prim, x) : x;
}

static AfNode *sign(const AfElement *e, AfPrim Py_UNUSED(prim), AfNode *x, AfNode *Py_UNUSED(y))
{
    AfBuilder *b = &e->in->b;
    need_real(e, x);
    AfNode *zero = af_number(b, x->type, 0), *result = af_select(b, af_op2(b, AF_EQ, x, zero), zero, x);
    result = af_select(b, af_op2(b, AF_LT, x, zero), af_number(b, x->type, -1), result);
    return af_select(b, af_op2(b, AF_LT, zero, x), af_number(b, x->type, 1), result);
}

static AfNode *sign_bit(const AfElement *e, AfPrim Py_UNUSED(prim), AfNode *x, AfNode *Py_UNUSED(y))
{
    AfBuilder *b = &e->in->b;
    return af_op2k(b, AF_LT, af_op2(b, AF_COPYSIGN, af_number(b, x->type, 1), x), 0);
}

static AfNode *conjugate(const AfElement *e, AfPrim Py_UNUSED(prim), AfNode *x, AfNode *Py_UNUSED(y))
{
    AfBuilder *b = &e->in->b;
    Parts p = parts_of(b, x);
    return af_is_complex(x->type) ? af_op2(b, AF_COMPLEX, p.re, af_op1(b, AF_NEG, p.im)) : x;
}

static AfNode *extreme(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    return plain(e, x->type != AF_BOOL ? prim : prim == AF_MAX ? AF_OR : AF_AND, x, y);
}

static AfNode *extreme_number(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &e->in->b;
    if (!af_is_float(x->type))
        return extreme(e, prim, x, y);
    AfNode *keeps = af_compare(b, prim == AF_MAX ? AF_PY_GE : AF_PY_LE, x, y);
    return af_select(b, af_op2(b, AF_OR, keeps, af_op1(b, AF_ISNAN, y)), x, y);
}

static AfNode *logical(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    x = af_cast(&e->in->b, x, AF_BOOL);
    return plain(e, prim, x, af_cast(&e->in->b, y, AF_BOOL));
}

static AfNode *comparison(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &e->in->b;
    if (af_is_complex(x->type) && (prim == AF_PY_EQ || prim == AF_PY_NE)) {
        Parts p = parts_of(b, x), q = parts_of(b, y);
        AfNode *re = af_compare(b, prim, p.re, q.re);
        return af_op2(b, prim == AF_PY_EQ ? AF_AND : AF_OR, re, af_compare(b, prim, p.im, q.im));
    }
    need_real(e, x);
    if (x->type == y->type)
        return af_compare(b, prim, x, y);
    /* An i64 and a u64. If the first is negative, the answer is that for -1 and 0. */
    bool x_is_signed = af_is_signed(x->type);
    AfNode *is_negative = af_op2k(b, AF_LT, x_is_signed ? x : y, 0);
    AfNode *if_so = af_compare(b, prim, af_i64(b, -x_is_signed), af_i64(b, -!x_is_signed));
    x = af_cast(b, x, AF_U64);
    return af_select(b, is_negative, if_so, af_compare(b, prim, x, af_cast(b, y, AF_U64)));
}

static AfNode *classification(const AfElement *e, AfPrim prim, AfNode *x, AfNode *Py_UNUSED(y))
{
    AfBuilder *b = &e->in->b;
    if (!af_is_inexact(x->type))
        return af_bool(b, prim == AF_ISFINITE);
    Parts p = parts_of(b, x);
    AfNode *re = af_op1(b, prim, p.re);
    return af_op2(b, prim == AF_ISFINITE ? AF_AND : AF_OR, re, af_op1(b, prim, p.im));
}

static AfNode *rounding(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    return af_is_inexact(x->type) ? plain(e, prim, x, y) : x;
}

static AfNode *angle(const AfElement *e, AfPrim prim, AfNode *x, AfNode *Py_UNUSED(y))
{
    AfBuilder *b = &e->in->b;
    AfNode *half_turn = af_number(b, x->type, 180), *pi = af_number(b, x->type, M_PI);
    AfNode *factor = prim == AF_MUL ? af_op2(b, AF_DIV, half_turn, pi) : af_op2(b, AF_DIV, pi, half_turn);
    return real_arithmetic(e, AF_MUL, x, factor);
}

static AfNode *pole_of(AfBuilder *b, AfPrim prim, AfNode *x)
{
    if (prim == AF_LOG || prim == AF_LOG2 || prim == AF_LOG10)
        return af_op1(b, AF_NOT, af_cast(b, x, AF_BOOL));
    return af_bool(b, prim == AF_LOG1P || prim == AF_ATAN || prim == AF_ATANH);
}

static AfNode *complex_function(const AfElement *e, AfPrim prim, AfNode *z)
{
    AfBuilder *b = &e->in->b;
    if (prim == AF_EXP2 || prim == AF_EXPM1 || (prim >= AF_LOG2 && prim <= AF_LOG1P))
        need_real(e, z);
    AfNode *result =
        af_cast(b, af_op1(b, prim == AF_SQRT ? AF_CSQRT : prim, af_cast(b, z, AF_C128)), z->type);
    AfNode *pole = pole_of(b, prim, z);
    Parts p = parts_of(b, z), r = parts_of(b, result);
    watch(e, r.re, pole, p.re, p.im);
    watch(e, r.im, pole, p.re, p.im);
    return result;
}

static AfNode *function(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y)
{
    if (af_is_complex(x->type))
        return complex_function(e, prim, x);
    AfNode *result = plain(e, prim, x, y);
    bool is_total = prim == AF_ATAN || prim == AF_TANH || prim == AF_ASINH;
    return is_total ? result : watch(e, result, pole_of(&e->in->b, prim, x), x, y);
}

const AfUfuncInfo af_ufuncs[AF_NUFUNCS] = {
#define UFUNC(id, name, operands, handler, prim) {name, operands, handler, (AfPrim)(prim)},
#include "infer/ufuncs.def"
#undef UFUNC
};

AfNode *af_compute(const AfElement *e, AfUfunc u, AfNode *x, AfNode *y)
{
    if (x->type != AF_F16)
        return af_ufuncs[u].handler(e, af_ufuncs[u].prim, x, y);
    /* NumPy computes in float32, and rounds each result. Of two zeros, the extreme is here the first. */
    x = af_cast(&e->in->b, x, AF_F32);
    y = af_cast(&e->in->b, y, AF_F32);
    AfNode *result = u == AF_U_MAXIMUM || u == AF_U_MINIMUM ? af_compute(e, u, y, x) : af_compute(e, u, x, y);
    return result->type == AF_F32 ? af_cast_element(e, result, AF_F16) : result;
}
