/* shapes.c - the types that cover all that a place may hold.
 *
 * A *shape* is what a hint holds: the type that a read takes its object apart to. It is a scalar, an array, a
 * constant, a short tuple of shapes, an object of one class, or a union of those. In a union a tuple is
 * always an object with a hint, and so a tree of tuples has a finite type. */
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

enum { DEEPEST_TUPLE = 3 };

static const AfPyType *anything(AfInfer *in)
{
    return af_object_type(in, NULL, NULL);
}

const AfPyType *af_certain_type(AfInfer *in, PyTypeObject *class, AfHint *hint)
{
    return af_intern(&in->plan->types,
                     (AfPyType){AF_SORT_OBJECT, .class = class, .is_certain = true, .hint = hint});
}

static const AfPyType *union_of(AfInfer *in, uint32_t n, const AfPyType *const *alternatives)
{
    return af_intern(&in->plan->types,
                     (AfPyType){AF_SORT_OBJECT, .inner = af_tuple_type(in, n, alternatives)});
}

static const AfPyType *as_alternative(AfInfer *in, const AfPyType *t)
{
    if (t->sort != AF_SORT_TUPLE)
        return t;
    AfHint *hint = t->nitems ? af_hint_for(in, t, NULL) : NULL;
    for (uint32_t i = 0; i < t->nitems; i++)
        af_learn(in, hint, AF_PART_ITEM, t->items[i]);
    return af_object_type(in, &PyTuple_Type, hint);
}

const AfPyType *af_unopened(AfInfer *in, const AfPyType *shape)
{
    shape = as_alternative(in, shape);
    return shape->sort == AF_SORT_OBJECT ? shape : union_of(in, 1, &shape);
}

/* --- Covering --- */

static bool is_number(const AfPyType *t)
{
    return t->sort == AF_SORT_SCALAR || t->sort == AF_SORT_WIDE;
}

/* One alternative that covers two, or NULL. */
static const AfPyType *merge(AfInfer *in, const AfPyType *a, const AfPyType *b)
{
    AfNode *unknown[2] = {0};
    if (is_number(a) && is_number(b))
        return af_join_types(in, (AfValue){a, unknown}, (AfValue){b, unknown});
    if (a->sort != b->sort || a->object != b->object || a->class != b->class || a->runs != b->runs ||
        a->element != b->element || a->rank != b->rank || a->writable != b->writable)
        return NULL;
    AfPyType both = *a;
    both.order = a->order == b->order ? a->order : AF_ORDER_ANY;
    both.hint = a->hint ? a->hint : b->hint;
    both.is_certain &= b->is_certain;
    af_unite(in, a->hint, b->hint);
    return af_intern(&in->plan->types, both);
}

typedef AF_VECTOR(const AfPyType *) Shapes;

static void add_alternatives(AfInfer *in, Shapes *all, const AfPyType *t)
{
    if (af_is_union(t)) {
        for (uint32_t i = 0; i < t->inner->nitems; i++)
            add_alternatives(in, all, t->inner->items[i]);
        return;
    }
    t = as_alternative(in, t);
    for (uint32_t i = 0; i < all->n; i++) {
        const AfPyType *both = merge(in, all->at[i], t);
        if (both) {
            all->at[i] = both;
            return;
        }
    }
    AF_PUSH(in->cx, *all, t);
}

const AfPyType *af_cover(AfInfer *in, const AfPyType *a, const AfPyType *b)
{
    if (af_is_anything(a) || af_is_anything(b))
        return anything(in);
    Shapes all = {0};
    if (a->sort == AF_SORT_TUPLE && b->sort == AF_SORT_TUPLE && a->nitems == b->nitems) {
        for (uint32_t i = 0; i < a->nitems; i++)
            AF_PUSH(in->cx, all, af_blend(in, a->items[i], b->items[i]));
        return af_tuple_type(in, all.n, all.at);
    }
    add_alternatives(in, &all, a);
    add_alternatives(in, &all, b);
    return all.n == 1 ? all.at[0] : union_of(in, all.n, all.at);
}

