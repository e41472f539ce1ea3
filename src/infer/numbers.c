/* numbers.c - the operators of Python's bool, int, float and complex.
 * An int is an i64 that leaves native code rather than wrap. Floats compute as NumPy's do, but raise. */
#include "infer/objects.h"

AfNode *af_compare(AfBuilder *b, AfPrim prim, AfNode *x, AfNode *y)
{
    static const AfPrim machine[] = {AF_LT, AF_LE, AF_EQ, AF_NE, AF_LT, AF_LE};
    AfPrim test = machine[prim - AF_PY_LT];
    return prim >= AF_PY_GT ? af_op2(b, test, y, x) : af_op2(b, test, x, y);
}

static AfNode *is_within(AfBuilder *b, AfNode *x, int64_t least, int64_t most)
{
    if (!af_is_signed(x->type) || af_is_natural(x))
        least = 0;
    AfNode *above_least = af_cast(b, af_op2k(b, AF_SUB, af_cast(b, x, AF_I64), least), AF_U64);
    return af_op2k(b, AF_LE, above_least, (int64_t)((uint64_t)most - (uint64_t)least));
}

AfNode *af_fits_double(AfBuilder *b, AfNode *integer)
{
    if (af_is(integer, AF_EXACT) && af_is_float(integer->in[0]->type))
        return af_bool(b, true);
    return is_within(b, integer, -((int64_t)1 << 53), (int64_t)1 << 53);
}

AfNode *af_fits(AfBuilder *b, AfNode *integer, AfType type)
{
    if (af_type_fits(integer->type, type))
        return af_bool(b, true);
    return is_within(b, integer, af_type_min(type), type == AF_U64 ? INT64_MAX : af_type_max(type));
}

AfNode *af_truncate(AfInfer *in, AfNode *real)
{
    real = real->type == AF_F16 ? af_cast(&in->b, real, AF_F32) : real;
    AfBuilder *b = &in->b;
    AfNode *fits = af_op2(b, AF_LT, af_op1(b, AF_ABS, real), af_number(b, real->type, 0x1p63));
    af_tell_apart(in, af_op1(b, AF_ISNAN, real), AF_VALUE_ERROR, "a NaN where an int is needed");
    af_tell_apart(in, af_op1(b, AF_ISINF, real), AF_OVERFLOW_ERROR, "an infinity where an int is needed");
    af_check(in, fits, AF_BIG_INT, "a float that is no 64-bit int");
    return af_cast(b, real, AF_I64);
}

void af_check_result(AfInfer *in, AfNode *result, AfNode *x, AfNode *y)
{
    AfBuilder *b = &in->b;
    AfNode *x_is_nan = af_op1(b, AF_ISNAN, x), *had_nan = af_op2(b, AF_OR, x_is_nan, af_op1(b, AF_ISNAN, y));
    AfNode *x_is_inf = af_op1(b, AF_ISINF, x), *had_inf = af_op2(b, AF_OR, x_is_inf, af_op1(b, AF_ISINF, y));
    AfNode *is_inherited = af_select(b, af_op1(b, AF_ISNAN, result), had_nan, had_inf);
    AfNode *is_fine = af_op2(b, AF_OR, af_op1(b, AF_ISFINITE, result), is_inherited);
    af_tell_apart(in, af_op2(b, AF_AND, af_op1(b, AF_ISNAN, result), af_op1(b, AF_NOT, had_nan)),
                  AF_DOMAIN_ERROR, "math domain error");
    af_check(in, is_fine, AF_OVERFLOW_ERROR, "a result that is out of range");
}

AfNode *af_is_pole(AfBuilder *b, AfNode *base, AfNode *exponent)
{
    AfNode *is_negative = af_op2(b, AF_AND, af_op2k(b, AF_LT, exponent, 0), af_op1(b, AF_ISFINITE, exponent));
    return af_op2(b, AF_AND, af_op2k(b, AF_EQ, base, 0), is_negative);
}

static void check_divisor(AfInfer *in, AfNode *y)
{
    af_check(in, af_cast(&in->b, y, AF_BOOL), AF_ZERO_DIVISION_ERROR, "a division by zero");
}

static void check_overflow(AfInfer *in, AfNode *overflows)
{
    af_check_not(in, overflows, af_reducer_ahead(in) && af_may_guess(in) ? AF_EXIT_GUESS : AF_BIG_INT,
                 "an int of more than 64 bits");
}

