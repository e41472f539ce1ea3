/* preload.c - the hook's own extension module. It shares a file with anfora._core, but needs no NumPy. */
#include "exec/preload.h"
#include "front/prologue.h"

/* --- The report --- */

PyObject *af_describe_jit(const AfJit *jit)
{
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(jit->function);
    AfLoc where = jit->where;
    const char *why = jit->why;
    if (!why && jit->refusals)
        af_program(code, &where, &why);
    const AfStats *s = &jit->stats;
    return Py_BuildValue("{sO si sK sK sd sd sO sz sO si}", "code",
                         af_original_code(jit->home ? jit->home : code), "loop_line", jit->line, "calls",
                         s->calls, "versions", s->compiles + s->cache_hits, "native", jit->seconds,
                         "compiling", jit->seconds_compiling, "is_handed_back",
                         jit->is_handed_back ? Py_True : Py_False, "why", why, "why_file",
                         where.code ? where.code->co_filename : Py_None, "why_line", where.line);
}

static bool append_new(PyObject *list, PyObject *item)
{
    py_auto owned = item;
    return owned && PyList_Append(list, owned) == 0;
}

/* A collection could end the life of a jitted function while the list of them is being read. */
static PyObject *findings(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    int collected = PyGC_Disable();
    py_auto spots = PyList_New(0);
    py_auto rows = PySequence_List(af_past_rows);
    bool ok = spots && rows;
    for (const AfSpot *spot = af_spots; ok && spot; spot = spot->older)
        ok = append_new(spots, Py_BuildValue("OdOO", spot->code, spot->seconds,
                                             spot->is_hot ? Py_True : Py_False, spot->jits));
    for (const AfJit *jit = af_jits; ok && jit; jit = jit->older)
        ok = !PyFunction_Check(jit->function) || append_new(rows, af_describe_jit(jit));
    if (collected)
        PyGC_Enable();
    return ok ? Py_BuildValue("OOdd", spots, rows, af_seconds_beyond, af_seconds_loading) : NULL;
}

/* --- Starting and stopping --- */

static bool is_running;

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *names, *foreign, *load;
    if (!PyArg_ParseTuple(args, "O!OOd", &PyTuple_Type, &names, &foreign, &load, &af_hot))
        return NULL;
    af_open_spots(names, foreign, load);
    af_start_sampler();
    if (!af_hot)
        af_sample_each_call();
    is_running = true;
    Py_RETURN_NONE;
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    is_running = false;
    af_stop_sampler();
    af_close_spots();
    Py_RETURN_NONE;
}

static PyObject *observe_calls(PyObject *Py_UNUSED(module), PyObject *observer)
{
    af_observe_calls(observer == Py_None ? NULL : observer);
    Py_RETURN_NONE;
}

/* --- Forks. From 3.12 on, a fork warns if there is another thread, so the sampler sits it out. --- */

static PyObject *before_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    af_stop_sampler();
    Py_RETURN_NONE;
}

/* Some versions count the threads after the callbacks, which are frames on top of the one that forked. */
static int resume_after_fork(void *forker)
{
    AfLiveFrame *frame = *af_top_frame(PyThreadState_Get());
    while (frame && (frame = af_frame_below(frame)))
        if (frame == forker && Py_AddPendingCall(resume_after_fork, forker) == 0)
            return 0;
    if (is_running)
        af_start_sampler();
    return 0;
}

/* On 3.11 nothing counts them, and a traced frame would never get past a call that stays pending. */
static PyObject *after_fork_in_parent(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    PyThreadState *thread = PyThreadState_Get();
    bool must_wait = PY_MINOR_VERSION >= 12 && !thread->prev && !thread->next;
    if (!must_wait || Py_AddPendingCall(resume_after_fork, *af_top_frame(thread)) < 0)
        resume_after_fork(NULL);
    Py_RETURN_NONE;
}

static PyObject *after_fork_in_child(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    af_forget_sampler();
    resume_after_fork(NULL);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS, "Start to look for hot code; see af_open_spots."},
    {"stop", stop, METH_NOARGS, "Stop, and put every function back as it was."},
    {"findings", findings, METH_NOARGS, "Return the spots, the jitted functions, and the rest of the time."},
    {"observe_calls", observe_calls, METH_O,
     "Have observer(function, args, kwargs) called before the first call of each function."},
    {"before_fork", before_fork, METH_NOARGS, NULL},
    {"after_fork_in_parent", after_fork_in_parent, METH_NOARGS, NULL},
    {"after_fork_in_child", after_fork_in_child, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_anfora_hook", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__anfora_hook(void);

PyMODINIT_FUNC PyInit__anfora_hook(void)
{
    if (PyInterpreterState_Get() != PyInterpreterState_Main())
        return PyErr_Format(PyExc_ImportError, "the preload hook is for the main interpreter");
    if (PyType_Ready(&af_jit_type) < 0 || !(af_past_rows = PyList_New(0)) || !af_init_watching())
        return NULL;
    return PyModule_Create(&definition);
}
