/* box.c - Python objects from the leaves that native code leaves behind.
 * An array that native code made becomes one that owns its data, as NumPy's own would, with no copy. */
#include "exec/jit.h"
#include "infer/numpy_api.h"

enum { NUMPY_TRACE_DOMAIN = 389047 };

/* --- The allocator that NumPy is given with our buffers --- */

static void *allocate(void *Py_UNUSED(context), size_t bytes)
{
    return af_block_new(bytes, false);
}

static void *allocate_zeroed(void *Py_UNUSED(context), size_t count, size_t size)
{
    return af_block_new(count * size, true);
}

static void *resize(void *Py_UNUSED(context), void *data, size_t bytes)
{
    return af_block_resize(data, bytes);
}

static void release(void *Py_UNUSED(context), void *data, size_t Py_UNUSED(bytes))
{
    af_block_free(data);
}

static PyObject *allocator;

bool af_init_boxing(void)
{
    static PyDataMem_Handler handler = {"anfora", 1, {NULL, allocate, allocate_zeroed, resize, release}};
    return (allocator = PyCapsule_New(&handler, "mem_handler", NULL));
}

/* --- Arrays --- */

typedef struct AfBoxedArray {
    const uint64_t *leaves;
    const AfPyType *type;
    PyObject *array;
} AfBoxedArray;

static PyObject *new_array(AfType element, uint32_t rank, const uint64_t *extents, const uint64_t *strides,
                           void *data, int flags)
{
    return PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(af_dtype_of(element)), (int)rank,
                                (const npy_intp *)extents, (const npy_intp *)strides, data, flags, NULL);
}

/* The array owns the memory from now on, and the buffer, as long as native code needs it, the array. */
static void hand_over(AfBuffer *buffer, PyObject *array)
{
    buffer->host = Py_NewRef(array);
    ((PyArrayObject_fields *)array)->mem_handler = Py_NewRef(allocator);
    PyArray_ENABLEFLAGS((PyArrayObject *)array, NPY_ARRAY_OWNDATA);
    PyTraceMalloc_Track(NUMPY_TRACE_DOMAIN, (uintptr_t)buffer->data, buffer->bytes);
}

PyObject *af_host_of(uint64_t owner)
{
    return owner & 1 ? (PyObject *)(owner - 1) : ((AfBuffer *)owner)->host;
}

static bool remember(AfBoxer *boxer, AfBoxedArray boxed)
{
    /* The room doubles whenever the count is a power of two. */
    size_t n = boxer->narrays;
    AfBoxedArray *arrays =
        n & (n - 1) ? boxer->arrays : PyMem_Realloc(boxer->arrays, (2 * n + 1) * sizeof *arrays);
    if (!arrays)
        return PyErr_NoMemory();
    boxer->arrays = arrays;
    arrays[boxer->narrays++] = boxed;
    Py_INCREF(boxed.array);
    return true;
}

/* Gives a flat stand-in the layout of the array that it stood for. */
static bool become(PyObject *stand_in, const AfPyType *t, const uint64_t *extents)
{
    PyArrayObject_fields *ours = (PyArrayObject_fields *)stand_in;
    py_auto model = new_array(t->element, t->rank, extents, extents + t->rank, ours->data, 0);
    if (!model)
        return false;
    PyArrayObject_fields *theirs = (PyArrayObject_fields *)model, old = *ours;
    for (int i = 0; i < 2; i++) {
        PyArrayObject_fields *to = i ? theirs : ours;
        const PyArrayObject_fields *from = i ? &old : theirs;
        to->nd = from->nd;
        to->dimensions = from->dimensions;
        to->strides = from->strides;
        to->descr = from->descr;
    }
    PyArray_UpdateFlags((PyArrayObject *)stand_in, NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS);
    return true;
}

static PyObject *box_array(AfBoxer *boxer, const AfPyType *t)
{
    static const uint64_t no_strides[AF_MAX_RANK];
    const uint64_t *leaves = boxer->word, *extents = leaves + AF_LEAF_EXTENTS;
    AfBuffer *owner = (AfBuffer *)leaves[AF_LEAF_OWNER];
    bool is_whole = !leaves[AF_LEAF_IDENTITY];
    boxer->word += t->nleaves;
    if (is_whole && !(leaves[AF_LEAF_OWNER] & 1) && owner->has_stand_in) {
        if (!become(owner->host, t, extents))
            return NULL;
        owner->has_stand_in = false;
    }
    if (is_whole && af_host_of(leaves[AF_LEAF_OWNER]))
        return Py_NewRef(af_host_of(leaves[AF_LEAF_OWNER]));
    for (size_t i = 0; i < boxer->narrays; i++) {
        const AfBoxedArray *known = &boxer->arrays[i];
        if (known->type->rank == t->rank && !memcmp(known->leaves, leaves, t->nleaves * sizeof *leaves))
            return Py_NewRef(known->array);
    }
    py_auto array =
        new_array(t->element, t->rank, extents, is_whole && !owner->bytes ? no_strides : extents + t->rank,
                  (void *)leaves[AF_LEAF_DATA], t->writable ? NPY_ARRAY_WRITEABLE : 0);
    if (!array || !remember(boxer, (AfBoxedArray){leaves, t, array}))
        return NULL;
    if (is_whole)
        hand_over(owner, array);
    return Py_NewRef(array);
}

