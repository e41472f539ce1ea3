/* describe.c - a version as Python data: its guards in words, its lines and its exits.
 * These are plain facts. The package decides what they mean to a user. */
#include "exec/journal.h"

#include <stdarg.h>

PyObject *af_build(AfContext *cx, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    PyObject *built = Py_VaBuildValue(format, args);
    va_end(args);
    return af_own(cx, built);
}

void af_add_to_list(AfContext *cx, PyObject *list, PyObject *item)
{
    if (PyList_Append(list, item) < 0)
        af_own(cx, NULL);
}

PyObject *af_phrase(AfContext *cx, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    PyObject *text = PyUnicode_FromFormatV(format, args);
    va_end(args);
    return af_own(cx, text);
}

PyObject *af_place(AfContext *cx, AfLoc loc)
{
    return loc.code ? af_build(cx, "(Oi)", loc.code, loc.line) : Py_None;
}

/* --- Guards --- */

typedef struct {
    AfContext *cx;
    const AfPlan *plan;
    PyObject *list;
    uint32_t word;
} Guards;

/* The identity tells apart objects that go by one name. */
static void add_guard(Guards *g, PyObject *subject, const char *aspect, PyObject *text, const void *identity)
{
    af_add_to_list(g->cx, g->list, af_build(g->cx, "(OsOn)", subject, aspect, text, (Py_ssize_t)identity));
}

/* Passes a leaf, with a guard on its value if it has one. */
static void pass_leaf(Guards *g, PyObject *subject, AfType type)
{
    AF_EACH (pin, g->plan->pins) {
        if (pin.word != g->word)
            continue;
        AfNumber n = {.i64 = (int64_t)pin.value};
        PyObject *value = type == AF_HANDLE ? (PyObject *)pin.value
                          : type == AF_BOOL ? (n.u8 ? Py_True : Py_False)
                          : type == AF_F64  ? af_build(g->cx, "d", n.f64[0])
                                            : af_build(g->cx, "L", (long long)n.i64);
        add_guard(g, subject, "value", af_phrase(g->cx, "%.60R", value), NULL);
    }
    g->word += af_words(type);
}

static PyObject *spell_type(AfContext *cx, const AfPyType *t)
{
    static const char *const orders[] = {", C order", ", Fortran order", ", in no order"};
    const PyTypeObject *class = af_class_of_type(t);
    switch (t->sort) {
    case AF_SORT_ARRAY:
        return af_phrase(cx, "%u-D %S array%s%s%s", t->rank, af_dtype_of(t->element),
                         t->rank > 1 ? orders[t->order] : "", t->rank && !t->unit_stride ? ", strided" : "",
                         t->writable ? "" : ", read-only");
    case AF_SORT_WIDE: return af_phrase(cx, "int of up to %u bits", t->number);
    case AF_SORT_TUPLE: return af_phrase(cx, "tuple of %u", t->nitems);
    default:
        if (class == &PyLong_Type && t->sort == AF_SORT_OBJECT)
            return af_phrase(cx, "int of any size");
        return af_phrase(cx, "%s",
                         !class                      ? "undefined"
                         : class == Py_TYPE(Py_None) ? "None"
                                                     : class->tp_name);
    }
}

static void guard_value(Guards *g, PyObject *subject, const AfPyType *t)
{
    static const char *const bounds[] = {"start", "stop", "step"};
    AfContext *cx = g->cx;
    if (t->sort == AF_SORT_CONSTANT) {
        add_guard(g, subject, "identity", spell_type(cx, t), t->object);
        return;
    }
    add_guard(g, subject, "type", spell_type(cx, t), t->runs ? (const void *)t->runs : t->class);
    for (uint32_t i = 0; i < t->nitems; i++) {
        PyObject *item = t->sort == AF_SORT_TUPLE ? af_phrase(cx, "%U[%u]", subject, i)
                                                  : af_phrase(cx, "%U.%s", subject, bounds[i]);
        if (t->sort == AF_SORT_RANGE)
            pass_leaf(g, item, AF_I64);
        else
            guard_value(g, item, t->items[i]);
    }
    if (t->sort == AF_SORT_ARRAY) {
        g->word += AF_LEAF_EXTENTS;
        for (uint32_t i = 0; i < 2 * t->rank; i++)
            pass_leaf(g, af_phrase(cx, "%U.%s[%u]", subject, i < t->rank ? "shape" : "strides", i % t->rank),
                      AF_I64);
    } else if (t->sort == AF_SORT_OBJECT || t->sort == AF_SORT_TUPLE) {
        pass_leaf(g, subject, AF_HANDLE);
    } else if (t->element != AF_VOID && !t->nitems) {
        pass_leaf(g, subject, t->element);
    }
}

