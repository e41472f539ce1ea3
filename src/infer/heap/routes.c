/* routes.c - finds a form that needs no Python for each operation that CPython would have carried out.
 *
 * In this order, it is a rule of this folder, a service of the runtime, or a *stand-in*: a function of
 * anfora.prelude.standalone, which is inlined like the user's own. What has none of them is refused. */
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

static AfObjectKind kind_of(AfValue v)
{
    PyTypeObject *class = af_class_of_type(v.type);
    return class && (!v.type->object || class == &PyUnicode_Type) ? af_kind_of_class(class) : AF_IS_OPAQUE;
}

/* The class under whose name operations.def lists the methods of a value. */
static const char *home_of(AfValue v)
{
    AfObjectKind kind = kind_of(v);
    return kind == AF_IS_TUPLE    ? "tuple"
           : kind == AF_IS_DICT   ? "dict"
           : kind == AF_IS_OPAQUE ? ""
                                  : af_class_of_type(v.type)->tp_name;
}

static bool gives(AfValue *result, AfValue v)
{
    *result = v;
    return v.type;
}

static bool has_anything(AfInfer *in, uint32_t n, const AfValue *x)
{
    for (uint32_t i = 0; i < n; i++)
        if (af_is_anything(x[i].type) || has_anything(in, x[i].type->nitems, af_items(in, x[i])))
            return true;
    return false;
}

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

static bool enter_named(AfInfer *in, const char *name, AfArguments args, AfValue *result)
{
    return enter_stand_in(in, af_own(in->cx, PyUnicode_FromString(name)), args, result);
}

/* --- Calls --- */

static bool call_method(AfInfer *in, const char *home, const char *name, AfArguments args, AfValue *result)
{
    if (!args.n || (af_is_object(args.at[0]) && !args.at[0].type->class))
        return false;
    bool adds = !strcmp(name, strcmp(home, "set") ? "append" : "add");
    if (adds && args.n == 2 && !args.nkeywords && !strcmp(home, home_of(args.at[0]))) {
        af_add_item(in, af_as_object(in, args.at[0]), args.at[1]);
        return gives(result, af_none(in));
    }
    if (!strcmp(home, "_random.Random") && !strcmp(name, "random") && kind_of(args.at[0]) == AF_IS_INSTANCE)
        return args.n + args.nkeywords == 1 && gives(result, af_draw_on_heap(in, args.at[0]));
    bool is_self = !strcmp(home, home_of(args.at[0])) || kind_of(args.at[0]) == AF_IS_INSTANCE;
    return is_self && gives(result, af_call_service(in, home, name, args));
}

static bool call_service(AfInfer *in, PyObject *callable, AfArguments args, AfValue *result)
{
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
        return call_method(in, PyDescr_TYPE(callable)->tp_name, PyUnicode_AsUTF8(PyDescr_NAME(callable)),
                           args, result);
    const char *name = af_name_of(in, callable), *home = NULL;
    if (PyFunction_Check(callable) &&
        PyFunction_GET_GLOBALS(callable) == PyModule_GetDict(af_stand_ins(in->cx, "primitives"))) {
        if (!gives(result, af_call_primitive(in, name, args)))
            af_decline(in, "%s", in->obstacle ? in->obstacle : "a call with these arguments");
        return true;
    }
    if (PyType_Check(callable) && !strchr(((PyTypeObject *)callable)->tp_name, '.') &&
        PyType_HasFeature((PyTypeObject *)callable, Py_TPFLAGS_IMMUTABLETYPE))
        home = "builtins";
    else if (PyCFunction_Check(callable) && af_self_of(callable) && PyModule_Check(af_self_of(callable)))
        home = PyModule_GetName(af_self_of(callable));
    return home && name && gives(result, af_call_service(in, home, name, args));
}

