/* values.c - making abstract values, taking them apart, and finding one that covers two. */
#include "infer/heap/heap.h"

enum { LONGEST_LITERAL = 16 };

static AfValue new_value(AfInfer *in, const AfPyType *type)
{
    return (AfValue){type, AF_NEW(in->cx, AfNode *, type->nleaves)};
}

AfValue af_scalar(AfInfer *in, AfForm form, AfNode *number)
{
    AfValue v = new_value(in, af_scalar_type(&in->plan->types, form));
    if (number)
        v.leaves[0] = number;
    return v;
}

AfValue af_constant(AfInfer *in, PyObject *object)
{
    return new_value(in, af_intern(&in->plan->types, (AfPyType){AF_SORT_CONSTANT, .object = object}));
}

AfValue af_literal(AfInfer *in, PyObject *object)
{
    AfBuilder *b = &in->b;
    if (PyTuple_CheckExact(object) && PyTuple_GET_SIZE(object) <= LONGEST_LITERAL) {
        uint32_t n = (uint32_t)PyTuple_GET_SIZE(object);
        AfValue *items = AF_NEW(in->cx, AfValue, n);
        for (uint32_t i = 0; i < n; i++)
            items[i] = af_literal(in, PyTuple_GET_ITEM(object, i));
        AfValue tuple = af_compound(in, AF_SORT_TUPLE, n, items);
        tuple.leaves[tuple.type->nleaves - 1] = af_constant_handle(in, object);
        return tuple;
    }
    const AfPyType *type = af_type_of(&in->plan->types, object);
    if (PyTuple_CheckExact(object) || PyFrozenSet_CheckExact(object) || PyBytes_CheckExact(object)) {
        AfPyType certain = *af_expect_like(in, object);
        certain.is_certain = true;
        return af_object_value(in, af_intern(&in->plan->types, certain), af_constant_handle(in, object));
    }
    if (type->sort == AF_SORT_WIDE)
        return af_wide_literal(in, object);
    if (PySlice_Check(object)) {
        const PySliceObject *slice = (PySliceObject *)object;
        AfValue start = af_literal(in, slice->start), stop = af_literal(in, slice->stop);
        return af_compound(in, AF_SORT_SLICE, AF_VALUES(start, stop, af_literal(in, slice->step)));
    }
    if (type->sort != AF_SORT_SCALAR)
        return af_constant(in, object);
    AfForm form = af_only_form(type);
    if (form == AF_FORM_NONE)
        return af_none(in);
    if (af_is_inexact(type->element)) {
        Py_complex z = PyComplex_AsCComplex(object);
        AfType part = af_part_type(type->element);
        AfNode *real = af_number(b, part, z.real), *imag = af_number(b, part, z.imag);
        return af_scalar(in, form, part == type->element ? real : af_op2(b, AF_COMPLEX, real, imag));
    }
    int64_t bits = (int64_t)PyLong_AsUnsignedLongLongMask(af_own(in->cx, PyNumber_Long(object)));
    return af_scalar(in, form, af_integer(b->module, type->element, bits));
}

AfValue af_compound(AfInfer *in, AfSort sort, uint32_t n, const AfValue *items)
{
    const AfPyType **types = AF_NEW(in->cx, const AfPyType *, n);
    for (uint32_t i = 0; i < n; i++)
        types[i] = items[i].type;
    AfValue v = new_value(in, af_intern(&in->plan->types, (AfPyType){sort, .nitems = n, .items = types}));
    AfNode **leaf = v.leaves;
    for (uint32_t i = 0; i < n; i++)
        for (uint32_t k = 0; k < types[i]->nleaves; k++)
            *leaf++ = items[i].leaves[k];
    if (sort == AF_SORT_TUPLE)
        *leaf = af_integer(in->b.module, AF_HANDLE, (int64_t)Py_None);
    return v;
}

