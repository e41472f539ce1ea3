/* translate.c - blocks to func-graphs, by running their instructions on nodes instead of objects.
 *
 * The stack and the locals hold nodes, so moving a value costs nothing. A graph starts at each arm of a test
 * and at each block with several ways in, and runs on through the blocks that have only one. Its parameters
 * are the stack, gaps aside, and then the live locals.
 *
 * Under a handler, whatever may raise stands between a py.try and a py.untry. The first makes a record of
 * what the handler's graph takes, apart from the exception. A record is made when it is first needed, and
 * ends before any of its values would die in CPython. */
#include "front/stages.h"

typedef enum { PLAIN, FOR_BODY, FOR_DONE, LANDING } Prologue;

/* A graph that has its parameters, and what it needs to get its applications. */
typedef struct AfStart {
    AfGraph *graph;
    AfBlock *block;
    AfNodes stack;
    const uint64_t *live;
    Prologue prologue;
    uint32_t ngaps; /* of a landing: between the stack and the exception */
    bool is_arm;    /* or a landing: it has yet to enter its block, perhaps by a jump */
    AfLoc loc;
} AfStart;

typedef struct {
    AfFront *f;
    AfModule *m;
    AF_VECTOR(AfStart *) starts;
    AfMap numbers;

    AfGraph *graph;
    AfLoc loc;
    AfNodes stack;   /* a gap is NULL */
    AfNode **locals; /* only the live ones are meaningful */
    const AfBlock *block;
    AfNode *record;   /* the py.try in force, or NULL */
    AfNodes operands; /* scratch */
} Translator;

/* --- Nodes --- */

static _Noreturn void malformed(Translator *t)
{
    af_fail(t->f->cx, t->loc, "malformed bytecode");
}

static AfNode *append(Translator *t, AfPrim prim, uint32_t nin, AfNode *const in[])
{
    if (t->m->nnodes > AF_MAX_NODES)
        af_fail(t->f->cx, af_start_of(t->f->code), "a function of more than %d nodes", AF_MAX_NODES);
    for (uint32_t i = 0; i < nin; i++)
        if (!in[i])
            malformed(t);
    AfType type = af_prims[prim].effect == AF_TAIL ? AF_VOID : AF_OBJECT;
    return af_insert(t->graph, NULL, af_new_apply(t->m, t->loc, prim, type, nin, in));
}

static void protect(Translator *t);

static void end_record(Translator *t)
{
    if (t->record)
        append(t, AF_PY_UNTRY, 1, &t->record);
    t->record = NULL;
}

static bool may_raise(AfPrim prim)
{
    switch (prim) {
    case AF_PY_KEEP:
    case AF_PY_ITEM:
    case AF_PY_REST:
    case AF_PY_HANDLE:
    case AF_PY_HANDLED:
    case AF_JUMP:
    case AF_SWITCH:
    case AF_RETURN: return false;
    case AF_PY_TUPLE: /* for want of memory */
    case AF_PY_SLICE:
    case AF_PY_KEYWORDS: return true;
    default: return af_prims[prim].effect != AF_PURE;
    }
}

static AfNode *emit(Translator *t, AfPrim prim, uint32_t nin, AfNode *const in[])
{
    if (may_raise(prim))
        protect(t);
    else if (af_prims[prim].effect == AF_TAIL)
        end_record(t);
    return append(t, prim, nin, in);
}

static AfNode *number(Translator *t, uint32_t n)
{
    AfNode *node = af_map_get(&t->numbers, n);
    if (!node) {
        node = af_object(t->m, af_own(t->f->cx, PyLong_FromUnsignedLong(n)));
        af_map_add(t->f->cx, &t->numbers, n, node);
    }
    return node;
}

static AfNode *truth(Translator *t, AfNode *x)
{
    bool is_bool = x && (af_is(x, AF_PY_TRUTH) || af_is(x, AF_PY_NOT) || af_is(x, AF_PY_IS));
    return is_bool ? x : emit(t, AF_PY_TRUTH, AF_NODES(x));
}

/* --- The stack --- */

static AfNode **slot(Translator *t, uint32_t depth)
{
    if (depth > t->stack.n)
        malformed(t);
    return t->stack.at + (t->stack.n - depth);
}

static void push(Translator *t, AfNode *x)
{
    AF_PUSH(t->f->cx, t->stack, x);
}

/* The slots stay valid until the next push. */
static AfNode **pop_many(Translator *t, uint32_t n)
{
    AfNode **first = slot(t, n);
    t->stack.n -= n;
    return first;
}

