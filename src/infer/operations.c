/* operations.c - the rule for each primitive of untyped graphs, chosen by the sorts of its operands. */
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

enum { LONGEST_UNROLLING = 32 };

/* --- Truth and identity --- */

static AfValue truth_of_scalar(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    bool is_none = af_form(in, args[0]) == AF_FORM_NONE;
    AfNode *truth = is_none ? af_bool(&in->b, false) : af_cast(&in->b, af_number_in(in, args[0]), AF_BOOL);
    return af_scalar(in, AF_FORM_BOOL, truth);
}

AfNode *af_truth(AfInfer *in, AfValue v)
{
    if (af_is_sort(v, AF_SORT_ARRAY))
        v = af_item(in, 0, &v);
    if (af_is_sort(v, AF_SORT_SCALAR))
        return af_distribute(in, truth_of_scalar, 0, 1, &v).leaves[0];
    if (af_is_sort(v, AF_SORT_WIDE))
        return af_operate_widely(in, AF_PY_NE, v, af_int(in, af_i64(&in->b, 0))).leaves[0];
    if (af_is_object(v))
        return af_object_truth(in, v);
    if (af_is_sequence(v) || af_is_sort(v, AF_SORT_RANGE) || af_is_sort(v, AF_SORT_CHARACTER))
        return af_cast(&in->b, af_length(in, v), AF_BOOL);
    if (af_text_of(v) || (v.type->object && PyFunction_Check(v.type->object)))
        return af_bool(&in->b, PyObject_IsTrue(v.type->object));
    af_decline(in, "the truth of %s", af_describe(in, v));
}

static AfNode *identical(AfInfer *in, AfValue x, AfValue y)
{
    AfBuilder *b = &in->b;
    if (af_is_sort(x, AF_SORT_INSTANCE) || af_is_sort(y, AF_SORT_INSTANCE))
        return af_bool(b, x.type->sort == y.type->sort && x.type->number == y.type->number);
    if (in->request->standalone && af_are_of_other_classes(x.type, y.type))
        return af_bool(b, false);
    if (af_is_object(x) || af_is_object(y)) {
        if (in->request->standalone && !af_keeps_identity(x.type) && !af_keeps_identity(y.type))
            af_decline(in, "`is` between %s and %s", af_describe(in, x), af_describe(in, y));
        AfNode *ours = af_handle_of(in, x);
        return af_op2(b, AF_EQ, ours, af_handle_of(in, y));
    }
    if (af_is_none(x) || af_is_none(y))
        return af_has_form(in, af_is_none(x) ? y : x, AF_FORM_NONE);
    if (x.type->object && y.type->object)
        return af_bool(b, x.type == y.type);
    if (x.type == y.type && !memcmp(x.leaves, y.leaves, x.type->nleaves * sizeof(AfNode *)) &&
        !x.type->has_state && in->path.frame->next->in[0] == in->path.frame->next->in[1])
        return af_bool(b, true);
    if (y.type->forms == 1u << AF_FORM_BOOL) {
        if (!af_is_sort(x, AF_SORT_SCALAR) || af_form(in, x) != AF_FORM_BOOL)
            return af_bool(b, false);
        return af_op2(b, AF_EQ, af_number_in(in, x), y.leaves[0]);
    }
    AfSort least = Py_MIN(x.type->sort, y.type->sort);
    if (x.type->sort != y.type->sort && least <= AF_SORT_ARRAY)
        return af_bool(b, false);
    af_decline(in, "`is` between %s and %s", af_describe(in, x), af_describe(in, y));
}

/* --- Operators --- */

AfUfunc af_ufunc_of(AfPrim prim)
{
    switch (prim) {
    case AF_PY_ADD: return AF_U_ADD;
    case AF_PY_SUB: return AF_U_SUBTRACT;
    case AF_PY_MUL: return AF_U_MULTIPLY;
    case AF_PY_DIV: return AF_U_DIVIDE;
    case AF_PY_FLOORDIV: return AF_U_FLOOR_DIVIDE;
    case AF_PY_MOD: return AF_U_REMAINDER;
    case AF_PY_POW: return AF_U_POWER;
    case AF_PY_NEG: return AF_U_NEGATIVE;
    case AF_PY_POS: return AF_U_POSITIVE;
    case AF_PY_INVERT: return AF_U_INVERT;
    default: return prim <= AF_PY_XOR ? AF_U_LEFT_SHIFT + (prim - AF_PY_SHL) : AF_U_LESS + (prim - AF_PY_LT);
    }
}

