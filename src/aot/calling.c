/* calling.c - one call from Python of a function that was compiled ahead of time.
 * No array is copied either way, and other threads run meanwhile. */
#include "aot/binding.h"
#include "infer/numpy_api.h"

#include <frameobject.h>

static const struct {
    int number;
    char kind;
    const char *name;
} dtypes[] = {
    [ANFORA_BOOL] = {NPY_BOOL, 'b', "bool"},          [ANFORA_I8] = {NPY_INT8, 'i', "int8"},
    [ANFORA_I16] = {NPY_INT16, 'i', "int16"},         [ANFORA_I32] = {NPY_INT32, 'i', "int32"},
    [ANFORA_I64] = {NPY_INT64, 'i', "int64"},         [ANFORA_U8] = {NPY_UINT8, 'u', "uint8"},
    [ANFORA_U16] = {NPY_UINT16, 'u', "uint16"},       [ANFORA_U32] = {NPY_UINT32, 'u', "uint32"},
    [ANFORA_U64] = {NPY_UINT64, 'u', "uint64"},       [ANFORA_F16] = {NPY_FLOAT16, 'f', "float16"},
    [ANFORA_F32] = {NPY_FLOAT32, 'f', "float32"},     [ANFORA_F64] = {NPY_FLOAT64, 'f', "float64"},
    [ANFORA_C64] = {NPY_COMPLEX64, 'c', "complex64"}, [ANFORA_C128] = {NPY_COMPLEX128, 'c', "complex128"},
};

typedef union {
    anfora_array array;
    bool truth;
    int64_t integer;
    double real;
    Py_complex complex_number;
} Value;

/* A walk over the terms of a function and the values that they stand for. */
typedef struct {
    const AfBound *f;
    const AfTerm *term;
    Value *value;
    PyObject *name; /* of the parameter */
} Walk;

static PyArray_Descr *new_descr(anfora_dtype dtype)
{
    return PyArray_DescrFromType(dtypes[dtype].number);
}

/* --- Arguments --- */

static bool bind_keywords(const AfBound *f, PyObject *const *args, PyObject *kwnames, PyObject **bound)
{
    for (Py_ssize_t k = 0; kwnames && k < PyTuple_GET_SIZE(kwnames); k++) {
        PyObject *name = PyTuple_GET_ITEM(kwnames, k);
        uint32_t i = f->positional_only;
        while (i < f->loaded.nparameters && PyUnicode_Compare(name, PyList_GET_ITEM(f->names, i)))
            i++;
        if (i == f->loaded.nparameters || bound[i])
            return PyErr_Format(PyExc_TypeError, "%U() got %s %R", f->name,
                                bound[i] ? "multiple values for argument" : "an unexpected keyword argument",
                                name);
        bound[i] = args[k];
    }
    return true;
}

static bool bind(const AfBound *f, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                 PyObject **bound)
{
    if (nargs > f->positional)
        return PyErr_Format(PyExc_TypeError, "%U() takes %u positional arguments but %zd were given", f->name,
                            f->positional, nargs);
    for (uint32_t i = 0; i <= f->loaded.nparameters; i++)
        bound[i] = i < nargs ? args[i] : NULL;
    if (!bind_keywords(f, args + nargs, kwnames, bound))
        return false;
    for (uint32_t i = (uint32_t)nargs; i < f->loaded.nparameters; i++)
        if (!bound[i] && !(bound[i] = PyDict_GetItem(f->defaults, PyList_GET_ITEM(f->names, i))))
            return PyErr_Format(PyExc_TypeError, "%U() missing required argument %R", f->name,
                                PyList_GET_ITEM(f->names, i));
    return true;
}

/* Any other subclass may compute otherwise, as a masked array does. */
static bool is_plain_array(PyObject *object)
{
    return PyArray_CheckExact(object) ||
           (PyArray_Check(object) && !strcmp(Py_TYPE(object)->tp_name, "memmap"));
}

static bool reject(const Walk *w, const AfTerm *term, PyObject *object)
{
    const char *name = dtypes[term->dtype].name;
    PyErr_Clear();
    py_auto wanted = term->kind == AF_TERM_ARRAY ? PyUnicode_FromFormat("a %d-D %s array", term->count, name)
                     : term->kind == AF_TERM_TUPLE ? PyUnicode_FromFormat("a tuple of %d", term->count)
                     : term->kind == AF_TERM_NONE  ? PyUnicode_FromString("None")
                                                   : PyUnicode_FromFormat("a number that fits %s", name);
    PyArrayObject *array = (PyArrayObject *)object;
    py_auto given = is_plain_array(object)
                        ? PyUnicode_FromFormat("a %d-D %S array", PyArray_NDIM(array), PyArray_DESCR(array))
                    : PyTuple_Check(object) ? PyUnicode_FromFormat("a tuple of %zd", PyTuple_GET_SIZE(object))
                                            : PyUnicode_FromString(Py_TYPE(object)->tp_name);
    if (wanted && given)
        PyErr_Format(PyExc_TypeError, "%U(): argument %R must be %U, not %U", w->f->name, w->name, wanted,
                     given);
    return false;
}