/* If the array that a view was taken of is not at hand, a flat one stands in for it. */
static bool tie_to_base(AfBoxedArray view)
{
    AfBuffer *owner = (AfBuffer *)view.leaves[AF_LEAF_OWNER];
    PyObject *base = Py_XNewRef(af_host_of(view.leaves[AF_LEAF_OWNER]));
    if (!base) {
        uint64_t length = owner->bytes / (uint64_t)af_types[view.type->element].bytes;
        if (!(base = new_array(view.type->element, 1, &length, NULL, owner->data, NPY_ARRAY_WRITEABLE)))
            return false;
        hand_over(owner, base);
        owner->has_stand_in = true;
    }
    return PyArray_SetBaseObject((PyArrayObject *)view.array, base) == 0;
}

bool af_finish_boxing(AfBoxer *boxer)
{
    bool ok = !PyErr_Occurred();
    for (size_t i = 0; ok && i < boxer->narrays; i++)
        ok = !boxer->arrays[i].leaves[AF_LEAF_IDENTITY] || tie_to_base(boxer->arrays[i]);
    for (size_t i = 0; i < boxer->narrays; i++)
        Py_DECREF(boxer->arrays[i].array);
    PyMem_Free(boxer->arrays);
    return ok;
}

/* --- Scalars --- */

/* In all of NumPy's scalars the number follows the object's header. */
static PyObject *box_numpy_scalar(AfType element, const AfNumber *n)
{
    if (element == AF_BOOL)
        return Py_NewRef(PyArrayScalar_FromLong(n->u8));
    PyObject *scalar = PyObject_New(PyObject, ((PyArray_Descr *)af_dtype_of(element))->typeobj);
    if (scalar && af_types[element].bytes == 8)
        memcpy(scalar + 1, n, 8);
    else if (scalar)
        memcpy(scalar + 1, n, (size_t)af_types[element].bytes);
    return scalar;
}

PyObject *af_box_scalar(const uint64_t *words, const AfPyType *t)
{
    AfNumber n = {0};
    for (unsigned i = 0; t->element != AF_VOID && i < af_words(t->element); i++)
        memcpy(&n.f64[i], words++, 8);
    AfForm form = af_has_choice(t) ? *(const uint8_t *)words : af_only_form(t);
    if (af_has_choice(t) && form < AF_FORM_NONE && af_form_type(form) != t->element)
        n = af_convert_number(n, t->element, af_form_type(form));
    switch (form) {
    case AF_FORM_UNBOUND: return Py_NewRef(af_unbound());
    case AF_FORM_NONE: return Py_NewRef(Py_None);
    case AF_FORM_BOOL: return PyBool_FromLong(n.u8);
    case AF_FORM_INT: return PyLong_FromLongLong(n.i64);
    case AF_FORM_FLOAT: return PyFloat_FromDouble(n.f64[0]);
    case AF_FORM_COMPLEX: return PyComplex_FromDoubles(n.f64[0], n.f64[1]);
    default: return box_numpy_scalar(form, &n);
    }
}

/* --- Compounds --- */

static PyObject *box_items(AfBoxer *boxer, const AfPyType *t)
{
    py_auto items = PyTuple_New(t->nitems);
    for (uint32_t i = 0; items && i < t->nitems; i++) {
        PyObject *item = af_box(boxer, t->items[i]);
        if (!item)
            return NULL;
        PyTuple_SET_ITEM(items, i, item);
    }
    return Py_XNewRef(items);
}

static PyObject *call_class(PyTypeObject *class, PyObject *args)
{
    return PyObject_Call((PyObject *)class, args, NULL);
}

/* A range is cut, and anything else has an iterator whose place can be set. */
PyObject *af_iterate_from(PyObject *sequence, Py_ssize_t count, bool backwards)
{
    Py_ssize_t length = PyObject_Size(sequence);
    bool is_range = PyRange_Check(sequence);
    py_auto rest =
        length < 0 ? NULL
        : is_range ? PySequence_GetSlice(sequence, backwards ? 0 : count, backwards ? length - count : length)
                   : Py_NewRef(sequence);
    py_auto iterator = !rest       ? NULL
                       : backwards ? PyObject_CallOneArg((PyObject *)&PyReversed_Type, rest)
                                   : PyObject_GetIter(rest);
    if (!iterator || is_range || !count)
        return Py_XNewRef(iterator);
    /* __setstate__ would stop at the end of a list that has shrunk, and that may grow again. */
    if (!backwards && (PyList_CheckExact(sequence) || PyByteArray_CheckExact(sequence))) {
        *(Py_ssize_t *)(iterator + 1) = count;
        return Py_NewRef(iterator);
    }
    py_auto done = PyObject_CallMethod(iterator, "__setstate__", "n", backwards ? length - 1 - count : count);
    return done ? Py_NewRef(iterator) : NULL;
}