static bool is_equality(AfPrim prim)
{
    return prim == AF_PY_EQ || prim == AF_PY_NE;
}

static AfValue scalar_operator(AfInfer *in, int prim, const AfValue *args)
{
    AfForm left = af_form(in, args[0]), right = af_form(in, args[1]);
    if (left == AF_FORM_NONE || right == AF_FORM_NONE) {
        if (!is_equality(prim))
            af_raises(in, AF_TYPE_ERROR, "arithmetic on None");
        if (af_is_numpy_form(left) || af_is_numpy_form(right))
            af_decline(in, "a comparison of a NumPy scalar with None");
        return af_scalar(in, AF_FORM_BOOL, af_bool(&in->b, (left == right) == (prim == AF_PY_EQ)));
    }
    /* np.float64 is a float, so a complex number on its left does not give way to it. */
    bool is_pythons =
        !af_is_numpy_form(left) && (!af_is_numpy_form(right) || (left == AF_FORM_COMPLEX && right == AF_F64));
    if (is_pythons)
        return af_python_operator(in, prim, args);
    return af_numpy_operator(in, af_ufunc_of(prim), args[0], args[1], af_absent(in));
}

/* Whether a value is a constant that is compared without running any user's code. */
static bool is_plain_constant(AfValue v)
{
    PyObject *object = v.type->object;
    return object &&
           (PyUnicode_CheckExact(object) || PyArray_DescrCheck(object) ||
            (PyType_Check(object) && !PyType_HasFeature((PyTypeObject *)object, Py_TPFLAGS_HEAPTYPE)));
}

static bool is_numeric(AfValue v)
{
    return af_is_sort(v, AF_SORT_SCALAR) || af_is_sort(v, AF_SORT_ARRAY);
}

static AfValue repeat_tuple(AfInfer *in, AfValue tuple, AfNode *times)
{
    if (times->kind != AF_CONST || times->integer > LONGEST_UNROLLING)
        af_decline(in, "a tuple whose length is known only at run time");
    AfValue all = times->integer > 0 ? tuple : af_compound(in, AF_SORT_TUPLE, 0, NULL);
    for (int64_t i = 1; i < times->integer; i++)
        all = af_concatenate(in, AF_SORT_TUPLE, all, tuple);
    return all;
}

AfValue af_operate(AfInfer *in, AfPrim prim, AfValue x, AfValue y)
{
    bool in_place = prim >= AF_PY_IADD && prim <= AF_PY_IXOR;
    if (in_place)
        prim = AF_PY_ADD + (prim - AF_PY_IADD);
    if (prim == AF_PY_MATMUL) {
        if (in_place ||
            !af_call_overload(in, af_numpy(in, "matmul"), (AfArguments){2, .at = (AfValue[]){x, y}}))
            af_decline(in, "this matrix product");
        return (AfValue){0};
    }
    if (af_is_sort(x, AF_SORT_ARRAY) || af_is_sort(y, AF_SORT_ARRAY)) {
        x = af_as_numeric(in, x);
        y = af_as_numeric(in, y);
    }
    if (prim == AF_PY_MUL && af_is_sort(x, AF_SORT_TUPLE) && af_forms(y) == 1u << AF_FORM_INT)
        return repeat_tuple(in, x, y.leaves[0]);
    if (af_is_sort(x, AF_SORT_SCALAR) && af_is_sort(y, AF_SORT_SCALAR))
        return af_distribute(in, scalar_operator, prim, AF_VALUES(x, y));
    if (is_numeric(x) && is_numeric(y))
        return af_numpy_operator(in, af_ufunc_of(prim), x, y,
                                 in_place && af_is_sort(x, AF_SORT_ARRAY) ? x : af_absent(in));
    if (af_is_sort(x, AF_SORT_TUPLE) && af_is_sort(y, AF_SORT_TUPLE)) {
        if (prim == AF_PY_ADD)
            return af_concatenate(in, AF_SORT_TUPLE, x, y);
        if (is_equality(prim))
            return af_compare_tuples(in, prim, x, y);
    }
    if (is_equality(prim) && is_plain_constant(x) && is_plain_constant(y)) {
        int test = prim == AF_PY_EQ ? Py_EQ : Py_NE;
        return af_literal(in, af_own(in->cx, PyObject_RichCompare(x.type->object, y.type->object, test)));
    }
    if (prim >= AF_PY_LT && prim <= AF_PY_GE && af_is_text(in, x) && af_is_text(in, y))
        return af_compare_text(in, prim, x, y);
    af_decline(in, "this operator on %s and %s", af_describe(in, x), af_describe(in, y));
}

