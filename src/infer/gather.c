/* gather.c - indexing with arrays of integers, to read, to write, and for `ufunc.at`.
 * A read skips a bad index and notes a fault, so that it can be fused. A write checks all of its indices
 * first. */
#include "infer/rules.h"

/* A selection with only integer indices, which have been given the axes of the result. */
typedef struct {
    uint32_t n, first, end; /* the axes from `first` to `end` are those of the indices */
    AfValue indices[AF_MAX_RANK];
    AfNode *extents[AF_MAX_RANK], *strides[AF_MAX_RANK]; /* of the axes that they index */
    AfArray points;                                      /* the elements at an index of 0 */
} Table;

/* NumPy's result follows its operands' order. A library's last resort gives C order, sooner than fail. */
static bool may_select(const AfInfer *in, AfOrder order)
{
    return order == AF_ORDER_C || (in->request->standalone && in->request->standalone->is_loose);
}

static void add_index(AfInfer *in, Table *t, const AfArray *whole, AfValue index, uint32_t axis)
{
    if (index.type->rank > 1 && !may_select(in, index.type->order))
        af_decline(in, "indices that are not in C order");
    t->indices[t->n] = index;
    t->extents[t->n] = whole->shape.extents[axis];
    t->strides[t->n++] = whole->strides[axis];
}

static Table table_of(AfInfer *in, const AfSelection *s)
{
    AfNode *zero = af_i64(&in->b, 0), *one = af_i64(&in->b, 1);
    Table t = {.first = s->place, .points = s->rest};
    for (uint32_t i = 0; i < s->n; i++) {
        AfValue found[AF_MAX_RANK] = {s->arrays[i].key};
        bool is_mask = found[0].type->element == AF_BOOL;
        uint32_t count = is_mask ? found[0].type->rank : 1;
        if (is_mask) {
            af_check_mask(in, &s->whole, s->arrays[i].axis, found[0]);
            af_find_nonzero(in, found[0], found);
        }
        for (uint32_t k = 0; k < count; k++)
            add_index(in, &t, &s->whole, found[k], s->arrays[i].axis + k);
    }
    AfShape shape = af_broadcast(in, t.n, t.indices);
    t.end = t.first + shape.rank;
    t.points.shape = (AfShape){.stretches = shape.stretches};
    for (uint32_t axis = 0; axis < shape.rank + s->rest.shape.rank; axis++) {
        uint32_t own = axis < t.first ? axis : axis - shape.rank;
        if (axis >= t.first && axis < t.end)
            af_add_axis(in, &t.points, shape.extents[axis - t.first], zero);
        else
            af_add_axis(in, &t.points, s->rest.shape.extents[own], s->rest.strides[own]);
    }
    for (uint32_t i = 0; i < t.n; i++) {
        AfArray index = af_array(in, t.indices[i]);
        for (uint32_t axis = t.end; axis < t.points.shape.rank; axis++)
            af_add_axis(in, &index, one, zero);
        t.indices[i] = af_view_of(in, &index);
    }
    return t;
}

/* In a kernel, the distance in bytes that the indices come to, and whether they are all in range. */
static AfNode *distance(AfInfer *in, AfKernel *k, const Table *t, AfNode **is_valid)
{
    AfBuilder *b = &in->b;
    AfNode *bytes = af_i64(b, 0);
    *is_valid = af_bool(b, true);
    for (uint32_t i = 0; i < t->n; i++) {
        AfNode *at = af_cast(b, af_kernel_source(in, k, t->indices[i]), AF_I64);
        at = af_select(b, af_op2k(b, AF_LT, at, 0), af_op2(b, AF_ADD, at, t->extents[i]), at);
        AfNode *fits = af_op2(b, AF_LT, af_cast(b, at, AF_U64), af_cast(b, t->extents[i], AF_U64));
        *is_valid = af_op2(b, AF_AND, *is_valid, fits);
        bytes = af_op2(b, AF_ADD, bytes, af_op2(b, AF_MUL, at, t->strides[i]));
    }
    return bytes;
}

/* NumPy may look at indices that select nothing. */
static void leave_if_unused(AfInfer *in, const AfSelection *s)
{
    af_check(in, af_cast(&in->b, af_size(in, &s->rest.shape), AF_BOOL), AF_EXIT_PYTHON,
             "indices into an empty slice");
}

/* In memory, the axes of the indices come first. */
static AfValue new_result(AfInfer *in, const Table *t)
{
    AfShape shape = t->points.shape;
    uint32_t places[AF_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        places[axis] = axis < t->first ? axis + t->end - t->first : axis < t->end ? axis - t->first : axis;
        shape.extents[places[axis]] = t->points.shape.extents[axis];
    }
    AfValue result = af_new_array(in, t->points.type.element, &shape, AF_ORDER_C, false);
    return t->first ? af_permute(in, result, places) : result;
}

