/* statuses.c - the exception that each site stands for. Under @jit, CPython would raise it. */
#include "aot/aot.h"
#include "aot/binding.h"

static const char *text_of(AfContext *cx, PyObject *text)
{
    return PyBytes_AS_STRING(af_own(cx, PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace")));
}

static anfora_kind kind_of(PyObject *class)
{
    for (int kind = ANFORA_TYPE_ERROR; kind <= ANFORA_NOT_IMPLEMENTED_ERROR; kind++)
        if (PyErr_GivenExceptionMatches(class, af_class_of_kind(kind)))
            return (anfora_kind)kind;
    return ANFORA_EXCEPTION;
}

static const char *name_of(AfContext *cx, PyObject *class)
{
    const char *module = text_of(cx, af_own(cx, PyObject_GetAttrString(class, "__module__")));
    const char *name = text_of(cx, af_own(cx, PyType_GetQualName((PyTypeObject *)class)));
    bool is_implied = !strcmp(module, "builtins") || !strcmp(module, "__main__");
    return is_implied ? name : af_format(cx, "%s.%s", module, name);
}

anfora_status af_new_status(AfContext *cx, AfLoc where, PyObject *class, const char *message)
{
    return (anfora_status){kind_of(class),
                           where.line,
                           text_of(cx, where.code->co_filename),
                           text_of(cx, where.code->co_qualname),
                           name_of(cx, class),
                           message};
}

anfora_status af_status_of(const AfDraft *d, const AfSite *site)
{
    AfContext *cx = d->product->cx;
    if (site->kind == AF_EXIT_RETURN || site->kind == AF_EXIT_POLL) /* and a poll never leaves */
        return (anfora_status){.kind = AF_RETURNS};
    if (site->kind == AF_EXIT_GUESS)
        return (anfora_status){.kind = AF_TRIES_NEXT};
    if (site->raise)
        return af_new_status(cx, site->raise->node->loc, site->raise->class, site->raise->message);
    PyObject *class = af_exception_at(cx, site);
    return af_new_status(cx, (site->node ? site->node : d->request.start->first)->loc, class,
                         class == PyExc_NotImplementedError ? af_format(cx, "%s needs Python", site->why)
                                                            : site->why);
}
