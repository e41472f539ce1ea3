/* carry.c - keeps in a register what one iteration of a scalar loop stores and the next one loads, as in
 * `out[i] += ...` or `t[j] = f(t[j - 1])`. The store stays, so memory is right wherever the loop ends. */
#include "loop/loop.h"
#include "loop/maps.h"

/* What a value follows from: from what is known in front of the loop, from its count too, or from more. */
typedef enum { FIXED, COUNTED, UNKNOWN } Course;

typedef struct {
    AfModule *module;
    AfFlow flow;
    AfGraph *head, *latch, *way_in;
    AfNode *count;
    AfNodes nodes; /* of the whole loop, in an order in which they may run */
    uint32_t first_carried;
    uint32_t known; /* the nodes that these two have room for */
    Course *courses;
    AfNode **firsts;
} Carrier;

static bool is_inside(const Carrier *c, const AfNode *n)
{
    return n->kind != AF_CONST && af_in_loop(&c->flow, n->graph, c->head);
}

static Course course_of(const Carrier *c, const AfNode *n)
{
    return !is_inside(c, n)      ? FIXED
           : n == c->count       ? COUNTED
           : n->kind == AF_PARAM ? UNKNOWN
                                 : c->courses[n->id];
}

/* The value that a node of known course has in the first iteration. */
static AfNode *at_first(const Carrier *c, AfBuilder *b, AfNode *n)
{
    if (n == c->count || !is_inside(c, n))
        return n == c->count ? af_argument_for(c->way_in, n) : n;
    if (c->firsts[n->id])
        return c->firsts[n->id];
    AfNode **in = AF_NEW(c->module->cx, AfNode *, n->nin);
    for (uint32_t i = 0; i < n->nin; i++)
        in[i] = at_first(c, b, n->in[i]);
    return c->firsts[n->id] = af_emit(b, n->prim, n->type, n->nin, in);
}

/* Finds the bytes from one address to another as that will be some iterations later, if they are a constant.
 */
static bool find_distance(const Carrier *c, const AfNode *from, const AfNode *to, uint64_t later,
                          int64_t *bytes)
{
    if (from == to && course_of(c, from) <= (later ? FIXED : COUNTED))
        return true;
    const AfNode *ends[] = {from, to};
    for (int i = 0; i < 2; i++) {
        const AfNode *n = ends[i];
        if (af_is(n, AF_OFFSET) && n->in[1]->kind == AF_CONST && n->in[2]->kind == AF_CONST) {
            *bytes += (int64_t)((i ? 1 : UINT64_MAX) * (uint64_t)n->in[1]->integer * n->in[2]->integer);
            return find_distance(c, i ? from : n->in[0], i ? n->in[0] : to, later, bytes);
        }
    }
    if (!af_is(from, AF_OFFSET) || !af_is(to, AF_OFFSET) || from->in[2] != to->in[2] ||
        course_of(c, from->in[2]) != FIXED)
        return false;
    AfSum x = af_split_sum(from->in[1]), y = af_split_sum(to->in[1]);
    uint64_t steps = y.constant + (y.term == c->count ? later : 0) - x.constant;
    if (x.term != y.term || (x.term && x.term != c->count && course_of(c, x.term) != FIXED) ||
        (steps && from->in[2]->kind != AF_CONST))
        return false;
    *bytes += steps ? (int64_t)(steps * (uint64_t)from->in[2]->integer) : 0;
    return find_distance(c, from->in[0], to->in[0], later, bytes);
}

static bool runs_each_time(const Carrier *c, const AfNode *n)
{
    return af_dominates(&c->flow, n->graph, c->latch);
}

/* The store whose value the k-th node loads in the next iteration, or NULL. */
static const AfNode *find_store(const Carrier *c, uint32_t k)
{
    const AfNode *load = c->nodes.at[k];
    for (uint32_t back = 1; back < c->nodes.n; back++) {
        const AfNode *n = c->nodes.at[(k + c->nodes.n - back) % c->nodes.n];
        if (n->prim != AF_STORE || !af_may_alias(n->in[0], load->in[0]))
            continue;
        bool is_earlier_round = back > k;
        int64_t bytes = 0;
        if (!find_distance(c, n->in[1], load->in[1], is_earlier_round, &bytes))
            return NULL;
        if (bytes < af_types[n->in[2]->type].bytes && bytes > -af_types[load->type].bytes)
            return !bytes && is_earlier_round && n->in[2]->type == load->type && runs_each_time(c, n) ? n
                                                                                                      : NULL;
    }
    return NULL;
}

/* The first load moves in front of the loop. So it must not pass a test that its address could rely on. */
static bool may_guard(const Carrier *c, const AfNode *n)
{
    if ((n->prim != AF_CHECK && n->prim != AF_INDEX && n->prim != AF_SWITCH) || n == c->head->last)
        return false;
    return course_of(c, n->in[0]) != UNKNOWN &&
           (n->prim != AF_SWITCH || !af_in_loop(&c->flow, n->in[1]->callee, c->head) ||
            !af_in_loop(&c->flow, n->in[2]->callee, c->head));
}

