/* classes.c - what stands for a class in an object's header, and what is known of the user's classes. */
#include "infer/heap/heap.h"

PyObject *af_stand_ins(AfContext *cx, const char *name)
{
    return af_own(
        cx, PyObject_GetAttrString(af_own(cx, PyImport_ImportModule("anfora.prelude.standalone")), name));
}

static bool is_named(const PyTypeObject *class, const char *name)
{
    return !strcmp(class->tp_name, name);
}

static bool is_counter(PyTypeObject *class)
{
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "collections");
    return module && (PyObject *)class == PyDict_GetItemString(PyModule_GetDict(module), "Counter");
}

/* The first of its bases that is written in C. */
static PyTypeObject *built_in_base(PyTypeObject *class)
{
    while (PyType_HasFeature(class, Py_TPFLAGS_HEAPTYPE) &&
           !PyType_HasFeature(class, Py_TPFLAGS_IMMUTABLETYPE) && !is_named(class, "_random.Random"))
        class = class->tp_base;
    return class;
}

AfObjectKind af_kind_of_class(PyTypeObject *class)
{
    const struct {
        PyTypeObject *class;
        AfObjectKind kind;
    } exact[] = {
        {&PyUnicode_Type, AF_IS_TEXT},
        {&PyList_Type, AF_IS_LIST},
        {&PyTuple_Type, AF_IS_TUPLE},
        {&PyDict_Type, AF_IS_DICT},
        {&PySet_Type, AF_IS_SET},
        {&PyFrozenSet_Type, AF_IS_SET},
        {&PyCell_Type, AF_IS_CELL},
        {&PyDictKeys_Type, AF_IS_VIEW},
        {&PyDictValues_Type, AF_IS_VIEW},
        {&PyDictItems_Type, AF_IS_VIEW},
        {&PyDictIterKey_Type, AF_IS_CURSOR},
        {&PyDictIterValue_Type, AF_IS_CURSOR},
        {&PyDictIterItem_Type, AF_IS_CURSOR},
        {&PyListIter_Type, AF_IS_CURSOR},
    };
    for (size_t i = 0; i < AF_COUNT(exact); i++)
        if (class == exact[i].class)
            return exact[i].kind;
    if (is_named(class, "collections.deque"))
        return AF_IS_LIST;
    if (is_named(class, "collections.defaultdict") || is_counter(class))
        return AF_IS_DICT;
    if (PyExceptionClass_Check((PyObject *)class))
        return AF_IS_INSTANCE;
    PyTypeObject *base = built_in_base(class);
    if (base == class || class->tp_finalize)
        return AF_IS_OPAQUE;
    if (base == &PyTuple_Type)
        return AF_IS_TUPLE;
    bool is_plain = base == &PyBaseObject_Type || is_named(base, "_random.Random");
    return is_plain && class->tp_new == base->tp_new ? AF_IS_INSTANCE : AF_IS_OPAQUE;
}

/* --- The user's classes --- */

/* The fields that the runtime knows of come first. */
static void describe(AfContext *cx, AfClassInfo *info)
{
    PyObject *name, *fields;
    long long traits;
    info->description = af_own(cx, PyObject_CallOneArg(af_stand_ins(cx, "describe_class"), info->object));
    if (!PyArg_ParseTuple(info->description, "UO!L", &name, &PyTuple_Type, &fields, &traits))
        af_own(cx, NULL);
    info->traits = traits;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(fields); i++)
        AF_PUSH(cx, info->fields, PyTuple_GET_ITEM(fields, i));
}

static uint32_t number_of(AfPlan *plan, PyObject *object)
{
    AF_EACH (info, plan->classes)
        if (info->object == object)
            return 1 + info_index;
    AfClassInfo *info = AF_NEW(&plan->cx, AfClassInfo, 1);
    info->object = object;
    af_hold(&plan->types, object);
    if (PyType_Check(object))
        describe(&plan->cx, info);
    AF_PUSH(&plan->cx, plan->classes, info);
    return plan->classes.n;
}

AfClassInfo *af_class_info(AfPlan *plan, PyObject *object)
{
    uint32_t number = number_of(plan, object);
    return plan->classes.at[number - 1];
}

int64_t af_field_number(const AfClassInfo *info, PyObject *name)
{
    AF_EACH (field, info->fields)
        if (!PyUnicode_Compare(field, name))
            return field_index;
    return -1;
}

/* --- Class words --- */

static uint32_t dtype_code(AfType element)
{
    return AF_DTYPE_CODE(af_types[element].kind, af_types[element].bytes);
}

int64_t af_form_word(AfForm form)
{
    static const AfObjectKind python[] = {AF_IS_BOOL,    AF_IS_INT,  AF_IS_FLOAT,
                                          AF_IS_COMPLEX, AF_IS_NONE, AF_IS_UNBOUND};
    return af_is_numpy_form(form) ? AF_CLASS_WORD(AF_IS_NUMPY, dtype_code(form))
                                  : python[form - AF_FORM_BOOL];
}

static uint32_t variety_of(AfPlan *plan, const AfPyType *t, AfObjectKind kind)
{
    PyTypeObject *class = t->class;
    switch (kind) {
    case AF_IS_LIST: return class != &PyList_Type;
    case AF_IS_SET: return class != &PySet_Type;
    case AF_IS_DICT:
        return class == &PyDict_Type ? AF_PLAIN_DICT
               : t->runs             ? AF_DEFAULT_DICT | number_of(plan, t->runs) << 2
                                     : AF_COUNTER_DICT;
    case AF_IS_TUPLE: return class == &PyTuple_Type ? 0 : number_of(plan, (PyObject *)class);
    case AF_IS_INSTANCE: return number_of(plan, (PyObject *)class);
    case AF_IS_FUNCTION: return number_of(plan, t->runs);
    case AF_IS_VIEW:
    case AF_IS_CURSOR:
        return class == &PyListIter_Type          ? AF_DEQUE_ITEMS
               : strstr(class->tp_name, "_value") ? AF_VALUES
               : strstr(class->tp_name, "_item")  ? AF_ENTRIES
                                                  : AF_KEYS;
    default: return 0;
    }
}

int64_t af_class_word(AfPlan *plan, const AfPyType *t)
{
    switch (t->sort) {
    case AF_SORT_SCALAR: return af_form_word(af_only_form(t));
    case AF_SORT_ARRAY:
        return AF_CLASS_WORD(AF_IS_ARRAY,
                             dtype_code(t->element) | t->rank << 16 | (uint32_t)t->writable << 24);
    case AF_SORT_TUPLE: return AF_IS_TUPLE;
    case AF_SORT_RANGE: return AF_IS_RANGE;
    case AF_SORT_OBJECT: break;
    default: return AF_IS_OPAQUE;
    }
    AfObjectKind kind = t->class == &PyFunction_Type ? AF_IS_FUNCTION : af_kind_of_class(t->class);
    return AF_CLASS_WORD(kind, variety_of(plan, t, kind));
}

/* --- Values --- */

AfObjectKind af_kind_of(AfValue v)
{
    PyTypeObject *class = af_class_of_type(v.type);
    return class && (!v.type->object || class == &PyUnicode_Type) ? af_kind_of_class(class) : AF_IS_OPAQUE;
}

const char *af_home_of(AfValue v)
{
    AfObjectKind kind = af_kind_of(v);
    return kind == AF_IS_TUPLE    ? "tuple"
           : kind == AF_IS_DICT   ? "dict"
           : kind == AF_IS_OPAQUE ? ""
                                  : af_class_of_type(v.type)->tp_name;
}