AfValue *af_items(AfInfer *in, AfValue compound)
{
    AfValue *items = AF_NEW(in->cx, AfValue, compound.type->nitems);
    AfNode **leaves = compound.leaves;
    for (uint32_t i = 0; i < compound.type->nitems; leaves += items[i++].type->nleaves)
        items[i] = (AfValue){compound.type->items[i], leaves};
    return items;
}

const char *af_describe(AfInfer *in, AfValue v)
{
    static const char *const sorts[] = {
        [AF_SORT_SCALAR] = "a number",        [AF_SORT_ARRAY] = "an array",
        [AF_SORT_OBJECT] = "a Python object", [AF_SORT_PENDING] = "a Python object",
        [AF_SORT_CHARACTER] = "a string",     [AF_SORT_TUPLE] = "a tuple",
        [AF_SORT_SLICE] = "a slice",          [AF_SORT_RANGE] = "a range",
        [AF_SORT_METHOD] = "a method",        [AF_SORT_WIDE] = "a large int",
        [AF_SORT_SUPER] = "super()",          [AF_SORT_LIST] = "a list",
        [AF_SORT_KEYWORDS] = "a dict",
    };
    if (af_is_none(v))
        return "None";
    if (v.type->class)
        return af_format(in->cx, "an object of type %s", v.type->class->tp_name);
    if (!af_is_sort(v, AF_SORT_CONSTANT))
        return v.type->sort < AF_COUNT(sorts) ? sorts[v.type->sort] : "an iterator";
    const char *name = af_name_of(in, v.type->object);
    return name ? name : af_format(in->cx, "an object of type %s", Py_TYPE(v.type->object)->tp_name);
}

const char *af_text_of(AfValue v)
{
    PyObject *text = v.type->object;
    return text && PyUnicode_CheckExact(text) && PyUnicode_IS_ASCII(text) ? PyUnicode_DATA(text) : NULL;
}

/* --- Joins --- */

/* Whether a type holds a leaf exactly. NULL is any leaf. */
static bool holds(AfInfer *in, AfType carrier, AfType type, AfNode *leaf)
{
    if (type == AF_VOID || af_type_fits(type, carrier))
        return true;
    if (!leaf || leaf->kind != AF_CONST || (type == AF_U64 && leaf->integer < 0))
        return false;
    if (af_is_integer(type) && af_is_integer(carrier))
        return af_equals(af_fits(&in->b, leaf, carrier), true);
    /* Not af_cast there and back, which would take a complex carrier through the builder. */
    AfNode *carried = af_cast(&in->b, leaf, af_part_type(carrier));
    return af_cast(&in->b, carried, type) == leaf;
}

static bool join_carriers(AfInfer *in, AfValue a, AfValue b, AfType *carrier)
{
    AfType s = a.type->element, t = b.type->element;
    if (s == AF_VOID || t == AF_VOID || s == t) {
        *carrier = s == AF_VOID ? t : s;
        return true;
    }
    /* The type of the side that varies comes first: it is what a loop computes in. A pattern that already
     * has the other's forms keeps its own, or True and 1 would take turns for ever. */
    bool a_is_known = a.leaves[0] && a.leaves[0]->kind == AF_CONST && b.type->forms & ~a.type->forms;
    bool is_inexact = af_is_inexact(s) || af_is_inexact(t);
    AfType choices[] = {a_is_known ? t : s, a_is_known ? s : t};
    for (size_t i = 0; i < AF_COUNT(choices); i++) {
        *carrier = choices[i];
        if (af_is_inexact(*carrier) == is_inexact && holds(in, *carrier, s, a.leaves[0]) &&
            holds(in, *carrier, t, b.leaves[0]))
            return true;
    }
    *carrier = af_is_complex(s) || af_is_complex(t) ? AF_C128 : is_inexact ? AF_F64 : AF_I64;
    return is_inexact || (s != AF_U64 && t != AF_U64);
}

