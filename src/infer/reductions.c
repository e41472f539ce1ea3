/* reductions.c - sum, prod, mean, min, max, any, all, contractions and running totals. Each is one map. */
#include "infer/rules.h"
#include "loops.h"

typedef struct {
    AfValue array;
    uint32_t axes; /* a set of bits */
    bool keeps_axes;
    AfNode *count; /* of the elements in each result */
} Reduction;

static bool keepdims_argument(AfInfer *in, AfValue keepdims)
{
    if (af_form(in, keepdims) == AF_BOOL)
        af_decline(in, "a NumPy bool as `keepdims`, which NumPy's versions treat differently");
    AfNode *n = af_number_in(in, keepdims);
    int64_t k = af_is_inexact(n->type) ? INT64_MAX : af_known(in, n, "`keepdims`");
    if (k < INT_MIN || k > INT_MAX)
        af_raises(in, AF_OVERFLOW_ERROR, "a `keepdims` that is no C int");
    return k;
}

static Reduction read_arguments(AfInfer *in, AfValue array, AfValue axis, AfValue keepdims)
{
    array = af_as_numeric(in, array);
    AfShape shape = af_array(in, array).shape;
    Reduction r = {array, .count = af_i64(&in->b, 1)};
    r.keeps_axes = !af_is_unbound(keepdims) && keepdims_argument(in, keepdims);
    bool is_tuple = af_is_sort(axis, AF_SORT_TUPLE);
    if (af_is_absent(axis))
        r.axes = (uint32_t)(((uint64_t)1 << shape.rank) - 1);
    for (uint32_t i = 0; !af_is_absent(axis) && i < (is_tuple ? axis.type->nitems : 1); i++) {
        uint32_t bit = 1u << af_axis_argument(in, is_tuple ? af_items(in, axis)[i] : axis, shape.rank);
        if (r.axes & bit)
            af_raises(in, AF_VALUE_ERROR, "a repeated axis");
        r.axes |= bit;
    }
    for (uint32_t i = 0; i < shape.rank; i++)
        if (r.axes >> i & 1)
            r.count = af_op2(&in->b, AF_MUL, r.count, shape.extents[i]);
    return r;
}

/* Returns the result as an array, or no value if it is a scalar. Sets `target` to the same memory, spread
 * over the whole shape with a stride of zero along the axes that are reduced. */