/* --- Containers --- */

static AfValue get_item(AfInfer *in, AfValue container, AfValue key)
{
    if (af_is_sort(container, AF_SORT_ARRAY))
        return af_get_from_array(in, container, key);
    if (af_is_object(container) || af_is_text(in, container))
        return af_get_from_object(in, af_as_object(in, container), key);
    PyObject *method =
        container.type->object ? af_class_member(in, Py_TYPE(container.type->object), "__getitem__") : NULL;
    if (method && af_call_overload(in, method, (AfArguments){2, .at = (AfValue[]){container, key}}))
        return (AfValue){0};
    if (!af_is_sequence(container) && !af_is_sort(container, AF_SORT_RANGE))
        af_decline(in, "an item of %s", af_describe(in, container));
    return af_index_sequence(in, container, key);
}

static AfValue set_item(AfInfer *in, AfValue container, AfValue key, AfValue value)
{
    if (af_is_object(container))
        return af_set_in_object(in, container, key, value);
    if (!af_is_sort(container, AF_SORT_ARRAY))
        af_decline(in, "a store into %s", af_describe(in, container));
    af_set_in_array(in, container, key, value);
    return af_none(in);
}

static AfValue merge_keywords(AfInfer *in, AfValue ours, AfValue theirs)
{
    if (!af_is_sort(ours, AF_SORT_KEYWORDS) || !af_is_sort(theirs, AF_SORT_KEYWORDS))
        af_decline(in, "keywords from %s", af_describe(in, theirs));
    for (uint32_t i = 0; i < ours.type->nitems; i += 2)
        for (uint32_t k = 0; k < theirs.type->nitems; k += 2)
            if (!PyUnicode_Compare(ours.type->items[i]->object, theirs.type->items[k]->object))
                af_raises(in, AF_TYPE_ERROR, "a keyword that is given twice");
    return af_concatenate(in, AF_SORT_KEYWORDS, ours, theirs);
}

static bool matches_as(AfInfer *in, AfValue v, AfPrim test)
{
    PyTypeObject *class = af_is_object(v) ? af_class_of(in, v) : af_class_of_type(v.type);
    if (!af_is_sort(v, AF_SORT_SCALAR) && !class)
        af_decline(in, "a pattern for %s", af_describe(in, v));
    return class &&
           PyType_HasFeature(class, test == AF_PY_IS_SEQUENCE ? Py_TPFLAGS_SEQUENCE : Py_TPFLAGS_MAPPING);
}

/* --- Loops --- */

static AfValue iterator(AfInfer *in, AfValue sequence, AfNode *count, AfNode *length)
{
    return af_compound(in, AF_SORT_ITERATOR, AF_VALUES(sequence, af_int(in, count), af_int(in, length)));
}

/* Whether the length of a sequence has to be read again at each step. */
static bool may_grow(const AfPyType *t)
{
    for (uint32_t i = 0; t->sort > AF_SORT_KEYWORDS && i < t->nitems; i++)
        if (may_grow(t->items[i]))
            return true;
    return t->sort == AF_SORT_OBJECT &&
           !(t->is_certain && (t->class == &PyTuple_Type || af_noise_of_class(t->class) == AF_INERT));
}

AfValue af_start_loop(AfInfer *in, AfValue v)
{
    if (af_is_sort(v, AF_SORT_ITERATOR))
        return v;
    if (af_is_object(v)) {
        AfPyType known = *v.type;
        known.class = af_class_of(in, v);
        if (!af_is_indexed(in, known.class))
            return af_start_iterating(in, v);
        known.is_certain = !PyType_HasFeature(known.class, Py_TPFLAGS_HEAPTYPE);
        v.type = af_intern(&in->plan->types, known);
    }
    AfNode *length = af_length(in, v);
    if (af_is_sort(v, AF_SORT_RANGE) && v.type->number)
        length = af_op1(&in->b, AF_PROMISED, length);
    if (may_grow(v.type))
        return iterator(in, v, af_i64(&in->b, 0), af_i64(&in->b, 0));
    return af_try_to_unroll(in, iterator(in, v, af_i64(&in->b, 0), length), length);
}

