/* spots.c - whose code a sample has found, how hot that is, and whether compiling it is worth the time.
 * Compiling is bought as skis are: only once going without has cost about as much. What was spent in vain
 * raises the price of the next attempt, so a program that cannot gain loses little. */
#include "exec/preload.h"
#include "exec/stub.h"
#include "front/attach.h"
#include "front/prologue.h"

static const double NUMPY_FACTOR = 4, WASTE_FACTOR = 4, FEWEST_SAMPLES = 4, IDLE = 1;

enum {
    FREE_TWINS = 4
}; /* of one code object, if all code is hot at once. More closures have to earn theirs */

AfSpot *af_spots;
PyObject *af_past_rows;
double af_hot, af_seconds_beyond, af_seconds_loading;

static struct {
    PyObject *names, *foreign, *load;
    enum { CLOSED, UNLOADED, LOADING, LOADED } state;
    double waste;      /* seconds of compiling what was then handed back */
    double next_sweep; /* on the monotonic clock */
    bool has_closures;
} hook;

/* --- Whose code it is --- */

/* Spots live as long as the process, and keep their code. */
static void keep(void *Py_UNUSED(spot))
{
}

static AfAttachment spots = {.release = keep};
static AfSpot nobodys;

static bool is_named(PyObject *module)
{
    for (Py_ssize_t i = 0; module && PyUnicode_Check(module) && i < PyTuple_GET_SIZE(hook.names); i++) {
        Py_ssize_t end = PyUnicode_GET_LENGTH(PyTuple_GET_ITEM(hook.names, i));
        if (PyUnicode_Tailmatch(module, PyTuple_GET_ITEM(hook.names, i), 0, end, -1) == 1 &&
            (PyUnicode_GET_LENGTH(module) == end || PyUnicode_READ_CHAR(module, end) == '.'))
            return true;
    }
    return false;
}

/* The module that `python -m` runs is known by its package, and code from exec() by its globals. */
static bool is_users(const PyCodeObject *code, PyObject *globals)
{
    if (is_named(PyDict_GetItemString(globals, "__name__")) ||
        is_named(PyDict_GetItemString(globals, "__package__")))
        return true;
    bool is_made_up = PyUnicode_FindChar(code->co_filename, '<', 0, 1, 1) == 0;
    PyObject *file = is_made_up ? PyDict_GetItemString(globals, "__file__") : code->co_filename;
    if (hook.foreign == Py_None || !file || !PyUnicode_Check(file))
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(hook.foreign); i++)
        if (PyUnicode_Contains(file, PyTuple_GET_ITEM(hook.foreign, i)))
            return false;
    return true;
}

AfSpot *af_known_spot(PyCodeObject *code)
{
    AfSpot *spot = af_attached(&spots, af_original_code(code));
    return spot == &nobodys ? NULL : spot;
}

static AfSpot *new_spot(PyCodeObject *code)
{
    AfSpot *spot = PyMem_Calloc(1, sizeof *spot);
    if (!spot || !(spot->jits = PyList_New(0))) {
        PyMem_Free(spot);
        return &nobodys;
    }
    spot->older = af_spots;
    spot->code = (PyCodeObject *)Py_NewRef(code);
    return af_spots = spot;
}

AfSpot *af_spot_of(AfLiveFrame *frame)
{
    if (!af_has_started(frame))
        return NULL;
    PyCodeObject *code = af_original_code(af_frame_code(frame));
    if (!af_attached(&spots, code)) {
        bool is_stub = code->co_nlocalsplus == 1 && af_is_thunk(af_slot(frame, 0));
        bool is_spot = !is_stub && is_users(code, PyFunction_GET_GLOBALS(af_frame_function(frame)));
        af_attach(&spots, code, is_spot ? new_spot(code) : &nobodys);
    }
    return af_known_spot(code);
}

/* --- Heat --- */

static bool has_numpy(void)
{
    return hook.state == LOADED || PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
}

static double least_heat(void)
{
    double least = Py_MAX(af_hot * (has_numpy() ? 1 : NUMPY_FACTOR), FEWEST_SAMPLES * af_sampling_pause());
    return least + WASTE_FACTOR * hook.waste;
}

double af_heat_to_try(void)
{
    return af_hot ? least_heat() : 0;
}

static bool is_comprehension(const PyCodeObject *code)
{
    return code->co_argcount == 1 && !PyUnicode_CompareWithASCIIString(af_local_name(code, 0), ".0");
}