static AfNode *pop(Translator *t)
{
    AfNode *x = *pop_many(t, 1);
    if (!x)
        malformed(t);
    return x;
}

/* An iterator that `break` abandons may be a generator, which must not close before the break is reached. */
static void discard(Translator *t)
{
    AfNode *x = *pop_many(t, 1);
    if (x && x->kind != AF_CONST)
        AF_PUSH(t->f->cx, t->f->holds, (AfHold){x, t->graph->last ? t->graph->last : t->graph->self});
}

static void swap(Translator *t, uint32_t depth)
{
    AfNode *top = *slot(t, 1);
    *slot(t, 1) = *slot(t, depth);
    *slot(t, depth) = top;
}

static void lift(Translator *t, uint32_t depth)
{
    for (uint32_t i = depth; i > 1; i--) {
        AfNode **pair = slot(t, i), *lower = pair[0];
        pair[0] = pair[1];
        pair[1] = lower;
    }
}

/* --- Locals --- */

static AfNode *load(Translator *t, uint32_t local)
{
    uint32_t first_free = af_first_free(t->f->code);
    return local < first_free ? t->locals[local]
                              : emit(t, AF_PY_FREE, AF_NODES(number(t, local - first_free)));
}

static void store(Translator *t, uint32_t local, AfNode *x)
{
    if (t->record && af_has_local(t->block->catcher->live, local))
        end_record(t);
    t->locals[local] = x;
    emit(t, AF_PY_KEEP, AF_NODES(number(t, local), x));
}

static void check(Translator *t, uint32_t local)
{
    AfNode *name = af_object(t->m, af_local_name(t->f->code, local));
    t->locals[local] = emit(t, AF_PY_BOUND, AF_NODES(t->locals[local], name));
}

/* --- Containers --- */

static void update(Translator *t, AfPrim prim, uint32_t depth)
{
    AfNode *in[3];
    uint32_t nin = af_prims[prim].operands;
    memcpy(in + 1, pop_many(t, nin - 1), (nin - 1) * sizeof *in);
    in[0] = *slot(t, depth);
    *slot(t, depth) = emit(t, prim, nin, in);
}

static void scatter(Translator *t, uint32_t n)
{
    AfNode *tuple = pop(t);
    for (uint32_t i = 0; i < n; i++)
        push(t, NULL);
    for (uint32_t i = 0; i < n; i++)
        *slot(t, i + 1) = emit(t, AF_PY_PICK, AF_NODES(tuple, number(t, i)));
}

static bool is_constant_tuple(const AfNode *x)
{
    return x->kind == AF_CONST && PyTuple_CheckExact(x->object);
}

/* Applies `prim` to each of the keys and its value in turn. */
static AfNode *pair_up(Translator *t, AfPrim prim, PyObject *keys, AfNode *const values[])
{
    uint32_t n = PyTuple_GET_SIZE(keys);
    AfNode **in = AF_NEW(t->f->cx, AfNode *, 2 * n);
    for (uint32_t i = 0; i < n; i++) {
        in[2 * i] = af_object(t->m, PyTuple_GET_ITEM(keys, i));
        in[2 * i + 1] = values[i];
    }
    return emit(t, prim, 2 * n, in);
}

static void keyed_dict(Translator *t, uint32_t n)
{
    AfNode *keys = pop(t);
    if (!is_constant_tuple(keys) || PyTuple_GET_SIZE(keys->object) != n)
        malformed(t);
    push(t, pair_up(t, AF_PY_DICT, keys->object, pop_many(t, n)));
}

/* --- Calls --- */

/* The two slots of a callee hold it and a gap, in either order, or it and its first argument. */
static AfNode *callee_in(AfNode *const pair[2])
{
    return pair[0] ? pair[0] : pair[1];
}

static void call(Translator *t, uint32_t nargs, PyObject *names)
{
    uint32_t nkeywords = names ? PyTuple_GET_SIZE(names) : 0;
    AfNode **pair = pop_many(t, 2 + nargs), **keywords = pair + 2 + nargs - nkeywords;
    AfNode **positional = pair[0] && pair[1] ? pair + 1 : pair + 2;
    AfNode *args = emit(t, AF_PY_TUPLE, keywords - positional, positional);
    AfNode *kwargs = names ? pair_up(t, AF_PY_KEYWORDS, names, keywords) : af_object(t->m, Py_None);
    push(t, emit(t, AF_PY_CALL, AF_NODES(callee_in(pair), args, kwargs)));
}

