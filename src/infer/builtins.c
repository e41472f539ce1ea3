/* builtins.c - Python's built-in functions of numbers, and the math module. */
#include "infer/numpy_api.h"
#include "infer/objects.h"

/* Runs a rule for each form of its first n arguments, after taking the elements out of 0-d arrays. */
static AfValue on_scalars(AfInfer *in, AfRule *rule, int datum, uint32_t n, const AfValue *args)
{
    AfValue scalars[2];
    for (uint32_t i = 0; i < n; i++)
        scalars[i] = af_narrow_int(in, af_scalar_if_0d(in, args[i]));
    return af_distribute(in, rule, datum, n, scalars);
}

static AfValue index_of(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfNode *x = af_number_in(in, args[0]);
    if (!af_is_integer(x->type) && af_form(in, args[0]) != AF_FORM_BOOL)
        af_raises(in, AF_TYPE_ERROR, "an index that is not an integer");
    af_check(in, af_fits(&in->b, x, AF_I64), AF_BIG_INT, "an int of more than 64 bits");
    return af_int(in, af_cast(&in->b, x, AF_I64));
}

AfNode *af_as_index(AfInfer *in, AfValue v)
{
    return on_scalars(in, index_of, 0, 1, &v).leaves[0];
}

static AfNode *real_in(AfInfer *in, AfValue v)
{
    AfNode *x = af_number_in(in, v);
    if (af_is_complex(x->type) && in->request->standalone && af_form(in, v) != AF_FORM_COMPLEX)
        return af_op1(&in->b, AF_REAL, x); /* NumPy only warns */
    if (af_is_complex(x->type))
        af_raises(in, AF_TYPE_ERROR, "a complex number where a real one is expected");
    return x;
}

static AfValue float_of(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_scalar(in, AF_FORM_FLOAT, af_cast(&in->b, real_in(in, args[0]), AF_F64));
}

AfNode *af_as_double(AfInfer *in, AfValue v)
{
    if (af_is_sort(v, AF_SORT_WIDE) && v.type->element == AF_U64)
        return af_cast(&in->b, v.leaves[0], AF_F64);
    return on_scalars(in, float_of, 0, 1, &v).leaves[0];
}

AfValue af_float(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    if (af_text_of(args[0]))
        return af_literal(in, af_own(in->cx, PyFloat_FromString(args[0].type->object)));
    return af_scalar(in, AF_FORM_FLOAT, af_as_double(in, args[0]));
}

/* An int from a real number, which `rounding` makes whole first. */
static AfValue int_of(AfInfer *in, int rounding, const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfNode *x = real_in(in, args[0]);
    if (af_is_float(x->type))
        return af_int(in, af_truncate(in, rounding == AF_TRUNC ? x : af_op1(b, rounding, x)));
    if (x->type == AF_BOOL && rounding != AF_TRUNC && af_is_numpy_form(af_form(in, args[0])))
        af_decline(in, "rounding a NumPy bool");
    if (x->type == AF_U64 && !af_may_guess(in))
        return af_object_value(in, af_wide_type(&in->plan->types, 64, true), x);
    if (x->type == AF_U64)
        af_check(in, af_fits(b, x, AF_I64), AF_EXIT_GUESS, "an int of more than 64 bits");
    return x->type == AF_BOOL ? af_int(in, af_cast(b, x, AF_I64)) : index_of(in, 0, args);
}

AfValue af_int_of(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_is_sort(args[0], AF_SORT_WIDE) ? args[0] : on_scalars(in, int_of, AF_TRUNC, 1, args);
}

AfValue af_round(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_distribute(in, int_of, AF_RINT, 1, args);
}

AfValue af_bool_of(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_scalar(in, AF_FORM_BOOL, af_truth(in, args[0]));
}

AfValue af_complex(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    if (af_is_unbound(args[1]))
        return af_scalar(in, AF_FORM_COMPLEX, af_cast(b, af_number_in(in, args[0]), AF_C128));
    if (af_is_complex(args[0].type->element) || af_is_complex(args[1].type->element))
        af_decline(in, "complex() of complex parts");
    AfNode *re = af_as_double(in, args[0]);
    return af_scalar(in, AF_FORM_COMPLEX, af_op2(b, AF_COMPLEX, re, af_as_double(in, args[1])));
}

