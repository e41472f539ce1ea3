/* foreign.c - direct calls of C functions through ctypes, and draws from the caller's random streams. */
#include "infer/objects.h"

#include <dlfcn.h>

static AfNode *address(AfInfer *in, const void *pointer)
{
    return af_integer(in->b.module, AF_PTR, (int64_t)pointer);
}

static PyObject *attribute(AfInfer *in, PyObject *object, const char *name)
{
    return af_own(in->cx, PyObject_GetAttrString(object, name));
}

/* --- ctypes --- */

static AfType c_type(AfInfer *in, PyObject *class)
{
    static const char codes[] = "?bhilqBHILQfd";
    static const AfType types[] = {AF_BOOL, AF_I8,  AF_I16, AF_I32, AF_I64, AF_I64, AF_U8,
                                   AF_U16,  AF_U32, AF_U64, AF_U64, AF_F32, AF_F64};
    if (class == Py_None)
        return AF_VOID;
    bool is_simple =
        PyType_Check(class) && !strcmp(((PyTypeObject *)class)->tp_base->tp_name, "_ctypes._SimpleCData");
    const char *code = is_simple ? strchr(codes, *PyUnicode_AsUTF8(attribute(in, class, "_type_"))) : NULL;
    if (!code)
        af_decline(in, "a C function that takes or gives what is not a number");
    return types[code - codes];
}

static PyObject *guarded_attribute(AfInfer *in, PyObject *function, const char *name)
{
    AfBinding binding = {AF_BIND_SETTING, function, .name = af_own(in->cx, PyUnicode_InternFromString(name))};
    af_bound_value(in, binding);
    return af_read_binding(&binding);
}

/* An integer is cut to its type, and then passed in a whole register. */
static AfNode *c_argument(AfInfer *in, AfValue v, AfType type)
{
    AfBuilder *b = &in->b;
    if (af_is_float(type))
        return af_cast(b, af_as_double(in, v), type);
    return af_cast(b, type == AF_BOOL ? af_truth(in, v) : af_cast(b, af_as_index(in, v), type), AF_I64);
}

bool af_is_c_function(PyTypeObject *class)
{
    while (class && strcmp(class->tp_name, "_ctypes.CFuncPtr") != 0)
        class = class->tp_base;
    return class;
}

AfValue af_call_c_function(AfInfer *in, AfValue callee, AfArguments args)
{
    enum { PLAIN_C = 1, MOST_ARGUMENTS = 24 };
    AfBuilder *b = &in->b;
    PyObject *function = af_known_object(in, callee);
    if (!function || args.nkeywords || args.n > MOST_ARGUMENTS ||
        PyLong_AsLong(attribute(in, function, "_flags_")) != PLAIN_C)
        af_decline(in, "this call of a C function");
    /* A pointer that was made from a Python function holds on to a thunk. */
    PyObject *types = guarded_attribute(in, function, "argtypes"),
             *held = attribute(in, function, "_objects");
    PyObject *first = PyDict_Check(held) ? PyDict_GetItemString(held, "0") : NULL;
    if ((first && strstr(Py_TYPE(first)->tp_name, "Thunk")) ||
        guarded_attribute(in, function, "errcheck") != Py_None ||
        !(PyTuple_Check(types) || PyList_Check(types)) || Py_SIZE(types) != args.n)
        af_decline(in, "a C function without argtypes, or with Python behind it");

    Py_buffer view;
    if (PyObject_GetBuffer(function, &view, PyBUF_SIMPLE) < 0)
        af_own(in->cx, NULL);
    AfNode *operands[2 + MOST_ARGUMENTS] = {af_integer(b->module, AF_REF, 0),
                                            address(in, *(void **)view.buf)};
    PyBuffer_Release(&view);
    AfType result_type = c_type(in, guarded_attribute(in, function, "restype"));
    for (uint32_t i = 0; i < args.n; i++)
        operands[2 + i] = c_argument(in, args.at[i], c_type(in, PySequence_Fast_ITEMS(types)[i]));
    af_write_back(in); /* for a callback that it may have */
    in->noise = in->plan->held.n ? AF_QUIET : AF_INERT;
    af_will_write(in, operands[0]);
    AfNode *result =
        af_emit(b, AF_BLOCKING, result_type == AF_BOOL ? AF_U8 : result_type, 2 + args.n, operands);
    if (result_type == AF_VOID)
        return af_none(in);
    if (result_type == AF_U64)
        return af_object_value(in, af_wide_type(&in->plan->types, 64, true), result);
    AfForm form = result_type == AF_BOOL     ? AF_FORM_BOOL
                  : af_is_float(result_type) ? AF_FORM_FLOAT
                                             : AF_FORM_INT;
    return af_scalar(in, form, af_cast(b, result, af_form_type(form)));
}

