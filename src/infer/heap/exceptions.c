/* exceptions.c - `raise` and handlers, with no interpreter to leave to.
 *
 * An exception is an instance that remembers the site at which it was raised. Under a handler, each check of
 * a step becomes a branch to it. The branches are cut into the graphs only after the last pass, as the
 * builder takes all that a graph holds to be visible at its end. */
#include "infer/heap/heap.h"

static AfValue name(AfInfer *in, const char *text)
{
    return af_constant(in, af_own(in->cx, PyUnicode_InternFromString(text)));
}

/* --- Making them --- */

AfValue af_new_exception(AfInfer *in, PyTypeObject *class, AfArguments args)
{
    AfValue init = af_constant(in, af_class_member(in, class, "__init__"));
    bool has_own_init = PyFunction_Check(init.type->object);
    if (!(af_class_info(in->plan, (PyObject *)class)->traits & AF_IS_ERROR) ||
        (args.nkeywords && !has_own_init) ||
        (args.n > 1 && PyType_IsSubtype(class, (PyTypeObject *)PyExc_OSError)))
        af_decline(in, "making a %s", class->tp_name);
    args.at = af_items(in, af_settle(in, af_compound(in, AF_SORT_TUPLE, args.n, args.at)));
    AfValue all = af_as_object(in, af_compound(in, AF_SORT_TUPLE, args.n, args.at));
    AfValue self = af_new_instance_on_heap(in, class, AF_VALUES(name(in, "args"), all));
    return has_own_init ? af_call_function(in, init, af_with_self(in, self, args), self) : self;
}

void af_set_arguments(AfInfer *in, AfArguments args)
{
    AfValue all = af_as_object(in, af_compound(in, AF_SORT_TUPLE, args.n - 1, args.at + 1));
    af_write_field(in, args.at[0], name(in, "args").type->object, all);
}

/* The classes of the errors of runtime/objects/, in the order of AF_CATCHABLE_ERRORS. */
static AfValue error_of_runtime(AfInfer *in, AfNode *site)
{
    static const char *const names[] = {AF_CATCHABLE_ERRORS};
    PyObject *all = af_own(in->cx, PyTuple_New(AF_COUNT(names)));
    const AfPyType *either = NULL;
    AfHint *arguments = af_hint_for(in, names, NULL);
    af_learn(in, arguments, AF_PART_ITEM, af_object_type(in, &PyUnicode_Type, NULL));
    af_learn(in, arguments, AF_PART_ITEM, af_scalar_type(&in->plan->types, AF_FORM_INT));
    for (size_t i = 0; i < AF_COUNT(names); i++) {
        PyTypeObject *class = (PyTypeObject *)PyDict_GetItemString(PyEval_GetBuiltins(), names[i]);
        const AfPyType *type = af_object_type(in, class, NULL);
        const AfClassInfo *info = af_class_info(in->plan, (PyObject *)class);
        af_learn(in, af_add_field(in, class, info->fields.at[AF_ERROR_ARGUMENTS]), AF_PART_ITEM,
                 af_object_type(in, &PyTuple_Type, arguments));
        PyObject *pair = Py_BuildValue("(LI)", (long long)af_class_word(in->plan, type), info->fields.n);
        PyTuple_SET_ITEM(all, i, Py_NewRef(af_own(in->cx, pair)));
        either = af_blend(in, either, type);
    }
    AfValue caught =
        af_call_service(in, "own", "caught", AF_ARGUMENTS(af_literal(in, all), af_int(in, site)));
    return af_object_value(in, either, caught.leaves[0]);
}

/* Where an error's text depends only on the classes of the operands, Python is asked for it. Or else None. */
static PyObject *arguments_for(AfInfer *in, PyObject *error)
{
    const AfNode *n = in->path.frame->next;
    PyObject *classes[2] = {Py_None, Py_None};
    bool is_operator = n->prim >= AF_PY_ADD && n->prim <= AF_PY_IXOR;
    for (uint32_t i = 0; i < 2 && (is_operator || n->prim == AF_PY_GETITEM || n->prim == AF_PY_SETITEM);
         i++) {
        PyObject *class = n->in[i]->kind == AF_CONST ? (PyObject *)Py_TYPE(n->in[i]->object) : NULL;
        AF_EACH (local, in->path.frame->live)
            class = local.node == n->in[i] ? (PyObject *)af_class_of_type(local.value.type) : class;
        classes[i] = class ? class : Py_None;
    }
    return af_own(in->cx, PyObject_CallFunction(af_stand_ins(in->cx, "arguments_of"), "OsOO", error,
                                                af_prims[n->prim].name, classes[0], classes[1]));
}

