/* boxes.c - putting values on the heap, and taking them apart again. */
#include "infer/heap/heap.h"

static AfNode *new_object(AfInfer *in, AfNode *class, uint32_t n, AfNode *const words[])
{
    AfNode **all = AF_NEW(in->cx, AfNode *, n + 1);
    all[0] = class;
    for (uint32_t i = 0; i < n; i++)
        all[i + 1] = words[i];
    return af_attempt(in, AF_BOX, AF_HANDLE, af_memory_site(in),
                      AF_NODES(af_emit(&in->b, AF_PACK, AF_BUNDLE, n + 1, all)));
}

AfValue af_new_on_heap(AfInfer *in, const AfPyType *type, uint32_t n, AfNode *const words[])
{
    return af_object_value(in, type, new_object(in, af_i64(&in->b, af_class_word(in->plan, type)), n, words));
}

/* --- Boxing --- */

static AfNode *box_scalar(AfInfer *in, AfValue v)
{
    AfBuilder *b = &in->b;
    AfNode *class = NULL, *x = v.type->element == AF_VOID ? af_i64(b, 0) : v.leaves[0];
    AF_EACH_FORM(form, af_forms(v))
    {
        AfNode *word = af_i64(b, af_form_word(form));
        class = class ? af_select(b, af_has_form(in, v, form), word, class) : word;
    }
    AfNode *real = af_is_complex(x->type) ? af_op1(b, AF_REAL, x) : x;
    AfNode *imag = af_is_complex(x->type) ? af_op1(b, AF_IMAG, x) : af_i64(b, 0);
    return new_object(in, class,
                      AF_NODES(af_cast(b, real, AF_I64), af_cast(b, real, AF_F64), af_cast(b, imag, AF_F64)));
}

static AfNode *box_wide(AfInfer *in, AfValue v)
{
    AfBuilder *b = &in->b;
    if (v.type->element != AF_U64)
        return af_handle_of(in, af_narrow_int(in, v));
    AfNode *bits = af_cast(b, v.leaves[0], AF_I64), *zero = af_i64(b, 0);
    AfNode *class = af_select(b, af_op2(b, AF_LT, bits, zero), af_i64(b, AF_CLASS_WORD(AF_IS_INT, 1)),
                              af_i64(b, AF_IS_INT));
    return new_object(in, class, AF_NODES(bits, zero, zero));
}

/* Most arrays are dense along their fastest axis. All of a dtype and rank are taken to be, until one is boxed
 * that may not. */
static bool has_unit_stride(AfInfer *in, const AfPyType *t, bool learns_otherwise)
{
    AfHint *mark = af_hint_for(in, af_types + t->element, (const char *)af_types + t->rank);
    in->unsettled |= learns_otherwise && !mark->is_foreign;
    mark->is_foreign |= learns_otherwise;
    return t->rank && t->order != AF_ORDER_ANY && !mark->is_foreign;
}

static uint32_t fastest_stride(const AfPyType *t)
{
    return AF_LEAF_EXTENTS + t->rank + (t->order == AF_ORDER_F ? 0 : t->rank - 1);
}

static AfNode *box_array(AfInfer *in, AfValue v)
{
    const AfPyType *t = v.type;
    has_unit_stride(in, t, t->rank && !af_equals(v.leaves[fastest_stride(t)], af_types[t->element].bytes));
    return new_object(in, af_i64(&in->b, af_class_word(in->plan, t)), t->nleaves, v.leaves);
}

AfValue af_new_record_on_heap(AfInfer *in, const AfPyType *type, AfValue v)
{
    AfValue *items = af_items(in, v);
    AfNode **handles = AF_NEW(in->cx, AfNode *, v.type->nitems);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        handles[i] = af_handle_of(in, items[i]);
    return af_new_on_heap(in, type, v.type->nitems, handles);
}

static AfNode *box_items(AfInfer *in, PyTypeObject *class, AfValue v)
{
    return af_new_record_on_heap(in, af_object_type(in, class, NULL), v).leaves[0];
}

static AfValue box_keywords(AfInfer *in, AfValue v)
{
    AfValue dict = af_new_on_heap(in, af_certain_type(in, &PyDict_Type, af_hint_here(in, 1)), 0, NULL);
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i += 2)
        af_store_item(in, dict, items[i], items[i + 1]);
    return dict;
}

