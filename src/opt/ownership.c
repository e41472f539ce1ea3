/* ownership.c - counts references, so that each buffer and each object is released after its last use.
 *
 * Every ref and handle owns one reference, but for inputs and the parameters of an entry, which borrow. A
 * jump and a return hand references on. An object that is read from another also borrows, if its last use
 * comes before the next *fence*: a node that may free something. Objects are released at fences alone, so
 * that its source lasts as long. An exit tells the host which objects it holds; buffers the host can find by
 * itself. Runs after dce and before maps are lowered. */
#include "ir/build.h"
#include "ir/flow.h"
#include "opt/opt.h"

typedef struct {
    AfModule *module;
    AfFlow flow;
    AfNodes *live_in; /* by graph: the owners of other graphs that it or what follows it uses */
    bool *outlasts;   /* by node: it is used at or after the first fence behind it */
    uint32_t *stamp;  /* by node: its stretch between fences, and later the last walk that found it live */
    uint32_t walk;
    bool adopts; /* so that a ref may be an object too */
    AfBuilder b;
} Counter;

static bool is_counted(const AfNode *n)
{
    return n->type == AF_REF || n->type == AF_HANDLE;
}

static bool is_lent(const AfNode *n)
{
    return n->kind == AF_APPLY &&
           (n->prim == AF_LOAD || n->prim == AF_SELECT || (n->prim >= AF_FIELD && n->prim <= AF_READ_NAME));
}

static bool is_fence(const AfNode *n)
{
    return n->prim >= AF_BOX || n->prim == AF_PUT || n->prim == AF_POLL || n->prim == AF_WARN ||
           n->prim == AF_CALL || n->prim == AF_BLOCKING || af_prims[n->prim].effect == AF_TAIL;
}

static bool owns(const Counter *c, const AfNode *n)
{
    if (!is_counted(n) || n->kind == AF_CONST || af_is(n, AF_INPUT) ||
        (n->kind == AF_PARAM && n->graph->is_entry))
        return false;
    return !is_lent(n) || c->outlasts[n->id] || (n->type == AF_REF && n->prim == AF_SELECT);
}

static bool holds(AfNodes nodes, const AfNode *n)
{
    AF_EACH (member, nodes)
        if (member == n)
            return true;
    return false;
}

/* A call's result is no such bundle. */
static void add_uses(Counter *c, const AfNode *n, AfNodes *uses)
{
    for (uint32_t i = 0; i < n->nin; i++) {
        if (is_counted(n->in[i]) && n->in[i]->kind != AF_CONST)
            AF_PUSH(c->module->cx, *uses, n->in[i]);
        else if (n->in[i]->type == AF_BUNDLE && n->in[i]->prim != AF_CALL)
            add_uses(c, n->in[i], uses);
    }
}

/* The references that a node uses, itself or through bundles. */
static AfNodes uses_of(Counter *c, const AfNode *n)
{
    AfNodes uses = {0};
    if (n->type != AF_BUNDLE || n->prim == AF_CALL)
        add_uses(c, n, &uses);
    return uses;
}

static void find_long_lives(Counter *c, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        c->walk += is_fence(n);
        c->adopts |= n->prim == AF_ADOPT;
        AfNodes uses = uses_of(c, n);
        AF_EACH (used, uses)
            c->outlasts[used->id] |= used->graph != g || c->stamp[used->id] != c->walk;
        c->stamp[n->id] = c->walk;
    }
}

static void spread_liveness(Counter *c, AfGraph *user, AfNode *owner)
{
    AfGraphs work = {0};
    AF_PUSH(c->module->cx, work, user);
    while (work.n) {
        AfGraph *g = work.at[--work.n];
        if (g == owner->graph || holds(c->live_in[g->id], owner))
            continue;
        AF_PUSH(c->module->cx, c->live_in[g->id], owner);
        AF_EACH (caller, c->flow.of[g->id].callers)
            AF_PUSH(c->module->cx, work, caller);
    }
}

/* --- Counting --- */

static void insert(Counter *c, AfPrim prim, AfNode *owner, AfNode *before)
{
    af_insert(before->graph, before, af_new_apply(c->module, before->loc, prim, AF_VOID, 1, &owner));
}

/* Walking backwards, the first use that is met is the last. */
static bool dies_here(Counter *c, const AfNode *n)
{
    bool was_dead = c->stamp[n->id] != c->walk;
    c->stamp[n->id] = c->walk;
    return was_dead && owns(c, n);
}

static void hand_on(Counter *c, AfNode *reference, AfNode *taker)
{
    if (is_counted(reference) && !dies_here(c, reference))
        insert(c, AF_RETAIN, reference, taker);
}

