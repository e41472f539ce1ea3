/* hints.c - what containers and attributes are expected to hold.
 *
 * Objects that meet in one variable share one hint, which learns from each store and looks into the objects
 * that it stands for when it is first asked. When a hint changes, the specialiser makes another pass. A hint
 * may be wrong without harm, as every read is guarded. */
#include "infer/heap/heap.h"

enum { ITEMS_TO_SAMPLE = 4, MOST_SAMPLES = 400, INSTANCES_TO_SAMPLE = 12, DEEPEST_TUPLE = 4 };

AfHint *af_root_of(AfHint *hint)
{
    while (hint && hint->same)
        hint = hint->same;
    return hint;
}

AfHint *af_hint_for(AfInfer *in, const void *owner, const void *name)
{
    uint64_t key = af_hash((uintptr_t)owner, af_hash((uintptr_t)name, 1));
    if (!af_map_get(&in->hints, key))
        af_map_add(in->cx, &in->hints, key, AF_NEW(in->cx, AfHint, 1));
    return af_map_get(&in->hints, key);
}

AfHint *af_hint_here(AfInfer *in, int which)
{
    return af_hint_for(in, in->path.frame->scope, (const char *)in->path.frame->next + which);
}

const AfPyType *af_object_type(AfInfer *in, PyTypeObject *class, AfHint *hint)
{
    return af_intern(&in->plan->types, (AfPyType){AF_SORT_OBJECT, .class = class, .hint = hint});
}

const AfPyType *af_tuple_type(AfInfer *in, uint32_t n, const AfPyType *const *items)
{
    return af_intern(&in->plan->types, (AfPyType){AF_SORT_TUPLE, .nitems = n, .items = items});
}

/* --- Blending --- */

void af_unite(AfInfer *in, AfHint *a, AfHint *b)
{
    a = af_root_of(a);
    b = af_root_of(b);
    if (!a || !b || a == b)
        return;
    b->same = a;
    in->unsettled |= a->is_foreign != b->is_foreign;
    a->is_foreign |= b->is_foreign;
    AF_EACH (sample, b->samples)
        AF_PUSH(in->cx, a->samples, sample);
    in->unsettled |= (!b->item && a->item) || (!b->key && a->key);
    af_learn(in, a, AF_PART_ITEM, b->item);
    af_learn(in, a, AF_PART_KEY, b->key);
}

/* The same value as an object that is not taken apart. */
static const AfPyType *as_object(AfInfer *in, const AfPyType *t)
{
    if (t->sort == AF_SORT_OBJECT)
        return t;
    if (t->sort != AF_SORT_TUPLE)
        return af_object_type(in, NULL, NULL);
    AfHint *hint = af_hint_for(in, t, NULL);
    for (uint32_t i = 0; i < t->nitems; i++)
        af_learn(in, hint, AF_PART_ITEM, t->items[i]);
    return af_object_type(in, &PyTuple_Type, hint);
}

static const AfPyType *blend_tuples(AfInfer *in, const AfPyType *a, const AfPyType *b)
{
    const AfPyType **items = AF_NEW(in->cx, const AfPyType *, a->nitems);
    for (uint32_t i = 0; i < a->nitems; i++)
        items[i] = af_blend(in, a->items[i], b->items[i]);
    return af_tuple_type(in, a->nitems, items);
}

const AfPyType *af_blend(AfInfer *in, const AfPyType *a, const AfPyType *b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    if (in->request->standalone)
        return af_cover(in, a, b);
    if (a->sort == AF_SORT_TUPLE && b->sort == AF_SORT_TUPLE && a->nitems == b->nitems)
        return blend_tuples(in, a, b);
    if (a->sort == AF_SORT_ARRAY && b->sort == AF_SORT_ARRAY && a->element == b->element &&
        a->rank == b->rank && a->writable == b->writable) {
        AfPyType either = *a;
        either.order = a->order == b->order ? a->order : AF_ORDER_ANY;
        either.unit_stride &= b->unit_stride && a->order == b->order;
        return af_intern(&in->plan->types, either);
    }
    if ((a->sort == AF_SORT_SCALAR && b->sort == AF_SORT_SCALAR) || a->sort == AF_SORT_WIDE ||
        b->sort == AF_SORT_WIDE) {
        AfNode *unknown[2] = {0};
        const AfPyType *joined = af_join_types(in, (AfValue){a, unknown}, (AfValue){b, unknown});
        if (joined)
            return joined;
    }
    /* An object that may be None is still expected to be of its class where it is used. */
    uint32_t none = 1u << AF_FORM_NONE;
    if (a->forms == none || b->forms == none)
        return as_object(in, a->forms == none ? b : a);
    AfPyType blended = *as_object(in, a);
    b = as_object(in, b);
    af_unite(in, blended.hint, b->hint);
    blended.hint = blended.hint ? blended.hint : b->hint;
    blended.is_certain &= b->is_certain && blended.class == b->class;
    if (!b->class)
        blended.class = NULL;
    if (blended.runs != b->runs || blended.globals != b->globals)
        blended.runs = blended.globals = NULL;
    blended.inner = blended.runs ? af_blend(in, blended.inner, b->inner) : NULL;
    return af_intern(&in->plan->types, blended);
}

