/* dispatch.c - a call of a jitted function: finding or compiling its version, and going on after an exit.
 * What native code leaves unfinished, the graph interpreter takes up, until a loop lets it back in. A version
 * that keeps leaving is handed back to CPython. */
#include "exec/jit.h"

enum {
    MOST_VERSIONS = 24,
    FEW_PARAMETERS = 16,
    EXITS_TO_JUDGE = 8,
};

static PyObject *refuse(AfLoc where, const char *why)
{
    return PyErr_Format(af_fallback_error, "%U:%d: in %U: %s needs Python", where.code->co_filename,
                        where.line, where.code->co_qualname, why);
}

static AfLoc start_of(PyObject *function)
{
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
    return (AfLoc){code, 0, code->co_firstlineno};
}

static void forget_guess(AfJit *jit, AfVersion *version, AfLoc where)
{
    AfLoc *wrong = PyMem_Realloc(jit->wrong, (jit->nwrong + 1) * sizeof *wrong);
    if (!wrong)
        return;
    jit->wrong = wrong;
    wrong[jit->nwrong++] = where;
    version->is_retired = true;
}

/* An exit pays if native code had done its loops by then, or if it is rare. */
static void learn_from_exit(AfJit *jit, AfVersion *version, const AfOutcome *outcome)
{
    const AfSite *site = outcome->site;
    jit->stats.exits++;
    if (site->kind == AF_EXIT_GUESS)
        forget_guess(jit, version, site->loc);
    if (jit->is_strict || outcome->did_work ||
        (site->kind != AF_EXIT_DECLINED && site->kind != AF_EXIT_PYTHON))
        return;
    version->exits += site->has_loop_ahead ? EXITS_TO_JUDGE / 2 : 1;
    if (version->exits >= EXITS_TO_JUDGE && 4 * version->exits > version->runs) {
        version->code = NULL;
        version->where = site->loc;
        version->why = site->why;
    }
}

static AfVersion *run_known_version(AfJit *jit, const AfRequest *request, AfOutcome *outcome)
{
    for (AfVersion *v = jit->versions; v; v = v->older)
        if (v->start == request->start && v->function == request->function &&
            v->iterators == request->iterators && !v->is_retired && af_try_version(v, request->args, outcome))
            return v;
    return NULL;
}

/* Runs the version for a request, compiling it if need be. Without a site in the outcome nothing has run, and
 * then an exception is set or the call is for Python. */
static AfVersion *run_natively(AfJit *jit, AfRequest request, AfOutcome *outcome)
{
    for (;;) {
        AfVersion *v = run_known_version(jit, &request, outcome);
        jit->stats.cache_hits += v && outcome->site;
        if (!v) {
            AfErrorState errors;
            *outcome = (AfOutcome){0};
            if ((jit->nversions >= MOST_VERSIONS && !jit->is_strict) || !af_read_error_state(&errors))
                return NULL;
            request.exact = errors.exact;
            v = af_compile(jit, request);
            if (!v || !af_try_version(v, request.args, outcome))
                return NULL;
        }
        v->runs++;
        if (outcome->site && outcome->site->kind != AF_EXIT_RETURN)
            learn_from_exit(jit, v, outcome);
        if (!outcome->can_restart)
            return v;
    }
}

static bool is_refused(const AfJit *jit, const AfSite *site)
{
    return jit->is_strict && (site->kind == AF_EXIT_DECLINED || site->kind == AF_EXIT_PYTHON);
}

static PyObject *resume(AfJit *jit, AfOutcome *outcome);

static AfReentered reenter(void *host, AfActivation *a, AfStack *stack, PyObject **result)
{
    AfJit *jit = host;
    const AfGraph *head = a->next->graph;
    uint64_t iterators = 0;
    py_auto held = af_loop_arguments(a, &iterators);
    if (!held)
        return PyErr_Occurred() ? AF_FINISHED : AF_STAYED;
    PyObject **args = PyMem_Calloc(head->params.n + 1, sizeof *args);
    if (!args)
        return AF_STAYED;
    for (uint32_t i = 0; i < head->params.n; i++)
        args[i] = PyTuple_GET_ITEM(held, i) == af_unbound() ? NULL : PyTuple_GET_ITEM(held, i);
    AfOutcome outcome;
    run_natively(jit, (AfRequest){a->function, a->program, head, args, .iterators = iterators}, &outcome);
    PyMem_Free(args);
    if (outcome.depth && is_refused(jit, outcome.site)) {
        resume(jit, &outcome);
        return AF_FINISHED;
    }
    *result = outcome.result;
    *stack = (AfStack){outcome.stack, outcome.depth};
    if (outcome.depth)
        return outcome.did_work ? AF_WORKED : AF_BOUNCED;
    PyMem_Free(outcome.stack);
    return outcome.site || PyErr_Occurred() ? AF_FINISHED : AF_STAYED;
}

