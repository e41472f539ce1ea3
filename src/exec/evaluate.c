/* evaluate.c - the last column of python.def. Each handler does what CPython's instruction does, and fails
 * in the same words. Operands are borrowed, and results are new references. */
#include "exec/evaluate.h"

/* An application that is being run. */
typedef struct {
    PyObject *function;
    const AfNode *node;
    PyObject *const *in;
} Site;

static PyObject *in(Site s, uint32_t operand)
{
    return s.in[operand];
}

/* An operand that is a constant int. */
static Py_ssize_t count(Site s, uint32_t operand)
{
    return PyLong_AsSsize_t(s.in[operand]);
}

static PyFunctionObject *function_of(Site s)
{
    return (PyFunctionObject *)s.function;
}

/* These turn the status of a function of the C API into a result. */
static PyObject *unless_failed(int status, PyObject *result)
{
    return status < 0 ? NULL : Py_NewRef(result);
}

static PyObject *done(int status)
{
    return unless_failed(status, Py_None);
}

static PyObject *boolean(int status)
{
    return unless_failed(status, status ? Py_True : Py_False);
}

static bool is_iterable(PyObject *x)
{
    return Py_TYPE(x)->tp_iter || PySequence_Check(x);
}

/* Runs a statement about `x`, for what is rare and changes from one release of CPython to the next. Returns
 * what it binds to `answer`. An exception is cleared of the frame in which it was raised. */
static PyObject *ask_cpython(const char *statement, PyObject *x)
{
    py_auto scope = Py_BuildValue("{s{} sO}", "__builtins__", "x", x);
    py_auto none = scope ? PyRun_String(statement, Py_file_input, scope, scope) : NULL;
    if (none)
        return PyMapping_GetItemString(scope, "answer");
    af_drop_traceback_entry();
    return NULL;
}

/* --- Operators --- */

static PyObject *power(PyObject *x, PyObject *y)
{
    return PyNumber_Power(x, y, Py_None);
}

static PyObject *power_in_place(PyObject *x, PyObject *y)
{
    return PyNumber_InPlacePower(x, y, Py_None);
}

static PyObject *truth(PyObject *x)
{
    return boolean(PyObject_IsTrue(x));
}

static PyObject *negation(PyObject *x)
{
    return boolean(PyObject_Not(x));
}

static PyObject *identical(PyObject *x, PyObject *y)
{
    return boolean(x == y);
}

static PyObject *member(PyObject *item, PyObject *container)
{
    return boolean(PySequence_Contains(container, item));
}

static PyObject *run_setitem(Site s)
{
    return done(PyObject_SetItem(in(s, 0), in(s, 1), in(s, 2)));
}

static PyObject *run_delitem(Site s)
{
    return done(PyObject_DelItem(in(s, 0), in(s, 1)));
}

static PyObject *run_setattr(Site s)
{
    return done(PyObject_SetAttr(in(s, 0), in(s, 1), in(s, 2)));
}

static PyObject *run_delattr(Site s)
{
    return done(PyObject_SetAttr(in(s, 0), in(s, 1), NULL));
}

/* --- Displays --- */

static PyObject *fill_sequence(Site s, PyObject *sequence)
{
    for (uint32_t i = 0; sequence && i < s.node->nin; i++)
        PySequence_Fast_ITEMS(sequence)[i] = Py_NewRef(in(s, i));
    return sequence;
}

static PyObject *run_tuple(Site s)
{
    return fill_sequence(s, PyTuple_New(s.node->nin));
}

static PyObject *run_list(Site s)
{
    return fill_sequence(s, PyList_New(s.node->nin));
}

static PyObject *run_set(Site s)
{
    PyObject *set = PySet_New(NULL);
    for (uint32_t i = 0; set && i < s.node->nin; i++)
        if (PySet_Add(set, in(s, i)) < 0)
            Py_CLEAR(set);
    return set;
}

static PyObject *run_dict(Site s)
{
    PyObject *dict = PyDict_New();
    for (uint32_t i = 0; dict && i < s.node->nin; i += 2)
        if (PyDict_SetItem(dict, in(s, i), in(s, i + 1)) < 0)
            Py_CLEAR(dict);
    return dict;
}

static PyObject *run_slice(Site s)
{
    return PySlice_New(in(s, 0), in(s, 1), in(s, 2));
}

static PyObject *run_join(Site s)
{
    py_auto pieces = run_tuple(s);
    py_auto nothing = pieces ? PyUnicode_New(0, 0) : NULL;
    return nothing ? PyUnicode_Join(nothing, pieces) : NULL;
}

