/* callables.c - finds out what a call of any value runs. */
#include "infer/heap/heap.h"

#include <structmember.h>

AfArguments af_with_self(AfInfer *in, AfValue self, AfArguments args)
{
    AfValue *all = AF_NEW(in->cx, AfValue, args.n + 1);
    all[0] = self;
    for (uint32_t i = 0; i < args.n; i++)
        all[i + 1] = args.at[i];
    return (AfArguments){args.n + 1, args.nkeywords, all, args.keywords};
}

/* A frozen dataclass sets its fields through `object`. */
static bool sets_plainly(AfInfer *in, PyObject *callable, AfArguments args)
{
    return Py_IS_TYPE(callable, &PyWrapperDescr_Type) &&
           ((PyWrapperDescrObject *)callable)->d_wrapped == (void *)PyObject_GenericSetAttr && args.n == 3 &&
           !args.nkeywords && af_is_instance(args.at[0]) && af_text_of(args.at[1]) &&
           af_class_of(in, args.at[0])->tp_base == &PyBaseObject_Type;
}

static AfValue call_constant(AfInfer *in, AfValue callee, AfArguments args)
{
    PyObject *callable = callee.type->object;
    bool is_builtin = PyCFunction_Check(callable) || Py_IS_TYPE(callable, &PyMethodDescr_Type);
    for (uint32_t i = 0; is_builtin && i < args.n; i++)
        args.at[i] = af_make_real(in, args.at[i]);
    if (in->request->as_loaded(callable))
        return af_call_loaded(in, callee, in->request->as_loaded(callable), args);
    const AfFrame *caller = in->path.frame;
    AfValue result = af_call_library(in, callable, args);
    if (result.type || in->path.frame != caller)
        return result;
    if (in->request->standalone
            ? af_call_overload(in, callable, args) || af_call_on_heap(in, callable, args, &result)
            : (result = af_call_random(in, callable, args)).type || af_call_overload(in, callable, args) ||
                  (result = af_call_builtin(in, callable, args)).type)
        return result;
    in->declined = NULL;
    if (PyType_Check(callable) && PyType_HasFeature((PyTypeObject *)callable, Py_TPFLAGS_HEAPTYPE))
        return af_construct(in, (PyTypeObject *)callable, args);
    if (Py_IS_TYPE(callable, &PyWrapperDescr_Type) &&
        ((PyWrapperDescrObject *)callable)->d_wrapped == (void *)PyBaseObject_Type.tp_init && args.n == 1 &&
        !args.nkeywords)
        return af_none(in);
    if (sets_plainly(in, callable, args))
        return af_store_attribute(in, args.at[0], args.at[1].type->object, args.at[2]);
    return af_call_function(in, callee, args, af_none(in));
}

static AfValue part_of_partial(AfInfer *in, AfValue partial, PyTypeObject *class, const char *name, int part)
{
    PyObject *key = af_own(in->cx, PyUnicode_InternFromString(name));
    int64_t offset = ((PyMemberDescrObject *)_PyType_Lookup(class, key))->d_member->offset;
    const AfPyType *expected = af_expected(in, af_attribute_hint(in, class, key), AF_PART_ITEM);
    return af_take(in, af_load_from(in, partial.leaves[0], AF_HANDLE, offset), expected, part);
}

/* Its keywords are guessed to be those of the first partial that the compiler saw. */
static AfValue call_partial(AfInfer *in, AfValue partial, PyTypeObject *class, AfArguments args)
{
    AfValue function = part_of_partial(in, partial, class, "func", 1),
            first = part_of_partial(in, partial, class, "args", 2);
    AfValue dict = part_of_partial(in, partial, class, "keywords", 3);
    AfHint *seen = af_hint_for(in, class, class);
    if (!af_is_sort(first, AF_SORT_TUPLE) || !af_may_guess(in) || function.type->class == class)
        af_decline(in, "a call of this partial");
    PyObject *sample = af_own(
        in->cx, seen->samples.n ? PyObject_GetAttrString(seen->samples.at[0], "keywords") : PyDict_New());
    af_check(in, af_op2k(&in->b, AF_EQ, af_object_size(in, dict), PyDict_GET_SIZE(sample)), AF_EXIT_GUESS,
             "other keywords");
    AfValue keywords = af_compound(in, AF_SORT_KEYWORDS, 2 * args.nkeywords, args.keywords);
    PyObject *name, *value;
    for (Py_ssize_t at = 0; PyDict_Next(sample, &at, &name, &value);) {
        for (size_t k = 0; k < args.nkeywords; k++)
            if (!PyUnicode_Compare(name, args.keywords[2 * k].type->object))
                af_decline(in, "a keyword that a partial has too");
        AfNode *found = af_attempt(in, AF_LOOKUP, AF_HANDLE, af_site(in, AF_EXIT_GUESS, "other keywords"),
                                   AF_NODES(dict.leaves[0], af_constant_handle(in, name), af_i64(&in->b, 0),
                                            af_integer(in->b.module, AF_HANDLE, 0)));
        AfValue pair[] = {af_constant(in, name), af_take(in, found, af_expect_like(in, value), 5 + (int)at)};
        keywords = af_concatenate(in, AF_SORT_KEYWORDS, af_compound(in, AF_SORT_KEYWORDS, 2, pair), keywords);
    }
    return af_call(in, function,
                   af_concatenate(in, AF_SORT_TUPLE, first, af_compound(in, AF_SORT_TUPLE, args.n, args.at)),
                   keywords);
}

