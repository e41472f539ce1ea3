/* methods.c - calls of CPython's built-in functions, methods and classes on objects. */
#include "infer/objects.h"

typedef enum { UNKNOWN, NOTHING, BOOL, INT, FLOAT, TEXT, TEXTS, SAME, ITEM, VALUE, ITEMS, VIEW } Result;

typedef struct {
    const char *home, *name;
    Result result;
    enum { NO, LAST, ITEMS_OF_LAST } stores;
    AfNoise noise;
} Method;

static const Method methods[] = {
#define METHOD(...) {__VA_ARGS__},
#include "infer/methods.def"
#undef METHOD
};

static const AfPyType *container_of(AfInfer *in, PyTypeObject *class, const AfPyType *item)
{
    af_learn(in, af_hint_here(in, 0), AF_PART_ITEM, item);
    return af_object_type(in, class, af_hint_here(in, 0));
}

static const AfPyType *pair_of(AfInfer *in, const AfPyType *first, const AfPyType *second)
{
    return first && second ? af_tuple_type(in, 2, (const AfPyType *[]){first, second}) : NULL;
}

static const AfPyType *view_of(AfInfer *in, const char *name, AfValue dict)
{
    const AfPyType *key = af_expected(in, dict.type->hint, AF_PART_KEY),
                   *value = af_expected(in, dict.type->hint, AF_PART_ITEM);
    PyObject *view = af_own(in->cx, PyObject_CallMethod(af_own(in->cx, PyDict_New()), name, NULL));
    return container_of(in, Py_TYPE(view),
                        *name == 'k'   ? key
                        : *name == 'v' ? value
                                       : pair_of(in, key, value));
}

static const AfPyType *expect_result(AfInfer *in, const Method *m, AfArguments args)
{
    static const AfForm forms[] = {[NOTHING] = AF_FORM_NONE, AF_FORM_BOOL, AF_FORM_INT, AF_FORM_FLOAT};
    const AfPyType *text = af_object_type(in, &PyUnicode_Type, NULL);
    switch (args.n ? m->result : UNKNOWN) {
    case UNKNOWN: return NULL;
    case TEXT: return text;
    case TEXTS: return container_of(in, &PyList_Type, text);
    case SAME: return af_expect_boxed(in, args.at[0].type);
    case ITEM: return af_expected_items(in, args.at[0]);
    case VALUE: return af_expected(in, args.at[0].type->hint, AF_PART_ITEM);
    case ITEMS: return container_of(in, &PyList_Type, af_expected_items(in, args.at[0]));
    case VIEW: return view_of(in, m->name, args.at[0]);
    default: return af_scalar_type(&in->plan->types, forms[m->result]);
    }
}

static AfNoise noise_of_arguments(AfInfer *in, AfArguments args, bool skips_self)
{
    AfNoise noise = af_noise_of(in, args.n - skips_self, args.at + skips_self);
    AfNoise named = af_noise_of(in, 2 * args.nkeywords, args.keywords);
    return Py_MAX(noise, named);
}

/* The few that are worth code of their own. */
static AfValue inline_method(AfInfer *in, const Method *m, AfArguments args)
{
    if (args.nkeywords)
        return (AfValue){0};
    bool is_set = !strcmp(m->home, "set");
    if (args.n == 2 &&
        ((is_set && !strcmp(m->name, "add")) || (!strcmp(m->home, "list") && !strcmp(m->name, "append"))))
        return af_add_to(in, is_set, args.at);
    if ((args.n == 2 || args.n == 3) && !strcmp(m->home, "dict") && !strcmp(m->name, "get"))
        return af_dict_get(in, 0,
                           (AfValue[]){args.at[0], args.at[1], args.n == 3 ? args.at[2] : af_absent(in)});
    if (args.n == 1 && af_is_sort(args.at[0], AF_SORT_CHARACTER) && m->result == BOOL &&
        !strncmp(m->name, "is", 2) && af_may_guess(in))
        return af_character_test(in, m->name, args.at[0]);
    return (AfValue){0};
}

