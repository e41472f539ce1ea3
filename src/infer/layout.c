/* layout.c - how CPython lays out dicts and instances, from its internal headers. */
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

const Py_ssize_t *af_count_of_keys(PyTypeObject *class)
{
    return &((PyHeapTypeObject *)class)->ht_cached_keys->dk_nentries;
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

PyObject *af_dict_of(PyObject *object)
{
    PyObject **dict =
        af_shared_keys(Py_TYPE(object)) && own_values(object) ? NULL : _PyObject_GetDictPtr(object);
    return dict ? *dict : NULL;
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

static inline Py_ssize_t entry_at(const PyDictKeysObject *keys, size_t i)
{
    const void *indices = keys->dk_indices;
    int bits = keys->dk_log2_size;
    return bits < 8    ? ((const int8_t *)indices)[i]
           : bits < 16 ? ((const int16_t *)indices)[i]
           : bits < 32 ? ((const int32_t *)indices)[i]
                       : ((const int64_t *)indices)[i];
}

static bool is_watched(const PyDictObject *dict)
{
#if PY_VERSION_HEX >= 0x030e0000
    return dict->_ma_watcher_tag & 0xff;
#elif PY_VERSION_HEX >= 0x030c0000
    return dict->ma_version_tag & 0xff;
#else
    return !dict;
#endif
}

static bool could_share_keys(PyTypeObject *class, PyObject *dict)
{
    PyObject *name;
    if (!PyDict_CheckExact(dict) || Py_REFCNT(dict) != 1 || is_watched((PyDictObject *)dict))
        return false;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, NULL);) {
        if (!PyUnicode_CheckExact(name) || af_place_of(class, name) < 0)
            return false;
        PyObject *member = _PyType_Lookup(class, name);
        if (member && Py_TYPE(member)->tp_descr_set)
            return false;
    }
    return true;
}

/* Swaps a dict that nothing else refers to for an equal one, which CPython makes with the class's keys. */
static void share_keys(PyObject *instance, PyObject **place)
{
    PyObject *old = *place, *name, *value;
    int collected = PyGC_Disable();
    *place = NULL;
    bool failed = false;
    for (Py_ssize_t at = 0; !failed && PyDict_Next(old, &at, &name, &value);)
        failed = PyObject_GenericSetAttr(instance, name, value) < 0;
    if (*place && !failed) {
        Py_DECREF(old);
    } else {
        PyErr_Clear();
        Py_XSETREF(*place, old);
    }
    if (collected)
        PyGC_Enable();
}

PyObject **af_values_in_dict(PyObject *instance, const void *keys)
{
    PyDictObject **dict = (PyDictObject **)((char *)instance + AF_DICT_OFFSET);
    if (*dict && (*dict)->ma_keys != keys && could_share_keys(Py_TYPE(instance), (PyObject *)*dict))
        share_keys(instance, (PyObject **)dict);
    return *dict && (*dict)->ma_keys == keys ? (*dict)->ma_values->values : NULL;
}

static bool is_one_digit(PyObject *integer)
{
#if PY_VERSION_HEX >= 0x030c0000
    return _PyLong_IsCompact((PyLongObject *)integer);
#else
    return (size_t)Py_SIZE(integer) <= 1;
#endif
}

PyObject **af_probe_dict(PyObject *object, PyObject *key, int64_t number, bool writes, bool *is_absent)
{
    const PyDictObject *dict = (PyDictObject *)object;
    PyDictKeysObject *keys = dict->ma_keys;
    bool holds_text = DK_IS_UNICODE(keys);
    Py_hash_t hash = !key ? number : PyUnicode_CheckExact(key) ? ((PyASCIIObject *)key)->hash : -1;
    /* An int of one digit is its own hash. The version of a dict's keys is set if it holds some code's
     * globals. */
    if (dict->ma_values || hash == -1 || holds_text == !key || (!key && (uint64_t)number > PyLong_MASK) ||
        (writes && (keys->dk_version || is_watched(dict))))
        return NULL;
    size_t mask = ((size_t)1 << keys->dk_log2_size) - 1;
    for (size_t i = (size_t)hash & mask, perturb = (size_t)hash;;
         perturb >>= 5, i = mask & (5 * i + perturb + 1)) {
        Py_ssize_t at = entry_at(keys, i);
        if (at == DKIX_EMPTY) {
            *is_absent = true;
            return NULL;
        }
        if (at >= 0 && holds_text) {
            PyDictUnicodeEntry *entry = &DK_UNICODE_ENTRIES(keys)[at];
            if (entry->me_key == key || ((PyASCIIObject *)entry->me_key)->hash == hash)
                return entry->me_key == key || !PyUnicode_Compare(entry->me_key, key) ? &entry->me_value
                                                                                      : NULL;
        } else if (at >= 0 && DK_ENTRIES(keys)[at].me_hash == hash) {
            PyDictKeyEntry *entry = &DK_ENTRIES(keys)[at];
            return PyLong_CheckExact(entry->me_key) && is_one_digit(entry->me_key) ? &entry->me_value : NULL;
        }
    }
}
