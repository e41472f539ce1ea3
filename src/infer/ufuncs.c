/* ufuncs.c - applying a ufunc to arrays and scalars. NumPy itself is asked for the types. */
#include "infer/numpy_api.h"
#include "infer/rules.h"

static bool is_weak(AfInfer *in, AfValue v)
{
    return !af_is_sort(v, AF_SORT_ARRAY) && af_form(in, v) > AF_FORM_BOOL;
}

static AfType element_of(AfInfer *in, AfValue v)
{
    return af_is_sort(v, AF_SORT_ARRAY) ? v.type->element : af_number_in(in, v)->type;
}

/* What stands for an operand in NumPy's promotion: a dtype, or the class of one of Python's numbers. */
static PyObject *promotion_key(AfInfer *in, AfValue v, bool may_be_weak)
{
    AfType element = element_of(in, v);
    if (!may_be_weak || !is_weak(in, v))
        return af_dtype_of(element);
    return (PyObject *)(element == AF_I64   ? &PyLong_Type
                        : element == AF_F64 ? &PyFloat_Type
                                            : &PyComplex_Type);
}

static AfType native_element(AfInfer *in, PyObject *dtype)
{
    AfType element = af_element_of(dtype);
    if (element == AF_VOID)
        af_decline(in, "arithmetic in %s", ((PyArray_Descr *)dtype)->typeobj->tp_name);
    return element;
}

/* The loops that compare signed with unsigned integers take `long long`, which is not the dtype int64. */
static AfType operand_element(AfInfer *in, PyObject *dtype)
{
    int number = ((PyArray_Descr *)dtype)->type_num;
    return number == NPY_LONGLONG ? AF_I64 : number == NPY_ULONGLONG ? AF_U64 : native_element(in, dtype);
}

/* Writes the types in which a ufunc takes its operands. */
static AfType resolve(AfInfer *in, AfUfunc u, const AfValue *operands, AfValue out, AfValue dtype,
                      AfType *types)
{
    AfContext *cx = in->cx;
    uint32_t n = af_ufuncs[u].operands;
    bool has_dtype = !af_is_absent(dtype), may_be_weak = has_dtype;
    for (uint32_t i = 0; i < n; i++)
        may_be_weak |= !is_weak(in, operands[i]);
    PyObject *given = af_own(cx, PyTuple_New(n + 1)), *wanted = af_own(cx, PyTuple_New(n + 1));
    for (uint32_t i = 0; i < n; i++) {
        PyTuple_SET_ITEM(given, i, Py_NewRef(promotion_key(in, operands[i], may_be_weak)));
        PyTuple_SET_ITEM(wanted, i, Py_NewRef(Py_None));
    }
    PyTuple_SET_ITEM(given, n,
                     Py_NewRef(af_is_absent(out) ? Py_None : af_dtype_of(af_array(in, out).type.element)));
    PyTuple_SET_ITEM(wanted, n,
                     Py_NewRef(has_dtype ? af_dtype_of(af_dtype_argument(in, dtype, 0)) : Py_None));
    PyObject *method = af_own(cx, PyObject_GetAttrString(af_numpy(in, af_ufuncs[u].name), "resolve_dtypes"));
    PyObject *keywords = has_dtype ? af_own(cx, Py_BuildValue("{sO}", "signature", wanted)) : NULL;
    PyObject *resolved = PyObject_VectorcallDict(method, &given, 1, keywords);
    if (!resolved) {
        PyErr_Clear();
        af_raises(in, AF_TYPE_ERROR, "a ufunc that does not take these types");
    }
    af_own(cx, resolved);
    for (uint32_t i = 0; i < n; i++)
        types[i] = operand_element(in, PyTuple_GET_ITEM(resolved, i));
    return native_element(in, PyTuple_GET_ITEM(resolved, n));
}

AfType af_element_for(AfInfer *in, AfUfunc u, AfValue x, AfValue y)
{
    AfType types[2];
    return resolve(in, u, (AfValue[]){x, y}, af_absent(in), af_absent(in), types);
}

/* NumPy compares an integer with one of Python's ints by value, even one that is out of its range. */
static void widen_comparison(AfInfer *in, const AfValue *operands, AfType *types)
{
    for (int i = 0; i < 2; i++) {
        if (is_weak(in, operands[i]) && af_is_integer(types[i]) &&
            !af_equals(af_fits(&in->b, af_number_in(in, operands[i]), types[i]), true)) {
            types[!i] = types[!i] == AF_U64 ? AF_U64 : AF_I64;
            types[i] = AF_I64;
        }
    }
}