/* In a call with a star, CPython passes named arguments as a dict. `x` must have no other user. */
static void recognise_keywords(Translator *t, AfNode *x)
{
    if (!af_is(x, AF_PY_DICT))
        return;
    PyObject *names = af_own(t->f->cx, PySet_New(NULL));
    for (uint32_t i = 0; i < x->nin; i += 2) {
        if (x->in[i]->kind != AF_CONST || !PyUnicode_CheckExact(x->in[i]->object))
            return;
        if (PySet_Add(names, x->in[i]->object) < 0)
            af_own(t->f->cx, NULL);
    }
    if (2 * PySet_GET_SIZE(names) == x->nin)
        x->prim = AF_PY_KEYWORDS;
}

static void merge(Translator *t)
{
    AfNode *mapping = pop(t), *kwargs = pop(t);
    recognise_keywords(t, kwargs);
    if (mapping == t->graph->last)
        recognise_keywords(t, mapping);
    push(t, emit(t, AF_PY_MERGE, AF_NODES(callee_in(slot(t, 3)), kwargs, mapping)));
}

static void call_star(Translator *t, bool has_slot)
{
    AfNode *kwargs = has_slot ? *pop_many(t, 1) : NULL;
    bool has_keywords = kwargs;
    if (!has_keywords)
        kwargs = af_object(t->m, Py_None);
    AfNode *args = pop(t), *callee = callee_in(pop_many(t, 2));
    recognise_keywords(t, kwargs);
    if (has_keywords && !af_is(kwargs, AF_PY_KEYWORDS) && !af_is(kwargs, AF_PY_MERGE)) {
        AfNode *empty = emit(t, AF_PY_KEYWORDS, 0, NULL);
        kwargs = emit(t, AF_PY_MERGE, AF_NODES(callee, empty, kwargs));
    }
    if (!af_is(args, AF_PY_TUPLE) && !is_constant_tuple(args))
        args = emit(t, AF_PY_SPREAD, AF_NODES(callee, args));
    push(t, emit(t, AF_PY_CALL, AF_NODES(callee, args, kwargs)));
}

/* --- Control flow --- */

/* Makes a graph that takes the lowest `depth` slots of the stack and the locals in `live`, to be filled
 * later. */
static AfStart *new_start(Translator *t, const char *name, AfBlock *block, uint32_t depth,
                          const uint64_t *live, AfLoc loc)
{
    AfStart *start = AF_NEW(t->f->cx, AfStart, 1);
    *start = (AfStart){.graph = af_new_graph(t->m, name), .block = block, .live = live, .loc = loc};
    for (uint32_t i = 0; i < depth; i++)
        AF_PUSH(t->f->cx, start->stack, t->stack.at[i] ? af_add_param(start->graph, AF_OBJECT, loc) : NULL);
    AF_EACH_LOCAL(local, t->f, live)
    af_add_param(start->graph, AF_OBJECT, loc);
    AF_PUSH(t->f->cx, t->starts, start);
    return start;
}

/* The heads, and then what a graph like `start` takes. Valid until the next time. */
static AfNodes operands_for(Translator *t, uint32_t nheads, AfNode *const heads[], const AfStart *start,
                            uint32_t depth)
{
    if (start->stack.n != depth)
        malformed(t);
    t->operands.n = 0;
    for (uint32_t i = 0; i < nheads; i++)
        AF_PUSH(t->f->cx, t->operands, heads[i]);
    for (uint32_t i = 0; i < depth; i++)
        if (start->stack.at[i])
            AF_PUSH(t->f->cx, t->operands, t->stack.at[i]);
    AF_EACH_LOCAL(local, t->f, start->live)
    AF_PUSH(t->f->cx, t->operands, t->locals[local]);
    return t->operands;
}

/* Ends the graph with a jump or a switch to graphs like `start`. */
static void tail_call(Translator *t, AfPrim prim, uint32_t nheads, AfNode *const heads[],
                      const AfStart *start)
{
    AfNodes in = operands_for(t, nheads, heads, start, t->stack.n);
    emit(t, prim, in.n, in.at);
}

static void branch(Translator *t, const AfBlock *from, AfNode *condition, bool is_for)
{
    static const char *const names[2][2] = {{"then", "else"}, {"body", "done"}};
    AfLocals live = af_unite_locals(t->f, from->next[0]->live, from->next[1]->live);
    AfStart *arms[2];
    for (int i = 0; i < 2; i++) {
        arms[i] = new_start(t, names[is_for][i], from->next[i], t->stack.n, live, t->loc);
        arms[i]->is_arm = true;
        arms[i]->prologue = !is_for ? PLAIN : i ? FOR_DONE : FOR_BODY;
    }
    tail_call(t, AF_SWITCH, AF_NODES(condition, arms[0]->graph->self, arms[1]->graph->self), arms[0]);
}