static AfValue magnitude(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    if (af_is_sort(args[0], AF_SORT_ARRAY) || af_is_numpy_form(af_form(in, args[0])))
        return af_numpy_operator(in, AF_U_ABSOLUTE, args[0], args[0], af_absent(in));
    AfNode *x = af_number_in(in, args[0]);
    if (!af_is_inexact(x->type)) {
        x = af_cast(b, x, AF_I64);
        af_check(in, af_op2k(b, AF_NE, x, INT64_MIN), AF_BIG_INT, "an int of more than 64 bits");
        return af_int(in, af_op1(b, AF_ABS, x));
    }
    AfNode *size = af_compute(&(AfElement){.in = in}, AF_U_ABSOLUTE, x, x), *re = af_op1(b, AF_REAL, x);
    if (af_is_complex(x->type))
        af_check_result(in, size, re, af_op1(b, AF_IMAG, x));
    return af_scalar(in, AF_FORM_FLOAT, size);
}

AfValue af_abs(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_distribute(in, magnitude, 0, 1, args);
}

AfValue af_index(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_is_sort(args[0], AF_SORT_WIDE) ? args[0] : af_int(in, af_as_index(in, args[0]));
}

AfValue af_bit_length(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfNode *zeros = af_op1(b, AF_LEADING_ZEROS, af_op1(b, AF_ABS, af_as_index(in, args[0])));
    return af_int(in, af_op1(b, AF_NATURAL, af_op2(b, AF_SUB, af_i64(b, 64), zeros)));
}

AfValue af_pow(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_operate(in, AF_PY_POW, args[0], args[1]);
}

AfValue af_divmod(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    if (af_is_numpy_form(af_form(in, args[0])) || af_is_numpy_form(af_form(in, args[1])))
        return af_numpy_divmod(in, 0, args);
    AfValue whole = af_operate(in, AF_PY_FLOORDIV, args[0], args[1]);
    return af_compound(in, AF_SORT_TUPLE, AF_VALUES(whole, af_operate(in, AF_PY_MOD, args[0], args[1])));
}

/* min and max keep the first item that no later one beats. */
AfValue af_extreme(AfInfer *in, int beats, const AfValue *args)
{
    AfValue all = args[0].type->nitems == 1 ? af_unpack(in, af_items(in, args[0])[0], -1) : args[0];
    if (!all.type->nitems)
        af_raises(in, AF_VALUE_ERROR, "min() or max() of nothing");
    AfValue *items = af_items(in, all), best = items[0];
    for (uint32_t i = 1; i < all.type->nitems; i++)
        best = af_merge(in, af_truth(in, af_operate(in, beats, items[i], best)), items[i], best);
    return best;
}

AfValue af_sum(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    bool compensates = PY_VERSION_HEX >= 0x030c0000;
    AfValue all = af_unpack(in, args[0], -1), *items = af_items(in, all);
    AfValue total = compensates ? af_step_sum(in, AF_PY_SUM_START, NULL) : af_int(in, af_i64(&in->b, 0));
    for (uint32_t i = 0; i < all.type->nitems; i++)
        total = compensates ? af_step_sum(in, AF_PY_SUM_STEP, (AfValue[]){total, items[i]})
                            : af_operate(in, AF_PY_ADD, total, items[i]);
    return compensates ? af_step_sum(in, AF_PY_SUM_END, &total) : total;
}

/* any() and all() of a tuple. No truth that has a native form has an effect, so all are taken. */
AfValue af_quantify(AfInfer *in, int prim, const AfValue *args)
{
    AfValue all = af_unpack(in, args[0], -1), *items = af_items(in, all);
    AfNode *answer = af_bool(&in->b, prim == AF_AND);
    for (uint32_t i = 0; i < all.type->nitems; i++)
        answer = af_op2(&in->b, prim, answer, af_truth(in, items[i]));
    return af_scalar(in, AF_FORM_BOOL, answer);
}

static PyTypeObject *class_of(AfInfer *in, AfValue v)
{
    const AfPyType *type =
        af_is_sort(v, AF_SORT_SCALAR) ? af_scalar_type(&in->plan->types, af_form(in, v)) : v.type;
    PyTypeObject *class = af_is_object(v) ? af_class_of(in, v) : af_class_of_type(type);
    if (!class || !af_inherits(in, class, &PyBaseObject_Type, "__class__"))
        af_decline(in, "the class of %s", af_describe(in, v));
    return class;
}

AfValue af_type(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_constant(in, (PyObject *)class_of(in, args[0]));
}

static bool is_subclass(AfInfer *in, PyTypeObject *class, AfValue of)
{
    if (af_is_sort(of, AF_SORT_TUPLE)) {
        for (uint32_t i = 0; i < of.type->nitems; i++)
            if (is_subclass(in, class, af_items(in, of)[i]))
                return true;
        return false;
    }
    if (!of.type->object || !PyType_CheckExact(of.type->object))
        af_decline(in, "isinstance() with %s", af_describe(in, of));
    return PyType_IsSubtype(class, (PyTypeObject *)of.type->object);
}

