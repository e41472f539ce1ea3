/* calls.c - calls of Python functions. They are inlined, unless they recurse. */
#include "infer/rules.h"

enum { DEEPEST_INLINING = 32, MOST_ROUTINES = 32 };

static AfValue read_from(AfInfer *in, int kind, PyObject *function, PyObject *name)
{
    return af_bound_value(in, (AfBinding){kind, function, name, .word = 0});
}

static void bind_keywords(AfInfer *in, PyCodeObject *code, PyObject *names, AfArguments args, AfValue *params)
{
    int count = code->co_argcount + code->co_kwonlyargcount;
    for (uint32_t k = 0; k < args.nkeywords; k++) {
        PyObject *name = args.keywords[2 * k].type->object;
        int i = code->co_posonlyargcount;
        while (i < count && PyUnicode_Compare(PyTuple_GET_ITEM(names, i), name))
            i++;
        if (i == count || params[i].type)
            af_raises(in, "a call with a wrong keyword");
        params[i] = args.keywords[2 * k + 1];
    }
}

static AfValue default_of(AfInfer *in, PyObject *function, PyCodeObject *code, PyObject *name, int i)
{
    AfValue found;
    if (i >= code->co_argcount) {
        found = read_from(in, AF_BIND_KEYWORD_DEFAULT, function, name);
    } else {
        found = read_from(in, AF_BIND_DEFAULTS, function, NULL);
        int at = i - code->co_argcount + (int)found.type->nitems;
        if (af_is_sort(found, AF_SORT_OPAQUE))
            af_decline(in, "a function with very many defaults");
        found = at < 0 ? af_scalar(in, AF_FORM_UNBOUND, NULL) : af_items(in, found)[at];
    }
    if (af_is_unbound(found))
        af_raises(in, "a call with too few arguments");
    return found;
}

/* The values of a function's parameters, in the order of co_varnames. */
static AfValue *bind(AfInfer *in, PyObject *function, PyCodeObject *code, AfArguments args)
{
    if (code->co_flags & CO_VARKEYWORDS)
        af_decline(in, "a call of a function that takes **kwargs");
    PyObject *names = af_own(in->cx, PyCode_GetVarnames(code));
    int count = code->co_argcount + code->co_kwonlyargcount;
    uint32_t positional = Py_MIN(args.n, (uint32_t)code->co_argcount);
    AfValue *params = AF_NEW(in->cx, AfValue, count + 1);
    for (uint32_t i = 0; i < positional; i++)
        params[i] = args.at[i];
    if (args.n > positional && !(code->co_flags & CO_VARARGS))
        af_raises(in, "a call with too many arguments");
    params[count] = af_compound(in, AF_SORT_TUPLE, args.n - positional, args.at + positional);
    bind_keywords(in, code, names, args, params);
    for (int i = 0; i < count; i++)
        if (!params[i].type)
            params[i] = default_of(in, function, code, PyTuple_GET_ITEM(names, i), i);
    return params;
}

static AfScope *scope_for(AfInfer *in, PyObject *function, const AfProgram *program)
{
    AfScope *caller = in->path.frame->scope;
    const AfNode *call = in->path.frame->next;
    uint64_t key = af_hash((uintptr_t)caller, (uintptr_t)call);
    for (AfEntry *e = af_map_find(&in->scopes, key); e; e = e->older) {
        AfScope *scope = e->value;
        if (scope->caller == caller && scope->call == call && scope->function == function)
            return scope;
    }
    if (caller->depth == DEEPEST_INLINING)
        af_decline(in, "calls more than %d deep", DEEPEST_INLINING);
    AfScope *scope = AF_NEW(in->cx, AfScope, 1);
    *scope = (AfScope){caller, call, function, program, caller->routine, caller->depth + 1};
    af_map_add(in->cx, &in->scopes, key, scope);
    return scope;
}

/* --- Recursion --- */

static bool recurses(const AfInfer *in, PyObject *function)
{
    for (const AfScope *scope = in->path.frame->scope; scope; scope = scope->caller)
        if (scope->function == function)
            return true;
    return false;
}

static AfRoutine *routine_for(AfInfer *in, PyObject *function, const AfProgram *program, const AfPyType *args)
{
    AF_EACH (routine, in->routines)
        if (routine->function == function && routine->arguments == args)
            return routine;
    if (in->routines.n == MOST_ROUTINES)
        af_decline(in, "a recursion whose argument types keep changing");
    AfRoutine *routine = AF_NEW(in->cx, AfRoutine, 1);
    *routine = (AfRoutine){function, args, .scope = AF_NEW(in->cx, AfScope, 1)};
    *routine->scope = (AfScope){.function = function, .program = program, .routine = routine};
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
    AfValue args = af_parameters(in, (AfValue){routine->arguments, NULL});
    in->path = (AfPath){.frame = af_enter(in, NULL, routine->scope, start, af_items(in, args))};
}

