/* python.c - operations that native code has CPython carry out, and what follows from them.
 *
 * The operands are boxed, and the result is guarded like any object that is read. Python code may rebind a
 * name, reshape an array or change np.errstate, so after it the host is asked whether the guards still hold.
 * It may also notice an object's death, so then each local keeps its object for as long as it would in
 * CPython. */
#include "infer/heap/heap.h"

/* What CPython would have spent more, in its cheapest instructions. */
enum { LOUD_GAIN = -24, QUIET_GAIN = -1 };

AfNoise af_noise_of_class(PyTypeObject *class)
{
    static const char *const inert[] = {"int", "float", "bool",  "complex", "NoneType",
                                        "str", "bytes", "range", "ellipsis"};
    static const char *const quiet[] = {
        "list",
        "tuple",
        "dict",
        "set",
        "frozenset",
        "bytearray",
        "slice",
        "cell",
        "enumerate",
        "zip",
        "reversed",
        "collections.deque",
        "collections.defaultdict",
        "collections.OrderedDict",
        "_random.Random",
    };
    const char *name = class->tp_name;
    if (!PyType_HasFeature(class, Py_TPFLAGS_IMMUTABLETYPE) && strcmp(name, "_random.Random") != 0)
        return AF_LOUD;
    for (size_t i = 0; i < AF_COUNT(inert); i++)
        if (!strcmp(name, inert[i]))
            return AF_INERT;
    for (size_t i = 0; i < AF_COUNT(quiet); i++)
        if (!strcmp(name, quiet[i]))
            return AF_QUIET;
    bool is_iterator =
        strstr(name, "iterator") && strchr(name, '_') && !strstr(name, "callable") && !strstr(name, "numpy");
    return is_iterator || !strncmp(name, "dict_", 5) ? AF_QUIET : AF_LOUD;
}

static AfNoise noise_of(AfInfer *in, AfValue v)
{
    AfNoise noise = AF_INERT;
    switch (v.type->sort) {
    case AF_SORT_SCALAR: return v.type->forms & ((1u << AF_FORM_BOOL) - 1) ? AF_LOUD : AF_INERT;
    case AF_SORT_ARRAY:
    case AF_SORT_INSTANCE:
    case AF_SORT_SUPER:
    case AF_SORT_METHOD: return AF_LOUD;
    case AF_SORT_OBJECT: return v.type->class ? af_noise_of_class(af_class_of(in, v)) : AF_LOUD;
    case AF_SORT_CONSTANT:
        if (PyType_Check(v.type->object))
            return af_noise_of_class((PyTypeObject *)v.type->object);
        return af_noise_of_class(Py_TYPE(v.type->object));
    default:
        /* What a container holds is only compared or hashed. */
        noise = af_noise_of(in, v.type->nitems, af_items(in, v));
        return af_is_sequence(v) ? Py_MIN(noise, AF_QUIET) : noise;
    }
}

AfNoise af_noise_of(AfInfer *in, uint32_t n, const AfValue *operands)
{
    AfNoise most = AF_INERT;
    for (uint32_t i = 0; i < n && most != AF_LOUD; i++) {
        AfNoise noise = noise_of(in, operands[i]);
        most = Py_MAX(most, noise);
    }
    return most;
}

static AfValue run(AfInfer *in, AfNoise noise, const AfPyType *expected, AfSite site, uint32_t n,
                   const AfValue *operands)
{
    const AfFrame *frame = in->path.frame;
    if (frame->scope->overload || in->request->standalone ||
        (noise == AF_LOUD && (in->request->is_strict || frame->scope->routine != in->routines.at[0])))
        af_decline(in, "%s", in->declined ? in->declined : "an operation on a Python object");
    if (!expected && af_matters(in) && !af_seen(in->request->profile, frame->next, AF_SEEN_RESULT)) {
        in->failure = AF_EXIT_LEARN;
        af_decline(in, "a result whose type is not known yet");
    }
    if (noise != AF_INERT)
        af_write_back(in);
    af_stop_at_notes(in);
    af_commit(in);
    AfNode **handles = AF_NEW(in->cx, AfNode *, n);
    for (uint32_t i = 0; i < n; i++)
        handles[i] = af_handle_of(in, operands[i]);
    site.kind = AF_EXIT_THROWN;
    site.why = in->declined ? in->declined : "an exception";
    site.is_loud = noise == AF_LOUD;
    AfNode *number = af_new_site(in, site), *pack = af_emit(&in->b, AF_PACK, AF_BUNDLE, n, handles);
    AfNode *result = af_attempt(in, AF_PYTHON_OP, AF_HANDLE, number, 1, &pack);
    in->wrote = true;
    in->noise = noise;
    in->gain = noise == AF_LOUD ? LOUD_GAIN : QUIET_GAIN;
    in->unsettled |= noise == AF_LOUD && !in->is_loud;
    in->is_loud |= noise == AF_LOUD;
    return af_pending(in, result, expected);
}

