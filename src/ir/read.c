/* read.c - the text that print.h describes, back to IR, by recursive descent.
 * It checks the syntax and the names alone, so that tests can write what the verifier must refuse. */
#include "ir/flow.h"
#include "ir/print.h"

enum { DEEPEST_TUPLE = 200 };

/* A node or a graph, which may be mentioned before it is defined. */
typedef struct {
    const char *name; /* with its % or @ */
    int line;         /* of the first mention */
    bool is_defined;
    AfNode *node;
} Symbol;

typedef struct {
    AfContext *cx;
    AfModule *m;
    const char *at;
    int line;
    AfMap by_name;
    AF_VECTOR(Symbol *) symbols;
    AfMap stand_for; /* from the id of a node that holds the place of a later one, to its symbol */
} Reader;

/* --- Tokens --- */

static AfLoc here(const Reader *r)
{
    return (AfLoc){.line = r->line};
}

static _Noreturn void complain(const Reader *r, const char *what, const char *detail)
{
    af_fail(r->cx, here(r), "line %d: %s %s", r->line, what, detail);
}

static char peek(Reader *r)
{
    for (;; r->at++) {
        if (*r->at == '#')
            r->at += strcspn(r->at, "\n");
        if (!Py_ISSPACE(*r->at))
            return *r->at;
        r->line += *r->at == '\n';
    }
}

static bool accept(Reader *r, char c)
{
    bool is_there = peek(r) == c;
    r->at += is_there;
    return is_there;
}

static void expect(Reader *r, char c)
{
    if (!accept(r, c))
        complain(r, "expected", af_format(r->cx, "'%c'", c));
}

static const char *text_since(const Reader *r, const char *start)
{
    return af_format(r->cx, "%.*s", (int)(r->at - start), start);
}

/* A name, a keyword or a number. */
static const char *read_word(Reader *r, const char *wanted)
{
    char first = peek(r);
    const char *start = r->at;
    r->at += first == '%' || first == '@';
    while (Py_ISALNUM(*r->at) || (*r->at && strchr("_.+-", *r->at)))
        r->at++;
    if (r->at == start)
        complain(r, "expected", wanted);
    return text_since(r, start);
}

static void skip_quoted(Reader *r)
{
    for (char quote = *r->at++; *r->at != quote; r->at++) {
        r->at += *r->at == '\\';
        if (!*r->at || *r->at == '\n')
            complain(r, "expected", "the end of the string");
    }
    r->at++;
}

static bool is_quote(char c)
{
    return c == '\'' || c == '"';
}

/* Reads the comma after an item of a list, or the bracket after the last. Returns whether there is more. */
static bool more_items(Reader *r, bool is_first)
{
    if (!is_first && !accept(r, ',')) {
        expect(r, ')');
        return false;
    }
    return !accept(r, ')');
}

/* --- Constants --- */

static PyObject *parsed(Reader *r, PyObject *value, const char *text)
{
    if (!value) {
        PyErr_Clear();
        complain(r, "cannot read the constant", text);
    }
    return af_own(r->cx, value);
}

static PyObject *parse_integer(Reader *r, const char *word)
{
    return parsed(r, PyLong_FromString(word, NULL, 0), word);
}

static PyObject *parse_real(Reader *r, const char *word)
{
    return parsed(r, PyFloat_FromString(af_own(r->cx, PyUnicode_FromString(word))), word);
}

static PyObject *read_string(Reader *r)
{
    const char *start = r->at;
    r->at += *r->at == 'b';
    skip_quoted(r);
    const char *text = text_since(r, start);
    PyObject *ast = af_own(r->cx, PyImport_ImportModule("ast"));
    return parsed(r, PyObject_CallMethod(ast, "literal_eval", "s", text), text);
}

static PyObject *read_stand_in(Reader *r)
{
    const char *start = r->at;
    while (*r->at != '>') {
        if (!*r->at || *r->at == '\n')
            complain(r, "expected", "'>'");
        if (is_quote(*r->at))
            skip_quoted(r);
        else
            r->at++;
    }
    r->at++;
    return af_own(r->cx, PyCapsule_New((void *)text_since(r, start), AF_STAND_IN, NULL));
}

