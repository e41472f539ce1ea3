/* calls.c - calls of Python functions. They are inlined, unless they recurse. */
#include "infer/heap/heap.h"

enum { MOST_ROUTINES = 32, DEEPEST_OVERLOAD_RECURSION = 4, DEEPEST_STAND_INS = 2 };

/* A Python function: a constant, or an object that is known to have this code. */
typedef struct {
    AfValue value;
    PyObject *function; /* it, or one with the same code and globals */
    PyCodeObject *code;
} Callee;

static AfValue read_from(AfInfer *in, int kind, PyObject *function, PyObject *name)
{
    return af_bound_value(in, (AfBinding){kind, function, .name = name});
}

static Callee callee_of(AfInfer *in, AfValue v)
{
    if (af_is_object(v)) {
        AfHint *model = af_hint_for(in, v.type->runs, v.type->globals);
        if (!model->samples.n)
            AF_PUSH(in->cx, model->samples, af_own(in->cx, PyFunction_New(v.type->runs, v.type->globals)));
        af_constant(in, model->samples.at[0]);
        return (Callee){v, model->samples.at[0], (PyCodeObject *)v.type->runs};
    }
    PyObject *function = in->request->unwrap(v.type->object);
    if (!function)
        af_decline(in, "a call of %s", af_describe(in, v));
    return (Callee){af_constant(in, function), function,
                    (PyCodeObject *)read_from(in, AF_BIND_CODE, function, NULL).type->object};
}

/* Returns those that no parameter takes. */
static AfValue bind_keywords(AfInfer *in, PyCodeObject *code, AfArguments args, AfValue *params)
{
    int count = code->co_argcount + code->co_kwonlyargcount;
    AfValue rest = af_compound(in, AF_SORT_KEYWORDS, 0, NULL);
    for (AfValue *pair = args.keywords; pair < args.keywords + 2 * (size_t)args.nkeywords; pair += 2) {
        int i = code->co_posonlyargcount;
        while (i < count && PyUnicode_Compare(af_local_name(code, (uint32_t)i), pair[0].type->object))
            i++;
        if (i == count ? !(code->co_flags & CO_VARKEYWORDS) : params[i].type != NULL)
            af_raises(in, AF_TYPE_ERROR, "a call with a wrong keyword");
        if (i == count)
            rest = af_concatenate(in, AF_SORT_KEYWORDS, rest, af_compound(in, AF_SORT_KEYWORDS, 2, pair));
        else
            params[i] = pair[1];
    }
    return rest;
}

static AfValue positional_defaults(AfInfer *in, Callee callee)
{
    if (!af_is_object(callee.value))
        return read_from(in, AF_BIND_DEFAULTS, callee.function, NULL);
    if (in->request->standalone)
        return af_defaults_on_heap(in, callee.value);
    AfNode *object = callee.value.leaves[0],
           *slot = af_address_in(in, object, offsetof(PyFunctionObject, func_defaults));
    AfNode *defaults =
        af_attempt(in, AF_PEEK, AF_HANDLE, af_site(in, AF_TYPE_ERROR, "a call with too few arguments"),
                   AF_NODES(object, slot));
    return af_take(in, defaults, af_expected(in, callee.value.type->hint, AF_PART_ITEM), 4);
}

static AfValue default_of(AfInfer *in, Callee callee, int i)
{
    PyCodeObject *code = callee.code;
    bool by_name = i >= code->co_argcount;
    AfValue found =
        by_name ? read_from(in, AF_BIND_KEYWORD_DEFAULT, callee.function, af_local_name(code, (uint32_t)i))
                : positional_defaults(in, callee);
    if (af_is_object(by_name ? callee.value : found))
        af_decline(in, "a call that needs these defaults");
    int at = i - code->co_argcount + (int)found.type->nitems;
    if (!by_name)
        found = at < 0 ? af_absent(in) : af_items(in, found)[at];
    if (af_is_unbound(found))
        af_raises(in, AF_TYPE_ERROR, "a call with too few arguments");
    return found;
}

static AfValue *bind(AfInfer *in, Callee callee, AfArguments args)
{
    PyCodeObject *code = callee.code;
    int count = code->co_argcount + code->co_kwonlyargcount;
    bool takes_rest = code->co_flags & CO_VARARGS;
    uint32_t positional = Py_MIN(args.n, (uint32_t)code->co_argcount);
    AfValue *params = AF_NEW(in->cx, AfValue, count + 2);
    for (uint32_t i = 0; i < positional; i++)
        params[i] = args.at[i];
    if (args.n > positional && !takes_rest)
        af_raises(in, AF_TYPE_ERROR, "a call with too many arguments");
    params[count] = af_compound(in, AF_SORT_TUPLE, args.n - positional, args.at + positional);
    params[count + takes_rest] = bind_keywords(in, code, args, params);
    for (int i = 0; i < count; i++)
        if (!params[i].type)
            params[i] = default_of(in, callee, i);
    return params;
}

