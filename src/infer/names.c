/* names.c - globals, cells and the functions that close over them.
 * A name is read once for a whole call, and guarded, unless the code stores to it or it has been seen to
 * change. */
#include "infer/heap/heap.h"

/* A program's top-level names have become the locals of a function. */
static AfSiteKind error_if_unbound(const AfInfer *in)
{
    const AfNode *n = in->path.frame->next;
    bool is_local =
        n->prim == AF_PY_BOUND && PyUnicode_CompareWithASCIIString(n->loc.code->co_name, "<module>");
    return is_local ? AF_UNBOUND_ERROR : AF_NAME_ERROR;
}

AfValue af_check_bound(AfInfer *in, AfValue v)
{
    if (af_is_unbound(v))
        af_raises(in, error_if_unbound(in), "a name that has no value");
    if (af_is_object(v) && !v.type->is_certain && in->path.frame->next->prim == AF_PY_BOUND)
        af_check_not(in, af_is_this(in, v.leaves[0], in->request->unbound), error_if_unbound(in),
                     "a name that has no value");
    if (!(v.type->forms >> AF_FORM_UNBOUND & 1))
        return v;
    af_check_not(in, af_has_form(in, v, AF_FORM_UNBOUND), error_if_unbound(in), "a name that has no value");
    AfPyType type = *v.type;
    type.forms &= ~(1u << AF_FORM_UNBOUND);
    AfValue rest = {af_intern(&in->plan->types, type), v.leaves};
    if (af_has_choice(rest.type) || type.element == AF_VOID)
        return rest;
    AfForm form = af_only_form(rest.type);
    return af_scalar(in, form, af_convert(&in->b, AF_EXACT, v.leaves[0], af_form_type(form)));
}

static AfHint *hint_of(AfInfer *in, AfBinding binding)
{
    AfHint *hint = af_hint_for(in, (void *)(uintptr_t)af_binding_key(&binding), NULL);
    af_learn(in, hint, AF_PART_ITEM, af_expect_like(in, af_read_binding(&binding)));
    return hint;
}

static AfNode *slot_of_cell(AfInfer *in, AfNode *cell)
{
    return af_address_in(in, cell, offsetof(PyCellObject, ob_ref));
}

static AfValue read_cell(AfInfer *in, AfNode *cell, AfHint *hint)
{
    AfNode *site = af_site(in, AF_NAME_ERROR, "a name that has no value");
    AfNode *object = af_attempt(in, AF_PEEK, AF_HANDLE, site, AF_NODES(cell, slot_of_cell(in, cell)));
    return af_pending(in, object, af_expected(in, hint, AF_PART_ITEM));
}

bool af_is_lazy_import(PyObject *object)
{
    return object && !strcmp(Py_TYPE(object)->tp_name, "lazy_import");
}

AfValue af_read_name(AfInfer *in, AfBinding binding)
{
    AfValue held = af_read_held(in, &binding);
    if (held.type)
        return held;
    if (af_is_lazy_import(af_read_binding(&binding))) {
        af_bound_value(in, binding);
        af_decline(in, "a lazy import");
    }
    if (!af_is_changing(in, &binding))
        return af_bound_value(in, binding);
    if (in->request->standalone)
        return af_read_variable(in, binding);
    if (binding.kind == AF_BIND_CELL)
        return read_cell(in, af_constant_handle(in, binding.owner), hint_of(in, binding));
    af_constant(in, binding.owner);
    AfNode *site =
        af_new_site(in, (AfSite){AF_NAME_ERROR, .why = "a name that has no value", .binding = binding});
    return af_pending(in, af_attempt(in, AF_READ_NAME, AF_HANDLE, site, 0, NULL),
                      af_expected(in, hint_of(in, binding), AF_PART_ITEM));
}

static AfValue write_cell(AfInfer *in, AfValue cell, AfValue v)
{
    AfBinding binding = {AF_BIND_CELL, .owner = cell.type->object};
    if (binding.owner)
        af_will_change(in, &binding);
    v = af_settle(in, v);
    af_learn(in, binding.owner ? hint_of(in, binding) : cell.type->hint, AF_PART_ITEM, v.type);
    /* A cell that was found in a function object may be one that a binding reads. */
    bool is_foreign = !binding.owner && cell.type->hint && af_root_of(cell.type->hint)->is_foreign;
    if (is_foreign || v.type->forms >> AF_FORM_UNBOUND & 1 || !af_may_guess(in) || !af_is_repeated(in))
        return af_run_operation(in, is_foreign ? AF_QUIET : AF_INERT, NULL);
    AfNode *handle = af_handle_of(in, cell), *slot = slot_of_cell(in, handle);
    af_attempt(in, AF_PEEK, AF_HANDLE, af_site(in, AF_EXIT_GUESS, "an empty cell"), AF_NODES(handle, slot));
    af_put(in, handle, slot, v);
    return af_none(in);
}