static void check_exponent(AfInfer *in, AfValue exponent)
{
    AfValue is_negative = af_operate(in, AF_PY_LT, exponent, af_int(in, af_i64(&in->b, 0))),
            absent = af_absent(in);
    if (af_is_sort(is_negative, AF_SORT_ARRAY))
        is_negative = af_reduce_truth(in, AF_OR, (AfValue[]){is_negative, absent, absent, absent});
    af_check_not(in, af_truth(in, is_negative), AF_VALUE_ERROR, "a negative power of an integer");
}

/* The operand as the ufunc takes it, or NULL for an array, whose elements are converted in the kernel. */
static AfNode *scalar_operand(AfInfer *in, AfValue v, AfType type)
{
    v = af_scalar_if_0d(in, v);
    if (af_is_sort(v, AF_SORT_ARRAY))
        return NULL;
    AfElement e = {in, "cast", .is_scalar = true};
    return is_weak(in, v) ? af_as_element(in, v, type) : af_cast_element(&e, af_number_in(in, v), type);
}

/* Errors count only where the ufunc applies, and elsewhere the target keeps its elements. */
static AfNode *apply_only_where(AfInfer *in, AfKernel *k, AfValue where, AfValue out, AfNode *element)
{
    AfNode *applies = af_kernel_source(in, k, where);
    af_mask_errors(in->b, applies);
    return af_select(&in->b, applies, element, af_kernel_source(in, k, out));
}

static AfValue apply(AfElement e, AfUfunc u, const AfValue *operands, AfValue out, AfValue dtype)
{
    AfInfer *in = e.in;
    uint32_t n = af_ufuncs[u].operands;
    AfType types[2], result_type = resolve(in, u, operands, out, dtype, types);
    if (u >= AF_U_LESS && u <= AF_U_GREATER_EQUAL)
        widen_comparison(in, operands, types);
    if (u == AF_U_POWER && af_is_signed(types[1]))
        check_exponent(in, operands[1]);
    AfNode *x[2] = {0};
    for (uint32_t i = 0; i < n; i++)
        x[i] = scalar_operand(in, operands[i], types[i]);
    bool has_out = !af_is_absent(out);
    if (x[0] && x[n - 1] && !has_out) {
        e.is_scalar = true;
        return af_scalar(in, result_type, af_compute(&e, u, x[0], x[n - 1]));
    }

    AfShape shape = has_out ? af_broadcast_to(in, out, n, operands) : af_broadcast(in, n, operands);
    if (e.where)
        shape = af_broadcast_into(in, shape, 1, e.where);
    AfValue target = has_out ? af_stage(in, out) : af_new_result(in, result_type, &shape, n, operands);
    AfKernel k = af_open_kernel(in, &shape);
    for (uint32_t i = 0; i < n; i++)
        if (!x[i])
            x[i] = af_cast_element(&e, af_kernel_source(in, &k, operands[i]), types[i]);
    AfNode *element = af_cast_element(&e, af_compute(&e, u, x[0], x[n - 1]), target.type->element);
    af_close_kernel_into(in, &k, target,
                         e.where ? apply_only_where(in, &k, *e.where, out, element) : element);
    if (has_out)
        af_unstage(in, out, target);
    return has_out ? out : target;
}

AfValue af_apply_ufunc(AfInfer *in, AfUfunc u, const AfValue *operands, AfValue out, AfValue dtype)
{
    return apply((AfElement){in, .name = af_ufuncs[u].name}, u, operands, out, dtype);
}

/* They apply to an exponent of any class, and keep the dtype of the base. */
static void avoid_old_shortcuts(AfInfer *in, AfType base, AfValue exponent)
{
    static const double special[] = {2, -1, 0, 0.5, 1}; /* only the first for a base that is exact */
    if (af_is_sort(exponent, AF_SORT_ARRAY) && af_array(in, exponent).shape.rank)
        return;
    AfType type = element_of(in, exponent);
    if (af_is_complex(type) || (is_weak(in, exponent) && (base != AF_BOOL || type == AF_I64)))
        return;
    AfNode *y = af_cast(
        &in->b, af_number_in(in, af_is_sort(exponent, AF_SORT_ARRAY) ? af_item(in, 0, &exponent) : exponent),
        AF_F64);
    for (size_t i = 0; i < (af_is_inexact(base) ? AF_COUNT(special) : 1); i++)
        af_check(in, af_op2(&in->b, AF_NE, y, af_number(&in->b, AF_F64, special[i])), AF_EXIT_PYTHON,
                 "a power whose dtype depends on the exponent");
}

