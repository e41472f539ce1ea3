/* sequences.c - tuples, ranges, and all that a `for` loop can walk.
 * Each has a length and an n-th item, so an iterator is just a counter. */
#include "infer/heap/heap.h"

enum { LONGEST_UNPACKING = 64 };

static AfNode *int_item(AfInfer *in, AfValue compound, uint32_t i)
{
    return af_number_in(in, af_items(in, compound)[i]);
}

AfNode *af_range_length(AfInfer *in, AfNode *start, AfNode *stop, AfNode *step)
{
    AfBuilder *b = &in->b;
    AfNode *rises = af_op2(b, AF_LT, af_i64(b, 0), step);
    AfNode *low = af_select(b, rises, start, stop), *high = af_select(b, rises, stop, start);
    AfNode *is_vast = af_op2(b, AF_SUB_OVERFLOWS, high, low);
    af_check_not(in, is_vast, AF_BIG_INT, "a range that spans more than 2**63");
    AfNode *span = af_op2k(b, AF_MAX, af_op2(b, AF_SUB, high, low), 0), *stride = af_op1(b, AF_ABS, step);
    if (af_equals(stride, 1))
        return span;
    AfNode *last = af_cast(b, af_op2k(b, AF_SUB, span, 1), AF_U64);
    last = af_cast(b, af_op2(b, AF_FLOORDIV, last, af_cast(b, stride, AF_U64)), AF_I64);
    return af_op1(b, AF_NATURAL, af_select(b, af_op2k(b, AF_EQ, span, 0), span, af_op2k(b, AF_ADD, last, 1)));
}

AfNode *af_length(AfInfer *in, AfValue sequence)
{
    AfBuilder *b = &in->b;
    AfValue *items = af_items(in, sequence);
    switch (sequence.type->sort) {
    case AF_SORT_TUPLE:
    case AF_SORT_LIST: return af_i64(b, sequence.type->nitems);
    case AF_SORT_ARRAY:
        if (!sequence.type->rank)
            af_raises(in, AF_TYPE_ERROR, "the length of a 0-d array");
        return af_array(in, sequence).shape.extents[0];
    case AF_SORT_RANGE: {
        AfNode *start = int_item(in, sequence, 0), *stop = int_item(in, sequence, 1);
        return af_range_length(in, start, stop, int_item(in, sequence, 2));
    }
    case AF_SORT_OBJECT: return af_object_length(in, sequence);
    case AF_SORT_CONSTANT:
        if (!PyUnicode_CheckExact(sequence.type->object))
            af_decline(in, "the items of %s", af_describe(in, sequence));
        return af_i64(b, PyUnicode_GET_LENGTH(sequence.type->object));
    case AF_SORT_CHARACTER: return af_i64(b, 1);
    case AF_SORT_ENUMERATE: return af_length(in, items[0]);
    case AF_SORT_REVERSED: return sequence.type->nitems > 1 ? items[1].leaves[0] : af_length(in, items[0]);
    case AF_SORT_ZIP: {
        AfNode *least = af_length(in, items[0]);
        for (uint32_t i = 1; i < sequence.type->nitems; i++)
            least = af_op2(b, AF_MIN, least, af_length(in, items[i]));
        return least;
    }
    default: af_decline(in, "the items of %s", af_describe(in, sequence));
    }
}

static AfValue nth_of_items(AfInfer *in, AfValue sequence, AfNode *k)
{
    AfValue *items = af_items(in, sequence);
    if (k->kind == AF_CONST && k->integer >= 0 && k->integer < sequence.type->nitems)
        return items[k->integer];
    if (!sequence.type->nitems || k->kind == AF_CONST)
        af_raises(in, AF_INDEX_ERROR, "an index out of range");
    const AfPyType *all = items[0].type;
    for (uint32_t i = 1; all && i < sequence.type->nitems; i++)
        all = af_join_types(in, (AfValue){all, AF_NEW(in->cx, AfNode *, all->nleaves)}, items[i]);
    if (!all)
        return af_object_nth(in, af_as_object(in, sequence), k);
    AfValue item = items[0];
    for (uint32_t i = 1; i < sequence.type->nitems; i++)
        item = af_merge(in, af_op2k(&in->b, AF_EQ, k, i), items[i], item);
    return item;
}