/* Whether a value loses nothing by being an object. */
static bool boxes_well(const AfPyType *t)
{
    return t->sort == AF_SORT_OBJECT || t->sort == AF_SORT_CHARACTER ||
           (t->object && PyUnicode_CheckExact(t->object));
}

static const AfPyType *join_objects(AfInfer *in, const AfPyType *s, const AfPyType *t)
{
    uint32_t nothing = 1u << AF_FORM_NONE | 1u << AF_FORM_UNBOUND;
    bool has_union = (s->sort == AF_SORT_OBJECT && !s->class) || (t->sort == AF_SORT_OBJECT && !t->class) ||
                     s->class == &PyTuple_Type || t->class == &PyTuple_Type;
    if (in->request->standalone && has_union && af_can_box(s) && af_can_box(t))
        return af_unopened(in, af_blend(in, af_expect_boxed(in, s), af_expect_boxed(in, t)));
    if (!boxes_well(s))
        return boxes_well(t) && s->sort == AF_SORT_SCALAR && !(s->forms & ~nothing) ? join_objects(in, t, s)
                                                                                    : NULL;
    if (!boxes_well(t) && (t->sort != AF_SORT_SCALAR || t->forms & ~nothing))
        return NULL;
    AfPyType joined = *af_blend(in, af_expect_boxed(in, s), af_expect_boxed(in, t));
    joined.is_certain = joined.class && (s->is_certain || s->sort != AF_SORT_OBJECT) &&
                        (t->is_certain || t->sort != AF_SORT_OBJECT) &&
                        af_class_of_type(s) == af_class_of_type(t);
    return af_intern(&in->plan->types, joined);
}

const AfPyType *af_join_types(AfInfer *in, AfValue a, AfValue b)
{
    const AfPyType *s = a.type, *t = b.type;
    AfPyType joined = *s;
    if (s == t)
        return s;
    if (s->sort == AF_SORT_WIDE || t->sort == AF_SORT_WIDE) {
        const AfPyType *wide = s->sort == AF_SORT_WIDE ? s : t, *other = wide == s ? t : s;
        return wide->element == AF_U64 && other->forms == 1u << AF_FORM_INT ? wide : NULL;
    }
    if (boxes_well(s) || boxes_well(t))
        return join_objects(in, s, t);
    if (s->sort == AF_SORT_INSTANCE && t->sort == AF_SORT_INSTANCE) {
        for (uint32_t i = 0; i < s->nitems && i < t->nitems; i += 2)
            if (s->items[i] != t->items[i])
                return NULL;
        if (s->class != t->class)
            return NULL;
    }
    if (s->sort != t->sort || s->nitems != t->nitems || s->rank != t->rank || s->number != t->number ||
        s->sort == AF_SORT_CONSTANT || s->is_pending || t->is_pending)
        return NULL;
    if (s->sort == AF_SORT_SCALAR) {
        joined.forms |= t->forms;
        if (!join_carriers(in, a, b, &joined.element))
            return NULL;
    } else if (s->sort == AF_SORT_ARRAY) {
        if (s->element != t->element || s->writable != t->writable)
            return NULL;
        joined.order = s->order == t->order ? s->order : AF_ORDER_ANY;
        joined.is_private &= t->is_private;
    } else {
        const AfPyType **items = AF_NEW(in->cx, const AfPyType *, s->nitems);
        AfValue *ours = af_items(in, a), *theirs = af_items(in, b);
        for (uint32_t i = 0; i < s->nitems; i++)
            if (!(items[i] = af_join_types(in, ours[i], theirs[i])))
                return NULL;
        joined.items = items;
    }
    return af_intern(&in->plan->types, joined);
}

