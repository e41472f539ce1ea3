/* handles.c - making objects of values, and finding out an object's class. */
#include "infer/heap/heap.h"

static AfNode *raw(AfInfer *in, AfType type, const void *address)
{
    return af_integer(in->b.module, type, (int64_t)address);
}

AfNode *af_constant_handle(AfInfer *in, PyObject *object)
{
    af_constant(in, object);
    return raw(in, AF_HANDLE, object);
}

AfValue af_object_value(AfInfer *in, const AfPyType *type, AfNode *handle)
{
    AfValue v = {type, AF_NEW(in->cx, AfNode *, 1)};
    v.leaves[0] = handle;
    return v;
}

AfNode *af_field(AfInfer *in, AfNode *object, AfType type, int64_t offset)
{
    return af_emit(&in->b, AF_FIELD, type, AF_NODES(object, af_i64(&in->b, offset)));
}

AfNode *af_address_in(AfInfer *in, AfNode *object, int64_t offset)
{
    AfBuilder *b = &in->b;
    return af_offset(b, af_emit(b, AF_ADDRESS, AF_PTR, 1, &object), af_i64(b, 1), af_i64(b, offset));
}

AfNode *af_load_from(AfInfer *in, AfNode *object, AfType type, int64_t offset)
{
    return af_emit(&in->b, AF_LOAD, type, AF_NODES(object, af_address_in(in, object, offset)));
}

AfNode *af_is_this(AfInfer *in, AfNode *pointer, const void *address)
{
    return af_op2(&in->b, AF_EQ, pointer, raw(in, pointer->type, address));
}

AfNode *af_attempt(AfInfer *in, AfPrim prim, AfType type, AfNode *site, uint32_t nin,
                   AfNode *const operands[])
{
    AfNode **all = AF_NEW(in->cx, AfNode *, nin + 2);
    for (uint32_t i = 0; i < nin; i++)
        all[i] = operands[i];
    all[nin] = af_checkpoint(in);
    all[nin + 1] = site;
    return af_emit(&in->b, prim, type, nin + 2, all);
}

AfNode *af_memory_site(AfInfer *in)
{
    return af_site(in, AF_MEMORY_ERROR, "no memory");
}

/* --- Boxing --- */

static AfNode *box_scalar(AfInfer *in, AfValue v)
{
    AfForm form = af_only_form(v.type);
    if (form == AF_FORM_NONE || form == AF_FORM_UNBOUND)
        return af_constant_handle(in, form == AF_FORM_NONE ? Py_None : in->request->unbound);
    AfNode *x = v.leaves[0];
    if (form == AF_FORM_BOOL)
        return af_select(&in->b, x, af_constant_handle(in, Py_True), af_constant_handle(in, Py_False));
    if (form != AF_FORM_INT && form != AF_FORM_FLOAT)
        return NULL;
    /* A number that came out of an object goes back into the same one. */
    if (form == AF_FORM_INT ? af_is(x, AF_UNBOX) : af_is(x, AF_FIELD))
        return x->in[0];
    if (x->kind == AF_CONST)
        return af_constant_handle(in, af_own(in->cx, form == AF_FORM_INT ? PyLong_FromLongLong(x->integer)
                                                                         : PyFloat_FromDouble(x->real)));
    return af_attempt(in, form == AF_FORM_INT ? AF_BOX_INT : AF_BOX_FLOAT, AF_HANDLE, af_memory_site(in), 1,
                      &x);
}

AfNode *af_new_sequence_of(AfInfer *in, PyTypeObject *class, AfValue items)
{
    AfValue *all = af_items(in, items);
    AfNode **handles = AF_NEW(in->cx, AfNode *, items.type->nitems);
    for (uint32_t i = 0; i < items.type->nitems; i++)
        handles[i] = af_handle_of(in, all[i]);
    AfNode *pack = af_emit(&in->b, AF_PACK, AF_BUNDLE, items.type->nitems, handles);
    return af_attempt(in, AF_NEW_SEQUENCE, AF_HANDLE, af_memory_site(in),
                      AF_NODES(af_constant_handle(in, (PyObject *)class), pack));
}