static AfNode *checked(AfInfer *in, AfPrim prim, AfNode *x, AfNode *y)
{
    check_overflow(in, af_op2(&in->b, AF_ADD_OVERFLOWS + (prim - AF_ADD), x, y));
    return af_op2(&in->b, prim, x, y);
}

static AfValue float_operator(AfInfer *in, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &in->b;
    if (prim == AF_PY_DIV || prim == AF_PY_FLOORDIV || prim == AF_PY_MOD)
        check_divisor(in, y);
    if (prim == AF_PY_POW && y != af_number(b, AF_F64, 2)) {
        AfNode *is_whole = af_op2(b, AF_EQ, af_op1(b, AF_TRUNC, y), y);
        AfNode *is_real = af_op2(b, AF_OR, is_whole, af_op1(b, AF_NOT, af_op2k(b, AF_LT, x, 0)));
        af_check(in, is_real, AF_EXIT_PYTHON, "a fractional power of a negative number");
    }
    AfNode *result = af_compute(&(AfElement){.in = in}, af_ufunc_of(prim), x, y);
    if (prim == AF_PY_POW) {
        af_tell_apart(in, af_is_pole(b, x, y), AF_ZERO_DIVISION_ERROR, "a division by zero");
        af_check_result(in, result, x, y);
    }
    return af_scalar(in, AF_FORM_FLOAT, result);
}

static AfNode *int_power(AfInfer *in, AfNode *x, AfNode *y)
{
    AfBuilder *b = &in->b;
    if (af_equals(y, 2) || af_equals(y, 3)) {
        AfNode *square = checked(in, AF_MUL, x, x);
        return af_equals(y, 2) ? square : checked(in, AF_MUL, square, x);
    }
    af_check_not(in, af_op2k(b, AF_LT, y, 0), AF_EXIT_PYTHON, "a negative power of an int");
    if (x->kind == AF_CONST && y->kind == AF_CONST) {
        check_overflow(in, af_bool(b, af_power_overflows(x->integer, y->integer)));
        return af_i64(b, af_power(x->integer, y->integer));
    }
    check_overflow(in, af_cast(b, af_emit(b, AF_POWER_OVERFLOWS, AF_I64, AF_NODES(x, y)), AF_BOOL));
    return af_op2(b, AF_POWER, x, y);
}

static AfNode *int_operator(AfInfer *in, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &in->b;
    switch (prim) {
    case AF_PY_ADD: return checked(in, AF_ADD, x, y);
    case AF_PY_SUB: return checked(in, AF_SUB, x, y);
    case AF_PY_MUL: return checked(in, AF_MUL, x, y);
    case AF_PY_NEG: return checked(in, AF_SUB, af_i64(b, 0), x);
    case AF_PY_POW: return int_power(in, x, y);
    case AF_PY_MOD: check_divisor(in, y); break;
    case AF_PY_FLOORDIV: {
        check_divisor(in, y);
        AfNode *is_least = af_op2k(b, AF_EQ, x, INT64_MIN);
        check_overflow(in, af_op2(b, AF_AND, is_least, af_op2k(b, AF_EQ, y, -1)));
        break;
    }
    case AF_PY_SHL:
    case AF_PY_SHR:
        af_check_not(in, af_op2k(b, AF_LT, y, 0), AF_VALUE_ERROR, "a negative shift");
        if (prim == AF_PY_SHL)
            check_overflow(in, af_op2(b, AF_NE, af_op2(b, AF_SHR, af_op2(b, AF_SHL, x, y), y), x));
        break;
    default: break;
    }
    return af_compute(&(AfElement){.in = in}, af_ufunc_of(prim), x, y);
}

/* Python multiplies out small whole powers, starting from 1. */
static AfNode *complex_power(AfInfer *in, AfNode *z, AfNode *exponent)
{
    AfBuilder *b = &in->b;
    AfElement e = {.in = in};
    if (exponent->kind != AF_CONST || exponent->type != AF_I64 || exponent->integer < 0 ||
        exponent->integer > 100)
        af_decline(in, "this power of a complex number");
    AfNode *result = af_number(b, AF_C128, 1);
    for (int64_t bits = exponent->integer; bits; bits >>= 1, z = af_compute(&e, AF_U_MULTIPLY, z, z))
        if (bits & 1)
            result = af_compute(&e, AF_U_MULTIPLY, result, z);
    af_check_not(in, af_compute(&e, AF_U_ISINF, result, result), AF_OVERFLOW_ERROR,
                 "a result that is out of range");
    return result;
}