static bool pass_array(Walk *w, const AfTerm *term, PyObject *object)
{
    PyArrayObject *array = (PyArrayObject *)object;
    if (!is_plain_array(object) || PyArray_NDIM(array) != term->count || !PyArray_ISNOTSWAPPED(array) ||
        PyArray_DESCR(array)->kind != dtypes[term->dtype].kind ||
        PyArray_ITEMSIZE(array) != anfora_item_size(term->dtype))
        return reject(w, term, object);
    anfora_array *a = &w->value++->array;
    a->data = PyArray_DATA(array);
    a->dtype = term->dtype;
    a->rank = (int16_t)term->count;
    a->flags = PyArray_ISWRITEABLE(array) ? 0 : ANFORA_READ_ONLY;
    a->owner = object;
    for (int axis = 0; axis < a->rank; axis++) {
        a->shape[axis] = PyArray_DIM(array, axis);
        a->strides[axis] = PyArray_STRIDE(array, axis);
    }
    return true;
}

/* Python's own number for an object, if that loses no fraction and no imaginary part. */
static PyObject *as_number(PyObject *object, char kind)
{
    if (PyArray_IsScalar(object, Bool))
        return PyBool_FromLong(PyArrayScalar_VAL(object, Bool));
    if (kind != 'f' && kind != 'c')
        return PyNumber_Index(object);
    Py_complex z = kind == 'c' ? PyComplex_AsCComplex(object) : (Py_complex){0};
    if (kind == 'f' && PyArray_IsScalar(object, ComplexFloating))
        return NULL;
    z.real = kind == 'f' ? PyFloat_AsDouble(object) : z.real;
    return PyErr_Occurred() ? NULL : kind == 'f' ? PyFloat_FromDouble(z.real) : PyComplex_FromCComplex(z);
}

static bool pass_number(Walk *w, const AfTerm *term, PyObject *object)
{
    Value *value = w->value++;
    if (term->dtype == ANFORA_F64 && PyFloat_Check(object)) {
        value->real = PyFloat_AS_DOUBLE(object);
        return true;
    }
    if (term->dtype == ANFORA_I64 && PyLong_CheckExact(object))
        return (value->integer = PyLong_AsLongLong(object)) != -1 || !PyErr_Occurred();
    py_auto number = as_number(object, dtypes[term->dtype].kind);
    if (!number)
        return PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError) ? false : reject(w, term, object);
    py_auto descr = (PyObject *)new_descr(term->dtype);
    return PyArray_Pack((PyArray_Descr *)descr, value, number) == 0;
}

static bool pass(Walk *w, PyObject *object)
{
    const AfTerm *term = w->term++;
    switch (term->kind) {
    case AF_TERM_NUMBER: return pass_number(w, term, object);
    case AF_TERM_ARRAY: return pass_array(w, term, object);
    case AF_TERM_NONE: return object == Py_None || reject(w, term, object);
    default:
        if (!PyTuple_Check(object) || PyTuple_GET_SIZE(object) != term->count)
            return reject(w, term, object);
        for (int i = 0; i < term->count; i++)
            if (!pass(w, PyTuple_GET_ITEM(object, i)))
                return false;
        return true;
    }
}

/* --- Results --- */

static void release_capsule(PyObject *capsule)
{
    void (*release)(void *owner) = (void (*)(void *))PyCapsule_GetContext(capsule);
    release(PyCapsule_GetPointer(capsule, NULL));
}

/* What keeps the memory alive: a capsule that has taken it over, an argument, or None for a global. */
static PyObject *take_base(anfora_array *a)
{
    if (!a->release)
        return Py_NewRef(a->owner ? a->owner : Py_None);
    PyObject *capsule = PyCapsule_New(a->owner, NULL, release_capsule);
    if (capsule) {
        PyCapsule_SetContext(capsule, (void *)a->release);
        a->release = NULL;
    }
    return capsule;
}

static bool is_all_of(const anfora_array *a, PyArrayObject *array)
{
    size_t bytes = (size_t)a->rank * sizeof *a->shape;
    return a->data == PyArray_DATA(array) && a->rank == PyArray_NDIM(array) &&
           PyArray_TYPE(array) == dtypes[a->dtype].number &&
           (!bytes || (!memcmp(a->shape, PyArray_DIMS(array), bytes) &&
                       !memcmp(a->strides, PyArray_STRIDES(array), bytes)));
}

static PyObject *box_array(anfora_array *a)
{
    py_auto base = take_base(a);
    if (!base || (PyArray_CheckExact(base) && is_all_of(a, (PyArrayObject *)base)))
        return Py_XNewRef(base);
    py_auto array =
        PyArray_NewFromDescr(&PyArray_Type, new_descr(a->dtype), a->rank, a->shape, a->strides, a->data,
                             a->flags & ANFORA_READ_ONLY ? 0 : NPY_ARRAY_WRITEABLE, NULL);
    if (array && base != Py_None && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(base)) < 0)
        return NULL;
    return Py_XNewRef(array);
}

