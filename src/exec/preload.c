/* preload.c - lets a command see the calls that a program makes. */
#include "exec/jit.h"

PyObject *af_observer;

bool af_show_call(PyObject *function, PyObject *const *args, size_t nargs, PyObject *kwnames)
{
    py_auto positional = PyTuple_New((Py_ssize_t)nargs);
    py_auto named = positional ? PyDict_New() : NULL;
    if (!named)
        return false;
    for (size_t i = 0; i < nargs; i++)
        PyTuple_SET_ITEM(positional, i, Py_NewRef(args[i]));
    for (Py_ssize_t i = 0; kwnames && i < PyTuple_GET_SIZE(kwnames); i++)
        if (PyDict_SetItem(named, PyTuple_GET_ITEM(kwnames, i), args[nargs + i]) < 0)
            return false;
    py_auto observer = Py_NewRef(af_observer);
    py_auto result = PyObject_CallFunctionObjArgs(observer, function, positional, named, NULL);
    return result;
}

static PyObject *observe_calls(PyObject *Py_UNUSED(module), PyObject *observer)
{
    Py_XSETREF(af_observer, observer == Py_None ? NULL : Py_NewRef(observer));
    Py_RETURN_NONE;
}

bool af_init_preload(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"observe_calls", observe_calls, METH_O,
         "Have observer(function, args, kwargs) called before the first call of each jitted function."},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
