/* evaluate.h - what each primitive of untyped graphs does to Python objects. */
#ifndef AF_EXEC_EVALUATE_H
#define AF_EXEC_EVALUATE_H

#include "exec/interpret.h"

/* Borrowed. */
static inline PyObject *af_value(const AfActivation *a, const AfNode *n)
{
    return n->kind == AF_CONST ? n->object : a->values[n->id];
}

/* The slots that py.keep fills. */
static inline PyObject **af_kept(const AfActivation *a)
{
    return a->values + a->program->module->nnodes;
}

/* Applies a primitive of python.def. Returns a new reference, or NULL with an exception set. */
PyObject *af_evaluate(AfActivation *a, const AfNode *n);

#endif