AfValue af_run_operation(AfInfer *in, AfNoise noise, const AfPyType *expected)
{
    const AfNode *n = in->path.frame->next;
    AfValue *operands = AF_NEW(in->cx, AfValue, n->nin);
    for (uint32_t i = 0; i < n->nin; i++)
        operands[i] = n->in[i]->kind == AF_CONST ? af_constant(in, n->in[i]->object) : af_operand(in, n, i);
    return run(in, noise, expected, (AfSite){0}, n->nin, operands);
}

AfValue af_run_call(AfInfer *in, AfNoise noise, const AfPyType *expected, AfValue callee, AfArguments args)
{
    AfArguments all = af_with_self(in, callee, args);
    AfValue *operands = AF_NEW(in->cx, AfValue, all.n + args.nkeywords);
    PyObject *names = af_own(in->cx, PyTuple_New(args.nkeywords));
    memcpy(operands, all.at, all.n * sizeof *operands);
    for (size_t k = 0; k < args.nkeywords; k++) {
        PyTuple_SET_ITEM(names, k, Py_NewRef(args.keywords[2 * k].type->object));
        operands[all.n + k] = args.keywords[2 * k + 1];
    }
    af_constant(in, names);
    return run(in, noise, expected, (AfSite){.names = names}, all.n + args.nkeywords, operands);
}

AfValue af_fall_back(AfInfer *in)
{
    if (in->request->standalone)
        return af_fall_back_on_heap(in);
    const AfNode *n = in->path.frame->next;
    AfValue *x = AF_NEW(in->cx, AfValue, n->nin);
    if (!af_can_evaluate(n->prim))
        af_decline(in, "%s", in->declined);
    for (uint32_t i = 0; i < n->nin; i++) {
        x[i] = af_operand(in, n, i);
        if (af_is_sort(x[i], AF_SORT_ITERATOR))
            af_decline(in, "%s", in->declined);
    }
    if (n->prim == AF_PY_CALL && af_is_sort(x[1], AF_SORT_TUPLE) && !af_is_object(x[2])) {
        AfArguments args = {x[1].type->nitems, x[2].type->nitems / 2, af_items(in, x[1]), af_items(in, x[2])};
        if (af_fall_back_on_overload(in, x[0], args))
            return (AfValue){0};
        AfValue result = x[0].type->object ? af_call_builtin(in, x[0].type->object, args) : (AfValue){0};
        return result.type ? result : af_run_call(in, AF_LOUD, NULL, x[0], args);
    }
    if (n->prim >= AF_PY_ADD && n->prim <= AF_PY_INVERT &&
        af_fall_back_on_ufunc(in, n->prim, x[0], x[n->nin - 1]))
        return (AfValue){0};
    const AfSeen *seen = af_seen(in->request->profile, n, AF_SEEN_OPERAND);
    bool is_loud = n->prim == AF_PY_CALL || n->prim == AF_PY_IMPORT || n->prim == AF_PY_DELGLOBAL ||
                   n->prim == AF_PY_DEREF || (seen && seen->is_mixed);
    AfNoise noise = n->prim == AF_PY_IS ? AF_INERT : is_loud ? AF_LOUD : af_noise_of(in, n->nin, x);
    const AfPyType *expected = NULL;
    if (n->prim == AF_PY_TRUTH || n->prim == AF_PY_NOT || n->prim == AF_PY_IS || n->prim == AF_PY_IN ||
        (n->prim >= AF_PY_LT && n->prim <= AF_PY_GE && noise != AF_LOUD))
        expected = af_scalar_type(&in->plan->types, AF_FORM_BOOL);
    else if (n->prim >= AF_PY_STR && n->prim <= AF_PY_JOIN)
        expected = af_object_type(in, &PyUnicode_Type, NULL);
    return af_run_operation(in, noise, expected);
}