static PyObject *resume(AfJit *jit, AfOutcome *outcome)
{
    const AfSite *site = outcome->site;
    PyObject *result = NULL;
    if (!outcome->depth) {
        result = outcome->result;
    } else if (is_refused(jit, site)) {
        while (outcome->depth)
            af_deactivate(&outcome->stack[--outcome->depth]);
        refuse(site->loc, site->why);
    } else {
        result = af_interpret(outcome->stack, outcome->depth, &(AfReentry){reenter, jit});
    }
    if (outcome->stack)
        PyMem_Free(outcome->stack);
    return result;
}

/* Returns false if the call is for CPython. */
static bool call_with(AfJit *jit, const AfProgram *program, PyObject *const *params, PyObject **result)
{
    if (jit->mode == AF_MODE_GRAPH) {
        *result = af_run_graph(jit->function, program, params);
        return true;
    }
    AfOutcome outcome;
    AfVersion *v = run_natively(
        jit, (AfRequest){jit->function, program, program->module->graphs.at[0], .args = params}, &outcome);
    if (outcome.site)
        *result = resume(jit, &outcome);
    else if (!PyErr_Occurred() && jit->is_strict && v)
        *result = v->code ? refuse(start_of(jit->function), "reporting underflow") : refuse(v->where, v->why);
    return outcome.site || PyErr_Occurred();
}

static bool call_program(AfJit *jit, const AfProgram *program, PyObject *const *args, size_t nargs,
                         PyObject *kwnames, PyObject **result)
{
    uint32_t n = af_count_params(program->code);
    if (!kwnames && nargs == n && n == (uint32_t)program->code->co_argcount)
        return call_with(jit, program, args, result);

    PyObject *few[FEW_PARAMETERS], **params = n <= FEW_PARAMETERS ? few : PyMem_Calloc(n, sizeof *params),
                                   *packed[2] = {0};
    bool done = params && af_bind_arguments(jit->function, args, nargs, kwnames, params, packed);
    if (done) {
        /* The defaults could be replaced while they are in use. */
        for (uint32_t i = 0; i < n; i++)
            Py_INCREF(params[i]);
        done = call_with(jit, program, params, result);
        for (uint32_t i = 0; i < n; i++)
            Py_DECREF(params[i]);
    }
    Py_XDECREF(packed[0]);
    Py_XDECREF(packed[1]);
    if (params != few)
        PyMem_Free(params);
    return done || PyErr_Occurred();
}

PyObject *af_dispatch(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames)
{
    AfJit *jit = (AfJit *)self;
    jit->stats.calls++;
    if (af_stack_is_short())
        return PyErr_Format(PyExc_RecursionError, "maximum recursion depth exceeded");
    bool is_traced = PyThreadState_Get()->c_tracefunc && !jit->is_strict;
    if (jit->mode != AF_MODE_EAGER && !is_traced && PyFunction_Check(jit->function)) {
        py_auto code = Py_NewRef(PyFunction_GET_CODE(jit->function));
        PyObject *result = NULL;
        AfLoc where;
        const char *why;
        const AfProgram *program = af_program((PyCodeObject *)code, &where, &why);
        if (!program && jit->is_strict && jit->mode == AF_MODE_NATIVE)
            return refuse(where.code ? where : start_of(jit->function), why);
        if (program && call_program(jit, program, args, PyVectorcall_NARGS(nargsf), kwnames, &result))
            return result;
    }
    jit->stats.fallbacks++;
    return PyObject_Vectorcall(jit->function, args, nargsf, kwnames);
}