static void step_loop(Translator *t, const AfBlock *from)
{
    AfNode *step = emit(t, AF_PY_NEXT, 1, slot(t, 1));
    push(t, step);
    branch(t, from, emit(t, AF_PY_MORE, 1, &step), true);
}

/* Returns the block if it belongs in the present graph. Otherwise ends that with a jump, and returns NULL. */
static AfBlock *enter(Translator *t, AfBlock *block)
{
    if (block->nentries == 1)
        return block;
    if (!block->join)
        block->join =
            new_start(t, block->is_loop ? "loop" : "join", block, t->stack.n, block->live, block->first->loc);
    tail_call(t, AF_JUMP, 1, &block->join->graph->self, block->join);
    return NULL;
}

/* What is left on the stack goes last, from the top. */
static void leave(Translator *t, AfPrim prim, uint32_t nin)
{
    emit(t, prim, nin, pop_many(t, nin));
    while (t->stack.n)
        discard(t);
}

/* --- The ways out of an excerpt --- */

static void describe_way(Translator *t, AfWayOut *way, AfNodes stack, const uint64_t *live)
{
    AF_EACH (x, stack)
        AF_PUSH(t->m->cx, way->is_gap, !x);
    AF_EACH_LOCAL(local, t->f, live)
    AF_PUSH(t->m->cx, way->locals, local);
}

static void go_out(Translator *t, uint32_t way)
{
    AfStart state = {.stack = t->stack, .live = t->block->live};
    describe_way(t, t->f->program->excerpt->ways.at[way], state.stack, state.live);
    AfNodes in = operands_for(t, AF_NODES(number(t, way)), &state, t->stack.n);
    AfNode *values = emit(t, AF_PY_TUPLE, in.n, in.at);
    emit(t, AF_RETURN, 1, &values);
}

/* CPython can take over at the head of any loop. The exception is a comprehension among the arguments of a
 * call on 3.12, whose gap belongs on the other side of the callee. */
static void add_way_at(Translator *t, const AfBlock *head)
{
    AfExcerpt *excerpt = t->f->program->excerpt;
    for (uint32_t slot = excerpt->depth; slot < head->join->stack.n; slot++)
        if (PY_MINOR_VERSION == 12 && !head->join->stack.at[slot])
            return;
    AfWayOut *way = AF_NEW(t->m->cx, AfWayOut, 1);
    *way = (AfWayOut){AF_WAY_JUMP, head->first->resume, .head = head->join->graph};
    describe_way(t, way, head->join->stack, head->live);
    AF_PUSH(t->m->cx, excerpt->ways, way);
}

/* --- Handlers --- */

static const AfStart *landing_of(Translator *t, AfBlock *catcher, const AfHandler *handler)
{
    if (handler->depth > t->stack.n)
        malformed(t);
    if (!catcher->landing) {
        AfStart *start = new_start(t, "except", catcher, handler->depth, catcher->live, catcher->first->loc);
        af_add_param(start->graph, AF_OBJECT, start->loc);
        start->prologue = LANDING;
        start->ngaps = handler->ngaps;
        start->is_arm = true;
        catcher->landing = start;
    }
    return catcher->landing;
}

/* Sees to it that a record of the present state is in force, if the block has a handler. */
static void protect(Translator *t)
{
    if (!t->block->catcher)
        return;
    const AfHandler *handler = t->block->first->handler;
    const AfStart *landing = landing_of(t, t->block->catcher, handler);
    AfNodes in = operands_for(t, 1, &landing->graph->self, landing, handler->depth);
    if (t->record && t->record->nin == in.n && !memcmp(t->record->in, in.at, in.n * sizeof *in.at))
        return;
    end_record(t);
    t->record = append(t, AF_PY_TRY, in.n, in.at);
}

/* A signal may raise at the head of a loop, whatever stands there. */
static void begin_block(Translator *t, const AfBlock *block)
{
    if (t->record && t->block->catcher != block->catcher)
        end_record(t);
    t->block = block;
    if (block->is_loop && !t->graph->first)
        protect(t);
}

/* --- The whole --- */