bool af_call_on_heap(AfInfer *in, PyObject *callable, AfArguments args, AfValue *result)
{
    in->obstacle = NULL;
    if (!PyFunction_Check(callable) && has_anything(in, args.n, args.at))
        af_decline(in, "a call of %s", af_describe(in, af_constant(in, callable)));
    if (PyExceptionClass_Check(callable)) {
        *result = af_new_exception(in, (PyTypeObject *)callable, args);
        return true;
    }
    if ((callable == (PyObject *)&PyMap_Type || callable == (PyObject *)&PyFilter_Type) &&
        !af_is_drained_at_once(in))
        af_decline(in, "a lazy %s()", ((PyTypeObject *)callable)->tp_name);
    if (Py_IS_TYPE(callable, &PyWrapperDescr_Type) &&
        PyExceptionClass_Check((PyObject *)PyDescr_TYPE(callable)) &&
        !PyUnicode_CompareWithASCIIString(PyDescr_NAME(callable), "__init__") && args.n && !args.nkeywords) {
        af_set_arguments(in, args);
        return gives(result, af_none(in));
    }
    if (call_service(in, callable, args, result) || enter_stand_in(in, callable, args, result))
        return true;
    if (in->obstacle)
        af_decline(in, "%s", in->obstacle);
    return false;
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
    bool is_converted = function && strstr(function, "array") && args.n + args.nkeywords > 1,
         has_lists = false;
    for (uint32_t i = 0; is_numpy && i < args.n; i++) {
        AfValue array = af_array_of_items(in, args.at[i], is_converted);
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
        af_check(in, af_op2k(&in->b, AF_EQ, af_length(in, x[1]), code->co_argcount), AF_EXIT_RAISES,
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

static bool call_again(AfInfer *in, const AfValue *x, AfValue *result)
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

/* --- What is done differently from the start --- */

static AfValue build_keyed(AfInfer *in, const AfNode *n, const AfValue *x)
{
    bool is_dict = n->prim == AF_PY_DICT;
    AfValue made = af_new_on_heap(
        in, af_certain_type(in, is_dict ? &PyDict_Type : &PySet_Type, af_hint_here(in, 0)), 0, NULL);
    for (uint32_t i = 0; i < n->nin; i += 1 + is_dict)
        is_dict ? af_store_item(in, made, x[i], x[i + 1]) : af_add_item(in, made, x[i]);
    return made;
}

/* Lists that become objects at one place would share a hint, so each display brings its own. */
static AfValue with_hint(AfInfer *in, AfValue list)
{
    AfPyType type = *list.type;
    type.hint = af_hint_here(in, 0);
    return (AfValue){af_intern(&in->plan->types, type), list.leaves};
}

/* (level, names, module) */
static AfValue import(AfInfer *in, const AfNode *n)
{
    PyObject *globals = PyFunction_GET_GLOBALS(in->path.frame->scope->function);
    return af_constant(
        in, af_own(in->cx, PyImport_ImportModuleLevelObject(n->in[2]->object, globals, NULL, n->in[1]->object,
                                                            (int)PyLong_AsLong(n->in[0]->object))));
}

static AfValue apply(AfInfer *in, const AfNode *n, AfValue *x)
{
    AfObjectKind kind = n->nin && x[0].type && af_is_object(x[0]) ? kind_of(x[0]) : AF_IS_OPAQUE;
    switch (n->prim) {
    case AF_PY_LIST: return with_hint(in, af_compound(in, AF_SORT_LIST, n->nin, x));
    case AF_PY_SET:
    case AF_PY_DICT: return build_keyed(in, n, x);
    case AF_PY_EXTEND:
        if (af_is_sequence(x[0]) && af_is_sequence(x[1]))
            return with_hint(in, af_concatenate(in, AF_SORT_LIST, x[0], x[1])); /* fall through */
    case AF_PY_SET_UPDATE:
    case AF_PY_DICT_UPDATE: af_decline(in, "the items of %s", af_describe(in, x[1]));
    case AF_PY_APPEND:
        if (af_is_sequence(x[0]))
            return with_hint(in,
                             af_concatenate(in, AF_SORT_LIST, x[0], af_compound(in, AF_SORT_LIST, 1, x + 1)));
        /* fall through */
    case AF_PY_SET_ADD: af_add_item(in, x[0], x[1]); return x[0];
    case AF_PY_DICT_ADD: af_store_item(in, x[0], x[1], x[2]); return x[0];
    case AF_PY_GETITEM:
        return x[0].type->class == &PyDict_Type ? af_look_up_item(in, x[0], x[1], NULL) : (AfValue){0};
    case AF_PY_SETITEM:
        if (kind != AF_IS_LIST && kind != AF_IS_DICT)
            return (AfValue){0};
        (kind == AF_IS_LIST ? af_store_in_list : af_store_item)(in, x[0], x[1], x[2]);
        return af_none(in);
    case AF_PY_IN:
        kind = af_is_object(x[1]) ? kind_of(x[1]) : AF_IS_OPAQUE;
        return kind == AF_IS_DICT || kind == AF_IS_SET ? af_has_item(in, x[1], x[0]) : (AfValue){0};
    case AF_PY_ITER:
        if (kind == AF_IS_DICT || kind == AF_IS_VIEW ||
            (kind == AF_IS_LIST && x[0].type->class != &PyList_Type))
            x[0] = af_call_service(in, "own", "walk", AF_ARGUMENTS(x[0]));
        else if (af_is_object(x[0]) && !af_is_indexed(in, af_class_of(in, x[0])))
            af_decline(in, "a loop over %s", af_describe(in, x[0]));
        return (AfValue){0};
    case AF_PY_IMPORT: return import(in, n);
    case AF_PY_IMPORT_FROM:
    case AF_PY_SPECIAL: return af_attribute(in, x[0], x[1]);
    case AF_PY_HANDLE:
    case AF_PY_HANDLED:
    case AF_PY_CATCHES: return af_use_exception(in, n->prim, x);
    default:
        return n->prim >= AF_PY_GLOBAL && n->prim <= AF_PY_CLOSURE && n->nin ? af_use_name_on_heap(in, n, x)
                                                                             : (AfValue){0};
    }
}

bool af_apply_on_heap(AfInfer *in, const AfNode *n, AfValue *x, AfValue *result)
{
    return gives(result, apply(in, n, x));
}

/* --- After a rule has declined --- */

static bool call_dunder(AfInfer *in, const char *name, AfArguments args, AfValue *result)
{
    return gives(result, af_call_service(in, home_of(args.at[0]), name, args));
}

static AfArguments with_bounds(AfInfer *in, const AfNode *n, const AfValue *x)
{
    AfValue *all = AF_NEW(in->cx, AfValue, 5);
    all[0] = x[0];
    memcpy(all + 1, af_items(in, x[1]), 3 * sizeof *all);
    all[4] = x[n->nin - 1];
    return (AfArguments){n->nin + 2, .at = all};
}

static AfValue attribute_of_constant(AfInfer *in, AfValue self, PyObject *name)
{
    PyObject *object = self.type->object, *member = _PyType_Lookup(Py_TYPE(object), name);
    if (member && Py_IS_TYPE(member, &PyMethodDescr_Type))
        return af_compound(in, AF_SORT_METHOD, AF_VALUES(self, af_constant(in, member)));
    PyObject *found = af_own(
        in->cx, PyObject_CallFunctionObjArgs(af_stand_ins(in->cx, "fixed_attribute"), object, name, NULL));
    return found == Py_NotImplemented ? (AfValue){0} : af_freeze(in, found);
}

/* CPython has one object for each small int. */
static bool is_small_int(AfValue v)
{
    return v.type->forms == 1u << AF_FORM_INT && v.leaves[0]->kind == AF_CONST &&
           v.leaves[0]->integer >= -5 && v.leaves[0]->integer <= 256;
}

static bool is_comparable(AfValue v)
{
    return !af_is_sort(v, AF_SORT_ARRAY) && (!af_is_object(v) || v.type->class);
}

static bool use_service(AfInfer *in, const AfNode *n, AfValue *x, AfValue *result)
{
    AfArguments args = {n->nin, .at = x};
    bool is_slice = n->nin > 1 && af_is_sort(x[1], AF_SORT_SLICE);
    switch (n->prim) {
    case AF_PY_CALL: return call_again(in, x, result);
    case AF_PY_ADD: return kind_of(x[0]) == kind_of(x[1]) && call_dunder(in, "__add__", args, result);
    case AF_PY_MOD:
    case AF_PY_IMOD: return call_dunder(in, "__mod__", args, result);
    case AF_PY_MUL:
        args.at = af_is_sort(x[0], AF_SORT_SCALAR) ? (AfValue[]){x[1], x[0]} : x;
        return args.at[1].type->forms &&
               !(args.at[1].type->forms & ((1u << AF_FORM_BOOL) - 1) & ~(1u << AF_I64)) &&
               call_dunder(in, "__mul__", args, result);
    case AF_PY_IS:
        return x[0].type == x[1].type && (is_small_int(x[0]) || is_small_int(x[1])) &&
               gives(result, af_operate(in, AF_PY_EQ, x[0], x[1]));
    case AF_PY_IN: return call_dunder(in, "__contains__", AF_ARGUMENTS(x[1], x[0]), result);
    case AF_PY_GETITEM: return is_slice && call_dunder(in, "__getslice__", with_bounds(in, n, x), result);
    case AF_PY_DELITEM:
        return call_dunder(in, is_slice ? "__delslice__" : "__delitem__",
                           is_slice ? with_bounds(in, n, x) : args, result);
    case AF_PY_GETATTR:
        return x[0].type->object && gives(result, attribute_of_constant(in, x[0], x[1].type->object));
    case AF_PY_LT ... AF_PY_GE:
        if (!is_comparable(x[0]) || !is_comparable(x[1]))
            return false; /* fall through */
    default: return gives(result, af_call_service(in, "py", af_prims[n->prim].name + strlen("py."), args));
    }
}

/* An array that meets a list makes an array of it. */
static bool meets_array(AfInfer *in, const AfNode *n, AfValue *x, AfValue *result)
{
    bool is_operator = n->prim >= AF_PY_ADD && n->prim <= AF_PY_GE;
    bool is_access =
        (n->prim == AF_PY_GETITEM || n->prim == AF_PY_SETITEM) && af_is_sort(x[0], AF_SORT_ARRAY);
    if (!is_access && !(is_operator && (af_is_sort(x[0], AF_SORT_ARRAY) || af_is_sort(x[1], AF_SORT_ARRAY))))
        return false;
    bool has_lists = false;
    for (uint32_t i = 0; i < n->nin; i++) {
        if (is_access && i == 1 && kind_of(x[i]) != AF_IS_LIST)
            continue;
        AfValue array = af_array_of_items(in, x[i], is_access);
        has_lists |= array.type != x[i].type;
        x[i] = array;
    }
    if (has_lists && n->prim == AF_PY_SETITEM)
        af_set_in_array(in, x[0], x[1], x[2]);
    if (has_lists)
        *result = is_operator                ? af_operate(in, n->prim, x[0], x[1])
                  : n->prim == AF_PY_GETITEM ? af_get_from_array(in, x[0], x[1])
                                             : af_none(in);
    return has_lists;
}

/* Goes on with a result that may be anything, so that the places behind this one are found too. */
static void go_past(AfInfer *in, const char *why)
{
    const AfNode *n = (in->path.frame = af_copy_frame(in, af_user_frame(in)))->next;
    AfNode *site = af_new_site(in, (AfSite){AF_EXIT_DECLINED, .why = why});
    AfNode *result =
        af_attempt(in, AF_PYTHON_OP, AF_HANDLE, site, AF_NODES(af_emit(&in->b, AF_PACK, AF_BUNDLE, 0, NULL)));
    bool is_test = (n->prim >= AF_PY_TRUTH && n->prim <= AF_PY_IN) || n->prim == AF_PY_MORE;
    const AfPyType *shape =
        is_test ? af_scalar_type(&in->plan->types, AF_FORM_BOOL) : af_object_type(in, NULL, NULL);
    af_advance(in, in->path.frame, af_take_from_heap(in, result, shape));
}

static bool is_number_or_array(AfValue v)
{
    return af_is_sort(v, AF_SORT_SCALAR) || af_is_sort(v, AF_SORT_ARRAY) || af_is_sort(v, AF_SORT_WIDE);
}

/* Whether no stand-in knows more than the rule that has declined, whose reason is then the best. */
static bool has_had_last_word(const AfNode *n, const AfValue *x)
{
    switch (n->prim) {
    case AF_PY_ADD ... AF_PY_INVERT: return is_number_or_array(x[0]) && is_number_or_array(x[n->nin - 1]);
    case AF_PY_IN: return kind_of(x[1]) == AF_IS_DICT || kind_of(x[1]) == AF_IS_SET;
    case AF_PY_GETITEM: return is_number_or_array(x[0]) || x[0].type->class == &PyDict_Type;
    case AF_PY_SETITEM: return is_number_or_array(x[0]) || !af_is_sort(x[1], AF_SORT_SLICE);
    default: return is_number_or_array(x[0]) && n->prim != AF_PY_MATCH_CLASS && n->prim != AF_PY_UNPACK_STAR && n->prim != AF_PY_EXTEND;
    }
}

typedef struct {
    AfInfer *in;
    AfValue *x, result;
    bool is_done;
} Attempt;

static void try_routes(void *data)
{
    Attempt *a = data;
    AfInfer *in = a->in;
    const AfNode *n = in->path.frame->next;
    AfValue *x = memcpy(AF_NEW(in->cx, AfValue, n->nin), a->x, n->nin * sizeof *x);
    bool is_operator = n->prim >= AF_PY_ADD && n->prim <= AF_PY_INVERT;
    bool may_take_unions =
        n->prim == AF_PY_IN || n->prim == AF_PY_MOD || (n->prim >= AF_PY_STR && n->prim <= AF_PY_JOIN);
    in->obstacle = NULL;
    a->is_done = (may_take_unions && use_service(in, n, x, &a->result)) || af_split_union(in, n->nin, x) ||
                 meets_array(in, n, x, &a->result) ||
                 (is_operator && af_fall_back_on_ufunc(in, n->prim, x[0], x[n->nin - 1])) ||
                 use_service(in, n, x, &a->result);
    if (!a->is_done && !has_had_last_word(n, x))
        a->is_done = enter_named(in, af_prims[n->prim].name, (AfArguments){n->nin, .at = x}, &a->result);
}

static bool fails_on_none(AfPrim prim)
{
    return (prim >= AF_PY_ADD && prim <= AF_PY_INVERT && prim != AF_PY_EQ && prim != AF_PY_NE) ||
           (prim >= AF_PY_UNPACK && prim <= AF_PY_SETATTR) || prim == AF_PY_ITER;
}

/* A variable is often None, or of another type, on paths that never run. Such a place is an error, and is not
 * refused. Unless Python is sure to raise it too, no handler catches it. */
static void fail_if_mistaken(AfInfer *in, const AfNode *n, const AfValue *x, const char *why)
{
    bool is_attribute = n->prim == AF_PY_GETATTR || n->prim == AF_PY_SETATTR;
    if (fails_on_none(n->prim) && af_is_none(x[0]))
        af_raises(in, is_attribute ? "an attribute of None" : "an operation on None");
    if (strstr(why, "None") || af_is_wrong_alternative(in)) {
        in->failure = AF_EXIT_PYTHON;
        af_decline(in, is_attribute ? "an attribute of an object of another class" : "an operation on these types");
    }
}

AfValue af_fall_back_on_heap(AfInfer *in)
{
    const AfNode *n = in->path.frame->next;
    const char *why = in->declined;
    Attempt a = {in, AF_NEW(in->cx, AfValue, n->nin + 1), .is_done = false};
    for (uint32_t i = 0; i < n->nin && n->prim != AF_PY_TRY; i++)
        a.x[i] = af_operand(in, n, i);
    bool follows = n->prim != AF_PY_TRY && has_anything(in, n->nin, a.x);
    if (!follows && n->nin && n->prim != AF_PY_TRY && !af_try(in->cx, try_routes, &a)) {
        if (in->failure != AF_EXIT_DECLINED || in->split.type)
            af_decline(in, "%s", in->cx->why);
        why = af_format(in->cx, "%s", in->cx->why);
    }
    if (a.is_done)
        return a.result;
    why = follows ? "" : in->declined != why || !in->obstacle ? why : in->obstacle;
    if (!follows && !in->path.frame->scope->overload)
        fail_if_mistaken(in, n, a.x, why);
    if (!in->request->standalone->looks_further || in->path.frame->scope->overload)
        af_decline(in, "%s", why);
    go_past(in, why);
    return (AfValue){0};
}