/* A tuple is boxed afresh each time, unless it is sure to have come from an object. */
AfNode *af_box_on_heap(AfInfer *in, AfValue v)
{
    switch (v.type->sort) {
    case AF_SORT_SCALAR: return box_scalar(in, v);
    case AF_SORT_WIDE: return box_wide(in, v);
    case AF_SORT_ARRAY: return box_array(in, v);
    case AF_SORT_TUPLE: {
        if (v.type->class)
            af_decline(in, "keeping %s as a whole", af_describe(in, v));
        AfNode *origin = v.leaves[v.type->nleaves - 1];
        bool is_sure = origin->kind == AF_CONST ? origin->integer != (int64_t)Py_None
                                                : origin->kind == AF_APPLY && origin->prim != AF_SELECT &&
                                                      origin->prim != AF_RESULT;
        return is_sure ? origin : box_items(in, &PyTuple_Type, v);
    }
    case AF_SORT_RANGE: return af_new_record_on_heap(in, v.type, v).leaves[0];
    case AF_SORT_LIST: return box_items(in, &PyList_Type, v);
    case AF_SORT_KEYWORDS: return box_keywords(in, v).leaves[0];
    default: af_decline(in, "keeping %s for later", af_describe(in, v));
    }
}

AfValue af_as_heap_object(AfInfer *in, AfValue v)
{
    if (af_is_sort(v, AF_SORT_KEYWORDS))
        return box_keywords(in, v);
    AfHint *hint = v.type->hint;
    if (af_is_sequence(v) && (v.type->has_state || v.type->has_instances))
        v = af_settle_items(in, v);
    AfPyType type = {AF_SORT_OBJECT, .class = &PyList_Type};
    if (af_is_sort(v, AF_SORT_LIST)) {
        type.hint = hint ? hint : af_hint_for(in, af_hint_here(in, 0), v.type);
        af_learn(in, type.hint, AF_PART_ITEM, af_expected_items(in, v));
    } else {
        type = *af_unopened(in, af_shape_of(in, v.type));
    }
    type.is_certain = type.class;
    return af_object_value(in, af_intern(&in->plan->types, type), af_handle_of(in, v));
}

/* --- Taking apart --- */

static AfNode *has_word(AfInfer *in, AfNode *object, int64_t word)
{
    return af_op2k(&in->b, AF_EQ, af_field(in, object, AF_I64, offsetof(AfObject, kind)), word);
}

AfNode *af_has_shape(AfInfer *in, AfNode *object, const AfPyType *shape)
{
    AfBuilder *b = &in->b;
    if (shape->sort == AF_SORT_CONSTANT)
        return af_op2(b, AF_EQ, object, af_constant_handle(in, shape->object));
    if (shape->sort == AF_SORT_WIDE)
        return af_op2(b, AF_OR, has_word(in, object, AF_IS_INT),
                      has_word(in, object, AF_CLASS_WORD(AF_IS_INT, 1)));
    if (shape->sort != AF_SORT_SCALAR)
        return has_word(in, object, af_class_word(in->plan, shape));
    AfNode *has_one = af_bool(b, false);
    AF_EACH_FORM(form, shape->forms)
    has_one = af_op2(b, AF_OR, has_one, has_word(in, object, af_form_word(form)));
    return has_one;
}

/* Only a Python float is read as a field, which tells af_handle_of that its object will do again. */
static AfNode *number_in(AfInfer *in, AfNode *object, AfForm form, AfType carrier, AfNode *when)
{
    AfBuilder *b = &in->b;
    AfType type = af_form_type(form), word = af_is_inexact(type) ? AF_F64 : type == AF_U64 ? type : AF_I64;
    AfNode *x = af_load_from(in, object, word, offsetof(AfNumberObject, whole));
    if (af_is_complex(type))
        x = af_op2(b, AF_COMPLEX, x, af_load_from(in, object, AF_F64, offsetof(AfNumberObject, imag)));
    if (af_is_integer(type) && af_is_inexact(carrier))
        af_check(in, af_op2(b, AF_OR, af_op1(b, AF_NOT, when), af_fits_double(b, x)), AF_BIG_INT,
                 "a container holds both floats and ints above 2**53");
    return af_cast(b, x, carrier);
}

