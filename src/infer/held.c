/* held.c - the variables of a module that a top-level loop holds in registers.
 *
 * The outermost frame has two more values for each: what it is, and whether the module's dict is behind.
 * They are written back before anything that may run Python code or read that dict, and the host does the
 * same at polls and exits. Each is also a binding. So a store by anybody else is noticed like a change of any
 * global, and the next version no longer holds that variable. */
#include "infer/objects.h"

static bool may_hold(AfInfer *in, const AfBinding *binding)
{
    AF_EACH (i, in->plan->held)
        if (in->plan->bindings.at[i].name == binding->name)
            return false;
    /* What a variable has at first lives as long as the run, so its death must not matter. */
    PyObject *now = PyDict_GetItem(af_namespace_of(binding), binding->name);
    return now && !Py_TYPE(now)->tp_finalize && !af_is_lazy_import(now) && !af_is_changing(in, binding) &&
           in->plan->held.n < AF_MOST_HELD;
}

static void hold(AfInfer *in, AfFrame *frame, const AfNode *store)
{
    AfPlan *plan = in->plan;
    AfBinding binding = {AF_BIND_GLOBAL, in->request->function, store->in[0]->object, .is_held = true};
    if (!may_hold(in, &binding))
        return;
    AfValue v = af_bound_value(in, binding);
    uint32_t i = 0;
    while (plan->bindings.at[i].name != binding.name || !plan->bindings.at[i].is_held)
        i++;
    AF_PUSH(&plan->cx, plan->held, i);
    /* Writing a number back once more does no harm, and so its flag never varies in a quiet loop. */
    AfNode *is_behind = af_bool(&in->b, af_is_sort(v, AF_SORT_SCALAR));
    AF_PUSH(in->cx, frame->live, (AfLocal){store, v});
    AF_PUSH(in->cx, frame->live, (AfLocal){store->in[0], af_scalar(in, AF_FORM_BOOL, is_behind)});
}

void af_hold_variables(AfInfer *in, AfFrame *frame)
{
    const AfProgram *program = in->request->program;
    const PyFunctionObject *function = (PyFunctionObject *)in->request->function;
    in->plan->held.n = 0;
    if (!program->is_top_level || !PyDict_CheckExact(function->func_globals) ||
        !PyDict_CheckExact(function->func_builtins))
        return;
    AF_EACH (g, program->module->graphs)
        AF_EACH_NODE (n, g)
            if (n->prim == AF_PY_SETGLOBAL)
                hold(in, frame, n);
}

uint32_t af_count_held(const AfInfer *in, const AfFrame *frame)
{
    return frame->scope == in->routines.at[0]->scope ? in->plan->held.n : 0;
}

static const AfFrame *outermost(const AfInfer *in)
{
    const AfFrame *frame = in->path.frame;
    while (frame->caller)
        frame = frame->caller;
    return frame;
}

/* Callers are shared between paths, so they are copied before one changes. */
static void set_held(AfInfer *in, size_t k, AfValue v, bool is_behind)
{
    AfFrame *frame = in->path.frame;
    for (AfFrame *caller; frame->caller; frame = caller)
        frame->caller = caller = af_copy_frame(in, frame->caller);
    frame->live.at[2 * k].value = v;
    frame->live.at[2 * k + 1].value = af_scalar(in, AF_FORM_BOOL, af_bool(&in->b, is_behind));
}

static AfValue held_value(AfInfer *in, size_t k)
{
    return af_latest(in, outermost(in)->live.at[2 * k].value);
}

static AfValue flag_of(const AfInfer *in, size_t k)
{
    return outermost(in)->live.at[2 * k + 1].value;
}

static bool may_be_behind(const AfInfer *in, size_t k)
{
    return !af_equals(flag_of(in, k).leaves[0], false);
}

/* Returns its number, or -1. A recursive function cannot reach the outermost frame, so it ends the holding.
 */
static int64_t find_held(AfInfer *in, const AfBinding *binding)
{
    AF_EACH (i, in->plan->held) {
        if (af_binding_key(&in->plan->bindings.at[i]) != af_binding_key(binding))
            continue;
        if (af_count_held(in, outermost(in)))
            return i_index;
        af_will_change(in, binding);
    }
    return -1;
}

AfValue af_read_held(AfInfer *in, const AfBinding *binding)
{
    int64_t k = find_held(in, binding);
    return k < 0 ? (AfValue){0} : held_value(in, k);
}

bool af_write_held(AfInfer *in, const AfBinding *binding, AfValue v)
{
    int64_t k = find_held(in, binding);
    if (k < 0)
        return false;
    AfValue old = held_value(in, k);
    v = af_settle_state(in, v);
    set_held(in, k, v, true);
    if (in->has_destructors || (in->is_loud && (af_may_be_missed(in, old) || af_may_be_missed(in, v))))
        af_write_back(in);
    return true;
}

AfNode *af_pack_held(AfInfer *in)
{
    uint32_t n = af_count_held(in, outermost(in));
    AfValue *items = AF_NEW(in->cx, AfValue, 2 * n + 1);
    bool is_needed = false;
    for (size_t k = 0; k < n; k++) {
        is_needed |= may_be_behind(in, k);
        items[2 * k + 1] = may_be_behind(in, k) ? held_value(in, k) : af_none(in);
        items[2 * k + 2] = flag_of(in, k);
    }
    if (!is_needed)
        return NULL;
    items[0] = af_int(in, af_i64(&in->b, in->plan->sites.n));
    AfValue all = af_compound(in, AF_SORT_LIST, 2 * n + 1, items);
    af_new_site(in, (AfSite){AF_EXIT_POLL, .why = "a variable of the module changed", .type = all.type});
    return af_emit(&in->b, AF_PACK, AF_BUNDLE, all.type->nleaves, all.leaves);
}

void af_write_back(AfInfer *in)
{
    uint32_t n = af_count_held(in, outermost(in)), first = 0;
    while (first < n && !may_be_behind(in, first))
        first++;
    if (first == n)
        return;
    af_stop_at_notes(in);
    af_commit(in);
    /* The frames have to go on with the very objects that the module gets. */
    for (uint32_t k = first; k < n; k++) {
        if (!may_be_behind(in, k))
            continue;
        af_make_all_real(in, held_value(in, k));
        AfValue v = held_value(in, k);
        set_held(in, k, v, true);
        if (af_is_sort(v, AF_SORT_ARRAY) || af_is_sort(v, AF_SORT_TUPLE))
            af_handle_of(in, v);
    }
    AfNode *pack = af_pack_held(in);
    af_attempt(in, AF_WRITE_BACK, AF_I64, pack->in[0], 1, &pack);
    for (uint32_t k = first; k < n; k++)
        if (may_be_behind(in, k))
            set_held(in, k, held_value(in, k), false);
    af_commit(in);
}