static AfValue error_at(AfInfer *in, const AfNode *failure)
{
    AfNode *site = failure->in[failure->nin - 1];
    if (failure->prim == AF_OPERATE || failure->prim == AF_LOOKUP)
        return error_of_runtime(in, site);
    const AfSite *its = &in->plan->sites.at[site->integer];
    PyObject *class = af_exception_at(in->cx, its);
    PyObject *arguments = its->error && its->error->text
                              ? af_own(in->cx, Py_BuildValue("(s)", its->error->text))
                              : arguments_for(in, class);
    AfValue fields[] = {name(in, " site"), af_int(in, site), name(in, "args"), af_literal(in, arguments)};
    return af_new_instance_on_heap(in, (PyTypeObject *)class, arguments == Py_None ? 2 : 4, fields);
}

/* --- Handling them --- */

static AfNode *catches(AfInfer *in, AfValue error, AfValue classes)
{
    AfNode *any = af_bool(&in->b, false);
    for (uint32_t i = 0; i < classes.type->nitems; i++)
        any = af_op2(&in->b, AF_OR, any, catches(in, error, af_items(in, classes)[i]));
    if (af_is_sort(classes, AF_SORT_TUPLE))
        return any;
    if (!classes.type->object || !PyExceptionClass_Check(classes.type->object) || af_is_anything(error.type))
        af_decline(in, "a handler for %s", af_describe(in, classes));
    if (!af_is_union(error.type))
        return af_bool(&in->b,
                       PyErr_GivenExceptionMatches((PyObject *)error.type->class, classes.type->object));
    for (uint32_t i = 0; i < error.type->inner->nitems; i++)
        if (PyErr_GivenExceptionMatches((PyObject *)error.type->inner->items[i]->class, classes.type->object))
            any = af_op2(&in->b, AF_OR, any, af_has_shape(in, error.leaves[0], error.type->inner->items[i]));
    return any;
}

/* What py.handle gives lives until the handler ends, so it holds the exception for a bare `raise`. */
AfValue af_use_exception(AfInfer *in, AfPrim prim, const AfValue *x)
{
    if (prim == AF_PY_CATCHES)
        return af_scalar(in, AF_FORM_BOOL, catches(in, x[0], x[1]));
    return prim == AF_PY_HANDLE ? af_compound(in, AF_SORT_SUPER, 1, x) : af_none(in);
}

static void find_handled(AfInfer *in, AfValue v, AfValue *found)
{
    if (af_is_sort(v, AF_SORT_SUPER) && v.type->nitems == 1)
        *found = af_items(in, v)[0];
    for (uint32_t i = 0; af_is_sort(v, AF_SORT_TUPLE) && i < v.type->nitems; i++)
        find_handled(in, af_items(in, v)[i], found);
}

static AfValue being_handled(AfInfer *in)
{
    AfValue found = {0};
    for (const AfFrame *frame = in->path.frame; frame && !found.type; frame = frame->caller)
        AF_EACH (local, frame->live)
            find_handled(in, local.value, &found);
    if (!found.type)
        af_decline(in, "a bare `raise` outside its handler");
    return found;
}

static const AfNode *record_of(const AfFrame *frame)
{
    const AfNode *record = frame->scope->program->record[frame->next->id];
    return record == frame->next ? NULL : record;
}

const AfFrame *af_catching_frame(const AfFrame *frame)
{
    while (frame && !record_of(frame))
        frame = frame->caller;
    return frame;
}

static void enter_handler(AfInfer *in, AfValue error)
{
    const AfFrame *frame = af_catching_frame(in->path.frame);
    const AfNode *record = record_of(frame);
    AfValue *args = AF_NEW(in->cx, AfValue, record->nin);
    AF_EACH (local, frame->live)
        if (local.node == record)
            memcpy(args, af_items(in, local.value), (record->nin - 1) * sizeof *args);
    args[record->nin - 1] = error;
    in->path.frame = af_enter(in, frame, record->in[0]->callee, args);
    in->path.has_written = false;
    af_arrive(in);
}

/* --- Raising them --- */

bool af_is_plain_raise(AfInfer *in, const AfGraph *g)
{
    const AfFrame *frame = in->path.frame;
    if (frame->scope->overload)
        return true;
    const AfRaise *before = in->raise;
    af_describe_raise(in, g);
    const AfRaise *raise = in->raise;
    in->raise = before;
    if (g->last->prim == AF_PY_RERAISE || !g->last->nin || frame->scope->program->record[g->last->id] ||
        af_catching_frame(frame->caller) || !raise->is_named)
        return false;
    return !in->request->standalone->program ||
           (raise->is_whole && !PyErr_GivenExceptionMatches(raise->class, PyExc_SystemExit));
}