static AfValue take_scalar(AfInfer *in, AfNode *object, const AfPyType *type)
{
    AfBuilder *b = &in->b;
    AfNode *number = NULL, *tag = NULL;
    if (type->forms == 1u << AF_FORM_FLOAT)
        return af_scalar(in, AF_FORM_FLOAT, af_field(in, object, AF_F64, offsetof(AfNumberObject, real)));
    AF_EACH_FORM(form, type->forms)
    {
        AfNode *when = has_word(in, object, af_form_word(form)), *own = af_integer(b->module, AF_U8, form);
        tag = tag ? af_select(b, when, own, tag) : own;
        own = af_form_type(form) == AF_VOID ? NULL : number_in(in, object, form, type->element, when);
        number = own && number ? af_select(b, when, own, number) : own ? own : number;
    }
    AfValue v = {type, AF_NEW(in->cx, AfNode *, 2)};
    v.leaves[0] = number;
    v.leaves[number != NULL] = tag;
    return v;
}

static AfValue take_wide(AfInfer *in, AfNode *object, const AfPyType *type)
{
    AfBuilder *b = &in->b;
    AfNode *bits = af_load_from(in, object, AF_I64, offsetof(AfNumberObject, whole));
    af_check_not(in, af_op2(b, AF_AND, has_word(in, object, AF_IS_INT), af_op2k(b, AF_LT, bits, 0)),
                 AF_BIG_INT, "a container holds both negative ints and ones above 2**63");
    return af_object_value(in, type, af_cast(b, bits, AF_U64));
}

static void insist(AfInfer *in, AfNode *condition)
{
    af_check(in, condition, AF_EXIT_LEARN, "an object of a type that was not foreseen");
}

static AfValue take_array(AfInfer *in, AfNode *object, const AfPyType *type)
{
    AfValue v = {type, AF_NEW(in->cx, AfNode *, type->nleaves)};
    AfType *types = AF_NEW(in->cx, AfType, type->nleaves);
    af_leaf_types(type, types);
    for (uint32_t i = 0; i < type->nleaves; i++)
        v.leaves[i] = af_field(in, object, types[i], offsetof(AfArrayObject, owner) + 8 * (int64_t)i);
    if (has_unit_stride(in, type, false)) {
        AfNode **stride = &v.leaves[fastest_stride(type)],
               *unit = af_i64(&in->b, af_types[type->element].bytes);
        insist(in, af_op2(&in->b, AF_EQ, *stride, unit));
        *stride = unit;
    }
    return v;
}

static AfValue take_items(AfInfer *in, AfNode *object, const AfPyType *type)
{
    insist(in, af_op2k(&in->b, AF_EQ, af_field(in, object, AF_I64, offsetof(AfRecord, size)), type->nitems));
    AfValue *items = AF_NEW(in->cx, AfValue, type->nitems);
    for (uint32_t i = 0; i < type->nitems; i++)
        items[i] = af_take_from_heap(
            in, af_field(in, object, AF_HANDLE, offsetof(AfRecord, items) + 8 * (int64_t)i), type->items[i]);
    AfValue whole = af_compound(in, type->sort, type->nitems, items);
    if (type->sort == AF_SORT_TUPLE)
        whole.leaves[whole.type->nleaves - 1] = object;
    return whole;
}

/* With no shape, nothing has been stored there so far, and the path ends unless a later pass finds a store.
 */
AfValue af_take_from_heap(AfInfer *in, AfNode *object, const AfPyType *shape)
{
    if (!shape) {
        in->failure = AF_EXIT_LEARN;
        af_decline(in, "an object that was not foreseen");
    }
    if (shape->sort == AF_SORT_OBJECT && !shape->class)
        return af_object_value(in, shape, object);
    insist(in, af_has_shape(in, object, shape));
    AfPyType certain = *shape;
    certain.is_certain = true;
    switch (shape->sort) {
    case AF_SORT_SCALAR: return take_scalar(in, object, shape);
    case AF_SORT_WIDE: return take_wide(in, object, shape);
    case AF_SORT_ARRAY: return take_array(in, object, shape);
    case AF_SORT_RANGE:
    case AF_SORT_TUPLE: return take_items(in, object, shape);
    case AF_SORT_CONSTANT: return af_constant(in, shape->object);
    default: return af_object_value(in, af_intern(&in->plan->types, certain), object);
    }
}
