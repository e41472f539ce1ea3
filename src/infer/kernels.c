/* kernels.c - broadcasting, and emitting maps.
 * Two extents that meet are guessed to be equal, unless one is the constant 1. If that turns out wrong, the
 * operation is compiled again with strides that are chosen at run time. */
#include "infer/rules.h"

static AfNode *meet(AfInfer *in, AfShape *shape, AfNode *ours, AfNode *theirs, bool ours_is_fixed)
{
    AfBuilder *b = &in->b;
    if (ours == theirs || af_equals(theirs, 1))
        return ours;
    if (af_equals(ours, 1) && !ours_is_fixed)
        return theirs;
    AfNode *agree = af_op2(b, AF_EQ, ours, theirs);
    if (af_may_guess(in)) {
        af_notice_broadcast(in, theirs, ours);
        af_notice_broadcast(in, ours, theirs);
        af_check(in, agree, AF_EXIT_GUESS, "extents that differ");
        return theirs->kind == AF_CONST && !ours_is_fixed ? theirs : ours;
    }
    AfNode *gives_way = ours_is_fixed ? af_bool(b, false) : af_op2k(b, AF_EQ, ours, 1);
    agree = af_op2(b, AF_OR, agree, af_op2k(b, AF_EQ, theirs, 1));
    af_check(in, af_op2(b, AF_OR, agree, gives_way), AF_VALUE_ERROR, "shapes that do not broadcast");
    shape->stretches = true;
    return af_select(b, gives_way, theirs, ours);
}

static AfShape meet_all(AfInfer *in, AfShape shape, uint32_t n, const AfValue *operands, bool is_fixed)
{
    for (uint32_t i = 0; i < n; i++) {
        if (operands[i].type->rank > shape.rank)
            af_raises(in, AF_VALUE_ERROR, "shapes that do not broadcast");
        if (!operands[i].type->rank)
            continue;
        AfShape theirs = af_array(in, operands[i]).shape;
        AfNode **ours = shape.extents + shape.rank - theirs.rank;
        for (uint32_t axis = 0; axis < theirs.rank; axis++)
            ours[axis] = meet(in, &shape, ours[axis], theirs.extents[axis], is_fixed);
    }
    return shape;
}

AfShape af_broadcast(AfInfer *in, uint32_t n, const AfValue *operands)
{
    AfShape shape = {0};
    for (uint32_t i = 0; i < n; i++)
        while (shape.rank < operands[i].type->rank)
            shape.extents[shape.rank++] = af_i64(&in->b, 1);
    return meet_all(in, shape, n, operands, false);
}

AfShape af_broadcast_into(AfInfer *in, AfShape shape, uint32_t n, const AfValue *operands)
{
    return meet_all(in, shape, n, operands, true);
}

AfShape af_broadcast_to(AfInfer *in, AfValue target, uint32_t n, const AfValue *operands)
{
    AfArray a = af_array(in, target);
    if (!a.type.writable)
        af_raises(in, AF_VALUE_ERROR, "a write to a read-only array");
    return af_broadcast_into(in, a.shape, n, operands);
}

AfNode *af_bundle(AfBuilder *b, AfPrim prim, const AfArray *a)
{
    AfNode *operands[3 + 2 * AF_MAX_RANK] = {a->owner, a->data, af_i64(b, af_types[a->type.element].bytes)};
    for (uint32_t i = 0; i < a->shape.rank; i++) {
        operands[3 + 2 * i] = a->shape.extents[i];
        operands[4 + 2 * i] = a->strides[i];
    }
    return af_emit(b, prim, AF_BUNDLE, 3 + 2 * a->shape.rank, operands);
}

AfKernel af_open_kernel(AfInfer *in, const AfShape *shape)
{
    af_checkpoint(in);
    AfKernel k = {in->b, .stretches = shape->stretches};
    in->b = af_nest(&k.outer, "element");
    AF_PUSH(in->cx, k.operands, in->b.graph->self);
    AF_PUSH(in->cx, k.operands, NULL);
    return k;
}

AfNode *af_kernel_source(AfInfer *in, AfKernel *k, AfValue array)
{
    AfBuilder body = in->b;
    in->b = k->outer;
    AfArray a = af_array(in, array);
    AfNode *view = af_bundle(&in->b, AF_VIEW, &a);
    AF_PUSH(in->cx, k->operands, k->stretches ? af_emit(&in->b, AF_STRETCH, AF_BUNDLE, 1, &view) : view);
    in->b = body;
    return af_add_param(body.graph, a.type.element, body.loc);
}

AfNode *af_kernel_addresses(AfInfer *in, AfKernel *k, const AfArray *points, const AfArray *table)
{
    AfNode *view = af_bundle(&k->outer, AF_VIEW, points), *whole = af_bundle(&k->outer, AF_VIEW, table);
    AF_PUSH(in->cx, k->operands, af_emit(&k->outer, AF_ADDRESSES, AF_BUNDLE, AF_NODES(view, whole)));
    return af_add_param(in->b.graph, AF_PTR, in->b.loc);
}

AfNode *af_kernel_index(AfInfer *in, AfKernel *k, const AfShape *shape, uint32_t axis)
{
    AfModule *m = in->b.module;
    AfArray counter = {{.element = AF_U8}, af_integer(m, AF_REF, 0), af_i64(&in->b, 0), .shape = *shape};
    for (uint32_t i = 0; i < shape->rank; i++)
        counter.strides[i] = af_i64(&in->b, i == axis);
    AF_PUSH(in->cx, k->operands, af_bundle(&k->outer, AF_COUNTER, &counter));
    return af_add_param(in->b.graph, AF_I64, in->b.loc);
}

