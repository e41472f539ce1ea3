/* layout.c - the only file that includes CPython's internal headers. */
#define Py_BUILD_CORE_MODULE 1
#include "infer/layout.h"

#include <internal/pycore_dict.h>
#include <internal/pycore_object.h>

void *af_shared_keys(PyTypeObject *class)
{
#if PY_VERSION_HEX >= 0x030d0000
    bool has_values =
        PyType_HasFeature(class, Py_TPFLAGS_INLINE_VALUES) && class->tp_basicsize == sizeof(PyObject);
#else
    PyTypeObject *base = class;
    while (PyType_HasFeature(base, Py_TPFLAGS_HEAPTYPE) && base->tp_dealloc == class->tp_dealloc)
        base = base->tp_base;
    bool has_values = PyType_HasFeature(class, Py_TPFLAGS_MANAGED_DICT) && base == &PyBaseObject_Type;
#endif
    return has_values ? ((PyHeapTypeObject *)class)->ht_cached_keys : NULL;
}

int64_t af_place_of(PyTypeObject *class, PyObject *name)
{
    PyDictKeysObject *keys = ((PyHeapTypeObject *)class)->ht_cached_keys;
    for (int64_t i = 0; i < keys->dk_nentries; i++) {
        PyObject *key = DK_UNICODE_ENTRIES(keys)[i].me_key;
        if (key == name || (!PyUnicode_CHECK_INTERNED(key) && !PyUnicode_Compare(key, name)))
            return i;
    }
    return -1;
}

static PyDictValues *own_values(PyObject *instance)
{
#if PY_VERSION_HEX >= 0x030d0000
    PyDictValues *values = _PyObject_InlineValues(instance);
    return values->valid && !_PyObject_GetManagedDict(instance) ? values : NULL;
#elif PY_VERSION_HEX >= 0x030c0000
    PyDictOrValues either = *_PyObject_DictOrValuesPointer(instance);
    return _PyDictOrValues_IsValues(either) ? _PyDictOrValues_GetValues(either) : NULL;
#else
    return *_PyObject_ValuesPointer(instance);
#endif
}

bool af_add_attribute(PyObject *instance, int64_t place, PyObject *value)
{
    PyDictValues *values = own_values(instance);
    if (!values || values->values[place])
        return false;
    values->values[place] = Py_NewRef(value);
    _PyDictValues_AddToInsertionOrder(values, place);
    return true;
}
