/* frames.c - declines code that may read its own frame, because graphs have none.
 * It goes by names, as a program may not depend on what they are bound to. Users often give the names of the
 * readers in pandas and numexpr to functions of their own. Unless the call shows which is meant, such a name
 * is only a suspect, which counts against the code once that library has been imported. */
#include "front/stages.h"

typedef enum {
    NEVER,
    ALWAYS,
    UNLESS_GIVEN_AN_ARGUMENT,
    IF_GIVEN_TEXT,
    IF_GIVEN_A_QUERY, /* one text, in which a local has an @ in front */
} When;

typedef struct {
    const char *name;
    When as_global, as_attribute;
    const char *library;
} Reader;

static const Reader readers[] = {
    {"locals", ALWAYS, UNLESS_GIVEN_AN_ARGUMENT, NULL},
    {"vars", UNLESS_GIVEN_AN_ARGUMENT, NEVER, NULL},
    {"dir", UNLESS_GIVEN_AN_ARGUMENT, NEVER, NULL},
    {"super", UNLESS_GIVEN_AN_ARGUMENT, NEVER, NULL},
    {"eval", ALWAYS, IF_GIVEN_TEXT, "pandas"},
    {"exec", ALWAYS, ALWAYS, NULL},
    {"breakpoint", ALWAYS, NEVER, NULL},
    {"set_trace", ALWAYS, ALWAYS, NULL},
    {"_getframe", ALWAYS, ALWAYS, NULL},
    {"currentframe", ALWAYS, ALWAYS, NULL},
    {"f_locals", NEVER, ALWAYS, NULL},
    {"evaluate", IF_GIVEN_TEXT, IF_GIVEN_TEXT, "numexpr"},
    {"re_evaluate", ALWAYS, ALWAYS, NULL},
    {"query", NEVER, IF_GIVEN_A_QUERY, "pandas"},
};

typedef enum { INNOCENT, SUSPECT, GUILTY } Verdict;

static bool is_named(const AfNode *n, AfPrim prim, const char *name)
{
    return af_is(n, prim) && !PyUnicode_CompareWithASCIIString(n->in[n->nin - 1]->object, name);
}

static bool imports(const AfProgram *p, const char *library)
{
    AF_EACH (g, p->module->graphs)
        AF_EACH_NODE (n, g)
            if (is_named(n, AF_PY_IMPORT, library))
                return true;
    return false;
}

/* The call whose callee `n` is, if that and its positional arguments are in sight. */
static const AfNode *call_of(const AfProgram *p, const AfNode *n)
{
    const AfNode *call = p->last_use[n->id];
    return call && af_is(call, AF_PY_CALL) && call->in[0] == n && af_is(call->in[1], AF_PY_TUPLE) ? call
                                                                                                  : NULL;
}

static Verdict judge_text(const AfNode *call, bool is_query)
{
    const AfNode *args = call->in[1];
    if (!args->nin)
        return call->in[2]->kind == AF_CONST ? INNOCENT : SUSPECT;
    if (is_query && args->nin > 1)
        return INNOCENT;
    const AfNode *x = args->in[0];
    if (x->kind != AF_CONST)
        return !is_query && (af_is(x, AF_PY_JOIN) || af_is(x, AF_PY_FORMAT)) ? GUILTY : SUSPECT;
    if (!PyUnicode_Check(x->object))
        return INNOCENT;
    return !is_query || PyUnicode_FindChar(x->object, '@', 0, PY_SSIZE_T_MAX, 1) >= 0 ? GUILTY : INNOCENT;
}

static Verdict judge(const AfProgram *p, const AfNode *n, const Reader *reader)
{
    bool is_global = n->prim == AF_PY_GLOBAL || is_named(n->in[0], AF_PY_GLOBAL, "builtins");
    When when = is_global ? reader->as_global : reader->as_attribute;
    const AfNode *user = p->last_use[n->id], *call = call_of(p, n);
    if (when == NEVER || when == ALWAYS)
        return when == ALWAYS ? GUILTY : INNOCENT;
    if (when == UNLESS_GIVEN_AN_ARGUMENT)
        return (call && call->in[1]->nin) || (user && af_is(user, AF_PY_SUPER)) ? INNOCENT : GUILTY;
    Verdict verdict = call ? judge_text(call, when == IF_GIVEN_A_QUERY) : SUSPECT;
    return verdict == SUSPECT && imports(p, reader->library) ? GUILTY : verdict;
}

static void inspect(AfFront *f, const AfNode *n, const Reader *reader)
{
    Verdict verdict = judge(f->program, n, reader);
    if (verdict == INNOCENT)
        return;
    AfContext *cx = f->program->module->cx;
    const char *why = af_format(cx, "%s may read the function's frame", reader->name);
    if (verdict == GUILTY)
        af_fail(f->cx, n->loc, "%s", why);
    AfSuspect *suspect = AF_NEW(cx, AfSuspect, 1);
    *suspect = (AfSuspect){af_own(cx, PyUnicode_InternFromString(reader->library)), n->loc, why, f->suspects};
    f->suspects = suspect;
}

void af_refuse_frame_reads(AfFront *f)
{
    AF_EACH (g, f->program->module->graphs)
        AF_EACH_NODE (n, g)
            if (n->prim == AF_PY_GLOBAL || n->prim == AF_PY_GETATTR || n->prim == AF_PY_IMPORT_FROM)
                for (size_t i = 0; i < AF_COUNT(readers); i++)
                    if (is_named(n, n->prim, readers[i].name))
                        inspect(f, n, &readers[i]);
}
