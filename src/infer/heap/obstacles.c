/* obstacles.c - tells whether the runtime can show, compare or hash a value by itself, with all that it
 * holds. It cannot call the methods of the user's classes, and knows neither addresses nor the order of sets.
 */
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

typedef struct {
    AfInfer *in;
    AfPurpose purpose;
    AfMap seen;
} Search;

static const char *obstacle_in(Search *s, const AfPyType *t);

static const char *obstacle_in_hint(Search *s, AfHint *hint)
{
    hint = af_root_of(hint);
    if (!hint || af_map_get(&s->seen, (uintptr_t)hint))
        return NULL;
    af_map_add(s->in->cx, &s->seen, (uintptr_t)hint, hint);
    const char *found = obstacle_in(s, hint->item);
    return found ? found : obstacle_in(s, hint->key);
}

static const char *obstacle_in_instance(Search *s, PyTypeObject *class)
{
    static const int64_t by_fields[] = {AF_SHOWS_FIELDS | AF_SHOWS_ARGUMENTS, AF_EQUAL_BY_FIELDS,
                                        AF_ORDERED_BY_FIELDS, AF_HASHED_BY_FIELDS};
    const AfClassInfo *info = af_class_info(s->in->plan, (PyObject *)class);
    if (info->traits & AF_EQUAL_BY_IDENTITY && (s->purpose == AF_TO_COMPARE || s->purpose == AF_TO_HASH))
        return NULL;
    if (!(info->traits & by_fields[s->purpose]))
        return af_format(s->in->cx, "an instance of %s", class->tp_name);
    const char *found = NULL;
    for (Py_ssize_t i = 0; !found && i < PyTuple_GET_SIZE(PyTuple_GET_ITEM(info->description, 1)); i++)
        found = obstacle_in_hint(s, af_add_field(s->in, class, info->fields.at[i]));
    return found;
}

static bool is_enum_member(PyObject *object)
{
    return PyObject_HasAttrString(object, "_value_") && PyObject_HasAttrString(object, "__objclass__");
}

static bool is_obstacle(const Search *s, PyObject *constant)
{
    if (s->purpose == AF_TO_SHOW)
        return !af_has_fixed_text(constant);
    return s->purpose == AF_TO_ORDER ||
           !(PyType_Check(constant) || PyCFunction_Check(constant) ||
             Py_TYPE(constant)->tp_richcompare == PyBaseObject_Type.tp_richcompare);
}

bool af_has_fixed_text(PyObject *constant)
{
    return PyType_Check(constant) || PyArray_DescrCheck(constant) || PyBytes_CheckExact(constant) ||
           PyRange_Check(constant) || PyLong_CheckExact(constant) || constant == Py_Ellipsis ||
           (is_enum_member(constant) && !PyLong_Check(constant));
}

static const char *obstacle_in(Search *s, const AfPyType *t)
{
    const char *found = NULL;
    t = t && af_is_union(t) ? t->inner : t;
    for (uint32_t i = 0; t && !found && i < t->nitems; i++)
        found = obstacle_in(s, t->items[i]);
    if (!t || t->sort == AF_SORT_TUPLE || t->sort == AF_SORT_SCALAR || t->sort == AF_SORT_WIDE)
        return found;
    AfObjectKind kind = (uint32_t)(af_is_anything(t) ? AF_IS_OPAQUE : af_class_word(s->in->plan, t));
    bool shows = s->purpose == AF_TO_SHOW, is_fine;
    switch (kind) {
    case AF_IS_INSTANCE: return obstacle_in_instance(s, t->class);
    case AF_IS_TUPLE:
        found = t->class == &PyTuple_Type ? NULL : obstacle_in_instance(s, t->class); /* fall through */
    case AF_IS_TEXT:
    case AF_IS_LIST: is_fine = !found; break;
    case AF_IS_DICT: is_fine = t->class == &PyDict_Type || (t->runs && !shows); break;
    case AF_IS_SET: is_fine = s->purpose == AF_TO_COMPARE || s->purpose == AF_TO_ORDER; break;
    case AF_IS_VIEW:
    case AF_IS_RANGE:
    case AF_IS_ARRAY: is_fine = shows; break;
    case AF_IS_FUNCTION: return shows ? "a function" : NULL;
    default: is_fine = t->object && !is_obstacle(s, t->object);
    }
    return is_fine ? obstacle_in_hint(s, t->hint) : af_describe(s->in, (AfValue){t, NULL});
}

const char *af_find_obstacle(AfInfer *in, const AfPyType *type, AfPurpose purpose)
{
    const char *found = NULL;
    for (uint32_t i = 0; type->sort == AF_SORT_TUPLE && !found && i < type->nitems; i++)
        found = af_find_obstacle(in, type->items[i], purpose);
    return type->sort == AF_SORT_TUPLE ? found
                                       : obstacle_in(&(Search){in, purpose, {0}}, af_shape_of(in, type));
}
