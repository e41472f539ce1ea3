/* unboxing.c - guards an object that native code has read, and takes it apart. This is guard.c at run time.
 */
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

/* A guard that fails blames the whole object, so that the next version expects its like. */
typedef struct {
    AfInfer *in;
    const AfNode *node;
    int part;
    AfNode *whole;
} Taker;

static void require(const Taker *t, AfNode *condition)
{
    af_check_object(t->in, condition, t->whole, t->node, t->part);
}

static AfNode *attempt(const Taker *t, AfPrim prim, AfType type, const AfPyType *expected, AfNode *object,
                       AfNode *words)
{
    AfInfer *in = t->in;
    AfNode *site = af_new_site(in, (AfSite){AF_EXIT_LEARN, .why = "an object of another type",
                                            .node = t->node, .part = t->part, .type = expected});
    AfNode *exit = af_blame(in, t->whole);
    return words ? af_emit(&in->b, prim, type, AF_NODES(object, words, exit, site))
                 : af_emit(&in->b, prim, type, AF_NODES(object, exit, site));
}

static AfValue take_scalar(const Taker *t, AfNode *object, const AfPyType *type)
{
    AfInfer *in = t->in;
    AfBuilder *b = &in->b;
    AfValue v = {type, AF_NEW(in->cx, AfNode *, 2)};
    switch (type->forms) {
    case 1u << AF_FORM_NONE: require(t, af_is_this(in, object, Py_None)); break;
    case 1u << AF_FORM_INT: v.leaves[0] = attempt(t, AF_UNBOX, AF_I64, NULL, object, NULL); break;
    case 1u << AF_FORM_BOOL:
        require(t, af_has_class(in, object, &PyBool_Type));
        v.leaves[0] = af_is_this(in, object, Py_True);
        break;
    case 1u << AF_FORM_FLOAT:
        require(t, af_has_class(in, object, &PyFloat_Type));
        v.leaves[0] = af_field(in, object, AF_F64, offsetof(PyFloatObject, ob_fval));
        break;
    case 1u << AF_FORM_INT | 1u << AF_FORM_FLOAT:
        v.leaves[0] = attempt(t, AF_UNBOX, AF_F64, NULL, object, NULL);
        v.leaves[1] =
            af_select(b, af_has_class(in, object, &PyFloat_Type), af_integer(b->module, AF_U8, AF_FORM_FLOAT),
                      af_integer(b->module, AF_U8, AF_FORM_INT));
        break;
    default: {
        AfType types[2];
        AfNode *words = af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(b, 40))),
               *nobody = af_integer(b->module, AF_REF, 0);
        attempt(t, AF_UNPACK, AF_I64, type, object, words);
        af_leaf_types(type, types);
        for (uint32_t i = 0; i < type->nleaves; i++) {
            AfNode *word = af_offset(b, words, af_i64(b, i ? af_words(types[0]) : 0), af_i64(b, 8));
            v.leaves[i] = af_emit(b, AF_LOAD, types[i], AF_NODES(nobody, word));
        }
    }
    }
    return v;
}

static AfNode *load_word(AfInfer *in, AfNode *owner, AfNode *words, uint32_t k)
{
    return af_emit(&in->b, AF_LOAD, AF_I64,
                   AF_NODES(owner, af_offset(&in->b, words, af_i64(&in->b, k), af_i64(&in->b, 8))));
}

/* An array that has been contiguous so far is expected to stay so, which a few fields tell. */
static void guard_array(const Taker *t, AfNode *object, const AfPyType *type)
{
    AfInfer *in = t->in;
    AfBuilder *b = &in->b;
    const AfSeen *seen = af_seen(in->request->profile, t->node, t->part);
    if (!type->unit_stride || type->order != AF_ORDER_C || (seen && seen->misses)) {
        attempt(t, AF_UNPACK, AF_I64, type, object, af_integer(b->module, AF_PTR, 0));
        return;
    }
    int wanted = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED | (type->writable ? NPY_ARRAY_WRITEABLE : 0);
    require(t, af_has_class(in, object, &PyArray_Type));
    AfNode *flags = af_load_from(in, object, AF_I32, offsetof(PyArrayObject_fields, flags));
    AfNode *rank = af_load_from(in, object, AF_I32, offsetof(PyArrayObject_fields, nd));
    AfNode *dtype = af_load_from(in, object, AF_PTR, offsetof(PyArrayObject_fields, descr));
    AfNode *fits =
        af_op2k(b, AF_EQ, af_op2k(b, AF_AND, flags, INT32_MIN | wanted | NPY_ARRAY_WRITEABLE), wanted);
    fits = af_op2(b, AF_AND, fits, af_op2k(b, AF_EQ, rank, type->rank));
    require(t, af_op2(b, AF_AND, fits, af_is_this(in, dtype, af_dtype_of(type->element))));
}

