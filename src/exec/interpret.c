/* interpret.c - the graph interpreter's control: activations, tail calls, and the lives of values.
 * It runs a line of the user's source at a time, each in a stub frame, so that everything that an
 * application or a finaliser calls sees that line. evaluate.c has the primitives. */
#include "exec/evaluate.h"
#include "exec/stub.h"

/* An activation that is running. */
typedef struct {
    AfActivation *a;
    AfStack inner;            /* the calls that it is waiting for */
    const AfReentry *reentry; /* or NULL */
    PyObject *result;         /* once it has returned */
    const AfNode *culprit;    /* the application that raised */
} Run;

static uint32_t count_values(const AfProgram *program)
{
    return program->module->nnodes + program->code->co_nlocalsplus;
}

bool af_activate(AfActivation *a, PyObject *function, const AfProgram *program)
{
    *a = (AfActivation){function, program, program->module->graphs.at[0]->first,
                        PyMem_Calloc(count_values(program), sizeof *a->values)};
    if (!a->values)
        PyErr_NoMemory();
    return a->values;
}

/* CPython unwinds its stack from the top, and then clears the locals in order. */
void af_deactivate(AfActivation *a)
{
    if (!a->values)
        return;
    for (uint32_t i = a->program->module->nnodes; i--;)
        Py_XDECREF(a->values[i]);
    for (int i = 0; i < a->program->code->co_nlocalsplus; i++)
        Py_XDECREF(af_kept(a)[i]);
    PyMem_Free(a->values);
    a->values = NULL;
}

/* A tuple lets go of its items from the last to the first, and a call of its arguments the other way. */
static void release_arguments(PyObject *tuple)
{
    if (!tuple || Py_REFCNT(tuple) > 1)
        return;
    PyObject_GC_UnTrack(tuple);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++)
        Py_CLEAR(PySequence_Fast_ITEMS(tuple)[i]);
}

static void release_after(AfActivation *a, const AfNode *n)
{
    AF_EACH (dead, a->program->released[n->id]) {
        if (af_is(n, AF_PY_CALL) && dead == n->in[1] && af_is(dead, AF_PY_TUPLE))
            release_arguments(a->values[dead->id]);
        Py_CLEAR(a->values[dead->id]);
    }
}

/* A graph may call itself, so all the arguments are read before any parameter is written. */
static bool tail_call(AfActivation *a, const AfNode *n)
{
    uint32_t arm = n->prim == AF_JUMP ? 0 : af_value(a, n->in[0]) == Py_True ? 1 : 2;
    const AfGraph *callee = n->in[arm]->callee;
    PyObject *few[16];
    PyObject **args = callee->params.n <= AF_COUNT(few) ? few : PyMem_Calloc(callee->params.n, sizeof *args);
    if (!args) {
        PyErr_NoMemory();
        return false;
    }
    for (uint32_t i = 0; i < callee->params.n; i++)
        args[i] = Py_XNewRef(af_value(a, n->in[af_first_argument(n) + i]));
    release_after(a, n);
    for (uint32_t i = 0; i < callee->params.n; i++)
        Py_XSETREF(a->values[callee->params.at[i]->id], args[i]);
    if (args != few)
        PyMem_Free(args);
    release_after(a, callee->self);
    a->next = callee->first;
    return true;
}

static bool step(Run *run, const AfNode *n)
{
    AfActivation *a = run->a;
    if (n->prim == AF_JUMP || n->prim == AF_SWITCH)
        return tail_call(a, n);
    if (n->prim == AF_RETURN) {
        run->result = Py_NewRef(af_value(a, n->in[0]));
        return true;
    }
    size_t waiting = run->inner.depth;
    run->inner.depth = 0;
    PyObject *value = waiting ? af_interpret(run->inner.at, waiting, run->reentry) : af_evaluate(a, n);
    Py_XSETREF(a->values[n->id], value);
    release_after(a, n);
    a->next = n->next;
    return value;
}

static bool is_at_loop_head(const AfActivation *a)
{
    return !a->next->prev && a->program->flow.of[a->next->graph->id].is_cycle_end;
}

