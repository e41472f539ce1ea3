/* excerpt.c - cuts the instructions of a code object down to one loop, between an entry and its ways out.
 * A loop is what can be reached from its head and can reach it again without an exception. So a `raise`, a
 * `return` and the body of every handler stay with CPython. Each local that the loop assigns is live at each
 * way out, so nothing needs to be known about the rest of the code. */
#include "front/stages.h"

typedef struct {
    AfFront *f;
    AfExcerpt *excerpt;
    AfInstrs old;
    uint32_t head;
    bool *is_inside;
    uint32_t *moved; /* by old instruction: its new place, or that of the way out to it; 0 if it has none */
    AfMap catchers;  /* by old handler */
} Cutter;

/* --- Finding the loop --- */

static uint32_t find_successors(const AfInstrs *instrs, uint32_t i, uint32_t next[2])
{
    AfOp op = instrs->at[i].op;
    uint32_t n = 0;
    if (af_op_jumps(op))
        next[n++] = instrs->at[i].arg;
    if (op != AF_OP_JUMP && op < AF_OP_LEAVE)
        next[n++] = i + 1;
    return n;
}

/* The loops around this one begin earlier, so what lies before the head is left out. */
static void find_body(Cutter *c)
{
    bool *is_reached = AF_NEW(c->f->cx, bool, c->old.n);
    is_reached[c->head] = true;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = c->head, next[2]; i < c->old.n; i++) {
            for (uint32_t k = is_reached[i] ? find_successors(&c->old, i, next) : 0; k--;) {
                changed |= next[k] >= c->head && next[k] < i && !is_reached[next[k]];
                is_reached[next[k]] = true;
            }
        }
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = c->old.n, next[2]; i-- > c->head;)
            for (uint32_t k = is_reached[i] && !c->is_inside[i] ? find_successors(&c->old, i, next) : 0; k--;)
                if (next[k] == c->head || c->is_inside[next[k]])
                    changed = c->is_inside[i] = true;
    }
    if (!c->is_inside[c->head])
        af_fail(c->f->cx, c->old.at[c->head].loc, "no loop");
    for (uint32_t i = c->head; i < c->old.n; i++)
        if (c->is_inside[i] && c->old.at[i].op == AF_OP_FOREIGN)
            af_fail(c->f->cx, c->old.at[i].loc, "%s", PyBytes_AS_STRING(c->old.at[i].object));
}

/* --- The new instructions --- */

static void add(Cutter *c, AfOp op, uint32_t arg, AfLoc loc)
{
    AF_PUSH(c->f->cx, c->f->instrs, (AfInstr){.op = op, .arg = arg, .loc = loc, .resume = -1});
}

/* Returns the instruction at which it begins. */
static uint32_t add_way_out(Cutter *c, AfWayOut like, AfLoc loc)
{
    AfContext *cx = c->f->program->module->cx;
    uint32_t first = c->f->instrs.n;
    for (uint32_t local = 0; local < c->excerpt->nlocals; local++) {
        if (c->excerpt->is_assigned[local]) {
            add(c, AF_OP_LOAD, local, loc);
            add(c, AF_OP_POP, 0, loc);
        }
    }
    add(c, AF_OP_WAY_OUT, c->excerpt->ways.n, loc);
    AfWayOut *way = AF_NEW(cx, AfWayOut, 1);
    *way = like;
    AF_PUSH(cx, c->excerpt->ways, way);
    return first;
}

static uint32_t destination(Cutter *c, uint32_t old, AfLoc from)
{
    if (!c->moved[old]) {
        if (c->old.at[old].resume < 0)
            af_fail(c->f->cx, from, "a loop that never repeats");
        c->moved[old] = add_way_out(c, (AfWayOut){AF_WAY_JUMP, .offset = c->old.at[old].resume}, from);
    }
    return c->moved[old];
}

static const AfHandler *catcher_for(Cutter *c, const AfHandler *old)
{
    uint64_t key = (uintptr_t)old + 1;
    AfHandler *handler = af_map_get(&c->catchers, key);
    if (!handler) {
        handler = AF_NEW(c->f->cx, AfHandler, 1);
        AfWayOut way = {.kind = AF_WAY_RAISE};
        if (old) {
            *handler = *old;
            way = (AfWayOut){AF_WAY_CATCH, c->old.at[old->target].resume, .ngaps = old->ngaps};
        }
        handler->target = add_way_out(c, way, c->excerpt->loc);
        af_map_add(c->f->cx, &c->catchers, key, handler);
        AF_PUSH(c->f->cx, c->f->handlers, handler);
    }
    return handler;
}

