/* front.h - from a code object to untyped func-graphs. */
#ifndef AF_FRONT_FRONT_H
#define AF_FRONT_FRONT_H

#include "ir/flow.h"

/* A code object as graphs. It depends on nothing but the code, and never changes. */
typedef struct {
    PyCodeObject *code;
    AfModule *module; /* the entry takes the code's arguments in the order of co_varnames */
    AfFlow flow;
    /* By node id: the last application of the node's own graph to use it, or NULL if none does. */
    AfNode **last_use;
    /* By the id of an application: the values that CPython lets go of once that has run, in its order. No
     * value goes before its last use. The id of a graph's `self` lists the parameters that go at once. */
    AfNodes *released;
} AfProgram;

/* Returns the program of a code object, which is built once and lives as long as the code does. Returns
 * NULL if the code has to run in CPython, and then says where and why, in text that lives as long. */
const AfProgram *af_program(PyCodeObject *code, AfLoc *where, const char **why);

/* The number of parameters, *args and **kwargs included. */
static inline uint32_t af_count_params(const PyCodeObject *code)
{
    return code->co_argcount + code->co_kwonlyargcount + !!(code->co_flags & CO_VARARGS) +
           !!(code->co_flags & CO_VARKEYWORDS);
}

static inline PyObject *af_local_name(const PyCodeObject *code, uint32_t local)
{
    return PyTuple_GET_ITEM(code->co_localsplusnames, local);
}

#endif