static PyObject *box_number(const AfTerm *term, Value *value)
{
    switch (term->is_python ? term->dtype : 0) {
    case ANFORA_BOOL: return PyBool_FromLong(value->truth);
    case ANFORA_I64: return PyLong_FromLongLong(value->integer);
    case ANFORA_F64: return PyFloat_FromDouble(value->real);
    case ANFORA_C128: return PyComplex_FromCComplex(value->complex_number);
    }
    py_auto descr = (PyObject *)new_descr(term->dtype);
    return PyArray_Scalar(value, (PyArray_Descr *)descr, NULL);
}

static PyObject *box(Walk *w)
{
    const AfTerm *term = w->term++;
    if (term->kind != AF_TERM_TUPLE)
        return term->kind == AF_TERM_NUMBER  ? box_number(term, w->value++)
               : term->kind == AF_TERM_ARRAY ? box_array(&w->value++->array)
                                             : Py_NewRef(Py_None);
    py_auto tuple = PyTuple_New(term->count);
    for (int i = 0; tuple && i < term->count; i++) {
        PyObject *item = box(w);
        if (!item)
            return NULL;
        PyTuple_SET_ITEM(tuple, i, item);
    }
    return Py_XNewRef(tuple);
}

/* --- Failures --- */

PyObject *af_class_of_kind(int kind)
{
    switch (kind) {
    case ANFORA_TYPE_ERROR: return PyExc_TypeError;
    case ANFORA_VALUE_ERROR: return PyExc_ValueError;
    case ANFORA_INDEX_ERROR: return PyExc_IndexError;
    case ANFORA_KEY_ERROR: return PyExc_KeyError;
    case ANFORA_NAME_ERROR: return PyExc_NameError;
    case ANFORA_ZERO_DIVISION_ERROR: return PyExc_ZeroDivisionError;
    case ANFORA_OVERFLOW_ERROR: return PyExc_OverflowError;
    case ANFORA_ASSERTION_ERROR: return PyExc_AssertionError;
    case ANFORA_MEMORY_ERROR: return PyExc_MemoryError;
    case ANFORA_RECURSION_ERROR: return PyExc_RecursionError;
    case ANFORA_NOT_IMPLEMENTED_ERROR: return PyExc_NotImplementedError;
    default: return PyExc_Exception;
    }
}

/* The very class, if its module has been imported. */
static PyObject *find_class(const char *name)
{
    const char *dot = strrchr(name, '.');
    py_auto home = dot ? PyUnicode_FromStringAndSize(name, dot - name) : PyUnicode_FromString("builtins");
    py_auto module = home ? PyImport_GetModule(home) : NULL;
    PyObject *class = module ? PyObject_GetAttrString(module, dot ? dot + 1 : name) : NULL;
    PyErr_Clear();
    return class;
}

/* The traceback ends at the line of the source. */
static PyObject *raise_status(const anfora_status *status)
{
    py_auto class = find_class(status->exception);
    py_auto globals = PyDict_New();
    py_auto code = globals ? (PyObject *)PyCode_NewEmpty(status->file, status->function, status->line) : NULL;
    py_auto frame =
        code ? (PyObject *)PyFrame_New(PyThreadState_Get(), (PyCodeObject *)code, globals, NULL) : NULL;
    if (!frame)
        return NULL;
    PyObject *base = af_class_of_kind(status->kind);
    if (class && PyExceptionClass_Check(class) &&
        (status->kind == ANFORA_EXCEPTION || PyErr_GivenExceptionMatches(class, base)))
        *status->message ? PyErr_SetString(class, status->message) : PyErr_SetNone(class);
    else
        PyErr_Format(base, "%s: %s", status->exception, status->message);
    PyTraceBack_Here((PyFrameObject *)frame);
    return NULL;
}

/* --- The call --- */

static PyObject *box_result(Walk *w)
{
    const AfTerm *end = w->f->loaded.terms + w->f->loaded.nterms;
    Value *value = w->value;
    PyObject *result = box(w);
    for (const AfTerm *term = w->f->loaded.result; !result && term < end; term++) {
        if (term->kind == AF_TERM_ARRAY)
            anfora_release(&value->array);
        value += term->kind == AF_TERM_ARRAY || term->kind == AF_TERM_NUMBER;
    }
    return result;
}

PyObject *af_call_bound(PyObject *state, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    const AfBound *f = PyModule_GetState(state);
    PyObject *bound[f->loaded.nparameters + 1];
    Value values[f->nvalues + 1];
    void *pointers[f->nvalues + 1];
    Walk w = {f, f->loaded.terms, .value = values};
    if (!bind(f, args, nargs, kwnames, bound))
        return NULL;
    for (uint32_t i = 0; i < f->loaded.nparameters; i++) {
        w.name = PyList_GET_ITEM(f->names, i);
        if (!pass(&w, bound[i]))
            return NULL;
    }
    for (uint32_t i = 0; i < f->nvalues; i++)
        pointers[i] = &values[i];
    PyThreadState *thread = PyEval_SaveThread();
    const anfora_status *status = f->call(f, pointers);
    PyEval_RestoreThread(thread);
    return status ? raise_status(status) : box_result(&w);
}