AfValue *af_bind(AfInfer *in, AfValue function, AfArguments args)
{
    return bind(in, callee_of(in, function), args);
}

static AfScope *scope_for(AfInfer *in, PyObject *function, const AfProgram *program)
{
    AfScope *caller = in->path.frame->scope;
    const AfNode *call = in->path.frame->next;
    uint64_t key = af_hash((uintptr_t)caller, (uintptr_t)call);
    for (AfEntry *e = af_map_find(&in->scopes, key); e; e = e->older) {
        AfScope *scope = e->value;
        if (scope->caller == caller && scope->call == call && scope->function == function &&
            scope->program == program)
            return scope;
    }
    if (caller->depth == AF_DEEPEST_INLINING)
        af_decline(in, "calls more than %d deep", AF_DEEPEST_INLINING);
    AfScope *scope = AF_NEW(in->cx, AfScope, 1);
    *scope = (AfScope){caller,
                       call,
                       function,
                       program,
                       caller->routine,
                       .depth = caller->depth + 1,
                       .overload = caller->overload,
                       .is_quiet = caller->is_quiet,
                       .is_hidden = in->request->standalone && !af_is_users(function)};
    af_map_add(in->cx, &in->scopes, key, scope);
    return scope;
}

/* --- Recursion --- */

static uint32_t count_calls_of(const AfInfer *in, const AfProgram *program)
{
    uint32_t count = 0;
    for (const AfScope *scope = in->path.frame->scope; scope; scope = scope->caller)
        count += scope->program == program;
    return count;
}

/* Arguments that differ only in what is expected of their objects share a routine, which then widens. */
static AfRoutine *routine_for(AfInfer *in, PyObject *function, const AfProgram *program, AfValue args)
{
    AF_EACH (routine, in->routines) {
        if (!routine->arguments || routine->scope->function != function || routine->scope->program != program)
            continue;
        const AfPyType *joined = af_join_types(
            in, (AfValue){routine->arguments, AF_NEW(in->cx, AfNode *, routine->arguments->nleaves)}, args);
        if (!joined)
            continue;
        in->unsettled |= joined != routine->arguments;
        routine->arguments = joined;
        return routine;
    }
    if (in->routines.n == MOST_ROUTINES)
        af_decline(in, "a recursion whose argument types keep changing");
    AfRoutine *routine = AF_NEW(in->cx, AfRoutine, 1);
    *routine = (AfRoutine){args.type, .scope = AF_NEW(in->cx, AfScope, 1)};
    *routine->scope = (AfScope){
        .function = function, .program = program, .routine = routine, .is_quiet = in->request->standalone};
    routine->entry = af_new_graph(in->b.module, "function");
    routine->entry->is_entry = true;
    AF_PUSH(in->cx, in->routines, routine);
    return routine;
}

void af_begin_routine(AfInfer *in, AfRoutine *routine)
{
    const AfGraph *start = routine->scope->program->module->graphs.at[0];
    in->b.graph = routine->entry;
    in->b.loc = start->first->loc;
    AfValue *args = af_items(in, af_parameters(in, (AfValue){routine->arguments, NULL}));
    AfFrame call = {.scope = routine->scope, .function = args[0], .instead = args[1]};
    in->path = (AfPath){.frame = af_enter(in, &call, start, args + 2)};
}

/* Those of this routine that count towards Python's limit. */
static int64_t count_frames(const AfInfer *in)
{
    int64_t count = 0;
    for (const AfScope *scope = in->path.frame->scope; scope; scope = scope->caller)
        count += !in->request->standalone || af_is_users(scope->function);
    return count;
}