AfValue af_nth(AfInfer *in, AfValue sequence, AfNode *k)
{
    AfBuilder *b = &in->b;
    AfValue *items = af_items(in, sequence);
    switch (sequence.type->sort) {
    case AF_SORT_ARRAY: return af_row(in, sequence, k);
    case AF_SORT_OBJECT: return af_object_nth(in, sequence, k);
    case AF_SORT_CONSTANT: return af_character_at(in, af_handle_of(in, sequence), k);
    case AF_SORT_CHARACTER: return sequence;
    case AF_SORT_RANGE: {
        AfNode *start = int_item(in, sequence, 0), *step = int_item(in, sequence, 2);
        AfNode *item = af_op2(b, AF_ADD, start, af_op2(b, AF_MUL, k, step));
        /* Items lie between the start and the stop. */
        bool rises = af_is_natural(step), falls = step->kind == AF_CONST && !rises;
        AfNode *stop = int_item(in, sequence, 1);
        bool stops_in_time = af_is_natural(stop) || af_equals(stop, -1);
        bool is_natural = (rises && af_is_natural(start)) || (falls && stops_in_time);
        return af_int(in, is_natural ? af_op1(b, AF_NATURAL, item) : item);
    }
    case AF_SORT_REVERSED:
        k = af_op2(b, AF_SUB, af_op2k(b, AF_SUB, af_length(in, sequence), 1), k);
        if (sequence.type->nitems > 1)
            af_check(in, af_op2(b, AF_LT, k, af_length(in, items[0])), AF_EXIT_PYTHON,
                     "a reversed list that shrinks");
        return af_nth(in, items[0], af_op1(b, AF_NATURAL, k));
    case AF_SORT_ENUMERATE: {
        AfValue number = af_int(in, af_op2(b, AF_ADD, k, items[1].leaves[0]));
        return af_compound(in, AF_SORT_TUPLE, AF_VALUES(number, af_nth(in, items[0], k)));
    }
    case AF_SORT_ZIP:
        for (uint32_t i = 0; i < sequence.type->nitems; i++)
            items[i] = af_nth(in, items[i], k);
        return af_compound(in, AF_SORT_TUPLE, sequence.type->nitems, items);
    default: return nth_of_items(in, sequence, k);
    }
}

AfValue af_unpack(AfInfer *in, AfValue sequence, int64_t n)
{
    AfNode *length = af_length(in, sequence);
    if (n < 0 && length->kind != AF_CONST)
        af_decline(in, "all the items of %s at once", af_describe(in, sequence));
    if (n < 0)
        n = length->integer;
    if (n > LONGEST_UNPACKING)
        af_decline(in, "more than %d items at once", LONGEST_UNPACKING);
    af_check(in, af_op2k(&in->b, AF_EQ, length, n), AF_VALUE_ERROR, "the wrong number of values to unpack");
    AfValue items[LONGEST_UNPACKING];
    for (int64_t i = 0; i < n; i++)
        items[i] = af_nth(in, sequence, af_i64(&in->b, i));
    return af_compound(in, AF_SORT_TUPLE, (uint32_t)n, items);
}

AfValue af_index_sequence(AfInfer *in, AfValue sequence, AfValue key)
{
    AfNode *length = af_length(in, sequence);
    if (!af_is_sort(key, AF_SORT_SLICE))
        return af_nth(in, sequence, af_wrap_index(in, key, length));
    AfSpan span = af_span(in, key, length);
    if (!af_is_sequence(sequence) || span.start->kind != AF_CONST || span.count->kind != AF_CONST ||
        span.step->kind != AF_CONST)
        af_decline(in, "this slice of %s", af_describe(in, sequence));
    AfValue *all = af_items(in, sequence), *items = AF_NEW(in->cx, AfValue, (size_t)span.count->integer);
    for (int64_t i = 0; i < span.count->integer; i++)
        items[i] = all[span.start->integer + i * span.step->integer];
    return af_compound(in, sequence.type->sort, (uint32_t)span.count->integer, items);
}

AfValue af_concatenate(AfInfer *in, AfSort sort, AfValue x, AfValue y)
{
    uint32_t nx = x.type->nitems, ny = y.type->nitems;
    AfValue *items = AF_NEW(in->cx, AfValue, nx + ny);
    memcpy(items, af_items(in, x), nx * sizeof *items);
    memcpy(items + nx, af_items(in, y), ny * sizeof *items);
    return af_compound(in, sort, nx + ny, items);
}

/* Containers try identity first, which matters for NaNs and arrays, and which native code does not track. */
static AfNode *matches(AfInfer *in, AfValue x, AfValue y)
{
    if (af_is_text(in, x) && af_is_text(in, y))
        return af_truth(in, af_compare_text(in, AF_PY_EQ, x, y));
    if (af_is_sort(x, AF_SORT_ARRAY) || af_is_sort(y, AF_SORT_ARRAY) || af_is_object(x) || af_is_object(y))
        af_decline(in, "a comparison of containers of objects");
    if (af_is_inexact(x.type->element) && af_is_inexact(y.type->element)) {
        AfNode *is_nan = af_compute(&(AfElement){.in = in}, AF_U_ISNAN, x.leaves[0], x.leaves[0]);
        af_check_not(in, is_nan, AF_EXIT_PYTHON, "a NaN in a container");
    }
    return af_truth(in, af_operate(in, AF_PY_EQ, x, y));
}