void af_run_raise(AfInfer *in, const AfNode *n)
{
    AfValue error = n->nin ? af_operand(in, n, 0) : being_handled(in);
    PyObject *class = error.type->object;
    if (class && PyExceptionClass_Check(class) &&
        !PyFunction_Check(af_class_member(in, (PyTypeObject *)class, "__init__")))
        error = af_new_exception(in, (PyTypeObject *)class, (AfArguments){0});
    af_stop_at_faults(in);
    if (n->prim == AF_PY_RAISE && n->nin) {
        if (af_split_union(in, 1, &error))
            return;
        if (!error.type->class || !PyExceptionClass_Check((PyObject *)error.type->class))
            af_decline(in, "%s", af_is_anything(error.type) ? AF_FOLLOWS : "raising what is no exception");
        af_describe_raise(in, n->graph);
        in->raise = af_new_raise(in, (PyObject *)error.type->class, in->raise->message, in->raise->node);
        AfValue site = af_int(in, af_site(in, AF_EXIT_RAISES, "a raise"));
        in->raise = NULL;
        af_write_field(in, error, name(in, " site").type->object, site);
        in->wrote = false;
    }
    if (af_catching_frame(in->path.frame)) {
        enter_handler(in, error);
        return;
    }
    af_call_service(in, "own", "throw", AF_ARGUMENTS(error));
    af_leave(in, AF_EXIT_LEARN, "the end of a raise");
}

/* --- Checks as branches --- */

static bool may_be_caught(AfInfer *in, const AfNode *n)
{
    if (n->prim == AF_OPERATE || n->prim == AF_LOOKUP)
        return true;
    bool is_check = n->prim == AF_CHECK || n->prim == AF_INDEX || n->prim == AF_PEEK || n->prim == AF_LEAVE;
    return is_check && in->plan->sites.at[n->in[n->nin - 1]->integer].kind == AF_EXIT_RAISES;
}

typedef struct {
    AfInfer *in;
    const AfNode *failure;
} Landing;

static void land(void *data)
{
    Landing *l = data;
    enter_handler(l->in, error_at(l->in, l->failure));
}

void af_divert_failures(AfInfer *in, AfArm before, const AfNode *last)
{
    AfArm now = {in->b, in->path};
    for (AfNode *n = last ? last->next : before.b.graph->first; n; n = n->next) {
        if (!may_be_caught(in, n))
            continue;
        in->b = af_nest(&before.b, "except");
        in->b.graph->parent = NULL;
        in->b.loc = n->loc;
        in->path = (AfPath){.frame = af_copy_frame(in, before.path.frame), .latest = before.path.latest};
        AF_PUSH(in->cx, in->diversions, (AfDiversion){n, in->b.graph});
        if (!af_try(in->cx, land, &(Landing){in, n}))
            af_leave(in, AF_EXIT_DECLINED, in->cx->why);
        if (in->path.frame)
            AF_PUSH(in->cx, in->arms, (AfArm){in->b, in->path});
    }
    in->b = now.b;
    in->path = now.path;
}

/* The runtime takes a site's complement to mean that it should answer an error with the mark for unbound. */
static AfNode *success_of(AfInfer *in, AfBuilder *b, AfNode *n)
{
    switch (n->prim) {
    case AF_CHECK: return n->in[0];
    case AF_INDEX:
        return af_op2(b, AF_AND, af_op2(b, AF_LT, n->in[0], n->in[1]),
                      af_op2(b, AF_LE, af_op1(b, AF_NEG, n->in[1]), n->in[0]));
    case AF_PEEK:
        return af_op2k(b, AF_NE,
                       af_emit(b, AF_LOW_BITS, AF_I64, AF_NODES(af_emit(b, AF_LOAD, AF_PTR, 2, n->in))), 0);
    default:
        b->before = n->next;
        n->in[n->nin - 1] = af_i64(b, ~n->in[n->nin - 1]->integer);
        return af_op2(b, AF_NE, n, af_constant_handle(in, in->request->unbound));
    }
}

void af_connect_handlers(AfInfer *in)
{
    AF_EACH (d, in->diversions) {
        AfBuilder b = af_builder(in->b.module);
        b.graph = d.failure->graph;
        b.before = d.failure;
        b.loc = d.failure->loc;
        b.graph->parent = NULL;
        AfNode *works = d.failure->prim == AF_LEAVE ? af_bool(&b, false) : success_of(in, &b, d.failure);
        AfGraph *rest = af_new_graph(b.module, "then");
        for (AfNode *n = b.before, *next; n; n = next) {
            next = n->next;
            af_unlink(n);
            af_insert(rest, NULL, n);
        }
        af_insert(
            b.graph, NULL,
            af_new_apply(b.module, b.loc, AF_SWITCH, AF_VOID, AF_NODES(works, rest->self, d.handler->self)));
    }
}
