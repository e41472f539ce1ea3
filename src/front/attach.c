/* attach.c - attachments, in the slots that CPython keeps for tools in co_extra. */
#include "front/attach.h"

#if PY_MINOR_VERSION == 11
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#define PyUnstable_Code_GetExtra _PyCode_GetExtra
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#endif

void *af_attached(const AfAttachment *kind, PyCodeObject *code)
{
    void *data = NULL;
    if (kind->has_index)
        PyUnstable_Code_GetExtra((PyObject *)code, kind->index, &data);
    return data;
}

void *af_attach(AfAttachment *kind, PyCodeObject *code, void *data)
{
    if (!kind->has_index) {
        kind->index = PyUnstable_Eval_RequestCodeExtraIndex(kind->release);
        kind->has_index = kind->index >= 0;
    }
    void *earlier = af_attached(kind, code);
    if (!earlier && kind->has_index && PyUnstable_Code_SetExtra((PyObject *)code, kind->index, data) == 0)
        return data;
    PyErr_Clear();
    kind->release(data);
    return earlier;
}