/* The arms of a switch have no other caller, so each can release what only the other one needs. */
static void count_at_tail(Counter *c, AfGraph *g)
{
    AfGraph *next[2];
    AfNode *tail = g->last;
    for (uint32_t i = 0, n = af_successors(g, next); i < n; i++) {
        AF_EACH (owner, c->live_in[next[i]->id]) {
            c->stamp[owner->id] = c->walk;
            if (n == 2 && !holds(c->live_in[next[!i]->id], owner))
                insert(c, AF_RELEASE, owner, next[!i]->first);
        }
    }
    AfNodes uses = uses_of(c, tail);
    if (tail->prim == AF_LEAVE)
        AF_EACH (used, uses)
            dies_here(c, used);
    for (uint32_t i = 0; i < tail->nin; i++)
        hand_on(c, tail->in[i], tail);
}

static void count_in_graph(Counter *c, AfGraph *g)
{
    AfNode *before_tail = g->last->prev, *first = g->first, *fence = g->last;
    c->walk++;
    count_at_tail(c, g);
    for (AfNode *n = before_tail, *previous; n; n = previous) {
        AfNode *next = n->next;
        previous = n->prev;
        if (is_lent(n) && owns(c, n))
            insert(c, AF_RETAIN, n, next);
        if (n->prim == AF_APPEND_TEXT)
            hand_on(c, n->in[0], n);
        AfNodes uses = uses_of(c, n);
        if (is_counted(n))
            AF_PUSH(c->module->cx, uses, n);
        AF_EACH (used, uses) {
            bool waits = !is_fence(n) && (used->type == AF_HANDLE || c->adopts);
            if (dies_here(c, used) && n->prim != AF_RELEASE)
                insert(c, AF_RELEASE, used, waits ? fence : next);
        }
        if (is_fence(n))
            fence = n;
    }
    AF_EACH (param, g->params)
        if (is_counted(param) && dies_here(c, param))
            insert(c, AF_RELEASE, param, first);
}

/* --- Exits --- */

static void tell_exit(Counter *c, AfNode *n, AfNodes held)
{
    for (uint32_t i = 0; i < n->nin; i++) {
        AfNode *exit = n->in[i], *nobody = af_integer(c->module, AF_HANDLE, 0);
        bool has_no_checkpoint = n->prim == AF_WARN || (n->prim == AF_APPEND_TEXT && i == 2);
        if (!af_is(exit, AF_CHECKPOINT) && !af_is(exit, AF_HOLDING) && !has_no_checkpoint)
            continue;
        AfNodes in = {0};
        AF_PUSH(c->module->cx, in, af_is(exit, AF_HOLDING) ? exit->in[0] : exit);
        AF_PUSH(c->module->cx, in, af_is(exit, AF_HOLDING) ? exit->in[1] : nobody);
        AF_EACH (reference, held)
            if (reference->type == AF_HANDLE || c->adopts)
                AF_PUSH(c->module->cx, in, reference);
        c->b.before = n;
        if (in.n > 2)
            n->in[i] = af_emit(&c->b, AF_HOLDING, AF_BUNDLE, in.n, in.at);
    }
}

static void forget(AfNodes *held, const AfNode *n)
{
    for (uint32_t i = held->n; i--;) {
        if (held->at[i] == n) {
            held->at[i] = held->at[--held->n];
            return;
        }
    }
}

static void tell_exits(Counter *c, AfGraph *g)
{
    AfNodes held = c->live_in[g->id];
    AF_EACH (param, g->params)
        if (owns(c, param))
            AF_PUSH(c->module->cx, held, param);
    c->b.graph = g;
    g->parent = NULL;
    AF_EACH_NODE (n, g) {
        if (n->prim == AF_RELEASE || n->prim == AF_APPEND_TEXT)
            forget(&held, n->in[0]);
        if (n->type != AF_BUNDLE || n->prim == AF_CALL)
            tell_exit(c, n, held);
        if (n->prim == AF_RETAIN || (owns(c, n) && !is_lent(n)))
            AF_PUSH(c->module->cx, held, n->prim == AF_RETAIN ? n->in[0] : n);
    }
}

void af_count_references(AfModule *m)
{
    AfContext *cx = m->cx;
    Counter c = {m,
                 af_analyse_flow(cx, m),
                 AF_NEW(cx, AfNodes, m->ngraphs),
                 AF_NEW(cx, bool, m->nnodes),
                 AF_NEW(cx, uint32_t, m->nnodes),
                 .b = af_builder(m)};
    AF_EACH (g, c.flow.order)
        find_long_lives(&c, g);
    AF_EACH (g, c.flow.order) {
        AF_EACH_NODE (n, g) {
            AfNodes uses = uses_of(&c, n);
            AF_EACH (used, uses)
                if (owns(&c, used))
                    spread_liveness(&c, g, used);
        }
    }
    AF_EACH (g, c.flow.order)
        count_in_graph(&c, g);
    AF_EACH (g, c.flow.order)
        tell_exits(&c, g);
}
