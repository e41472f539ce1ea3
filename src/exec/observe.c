/* observe.c - shows a command the first call of each of a program's functions, with its arguments.
 * The same profile function makes all code hot at once, if that has been asked for. */
#include "exec/preload.h"

PyObject *af_observer;

static bool show(PyObject *function, PyObject *args, PyObject *kwargs)
{
    py_auto observer = Py_NewRef(af_observer);
    py_auto result =
        args && kwargs ? PyObject_CallFunctionObjArgs(observer, function, args, kwargs, NULL) : NULL;
    return result;
}

bool af_show_call(PyObject *function, const AfArgs *args)
{
    py_auto positional = PyTuple_New((Py_ssize_t)args->n);
    py_auto named = PyDict_New();
    for (size_t i = 0; positional && i < args->n; i++)
        PyTuple_SET_ITEM(positional, i, Py_NewRef(args->at[i]));
    for (Py_ssize_t i = 0; named && args->kwnames && i < PyTuple_GET_SIZE(args->kwnames); i++)
        if (PyDict_SetItem(named, PyTuple_GET_ITEM(args->kwnames, i), args->at[args->n + i]) < 0)
            return false;
    return show(function, positional, named);
}

/* By the time that a call is reported, a parameter that closures use is in its cell. */
static PyObject *parameter(AfLiveFrame *frame, int i, PyObject *cells)
{
    PyObject *x = af_slot(frame, i);
    return PyCell_Check(x) && PySequence_Contains(cells, af_local_name(af_frame_code(frame), i)) == 1
               ? PyCell_GET(x)
               : x;
}

static bool show_frame(AfLiveFrame *frame)
{
    PyCodeObject *code = af_frame_code(frame);
    py_auto cells = PyCode_GetCellvars(code);
    py_auto args = PyList_New(0);
    py_auto kwargs = PyDict_New();
    bool ok = cells && args && kwargs;
    int i = 0;
    for (; ok && i < code->co_argcount; i++)
        ok = PyList_Append(args, parameter(frame, i, cells)) == 0;
    for (; ok && i < code->co_argcount + code->co_kwonlyargcount; i++)
        ok = PyDict_SetItem(kwargs, af_local_name(code, i), parameter(frame, i, cells)) == 0;
    if (ok && code->co_flags & CO_VARARGS)
        ok = PyList_SetSlice(args, code->co_argcount, code->co_argcount, parameter(frame, i++, cells)) == 0;
    if (ok && code->co_flags & CO_VARKEYWORDS)
        ok = PyDict_Update(kwargs, parameter(frame, i, cells)) == 0;
    py_auto positional = ok ? PyList_AsTuple(args) : NULL;
    return show(af_frame_function(frame), positional, kwargs);
}

static int on_event(PyObject *Py_UNUSED(self), PyFrameObject *Py_UNUSED(frame), int event,
                    PyObject *Py_UNUSED(detail))
{
    PyThreadState *thread = PyThreadState_Get();
    AfLiveFrame *frame = *af_top_frame(thread);
    AfSpot *spot = event == PyTrace_CALL ? af_spot_of(frame) : NULL;
    for (int i = 0; spot && !af_hot && i < 2; i++) /* one for the function, and one for its loops */
        af_take_sample(thread, 0);
    PyErr_Clear();
    if (!spot || !af_observer || spot->has_been_shown || !af_is_plain_function(spot->code))
        return 0;
    spot->has_been_shown = true;
    return show_frame(frame) ? 0 : -1;
}

void af_observe_calls(PyObject *observer)
{
    Py_XSETREF(af_observer, Py_XNewRef(observer));
    PyEval_SetProfile(observer ? on_event : NULL, NULL);
}

void af_sample_each_call(void)
{
    PyEval_SetProfile(on_event, NULL);
}

bool af_has_profiler(const PyThreadState *thread)
{
    return thread->c_profilefunc && thread->c_profilefunc != on_event;
}
