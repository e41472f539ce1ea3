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

/* The first row with a part of the reason decides. */
static PyObject *class_for(AfContext *cx, const AfSite *site)
{
    const struct {
        PyObject *class;
        const char *parts[12];
    } rows[] = {
        {PyExc_RecursionError, {"recursion"}},
        {PyExc_MemoryError, {"no memory", "array that is too large"}},
        {PyExc_ZeroDivisionError, {"division by zero"}},
        {PyExc_IndexError, {"an index", "too many indices", "a mask of"}},
        {PyExc_KeyError, {"a key that is missing"}},
        {PyExc_NameError, {"a name that has no value"}},
        {PyExc_OverflowError,
         {"more than 64 bits", "no 64-bit int", "above 2**", "more than 2**", "that is out of range",
          "a long shift"}},
        {PyExc_TypeError,
         {"a bool as", "complex number", "a call with a", "a call with too", "cannot be called", "on None",
          "what is not an int", "these types", "the length of", "given twice", "without a shape"}},
    };
    for (size_t i = 0; i < AF_COUNT(rows); i++)
        for (const char *const *part = rows[i].parts; *part; part++)
            if (strstr(site->why, *part))
                return rows[i].class;
    if (strstr(site->why, "LAPACK"))
        return af_own(
            cx, PyObject_GetAttrString(af_own(cx, PyImport_ImportModule("numpy.linalg")), "LinAlgError"));
    return site->kind == AF_EXIT_RAISES ? PyExc_ValueError : PyExc_NotImplementedError;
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
    PyObject *class = class_for(cx, site);
    return af_new_status(cx, (site->node ? site->node : d->request.start->first)->loc, class,
                         class == PyExc_NotImplementedError ? af_format(cx, "%s needs Python", site->why)
                                                            : site->why);
}
