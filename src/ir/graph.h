/* graph.h - func-graphs in A-normal form.
 *
 * A graph is a list of parameters and an ordered list of applications, of which the last is its tail: a
 * return, or a tail call of another graph. So a block is a sub-function, a jump is a call, and a loop is a
 * graph that is called again from the graphs that it calls.
 *
 * Untyped graphs are closed: they use their own nodes and constants alone. A typed graph may also use the
 * nodes of the graphs that dominate it. A graph that is an operand of any other primitive than a jump or a
 * switch is a *body*. It is one graph that ends in a return, and it sees what that application sees. The
 * exceptions are an *entry*, which starts a function and sees nothing, and the *handler* of a py.try, which
 * an exception calls as a jump would. */
#ifndef AF_IR_GRAPH_H
#define AF_IR_GRAPH_H

#include "base/map.h"
#include "base/vector.h"
#include "ir/prims.h"
#include "ir/types.h"

typedef struct AfNode AfNode;
typedef struct AfGraph AfGraph;
typedef struct AfModule AfModule;
typedef AF_VECTOR(AfNode *) AfNodes;
typedef AF_VECTOR(AfGraph *) AfGraphs;

typedef enum { AF_PARAM, AF_CONST, AF_APPLY } AfKind;

struct AfNode {
    AfKind kind;
    AfType type;
    AfPrim prim; /* of an application */
    uint32_t id; /* dense within the module: passes keep their data in arrays */
    AfLoc loc;
    AfGraph *graph;      /* that holds it; NULL for a constant */
    AfNode *prev, *next; /* in the order of execution */
    uint32_t nin;
    AfNode **in;
    union {               /* of a constant, by its type. Complex numbers are built from two parts. */
        PyObject *object; /* AF_OBJECT */
        AfGraph *callee;  /* AF_VOID */
        int64_t integer;  /* bool, integer and pointer types, extended as the type would be */
        double real;      /* of a float */
    };
};

struct AfGraph {
    AfModule *module;
    uint32_t id;      /* dense within the module */
    const char *name; /* a hint for readers, such as "loop"; the printer makes it unique */
    bool is_entry;
    AfNodes params;
    AfNode *first, *last;
    AfNode *self;    /* the constant that names this graph */
    AfGraph *parent; /* in a typed module, the nearest graph whose nodes this one sees */
};

/* What a pass has to tell the user about a line. */
typedef struct {
    AfLoc loc;
    const char *text;
} AfRemark;

struct AfModule {
    AfContext *cx;
    AfGraphs graphs; /* the first is the main entry */
    uint32_t nnodes, ngraphs;
    AfMap constants;
    bool may_reorder; /* sums of floats that are written as loops, and fuse products into sums */
    bool is_for_gpu;
    AF_VECTOR(AfRemark) remarks;
};

/* Walks the applications of a graph. The current one may be unlinked, and what is inserted beside it is
 * not visited. */
#define AF_EACH_NODE(node, graph) \
    for (AfNode *node = (graph)->first, *node##_next; node && (node##_next = node->next, 1); \
         node = node##_next)
#define AF_EACH_NODE_REVERSE(node, graph) \
    for (AfNode *node = (graph)->last, *node##_prev; node && (node##_prev = node->prev, 1); \
         node = node##_prev)

/* Spells a count and an array of nodes, as two arguments. */
#define AF_NODES(...) (uint32_t) AF_COUNT(((AfNode *[]){__VA_ARGS__})), ((AfNode *[]){__VA_ARGS__})

AfModule *af_new_module(AfContext *cx);
AfGraph *af_new_graph(AfModule *m, const char *name);
AfNode *af_add_param(AfGraph *g, AfType type, AfLoc loc);

/* Constants are interned, so equal ones are one node. Objects are equal by identity, and gain a reference. */
AfNode *af_object(AfModule *m, PyObject *object);
AfNode *af_integer(AfModule *m, AfType type, int64_t value); /* wraps to the type */
AfNode *af_real(AfModule *m, AfType type, double value);     /* rounds to the type */

/* Makes an application that is in no graph yet. Copies `in`. */
AfNode *af_new_apply(AfModule *m, AfLoc loc, AfPrim prim, AfType type, uint32_t nin, AfNode *const in[]);

/* Puts an application in front of `before`, or at the end if that is NULL. */
AfNode *af_insert(AfGraph *g, AfNode *before, AfNode *n);
void af_unlink(AfNode *n);

static inline bool af_is(const AfNode *n, AfPrim prim)
{
    return n->kind == AF_APPLY && n->prim == prim;
}

static inline AfNode *af_without_assumption(AfNode *n)
{
    return af_is(n, AF_NATURAL) ? n->in[0] : n;
}

/* Whether an application loads or stores one element of an array. */
static inline bool af_is_element_access(const AfNode *n)
{
    return (af_is(n, AF_LOAD) || af_is(n, AF_STORE)) && n->in[0]->type == AF_REF &&
           n->in[0]->kind != AF_CONST;
}

/* Whether an application reads an object directly, which has to be alive when it runs. */
static inline bool af_touches_object(const AfNode *n)
{
    for (uint32_t i = 0; i < n->nin && n->type != AF_BUNDLE; i++)
        if (n->in[i]->type == AF_HANDLE)
            return true;
    return n->type == AF_HANDLE && n->prim != AF_INPUT;
}

/* The graph that a constant names, or NULL. */
static inline AfGraph *af_callee(const AfNode *n)
{
    return n->kind == AF_CONST && n->type == AF_VOID ? n->callee : NULL;
}

/* The body that an operand names, or NULL. */
static inline AfGraph *af_body(const AfNode *user, uint32_t operand)
{
    AfGraph *g = af_callee(user->in[operand]);
    return g && !g->is_entry && af_prims[user->prim].effect != AF_TAIL && user->prim != AF_PY_TRY ? g : NULL;
}

/* The graphs that g may call in its tail. Returns their number. */
uint32_t af_successors(const AfGraph *g, AfGraph *out[2]);

/* The operand at which the arguments of a jump or a switch begin. */
static inline uint32_t af_first_argument(const AfNode *tail)
{
    return tail->prim == AF_SWITCH ? 3 : 1;
}

/* What a graph's tail passes for a parameter of a graph that it calls. */
AfNode *af_argument_for(const AfGraph *caller, const AfNode *param);
void af_add_argument(AfGraph *caller, AfNode *value);

#endif