static void rewrite(Cutter *c)
{
    AfFront *f = c->f;
    const AfExcerpt *e = c->excerpt;
    f->instrs = (AfInstrs){0};
    f->handlers.n = 0;
    add(c, AF_OP_NOTHING, 0, e->loc);
    for (uint32_t slot = 0; slot < e->depth; slot++)
        add(c, e->is_gap[slot] ? AF_OP_GAP : AF_OP_LOAD, e->nlocals + slot, e->loc);

    uint32_t first = f->instrs.n;
    for (uint32_t i = c->head; i < c->old.n; i++) {
        if (!c->is_inside[i])
            continue;
        c->moved[i] = f->instrs.n;
        AF_PUSH(f->cx, f->instrs, c->old.at[i]);
        if (c->old.at[i].op != AF_OP_JUMP && !c->is_inside[i + 1])
            add(c, AF_OP_JUMP, i + 1, c->old.at[i].loc);
    }
    for (uint32_t i = first, end = f->instrs.n; i < end; i++) {
        AfInstr instr = f->instrs.at[i];
        if (af_op_jumps(instr.op))
            instr.arg = destination(c, instr.arg, instr.loc);
        instr.handler = catcher_for(c, instr.handler);
        f->instrs.at[i] = instr;
    }
    add(c, AF_OP_UNREACHABLE, 0, e->loc);
}

/* --- The parameters --- */

/* Of the stack, a loop uses its iterator, and a comprehension its container too. */
static void describe_stack(Cutter *c, const AfStance *stance)
{
    AfExcerpt *e = c->excerpt;
    uint32_t own = 0;
    while (c->old.at[c->head + own].op == AF_OP_POP) /* the index above an iterator */
        own++;
    own = c->old.at[c->head + own].op == AF_OP_FOR ? own + 1 : 0;
    if (own > stance->depth)
        af_fail(c->f->cx, e->loc, "malformed bytecode");
    e->depth = stance->depth;
    e->base = e->depth - own;
    bool *is_gap = AF_NEW(c->f->program->module->cx, bool, e->depth);
    for (uint32_t slot = 0; slot < e->depth; slot++)
        is_gap[slot] = slot < e->base ? !stance->is_container[slot] : slot > e->base;
    e->is_gap = is_gap;
}

static void find_assigned(Cutter *c)
{
    AfExcerpt *e = c->excerpt;
    bool *is_assigned = AF_NEW(c->f->program->module->cx, bool, e->nlocals + e->depth);
    for (uint32_t i = c->head; i < c->old.n; i++)
        if (c->is_inside[i] && af_op_writes_local(c->old.at[i].op))
            is_assigned[c->old.at[i].arg] = true;
    e->is_assigned = is_assigned;
}

static PyCodeObject *recast(AfFront *f, PyObject *parameters)
{
    PyObject *replace = af_own(f->cx, PyObject_GetAttrString((PyObject *)f->code, "replace"));
    Py_ssize_t n = PyList_GET_SIZE(parameters);
    PyObject *changes = af_own(
        f->cx, Py_BuildValue("{sN sn sn si si si s() s()}", "co_varnames", PyList_AsTuple(parameters),
                             "co_nlocals", n, "co_argcount", n, "co_posonlyargcount", 0, "co_kwonlyargcount",
                             0, "co_flags", CO_OPTIMIZED | CO_NEWLOCALS, "co_cellvars", "co_freevars"));
    return (PyCodeObject *)af_own(f->cx, PyObject_VectorcallDict(replace, NULL, 0, changes));
}

void af_cut_loop(AfFront *f)
{
    const AfStance *stance = f->stance;
    AfContext *cx = f->program->module->cx;
    Cutter c = {.f = f, .excerpt = AF_NEW(cx, AfExcerpt, 1), .old = f->instrs, .head = f->head};
    c.is_inside = AF_NEW(f->cx, bool, c.old.n);
    c.moved = AF_NEW(f->cx, uint32_t, c.old.n);
    AfExcerpt *e = f->program->excerpt = c.excerpt;
    e->loc = c.old.at[c.head].loc;
    find_body(&c);
    describe_stack(&c, stance);

    PyObject *parameters = af_own(f->cx, PySequence_List(f->code->co_localsplusnames));
    e->nlocals = PyList_GET_SIZE(parameters);
    f->program->is_top_level = stance->is_top_level;
    for (uint32_t slot = 0; slot < e->depth; slot++)
        if (PyList_Append(parameters, af_own(f->cx, PyUnicode_FromFormat(".%u", slot))) < 0)
            af_own(f->cx, NULL);
    find_assigned(&c);
    rewrite(&c);
    f->code = f->program->code = recast(f, parameters);
}

/* --- Heads --- */

typedef struct {
    AfFront f;
    PyObject *heads;
} Search;

static void search_heads(void *data)
{
    Search *s = data;
    AfFront *f = &s->f;
    af_decode(f);
    PyObject *offsets = af_own(f->cx, PySet_New(NULL));
    AF_EACH (instr, f->instrs)
        if (af_op_jumps(instr.op) && instr.arg <= instr_index &&
            PySet_Add(offsets, af_own(f->cx, PyLong_FromLong(instr.target))) < 0)
            af_own(f->cx, NULL);
    PyObject *heads = af_own(f->cx, PySequence_List(offsets));
    if (PyList_Sort(heads) < 0)
        af_own(f->cx, NULL);
    s->heads = Py_NewRef(heads);
}

PyObject *af_find_heads(PyCodeObject *code)
{
    AfContext cx = {0};
    Search s = {.f = {.cx = &cx, .code = code, .is_lenient = true}};
    af_try(&cx, search_heads, &s);
    af_context_clear(&cx);
    return s.heads;
}