/* From 3.14 on, a real number is not made complex first. */
static AfNode *mixed_operator(AfBuilder *b, AfPrim prim, AfNode *x, AfNode *y)
{
    AfPrim op = prim == AF_PY_ADD ? AF_ADD : prim == AF_PY_SUB ? AF_SUB : prim == AF_PY_MUL ? AF_MUL : AF_DIV;
    bool is_first = x->type == AF_C128;
    AfNode *z = is_first ? x : y, *r = af_cast(b, is_first ? y : x, AF_F64);
    AfNode *real = af_op1(b, AF_REAL, z), *imaginary = af_op1(b, AF_IMAG, z);
    real = is_first ? af_op2(b, op, real, r) : af_op2(b, op, r, real);
    if (op == AF_MUL || op == AF_DIV)
        imaginary = af_op2(b, op, imaginary, r);
    else if (op == AF_SUB && !is_first)
        imaginary = af_op1(b, AF_NEG, imaginary);
    return af_emit(b, AF_COMPLEX, AF_C128, AF_NODES(real, imaginary));
}

static AfNode *complex_operator(AfInfer *in, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &in->b;
    if (prim == AF_PY_FLOORDIV || prim == AF_PY_MOD)
        af_raises(in, AF_TYPE_ERROR, "a floor division of complex numbers");
    if (prim == AF_PY_DIV)
        check_divisor(in, y);
    if (PY_VERSION_HEX >= 0x030e0000 && prim != AF_PY_POW && x->type != y->type &&
        (prim != AF_PY_DIV || x->type == AF_C128))
        return mixed_operator(b, prim, x, y);
    AfNode *z = af_cast(b, x, AF_C128);
    z = prim == AF_PY_POW ? complex_power(in, z, y)
                          : af_compute(&(AfElement){.in = in}, af_ufunc_of(prim), z, af_cast(b, y, AF_C128));
    if (PY_VERSION_HEX < 0x030e0000 || (prim != AF_PY_MUL && prim != AF_PY_DIV && prim != AF_PY_POW))
        return z;
    /* From 3.14 on, Python recovers infinities from NaNs, and gives zeros other signs when it divides a real.
     */
    AfNode *real = af_op1(b, AF_REAL, z), *imaginary = af_op1(b, AF_IMAG, z);
    af_check_not(in, af_op1(b, AF_ISNAN, real), AF_EXIT_PYTHON, "a complex result that is not a number");
    if (prim == AF_PY_DIV && x->type != AF_C128)
        af_check(
            in,
            af_op2(b, AF_LT, af_number(b, AF_F64, 0), af_op1(b, AF_ABS, af_op2(b, AF_MUL, real, imaginary))),
            AF_EXIT_PYTHON, "a complex quotient with a part that is zero");
    return z;
}

/* An int rounds to the float beside it only if it is near, and then they can be compared as ints. */
static AfNode *compare_int_with_float(AfBuilder *b, AfPrim prim, AfNode *x, AfNode *y)
{
    bool int_first = x->type == AF_I64;
    AfNode *whole = int_first ? x : y, *real = int_first ? y : x;
    AfNode *p = af_cast(b, x, AF_F64), *q = af_cast(b, y, AF_F64), *rounded = af_compare(b, prim, p, q);
    if (af_equals(af_fits_double(b, whole), true) || (real->kind == AF_CONST && fabs(real->real) < 0x1p53))
        return rounded;
    AfNode *i = af_cast(b, x, AF_I64), *exact = af_compare(b, prim, i, af_cast(b, y, AF_I64));
    AfNode *if_huge = af_compare(b, prim, af_i64(b, !int_first), af_i64(b, int_first));
    exact = af_select(b, af_op2(b, AF_LT, real, af_number(b, AF_F64, 0x1p63)), exact, if_huge);
    return af_select(b, af_op2(b, AF_EQ, p, q), exact, rounded);
}

