/* views.c - an array's attributes, and the functions that give another view of its memory. */
#include "infer/rules.h"

AfValue af_tuple_of_ints(AfInfer *in, uint32_t n, AfNode *const *numbers)
{
    AfValue items[AF_MAX_RANK];
    for (uint32_t i = 0; i < n; i++)
        items[i] = af_int(in, numbers[i]);
    return af_compound(in, AF_SORT_TUPLE, n, items);
}

AfValue af_array_property(AfInfer *in, int which, const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfArray a = {0};
    if (af_is_sort(args[0], AF_SORT_SCALAR))
        a.type.element = af_number_in(in, args[0])->type;
    else
        a = af_array(in, args[0]);
    int bytes = af_types[a.type.element].bytes;
    switch (which) {
    case AF_SHAPE: return af_tuple_of_ints(in, a.shape.rank, a.shape.extents);
    case AF_STRIDES:
        if (!af_is_in_prelude(in->path.frame->scope->function))
            af_check(in, af_cast(b, af_size(in, &a.shape), AF_BOOL), AF_EXIT_PYTHON,
                     "the strides of an empty array");
        return af_tuple_of_ints(in, a.shape.rank, a.strides);
    case AF_NDIM: return af_int(in, af_i64(b, a.shape.rank));
    case AF_SIZE: return af_int(in, af_size(in, &a.shape));
    case AF_ITEMSIZE: return af_int(in, af_i64(b, bytes));
    case AF_NBYTES: return af_int(in, af_op2k(b, AF_MUL, af_size(in, &a.shape), bytes));
    default: return af_constant(in, af_dtype_of(a.type.element));
    }
}

void af_remap(AfInfer *in, AfArray *a)
{
    a->data = af_emit(&in->b, AF_REMAPPED, AF_PTR, 1, &a->data);
}

/* Axes that are dropped, or added with a stride of 0, leave the order as it is. */
AfValue af_any_view(AfInfer *in, const AfArray *from, AfArray to)
{
    bool is_subset = to.data == from->data, repeats = false;
    for (uint32_t i = 0, next = 0; i < to.shape.rank; i++) {
        repeats |= af_equals(to.strides[i], 0) && !af_equals(to.shape.extents[i], 1);
        if (af_equals(to.strides[i], 0))
            continue;
        while (next < from->shape.rank &&
               (from->strides[next] != to.strides[i] || from->shape.extents[next] != to.shape.extents[i]))
            next++;
        is_subset &= next++ < from->shape.rank;
    }
    if (!is_subset)
        af_remap(in, &to);
    if (!is_subset || (repeats && from->type.order == AF_ORDER_F))
        to.type.order = AF_ORDER_ANY;
    return af_view_of(in, &to);
}

/* (array, shape) */
AfValue af_spread(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfValue array = af_array_from(in, false, (AfValue[]){args[0], af_absent(in)});
    AfArray from = af_array(in, array), to = from;
    to.shape = af_broadcast_into(in, af_new_shape(in, args[1]), 1, &array);
    to.type.writable = false;
    uint32_t added = to.shape.rank - from.shape.rank;
    for (uint32_t axis = 0; axis < added; axis++)
        to.strides[axis] = af_i64(b, 0);
    for (uint32_t axis = 0; axis < from.shape.rank; axis++) {
        AfNode *extent = from.shape.extents[axis];
        AfNode *repeats =
            to.shape.stretches ? af_op2k(b, AF_EQ, extent, 1) : af_bool(b, af_equals(extent, 1));
        to.strides[added + axis] = af_select(b, repeats, af_i64(b, 0), from.strides[axis]);
    }
    to.shape.stretches = false;
    return af_any_view(in, &from, to);
}