/* A step is the iterator as it stood before the step. */
static AfValue iterate(AfInfer *in, AfPrim prim, AfValue it)
{
    AfBuilder *b = &in->b;
    if (af_is_object(it))
        return af_step_iterator(in, prim, it);
    if (!af_is_sort(it, AF_SORT_ITERATOR))
        af_decline(in, "a loop over %s", af_describe(in, it));
    AfValue *parts = af_items(in, it);
    AfNode *count = af_op1(b, AF_NATURAL, parts[1].leaves[0]), *length = parts[2].leaves[0];
    switch (prim) {
    case AF_PY_NEXT:
        /* No exit may resume between this and the `rest`, where the interpreter's iterator is ahead. */
        af_checkpoint(in);
        return may_grow(parts[0].type) ? iterator(in, parts[0], count, af_length(in, parts[0])) : it;
    case AF_PY_MORE: return af_scalar(in, AF_FORM_BOOL, af_op2(b, AF_LT, count, length));
    case AF_PY_ITEM: return af_nth(in, parts[0], count);
    default: return af_next_round(in, it, iterator(in, parts[0], af_op2k(b, AF_ADD, count, 1), length));
    }
}

/* --- All of them --- */

bool af_can_evaluate(AfPrim prim)
{
    return prim != AF_PY_KEEP && prim != AF_PY_TRY && af_prims[prim].effect != AF_EXCEPTS &&
           (prim < AF_PY_NEXT || prim > AF_PY_REST);
}

static bool involves_objects(AfInfer *in, AfValue x, AfValue y)
{
    bool has_list = af_is_sort(x, AF_SORT_LIST) || af_is_sort(y, AF_SORT_LIST);
    return af_is_instance(x) || af_is_instance(y) || af_is_text(in, x) ||
           (has_list && !af_is_sort(x, AF_SORT_ARRAY) && !af_is_sort(y, AF_SORT_ARRAY));
}

static bool takes_virtual_instances(AfPrim prim)
{
    return (prim >= AF_PY_ADD && prim <= AF_PY_INVERT) || prim == AF_PY_IS || prim == AF_PY_TUPLE ||
           prim == AF_PY_KEYWORDS || prim == AF_PY_TRY || prim == AF_PY_GETATTR || prim == AF_PY_SETATTR ||
           prim == AF_PY_SUPER || prim == AF_PY_BOUND || prim == AF_PY_SETGLOBAL;
}

static AfValue keep(AfInfer *in, const AfNode *n)
{
    AfValue v = in->is_loud && n->in[1]->kind != AF_CONST ? af_operand(in, n, 1) : af_none(in);
    af_keep_alive(in, (uint32_t)PyLong_AsLong(n->in[0]->object), &v);
    return af_none(in);
}

