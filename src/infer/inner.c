/* inner.c - calls of NumPy's own inner loops, where those are at the limit: BLAS, LAPACK, sorts, rare ufuncs.
 * They need neither the GIL nor the name of a library, and so work with any build of NumPy. */
#include "infer/numpy_api.h"
#include "infer/rules.h"
#include "loops.h"

enum { MOST_OPERANDS = 8, MOST_CORE_AXES = 8 };

/* The fields of an AfInnerCall. */
typedef struct {
    AfNode *loop, *data;
    AfNode *cost, *divisible;
    uint32_t rank, noperands, ndims;
    AfNode *dims[MOST_CORE_AXES];
    AfArray operands[MOST_OPERANDS];
    int64_t product;
} Call;

static bool needs_symbols(const AfInfer *in)
{
    return in->request->standalone && !in->request->standalone->in_process;
}

static AfNode *address(AfInfer *in, const void *pointer, AfSymbol symbol)
{
    return needs_symbols(in) && symbol.name
               ? af_symbol(in, symbol)
               : af_integer(in->b.module, AF_PTR, needs_symbols(in) ? 0 : (int64_t)pointer);
}

/* Returns the floating-point errors. All operands have the outer axes of the last, or a 1 in the place of
 * one. */
static AfNode *emit_call(AfInfer *in, const Call *call)
{
    AfBuilder *b = &in->b;
    const AfArray *end = call->operands + call->noperands;
    uint32_t nsteps = 0;
    for (const AfArray *a = call->operands; a < end; a++)
        nsteps += a->shape.rank - call->rank;
    AfNode *head[] = {call->loop,
                      call->data,
                      call->cost,
                      af_cast(b, call->divisible, AF_I64),
                      af_i64(b, call->product),
                      af_i64(b, call->rank),
                      af_i64(b, call->noperands),
                      af_i64(b, call->ndims),
                      af_i64(b, nsteps)};
    AfNodes words = {0};
    for (size_t i = 0; i < AF_COUNT(head); i++)
        AF_PUSH(in->cx, words, head[i]);
    for (uint32_t axis = 0; axis < call->rank; axis++)
        AF_PUSH(in->cx, words, end[-1].shape.extents[axis]);
    for (uint32_t i = 0; i < call->ndims; i++)
        AF_PUSH(in->cx, words, call->dims[i]);
    for (const AfArray *a = call->operands; a < end; a++)
        for (uint32_t axis = call->rank; axis < a->shape.rank; axis++)
            AF_PUSH(in->cx, words, a->strides[axis]);
    for (const AfArray *a = call->operands; a < end; a++) {
        AF_PUSH(in->cx, words, a->owner);
        AF_PUSH(in->cx, words, a->data);
        for (uint32_t axis = 0; axis < call->rank; axis++)
            AF_PUSH(
                in->cx, words,
                af_select(b, af_op2k(b, AF_EQ, a->shape.extents[axis], 1), af_i64(b, 0), a->strides[axis]));
    }
    af_checkpoint(in);
    af_will_change_array(in, end - 1);
    in->plan->has_work = true;
    in->gain += AF_KERNEL_GAIN;
    return af_emit(b, AF_INNER_LOOP, AF_I64, AF_NODES(af_emit(b, AF_PACK, AF_BUNDLE, words.n, words.at)));
}

static bool takes(const PyUFuncObject *ufunc, int loop, const Call *call)
{
    for (int i = 0; i < ufunc->nargs; i++)
        if (ufunc->types[loop * ufunc->nargs + i] !=
            ((PyArray_Descr *)af_dtype_of(call->operands[i].type.element))->type_num)
            return false;
    return ufunc->functions[loop];
}

