/* callees.c - calls of functions that CPython has in C.
 * One is a rule of this folder, a service of the runtime, or a *stand-in*: a function of
 * anfora.prelude.standalone, which is inlined like the user's own. */
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

/* --- Stand-ins --- */

typedef struct {
    AfInfer *in;
    PyObject *function;
    AfArguments args;
    AfValue result;
} Entry;

static void enter(void *data)
{
    Entry *e = data;
    e->result = af_call_function(e->in, af_constant(e->in, e->function), e->args, af_none(e->in));
}

/* A stand-in may take fewer arguments than its original does, and then that is no TypeError. */
static bool enter_stand_in(AfInfer *in, PyObject *key, AfArguments args, AfValue *result)
{
    PyObject *function = PyDict_GetItem(af_stand_ins(in->cx, "STAND_INS"), key);
    if (!function || in->path.frame->scope->overload)
        return false;
    /* These cannot be kept, but a loop over one can. */
    for (uint32_t i = 0; i < args.n; i++)
        if (args.at[i].type->sort >= AF_SORT_ENUMERATE)
            args.at[i] = af_start_loop(in, args.at[i]);
    Entry entry = {in, function, .args = args};
    if (!af_try(in->cx, enter, &entry)) {
        in->failure = AF_EXIT_DECLINED;
        af_decline(in, "a call of %s with these arguments", af_describe(in, af_constant(in, key)));
    }
    *result = entry.result;
    return true;
}

bool af_enter_stand_in(AfInfer *in, const char *name, AfArguments args, AfValue *result)
{
    return enter_stand_in(in, af_own(in->cx, PyUnicode_FromString(name)), args, result);
}

/* --- Calls --- */

static bool call_method(AfInfer *in, const char *home, const char *name, AfArguments args, AfValue *result)
{
    if (!args.n || (af_is_object(args.at[0]) && !args.at[0].type->class))
        return false;
    bool adds = !strcmp(name, strcmp(home, "set") ? "append" : "add");
    if (adds && args.n == 2 && !args.nkeywords && !strcmp(home, af_home_of(args.at[0]))) {
        af_add_item(in, af_as_object(in, args.at[0]), args.at[1]);
        return af_gives(result, af_none(in));
    }
    if (!strcmp(home, "_random.Random") && !strcmp(name, "random") &&
        af_kind_of(args.at[0]) == AF_IS_INSTANCE)
        return args.n + args.nkeywords == 1 && af_gives(result, af_draw_on_heap(in, args.at[0]));
    bool is_self = !strcmp(home, af_home_of(args.at[0])) || af_kind_of(args.at[0]) == AF_IS_INSTANCE;
    return is_self && af_gives(result, af_call_service(in, home, name, args));
}

static bool call_service(AfInfer *in, PyObject *callable, AfArguments args, AfValue *result)
{
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
        return call_method(in, PyDescr_TYPE(callable)->tp_name, PyUnicode_AsUTF8(PyDescr_NAME(callable)),
                           args, result);
    const char *name = af_name_of(in, callable), *home = NULL;
    if (PyFunction_Check(callable) &&
        PyFunction_GET_GLOBALS(callable) == PyModule_GetDict(af_stand_ins(in->cx, "primitives"))) {
        if (!af_gives(result, af_call_primitive(in, name, args)))
            af_decline(in, "%s", in->obstacle ? in->obstacle : "a call with these arguments");
        return true;
    }
    if (PyType_Check(callable) && !strchr(((PyTypeObject *)callable)->tp_name, '.') &&
        PyType_HasFeature((PyTypeObject *)callable, Py_TPFLAGS_IMMUTABLETYPE))
        home = "builtins";
    else if (PyCFunction_Check(callable) && af_self_of(callable) && PyModule_Check(af_self_of(callable)))
        home = PyModule_GetName(af_self_of(callable));
    return home && name && af_gives(result, af_call_service(in, home, name, args));
}

/* Of map and filter. A built-in function cannot look at the container that absorbs its results. */
static bool must_be_lazy(AfInfer *in, AfArguments args)
{
    PyObject *function = args.n ? args.at[0].type->object : NULL;
    bool is_built_in =
        args.n && (af_is_none(args.at[0]) ||
                   (function && (PyCFunction_Check(function) || Py_IS_TYPE(function, &PyMethodDescr_Type) ||
                                 (PyType_Check(function) &&
                                  PyType_HasFeature((PyTypeObject *)function, Py_TPFLAGS_IMMUTABLETYPE)))));
    return !af_is_drained_at_once(in) || (af_is_absorbed(in) && !is_built_in);
}