static const AfPyType **part_of(AfHint *hint, AfPart part)
{
    return part == AF_PART_KEY ? &af_root_of(hint)->key : &af_root_of(hint)->item;
}

void af_learn(AfInfer *in, AfHint *hint, AfPart part, const AfPyType *type)
{
    if (!hint || !type)
        return;
    const AfPyType *old = *part_of(hint, part), *blended = af_blend(in, old, af_expect_boxed(in, type));
    /* A container that holds its like has learnt more meanwhile. */
    if (*part_of(hint, part) != old && in->request->standalone)
        blended = af_blend(in, blended, *part_of(hint, part));
    *part_of(hint, part) = blended;
    in->unsettled |= blended != old;
}

static const AfPyType *expect_boxed(AfInfer *in, const AfPyType *t, int depth)
{
    AfPyType plain = *t;
    switch (t->sort) {
    case AF_SORT_SCALAR:
        plain.forms &= ~(1u << AF_FORM_UNBOUND);
        /* The carrier may have been chosen for a constant, and now has to hold any number of its class. */
        if (af_has_choice(&plain) && plain.element != AF_VOID && plain.element != AF_U64)
            plain.element = af_is_complex(plain.element)   ? AF_C128
                            : af_is_inexact(plain.element) ? AF_F64
                                                           : AF_I64;
        if (plain.forms && !af_has_choice(&plain))
            return af_scalar_type(&in->plan->types, af_only_form(&plain));
        return plain.forms ? af_intern(&in->plan->types, plain) : NULL;
    case AF_SORT_WIDE: return t->element == AF_U64 ? t : af_object_type(in, &PyLong_Type, NULL);
    case AF_SORT_ARRAY:
        /* As most have. A read that finds otherwise learns so. */
        plain.unit_stride = t->rank && t->order != AF_ORDER_ANY;
        return af_intern(&in->plan->types, plain);
    case AF_SORT_PENDING: return t->inner;
    case AF_SORT_OBJECT: plain.is_certain = false; return af_intern(&in->plan->types, plain);
    case AF_SORT_CHARACTER: return af_object_type(in, &PyUnicode_Type, NULL);
    case AF_SORT_CONSTANT: return af_expect_like(in, t->object);
    case AF_SORT_TUPLE: {
        const AfPyType **items = AF_NEW(in->cx, const AfPyType *, t->nitems);
        for (uint32_t i = 0; i < t->nitems; i++) {
            items[i] = depth < DEEPEST_TUPLE ? expect_boxed(in, t->items[i], depth + 1) : NULL;
            items[i] = items[i] ? items[i] : af_object_type(in, NULL, NULL);
        }
        return af_tuple_type(in, t->nitems, items);
    }
    case AF_SORT_INSTANCE: return af_object_type(in, t->class, NULL);
    case AF_SORT_LIST: return af_object_type(in, &PyList_Type, NULL);
    case AF_SORT_KEYWORDS: return af_object_type(in, &PyDict_Type, NULL);
    case AF_SORT_ENUMERATE: return af_object_type(in, &PyEnum_Type, NULL);
    case AF_SORT_ZIP: return af_object_type(in, &PyZip_Type, NULL);
    case AF_SORT_RANGE: return af_object_type(in, &PyRange_Type, NULL);
    case AF_SORT_SLICE: return af_object_type(in, &PySlice_Type, NULL);
    default: return af_object_type(in, NULL, NULL);
    }
}

const AfPyType *af_expect_boxed(AfInfer *in, const AfPyType *type)
{
    return in->request->standalone && type->sort != AF_SORT_SCALAR ? af_shape_of(in, type)
                                                                   : expect_boxed(in, type, 0);
}