static AfValue take_array(const Taker *t, AfNode *object, const AfPyType *type)
{
    AfInfer *in = t->in;
    AfBuilder *b = &in->b;
    guard_array(t, object, type);
    AfPyType plain = *type;
    plain.unit_stride = false;
    AfValue v = {af_intern(&in->plan->types, plain), AF_NEW(in->cx, AfNode *, type->nleaves)};
    v.leaves[AF_LEAF_OWNER] = af_emit(b, AF_ADOPT, AF_REF, 1, &object);
    v.leaves[AF_LEAF_DATA] = af_load_from(in, object, AF_PTR, offsetof(PyArrayObject_fields, data));
    v.leaves[AF_LEAF_IDENTITY] = af_i64(b, 0);
    AfNode *extents = af_load_from(in, object, AF_PTR, offsetof(PyArrayObject_fields, dimensions));
    AfNode *strides = af_load_from(in, object, AF_PTR, offsetof(PyArrayObject_fields, strides));
    for (uint32_t axis = 0; axis < type->rank; axis++) {
        bool is_unit = type->unit_stride && axis == (type->order == AF_ORDER_F ? 0 : type->rank - 1);
        v.leaves[AF_LEAF_EXTENTS + axis] = load_word(in, object, extents, axis);
        v.leaves[AF_LEAF_EXTENTS + type->rank + axis] =
            is_unit ? af_i64(b, af_types[type->element].bytes) : load_word(in, object, strides, axis);
    }
    return v;
}

static AfValue take(const Taker *t, AfNode *object, const AfPyType *type)
{
    AfInfer *in = t->in;
    switch (type->sort) {
    case AF_SORT_WIDE:
    case AF_SORT_SCALAR: return take_scalar(t, object, type);
    case AF_SORT_ARRAY: return take_array(t, object, type);
    case AF_SORT_CONSTANT:
        require(t, af_is_this(in, object, type->object));
        return af_constant(in, type->object);
    case AF_SORT_TUPLE: break;
    default: return af_object_value(in, type, object);
    }
    require(t, af_has_class(in, object, &PyTuple_Type));
    require(t, af_op2k(&in->b, AF_EQ, af_field(in, object, AF_I64, offsetof(PyVarObject, ob_size)),
                       type->nitems));
    AfValue *items = AF_NEW(in->cx, AfValue, type->nitems);
    for (uint32_t i = 0; i < type->nitems; i++)
        items[i] = take(t, af_field(in, object, AF_HANDLE, offsetof(PyTupleObject, ob_item) + 8 * (int64_t)i),
                        type->items[i]);
    AfValue tuple = af_compound(in, AF_SORT_TUPLE, type->nitems, items);
    tuple.leaves[tuple.type->nleaves - 1] = object;
    return tuple;
}

/* What was seen at this very place counts for more than a hint that says only "anything". */
static const AfPyType *combine(AfInfer *in, const AfPyType *hinted, const AfPyType *seen,
                               const AfPyType *missed)
{
    seen = af_blend(in, seen, missed);
    const AfPyType *both = af_blend(in, hinted, seen);
    bool is_vague = hinted && hinted->sort == AF_SORT_OBJECT && !hinted->class;
    return is_vague && seen && !missed ? seen : both;
}

AfValue af_take(AfInfer *in, AfNode *handle, const AfPyType *expected, int part)
{
    Taker t = {in, in->path.frame->next, AF_SEEN_OWN_USE + part, handle};
    expected = af_blend(in, expected, af_seen_type(in, t.node, t.part));
    if (!expected) {
        require(&t, af_bool(&in->b, false));
        in->failure = AF_EXIT_LEARN;
        af_decline(in, "an object whose type is not known yet");
    }
    return take(&t, handle, expected);
}

AfValue af_pending(AfInfer *in, AfNode *handle, const AfPyType *expected)
{
    if (in->request->standalone)
        return af_take_from_heap(in, handle, expected);
    return af_object_value(in, af_intern(&in->plan->types, (AfPyType){AF_SORT_PENDING, .inner = expected}),
                           handle);
}

static AfValue narrow(Taker *t, AfValue v, const AfPyType *seen, bool may_learn)
{
    AfInfer *in = t->in;
    if (!v.type->is_pending)
        return v;
    if (af_is_sort(v, AF_SORT_PENDING)) {
        t->part++;
        t->whole = v.leaves[0];
        const AfPyType *expected = combine(in, v.type->inner, seen, af_seen_type(in, t->node, t->part));
        if (!expected && may_learn && !af_seen(in->request->profile, t->node, AF_SEEN_RESULT)) {
            in->failure = AF_EXIT_LEARN;
            af_decline(in, "an object whose type is not known yet");
        }
        return take(t, t->whole, expected ? expected : af_object_type(in, NULL, NULL));
    }
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        items[i] =
            narrow(t, items[i], seen && seen->nitems == v.type->nitems ? seen->items[i] : NULL, may_learn);
    return af_compound(in, v.type->sort, v.type->nitems, items);
}

AfValue af_narrow(AfInfer *in, const AfNode *n, AfValue v, bool may_learn)
{
    if (!v.type->is_pending)
        return v;
    return narrow(&(Taker){in, n, .part = AF_SEEN_PARTS - 1}, v, af_seen_type(in, n, AF_SEEN_RESULT),
                  may_learn);
}