bool af_call_on_heap(AfInfer *in, PyObject *callable, AfArguments args, AfValue *result)
{
    in->obstacle = NULL;
    if (!PyFunction_Check(callable) && af_has_anything(in, args.n, args.at))
        af_decline(in, "a call of %s", af_describe(in, af_constant(in, callable)));
    if (af_is_c_function(Py_TYPE(callable)))
        return af_gives(result, af_call_c_function(in, af_constant(in, callable), args));
    if (PyExceptionClass_Check(callable)) {
        *result = af_new_exception(in, (PyTypeObject *)callable, args);
        return true;
    }
    if (af_is_enum(in, af_constant(in, callable)))
        return af_enter_stand_in(in, "member", af_with_self(in, af_constant(in, callable), args), result);
    if ((callable == (PyObject *)&PyMap_Type || callable == (PyObject *)&PyFilter_Type) &&
        must_be_lazy(in, args))
        af_decline(in, "a lazy %s()", ((PyTypeObject *)callable)->tp_name);
    if (Py_IS_TYPE(callable, &PyWrapperDescr_Type) &&
        PyExceptionClass_Check((PyObject *)PyDescr_TYPE(callable)) &&
        !PyUnicode_CompareWithASCIIString(PyDescr_NAME(callable), "__init__") && args.n && !args.nkeywords) {
        af_set_arguments(in, args);
        return af_gives(result, af_none(in));
    }
    if (call_service(in, callable, args, result) || enter_stand_in(in, callable, args, result))
        return true;
    if (in->obstacle)
        af_decline(in, "%s", in->obstacle);
    return false;
}

/* By `array`, `asarray` and their kin, or else AF_VOID. */
static AfType dtype_asked_for(AfInfer *in, const char *function, AfArguments args)
{
    AfValue x[AF_MOST_PARAMETERS];
    bool makes_array = strstr(function, "array") && !strchr(function, '_') &&
                       af_bind_signature(in, "a, dtype=, order=, copy=, ndmin=", args, x);
    return makes_array ? af_dtype_argument(in, x[1], AF_VOID) : AF_VOID;
}

/* NumPy makes arrays of the lists that it is given. */
static bool has_lists_for_numpy(AfInfer *in, AfValue callee, AfArguments args)
{
    PyObject *module = callee.type->object ? PyObject_GetAttrString(callee.type->object, "__module__") : NULL;
    PyErr_Clear();
    const char *name = module && PyUnicode_Check(af_own(in->cx, module)) ? PyUnicode_AsUTF8(module) : "";
    bool is_numpy = !strncmp(name, "numpy", 5) ||
                    (callee.type->object && Py_IS_TYPE(callee.type->object, &PyUFunc_Type)) ||
                    (af_is_sort(callee, AF_SORT_METHOD) && callee.type->items[0]->sort == AF_SORT_ARRAY);
    const char *function = is_numpy && callee.type->object ? af_name_of(in, callee.type->object) : NULL;
    AfType to = function ? dtype_asked_for(in, function, args) : AF_VOID;
    bool has_lists = false;
    for (uint32_t i = 0; is_numpy && i < args.n; i++) {
        AfValue array = af_array_of_items(in, args.at[i], to);
        has_lists |= array.type != args.at[i].type;
        args.at[i] = array;
    }
    return has_lists;
}

/* With arguments whose number is known only as it runs, a function that takes just so many checks it. */
static bool call_with_star(AfInfer *in, const AfValue *x, AfValue *result)
{
    PyObject *function = x[0].type->object ? in->request->unwrap(x[0].type->object) : NULL;
    const PyCodeObject *code = function ? (PyCodeObject *)PyFunction_GET_CODE(function) : NULL;
    if (code && !(code->co_flags & CO_VARARGS) && !PyFunction_GET_DEFAULTS(function) && af_is_none(x[2])) {
        af_check(in, af_op2k(&in->b, AF_EQ, af_length(in, x[1]), code->co_argcount), AF_TYPE_ERROR,
                 "a call with too many or too few arguments");
        *result = af_call(in, x[0], af_unpack(in, x[1], code->co_argcount), x[2]);
        return true;
    }
    if (x[0].type->object == (PyObject *)&PyZip_Type && !af_is_drained_at_once(in))
        af_decline(in, "a lazy zip() of a number of rows that is known only at run time");
    AfArguments args = {1, x[2].type->nitems / 2, (AfValue[]){x[1]}, af_items(in, x[2])};
    return x[0].type->object &&
           enter_stand_in(in, af_own(in->cx, Py_BuildValue("(sO)", "*", x[0].type->object)), args, result);
}

bool af_call_again(AfInfer *in, const AfValue *x, AfValue *result)
{
    if (af_is_object(x[2]))
        return false;
    if (af_is_object(x[1]))
        return call_with_star(in, x, result);
    AfArguments args = {x[1].type->nitems, x[2].type->nitems / 2, af_items(in, x[1]), af_items(in, x[2])};
    *result = (AfValue){0};
    PyObject *callable = x[0].type->object;
    if (af_fall_back_on_overload(in, x[0], args) || (callable && af_call_on_heap(in, callable, args, result)))
        return true;
    if (!has_lists_for_numpy(in, x[0], args))
        return false;
    if (!af_fall_back_on_overload(in, x[0], args))
        *result = af_call_value(in, x[0], args);
    return true;
}
