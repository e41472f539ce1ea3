/* overloads.c - functions whose native form is written in Python, by `anfora.overload`.
 *
 * An overload is inlined like any function, but its frames never reach the interpreter: each exit inside it
 * goes back to the user's call, and runs the original. So it may write to what the user can see only once
 * nothing can fail any more. One that breaks this rule, or needs Python, is *refused*, and the next pass
 * calls the original. */
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

const AfFrame *af_user_frame(const AfInfer *in)
{
    const AfFrame *frame = in->path.frame;
    while (frame->scope->overload || frame->scope->is_hidden)
        frame = frame->caller;
    return frame;
}

bool af_is_in_prelude(PyObject *function)
{
    PyObject *module = PyDict_GetItemString(PyFunction_GET_GLOBALS(function), "__name__");
    return module && PyUnicode_Check(module) && PyUnicode_IS_ASCII(module) &&
           !strncmp(PyUnicode_DATA(module), "anfora.prelude", 14);
}

bool af_is_users(PyObject *function)
{
    const char *file = PyUnicode_AsUTF8(((PyCodeObject *)PyFunction_GET_CODE(function))->co_filename);
    PyErr_Clear();
    return !af_is_in_prelude(function) &&
           (!file ||
            (strcmp(file, "<string>") != 0 && (!strstr(file, "/lib/python3") || strstr(file, "-packages/"))));
}

PyObject *af_overload_of(AfInfer *in, PyObject *callable)
{
    PyObject *entry = PyDict_GetItem(in->request->overloads, af_own(in->cx, PyLong_FromVoidPtr(callable)));
    return entry ? PyTuple_GET_ITEM(entry, 1) : NULL;
}

PyObject *af_class_member(AfInfer *in, PyTypeObject *class, const char *name)
{
    return _PyType_Lookup(class, af_own(in->cx, PyUnicode_InternFromString(name)));
}

/* A list that is used twice would have to be made. Returns no value for an object that the prelude would
 * mistake for an array. */
static AfValue as_argument(AfInfer *in, AfValue v, bool takes_objects)
{
    v = af_known_text(in, v);
    if (af_is_instance(v) && !takes_objects)
        return (AfValue){0};
    if (!af_is_sequence(v) || (takes_objects && !v.type->has_state))
        return v;
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        if (!(items[i] = as_argument(in, items[i], takes_objects)).type)
            return items[i];
    return af_compound(in, AF_SORT_TUPLE, v.type->nitems, items);
}

static AfValue *as_arguments(AfInfer *in, uint32_t n, const AfValue *values, bool takes_objects)
{
    AfValue *all = AF_NEW(in->cx, AfValue, n);
    for (uint32_t i = 0; i < n; i++)
        if (!(all[i] = as_argument(in, values[i], takes_objects)).type)
            return NULL;
    return all;
}

bool af_call_overload(AfInfer *in, PyObject *callable, AfArguments args)
{
    PyObject *function = af_overload_of(in, callable);
    if (!function && Py_IS_TYPE(callable, &PyUFunc_Type)) {
        function = af_overload_of(in, af_class_member(in, &PyUFunc_Type, "__call__"));
        args = af_with_self(in, af_constant(in, callable), args);
    }
    if (!function)
        return false;
    bool takes_objects = !af_is_in_prelude(function);
    /* An overload may call what it stands for, to have that done in the usual way. */
    for (const AfScope *scope = in->path.frame->scope; takes_objects && scope; scope = scope->caller)
        if (scope->function == function)
            return false;
    args.at = as_arguments(in, args.n, args.at, takes_objects);
    args.keywords = as_arguments(in, 2 * args.nkeywords, args.keywords, takes_objects);
    return args.at && args.keywords && af_enter_overload(in, function, args);
}