AfValue af_isinstance(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_scalar(in, AF_FORM_BOOL, af_bool(&in->b, is_subclass(in, class_of(in, args[0]), args[1])));
}

/* --- math --- */

static AfNode *math_function(AfInfer *in, AfPrim prim, AfNode *x, AfNode *y)
{
    AfBuilder *b = &in->b;
    AfNode *result = af_prims[prim].operands == 1 ? af_op1(b, prim, x) : af_op2(b, prim, x, y);
    bool is_total = prim == AF_ABS || prim == AF_COPYSIGN || prim == AF_ATAN || prim == AF_ATAN2 ||
                    prim == AF_TANH || prim == AF_ERF || prim == AF_ERFC || prim == AF_HYPOT;
    if (prim == AF_POW)
        af_tell_apart(in, af_is_pole(b, x, y), AF_DOMAIN_ERROR, "math domain error");
    else if (prim == AF_ATANH || prim == AF_LOG1P)
        af_tell_apart(in, af_op2(b, AF_AND, af_op1(b, AF_ISINF, result), af_op1(b, AF_ISFINITE, x)),
                      AF_DOMAIN_ERROR, "math domain error");
    if (prim == AF_SQRT)
        af_check_not(in, af_op2k(b, AF_LT, x, 0), AF_DOMAIN_ERROR, "a negative square root");
    else if (prim == AF_LOG || prim == AF_LOG2 || prim == AF_LOG10)
        af_check_not(in, af_op2k(b, AF_LE, x, 0), AF_DOMAIN_ERROR, "a logarithm of what is not positive");
    else if (prim == AF_SIN || prim == AF_COS)
        af_check_not(in, af_op1(b, AF_ISINF, x), AF_DOMAIN_ERROR, "an infinite angle");
    else if (!is_total)
        af_check_result(in, result, x, y);
    return result;
}

AfValue af_math(AfInfer *in, int prim, const AfValue *args)
{
    if (prim == AF_HYPOT && af_is_program(in))
        af_decline(in, "CPython's own hypot");
    AfNode *x = af_as_double(in, args[0]), *y = af_prims[prim].operands == 1 ? x : af_as_double(in, args[1]);
    return af_scalar(in, AF_FORM_FLOAT, math_function(in, prim, x, y));
}

AfValue af_math_log(AfInfer *in, int prim, const AfValue *args)
{
    AfValue log = af_math(in, prim, args);
    return af_is_unbound(args[1]) ? log : af_operate(in, AF_PY_DIV, log, af_math(in, prim, args + 1));
}

AfValue af_math_ufunc(AfInfer *in, int u, const AfValue *args)
{
    AfNode *x = af_as_double(in, args[0]);
    return af_scalar(in, AF_FORM_FLOAT, af_compute(&(AfElement){.in = in}, u, x, x));
}

AfValue af_math_test(AfInfer *in, int prim, const AfValue *args)
{
    return af_scalar(in, AF_FORM_BOOL, af_op1(&in->b, prim, af_as_double(in, args[0])));
}

static AfValue math_rounding(AfInfer *in, int prim, const AfValue *args)
{
    /* NumPy's scalars have no __floor__ of their own, and so go through a float. */
    AfForm form = af_form(in, args[0]);
    if (prim == AF_TRUNC && af_is_numpy_form(form) && form != AF_F64)
        af_decline(in, "math.trunc() of a NumPy scalar");
    AfValue x = af_is_numpy_form(form) ? float_of(in, 0, args) : args[0];
    return int_of(in, prim, &x);
}

AfValue af_math_rounding(AfInfer *in, int prim, const AfValue *args)
{
    return af_distribute(in, math_rounding, prim, 1, args);
}

AfValue af_math_integer(AfInfer *in, int prim, const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfNode *x = af_as_index(in, args[0]);
    if (prim == AF_ISQRT) {
        af_check_not(in, af_op2k(b, AF_LT, x, 0), AF_VALUE_ERROR, "a negative square root");
        return af_int(in, af_op1(b, prim, x));
    }
    AfNode *divisor = af_op2(b, prim, x, af_as_index(in, args[1]));
    af_check_not(in, af_op2k(b, AF_LT, divisor, 0), AF_BIG_INT, "an int of more than 64 bits");
    return af_int(in, divisor);
}