static AfValue call_routine(AfInfer *in, AfRoutine *routine, AfValue args)
{
    AfBuilder *b = &in->b;
    if (!routine->result.type && !in->request->standalone) {
        in->failure = AF_EXIT_PYTHON;
        af_decline(in, "a recursion that never returns from native code");
    }
    af_write_back(in);
    args = af_replacement(in, args);
    args = (AfValue){routine->arguments, af_widen(in, args, routine->arguments, af_bool(b, true))};
    /* If the callee leaves, this frame resumes with its result, so the checkpoint has to be right here. */
    af_commit(in);
    AfNode *depth = af_emit(b, AF_DEPTH, AF_I64, 0, NULL),
           *has_stack = af_emit(b, AF_HAS_STACK, AF_BOOL, 0, NULL);
    depth = af_op2k(b, AF_SUB, depth, count_frames(in));
    af_check(in, af_op2(b, AF_LT, af_i64(b, 0), depth), AF_EXIT_DEPTH, "recursion");
    af_check(in, has_stack, in->request->profile->outgrows_stack ? AF_EXIT_RAISES : AF_EXIT_DEPTH,
             "a recursion that has filled the C stack");
    AfNode *checkpoint = af_checkpoint(in), *site = af_site(in, AF_EXIT_POLL, "a global or a cell changed");
    if (!in->path.frame->scope->program->flow.of[in->path.frame->next->graph->id].loop)
        af_emit(b, AF_POLL, AF_VOID, AF_NODES(af_i64(b, 1), checkpoint, site));

    uint32_t nin = 3 + args.type->nleaves;
    AfNode **operands = AF_NEW(in->cx, AfNode *, nin);
    operands[0] = routine->entry->self;
    operands[1] = checkpoint;
    operands[2] = depth;
    memcpy(operands + 3, args.leaves, args.type->nleaves * sizeof(AfNode *));
    AfNode *call = af_emit(b, AF_CALL, AF_BUNDLE, nin, operands);
    if (!routine->result.type) {
        af_leave(in, AF_EXIT_LEARN, "a return that was not foreseen");
        return (AfValue){0};
    }
    uint32_t n = routine->result.type->nleaves;
    AfValue result = {routine->result.type, AF_NEW(in->cx, AfNode *, n)};
    AfType *types = AF_NEW(in->cx, AfType, n);
    af_leaf_types(result.type, types);
    for (uint32_t i = 0; i < n; i++)
        result.leaves[i] = af_result(b, call, types[i], i);
    in->wrote = in->plan->has_work = true;
    return result;
}

static void return_from_routine(AfInfer *in, AfRoutine *routine, AfValue result)
{
    af_stop_at_faults(in);
    result = af_settle(in, result);
    AfValue joined = af_join(in, routine->result.type ? routine->result : result, result);
    if (!joined.type) {
        AfPyType any =
            *af_blend(in, af_expect_boxed(in, routine->result.type), af_expect_boxed(in, result.type));
        joined = af_object_value(in,
                                 in->request->standalone ? af_unopened(in, af_intern(&in->plan->types, any))
                                                         : af_object_type(in, any.class, any.hint),
                                 NULL);
    }
    in->unsettled |= joined.type != routine->result.type;
    routine->result = joined;
    AfNode **leaves = af_widen(in, result, joined.type, af_bool(&in->b, true));
    af_commit(in);
    af_emit(&in->b, AF_RETURN, AF_VOID, joined.type->nleaves, leaves);
    in->path.frame = NULL;
}

/* --- Calls and returns --- */

/* A short function that recurses takes in one level of its own calls, most of which would return at once. */
static uint32_t levels_to_inline(const AfInfer *in, PyObject *function, const AfProgram *program)
{
    enum { SHORT = 160 }; /* nodes */
    if (af_is_in_prelude(function))
        return DEEPEST_STAND_INS;
    const AfRoutine *routine = in->path.frame->scope->routine;
    return routine != in->routines.at[0] && routine->scope->program == program &&
           program->module->nnodes <= SHORT;
}

static AfValue enter(AfInfer *in, Callee callee, const AfProgram *program, AfArguments args, AfValue instead)
{
    const AfGraph *start = program->module->graphs.at[0];
    AfValue *params = bind(in, callee, args);
    if (in->path.frame->scope->overload) {
        if (count_calls_of(in, program) == DEEPEST_OVERLOAD_RECURSION)
            af_decline(in, "a recursion in an overload");
    } else if (count_calls_of(in, program) > levels_to_inline(in, callee.function, program)) {
        AfValue all = af_compound(in, AF_SORT_LIST, AF_VALUES(callee.value, instead));
        all = af_settle_items(in, af_concatenate(in, AF_SORT_LIST, all,
                                                 af_compound(in, AF_SORT_LIST, start->params.n, params)));
        return call_routine(in, routine_for(in, callee.function, program, all), all);
    }
    AfFrame call = {in->path.frame, scope_for(in, callee.function, program), NULL, callee.value, instead,
                    .live.n = 0};
    in->path.frame = af_enter(in, &call, start, params);
    for (uint32_t i = 0; i < start->params.n; i++)
        if (af_is_object(params[i]) && params[i].leaves[0]->kind == AF_APPLY &&
            params[i].leaves[0]->prim >= AF_BOX)
            af_keep_alive(in, i, &params[i]);
    return (AfValue){0};
}