static void carry(Carrier *c, AfNode *load, const AfNode *store)
{
    AfBuilder b = af_builder(c->module);
    b.graph = c->way_in;
    b.before = c->way_in->last;
    b.loc = load->loc;
    AfNode *address = at_first(c, &b, load->in[1]), *runs = at_first(c, &b, c->head->last->in[0]);
    af_add_argument(c->way_in, af_emit(&b, AF_LOAD_IF, load->type, AF_NODES(load->in[0], address, runs)));
    af_add_argument(c->latch, store->in[2]);
    af_rename(&c->flow, load, af_add_param(c->head, load->type, load->loc));
}

/* --- Short chains --- */

static bool is_carried(const Carrier *c, const AfNode *n, int patience)
{
    for (uint32_t i = c->first_carried; i < c->head->params.n; i++)
        if (n == c->head->params.at[i])
            return true;
    for (uint32_t i = 0; patience && is_inside(c, n) && i < n->nin; i++)
        if (is_carried(c, n->in[i], patience - 1))
            return true;
    return false;
}

/* In min(min(x, y), z) of integers, the operand that the last iteration hands on had better come last. */
static void shorten_chain(const Carrier *c, AfNode *n)
{
    enum { NEAR = 4 };
    if ((n->prim != AF_MIN && n->prim != AF_MAX) || af_is_inexact(n->type))
        return;
    for (int i = 0; i < 4; i++) {
        AfNode *inner = n->in[i / 2], *other = n->in[1 - i / 2];
        if (!af_is(inner, n->prim) || !is_carried(c, inner->in[i % 2], NEAR) ||
            is_carried(c, inner->in[1 - i % 2], NEAR) || is_carried(c, other, NEAR))
            continue;
        n->in[0] = af_insert(
            n->graph, n,
            af_new_apply(c->module, n->loc, n->prim, n->type, AF_NODES(inner->in[1 - i % 2], other)));
        n->in[1] = inner->in[i % 2];
        return;
    }
}

/* --- Which loops qualify --- */

static bool add_nodes(Carrier *c, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        bool writes = af_prims[n->prim].effect == AF_WRITES && n->prim != AF_WATCH && n->prim != AF_NOTE;
        if (n->id >= c->known || (writes && (n->prim != AF_STORE || n->in[0]->type != AF_REF)))
            return false;
        Course *course = &c->courses[n->id];
        *course = af_prims[n->prim].effect == AF_PURE && !af_touches_object(n) ? FIXED : UNKNOWN;
        for (uint32_t i = 0; i < n->nin; i++)
            *course = Py_MAX(*course, course_of(c, n->in[i]));
        AF_PUSH(c->module->cx, c->nodes, n);
    }
    return true;
}

/* One that counts, and in which nothing but its own stores can change an array. */
static bool find_loop(Carrier *c, AfGraph *head)
{
    const AfFlowInfo *info = &c->flow.of[head->id];
    c->head = head;
    c->count = af_tested_count(&c->flow, head);
    c->way_in = af_way_in(&c->flow, head);
    c->latch = info->callers.at[info->callers.at[0] == c->way_in];
    c->first_carried = head->params.n;
    c->nodes.n = 0;
    if (!c->count || !c->way_in || info->callers.n != 2 || c->latch->last->prim != AF_JUMP)
        return false;
    for (uint32_t rank = info->rank; rank <= c->flow.of[c->latch->id].rank; rank++) {
        const AfGraph *g = c->flow.order.at[rank];
        if (af_in_loop(&c->flow, g, head) && (c->flow.of[g->id].loop != head || !add_nodes(c, g)))
            return false;
    }
    return course_of(c, head->last->in[0]) != UNKNOWN;
}

void af_carry(AfModule *m)
{
    uint32_t known = m->nnodes;
    Carrier c = {m, af_analyse_flow(m->cx, m), .known = known, .courses = AF_NEW(m->cx, Course, known),
                 .firsts = AF_NEW(m->cx, AfNode *, known)};
    AF_EACH (g, c.flow.order) {
        if (c.flow.of[g->id].loop != g || !find_loop(&c, g))
            continue;
        AF_EACH (n, c.nodes) {
            if (may_guard(&c, n))
                break;
            bool may_move = n->prim == AF_LOAD && n->in[0]->type == AF_REF && !is_inside(&c, n->in[0]) &&
                            runs_each_time(&c, n) && course_of(&c, n->in[1]) != UNKNOWN;
            const AfNode *store = may_move ? find_store(&c, n_index) : NULL;
            if (store)
                carry(&c, n, store);
        }
        AF_EACH (n, c.nodes)
            shorten_chain(&c, n);
    }
}