/* A cell does not know its name, but a function that has been inlined does. */
static PyObject *name_of_cell(AfContext *cx, const AfPlan *plan, PyObject *cell)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(plan->types.held); i++) {
        PyObject *f = PyList_GET_ITEM(plan->types.held, i);
        PyObject *cells = PyFunction_Check(f) ? PyFunction_GET_CLOSURE(f) : NULL;
        for (Py_ssize_t k = 0; cells && k < PyTuple_GET_SIZE(cells); k++)
            if (PyTuple_GET_ITEM(cells, k) == cell)
                return PyTuple_GET_ITEM(
                    af_own(cx, PyCode_GetFreevars((PyCodeObject *)PyFunction_GET_CODE(f))), k);
    }
    return af_phrase(cx, "a cell");
}

static PyObject *spell_binding(AfContext *cx, const AfPlan *plan, const AfBinding *b)
{
    PyObject *function = PyFunction_Check(b->owner) ? ((PyFunctionObject *)b->owner)->func_qualname : NULL;
    switch (b->kind) {
    case AF_BIND_GLOBAL: return b->name;
    case AF_BIND_CELL: return name_of_cell(cx, plan, b->owner);
    case AF_BIND_ATTRIBUTE:
        return af_phrase(cx, "%U.%U", af_own(cx, PyModule_GetNameObject(b->owner)), b->name);
    case AF_BIND_MEMBER: return af_phrase(cx, "%s.%U", ((PyTypeObject *)b->owner)->tp_name, b->name);
    case AF_BIND_SETTING: return af_phrase(cx, "the %U of a C function", b->name);
    case AF_BIND_CODE: return af_phrase(cx, "%U.__code__", function);
    case AF_BIND_DEFAULTS: return af_phrase(cx, "%U.__defaults__", function);
    default: return af_phrase(cx, "%U.__kwdefaults__[%R]", function, b->name);
    }
}

static PyObject *describe_guards(AfContext *cx, const AfVersion *v, bool is_loop)
{
    Guards g = {cx, &v->plan, af_build(cx, "[]"), AF_WORD_ARGUMENTS};
    AF_EACH (type, v->plan.arguments) {
        uint32_t end = g.word + af_count_words(type);
        bool is_iterator = type_index < 64 && v->iterators >> type_index & 1;
        PyObject *name = is_loop
                             ? af_phrase(cx, "%s %u", is_iterator ? "sequence" : "variable", type_index + 1)
                             : af_local_name(v->start->first->loc.code, type_index);
        guard_value(&g, name, is_iterator ? type->items[0] : type);
        g.word = end;
    }
    AF_EACH (binding, v->plan.bindings) {
        g.word = binding.word;
        if (!binding.is_changing)
            guard_value(&g, spell_binding(cx, &v->plan, &binding), binding.type);
    }
    if (v->plan.has_notes)
        add_guard(&g, af_phrase(cx, "floating-point errors"), "type",
                  af_phrase(cx, v->exact ? "may raise" : "warn at most"), NULL);
    return g.list;
}

/* --- Lines and sites --- */

static PyObject *describe_lines(AfContext *cx, const AfPlan *plan)
{
    PyObject *list = af_build(cx, "[]");
    AF_EACH (loc, plan->reached)
        af_add_to_list(cx, list, af_build(cx, "(Os)", af_place(cx, loc), "native"));
    AF_EACH (line, plan->journal->lines) {
        const char *facts[] = {line->is_fused ? "fused" : NULL,
                               line->is_vectorised ? "vectorised" : NULL,
                               line->is_parallel ? "parallel" : NULL,
                               line->allocates ? "allocates" : NULL,
                               line->calls_numpy ? "numpy" : NULL,
                               line->is_on_gpu ? "GPU" : NULL,
                               line->remark};
        for (size_t i = 0; i < AF_COUNT(facts); i++)
            if (facts[i] && line->loc.code)
                af_add_to_list(cx, list, af_build(cx, "(Os)", af_place(cx, line->loc), facts[i]));
    }
    return list;
}

