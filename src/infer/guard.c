/* guard.c - the type of a Python object, and its leaves.
 * Only exact classes have a native form, since a subclass may override anything. Unboxing runs no Python
 * code and allocates nothing: it is the cost of every call. */
#include "infer/numpy_api.h"
#include "infer/pytype.h"

enum { LONGEST_TUPLE = 16, DEEPEST_TUPLE = 4 };

static const int type_numbers[AF_NTYPES] = {
    [AF_BOOL] = NPY_BOOL,     [AF_I8] = NPY_INT8,         [AF_I16] = NPY_INT16,   [AF_I32] = NPY_INT32,
    [AF_I64] = NPY_INT64,     [AF_U8] = NPY_UINT8,        [AF_U16] = NPY_UINT16,  [AF_U32] = NPY_UINT32,
    [AF_U64] = NPY_UINT64,    [AF_F16] = NPY_FLOAT16,     [AF_F32] = NPY_FLOAT32, [AF_F64] = NPY_FLOAT64,
    [AF_C64] = NPY_COMPLEX64, [AF_C128] = NPY_COMPLEX128,
};

PyObject *af_dtype_of(AfType element)
{
    static PyObject *dtypes[AF_NTYPES];
    if (!dtypes[element])
        dtypes[element] = (PyObject *)PyArray_DescrFromType(type_numbers[element]);
    return dtypes[element];
}

static bool has_elements(PyArray_Descr *dtype, AfType element)
{
    return dtype->type_num == type_numbers[element] && PyArray_ISNBO(dtype->byteorder) &&
           !PyDataType_METADATA(dtype) && !PyDataType_HASFIELDS(dtype);
}

AfType af_element_of(PyObject *dtype)
{
    for (AfType t = AF_BOOL; t <= AF_C128; t++)
        if (has_elements((PyArray_Descr *)dtype, t))
            return t;
    return AF_VOID;
}

/* If the object is a scalar of this form, writes its number to words[0], or to two words. */
static bool unbox_scalar(AfForm form, PyObject *object, uint64_t *words)
{
    if (!object)
        return form == AF_FORM_UNBOUND;
    switch (form) {
    case AF_FORM_UNBOUND: return false;
    case AF_FORM_NONE: return object == Py_None;
    case AF_FORM_BOOL: *words = object == Py_True; return PyBool_Check(object);
    case AF_FORM_INT: {
        int overflow = !PyLong_CheckExact(object);
        if (!overflow)
            *words = (uint64_t)PyLong_AsLongLongAndOverflow(object, &overflow);
        return !overflow;
    }
    case AF_FORM_FLOAT:
        return PyFloat_CheckExact(object) && memcpy(words, &((PyFloatObject *)object)->ob_fval, 8);
    case AF_FORM_COMPLEX:
        return PyComplex_CheckExact(object) && memcpy(words, &((PyComplexObject *)object)->cval, 16);
    default:
        /* In all of NumPy's scalars the number follows the object's header. */
        return Py_IS_TYPE(object, ((PyArray_Descr *)af_dtype_of(form))->typeobj) &&
               memcpy(words, object + 1, (size_t)af_types[form].bytes);
    }
}

static AfForm form_of(PyObject *object)
{
    uint64_t ignored[2];
    for (AfForm form = AF_FORM_BOOL; form < AF_NFORMS; form++)
        if (unbox_scalar(form, object, ignored))
            return form;
    for (AfForm form = AF_BOOL; form <= AF_C128; form++)
        if (unbox_scalar(form, object, ignored))
            return form;
    return 0;
}

static Py_NO_INLINE bool overlaps_itself(PyArrayObject *array)
{
    AfStridedRoom room;
    return af_overlaps_itself(af_strided_array(&room, array));
}

/* Fills in all of an array's type but the element. False if it has no native form. */
static inline Py_ALWAYS_INLINE bool describe_layout_of_rank(PyArrayObject *array, int rank, AfPyType *t)
{
    /* The top bit is NumPy's private flag for results of broadcast_arrays, which warn when written. */
    int flags = PyArray_FLAGS(array);
    if (!(flags & NPY_ARRAY_ALIGNED) || flags < 0 || rank > AF_MAX_RANK)
        return false;
    AfStrides strides =
        af_describe_strides(rank, PyArray_DIMS(array), PyArray_STRIDES(array), PyArray_ITEMSIZE(array));
    t->rank = (uint32_t)rank;
    t->writable = flags & NPY_ARRAY_WRITEABLE;
    t->order = strides.has_order[AF_ORDER_C]   ? AF_ORDER_C
               : strides.has_order[AF_ORDER_F] ? AF_ORDER_F
                                               : AF_ORDER_ANY;
    t->unit_stride = strides.has_unit_stride[t->order == AF_ORDER_F ? AF_ORDER_F : AF_ORDER_C];
    /* Kernels could not write to an array that holds one element in several places. */
    return !t->writable || flags & (NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS) ||
           !overlaps_itself(array);
}

