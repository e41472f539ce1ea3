/* interpret.h - the graph interpreter: runs untyped graphs on Python objects, exactly as CPython would have
 * run their bytecode. Each function returns a new reference, or NULL with an exception set. */
#ifndef AF_EXEC_INTERPRET_H
#define AF_EXEC_INTERPRET_H

#include "front/front.h"

/* A call in progress. */
typedef struct {
    PyObject *function; /* owned: a Python function, for its globals, builtins and cells */
    const AfProgram *program;
    const AfNode *next; /* the application to run next */
    PyObject **values;  /* owned references by node id, then by local for py.keep; NULL where there is none */
    PyObject *instead;  /* owned, or NULL. If set, this is a call of its __init__, and gives it for None. */
    bool raising;       /* `next` has run already, and raised the exception that is set */
    PyObject *raised;   /* the interpreter's own: that exception, while the outer calls start */
    AfLoc culprit;      /* in an excerpt: what raised last, for the real frame to be blamed */
} AfActivation;

/* The slots that py.keep fills. */
static inline PyObject **af_kept(const AfActivation *a)
{
    return a->values + a->program->module->nnodes;
}

/* Makes an activation with no values, at the start of the program. False with MemoryError set. */
bool af_activate(AfActivation *a, PyObject *function, const AfProgram *program);
void af_deactivate(AfActivation *a);

typedef struct {
    AfActivation *at; /* from PyMem_Malloc, innermost first */
    size_t depth;
} AfStack;

typedef enum {
    AF_STAYED,   /* nothing ran */
    AF_FINISHED, /* the call has a result, or an exception is set */
    AF_WORKED,   /* it went on for a good while, and a new stack says from where to carry on */
    AF_BOUNCED,  /* the same, but not for long */
} AfReentered;

/* Who is offered an activation that has come to the head of a loop, to run it faster. */
typedef struct {
    AfReentered (*offer)(void *host, AfActivation *a, AfStack *stack, PyObject **result);
    void *host;
    /* Optional. Is shown the result of each AF_PYTHON application, and must not raise. */
    void (*observe)(void *host, const AfNode *n, PyObject *value);
} AfReentry;

/* Runs a stack of calls to its end, innermost first, and deactivates them. All but the first stand at the
 * application whose value the one before them will give. Only the first may be `raising`. Values that are
 * never used again may be missing. */
PyObject *af_interpret(AfActivation stack[], size_t depth, const AfReentry *reentry);

/* Runs a whole call. The parameters are borrowed, and in the order of co_varnames. */
PyObject *af_run_graph(PyObject *function, const AfProgram *program, PyObject *const params[]);

/* Applies a primitive of python.def, unless it is marked CONTROL there, to borrowed operands. `function`
 * gives the globals, builtins and cells. */
PyObject *af_evaluate(PyObject *function, const AfNode *n, PyObject *const operands[]);

/* The step that py.next gives at the end. Borrowed. */
PyObject *af_end_mark(void);

/* Whether a global is what a `lazy import` leaves, which py.global replaces when it is first read. */
static inline bool af_is_lazy_import(PyObject *x)
{
    return PY_MINOR_VERSION >= 15 && !PyType_HasFeature(Py_TYPE(x), Py_TPFLAGS_HEAPTYPE) &&
           !strcmp(Py_TYPE(x)->tp_name, "lazy_import");
}

/* What py.unbound returns. Borrowed. */
PyObject *af_unbound(void);

#endif
