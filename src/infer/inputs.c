/* inputs.c - arguments, and what a function reads from outside itself: globals, cells, defaults.
 * The dispatcher reads and guards them all at each call. Numbers and arrays are never frozen. */
#include "infer/objects.h"

PyObject *af_read_binding(const AfBinding *binding)
{
    PyObject *owner = binding->owner, *found;
    switch (binding->kind) {
    case AF_BIND_GLOBAL:
        found = PyDict_GetItemWithError(PyFunction_GET_GLOBALS(owner), binding->name);
        if (found)
            return found;
        return PyDict_GetItemWithError(((PyFunctionObject *)owner)->func_builtins, binding->name);
    case AF_BIND_ATTRIBUTE: return PyDict_GetItemWithError(PyModule_GetDict(owner), binding->name);
    case AF_BIND_CELL: return PyCell_GET(owner);
    case AF_BIND_MEMBER: return _PyType_Lookup((PyTypeObject *)owner, binding->name);
    case AF_BIND_SETTING:
        /* The function keeps what its getter returns. */
        found = PyObject_GenericGetAttr(owner, binding->name);
        Py_XDECREF(found);
        return found;
    case AF_BIND_CODE: return PyFunction_GET_CODE(owner);
    case AF_BIND_DEFAULTS: return PyFunction_GET_DEFAULTS(owner);
    case AF_BIND_KEYWORD_DEFAULT:
        found = PyFunction_GET_KW_DEFAULTS(owner);
        return found ? PyDict_GetItemWithError(found, binding->name) : NULL;
    }
    return NULL;
}

PyObject *af_namespace_of(const AfBinding *binding)
{
    return binding->kind == AF_BIND_GLOBAL      ? PyFunction_GET_GLOBALS(binding->owner)
           : binding->kind == AF_BIND_ATTRIBUTE ? PyModule_GetDict(binding->owner)
                                                : NULL;
}

/* A module's attribute is also a global of its functions. */
uint64_t af_binding_key(const AfBinding *binding)
{
    PyObject *home = af_namespace_of(binding);
    return af_hash(af_hash((uintptr_t)(home ? home : binding->owner), (uintptr_t)binding->name),
                   home ? AF_BIND_GLOBAL : binding->kind);
}

uint32_t af_add_input(AfInfer *in, PyObject *object, const AfPyType *type)
{
    uint32_t first = in->words.n, most = 4 * type->nleaves;
    uint64_t *words = AF_NEW(in->cx, uint64_t, most);
    AfBuffer *owners = AF_NEW(in->cx, AfBuffer, most / AF_LEAF_EXTENTS);
    AfUnboxer out = {words, owners};
    af_unbox(type, object, &out);
    in->plan->input_arrays += (uint32_t)(out.owner - owners);
    while (words < out.word)
        AF_PUSH(in->cx, in->words, *words++);
    in->plan->input_words = in->words.n;
    return first;
}

/* A routine has one node for each input, in all passes. It joins the entry when the last pass is over. */
AfNode *af_input_leaf(AfInfer *in, AfType type, uint32_t word)
{
    AfRoutine *routine = in->path.frame ? in->path.frame->scope->routine : in->routines.at[0];
    AfNode *n = af_map_get(&routine->input_at, word);
    if (!n) {
        n = af_new_apply(in->b.module, in->b.loc, AF_INPUT, type, AF_NODES(af_i64(&in->b, word)));
        af_map_add(in->cx, &routine->input_at, word, n);
        AF_PUSH(in->cx, routine->inputs, n);
    }
    return n;
}

static uint64_t pin(AfInfer *in, const AfNode *input)
{
    uint32_t word = (uint32_t)input->in[0]->integer;
    AF_EACH (known, in->plan->pins)
        if (known.word == word)
            return known.value;
    AF_PUSH(&in->plan->cx, in->plan->pins, (AfPin){word, in->words.at[word]});
    return in->words.at[word];
}

AfNode *af_if_short(AfInfer *in, AfNode *extent)
{
    enum { SHORT = 8 };
    if (af_is(extent, AF_INPUT) && af_map_get(&in->singles, (uint64_t)extent->in[0]->integer))
        return af_i64(&in->b, 1);
    if (!in->request->specialises || !af_is(extent, AF_INPUT) ||
        in->words.at[extent->in[0]->integer] - 1 >= SHORT)
        return extent;
    in->plan->is_specialised = true;
    return af_i64(&in->b, (int64_t)pin(in, extent));
}

