/* indexing.c - taking an array's key apart, and its basic parts: integers, slices, None and the ellipsis. */
#include "infer/rules.h"

AfNode *af_wrap_index(AfInfer *in, AfValue index, AfNode *length)
{
    AfNode *i = af_as_index(in, index), *checkpoint = af_checkpoint(in);
    return af_emit(&in->b, AF_INDEX, AF_I64,
                   AF_NODES(i, length, checkpoint, af_site(in, AF_INDEX_ERROR, "an index out of range")));
}

/* A bound of a slice, or NULL for None. */
static AfNode *bound_of(AfInfer *in, AfValue v)
{
    bool is_none = af_forms(v) >> AF_FORM_NONE & 1 && af_form(in, v) == AF_FORM_NONE;
    return is_none ? NULL : af_as_index(in, v);
}

/* Counts a negative bound from the end. */
static AfNode *from_start(AfBuilder *b, AfNode *bound, AfNode *length)
{
    return af_select(b, af_op2k(b, AF_LT, bound, 0), af_op2(b, AF_ADD, length, bound), bound);
}

/* The start is not clamped above, since an empty view may point anywhere. So `u[1:-1]`, `u[2:]` and `u[:-2]`
 * have one and the same extent, and lie at constant distances. */
static AfSpan unit_span(AfBuilder *b, AfNode *start, AfNode *stop, AfNode *length)
{
    start = start ? af_op2k(b, AF_MAX, from_start(b, start, length), 0) : af_i64(b, 0);
    AfNode *count;
    if (start->kind == AF_CONST && start->integer <= INT32_MAX &&
        (!stop || (stop->kind == AF_CONST && stop->integer < 0 && stop->integer >= INT32_MIN))) {
        count = af_op2k(b, AF_SUB, length, start->integer - (stop ? stop->integer : 0));
    } else {
        stop = stop ? af_op2k(b, AF_MAX, af_op2(b, AF_MIN, from_start(b, stop, length), length), 0) : length;
        count = af_op2(b, AF_SUB, stop, start);
    }
    return (AfSpan){start, af_op2k(b, AF_MAX, count, 0), af_i64(b, 1)};
}

/* `a[i:i + n]` is guessed to have n elements, and `a[2:3]` one. */
static AfNode *window_width(AfInfer *in, AfNode *start, AfNode *stop, AfNode *length)
{
    AfBuilder *b = &in->b;
    if (!stop || !af_may_guess(in) || in->path.frame->scope->overload)
        return NULL;
    AfNode *width = af_op2(b, AF_SUB, stop, start);
    if (af_is(stop, AF_ADD) && (stop->in[0] == start || stop->in[1] == start))
        width = af_if_short(in, stop->in[stop->in[0] == start]);
    else if (!af_equals(width, 1) || start->integer < 0)
        return NULL;
    AfNode *is_inside = af_op2(b, AF_LE, af_cast(b, stop, AF_U64), af_cast(b, length, AF_U64));
    is_inside =
        af_op2(b, AF_AND, is_inside, af_op2(b, AF_LE, af_cast(b, start, AF_U64), af_cast(b, stop, AF_U64)));
    af_check(in, is_inside, AF_EXIT_GUESS, "a slice that is cut short");
    return af_op1(b, AF_NATURAL, width);
}

AfSpan af_span(AfInfer *in, AfValue slice, AfNode *length)
{
    AfBuilder *b = &in->b;
    AfValue *items = af_items(in, slice);
    AfNode *bounds[2], *step = bound_of(in, items[2]);
    for (int i = 0; i < 2; i++)
        bounds[i] = bound_of(in, items[i]);
    if (!step || af_equals(step, 1)) {
        AfNode *start = bounds[0] ? bounds[0] : af_i64(b, 0);
        AfNode *width = length->kind == AF_CONST && start->kind == AF_CONST
                            ? NULL
                            : window_width(in, start, bounds[1], length);
        return width ? (AfSpan){start, width, af_i64(b, 1)} : unit_span(b, bounds[0], bounds[1], length);
    }

    af_check(in, af_op2k(b, AF_NE, step, 0), AF_VALUE_ERROR, "a step of zero");
    AfNode *falls = af_op2k(b, AF_LT, step, 0), *low = af_select(b, falls, af_i64(b, -1), af_i64(b, 0));
    AfNode *high = af_op2(b, AF_ADD, length, low);
    for (int i = 0; i < 2; i++) {
        if (bounds[i])
            bounds[i] = af_op2(b, AF_MAX, af_op2(b, AF_MIN, from_start(b, bounds[i], length), high), low);
        else
            bounds[i] = i ? af_select(b, falls, low, high) : af_select(b, falls, high, low);
    }
    return (AfSpan){bounds[0], af_range_length(in, bounds[0], bounds[1], step), step};
}

static bool is_ellipsis(AfValue v)
{
    return v.type->object == Py_Ellipsis;
}

static bool is_new_axis(AfInfer *in, AfValue v)
{
    return af_forms(v) >> AF_FORM_NONE & 1 && af_form(in, v) == AF_FORM_NONE;
}

static void take_index(AfInfer *in, AfArray *part, AfValue key, AfNode *extent, AfNode *stride)
{
    AfBuilder *b = &in->b;
    if (af_is_sort(key, AF_SORT_SLICE)) {
        AfSpan span = af_span(in, key, extent);
        part->data = af_offset(b, part->data, span.start, stride);
        if (!af_equals(span.step, 1))
            af_remap(in, part);
        af_add_axis(in, part, span.count, af_op2(b, AF_MUL, stride, span.step));
        return;
    }
    if (!af_is_sort(key, AF_SORT_SCALAR))
        af_decline(in, "indexing with %s", af_describe(in, key));
    if (af_forms(key) & (1u << AF_FORM_BOOL | 1u << AF_BOOL) && af_number_in(in, key)->type == AF_BOOL)
        af_decline(in, "indexing with a bool");
    part->data = af_offset(b, part->data, af_wrap_index(in, key, extent), stride);
}

