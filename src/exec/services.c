/* services.c - what native code asks of the host while it runs.
 * Short runs keep the GIL. A long one lets it go, unless it uses Python objects, and takes it back now and
 * then to handle signals and to see whether another thread has rebound a name that it read. */
#include "exec/run.h"
#include "threads.h"

enum {
    UNLOCK_AFTER = 1000 * 1000, /* nanoseconds */
    YIELD_EVERY = 7 * 1000 * 1000,
    LOOK_EVERY = 40 * 1000 * 1000,
};

static void unlock(AfCall *call)
{
    AfRun *run = (AfRun *)call;
    if (!run->unlocked)
        run->unlocked = PyEval_SaveThread();
}

void af_end_services(AfRun *run)
{
    if (run->unlocked)
        PyEval_RestoreThread(run->unlocked);
    run->unlocked = NULL;
}

static void block(AfCall *call, int64_t begins)
{
    if (begins)
        unlock(call);
    else if (((AfRun *)call)->plan->needs_gil)
        af_end_services((AfRun *)call);
}

bool af_bindings_hold(AfRun *run, bool variables_only)
{
    for (uint32_t i = 0; i < run->plan->bindings.n; i++) {
        const AfBinding *binding = &run->plan->bindings.at[i];
        if (!binding->is_changing && (binding->is_variable || !variables_only) &&
            af_read_binding(binding) != run->bound[i]) {
            run->changed = binding;
            return false;
        }
    }
    return true;
}

static bool check_signals(void *Py_UNUSED(nothing))
{
    return PyErr_CheckSignals() == 0;
}

/* A handler is given the frame that it interrupts. */
static bool handle_signals(const AfVersion *version)
{
    AfStub stub = {.globals = PyFunction_GET_GLOBALS(version->function)};
    bool ok = af_run_in_stub(&stub, version->start->first->loc, check_signals, NULL);
    af_clear_stub(&stub);
    return ok;
}

static bool poll_host(AfCall *call)
{
    AfRun *run = (AfRun *)call;
    int64_t now = af_nanoseconds();
    bool needs_gil = run->plan->needs_gil;
    run->work += AF_POLL_BUDGET - Py_MAX(call->budget, -INT32_MAX);
    call->budget = AF_POLL_BUDGET;
    if (!run->last_look)
        run->last_look = now;
    bool looks = now - run->last_look > (needs_gil ? YIELD_EVERY : LOOK_EVERY);
    if (looks && !call->device)
        af_flush(call);
    uint64_t *held = call->outputs; /* as the poll has left them, or 0 */
    bool must_leave = run->late_error[0] || (looks && *held && !af_write_back_words(run, held));
    *held = 0;
    if (must_leave)
        return true;
    if (looks) {
        unlock(call);
        af_end_services(run);
        run->last_look = now;
        /* Arrays are worth fetching from a GPU only for a handler that is about to run. */
        bool is_signalled = !call->device || af_is_signalled(PyThreadState_Get());
        if ((is_signalled && !(af_flush(call) && handle_signals(run->version))) ||
            !af_bindings_hold(run, false))
            return true;
    }
    if (!needs_gil && (looks || now - run->last_look > UNLOCK_AFTER))
        unlock(call);
    return false;
}

static bool warn(AfCall *call)
{
    AfRun *run = (AfRun *)call;
    af_end_services(run);
    return !af_give_warnings(run->plan, call->notes, false);
}

static void warn_late(AfCall *call)
{
    PyObject **error = ((AfRun *)call)->late_error;
    if (!error[0] && warn(call)) {
        PyErr_Fetch(&error[0], &error[1], &error[2]);
        call->budget = -1;
    }
}

static void append(AfRun *run, AfWords *to, const void *words, size_t n)
{
    if (to->n + n > to->room) {
        uint64_t *larger = realloc(to->at, 2 * (to->n + n) * sizeof *larger);
        run->is_short_of_memory |= !larger;
        if (!larger)
            return;
        *to = (AfWords){larger, to->n, 2 * (to->n + n)};
    }
    if (n)
        memcpy(to->at + to->n, words, n * sizeof *to->at);
    to->n += n;
}

static void save(AfCall *call, const uint64_t *record, int64_t words)
{
    append((AfRun *)call, &((AfRun *)call)->records, record, (size_t)words);
}

void af_take_over(AfCall *call, PyObject *const *objects, int64_t n)
{
    AfRun *run = (AfRun *)call;
    run->culprit = run->culprit ? run->culprit : objects[0];
    append(run, &run->orphans, (const void *)(objects + 1), (size_t)n - 1);
}

static void drop(void *host)
{
    Py_DECREF((PyObject *)host);
}

void af_offer_services(AfRun *run)
{
    AfCall *call = &run->call;
    call->unlock = run->plan->needs_gil ? NULL : unlock;
    call->block = block;
    call->poll = poll_host;
    call->warn = warn;
    call->warn_late = warn_late;
    call->save = save;
    call->drop = drop;
}

void af_release_leftovers(AfRun *run)
{
    for (size_t i = 0; i < run->orphans.n; i++)
        Py_XDECREF((PyObject *)run->orphans.at[i]);
    for (int depth = 0; run->stubs && depth <= AF_DEEPEST_INLINING; depth++)
        af_clear_stub(&run->stubs[depth]);
    PyMem_Free(run->stubs);
    free(run->records.at);
    free(run->orphans.at);
    run->stubs = NULL;
    run->records = run->orphans = (AfWords){0};
}