/* --- The shapes of values --- */

static const AfPyType *shape_at(AfInfer *in, const AfPyType *t, int depth)
{
    AfPyType plain = *t;
    switch (t->sort) {
    case AF_SORT_SCALAR: return af_expect_boxed(in, t);
    case AF_SORT_WIDE: return t->element == AF_U64 ? t : af_scalar_type(&in->plan->types, AF_FORM_INT);
    case AF_SORT_ARRAY: plain.unit_stride = plain.is_private = false; break;
    case AF_SORT_RANGE: plain.number = 0; break;
    case AF_SORT_CONSTANT: return af_shape_of_constant(in, t->object);
    case AF_SORT_CHARACTER: return af_object_type(in, &PyUnicode_Type, NULL);
    case AF_SORT_INSTANCE: return af_object_type(in, t->class, NULL);
    case AF_SORT_OBJECT:
        if (af_is_union(t) && t->inner->nitems == 1)
            return t->inner->items[0];
        plain.is_certain = false;
        break;
    case AF_SORT_TUPLE: {
        const AfPyType **items = AF_NEW(in->cx, const AfPyType *, t->nitems);
        for (uint32_t i = 0; i < t->nitems; i++)
            items[i] = shape_at(in, t->items[i], depth + 1);
        t = af_tuple_type(in, t->nitems, items);
        return depth < DEEPEST_TUPLE && t->nitems <= AF_MOST_ITEMS_OF_SHAPE ? t : as_alternative(in, t);
    }
    default: return anything(in);
    }
    return af_intern(&in->plan->types, plain);
}

const AfPyType *af_shape_of(AfInfer *in, const AfPyType *type)
{
    return shape_at(in, type, 0);
}

bool af_are_of_other_classes(const AfPyType *a, const AfPyType *b)
{
    return af_class_of_type(a) && af_class_of_type(b) && af_class_of_type(a) != af_class_of_type(b);
}

bool af_keeps_identity(const AfPyType *t)
{
    if (t->sort == AF_SORT_SCALAR)
        return !(t->forms & ~(1u << AF_FORM_NONE | 1u << AF_FORM_BOOL));
    PyTypeObject *class = af_class_of_type(t);
    return class && class != &PyUnicode_Type && class != &PyTuple_Type &&
           (t->sort == AF_SORT_OBJECT || t->sort == AF_SORT_CONSTANT || t->sort == AF_SORT_LIST);
}

bool af_can_box(const AfPyType *t)
{
    for (uint32_t i = 0; i < t->nitems; i++)
        if (!af_can_box(t->items[i]))
            return false;
    return t->sort <= AF_SORT_TUPLE || t->sort == AF_SORT_RANGE;
}

/* --- The shapes of constants --- */

static void learn_items(AfInfer *in, AfHint *hint, AfPart part, PyObject *iterable)
{
    PyObject *items = af_own(in->cx, PySequence_List(iterable));
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(items); i++)
        af_learn(in, hint, part, af_shape_of_constant(in, PyList_GET_ITEM(items, i)));
}

static const AfPyType *shape_of_items(AfInfer *in, PyObject *tuple)
{
    uint32_t n = (uint32_t)PyTuple_GET_SIZE(tuple);
    const AfPyType **items = AF_NEW(in->cx, const AfPyType *, n);
    for (uint32_t i = 0; i < n; i++)
        items[i] = af_shape_of_constant(in, PyTuple_GET_ITEM(tuple, i));
    return af_tuple_type(in, n, items);
}

static void learn_attributes(AfInfer *in, PyObject *instance)
{
    PyObject *all = af_own(in->cx, PyObject_CallOneArg(af_stand_ins(in->cx, "attributes_of"), instance));
    PyObject *name, *value;
    af_class_info(in->plan, (PyObject *)Py_TYPE(instance))->has_constants = in->unsettled = true;
    for (Py_ssize_t at = 0; PyDict_Next(all, &at, &name, &value);)
        af_learn(in, af_add_field(in, Py_TYPE(instance), name), AF_PART_ITEM,
                 af_shape_of_constant(in, value));
}

