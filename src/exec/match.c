/* match.c - the patterns that take a mapping or an object apart, as CPython's instructions do. */
#include "exec/evaluate.h"

static const char *const not_a_class = PY_MINOR_VERSION == 11   ? "called match pattern must be a type"
                                       : PY_MINOR_VERSION <= 14 ? "called match pattern must be a class"
                                                                : "class pattern must refer to a class";

/* Adds an item to a set. Returns 1 if it was there already, and -1 on failure. */
static int is_repeated(PyObject *seen, PyObject *item)
{
    int found = PySet_Contains(seen, item);
    return found ? found : PySet_Add(seen, item);
}

/* `get` adds no key to a defaultdict. */
PyObject *af_match_keys(PyObject *mapping, PyObject *keys)
{
    if (!PyTuple_GET_SIZE(keys))
        return PyTuple_New(0);
    py_auto get = PyObject_GetAttrString(mapping, "get");
    py_auto missing = get ? PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type) : NULL;
    py_auto seen = missing ? PySet_New(NULL) : NULL;
    py_auto values = seen ? PyList_New(0) : NULL;
    for (Py_ssize_t i = 0; values && i < PyTuple_GET_SIZE(keys); i++) {
        PyObject *key = PyTuple_GET_ITEM(keys, i);
        int repeated = is_repeated(seen, key);
        if (repeated > 0)
            return PyErr_Format(PyExc_ValueError, "mapping pattern checks duplicate key (%R)", key);
        py_auto value = repeated ? NULL : PyObject_CallFunctionObjArgs(get, key, missing, NULL);
        if (value == missing)
            Py_RETURN_NONE;
        if (!value || PyList_Append(values, value) < 0)
            return NULL;
    }
    return values ? PyList_AsTuple(values) : NULL;
}

typedef struct {
    PyObject *subject;
    PyTypeObject *class;
    PyObject *seen, *parts;
} Match;

/* Like the next, returns false if the pattern does not match, or with an exception set. */
static bool take_attribute(Match *m, PyObject *name)
{
    if (!PyUnicode_CheckExact(name))
        return PyErr_Format(PyExc_TypeError, "__match_args__ elements must be strings (got %s)",
                            Py_TYPE(name)->tp_name);
    int repeated = is_repeated(m->seen, name);
    if (repeated > 0)
        return PyErr_Format(PyExc_TypeError, "%s() got multiple sub-patterns for attribute %R",
                            m->class->tp_name, name);
    py_auto value = repeated ? NULL : PyObject_GetAttr(m->subject, name);
    if (!value)
        caught(PyExc_AttributeError);
    return value && PyList_Append(m->parts, value) == 0;
}

static bool take_positional(Match *m, Py_ssize_t n)
{
    py_auto names = PyObject_GetAttrString((PyObject *)m->class, "__match_args__");
    if (!names && !caught(PyExc_AttributeError))
        return false;
    if (names && !PyTuple_CheckExact(names))
        return PyErr_Format(PyExc_TypeError, "%s.__match_args__ must be a tuple (got %s)", m->class->tp_name,
                            Py_TYPE(names)->tp_name);
    Py_ssize_t most = names ? PyTuple_GET_SIZE(names) : PyType_HasFeature(m->class, _Py_TPFLAGS_MATCH_SELF);
    if (n > most)
        return PyErr_Format(PyExc_TypeError, "%s() accepts %zd positional sub-pattern%s (%zd given)",
                            m->class->tp_name, most, most == 1 ? "" : "s", n);
    if (!names)
        return PyList_Append(m->parts, m->subject) == 0;
    for (Py_ssize_t i = 0; i < n; i++)
        if (!take_attribute(m, PyTuple_GET_ITEM(names, i)))
            return false;
    return true;
}

PyObject *af_match_class(PyObject *subject, PyObject *class, PyObject *names, Py_ssize_t npositional)
{
    if (!PyType_Check(class))
        return PyErr_Format(PyExc_TypeError, "%s", not_a_class);
    bool matches = PyObject_IsInstance(subject, class) > 0;
    py_auto seen = matches ? PySet_New(NULL) : NULL;
    py_auto parts = seen ? PyList_New(0) : NULL;
    Match m = {subject, (PyTypeObject *)class, seen, parts};
    matches = parts && (!npositional || take_positional(&m, npositional));
    for (Py_ssize_t i = 0; matches && i < PyTuple_GET_SIZE(names); i++)
        matches = take_attribute(&m, PyTuple_GET_ITEM(names, i));
    if (matches)
        return PyList_AsTuple(parts);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