bool af_is_plain_function(const PyCodeObject *code)
{
    return code->co_flags & CO_OPTIMIZED && !is_comprehension(code) &&
           !(code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR));
}

AfJit *af_twin_of(const AfSpot *spot, const PyObject *function)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(spot->jits); i++)
        if (((AfJit *)PyList_GET_ITEM(spot->jits, i))->function == function)
            return (AfJit *)PyList_GET_ITEM(spot->jits, i);
    return NULL;
}

/* Versions are kept by function, so one that is made anew for each use has to get hot by itself. A weak
 * reference with no callback is shared, and so tells whether this is the same one. */
static bool try_function(AfSpot *spot, PyObject *function, double seconds)
{
    if (spot->next_trial && spot->heat >= spot->next_trial && af_twin_of(spot, function))
        return af_appeal(spot, af_twin_of(spot, function));
    if (spot->is_handed_back || !(spot->code->co_flags & CO_OPTIMIZED) || is_comprehension(spot->code))
        return false;
    PyObject *reference = PyWeakref_NewRef(function, NULL);
    spot->candidate_heat = seconds + (reference == spot->candidate ? spot->candidate_heat : 0);
    Py_XSETREF(spot->candidate, reference);
    bool is_free = !af_hot && PyList_GET_SIZE(spot->jits) < FREE_TWINS + (Py_ssize_t)spot->nloops;
    if ((!is_free && spot->candidate_heat < least_heat()) || af_twin_of(spot, function) ||
        PyFunction_GET_CODE(function) != (PyObject *)spot->code)
        return false;
    AfLoc where;
    const char *why;
    AfJit *jit = af_add_jit(spot, function);
    if (!jit)
        return false;
    hook.has_closures |= spot->code->co_flags & CO_NESTED;
    if (af_program(spot->code, &where, &why))
        return af_redirect(function);
    af_hand_function_back(spot, jit, where, why);
    return false;
}

/* A function that is called again is compiled as a whole. Otherwise its loops are the only way in. */
static void warm(AfSpot *spot, PyThreadState *thread, AfLiveFrame *frame, double seconds)
{
    spot->heat += seconds;
    if (try_function(spot, af_frame_function(frame), seconds) || spot->heat < af_heat_to_try())
        return;
    spot->is_hot = true;
    if (spot->calls <= 1 && spot->heat >= spot->next_watch && !af_is_monitored(thread))
        af_watch_loops(spot, thread, frame);
}

static AfJit *jit_running_on(const PyThreadState *thread, const AfLiveFrame *frame)
{
    for (AfJit *jit = af_jits; jit; jit = jit->older)
        if (jit->running.depth && jit->running.thread == thread && jit->running.frame == frame)
            return jit;
    return NULL;
}

/* Time in a library heats its caller only if NumPy is in use, as nothing else is worth loading that for. An
 * import never does. */
static bool may_be_saved(AfLiveFrame *library)
{
    return !af_has_started(library) ||
           (has_numpy() &&
            PyUnicode_CompareWithASCIIString(af_frame_code(library)->co_name, "_find_and_load"));
}

void af_take_sample(PyThreadState *thread, double seconds)
{
    if (hook.state == CLOSED || hook.state == LOADING)
        return;
    bool is_credited = false, heats = true;
    for (AfLiveFrame *frame = *af_top_frame(thread);; frame = af_frame_below(frame)) {
        AfJit *jit = seconds ? jit_running_on(thread, frame) : NULL;
        if (jit || !frame) {
            *(jit ? &jit->seconds : &af_seconds_beyond) += is_credited ? 0 : seconds;
            return;
        }
        AfSpot *spot = af_spot_of(frame);
        heats &= spot || may_be_saved(frame);
        if (!spot)
            continue;
        spot->seconds += is_credited ? 0 : seconds;
        is_credited = true;
        if (!heats)
            return;
        warm(spot, thread, frame, seconds);
        if (!spot->is_small && !(spot->code->co_flags & CO_NESTED) && !is_comprehension(spot->code))
            return;
    }
}

/* --- Jitted twins --- */

AfJit *af_add_jit(AfSpot *spot, PyObject *function)
{
    py_auto jit = af_new_jit(function, AF_MODE_NATIVE, false);
    if (!jit || PyList_Append(spot->jits, jit) < 0) {
        PyErr_Clear();
        return NULL;
    }
    ((AfJit *)jit)->profile.outgrows_stack = true;
    return (AfJit *)jit;
}