/* --- Samples --- */

/* A guard's type, perhaps of another compilation, as an expectation in this one. `sample` may be NULL, and
 * then `origin` tells its hints from others. */
static const AfPyType *expect(AfInfer *in, const AfPyType *guard, PyObject *sample, const char *origin)
{
    AfPyType t = *guard;
    if (t.sort == AF_SORT_SLICE || t.sort == AF_SORT_RANGE)
        return af_object_type(in, t.sort == AF_SORT_SLICE ? &PySlice_Type : &PyRange_Type, NULL);
    const AfPyType **items = AF_NEW(in->cx, const AfPyType *, t.nitems);
    for (uint32_t i = 0; i < t.nitems; i++)
        items[i] = expect(in, t.items[i], sample ? PyTuple_GET_ITEM(sample, i) : NULL, origin + 1 + i);
    t.items = items;
    t.is_certain = false;
    if (t.inner)
        t.inner = expect(in, t.inner, sample ? af_self_of(sample) : NULL, origin + 1);
    if (t.sort == AF_SORT_OBJECT && af_noise_of_class(t.class) != AF_INERT) {
        bool is_record = t.class != &PyTuple_Type && PyType_FastSubclass(t.class, Py_TPFLAGS_TUPLE_SUBCLASS);
        t.hint = af_hint_for(in, is_record ? (void *)t.class : sample ? (void *)sample : origin, NULL);
    }
    if (t.class == &PyCell_Type)
        af_root_of(t.hint)->is_foreign = true;
    if (t.sort == AF_SORT_OBJECT && t.class->tp_finalize && !in->has_finalisers)
        in->has_finalisers = in->is_loud = in->unsettled = true;
    if (t.sort == AF_SORT_OBJECT && t.class->tp_finalize && !in->has_destructors &&
        !PyType_HasFeature(t.class, Py_TPFLAGS_IMMUTABLETYPE))
        in->has_destructors = in->unsettled = true;
    if (t.hint && sample && !af_map_get(&in->sampled, (uintptr_t)sample) && in->sampled.n < MOST_SAMPLES) {
        AfHint *instances = af_hint_for(in, t.class, t.class);
        af_map_add(in->cx, &in->sampled, (uintptr_t)sample, af_own(in->cx, Py_NewRef(sample)));
        AF_PUSH(in->cx, af_root_of(t.hint)->samples, sample);
        if (instances->samples.n < INSTANCES_TO_SAMPLE)
            AF_PUSH(in->cx, instances->samples, sample);
    }
    return af_intern(&in->plan->types, t);
}

const AfPyType *af_expect_like(AfInfer *in, PyObject *sample)
{
    if (sample && in->request->standalone)
        return af_shape_of_constant(in, sample);
    return sample ? expect(in, af_type_of(&in->plan->types, sample), sample, NULL) : NULL;
}

const AfPyType *af_seen_type(AfInfer *in, const AfNode *n, int part)
{
    const AfSeen *seen = af_seen(in->request->profile, n, part);
    const AfPyType *type = seen && seen->is_mixed ? af_object_type(in, NULL, NULL) : NULL;
    for (uint32_t i = 0; seen && i < seen->n; i++)
        type = af_blend(in, type, expect(in, seen->types[i], NULL, (const char *)seen));
    return type;
}

static void learn_from(AfInfer *in, AfHint *hint, AfPart part, PyObject *sample)
{
    af_learn(in, hint, part, af_expect_like(in, sample));
}

static void learn_fields(AfInfer *in, AfHint *hint, PyObject *tuple)
{
    uint32_t n = (uint32_t)Py_MIN(PyTuple_GET_SIZE(tuple), 64);
    const AfPyType **fields = AF_NEW(in->cx, const AfPyType *, n);
    for (uint32_t i = 0; i < n; i++)
        fields[i] = af_expect_like(in, PyTuple_GET_ITEM(tuple, i));
    af_learn(in, hint, AF_PART_KEY, af_tuple_type(in, n, fields));
}