/* --- Random numbers --- */

typedef struct {
    AfInfer *in;
    AfNode *object;
    int64_t offset; /* of its state */
    bool is_legacy;
} Stream;

static AfNode *draw(Stream s, const void *function, AfType type, uint32_t n, AfNode *const args[])
{
    AfNode *operands[8] = {s.object, address(s.in, function), af_address_in(s.in, s.object, s.offset)};
    for (uint32_t i = 0; i < n; i++)
        operands[3 + i] = args[i];
    af_will_write(s.in, operands[0]);
    return af_emit(&s.in->b, AF_FOREIGN, type, 3 + n, operands);
}

static AfValue draw_from_python(AfInfer *in, const char *name, AfArguments args)
{
    AfBuilder *b = &in->b;
    Stream s = {in, args.at[0].leaves[0], sizeof(PyObject), false};
    if (!strcmp(name, "random") && args.n == 1)
        return af_scalar(in, AF_FORM_FLOAT, draw(s, (void *)af_twister_double, AF_F64, 0, NULL));
    if (strcmp(name, "getrandbits") != 0 || args.n != 2 || !af_may_guess(in))
        return (AfValue){0};
    AfNode *bits = af_as_index(in, args.at[1]);
    af_check(in, af_op2k(b, AF_LT, af_cast(b, bits, AF_U64), 64), AF_EXIT_GUESS, "more than 63 random bits");
    return af_int(in, af_op1(b, AF_NATURAL, draw(s, (void *)af_twister_bits, AF_I64, 1, &bits)));
}

/* NumPy's module exports its distributions for the sake of cffi. */
static void *distribution(AfInfer *in, const char *name)
{
    PyObject *module = af_own(in->cx, PyImport_ImportModule("numpy.random._generator"));
    PyObject *file = af_own(in->cx, PyUnicode_EncodeFSDefault(attribute(in, module, "__file__")));
    void *library = dlopen(PyBytes_AS_STRING(file), RTLD_NOW | RTLD_NOLOAD),
         *function = library ? dlsym(library, name) : NULL;
    if (!function)
        af_decline(in, "%s, which NumPy does not export", name);
    return function;
}

/* Both classes hold a copy of their bit generator's table of functions, which one instance shows the place
 * of. In the legacy class, the state of af_legacy_normal follows it. */
static int64_t offset_of_table(AfInfer *in, PyTypeObject *class, bool is_legacy)
{
    PyObject *bits = af_own(
        in->cx, PyObject_CallMethod(af_own(in->cx, PyImport_ImportModule("numpy.random")), "PCG64", "i", 0));
    const char *instance = (char *)af_own(in->cx, PyObject_CallOneArg((PyObject *)class, bits));
    const void *table = PyCapsule_GetPointer(attribute(in, bits, "capsule"), "BitGenerator");
    for (int64_t at = 0; table && at + (int64_t)sizeof(AfBitSource) + 8 <= class->tp_basicsize; at += 8)
        if (!memcmp(instance + at, table, sizeof(AfBitSource)) &&
            (!is_legacy || *(char **)(instance + at + sizeof(AfBitSource)) == instance + at))
            return at;
    PyErr_Clear();
    af_decline(in, "a random generator of an unknown layout");
}

static AfNode *parameter(AfInfer *in, AfArguments args, uint32_t i, double otherwise)
{
    return i < args.n ? af_as_double(in, args.at[i]) : af_number(&in->b, AF_F64, otherwise);
}

/* NumPy raises for a negative width, a negative zero included. */
static AfNode *width(AfInfer *in, AfNode *x)
{
    AfBuilder *b = &in->b;
    AfNode *is_positive =
        af_op2(b, AF_LT, af_number(b, AF_F64, 0), af_op2(b, AF_COPYSIGN, af_number(b, AF_F64, 1), x));
    af_check(in, af_op2(b, AF_AND, is_positive, af_op1(b, AF_ISFINITE, x)), AF_VALUE_ERROR,
             "a width that is negative");
    return x;
}

