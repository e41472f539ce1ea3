/* dispatch.c - a call of a jitted function: finding or compiling its version, and going on after an exit.
 * What native code leaves unfinished, the graph interpreter takes up, until a loop lets it back in. A version
 * that keeps leaving is handed back to CPython. */
#include "exec/jit.h"

enum {
    MOST_VERSIONS = 24,
    MOST_RETIRED = 32,
    DEEPEST_NESTING = 32, /* of interpreted calls on the C stack */
    FEW_PARAMETERS = 16,
    EXITS_TO_JUDGE = 8,
    HOT = 10 * 1000 * 1000, /* of work, which is about as many nanoseconds */
};

AfMode af_mode_limit;
double af_seconds_compiling;
Py_tracefunc af_own_tracer;

/* A way into a function, and what it is given there. See AfRequest. */
typedef struct {
    AfCaller caller;
    PyObject *function;
    const AfProgram *program;
    const AfGraph *start;
    PyObject *const *args;
    uint64_t iterators;
} Entry;

static PyObject *refuse(AfLoc where, const char *why)
{
    return PyErr_Format(af_fallback_error, "%U:%d: in %U: %s needs Python", where.code->co_filename,
                        where.line, where.code->co_qualname, why);
}

static AfLoc start_of(PyObject *function)
{
    return af_start_of((PyCodeObject *)PyFunction_GET_CODE(function));
}

static void retire(AfJit *jit, AfVersion *version)
{
    jit->nretired += !version->is_retired;
    version->is_retired = true;
}

/* An exit pays if native code had done its loops by then, or if it is rare. */
static void judge_exit(AfJit *jit, AfVersion *version, const AfOutcome *outcome)
{
    const AfSite *site = outcome->site;
    jit->stats.exits++;
    if (site->node && !outcome->has_learnt)
        af_note_trouble(jit, site->node->loc, site->why);
    if (outcome->has_learnt)
        retire(jit, version);

    if (jit->is_strict || outcome->did_work || outcome->has_learnt || !site->node)
        return;
    jit->suspect = version;
    version->exits += site->has_loop_ahead ? EXITS_TO_JUDGE / 2 : 1;
    if (version->exits >= EXITS_TO_JUDGE && 4 * version->exits > version->runs) {
        version->code = NULL;
        version->where = site->node->loc;
        version->why = site->why;
    }
}

static inline AfVersion *run_known_version(AfJit *jit, const Entry *entry, AfOutcome *outcome)
{
    for (AfVersion *v = jit->versions; v; v = v->older)
        if (v->start == entry->start && v->function == entry->function && v->iterators == entry->iterators &&
            !v->is_retired && af_try_version(v, &entry->caller, entry->args, &jit->profile, outcome))
            return v;
    return NULL;
}

static bool may_compile(const AfJit *jit)
{
    return jit->is_strict || (jit->nversions - jit->nretired < MOST_VERSIONS && jit->nretired < MOST_RETIRED);
}

/* Code that would take longer than the allowance is given up early, and tried again for twice the price. */
static AfVersion *compile(AfJit *jit, const Entry *entry, bool exact, bool specialises)
{
    AfRequest request = {
        entry->function,           entry->program, entry->start, entry->args, entry->iterators, exact,
        .specialises = specialises};
    static const double SECONDS_PER_NODE = 40e-6, ALWAYS_AFFORDED = 0.25;
    double funds = Py_MAX(jit->allowance - jit->seconds_compiling, ALWAYS_AFFORDED);
    jit->profile.most_nodes = (uint32_t)Py_MIN(funds / SECONDS_PER_NODE, AF_MOST_NODES);
    double start = af_read_clock(CLOCK_THREAD_CPUTIME_ID);
    AfVersion *v = af_compile(jit, request);
    double seconds = af_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    jit->seconds_compiling += seconds;
    af_seconds_compiling += seconds;
    jit->is_postponed =
        jit->profile.most_nodes < AF_MOST_NODES && v && v->why && !strcmp(v->why, AF_TOO_LARGE);
    jit->profile.most_nodes = AF_MOST_NODES;
    if (!jit->is_postponed)
        return v;
    jit->price = 2 * funds;
    af_note_trouble(jit, v->where, "too much code to compile for the time that it has taken");
    retire(jit, v);
    return NULL;
}