/* (ufunc, operands, name, in_order) */
AfValue af_inner_loop(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    enum { ELEMENT_COST = 20, UNTHREADED_BLAS = 1 << 18 };
    AfBuilder *b = &in->b;
    const PyUFuncObject *ufunc = (PyUFuncObject *)args[0].type->object;
    if (ufunc->nargs > MOST_OPERANDS || ufunc->core_num_dim_ix > MOST_CORE_AXES)
        af_decline(in, "a ufunc with so many operands");
    Call call = {.noperands = (uint32_t)ufunc->nargs,
                 .ndims = ufunc->core_enabled ? (uint32_t)ufunc->core_num_dim_ix : 0};
    AfValue *operands = af_items(in, args[1]);
    for (int i = 0; i < ufunc->nargs; i++) {
        AfArray *a = &call.operands[i];
        *a = af_array(in, operands[i]);
        call.rank = a->shape.rank - (ufunc->core_enabled ? (uint32_t)ufunc->core_num_dims[i] : 0);
        for (uint32_t axis = call.rank; axis < a->shape.rank; axis++)
            call.dims[ufunc->core_dim_ixs[(uint32_t)ufunc->core_offsets[i] + axis - call.rank]] =
                a->shape.extents[axis];
    }
    int loop = 0;
    while (loop < ufunc->ntypes && !takes(ufunc, loop, &call))
        loop++;
    if (loop == ufunc->ntypes)
        af_decline(in, "%s of these dtypes", ufunc->name);
    const char *name =
        af_format(in->cx, "af_loop_%s_%s", ufunc->name, af_types[call.operands[0].type.element].name);
    for (int i = 1; i < ufunc->nargs; i++)
        name = af_format(in->cx, "%s_%s", name, af_types[call.operands[i].type.element].name);
    call.loop = address(in, (void *)ufunc->functions[loop], (AfSymbol){name, (PyObject *)ufunc, loop});
    call.data = address(in, ufunc->data ? ufunc->data[loop] : NULL, (AfSymbol){0});

    AfNode *volume = af_i64(b, 1);
    for (uint32_t i = 0; i < call.ndims; i++)
        volume = af_size_product(b, volume, call.dims[i]);
    bool is_product = !strcmp(ufunc->name, "matmul");
    AfType element = call.operands->type.element;
    if (is_product && element >= AF_F32 && element <= AF_C128) {
        call.product = AF_PRODUCT_F32 + element - AF_F32;
        in->plan->has_products = true;
    }
    call.cost = !call.ndims ? af_i64(b, ELEMENT_COST)
                            : af_op2k(b, AF_ADD, af_op2k(b, AF_SHR, volume, is_product ? 3 : 0), 200);
    /* Large products have threads of their own, and LAPACK's wrappers may want the GIL. */
    call.divisible = is_product ? af_op2k(b, AF_LE, volume, UNTHREADED_BLAS)
                                : af_bool(b, !call.ndims && af_is_unbound(args[3]));
    AfNode *errors = emit_call(in, &call);
    if (needs_symbols(in))
        af_check_not(in, af_cast(b, af_op2k(b, AF_AND, errors, AF_NOTE_FAULT), AF_BOOL), AF_MEMORY_ERROR,
                     "no memory");
    if (af_text_of(args[2]))
        af_guard(
            in, AF_NOTE,
            AF_NODES(af_cast(b, errors, AF_BOOL), af_notes_site(in, af_text_of(args[2]), false), errors));
    else
        af_check_not(in, af_cast(b, af_op2k(b, AF_AND, errors, AF_NOTE_INVALID), AF_BOOL), AF_LINALG_ERROR,
                     "a failure in LAPACK");
    return af_none(in);
}

/* (rows, indices, stable) */
AfValue af_sort_rows(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    enum { COST_OF_ELEMENT = 16 };
    AfBuilder *b = &in->b;
    bool has_indices = !af_is_absent(args[1]);
    AfArray rows = af_array(in, args[0]);
    Call call = {.loop = has_indices
                             ? address(in, (void *)af_argsort_loop, (AfSymbol){.name = "af_argsort_loop"})
                             : address(in, (void *)af_sort_loop, (AfSymbol){.name = "af_sort_loop"}),
                 .divisible = af_bool(b, true),
                 .rank = rows.shape.rank - 1,
                 .noperands = 1 + has_indices,
                 .ndims = 1,
                 .operands = {rows}};
    if (has_indices)
        call.operands[1] = af_array(in, args[1]);
    const PyArray_ArrFuncs *functions =
        PyDataType_GetArrFuncs((PyArray_Descr *)af_dtype_of(rows.type.element));
    int kind = af_known(in, af_truth(in, args[2]), "`kind`") ? NPY_STABLESORT : NPY_QUICKSORT;
    void *sort = has_indices ? (void *)functions->argsort[kind] : (void *)functions->sort[kind];
    if (needs_symbols(in) && af_is_complex(rows.type.element))
        af_decline(in, "a sort of complex numbers");
    if (!sort && !needs_symbols(in))
        af_decline(in, "a sort that NumPy does not export");
    const char *name =
        af_format(in->cx, "af_%ssort_%s", has_indices ? "arg" : "", af_types[rows.type.element].name);
    call.data = address(in, sort, (AfSymbol){.name = name});
    call.dims[0] = rows.shape.extents[call.rank];
    call.cost = af_size_product(b, call.dims[0], af_i64(b, COST_OF_ELEMENT));
    af_check_not(in, af_cast(b, af_op2k(b, AF_AND, emit_call(in, &call), AF_NOTE_DIVIDE), AF_BOOL),
                 AF_MEMORY_ERROR, "no memory");
    return af_none(in);
}

void af_total_like_numpy(AfInfer *in, AfValue array, const AfArray *totals, AfPrim prim)
{
    enum { NUMPY_2_3 = 0x14 };
    AfBuilder *b = &in->b;
    AfType element = totals->type.element;
    int64_t options = AF_SUM_AXIS * totals->shape.rank + (prim == AF_MUL ? AF_SUM_MULTIPLIES : 0) +
                      (PyArray_RUNTIME_VERSION >= NUMPY_2_3 ? AF_SUM_BY_ROWS : 0);
    AfValue converted = array;
    if (array.type->element != element) {
        converted =
            af_astype(in, 0, (AfValue[]){array, af_constant(in, af_dtype_of(element)), af_absent(in)});
        options += AF_SUM_IS_CAST;
    }
    Call call = {af_symbol(in, (AfSymbol){.name = af_format(in->cx, "af_sum_%s", af_types[element].name)}),
                 af_i64(b, options),
                 af_i64(b, 0),
                 af_bool(b, false),
                 .noperands = 3,
                 .ndims = totals->shape.rank,
                 .operands = {af_array(in, array), af_array(in, converted), *totals}};
    memcpy(call.dims, totals->shape.extents, call.ndims * sizeof *call.dims);
    emit_call(in, &call);
}