static PyObject *run_append(Site s)
{
    return unless_failed(PyList_Append(in(s, 0), in(s, 1)), in(s, 0));
}

static PyObject *bad_star(const char *expected, PyObject *x)
{
    return PyErr_Format(PyExc_TypeError, "Value after %s, not %.200s", expected, Py_TYPE(x)->tp_name);
}

static PyObject *run_extend(Site s)
{
    if (!is_iterable(in(s, 1)))
        return bad_star("* must be an iterable", in(s, 1));
    return PySequence_InPlaceConcat(in(s, 0), in(s, 1));
}

static PyObject *run_set_add(Site s)
{
    return unless_failed(PySet_Add(in(s, 0), in(s, 1)), in(s, 0));
}

static PyObject *run_set_update(Site s)
{
    py_auto none = PyObject_CallMethod(in(s, 0), "update", "(O)", in(s, 1));
    return none ? Py_NewRef(in(s, 0)) : NULL;
}

static PyObject *run_dict_add(Site s)
{
    return unless_failed(PyDict_SetItem(in(s, 0), in(s, 1), in(s, 2)), in(s, 0));
}

static PyObject *run_dict_update(Site s)
{
    int status = PyDict_Update(in(s, 0), in(s, 1));
    if (status < 0 && caught(PyExc_AttributeError))
        PyErr_Format(PyExc_TypeError, "'%.200s' object is not a mapping", Py_TYPE(in(s, 1))->tp_name);
    return unless_failed(status, in(s, 0));
}

/* --- Unpacking and iteration --- */

static PyObject *iterate_to_unpack(PyObject *x)
{
    if (!is_iterable(x))
        return PyErr_Format(PyExc_TypeError, "cannot unpack non-iterable %.200s object", Py_TYPE(x)->tp_name);
    return PyObject_GetIter(x);
}

/* Returns a list of the next n items, or of as many as there are. */
static PyObject *take(PyObject *iterator, Py_ssize_t n)
{
    PyObject *items = PyList_New(0);
    while (items && PyList_GET_SIZE(items) < n) {
        py_auto item = PyIter_Next(iterator);
        if (!item && !PyErr_Occurred())
            break;
        if (!item || PyList_Append(items, item) < 0)
            Py_CLEAR(items);
    }
    return items;
}

static PyObject *too_few(const char *bound, Py_ssize_t expected, Py_ssize_t got)
{
    return PyErr_Format(PyExc_ValueError, "not enough values to unpack (expected %s%zd, got %zd)", bound,
                        expected, got);
}

static PyObject *too_many(PyObject *x, Py_ssize_t expected)
{
    bool is_counted =
        PY_MINOR_VERSION >= 14 && (PyList_CheckExact(x) || PyTuple_CheckExact(x) || PyDict_CheckExact(x));
    if (is_counted)
        return PyErr_Format(PyExc_ValueError, "too many values to unpack (expected %zd, got %zd)", expected,
                            PyObject_Size(x));
    return PyErr_Format(PyExc_ValueError, "too many values to unpack (expected %zd)", expected);
}

static PyObject *run_unpack(Site s)
{
    Py_ssize_t n = count(s, 1);
    if (PyTuple_CheckExact(in(s, 0)) && PyTuple_GET_SIZE(in(s, 0)) == n)
        return Py_NewRef(in(s, 0));
    py_auto iterator = iterate_to_unpack(in(s, 0));
    py_auto items = iterator ? take(iterator, n + 1) : NULL;
    if (!items)
        return NULL;
    if (PyList_GET_SIZE(items) > n)
        return too_many(in(s, 0), n);
    return PyList_GET_SIZE(items) < n ? too_few("", n, PyList_GET_SIZE(items)) : PyList_AsTuple(items);
}

static PyObject *run_unpack_star(Site s)
{
    Py_ssize_t before = count(s, 1), after = count(s, 2);
    py_auto iterator = iterate_to_unpack(in(s, 0));
    py_auto items = iterator ? take(iterator, before) : NULL;
    if (!items)
        return NULL;
    if (PyList_GET_SIZE(items) < before)
        return too_few("at least ", before + after, PyList_GET_SIZE(items));
    py_auto rest = PySequence_List(iterator);
    if (!rest)
        return NULL;
    Py_ssize_t nrest = PyList_GET_SIZE(rest);
    if (nrest < after)
        return too_few("at least ", before + after, before + nrest);
    if (PyList_Append(items, rest) < 0)
        return NULL;
    for (Py_ssize_t i = nrest - after; i < nrest; i++)
        if (PyList_Append(items, PyList_GET_ITEM(rest, i)) < 0)
            return NULL;
    return PyList_SetSlice(rest, nrest - after, nrest, NULL) < 0 ? NULL : PyList_AsTuple(items);
}