static void learn_contents(AfInfer *in, AfHint *hint, PyObject *object, AfObjectKind kind)
{
    if (kind == AF_IS_INSTANCE) {
        learn_attributes(in, object);
    } else if (kind == AF_IS_CELL) {
        af_learn(in, hint, AF_PART_ITEM, af_expect_like(in, PyCell_GET(object)));
    } else if (kind == AF_IS_DICT) {
        learn_items(in, hint, AF_PART_KEY, af_own(in->cx, PyDict_Keys(object)));
        learn_items(in, hint, AF_PART_ITEM, af_own(in->cx, PyDict_Values(object)));
    } else {
        learn_items(in, hint, AF_PART_ITEM, object);
        if (kind == AF_IS_TUPLE && !PyTuple_CheckExact(object))
            af_learn(in, hint, AF_PART_KEY, shape_of_items(in, object));
    }
    in->unsettled |= hint && kind != AF_IS_TUPLE && !af_root_of(hint)->is_foreign;
    if (hint && kind != AF_IS_TUPLE)
        af_root_of(hint)->is_foreign = true;
}

const AfPyType *af_shape_of_constant(AfInfer *in, PyObject *object)
{
    if (PyTuple_CheckExact(object) && PyTuple_GET_SIZE(object) <= AF_MOST_ITEMS_OF_SHAPE)
        return shape_of_items(in, object);
    const AfPyType *type = af_type_of_constant(in->plan, object);
    if (type->sort == AF_SORT_ARRAY)
        in->plan->has_constant_arrays = true;
    if (type->sort != AF_SORT_OBJECT || type->class == &PyUnicode_Type)
        return type;
    AfPyType shape = *type;
    AfObjectKind kind = af_kind_of_class(shape.class);
    bool is_named = kind == AF_IS_TUPLE && shape.class != &PyTuple_Type;
    shape.hint =
        kind == AF_IS_INSTANCE ? NULL : af_hint_for(in, is_named ? (void *)shape.class : object, NULL);
    if (!af_map_get(&in->sampled, (uintptr_t)object)) {
        af_map_add(in->cx, &in->sampled, (uintptr_t)object, af_own(in->cx, Py_NewRef(object)));
        learn_contents(in, shape.hint, object, kind);
    }
    return af_intern(&in->plan->types, shape);
}

const AfPyType *af_type_of_constant(AfPlan *plan, PyObject *object)
{
    AfObjectKind kind = af_kind_of_class(Py_TYPE(object));
    AfPyType type = {AF_SORT_CONSTANT, .object = object};
    if (kind == AF_IS_OPAQUE) {
        const AfPyType *own = af_type_of(&plan->types, object);
        if (own->sort == AF_SORT_SCALAR || own->element == AF_U64)
            return own;
        if (own->sort == AF_SORT_ARRAY)
            type = (AfPyType){AF_SORT_ARRAY, own->element, .rank = own->rank, .writable = true,
                              .order = PyArray_ISFORTRAN((PyArrayObject *)object) ? AF_ORDER_F : AF_ORDER_C};
    } else if (kind != AF_IS_VIEW && kind != AF_IS_CURSOR && !PyExceptionInstance_Check(object)) {
        type = (AfPyType){AF_SORT_OBJECT, .class = Py_TYPE(object)};
        if (!strcmp(type.class->tp_name, "collections.defaultdict"))
            type.runs = af_own(&plan->cx, PyObject_GetAttrString(object, "default_factory"));
        if (kind == AF_IS_LIST && type.class != &PyList_Type &&
            af_own(&plan->cx, PyObject_GetAttrString(object, "maxlen")) != Py_None)
            type = (AfPyType){AF_SORT_CONSTANT, .object = object};
    }
    return af_intern(&plan->types, type);
}

bool af_has_anything(AfInfer *in, uint32_t n, const AfValue *x)
{
    for (uint32_t i = 0; i < n; i++)
        if (af_is_anything(x[i].type) || af_has_anything(in, x[i].type->nitems, af_items(in, x[i])))
            return true;
    return false;
}
