/* load.c - calls a library's functions through libffi, by the prototypes that its manifest gives. */
#include "aot/aot.h"
#include "aot/binding.h"

#include <dlfcn.h>
#include <ffi.h>

typedef struct {
    ffi_cif interface;
    ffi_type *types[];
} Prototype;

static ffi_type *type_of(const AfTerm *term)
{
    static ffi_type *floats[] = {&ffi_type_float, &ffi_type_float, NULL};
    static ffi_type *doubles[] = {&ffi_type_double, &ffi_type_double, NULL};
    static ffi_type c64 = {.type = FFI_TYPE_STRUCT, .elements = floats};
    static ffi_type c128 = {.type = FFI_TYPE_STRUCT, .elements = doubles};
    static ffi_type *const numbers[] = {
        [ANFORA_BOOL] = &ffi_type_uint8,
        [ANFORA_I8] = &ffi_type_sint8,
        [ANFORA_I16] = &ffi_type_sint16,
        [ANFORA_I32] = &ffi_type_sint32,
        [ANFORA_I64] = &ffi_type_sint64,
        [ANFORA_U8] = &ffi_type_uint8,
        [ANFORA_U16] = &ffi_type_uint16,
        [ANFORA_U32] = &ffi_type_uint32,
        [ANFORA_U64] = &ffi_type_uint64,
        [ANFORA_F16] = &ffi_type_uint16,
        [ANFORA_F32] = &ffi_type_float,
        [ANFORA_F64] = &ffi_type_double,
        [ANFORA_C64] = &c64,
        [ANFORA_C128] = &c128,
    };
    return term->kind == AF_TERM_NUMBER ? numbers[term->dtype] : &ffi_type_pointer;
}

static const anfora_status *call(const AfBound *f, void **values)
{
    Prototype *prototype = f->extra;
    void *arguments[f->nvalues + 1];
    const anfora_status *status;
    for (uint32_t i = 0; i < f->nvalues; i++)
        arguments[i] = prototype->types[i] == &ffi_type_pointer ? (void *)&values[i] : values[i];
    ffi_call(&prototype->interface, FFI_FN(f->loaded.address), (void *)&status, arguments);
    return status;
}

static bool prepare(AfBound *f)
{
    Prototype *prototype = f->extra = PyMem_Malloc(sizeof *prototype + f->nvalues * sizeof(ffi_type *));
    if (!prototype)
        return PyErr_NoMemory();
    ffi_type **type = prototype->types;
    for (const AfTerm *term = f->loaded.terms; term < f->loaded.terms + f->loaded.nterms; term++)
        if (term->kind == AF_TERM_NUMBER || term->kind == AF_TERM_ARRAY)
            *type++ = term < f->loaded.result ? type_of(term) : &ffi_type_pointer;
    if (ffi_prep_cif(&prototype->interface, FFI_DEFAULT_ABI, f->nvalues, &ffi_type_pointer,
                     prototype->types) != FFI_OK)
        return PyErr_Format(PyExc_ValueError, "libffi cannot call %U", f->name);
    return true;
}

PyObject *af_load_function(const char *path, const char *symbol, PyObject *entry, PyObject *module_name)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL), *address = library ? dlsym(library, symbol) : NULL;
    if (!address)
        return PyErr_Format(PyExc_ValueError, "%s", dlerror());
    py_auto function = af_bind_entry(entry, module_name, address, call);
    return function && prepare(af_bound_of(function)) ? Py_NewRef(function) : NULL;
}

const AfLoaded *af_as_loaded(PyObject *callable)
{
    const AfBound *f = af_bound_of(callable);
    return f ? &f->loaded : NULL;
}
