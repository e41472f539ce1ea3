/* standalone.c - what inference does differently for code that will have no Python beside it.
 * Globals are frozen, every return gives one type, and a `raise` is described, as nobody will run it. */
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

enum { LONGEST_FROZEN = 16 };

/* --- Arguments --- */

const AfPyType *af_loosen(AfInfer *in, const AfPyType *type)
{
    AfPyType loose = *type;
    const AfPyType **items = AF_NEW(in->cx, const AfPyType *, type->nitems);
    for (uint32_t i = 0; i < type->nitems; i++)
        items[i] = af_loosen(in, type->items[i]);
    loose.items = items;
    if (type->rank > 1 && !type->unit_stride)
        loose.order = AF_ORDER_ANY;
    return af_intern(&in->plan->types, loose);
}

/* --- Globals --- */

static uint32_t word_of_global(AfInfer *in, AfGlobalArray global)
{
    AfPlan *plan = in->plan;
    AF_EACH (known, plan->globals)
        if (known.array == global.array)
            return known.word;
    global.word = in->words.n;
    for (int leaf = AF_LEAF_OWNER; leaf <= AF_LEAF_DATA; leaf++)
        AF_PUSH(in->cx, in->words, 0);
    plan->input_words = in->words.n;
    af_hold(&plan->types, global.array);
    AF_PUSH(&plan->cx, plan->globals, global);
    return global.word;
}

/* It will be embedded as a dense copy, so neither its alignment nor its byte order matters. */
static AfValue freeze_array(AfInfer *in, PyArrayObject *array, AfType element)
{
    uint32_t rank = (uint32_t)PyArray_NDIM(array);
    AfOrder order = PyArray_ISFORTRAN(array) ? AF_ORDER_F : AF_ORDER_C;
    uint32_t word = word_of_global(in, (AfGlobalArray){(PyObject *)array, element, .order = order});
    AfPyType type = {AF_SORT_ARRAY, element, .rank = rank, .order = order, .writable = true};
    AfValue v = {af_intern(&in->plan->types, type), AF_NEW(in->cx, AfNode *, AF_LEAF_EXTENTS + 2 * rank)};
    v.leaves[AF_LEAF_OWNER] = af_input_leaf(in, AF_REF, word + AF_LEAF_OWNER);
    v.leaves[AF_LEAF_DATA] = af_input_leaf(in, AF_PTR, word + AF_LEAF_DATA);
    v.leaves[AF_LEAF_IDENTITY] = af_i64(&in->b, 0);
    int64_t stride = af_types[element].bytes;
    for (uint32_t k = 0; k < rank; k++) {
        int axis = (int)(order == AF_ORDER_F ? k : rank - 1 - k);
        v.leaves[AF_LEAF_EXTENTS + axis] = af_i64(&in->b, PyArray_DIM(array, axis));
        v.leaves[AF_LEAF_EXTENTS + rank + axis] = af_i64(&in->b, stride);
        stride *= Py_MAX(PyArray_DIM(array, axis), 1);
    }
    return v;
}

static AfValue freeze_items(AfInfer *in, AfSort sort, uint32_t n, PyObject *const *objects)
{
    AfValue *items = AF_NEW(in->cx, AfValue, n);
    for (uint32_t i = 0; i < n; i++)
        items[i] = af_freeze(in, objects[i]);
    return af_compound(in, sort, n, items);
}

AfValue af_freeze(AfInfer *in, PyObject *object)
{
    if (!object)
        return af_absent(in);
    PyArrayObject *array = (PyArrayObject *)object;
    for (AfType t = AF_BOOL; t <= AF_C128 && PyArray_CheckExact(object); t++)
        if (PyArray_DESCR(array)->kind == af_types[t].kind && PyArray_ITEMSIZE(array) == af_types[t].bytes &&
            PyArray_NDIM(array) <= AF_MAX_RANK)
            return freeze_array(in, array, t);
    if (PyTuple_CheckExact(object) && PyTuple_GET_SIZE(object) <= LONGEST_FROZEN)
        return freeze_items(in, AF_SORT_TUPLE, (uint32_t)Py_SIZE(object), PySequence_Fast_ITEMS(object));
    const AfPyType *type = af_type_of(&in->plan->types, object);
    if (type->sort == AF_SORT_RANGE)
        return freeze_items(in, AF_SORT_RANGE, 3, (PyObject **)(object + 1));
    if (type->sort != AF_SORT_OBJECT || PyUnicode_CheckExact(object) || PyFunction_Check(object))
        return af_literal(in, object);
    if (type->runs) {
        AfValue self = af_freeze(in, af_self_of(object));
        return af_compound(in, AF_SORT_METHOD, AF_VALUES(self, af_constant(in, type->runs)));
    }
    AfPyType shape = *af_expect_like(in, object);
    shape.is_certain = true;
    return shape.object
               ? af_constant(in, object)
               : af_object_value(in, af_intern(&in->plan->types, shape), af_constant_handle(in, object));
}

/* --- Addresses --- */