static AfNode *compare_numbers(AfInfer *in, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &in->b;
    if (x->type != AF_C128 && y->type != AF_C128)
        return x->type == y->type ? af_compare(b, prim, x, y) : compare_int_with_float(b, prim, x, y);
    if (prim != AF_PY_EQ && prim != AF_PY_NE)
        af_raises(in, AF_TYPE_ERROR, "an order of complex numbers");
    AfNode *parts[2];
    for (int i = 0; i < 2; i++) {
        AfNode *part = af_op1(b, i ? AF_IMAG : AF_REAL, x);
        parts[i] = compare_numbers(in, prim, part, af_op1(b, i ? AF_IMAG : AF_REAL, y));
    }
    return af_op2(b, prim == AF_PY_EQ ? AF_AND : AF_OR, parts[0], parts[1]);
}

/* Whether the code shows that an int is meant to be negative at times, as in `-k` or `range(-3, 3)`. */
static bool looks_negative(const AfNode *n)
{
    if (af_is(n, AF_ADD) || af_is(n, AF_MUL))
        return looks_negative(n->in[0]) || looks_negative(n->in[1]);
    return af_is(n, AF_SUB) ? af_equals(n->in[0], 0) : n->kind == AF_CONST && n->integer < 0;
}

/* With no interpreter to leave to, this is an int or a float, as the exponent's sign decides. */
static AfValue power_of_either_sign(AfInfer *in, AfNode *x, AfNode *y)
{
    AfBuilder *b = &in->b;
    AfValue whole = af_int(in, int_power(in, x, af_op2k(b, AF_MAX, y, 0)));
    AfValue fraction = af_python_operator(in, AF_PY_POW,
                                          (AfValue[]){af_scalar(in, AF_FORM_FLOAT, af_cast(b, x, AF_F64)),
                                                      af_int(in, af_op2k(b, AF_MIN, y, 0))});
    return af_merge(in, af_op2k(b, AF_LT, y, 0), fraction, whole);
}

AfValue af_python_operator(AfInfer *in, int datum, const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfPrim prim = (AfPrim)datum;
    AfNode *x = af_number_in(in, args[0]), *y = af_number_in(in, args[1]);
    bool is_bitwise = (prim >= AF_PY_SHL && prim <= AF_PY_XOR) || prim == AF_PY_INVERT;
    if (x->type == AF_BOOL && y->type == AF_BOOL && prim >= AF_PY_AND && prim <= AF_PY_XOR)
        return af_scalar(in, AF_FORM_BOOL, int_operator(in, prim, x, y));
    if (x->type == AF_BOOL && prim == AF_PY_INVERT && PY_VERSION_HEX >= 0x030c0000 &&
        !in->request->standalone)
        af_raises(in, AF_EXIT_RAISES, "~ of a bool, which is deprecated");
    x = x->type == AF_BOOL ? af_cast(b, x, AF_I64) : x;
    y = y->type == AF_BOOL ? af_cast(b, y, AF_I64) : y;

    if (prim >= AF_PY_LT && prim <= AF_PY_GE)
        return af_scalar(in, AF_FORM_BOOL, compare_numbers(in, prim, x, y));
    if (x->type == AF_I64 && y->type == AF_I64) {
        if (prim == AF_PY_DIV) {
            AfNode *x_fits = af_fits_double(b, x),
                   *both_fit = af_op2(b, AF_AND, x_fits, af_fits_double(b, y));
            if (af_is_program(in) && !af_equals(both_fit, true)) {
                check_divisor(in, y);
                return af_scalar(in, AF_FORM_FLOAT, af_emit(b, AF_QUOTIENT, AF_F64, AF_NODES(x, y)));
            }
            af_check(in, both_fit, AF_BIG_INT, "a true division of ints above 2**53");
        } else if (prim == AF_PY_POW && in->request->standalone && y->kind != AF_CONST && looks_negative(y)) {
            return power_of_either_sign(in, x, y);
        } else if (prim != AF_PY_POW || y->kind != AF_CONST || y->integer >= 0) {
            return af_int(in, int_operator(in, prim, x, y));
        }
    }
    if (is_bitwise)
        af_raises(in, AF_TYPE_ERROR, "a bitwise operation on what is not an int");
    if (x->type == AF_C128 || y->type == AF_C128)
        return af_scalar(in, AF_FORM_COMPLEX, complex_operator(in, prim, x, y));
    x = af_cast(b, x, AF_F64);
    return float_operator(in, prim, x, af_cast(b, y, AF_F64));
}
