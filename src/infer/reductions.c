/* reductions.c - sum, prod, mean, min, max, any and all. Each is a map into a fold. */
#include "infer/rules.h"

typedef struct {
    AfValue array;
    uint32_t axes; /* a set of bits */
    bool keeps_axes;
    AfNode *count; /* of the elements in each result */
} Reduction;

static bool keepdims_argument(AfInfer *in, AfValue keepdims)
{
    AfNode *n = af_number_in(in, keepdims);
    int64_t k = af_is_inexact(n->type) ? INT64_MAX : af_known(in, n, "`keepdims`");
    if (k < INT_MIN || k > INT_MAX)
        af_raises(in, "a `keepdims` that is no C int");
    return k;
}

static Reduction read_arguments(AfInfer *in, AfValue array, AfValue axis, AfValue keepdims)
{
    AfShape shape = af_array(in, array).shape;
    Reduction r = {array, .count = af_i64(&in->b, 1)};
    r.keeps_axes = !af_is_unbound(keepdims) && keepdims_argument(in, keepdims);
    bool is_tuple = af_is_sort(axis, AF_SORT_TUPLE);
    if (af_is_absent(axis))
        r.axes = (uint32_t)(((uint64_t)1 << shape.rank) - 1);
    for (uint32_t i = 0; !af_is_absent(axis) && i < (is_tuple ? axis.type->nitems : 1); i++) {
        uint32_t bit = 1u << af_axis_argument(in, is_tuple ? af_items(in, axis)[i] : axis, shape.rank);
        if (r.axes & bit)
            af_raises(in, "a repeated axis");
        r.axes |= bit;
    }
    for (uint32_t i = 0; i < shape.rank; i++)
        if (r.axes >> i & 1)
            r.count = af_op2(&in->b, AF_MUL, r.count, shape.extents[i]);
    return r;
}

/* Returns the result as an array, or no value if it is a scalar. Sets `target` to the same memory, spread
 * over the whole shape with a stride of zero along the axes that are reduced. */
static AfValue make_target(AfInfer *in, const Reduction *r, AfType element, AfArray *target)
{
    AfBuilder *b = &in->b;
    AfArray whole = af_array(in, r->array), kept = whole;
    AfValue result = {0};
    kept.shape.rank = 0;
    for (uint32_t i = 0; i < whole.shape.rank; i++)
        if (!(r->axes >> i & 1) || r->keeps_axes)
            af_add_axis(in, &kept, r->axes >> i & 1 ? af_i64(b, 1) : whole.shape.extents[i],
                        whole.strides[i]);
    if (kept.shape.rank) {
        AfValue model = af_view_of(in, &kept);
        result = af_new_result(in, element, &kept.shape, 1, &model);
        kept = af_array(in, result);
    } else {
        kept.type.element = element;
        kept.owner = af_integer(b->module, AF_REF, 0);
        kept.data = af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(b, af_types[element].bytes)));
    }
    *target = kept;
    target->shape = whole.shape;
    for (uint32_t i = 0, k = 0; i < whole.shape.rank; i++) {
        bool is_reduced = r->axes >> i & 1;
        target->strides[i] = is_reduced ? af_i64(b, 0) : kept.strides[k];
        k += !is_reduced || r->keeps_axes;
    }
    return result;
}

static AfValue reduce(AfInfer *in, const Reduction *r, AfPrim prim, AfType element)
{
    AfBuilder *b = &in->b;
    if (af_is_complex(element) && prim != AF_ADD)
        af_decline(in, "this reduction of complex numbers");
    if (element == AF_BOOL)
        prim = prim == AF_ADD || prim == AF_MAX || prim == AF_OR ? AF_OR : AF_AND;
    AfArray target;
    AfValue result = make_target(in, r, element, &target);
    bool has_errors = af_is_inexact(element) && (prim == AF_ADD || prim == AF_MUL);
    AfNode *site = has_errors ? af_notes_site(in, "reduce", false) : af_i64(b, AF_SITE_NONE);
    AfNode *view = af_bundle(b, AF_VIEW, &target);
    AfNode *fold = af_emit(b, AF_FOLD, AF_BUNDLE, AF_NODES(view, af_i64(b, prim), af_i64(b, r->axes), site));
    AfKernel k = af_open_kernel(in, &target.shape);
    AfNode *x = af_kernel_source(in, &k, r->array);
    af_close_kernel(in, &k, fold, af_cast_element(&(AfElement){in, .name = "reduce"}, x, element));
    return result.type ? result : af_load(in, &target);
}

static AfValue deliver(AfInfer *in, AfValue result, AfValue out)
{
    if (af_is_absent(out))
        return result;
    AfArray a = af_array(in, out);
    if (a.type.element != result.type->element || a.shape.rank != result.type->rank)
        af_decline(in, "an `out` of another type than the result");
    for (uint32_t i = 0; i < a.shape.rank; i++) {
        AfNode *agree = af_op2(&in->b, AF_EQ, a.shape.extents[i], af_array(in, result).shape.extents[i]);
        af_check(in, agree, AF_EXIT_RAISES, "an `out` of the wrong shape");
    }
    af_assign(in, out, result);
    return out;
}

/* (a, axis, dtype, out, keepdims) */
AfValue af_reduce(AfInfer *in, int prim, const AfValue *args)
{
    Reduction r = read_arguments(in, args[0], args[1], args[4]);
    AfType element = args[0].type->element;
    if (!af_is_inexact(element))
        element = af_types[element].kind == 'u' ? AF_U64 : AF_I64;
    return deliver(in, reduce(in, &r, prim, af_dtype_argument(in, args[2], element)), args[3]);
}

/* (a, axis, dtype, out, keepdims) */
AfValue af_mean(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    Reduction r = read_arguments(in, args[0], args[1], args[4]);
    AfType element =
        af_dtype_argument(in, args[2], af_is_inexact(args[0].type->element) ? args[0].type->element : AF_F64);
    if (!af_is_inexact(element))
        af_decline(in, "a mean in integers");
    af_check(in, af_cast(&in->b, r.count, AF_BOOL), AF_EXIT_RAISES, "the mean of nothing");
    AfValue sum = reduce(in, &r, AF_ADD, element), count = af_scalar(in, AF_I64, r.count);
    if (af_is_sort(sum, AF_SORT_ARRAY))
        return deliver(in, af_operate(in, AF_PY_IDIV, sum, count), args[3]);
    AfNode *mean = af_number_in(in, af_operate(in, AF_PY_DIV, sum, count));
    return deliver(in, af_scalar(in, element, af_cast(&in->b, mean, element)), args[3]);
}

/* (a, axis, out, keepdims) */
AfValue af_reduce_extreme(AfInfer *in, int prim, const AfValue *args)
{
    Reduction r = read_arguments(in, args[0], args[1], args[3]);
    af_check(in, af_cast(&in->b, r.count, AF_BOOL), AF_EXIT_RAISES, "the least or greatest of nothing");
    return deliver(in, reduce(in, &r, prim, args[0].type->element), args[2]);
}

/* (a, axis, out, keepdims) */
AfValue af_reduce_truth(AfInfer *in, int prim, const AfValue *args)
{
    Reduction r = read_arguments(in, args[0], args[1], args[3]);
    return deliver(in, reduce(in, &r, prim, AF_BOOL), args[2]);
}
