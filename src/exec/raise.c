/* raise.c - raising, catching and handling exceptions and their groups, as CPython's instructions do. */
#include "exec/evaluate.h"

/* --- Raising --- */

static PyObject *instantiate(PyObject *x, const char *role)
{
    if (PyExceptionInstance_Check(x))
        return Py_NewRef(x);
    if (!PyExceptionClass_Check(x))
        return PyErr_Format(PyExc_TypeError, "%s must derive from BaseException", role);
    py_auto error = PyObject_CallNoArgs(x);
    if (error && !PyExceptionInstance_Check(error))
        return PyErr_Format(PyExc_TypeError,
                            "calling %R should have returned an instance of BaseException, not %R", x,
                            Py_TYPE(error));
    return Py_XNewRef(error);
}

PyObject *af_reraise(PyObject *error)
{
    af_raise_error(Py_NewRef(error));
    return NULL;
}

PyObject *af_raise(PyObject *exception, PyObject *cause)
{
    if (!exception) {
        py_auto handled = PyErr_GetHandledException();
        return handled ? af_reraise(handled)
                       : PyErr_Format(PyExc_RuntimeError, "No active exception to reraise");
    }
    py_auto error = instantiate(exception, "exceptions");
    if (!error)
        return NULL;
    if (cause) {
        PyObject *instance = NULL;
        if (cause != Py_None && !(instance = instantiate(cause, "exception causes")))
            return NULL;
        PyException_SetCause(error, instance);
    }
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return NULL;
}

/* --- Catching --- */

/* PyErr_GetHandledException would look past a running generator, which has a slot of its own. */
PyObject *af_handle(PyObject *error)
{
    PyObject **slot = &PyThreadState_Get()->exc_info->exc_value, *before = *slot;
    *slot = error == Py_None ? NULL : Py_NewRef(error);
    return before ? before : Py_NewRef(Py_None);
}

static bool check_classes(PyObject *classes, bool is_starred)
{
    bool is_tuple = PyTuple_Check(classes), names_a_group = false;
    for (Py_ssize_t i = 0; i < (is_tuple ? PyTuple_GET_SIZE(classes) : 1); i++) {
        PyObject *class = is_tuple ? PyTuple_GET_ITEM(classes, i) : classes;
        if (!PyExceptionClass_Check(class))
            return PyErr_Format(PyExc_TypeError,
                                "catching classes that do not inherit from BaseException is not allowed");
        names_a_group |= is_starred && PyErr_GivenExceptionMatches(class, PyExc_BaseExceptionGroup);
    }
    if (names_a_group)
        PyErr_SetString(PyExc_TypeError,
                        "catching ExceptionGroup with except* is not allowed. Use except instead.");
    return !names_a_group;
}

PyObject *af_catches(PyObject *error, PyObject *classes)
{
    return check_classes(classes, false) ? PyBool_FromLong(PyErr_GivenExceptionMatches(error, classes))
                                         : NULL;
}

PyObject *af_exc_info(PyObject *error)
{
    py_auto traceback = PyException_GetTraceback(error);
    return PyTuple_Pack(3, Py_TYPE(error), error, traceback ? traceback : Py_None);
}

/* --- Groups --- */

/* The group has had a traceback since 3.12.9 and 3.13.2. */
static PyObject *wrap_in_group(PyObject *error, AfLoc loc, PyObject *globals)
{
    PyObject *group = PyObject_CallFunction(PyExc_BaseExceptionGroup, "s(O)", "", error);
    if (!group || Py_Version < (PY_MINOR_VERSION == 12 ? 0x030c0900 : 0x030d0200))
        return group;
    af_raise_error(group);
    af_add_traceback(loc, globals, NULL);
    return af_take_error();
}

static PyObject *split(PyObject *group, PyObject *classes)
{
    py_auto pair = PyObject_CallMethod(group, "split", "(O)", classes);
    if (pair && !PyTuple_CheckExact(pair))
        return PyErr_Format(PyExc_TypeError, "%.200s.split must return a tuple, not %.200s",
                            Py_TYPE(group)->tp_name, Py_TYPE(pair)->tp_name);
    if (pair && PyTuple_GET_SIZE(pair) < 2)
        return PyErr_Format(PyExc_TypeError, "%.200s.split must return a 2-tuple, got tuple of size %zd",
                            Py_TYPE(group)->tp_name, PyTuple_GET_SIZE(pair));
    return Py_XNewRef(pair);
}

PyObject *af_split_group(PyObject *error, PyObject *classes, AfLoc loc, PyObject *globals)
{
    if (!check_classes(classes, true))
        return NULL;
    bool is_group = PyObject_TypeCheck(error, (PyTypeObject *)PyExc_BaseExceptionGroup);
    PyObject *pair;
    if (PyErr_GivenExceptionMatches(error, classes))
        pair = Py_BuildValue("NO", is_group ? Py_NewRef(error) : wrap_in_group(error, loc, globals), Py_None);
    else
        pair = is_group ? split(error, classes) : PyTuple_Pack(2, Py_None, error);
    if (pair && PyTuple_GET_ITEM(pair, 0) != Py_None)
        PyErr_SetHandledException(PyTuple_GET_ITEM(pair, 0));
    return pair;
}

/* CPython 3.11 keeps this to itself, so there the front end declines except*. */
PyObject *af_join_group(PyObject *original, PyObject *raised)
{
#if PY_MINOR_VERSION >= 12
    /* The public function insists on a traceback, which every exception that was caught has. */
    return PyUnstable_Exc_PrepReraiseStar(original, raised);
#else
    return PyErr_Format(PyExc_SystemError, "cannot join %R and %R", original, raised);
#endif
}