AfValue af_apply(AfInfer *in, const AfNode *n)
{
    AfBuilder *b = &in->b;
    if (n->prim == AF_PY_KEEP)
        return keep(in, n);
    if (n->prim == AF_PY_UNTRY)
        return af_none(in);
    AfValue *x = AF_NEW(in->cx, AfValue, n->nin);
    for (uint32_t i = n->prim == AF_PY_TRY; i < n->nin; i++)
        x[i] = af_operand(in, n, i);
    for (uint32_t i = 0; i < n->nin && !takes_virtual_instances(n->prim); i++)
        x[i] = af_make_real(in, x[i]);
    AfValue result = in->request->standalone ? af_apply_on_heap(in, n, x) : (AfValue){0};
    if (result.type)
        return result;
    bool is_operator = n->prim >= AF_PY_ADD && n->prim <= AF_PY_INVERT;
    AfValue wide = is_operator ? af_operate_widely(in, n->prim, x[0], x[n->nin - 1]) : (AfValue){0};
    if (wide.type)
        return wide;
    if (is_operator)
        return (involves_objects(in, x[0], x[n->nin - 1]) ? af_operate_on_objects
                                                          : af_operate)(in, n->prim, x[0], x[n->nin - 1]);

    switch (n->prim) {
    case AF_PY_TRUTH: return af_scalar(in, AF_FORM_BOOL, af_truth(in, x[0]));
    case AF_PY_NOT: return af_scalar(in, AF_FORM_BOOL, af_op1(b, AF_NOT, af_truth(in, x[0])));
    case AF_PY_IS: return af_scalar(in, AF_FORM_BOOL, identical(in, x[0], x[1]));
    case AF_PY_IN: return af_contains(in, x[0], x[1]);

    case AF_PY_TUPLE: return af_compound(in, AF_SORT_TUPLE, n->nin, x);
    case AF_PY_TRY: return af_compound(in, AF_SORT_TUPLE, n->nin - 1, x + 1);
    case AF_PY_LIST: return af_compound(in, AF_SORT_LIST, n->nin, x);
    case AF_PY_SLICE: return af_compound(in, AF_SORT_SLICE, n->nin, x);
    case AF_PY_KEYWORDS: return af_compound(in, AF_SORT_KEYWORDS, n->nin, x);
    case AF_PY_MERGE: return merge_keywords(in, x[1], x[2]);
    case AF_PY_APPEND:
    case AF_PY_EXTEND:
        if (af_is_object(x[0]) || (n->prim == AF_PY_EXTEND && !af_is_sequence(x[1])))
            return af_build_container(in, n, x);
        return af_concatenate(in, AF_SORT_LIST, x[0],
                              n->prim == AF_PY_EXTEND ? x[1] : af_compound(in, AF_SORT_LIST, 1, x + 1));
    case AF_PY_SET:
    case AF_PY_DICT:
    case AF_PY_SET_ADD:
    case AF_PY_SET_UPDATE:
    case AF_PY_DICT_ADD:
    case AF_PY_DICT_UPDATE: return af_build_container(in, n, x);
    case AF_PY_FREEZE: return af_unpack(in, x[0], -1);
    case AF_PY_SPREAD: return af_unpack(in, x[1], -1);
    case AF_PY_UNPACK: return af_unpack(in, x[0], x[1].leaves[0]->integer);
    case AF_PY_PICK:
    case AF_PY_GETITEM: return get_item(in, x[0], x[1]);
    case AF_PY_SETITEM: return set_item(in, x[0], x[1], x[2]);
    case AF_PY_GETATTR: return af_attribute(in, x[0], x[1]);
    case AF_PY_SETATTR: return af_set_attribute_of(in, x[0], x[1].type->object, x[2]);
    case AF_PY_CALL: return af_call(in, x[0], x[1], x[2]);

    case AF_PY_SUPER:
        if (x[0].type->object != (PyObject *)&PySuper_Type || !x[1].type->object || !af_is_instance(x[2]))
            af_decline(in, "this use of super()");
        return af_compound(in, AF_SORT_SUPER, 2, x + 1);
    case AF_PY_LEN: return af_len(in, 0, x);
    case AF_PY_IS_SEQUENCE:
    case AF_PY_IS_MAPPING: return af_scalar(in, AF_FORM_BOOL, af_bool(b, matches_as(in, x[0], n->prim)));
    case AF_PY_SUM_START:
    case AF_PY_SUM_STEP:
    case AF_PY_SUM_END: return af_step_sum(in, n->prim, x);

    case AF_PY_GLOBAL:
    case AF_PY_SETGLOBAL:
    case AF_PY_FREE:
    case AF_PY_CELL:
    case AF_PY_DEREF:
    case AF_PY_SETCELL:
    case AF_PY_FUNCTION:
    case AF_PY_DEFAULTS:
    case AF_PY_KWDEFAULTS:
    case AF_PY_ANNOTATIONS:
    case AF_PY_ANNOTATE:
    case AF_PY_CLOSURE: return af_use_name(in, n, x);
    case AF_PY_UNBOUND: return af_absent(in);
    case AF_PY_BOUND: return af_check_bound(in, x[0]);

    case AF_PY_ITER: return af_start_loop(in, x[0]);
    case AF_PY_NEXT:
    case AF_PY_MORE:
    case AF_PY_ITEM:
    case AF_PY_REST: return iterate(in, n->prim, x[0]);
    default: af_decline(in, "the operation %s", af_prims[n->prim].name);
    }
}
