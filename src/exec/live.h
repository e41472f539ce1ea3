/* live.h - the frames that CPython is running, the same on every version. All of it needs the GIL. */
#ifndef AF_EXEC_LIVE_H
#define AF_EXEC_LIVE_H

#include "base/context.h"

typedef struct _PyInterpreterFrame AfLiveFrame; /* NOLINT(bugprone-reserved-identifier) */

static inline AfLiveFrame **af_top_frame(PyThreadState *thread)
{
#if PY_MINOR_VERSION <= 12
    return &thread->cframe->current_frame;
#else
    return &thread->current_frame;
#endif
}

static inline int *af_frames_left(PyThreadState *thread)
{
#if PY_MINOR_VERSION == 11
    return &thread->recursion_remaining;
#else
    return &thread->py_recursion_remaining;
#endif
}

/* Whether a debugger, a coverage tool or a profiler has its place in sys.monitoring. */
bool af_is_monitored(const PyThreadState *thread);

/* Whether a signal has come whose handler has yet to run. */
bool af_is_signalled(PyThreadState *thread);

AfLiveFrame *af_frame_below(AfLiveFrame *frame);

/* False for one that is being set up, and for CPython's own. Of these, ask for nothing else. */
bool af_has_started(AfLiveFrame *frame);

/* Borrowed. */
PyCodeObject *af_frame_code(AfLiveFrame *frame);
PyObject *af_frame_function(AfLiveFrame *frame);
PyObject *af_frame_names(AfLiveFrame *frame); /* where the body of a module or a class keeps its variables */

/* The slots are the locals and then the stack. A slot that is empty or an index gives NULL. */
PyObject *af_slot(AfLiveFrame *frame, uint32_t i);

#if PY_MINOR_VERSION == 11
PyObject *const *af_frame_locals(AfLiveFrame *frame);
#endif

/* From 3.15 on, a loop over a sequence has no iterator, but an index. -1 if the slot is none. */
Py_ssize_t af_index_in_slot(AfLiveFrame *frame, uint32_t i);

/* The rest is for the callback of a tracer or of sys.monitoring, after which CPython reads the frame anew. */

uint32_t af_count_slots(AfLiveFrame *frame);
void af_resize_frame(AfLiveFrame *frame, uint32_t nslots);          /* new slots are empty */
void af_set_slot(AfLiveFrame *frame, uint32_t i, PyObject *object); /* takes it over; it may be NULL */
int32_t af_frame_offset(AfLiveFrame *frame);
void af_move_frame(AfLiveFrame *frame, int32_t offset);

#endif
