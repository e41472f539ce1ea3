/* jit.h - the object that `@jit` returns, and its compiled versions. */
#ifndef AF_EXEC_JIT_H
#define AF_EXEC_JIT_H

#include "codegen/codegen.h"
#include "exec/interpret.h"
#include "infer/infer.h"

typedef enum { AF_MODE_NATIVE, AF_MODE_GRAPH, AF_MODE_EAGER } AfMode;

/* Code for one set of guards. Once made it lives as long as its function, as a thread may be inside it. */
typedef struct AfVersion {
    struct AfVersion *older;
    AfPlan plan;
    PyObject *function;
    const AfGraph *start;
    uint64_t iterators;
    bool exact;
    AfEntryPoint *code; /* NULL if calls with these guards go to Python, for the reason below */
    AfLoc where;
    const char *why;
    bool is_retired, wants_profile;
    uint64_t runs, exits;
    int64_t work;    /* so far, until it is hot */
    uint64_t stress; /* see opt/opt.h */
} AfVersion;

typedef struct {
    uint64_t calls, compiles, cache_hits, exits, fallbacks;
} AfStats;

typedef struct {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    PyObject *function, *dict, *weak_references;
    AfMode mode;
    bool is_strict;
    AfVersion *versions;
    AfVersion *suspect; /* the last to leave early, which is forgiven if its loop then runs natively */
    AfVersion *hot;     /* the last to become so, until it has been specialised */
    uint32_t nversions, nretired;
    AfProfile profile;

    AfStats stats;
} AfJit;

extern PyTypeObject af_jit_type;
extern PyObject *af_fallback_error, *af_overloads;

/* --- dispatch.c --- */

PyObject *af_dispatch(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames);

/* --- arguments.c --- */

/* Sets the parameters of a function, in the order of co_varnames. They are borrowed, from `packed` in the
 * case of *args and **kwargs. False if CPython would raise; it has to be asked why. */
bool af_bind_arguments(PyObject *function, PyObject *const *args, size_t nargs, PyObject *kwnames,
                       PyObject **params, PyObject *packed[2]);

/* --- compile.c --- */

/* NULL with an exception set if not even the guards could be made. */
AfVersion *af_compile(AfJit *jit, AfRequest request);
void af_free_version(AfVersion *version);

/* --- errors.c --- */

/* What np.errstate and the warning filters ask of native code. */
typedef struct {
    bool exact;     /* an error may raise or call back */
    bool underflow; /* which only NumPy can detect */
    int ignored;    /* bits of a note */
} AfErrorState;

bool af_init_errors(void);
bool af_read_error_state(AfErrorState *state);

/* Gives the warnings that the notes stand for, or only the merged ones, and clears them. */
bool af_give_warnings(const AfPlan *plan, uint8_t *notes, bool merged_only);

/* --- native.c --- */

/* How native code ended. With neither a result nor activations, an exception is set, unless it can start
 * again. */
typedef struct {
    const AfSite *site;
    PyObject *result;
    AfStack stack;
    bool has_learnt, can_restart;
    bool did_work; /* enough to have been worth entering */
    int64_t work;
} AfOutcome;

/* Returns false, having done nothing, unless the guards hold. A version with no code leaves no site. */
bool af_try_version(const AfVersion *version, PyObject *const *args, AfProfile *profile, AfOutcome *outcome);

/* Whether this thread's stack is all but used up. */
bool af_stack_is_short(void);

/* --- inspect.c and preload.c, each of which adds its functions to the extension module --- */

bool af_init_inspection(PyObject *module);
bool af_init_preload(PyObject *module);

/* What is shown the first call of each function, or NULL. */
extern PyObject *af_observer;
bool af_show_call(PyObject *function, PyObject *const *args, size_t nargs, PyObject *kwnames);

/* --- loops.c --- */

/* A tuple of the parameters of the loop head at which an activation stands. Sets the bits of those that were
 * iterators. NULL, perhaps with an exception set, if there is none. */
PyObject *af_loop_arguments(const AfActivation *a, uint64_t *iterators);

/* --- box.c --- */

/* Makes Python objects from leaves, and one object for each array however often it comes up. */
typedef struct {
    const uint64_t *word;
    struct AfBoxedArray *arrays;
    size_t narrays;
    PyObject *instances; /* a dict by number, or NULL; to be cleared after each record */
} AfBoxer;

bool af_init_boxing(void);
PyObject *af_box(AfBoxer *boxer, const AfPyType *type);

/* The object that owns the memory behind an array's first leaf, or NULL if there is none yet. */
PyObject *af_host_of(uint64_t owner);

/* Ties the views to their bases. To be called even after a failure. */
bool af_finish_boxing(AfBoxer *boxer);

#endif