static PyObject *read_object(Reader *r, int depth)
{
    if (depth > DEEPEST_TUPLE)
        complain(r, "cannot read", "so deep a tuple");
    if (accept(r, '(')) {
        PyObject *items = af_own(r->cx, PyList_New(0));
        while (more_items(r, !PyList_GET_SIZE(items)))
            if (PyList_Append(items, read_object(r, depth + 1)) < 0)
                af_own(r->cx, NULL);
        return af_own(r->cx, PyList_AsTuple(items));
    }
    if (*r->at == '<')
        return read_stand_in(r);
    if (is_quote(r->at[*r->at == 'b']))
        return read_string(r);

    const char *word = read_word(r, "an operand");
    if (!strcmp(word, "None"))
        return Py_None;
    if (!strcmp(word, "True") || !strcmp(word, "False"))
        return *word == 'T' ? Py_True : Py_False;
    bool is_real = !strchr(word, 'x') && strpbrk(word, ".en"); /* as in 1.5, 1e9, inf and nan */
    return is_real ? parse_real(r, word) : parse_integer(r, word);
}

/* Returns AF_NTYPES, and reads nothing, if no type comes next. */
static AfType accept_type(Reader *r)
{
    peek(r);
    for (AfType type = 0; type < AF_NTYPES; type++) {
        size_t length = strlen(af_types[type].name);
        if (!strncmp(r->at, af_types[type].name, length) && !Py_ISALNUM(r->at[length])) {
            r->at += length;
            return type;
        }
    }
    return AF_NTYPES;
}

static AfNode *read_number(Reader *r, AfType type)
{
    if (!strchr("biufp", af_types[type].kind))
        complain(r, "there are no constants of type", af_types[type].name);
    const char *word = read_word(r, "a number");
    if (af_is_float(type))
        return af_real(r->m, type, PyFloat_AS_DOUBLE(parse_real(r, word)));
    return af_integer(r->m, type, (int64_t)PyLong_AsUnsignedLongLongMask(parse_integer(r, word)));
}

/* --- Names --- */

/* A new graph is made at once. A new node is a placeholder until it is defined. */
static Symbol *read_symbol(Reader *r, char sigil)
{
    if (peek(r) != sigil)
        complain(r, "expected", sigil == '@' ? "a graph" : "a node");
    const char *name = read_word(r, "a name");
    uint64_t key = 0;
    for (const char *c = name; *c; c++)
        key = af_hash(key, *c);
    for (AfEntry *e = af_map_find(&r->by_name, key); e; e = e->older)
        if (!strcmp(((Symbol *)e->value)->name, name))
            return e->value;

    Symbol *symbol = AF_NEW(r->cx, Symbol, 1);
    *symbol = (Symbol){.name = name, .line = r->line};
    if (sigil == '@')
        symbol->node =
            af_new_graph(r->m, af_format(r->cx, "%.*s", (int)strcspn(name + 1, "."), name + 1))->self;
    af_map_add(r->cx, &r->by_name, key, symbol);
    AF_PUSH(r->cx, r->symbols, symbol);
    return symbol;
}

static Symbol *read_definition(Reader *r, char sigil)
{
    Symbol *symbol = read_symbol(r, sigil);
    if (symbol->is_defined)
        complain(r, "a second definition of", symbol->name);
    symbol->is_defined = true;
    return symbol;
}

/* The type after the name of a node. */
static AfType read_annotation(Reader *r)
{
    AfType type = accept(r, ':') ? accept_type(r) : AF_OBJECT;
    if (type == AF_NTYPES)
        complain(r, "expected", "a type");
    return type;
}

