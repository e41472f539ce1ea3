/* native.c - one run of native code: its guards, the services that it asks of the host, and its end.
 * Short runs keep the GIL. A long one lets it go, and takes it back now and then to handle signals and to see
 * whether another thread has rebound a name that it read. */
#include "exec/jit.h"
#include "exec/stub.h"

#include <pthread.h>
#include <time.h>

enum {
    POLL_BUDGET = 1 << 14,      /* loop iterations between two looks at the clock */
    WORTH_ENTERING = 32,        /* iterations */
    UNLOCK_AFTER = 1000 * 1000, /* nanoseconds */
    LOOK_EVERY = 40 * 1000 * 1000,
    STACK_MARGIN = 256 * 1024,
    SMALL_FRAME = 256, /* words */
};

typedef struct {
    AfCall call;
    const AfPlan *plan;
    PyObject **bound; /* by binding, owned while the code runs */
    PyThreadState *unlocked;
    int64_t last_look;
    uint64_t *records; /* of the recursive calls that are leaving, innermost first */
    size_t nwords, room;
    bool lost_record;
} Run;

/* --- The stack --- */

static char *stack_limit(void)
{
    static _Thread_local char *limit;
    pthread_attr_t attributes;
    if (!limit && !pthread_getattr_np(pthread_self(), &attributes)) {
        void *low;
        size_t bytes;
        pthread_attr_getstack(&attributes, &low, &bytes);
        pthread_attr_destroy(&attributes);
        limit = (char *)low + Py_MIN(STACK_MARGIN, bytes / 4);
    }
    return limit;
}

bool af_stack_is_short(void)
{
    return (uintptr_t)stack_limit() - (uintptr_t)__builtin_frame_address(0) < STACK_MARGIN;
}

static int64_t frames_left(void)
{
#if PY_VERSION_HEX >= 0x030c0000
    return PyThreadState_Get()->py_recursion_remaining;
#else
    return PyThreadState_Get()->recursion_remaining;
#endif
}

/* --- Services --- */

static void unlock(AfCall *call)
{
    Run *run = (Run *)call;
    if (!run->unlocked)
        run->unlocked = PyEval_SaveThread();
}

static void lock(Run *run)
{
    if (run->unlocked)
        PyEval_RestoreThread(run->unlocked);
    run->unlocked = NULL;
}

static bool poll_host(AfCall *call)
{
    Run *run = (Run *)call;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * 1000000000 + time.tv_nsec;
    call->budget = POLL_BUDGET;
    if (!run->last_look)
        run->last_look = now;
    if (now - run->last_look > LOOK_EVERY) {
        lock(run);
        if (PyErr_CheckSignals() < 0)
            return true;
        for (uint32_t i = 0; i < run->plan->bindings.n; i++)
            if (af_read_binding(&run->plan->bindings.at[i]) != run->bound[i])
                return true;
        run->last_look = now;
        unlock(call);
    } else if (now - run->last_look > UNLOCK_AFTER) {
        unlock(call);
    }
    return false;
}

static bool warn(AfCall *call)
{
    Run *run = (Run *)call;
    lock(run);
    return !af_give_warnings(run->plan, call->notes, false);
}

static void save(AfCall *call, const uint64_t *record, int64_t words)
{
    Run *run = (Run *)call;
    size_t needed = run->nwords + (size_t)words;
    uint64_t *records =
        needed <= run->room ? run->records : realloc(run->records, 2 * needed * sizeof *records);
    run->lost_record |= !records;
    if (!records)
        return;
    memcpy(records + run->nwords, record, (size_t)words * sizeof *records);
    run->room = needed <= run->room ? run->room : 2 * needed;
    run->records = records;
    run->nwords = needed;
}

/* --- The end of a run --- */

static bool add_activations(const AfFrameRecipe *frame, PyObject *values, AfOutcome *outcome)
{
    for (PyObject **value = PySequence_Fast_ITEMS(values); frame; frame = frame->caller) {
        size_t n = outcome->depth;
        AfActivation *stack =
            n & (n - 1) ? outcome->stack : PyMem_Realloc(outcome->stack, (2 * n + 1) * sizeof *stack);
        if (!stack)
            return PyErr_NoMemory();
        outcome->stack = stack;
        if (!af_activate(&stack[n], frame->function, frame->program))
            return false;
        outcome->depth++;
        stack[n].next = frame->next;
        for (uint32_t i = 0; i < frame->nlive; i++)
            stack[n].values[frame->live[i]->id] = Py_NewRef(*value++);
    }
    return true;
}

static bool read_record(const AfPlan *plan, AfBoxer *boxer, AfOutcome *outcome)
{
    const AfRecipe *recipe = &plan->recipes.at[*boxer->word++];
    py_auto value = af_box(boxer, recipe->type);
    if (!value || recipe->frame)
        return value && add_activations(recipe->frame, value, outcome);
    return (outcome->result = Py_NewRef(value));
}