static AfValue make_target(AfInfer *in, const Reduction *r, AfArray whole, AfType element, AfArray *target)
{
    AfBuilder *b = &in->b;
    AfArray kept = whole;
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

static AfPrim combiner_for(AfInfer *in, AfPrim prim, AfType element)
{
    if (element == AF_F16 || (af_is_complex(element) && prim != AF_ADD))
        af_decline(in, "this reduction of %s", af_types[element].name);
    if (element != AF_BOOL || prim == AF_XOR)
        return prim;
    return prim == AF_ADD || prim == AF_MAX || prim == AF_OR ? AF_OR : AF_AND;
}

static bool is_logical(AfUfunc u)
{
    return u >= AF_U_LOGICAL_AND && u <= AF_U_LOGICAL_XOR;
}

AfPrim af_combiner_of(AfInfer *in, AfUfunc u, AfType element)
{
    bool is_bitwise = u >= AF_U_BITWISE_AND && u <= AF_U_BITWISE_XOR && !af_is_inexact(element);
    if (u != AF_U_ADD && u != AF_U_MULTIPLY && u != AF_U_MAXIMUM && u != AF_U_MINIMUM && !is_bitwise &&
        !(is_logical(u) && element == AF_BOOL))
        af_decline(in, "this method of %s", af_ufuncs[u].name);
    return combiner_for(in, af_ufuncs[u].prim, element);
}

/* A fold or a scan. Its floating-point errors have this name, unless that is NULL. */
static AfNode *combining_target(AfInfer *in, AfPrim kind, const AfArray *a, AfPrim prim, uint32_t axes,
                                const char *name)
{
    AfBuilder *b = &in->b;
    bool has_errors = name && af_is_inexact(a->type.element) && prim != AF_MIN && prim != AF_MAX;
    AfNode *site = has_errors ? af_notes_site(in, name, false) : af_i64(b, AF_SITE_NONE);
    return af_emit(b, kind, AF_BUNDLE,
                   AF_NODES(af_bundle(b, AF_VIEW, a), af_i64(b, prim), af_i64(b, axes), site));
}

static AfValue read_scalar(AfInfer *in, const AfArray *target)
{
    af_stop_at_faults(in);
    return af_load(in, target);
}

/* A program prints what Python would, to the last digit. */
static bool must_keep_order(const AfInfer *in, const Reduction *r, AfPrim prim, AfType element)
{
    return af_is_program(in) && (prim == AF_ADD || prim == AF_MUL) && af_is_inexact(element) && r->axes &&
           r->array.type->rank <= AF_MOST_SUMMED_AXES;
}

static AfValue reduce_in_order(AfInfer *in, const Reduction *r, AfPrim prim, AfValue result, AfArray *target)
{
    AfType element = target->type.element;
    AfValue totals = result.type ? result : af_new_array(in, element, &(AfShape){0}, AF_ORDER_C, false);
    af_assign(in, totals, af_scalar(in, element, af_number(&in->b, element, prim == AF_MUL)));
    target->type = *totals.type;
    target->owner = totals.leaves[AF_LEAF_OWNER];
    target->data = totals.leaves[AF_LEAF_DATA];
    af_total_like_numpy(in, r->array, target, prim);
    return result.type ? result : read_scalar(in, target);
}

/* NumPy takes so few elements in turn, whatever the layout. */
static bool is_short(const Reduction *r, AfType element)
{
    return !(r->axes & (r->axes - 1)) && r->count->kind == AF_CONST && r->count->integer > 0 &&
           r->count->integer < (af_is_complex(element) ? 4 : 8);
}

static AfNode *element_of(AfInfer *in, AfKernel *k, AfValue array, AfType element)
{
    return af_cast_element(&(AfElement){in, .name = "reduce"}, af_kernel_source(in, k, array), element);
}

/* The slices of a short axis, as one expression. */
static AfNode *written_out(AfInfer *in, AfKernel *k, const Reduction *r, AfPrim prim, AfType element)
{
    AfArray slice = af_array(in, r->array);
    int axis = __builtin_ctz(r->axes);
    slice.shape.extents[axis] = af_i64(&in->b, 1);
    AfNode *total = element_of(in, k, af_view_of(in, &slice), element);
    for (int64_t i = 1; i < r->count->integer; i++) {
        slice.data = af_offset(&k->outer, slice.data, af_i64(&in->b, 1), slice.strides[axis]);
        AfNode *next = element_of(in, k, af_view_of(in, &slice), element);
        total = af_compute(&(AfElement){.in = in}, prim == AF_ADD ? AF_U_ADD : AF_U_MULTIPLY, total, next);
    }
    return total;
}

static AfValue reduce(AfInfer *in, const Reduction *r, AfPrim prim, AfType element)
{
    AfArray target;
    prim = combiner_for(in, prim, element);
    AfValue result = make_target(in, r, af_array(in, r->array), element, &target);
    bool keeps_order = must_keep_order(in, r, prim, element);
    if (keeps_order && !is_short(r, element))
        return reduce_in_order(in, r, prim, result, &target);
    if (keeps_order)
        target.shape.extents[__builtin_ctz(r->axes)] = af_i64(&in->b, 1);
    AfNode *fold = combining_target(in, AF_FOLD, &target, prim, r->axes, "reduce");
    AfKernel k = af_open_kernel(in, &target.shape);
    AfNode *x = keeps_order ? written_out(in, &k, r, prim, element) : element_of(in, &k, r->array, element);
    af_close_kernel(in, &k, fold, 1, &x);
    return result.type ? result : read_scalar(in, &target);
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
        af_check(in, agree, AF_VALUE_ERROR, "an `out` of the wrong shape");
    }
    af_assign(in, out, result);
    return out;
}

/* Sums and products widen small integers. */
static AfType total_element(AfType element)
{
    return af_is_inexact(element) ? element : af_types[element].kind == 'u' ? AF_U64 : AF_I64;
}

/* (a, axis, dtype, out, keepdims) */
AfValue af_reduce(AfInfer *in, int prim, const AfValue *args)
{
    Reduction r = read_arguments(in, args[0], args[1], args[4]);
    AfType element = af_dtype_argument(in, args[2], total_element(r.array.type->element));
    return deliver(in, reduce(in, &r, prim, element), args[3]);
}

/* (a, axis, dtype, out, keepdims) */
AfValue af_mean(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    Reduction r = read_arguments(in, args[0], args[1], args[4]);
    AfType element =
        af_dtype_argument(in, args[2], af_is_inexact(r.array.type->element) ? r.array.type->element : AF_F64);
    if (!af_is_inexact(element))
        af_decline(in, "a mean in integers");
    if (!in->request->standalone) /* NumPy only warns */
        af_check(in, af_cast(&in->b, r.count, AF_BOOL), AF_VALUE_ERROR, "the mean of nothing");
    AfValue sum = reduce(in, &r, AF_ADD, element), count = af_scalar(in, AF_I64, r.count);
    if (af_is_sort(sum, AF_SORT_ARRAY))
        return deliver(in, af_operate(in, AF_PY_IDIV, sum, count), args[3]);
    AfNode *mean = af_number_in(in, af_operate(in, AF_PY_DIV, sum, count));
    return deliver(in, af_scalar(in, element, af_cast(&in->b, mean, element)), args[3]);
}

