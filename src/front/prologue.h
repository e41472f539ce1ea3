/* prologue.h - for CPython 3.11, where a function's calls can be caught only by changing its code. */
#ifndef AF_FRONT_PROLOGUE_H
#define AF_FRONT_PROLOGUE_H

#include "base/context.h"

/* Returns a copy of the code that first computes `+catcher`, and returns that unless it is the catcher
 * itself. Until then the frame has not started, so tracebacks, tracers and sys._getframe pass it by. */
PyCodeObject *af_add_prologue(PyCodeObject *code, PyObject *catcher);

/* The code that such a copy was made of, and any other code as it is. Borrowed. */
PyCodeObject *af_original_code(PyCodeObject *code);

#endif