/* Runs no Python code: only built-in containers are walked, by their own iterators. */
static void look_into(AfInfer *in, AfHint *hint, PyObject *sample)
{
    PyObject *key, *value;
    if (PyList_Check(sample) || PyTuple_Check(sample)) {
        Py_ssize_t n = Py_SIZE(sample);
        for (Py_ssize_t i = 0; n && i < ITEMS_TO_SAMPLE; i++)
            learn_from(in, hint, AF_PART_ITEM,
                       PySequence_Fast_ITEMS(sample)[i * (n - 1) / (ITEMS_TO_SAMPLE - 1)]);
        if (PyTuple_Check(sample) && !PyTuple_CheckExact(sample))
            learn_fields(in, hint, sample);
    } else if (PyDict_Check(sample)) {
        for (Py_ssize_t at = 0, i = 0; i < ITEMS_TO_SAMPLE && PyDict_Next(sample, &at, &key, &value); i++) {
            learn_from(in, hint, AF_PART_KEY, key);
            learn_from(in, hint, AF_PART_ITEM, value);
        }
    } else if (PyCell_Check(sample)) {
        learn_from(in, hint, AF_PART_ITEM, PyCell_GET(sample));
    } else if (PyFunction_Check(sample)) {
        learn_from(in, hint, AF_PART_ITEM, PyFunction_GET_DEFAULTS(sample));
        if (PyFunction_GET_CLOSURE(sample))
            learn_fields(in, hint, PyFunction_GET_CLOSURE(sample));
    } else if (PyAnySet_CheckExact(sample) || !strcmp(Py_TYPE(sample)->tp_name, "collections.deque")) {
        PyObject *first = PyIter_Next(af_own(in->cx, PyObject_GetIter(sample)));
        learn_from(in, hint, AF_PART_ITEM, first ? af_own(in->cx, first) : NULL);
    }
}

const AfPyType *af_expected(AfInfer *in, AfHint *hint, AfPart part)
{
    if (!hint)
        return NULL;
    /* Those that this adds, by way of a container that holds its like, wait for the next time. */
    __typeof__(hint->samples) samples = af_root_of(hint)->samples;
    af_root_of(hint)->samples = (__typeof__(samples)){0};
    AF_EACH (sample, samples)
        look_into(in, hint, sample);
    return *part_of(hint, part);
}

/* The attribute must be one that is read without a call. */
AfHint *af_attribute_hint(AfInfer *in, PyTypeObject *class, PyObject *name)
{
    AfHint *hint = af_hint_for(in, class, name), *instances = af_hint_for(in, class, class);
    for (uint32_t i = 0, n = instances->samples.n; i < n; i++) {
        PyObject *value = PyObject_GenericGetAttr(instances->samples.at[i], name);
        PyErr_Clear();
        learn_from(in, hint, AF_PART_ITEM, value ? af_own(in->cx, value) : NULL);
    }
    return hint;
}

const AfPyType *af_expected_items(AfInfer *in, AfValue iterable)
{
    const AfPyType *t = iterable.type, *all = NULL, **items = AF_NEW(in->cx, const AfPyType *, t->nitems);
    AfPyTypes *types = &in->plan->types;
    AfValue *parts = af_items(in, iterable);
    switch (t->sort) {
    case AF_SORT_ARRAY: return t->rank == 1 ? af_scalar_type(types, t->element) : NULL;
    case AF_SORT_RANGE: return af_scalar_type(types, AF_FORM_INT);
    case AF_SORT_REVERSED: return af_expected_items(in, parts[0]);
    case AF_SORT_CONSTANT:
    case AF_SORT_CHARACTER: return t->object && !PyUnicode_Check(t->object) ? NULL : af_expect_boxed(in, t);
    case AF_SORT_TUPLE:
    case AF_SORT_LIST:
        for (uint32_t i = 0; i < t->nitems; i++)
            all = af_blend(in, all, af_expect_boxed(in, t->items[i]));
        return all;
    case AF_SORT_ENUMERATE:
    case AF_SORT_ZIP:
        for (uint32_t i = 0; i < t->nitems; i++) {
            bool counts = t->sort == AF_SORT_ENUMERATE && i == 0;
            items[i] = counts ? af_scalar_type(types, AF_FORM_INT)
                              : af_expected_items(in, parts[t->sort == AF_SORT_ZIP ? i : 0]);
            if (!items[i])
                return NULL;
        }
        return af_tuple_type(in, t->nitems, items);
    case AF_SORT_OBJECT:
        if (t->class == &PyUnicode_Type)
            return af_expect_boxed(in, t);
        if (t->class == &PyRange_Type || t->class == &PyBytes_Type || t->class == &PyByteArray_Type)
            return af_scalar_type(types, AF_FORM_INT);
        return af_expected(in, t->hint, t->class && PyType_FastSubclass(t->class, Py_TPFLAGS_DICT_SUBCLASS));
    default: return NULL;
    }
}
