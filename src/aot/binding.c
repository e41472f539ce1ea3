/* binding.c - reads a function's entry in a manifest, and makes a built-in function of it.
 * The function's `self` is a module of its own, whose state is the AfBound. So to `help`, `inspect` and
 * `pickle` it looks like any function that is written in C. */
#include "aot/binding.h"

enum { MOST_TERMS = 1024 };

static void free_state(void *state)
{
    AfBound *f = PyModule_GetState(state);
    PyMem_Free(f->loaded.terms);
    PyMem_Free(f->extra);
    Py_XDECREF(f->names);
    Py_XDECREF(f->defaults);
    Py_XDECREF(f->name);
    Py_XDECREF(f->doc);
}

static PyModuleDef state_definition = {PyModuleDef_HEAD_INIT, .m_name = "anfora_function",
                                       .m_size = sizeof(AfBound), .m_free = free_state};

static bool is_damaged(void)
{
    PyErr_SetString(PyExc_ValueError, "its manifest is damaged");
    return false;
}

/* Borrowed, or NULL if there is none of that class. */
static PyObject *field(PyObject *dict, const char *key, PyTypeObject *class)
{
    PyObject *value = dict && PyDict_Check(dict) ? PyDict_GetItemString(dict, key) : NULL;
    return value && (!class || Py_IS_TYPE(value, class)) ? value : NULL;
}

static bool says(PyObject *text, const char *word)
{
    return text && !PyUnicode_CompareWithASCIIString(text, word);
}

/* --- Types --- */

static bool read_dtype(AfTerm *term, PyObject *name)
{
    static const struct {
        const char *name;
        anfora_dtype dtype;
        bool is_python;
    } rows[] = {
        {"bool", ANFORA_BOOL, true},    {"int", ANFORA_I64, true},    {"float", ANFORA_F64, true},
        {"complex", ANFORA_C128, true}, {"i8", ANFORA_I8, false},     {"i16", ANFORA_I16, false},
        {"i32", ANFORA_I32, false},     {"i64", ANFORA_I64, false},   {"u8", ANFORA_U8, false},
        {"u16", ANFORA_U16, false},     {"u32", ANFORA_U32, false},   {"u64", ANFORA_U64, false},
        {"f16", ANFORA_F16, false},     {"f32", ANFORA_F32, false},   {"f64", ANFORA_F64, false},
        {"c64", ANFORA_C64, false},     {"c128", ANFORA_C128, false},
    };
    for (size_t i = 0; i < AF_COUNT(rows); i++) {
        if (says(name, rows[i].name)) {
            term->dtype = rows[i].dtype;
            term->is_python = rows[i].is_python;
            return true;
        }
    }
    return is_damaged();
}

static bool read_type(AfBound *f, PyObject *type)
{
    if (!type || f->loaded.nterms == MOST_TERMS)
        return is_damaged();
    AfTerm *term = &f->loaded.terms[f->loaded.nterms++];
    PyObject *items = field(type, "tuple", &PyList_Type), *shape = field(type, "shape", &PyList_Type);
    if (type == Py_None)
        return true;
    if (items) {
        *term = (AfTerm){AF_TERM_TUPLE, .count = (int)PyList_GET_SIZE(items)};
        for (int i = 0; i < term->count; i++)
            if (!read_type(f, PyList_GET_ITEM(items, i)))
                return false;
        return true;
    }
    f->nvalues++;
    *term =
        (AfTerm){shape ? AF_TERM_ARRAY : AF_TERM_NUMBER, .count = shape ? (int)PyList_GET_SIZE(shape) : 0};
    return term->count > ANFORA_MAX_RANK
               ? is_damaged()
               : read_dtype(term, field(type, shape ? "array" : "number", &PyUnicode_Type));
}

/* --- Parameters --- */

static PyObject *read_default(PyObject *text, const AfTerm **next)
{
    const AfTerm *term = (*next)++;
    if (term->kind == AF_TERM_NUMBER) {
        PyTypeObject *class = term->dtype >= ANFORA_C64   ? &PyComplex_Type
                              : term->dtype >= ANFORA_F16 ? &PyFloat_Type
                                                          : &PyLong_Type;
        py_auto number = PyObject_CallOneArg((PyObject *)class, text);
        return number && term->dtype == ANFORA_BOOL ? PyBool_FromLong(PyObject_IsTrue(number))
                                                    : Py_XNewRef(number);
    }
    if (term->kind != AF_TERM_TUPLE)
        Py_RETURN_NONE;
    py_auto tuple = PyTuple_New(term->count);
    for (int i = 0; tuple && i < term->count; i++) {
        py_auto its = PySequence_GetItem(text, i);
        PyObject *item = its ? read_default(its, next) : NULL;
        if (!item)
            return NULL;
        PyTuple_SET_ITEM(tuple, i, item);
    }
    return Py_XNewRef(tuple);
}

