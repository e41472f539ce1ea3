/* containers.c - lists, dicts and sets, and tuples and bytes that are objects.
 * Items are read and written in place. What is left goes to CPython's own functions, quietly. */
#include "infer/heap/heap.h"

static bool is_a(PyTypeObject *class, unsigned long flag)
{
    return PyType_FastSubclass(class, flag);
}

bool af_is_indexed(AfInfer *in, PyTypeObject *class)
{
    if (in->request->standalone && af_kind_of_class(class) != AF_IS_TUPLE)
        return af_is_indexed_on_heap(class);
    if (class != &PyTuple_Type && is_a(class, Py_TPFLAGS_TUPLE_SUBCLASS))
        return af_inherits(in, class, &PyTuple_Type, "__getitem__") &&
               af_inherits(in, class, &PyTuple_Type, "__len__") &&
               af_inherits(in, class, &PyTuple_Type, "__iter__");
    return class == &PyList_Type || class == &PyTuple_Type || class == &PyUnicode_Type ||
           class == &PyBytes_Type || class == &PyByteArray_Type;
}

static bool is_set(const PyTypeObject *class)
{
    return class == &PySet_Type || class == &PyFrozenSet_Type;
}

/* The size of any container whose class keeps one in a field. */
AfNode *af_object_size(AfInfer *in, AfValue v)
{
    if (in->request->standalone)
        return af_size_on_heap(in, v);
    PyTypeObject *class = af_class_of(in, v);
    AfNode *object = v.leaves[0], *size;
    bool is_deque = af_noise_of_class(class) == AF_QUIET && !strcmp(class->tp_name, "collections.deque");
    if (class == &PyList_Type || class == &PyByteArray_Type || is_deque)
        size = af_load_from(in, object, AF_I64, offsetof(PyVarObject, ob_size));
    else if (af_is_indexed(in, class))
        size = af_field(in, object, AF_I64, offsetof(PyVarObject, ob_size));
    else if (is_a(class, Py_TPFLAGS_DICT_SUBCLASS) && af_inherits(in, class, &PyDict_Type, "__len__"))
        size = af_load_from(in, object, AF_I64, offsetof(PyDictObject, ma_used));
    else if (is_set(class))
        size = af_load_from(in, object, AF_I64, offsetof(PySetObject, used));
    else
        af_decline(in, "the length of %s", af_describe(in, v));
    return af_op1(&in->b, AF_NATURAL, size);
}

AfNode *af_object_length(AfInfer *in, AfValue v)
{
    if (!af_is_indexed(in, af_class_of(in, v)))
        af_decline(in, "the items of %s", af_describe(in, v));
    return af_object_size(in, v);
}

static AfNode *place_of(AfInfer *in, PyTypeObject *class, AfNode *object, AfNode *k)
{
    bool holds_bytes = class == &PyBytes_Type || class == &PyByteArray_Type;
    AfNode *first = class == &PyList_Type ? af_load_from(in, object, AF_PTR, offsetof(PyListObject, ob_item))
                    : class == &PyByteArray_Type
                        ? af_load_from(in, object, AF_PTR, offsetof(PyByteArrayObject, ob_start))
                    : holds_bytes ? af_address_in(in, object, offsetof(PyBytesObject, ob_sval))
                                  : af_address_in(in, object, offsetof(PyTupleObject, ob_item));
    return af_offset(&in->b, first, k, af_i64(&in->b, holds_bytes ? 1 : 8));
}

AfValue af_object_nth(AfInfer *in, AfValue v, AfNode *k)
{
    PyTypeObject *class = af_class_of(in, v);
    AfNode *object = v.leaves[0];
    if (class == &PyUnicode_Type)
        return af_character_at(in, object, k);
    if (in->request->standalone)
        return af_nth_on_heap(in, v, k);
    AfNode *place = place_of(in, class, object, k);
    if (class == &PyBytes_Type || class == &PyByteArray_Type)
        return af_int(in, af_cast(&in->b, af_emit(&in->b, AF_LOAD, AF_U8, AF_NODES(object, place)), AF_I64));
    const AfPyType *expected = af_expected(in, v.type->hint, AF_PART_ITEM),
                   *fields = af_expected(in, v.type->hint, AF_PART_KEY);
    if (class != &PyList_Type && fields && k->kind == AF_CONST && (uint64_t)k->integer < fields->nitems)
        expected = fields->items[k->integer];
    return af_pending(in, af_emit(&in->b, AF_LOAD, AF_HANDLE, AF_NODES(object, place)), expected);
}

/* --- Keys --- */