static void read_records(Run *run, AfOutcome *outcome)
{
    AfBoxer boxer = {&run->call, .word = run->records};
    bool ok = true;
    while (ok && boxer.word != run->records + run->nwords)
        ok = read_record(run->plan, &boxer, outcome);
    boxer.word = run->call.outputs;
    ok = ok && read_record(run->plan, &boxer, outcome);
    if (af_finish_boxing(&boxer) && ok)
        return;
    Py_CLEAR(outcome->result);
    while (outcome->depth)
        af_deactivate(&outcome->stack[--outcome->depth]);
}

static void finish(Run *run, AfOutcome *outcome)
{
    const AfSite *site = outcome->site;
    if (site->kind == AF_EXIT_DEPTH)
        PyErr_SetString(PyExc_RecursionError, "maximum recursion depth exceeded");
    if ((site->kind == AF_EXIT_ERROR || run->lost_record) && !PyErr_Occurred())
        PyErr_NoMemory();
    if (site->kind != AF_EXIT_RETURN && PyErr_Occurred()) {
        if (site->loc.code)
            af_add_traceback(site->loc, site->globals, NULL);
        return;
    }
    outcome->can_restart =
        site->kind == AF_EXIT_GUESS && run->plan->recipes.at[run->call.outputs[0]].is_start;
    if (!outcome->can_restart && af_give_warnings(run->plan, run->call.notes, site->kind != AF_EXIT_RETURN))
        read_records(run, outcome);
}

/* --- Guards --- */

static bool unbox_inputs(const AfPlan *plan, PyObject *const *args, AfUnboxer out, PyObject **bound)
{
    const uint64_t *words = out.word;
    out.word += AF_WORD_ARGUMENTS;
    for (uint32_t i = 0; i < plan->arguments.n; i++)
        if (!af_unbox(plan->arguments.at[i], args[i], &out))
            return false;
    for (uint32_t i = 0; i < plan->bindings.n; i++) {
        const AfPyType *type = plan->bindings.at[i].type;
        bound[i] = af_read_binding(&plan->bindings.at[i]);
        if (type->object ? bound[i] != type->object : !af_unbox(type, bound[i], &out))
            return false;
    }
    for (uint32_t i = 0; i < plan->pins.n; i++)
        if (words[plan->pins.at[i].word] != plan->pins.at[i].value)
            return false;
    return true;
}

static void run_code(const AfVersion *version, Run *run, AfOutcome *outcome)
{
    const AfPlan *plan = &version->plan;
    AfCall *call = &run->call;
    call->budget = POLL_BUDGET;
    call->stack_limit = stack_limit();
    call->unlock = unlock;
    call->poll = poll_host;
    call->warn = warn;
    call->save = save;
    for (uint32_t i = 0; i < plan->bindings.n; i++)
        Py_XINCREF(run->bound[i]);
    outcome->site = &plan->sites.at[version->code(call)];
    lock(run);
    outcome->did_work = run->last_look || call->budget < POLL_BUDGET - WORTH_ENTERING;
    finish(run, outcome);
    while (call->buffers)
        af_buffer_free(call, call->buffers);
    if (run->records)
        free(run->records);
    for (uint32_t i = 0; i < plan->bindings.n; i++)
        Py_XDECREF(run->bound[i]);
}

bool af_try_version(const AfVersion *version, PyObject *const *args, AfOutcome *outcome)
{
    const AfPlan *plan = &version->plan;
    AfErrorState errors = {0};
    *outcome = (AfOutcome){0};
    /* This may run Python code, so it comes before anything is read. */
    if (plan->has_notes && !af_read_error_state(&errors))
        return true;
    if (plan->has_notes && errors.exact != version->exact)
        return false;

    size_t owner_words = plan->input_arrays * sizeof(AfBuffer) / 8,
           note_words = plan->has_notes ? plan->sites.n / 8 + 1 : 1;
    size_t words = plan->input_words + plan->output_words + plan->bindings.n + owner_words + note_words;
    uint64_t small[SMALL_FRAME],
        *inputs = words <= SMALL_FRAME ? small : PyMem_Malloc(words * sizeof *inputs);
    if (!inputs)
        return !PyErr_NoMemory();
    uint64_t *outputs = inputs + plan->input_words, *bound = outputs + plan->output_words;
    uint64_t *owners = bound + plan->bindings.n, *notes = owners + owner_words;
    bool holds = unbox_inputs(plan, args, (AfUnboxer){inputs, (AfBuffer *)owners}, (PyObject **)bound);
    if (holds && version->code && !errors.underflow) {
        inputs[AF_WORD_DEPTH] = (uint64_t)frames_left();
        for (size_t i = 0; i < note_words; i++)
            notes[i] = 0;
        Run run = {{inputs, outputs, (uint8_t *)notes, .ignored = errors.ignored},
                   plan,
                   .bound = (PyObject **)bound};
        run_code(version, &run, outcome);
    }
    if (inputs != small)
        PyMem_Free(inputs);
    return holds;
}
