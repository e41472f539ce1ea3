/* run.h - the host's side of one run of native code. */
#ifndef AF_EXEC_RUN_H
#define AF_EXEC_RUN_H

#include "exec/jit.h"
#include "exec/stub.h"

/* An array of words on the heap, which needs no GIL. */
typedef struct {
    uint64_t *at;
    size_t n, room;
} AfWords;

typedef struct AfRun {
    AfCall call;
    const AfVersion *version;
    const AfPlan *plan;
    PyObject **bound; /* by binding, owned while the code runs */
    PyObject **kept;  /* by slot */
    AfBuffer *owners; /* of the arrays among the inputs */
    PyThreadState *unlocked;
    int64_t last_look, work;
    AfStub *stubs; /* by the depth of inlining, from PyMem_Calloc */

    /* What an exit leaves behind. */
    AfWords records;         /* of the recursive calls that are leaving, innermost first */
    AfWords orphans;         /* objects to release */
    PyObject *late_error[3]; /* of a warning that a queued launch gave */
    PyObject *culprit;
    const AfBinding *changed;
    bool is_short_of_memory;

    uint64_t inputs[]; /* and then all else that the above point to */
} AfRun;

/* --- services.c --- */

enum { AF_POLL_BUDGET = 1 << 14 }; /* loop iterations between two looks at the clock */

void af_offer_services(AfRun *run);
void af_end_services(AfRun *run);      /* takes the GIL back */
void af_release_leftovers(AfRun *run); /* of exits and of calls into Python */

/* Whether each binding, or each that holds data, is what it was. */
bool af_bindings_hold(AfRun *run, bool variables_only);

void af_take_over(AfCall *call, PyObject *const *objects, int64_t n);

/* --- gpu.c --- */

/* Calls the code, and ends the services. A failure of the device becomes the run's late error. */
int64_t af_run_with_gpu(AfRun *run, struct AfLoadedKernels **kernels);

/* --- writeback.c --- */

/* Takes what af_pack_held makes. Returns false if native code has to leave, perhaps with an exception. */
bool af_write_back_words(AfRun *run, const uint64_t *words);

/* Moves them out of the outermost activation of an exit. */
void af_write_back_activation(AfRun *run, const AfFrameRecipe *frame, AfActivation *a);

/* Whether an iterator gives the values of the module's dict. Then native code has to leave. */
bool af_walks_held(AfRun *run, PyObject *iterator);

/* --- support.c --- */

void *af_find_support(const char *name);

/* What the primitive `unpack` does. Only a scalar has words to write. */
bool af_try_to_unpack(const AfPyType *type, PyObject *object, uint64_t *words);

#endif
