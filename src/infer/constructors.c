/* constructors.c - NumPy's functions that make arrays. */
#include "infer/numpy_api.h"
#include "infer/rules.h"

/* An `order` argument. AF_ORDER_ANY stands for 'K'. */
static AfOrder order_argument(AfInfer *in, AfValue order, AfOrder otherwise, bool may_keep)
{
    const char *text = af_text_of(af_known_text(in, order));
    if (af_is_absent(order))
        return otherwise;
    if (text && (!strcmp(text, "C") || !strcmp(text, "F")))
        return *text == 'C' ? AF_ORDER_C : AF_ORDER_F;
    if (!text || strcmp(text, "K") != 0 || !may_keep)
        af_decline(in, "this memory order");
    return AF_ORDER_ANY;
}

AfShape af_new_shape(AfInfer *in, AfValue argument)
{
    AfShape shape = af_shape_argument(in, argument);
    for (uint32_t i = 0; i < shape.rank; i++) {
        af_check_not(in, af_op2k(&in->b, AF_LT, shape.extents[i], 0), AF_VALUE_ERROR, "a negative extent");
        shape.extents[i] = af_op1(&in->b, AF_NATURAL, shape.extents[i]);
    }
    return shape;
}

static AfValue new_like(AfInfer *in, AfValue model, AfType element, AfOrder order, bool zeroed)
{
    AfArray a = af_array(in, model);
    if (order != AF_ORDER_ANY)
        return af_new_array(in, element, &a.shape, order, zeroed);
    AfValue result = af_new_like(in, element, model);
    result.leaves[AF_LEAF_OWNER]->in[1] = af_bool(&in->b, zeroed);
    return result;
}

static AfValue finish(AfInfer *in, AfValue array, int fill)
{
    if (fill == AF_FILL_ONES)
        af_assign(in, array, af_int(in, af_i64(&in->b, 1)));
    return array;
}

/* (shape, dtype, order) */
AfValue af_filled(AfInfer *in, int fill, const AfValue *args)
{
    AfShape shape = af_new_shape(in, args[0]);
    AfType element = af_dtype_argument(in, args[1], AF_F64);
    AfOrder order = order_argument(in, args[2], AF_ORDER_C, false);
    return finish(in, af_new_array(in, element, &shape, order, fill == AF_FILL_ZEROS), fill);
}

/* (model, dtype, order) */
AfValue af_filled_like(AfInfer *in, int fill, const AfValue *args)
{
    AfType element = af_dtype_argument(in, args[1], args[0].type->element);
    AfOrder order = order_argument(in, args[2], AF_ORDER_ANY, true);
    return finish(in, new_like(in, args[0], element, order, fill == AF_FILL_ZEROS), fill);
}

/* The dtype that np.array() gives a value. */
static AfType natural_element(AfInfer *in, AfValue v)
{
    if (af_is_sort(v, AF_SORT_ARRAY))
        return v.type->element;
    if (!af_is_sequence(v))
        return af_number_in(in, v)->type;
    AfValue *items = af_items(in, v);
    AfType element = v.type->nitems ? natural_element(in, items[0]) : AF_F64;
    for (uint32_t i = 1; i < v.type->nitems; i++) {
        PyArray_Descr *next = (PyArray_Descr *)af_dtype_of(natural_element(in, items[i]));
        element = af_element_of(
            af_own(in->cx, (PyObject *)PyArray_PromoteTypes((PyArray_Descr *)af_dtype_of(element), next)));
    }
    return element;
}

/* (shape, value, dtype, order) */
AfValue af_full(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfValue dtype =
        af_is_absent(args[2]) ? af_constant(in, af_dtype_of(natural_element(in, args[1]))) : args[2];
    AfValue result = af_filled(in, AF_FILL_EMPTY, (AfValue[]){args[0], dtype, args[3]});
    af_assign(in, result, args[1]);
    return result;
}

/* (model, value, dtype, order) */
AfValue af_full_like(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfValue result = af_filled_like(in, AF_FILL_EMPTY, (AfValue[]){args[0], args[2], args[3]});
    af_assign(in, result, args[1]);
    return result;
}

AfValue af_fill(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    if (!af_is_sort(args[1], AF_SORT_SCALAR))
        af_decline(in, "filling with %s", af_describe(in, args[1]));
    af_assign(in, args[0], args[1]);
    return af_none(in);
}