static uint32_t axes_named_by(AfInfer *in, AfValue key)
{
    if (af_is_sort(key, AF_SORT_ARRAY) && key.type->element == AF_BOOL)
        return key.type->rank;
    return !is_ellipsis(key) && !is_new_axis(in, key);
}

static AfValue as_key(AfInfer *in, AfValue key)
{
    if (af_is_sort(key, AF_SORT_RANGE))
        af_decline(in, "indexing with a range");
    if (af_is_sequence(key) && !key.type->nitems)
        return af_array_from(in, true, (AfValue[]){key, af_constant(in, af_dtype_of(AF_I64))});
    key = af_as_numeric(in, key);
    if (!af_has_choice(key.type) && af_is_inexact(key.type->element))
        af_raises(in, AF_INDEX_ERROR, "an index that is not an integer");
    if (af_is_sort(key, AF_SORT_ARRAY) && !key.type->rank)
        af_decline(in, "indexing with an array of no axes");
    return key;
}

/* The axes of the indices stand where they do if the arrays and integers are side by side, and else first. */
static void place_indices(AfSelection *s, bool is_advanced, uint32_t runs_so_far[2])
{
    bool starts_run = is_advanced && !runs_so_far[1];
    runs_so_far[1] = is_advanced;
    if (starts_run)
        s->place = runs_so_far[0]++ ? 0 : s->rest.shape.rank;
}

AfSelection af_select_part(AfInfer *in, AfValue array, AfValue key)
{
    bool is_tuple = af_is_sort(key, AF_SORT_TUPLE);
    AfValue *keys = is_tuple ? af_items(in, key) : &key;
    uint32_t n = is_tuple ? key.type->nitems : 1, ellipses = 0, named = 0, axis = 0, runs[2] = {0};
    AfArray whole = af_array(in, array);
    AfSelection s = {whole, whole, .n = 0};
    for (uint32_t i = 0; i < n; i++) {
        keys[i] = as_key(in, keys[i]);
        ellipses += is_ellipsis(keys[i]);
        named += axes_named_by(in, keys[i]);
    }
    if (named > whole.shape.rank || ellipses > 1)
        af_raises(in, AF_INDEX_ERROR, "too many indices");

    s.rest.shape.rank = 0;
    for (uint32_t i = 0; i <= n; i++) {
        place_indices(&s, i < n && axes_named_by(in, keys[i]) && !af_is_sort(keys[i], AF_SORT_SLICE), runs);
        if (i == n || is_ellipsis(keys[i])) {
            uint32_t end = i == n ? whole.shape.rank : axis + whole.shape.rank - named;
            for (; axis < end; axis++)
                af_add_axis(in, &s.rest, whole.shape.extents[axis], whole.strides[axis]);
            continue;
        }
        if (is_new_axis(in, keys[i])) {
            af_add_axis(in, &s.rest, af_i64(&in->b, 1), af_i64(&in->b, 0));
        } else if (af_is_sort(keys[i], AF_SORT_ARRAY)) {
            s.arrays[s.n].key = keys[i];
            s.arrays[s.n++].axis = axis;
        } else {
            take_index(in, &s.rest, keys[i], whole.shape.extents[axis], whole.strides[axis]);
        }
        axis += axes_named_by(in, keys[i]);
    }
    s.is_element = !s.rest.shape.rank && !ellipses && !s.n;
    return s;
}

AfValue af_row(AfInfer *in, AfValue array, AfNode *k)
{
    AfArray whole = af_array(in, array), row = whole;
    row.data = af_offset(&in->b, whole.data, k, whole.strides[0]);
    row.shape.rank = 0;
    for (uint32_t axis = 1; axis < whole.shape.rank; axis++)
        af_add_axis(in, &row, whole.shape.extents[axis], whole.strides[axis]);
    return row.shape.rank ? af_view_of(in, &row) : af_load(in, &row);
}

AfValue af_get_from_array(AfInfer *in, AfValue array, AfValue key)
{
    AfSelection s = af_select_part(in, array, key);
    return s.n ? af_gather(in, &s) : s.is_element ? af_load(in, &s.rest) : af_view_of(in, &s.rest);
}

/* `a[i:] += x` ends by assigning a view to itself. */
static bool is_same_view(AfValue x, AfValue y)
{
    for (uint32_t i = 0; x.type == y.type && i < x.type->nleaves; i++)
        if (x.leaves[i] != y.leaves[i] && i != AF_LEAF_IDENTITY)
            return false;
    return x.type == y.type;
}

void af_set_in_array(AfInfer *in, AfValue array, AfValue key, AfValue value)
{
    if (!array.type->writable)
        af_raises(in, AF_VALUE_ERROR, "a write to a read-only array");
    AfSelection s = af_select_part(in, array, key);
    AfArray part = s.rest;
    if (s.n) {
        if (!af_assign_masked(in, &s, value))
            af_scatter(in, &s, value, 0);
        return;
    }
    if (!s.is_element) {
        AfValue target = af_view_of(in, &part);
        if (!is_same_view(target, value))
            af_assign(in, target, value);
        return;
    }
    AfNode *element = af_as_element(in, af_scalar_if_0d(in, value), part.type.element);
    af_stop_at_notes(in);
    af_will_change_array(in, &part);
    af_emit(&in->b, AF_STORE, AF_VOID, AF_NODES(part.owner, part.data, element));
}