static const AfNode *input_behind(const AfNode *extent)
{
    extent = af_is(extent, AF_NATURAL) ? extent->in[0] : extent;
    return af_is(extent, AF_INPUT) ? extent : NULL;
}

void af_notice_broadcast(AfInfer *in, const AfNode *single, const AfNode *other)
{
    const AfNode *ours = input_behind(single), *theirs = input_behind(other);
    if (!ours || in->words.at[ours->in[0]->integer] != 1 ||
        (theirs ? in->words.at[theirs->in[0]->integer] == 1 : other->kind != AF_CONST))
        return;
    pin(in, ours);
    af_map_add(in->cx, &in->singles, (uint64_t)ours->in[0]->integer, in);
    in->unsettled = in->starts_afresh = true;
}

/* A vector of elements that lie this close is read at once, as for one channel of an image. */
static void specialise_spacing(AfInfer *in, AfNode **stride, int64_t item_bytes)
{
    enum { WIDEST = 4 };
    if (!in->request->specialises || !af_is(*stride, AF_INPUT))
        return;
    int64_t bytes = (int64_t)in->words.at[(*stride)->in[0]->integer];
    if (bytes % item_bytes || (bytes != -item_bytes && (bytes <= 0 || bytes > WIDEST * item_bytes)))
        return;
    in->plan->is_specialised = true;
    *stride = af_i64(&in->b, (int64_t)pin(in, *stride));
}

/* The strides become constants too, as far as the array is dense. */
static void specialise_array(AfInfer *in, AfValue v)
{
    uint32_t rank = v.type->rank;
    AfNode **extents = v.leaves + AF_LEAF_EXTENTS, **strides = extents + rank;
    uint64_t dense = (uint64_t)af_types[v.type->element].bytes;
    for (uint32_t k = 0; k < rank; k++) {
        uint32_t axis = v.type->order == AF_ORDER_F ? k : rank - 1 - k;
        if (!k)
            specialise_spacing(in, &strides[axis], (int64_t)dense);
        if (k && dense && af_is(strides[axis], AF_INPUT) &&
            in->words.at[strides[axis]->in[0]->integer] == dense)
            strides[axis] = af_i64(&in->b, (int64_t)pin(in, strides[axis]));
        extents[axis] = af_if_short(in, extents[axis]);
        dense *= extents[axis]->kind == AF_CONST ? (uint64_t)extents[axis]->integer : 0;
    }
}

static AfValue read_input(AfInfer *in, const AfPyType *type, uint32_t *word)
{
    if (type->nitems || type->sort == AF_SORT_TUPLE) {
        AfValue *items = AF_NEW(in->cx, AfValue, type->nitems);
        for (uint32_t i = 0; i < type->nitems; i++)
            items[i] = read_input(in, type->items[i], word);
        AfValue v = af_compound(in, type->sort, type->nitems, items);
        if (type->sort == AF_SORT_TUPLE && !in->request->standalone)
            v.leaves[v.type->nleaves - 1] = af_input_leaf(in, AF_HANDLE, *word);
        *word += type->sort == AF_SORT_TUPLE;
        return v;
    }
    AfPyType plain =
        type->sort == AF_SORT_OBJECT ? *af_expect_like(in, (PyObject *)in->words.at[*word]) : *type;
    if (plain.sort != type->sort)
        plain = *type;
    plain.is_certain = type->is_certain;
    plain.unit_stride = false;
    AfValue v = {af_intern(&in->plan->types, plain), AF_NEW(in->cx, AfNode *, type->nleaves)};
    AfType *types = AF_NEW(in->cx, AfType, type->nleaves);
    af_leaf_types(type, types);
    for (uint32_t i = 0; i < type->nleaves; *word += af_words(types[i++]))
        v.leaves[i] = af_input_leaf(in, types[i], *word);
    if (type->sort == AF_SORT_ARRAY)
        v.leaves[AF_LEAF_IDENTITY] = af_i64(&in->b, 0);
    if (type->unit_stride) {
        uint32_t fastest = type->order == AF_ORDER_F ? 0 : type->rank - 1;
        v.leaves[AF_LEAF_EXTENTS + type->rank + fastest] = af_i64(&in->b, af_types[type->element].bytes);
    }
    if (type->sort == AF_SORT_ARRAY)
        specialise_array(in, v);
    return v;
}