static void run(Translator *t, const AfBlock *block, const AfInstr *instr)
{
    uint32_t arg = instr->arg;
    t->loc = instr->loc;
    switch (instr->op) {
    case AF_OP_CONST: push(t, af_object(t->m, instr->object)); break;
    case AF_OP_GAP: push(t, NULL); break;
    case AF_OP_POP: discard(t); break;
    case AF_OP_COPY: push(t, *slot(t, arg)); break;
    case AF_OP_SWAP: swap(t, arg); break;
    case AF_OP_SWAP_BOTTOM: swap(t, t->stack.n); break;
    case AF_OP_LIFT: lift(t, arg); break;
    case AF_OP_LOAD: push(t, load(t, arg)); break;
    case AF_OP_CHECK: check(t, arg); break;
    case AF_OP_STORE: store(t, arg, pop(t)); break;
    case AF_OP_CLEAR:
    case AF_OP_HIDE: store(t, arg, emit(t, AF_PY_UNBOUND, 0, NULL)); break;
    case AF_OP_APPLY:
        push(t, instr->prim == AF_PY_TRUTH ? truth(t, pop(t)) : emit(t, instr->prim, arg, pop_many(t, arg)));
        break;
    case AF_OP_UPDATE: update(t, instr->prim, arg); break;
    case AF_OP_SCATTER: scatter(t, arg); break;
    case AF_OP_KEYED: keyed_dict(t, arg); break;
    case AF_OP_CALL: call(t, arg, instr->object); break;
    case AF_OP_CALL_STAR: call_star(t, arg); break;
    case AF_OP_MERGE: merge(t); break;
    case AF_OP_JUMP_IF:
    case AF_OP_JUMP_UNLESS: branch(t, block, truth(t, pop(t)), false); break;
    case AF_OP_FOR: step_loop(t, block); break;
    case AF_OP_LEAVE: leave(t, instr->prim, arg); break;
    case AF_OP_WAY_OUT: go_out(t, arg); break;
    case AF_OP_NOTHING:
    case AF_OP_FOREIGN:
    case AF_OP_JUMP:
    case AF_OP_UNREACHABLE: break;
    }
}

/* Fills the present graph, from a block on. */
static void run_blocks(Translator *t, AfBlock *block)
{
    for (; block; block = block->nnext == 1 ? enter(t, block->next[0]) : NULL) {
        begin_block(t, block);
        for (const AfInstr *instr = block->first; instr < block->end; instr++)
            run(t, block, instr);
    }
}

static void fill(Translator *t, const AfStart *start)
{
    t->graph = start->graph;
    t->loc = start->loc;
    t->record = NULL;
    t->stack.n = 0;
    uint32_t nparams = 0;
    AF_EACH (x, start->stack) {
        push(t, x);
        nparams += x != NULL;
    }
    AF_EACH_LOCAL(local, t->f, start->live)
    t->locals[local] = t->graph->params.at[nparams++];

    if (start->prologue == LANDING) {
        for (uint32_t i = 0; i < start->ngaps; i++)
            push(t, NULL);
        push(t, t->graph->params.at[nparams]);
    } else if (start->prologue != PLAIN) {
        AfNode *step = pop(t), *iterator = pop(t);
        if (start->prologue == FOR_BODY) {
            AfNode *item = emit(t, AF_PY_ITEM, 1, &step);
            push(t, emit(t, AF_PY_REST, 1, &iterator));
            push(t, item);
        }
    }
    run_blocks(t, start->is_arm ? enter(t, start->block) : start->block);
}

static void fill_entry(Translator *t)
{
    PyCodeObject *code = t->f->code;
    PyObject *name = af_own(t->f->cx, PyUnicode_AsEncodedString(code->co_name, "utf-8", "replace"));
    t->graph = af_new_graph(t->m, af_format(t->m->cx, "%s", PyBytes_AS_STRING(name)));
    t->graph->is_entry = true;
    t->loc = af_start_of(code);

    uint32_t nparams = af_count_params(code);
    for (uint32_t local = 0; local < nparams; local++)
        t->locals[local] = af_add_param(t->graph, AF_OBJECT, t->loc);
    AfBlock *first = t->f->blocks.at[0];
    AfNode *unbound = NULL;
    AF_EACH_LOCAL(local, t->f, first->live)
    if (local >= nparams)
        t->locals[local] = unbound = unbound ? unbound : emit(t, AF_PY_UNBOUND, 0, NULL);
    run_blocks(t, enter(t, first));
}

void af_translate(AfFront *f)
{
    Translator t = {.f = f, .m = f->program->module};
    t.locals = AF_NEW(f->cx, AfNode *, f->code->co_nlocalsplus);
    t.stack.at = af_make_room(f->cx, NULL, 0, &t.stack.room, sizeof *t.stack.at);
    fill_entry(&t);
    AF_EACH (start, t.starts)
        fill(&t, start);
    AF_EACH (block, f->blocks)
        if (f->stance && block->is_loop)
            add_way_at(&t, block);
}