static AfValue part_of_scalar(AfInfer *in, int prim, const AfValue *args)
{
    AfForm form = af_form(in, args[0]);
    AfNode *x = af_number_in(in, args[0]);
    if (form == AF_FORM_BOOL)
        return af_int(in, af_op1(&in->b, prim, af_cast(&in->b, x, AF_I64)));
    AfNode *part = af_op1(&in->b, prim, x);
    return af_scalar(in,
                     af_is_numpy_form(form) ? (AfForm)part->type
                     : form == AF_FORM_INT  ? form
                                            : AF_FORM_FLOAT,
                     part);
}

/* .real and .imag */
AfValue af_part(AfInfer *in, int prim, const AfValue *args)
{
    if (af_is_sort(args[0], AF_SORT_SCALAR))
        return af_distribute(in, part_of_scalar, prim, 1, args);
    AfArray a = af_array(in, args[0]);
    if (!af_is_complex(a.type.element)) {
        if (prim == AF_IMAG)
            af_decline(in, "the imaginary part of a real array");
        return args[0];
    }
    a.type.element = af_part_type(a.type.element);
    a.data = af_offset(&in->b, a.data, af_i64(&in->b, prim == AF_IMAG),
                       af_i64(&in->b, af_types[a.type.element].bytes));
    af_remap(in, &a);
    return af_view_of(in, &a);
}

/* The method, which unlike the ufunc returns a real array as it is. */
AfValue af_conjugate(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    if (af_is_sort(args[0], AF_SORT_ARRAY) && af_is_complex(args[0].type->element))
        return af_apply_ufunc(in, AF_U_CONJUGATE, args, af_absent(in), af_absent(in));
    if (af_is_sort(args[0], AF_SORT_ARRAY) || !af_is_complex(af_number_in(in, args[0])->type))
        return af_part(in, AF_REAL, args);
    AfNode *z = af_number_in(in, args[0]);
    return af_scalar(in, af_form(in, args[0]), af_compute(&(AfElement){.in = in}, AF_U_CONJUGATE, z, z));
}

AfValue af_permute(AfInfer *in, AfValue array, const uint32_t *axes)
{
    AfArray from = af_array(in, array), to = from;
    uint32_t rank = from.shape.rank;
    uint64_t seen = 0;
    bool keeps = true, reverses = true;
    for (uint32_t i = 0; i < rank; i++) {
        to.shape.extents[i] = from.shape.extents[axes[i]];
        to.strides[i] = from.strides[axes[i]];
        seen |= (uint64_t)1 << axes[i];
        keeps &= axes[i] == i;
        reverses &= axes[i] == rank - 1 - i;
    }
    if (seen != ((uint64_t)1 << rank) - 1)
        af_raises(in, AF_VALUE_ERROR, "a repeated axis");
    /* An array that is read-only may have strides of zero, which have no order to reverse. */
    if (!keeps && from.type.order != AF_ORDER_ANY)
        to.type.order = !reverses || !from.type.writable ? AF_ORDER_ANY
                        : from.type.order == AF_ORDER_C  ? AF_ORDER_F
                                                         : AF_ORDER_C;
    return af_view_of(in, &to);
}

/* Methods take `f(a, b)` as well as `f((a, b))`. */
static AfValue unless_spread(AfInfer *in, bool is_spread, AfValue v)
{
    return is_spread && v.type->nitems == 1 ? af_items(in, v)[0] : v;
}

/* (a, axes) */
AfValue af_transpose(AfInfer *in, int is_spread, const AfValue *args)
{
    uint32_t rank = af_array(in, args[0]).shape.rank, axes[AF_MAX_RANK] = {0};
    AfValue given = unless_spread(in, is_spread, args[1]);
    bool reverses = af_is_absent(given) || (is_spread && !args[1].type->nitems);
    if (!reverses && (!af_is_sequence(given) || given.type->nitems != rank))
        af_decline(in, "%s as the axes of a transposition", af_describe(in, given));
    for (uint32_t i = 0; i < rank; i++)
        axes[i] = reverses ? rank - 1 - i : af_axis_argument(in, af_items(in, given)[i], rank);
    return af_permute(in, args[0], axes);
}