static AfValue draw_integer(Stream s, AfArguments args)
{
    AfInfer *in = s.in;
    AfBuilder *b = &in->b;
    AfNode *low = args.n == 3 ? af_as_index(in, args.at[1]) : af_i64(b, 0),
           *high = af_as_index(in, args.at[args.n - 1]);
    af_check(in, af_op2(b, AF_LT, low, high), AF_VALUE_ERROR, "an empty range");
    AfNode *out = af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(b, 8))),
           *span = af_op2k(b, AF_SUB, af_op2(b, AF_SUB, high, low), 1);
    draw(s, distribution(in, "random_bounded_uint64_fill"), AF_VOID,
         AF_NODES(low, span, af_i64(b, 1), af_i64(b, s.is_legacy), out));
    AfNode *x = af_emit(b, AF_LOAD, AF_I64, AF_NODES(af_integer(b->module, AF_REF, 0), out));
    return af_scalar(in, s.is_legacy ? AF_FORM_INT : AF_I64, x);
}

static AfValue draw_from_numpy(Stream s, const char *name, AfArguments args)
{
    AfInfer *in = s.in;
    AfBuilder *b = &in->b;
    bool is_uniform = !strcmp(name, "uniform"), is_normal = !strcmp(name, "normal");
    bool is_standard = !strcmp(name, "standard_normal") || !strcmp(name, "randn");
    if (!strcmp(name, s.is_legacy ? "randint" : "integers") && (args.n == 2 || args.n == 3))
        return draw_integer(s, args);
    if (args.n > (is_uniform || is_normal ? 3 : 1) ||
        !(is_uniform || is_normal || is_standard || !strcmp(name, "random") || !strcmp(name, "rand") ||
          !strcmp(name, "random_sample")))
        return (AfValue){0};
    if (!is_uniform && !is_normal) {
        const void *standard = !is_standard  ? distribution(in, "random_standard_uniform")
                               : s.is_legacy ? (void *)af_legacy_normal
                                             : distribution(in, "random_standard_normal");
        return af_scalar(in, AF_FORM_FLOAT, draw(s, standard, AF_F64, 0, NULL));
    }
    AfNode *shift = parameter(in, args, 1, 0), *scale = parameter(in, args, 2, 1);
    scale = width(in, is_uniform ? af_op2(b, AF_SUB, scale, shift) : scale);
    AfNode *x = draw_from_numpy(s, is_uniform ? "random" : "standard_normal", (AfArguments){1, .at = args.at})
                    .leaves[0];
    return af_scalar(in, AF_FORM_FLOAT, af_op2(b, AF_ADD, shift, af_op2(b, AF_MUL, scale, x)));
}

AfValue af_call_random(AfInfer *in, PyObject *callable, AfArguments args)
{
    bool is_compiled =
        Py_IS_TYPE(callable, &PyMethodDescr_Type) || strstr(Py_TYPE(callable)->tp_name, "cython_function");
    if (!is_compiled || !args.n || !af_is_object(args.at[0]) || !args.at[0].type->class)
        return (AfValue){0};
    PyTypeObject *class = args.at[0].type->class;
    PyObject *key = attribute(in, callable, "__name__");
    const char *name = PyUnicode_AsUTF8(key);
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type) &&
        !strcmp(PyDescr_TYPE(callable)->tp_name, "_random.Random"))
        return !args.nkeywords && PyType_IsSubtype(af_class_of(in, args.at[0]), PyDescr_TYPE(callable))
                   ? draw_from_python(in, name, args)
                   : (AfValue){0};

    bool is_legacy = !strcmp(class->tp_name, "numpy.random.mtrand.RandomState");
    if ((!is_legacy && strcmp(class->tp_name, "numpy.random._generator.Generator") != 0) ||
        af_class_of(in, args.at[0]) != class || _PyType_Lookup(class, key) != callable)
        return (AfValue){0};
    bool are_numbers = true;
    for (uint32_t i = 1; i < args.n; i++)
        are_numbers &= af_is_sort(args.at[i], AF_SORT_SCALAR) && !af_is_none(args.at[i]);
    AfValue result = {0};
    if (are_numbers && !args.nkeywords)
        result = draw_from_numpy(
            (Stream){in, args.at[0].leaves[0], offset_of_table(in, class, is_legacy), is_legacy}, name, args);
    /* Its other distributions, and draws of whole arrays, are C loops too. */
    if (!result.type && (are_numbers || af_noise_of(in, args.n - 1, args.at + 1) != AF_LOUD))
        result = af_run_call(in, AF_QUIET, NULL, af_constant(in, callable), args);
    return result;
}