AfNode *af_symbol(AfInfer *in, AfSymbol symbol)
{
    AfPlan *plan = in->plan;
    uint32_t i = 0;
    while (i < plan->symbols.n && strcmp(plan->symbols.at[i].name, symbol.name) != 0)
        i++;
    if (i == plan->symbols.n) {
        symbol.name = af_format(&plan->cx, "%s", symbol.name);
        AF_PUSH(&plan->cx, plan->symbols, symbol);
    }
    return af_integer(in->b.module, AF_PTR, (int64_t)plan->symbols.at[i].name);
}

/* --- NumPy's named tuples --- */

AfValue af_name_fields(AfInfer *in, AfValue tuple, PyTypeObject *class)
{
    AfPyType named = *tuple.type;
    named.class = class;
    return (AfValue){af_intern(&in->plan->types, named), tuple.leaves};
}

AfValue af_named_field(AfInfer *in, AfValue tuple, PyObject *name)
{
    PyObject *fields = af_class_member(in, tuple.type->class, "_fields");
    for (uint32_t i = 0; i < tuple.type->nitems; i++)
        if (!PyUnicode_Compare(PyTuple_GET_ITEM(fields, i), name))
            return af_items(in, tuple)[i];
    af_decline(in, "this attribute of %s", af_describe(in, tuple));
}

/* --- Results --- */

/* A number whose class varies is given as its carrier. */
static const AfPyType *plain_scalar(AfInfer *in, const AfPyType *t)
{
    AfForm form = t->sort == AF_SORT_SCALAR && !af_has_choice(t) ? af_only_form(t) : (AfForm)t->element;
    for (AfForm python = AF_FORM_BOOL; python <= AF_FORM_COMPLEX; python++)
        if (t->forms >> python & 1 && !(t->forms >> form & 1) && af_form_type(python) == t->element)
            form = python;
    return af_scalar_type(&in->plan->types, t->element == AF_I256 ? AF_FORM_INT : form);
}

static bool is_number(const AfPyType *t)
{
    return t->sort == AF_SORT_WIDE || (t->sort == AF_SORT_SCALAR && t->forms < 1u << AF_FORM_NONE);
}

/* The type that C is given for a value, and for one that an earlier return gave, if there was one. */
static const AfPyType *widest_result(AfInfer *in, AfValue v, const AfPyType *earlier)
{
    if (is_number(v.type)) {
        AfNode *unknown[1] = {NULL};
        const AfPyType *own = plain_scalar(in, v.type);
        const AfPyType *both = earlier && is_number(earlier)
                                   ? af_join_types(in, (AfValue){earlier, unknown}, (AfValue){own, unknown})
                                   : NULL;
        return both ? plain_scalar(in, both) : earlier ? earlier : own;
    }
    if (!af_is_sort(v, AF_SORT_TUPLE) || (earlier && earlier->nitems != v.type->nitems))
        return earlier ? earlier : v.type;
    const AfPyType **types = AF_NEW(in->cx, const AfPyType *, v.type->nitems);
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        types[i] = widest_result(in, items[i], earlier ? earlier->items[i] : NULL);
    return af_tuple_type(in, v.type->nitems, types);
}

/* Bools, integers, floats and complex numbers each hold those before them. */
static int breadth(AfType t)
{
    return (t != AF_BOOL) + af_is_inexact(t) + af_is_complex(t);
}

static AfValue convert_number(AfInfer *in, AfValue v, const AfPyType *to)
{
    AfBuilder *b = &in->b;
    AfNode *x = v.leaves[0];
    if (breadth(x->type) > breadth(to->element))
        af_decline(in, "a result of type %s where %s is expected", af_types[x->type].name,
                   af_types[to->element].name);
    if (af_is_integer(x->type) && af_is_integer(to->element)) {
        AfNode *fits = x->type != AF_I256
                           ? af_fits(b, x, to->element)
                           : af_op2(b, AF_EQ, af_cast(b, af_cast(b, x, to->element), AF_I256), x);
        af_check(in, fits, AF_OVERFLOW_ERROR, "an integer that is out of range for its dtype");
    }
    return af_scalar(in, to->element, af_cast(b, x, to->element));
}

/* Returns a list of the numbers and arrays in a value. */
static AfValue convert_result(AfInfer *in, AfValue v, const AfPyType *to)
{
    AfValue flat = af_compound(in, AF_SORT_LIST, 0, NULL);
    if (af_is_none(v) && to->forms == v.type->forms)
        return flat;
    if (is_number(v.type) && is_number(to))
        return af_compound(in, AF_SORT_LIST, AF_VALUES(convert_number(in, v, to)));
    if (af_is_sort(v, AF_SORT_ARRAY) && to->sort == AF_SORT_ARRAY) {
        if (v.type->element != to->element || v.type->rank != to->rank)
            af_decline(in, "a result that is a %u-D array of %s where a %u-D array of %s is expected",
                       v.type->rank, af_types[v.type->element].name, to->rank, af_types[to->element].name);
        return af_compound(in, AF_SORT_LIST, 1, &v);
    }
    if (!af_is_sort(v, AF_SORT_TUPLE) || to->sort != AF_SORT_TUPLE || v.type->nitems != to->nitems)
        af_decline(
            in, v.type == to && !af_has_choice(to) ? "a result that is %s" : "a result of another type, %s",
            af_has_choice(v.type) && !is_number(v.type) ? "a number or None" : af_describe(in, v));
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < to->nitems; i++)
        flat = af_concatenate(in, AF_SORT_LIST, flat, convert_result(in, items[i], to->items[i]));
    return flat;
}