/* Once, a version that has proved hot gets a twin for the short extents of its next call. */
static void specialise_if_hot(AfJit *jit, const Entry *entry)
{
    AfVersion *v = jit->hot;
    if (!v || v->start != entry->start || v->function != entry->function)
        return;
    jit->hot = NULL;
    if (may_compile(jit) && af_can_afford(jit) && !compile(jit, entry, v->exact, true))
        PyErr_Clear();
}

static void add_work(AfJit *jit, AfVersion *v, int64_t work)
{
    if (v->work < HOT && !v->plan.is_specialised && (v->work += work) >= HOT)
        jit->hot = v;
}

static Py_NO_INLINE AfVersion *run_new_version(AfJit *jit, const Entry *entry, AfOutcome *outcome)
{
    AfErrorState errors;
    *outcome = (AfOutcome){0};
    if (!may_compile(jit)) {
        jit->refusals++;
        af_note_trouble(jit, entry->start->first->loc, "types that keep changing");
        return NULL;
    }
    jit->is_postponed = !af_can_afford(jit);
    if (jit->is_postponed || !af_read_error_state(&errors))
        return NULL;
    AfVersion *v = compile(jit, entry, errors.exact, false);
    return v && af_try_version(v, &entry->caller, entry->args, &jit->profile, outcome) ? v : NULL;
}

static Py_NO_INLINE void judge_unfinished(AfJit *jit, AfVersion *v, const AfOutcome *outcome)
{
    if (v->wants_profile) {
        jit->profile.is_warm = true;
        retire(jit, v);
    } else if (!outcome->site && !PyErr_Occurred()) {
        jit->refusals++;
        af_note_trouble(jit, v->code ? v->start->first->loc : v->where,
                        v->code ? "reporting underflow" : v->why);
    }
    if (outcome->site && outcome->site->kind != AF_EXIT_RETURN)
        judge_exit(jit, v, outcome);
}

/* Runs the version for an entry, compiling it if need be. Without a site in the outcome nothing has run, and
 * then an exception is set or the call is for Python. */
static inline Py_ALWAYS_INLINE AfVersion *run_natively(AfJit *jit, const Entry *entry, AfOutcome *outcome)
{
    specialise_if_hot(jit, entry);
    for (;;) {
        AfVersion *v = run_known_version(jit, entry, outcome);
        if (!v && !(v = run_new_version(jit, entry, outcome)))
            return NULL;
        v->runs++;
        jit->work += (uint64_t)outcome->work;
        if (!outcome->result)
            judge_unfinished(jit, v, outcome);
        else if (v->plan.wants_extents && v->start == entry->program->module->graphs.at[0])
            add_work(jit, v, outcome->work);
        if (!outcome->can_restart)
            return v;
    }
}

/* A strict function ends here if it has left for anything but an exception or a lesson. */
static void refuse_if_strict(const AfJit *jit, AfOutcome *outcome)
{
    const AfSite *site = outcome->site;
    if (!jit->is_strict || !outcome->stack.depth ||
        (site->kind != AF_EXIT_DECLINED && site->kind != AF_EXIT_PYTHON))
        return;
    while (outcome->stack.depth)
        af_deactivate(&outcome->stack.at[--outcome->stack.depth]);
    refuse(site->node->loc, site->why);
}

static void observe(void *host, const AfNode *n, PyObject *value)
{
    AfJit *jit = host;
    jit->steps++;
    af_observe(&jit->profile, n, AF_SEEN_RESULT, value, false);
}

bool af_is_losing(const AfJit *jit)
{
    enum { STEPS_TO_JUDGE = 50000, STEPS_SAVED = 8 };
    return jit->steps > STEPS_TO_JUDGE + STEPS_SAVED * (jit->work + jit->stats.calls);
}

static PyObject *interpret(AfJit *jit, AfStack stack);

/* The interpreter nests its calls on the C stack, so those of a deep recursion are finished a few at a time.
 * Those that wait count towards the recursion limit. */
static void unwind(AfJit *jit, AfStack *stack)
{
    size_t done = 0;
    for (; stack->depth - done > DEEPEST_NESTING; done++) {
        int *frames_left = af_frames_left(PyThreadState_Get()), callers = (int)(stack->depth - done - 1);
        *frames_left -= callers;
        PyObject *result = interpret(jit, (AfStack){stack->at + done, 1});
        *frames_left += callers;
        AfActivation *caller = &stack->at[done + 1];
        caller->raising = !result;
        if (result) {
            Py_XSETREF(caller->values[caller->next->id], result);
            caller->next = caller->next->next;
        }
    }
    stack->depth -= done;
    if (done)
        memmove(stack->at, stack->at + done, stack->depth * sizeof *stack->at);
}

