/* stub.h - Python frames that stand in for the user's, so that whatever looks up the stack finds the user's
 * file, function, line and globals. */
#ifndef AF_EXEC_STUB_H
#define AF_EXEC_STUB_H

#include "base/context.h"

/* Clears the exception that is set, and returns it with its traceback. */
PyObject *af_take_error(void);
void af_raise_error(PyObject *error); /* takes it over, and leaves its context as it is */

/* Removes the outermost frame from the traceback of the exception that is set. */
void af_drop_traceback_entry(void);

/* What it takes to push such frames for one set of globals. */
typedef struct {
    PyObject *globals; /* borrowed */
    PyObject *function, *thunk;
} AfStub;

/* Runs body(data) in a frame that stands at the line of `loc`. The body returns false with an exception set,
 * and so does this, adding nothing to the traceback. The frame itself may fail too, for it counts towards
 * the recursion limit, handles signals and lets other threads run. */
bool af_run_in_stub(AfStub *stub, AfLoc loc, bool (*body)(void *data), void *data);
void af_clear_stub(AfStub *stub);

/* Whether an object, which may be NULL, is the one argument that a stub frame has. */
bool af_is_thunk(PyObject *object);

/* Adds `loc` to the traceback of the exception that is set. The new frame holds `locals`, a dict or NULL. */
void af_add_traceback(AfLoc loc, PyObject *globals, PyObject *locals);

#endif