static PyObject *run_pick(Site s)
{
    return Py_NewRef(PyTuple_GET_ITEM(in(s, 0), count(s, 1)));
}

/* No Python code can get hold of the unbound value, so it also serves as the end mark. */
PyObject *af_end_mark(void)
{
    return af_unbound();
}

static PyObject *run_next(Site s)
{
    PyObject *item = PyIter_Next(in(s, 0));
    return item || PyErr_Occurred() ? item : Py_NewRef(af_end_mark());
}

static PyObject *run_more(Site s)
{
    return boolean(in(s, 0) != af_end_mark());
}

/* --- Calls --- */

/* Raises a TypeError that begins with the name of a callee. Takes over the rest of the text. */
static PyObject *bad_call(PyObject *callee, PyObject *complaint)
{
    py_auto rest = complaint;
    if (!rest)
        return NULL;
    py_auto name = PyObject_GetAttrString(callee, "__qualname__");
    if (!name)
        return caught(PyExc_AttributeError) ? PyErr_Format(PyExc_TypeError, "%S %U", callee, rest) : NULL;
    py_auto module = PyObject_GetAttrString(callee, "__module__");
    if (!module && !caught(PyExc_AttributeError))
        return NULL;
    if (!module || module == Py_None ||
        (PyUnicode_Check(module) && !PyUnicode_CompareWithASCIIString(module, "builtins")))
        return PyErr_Format(PyExc_TypeError, "%S() %U", name, rest);
    return PyErr_Format(PyExc_TypeError, "%S.%S() %U", module, name, rest);
}

static PyObject *bad_star_in_call(PyObject *callee, const char *expected, PyObject *x)
{
    if (PY_MINOR_VERSION >= 15)
        return bad_star(expected, x);
    return bad_call(callee,
                    PyUnicode_FromFormat("argument after %s, not %.200s", expected, Py_TYPE(x)->tp_name));
}

static PyObject *run_call(Site s)
{
    return PyObject_Call(in(s, 0), in(s, 1), in(s, 2) == Py_None ? NULL : in(s, 2));
}

static PyObject *run_super(Site s)
{
    if (in(s, 0) != (PyObject *)&PySuper_Type)
        return PyObject_CallNoArgs(in(s, 0));
    if (in(s, 2) == af_unbound())
        return PyErr_Format(PyExc_RuntimeError, "super(): arg[0] deleted");
    return PyObject_Vectorcall(in(s, 0), s.in + 1, 2, NULL);
}

static PyObject *run_spread(Site s)
{
    if (!is_iterable(in(s, 1)))
        return bad_star_in_call(in(s, 0), "* must be an iterable", in(s, 1));
    return PySequence_Tuple(in(s, 1));
}

static PyObject *run_merge(Site s)
{
    PyObject *kwargs = in(s, 1), *name, *value;
    py_auto more = PyDict_New();
    if (!more)
        return NULL;
    if (PyDict_Update(more, in(s, 2)) < 0) {
        if (!caught(PyExc_AttributeError))
            return NULL;
        return bad_star_in_call(in(s, 0), "** must be a mapping", in(s, 2));
    }
    for (Py_ssize_t at = 0; PyDict_Next(more, &at, &name, &value);) {
        int is_repeated = PyDict_Contains(kwargs, name);
        if (is_repeated > 0)
            return bad_call(in(s, 0),
                            PyUnicode_FromFormat("got multiple values for keyword argument '%S'", name));
        if (is_repeated < 0 || PyDict_SetItem(kwargs, name, value) < 0)
            return NULL;
    }
    return Py_NewRef(kwargs);
}

/* --- Names --- */

PyObject *af_unbound(void)
{
    static struct {
        PyObject ob_base;
    } unbound = {PyObject_HEAD_INIT(&PyBaseObject_Type)};
    return &unbound.ob_base;
}

static PyObject *null_if_unbound(PyObject *x)
{
    return x == af_unbound() ? NULL : x;
}

/* The exception carries the name, from which a traceback suggests others. */
static PyObject *name_error(const char *format, PyObject *name)
{
    py_auto text = PyUnicode_FromFormat(format, name);
    py_auto error = text ? PyObject_CallOneArg(PyExc_NameError, text) : NULL;
    if (error && PyObject_SetAttrString(error, "name", name) == 0)
        PyErr_SetObject(PyExc_NameError, error);
    return NULL;
}