static AfValue call_routine(AfInfer *in, AfRoutine *routine, AfValue args)
{
    AfBuilder *b = &in->b;
    if (!routine->result.type)
        af_decline(in, "a recursion that never returns from native code");
    /* If the callee leaves, this frame resumes with its result, so the checkpoint has to be right here. */
    af_commit(in);
    AfNode *depth = af_emit(b, AF_DEPTH, AF_I64, 0, NULL),
           *has_stack = af_emit(b, AF_HAS_STACK, AF_BOOL, 0, NULL);
    depth = af_op2k(b, AF_SUB, depth, in->path.frame->scope->depth + 1);
    af_check(in, af_op2(b, AF_AND, af_op2(b, AF_LT, af_i64(b, 0), depth), has_stack), AF_EXIT_DEPTH,
             "recursion");
    AfNode *checkpoint = af_checkpoint(in), *site = af_site(in, AF_EXIT_POLL, "a global or a cell changed");
    if (!in->path.frame->scope->program->flow.of[in->path.frame->next->graph->id].loop)
        af_emit(b, AF_POLL, AF_VOID, AF_NODES(af_i64(b, 1), checkpoint, site));

    uint32_t nin = 3 + args.type->nleaves, n = routine->result.type->nleaves;
    AfNode **operands = AF_NEW(in->cx, AfNode *, nin);
    operands[0] = routine->entry->self;
    operands[1] = checkpoint;
    operands[2] = depth;
    memcpy(operands + 3, args.leaves, args.type->nleaves * sizeof(AfNode *));
    AfNode *call = af_emit(b, AF_CALL, AF_BUNDLE, nin, operands);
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
    AfValue joined = af_join(in, routine->result.type ? routine->result : result, result);
    if (!joined.type || joined.type->has_state)
        af_decline(in, "a recursion that returns %s here", af_describe(in, result));
    in->unsettled |= joined.type != routine->result.type;
    routine->result = joined;
    AfNode **leaves = af_widen(in, result, joined.type, af_bool(&in->b, true));
    af_commit(in);
    af_emit(&in->b, AF_RETURN, AF_VOID, joined.type->nleaves, leaves);
    in->path.frame = NULL;
}

/* --- Calls and returns --- */

static AfValue call_function(AfInfer *in, AfValue callee, PyObject *function, AfArguments args)
{
    af_hold(&in->plan->types, function);
    PyCodeObject *code = (PyCodeObject *)read_from(in, AF_BIND_CODE, function, NULL).type->object;
    AfLoc where;
    const char *why;
    const AfProgram *program = af_program(code, &where, &why);
    if (!program)
        af_decline(in, "a call of %s, which has %s", af_describe(in, callee), why);
    const AfGraph *start = program->module->graphs.at[0];
    AfValue *params = bind(in, function, code, args);
    if (recurses(in, function)) {
        AfValue all = af_compound(in, AF_SORT_LIST, start->params.n, params);
        return call_routine(in, routine_for(in, function, program, all.type), all);
    }
    in->path.frame = af_enter(in, in->path.frame, scope_for(in, function, program), start, params);
    return (AfValue){0};
}

AfValue af_call(AfInfer *in, AfValue callee, AfValue args, AfValue kwargs)
{
    AfArguments unpacked = {args.type->nitems, kwargs.type->nitems / 2, af_items(in, args),
                            af_items(in, kwargs)};
    if (af_is_sort(callee, AF_SORT_METHOD)) {
        AfValue *parts = af_items(in, callee);
        return af_call_method(in, parts[0], af_text_of(parts[1]), unpacked);
    }
    if (af_is_sort(callee, AF_SORT_CONSTANT)) {
        AfValue result = af_call_library(in, callee.type->object, unpacked);
        if (result.type)
            return result;
        PyObject *function = in->request->unwrap(callee.type->object);
        if (function && !af_is_in_numpy(function))
            return call_function(in, callee, function, unpacked);
    }
    af_decline(in, "a call of %s", af_describe(in, callee));
}

void af_return(AfInfer *in, AfValue result)
{
    const AfFrame *frame = in->path.frame;
    if (frame->caller) {
        in->path.frame = af_copy_frame(in, frame->caller);
        af_advance(in, in->path.frame, result);
        if (frame->scope->program->flow.order.n > 1)
            af_arrive(in);
    } else if (frame->scope->routine == in->routines.at[0]) {
        af_leave_with(in, result);
    } else {
        return_from_routine(in, frame->scope->routine, result);
    }
}
