/* arrays.c - array values: their leaves, their memory order, and new ones. */
#include "infer/rules.h"

static AfNode *item_bytes(AfInfer *in, const AfArray *a)
{
    return af_i64(&in->b, af_types[a->type.element].bytes);
}

AfArray af_array(AfInfer *in, AfValue v)
{
    if (!af_is_sort(v, AF_SORT_ARRAY))
        af_decline(in, "%s where an array is expected", af_describe(in, v));
    AfArray a = {*v.type, v.leaves[AF_LEAF_OWNER], v.leaves[AF_LEAF_DATA], .shape.rank = v.type->rank};
    for (uint32_t i = 0; i < a.shape.rank; i++) {
        a.shape.extents[i] = af_op1(&in->b, AF_NATURAL, v.leaves[AF_LEAF_EXTENTS + i]);
        a.strides[i] = v.leaves[AF_LEAF_EXTENTS + a.shape.rank + i];
    }
    return a;
}

static AfValue value_of(AfInfer *in, const AfArray *a, AfNode *identity)
{
    AfPyType type = a->type;
    type.rank = a->shape.rank;
    if (type.rank < 2)
        type.order = AF_ORDER_C;
    AfValue v = {af_intern(&in->plan->types, type),
                 AF_NEW(in->cx, AfNode *, AF_LEAF_EXTENTS + 2 * type.rank)};
    v.leaves[AF_LEAF_OWNER] = a->owner;
    v.leaves[AF_LEAF_DATA] = a->data;
    v.leaves[AF_LEAF_IDENTITY] = identity;
    for (uint32_t i = 0; i < type.rank; i++) {
        v.leaves[AF_LEAF_EXTENTS + i] = a->shape.extents[i];
        v.leaves[AF_LEAF_EXTENTS + type.rank + i] = a->strides[i];
    }
    return v;
}

AfValue af_view_of(AfInfer *in, const AfArray *a)
{
    uint64_t key = af_hash((uintptr_t)in->path.frame->scope, (uintptr_t)in->path.frame->next);
    if (!af_map_get(&in->views, key))
        af_map_add(in->cx, &in->views, key, af_i64(&in->b, in->views.n + 1));
    return value_of(in, a, af_map_get(&in->views, key));
}

void af_add_axis(AfInfer *in, AfArray *a, AfNode *extent, AfNode *stride)
{
    if (a->shape.rank == AF_MAX_RANK)
        af_decline(in, "an array of more than %d axes", AF_MAX_RANK);
    a->shape.extents[a->shape.rank] = extent;
    a->strides[a->shape.rank++] = stride;
}

AfNode *af_size(AfInfer *in, const AfShape *shape)
{
    AfNode *size = af_i64(&in->b, 1);
    for (uint32_t i = 0; i < shape->rank; i++)
        size = af_op2(&in->b, AF_MUL, size, shape->extents[i]);
    return af_op1(&in->b, AF_NATURAL, size);
}

void af_lay_out(AfInfer *in, AfArray *a)
{
    AfNode *stride = item_bytes(in, a);
    for (uint32_t k = 0; k < a->shape.rank; k++) {
        uint32_t axis = a->type.order == AF_ORDER_F ? k : a->shape.rank - 1 - k;
        a->strides[axis] = stride;
        stride = af_op2(&in->b, AF_MUL, stride, a->shape.extents[axis]);
    }
}

AfNode *af_is_dense(AfInfer *in, const AfArray *a)
{
    AfBuilder *b = &in->b;
    AfArray dense = *a;
    dense.type.order = AF_ORDER_C;
    af_lay_out(in, &dense);
    AfNode *all = af_bool(b, true);
    for (uint32_t i = 0; i < a->shape.rank; i++) {
        AfNode *agrees = af_op2(b, AF_EQ, a->strides[i], dense.strides[i]);
        all = af_op2(b, AF_AND, all, af_op2(b, AF_OR, agrees, af_op2k(b, AF_EQ, a->shape.extents[i], 1)));
    }
    return af_op2(b, AF_OR, all, af_op2k(b, AF_EQ, af_size(in, &a->shape), 0));
}

uint32_t af_axis_argument(AfInfer *in, AfValue axis, uint32_t rank)
{
    if (af_form(in, axis) == AF_FORM_BOOL)
        af_raises(in, AF_TYPE_ERROR, "a bool as an axis");
    int64_t k = af_known(in, af_as_index(in, axis), "an axis");
    if (k < -(int64_t)rank || k >= rank)
        af_raises(in, AF_AXIS_ERROR, "an axis out of range");
    return (uint32_t)(k < 0 ? k + rank : k);
}

AfShape af_shape_argument(AfInfer *in, AfValue shape)
{
    AfValue *extents = af_is_sequence(shape) ? af_items(in, shape) : &shape;
    AfArray a = {0};
    for (uint32_t i = 0; i < (af_is_sequence(shape) ? shape.type->nitems : 1); i++) {
        af_check_not(in, af_has_form(in, extents[i], AF_FORM_BOOL), AF_TYPE_ERROR, "a bool as an extent");
        af_add_axis(in, &a, af_if_short(in, af_as_index(in, extents[i])), NULL);
    }
    return a.shape;
}

