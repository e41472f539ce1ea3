/* journal.h - what is noted about a version as it is compiled and run, so that it can be explained. */
#ifndef AF_EXEC_JOURNAL_H
#define AF_EXEC_JOURNAL_H

#include "exec/jit.h"

/* A line of the user's that has array statements or loop nests. */
typedef struct {
    AfLoc loc;
    int32_t maps; /* that it had at first, less those that were left to lower */
    bool is_fused, is_vectorised, is_parallel, is_on_gpu, allocates, calls_numpy;
    const char *remark;
} AfLine;

/* It lives in the plan's arena. A plan has none if it could not be finished. */
typedef struct AfJournal {
    AF_VECTOR(AfLine *) lines;
    AfMap line_at;
    AF_VECTOR(const AfSite *) calls, leaves; /* of CPython; and exits that are certain, returns aside */
    uint64_t *exits;                         /* so far, by site */
    const AfSite *lesson;                    /* whose exit retired the version */
    bool was_cached, is_for_hot_code;
} AfJournal;

/* --- journal.c --- */

typedef enum { AF_INFERRED, AF_OPTIMISED, AF_LOWERED } AfStage;

void af_note_stage(AfPlan *plan, const AfModule *m, AfStage stage);

/* --- describe.c --- */

/* A version as Python data: the dict that _core.pyi calls Facts. It is owned by `cx`, and fails through that.
 */
PyObject *af_describe_version(AfContext *cx, const AfVersion *version);

/* These do the same. */
PyObject *af_build(AfContext *cx, const char *format, ...);  /* as Py_BuildValue */
PyObject *af_phrase(AfContext *cx, const char *format, ...); /* as PyUnicode_FromFormat */
PyObject *af_place(AfContext *cx, AfLoc loc);                /* (code, line), or None */
void af_add_to_list(AfContext *cx, PyObject *list, PyObject *item);

/* --- inspect.c --- */

/* A list that each jitted function joins when it gets its first version, or NULL. */
extern PyObject *af_collector;

/* --- compile.c --- */

/* Is shown the module at each stage, and says whether to go on. */
typedef bool AfWatcher(void *data, const AfPlan *plan, AfModule *m, AfStage stage);

/* Compiles as far as the watcher wants, even what would be handed back, but makes no code. The version is the
 * caller's, for af_free_version. NULL with an exception set if not even the guards could be made. */
AfVersion *af_rehearse(AfContext *cx, AfRequest request, AfWatcher *watch, void *data);

/* --- native.c --- */

/* Returns false unless the guards hold. The words and the objects by binding borrow from the arguments. */
bool af_unbox_inputs(const AfPlan *plan, PyObject *const *args, AfUnboxer out, PyObject **bound);

/* Notes in a profile what an exit has to teach, if it is a wrong guess or a guard on an object. */
bool af_learn_from_exit(AfProfile *profile, const AfSite *site, PyObject *culprit);

/* --- predict.c --- */

/* One way in which a call may end. */
typedef struct {
    const AfSite *site;
    PyObject *culprit;    /* the object that fails a guard there, or NULL */
    const AfPyType *type; /* of the result, if it returns one */
    AfNode **leaves;      /* constants, or NULL for those that depend on data */
} AfEnding;

typedef AF_VECTOR(AfEnding) AfEndings;

/* Works out how a call ends from all but the elements of its arrays. Needs a module fresh from inference.
 * The profile, if there is one, is shown the objects that are read on the way. */
AfEndings af_predict(AfModule *m, const AfPlan *plan, PyObject *const *args, AfProfile *profile);

#endif
