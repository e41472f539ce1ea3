/* evaluate.h - the larger handlers of python.def, which have files of their own.
 * Operands are borrowed. Each returns a new reference, or NULL with an exception set. */
#ifndef AF_EXEC_EVALUATE_H
#define AF_EXEC_EVALUATE_H

#include "exec/interpret.h"
#include "exec/stub.h"

/* Clears the exception if it is of this class. */
static inline bool caught(PyObject *class)
{
    bool matches = PyErr_ExceptionMatches(class);
    if (matches)
        PyErr_Clear();
    return matches;
}

/* raise.c */
PyObject *af_raise(PyObject *exception, PyObject *cause); /* either may be NULL */
PyObject *af_reraise(PyObject *error);
PyObject *af_handle(PyObject *error);
PyObject *af_catches(PyObject *error, PyObject *classes);
PyObject *af_exc_info(PyObject *error);
PyObject *af_split_group(PyObject *error, PyObject *classes, AfLoc loc, PyObject *globals);
PyObject *af_join_group(PyObject *original, PyObject *raised);

/* match.c */
PyObject *af_match_keys(PyObject *mapping, PyObject *keys);
PyObject *af_match_class(PyObject *subject, PyObject *class, PyObject *names, Py_ssize_t npositional);

/* sum.c */
PyObject *af_start_sum(void);
PyObject *af_add_to_sum(PyObject *state, PyObject *item);
PyObject *af_finish_sum(PyObject *state);

#endif
