/* rules.c - the operations that have other rules on this heap than on CPython's. */
#include "infer/heap/heap.h"

static AfValue build_keyed(AfInfer *in, const AfNode *n, const AfValue *x)
{
    bool is_dict = n->prim == AF_PY_DICT;
    AfValue made = af_new_on_heap(
        in, af_certain_type(in, is_dict ? &PyDict_Type : &PySet_Type, af_hint_here(in, 0)), 0, NULL);
    for (uint32_t i = 0; i < n->nin; i += 1 + is_dict)
        is_dict ? af_store_item(in, made, x[i], x[i + 1]) : af_add_item(in, made, x[i]);
    return made;
}

/* Lists that become objects at one place would share a hint, so each display brings its own. */
static AfValue with_hint(AfInfer *in, AfValue list)
{
    AfPyType type = *list.type;
    type.hint = af_hint_here(in, 0);
    return (AfValue){af_intern(&in->plan->types, type), list.leaves};
}

bool af_is_enum(AfInfer *in, AfValue v)
{
    return v.type->object &&
           PyObject_TypeCheck(v.type->object, (PyTypeObject *)af_stand_ins(in->cx, "EnumType"));
}

/* (level, names, module) */
static AfValue import(AfInfer *in, const AfNode *n)
{
    PyObject *globals = PyFunction_GET_GLOBALS(in->path.frame->scope->function);
    return af_constant(
        in, af_own(in->cx, PyImport_ImportModuleLevelObject(n->in[2]->object, globals, NULL, n->in[1]->object,
                                                            (int)PyLong_AsLong(n->in[0]->object))));
}

AfValue af_apply_on_heap(AfInfer *in, const AfNode *n, AfValue *x)
{
    AfObjectKind kind = n->nin && x[0].type && af_is_object(x[0]) ? af_kind_of(x[0]) : AF_IS_OPAQUE;
    switch (n->prim) {
    case AF_PY_LIST: return with_hint(in, af_compound(in, AF_SORT_LIST, n->nin, x));
    case AF_PY_SET:
    case AF_PY_DICT: return build_keyed(in, n, x);
    case AF_PY_EXTEND:
        if (af_is_sequence(x[0]) && af_is_sequence(x[1]))
            return with_hint(in, af_concatenate(in, AF_SORT_LIST, x[0], x[1])); /* fall through */
    case AF_PY_SET_UPDATE:
    case AF_PY_DICT_UPDATE: af_decline(in, "the items of %s", af_describe(in, x[1]));
    case AF_PY_APPEND:
        if (af_absorber_of_item(in).type)
            af_decline(in, "this generator expression");
        if (af_is_sequence(x[0]))
            return with_hint(in,
                             af_concatenate(in, AF_SORT_LIST, x[0], af_compound(in, AF_SORT_LIST, 1, x + 1)));
        /* fall through */
    case AF_PY_SET_ADD: af_add_item(in, x[0], x[1]); return x[0];
    case AF_PY_DICT_ADD: af_store_item(in, x[0], x[1], x[2]); return x[0];
    case AF_PY_GETITEM:
        return x[0].type->class == &PyDict_Type ? af_look_up_item(in, x[0], x[1], NULL) : (AfValue){0};
    case AF_PY_SETITEM:
        if (kind != AF_IS_LIST && kind != AF_IS_DICT)
            return (AfValue){0};
        (kind == AF_IS_LIST ? af_store_in_list : af_store_item)(in, x[0], x[1], x[2]);
        return af_none(in);
    case AF_PY_IN:
        kind = af_is_object(x[1]) ? af_kind_of(x[1]) : AF_IS_OPAQUE;
        return kind == AF_IS_DICT || kind == AF_IS_SET ? af_has_item(in, x[1], x[0]) : (AfValue){0};
    case AF_PY_ITER:
        if (af_is_enum(in, x[0]))
            x[0] = af_freeze(in, af_own(in->cx, PySequence_Tuple(x[0].type->object)));
        if (kind == AF_IS_DICT || kind == AF_IS_VIEW ||
            (kind == AF_IS_LIST && x[0].type->class != &PyList_Type))
            x[0] = af_call_service(in, "own", "walk", AF_ARGUMENTS(x[0]));
        else if (af_is_object(x[0]) && !af_is_indexed(in, af_class_of(in, x[0])))
            af_decline(in, "a loop over %s", af_describe(in, x[0]));
        return (AfValue){0};
    case AF_PY_IMPORT: return import(in, n);
    case AF_PY_IMPORT_FROM:
    case AF_PY_SPECIAL: return af_attribute(in, x[0], x[1]);
    case AF_PY_HANDLE:
    case AF_PY_HANDLED:
    case AF_PY_CATCHES: return af_use_exception(in, n->prim, x);
    default:
        return n->prim >= AF_PY_GLOBAL && n->prim <= AF_PY_CLOSURE && n->nin ? af_use_name_on_heap(in, n, x)
                                                                             : (AfValue){0};
    }
}