/* (a, order) */
AfValue af_copy_of(AfInfer *in, int order, const AfValue *args)
{
    AfValue copy =
        new_like(in, args[0], args[0].type->element, order_argument(in, args[1], order, true), false);
    af_assign(in, copy, args[0]);
    return copy;
}

/* Stores nested sequences of scalars, which have to be as long as the array's axes from `axis` on. */
static void store_nested(AfInfer *in, const AfArray *a, uint32_t axis, AfNode *data, AfValue v)
{
    if (axis == a->shape.rank) {
        af_emit(&in->b, AF_STORE, AF_VOID, AF_NODES(a->owner, data, af_as_element(in, v, a->type.element)));
        return;
    }
    if (!af_is_sequence(v) || !af_equals(a->shape.extents[axis], v.type->nitems))
        af_decline(in, "an array made of sequences of different lengths");
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        store_nested(in, a, axis + 1, af_offset(&in->b, data, af_i64(&in->b, i), a->strides[axis]), items[i]);
}

/* (object, dtype) */
AfValue af_array_from(AfInfer *in, int copies, const AfValue *args)
{
    AfType element = af_is_absent(args[1]) ? natural_element(in, args[0]) : af_dtype_argument(in, args[1], 0);
    if (af_is_sort(args[0], AF_SORT_ARRAY)) {
        AfValue copy = af_scalar(in, AF_FORM_BOOL, af_bool(&in->b, copies));
        return af_astype(in, 0, (AfValue[]){args[0], af_constant(in, af_dtype_of(element)), copy});
    }
    AfArray a = {0};
    for (AfValue v = args[0]; af_is_sequence(v); v = v.type->nitems ? af_items(in, v)[0] : af_none(in))
        af_add_axis(in, &a, af_i64(&in->b, v.type->nitems), NULL);
    AfValue result = af_new_array(in, element, &a.shape, AF_ORDER_C, false);
    a = af_array(in, result);
    store_nested(in, &a, 0, a.data, args[0]);
    return result;
}

static AfNode *float_range_length(AfInfer *in, AfNode *const bounds[3])
{
    AfBuilder *b = &in->b;
    AfNode *span = af_op2(b, AF_SUB, bounds[1], bounds[0]), *steps = af_op2(b, AF_DIV, span, bounds[2]);
    AfNode *is_ordinary = af_op2(b, AF_EQ, af_op2k(b, AF_EQ, steps, 0), af_op2k(b, AF_EQ, span, 0));
    af_check(in, is_ordinary, AF_EXIT_PYTHON, "a step that is vast beside its range");
    return af_op2k(b, AF_MAX, af_truncate(in, af_op1(b, AF_CEIL, steps)), 0);
}

/* NumPy subtracts ints exactly, but divides in floats. */
static void check_fits_double(AfInfer *in, AfNode *integer)
{
    af_check(in, af_fits_double(&in->b, integer), AF_BIG_INT, "arange() with ints above 2**53");
}