/* Libraries are mostly calls of what has no native form, so only users' code is inlined, and a few
 * exceptions. */
static bool is_worth_inlining(const AfInfer *in, AfValue given, Callee callee)
{
    static const char *const small[] = {"/random.py", "/colorsys.py", "/bisect.py"};
    PyObject *globals = PyFunction_GET_GLOBALS(callee.function);
    const char *file = PyUnicode_AsUTF8(callee.code->co_filename),
               *home = PyUnicode_AsUTF8(in->request->program->code->co_filename);
    PyErr_Clear();
    if (globals == PyFunction_GET_GLOBALS(in->request->function) ||
        globals == PyFunction_GET_GLOBALS(in->path.frame->scope->function) ||
        af_is_in_prelude(callee.function) || (given.type->object && given.type->object != callee.function))
        return true;
    if (!file || !home || af_is_in_numpy(callee.function))
        return false;
    const char *package = strstr(file, "-packages/");
    if (package)
        return !strncmp(file, home, (size_t)(package - file) + 10 + strcspn(package + 10, "/") + 1);
    for (size_t i = 0; i < AF_COUNT(small); i++)
        if (strstr(file, small[i]))
            return true;
    return !strstr(file, "/lib/python3") && strncmp(file, "<frozen ", 8) != 0;
}

AfValue af_call_function(AfInfer *in, AfValue function, AfArguments args, AfValue instead)
{
    Callee callee = callee_of(in, function);
    AfLoc where;
    const char *why, *name = PyUnicode_AsUTF8(callee.code->co_name);
    if (!is_worth_inlining(in, function, callee))
        af_decline(in, "a call of %s", af_is_none(instead) ? name : instead.type->class->tp_name);
    const AfProgram *program = af_program(callee.code, &where, &why);
    if (!program && !(program = af_consuming_program(in, callee.code)))
        af_decline(in, "a call of %s, which has %s", name, why);
    return enter(in, callee, program, args, instead);
}

typedef struct {
    AfInfer *in;
    Callee callee;
    AfArguments args;
    AfValue *params;
} Binding;

static void try_binding(void *data)
{
    Binding *b = data;
    b->params = bind(b->in, b->callee, b->args);
}

bool af_enter_overload(AfInfer *in, PyObject *function, AfArguments args)
{
    Binding binding = {in, callee_of(in, af_constant(in, function)), args, NULL};
    AfLoc where;
    const char *why;
    const AfProgram *program = af_program(binding.callee.code, &where, &why);
    bool fits = program && count_calls_of(in, program) < DEEPEST_OVERLOAD_RECURSION &&
                af_try(in->cx, try_binding, &binding);
    in->failure = AF_EXIT_DECLINED;
    if (!fits)
        return false;
    AfScope *scope = scope_for(in, function, program);
    if (scope->refusal) {
        in->declined = scope->refusal;
        return false;
    }
    if (scope->commits_first)
        af_commit(in);
    scope->overload = scope->overload ? scope->overload : scope;
    AfFrame call = {in->path.frame, scope, NULL, binding.callee.value, af_none(in), .live.n = 0};
    in->path.frame = af_enter(in, &call, program->module->graphs.at[0], binding.params);
    return true;
}

void af_return(AfInfer *in, AfValue result)
{
    const AfFrame *frame = in->path.frame;
    if (!af_is_none(frame->instead) && !af_is_none(result))
        af_raises(in, AF_TYPE_ERROR, "an __init__ that returns something");
    if (!af_is_none(frame->instead))
        result = frame->instead;
    if (frame->caller) {
        af_end_lives(in);
        in->path.frame = af_copy_frame(in, frame->caller);
        bool ends_overload = frame->scope->overload == frame->scope;
        af_advance(in, in->path.frame, ends_overload ? af_publish(in, result) : result);
        if (ends_overload && in->path.has_written)
            af_commit(in);
        if (frame->scope->program->flow.order.n > 1)
            af_arrive(in);
    } else if (frame->scope->routine == in->routines.at[0]) {
        af_write_back(in);
        af_leave_with(in, result);
    } else {
        return_from_routine(in, frame->scope->routine, result);
    }
}