AfValue af_swapaxes(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    uint32_t rank = af_array(in, args[0]).shape.rank, axes[AF_MAX_RANK] = {0};
    uint32_t one = af_axis_argument(in, args[1], rank), other = af_axis_argument(in, args[2], rank);
    for (uint32_t i = 0; i < rank; i++)
        axes[i] = i == one ? other : i == other ? one : i;
    return af_permute(in, args[0], axes);
}

AfValue af_expand_dims(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfArray from = af_array(in, args[0]), to = from;
    uint32_t added = af_axis_argument(in, args[1], from.shape.rank + 1);
    to.shape.rank = 0;
    for (uint32_t i = 0; i <= from.shape.rank; i++) {
        if (i == added)
            af_add_axis(in, &to, af_i64(&in->b, 1), af_i64(&in->b, 0));
        if (i < from.shape.rank)
            af_add_axis(in, &to, from.shape.extents[i], from.strides[i]);
    }
    return af_view_of(in, &to);
}

/* Another shape for a dense array. */
static AfValue reshape_dense(AfInfer *in, AfArray a, const AfShape *shape)
{
    a.shape = *shape;
    a.type.order = AF_ORDER_C;
    af_lay_out(in, &a);
    af_remap(in, &a);
    return af_view_of(in, &a);
}

/* Whether a shape differs from an array's only in axes that are known to have one element. */
static bool only_adds_axes(AfInfer *in, AfArray *a, const AfShape *shape)
{
    AfArray to = *a;
    uint32_t old = 0;
    to.shape = *shape;
    for (uint32_t axis = 0; axis <= shape->rank; axis++) {
        while (old < a->shape.rank && af_equals(a->shape.extents[old], 1))
            old++;
        if (axis == shape->rank)
            break;
        if (af_equals(shape->extents[axis], 1))
            to.strides[axis] = af_i64(&in->b, af_types[a->type.element].bytes);
        else if (old < a->shape.rank &&
                 af_op1(&in->b, AF_NATURAL, shape->extents[axis]) == a->shape.extents[old])
            to.strides[axis] = a->strides[old++];
        else
            return false;
    }
    if (old < a->shape.rank)
        return false;
    *a = to;
    return true;
}

static AfValue copy_in_shape(AfInfer *in, const AfArray *a, const AfShape *shape)
{
    AfValue source = af_view_of(in, a),
            copy = af_new_array(in, a->type.element, &a->shape, AF_ORDER_C, false);
    af_assign(in, copy, source);
    return reshape_dense(in, af_array(in, copy), shape);
}

/* The first guess is that an array in C order is dense, and that another one has to be copied. */
static AfValue reshape_strided(AfInfer *in, AfArray a, const AfShape *shape)
{
    AfBuilder *b = &in->b;
    AfNode *is_dense = af_is_dense(in, &a);
    if (af_equals(is_dense, true) || (a.type.order == AF_ORDER_C && af_may_guess(in))) {
        af_check(in, is_dense, AF_EXIT_GUESS, "an array that is not contiguous");
        return reshape_dense(in, a, shape);
    }
    AfNode *words[1 + AF_MAX_RANK] = {af_i64(b, shape->rank)};
    memcpy(words + 1, shape->extents, shape->rank * sizeof(AfNode *));
    AfNode *old = af_bundle(b, AF_VIEW, &a), *new = af_emit(b, AF_PACK, AF_BUNDLE, 1 + shape->rank, words);
    AfNode *has_view =
        af_cast(b, af_emit(b, AF_RESHAPED_STRIDE, AF_I64, AF_NODES(old, new, words[0])), AF_BOOL);
    if (af_may_guess(in) && a.type.writable) {
        af_check_not(in, has_view, AF_EXIT_GUESS, "a shape that needs no copy");
        return copy_in_shape(in, &a, shape);
    }
    AfArray view = a;
    view.shape = *shape;
    view.type.order = a.type.order == AF_ORDER_C ? AF_ORDER_C : AF_ORDER_ANY;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        view.strides[axis] = af_emit(b, AF_RESHAPED_STRIDE, AF_I64, AF_NODES(old, new, af_i64(b, axis)));
    af_remap(in, &view);
    if (!a.type.writable) {
        af_check(in, has_view, AF_EXIT_PYTHON, "a copy of a read-only array in another shape");
        return af_view_of(in, &view);
    }
    /* If the view is taken, nothing is copied. */
    a.shape.extents[0] = af_select(b, has_view, af_i64(b, 0), a.shape.extents[0]);
    return af_merge(in, has_view, af_view_of(in, &view), copy_in_shape(in, &a, shape));
}

