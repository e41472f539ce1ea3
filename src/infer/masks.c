/* masks.c - indexing with arrays of bools, where that needs no indices, and finding the indices. */
#include "infer/rules.h"

void af_check_mask(AfInfer *in, const AfArray *a, uint32_t axis, AfValue mask)
{
    AfShape shape = af_array(in, mask).shape;
    for (uint32_t i = 0; i < shape.rank; i++)
        af_check(in, af_op2(&in->b, AF_EQ, shape.extents[i], a->shape.extents[axis + i]), AF_INDEX_ERROR,
                 "a mask of another shape");
}

static AfNode *count_true(AfInfer *in, AfValue mask)
{
    AfValue absent = af_absent(in);
    AfValue count = af_reduce(in, AF_ADD, (AfValue[]){mask, absent, absent, absent, absent});
    return af_op1(&in->b, AF_NATURAL, count.leaves[0]);
}

/* The target of a map over a mask's shape that fills a new array. */
static AfNode *packed_target(AfInfer *in, AfValue array, const AfShape *shape)
{
    AfArray table = af_array(in, array), points = table;
    points.shape = *shape;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        points.strides[axis] = af_i64(&in->b, 0);
    AfNode *view = af_bundle(&in->b, AF_VIEW, &points);
    return af_emit(&in->b, AF_PACKED, AF_BUNDLE, AF_NODES(view, af_bundle(&in->b, AF_VIEW, &table)));
}

/* Packs an array's elements, or without one the indices along an axis. */
static AfValue pack(AfInfer *in, AfValue mask, AfNode *count, const AfValue *array, uint32_t axis)
{
    AfShape shape = af_array(in, mask).shape;
    AfValue result = af_new_array(in, array ? array->type->element : AF_I64,
                                  &(AfShape){1, .extents = {count}}, AF_ORDER_C, false);
    AfNode *target = packed_target(in, result, &shape);
    AfKernel k = af_open_kernel(in, &shape);
    AfNode *keeps = af_kernel_source(in, &k, mask);
    AfNode *x = array ? af_kernel_source(in, &k, *array) : af_kernel_index(in, &k, &shape, axis);
    af_close_kernel(in, &k, target, AF_NODES(x, keeps));
    return result;
}

AfValue af_compress(AfInfer *in, AfValue array, AfValue mask)
{
    return pack(in, mask, count_true(in, mask), &array, 0);
}

void af_find_nonzero(AfInfer *in, AfValue mask, AfValue indices[])
{
    AfNode *count = count_true(in, mask);
    for (uint32_t axis = 0; axis < mask.type->rank; axis++)
        indices[axis] = pack(in, mask, count, NULL, axis);
}

/* Of several axes, NumPy's indices are the columns of one array. */
AfValue af_nonzero(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfValue mask = af_as_numeric(in, args[0]), indices[AF_MAX_RANK];
    uint32_t rank = af_array(in, mask).shape.rank;
    if (!rank)
        af_decline(in, "nonzero() of an array of no axes");
    mask = af_array_from(in, false, (AfValue[]){mask, af_constant(in, af_dtype_of(AF_BOOL))});
    af_find_nonzero(in, mask, indices);
    if (rank == 1)
        return af_compound(in, AF_SORT_TUPLE, 1, indices);
    AfShape shape = {2, {af_length(in, indices[0]), af_i64(b, rank)}, false};
    AfValue columns = af_permute(in, af_new_array(in, AF_I64, &shape, AF_ORDER_C, false), (uint32_t[]){1, 0});
    for (uint32_t axis = 0; axis < rank; axis++) {
        AfValue column = af_row(in, columns, af_i64(b, axis));
        af_assign(in, column, indices[axis]);
        indices[axis] = column;
    }
    return af_compound(in, AF_SORT_TUPLE, rank, indices);
}

/* a[mask] = values, with one value for each element that is selected. */
static void unpack(AfInfer *in, const AfArray *a, AfValue mask, AfValue values)
{
    AfBuilder *b = &in->b;
    AfValue dtype = af_constant(in, af_dtype_of(a->type.element));
    AfArray table = af_array(in, values);
    af_check(in, af_op2(b, AF_EQ, table.shape.extents[0], count_true(in, mask)), AF_EXIT_GUESS,
             "one value for all");
    bool is_ready = table.type.element == a->type.element && af_is_unseen(in, table.owner) &&
                    table.owner != a->owner && af_equals(table.strides[0], af_types[a->type.element].bytes);
    if (!is_ready)
        table = af_array(in, af_array_from(in, true, (AfValue[]){values, dtype}));
    af_stop_at_notes(in);
    AfNode *view = af_bundle(b, AF_VIEW, a);
    AfNode *target = af_emit(b, AF_UNPACKED, AF_BUNDLE, AF_NODES(view, af_bundle(b, AF_VIEW, &table)));
    af_will_change_array(in, a);
    AfKernel k = af_open_kernel(in, &a->shape);
    af_close_kernel(in, &k, target, AF_NODES(af_kernel_source(in, &k, mask)));
}

/* a[..., mask, ...] = number */
static void overwrite(AfInfer *in, const AfSelection *s, AfValue number)
{
    AfBuilder *b = &in->b;
    AfArray mask = af_array(in, s->arrays[0].key), target = s->rest;
    target.shape.rank = 0;
    for (uint32_t axis = 0; axis <= s->rest.shape.rank; axis++) {
        for (uint32_t k = s->arrays[0].axis; axis == s->place && k < s->arrays[0].axis + mask.shape.rank; k++)
            af_add_axis(in, &target, s->whole.shape.extents[k], s->whole.strides[k]);
        if (axis < s->rest.shape.rank)
            af_add_axis(in, &target, s->rest.shape.extents[axis], s->rest.strides[axis]);
    }
    for (uint32_t axis = s->place; axis < s->rest.shape.rank; axis++)
        af_add_axis(in, &mask, af_i64(b, 1), af_i64(b, 0));
    AfValue view = af_view_of(in, &target), spread = af_view_of(in, &mask);
    AfNode *x = af_as_element(in, number, target.type.element);
    af_stop_at_notes(in);
    AfKernel k = af_open_kernel(in, &target.shape);
    AfNode *is_chosen = af_kernel_source(in, &k, spread);
    af_close_kernel_into(in, &k, view, af_select(b, is_chosen, x, af_kernel_source(in, &k, view)));
}

bool af_assign_masked(AfInfer *in, const AfSelection *s, AfValue value)
{
    AfValue mask = s->arrays[0].key;
    if (s->n != 1 || mask.type->element != AF_BOOL)
        return false;
    af_check_mask(in, &s->whole, s->arrays[0].axis, mask);
    bool is_whole = mask.type->rank == s->whole.shape.rank && !s->rest.shape.rank;
    if (is_whole && value.type->rank > 1)
        af_raises(in, AF_TYPE_ERROR, "values of several axes for a mask");
    if (af_is_sort(value, AF_SORT_SCALAR))
        overwrite(in, s, value);
    else if (is_whole && af_is_sort(value, AF_SORT_ARRAY) && value.type->rank && af_may_guess(in))
        unpack(in, &s->whole, mask, value);
    else
        return false;
    return true;
}