/* (a, axis, out, keepdims, initial) */
AfValue af_reduce_extreme(AfInfer *in, int prim, const AfValue *args)
{
    Reduction r = read_arguments(in, args[0], args[1], args[3]);
    AfType element = r.array.type->element;
    if (af_is_absent(args[4])) {
        af_check(in, af_cast(&in->b, r.count, AF_BOOL), AF_VALUE_ERROR, "the least or greatest of nothing");
        return deliver(in, reduce(in, &r, prim, element), args[2]);
    }
    AfValue both[] = {af_scalar(in, element, af_as_element(in, args[4], element)),
                      reduce(in, &r, prim, element)};
    AfUfunc u = prim == AF_MAX ? AF_U_MAXIMUM : AF_U_MINIMUM;
    return deliver(in, af_apply_ufunc(in, u, both, af_absent(in), af_absent(in)), args[2]);
}

/* (a, axis, out, keepdims) */
AfValue af_reduce_truth(AfInfer *in, int prim, const AfValue *args)
{
    Reduction r = read_arguments(in, args[0], args[1], args[3]);
    return deliver(in, reduce(in, &r, prim, AF_BOOL), args[2]);
}

/* The type in which a ufunc reduces or accumulates. */
static AfType running_element(AfInfer *in, AfUfunc u, AfValue array, AfValue dtype)
{
    AfType element = array.type->element;
    return af_dtype_argument(in, dtype,
                             is_logical(u)        ? AF_BOOL
                             : u <= AF_U_MULTIPLY ? total_element(element)
                                                  : element);
}

static AfValue or_first_axis(AfInfer *in, AfValue axis)
{
    return af_is_unbound(axis) ? af_int(in, af_i64(&in->b, 0)) : axis;
}

/* (ufunc, a, axis, dtype, out, keepdims) */
AfValue af_ufunc_reduce(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfUfunc u = af_ufunc_named(in, args[0]);
    Reduction r = read_arguments(in, args[1], or_first_axis(in, args[2]), args[5]);
    AfType element = running_element(in, u, r.array, args[3]);
    if (u == AF_U_MAXIMUM || u == AF_U_MINIMUM)
        af_check(in, af_cast(&in->b, r.count, AF_BOOL), AF_VALUE_ERROR, "the least or greatest of nothing");
    return deliver(in, reduce(in, &r, af_combiner_of(in, u, element), element), args[4]);
}

/* (ufunc, a, axis, dtype, out) */
AfValue af_accumulate(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfUfunc u = af_ufunc_named(in, args[0]);
    AfValue source = af_as_numeric(in, args[1]);
    AfShape shape = af_array(in, source).shape;
    uint32_t axis = af_axis_argument(in, or_first_axis(in, args[2]), shape.rank);
    AfType element = running_element(in, u, source, args[3]);
    AfValue result = af_new_result(in, element, &shape, 1, &source);
    AfArray target = af_array(in, result);
    AfNode *scan =
        combining_target(in, AF_SCAN, &target, af_combiner_of(in, u, element), 1u << axis, "accumulate");
    AfKernel k = af_open_kernel(in, &shape);
    AfNode *x = af_kernel_source(in, &k, source);
    af_close_kernel(in, &k, scan,
                    AF_NODES(af_cast_element(&(AfElement){in, .name = "accumulate"}, x, element)));
    return deliver(in, result, args[4]);
}

/* (operands, axes, dtype, name) */
AfValue af_contract(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfValue *operands = af_items(in, args[0]);
    AfType element = af_dtype_argument(in, args[2], AF_F64);
    if (element == AF_F16) {
        AfValue wide[] = {args[0], args[1], af_constant(in, af_dtype_of(AF_F32)), args[3]};
        return af_astype(in, 0, (AfValue[]){af_contract(in, 0, wide), args[2], af_absent(in)});
    }
    AfArray space = {{AF_SORT_ARRAY, .element = element},
                     af_integer(b->module, AF_REF, 0),
                     af_integer(b->module, AF_PTR, 0),
                     af_broadcast(in, args[0].type->nitems, operands),
                     {0}};
    for (uint32_t axis = 0; axis < space.shape.rank; axis++)
        space.strides[axis] = af_i64(b, 0);
    Reduction r = read_arguments(in, af_view_of(in, &space), args[1], af_absent(in));
    AfArray target;
    AfValue result = make_target(in, &r, space, element, &target);
    AfElement e = {in, .name = af_text_of(args[3])};
    AfPrim prim = af_is_inexact(element) ? AF_FMA : combiner_for(in, AF_ADD, element);
    AfNode *fold = combining_target(in, AF_FOLD, &target, prim, r.axes, e.name), *product = NULL;
    AfKernel k = af_open_kernel(in, &space.shape);
    for (uint32_t i = 0; i < args[0].type->nitems; i++) {
        AfNode *x = af_cast(b, af_kernel_source(in, &k, operands[i]), element);
        /* The fold watches a real product, along with its sum. */
        bool is_last = i + 1 == args[0].type->nitems && af_is_float(element);
        product = !product  ? x
                  : is_last ? af_op2(b, AF_MUL, product, x)
                            : af_compute(&e, AF_U_MULTIPLY, product, x);
    }
    af_close_kernel(in, &k, fold, 1, &product);
    return result.type ? result : read_scalar(in, &target);
}