static AfNode *box_words(AfInfer *in, AfValue v)
{
    if (v.type->has_instances)
        v = af_settle_items(in, v);
    AfNode *site = af_new_site(in, (AfSite){AF_MEMORY_ERROR, .why = "no memory", .type = v.type});
    return af_attempt(in, AF_BOX, AF_HANDLE, site,
                      AF_NODES(af_emit(&in->b, AF_PACK, AF_BUNDLE, v.type->nleaves, v.leaves)));
}

static AfValue copy_of(AfInfer *in, AfValue v)
{
    AfNode **leaves = AF_NEW(in->cx, AfNode *, v.type->nleaves);
    memcpy(leaves, v.leaves, v.type->nleaves * sizeof(AfNode *));
    return (AfValue){v.type, leaves};
}

/* From here on the tuple is one that came from this object. */
static AfNode *box_tuple(AfInfer *in, AfValue v)
{
    uint32_t last = v.type->nleaves - 1;
    AfNode *origin = v.leaves[last];
    bool is_sure = origin->kind == AF_CONST
                       ? origin->integer != (int64_t)Py_None
                       : origin->kind == AF_APPLY && origin->prim != AF_SELECT && origin->prim != AF_RESULT;
    if (is_sure)
        return origin;
    AfValue boxed = copy_of(in, v);
    boxed.leaves[last] =
        origin->kind == AF_CONST ? af_new_sequence_of(in, &PyTuple_Type, v) : box_words(in, v);
    if (!v.type->has_state && !v.type->has_instances)
        af_replace_value(in, v, boxed);
    return boxed.leaves[last];
}

/* From here on a view is this object, which Python code may keep or reshape. */
static AfNode *box_array(AfInfer *in, AfValue v)
{
    bool is_whole = af_equals(v.leaves[AF_LEAF_IDENTITY], 0);
    if (is_whole && af_is(v.leaves[AF_LEAF_OWNER], AF_ADOPT))
        return v.leaves[AF_LEAF_OWNER]->in[0];
    AfNode *handle = box_words(in, v);
    if (!is_whole) {
        AfValue boxed = copy_of(in, v);
        boxed.leaves[AF_LEAF_OWNER] = af_emit(&in->b, AF_ADOPT, AF_REF, 1, &handle);
        boxed.leaves[AF_LEAF_IDENTITY] = af_i64(&in->b, 0);
        af_replace_value(in, v, boxed);
    }
    return handle;
}

/* With Python and without. */
static bool is_boxed_alike(AfValue v)
{
    return af_is_instance(v) || af_is_sort(v, AF_SORT_CONSTANT) || af_is_sort(v, AF_SORT_CHARACTER);
}

AfNode *af_handle_of(AfInfer *in, AfValue v)
{
    AfNode *handle = NULL;
    if (in->request->standalone && v.type->sort > AF_SORT_SCALAR && !is_boxed_alike(v))
        return af_box_on_heap(in, v);
    switch (v.type->sort) {
    case AF_SORT_OBJECT:
    case AF_SORT_PENDING: return v.leaves[0];
    case AF_SORT_INSTANCE: return af_make_real(in, v).leaves[0];
    case AF_SORT_CONSTANT: return af_constant_handle(in, v.type->object);
    case AF_SORT_CHARACTER:
        return af_attempt(in, AF_BOX_CHARACTER, AF_HANDLE, af_memory_site(in), 1, v.leaves);
    case AF_SORT_TUPLE: return box_tuple(in, af_replacement(in, v));
    case AF_SORT_ARRAY: return box_array(in, af_replacement(in, v));
    case AF_SORT_LIST: return af_new_sequence_of(in, &PyList_Type, v);
    case AF_SORT_SCALAR: handle = af_has_choice(v.type) ? NULL : box_scalar(in, v); break;
    default: break;
    }
    return handle ? handle : (in->request->standalone ? af_box_on_heap : box_words)(in, v);
}