static PyObject *undefined(PyObject *name)
{
    return name_error("name '%.200U' is not defined", name);
}

static PyObject *unbound_local(PyObject *name)
{
    return PyErr_Format(PyExc_UnboundLocalError,
                        "cannot access local variable '%U' where it is not associated with a value", name);
}

/* Returns NULL with no exception set if the name is missing. */
static PyObject *look_up(PyObject *namespace, PyObject *name)
{
    if (PyDict_CheckExact(namespace))
        return Py_XNewRef(PyDict_GetItemWithError(namespace, name));
    PyObject *value = PyObject_GetItem(namespace, name);
    if (!value)
        caught(PyExc_KeyError);
    return value;
}

static PyObject *run_lookup(Site s)
{
    PyObject *value = look_up(in(s, 0), in(s, 1));
    return value || PyErr_Occurred() ? value : Py_NewRef(af_unbound());
}

/* A builtin that a statement needs. */
static PyObject *machinery(Site s, const char *name, PyObject *class_of_error)
{
    py_auto key = PyUnicode_FromString(name);
    PyObject *value = key ? look_up(function_of(s)->func_builtins, key) : NULL;
    return value || PyErr_Occurred() ? value : PyErr_Format(class_of_error, "%s not found", name);
}

/* Reading the name in CPython runs the import, and binds the name to its result. */
static PyObject *import_now(PyObject *globals, PyObject *name)
{
    const char *text = PyUnicode_AsUTF8(name);
    PyObject *value = text ? PyRun_String(text, Py_eval_input, globals, globals) : NULL;
    if (!value)
        af_drop_traceback_entry();
    return value;
}

static PyObject *run_global(Site s)
{
    PyObject *value = look_up(function_of(s)->func_globals, in(s, 0));
    if (!value && !PyErr_Occurred())
        value = look_up(function_of(s)->func_builtins, in(s, 0));
    if (value && af_is_lazy_import(value))
        Py_SETREF(value, import_now(function_of(s)->func_globals, in(s, 0)));
    return value || PyErr_Occurred() ? value : undefined(in(s, 0));
}

static PyObject *run_setglobal(Site s)
{
    return done(PyDict_SetItem(function_of(s)->func_globals, in(s, 0), in(s, 1)));
}

static PyObject *run_delglobal(Site s)
{
    int status = PyDict_DelItem(function_of(s)->func_globals, in(s, 0));
    return status < 0 && caught(PyExc_KeyError) ? undefined(in(s, 0)) : done(status);
}

static PyObject *run_free(Site s)
{
    return Py_NewRef(PyTuple_GET_ITEM(function_of(s)->func_closure, count(s, 0)));
}

static PyObject *run_cell(Site s)
{
    return PyCell_New(null_if_unbound(in(s, 0)));
}

static PyObject *run_deref(Site s)
{
    PyObject *value = PyCell_GET(in(s, 0));
    if (value)
        return Py_NewRef(value);
    if (!af_is(s.node->in[0], AF_PY_FREE))
        return unbound_local(in(s, 1));
    return name_error("cannot access free variable '%U' where it is not associated with a value in "
                      "enclosing scope",
                      in(s, 1));
}

static PyObject *run_setcell(Site s)
{
    return done(PyCell_Set(in(s, 0), null_if_unbound(in(s, 1))));
}

static PyObject *run_unbound(Site Py_UNUSED(s))
{
    return Py_NewRef(af_unbound());
}

static PyObject *run_bound(Site s)
{
    return in(s, 0) == af_unbound() ? unbound_local(in(s, 1)) : Py_NewRef(in(s, 0));
}

/* --- Definitions and imports --- */

static PyObject *run_function(Site s)
{
    return PyFunction_New(in(s, 0), function_of(s)->func_globals);
}

static PyObject *run_defaults(Site s)
{
    return unless_failed(PyFunction_SetDefaults(in(s, 0), in(s, 1)), in(s, 0));
}

static PyObject *run_kwdefaults(Site s)
{
    return unless_failed(PyFunction_SetKwDefaults(in(s, 0), in(s, 1)), in(s, 0));
}

