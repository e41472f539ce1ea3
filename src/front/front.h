/* front.h - from a code object to untyped func-graphs. */
#ifndef AF_FRONT_FRONT_H
#define AF_FRONT_FRONT_H

#include "ir/flow.h"

/* A code object as graphs. It depends on nothing but the code, and never changes. */
typedef struct {
    PyCodeObject *code;
    AfModule *module; /* the entry takes the code's arguments in the order of co_varnames */
    AfFlow flow;
    /* By node id: the last application of the node's own graph to use it, or NULL if none does. A
     * raise counts as a use of the record that protects it. */
    AfNode **last_use;
    /* By the id of an application: the values that CPython lets go of once that has run, in its order. No
     * value goes before its last use. The id of a graph's `self` lists the parameters that go at once. */
    AfNodes *released;
    /* By the id of an application: the py.try that protects it, which for a py.try is itself; or NULL. */
    AfNode **record;
    /* The offset at which the applications of a consumer stand, or 0 in the program of a function. */
    int32_t consumer_offset;
    struct AfExcerpt *excerpt; /* if it is one loop of other code; see excerpt.h */
    bool is_top_level;         /* that code is a module's, whose variables are its globals */
    bool is_provisional;       /* an import may take it away */
} AfProgram;

/* Returns the program of a code object, which is built once and lives as long as the code does. Returns
 * NULL if the code has to run in CPython, and then says where and why, in text that lives as long.
 * Code that may read its frame through pandas or numexpr has a program only until they are imported. */
const AfProgram *af_program(PyCodeObject *code, AfLoc *where, const char **why);

/* What takes the items of a generator expression, and what the two of them together return. */
typedef enum {
    AF_COLLECT,  /* a list of the items */
    AF_SUM,      /* (total,) */
    AF_LEAST,    /* (item,), or () if there is none */
    AF_GREATEST, /* likewise */
    AF_ANY,      /* (True,) or (False,), as soon as that is known */
    AF_ALL,
    AF_NCONSUMERS
} AfConsumer;

/* Returns a generator expression as a function that runs its whole loop, or NULL. The consumer gives the same
 * answer on what that returns as it would have on the generator. */
const AfProgram *af_consumer_program(PyCodeObject *genexpr, AfConsumer how);

/* From 3.14 on, CPython lets go of operands, arguments and locals from the last to the first. */
#define AF_RELEASES_BACKWARDS (PY_MINOR_VERSION >= 14)

/* The number of parameters, *args and **kwargs included. */
static inline uint32_t af_count_params(const PyCodeObject *code)
{
    return code->co_argcount + code->co_kwonlyargcount + !!(code->co_flags & CO_VARARGS) +
           !!(code->co_flags & CO_VARKEYWORDS);
}

static inline AfLoc af_start_of(PyCodeObject *code)
{
    return (AfLoc){code, 0, code->co_firstlineno};
}

static inline PyObject *af_local_name(const PyCodeObject *code, uint32_t local)
{
    return PyTuple_GET_ITEM(code->co_localsplusnames, local);
}

#endif
