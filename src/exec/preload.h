/* preload.h - the preload hook, which compiles a program's hot code with no decorator.
 *
 * Cold code is not touched at all. A thread samples the stacks, and the code that gathers enough time is hot.
 * Then the calls of its function are redirected to a jitted twin, and a frame that is already running is
 * taken over at the head of a loop. Whatever does not pay is handed back. NumPy and the rest of anfora are
 * imported only when there is something to compile. */
#ifndef AF_EXEC_PRELOAD_H
#define AF_EXEC_PRELOAD_H

#include "exec/jit.h"

typedef struct {
    int32_t offset;         /* of its head */
    uint64_t turns, window; /* in this round of the loops around it, and in which stretch of watching */
    double since;           /* the first of those turns */
    AfJit *jit;             /* of its excerpt, or NULL */
    uint64_t brief;         /* runs that were over too soon to pay */
} AfLoop;

/* A code object of the user's that a sample has found running. Times are in seconds of CPU. */
typedef struct AfSpot {
    struct AfSpot *older;
    PyCodeObject *code;
    double seconds; /* in CPython, with the libraries that it calls */
    double heat;    /* that compiling it might have saved */
    bool is_hot, has_been_shown;
    PyObject *jits; /* a list: those of its functions and of its loops */

    PyObject *candidate; /* a weak reference to the function that was last seen to run it */
    double candidate_heat;
    uint64_t calls;      /* that were redirected */
    bool is_handed_back; /* as a function */
    double next_trial;   /* the heat at which that is looked into again, or 0 */
    bool is_small;       /* so that it gains only inside its callers, which get its heat */

    PyCodeObject *watched; /* the code that its frames run, of which these are the loops */
    AfLoop *loops;
    uint32_t nloops;
    double next_watch,
        next_loop; /* the heat that it takes to look for a loop again, and to compile another */
} AfSpot;

/* --- spots.c --- */

/* Code is the user's if its module is, or is inside, one of `names`; or if `foreign` is a tuple
 * too, and none of that is a part of its file's path. `load()` imports the compiler, and returns whether it
 * could. */
void af_open_spots(PyObject *names, PyObject *foreign, PyObject *load);
void af_close_spots(void); /* puts everything back as it was */

extern AfSpot *af_spots;         /* the latest */
extern PyObject *af_past_rows;   /* of the jitted functions that have been let go */
extern double af_seconds_beyond; /* in which no code of the user's was running */
extern double af_seconds_loading;
extern double af_hot; /* the heat that is worth a compilation; with 0, all code is hot from its first call */

AfSpot *af_known_spot(PyCodeObject *code);
AfSpot *af_spot_of(AfLiveFrame *frame); /* NULL if the code is not the user's */

/* Credits a thread's time to what it is running. Runs no Python code. */
void af_take_sample(PyThreadState *thread, double seconds);
void af_end_sampling_round(void);

AfJit *af_add_jit(AfSpot *spot, PyObject *function); /* borrowed; NULL, with no exception, if that fails */
AfJit *af_twin_of(const AfSpot *spot, const PyObject *function); /* borrowed, or NULL */
bool af_is_plain_function(const PyCodeObject *code);
double af_heat_to_try(void);
void af_hand_back(AfJit *jit, AfLoc where, const char *why);
void af_take_back(AfJit *jit);

/* Whether a spot's code may run natively now. If not, an exception may be set. */
bool af_get_ready(AfSpot *spot, AfJit *jit);

/* --- sampler.c --- */

double af_sampling_pause(void);
bool af_has_other_threads(void); /* than this one and the sampler */
void af_start_sampler(void);
void af_stop_sampler(void);
void af_forget_sampler(void); /* in the child of a fork */

/* --- redirect.c --- */

bool af_redirect(PyObject *function);
void af_end_redirection(PyObject *function);
void af_hand_function_back(AfSpot *spot, AfJit *jit, AfLoc where, const char *why);

/* --- trial.c --- */

bool af_has_short_calls(const AfJit *jit);
bool af_is_on_trial(AfJit *jit, const AfArgs *args);
bool af_race(AfSpot *spot, AfJit *jit, const AfArgs *args, PyObject **result); /* as af_try_call */
bool af_appeal(AfSpot *spot, AfJit *jit); /* returns whether calls are redirected again */
bool af_is_cpythons_turn(AfJit *jit);     /* the call is the one that af_race has just made */

/* --- watch.c --- */

bool af_init_watching(void);

/* For a while, each loop that the frame's code runs is a candidate for af_take_over_loop. */
void af_watch_loops(AfSpot *spot, PyThreadState *thread, AfLiveFrame *frame);
void af_forget_loops(AfSpot *spot);

/* --- takeover.c --- */

/* The code of the loop at whose head a frame stands, as a function; see front/excerpt.h. */
PyObject *af_excerpt_of(AfLiveFrame *frame, int32_t offset);

typedef enum { AF_LOOP_LEFT_ALONE, AF_LOOP_RAN, AF_LOOP_RAISED } AfTakeover;

/* Runs that loop, and leaves the frame where CPython is to go on. */
AfTakeover af_take_over_loop(AfJit *jit, const AfProgram *program, AfLiveFrame *frame);

/* --- observe.c --- */

void af_observe_calls(PyObject *observer); /* or NULL */
void af_sample_each_call(void);

/* Whether a profiler is at work that is not the hook's own. */
bool af_has_profiler(const PyThreadState *thread);

/* --- preload.c --- */

/* A row of the report. */
PyObject *af_describe_jit(const AfJit *jit);

#endif