static void insist(AfInfer *in, AfNode *object, int64_t offset, const void *expected)
{
    af_guard_operand(in, af_is_this(in, af_load_from(in, object, AF_PTR, offset), expected), object);
}

static AfValue call_object(AfInfer *in, AfValue callee, AfArguments args)
{
    PyTypeObject *class = af_class_of(in, callee);
    AfNode *object = callee.leaves[0];
    if (in->request->standalone && class == &PyFunction_Type)
        return af_call_function(in, callee, args, af_none(in));
    if (PyType_HasFeature(class, Py_TPFLAGS_IMMUTABLETYPE) && !strcmp(class->tp_name, "functools.partial"))
        return call_partial(in, callee, class, args);
    if (af_is_c_function(class))
        return af_call_c_function(in, callee, args);
    if (class != &PyFunction_Type && class != &PyMethod_Type && class != &PyCFunction_Type &&
        class != &PyCMethod_Type)
        return af_call_special(in, class, "__call__", af_with_self(in, callee, args));

    const AfPyType *seen = af_seen_type(in, in->path.frame->next, AF_SEEN_OPERAND);
    const AfPyType *type = seen && !callee.type->class ? seen : af_blend(in, callee.type, seen);
    if (!type->runs || type->class != class)
        af_decline(in, "a call of a function that varies");
    if (class == &PyFunction_Type) {
        insist(in, object, offsetof(PyFunctionObject, func_code), type->runs);
        insist(in, object, offsetof(PyFunctionObject, func_globals), type->globals);
        return af_call_function(in, af_object_value(in, type, object), args, af_none(in));
    }
    bool is_builtin = class != &PyMethod_Type;
    if (is_builtin)
        insist(in, object, offsetof(PyCFunctionObject, m_ml), ((PyMethodDescrObject *)type->runs)->d_method);
    else
        insist(in, object, offsetof(PyMethodObject, im_func), type->runs);
    AfNode *self =
        af_field(in, object, AF_HANDLE,
                 is_builtin ? offsetof(PyCFunctionObject, m_self) : offsetof(PyMethodObject, im_self));
    return af_call_value(in, af_constant(in, type->runs),
                         af_with_self(in, af_take(in, self, type->inner, 0), args));
}

AfValue af_call_value(AfInfer *in, AfValue callee, AfArguments args)
{
    AfValue *parts = af_items(in, callee);
    switch (callee.type->sort) {
    case AF_SORT_CONSTANT: return call_constant(in, callee, args);
    case AF_SORT_OBJECT: return call_object(in, callee, args);
    case AF_SORT_METHOD:
        if (af_text_of(parts[1]))
            return af_call_method(in, parts[0], af_text_of(parts[1]), args);
        return call_constant(in, parts[1], af_with_self(in, parts[0], args));
    default: af_raises(in, AF_TYPE_ERROR, "a call of what cannot be called");
    }
}

AfValue af_call(AfInfer *in, AfValue callee, AfValue args, AfValue kwargs)
{
    if (af_is_object(args) || af_is_object(kwargs))
        af_decline(in, "a call with arguments that are known only as it runs");
    return af_call_value(
        in, callee,
        (AfArguments){args.type->nitems, kwargs.type->nitems / 2, af_items(in, args), af_items(in, kwargs)});
}
