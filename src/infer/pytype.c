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
           a->order == b->order && a->writable == b->writable && a->unit_stride == b->unit_stride &&
           a->object == b->object && a->nitems == b->nitems &&
           (!a->nitems || !memcmp(a->items, b->items, a->nitems * sizeof(AfPyType *)));
}

static uint32_t own_leaves(const AfPyType *t)
{
    switch (t->sort) {
    case AF_SORT_SCALAR: return (t->element != AF_VOID) + af_has_choice(t);
    case AF_SORT_ARRAY: return AF_LEAF_EXTENTS + 2 * t->rank;
    case AF_SORT_OPAQUE:
    case AF_SORT_TUPLE: return 1;
    default: return 0;
    }
}

const AfPyType *af_intern(AfPyTypes *types, AfPyType like)
{
    uint64_t key = af_hash(af_hash(like.sort, (uintptr_t)like.object), like.forms + like.rank);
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
    for (uint32_t i = 0; i < like.nitems; i++) {
        items[i] = like.items[i];
        t->nleaves += items[i]->nleaves;
        t->has_state |= items[i]->has_state;
    }
    if (t->object)
        af_hold(types, t->object);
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
            *out++ = AF_PTR;
    }
    return out;
}