static AfNode *read_operand(Reader *r)
{
    char first = peek(r);
    if (first == '%' || first == '@') {
        Symbol *symbol = read_symbol(r, first);
        if (!symbol->node) {
            symbol->node = af_new_apply(r->m, here(r), AF_RETURN, AF_VOID, 0, NULL);
            af_map_add(r->cx, &r->stand_for, symbol->node->id, symbol);
        }
        return symbol->node;
    }
    AfType type = accept_type(r);
    return type == AF_NTYPES ? af_object(r->m, read_object(r, 0)) : read_number(r, type);
}

static void resolve_names(Reader *r)
{
    AF_EACH (symbol, r->symbols) {
        r->line = symbol->line;
        if (!symbol->is_defined)
            complain(r, "no definition of", symbol->name);
    }
    AF_EACH (g, r->m->graphs) {
        AF_EACH_NODE (n, g) {
            for (uint32_t i = 0; i < n->nin; i++) {
                const Symbol *later = af_map_get(&r->stand_for, n->in[i]->id);
                if (later)
                    n->in[i] = later->node;
            }
        }
    }
}

/* --- Graphs --- */

static void read_operands(Reader *r, AfNodes *in)
{
    expect(r, '(');
    for (bool is_first = true; more_items(r, is_first); is_first = false)
        AF_PUSH(r->cx, *in, read_operand(r));
}

static AfPrim read_primitive(Reader *r)
{
    if (peek(r) == '@')
        return AF_JUMP;
    const char *name = read_word(r, "a primitive");
    for (AfPrim prim = AF_SWITCH; prim < AF_NPRIMS; prim++)
        if (!strcmp(af_prims[prim].name, name))
            return prim;
    complain(r, "unknown primitive", name);
}

static void read_application(Reader *r, AfGraph *g)
{
    Symbol *symbol = peek(r) == '%' ? read_definition(r, '%') : NULL;
    AfLoc loc = here(r);
    AfType type = symbol ? read_annotation(r) : AF_VOID;
    if (symbol)
        expect(r, '=');

    AfPrim prim = read_primitive(r);
    AfNodes in = {0};
    if (prim == AF_JUMP)
        AF_PUSH(r->cx, in, read_operand(r));
    if (prim == AF_SWITCH)
        read_operands(r, &in);
    if (prim != AF_RETURN)
        read_operands(r, &in);
    else if (peek(r) != '}')
        do
            AF_PUSH(r->cx, in, read_operand(r));
        while (accept(r, ','));

    AfNode *n = af_new_apply(r->m, loc, prim, symbol ? type : af_implied_type(prim), in.n, in.at);
    af_insert(g, NULL, n);
    if (symbol)
        symbol->node = n;
}

static void read_graph(Reader *r)
{
    const char *keyword = read_word(r, "entry or graph");
    bool is_entry = !strcmp(keyword, "entry");
    if (!is_entry && strcmp(keyword, "graph") != 0)
        complain(r, "expected", "entry or graph");
    AfGraph *g = read_definition(r, '@')->node->callee;
    g->is_entry = is_entry;
    expect(r, '(');
    while (more_items(r, !g->params.n)) {
        Symbol *symbol = read_definition(r, '%');
        AfType type = read_annotation(r);
        symbol->node = af_add_param(g, type, here(r));
    }
    expect(r, '{');
    while (!accept(r, '}'))
        read_application(r, g);
}

/* Only a module that is well formed has any to find. */
static void find_parents(void *data)
{
    Reader *r = data;
    af_verify(r->cx, r->m, "reading");
    AfFlow flow = af_analyse_flow(r->cx, r->m);
    AF_EACH (g, flow.order)
        g->parent = flow.of[g->id].idom;
    AF_EACH (g, r->m->graphs)
        AF_EACH_NODE (n, g)
            for (uint32_t i = 0; i < n->nin; i++)
                if (af_body(n, i))
                    af_body(n, i)->parent = g;
}

AfModule *af_read(AfContext *cx, const char *text)
{
    Reader r = {.cx = cx, .m = af_new_module(cx), .at = text, .line = 1};
    do
        read_graph(&r);
    while (peek(&r));
    resolve_names(&r);
    af_try(cx, find_parents, &r);
    return r.m;
}
