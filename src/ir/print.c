/* print.c - IR to the text that print.h describes. The text depends on neither ids nor addresses. */
#include "ir/print.h"

/* --- Names --- */

static AfGraph *graph_operand(const AfNode *n, uint32_t i)
{
    return n->in[i] ? af_callee(n->in[i]) : NULL;
}

/* Appends the graphs of one function, bodies included, in reverse postorder. */
static void order_function(AfNames *names, AfGraph *entry, bool *seen, AfGraphs *entries)
{
    typedef struct {
        AfGraph *graph;
        bool is_finished;
    } Visit;
    AF_VECTOR(Visit) work = {0};
    AfGraphs finished = {0};
    AF_PUSH(names->cx, work, (Visit){entry, false});
    while (work.n) {
        Visit visit = work.at[--work.n];
        if (visit.is_finished)
            AF_PUSH(names->cx, finished, visit.graph);
        if (seen[visit.graph->id])
            continue;
        seen[visit.graph->id] = true;
        AF_PUSH(names->cx, work, (Visit){visit.graph, true});
        AF_EACH_NODE (n, visit.graph) {
            for (uint32_t i = 0; i < n->nin; i++) {
                AfGraph *g = graph_operand(n, i);
                if (g && g->is_entry)
                    AF_PUSH(names->cx, *entries, g);
                else if (g)
                    AF_PUSH(names->cx, work, (Visit){g, false});
            }
        }
    }
    while (finished.n)
        AF_PUSH(names->cx, names->order, finished.at[--finished.n]);
}

/* Gives "loop", then "loop.2", and so on. `counts` goes by the hash of a hint: a collision skips a number. */
static const char *name_graph(AfContext *cx, AfMap *counts, const char *hint)
{
    char *stem = (char *)af_format(cx, "%s", hint && *hint ? hint : "graph");
    uint64_t key = 0;
    for (char *c = stem; *c; c++) {
        if (!Py_ISALNUM(*c))
            *c = '_';
        key = af_hash(key, *c);
    }
    uint32_t *count = af_map_get(counts, key);
    if (!count)
        af_map_add(cx, counts, key, count = AF_NEW(cx, uint32_t, 1));
    return ++*count == 1 ? af_format(cx, "@%s", stem) : af_format(cx, "@%s.%u", stem, *count);
}

AfType af_implied_type(AfPrim prim)
{
    bool is_python = !strncmp(af_prims[prim].name, "py.", 3) && af_prims[prim].effect != AF_TAIL;
    return is_python ? AF_OBJECT : AF_VOID;
}

AfNames af_name_module(AfContext *cx, const AfModule *m)
{
    AfNames names = {.cx = cx,
                     .graphs = AF_NEW(cx, const char *, m->ngraphs),
                     .nodes = AF_NEW(cx, const char *, m->nnodes)};
    bool *seen = AF_NEW(cx, bool, m->ngraphs), *used = AF_NEW(cx, bool, m->nnodes);
    AfGraphs entries = {0};
    AF_PUSH(cx, entries, m->graphs.at[0]);
    AF_EACH (entry, entries)
        order_function(&names, entry, seen, &entries);

    AF_EACH (g, names.order)
        AF_EACH_NODE (n, g)
            for (uint32_t i = 0; i < n->nin; i++)
                if (n->in[i])
                    used[n->in[i]->id] = true;

    AfMap counts = {0};
    uint32_t nnamed = 0;
    AF_EACH (g, names.order) {
        names.graphs[g->id] = name_graph(cx, &counts, g->name);
        AF_EACH (param, g->params)
            names.nodes[param->id] = af_format(cx, "%%%u", nnamed++);
        AF_EACH_NODE (n, g)
            if (used[n->id] || n->type != af_implied_type(n->prim))
                names.nodes[n->id] = af_format(cx, "%%%u", nnamed++);
    }
    return names;
}

/* --- Constants --- */

/* Takes over a new reference to a string. */
static const char *text_of(AfContext *cx, PyObject *string)
{
    return PyUnicode_AsUTF8(af_own(cx, string));
}

static const char *literal(AfContext *cx, PyObject *object)
{
    return text_of(cx, PyObject_ASCII(object));
}