/* Stops at the head of a loop too, so that a loop on one line lets signals and other threads in. */
static bool run_line(void *data)
{
    Run *run = data;
    int32_t line = run->a->next->loc.line;
    do {
        const AfNode *n = run->a->next;
        if (!step(run, n)) {
            run->culprit = n;
            return false;
        }
    } while (!run->result && run->a->next->loc.line == line && !is_at_loop_head(run->a));
    return true;
}

/* The locals by name, or NULL if memory is short. Leaves the exception that is set as it is. */
static PyObject *collect_locals(const AfActivation *a)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *locals = PyDict_New();
    for (int i = 0; locals && i < a->program->code->co_nlocalsplus; i++) {
        PyObject *value = af_kept(a)[i];
        if (value && PyCell_Check(value))
            value = PyCell_GET(value);
        if (value && PyDict_SetItem(locals, af_local_name(a->program->code, i), value) < 0)
            Py_CLEAR(locals);
    }
    PyErr_Restore(type, error, traceback);
    return locals;
}

/* As in CPython, a traceback keeps the locals alive, and a bare `raise` adds nothing to it. */
static void blame(const AfActivation *a, const AfNode *culprit)
{
    py_auto handled = culprit->prim == AF_PY_RAISE && !culprit->nin ? PyErr_GetHandledException() : NULL;
    if (!handled) {
        py_auto locals = collect_locals(a);
        af_add_traceback(culprit->loc, PyFunction_GET_GLOBALS(a->function), locals);
    }
}

/* Native code has taken the call further. The locals that are only being kept alive still are. */
static void carry_on_from(Run *run, AfStack stack, AfActivation **owned)
{
    AfActivation *a = run->a, *outermost = &stack.at[stack.depth - 1];
    for (uint32_t i = 0; i < a->program->module->nnodes; i++) {
        PyObject *old = a->values[i];
        a->values[i] = outermost->values[i];
        outermost->values[i] = old;
    }
    a->next = outermost->next;
    af_deactivate(outermost);
    PyMem_Free(*owned);
    *owned = stack.at;
    run->inner = (AfStack){stack.at, stack.depth - 1};
}

/* The outermost call starts first, so that the inner ones run inside its frame. Each offer of a loop that
 * does not pay doubles the wait for the next. */
PyObject *af_interpret(AfActivation stack[], size_t depth, const AfReentry *reentry)
{
    enum { FIRST_WAIT = 256 };
    AfActivation *a = &stack[depth - 1], *owned = NULL;
    Run run = {.a = a, .inner = {stack, depth - 1}, .reentry = reentry};
    AfStub stub = {.globals = PyFunction_GET_GLOBALS(a->function)};
    uint64_t patience = FIRST_WAIT, wait = patience;
    bool ok = true;
    while (ok && !run.result) {
        if (!reentry || run.inner.depth || !is_at_loop_head(a) || wait--) {
            ok = af_run_in_stub(&stub, a->next->loc, run_line, &run);
            continue;
        }
        AfStack rest;
        AfReentered outcome = reentry->offer(reentry->host, a, &rest, &run.result);
        ok = outcome != AF_FINISHED || run.result;
        if (outcome == AF_WORKED || outcome == AF_BOUNCED)
            carry_on_from(&run, rest, &owned);
        wait = patience = outcome == AF_WORKED ? 1 : 2 * patience;
    }
    af_clear_stub(&stub);

    if (!ok)
        Py_CLEAR(run.result);
    if (run.culprit)
        blame(a, run.culprit);
    for (size_t i = 0; i < run.inner.depth; i++)
        af_deactivate(&run.inner.at[i]);
    af_deactivate(a);
    PyMem_Free(owned);
    return run.result;
}

PyObject *af_run_graph(PyObject *function, const AfProgram *program, PyObject *const params[])
{
    AfActivation a;
    if (!af_activate(&a, function, program))
        return NULL;
    const AfGraph *entry = program->module->graphs.at[0];
    for (uint32_t i = 0; i < entry->params.n; i++) {
        a.values[entry->params.at[i]->id] = Py_NewRef(params[i]);
        af_kept(&a)[i] = Py_NewRef(params[i]);
    }
    release_after(&a, entry->self);
    return af_interpret(&a, 1, NULL);
}