static PyObject *run_annotations(Site s)
{
    py_auto dict = PyDict_New();
    PyObject *pairs = in(s, 1);
    int status = dict ? 0 : -1;
    for (Py_ssize_t i = 0; status == 0 && i < PyTuple_GET_SIZE(pairs); i += 2)
        status = PyDict_SetItem(dict, PyTuple_GET_ITEM(pairs, i), PyTuple_GET_ITEM(pairs, i + 1));
    return status < 0 ? NULL : unless_failed(PyFunction_SetAnnotations(in(s, 0), dict), in(s, 0));
}

static PyObject *run_annotate(Site s)
{
    return unless_failed(PyObject_SetAttrString(in(s, 0), "__annotate__", in(s, 1)), in(s, 0));
}

static PyObject *run_closure(Site s)
{
    return unless_failed(PyFunction_SetClosure(in(s, 0), in(s, 1)), in(s, 0));
}

static PyObject *run_build_class(Site s)
{
    return machinery(s, "__build_class__", PyExc_NameError);
}

static PyObject *run_import(Site s)
{
    py_auto import = machinery(s, "__import__", PyExc_ImportError);
    PyObject *args[] = {in(s, 2), function_of(s)->func_globals, Py_None, in(s, 1), in(s, 0)};
    return import ? PyObject_Vectorcall(import, args, AF_COUNT(args), NULL) : NULL;
}

static PyObject *import_missing(PyObject *module, PyObject *name)
{
    py_auto source = PyUnicode_FromFormat("__builtins__['__import__'] = lambda *_: x\n"
                                          "from module import %U as answer",
                                          name);
    const char *statement = source ? PyUnicode_AsUTF8(source) : NULL;
    return statement ? ask_cpython(statement, module) : NULL;
}

static PyObject *run_import_from(Site s)
{
    PyObject *value = PyObject_GetAttr(in(s, 0), in(s, 1));
    return value || !caught(PyExc_AttributeError) ? value : import_missing(in(s, 0), in(s, 1));
}

/* --- Patterns --- */

static PyObject *length(PyObject *x)
{
    Py_ssize_t n = PyObject_Size(x);
    return n < 0 ? NULL : PyLong_FromSsize_t(n);
}

static PyObject *is_sequence(PyObject *x)
{
    return boolean(PyType_HasFeature(Py_TYPE(x), Py_TPFLAGS_SEQUENCE));
}

static PyObject *is_mapping(PyObject *x)
{
    return boolean(PyType_HasFeature(Py_TYPE(x), Py_TPFLAGS_MAPPING));
}

static PyObject *run_match_class(Site s)
{
    return af_match_class(in(s, 0), in(s, 1), in(s, 2), count(s, 3));
}

/* --- Exceptions --- */

static PyObject *run_try(Site s)
{
    PyObject *record = PyTuple_New(s.node->nin - 1);
    for (uint32_t i = 1; record && i < s.node->nin; i++)
        PyTuple_SET_ITEM(record, i - 1, Py_NewRef(in(s, i)));
    return record;
}

static PyObject *run_split_group(Site s)
{
    return af_split_group(in(s, 0), in(s, 1), s.node->loc, function_of(s)->func_globals);
}

/* Where the method is missing, CPython's `with` fails before it calls any. */
static PyObject *run_special(Site s)
{
    PyTypeObject *class = Py_TYPE(in(s, 0));
    py_auto method = Py_XNewRef(_PyType_Lookup(class, in(s, 1)));
    if (!method)
        return ask_cpython("with x: pass", in(s, 0));
    descrgetfunc bind = Py_TYPE(method)->tp_descr_get;
    return bind ? bind(method, in(s, 0), (PyObject *)class) : Py_NewRef(method);
}

static PyObject *run_raise(Site s)
{
    return af_raise(s.node->nin ? in(s, 0) : NULL, s.node->nin > 1 ? in(s, 1) : NULL);
}

static PyObject *not_evaluated(Site s)
{
    return PyErr_Format(PyExc_SystemError, "%s cannot be evaluated", af_prims[s.node->prim].name);
}

PyObject *af_evaluate(PyObject *function, const AfNode *n, PyObject *const operands[])
{
    Site s = {function, n, operands};
    switch (n->prim) {
#define UNARY(f) f(in(s, 0))
#define BINARY(f) f(in(s, 0), in(s, 1))
#define COMPARE(relation) PyObject_RichCompare(in(s, 0), in(s, 1), relation)
#define OWN(f) run_##f(s)
#define CONTROL not_evaluated(s)
#define CASE(prim, result) \
    case prim: \
        return result;
#define PRIM(id, name, operands, effect, run) CASE(AF_##id, run)
#include "ir/python.def"
    default: return not_evaluated(s);
    }
}
