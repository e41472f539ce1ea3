/* primitives.c - the array operations that the prelude has beside NumPy's. See anfora/prelude/primitives.py.
 */
#include "infer/rules.h"

/* (a, shape, strides, offset, writable) */
AfValue af_restride(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfArray from = af_array(in, args[0]), to = from;
    AfShape strides = af_shape_argument(in, args[2]);
    to.shape = af_shape_argument(in, args[1]);
    to.data = af_offset(b, to.data, af_as_index(in, args[3]), af_i64(b, 1));
    to.type.writable &= af_known(in, af_truth(in, args[4]), "`writable`") != 0;
    memcpy(to.strides, strides.extents, sizeof to.strides);
    return af_any_view(in, &from, to);
}

/* (operands) */
AfValue af_common_shape(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfShape shape = af_broadcast(in, args[0].type->nitems, af_items(in, args[0]));
    return af_tuple_of_ints(in, shape.rank, shape.extents);
}

/* (shape, dtype, operands) */
AfValue af_result_for(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfShape shape = af_shape_argument(in, args[0]);
    shape.stretches = !af_may_guess(in);
    return af_new_result(in, af_dtype_argument(in, args[1], AF_F64), &shape, args[2].type->nitems,
                         af_items(in, args[2]));
}

AfValue af_order_of(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    static const char *const names[] = {[AF_ORDER_C] = "C", [AF_ORDER_F] = "F", [AF_ORDER_ANY] = "K"};
    const char *name = names[af_array(in, args[0]).type.order];
    return af_constant(in, af_own(in->cx, PyUnicode_InternFromString(name)));
}

AfValue af_is_contiguous(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfArray a = af_array(in, args[0]);
    return af_scalar(in, AF_FORM_BOOL, af_is_dense(in, &a));
}

static AfNode *read_piece(AfInfer *in, const AfArray *piece, AfNode *address, AfNode *is_here, AfType type)
{
    AfNode *x = af_emit(&in->b, AF_LOAD_IF, piece->type.element, AF_NODES(piece->owner, address, is_here));
    return af_cast_element(&(AfElement){in, .name = "cast"}, x, type);
}

/* (target, pieces, axis). Each piece is placed in the target's space, and read only where it lies. Among
 * slices of one array, as in a roll, it is the address that is chosen. */
AfValue af_join_arrays(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfArray target = af_array(in, args[0]);
    uint32_t n = args[1].type->nitems, axis = af_axis_argument(in, args[2], target.shape.rank);
    AfValue *given = af_items(in, args[1]);
    AfArray *pieces = AF_NEW(in->cx, AfArray, 2 * n), *placed = pieces + n;
    AfNode **starts = AF_NEW(in->cx, AfNode *, n + 1);
    starts[0] = af_i64(b, 0);
    for (uint32_t i = 0; i < n; i++) {
        placed[i] = pieces[i] = af_array(in, given[i]);
        placed[i].shape = target.shape;
        placed[i].data = af_offset(b, placed[i].data, af_op1(b, AF_NEG, starts[i]), placed[i].strides[axis]);
        starts[i + 1] = af_op2(b, AF_ADD, starts[i], pieces[i].shape.extents[axis]);
    }
    bool are_alike = n > 1;
    for (uint32_t i = 1; i < n; i++)
        are_alike &= pieces[i].owner == pieces->owner && pieces[i].type.element == pieces->type.element &&
                     !memcmp(pieces[i].strides, pieces->strides, target.shape.rank * sizeof(AfNode *));
    AfKernel k = af_open_kernel(in, &target.shape);
    AfNode *at = af_kernel_index(in, &k, &target.shape, axis), *element = NULL, *has_begun = af_bool(b, true);
    for (uint32_t i = 0; i < n; i++) {
        AfNode *has_ended = i + 1 < n ? af_op2(b, AF_LE, starts[i + 1], at) : af_bool(b, false);
        AfNode *is_here = af_op2(b, AF_AND, has_begun, af_op1(b, AF_NOT, has_ended));
        AfNode *address = af_kernel_addresses(in, &k, &placed[i], &pieces[i]);
        AfNode *x = are_alike ? address : read_piece(in, &pieces[i], address, is_here, target.type.element);
        element = element ? af_select(b, has_begun, x, element) : x;
        has_begun = has_ended;
    }
    if (are_alike)
        element = read_piece(in, pieces, element, af_bool(b, true), target.type.element);
    af_close_kernel_into(in, &k, args[0], element);
    return args[0];
}

/* The order in which NumPy sorts, with NaNs last. */
static AfNode *sorts_before(AfBuilder *b, AfNode *x, AfNode *y)
{
    AfNode *is_less = af_op2(b, AF_LT, x, y);
    if (!af_is_float(x->type))
        return is_less;
    return af_op2(b, AF_OR, is_less, af_op2(b, AF_AND, af_op1(b, AF_ISNAN, y), af_op2(b, AF_EQ, x, x)));
}

/* (sorted, keys, right). Every key takes the same number of steps, so they go side by side. */
AfValue af_search(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfArray table = af_array(in, args[0]), points = table;
    AfType element = table.type.element;
    if (af_is_complex(element) || element == AF_BOOL || args[1].type->element != element)
        af_decline(in, "a search among elements of this type");
    bool is_right = af_known(in, af_truth(in, args[2]), "`side`");
    points.shape = af_array(in, args[1]).shape;
    for (uint32_t axis = 0; axis < points.shape.rank; axis++)
        points.strides[axis] = af_i64(b, 0);
    AfNode *length = table.shape.extents[0],
           *steps = af_op2(b, AF_SUB, af_i64(b, 64), af_op1(b, AF_LEADING_ZEROS, length));
    AfValue result = af_new_array(in, AF_I64, &points.shape, AF_ORDER_C, false);

    AfKernel k = af_open_kernel(in, &points.shape);
    AfNode *key = af_kernel_source(in, &k, args[1]), *first = af_kernel_addresses(in, &k, &points, &table);
    AfNode *passed = af_i64(b, 0);
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 1), af_op2k(b, AF_ADD, steps, 1), 1, &passed);
    AfNode *tried =
        af_op2(b, AF_ADD, passed, af_op2(b, AF_SHL, af_i64(b, 1), af_op2(b, AF_SUB, steps, loop.index)));
    AfNode *exists = af_op2(b, AF_LE, tried, length);
    AfNode *x = af_emit(
        b, AF_LOAD_IF, element,
        AF_NODES(table.owner, af_offset(b, first, af_op2k(b, AF_SUB, tried, 1), table.strides[0]), exists));
    AfNode *passes = is_right ? af_op1(b, AF_NOT, sorts_before(b, key, x)) : sorts_before(b, x, key);
    passed = af_select(b, af_op2(b, AF_AND, exists, passes), tried, passed);
    af_close_loop(b, &loop);
    af_close_kernel_into(in, &k, result, passed);
    return result;
}