static AfArray allocate(AfInfer *in, AfType element, const AfShape *shape, AfOrder order, bool zeroed)
{
    AfBuilder *b = &in->b;
    AfArray a = {{AF_SORT_ARRAY, element, .order = order, .writable = true,
                  .is_private = in->path.frame->scope->overload},
                 .shape = *shape};
    AfNode *bytes = item_bytes(in, &a);
    for (uint32_t i = 0; i < shape->rank; i++)
        bytes = af_size_product(b, bytes, shape->extents[i]);
    AfNode *checkpoint = af_checkpoint(in),
           *site = af_site(in, AF_MEMORY_ERROR, "an array that is too large");
    a.owner = af_emit(b, AF_ALLOCATE, AF_REF, AF_NODES(bytes, af_bool(b, zeroed), checkpoint, site));
    AfNode *operands[1 + AF_MAX_RANK] = {a.owner};
    for (uint32_t i = 0; i < shape->rank; i++)
        operands[1 + i] = af_op1(b, AF_NATURAL, shape->extents[i]);
    a.data = af_emit(b, AF_DATA, AF_PTR, 1 + shape->rank, operands);
    af_lay_out(in, &a);
    return a;
}

AfValue af_new_array(AfInfer *in, AfType element, const AfShape *shape, AfOrder order, bool zeroed)
{
    AfArray a = allocate(in, element, shape, order, zeroed);
    return value_of(in, &a, af_i64(&in->b, 0));
}

static uint32_t count_long_axes(uint32_t rank, AfNode *const *extents)
{
    uint32_t count = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        count += !af_equals(extents[axis], 1);
    return count;
}

/* The order of a result, if it is the same for all operands of these types. It is Fortran's if no operand
 * objects, and one has a say about every pair of axes. */
static AfOrder order_of_result(const AfShape *shape, uint32_t n, const AfValue *operands)
{
    bool all_c = true, all_f = !shape->stretches, is_decided = false;
    for (uint32_t i = 0; i < n; i++) {
        const AfPyType *t = operands[i].type;
        uint32_t count = t->rank ? count_long_axes(t->rank, operands[i].leaves + AF_LEAF_EXTENTS) : 0;
        if (count < 2)
            continue;
        all_c &= t->order == AF_ORDER_C;
        all_f &= t->order == AF_ORDER_F;
        is_decided |= count == count_long_axes(shape->rank, shape->extents);
    }
    return all_c ? AF_ORDER_C : all_f && is_decided ? AF_ORDER_F : AF_ORDER_ANY;
}

/* The operand of af_result_stride. */
static AfNode *pack_layout(AfInfer *in, const AfArray *result, uint32_t n, const AfValue *operands)
{
    AfBuilder *b = &in->b;
    uint32_t rank = result->shape.rank;
    AfNodes words = {0};
    AF_PUSH(in->cx, words, item_bytes(in, result));
    AF_PUSH(in->cx, words, af_i64(b, rank));
    AF_PUSH(in->cx, words, af_i64(b, n));
    for (uint32_t axis = 0; axis < rank; axis++)
        AF_PUSH(in->cx, words, result->shape.extents[axis]);
    for (uint32_t i = 0; i < n; i++) {
        AfArray a = operands[i].type->rank ? af_array(in, operands[i]) : (AfArray){0};
        for (uint32_t axis = a.shape.rank; axis < rank; axis++)
            AF_PUSH(in->cx, words, af_i64(b, 0));
        for (uint32_t axis = 0; axis < a.shape.rank; axis++)
            AF_PUSH(in->cx, words,
                    af_select(b, af_op2k(b, AF_EQ, a.shape.extents[axis], 1), af_i64(b, 0), a.strides[axis]));
    }
    return af_emit(b, AF_PACK, AF_BUNDLE, words.n, words.at);
}

AfValue af_new_result(AfInfer *in, AfType element, const AfShape *shape, uint32_t n, const AfValue *operands)
{
    AfBuilder *b = &in->b;
    AfArray a = allocate(in, element, shape, order_of_result(shape, n, operands), false);
    if (a.type.order == AF_ORDER_ANY) {
        AfNode *layout = pack_layout(in, &a, n, operands);
        for (uint32_t axis = 0; axis < shape->rank; axis++)
            a.strides[axis] = af_emit(b, AF_RESULT_STRIDE, AF_I64, AF_NODES(layout, af_i64(b, axis)));
    }
    return value_of(in, &a, af_i64(b, 0));
}

/* A ufunc lets the other axes place one with a stride of zero, but here that becomes the fastest. */
AfValue af_new_like(AfInfer *in, AfType element, AfValue model)
{
    AfBuilder *b = &in->b;
    AfArray a = af_array(in, model);
    if (a.shape.rank < 2 || (a.type.writable && a.type.order != AF_ORDER_ANY))
        return af_new_result(in, element, &a.shape, 1, &model);
    bool guesses = a.type.order != AF_ORDER_ANY && af_may_guess(in);
    for (uint32_t i = 0; i < a.shape.rank; i++) {
        AfNode *is_long = af_op2(b, AF_LT, af_i64(b, 1), a.shape.extents[i]);
        AfNode *repeats = af_op2(b, AF_AND, is_long, af_op2k(b, AF_EQ, a.strides[i], 0));
        if (guesses)
            af_check_not(in, repeats, AF_EXIT_GUESS, "an axis with a stride of zero");
        else
            a.strides[i] = af_select(b, repeats, af_i64(b, 1), a.strides[i]);
    }
    if (!guesses)
        a.type.order = AF_ORDER_ANY;
    model = value_of(in, &a, af_i64(b, 0));
    return af_new_result(in, element, &a.shape, 1, &model);
}

AfValue af_load(AfInfer *in, const AfArray *a)
{

    return af_scalar(in, a->type.element,
                     af_emit(&in->b, AF_LOAD, a->type.element, AF_NODES(a->owner, a->data)));
}

AfValue af_scalar_if_0d(AfInfer *in, AfValue v)
{
    if (!af_is_sort(v, AF_SORT_ARRAY) || v.type->rank)
        return v;
    AfArray a = af_array(in, v);
    return af_load(in, &a);
}