/* --- After Python code has run --- */

static void collect_arrays(AfInfer *in, AfValue v, AfValue *found)
{
    if (af_is_sort(v, AF_SORT_ARRAY) &&
        (v.leaves[AF_LEAF_IDENTITY]->kind != AF_CONST || !v.leaves[AF_LEAF_IDENTITY]->integer))
        *found = af_concatenate(in, AF_SORT_LIST, *found, af_compound(in, AF_SORT_LIST, 1, &v));
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        collect_arrays(in, items[i], found);
}

void af_check_unchanged(AfInfer *in, AfNoise noise)
{
    AfValue arrays = af_compound(in, AF_SORT_LIST, 0, NULL);
    if (noise == AF_LOUD)
        collect_arrays(in, af_live_values(in, in->path.frame), &arrays);
    else if ((noise == AF_INERT && !in->has_finalisers) || !in->reads_variables)
        return;
    AfNode *site = af_new_site(in, (AfSite){AF_EXIT_POLL, .why = "Python code changed what was guarded",
                                            .type = arrays.type, .is_loud = noise == AF_LOUD});
    af_attempt(in, AF_UNCHANGED, AF_I64, site,
               AF_NODES(af_emit(&in->b, AF_PACK, AF_BUNDLE, arrays.type->nleaves, arrays.leaves)));
}

/* --- The lives of objects --- */

bool af_may_be_missed(AfInfer *in, AfValue v)
{
    if (af_is_object(v))
        return v.leaves[0]->kind != AF_CONST &&
               (!v.type->class || af_noise_of_class(v.type->class) != AF_INERT);
    if (af_is_sort(v, AF_SORT_ARRAY))
        return af_is(v.leaves[AF_LEAF_OWNER], AF_ADOPT) && af_equals(v.leaves[AF_LEAF_IDENTITY], 0);
    for (uint32_t i = 0; (af_is_sequence(v) || af_is_instance(v)) && i < v.type->nitems; i++)
        if (af_may_be_missed(in, af_items(in, v)[i]))
            return true;
    return false;
}

void af_keep_alive(AfInfer *in, uint32_t local, const AfValue *v)
{
    AfScope *scope = in->path.frame->scope;
    bool keeps = v && af_may_be_missed(in, *v);
    if (!in->is_loud || scope->overload || scope->routine != in->routines.at[0] ||
        !(keeps || (scope->keeps && scope->keeps[local])))
        return;
    if (!scope->keeps) {
        scope->keeps = AF_NEW(&in->plan->cx, bool, (size_t)scope->program->code->co_nlocalsplus);
        scope->first_slot = in->plan->nslots;
        in->plan->nslots += (uint32_t)scope->program->code->co_nlocalsplus;
    }
    in->unsettled |= !scope->keeps[local];
    scope->keeps[local] = true;
    af_stop_at_notes(in);
    af_commit(in);
    AfNode *slot = af_i64(&in->b, scope->first_slot + local);
    AfNode *object = keeps ? af_handle_of(in, *v) : af_integer(in->b.module, AF_HANDLE, 0);
    af_attempt(in, AF_KEEP, AF_I64, af_site(in, AF_EXIT_POLL, "a finaliser changed what was guarded"),
               AF_NODES(slot, object));
    af_commit(in);
}

void af_end_lives(AfInfer *in)
{
    const AfScope *scope = in->path.frame->scope;
    for (int local = 0; scope->keeps && local < scope->program->code->co_nlocalsplus; local++)
        af_keep_alive(in, (uint32_t)local, NULL);
}