/* Versions are kept by function, so one that is made anew for each call would never find its own. */
static bool can_reenter(const AfJit *jit, const AfActivation *a)
{
    return !a->instead && (a->function == jit->function || !(a->program->code->co_flags & CO_NESTED));
}

static AfReentered reenter(void *host, AfActivation *a, AfStack *stack, PyObject **result)
{
    AfJit *jit = host;
    const AfGraph *head = a->next->graph;
    uint64_t iterators = 0;
    py_auto held = can_reenter(jit, a) ? af_loop_arguments(a, &iterators) : NULL;
    PyObject **args = held ? PyMem_Calloc(head->params.n + 1, sizeof *args) : NULL;
    if (!args)
        return PyErr_Occurred() ? AF_FINISHED : AF_STAYED;
    for (uint32_t i = 0; i < head->params.n; i++)
        args[i] = PyTuple_GET_ITEM(held, i) == af_unbound() ? NULL : PyTuple_GET_ITEM(held, i);
    AfOutcome outcome;
    AfVersion *suspect = jit->suspect;
    run_natively(jit, &(Entry){af_caller(), a->function, a->program, head, args, iterators}, &outcome);
    PyMem_Free((void *)args);
    if (suspect && outcome.did_work)
        suspect->exits = 0;
    refuse_if_strict(jit, &outcome);
    unwind(jit, &outcome.stack);
    *result = outcome.result;
    *stack = outcome.stack;
    if (stack->depth)
        return outcome.did_work || outcome.has_learnt ? AF_WORKED : AF_BOUNCED;
    PyMem_Free(stack->at);
    return outcome.site || PyErr_Occurred() ? AF_FINISHED : AF_STAYED;
}

/* An excerpt has a frame to go back to, where CPython is faster than the graph interpreter. */
static AfReentered reenter_or_leave(void *host, AfActivation *a, AfStack *stack, PyObject **result)
{
    AfJit *jit = host;
    uint64_t refusals = jit->refusals;
    bool is_losing = a->program->excerpt && af_is_losing(jit);
    AfReentered outcome = is_losing ? AF_STAYED : reenter(jit, a, stack, result);
    if (outcome != AF_STAYED || !a->program->excerpt ||
        !(is_losing || jit->is_postponed || jit->refusals > refusals))
        return outcome;
    return (*result = af_leave_at_head(a)) || PyErr_Occurred() ? AF_FINISHED : AF_STAYED;
}

static PyObject *interpret(AfJit *jit, AfStack stack)
{
    return af_interpret(stack.at, stack.depth, &(AfReentry){reenter_or_leave, jit, observe});
}

static PyObject *profile(AfJit *jit, const AfProgram *program, PyObject *const *params)
{
    AfActivation a;
    if (!af_activate(&a, jit->function, program))
        return NULL;
    AF_EACH (param, program->module->graphs.at[0]->params)
        a.values[param->id] = Py_NewRef(params[param_index]);
    return interpret(jit, (AfStack){&a, 1});
}

/* Like all that follow, returns false if the call is for CPython. */
static Py_NO_INLINE bool go_on_after(AfJit *jit, const Entry *entry, const AfVersion *v, AfOutcome *outcome,
                                     PyObject **result)
{
    if (outcome->site) {
        refuse_if_strict(jit, outcome);
        unwind(jit, &outcome->stack);
        *result = outcome->stack.depth ? interpret(jit, outcome->stack) : NULL;
        PyMem_Free(outcome->stack.at);
        return true;
    }
    if (PyErr_Occurred())
        return true;
    if (v && v->wants_profile)
        *result = profile(jit, entry->program, entry->args);
    else if (v && jit->is_strict)
        *result = v->code ? refuse(start_of(jit->function), "reporting underflow") : refuse(v->where, v->why);
    else
        return false;
    return true;
}

static inline Py_ALWAYS_INLINE bool call_with(AfJit *jit, const Entry *entry, PyObject **result)
{
    if (Py_MAX(jit->mode, af_mode_limit) == AF_MODE_GRAPH) {
        *result = af_run_graph(jit->function, entry->program, entry->args);
        return true;
    }
    AfOutcome outcome;
    AfVersion *v = run_natively(jit, entry, &outcome);
    *result = outcome.result;
    return *result || go_on_after(jit, entry, v, &outcome, result);
}

