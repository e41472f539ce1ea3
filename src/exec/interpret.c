/* interpret.c - the graph interpreter's control: activations, tail calls, and the lives of values.
 * It runs a line of the user's source at a time, each in a stub frame, so that everything that an
 * application or a finaliser calls sees that line. evaluate.c has the primitives. */
#include "exec/interpret.h"

#include "exec/stub.h"

/* An activation that is running. */
typedef struct {
    AfActivation *a;
    AfStack inner;            /* the calls that it is waiting for */
    const AfReentry *reentry; /* or NULL */
    PyObject *result;         /* once it has returned */
    const AfNode *culprit;    /* the application that raised */
    PyObject *interrupt;      /* what a signal has raised, until a place where CPython would have seen it */
    PyObject *locals;         /* the dict that the call's entries in tracebacks share, or NULL */
    AfStub stub;
    AfActivation *owned;     /* the memory of `inner`, if native code gave it */
    uint64_t patience, wait; /* in loop heads, between two offers to native code and until the next */
} Run;

/* --- Activations --- */

static uint32_t count_values(const AfProgram *program)
{
    return program->module->nnodes + program->code->co_nlocalsplus;
}

bool af_activate(AfActivation *a, PyObject *function, const AfProgram *program)
{
    *a = (AfActivation){.program = program,
                        .next = program->module->graphs.at[0]->first,
                        .values = PyMem_Calloc(count_values(program), sizeof *a->values)};
    if (a->values)
        a->function = Py_NewRef(function);
    else
        PyErr_NoMemory();
    return a->values;
}

/* The local that CPython clears i-th when a call ends. */
static int in_clearing_order(const PyCodeObject *code, int i)
{
    return AF_RELEASES_BACKWARDS ? code->co_nlocalsplus - 1 - i : i;
}

/* CPython unwinds its stack from the top, and then clears the locals. */
void af_deactivate(AfActivation *a)
{
    if (!a->values)
        return;
    for (uint32_t i = a->program->module->nnodes; i--;)
        Py_XDECREF(a->values[i]);
    for (int i = 0; i < a->program->code->co_nlocalsplus; i++)
        Py_XDECREF(af_kept(a)[in_clearing_order(a->program->code, i)]);
    PyMem_Free(a->values);
    a->values = NULL;
    Py_CLEAR(a->instead);
    Py_CLEAR(a->raised);
    Py_CLEAR(a->function);
}

/* --- Applications --- */

/* Borrowed. */
static PyObject *value_of(const AfActivation *a, const AfNode *n)
{
    return n->kind == AF_CONST ? n->object : a->values[n->id];
}

/* A tuple lets go of its items from the last to the first, and a call of its arguments may not. */
static void release_arguments(PyObject *tuple)
{
    if (AF_RELEASES_BACKWARDS || !tuple || Py_REFCNT(tuple) > 1)
        return;
    PyObject_GC_UnTrack(tuple);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++)
        Py_CLEAR(PySequence_Fast_ITEMS(tuple)[i]);
}

static inline void release_after(AfActivation *a, const AfNode *n)
{
    const AfNodes dead = a->program->released[n->id];
    const AfNode *args = af_is(n, AF_PY_CALL) && af_is(n->in[1], AF_PY_TUPLE) ? n->in[1] : NULL;
    PyObject **values = a->values;
    for (uint32_t i = 0; i < dead.n; i++) {
        PyObject **value = &values[dead.at[i]->id];
        if (dead.at[i] == args)
            release_arguments(*value);
        Py_CLEAR(*value);
    }
}

/* A graph may call itself, so all the arguments are read before any parameter is written. */
static bool tail_call(AfActivation *a, const AfNode *n)
{
    uint32_t arm = n->prim == AF_JUMP ? 0 : value_of(a, n->in[0]) == Py_True ? 1 : 2;
    const AfGraph *callee = n->in[arm]->callee;
    PyObject *few[16];
    PyObject **args = callee->params.n <= AF_COUNT(few) ? few : PyMem_Calloc(callee->params.n, sizeof *args);
    if (!args) {
        PyErr_NoMemory();
        return false;
    }
    for (uint32_t i = 0; i < callee->params.n; i++)
        args[i] = Py_XNewRef(value_of(a, n->in[af_first_argument(n) + i]));
    release_after(a, n);
    for (uint32_t i = 0; i < callee->params.n; i++)
        Py_XSETREF(a->values[callee->params.at[i]->id], args[i]);
    if (args != few)
        PyMem_Free(args);
    release_after(a, callee->self);
    a->next = callee->first;
    return true;
}

