/* module.c - anfora._core, the extension module. */
#define AF_DEFINE_NUMPY_API
#include "exec/jit.h"
#include "infer/numpy_api.h"

PyObject *af_fallback_error, *af_overloads;

static PyObject *memory_usage(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    size_t now, peak;
    af_block_usage(&now, &peak);
    return Py_BuildValue("nn", (Py_ssize_t)now, (Py_ssize_t)peak);
}

static PyObject *limit_mode(PyObject *Py_UNUSED(module), PyObject *number)
{
    long mode = PyLong_AsLong(number);
    if (PyErr_Occurred())
        return NULL;
    af_mode_limit = (AfMode)mode;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"limit_mode", limit_mode, METH_O, "Let no function run in a faster mode than this one."},
    {"memory_usage", memory_usage, METH_NOARGS,
     "Return the bytes in native buffers now, and the most since the last call."},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "anfora._core", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0 || !af_init_errors() ||
        !af_init_boxing())
        return NULL;
    af_fallback_error = PyErr_NewExceptionWithDoc(
        "anfora.FallbackError", "A strict function would have had to run Python.", NULL, NULL);
    af_overloads = PyDict_New();
    py_auto module = af_fallback_error && af_overloads ? PyModule_Create(&definition) : NULL;
    if (!module || PyModule_AddType(module, &af_jit_type) < 0 ||
        PyModule_AddObjectRef(module, "FallbackError", af_fallback_error) < 0 ||
        PyModule_AddObjectRef(module, "overloads", af_overloads) < 0 || !af_init_inspection(module))
        return NULL;
    return Py_NewRef(module);
}
