/* frames.c - declines code that may read its own frame, because graphs have none.
 * It goes by names, as a program may not depend on what they are bound to. */
#include "front/stages.h"

typedef enum {
    NEVER,
    ALWAYS,
    UNLESS_GIVEN_AN_ARGUMENT,
    IF_GIVEN_TEXT, /* for names that users often give to functions of their own */
} When;

static const struct {
    const char *name;
    When as_global, as_attribute;
} readers[] = {
    {"locals", ALWAYS, UNLESS_GIVEN_AN_ARGUMENT},
    {"vars", UNLESS_GIVEN_AN_ARGUMENT, NEVER},
    {"dir", UNLESS_GIVEN_AN_ARGUMENT, NEVER},
    {"super", UNLESS_GIVEN_AN_ARGUMENT, NEVER},
    {"eval", ALWAYS, ALWAYS}, /* pandas has one too */
    {"exec", ALWAYS, ALWAYS},
    {"breakpoint", ALWAYS, NEVER},
    {"set_trace", ALWAYS, ALWAYS},
    {"_getframe", ALWAYS, ALWAYS},
    {"currentframe", ALWAYS, ALWAYS},
    {"f_locals", NEVER, ALWAYS},
    {"evaluate", IF_GIVEN_TEXT, ALWAYS}, /* numexpr */
    {"re_evaluate", ALWAYS, ALWAYS},
    {"query", NEVER, ALWAYS}, /* pandas */
};

/* The first argument of the call whose callee `n` is, or NULL if none is in sight. */
static const AfNode *first_argument(const AfProgram *p, const AfNode *n)
{
    const AfNode *call = p->last_use[n->id];
    if (!call || !af_is(call, AF_PY_CALL) || call->in[0] != n)
        return NULL;
    const AfNode *args = call->in[1];
    return af_is(args, AF_PY_TUPLE) && args->nin ? args->in[0] : NULL;
}

static bool is_text(const AfNode *n)
{
    return n->kind == AF_CONST ? PyUnicode_Check(n->object) : af_is(n, AF_PY_JOIN) || af_is(n, AF_PY_FORMAT);
}

static bool applies(When when, const AfNode *argument)
{
    switch (when) {
    case UNLESS_GIVEN_AN_ARGUMENT: return !argument;
    case IF_GIVEN_TEXT: return argument && is_text(argument);
    default: return when == ALWAYS;
    }
}

static void inspect(AfFront *f, const AfNode *n)
{
    PyObject *name = n->in[n->nin - 1]->object;
    for (size_t i = 0; i < AF_COUNT(readers); i++) {
        When when = n->prim == AF_PY_GLOBAL ? readers[i].as_global : readers[i].as_attribute;
        if (!PyUnicode_CompareWithASCIIString(name, readers[i].name) &&
            applies(when, first_argument(f->program, n)))
            af_fail(f->cx, n->loc, "%s may read the function's frame", readers[i].name);
    }
}

void af_refuse_frame_reads(AfFront *f)
{
    AF_EACH (g, f->program->module->graphs)
        AF_EACH_NODE (n, g)
            if (n->prim == AF_PY_GLOBAL || n->prim == AF_PY_GETATTR || n->prim == AF_PY_IMPORT_FROM)
                inspect(f, n);
}
