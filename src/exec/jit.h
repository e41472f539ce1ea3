/* jit.h - the object that `@jit` returns, and its compiled versions. */
#ifndef AF_EXEC_JIT_H
#define AF_EXEC_JIT_H

#include "codegen/codegen.h"
#include "exec/interpret.h"
#include "exec/live.h"
#include "infer/infer.h"

#include <time.h>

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
    int64_t work; /* so far, until it is hot */
    bool uses_gpu;
    struct AfLoadedKernels *kernels; /* once that has them */
    struct AfRun *idle;              /* or NULL */
    uint64_t stress;                 /* see opt/opt.h */
} AfVersion;

typedef struct {
    uint64_t calls, compiles, cache_hits, exits, fallbacks;
} AfStats;

/* The latest call in progress, by which a sample tells native code from the frame that called it. */
typedef struct {
    const PyThreadState *thread;
    const AfLiveFrame *frame;
    uint32_t depth; /* of all such calls */
} AfRunning;

/* The thread that a call runs on. */
typedef struct {
    PyThreadState *thread;
    char *stack_limit;
} AfCaller;

static inline AfCaller af_caller(void)
{
    static struct {
        uint64_t thread;
        char *limit;
    } latest; /* to ask for what is thread-local would take a tenth of a short call */
    PyThreadState *thread = PyThreadState_Get();
    if (latest.thread != thread->id) {
        latest.thread = thread->id;
        latest.limit = af_stack_limit();
    }
    return (AfCaller){thread, latest.limit};
}

/* Whether its stack is all but used up. */
static inline bool af_stack_is_short(AfCaller caller)
{
    return (uintptr_t)caller.stack_limit - (uintptr_t)__builtin_frame_address(0) < AF_STACK_MARGIN;
}

typedef struct {
    uint32_t n;
    double seconds, longest;
} AfLaps;

/* A race between CPython and native code, on calls that are dealt out to them at random. */
typedef struct {
    uint32_t nversions; /* that it started with */
    uint32_t calls;
    bool is_over;
    enum { AF_NOT_RACING, AF_CPYTHON_STARTS, AF_CPYTHON_RUNS } state;
    AfLaps native, cpython;
} AfTrial;

typedef struct AfJit {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    PyObject *function, *dict, *weak_references;
    PyObject *code; /* that the function last had, if its program will always be the next */
    const AfProgram *program;
    AfMode mode;
    bool is_strict, has_fastmath, is_for_gpu;
    AfVersion *versions;
    AfVersion *suspect; /* the last to leave early, which is forgiven if its loop then runs natively */
    AfVersion *hot;     /* the last to become so, until it has been specialised */
    uint32_t nversions, nretired;
    AfProfile profile;

    AfStats stats;

    /* The rest is what the preload hook judges it by, and reports. */
    struct AfJit *older, *newer;
    AfRunning running;
    double seconds, seconds_wasted, seconds_compiling;
    double allowance;  /* of those, beyond which a compilation is put off */
    double price;      /* that the next is expected to cost */
    bool is_postponed; /* as has happened */
    uint64_t work;     /* of native code: about one for each turn of a loop */
    uint64_t steps;    /* of the graph interpreter */
    uint64_t refusals; /* calls and loops that have no native code, and will get none */
    uint64_t calls_at_sweep;
    AfTrial trial;
    AfLoc where; /* of the latest reason to run Python */
    const char *why;
    bool is_handed_back;
    PyCodeObject *home; /* that it is an excerpt of, or NULL; borrowed */
    int32_t line;       /* of that loop */
} AfJit;

/* A new reference. */
PyObject *af_new_jit(PyObject *function, AfMode mode, bool is_strict);

extern AfJit *af_jits; /* the newest */

static inline double af_read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

extern PyTypeObject af_jit_type;
extern PyObject *af_fallback_error, *af_overloads;

/* --- dispatch.c --- */

extern AfMode af_mode_limit; /* no function runs in a faster mode. Benchmarks set it */

PyObject *af_dispatch(PyObject *self, PyObject *const *args, size_t nargsf, PyObject *kwnames);

/* As in a vectorcall. If they are bound, they are the parameters in the order of co_varnames. */
typedef struct {
    PyObject *const *at;
    size_t n;
    PyObject *kwnames;
    bool are_bound;
} AfArgs;

/* Returns false, having done nothing, if the call is for CPython. */
bool af_try_call(AfJit *jit, const AfArgs *args, PyObject **result);

/* Runs an excerpt to a way out, which may be the head of a loop that native code cannot help with. */
PyObject *af_run_excerpt(AfJit *jit, AfActivation *a);

/* Whether the graph interpreter has cost more than native code has saved. */
bool af_is_losing(const AfJit *jit);

static inline bool af_can_afford(const AfJit *jit)
{
    return jit->seconds_compiling + jit->price <= jit->allowance;
}

static inline void af_note_trouble(AfJit *jit, AfLoc where, const char *why)
{
    jit->where = where;
    jit->why = why;
}

extern double af_seconds_compiling; /* for all functions together */

/* Whether a debugger or the like wants to see each line. The hook's own tracer does not count. */
extern Py_tracefunc af_own_tracer;

static inline bool af_is_traced(const PyThreadState *thread)
{
    return thread->c_tracefunc && thread->c_tracefunc != af_own_tracer;
}

/* --- arguments.c --- */

/* Sets the parameters of a function, in the order of co_varnames. They are borrowed, from `packed` in the
 * case of *args and **kwargs. False if CPython would raise; it has to be asked why. */
bool af_bind_arguments(PyObject *function, PyObject *const *args, size_t nargs, PyObject *kwnames,
                       PyObject **params, PyObject *packed[2]);

/* --- compile.c --- */

/* Fills in what is the same for all requests. */
void af_complete_request(AfRequest *request);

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
bool af_try_version(AfVersion *version, const AfCaller *caller, PyObject *const *args, AfProfile *profile,
                    AfOutcome *outcome);

/* --- gpu.c --- */

/* False with an exception set, which says what is missing, if no kernel could run. */
bool af_require_gpu(void);

void af_load_cublas(void); /* if it is in a place that the runtime would not look */

/* --- inspect.c, which adds its functions to the extension module --- */

bool af_init_inspection(PyObject *module);

/* --- observe.c --- */

/* What is shown the first call of each function, or NULL. */
extern PyObject *af_observer;
bool af_show_call(PyObject *function, const AfArgs *args);

/* --- loops.c --- */

/* A tuple of the parameters of the loop head at which an activation stands. Sets the bits of those that were
 * iterators. NULL, perhaps with an exception set, if there is none. */
PyObject *af_loop_arguments(const AfActivation *a, uint64_t *iterators);

/* The state of an excerpt that stands at a head, as a return would give it. NULL, perhaps with an exception
 * set, if CPython cannot go on from there. */
PyObject *af_leave_at_head(const AfActivation *a);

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
PyObject *af_box_scalar(const uint64_t *words, const AfPyType *type);

/* An iterator over a sequence, which has given `count` items. */
PyObject *af_iterate_from(PyObject *sequence, Py_ssize_t count, bool backwards);

/* The object that owns the memory behind an array's first leaf, or NULL if there is none yet. */
PyObject *af_host_of(uint64_t owner);

/* Ties the views to their bases. To be called even after a failure. */
bool af_finish_boxing(AfBoxer *boxer);

#endif
