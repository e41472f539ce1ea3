/* ownership.c - counts references, so that each buffer is freed after its last use.
 *
 * Every value of type ref owns one reference, but for inputs and the parameters of an entry, which borrow.
 * A jump and a return hand references on. An exit needs nothing: the host frees what the call still holds.
 * Runs after dce and before maps are lowered. */
#include "ir/flow.h"
#include "opt/opt.h"

typedef struct {
    AfModule *module;
    AfFlow flow;
    AfNodes *live_in; /* by graph: the owners of other graphs that it or what follows it uses */
    uint32_t *stamp;  /* by node: the latest walk in which it was found live */
    uint32_t walk;
} Counter;

static bool owns(const AfNode *n)
{
    bool is_borrowed =
        n->kind == AF_CONST || af_is(n, AF_INPUT) || (n->kind == AF_PARAM && n->graph->is_entry);
    return n->type == AF_REF && !is_borrowed;
}

static bool holds(AfNodes nodes, const AfNode *n)
{
    AF_EACH (member, nodes)
        if (member == n)
            return true;
    return false;
}

/* Adds the owners that a node uses, itself or through bundles. A call's result is no such bundle. */
static void add_uses(Counter *c, const AfNode *n, AfNodes *uses)
{
    for (uint32_t i = 0; i < n->nin; i++) {
        if (owns(n->in[i]))
            AF_PUSH(c->module->cx, *uses, n->in[i]);
        else if (n->in[i]->type == AF_BUNDLE && n->in[i]->prim != AF_CALL)
            add_uses(c, n->in[i], uses);
    }
}

static AfNodes uses_of(Counter *c, const AfNode *n)
{
    AfNodes uses = {0};
    if (n->type != AF_BUNDLE || n->prim == AF_CALL)
        add_uses(c, n, &uses);
    return uses;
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

static void insert(Counter *c, AfPrim prim, AfNode *owner, AfNode *before)
{
    af_insert(before->graph, before, af_new_apply(c->module, before->loc, prim, AF_VOID, 1, &owner));
}

/* Walking backwards, the first use that is met is the last. */
static bool dies_here(Counter *c, const AfNode *owner)
{
    bool was_dead = c->stamp[owner->id] != c->walk;
    c->stamp[owner->id] = c->walk;
    return was_dead;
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
        AF_EACH (owner, uses)
            dies_here(c, owner);
    for (uint32_t i = 0; i < tail->nin; i++)
        if (tail->in[i]->type == AF_REF && (!owns(tail->in[i]) || !dies_here(c, tail->in[i])))
            insert(c, AF_RETAIN, tail->in[i], tail);
}

static void count_in_graph(Counter *c, AfGraph *g)
{
    AfNode *before_tail = g->last->prev, *first = g->first;
    c->walk++;
    count_at_tail(c, g);
    for (AfNode *n = before_tail; n; n = n->prev) {
        AfNode *next = n->next;
        if (n->prim == AF_SELECT && n->type == AF_REF)
            insert(c, AF_RETAIN, n, next);
        if (owns(n) && dies_here(c, n))
            insert(c, AF_RELEASE, n, next);
        AfNodes uses = uses_of(c, n);
        AF_EACH (owner, uses)
            if (dies_here(c, owner) && n->prim != AF_RELEASE)
                insert(c, AF_RELEASE, owner, next);
    }
    AF_EACH (param, g->params)
        if (owns(param) && dies_here(c, param))
            insert(c, AF_RELEASE, param, first);
}

void af_count_references(AfModule *m)
{
    Counter c = {m, af_analyse_flow(m->cx, m), AF_NEW(m->cx, AfNodes, m->ngraphs),
                 AF_NEW(m->cx, uint32_t, m->nnodes), 0};
    AF_EACH (g, c.flow.order) {
        AF_EACH_NODE (n, g) {
            AfNodes uses = uses_of(&c, n);
            AF_EACH (owner, uses)
                spread_liveness(&c, g, owner);
        }
    }
    AF_EACH (g, c.flow.order)
        count_in_graph(&c, g);
}