void af_hand_back(AfJit *jit, AfLoc where, const char *why)
{
    hook.waste += jit->seconds_compiling - jit->seconds_wasted;
    jit->seconds_wasted = jit->seconds_compiling;
    jit->is_handed_back = true;
    af_note_trouble(jit, where, why);
}

void af_take_back(AfJit *jit)
{
    hook.waste -= jit->seconds_wasted;
    jit->seconds_wasted = 0;
    jit->is_handed_back = false;
    af_note_trouble(jit, AF_NOWHERE, NULL);
}

static void load_compiler(void)
{
    hook.state = LOADING;
    double start = af_read_clock(CLOCK_THREAD_CPUTIME_ID);
    py_auto is_loaded = PyObject_CallNoArgs(hook.load);
    af_seconds_loading += af_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    if (hook.state == LOADING)
        hook.state = !is_loaded ? UNLOADED : is_loaded == Py_True && af_overloads ? LOADED : CLOSED;
}

/* Short calls gain little if they gain at all, so after a few attempts they get a small share of their time.
 */
static double allowance(const AfSpot *spot, const AfJit *jit)
{
    static const double FEW_ATTEMPTS = 0.15, SHARE = 0.05;
    bool is_doubtful = !jit->home && af_has_short_calls(jit);
    return af_hot + (is_doubtful ? Py_MIN(spot->heat, FEW_ATTEMPTS + SHARE * spot->heat) : spot->heat);
}

bool af_get_ready(AfSpot *spot, AfJit *jit)
{
    PyThreadState *thread = PyThreadState_Get();
    if (af_mode_limit || af_is_monitored(thread) || af_is_traced(thread) || af_has_profiler(thread) ||
        thread->tracing)
        return false;
    if (hook.state == UNLOADED)
        load_compiler();
    spot->is_hot = true;
    jit->allowance = af_hot ? allowance(spot, jit) : 1;
    return hook.state == LOADED;
}

static void let_go(AfSpot *spot, Py_ssize_t i)
{
    py_auto jit = Py_NewRef(PyList_GET_ITEM(spot->jits, i));
    py_auto row = af_describe_jit((AfJit *)jit);
    af_end_redirection(((AfJit *)jit)->function);
    ((AfJit *)jit)->allowance = INFINITY; /* for a command that holds on to it */
    if (row)
        PyList_Append(af_past_rows, row);
    PyErr_Clear();
    PySequence_DelItem(spot->jits, i);
}

/* A twin keeps its function alive, and so all that a closure holds. That ends when it is no longer called. */
static int sweep(void *Py_UNUSED(nothing))
{
    for (AfSpot *spot = af_spots; spot; spot = spot->older) {
        for (Py_ssize_t i = PyList_GET_SIZE(spot->jits) - 1; i >= 0 && i < PyList_GET_SIZE(spot->jits); i--) {
            AfJit *jit = (AfJit *)PyList_GET_ITEM(spot->jits, i);
            bool is_idle = !jit->running.depth && jit->stats.calls + 1 == jit->calls_at_sweep;
            jit->calls_at_sweep = jit->stats.calls + 1;
            if (is_idle && ((PyCodeObject *)PyFunction_GET_CODE(jit->function))->co_flags & CO_NESTED)
                let_go(spot, i);
        }
    }
    return 0;
}

/* Letting go may run finalisers, so it is left to the main thread. */
void af_end_sampling_round(void)
{
    double now = af_read_clock(CLOCK_MONOTONIC);
    if (hook.has_closures && now > hook.next_sweep && Py_AddPendingCall(sweep, NULL) == 0)
        hook.next_sweep = now + IDLE;
}

void af_open_spots(PyObject *names, PyObject *foreign, PyObject *load)
{
    Py_XSETREF(hook.names, Py_NewRef(names));
    Py_XSETREF(hook.foreign, Py_NewRef(foreign));
    Py_XSETREF(hook.load, Py_NewRef(load));
    hook.state = UNLOADED;
}

/* The twins would keep their modules' globals alive, and with those any file that has yet to be flushed. */
void af_close_spots(void)
{
    hook.state = CLOSED;
    for (AfSpot *spot = af_spots; spot; spot = spot->older) {
        af_forget_loops(spot);
        while (PyList_GET_SIZE(spot->jits))
            let_go(spot, 0);
    }
}