/* Without `when`, nothing is emitted, and a leaf that would need that is NULL. */
static AfNode *carry(AfInfer *in, AfNode *number, AfType carrier, AfNode *when)
{
    AfBuilder *b = &in->b;
    if (!number || number->type == carrier)
        return number;
    if (!when)
        return number->kind == AF_CONST && !af_is_complex(carrier) ? af_cast(b, number, carrier) : NULL;
    if (!holds(in, carrier, number->type, number)) {
        AfNode *is_exact = af_op2(b, AF_OR, af_op1(b, AF_NOT, when), af_fits_double(b, number));
        af_check(in, is_exact, AF_BIG_INT, "a variable holds both floats and ints above 2**53");
    }
    return af_convert(b, AF_EXACT, number, carrier);
}

static AfNode **widen_into(AfInfer *in, AfValue v, const AfPyType *to, AfNode *when, AfNode **out)
{
    if (to->sort == AF_SORT_WIDE && v.type != to) {
        AfNode *x = v.leaves[0];
        if (when)
            af_check_not(in, af_op2(&in->b, AF_AND, when, af_op2k(&in->b, AF_LT, x, 0)), AF_BIG_INT,
                         "a variable holds both negative ints and ones above 2**63");
        *out = when ? af_cast(&in->b, x, AF_U64) : NULL;
        return out + 1;
    }
    if (to->sort == AF_SORT_OBJECT && !af_is_object(v)) {
        *out = when || !v.type->nleaves ? af_handle_of(in, v) : NULL;
        return out + 1;
    }
    if (v.type != to && to->sort == AF_SORT_SCALAR) {
        if (v.type->element != AF_VOID)
            *out++ = carry(in, v.leaves[0], to->element, when);
        else if (to->element != AF_VOID)
            *out++ = when ? af_number(&in->b, to->element, 0) : NULL;
        if (af_has_choice(v.type))
            *out++ = v.leaves[v.type->nleaves - 1];
        else if (af_has_choice(to))
            *out++ = af_integer(in->b.module, AF_U8, af_only_form(v.type));
        return out;
    }
    uint32_t done = 0;
    for (uint32_t i = 0; v.type != to && i < to->nitems; done += v.type->items[i++]->nleaves)
        out = widen_into(in, (AfValue){v.type->items[i], v.leaves + done}, to->items[i], when, out);
    while (done < v.type->nleaves)
        *out++ = v.leaves[done++];
    return out;
}

AfNode **af_widen(AfInfer *in, AfValue v, const AfPyType *to, AfNode *when)
{
    AfNode **leaves = AF_NEW(in->cx, AfNode *, to->nleaves);
    widen_into(in, v, to, when, leaves);
    return leaves;
}

AfValue af_join(AfInfer *in, AfValue a, AfValue b)
{
    const AfPyType *type = af_join_types(in, a, b);
    if (!type)
        return (AfValue){0};
    AfNode **ours = af_widen(in, a, type, NULL), **theirs = af_widen(in, b, type, NULL);
    for (uint32_t i = 0; i < type->nleaves; i++)
        if (ours[i] && (ours[i] != theirs[i] || (ours[i]->kind != AF_CONST && !af_is(ours[i], AF_INPUT))))
            ours[i] = NULL;
    return (AfValue){type, ours};
}

AfValue af_merge(AfInfer *in, AfNode *condition, AfValue a, AfValue b)
{
    if (condition->kind == AF_CONST)
        return condition->integer ? a : b;
    if (a.type->has_instances || b.type->has_instances) {
        a = af_settle(in, a);
        b = af_settle(in, b);
    }
    const AfPyType *type = af_join_types(in, a, b);
    if (!type)
        af_decline(in, "a choice between %s and %s", af_describe(in, a), af_describe(in, b));
    AfNode **ours = af_widen(in, a, type, condition);
    AfNode **theirs = af_widen(in, b, type, af_op1(&in->b, AF_NOT, condition));
    for (uint32_t i = 0; i < type->nleaves; i++)
        ours[i] = af_select(&in->b, condition, ours[i], theirs[i]);
    return (AfValue){type, ours};
}
