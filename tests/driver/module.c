/* module.c - the module `_driver`, and its function for IR in text. */
#define AF_DEFINE_NUMPY_API
#include "driver.h"
#include "infer/numpy_api.h"
#include "ir/text.h"

bool af_try_or_raise(AfContext *cx, void (*body)(void *), void *data)
{
    bool ok = af_try(cx, body, data);
    if (!ok) {
        py_auto args = Py_BuildValue("si", cx->why, cx->where.line);
        if (args)
            PyErr_SetObject(PyExc_ValueError, args);
    }
    af_context_clear(cx);
    return ok;
}

typedef struct {
    AfContext cx;
    const char *text, *passes;
    PyObject *result;
} Transform;

static void run_passes(void *data)
{
    Transform *t = data;
    AfModule *m = af_read(&t->cx, t->text);
    af_verify(&t->cx, m, "reading");
    char *names = (char *)af_format(&t->cx, "%s", t->passes), *rest;
    for (char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        af_run_named_pass(m, name);
        af_verify(&t->cx, m, name);
    }
    t->result = PyUnicode_FromString(af_print(&t->cx, m));
}

static PyObject *transform(PyObject *Py_UNUSED(module), PyObject *args)
{
    Transform t = {.passes = ""};
    if (PyArg_ParseTuple(args, "s|s", &t.text, &t.passes))
        af_try_or_raise(&t.cx, run_passes, &t);
    return t.result;
}

static PyMethodDef functions[] = {
    {"transform", transform, METH_VARARGS,
     "transform(text, passes=''): read IR, run the named passes, verify after each, and print."},
    {0},
};

PyMODINIT_FUNC PyInit__driver(void);

PyMODINIT_FUNC PyInit__driver(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_driver", .m_size = -1,
                                     .m_methods = functions};
    py_auto module = PyModule_Create(&definition);
    return module && PyModule_AddFunctions(module, af_program_functions) == 0 ? Py_NewRef(module) : NULL;
}