AfValue af_export_result(AfInfer *in, AfValue v)
{
    AfPlan *plan = in->plan;
    const AfPyType *type = in->request->standalone->result;
    if (af_has_anything(in, 1, &v))
        af_decline(in, "%s", AF_FOLLOWS);
    if (!type) {
        type = widest_result(in, v, plan->result);
        in->unsettled |= plan->result && plan->result != type;
    }
    AfValue flat = convert_result(in, v, type);
    plan->result = type;
    return flat;
}

/* --- Raising --- */

AfRaise *af_new_raise(AfInfer *in, PyObject *class, const char *message, const AfNode *node)
{
    AfRaise *raise = AF_NEW(&in->plan->cx, AfRaise, 1);
    *raise = (AfRaise){class, message, .node = node};
    af_hold(&in->plan->types, class);
    return raise;
}

const AfNode *af_start_of_raise(const AfGraph *g)
{
    const AfNode *start = g->last;
    for (const AfNode *n = start->prev; n && n->loc.line >= g->last->loc.line; start = n, n = n->prev) {
        bool is_operand = n->prim == AF_PY_KEEP || n->prim == AF_PY_TRY;
        for (const AfNode *user = n->next; user && !is_operand; user = user->next)
            for (uint32_t i = 0; i < user->nin; i++)
                is_operand |= user->in[i] == n;
        if (!is_operand)
            break;
    }
    return start;
}

/* What a name, or an attribute of a module, stands for. Borrowed, or NULL. */
static PyObject *look_up(PyObject *function, const AfNode *n)
{
    if (af_is(n, AF_PY_GLOBAL))
        return af_read_binding(&(AfBinding){AF_BIND_GLOBAL, function, .name = n->in[0]->object});
    PyObject *module = af_is(n, AF_PY_GETATTR) ? look_up(function, n->in[0]) : NULL;
    if (module && PyModule_Check(module))
        return af_read_binding(&(AfBinding){AF_BIND_ATTRIBUTE, module, .name = n->in[1]->object});
    return n->kind == AF_CONST ? n->object : NULL;
}

/* A message, with {} for each part that only a run could tell. */
static void spell(AfContext *cx, AfText *text, PyObject *function, const AfNode *n)
{
    PyObject *known = look_up(function, n);
    if (af_is(n, AF_PY_JOIN) || af_is(n, AF_PY_ADD))
        for (uint32_t i = 0; i < n->nin; i++)
            spell(cx, text, function, n->in[i]);
    else if (known && PyUnicode_Check(known))
        af_write(
            cx, text, "%s",
            PyBytes_AS_STRING(af_own(cx, PyUnicode_AsEncodedString(known, "utf-8", "backslashreplace"))));
    else
        af_write(cx, text, "{}");
}

void af_describe_raise(AfInfer *in, const AfGraph *g)
{
    AfPlan *plan = in->plan;
    const AfScope *scope = in->path.frame->scope;
    const AfNode *raised = g->last->prim == AF_PY_RAISE && g->last->nin ? g->last->in[0] : NULL;
    const AfNode *args = raised && af_is(raised, AF_PY_CALL) ? raised->in[1] : NULL;
    PyObject *class = raised ? look_up(scope->function, args ? raised->in[0] : raised) : NULL;
    AfText message = {0};
    if (args && af_is(args, AF_PY_TUPLE) && args->nin)
        spell(&plan->cx, &message, scope->function, args->in[0]);
    const char *otherwise = scope->overload ? "arguments that NumPy does not take" : "";
    bool is_named = class && PyExceptionClass_Check(class);
    AfRaise *raise = af_new_raise(in, is_named ? class : PyExc_Exception, message.n ? message.at : otherwise,
                                  af_user_frame(in) != in->path.frame ? af_user_frame(in)->next : g->last);
    raise->is_named = is_named;
    raise->is_whole = is_named && !PyFunction_Check(af_class_member(in, (PyTypeObject *)class, "__init__")) &&
                      (!args || (af_is(args, AF_PY_TUPLE) &&
                                 (!args->nin || (args->nin == 1 && message.n && !strstr(message.at, "{}")))));
    in->raise = raise;
}

PyObject *af_exception_at(AfContext *cx, const AfSite *site)
{
    if (site->raise)
        return site->raise->class;
    if (site->error)
        return af_own(cx, PyObject_GetAttrString(af_own(cx, PyImport_ImportModule(site->error->module)),
                                                 site->error->class));
    switch (site->kind) {
    case AF_EXIT_DEPTH: return PyExc_RecursionError;
    case AF_EXIT_ERROR: return PyExc_MemoryError;
    default: return PyExc_NotImplementedError;
    }
}
