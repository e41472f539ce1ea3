/* watch.c - watches a hot spot's frames come to the heads of their loops, and picks the loops to take over.
 * The outermost loop that keeps turning is the one to compile, as it has the others inside it. Watching slows
 * CPython down, so it goes on only for as long as it leads to native code. */
#include "exec/preload.h"
#include "front/excerpt.h"

static const double TURNING = 0.08; /* of af_hot */
static const double WINDOW = 0.005, BRIEF = 10e-6;

enum { FEWEST_EVENTS = 1000, BRIEF_RUNS_TO_JUDGE = 64 };

static struct {
    double end;      /* on the monotonic clock */
    uint64_t events; /* since that was set */
    uint64_t number; /* rises each time that it closes */
} window;

static bool set_watching(PyThreadState *thread, PyCodeObject *code, bool is_on);

static void keep_window_open(double seconds)
{
    double end = af_read_clock(CLOCK_MONOTONIC) + seconds;
    window.end = Py_MAX(window.end, end);
    window.events = 0;
}

static bool has_window_closed(void)
{
    window.events++;
    bool has_closed = af_hot && window.events > FEWEST_EVENTS && window.events % 64 == 0 &&
                      af_read_clock(CLOCK_MONOTONIC) > window.end;
    window.number += has_closed;
    return has_closed;
}

/* --- Loops --- */

static bool is_lost(const AfLoop *loop)
{
    return loop->jit && loop->jit->is_handed_back;
}

/* What keeps a loop in Python would keep its function in the graph interpreter, which is slower. */
static void hand_loop_back(AfSpot *spot, AfLoop *loop, AfLoc where, const char *why)
{
    af_hand_back(loop->jit, where, why);
    for (Py_ssize_t i = 0; !spot->calls && i < PyList_GET_SIZE(spot->jits); i++) {
        AfJit *jit = (AfJit *)PyList_GET_ITEM(spot->jits, i);
        if (!jit->home && !jit->is_handed_back)
            af_hand_function_back(spot, jit, (AfLoc){spot->code, .line = loop->jit->line},
                                  "a loop that stays in Python");
    }
}

/* Whether it has turned for a while within one round of the loops around it, which begin before it. */
static bool is_due(const AfSpot *spot, AfLoop *loop)
{
    for (AfLoop *inner = loop + 1; inner < spot->loops + spot->nloops; inner++)
        inner->turns = 0;
    if (loop->window != window.number)
        loop->turns = 0;
    loop->window = window.number;
    /* The thread's clock ignores a wait for the processor, but takes a system call. */
    uint64_t turns = ++loop->turns;
    if (turns & (turns - 1) && turns % 1024)
        return false;
    double now = af_read_clock(CLOCK_THREAD_CPUTIME_ID);
    loop->since = turns == 1 ? now : loop->since;
    return now - loop->since >= TURNING * af_hot && spot->heat >= spot->next_loop;
}

static bool adopt(AfSpot *spot, AfLoop *loop, AfLiveFrame *frame)
{
    py_auto function = af_excerpt_of(frame, loop->offset);
    AfJit *jit = function && !loop->jit ? af_add_jit(spot, function) : NULL;
    PyErr_Clear();
    if (!jit)
        return false;
    loop->jit = (AfJit *)Py_NewRef(jit);
    jit->home = spot->code;
    jit->line = Py_MAX(PyCode_Addr2Line(spot->watched, loop->offset), 1);
    return true;
}

static void judge(AfSpot *spot, AfLoop *loop, AfLoc loc, double seconds, bool was_refused)
{
    AfJit *jit = loop->jit;
    loop->brief += seconds < BRIEF;
    if (was_refused || af_is_losing(jit)) {
        hand_loop_back(spot, loop, jit->where, jit->why);
    } else if (loop->brief > BRIEF_RUNS_TO_JUDGE && 2 * loop->brief > jit->stats.calls &&
               jit->work < 100 * jit->stats.calls) {
        af_hand_back(jit, loc, "a loop that is soon left");
    } else {
        spot->next_watch = 0;
        keep_window_open(Py_MIN(seconds, WINDOW));
    }
}

/* The frame is in a callback, in which CPython has turned tracing off. The loop is no part of that. */
static AfTakeover run_loop(AfSpot *spot, AfLoop *loop, AfLiveFrame *frame)
{
    py_auto held = Py_NewRef(loop->jit);
    AfJit *jit = (AfJit *)held;
    AfLoc where;
    const char *why;
    const AfProgram *program = af_program((PyCodeObject *)PyFunction_GET_CODE(jit->function), &where, &why);
    if (!program) {
        hand_loop_back(spot, loop, where, why);
        return AF_LOOP_LEFT_ALONE;
    }
    if (!af_get_ready(spot, jit))
        return PyErr_Occurred() ? AF_LOOP_RAISED : AF_LOOP_LEFT_ALONE;
    if (jit->is_postponed && !af_can_afford(jit))
        return AF_LOOP_LEFT_ALONE;
    if (!jit->stats.calls)
        spot->next_loop = spot->heat + af_heat_to_try();
    jit->is_postponed = false;
    uint64_t refusals = jit->refusals;
    double start = af_read_clock(CLOCK_MONOTONIC);
    AfTakeover outcome = af_take_over_loop(jit, program, frame);
    if (loop->jit && !jit->is_postponed)
        judge(spot, loop, program->excerpt->loc, af_read_clock(CLOCK_MONOTONIC) - start,
              jit->refusals > refusals);
    return outcome;
}

