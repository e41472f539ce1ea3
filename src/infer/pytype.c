/* pytype.c - interning types, and laying out their leaves. */
#include "infer/pytype.h"

void af_hold(AfPyTypes *types, PyObject *object)
{
    if (PyList_Append(types->held, object) < 0)
        af_own(types->cx, NULL);
}

static bool same_type(const AfPyType *a, const AfPyType *b)
{
    return a->sort == b->sort && a->element == b->element && a->forms == b->forms && a->rank == b->rank &&
           a->number == b->number && a->order == b->order && a->writable == b->writable &&
           a->is_private == b->is_private && a->unit_stride == b->unit_stride && a->object == b->object &&
           a->class == b->class && a->is_certain == b->is_certain && a->runs == b->runs &&
           a->globals == b->globals && a->inner == b->inner && a->hint == b->hint && a->nitems == b->nitems &&
           (!a->nitems || !memcmp(a->items, b->items, a->nitems * sizeof(AfPyType *)));
}

static uint32_t own_leaves(const AfPyType *t)
{
    switch (t->sort) {
    case AF_SORT_SCALAR: return (t->element != AF_VOID) + af_has_choice(t);
    case AF_SORT_ARRAY: return AF_LEAF_EXTENTS + 2 * t->rank;
    case AF_SORT_OBJECT:
    case AF_SORT_WIDE:
    case AF_SORT_PENDING:
    case AF_SORT_CHARACTER:
    case AF_SORT_TUPLE: return 1;
    default: return 0;
    }
}

const AfPyType *af_intern(AfPyTypes *types, AfPyType like)
{
    uint64_t key = af_hash(af_hash(like.sort, (uintptr_t)like.object), like.forms + like.rank + like.number);
    key = af_hash(af_hash(key, (uintptr_t)like.class + (uintptr_t)like.inner), (uintptr_t)like.hint);
    for (uint32_t i = 0; i < like.nitems; i++)
        key = af_hash(key, (uintptr_t)like.items[i]);
    for (AfEntry *e = af_map_find(&types->interned, key); e; e = e->older)
        if (same_type(e->value, &like))
            return e->value;

    AfPyType *t = AF_NEW(types->cx, AfPyType, 1);
    const AfPyType **items = AF_NEW(types->cx, const AfPyType *, like.nitems);
    *t = like;
    t->items = items;
    t->nleaves = own_leaves(t);
    t->has_state = t->sort >= AF_SORT_LIST;
    t->is_pending = t->sort == AF_SORT_PENDING;
    t->has_instances = t->sort == AF_SORT_INSTANCE;
    for (uint32_t i = 0; i < like.nitems; i++) {
        items[i] = like.items[i];
        t->nleaves += items[i]->nleaves;
        t->has_state |= items[i]->has_state;
        t->is_pending |= items[i]->is_pending;
        t->has_instances |= items[i]->has_instances;
    }
    PyObject *const refers_to[] = {t->object, (PyObject *)t->class, t->runs, t->globals};
    for (size_t i = 0; i < AF_COUNT(refers_to); i++)
        if (refers_to[i])
            af_hold(types, refers_to[i]);
    af_map_add(types->cx, &types->interned, key, t);
    return t;
}

AfType af_form_type(AfForm form)
{
    switch (form) {
    case AF_FORM_BOOL: return AF_BOOL;
    case AF_FORM_INT: return AF_I64;
    case AF_FORM_FLOAT: return AF_F64;
    case AF_FORM_COMPLEX: return AF_C128;
    case AF_FORM_NONE:
    case AF_FORM_UNBOUND: return AF_VOID;
    default: return (AfType)form;
    }
}

const AfPyType *af_scalar_type(AfPyTypes *types, AfForm form)
{
    return af_intern(types, (AfPyType){AF_SORT_SCALAR, .element = af_form_type(form), .forms = 1u << form});
}

const AfPyType *af_wide_type(AfPyTypes *types, uint32_t bits, bool is_natural)
{
    return af_intern(types, (AfPyType){AF_SORT_WIDE, bits == 64 && is_natural ? AF_U64 : AF_I256,
                                       .number = bits, .is_certain = is_natural});
}

AfType *af_leaf_types(const AfPyType *t, AfType *out)
{
    for (uint32_t i = 0; i < t->nitems; i++)
        out = af_leaf_types(t->items[i], out);
    for (uint32_t i = 0; i < own_leaves(t); i++) {
        if (t->sort == AF_SORT_SCALAR)
            *out++ = i == 0 && t->element != AF_VOID ? t->element : AF_U8;
        else if (t->sort == AF_SORT_ARRAY)
            *out++ = i == AF_LEAF_OWNER ? AF_REF : i == AF_LEAF_DATA ? AF_PTR : AF_I64;
        else
            *out++ = t->sort == AF_SORT_WIDE ? t->element : t->sort == AF_SORT_CHARACTER ? AF_U32 : AF_HANDLE;
    }
    return out;
}

AfNumber af_convert_number(AfNumber n, AfType from, AfType to)
{
    int64_t whole = 0;
    double parts[2] = {0, 0};
    switch (from) {
    case AF_BOOL:
    case AF_U8: whole = n.u8; break;
    case AF_I8: whole = (int64_t)n.i8; break;
    case AF_U16: whole = n.u16; break;
    case AF_I16: whole = n.i16; break;
    case AF_U32: whole = n.u32; break;
    case AF_I32: whole = n.i32; break;
    case AF_U64:
    case AF_I64: whole = n.i64; break;
    case AF_F16: return af_convert_number((AfNumber){.f64 = {af_half_value(n.u16)}}, AF_F64, to);
    default:
        for (int i = 0; i <= af_is_complex(from); i++)
            parts[i] = af_part_type(from) == AF_F32 ? n.f32[i] : n.f64[i];
        whole = af_is_inexact(to) ? 0 : (int64_t)parts[0];
    }
    if (!af_is_inexact(from))
        parts[0] = from == AF_U64 ? (double)(uint64_t)whole : (double)whole;
    if (!af_is_inexact(to))
        return (AfNumber){.i64 = whole};
    if (to == AF_F16)
        return (AfNumber){.i64 = af_half_bits(parts[0])};
    return af_part_type(to) == AF_F32 ? (AfNumber){.f32 = {(float)parts[0], (float)parts[1]}}
                                      : (AfNumber){.f64 = {parts[0], parts[1]}};
}

uint32_t af_count_words(const AfPyType *t)
{
    uint32_t words =
        own_leaves(t) + (t->sort == AF_SORT_SCALAR || t->sort == AF_SORT_WIDE ? af_words(t->element) - 1 : 0);
    for (uint32_t i = 0; i < t->nitems; i++)
        words += af_count_words(t->items[i]);
    return words;
}