AfValue af_gather(AfInfer *in, AfSelection *s)
{
    AfBuilder *b = &in->b;
    AfValue key = s->arrays[0].key;
    if (s->n == 1 && key.type->element == AF_BOOL && key.type->rank == s->whole.shape.rank &&
        !s->rest.shape.rank) {
        af_check_mask(in, &s->whole, 0, key);
        return af_compress(in, af_view_of(in, &s->whole), key);
    }
    if (s->rest.shape.rank > 1 && !may_select(in, s->whole.type.order))
        af_decline(in, "indices into an array that is not in C order");
    leave_if_unused(in, s);
    Table t = table_of(in, s);
    AfValue result = new_result(in, &t);
    AfKernel k = af_open_kernel(in, &t.points.shape);
    AfNode *is_valid, *bytes = distance(in, &k, &t, &is_valid);
    AfNode *address = af_offset(b, af_kernel_addresses(in, &k, &t.points, &s->whole), bytes, af_i64(b, 1));
    AfNode *x = af_emit(b, AF_LOAD_IF, result.type->element, AF_NODES(s->whole.owner, address, is_valid));
    af_note_fault(in, af_op1(b, AF_NOT, is_valid));
    af_close_kernel_into(in, &k, result, x);
    return result;
}

static void check_indices(AfInfer *in, const Table *t)
{
    AfBuilder *b = &in->b;
    AfArray verdict = {{.element = AF_BOOL}, af_integer(b->module, AF_REF, 0), .shape = t->points.shape};
    verdict.data = af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(b, 1)));
    for (uint32_t axis = 0; axis < verdict.shape.rank; axis++) {
        verdict.strides[axis] = af_i64(b, 0);
        if (axis < t->first || axis >= t->end)
            verdict.shape.extents[axis] = af_i64(b, 1);
    }
    AfNode *fold =
        af_emit(b, AF_FOLD, AF_BUNDLE,
                AF_NODES(af_bundle(b, AF_VIEW, &verdict), af_i64(b, AF_AND),
                         af_i64(b, UINT32_MAX >> (32 - verdict.shape.rank)), af_i64(b, AF_SITE_NONE)));
    AfKernel k = af_open_kernel(in, &verdict.shape);
    AfNode *is_valid;
    distance(in, &k, t, &is_valid);
    af_close_kernel(in, &k, fold, 1, &is_valid);
    af_check(in, af_load(in, &verdict).leaves[0], AF_INDEX_ERROR, "an index out of range");
}

void af_scatter(AfInfer *in, AfSelection *s, AfValue value, AfPrim combine)
{
    AfBuilder *b = &in->b;
    AfType element = s->whole.type.element;
    leave_if_unused(in, s);
    Table t = table_of(in, s);
    value = af_assigned_value(in, value, element, t.points.shape.rank);
    bool is_array = af_is_sort(value, AF_SORT_ARRAY);
    if (is_array && value.type->element != element)
        value = af_astype(in, 0, (AfValue[]){value, af_constant(in, af_dtype_of(element)), af_absent(in)});
    AfNode *x = is_array ? NULL : af_as_element(in, value, element);
    AfShape shape = af_broadcast_into(in, t.points.shape, 1, &value);
    check_indices(in, &t);
    af_stop_at_notes(in);

    bool has_errors = af_is_inexact(element) && combine >= AF_ADD && combine <= AF_MUL;
    if (has_errors && in->request->exact && !af_is_unseen(in, s->whole.owner) && !s->whole.type.is_private)
        af_decline(in, "`ufunc.at` while errors raise");
    AfNode *site = has_errors ? af_notes_site(in, "at", false) : af_i64(b, AF_SITE_NONE);
    AfNode *axes = af_i64(b, ((int64_t)1 << t.end) - ((int64_t)1 << t.first));
    AfNode *target = af_emit(b, AF_SCATTER, AF_BUNDLE,
                             AF_NODES(af_bundle(b, AF_VIEW, &t.points), af_i64(b, combine), axes, site,
                                      af_bundle(b, AF_VIEW, &s->whole)));
    af_will_change_array(in, &s->whole);
    AfKernel k = af_open_kernel(in, &shape);
    /* Another thread may have changed an index since it was checked. */
    AfNode *is_valid, *bytes = distance(in, &k, &t, &is_valid);
    bytes = af_select(b, is_valid, bytes, af_i64(b, 0));
    af_close_kernel(in, &k, target, AF_NODES(x ? x : af_kernel_source(in, &k, value), bytes));
}

/* (ufunc, array, indices, values) */
AfValue af_ufunc_at(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfUfunc u = af_ufunc_named(in, args[0]);
    AfSelection s = af_select_part(in, args[1], args[2]);
    AfValue values = af_as_numeric(in, args[3]);
    AfType element = s.whole.type.element;
    /* Here even a number of Python's has a dtype of its own. */
    AfValue strong = af_is_sort(values, AF_SORT_ARRAY)
                         ? values
                         : af_scalar(in, af_number_in(in, values)->type, af_number_in(in, values));
    bool is_whole_sum = af_is_integer(element) && af_is_integer(strong.type->element) && u <= AF_U_MULTIPLY;
    if (!s.n || (af_element_for(in, u, args[1], strong) != element &&
                 !(is_whole_sum && af_is_integer(af_element_for(in, u, args[1], strong)))))
        af_decline(in, "`ufunc.at` with these operands");
    af_scatter(in, &s, values,
               u == AF_U_SUBTRACT && element != AF_BOOL && !af_is_complex(element)
                   ? AF_SUB
                   : af_combiner_of(in, u, element));
    return af_none(in);
}