/* The ufunc that `array ** constant` stands for. */
static AfUfunc power_shortcut(AfInfer *in, AfValue base, AfValue exponent)
{
    if (af_is_sort(base, AF_SORT_ARRAY) && af_has_old_power())
        avoid_old_shortcuts(in, base.type->element, exponent);
    if (!af_is_sort(base, AF_SORT_ARRAY) || !is_weak(in, exponent))
        return AF_U_POWER;
    AfNode *y = af_number_in(in, exponent);
    bool is_whole =
        y->type == AF_I64 || (af_has_old_power() && y->type == AF_F64 && af_is_inexact(base.type->element));
    if (is_whole && af_equals(y, 2))
        return AF_U_SQUARE;
    if (y->type == AF_I64 && base.type->element == AF_BOOL)
        af_check(in, af_op2k(&in->b, AF_NE, y, 2), AF_EXIT_PYTHON,
                 "a power of bools whose dtype depends on the exponent");
    if (is_whole && af_equals(y, -1) && af_is_inexact(base.type->element))
        return AF_U_RECIPROCAL;
    return af_equals(y, 0.5) && af_is_inexact(base.type->element) ? AF_U_SQRT : AF_U_POWER;
}

/* NumPy's scalars have arithmetic of their own if one operand's type can hold the other. */
static bool is_scalar_math(AfInfer *in, AfValue x, AfValue y)
{
    if (af_is_sort(x, AF_SORT_ARRAY) || af_is_sort(y, AF_SORT_ARRAY))
        return false;
    if (is_weak(in, x) || is_weak(in, y)) {
        AfType strong = element_of(in, is_weak(in, x) ? y : x), weak = element_of(in, is_weak(in, x) ? x : y);
        return strong != AF_BOOL &&
               (weak == AF_I64 || (weak == AF_F64 ? af_is_inexact(strong) : af_is_complex(strong)));
    }
    PyArray_Descr *s = (PyArray_Descr *)af_dtype_of(element_of(in, x)),
                  *t = (PyArray_Descr *)af_dtype_of(element_of(in, y));
    bool is_bools = af_form(in, x) == AF_BOOL || (s == t && s->type_num == NPY_BOOL);
    return !is_bools && (PyArray_CanCastSafely(s->type_num, t->type_num) ||
                         PyArray_CanCastSafely(t->type_num, s->type_num));
}

static AfElement operator_named(AfInfer *in, const char *name, AfValue x, AfValue y)
{
    bool is_operator = is_scalar_math(in, x, y);
    return (AfElement){in, is_operator ? af_format(in->cx, "scalar %s", name) : name,
                       .is_operator = is_operator};
}

AfValue af_numpy_operator(AfInfer *in, AfUfunc u, AfValue x, AfValue y, AfValue out)
{
    if (u == AF_U_POWER)
        u = power_shortcut(in, x, y);
    AfElement e = operator_named(in, af_ufuncs[u].name, x, y);
    if (u == AF_U_POWER && af_is_sort(x, AF_SORT_ARRAY) && af_is_inexact(x.type->element) && is_weak(in, y))
        e.weak_exponent = af_number_in(in, y);
    return apply(e, u, (AfValue[]){x, y}, out, af_absent(in));
}

bool af_fall_back_on_ufunc(AfInfer *in, AfPrim prim, AfValue x, AfValue y)
{
    bool in_place = prim >= AF_PY_IADD && prim <= AF_PY_IXOR;
    prim = in_place ? AF_PY_ADD + (prim - AF_PY_IADD) : prim;
    if (prim == AF_PY_MATMUL || (!af_is_sort(x, AF_SORT_ARRAY) && !af_is_sort(y, AF_SORT_ARRAY)))
        return false;
    AfUfunc u = prim == AF_PY_POW ? power_shortcut(in, x, y) : af_ufunc_of(prim);
    AfValue operands[] = {x, y, x};
    uint32_t n = af_ufuncs[u].operands;
    operands[n] = x;
    AfArguments args = {n + (in_place && af_is_sort(x, AF_SORT_ARRAY)), .at = operands};
    return af_call_overload(in, af_numpy(in, af_ufuncs[u].name), args);
}