/* Whether hashing a value and comparing it runs no Python code, and cannot fail. */
static bool is_plain_key(AfInfer *in, AfValue key)
{
    if (af_is_instance(key)) {
        PyTypeObject *class = key.type->class ? af_class_of(in, key) : NULL;
        return class && (af_noise_of_class(class) == AF_INERT ||
                         (af_inherits(in, class, &PyBaseObject_Type, "__hash__") &&
                          af_inherits(in, class, &PyBaseObject_Type, "__eq__")));
    }
    for (uint32_t i = 0; af_is_sort(key, AF_SORT_TUPLE) && i < key.type->nitems; i++)
        if (!is_plain_key(in, af_items(in, key)[i]))
            return false;
    return af_is_sort(key, AF_SORT_TUPLE) || af_is_sort(key, AF_SORT_WIDE) ||
           af_is_sort(key, AF_SORT_SCALAR) || af_is_sort(key, AF_SORT_CHARACTER) ||
           (key.type->object && af_noise_of_class(Py_TYPE(key.type->object)) == AF_INERT);
}

static bool acts_as_dict(AfInfer *in, PyTypeObject *class, const char *method)
{
    return is_a(class, Py_TPFLAGS_DICT_SUBCLASS) && af_inherits(in, class, &PyDict_Type, method);
}

/* An operand that object.def marks with a star. */
typedef struct {
    AfNode *handle, *number;
} Starred;

static Starred starred(AfInfer *in, AfValue v)
{
    if (v.type->forms == 1u << AF_FORM_INT)
        return (Starred){af_integer(in->b.module, AF_HANDLE, 0), v.leaves[0]};
    return (Starred){af_handle_of(in, v), af_i64(&in->b, 0)};
}

static AfValue look_up(AfInfer *in, AfValue dict, AfValue key, const AfValue *otherwise)
{
    const AfPyType *expected = af_expected(in, dict.type->hint, AF_PART_ITEM);
    Starred k = starred(in, key);
    AfNode *missing = otherwise ? af_handle_of(in, *otherwise) : af_integer(in->b.module, AF_HANDLE, 0);
    AfNode *site = af_site(in, AF_KEY_ERROR, "a key that is missing");
    if (otherwise && (expected || !af_is_none(*otherwise)))
        expected = af_blend(in, expected, af_expect_boxed(in, otherwise->type));
    return af_pending(
        in, af_attempt(in, AF_LOOKUP, AF_HANDLE, site, AF_NODES(dict.leaves[0], k.handle, k.number, missing)),
        expected);
}

/* (dict, key, default) */
AfValue af_dict_get(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfValue otherwise = af_is_unbound(args[2]) ? af_none(in) : af_settle(in, args[2]);
    return is_plain_key(in, args[1]) ? look_up(in, args[0], args[1], &otherwise) : (AfValue){0};
}

/* --- Operations --- */

static const AfPyType *like(AfInfer *in, AfValue v)
{
    return af_expect_boxed(in, v.type);
}

AfValue af_get_from_object(AfInfer *in, AfValue container, AfValue key)
{
    PyTypeObject *class = af_class_of(in, container);
    if (af_is_indexed(in, class) && af_is_sort(key, AF_SORT_SLICE))
        return af_run_operation(in, Py_MIN(af_noise_of(in, 1, &key), AF_QUIET),
                                af_object_type(in,
                                               is_a(class, Py_TPFLAGS_TUPLE_SUBCLASS) ? &PyTuple_Type : class,
                                               container.type->hint));
    if (af_is_indexed(in, class))
        return af_object_nth(in, container, af_wrap_index(in, key, af_object_size(in, container)));
    const AfPyType *item = af_expected(in, container.type->hint, AF_PART_ITEM);
    if (class == &PyDict_Type && is_plain_key(in, key))
        return look_up(in, container, key, NULL);
    if (acts_as_dict(in, class, "__getitem__") || af_noise_of_class(class) == AF_QUIET)
        return af_run_operation(in, AF_QUIET, item);
    return af_call_special(in, class, "__getitem__", (AfArguments){2, .at = (AfValue[]){container, key}});
}