AfValue af_compare_tuples(AfInfer *in, AfPrim prim, AfValue x, AfValue y)
{
    AfBuilder *b = &in->b;
    AfValue *ours = af_items(in, x), *theirs = af_items(in, y);
    AfNode *equal = af_bool(b, x.type->nitems == y.type->nitems);
    for (uint32_t i = 0; i < Py_MIN(x.type->nitems, y.type->nitems); i++)
        equal = af_op2(b, AF_AND, equal, matches(in, ours[i], theirs[i]));
    return af_scalar(in, AF_FORM_BOOL, prim == AF_PY_EQ ? equal : af_op1(b, AF_NOT, equal));
}

AfValue af_contains(AfInfer *in, AfValue item, AfValue container)
{
    if (!af_is_sequence(container) && (af_is_object(container) || af_is_text(in, container)))
        return af_search_object(in, item, container);
    if (!af_is_sequence(container))
        af_decline(in, "a search in %s", af_describe(in, container));
    AfValue *items = af_items(in, container);
    AfNode *found = af_bool(&in->b, false);
    for (uint32_t i = 0; i < container.type->nitems; i++)
        found = af_op2(&in->b, AF_OR, found, matches(in, items[i], item));
    return af_scalar(in, AF_FORM_BOOL, found);
}

/* --- Built-in functions --- */

AfValue af_len(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    if (af_is_sort(args[0], AF_SORT_KEYWORDS))
        return af_int(in, af_i64(&in->b, args[0].type->nitems / 2));
    if (args[0].type->sort > AF_SORT_LIST)
        af_raises(in, AF_TYPE_ERROR, "the length of an iterator");
    return af_int(in, (af_is_object(args[0]) ? af_object_size : af_length)(in, args[0]));
}

AfValue af_range(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    bool has_start = !af_is_unbound(args[1]);
    AfNode *start = has_start ? af_as_index(in, args[0]) : af_i64(b, 0),
           *stop = af_as_index(in, args[has_start]);
    AfNode *step = af_is_unbound(args[2]) ? af_i64(b, 1) : af_as_index(in, args[2]);
    af_check(in, af_op2k(b, AF_NE, step, 0), AF_VALUE_ERROR, "a step of zero");
    return af_compound(in, AF_SORT_RANGE, AF_VALUES(af_int(in, start), af_int(in, stop), af_int(in, step)));
}

AfValue af_prange(AfInfer *in, int datum, const AfValue *args)
{
    AfValue range = af_range(in, datum, args);
    AfPyType type = *range.type;
    type.number = 1;
    return (AfValue){af_intern(&in->plan->types, type), range.leaves};
}

AfValue af_slice(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfValue none = af_none(in);
    if (af_is_unbound(args[1]))
        return af_compound(in, AF_SORT_SLICE, AF_VALUES(none, args[0], none));
    return af_compound(in, AF_SORT_SLICE,
                       AF_VALUES(args[0], args[1], af_is_unbound(args[2]) ? none : args[2]));
}

AfValue af_tuple(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_is_sort(args[0], AF_SORT_TUPLE) ? args[0] : af_unpack(in, args[0], -1);
}

AfValue af_enumerate(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfNode *length = af_length(in, args[0]),
           *start = af_is_unbound(args[1]) ? af_i64(b, 0) : af_as_index(in, args[1]);
    af_check_not(in, af_op2(b, AF_ADD_OVERFLOWS, length, start), AF_BIG_INT, "an int of more than 64 bits");
    return af_compound(in, AF_SORT_ENUMERATE, AF_VALUES(args[0], af_int(in, start)));
}

/* (sequences, strict) */
AfValue af_zip(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    uint32_t n = args[0].type->nitems;
    if (!n)
        af_decline(in, "zip() of nothing");
    AfValue *items = af_items(in, args[0]), zip = af_compound(in, AF_SORT_ZIP, n, items);
    AfNode *length = af_length(in, zip);
    if (!af_is_unbound(args[1]) && af_known(in, af_truth(in, args[1]), "`strict`"))
        for (uint32_t i = 0; i < n; i++)
            af_check(in, af_op2(&in->b, AF_EQ, af_length(in, items[i]), length), AF_VALUE_ERROR,
                     "unequal lengths");
    return zip;
}

AfValue af_reversed(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    if (in->request->standalone && af_is_object(args[0]))
        return af_compound(in, AF_SORT_REVERSED, AF_VALUES(args[0], af_int(in, af_length(in, args[0]))));
    if (af_is_object(args[0]) || af_is_sort(args[0], AF_SORT_KEYWORDS))
        af_decline(in, "reversed() of %s", af_describe(in, args[0]));
    af_len(in, 0, args);
    return af_compound(in, AF_SORT_REVERSED, 1, args);
}