static bool describe_layout(PyArrayObject *array, AfPyType *t)
{
    return describe_layout_of_rank(array, PyArray_NDIM(array), t);
}

static inline Py_ALWAYS_INLINE bool unbox_array(const AfPyType *t, int rank, PyObject *object, AfUnboxer *out)
{
    PyArrayObject *array = (PyArrayObject *)object;
    AfPyType found;
    if (!PyArray_CheckExact(object) || PyArray_NDIM(array) != rank ||
        !has_elements(PyArray_DESCR(array), t->element) || !describe_layout_of_rank(array, rank, &found) ||
        found.order != t->order || found.writable != t->writable || found.unit_stride != t->unit_stride)
        return false;
    /* Native code may count references to it like any buffer, and will never bring them to zero. */
    *out->owner = (AfBuffer){.references = INT64_MAX / 2, .host = object};
    uint64_t *leaves = out->word;
    leaves[AF_LEAF_OWNER] = (uintptr_t)out->owner++;
    leaves[AF_LEAF_DATA] = (uintptr_t)PyArray_DATA(array);
    leaves[AF_LEAF_IDENTITY] = 0;
    for (int i = 0; i < rank; i++) {
        leaves[AF_LEAF_EXTENTS + i] = (uint64_t)PyArray_DIMS(array)[i];
        leaves[AF_LEAF_EXTENTS + rank + i] = (uint64_t)PyArray_STRIDES(array)[i];
    }
    out->word = leaves + AF_LEAF_EXTENTS + 2 * (size_t)rank;
    return true;
}

/* np.mgrid and its kin. */
static bool is_index_trick(const PyTypeObject *class)
{
    static const char *const names[] = {"MGridClass", "OGridClass", "RClass", "CClass"};
    for (size_t i = 0; i < AF_COUNT(names); i++)
        if (!strcmp(class->tp_name, names[i]))
            return true;
    return false;
}

static bool is_constant(PyObject *object)
{
    if (PyArray_DescrCheck(object))
        return af_element_of(object) != AF_VOID && object == af_dtype_of(af_element_of(object));
    if (PyCFunction_Check(object))
        return !PyCFunction_GET_SELF(object) || PyModule_Check(PyCFunction_GET_SELF(object));
    /* A function that is made inside another is rarely seen twice, but its code is. */
    if (PyFunction_Check(object))
        return !(((PyCodeObject *)PyFunction_GET_CODE(object))->co_flags & CO_NESTED) &&
               PyUnicode_CompareWithASCIIString(((PyFunctionObject *)object)->func_name, "<lambda>");
    if (is_index_trick(Py_TYPE(object)))
        return true;
    /* What binds as a method is a function of some kind: decorated, or one of NumPy's. */
    return object == Py_Ellipsis || PyModule_CheckExact(object) || PyType_Check(object) ||
           PyCode_Check(object) || Py_IS_TYPE(object, &PyUFunc_Type) ||
           (Py_TYPE(object)->tp_call && Py_TYPE(object)->tp_descr_get && !PyMethod_Check(object) &&
            strcmp(Py_TYPE(object)->tp_name, "functools.partial") != 0);
}

PyObject *af_self_of(PyObject *object)
{
    return PyMethod_Check(object)      ? PyMethod_GET_SELF(object)
           : PyCFunction_Check(object) ? PyCFunction_GET_SELF(object)
                                       : NULL;
}

/* The descriptor that a built-in method was bound from, or NULL. */
static PyObject *descriptor_of(PyObject *method)
{
    const PyMethodDef *def = ((PyCFunctionObject *)method)->m_ml;
    py_auto name = PyUnicode_InternFromString(def->ml_name);
    PyObject *found = name ? _PyType_Lookup(Py_TYPE(PyCFunction_GET_SELF(method)), name) : NULL;
    PyErr_Clear();
    return found && Py_IS_TYPE(found, &PyMethodDescr_Type) && ((PyMethodDescrObject *)found)->d_method == def
               ? found
               : NULL;
}

static bool runs_the_same(const AfPyType *t, PyObject *object)
{
    if (PyFunction_Check(object))
        return PyFunction_GET_CODE(object) == t->runs && PyFunction_GET_GLOBALS(object) == t->globals;
    if (PyMethod_Check(object))
        return PyMethod_GET_FUNCTION(object) == t->runs;
    return ((PyCFunctionObject *)object)->m_ml == ((PyMethodDescrObject *)t->runs)->d_method;
}