static PyObject **kept_by(const AfActivation *a, const AfNode *keep)
{
    return af_kept(a) + PyLong_AsSsize_t(keep->in[0]->object);
}

static PyObject *keep(AfActivation *a, const AfNode *n)
{
    PyObject **local = kept_by(a, n), *x = value_of(a, n->in[1]);
    Py_XSETREF(*local, x == af_unbound() ? NULL : Py_NewRef(x));
    Py_RETURN_NONE;
}

/* As in CPython, `text += more` grows a local string in place. A loop of them is otherwise quadratic. */
static PyObject *add_in_place(AfActivation *a, const AfNode *n)
{
    const AfNode *left = n->in[0], *store = n->next->prim == AF_PY_UNTRY ? n->next->next : n->next;
    PyObject *text = value_of(a, left), *more = value_of(a, n->in[1]);
    if (!PyUnicode_CheckExact(text) || !PyUnicode_CheckExact(more) || text == more ||
        a->program->last_use[left->id] != n || store->prim != AF_PY_KEEP || store->in[1] != n)
        return PyNumber_InPlaceAdd(text, more);
    PyObject **local = kept_by(a, store);
    if (*local == text)
        Py_CLEAR(*local);
    if (store != n->next)
        Py_CLEAR(a->values[n->next->in[0]->id]);
    a->values[left->id] = NULL;
    PyUnicode_Append(&text, more);
    return text;
}

static PyObject *apply_to_many(AfActivation *a, const AfNode *n)
{
    PyObject **in = PyMem_Calloc(n->nin, sizeof *in);
    if (!in)
        return PyErr_NoMemory();
    for (uint32_t i = 0; i < n->nin; i++)
        in[i] = value_of(a, n->in[i]);
    PyObject *value = af_evaluate(a->function, n, in);
    PyMem_Free(in);
    return value;
}

static inline PyObject *apply(AfActivation *a, const AfNode *n)
{
    if (n->prim == AF_PY_KEEP)
        return keep(a, n);
    if (n->prim == AF_PY_IADD)
        return add_in_place(a, n);
    PyObject *in[8] = {0};
    if (n->nin > AF_COUNT(in))
        return apply_to_many(a, n);
    for (uint32_t i = 0; i < n->nin; i++)
        in[i] = value_of(a, n->in[i]);
    return af_evaluate(a->function, n, in);
}

/* No Python code may start while an exception is set. */
static void set_error_aside(AfActivation *innermost)
{
    if (innermost->raising && !innermost->raised)
        innermost->raised = af_take_error();
}

/* Returns whether there was one to raise. */
static bool raise_held(PyObject **slot)
{
    PyObject *error = *slot;
    *slot = NULL;
    if (error)
        af_raise_error(error);
    return error;
}

/* CPython looks for signals as a Python function starts and after a C function returns, but none comes
 * between __enter__ and the block that it guards. */
static PyObject *call(Run *run, const AfNode *n)
{
    if (af_is(n->in[0], AF_PY_SPECIAL))
        return apply(run->a, n);
    bool is_c = PyCFunction_Check(value_of(run->a, n->in[0]));
    if (!is_c && raise_held(&run->interrupt))
        return NULL;
    PyObject *value = apply(run->a, n);
    if (value && is_c && (raise_held(&run->interrupt) || PyErr_CheckSignals() < 0))
        Py_CLEAR(value);
    return value;
}

static PyObject *compute(Run *run, const AfNode *n)
{
    size_t waiting = run->inner.depth;
    if (!waiting)
        return n->prim == AF_PY_CALL ? call(run, n) : apply(run->a, n);
    run->inner.depth = 0;
    return af_interpret(run->inner.at, waiting, run->reentry);
}