/* Lists the lines that the interpreter may run from an application on. From the first loop on they are
 * `later`, as it offers that back to native code. */
static void follow_interpreter(AfContext *cx, const AfFrameRecipe *frame, PyObject *soon, PyObject *later)
{
    enum { SOON = 1, LATER };
    const AfFlow *flow = &frame->program->flow;
    uint8_t *when = AF_NEW(cx, uint8_t, frame->program->module->ngraphs);
    AF_VECTOR(const AfNode *) starts = {0};
    AF_PUSH(cx, starts, frame->next);
    AF_EACH (start, starts) {
        bool is_later = start_index && when[start->graph->id] == LATER;
        for (const AfNode *n = start; n; n = n->next)
            if (n == start || n->loc.line != n->prev->loc.line)
                af_add_to_list(cx, is_later ? later : soon, af_place(cx, n->loc));
        AF_EACH (next, flow->of[start->graph->id].callees) {
            if (!when[next->id])
                AF_PUSH(cx, starts, next->first);
            when[next->id] = when[next->id]                                ? when[next->id]
                             : is_later || flow->of[next->id].loop == next ? LATER
                                                                           : SOON;
        }
    }
}

static PyObject *describe_site(AfContext *cx, const AfSite *site, const char *kind, uint64_t exits)
{
    PyObject *stack = af_build(cx, "[O]", af_place(cx, site->node->loc));
    PyObject *soon = af_build(cx, "[]"), *later = af_build(cx, "[]");
    for (const AfFrameRecipe *frame = site->frame; frame; frame = frame->caller) {
        if (frame != site->frame)
            af_add_to_list(cx, stack, af_place(cx, frame->next->loc));
        if (!strcmp(kind, "leaves") || !strcmp(kind, "learns"))
            follow_interpreter(cx, frame, soon, later);
    }
    return af_build(cx, "(sOOKOO)", kind, af_phrase(cx, "%s", site->why), stack, (unsigned long long)exits,
                    soon, later);
}

static PyObject *describe_sites(AfContext *cx, const AfPlan *plan)
{
    const AfJournal *journal = plan->journal;
    PyObject *list = af_build(cx, "[]");
    AF_EACH (site, journal->calls)
        af_add_to_list(cx, list, describe_site(cx, site, site->is_loud ? "python" : "quiet", 0));
    AF_EACH (site, journal->leaves) {
        const char *kind = site->kind == AF_EXIT_RAISES  ? "raises"
                           : site->kind == AF_EXIT_LEARN ? "learns"
                                                         : "leaves";
        af_add_to_list(cx, list, describe_site(cx, site, kind, 0));
    }
    for (uint32_t i = AF_FIXED_SITES; i < plan->sites.n; i++) {
        const AfSite *site = &plan->sites.at[i];
        if (journal->exits[i] && site->kind != AF_EXIT_THROWN)
            af_add_to_list(
                cx, list,
                describe_site(cx, site, site == journal->lesson ? "taught" : "left", journal->exits[i]));
    }
    return list;
}

PyObject *af_describe_version(AfContext *cx, const AfVersion *v)
{
    const AfJournal *journal = v->plan.journal;
    bool is_loop = !v->start->is_entry;
    const char *origin = !journal              ? "failed"
                         : v->wants_profile    ? "profile"
                         : journal->was_cached ? "cache"
                                               : "compiler";
    PyObject *nothing = af_build(cx, "[]");
    PyObject *refusal =
        v->why ? af_build(cx, "(OO)", af_place(cx, v->where), af_phrase(cx, "%s", v->why)) : Py_None;
    return af_build(cx, "{sO sO ss sO sO sK sO sO sO sO}", "start", af_place(cx, v->start->first->loc),
                    "is_loop", is_loop ? Py_True : Py_False, "origin", origin, "is_hot",
                    journal && journal->is_for_hot_code ? Py_True : Py_False, "is_retired",
                    v->is_retired ? Py_True : Py_False, "runs", (unsigned long long)v->runs, "refusal",
                    refusal, "guards", describe_guards(cx, v, is_loop), "lines",
                    journal ? describe_lines(cx, &v->plan) : nothing, "sites",
                    journal ? describe_sites(cx, &v->plan) : nothing);
}