/* An iterator over a sequence, which has given `count` items. */
static PyObject *box_iterator(AfBoxer *boxer, const AfPyType *t, Py_ssize_t count)
{
    if (t->sort != AF_SORT_ENUMERATE && t->sort != AF_SORT_ZIP) {
        py_auto sequence = af_box(boxer, t->sort == AF_SORT_REVERSED ? t->items[0] : t);
        return sequence ? af_iterate_from(sequence, count, t->sort == AF_SORT_REVERSED) : NULL;
    }
    py_auto args = PyTuple_New(t->nitems);
    for (uint32_t i = 0; args && i < t->nitems; i++) {
        bool is_start = t->sort == AF_SORT_ENUMERATE && i == 1;
        PyObject *item = is_start ? PyLong_FromLongLong((int64_t)*boxer->word++ + count)
                                  : box_iterator(boxer, t->items[i], count);
        if (!item)
            return NULL;
        PyTuple_SET_ITEM(args, i, item);
    }
    return args ? call_class(t->sort == AF_SORT_ZIP ? &PyZip_Type : &PyEnum_Type, args) : NULL;
}

static PyObject *box_keywords(PyObject *items)
{
    py_auto dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < PyTuple_GET_SIZE(items); i += 2)
        if (PyDict_SetItem(dict, PyTuple_GET_ITEM(items, i), PyTuple_GET_ITEM(items, i + 1)) < 0)
            return NULL;
    return Py_XNewRef(dict);
}

/* The same number stands for the same instance throughout one record. */
static PyObject *box_instance(AfBoxer *boxer, const AfPyType *t, PyObject *items)
{
    if (!boxer->instances && !(boxer->instances = PyDict_New()))
        return NULL;
    py_auto number = PyLong_FromLong(t->number);
    py_auto nothing = PyTuple_New(0);
    PyObject *known = number ? PyDict_GetItem(boxer->instances, number) : NULL;
    py_auto instance =
        known || !number ? Py_XNewRef(known) : PyBaseObject_Type.tp_new(t->class, nothing, NULL);
    for (Py_ssize_t i = 0; instance && !known && i < PyTuple_GET_SIZE(items); i += 2)
        if (PyObject_GenericSetAttr(instance, PyTuple_GET_ITEM(items, i), PyTuple_GET_ITEM(items, i + 1)) < 0)
            return NULL;
    return instance && PyDict_SetItem(boxer->instances, number, instance) == 0 ? Py_NewRef(instance) : NULL;
}

static PyObject *box_method(PyObject *self, PyObject *function)
{
    if (PyUnicode_Check(function))
        return PyObject_GetAttr(self, function);
    return Py_TYPE(function)->tp_descr_get(function, self, (PyObject *)Py_TYPE(self));
}

PyObject *af_box(AfBoxer *boxer, const AfPyType *t)
{
    switch (t->sort) {
    case AF_SORT_SCALAR: {
        const uint64_t *words = boxer->word;
        boxer->word += af_count_words(t);
        return af_box_scalar(words, t);
    }
    case AF_SORT_ARRAY: return box_array(boxer, t);
    case AF_SORT_CONSTANT: return Py_NewRef(t->object);
    case AF_SORT_OBJECT:
    case AF_SORT_PENDING: return Py_NewRef((PyObject *)*boxer->word++);
    case AF_SORT_WIDE: {
        const unsigned char *bytes = (const unsigned char *)boxer->word;
        boxer->word += af_words(t->element);
        return _PyLong_FromByteArray(bytes, (size_t)af_types[t->element].bytes, true, t->element == AF_I256);
    }
    case AF_SORT_CHARACTER: return PyUnicode_FromOrdinal(*(const int32_t *)boxer->word++);
    case AF_SORT_ENUMERATE:
    case AF_SORT_ZIP:
    case AF_SORT_REVERSED: return box_iterator(boxer, t, 0);
    case AF_SORT_ITERATOR: {
        PyObject *iterator =
            box_iterator(boxer, t->items[0], (Py_ssize_t)boxer->word[af_count_words(t->items[0])]);
        boxer->word += 2;
        return iterator;
    }
    default: break;
    }
    py_auto items = box_items(boxer, t);
    if (!items)
        return NULL;
    switch (t->sort) {
    case AF_SORT_SLICE: return call_class(&PySlice_Type, items);
    case AF_SORT_RANGE: return call_class(&PyRange_Type, items);
    case AF_SORT_METHOD: return box_method(PyTuple_GET_ITEM(items, 0), PyTuple_GET_ITEM(items, 1));
    case AF_SORT_INSTANCE: return box_instance(boxer, t, items);
    case AF_SORT_SUPER: return call_class(&PySuper_Type, items);
    case AF_SORT_LIST: return PySequence_List(items);
    case AF_SORT_KEYWORDS: return box_keywords(items);
    default: {
        PyObject *original = (PyObject *)*boxer->word++;
        return Py_NewRef(original != Py_None ? original : items);
    }
    }
}