void af_close_kernel(AfInfer *in, AfKernel *k, AfNode *target, uint32_t n, AfNode *const results[])
{
    af_emit(&in->b, AF_RETURN, AF_VOID, n, results);
    in->b = k->outer;
    k->operands.at[1] = target;
    af_emit(&in->b, AF_MAP, AF_VOID, k->operands.n, k->operands.at);
    in->plan->has_work = in->plan->wants_extents = true;
    in->gain += AF_KERNEL_GAIN;
}

void af_will_change_array(AfInfer *in, const AfArray *a)
{
    if (!a->type.writable)
        af_raises(in, AF_VALUE_ERROR, "a write to a read-only array");
    if (a->type.is_private || af_is_unseen(in, a->owner))
        return;
    af_stop_at_faults(in);
    in->wrote = true;
}

void af_close_kernel_into(AfInfer *in, AfKernel *k, AfValue target, AfNode *element)
{
    AfBuilder body = in->b;
    in->b = k->outer;
    AfArray a = af_array(in, target);
    AfNode *view = af_bundle(&in->b, AF_VIEW, &a);
    af_will_change_array(in, &a);
    in->b = body;
    af_close_kernel(in, k, view, 1, &element);
}

AfValue af_as_numeric(AfInfer *in, AfValue v)
{
    return af_is_sequence(v) ? af_array_from(in, true, (AfValue[]){v, af_absent(in)}) : v;
}

/* In exact mode a kernel with errors must leave its target as it was, for NumPy to run it again. */
AfValue af_stage(AfInfer *in, AfValue target)
{
    af_stop_at_notes(in);
    if (!in->request->exact)
        return target;
    AfArray a = af_array(in, target);
    return af_new_array(in, a.type.element, &a.shape, AF_ORDER_C, false);
}

void af_unstage(AfInfer *in, AfValue target, AfValue staged)
{
    if (staged.leaves != target.leaves)
        af_assign(in, target, staged);
}

/* Unlike a ufunc, an assignment drops the leading axes of its source that the target lacks. */
static AfValue trim_source(AfInfer *in, AfValue source, uint32_t rank)
{
    while (source.type->rank > rank) {
        AfNode *is_single = af_op2k(&in->b, AF_EQ, af_length(in, source), 1);
        af_check(in, is_single, AF_VALUE_ERROR, "shapes that do not broadcast");
        source = af_row(in, source, af_i64(&in->b, 0));
    }
    return source;
}

AfValue af_assigned_value(AfInfer *in, AfValue source, AfType to, uint32_t rank)
{
    if (af_is_sequence(source)) {
        source = af_array_from(in, true, (AfValue[]){source, af_constant(in, af_dtype_of(to))});
        if (source.type->rank > rank)
            af_raises(in, AF_VALUE_ERROR, "a sequence with more axes than its target");
    }
    return trim_source(in, source, rank);
}

/* Along one axis, NumPy takes care of an overlap only if the strides are equal or opposed. Otherwise it reads
 * elements that it has just written, and only NumPy itself can tell which. */
static void leave_if_crossing(AfInfer *in, AfValue target, AfValue source)
{
    AfBuilder *b = &in->b;
    AfArray to = af_array(in, target), from = af_array(in, source);
    if (to.owner != from.owner && (af_is_unseen(in, to.owner) || af_is_unseen(in, from.owner)))
        return;
    AfNode *is_opposed = af_op2k(b, AF_LT, af_op2(b, AF_XOR, to.strides[0], from.strides[0]), 0);
    AfNode *is_safe = af_op2(b, AF_OR, af_op2(b, AF_EQ, to.strides[0], from.strides[0]), is_opposed);
    is_safe = af_op2(b, AF_OR, is_safe, af_op2(b, AF_NE, to.shape.extents[0], from.shape.extents[0]));
    AfNode *conflicts =
        af_emit(b, AF_CONFLICTS, AF_I64, AF_NODES(af_bundle(b, AF_VIEW, &to), af_bundle(b, AF_VIEW, &from)));
    af_check(in, af_op2(b, AF_OR, is_safe, af_op2k(b, AF_EQ, conflicts, 0)), AF_EXIT_PYTHON,
             "an assignment between views that cross");
}

void af_assign(AfInfer *in, AfValue target, AfValue source)
{
    AfType to = target.type->element;
    source = af_assigned_value(in, source, to, target.type->rank);
    AfShape shape = af_broadcast_to(in, target, 1, &source);
    bool is_array = af_is_sort(source, AF_SORT_ARRAY);
    if (source.type->rank == 1 && target.type->rank == 1)
        leave_if_crossing(in, target, source);
    AfNode *element = is_array ? NULL : af_as_element(in, source, to);
    af_stop_at_notes(in);
    AfValue staged = is_array && source.type->element != to ? af_stage(in, target) : target;
    AfKernel k = af_open_kernel(in, &shape);
    if (is_array)
        element = af_cast_element(&(AfElement){in, .name = "cast"}, af_kernel_source(in, &k, source), to);
    af_close_kernel_into(in, &k, staged, element);
    af_unstage(in, target, staged);
}