static bool read_parameter(AfBound *f, PyObject *parameter)
{
    PyObject *name = field(parameter, "name", &PyUnicode_Type),
             *kind = field(parameter, "kind", &PyUnicode_Type);
    const AfTerm *term = f->loaded.terms + f->loaded.nterms;
    if (!name || !kind)
        return is_damaged();
    f->loaded.nparameters++;
    f->positional_only += says(kind, "positional_only");
    f->positional += !says(kind, "keyword_only");
    if (!read_type(f, field(parameter, "type", NULL)) || PyList_Append(f->names, name) < 0)
        return false;
    PyObject *text = field(parameter, "default", NULL);
    py_auto value = text ? read_default(text, &term) : NULL;
    return !text || (value && PyDict_SetItem(f->defaults, name, value) == 0);
}

/* `inspect` finds the signature in the first line. */
static PyObject *write_doc(const AfBound *f, PyObject *doc)
{
    PyObject *text = PyUnicode_FromFormat("%U($module", f->name);
    for (uint32_t i = 0; text && i <= f->loaded.nparameters; i++) {
        PyObject *name = i < f->loaded.nparameters ? PyList_GET_ITEM(f->names, i) : NULL;
        PyObject *value = name ? PyDict_GetItem(f->defaults, name) : NULL;
        const char *slash = i == f->positional_only ? ", /" : "", *star = i == f->positional ? ", *" : "";
        PyUnicode_AppendAndDel(&text, !name   ? PyUnicode_FromFormat("%s)\n--\n\n%U", slash, doc)
                                      : value ? PyUnicode_FromFormat("%s%s, %U=%R", slash, star, name, value)
                                              : PyUnicode_FromFormat("%s%s, %U", slash, star, name));
    }
    py_auto whole = text;
    return whole ? PyUnicode_AsEncodedString(whole, "utf-8", "backslashreplace") : NULL;
}

static bool read_entry(AfBound *f, PyObject *entry)
{
    AfTerm terms[MOST_TERMS] = {0};
    PyObject *parameters = field(entry, "parameters", &PyList_Type),
             *doc = field(entry, "doc", &PyUnicode_Type);
    if (!(f->name = Py_XNewRef(field(entry, "name", &PyUnicode_Type))) || !parameters || !doc)
        return is_damaged();
    bool ok = (f->names = PyList_New(0)) && (f->defaults = PyDict_New());
    f->loaded.terms = terms;
    for (Py_ssize_t i = 0; ok && i < PyList_GET_SIZE(parameters); i++)
        ok = read_parameter(f, PyList_GET_ITEM(parameters, i));
    uint32_t first_of_result = f->loaded.nterms;
    f->ninputs = f->nvalues;
    ok = ok && read_type(f, field(entry, "result", NULL)) && (f->doc = write_doc(f, doc));
    if (!(f->loaded.terms = PyMem_Malloc(f->loaded.nterms * sizeof *terms)))
        return PyErr_NoMemory();
    memcpy(f->loaded.terms, terms, f->loaded.nterms * sizeof *terms);
    f->loaded.result = f->loaded.terms + first_of_result;
    return ok;
}

PyObject *af_bind_entry(PyObject *entry, PyObject *module_name, void *address, AfCaller *call)
{
    py_auto state = PyModule_Create(&state_definition);
    AfBound *f = state ? PyModule_GetState(state) : NULL;
    if (!f || !read_entry(f, entry))
        return NULL;
    f->loaded.address = address;
    f->call = call;
    f->method = (PyMethodDef){PyUnicode_AsUTF8(f->name), (PyCFunction)(void (*)(void))af_call_bound,
                              METH_FASTCALL | METH_KEYWORDS, PyBytes_AS_STRING(f->doc)};
    return f->method.ml_name ? PyCFunction_NewEx(&f->method, state, module_name) : NULL;
}

AfBound *af_bound_of(PyObject *callable)
{
    bool is_ours = PyCFunction_Check(callable) &&
                   PyCFunction_GET_FUNCTION(callable) == (PyCFunction)(void (*)(void))af_call_bound;
    return is_ours ? PyModule_GetState(PyCFunction_GET_SELF(callable)) : NULL;
}