/* The start, stop or step of a slice or a range, borrowed. Both keep them right after the header. */
static PyObject *bound_of(PyObject *object, uint32_t i)
{
    return ((PyObject **)(object + 1))[i];
}

static bool fits_native_range(PyObject *range)
{
    return form_of(bound_of(range, 0)) && form_of(bound_of(range, 1)) && form_of(bound_of(range, 2));
}

/* Writes a natural int of up to 128 bits as an i256, and returns a bound on its bits, or else 0. */
static uint32_t unbox_wide(PyObject *object, uint64_t words[4])
{
    words[2] = words[3] = 0;
    if (!PyLong_CheckExact(object) || PyObject_RichCompareBool(object, Py_False, Py_LT) ||
        _PyLong_NumBits(object) > 128)
        return 0;
#if PY_VERSION_HEX >= 0x030d0000
    _PyLong_AsByteArray((PyLongObject *)object, (unsigned char *)words, 16, true, false, false);
#else
    _PyLong_AsByteArray((PyLongObject *)object, (unsigned char *)words, 16, true, false);
#endif
    return words[1] ? 128 : 64;
}

static AfSort sort_of(PyObject *object, int depth)
{
    AfPyType ignored;
    if (form_of(object))
        return AF_SORT_SCALAR;
    if (unbox_wide(object, (uint64_t[4]){0}))
        return AF_SORT_WIDE;
    if (PyArray_CheckExact(object)) {
        PyArrayObject *array = (PyArrayObject *)object;
        bool native = af_element_of((PyObject *)PyArray_DESCR(array)) != AF_VOID;
        return native && describe_layout(array, &ignored) ? AF_SORT_ARRAY : AF_SORT_OBJECT;
    }
    if (depth < DEEPEST_TUPLE && PyTuple_CheckExact(object) && PyTuple_GET_SIZE(object) <= LONGEST_TUPLE)
        return AF_SORT_TUPLE;
    if (depth < DEEPEST_TUPLE && PySlice_Check(object))
        return AF_SORT_SLICE;
    if (PyRange_Check(object) && fits_native_range(object))
        return AF_SORT_RANGE;
    return is_constant(object) ? AF_SORT_CONSTANT : AF_SORT_OBJECT;
}

static PyObject *item_of(PyObject *object, uint32_t i)
{
    return PyTuple_CheckExact(object) ? PyTuple_GET_ITEM(object, i) : bound_of(object, i);
}

static const AfPyType *type_at(AfPyTypes *types, PyObject *object, int depth)
{
    AfPyType t = {.sort = sort_of(object, depth)};
    const AfPyType *items[LONGEST_TUPLE];
    switch (t.sort) {
    case AF_SORT_SCALAR: return af_scalar_type(types, form_of(object));
    case AF_SORT_ARRAY:
        t.element = af_element_of((PyObject *)PyArray_DESCR((PyArrayObject *)object));
        describe_layout((PyArrayObject *)object, &t);
        break;
    case AF_SORT_WIDE: return af_wide_type(types, unbox_wide(object, (uint64_t[4]){0}), true);
    case AF_SORT_CONSTANT: t.object = object; break;
    case AF_SORT_OBJECT:
        t.class = Py_TYPE(object);
        t.is_certain = !PyType_HasFeature(t.class, Py_TPFLAGS_HEAPTYPE);
        if (PyFunction_Check(object)) {
            t.runs = PyFunction_GET_CODE(object);
            t.globals = PyFunction_GET_GLOBALS(object);
        } else if (af_self_of(object) && depth < DEEPEST_TUPLE) {
            t.runs = PyMethod_Check(object) ? PyMethod_GET_FUNCTION(object) : descriptor_of(object);
            t.inner = t.runs ? type_at(types, af_self_of(object), depth + 1) : NULL;
        }
        break;
    default:
        t.nitems = t.sort == AF_SORT_TUPLE ? (uint32_t)PyTuple_GET_SIZE(object) : 3;
        t.items = items;
        for (uint32_t i = 0; i < t.nitems; i++)
            items[i] = type_at(types, item_of(object, i), depth + 1);
    }
    return af_intern(types, t);
}

const AfPyType *af_type_of(AfPyTypes *types, PyObject *object)
{
    return type_at(types, object, 0);
}

