/* library.c - finding the row of a function, a method or an attribute, and binding arguments to it. */
#include "infer/numpy_api.h"
#include "infer/objects.h"

typedef struct {
    const char *home, *name, *signature;
    AfRule *rule;
    int datum;
} Row;

static const Row rows[] = {
#define ROW(home, name, signature, rule, datum) {home, name, signature, rule, datum},
#define UFUNC(id, name, n, ...) \
    ROW("numpy", name, \
        (n) == 1 ? "x, /, out=, *, dtype=, where=" : "x, y, /, out=, *, dtype=, where=", af_ufunc, \
        AF_U_##id)
#include "infer/library.def"
#include "infer/ufuncs.def"
#undef UFUNC
#undef ROW
};

static const Row *find_row(const char *home, const char *name)
{
    for (const Row *row = rows; row < rows + AF_COUNT(rows); row++)
        if (!strcmp(row->name, name) && !strcmp(row->home, home))
            return row;
    return NULL;
}

/* --- Signatures --- */

typedef struct {
    const char *name;
    size_t length;
    bool is_optional, by_position, by_name, takes_rest;
} Parameter;

static uint32_t read_signature(const char *text, Parameter *params)
{
    uint32_t n = 0;
    for (bool by_position = true; *text; text += strspn(text, ", ")) {
        size_t length = strcspn(text, ",");
        bool is_optional = text[length - 1] == '=', is_starred = *text == '*';
        if (*text == '/')
            for (uint32_t i = 0; i < n; i++)
                params[i].by_name = false;
        else if (!is_starred || length > 1)
            params[n++] =
                (Parameter){text, length - is_optional, is_optional, by_position, !is_starred, is_starred};
        by_position &= !is_starred;
        text += length;
    }
    return n;
}

bool af_bind_signature(AfInfer *in, const char *signature, AfArguments args, AfValue *values)
{
    for (uint32_t i = 0; i < AF_MOST_PARAMETERS; i++)
        values[i] = af_absent(in);
    Parameter params[AF_MOST_PARAMETERS];
    uint32_t n = read_signature(signature, params), taken = 0, named = 0;
    for (uint32_t i = 0; i < n; i++) {
        Parameter p = params[i];
        if (p.takes_rest) {
            values[i] = af_compound(in, AF_SORT_TUPLE, args.n - taken, args.at + taken);
            taken = args.n;
        } else if (p.by_position && taken < args.n) {
            values[i] = args.at[taken++];
        } else {
            for (uint32_t k = 0; p.by_name && k < args.nkeywords; k++) {
                const char *name = af_text_of(args.keywords[2 * k]);
                if (name && strlen(name) == p.length && !memcmp(name, p.name, p.length)) {
                    values[i] = args.keywords[2 * k + 1];
                    named++;
                }
            }
            if (af_is_unbound(values[i]) && !p.is_optional)
                return false;
        }
    }
    return taken == args.n && named == args.nkeywords;
}

static AfValue call_row(AfInfer *in, const Row *row, AfArguments args)
{
    AfValue values[AF_MOST_PARAMETERS];
    if (!af_bind_signature(in, row->signature ? row->signature : "self", args, values))
        af_decline(in, "a call of %s.%s with these arguments", row->home, row->name);
    return row->rule(in, row->datum, values);
}

/* --- Functions --- */

bool af_is_in_numpy(PyObject *function)
{
    PyObject *module = PyDict_GetItemString(PyFunction_GET_GLOBALS(function), "__name__");
    return module && PyUnicode_Check(module) && PyUnicode_IS_ASCII(module) &&
           !strncmp(PyUnicode_DATA(module), "numpy.", 6);
}

static bool is_array_function(PyObject *object)
{
    return !strcmp(Py_TYPE(object)->tp_name, "numpy._ArrayFunctionDispatcher");
}

const char *af_name_of(AfInfer *in, PyObject *object)
{
    if (!PyFunction_Check(object) && !PyCFunction_Check(object) && !PyType_CheckExact(object) &&
        !Py_IS_TYPE(object, &PyUFunc_Type) && !is_array_function(object) &&
        !strstr(Py_TYPE(object)->tp_name, "cython_function"))
        return NULL;
    const char *name = PyUnicode_AsUTF8(af_own(in->cx, PyObject_GetAttrString(object, "__name__")));
    PyErr_Clear();
    return name;
}

/* Borrowed, or NULL. */
static PyObject *member_of(const char *module_name, const char *name)
{
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
    return module && PyModule_Check(module) ? PyDict_GetItemString(PyModule_GetDict(module), name) : NULL;
}

PyObject *af_numpy(AfInfer *in, const char *name)
{
    PyObject *member = member_of("numpy._core._multiarray_umath", name);
    if (!member)
        af_decline(in, "numpy.%s, which is missing", name);
    return member;
}

/* A module's member may have been replaced, even with one of the same name. */
static bool is_genuine(PyObject *callable, const Row *row)
{
    if (callable != member_of(row->home, row->name))
        return false;
    if (PyCFunction_Check(callable)) {
        const char *module =
            PyCFunction_GET_SELF(callable) ? PyModule_GetName(PyCFunction_GET_SELF(callable)) : NULL;
        PyErr_Clear();
        return module && !strncmp(module, row->home, strlen(row->home));
    }
    if (PyType_Check(callable))
        return !PyType_HasFeature((PyTypeObject *)callable, Py_TPFLAGS_HEAPTYPE);
    if (PyFunction_Check(callable) && af_is_in_prelude(callable))
        return true;
    return !strcmp(row->home, "numpy") && (!PyFunction_Check(callable) || af_is_in_numpy(callable));
}

AfValue af_call_library(AfInfer *in, PyObject *callable, AfArguments args)
{
    static const char *const modules[] = {"builtins", "math", "numpy", "_operator",
                                          "anfora.prelude.primitives"};
    const char *name = af_name_of(in, callable);
    for (size_t i = 0; name && i < AF_COUNT(modules); i++) {
        const Row *row = find_row(modules[i], name);
        if (row && is_genuine(callable, row))
            return call_row(in, row, args);
    }
    return (AfValue){0};
}

/* --- Methods and attributes --- */

static const Row *member_row(AfInfer *in, AfValue self, const char *name)
{
    if (af_is_sort(self, AF_SORT_ARRAY))
        return find_row("ndarray", name);
    if (self.type->object && Py_IS_TYPE(self.type->object, &PyUFunc_Type))
        return find_row("ufunc", name);
    if (!af_is_sort(self, AF_SORT_SCALAR) || af_is_none(self))
        return NULL;
    const Row *row = find_row("number", name);
    if (row)
        return row;
    AfForm form = af_form(in, self);
    return af_is_numpy_form(form) ? find_row("generic", name)
           : form == AF_FORM_INT  ? find_row("int", name)
                                  : NULL;
}

AfValue af_call_method(AfInfer *in, AfValue self, const char *name, AfArguments args)
{
    return call_row(in, member_row(in, self, name), af_with_self(in, self, args));
}

static bool is_one_of(const char *name, const char *first, const char *second, const char *third,
                      uint32_t *which)
{
    *which = !strcmp(name, first) ? 0 : !strcmp(name, second) ? 1 : 2;
    return *which < 2 || !strcmp(name, third);
}

/* Whether an object is one of NumPy's descriptions, whose attributes never change. */
static bool is_description(PyObject *object, const char *name)
{
    const char *class = Py_TYPE(object)->tp_name;
    uint32_t which;
    if (PyArray_DescrCheck(object))
        return is_one_of(name, "type", "kind", "itemsize", &which) || !strcmp(name, "char");
    if (Py_IS_TYPE(object, &PyUFunc_Type))
        return is_one_of(name, "nin", "nout", "__name__", &which);
    return !strcmp(class, "finfo") || !strcmp(class, "iinfo");
}

/* What an array or a ufunc has from its class, and the library has no row for. */
static AfValue inherited_member(AfInfer *in, AfValue self, const char *name)
{
    PyObject *member = af_class_member(in, af_class_of_type(self.type), name);
    if (member && Py_IS_TYPE(member, &PyMethodDescr_Type))
        return af_compound(in, AF_SORT_METHOD, AF_VALUES(self, af_constant(in, member)));
    if (!member || !af_call_overload(in, member, (AfArguments){1, .at = &self}))
        af_decline(in, "the attribute .%s of %s", name, af_describe(in, self));
    return (AfValue){0};
}

AfValue af_attribute(AfInfer *in, AfValue self, AfValue name)
{
    const char *text = af_text_of(name) ? af_text_of(name) : "";
    PyObject *object = self.type->object;
    uint32_t which;
    if (object && PyModule_CheckExact(object) && strncmp(text, "__", 2) != 0) {
        AfValue member = af_read_name(in, (AfBinding){AF_BIND_ATTRIBUTE, object, .name = name.type->object});
        if (!af_is_unbound(member))
            return member;
    }
    if (object && is_description(object, text))
        return af_literal(in, af_own(in->cx, PyObject_GetAttr(object, name.type->object)));
    if ((af_is_sort(self, AF_SORT_SLICE) || af_is_sort(self, AF_SORT_RANGE)) &&
        is_one_of(text, "start", "stop", "step", &which))
        return af_items(in, self)[which];
    if (af_is_sort(self, AF_SORT_TUPLE) && self.type->class)
        return af_named_field(in, self, name.type->object);
    if (af_is_sort(self, AF_SORT_SUPER))
        return af_get_inherited(in, self, name.type->object);
    if (object && PyType_Check(object))
        return af_get_class_attribute(in, (PyTypeObject *)object, name.type->object);
    const Row *row = member_row(in, self, text);
    if (!row && (af_is_sort(self, AF_SORT_ARRAY) || (object && Py_IS_TYPE(object, &PyUFunc_Type))))
        return inherited_member(in, self, text);
    if (!row && object && !PyUnicode_CheckExact(object))
        af_decline(in, "the attribute .%s of %s", text, af_describe(in, self));
    if (!row)
        return af_get_attribute(in, self, name.type->object);
    if (row->signature)
        return af_compound(in, AF_SORT_METHOD, AF_VALUES(self, name));
    return call_row(in, row, (AfArguments){1, .at = &self});
}
