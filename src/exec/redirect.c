/* redirect.c - sends the calls of a hot function to its jitted twin, and leaves it the object that it was.
 * From 3.12 on, CPython calls through a pointer in the function. On 3.11 the function gets code with a
 * prologue instead, and `__code__` is made to show the original. */
#include "exec/preload.h"
#include "front/prologue.h"

enum {
    DEEPEST_NESTING = 16, /* of calls through the twin. They use the C stack, and CPython's own do not. */
    REFUSALS_TO_JUDGE = 4,
};

void af_hand_function_back(AfSpot *spot, AfJit *jit, AfLoc where, const char *why)
{
    spot->is_handed_back = true;
    af_hand_back(jit, where, why);
    af_end_redirection(jit->function);
}

static void judge(AfSpot *spot, AfJit *jit)
{
    bool is_refused =
        jit->refusals >= REFUSALS_TO_JUDGE && 2 * jit->refusals > jit->stats.calls + jit->work / 16;
    if (is_refused || af_is_losing(jit))
        af_hand_function_back(spot, jit, jit->where, jit->why);
    /* Until it can be compiled again, each call would try all the old guards in vain. */
    if (!jit->is_handed_back && jit->is_postponed && af_has_short_calls(jit)) {
        spot->next_trial = 2 * spot->heat;
        af_hand_function_back(spot, jit, af_start_of(spot->code),
                              "more compiling than its time has paid for");
    }
}

/* Returns false if the call is for CPython. */
static bool offer_call(PyObject *function, const AfArgs *args, PyObject **result)
{
    AfSpot *spot = af_known_spot((PyCodeObject *)PyFunction_GET_CODE(function));
    py_auto twin = spot ? Py_XNewRef((PyObject *)af_twin_of(spot, function)) : NULL;
    AfJit *jit = (AfJit *)twin;
    *result = NULL;
    if (!jit) {
        af_end_redirection(function);
        return false;
    }
    if (af_is_cpythons_turn(jit))
        return false;
    if (jit->running.depth > DEEPEST_NESTING || af_stack_is_short(af_caller())) {
        af_hand_function_back(spot, jit, af_start_of(spot->code), "a deep recursion through Python");
        return false;
    }
    spot->calls++;
    if (!af_get_ready(spot, jit))
        return PyErr_Occurred();
    jit->stats.calls++;
    bool ran = af_is_on_trial(jit, args) ? af_race(spot, jit, args, result) : af_try_call(jit, args, result);
    jit->stats.fallbacks += !ran;
    judge(spot, jit);
    return ran;
}

#if PY_MINOR_VERSION >= 12

static vectorcallfunc call_in_cpython;

static PyObject *call_redirected(PyObject *function, PyObject *const *args, size_t nargsf, PyObject *kwnames)
{
    PyObject *result;
    return offer_call(function, &(AfArgs){args, PyVectorcall_NARGS(nargsf), .kwnames = kwnames}, &result)
               ? result
               : call_in_cpython(function, args, nargsf, kwnames);
}

/* Another tool may have the function already. Every function starts with what a new one has. */
bool af_redirect(PyObject *function)
{
    py_auto fresh = PyFunction_New(PyFunction_GET_CODE(function), PyFunction_GET_GLOBALS(function));
    if (!fresh || PyVectorcall_Function(function) != PyVectorcall_Function(fresh))
        return false;
    call_in_cpython = PyVectorcall_Function(fresh);
    PyFunction_SetVectorcall((PyFunctionObject *)function, call_redirected);
    return true;
}

void af_end_redirection(PyObject *function)
{
    if (PyVectorcall_Function(function) == call_redirected)
        PyFunction_SetVectorcall((PyFunctionObject *)function, call_in_cpython);
}

#else

/* The prologue's frame holds the arguments, which CPython has bound. */
static PyObject *catch_call(PyObject *catcher)
{
    AfLiveFrame *frame = *af_top_frame(PyThreadState_Get());
    if (!frame || af_has_started(frame))
        return Py_NewRef(catcher);
    PyObject *result;
    return offer_call(af_frame_function(frame), &(AfArgs){af_frame_locals(frame), .are_bound = true}, &result)
               ? result
               : Py_NewRef(catcher);
}

static PyGetSetDef *plain_code_attribute;

static PyObject *get_original_code(PyObject *function, void *closure)
{
    py_auto code = plain_code_attribute->get(function, closure);
    return code ? Py_NewRef(af_original_code((PyCodeObject *)code)) : NULL;
}

/* Borrowed. */
static PyObject *the_catcher(void)
{
    static PyNumberMethods number = {.nb_positive = catch_call};
    static PyTypeObject type = {
        .ob_base = {PyObject_HEAD_INIT(NULL) 0},
        .tp_name = "anfora.catcher",
        .tp_basicsize = sizeof(PyObject),
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .tp_as_number = &number,
    };
    static PyGetSetDef attribute;
    static PyObject *catcher;
    if (!catcher && PyType_Ready(&type) == 0 && (catcher = PyObject_New(PyObject, &type))) {
        PyGetSetDescrObject *descriptor =
            (PyGetSetDescrObject *)PyDict_GetItemString(PyFunction_Type.tp_dict, "__code__");
        plain_code_attribute = descriptor->d_getset;
        attribute = *plain_code_attribute;
        attribute.get = get_original_code;
        descriptor->d_getset = &attribute;
    }
    return catcher;
}

/* Call sites that know the function by its version have to look again. */
static void set_code(PyObject *function, PyCodeObject *code)
{
    ((PyFunctionObject *)function)->func_version = 0;
    Py_SETREF(((PyFunctionObject *)function)->func_code, Py_NewRef(code));
}

bool af_redirect(PyObject *function)
{
    PyObject *catcher = the_catcher();
    py_auto code =
        catcher ? (PyObject *)af_add_prologue((PyCodeObject *)PyFunction_GET_CODE(function), catcher) : NULL;
    if (code)
        set_code(function, (PyCodeObject *)code);
    return code;
}

void af_end_redirection(PyObject *function)
{
    set_code(function, af_original_code((PyCodeObject *)PyFunction_GET_CODE(function)));
}

#endif
