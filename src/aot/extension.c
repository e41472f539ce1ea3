/* extension.c - the start of a module from `anfora build --python`, which has a copy of this to itself. */
#define AF_DEFINE_NUMPY_API
#include "aot/extension.h"
#include "aot/binding.h"
#include "infer/numpy_api.h"

static struct {
    const char *manifest;
    const AfExport *const *exports;
    AfBorrowedLoop *loops;
} extension;

static bool has_types(const PyUFuncObject *ufunc, int loop, const char *letters)
{
    for (int i = 0; i < ufunc->nargs; i++) {
        py_auto descr = (PyObject *)PyArray_DescrFromType(ufunc->types[loop * ufunc->nargs + i]);
        if (!descr || ((PyArray_Descr *)descr)->type != letters[i])
            return false;
    }
    return ufunc->functions[loop];
}

static bool borrow(AfBorrowedLoop *loop)
{
    py_auto module = PyImport_ImportModule(loop->module);
    py_auto found = module ? PyObject_GetAttrString(module, loop->ufunc) : NULL;
    const PyUFuncObject *ufunc = found && Py_IS_TYPE(found, &PyUFunc_Type) ? (PyUFuncObject *)found : NULL;
    for (int i = 0; ufunc && i < ufunc->ntypes; i++) {
        if (has_types(ufunc, i, loop->types)) {
            loop->function = (AfInnerLoop *)ufunc->functions[i];
            loop->data = ufunc->data ? ufunc->data[i] : NULL;
            return true;
        }
    }
    return PyErr_Format(PyExc_ImportError, "this NumPy has no %s.%s for the types %s", loop->module,
                        loop->ufunc, loop->types);
}

static const anfora_status *call(const AfBound *f, void **values)
{
    return af_call_export(f->loaded.address, values);
}

static bool add_functions(PyObject *module, PyObject *entries)
{
    py_auto name = PyModule_GetNameObject(module);
    for (Py_ssize_t i = 0; name && i < PyList_GET_SIZE(entries); i++) {
        py_auto function =
            af_bind_entry(PyList_GET_ITEM(entries, i), name, (void *)extension.exports[i], call);
        if (!function || PyObject_SetAttr(module, af_bound_of(function)->name, function) < 0)
            return false;
    }
    return name;
}

static int fill(PyObject *module)
{
    if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0)
        return -1;
    for (AfBorrowedLoop *loop = extension.loops; loop->module; loop++)
        if (!borrow(loop))
            return -1;
    py_auto json = PyImport_ImportModule("json");
    py_auto manifest = json ? PyObject_CallMethod(json, "loads", "s", extension.manifest) : NULL;
    if (!manifest || !add_functions(module, PyDict_GetItemString(manifest, "functions")))
        return -1;
    return PyObject_SetAttrString(module, "__doc__", PyDict_GetItemString(manifest, "doc"));
}

void *af_define_extension(const char *name, const char *manifest, const AfExport *const *exports,
                          AfBorrowedLoop *loops)
{
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)fill}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_slots = slots};
    definition.m_name = name;
    extension.manifest = manifest;
    extension.exports = exports;
    extension.loops = loops;
    return PyModuleDef_Init(&definition);
}