/* (start, stop, step, dtype) */
AfValue af_arange(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    bool has_start = !af_is_absent(args[1]), is_float = false;
    AfValue given[] = {has_start ? args[0] : af_int(in, af_i64(b, 0)), args[has_start],
                       af_is_absent(args[2]) ? af_int(in, af_i64(b, 1)) : args[2]};
    for (int i = 0; i < 3; i++) {
        AfType type = af_number_in(in, given[i])->type;
        if (type != AF_F64 && type != AF_I64 && (i != 1 || has_start || !af_is_signed(type)))
            af_decline(in, "arange() with a bound of type %s", af_types[type].name);
        is_float |= type == AF_F64;
    }
    AfType element = af_dtype_argument(in, args[3], is_float ? AF_F64 : AF_I64);
    if (element == AF_BOOL || element == AF_F16 || af_is_complex(element))
        af_decline(in, "arange() of type %s", af_types[element].name);
    AfNode *bounds[3];
    for (int i = 0; i < 3; i++) {
        given[i] = af_item(in, 0, &given[i]);
        bounds[i] = af_number_in(in, given[i]);
        if (is_float && bounds[i]->type == AF_I64) {
            check_fits_double(in, bounds[i]);
            bounds[i] = af_cast(b, bounds[i], AF_F64);
        }
    }
    if (!is_float)
        check_fits_double(in, af_op2(b, AF_SUB, bounds[1], bounds[0]));
    af_check(in, af_cast(b, bounds[2], AF_BOOL), AF_ZERO_DIVISION_ERROR, "a step of zero");
    AfShape shape = {.rank = 1};
    shape.extents[0] =
        is_float ? float_range_length(in, bounds) : af_range_length(in, bounds[0], bounds[1], bounds[2]);

    /* NumPy stores two elements, and goes on by their difference. */
    AfNode *first = af_as_element(in, given[0], element);
    AfNode *second = af_as_element(in, af_operate(in, AF_PY_ADD, given[0], given[2]), element);
    AfValue result = af_new_array(in, element, &shape, AF_ORDER_C, false);
    AfKernel k = af_open_kernel(in, &shape);
    AfNode *i = af_kernel_index(in, &k, &shape, 0), *delta = af_op2(b, AF_SUB, second, first);
    AfNode *item = af_op2(b, AF_ADD, first, af_op2(b, AF_MUL, af_cast(b, i, element), delta));
    if (af_is_float(element))
        item =
            af_select(b, af_op2k(b, AF_LE, i, 1), af_select(b, af_op2k(b, AF_EQ, i, 0), first, second), item);
    af_close_kernel_into(in, &k, result, item);
    return result;
}

/* (start, stop, num, endpoint) */
AfValue af_linspace(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    for (int i = 0; i < 2; i++) {
        AfType type = af_number_in(in, args[i])->type;
        if (af_is_inexact(type) && type != AF_F64)
            af_decline(in, "linspace() of what is not float64");
    }
    AfNode *start = af_as_double(in, args[0]), *stop = af_as_double(in, args[1]);
    AfNode *count = af_is_unbound(args[2]) ? af_i64(b, 50) : af_as_index(in, args[2]);
    AfNode *ends = af_is_unbound(args[3]) ? af_bool(b, true) : af_truth(in, args[3]);
    AfShape shape = af_new_shape(in, af_int(in, count));
    AfNode *gaps = af_op2k(b, AF_MAX, af_op2(b, AF_SUB, count, af_cast(b, ends, AF_I64)), 1);
    AfNode *span = af_op2(b, AF_SUB, stop, start), *step = af_op2(b, AF_DIV, span, af_cast(b, gaps, AF_F64));
    AfNode *is_ordinary = af_op2(b, AF_EQ, af_op2k(b, AF_EQ, step, 0), af_op2k(b, AF_EQ, span, 0));
    af_check(in, af_op2(b, AF_AND, is_ordinary, af_op1(b, AF_ISFINITE, span)), AF_EXIT_PYTHON,
             "extreme bounds");

    AfValue result = af_new_array(in, AF_F64, &shape, AF_ORDER_C, false);
    AfKernel k = af_open_kernel(in, &shape);
    AfNode *i = af_kernel_index(in, &k, &shape, 0);
    AfNode *item = af_op2(b, AF_ADD, af_op2(b, AF_MUL, af_cast(b, i, AF_F64), step), start);
    af_close_kernel_into(in, &k, result, af_select(b, af_op2(b, AF_EQ, i, gaps), stop, item));
    return result;
}

/* (rows, columns, k, dtype), or for identity (rows, dtype) */
AfValue af_eye(AfInfer *in, int is_identity, const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfValue columns = is_identity || af_is_absent(args[1]) ? args[0] : args[1];
    AfNode *diagonal = is_identity || af_is_unbound(args[2]) ? af_i64(b, 0) : af_as_index(in, args[2]);
    AfShape shape = af_new_shape(in, af_compound(in, AF_SORT_TUPLE, AF_VALUES(args[0], columns)));
    AfType element = af_dtype_argument(in, args[is_identity ? 1 : 3], AF_F64);
    AfValue result = af_new_array(in, element, &shape, AF_ORDER_C, false);
    AfKernel k = af_open_kernel(in, &shape);
    AfNode *row = af_kernel_index(in, &k, &shape, 0), *column = af_kernel_index(in, &k, &shape, 1);
    af_close_kernel_into(in, &k, result,
                         af_cast(b, af_op2(b, AF_EQ, af_op2(b, AF_SUB, column, row), diagonal), element));
    return result;
}