static bool step(Run *run, const AfNode *n)
{
    AfActivation *a = run->a;
    if (n->prim == AF_JUMP || n->prim == AF_SWITCH)
        return tail_call(a, n);
    if (n->prim == AF_RETURN) {
        run->result = Py_NewRef(value_of(a, n->in[0]));
        return true;
    }
    PyObject *value = compute(run, n);
    if (value && run->reentry && run->reentry->observe && af_prims[n->prim].effect == AF_PYTHON)
        run->reentry->observe(run->reentry->host, n, value);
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

/* --- Exceptions --- */

static bool is_consumers(const AfProgram *program, const AfNode *n)
{
    return program->consumer_offset && n->loc.offset == program->consumer_offset;
}

/* Raising again adds nothing to a traceback, and a consumer is no part of its generator's frame. */
static void blame(Run *run, const AfNode *culprit)
{
    py_auto handled = culprit->prim == AF_PY_RAISE && !culprit->nin ? PyErr_GetHandledException() : NULL;
    if (handled || culprit->prim == AF_PY_RERAISE || is_consumers(run->a->program, culprit))
        return;
    run->a->culprit = culprit->loc;
    if (run->a->program->excerpt)
        return;
    if (!run->locals)
        run->locals = PyDict_New();
    af_add_traceback(culprit->loc, PyFunction_GET_GLOBALS(run->a->function), run->locals);
}

/* As in CPython, a traceback that outlives the call keeps its last locals alive. */
static void bequeath_locals(const AfActivation *a, PyObject *locals)
{
    PyObject *error = af_take_error();
    for (int i = 0; i < a->program->code->co_nlocalsplus; i++) {
        int local = in_clearing_order(a->program->code, i);
        PyObject *value = af_kept(a)[local];
        if (value && PyCell_Check(value))
            value = PyCell_GET(value);
        if (value && PyDict_SetItem(locals, af_local_name(a->program->code, local), value) < 0)
            PyErr_Clear();
    }
    raise_held(&error);
}

/* The values of a graph are what CPython has on its stack, which it unwinds from the top. */
static void unwind(AfActivation *a, const AfGraph *g)
{
    AF_EACH_NODE_REVERSE (n, g)
        Py_CLEAR(a->values[n->id]);
    for (uint32_t i = g->params.n; i--;)
        Py_CLEAR(a->values[g->params.at[i]->id]);
}

/* Calls the handler of the application that raised. Returns false if it has none. */
static bool catch_error(AfActivation *a, const AfNode *culprit)
{
    const AfNode *try = a->program->record[culprit->id];
    if (!try)
        return false;
    py_auto record = try == culprit ? apply(a, try) : Py_XNewRef(a->values[try->id]);
    if (!record)
        return false;
    const AfGraph *handler = try->in[0]->callee;
    PyObject *error = af_take_error();
    unwind(a, culprit->graph);
    AF_EACH (param, handler->params)
        a->values[param->id] =
            param_index + 1 < try->nin ? Py_NewRef(PyTuple_GET_ITEM(record, param_index)) : error;
    release_after(a, handler->self);
    a->next = handler->first;
    return true;
}

/* What a generator does with a StopIteration that would leave it. */
static void disguise_stop(void)
{
    PyObject *stop = af_take_error();
    PyErr_SetString(PyExc_RuntimeError, "generator raised StopIteration");
    PyObject *error = af_take_error();
    PyException_SetContext(error, Py_NewRef(stop));
    PyException_SetCause(error, stop);
    af_raise_error(error);
}

/* Returns whether the call goes on after the exception that is set. */
static bool recover(Run *run)
{
    const AfProgram *program = run->a->program;
    const AfNode *culprit = run->culprit;
    run->culprit = NULL;
    while (run->inner.depth)
        af_deactivate(&run->inner.at[--run->inner.depth]);
    if (!culprit)
        return false;
    blame(run, culprit);
    if (program->consumer_offset && !is_consumers(program, culprit) &&
        PyErr_ExceptionMatches(PyExc_StopIteration))
        disguise_stop();
    return catch_error(run->a, culprit);
}

/* --- Calls --- */

/* Native code has taken the call further. The locals that are only being kept alive still are. */
static void carry_on_from(Run *run, AfStack stack)
{
    AfActivation *a = run->a, *outermost = &stack.at[stack.depth - 1];
    set_error_aside(stack.at);
    for (uint32_t i = 0; i < a->program->module->nnodes; i++) {
        PyObject *old = a->values[i];
        a->values[i] = outermost->values[i];
        outermost->values[i] = old;
    }
    a->next = outermost->next;
    a->raised = Py_XNewRef(outermost->raised);
    af_deactivate(outermost);
    PyMem_Free(run->owned);
    run->owned = stack.at;
    run->inner = (AfStack){stack.at, stack.depth - 1};
}

/* Each offer of a loop that does not pay doubles the wait for the next. */
static bool offer_loop(Run *run)
{
    AfStack rest;
    AfReentered outcome = run->reentry->offer(run->reentry->host, run->a, &rest, &run->result);
    if (outcome == AF_WORKED || outcome == AF_BOUNCED)
        carry_on_from(run, rest);
    run->wait = run->patience = outcome == AF_WORKED ? 1 : 2 * run->patience;
    return outcome != AF_FINISHED || run->result;
}

/* A stub frame handles signals, but between two lines may be between a `try` and its `finally`. So what it
 * raises is held back, unless that is because no frame can start. */
static bool run_in_stub(Run *run)
{
    AfActivation *a = run->a;
    if (af_run_in_stub(&run->stub, a->next->loc, run_line, run))
        return true;
    if (run->culprit)
        return false;
    if (!run->interrupt && !PyErr_ExceptionMatches(PyExc_RecursionError)) {
        run->interrupt = af_take_error();
        return true;
    }
    if (!run->result && a->next != a->program->module->graphs.at[0]->first)
        run->culprit = a->next;
    Py_CLEAR(run->result);
    return false;
}

/* Returns false with an exception set. */
static bool advance(Run *run)
{
    AfActivation *a = run->a;
    bool is_at_head = !run->inner.depth && is_at_loop_head(a);
    if (raise_held(&a->raised) || (is_at_head && raise_held(&run->interrupt))) {
        a->raising = false;
        run->culprit = a->next;
        return false;
    }
    return is_at_head && run->reentry && !run->wait-- ? offer_loop(run) : run_in_stub(run);
}

/* Takes over what __init__ returned. */
static PyObject *finish_construction(PyObject *object, PyObject *returned)
{
    py_auto result = returned;
    if (result == Py_None)
        return Py_NewRef(object);
    return PyErr_Format(PyExc_TypeError, "__init__() should return None, not '%.200s'",
                        Py_TYPE(result)->tp_name);
}

static int raise_pending(void *error)
{
    af_raise_error(error);
    return -1;
}

/* The outermost call starts first, so that the inner ones run inside its frame. */
PyObject *af_interpret(AfActivation stack[], size_t depth, const AfReentry *reentry)
{
    enum { FIRST_WAIT = 256, EXCERPT_PATIENCE = 8 };
    AfActivation *a = &stack[depth - 1];
    Run run = {.a = a,
               .inner = {stack, depth - 1},
               .reentry = reentry,
               .stub.globals = PyFunction_GET_GLOBALS(a->function),
               .patience = a->program->excerpt ? EXCERPT_PATIENCE : FIRST_WAIT,
               .wait = a->program->excerpt ? 0 : FIRST_WAIT};
    set_error_aside(stack);
    while (!run.result)
        if (!advance(&run) && !recover(&run))
            break;
    af_clear_stub(&run.stub);

    /* An excerpt's result is its frame's state, which must not be lost. */
    bool can_wait = run.interrupt && a->program->excerpt && !Py_AddPendingCall(raise_pending, run.interrupt);
    if (!can_wait && raise_held(&run.interrupt))
        Py_CLEAR(run.result);
    if (run.result && a->instead)
        run.result = finish_construction(a->instead, run.result);
    if (run.locals && Py_REFCNT(run.locals) > 1)
        bequeath_locals(a, run.locals);
    af_deactivate(a);
    Py_XDECREF(run.locals);
    PyMem_Free(run.owned);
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