AfValue af_input(AfInfer *in, const AfPyType *type, uint32_t word)
{
    return read_input(in, type, &word);
}

AfValue af_bound_value(AfInfer *in, AfBinding binding)
{
    AfPlan *plan = in->plan;
    /* Nothing that the prelude reads ever changes. */
    PyObject *reader = PyFunction_Check(binding.owner) ? binding.owner : in->path.frame->scope->function;
    if (af_is_in_prelude(reader))
        return af_read_binding(&binding) ? af_literal(in, af_read_binding(&binding)) : af_absent(in);
    if (binding.kind == AF_BIND_GLOBAL &&
        (!PyDict_CheckExact(PyFunction_GET_GLOBALS(binding.owner)) ||
         !PyDict_CheckExact(((PyFunctionObject *)binding.owner)->func_builtins)))
        af_decline(in, "globals that are not a plain dict");
    uint64_t key = af_hash(af_binding_key(&binding), binding.kind);
    AfBinding *known = af_map_get(&in->bindings, key);
    if (!known) {
        PyObject *object = af_read_binding(&binding);
        bool acts =
            object && !binding.is_held &&
            (PyFunction_Check(object) || af_overload_of(in, object) || binding.kind == AF_BIND_SETTING ||
             (binding.kind == AF_BIND_MEMBER && (Py_TYPE(object)->tp_descr_get || PyCallable_Check(object))));
        if (in->request->standalone)
            return acts ? af_constant(in, object) : af_freeze(in, object);
        known = AF_NEW(in->cx, AfBinding, 1);
        *known = binding;
        known->type = acts ? af_constant(in, object).type : af_type_of(&plan->types, object);
        known->word = af_add_input(in, object, known->type);
        known->is_variable =
            binding.is_held || (object && !known->type->object && binding.kind <= AF_BIND_MEMBER);
        known->slot = binding.is_held ? plan->nslots++ : 0;
        in->unsettled |= known->is_variable && !in->reads_variables;
        in->reads_variables |= known->is_variable;
        plan->namespaces |= af_namespace_bit(af_namespace_of(known));
        af_hold(&plan->types, known->owner);
        if (known->name)
            af_hold(&plan->types, known->name);
        AF_PUSH(&plan->cx, plan->bindings, *known);
        af_map_add(in->cx, &in->bindings, key, known);
    }
    return af_input(in, known->type, known->word);
}

bool af_is_changing(const AfInfer *in, const AfBinding *binding)
{
    uint64_t key = af_binding_key(binding);
    return af_map_get(&in->changing, key) || af_map_get(&in->request->profile->changing, key);
}

void af_will_change(AfInfer *in, const AfBinding *binding)
{
    if (af_is_changing(in, binding))
        return;
    uint64_t key = af_binding_key(binding);
    af_map_add(in->cx, &in->changing, key, in);
    for (uint32_t i = 0; i < in->plan->bindings.n; i++)
        in->plan->bindings.at[i].is_changing |= af_binding_key(&in->plan->bindings.at[i]) == key;
    in->unsettled = true;
    in->starts_afresh |= in->plan->held.n > 0;
}

PyObject *af_known_object(AfInfer *in, AfValue v)
{
    if (!af_is_object(v) || !af_is(v.leaves[0], AF_INPUT))
        return v.type->object;
    return af_constant(in, (PyObject *)pin(in, v.leaves[0])).type->object;
}

AfValue af_known_text(AfInfer *in, AfValue v)
{
    bool is_input = v.type->class == &PyUnicode_Type && v.type->is_certain && af_is(v.leaves[0], AF_INPUT);
    if (!is_input || !PyUnicode_CHECK_INTERNED((PyObject *)in->words.at[v.leaves[0]->in[0]->integer]))
        return v;
    return af_constant(in, af_known_object(in, v));
}

int64_t af_known(AfInfer *in, AfNode *n, const char *what)
{
    if (n->kind == AF_CONST)
        return n->integer;
    bool may_pin = !in->request->standalone || in->request->standalone->may_pin;
    if (!may_pin || !af_is(n, AF_INPUT) || (n->type != AF_I64 && n->type != AF_BOOL && n->type != AF_F64))
        af_decline(in, "%s that is computed at run time", what);
    return (int64_t)pin(in, n);
}