AfValue af_as_object(AfInfer *in, AfValue v)
{
    if (af_is_instance(v))
        return af_make_real(in, v);
    if (in->request->standalone)
        return af_as_heap_object(in, v);
    if (af_is_sort(v, AF_SORT_LIST))
        v = af_settle_items(in, v);
    const AfPyType *boxed = af_expect_boxed(in, v.type);
    AfPyType type = {AF_SORT_OBJECT, .class = af_is_sort(v, AF_SORT_TUPLE) ? &PyTuple_Type : NULL};
    if (boxed && boxed->sort == AF_SORT_OBJECT)
        type = *boxed;
    else if (v.type->object)
        type.class = Py_TYPE(v.type->object);
    type.is_certain =
        type.class && !PyType_HasFeature(type.class, Py_TPFLAGS_HEAPTYPE) && !af_is_sort(v, AF_SORT_PENDING);
    if (!type.hint && type.class && af_noise_of_class(type.class) != AF_INERT) {
        /* The items of one display may be several lists, which are then expected to be alike. */
        type.hint = af_hint_for(in, af_hint_here(in, 0), v.type);
        af_learn(in, type.hint, AF_PART_ITEM, af_expected_items(in, v));
    }
    return af_object_value(in, af_intern(&in->plan->types, type), af_handle_of(in, v));
}

AfValue af_settle_items(AfInfer *in, AfValue v)
{
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        items[i] = af_settle(in, items[i]);
    return af_compound(in, v.type->sort, v.type->nitems, items);
}

AfValue af_settle(AfInfer *in, AfValue v)
{
    if (!(v.type->has_state || v.type->has_instances) || af_is_sort(v, AF_SORT_ITERATOR))
        return v;
    return v.type->sort >= AF_SORT_LIST || af_is_instance(v) ? af_as_object(in, v) : af_settle_items(in, v);
}

AfValue af_settle_state(AfInfer *in, AfValue v)
{
    return v.type->has_state ? af_settle(in, v) : v;
}

void af_put(AfInfer *in, AfNode *owner, AfNode *slot, AfValue v)
{
    bool is_number = v.type->forms == 1u << AF_FORM_INT || v.type->forms == 1u << AF_FORM_FLOAT;
    AfNode *x = is_number ? v.leaves[0] : NULL;
    if (!x || x->kind == AF_CONST || af_is(x, AF_UNBOX) || af_is(x, AF_FIELD))
        x = af_handle_of(in, v);
    af_will_write(in, owner);
    af_attempt(in, AF_PUT, AF_VOID, af_memory_site(in), AF_NODES(owner, slot, x));
}

/* --- Classes --- */

void af_guard_operand(AfInfer *in, AfNode *condition, AfNode *object)
{
    af_check_object(in, condition, object, in->path.frame->next, AF_SEEN_OPERAND);
}

AfNode *af_has_class(AfInfer *in, AfNode *object, PyTypeObject *class)
{
    /* Only an instance of a class that is written in Python can be given another. */
    bool may_change = PyType_HasFeature(class, Py_TPFLAGS_HEAPTYPE);
    af_constant(in, (PyObject *)class);
    return af_is_this(
        in, (may_change ? af_load_from : af_field)(in, object, AF_PTR, offsetof(PyObject, ob_type)), class);
}

PyTypeObject *af_class_of(AfInfer *in, AfValue object)
{
    if (object.type->is_certain || af_is_sort(object, AF_SORT_INSTANCE))
        return object.type->class;
    AfNode *handle = object.leaves[0];
    if (in->request->standalone) {
        if (!object.type->class)
            af_decline(in, "an operation on objects of many classes");
        return af_take_from_heap(in, handle, object.type).type->class;
    }
    const AfSeen *seen = af_seen(in->request->profile, in->path.frame->next, AF_SEEN_OPERAND);
    if (seen && seen->is_mixed)
        af_decline(in, "an operation on objects of many classes");
    AfChoice choice = {handle, .n = 0};
    if (object.type->class)
        choice.classes[choice.n++] = object.type->class;
    for (uint32_t i = 0; seen && i < seen->n; i++) {
        PyTypeObject *class = af_class_of_type(seen->types[i]);
        uint32_t k = 0;
        while (k < choice.n && choice.classes[k] != class)
            k++;
        choice.classes[k] = class;
        choice.n += k == choice.n;
    }
    for (const AfChosen *chosen = in->path.chosen; chosen; chosen = chosen->older) {
        if (chosen->handle == handle) {
            choice.classes[0] = chosen->class;
            choice.n = 1;
            break;
        }
    }
    if (choice.n != 1) {
        in->choice = choice;
        in->failure = AF_EXIT_LEARN;
        af_decline(in, "an object whose class is not known yet");
    }
    af_guard_operand(in, af_has_class(in, handle, choice.classes[0]), handle);
    return choice.classes[0];
}