static void write_object(AfContext *cx, AfText *text, PyObject *x)
{
    if (PyLong_CheckExact(x) && _PyLong_NumBits(x) > 128) { /* CPython limits the digits of a decimal */
        af_write(cx, text, "%s", text_of(cx, PyNumber_ToBase(x, 16)));
    } else if (x == Py_None || PyBool_Check(x) || PyLong_CheckExact(x) || PyFloat_CheckExact(x) ||
               PyUnicode_CheckExact(x) || PyBytes_CheckExact(x)) {
        af_write(cx, text, "%s", literal(cx, x));
    } else if (PyTuple_CheckExact(x)) {
        af_write(cx, text, "(");
        for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(x); i++) {
            af_write(cx, text, "%s", i ? ", " : "");
            write_object(cx, text, PyTuple_GET_ITEM(x, i));
        }
        af_write(cx, text, "%s)", PyTuple_GET_SIZE(x) == 1 ? "," : "");
    } else if (PyCapsule_IsValid(x, AF_STAND_IN)) {
        af_write(cx, text, "%s", (const char *)PyCapsule_GetPointer(x, AF_STAND_IN));
    } else if (PyCode_Check(x)) {
        af_write(cx, text, "<code %s>", literal(cx, ((PyCodeObject *)x)->co_name));
    } else if (PyType_Check(x)) {
        af_write(cx, text, "<class %s>", ((PyTypeObject *)x)->tp_name);
    } else if (PyComplex_CheckExact(x)) {
        af_write(cx, text, "<complex %s>", literal(cx, x));
    } else {
        af_write(cx, text, "<%s>", Py_TYPE(x)->tp_name);
    }
}

static void write_number(AfContext *cx, AfText *text, const AfNode *n)
{
    af_write(cx, text, "%s ", af_types[n->type].name);
    if (af_is_float(n->type))
        af_write(cx, text, "%s", literal(cx, af_own(cx, PyFloat_FromDouble(n->real))));
    else if (af_is_signed(n->type))
        af_write(cx, text, "%" PRId64, n->integer);
    else
        af_write(cx, text, "%" PRIu64, (uint64_t)n->integer);
}

/* --- Graphs --- */

static void write_operands(const AfNames *names, AfText *text, const AfNode *n, uint32_t from, uint32_t to)
{
    for (uint32_t i = from; i < to; i++) {
        const AfNode *x = n->in[i];
        af_write(names->cx, text, "%s", i > from ? ", " : "");
        if (!x || x->kind != AF_CONST)
            af_write(names->cx, text, "%s", x && names->nodes[x->id] ? names->nodes[x->id] : "%?");
        else if (x->type == AF_VOID)
            af_write(names->cx, text, "%s", names->graphs[x->callee->id]);
        else if (x->type == AF_OBJECT)
            write_object(names->cx, text, x->object);
        else
            write_number(names->cx, text, x);
    }
}

static void write_declaration(const AfNames *names, AfText *text, const AfNode *n)
{
    af_write(names->cx, text, "%s", names->nodes[n->id]);
    if (n->type != AF_OBJECT)
        af_write(names->cx, text, ": %s", af_types[n->type].name);
}

const char *af_print_node(const AfNames *names, const AfNode *n)
{
    AfContext *cx = names->cx;
    AfText text = {0};
    if (names->nodes[n->id]) {
        write_declaration(names, &text, n);
        af_write(cx, &text, " = ");
    }
    if (n->prim == AF_RETURN) {
        af_write(cx, &text, "return%s", n->nin ? " " : "");
        write_operands(names, &text, n, 0, n->nin);
        return text.at;
    }
    uint32_t nheads = n->prim == AF_JUMP || n->prim == AF_SWITCH ? Py_MIN(af_first_argument(n), n->nin) : 0;
    if (n->prim != AF_JUMP)
        af_write(cx, &text, "%s%s", af_prims[n->prim].name, n->prim == AF_SWITCH ? "(" : "");
    write_operands(names, &text, n, 0, nheads);
    af_write(cx, &text, "%s(", n->prim == AF_SWITCH ? ")" : "");
    write_operands(names, &text, n, nheads, n->nin);
    af_write(cx, &text, ")");
    return text.at;
}

const char *af_print(AfContext *cx, const AfModule *m)
{
    AfNames names = af_name_module(cx, m);
    AfText text = {0};
    AF_EACH (g, names.order) {
        af_write(cx, &text, "%s %s(", g->is_entry ? "entry" : "graph", names.graphs[g->id]);
        for (uint32_t i = 0; i < g->params.n; i++) {
            af_write(cx, &text, "%s", i ? ", " : "");
            write_declaration(&names, &text, g->params.at[i]);
        }
        af_write(cx, &text, ") {\n");
        AF_EACH_NODE (n, g)
            af_write(cx, &text, "    %s\n", af_print_node(&names, n));
        af_write(cx, &text, "}\n");
    }
    return text.at;
}