AfValue af_set_in_object(AfInfer *in, AfValue container, AfValue key, AfValue value)
{
    PyTypeObject *class = af_class_of(in, container);
    AfNode *object = container.leaves[0];
    bool is_dict = acts_as_dict(in, class, "__setitem__"), is_slice = af_is_sort(key, AF_SORT_SLICE);
    if (!is_dict && af_noise_of_class(class) == AF_LOUD)
        return af_call_special(in, class, "__setitem__",
                               (AfArguments){3, .at = (AfValue[]){container, key, value}});
    value = af_settle(in, value);
    /* What is replaced may have a finaliser. */
    af_expected(in, container.type->hint, AF_PART_ITEM);
    af_learn(in, container.type->hint, AF_PART_ITEM, is_slice ? af_expected_items(in, value) : value.type);
    if (is_dict)
        af_learn(in, container.type->hint, AF_PART_KEY, key.type);

    if (is_dict && is_plain_key(in, key)) {
        Starred k = starred(in, key), v = starred(in, value);
        af_will_write(in, object);
        af_attempt(in, AF_SET_ITEM, AF_I64, af_memory_site(in),
                   AF_NODES(object, k.handle, k.number, v.handle, v.number));
    } else if (class == &PyList_Type && !is_slice) {
        af_put(in, object, place_of(in, class, object, af_wrap_index(in, key, af_object_size(in, container))),
               value);
    } else if (class == &PyByteArray_Type && !is_slice) {
        AfNode *place = place_of(in, class, object, af_wrap_index(in, key, af_object_size(in, container)));
        AfNode *byte = af_as_element(in, af_int(in, af_as_index(in, value)), AF_U8);
        af_will_write(in, object);
        af_emit(&in->b, AF_STORE, AF_VOID, AF_NODES(object, place, byte));
    } else {
        af_run_operation(in, is_slice && af_noise_of(in, 1, &value) == AF_LOUD ? AF_LOUD : AF_QUIET, NULL);
    }
    return af_none(in);
}

/* list.append and set.add: (container, item) */
AfValue af_add_to(AfInfer *in, int is_keyed, const AfValue *args)
{
    AfValue item = af_settle(in, args[1]);
    af_learn(in, args[0].type->hint, AF_PART_ITEM, item.type);
    if (is_keyed && !is_plain_key(in, item))
        return (AfValue){0};
    AfNode *boxed = af_handle_of(in, item);
    af_will_write(in, args[0].leaves[0]);
    af_attempt(in, AF_APPEND, AF_I64, af_memory_site(in), AF_NODES(args[0].leaves[0], boxed));
    return af_none(in);
}

AfValue af_search_object(AfInfer *in, AfValue item, AfValue container)
{
    if (af_is_sort(item, AF_SORT_CHARACTER) && af_text_of(container))
        return af_search_text(in, item, container.type->object);
    container = af_as_object(in, container);
    PyTypeObject *class = af_class_of(in, container);
    bool is_keyed = is_set(class) || acts_as_dict(in, class, "__contains__");
    if (is_keyed && is_plain_key(in, item)) {
        Starred key = starred(in, item);
        AfNode *found = af_attempt(in, AF_CONTAINS, AF_I64, af_memory_site(in),
                                   AF_NODES(container.leaves[0], key.handle, key.number));
        return af_scalar(in, AF_FORM_BOOL, af_cast(&in->b, found, AF_BOOL));
    }
    if (!is_keyed && af_noise_of_class(class) == AF_LOUD)
        af_decline(in, "a search in %s", af_describe(in, container));
    return af_run_operation(in, AF_QUIET, af_scalar_type(&in->plan->types, AF_FORM_BOOL));
}

AfNode *af_object_truth(AfInfer *in, AfValue v)
{
    PyTypeObject *class = af_class_of(in, v);
    if (class == Py_TYPE(Py_None))
        return af_bool(&in->b, false);
    if (!af_inherits(in, class, &PyBaseObject_Type, "__bool__"))
        af_decline(in, "the truth of %s", af_describe(in, v));
    if (af_inherits(in, class, &PyBaseObject_Type, "__len__"))
        return af_bool(&in->b, true);
    return af_cast(&in->b, af_object_size(in, v), AF_BOOL);
}

AfValue af_operate_on_objects(AfInfer *in, AfPrim prim, AfValue x, AfValue y)
{
    AfValue both[] = {x, y};
    for (int i = 0; i < 2; i++)
        if (af_is_instance(both[i]) && both[i].type->class &&
            PyType_HasFeature(af_class_of(in, both[i]), Py_TPFLAGS_HEAPTYPE))
            return af_operate_on_instances(in, prim, x, y);
    if ((prim == AF_PY_IADD || prim == AF_PY_ADD) && af_is_text(in, x) && af_is_text(in, y))
        return af_extend_text(in, x, y);
    AfNoise noise = af_noise_of(in, 2, both);
    if (noise == AF_LOUD || (prim >= AF_PY_LT && prim <= AF_PY_GE) || prim >= AF_PY_NEG)
        return af_operate(in, prim, x, y);
    /* What is joined, repeated or formatted gives its like. */
    AfValue model = af_is_sort(x, AF_SORT_SCALAR) ? y : x;
    AfHint *hint = model.type->hint ? model.type->hint : af_hint_here(in, 0);
    PyTypeObject *class = af_is_sort(model, AF_SORT_TUPLE) ? &PyTuple_Type : like(in, model)->class;
    if (!class || class == &PyLong_Type)
        return af_run_operation(in, noise, NULL);
    for (int i = 0; i < 2 && af_noise_of_class(class) != AF_INERT; i++)
        if (both[i].type->hint != hint && class != &PyDict_Type)
            af_learn(in, hint, AF_PART_ITEM, af_expected_items(in, both[i]));
    return af_run_operation(in, prim == AF_PY_MUL ? AF_INERT : noise, af_object_type(in, class, hint));
}