static AfValue free_cell(AfInfer *in, uint32_t k)
{
    AfValue function = in->path.frame->function;
    if (function.type->object)
        return af_constant(in, PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(function.type->object), k));
    const AfPyType *cells = af_expected(in, function.type->hint, AF_PART_KEY);
    AfNode *closure = af_field(in, function.leaves[0], AF_HANDLE, offsetof(PyFunctionObject, func_closure));
    AfNode *cell = af_field(in, closure, AF_HANDLE, offsetof(PyTupleObject, ob_item) + 8 * (int64_t)k);
    AfHint *hint = cells && k < cells->nitems ? cells->items[k]->hint : NULL;
    if (!hint) {
        hint = af_hint_here(in, 0);
        af_root_of(hint)->is_foreign = true;
    }
    return af_object_value(in, af_object_type(in, &PyCell_Type, hint), cell);
}

static AfValue make(AfInfer *in, AfPyType type)
{
    const AfPyType *made = af_intern(&in->plan->types, type);
    return af_object_value(in, made, af_run_operation(in, AF_INERT, made).leaves[0]);
}

AfValue af_use_name(AfInfer *in, const AfNode *n, const AfValue *x)
{
    PyObject *function = in->path.frame->scope->function;
    switch (n->prim) {
    case AF_PY_GLOBAL:
        return af_check_bound(
            in, af_read_name(in, (AfBinding){AF_BIND_GLOBAL, function, .name = x[0].type->object}));
    case AF_PY_SETGLOBAL: {
        AfBinding binding = {AF_BIND_GLOBAL, function, .name = x[0].type->object};
        if (af_write_held(in, &binding, x[1]))
            return af_none(in);
        af_will_change(in, &binding);
        af_learn(in, hint_of(in, binding), AF_PART_ITEM, af_make_real(in, x[1]).type);
        return af_run_operation(in, AF_INERT, NULL);
    }
    case AF_PY_FREE: return free_cell(in, (uint32_t)x[0].leaves[0]->integer);
    case AF_PY_DEREF:
        if (x[0].type->object)
            return af_check_bound(in,
                                  af_read_name(in, (AfBinding){AF_BIND_CELL, .owner = x[0].type->object}));
        return read_cell(in, x[0].leaves[0], x[0].type->hint);
    case AF_PY_SETCELL: return write_cell(in, x[0], x[1]);
    case AF_PY_CELL:
        af_learn(in, af_hint_here(in, 0), AF_PART_ITEM, x[0].type);
        return make(in, (AfPyType){AF_SORT_OBJECT, .class = &PyCell_Type, .is_certain = true,
                                   .hint = af_hint_here(in, 0)});
    case AF_PY_FUNCTION:
        return make(in, (AfPyType){AF_SORT_OBJECT, .class = &PyFunction_Type, .is_certain = true,
                                   .hint = af_hint_here(in, 0), .runs = x[0].type->object,
                                   .globals = PyFunction_GET_GLOBALS(function)});
    case AF_PY_CLOSURE: {
        AfValue *cells = af_items(in, x[1]);
        const AfPyType **types = AF_NEW(in->cx, const AfPyType *, x[1].type->nitems);
        for (uint32_t i = 0; i < x[1].type->nitems; i++) {
            AfBinding outer = {AF_BIND_CELL, .owner = cells[i].type->object};
            types[i] = outer.owner ? af_object_type(in, &PyCell_Type, hint_of(in, outer)) : cells[i].type;
            if (outer.owner)
                af_root_of(types[i]->hint)->is_foreign = true;
        }
        af_learn(in, x[0].type->hint, AF_PART_KEY, af_tuple_type(in, x[1].type->nitems, types));
        return make(in, *x[0].type);
    }
    case AF_PY_DEFAULTS: af_learn(in, x[0].type->hint, AF_PART_ITEM, x[1].type); return make(in, *x[0].type);
    default: return make(in, *x[0].type);
    }
}