bool af_fall_back_on_overload(AfInfer *in, AfValue callee, AfArguments args)
{
    if (!af_is_sort(callee, AF_SORT_METHOD))
        return callee.type->object && af_call_overload(in, callee.type->object, args);
    AfValue *parts = af_items(in, callee);
    PyTypeObject *class = af_class_of_type(parts[0].type);
    PyObject *method = parts[1].type->object;
    if (af_text_of(parts[1]))
        method = class ? _PyType_Lookup(class, method) : NULL;
    return method && af_call_overload(in, method, af_with_self(in, parts[0], args));
}

void af_refuse_overload(AfInfer *in, const char *why)
{
    AfScope *overload = in->path.frame->scope->overload;
    overload->refusal = af_format(in->cx, "%s", why);
    in->unsettled = true;
}

static const AfPyType *made_public(AfInfer *in, const AfPyType *type)
{
    AfPyType public = *type;
    const AfPyType **items = AF_NEW(in->cx, const AfPyType *, type->nitems);
    for (uint32_t i = 0; i < type->nitems; i++)
        items[i] = made_public(in, type->items[i]);
    public.items = items;
    public.is_private = false;
    return af_intern(&in->plan->types, public);
}

AfValue af_publish(AfInfer *in, AfValue result)
{
    return (AfValue){made_public(in, result.type), result.leaves};
}

/* (function, arguments) */
AfValue af_call_quietly(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfArguments given = {args[1].type->nitems, .at = af_items(in, args[1])};
    AfValue result = af_call_function(in, args[0], given, af_none(in));
    in->path.frame->scope->is_quiet = true;
    return result;
}

/* --- Evaluation at compile time --- */

static PyObject *known_number(AfInfer *in, AfValue v)
{
    AfForm form = af_form(in, v);
    if (form == AF_FORM_NONE)
        return Py_None;
    AfNode *n = af_number_in(in, v);
    if (af_is_float(n->type) && n->kind == AF_CONST)
        return af_own(in->cx, PyFloat_FromDouble(n->real));
    if (af_is_complex(n->type))
        af_decline(in, "a complex number where a constant is expected");
    int64_t k = af_known(in, n, "a number");
    if (n->type == AF_F64)
        return af_own(in->cx, PyFloat_FromDouble((AfNumber){.i64 = k}.f64[0]));
    return af_own(in->cx, n->type == AF_BOOL ? PyBool_FromLong(k) : PyLong_FromLongLong(k));
}

static PyObject *known_value(AfInfer *in, AfValue v)
{
    v = af_known_text(in, v);
    if (v.type->object)
        return v.type->object;
    if (!af_is_sequence(v))
        return known_number(in, v);
    PyObject *tuple = af_own(in->cx, PyTuple_New(v.type->nitems));
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(known_value(in, items[i])));
    return tuple;
}

/* (function, arguments). If that raises, the original is called, and may raise for itself. */
AfValue af_call_now(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    PyObject *function = known_value(in, args[0]);
    PyObject *result = PyObject_Call(function, known_value(in, args[1]), NULL);
    if (!result && PyErr_ExceptionMatches(PyExc_NotImplementedError)) {
        PyErr_Clear();
        af_decline(in, "a call with these arguments");
    }
    if (!result)
        in->failure = AF_EXIT_RAISES;
    if (!result && in->request->standalone)
        in->raise =
            af_new_raise(in, PyErr_Occurred(), "arguments that NumPy does not take", af_user_frame(in)->next);
    return af_literal(in, af_own(in->cx, result));
}

AfValue af_gives_warnings(AfInfer *in, int Py_UNUSED(datum), const AfValue *Py_UNUSED(args))
{
    return af_scalar(in, AF_FORM_BOOL, af_bool(&in->b, !in->request->standalone));
}

AfValue af_is_known(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    return af_scalar(in, AF_FORM_BOOL, af_bool(&in->b, af_number_in(in, args[0])->kind == AF_CONST));
}

/* (condition). If it ever fails, the next version has no exit here. */
AfValue af_guess(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    bool guesses = af_may_guess(in);
    if (guesses)
        af_check(in, af_truth(in, args[0]), AF_EXIT_GUESS, "a call with these values");
    return af_scalar(in, AF_FORM_BOOL, af_bool(&in->b, guesses));
}