/* Returns false with an exception set, for the frame to raise. */
static bool visit(PyThreadState *thread, AfLiveFrame *frame, int32_t offset)
{
    AfSpot *spot = af_known_spot(af_frame_code(frame));
    if (!spot || spot->watched != af_frame_code(frame))
        return true;
    AfLoop *loop = spot->loops, *end = loop + spot->nloops;
    while (loop < end && loop->offset != offset)
        loop++;
    if (loop == end || is_lost(loop) || (!loop->jit && !(is_due(spot, loop) && adopt(spot, loop, frame))))
        return true;
    /* What the loop calls would be traced too. */
    bool traces_all = PY_MINOR_VERSION == 11;
    if (traces_all)
        set_watching(thread, NULL, false);
    PyThreadState_LeaveTracing(thread);
    AfTakeover outcome = run_loop(spot, loop, frame);
    PyThreadState_EnterTracing(thread);
    if (traces_all)
        set_watching(thread, NULL, true);
    return outcome != AF_LOOP_RAISED;
}

/* --- Events --- */

#if PY_MINOR_VERSION == 11

bool af_init_watching(void)
{
    return true;
}

/* A jump backwards counts as a new line. */
static int on_event(PyObject *Py_UNUSED(self), PyFrameObject *Py_UNUSED(frame), int event,
                    PyObject *Py_UNUSED(detail))
{
    PyThreadState *thread = PyThreadState_Get();
    AfLiveFrame *frame = *af_top_frame(thread);
    if (has_window_closed())
        set_watching(thread, NULL, false);
    else if (event == PyTrace_LINE && !visit(thread, frame, af_frame_offset(frame)))
        return -1;
    return 0;
}

/* Unlike PyEval_SetTrace, this runs no audit hook, which would be Python code in the middle of a sample. */
static bool set_watching(PyThreadState *thread, PyCodeObject *Py_UNUSED(code), bool is_on)
{
    if (af_is_traced(thread))
        return false;
    thread->c_tracefunc = is_on ? (af_own_tracer = on_event) : NULL;
    PyThreadState_EnterTracing(thread);
    PyThreadState_LeaveTracing(thread); /* which makes the interpreter notice */
    return true;
}

#else

/* (code, source, destination) */
static PyObject *on_jump(PyObject *Py_UNUSED(self), PyObject *const *args, Py_ssize_t Py_UNUSED(nargs))
{
    PyThreadState *thread = PyThreadState_Get();
    if (has_window_closed()) {
        window.events--; /* for any other code that is still watched */
        set_watching(thread, (PyCodeObject *)args[0], false);
    } else if (!visit(thread, *af_top_frame(thread), (int32_t)PyLong_AsLong(args[2]))) {
        return NULL;
    }
    Py_RETURN_NONE;
}

enum { OPTIMIZER_ID = 5, JUMP_EVENT = 1 << 7 };

bool af_init_watching(void)
{
    static PyMethodDef definition = {"on_jump", (PyCFunction)(void (*)(void))on_jump, METH_FASTCALL, NULL};
    PyObject *monitoring = PySys_GetObject("monitoring");
    py_auto taken = PyObject_CallMethod(monitoring, "use_tool_id", "is", OPTIMIZER_ID, "anfora");
    py_auto before = taken ? PyObject_CallMethod(monitoring, "register_callback", "iiN", OPTIMIZER_ID,
                                                 JUMP_EVENT, PyCFunction_New(&definition, NULL))
                           : NULL;
    return before;
}

static bool set_watching(PyThreadState *Py_UNUSED(thread), PyCodeObject *code, bool is_on)
{
    PyObject *monitoring = PySys_GetObject("monitoring");
    py_auto done = monitoring ? PyObject_CallMethod(monitoring, "set_local_events", "iOi", OPTIMIZER_ID, code,
                                                    is_on ? JUMP_EVENT : 0)
                              : NULL;
    PyErr_Clear();
    return done;
}

#endif

/* --- Spots --- */

static bool find_loops(AfSpot *spot, PyCodeObject *code)
{
    py_auto heads = af_find_heads(code);
    if (!heads || !(spot->loops = PyMem_Calloc(PyList_GET_SIZE(heads) + 1, sizeof *spot->loops)))
        return false;
    spot->watched = (PyCodeObject *)Py_NewRef(code);
    spot->nloops = PyList_GET_SIZE(heads);
    for (uint32_t i = 0; i < spot->nloops; i++)
        spot->loops[i].offset = (int32_t)PyLong_AsLong(PyList_GET_ITEM(heads, i));
    return true;
}

void af_watch_loops(AfSpot *spot, PyThreadState *thread, AfLiveFrame *frame)
{
    PyObject *names = af_frame_names(frame);
    if ((names && names != PyFunction_GET_GLOBALS(af_frame_function(frame))) ||
        (!spot->watched && !find_loops(spot, af_frame_code(frame))))
        return;
    bool has_hope = false;
    for (AfLoop *loop = spot->loops; loop < spot->loops + spot->nloops; loop++)
        has_hope |= !is_lost(loop);
    spot->next_watch = af_hot ? Py_MAX(1.25 * spot->heat, spot->next_loop) : 0;
    if (has_hope && set_watching(thread, spot->watched, true))
        keep_window_open(WINDOW);
}

void af_forget_loops(AfSpot *spot)
{
    for (uint32_t i = 0; i < spot->nloops; i++)
        Py_CLEAR(spot->loops[i].jit);
    spot->nloops = 0;
}