/* --- Displays and comprehensions --- */

AfValue af_build_container(AfInfer *in, const AfNode *n, const AfValue *x)
{
    AfValue done = {0};
    if (n->prim == AF_PY_APPEND || n->prim == AF_PY_SET_ADD)
        done = af_add_to(in, n->prim == AF_PY_SET_ADD, x);
    else if (n->prim == AF_PY_DICT_ADD)
        done = af_set_in_object(in, x[0], x[1], x[2]);
    if (done.type)
        return x[0];

    bool is_new = n->prim == AF_PY_SET || n->prim == AF_PY_DICT;
    AfPyType type = {AF_SORT_OBJECT, .class = n->prim == AF_PY_SET ? &PySet_Type : &PyDict_Type,
                     .is_certain = true, .hint = af_hint_here(in, 0)};
    const AfPyType *made = is_new ? af_intern(&in->plan->types, type) : af_as_object(in, x[0]).type;
    AfNoise noise = AF_INERT;
    for (uint32_t i = !is_new; i < n->nin; i++) {
        bool is_key = n->prim == AF_PY_DICT && i % 2 == 0, is_whole = !is_new && n->prim != AF_PY_SET_ADD;
        if (is_key || n->prim != AF_PY_DICT)
            noise = Py_MAX(noise, is_whole                 ? af_noise_of(in, 1, &x[i])
                                  : is_plain_key(in, x[i]) ? AF_INERT
                                                           : AF_QUIET);
        if (n->prim != AF_PY_DICT_UPDATE)
            af_learn(in, made->hint, is_key, is_whole ? af_expected_items(in, x[i]) : x[i].type);
    }
    return af_object_value(in, made, af_run_operation(in, noise, made).leaves[0]);
}

/* --- Loops with a real iterator --- */

static PyTypeObject *class_of_iterator(AfInfer *in, PyTypeObject *class)
{
    if (class->tp_iternext)
        return class;
    PyObject *dict = af_own(in->cx, PyDict_New()), *empty;
    if (!strncmp(class->tp_name, "dict_", 5))
        empty = PyObject_CallMethod(dict, class->tp_name + 5, NULL);
    else
        empty = class == &PyRange_Type ? PyObject_CallFunction((PyObject *)class, "i", 0)
                                       : PyObject_CallNoArgs((PyObject *)class);
    return Py_TYPE(af_own(in->cx, PyObject_GetIter(af_own(in->cx, empty))));
}

AfValue af_start_iterating(AfInfer *in, AfValue iterable)
{
    PyTypeObject *class = af_class_of(in, iterable);
    class = acts_as_dict(in, class, "__iter__") ? &PyDict_Type : class;
    bool is_builtin = af_noise_of_class(class) != AF_LOUD;
    AfHint *hint = af_hint_here(in, 0);
    af_learn(in, hint, AF_PART_ITEM, af_expected_items(in, iterable));
    const AfPyType *type = af_object_type(in, is_builtin ? class_of_iterator(in, class) : NULL, hint);
    return af_object_value(in, type, af_run_operation(in, is_builtin ? AF_INERT : AF_LOUD, type).leaves[0]);
}

/* A step is the item or the end mark, as in the interpreter, and has the iterator's hint. */
AfValue af_step_iterator(AfInfer *in, AfPrim prim, AfValue it)
{
    const AfPyType *step = af_object_type(in, NULL, it.type->hint);
    switch (prim) {
    case AF_PY_NEXT: {
        AfNoise noise = af_noise_of(in, 1, &it);
        if (noise == AF_QUIET && strstr(af_class_of(in, it)->tp_name, "iterator"))
            noise = AF_INERT;
        return af_object_value(in, step, af_run_operation(in, noise, step).leaves[0]);
    }
    case AF_PY_MORE:
        return af_scalar(in, AF_FORM_BOOL,
                         af_op1(&in->b, AF_NOT, af_is_this(in, it.leaves[0], in->request->end_mark)));
    case AF_PY_ITEM: return af_pending(in, it.leaves[0], af_expected(in, it.type->hint, AF_PART_ITEM));
    default: return it;
    }
}
