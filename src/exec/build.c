/* build.c - the compiler's side of `anfora build`: from Python's description of some exports to the parts of
 * a product, which Python then links. _core.pyi describes both. */
#include "exec/build.h"
#include "exec/journal.h"

#include <dlfcn.h>

static PyObject *const *items_of(PyObject *tuple)
{
    return tuple == Py_None ? NULL : PySequence_Fast_ITEMS(tuple);
}

const AfPyType *af_add_described(AfProduct *product, PyObject *description)
{
    AfSource s = {0};
    AfRequest *r = &s.request;
    PyObject *dense, *strided, *example;
    AfRefusal refusal;
    AfProgramOptions *program = AF_NEW(product->cx, AfProgramOptions, 1);
    if (!PyArg_ParseTuple(description, "O!UO!O!OOO|(OOL)", &PyFunction_Type, &r->function, &s.symbol,
                          &PyTuple_Type, &dense, &PyTuple_Type, &strided, &example, &s.result, &s.slots,
                          &program->arguments, &program->unseeded, &program->recursion_limit))
        af_own(product->cx, NULL);
    s.program = program->arguments ? program : NULL;
    PyObject *code = af_build(product->cx, "O", PyFunction_GET_CODE(r->function));
    if (!(r->program = af_program((PyCodeObject *)code, &refusal.where, &refusal.why))) {
        AF_PUSH(product->cx, product->refusals, refusal);
        return NULL;
    }
    r->start = r->program->module->graphs.at[0];
    r->args = items_of(dense);
    s.strided = items_of(strided);
    s.example = items_of(example);
    s.result = s.result == Py_Ellipsis ? NULL : s.result;
    af_complete_request(r);
    return af_add_export(product, &s);
}

static PyObject *describe_type(AfContext *cx, const AfPyType *t)
{
    static const char *const python[] = {"bool", "int", "float", "complex"};
    if (t->sort == AF_SORT_ARRAY)
        return af_build(cx, "(sI)", af_types[t->element].name, t->rank);
    if (t->sort == AF_SORT_SCALAR) {
        AfForm form = af_only_form(t);
        return af_build(cx, "z",
                        form == AF_FORM_NONE  ? NULL
                        : form < AF_FORM_BOOL ? af_types[form].name
                                              : python[form - AF_FORM_BOOL]);
    }
    PyObject *items = af_build(cx, "[]");
    for (uint32_t i = 0; i < t->nitems; i++)
        af_add_to_list(cx, items, describe_type(cx, t->items[i]));
    return items;
}

static PyObject *describe_export(AfContext *cx, const AfExport *export, const AfPyType *result)
{
    PyObject *written = af_build(cx, "[]");
    for (uint32_t i = 0; i < export->nparameters; i++)
        af_add_to_list(cx, written, export->slots[i].is_written ? Py_True : Py_False);
    return af_build(cx, "(OO)", describe_type(cx, result), written);
}

static PyObject *describe_product(const AfProduct *p, PyObject *exports, AfOutput output)
{
    AfContext *cx = p->cx;
    PyObject *arrays = af_build(cx, "[]"), *symbols = af_build(cx, "[]");
    AF_EACH (array, p->arrays)
        af_add_to_list(cx, arrays, array.copy);
    AF_EACH (symbol, p->symbols)
        af_add_to_list(
            cx, symbols,
            af_build(cx, "(sOi)", symbol.name, symbol.ufunc ? symbol.ufunc : Py_None, symbol.loop));
    AfBytes code = af_generate(p->units.at, p->units.n, output);
    Dl_info sleef;
    dladdr(dlsym(RTLD_DEFAULT, "Sleef_sin_u10"), &sleef);
    return af_build(cx, "{sN sO sy# ss sO sO}", "sleef", PyUnicode_DecodeFSDefault(sleef.dli_fname),
                    "exports", exports, "code", code.start, (Py_ssize_t)code.size, "tables",
                    af_write_tables(p), "arrays", arrays, "symbols", symbols);
}

PyObject *af_build_product(AfContext *cx, PyObject *options)
{
    PyObject *sources, *cpus, *exports = af_build(cx, "[]"), *refusals = af_build(cx, "[]");
    int has_numpy, output;
    if (!PyArg_ParseTuple(options, "O!O!pi", &PyList_Type, &sources, &PyList_Type, &cpus, &has_numpy,
                          &output))
        return NULL;
    AfProduct product = {cx, .destination = has_numpy ? AF_FOR_NUMPY : AF_FOR_C};
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(cpus); i++)
        AF_PUSH(cx, product.cpus,
                PyList_GET_ITEM(cpus, i) == Py_None ? NULL : PyUnicode_AsUTF8(PyList_GET_ITEM(cpus, i)));
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(sources); i++) {
        const AfPyType *result = af_add_described(&product, PyList_GET_ITEM(sources, i));
        if (result)
            af_add_to_list(cx, exports,
                           describe_export(cx, product.exports.at[product.exports.n - 1], result));
    }
    AF_EACH (refusal, product.refusals)
        af_add_to_list(cx, refusals,
                       af_build(cx, "(OO)", af_place(cx, refusal.where), af_phrase(cx, "%s", refusal.why)));
    return af_build(cx, "(OO)", refusals,
                    product.refusals.n ? Py_None : describe_product(&product, exports, (AfOutput)output));
}

/* --- Callbacks, and libraries --- */

typedef struct {
    AfContext cx; /* which the code lives in */
    PyObject *source;
    void *fallback, *address;
} Callback;

static void free_callback(PyObject *capsule)
{
    Callback *callback = PyCapsule_GetPointer(capsule, NULL);
    af_context_clear(&callback->cx);
    PyMem_Free(callback);
}

static void compile_callback(void *data)
{
    Callback *c = data;
    AfProduct product = {&c->cx, .destination = AF_IN_PROCESS};
    AF_PUSH(&c->cx, product.cpus, NULL);
    if (af_add_described(&product, c->source))
        c->address = af_link_callback(&product, PyTuple_GET_ITEM(c->source, 1), c->fallback);
}

PyObject *af_build_callback(AfContext *cx, PyObject *options)
{
    PyObject *source;
    unsigned long long fallback;
    if (!PyArg_ParseTuple(options, "O!K", &PyTuple_Type, &source, &fallback))
        return NULL;
    Callback *c = PyMem_Calloc(1, sizeof *c);
    PyObject *owner = af_own(cx, c ? PyCapsule_New(c, NULL, free_callback) : PyErr_NoMemory());
    *c = (Callback){.source = source, .fallback = (void *)(uintptr_t)fallback};
    if (!af_try(&c->cx, compile_callback, c))
        af_fail(cx, AF_NOWHERE, "%s", c->cx.why);
    return c->address ? af_build(cx, "(NO)", PyLong_FromVoidPtr(c->address), owner) : Py_None;
}

PyObject *af_load_entry_point(AfContext *cx, PyObject *options)
{
    const char *path, *symbol;
    PyObject *entry, *module_name;
    if (!PyArg_ParseTuple(options, "ysOU", &path, &symbol, &entry, &module_name))
        return NULL;
    PyObject *function = af_load_function(path, symbol, entry, module_name);
    return function ? af_own(cx, function) : NULL;
}