/* (a, shape) */
AfValue af_reshape(AfInfer *in, int is_spread, const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfArray a = af_array(in, args[0]);
    if (is_spread && !args[1].type->nitems)
        af_raises(in, AF_TYPE_ERROR, "reshape() without a shape");
    AfShape shape = af_shape_argument(in, unless_spread(in, is_spread, args[1]));
    AfNode *size = af_size(in, &a.shape), *known = af_i64(b, 1), **open = NULL;
    for (AfNode **extent = shape.extents; extent < shape.extents + shape.rank; extent++) {
        if (af_equals(*extent, -1) && !open) {
            open = extent;
        } else {
            af_check_not(in, af_op2k(b, AF_LT, *extent, 0), AF_EXIT_PYTHON, "a negative extent");
            known = af_size_product(b, known, *extent);
        }
    }
    if (open) {
        af_check(in, af_cast(b, known, AF_BOOL), AF_VALUE_ERROR, "a shape of another size");
        *open = af_op2(b, AF_FLOORDIV, size, known);
        known = af_op2(b, AF_MUL, known, *open);
    }
    af_check(in, af_op2(b, AF_EQ, known, size), AF_VALUE_ERROR, "a shape of another size");
    if (only_adds_axes(in, &a, &shape))
        return af_view_of(in, &a);
    if (a.shape.rank > 1 || shape.rank < 1)
        return reshape_strided(in, a, &shape);
    af_remap(in, &a);
    /* One axis can be cut up whatever its stride. */
    AfNode *stride = a.shape.rank ? a.strides[0] : af_i64(b, af_types[a.type.element].bytes);
    a.shape = shape;
    for (uint32_t axis = shape.rank; axis--; stride = af_op2(b, AF_MUL, stride, shape.extents[axis]))
        a.strides[axis] = stride;
    return af_view_of(in, &a);
}

AfValue af_flatten(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfArray a = af_array(in, args[0]);
    AfValue flat = af_new_array(in, a.type.element, &(AfShape){1, .extents = {af_size(in, &a.shape)}},
                                AF_ORDER_C, false);
    af_assign(in, reshape_dense(in, af_array(in, flat), &a.shape), args[0]);
    return flat;
}

/* A view if the array is dense, and otherwise a copy. */
AfValue af_ravel(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfArray a = af_array(in, args[0]);
    AfNode *is_dense = af_is_dense(in, &a);
    AfValue view = reshape_dense(in, a, &(AfShape){1, .extents = {af_size(in, &a.shape)}});
    if (af_equals(is_dense, true) || (a.type.order == AF_ORDER_C && af_may_guess(in))) {
        af_check(in, is_dense, AF_EXIT_GUESS, "an array that is not contiguous");
        return view;
    }
    /* If the view is taken, nothing is copied. */
    a.shape.extents[0] = af_select(&in->b, is_dense, af_i64(&in->b, 0), a.shape.extents[0]);
    AfValue source = af_view_of(in, &a);
    return af_merge(in, is_dense, view, af_flatten(in, 0, &source));
}