PyTypeObject *af_class_of_type(const AfPyType *t)
{
    PyTypeObject *const python[] = {&PyBool_Type,    &PyLong_Type,     &PyFloat_Type,
                                    &PyComplex_Type, Py_TYPE(Py_None), NULL};
    switch (t->sort) {
    case AF_SORT_SCALAR: {
        AfForm form = af_only_form(t);
        return af_has_choice(t)      ? NULL
               : form < AF_FORM_BOOL ? ((PyArray_Descr *)af_dtype_of(form))->typeobj
                                     : python[form - AF_FORM_BOOL];
    }
    case AF_SORT_ARRAY: return &PyArray_Type;
    case AF_SORT_CONSTANT: return Py_TYPE(t->object);
    case AF_SORT_WIDE: return &PyLong_Type;
    case AF_SORT_CHARACTER: return &PyUnicode_Type;
    case AF_SORT_TUPLE: return &PyTuple_Type;
    case AF_SORT_SLICE: return &PySlice_Type;
    case AF_SORT_RANGE: return &PyRange_Type;
    case AF_SORT_LIST: return &PyList_Type;
    case AF_SORT_KEYWORDS: return &PyDict_Type;
    default: return t->class;
    }
}

static Py_NO_INLINE bool unbox_choice(const AfPyType *t, PyObject *object, uint64_t *words)
{
    AfForm form = form_of(object);
    AfType type = af_form_type(form);
    AfNumber own = {0};
    if (!(t->forms >> form & 1) || !unbox_scalar(form, object, (uint64_t *)&own))
        return false;
    if (t->element != AF_VOID) {
        AfNumber carried =
            type == AF_VOID || type == t->element ? own : af_convert_number(own, type, t->element);
        if (af_is_integer(type) && af_is_inexact(t->element) &&
            af_convert_number(carried, t->element, type).i64 != af_convert_number(own, type, AF_I64).i64)
            return false;
        memcpy(words, &carried, 8 * (size_t)af_words(t->element));
        words += af_words(t->element);
    }
    *words = (uint64_t)form;
    return true;
}

/* An int, a tuple or an array is an object only if it has to be, for the sake of the versions that take it
 * apart. */
static bool is_such_an_object(const AfPyType *t, PyObject *object, int depth)
{
    bool has_two_sorts = t->class == &PyLong_Type || t->class == &PyTuple_Type || t->class == &PyArray_Type ||
                         t->class == &PyRange_Type || t->class == &PyCFunction_Type;
    return Py_IS_TYPE(object, t->class) && (!t->runs || runs_the_same(t, object)) &&
           (!has_two_sorts || sort_of(object, depth) == AF_SORT_OBJECT);
}

static bool unbox_at(const AfPyType *t, PyObject *object, AfUnboxer *out, int depth);

static Py_NO_INLINE bool unbox_other(const AfPyType *t, PyObject *object, AfUnboxer *out, int depth)
{
    switch (t->sort) {
    case AF_SORT_ARRAY: return unbox_array(t, (int)t->rank, object, out);
    case AF_SORT_WIDE: {
        /* A smaller int will do, so that a hash's state needs one version. */
        uint64_t words[4];
        uint32_t bits = unbox_wide(object, words);
        memcpy(out->word, words, 8 * (size_t)af_words(t->element));
        out->word += af_words(t->element);
        return bits == t->number;
    }
    case AF_SORT_CONSTANT: return object == t->object;
    case AF_SORT_OBJECT: *out->word++ = (uintptr_t)object; return is_such_an_object(t, object, depth);
    case AF_SORT_TUPLE:
        if (!PyTuple_CheckExact(object) || PyTuple_GET_SIZE(object) != t->nitems)
            return false;
        break;
    default:
        if (!Py_IS_TYPE(object, t->sort == AF_SORT_SLICE ? &PySlice_Type : &PyRange_Type))
            return false;
    }
    for (uint32_t i = 0; i < t->nitems; i++)
        if (!unbox_at(t->items[i], item_of(object, i), out, depth + 1))
            return false;
    if (t->sort == AF_SORT_TUPLE)
        *out->word++ = (uintptr_t)object;
    return true;
}

static bool unbox_at(const AfPyType *t, PyObject *object, AfUnboxer *out, int depth)
{
    if (af_has_choice(t))
        return unbox_choice(t, object, out->word);
    if (t->sort == AF_SORT_SCALAR) {
        uint64_t *word = out->word;
        out->word += t->nleaves ? af_words(t->element) : 0;
        return unbox_scalar(af_only_form(t), object, word);
    }
    /* The usual ranks have code of their own, with no loops. */
    if (object && t->sort == AF_SORT_ARRAY && (t->rank == 1 || t->rank == 2))
        return t->rank == 1 ? unbox_array(t, 1, object, out) : unbox_array(t, 2, object, out);
    return object && unbox_other(t, object, out, depth);
}

bool af_unbox(const AfPyType *t, PyObject *object, AfUnboxer *out)
{
    return unbox_at(t, object, out, 0);
}