static Py_NO_INLINE bool bind_and_call(AfJit *jit, Entry *entry, const AfArgs *args, PyObject **result)
{
    uint32_t n = entry->start->params.n;
    PyObject *few[FEW_PARAMETERS], **params = n <= FEW_PARAMETERS ? few : PyMem_Calloc(n, sizeof *params),
                                   *packed[2] = {0};
    bool done = params && af_bind_arguments(jit->function, args->at, args->n, args->kwnames, params, packed);
    if (done) {
        /* The defaults could be replaced while they are in use. */
        for (uint32_t i = 0; i < n; i++)
            Py_INCREF(params[i]);
        entry->args = params;
        done = call_with(jit, entry, result);
        entry->args = NULL;
        for (uint32_t i = 0; i < n; i++)
            Py_DECREF(params[i]);
    }
    Py_XDECREF(packed[0]);
    Py_XDECREF(packed[1]);
    if (params != few)
        PyMem_Free(params);
    return done || PyErr_Occurred();
}

static AfRunning begin_running(AfJit *jit, PyThreadState *thread)
{
    AfRunning before = jit->running;
    jit->running = (AfRunning){thread, *af_top_frame(thread), before.depth + 1};
    return before;
}

/* With threads, calls do not end in order. */
static void end_running(AfJit *jit, AfRunning before)
{
    jit->running = (AfRunning){before.thread, before.frame, jit->running.depth - 1};
}

PyObject *af_run_excerpt(AfJit *jit, AfActivation *a)
{
    jit->stats.calls++;
    AfRunning before = begin_running(jit, PyThreadState_Get());
    PyObject *state = interpret(jit, (AfStack){a, 1});
    end_running(jit, before);
    return state;
}

/* NULL if there is none, and then a strict function has an exception set. */
static Py_NO_INLINE const AfProgram *look_up_program(AfJit *jit, PyObject *code)
{
    AfLoc where;
    const char *why;
    const AfProgram *program = af_program((PyCodeObject *)code, &where, &why);
    if (!program && jit->is_strict && jit->mode == AF_MODE_NATIVE) {
        refuse(where.code ? where : start_of(jit->function), why);
    } else if (!program) {
        jit->refusals++;
    } else if (!program->is_provisional) {
        jit->program = program;
        Py_XSETREF(jit->code, Py_NewRef(code));
    }
    return program;
}

static inline Py_ALWAYS_INLINE bool try_call(AfJit *jit, AfCaller caller, const AfArgs *args,
                                             PyObject **result)
{
    py_auto code = Py_NewRef(PyFunction_GET_CODE(jit->function));
    const AfProgram *program = code == jit->code ? jit->program : look_up_program(jit, code);
    *result = NULL;
    if (!program)
        return PyErr_Occurred();
    Entry entry = {caller, jit->function, program, program->module->graphs.at[0], args->at, 0};
    uint32_t n = entry.start->params.n;
    bool are_bound =
        args->are_bound || (!args->kwnames && args->n == n && n == (uint32_t)program->code->co_argcount);
    AfRunning before = begin_running(jit, caller.thread);
    bool ran = are_bound ? call_with(jit, &entry, result) : bind_and_call(jit, &entry, args, result);
    end_running(jit, before);
    return ran;
}

bool af_try_call(AfJit *jit, const AfArgs *args, PyObject **result)
{
    return try_call(jit, af_caller(), args, result);
}

PyObject *af_dispatch(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames)
{
    AfJit *jit = (AfJit *)self;
    AfArgs given = {args, PyVectorcall_NARGS(nargsf), .kwnames = kwnames};
    if (!jit->stats.calls++ && af_observer && !af_show_call(self, &given))
        return NULL;
    AfCaller caller = af_caller();
    if (af_stack_is_short(caller))
        return PyErr_Format(PyExc_RecursionError, "maximum recursion depth exceeded");
    PyObject *result;
    bool is_traced = !jit->is_strict && af_is_traced(caller.thread);
    if (Py_MAX(jit->mode, af_mode_limit) != AF_MODE_EAGER && !is_traced && PyFunction_Check(jit->function) &&
        try_call(jit, caller, &given, &result))
        return result;
    jit->stats.fallbacks++;
    return PyObject_Vectorcall(jit->function, args, nargsf, kwnames);
}