static AfValue call_class(AfInfer *in, PyTypeObject *class, AfArguments args)
{
    AfPyTypes *types = &in->plan->types;
    const AfPyType *item = args.n ? af_expected_items(in, args.at[0]) : NULL, *made;
    if (class == &PyEnum_Type)
        item = pair_of(in, af_scalar_type(types, AF_FORM_INT), item);
    else if (class == &PyZip_Type)
        item = args.n == 2 ? pair_of(in, item, af_expected_items(in, args.at[1])) : NULL;
    AfNoise noise = noise_of_arguments(in, args, false);
    if (class == &PyLong_Type || class == &PyFloat_Type || class == &PyBool_Type) {
        made = af_scalar_type(types, class == &PyLong_Type   ? AF_FORM_INT
                                     : class == &PyBool_Type ? AF_FORM_BOOL
                                                             : AF_FORM_FLOAT);
    } else if (PyType_FastSubclass(class, Py_TPFLAGS_DICT_SUBCLASS)) {
        /* A defaultdict is expected to hold what its factory makes. */
        PyObject *factory = args.n ? args.at[0].type->object : NULL;
        bool is_known =
            factory && PyType_Check(factory) && af_noise_of_class((PyTypeObject *)factory) != AF_LOUD;
        made = container_of(in, class, NULL);
        if (is_known && !af_expected(in, made->hint, AF_PART_ITEM))
            af_learn(in, made->hint, AF_PART_ITEM,
                     af_expect_like(in, af_own(in->cx, PyObject_CallNoArgs(factory))));
    } else {
        made = container_of(in, class == &PyReversed_Type ? NULL : class, item);
    }
    return af_run_call(in, noise, made, af_constant(in, (PyObject *)class), args);
}

AfValue af_call_builtin(AfInfer *in, PyObject *callable, AfArguments args)
{
    Method m = {.noise = AF_LOUD};
    bool is_method = Py_IS_TYPE(callable, &PyMethodDescr_Type), is_known = false;
    if (PyType_Check(callable) && af_noise_of_class((PyTypeObject *)callable) != AF_LOUD)
        return call_class(in, (PyTypeObject *)callable, args);
    if (is_method && args.n && af_noise_of_class(PyDescr_TYPE(callable)) != AF_LOUD) {
        m.home = PyDescr_TYPE(callable)->tp_name;
        m.name = ((PyMethodDescrObject *)callable)->d_method->ml_name;
        is_known = true;
    } else if (PyCFunction_Check(callable) && PyCFunction_GET_SELF(callable) &&
               PyModule_Check(PyCFunction_GET_SELF(callable))) {
        m.home = PyModule_GetName(PyCFunction_GET_SELF(callable));
        m.name = ((PyCFunctionObject *)callable)->m_ml->ml_name;
        is_known = m.home &&
                   (!strcmp(m.home, "math") || !strcmp(m.home, "math.integer") || !strcmp(m.home, "cmath"));
        PyErr_Clear();
    }
    for (size_t i = 0; m.home && i < AF_COUNT(methods); i++) {
        if (!strcmp(methods[i].home, m.home) && !strcmp(methods[i].name, m.name)) {
            m = methods[i];
            is_known = true;
        }
    }
    if (!is_known)
        return (AfValue){0};
    bool has_self =
        is_method &&
        (af_is_sort(args.at[0], AF_SORT_CHARACTER) ||
         (af_is_object(args.at[0]) && PyType_IsSubtype(af_class_of(in, args.at[0]), PyDescr_TYPE(callable))));
    AfValue result = has_self && af_is_object(args.at[0]) == (strcmp(m.home, "str") != 0)
                         ? inline_method(in, &m, args)
                         : (AfValue){0};
    if (result.type)
        return result;
    if (m.stores && args.n > 1) {
        AfValue *last = &args.at[args.n - 1];
        *last = af_settle(in, *last);
        af_learn(in, args.at[0].type->hint, AF_PART_ITEM,
                 m.stores == LAST ? last->type : af_expected_items(in, *last));
    }
    AfNoise noise = m.noise;
    if (noise == AF_LOUD) {
        noise = noise_of_arguments(in, args, has_self);
        noise = has_self ? Py_MAX(noise, af_noise_of_class(PyDescr_TYPE(callable))) : noise;
    }
    return af_run_call(in, noise, expect_result(in, &m, args), af_constant(in, callable), args);
}
