/* arguments.c - matches a call's arguments with a function's parameters. It reports no errors of its own. */
#include "exec/jit.h"

static int find_parameter(const PyCodeObject *code, PyObject *name)
{
    int count = code->co_argcount + code->co_kwonlyargcount;
    for (int i = code->co_posonlyargcount; i < count; i++)
        if (af_local_name(code, i) == name)
            return i;
    for (int i = code->co_posonlyargcount; i < count; i++)
        if (!PyUnicode_Compare(af_local_name(code, i), name))
            return i;
    return -1;
}

static PyObject *default_for(PyObject *function, const PyCodeObject *code, int i)
{
    bool by_name = i >= code->co_argcount;
    PyObject *defaults = by_name ? PyFunction_GET_KW_DEFAULTS(function) : PyFunction_GET_DEFAULTS(function);
    if (!defaults)
        return NULL;
    if (by_name)
        return PyDict_GetItemWithError(defaults, af_local_name(code, i));
    Py_ssize_t at = i - code->co_argcount + PyTuple_GET_SIZE(defaults);
    return at < 0 ? NULL : PyTuple_GET_ITEM(defaults, at);
}

bool af_bind_arguments(PyObject *function, PyObject *const *args, size_t nargs, PyObject *kwnames,
                       PyObject **params, PyObject *packed[2])
{
    const PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
    int count = code->co_argcount + code->co_kwonlyargcount, next = count;
    size_t positional = Py_MIN(nargs, (size_t)code->co_argcount);
    for (int i = 0; i < count; i++)
        params[i] = (size_t)i < positional ? args[i] : NULL;
    if (code->co_flags & CO_VARARGS) {
        if (!(params[next++] = packed[0] = PyTuple_New((Py_ssize_t)(nargs - positional))))
            return false;
        for (size_t i = positional; i < nargs; i++)
            PyTuple_SET_ITEM(packed[0], i - positional, Py_NewRef(args[i]));
    } else if (nargs > positional) {
        return false;
    }
    if (code->co_flags & CO_VARKEYWORDS && !(params[next] = packed[1] = PyDict_New()))
        return false;
    for (Py_ssize_t k = 0; kwnames && k < PyTuple_GET_SIZE(kwnames); k++) {
        PyObject *name = PyTuple_GET_ITEM(kwnames, k), *value = args[nargs + k];
        int i = find_parameter(code, name);
        if (i >= 0 ? params[i] != NULL : !packed[1] || PyDict_SetItem(packed[1], name, value) < 0)
            return false;
        if (i >= 0)
            params[i] = value;
    }
    for (int i = (int)positional; i < count; i++)
        if (!params[i] && !(params[i] = default_for(function, code, i)))
            return false;
    return true;
}