AfValue af_numpy_divmod(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfElement e = operator_named(in, "divmod", args[0], args[1]);
    AfValue absent = af_absent(in), whole = apply(e, AF_U_FLOOR_DIVIDE, args, absent, absent);
    return af_compound(in, AF_SORT_TUPLE, AF_VALUES(whole, apply(e, AF_U_REMAINDER, args, absent, absent)));
}

static AfValue apply_to_scalars(AfInfer *in, int u, const AfValue *args)
{
    return af_apply_ufunc(in, u, args, af_absent(in), af_absent(in));
}

/* (operands..., out, dtype, where) */
AfValue af_ufunc(AfInfer *in, int u, const AfValue *args)
{
    uint32_t n = af_ufuncs[u].operands;
    AfValue out =
        args[n].type->nitems == 1 && af_is_sort(args[n], AF_SORT_TUPLE) ? af_items(in, args[n])[0] : args[n];
    AfValue operands[] = {af_as_numeric(in, args[0]), args[n - 1]}, where = af_as_numeric(in, args[n + 2]);
    operands[1] = n == 2 ? af_as_numeric(in, operands[1]) : operands[0];
    AfElement e = {in, .name = af_ufuncs[u].name};
    if (af_is_sort(where, AF_SORT_ARRAY) && where.type->element == AF_BOOL && !af_is_absent(out))
        e.where = &where;
    else if (!af_is_unbound(where) &&
             (where.type->forms != 1u << AF_FORM_BOOL || !af_equals(where.leaves[0], true)))
        af_decline(in, "this use of `where`");
    if (af_is_sort(operands[0], AF_SORT_SCALAR) && af_is_sort(operands[1], AF_SORT_SCALAR) &&
        af_is_absent(out) && af_is_absent(args[n + 1]))
        return af_distribute(in, apply_to_scalars, u, n, operands);
    return apply(e, u, operands, out, args[n + 1]);
}

AfUfunc af_ufunc_named(AfInfer *in, AfValue ufunc)
{
    const char *name = ((PyUFuncObject *)ufunc.type->object)->name;
    for (AfUfunc u = 0; u < AF_NUFUNCS; u++)
        if (!strcmp(af_ufuncs[u].name, name) && af_numpy(in, name) == ufunc.type->object)
            return u;
    af_decline(in, "this method of %s", name);
}

AfValue af_where(AfInfer *in, int Py_UNUSED(datum), const AfValue *given)
{
    AfValue args[3];
    for (int i = 0; i < 3; i++)
        args[i] = af_as_numeric(in, given[i]);
    PyObject *samples[2];
    for (int i = 0; i < 2; i++) {
        samples[i] = promotion_key(in, args[i + 1], true);
        if (PyType_Check(samples[i]))
            samples[i] = af_own(in->cx, PyObject_CallNoArgs(samples[i]));
    }
    AfType type = native_element(
        in, af_own(in->cx, PyObject_Vectorcall(af_numpy(in, "result_type"), samples, 2, NULL)));
    AfType types[] = {AF_BOOL, type, type};
    /* NumPy's versions differ in how they round a large int here. */
    for (int i = 1; i < 3; i++)
        if (af_is_inexact(type) && af_forms(args[i]) == 1u << AF_FORM_INT)
            af_check(in, af_fits_double(&in->b, af_number_in(in, args[i])), AF_BIG_INT, "an int above 2**53");
    AfNode *x[3];
    for (int i = 0; i < 3; i++)
        x[i] = scalar_operand(in, args[i], types[i]);
    AfShape shape = af_broadcast(in, 3, args);
    AfValue result = af_new_result(in, type, &shape, 3, args);
    AfKernel k = af_open_kernel(in, &shape);
    for (int i = 0; i < 3; i++)
        if (!x[i])
            x[i] = af_cast(&in->b, af_kernel_source(in, &k, args[i]), types[i]);
    af_close_kernel_into(in, &k, result, af_select(&in->b, x[0], x[1], x[2]));
    return result;
}
