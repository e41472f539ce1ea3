/* structure.c - turns the graphs of a region into nested loops and ifs, which lanes can run side by side.
 *
 * A graph is emitted inside the one that dominates it, under the condition that a jump has led to it. A jump
 * only sets *variables*: that its target is reached, and with what. Those that a loop or an `if` has changed
 * become its results. */
#include "loop/structure.h"

enum { LONGEST_UNPOLLED = 1 << 21, DEEPEST_INDEX = 8 };

static AfNode *value_of(const AfStructurer *s, AfNode *n)
{
    return af_fixed(s->r, n) ? af_fixed(s->r, n) : get(s, VALUE, n);
}

/* --- Variables --- */

static void assign(AfStructurer *s, Bank bank, const AfNode *of, AfNode *value, AfNode *when)
{
    AfNode *old = get(s, bank, of);
    AF_PUSH(s->r->module->cx, s->changes, (Change){bank, of, old});
    if (!old && bank == REACHED)
        old = af_bool(s->b, false);
    put(s, bank, of, old ? af_select(s->b, when, value, old) : value);
}

static bool is_first_change(const AfStructurer *s, uint32_t since, uint32_t k)
{
    const Change *change = &s->changes.at[k];
    for (const Change *c = s->changes.at + since; c < change; c++)
        if (c->bank == change->bank && c->of == change->of)
            return false;
    return get(s, change->bank, change->of);
}

static bool has_effects(const AfGraph *body)
{
    AF_EACH_NODE (n, body)
        if (af_prims[n->prim].effect != AF_PURE)
            return true;
    return false;
}

void af_close_scope(AfStructurer *s, AfLoop *loop, uint32_t since, AfNode *condition)
{
    AfContext *cx = s->r->module->cx;
    const AfGraph *body = s->b->graph;
    AF_VECTOR(Change) carried = {0}, passed = {0};
    AfNodes results = {0};
    for (uint32_t i = 0; i < loop->n; i++)
        AF_PUSH(cx, results, loop->carried[i]);
    for (uint32_t k = since; k < s->changes.n; k++) {
        Change c = s->changes.at[k];
        AfNode *new = get(s, c.bank, c.of);
        if (!is_first_change(s, since, k))
            continue;
        if (condition && new->graph != body) {
            AF_PUSH(cx, passed, c);
            continue;
        }
        AF_PUSH(cx, loop->operands, c.old ? c.old : af_number(&loop->outer, new->type, 0));
        af_add_param(s->b->graph, new->type, new->loc);
        AF_PUSH(cx, results, new);
        AF_PUSH(cx, carried, c);
    }
    uint32_t own = loop->n;
    AfLoop whole = *loop;
    whole.n = results.n;
    whole.carried = results.at;
    if (results.n || has_effects(body))
        af_close_loop(s->b, &whole);
    *s->b = loop->outer;
    for (uint32_t i = 0; i < own; i++)
        loop->carried[i] = results.at[i];
    s->changes.n = since;
    AF_EACH (c, carried) {
        AF_PUSH(cx, s->changes, c);
        put(s, c.bank, c.of, results.at[own + c_index]);
    }
    AF_EACH (c, passed) {
        AfNode *new = get(s, c.bank, c.of);
        put(s, c.bank, c.of, c.old);
        assign(s, c.bank, c.of, new, condition);
    }
}

/* --- Checks and addresses --- */

/* `passes` is as in an insight. */
static void check(AfStructurer *s, AfNode *condition, AfNode *passes)
{
    AfBuilder *ahead = &s->r->ahead;
    AfNode *nothing = af_i64(s->b, 0);
    if (af_emit(s->b, AF_CHECK, AF_VOID, AF_NODES(condition, nothing, nothing)))
        s->may_fail =
            af_op2(ahead, AF_OR, s->may_fail, passes ? af_op1(ahead, AF_NOT, passes) : af_bool(ahead, true));
}

void af_give_up_unless(AfStructurer *s, AfNode *condition)
{
    check(s, condition, NULL);
}

static void poll(AfStructurer *s, AfNode *work)
{
    af_emit(s->b, AF_POLL, AF_VOID, AF_NODES(work, af_i64(s->b, 0), af_i64(s->b, 0)));
    s->may_fail = af_bool(s->b, true);
}

static AfNode *emit_index(AfStructurer *s, const AfNode *n, AfNode *i, AfNode *extent)
{
    AfBuilder *b = s->b;
    const AfInsight *insight = &s->r->insights[n->id];
    if (insight->wraps)
        i = af_from_end(b, i, extent);
    if (!insight->is_proved)
        check(s, af_is_in_range(b, i, extent), insight->passes);
    return af_op1(b, AF_NATURAL, i);
}

static bool is_linear_in(const AfNode *n, const AfNode *lane, int depth)
{
    if (n->kind != AF_APPLY || !depth)
        return n == lane;
    if (n->prim != AF_ADD && n->prim != AF_SUB && n->prim != AF_MUL && n->prim != AF_NATURAL)
        return false;
    return is_linear_in(n->in[0], lane, depth - 1) || is_linear_in(n->in[n->nin - 1], lane, depth - 1);
}

/* Takes the lane's own step out of an address, and adds its stride to another. */
static AfNode *without_lane(const AfStructurer *s, AfNode *pointer, AfNode **stride)
{
    if (!af_is(pointer, AF_OFFSET))
        return pointer;
    if (pointer->in[1] == s->lane) {
        *stride = af_op2(s->b, AF_ADD, *stride, pointer->in[2]);
        return pointer->in[0];
    }
    AfNode *base = without_lane(s, pointer->in[0], stride);
    return base == pointer->in[0] ? pointer : af_offset(s->b, base, pointer->in[1], pointer->in[2]);
}

/* Gives the lane's own number a step to itself, which shows code generation how far apart the lanes lie. */
static AfNode *advance(const AfStructurer *s, AfNode *pointer, AfNode *index, AfNode *stride, int *patience)
{
    AfBuilder *b = s->b;
    if (index == s->lane)
        pointer = without_lane(s, pointer, &stride);
    if (index == s->lane || !is_linear_in(index, s->lane, DEEPEST_INDEX) || --*patience < 0)
        return af_offset(b, pointer, index, stride);
    AfNode *x = index->in[0], *y = index->in[index->nin - 1];
    if (index->prim == AF_NATURAL)
        return advance(s, pointer, x, stride, patience);
    if (index->prim == AF_MUL) {
        bool is_left = is_linear_in(x, s->lane, DEEPEST_INDEX);
        return advance(s, pointer, is_left ? x : y, af_op2(b, AF_MUL, is_left ? y : x, stride), patience);
    }
    pointer = advance(s, pointer, x, stride, patience);
    return advance(s, pointer, y, index->prim == AF_SUB ? af_op1(b, AF_NEG, stride) : stride, patience);
}

AfNode *af_offset_in_lanes(const AfStructurer *s, AfNode *pointer, AfNode *index, AfNode *stride)
{
    return advance(s, pointer, index, stride, &(int){DEEPEST_INDEX});
}

/* --- The nodes of a graph --- */

/* Returns whether a load or a store has a cell to use instead of memory. */
static bool use_cell(AfStructurer *s, const AfNode *n)
{
    AF_EACH (a, s->r->accesses) {
        if (a.node != n || !a.cell)
            continue;
        if (n->prim == AF_LOAD)
            put(s, VALUE, n, get(s, CELL, a.cell->node));
        else
            assign(s, CELL, a.cell->node, value_of(s, n->in[2]), af_bool(s->b, true));
        return true;
    }
    return false;
}

static void emit_node(AfStructurer *s, const AfNode *n)
{
    const AfInsight *insight = &s->r->insights[n->id];
    s->warns |= n->prim == AF_WARN;
    if (n->type == AF_BUNDLE || n->prim == AF_POLL || n->prim == AF_WARN ||
        (insight->fixed && n->prim != AF_INDEX) || (af_is_element_access(n) && use_cell(s, n)))
        return;
    AfNode **in = AF_NEW(s->r->module->cx, AfNode *, n->nin);
    for (uint32_t i = 0; i < n->nin; i++)
        in[i] = n->in[i]->type == AF_BUNDLE ? NULL : value_of(s, n->in[i]);
    s->b->loc = n->loc;
    if (n->prim == AF_CHECK && !insight->is_proved)
        check(s, in[0], insight->passes);
    else if (n->prim != AF_CHECK)
        put(s, VALUE, n,
            n->prim == AF_INDEX    ? emit_index(s, n, in[0], in[1])
            : n->prim == AF_OFFSET ? af_offset_in_lanes(s, in[0], in[1], in[2])
                                   : af_emit(s->b, n->prim, n->type, n->nin, in));
    if (n->prim == AF_STORE)
        AF_PUSH(s->r->module->cx, s->stores, get(s, VALUE, n));
}

static bool may_lift(const AfStructurer *s, const AfLevel *level, const AfNode *n)
{
    const AfInsight *insight = &s->r->insights[n->id];
    bool is_cheap = af_prims[n->prim].effect == AF_PURE && !af_is_library(n->prim);
    if (n->type == AF_BUNDLE || n->type == AF_VOID || af_map_get(&s->lifted, n->id) ||
        !(is_cheap || insight->may_lift || insight->is_proved))
        return false;
    for (uint32_t i = 0; i < n->nin; i++)
        if (n->in[i]->type != AF_BUNDLE && af_holds(s->r, level, n->in[i]->graph) &&
            !af_fixed(s->r, n->in[i]) && !af_map_get(&s->lifted, n->in[i]->id))
            return false;
    return true;
}

/* Computes in front of a loop what stands still in it. LLVM would not move a load that has a mask. */
static AfNodes lift(AfStructurer *s, const AfLevel *level)
{
    AfNodes lifted = {0};
    AF_EACH (g, s->r->graphs) {
        AF_EACH_NODE (n, g) {
            if (!af_holds(s->r, level, g) || !may_lift(s, level, n))
                continue;
            emit_node(s, n);
            af_map_add(s->r->module->cx, &s->lifted, n->id, (void *)level);
            AF_PUSH(s->r->module->cx, lifted, n);
        }
    }
    return lifted;
}

static void emit_nodes(AfStructurer *s, const AfGraph *g)
{
    for (const AfNode *n = g->first; n != g->last; n = n->next)
        if (!af_map_get(&s->lifted, n->id))
            emit_node(s, n);
}

/* --- Jumps --- */

/* Records the values of a loop that are read after it, at a way out. With no `from`, takes them up again. */
static void pass_out(AfStructurer *s, const AfLevel *level, const AfGraph *from, AfNode *when)
{
    Bank bank = LEFT_WITH + level->depth;
    AF_EACH (g, s->r->graphs) {
        AF_EACH_NODE (n, g) {
            for (uint32_t i = 0; i < n->nin && n->type != AF_BUNDLE && !af_holds(s->r, level, g); i++) {
                AfNode *x = n->in[i];
                const AfLevel *out_of = af_map_get(&s->lifted, x->id);
                if (x->type == AF_BUNDLE || !af_holds(s->r, level, x->graph) || af_fixed(s->r, x) ||
                    (out_of && out_of->depth <= level->depth))
                    continue;
                if (from && af_dominates(s->r->flow, x->graph, from))
                    assign(s, bank, x, value_of(s, x), when);
                else if (!from && get(s, bank, x))
                    put(s, VALUE, x, take(s, bank, x));
            }
        }
    }
}

static void jump(AfStructurer *s, const AfGraph *from, const AfGraph *to, AfNode *when)
{
    AF_EACH (param, to->params)
        assign(s, ARGUMENT, param, value_of(s, af_argument_for(from, param)), when);
    assign(s, REACHED, to->self, af_bool(s->b, true), when);
}

static void emit_tail(AfStructurer *s, const AfGraph *g)
{
    AfGraph *next[2];
    uint32_t n = af_successors(g, next);
    AfNode *always = af_bool(s->b, true), *when[] = {n == 2 ? value_of(s, g->last->in[0]) : always, NULL};
    when[1] = af_op1(s->b, AF_NOT, when[0]);
    for (uint32_t i = 0; i < n; i++) {
        if (!af_holds(s->r, s->r->levels.at[0], next[i])) {
            af_give_up_unless(s, when[!i]);
            when[i] = NULL;
            when[!i] = always;
        }
    }
    for (uint32_t i = 0; i < n; i++) {
        if (!when[i])
            continue;
        for (const AfLevel *level = s->r->level_of[g->id]; !af_holds(s->r, level, next[i]);
             level = level->outer)
            pass_out(s, level, g, when[i]);
        jump(s, g, next[i], when[i]);
    }
}

/* --- Graphs and loops --- */

static void emit_graph(AfStructurer *s, const AfGraph *g);

/* The level in which a graph stands, a head standing for its whole loop. */
static const AfLevel *place_of(const AfStructurer *s, const AfGraph *g)
{
    const AfLevel *level = s->r->level_of[g->id];
    return g == level->head ? level->outer : level;
}

static bool follows(const AfStructurer *s, const AfGraph *g, const AfGraph *leader, const AfLevel *level)
{
    if (place_of(s, g) != level)
        return false;
    const AfGraph *dominator = s->r->flow->of[g->id].idom;
    for (const AfLevel *inner = s->r->level_of[dominator->id]; inner != level; inner = inner->outer)
        dominator = inner->head;
    return dominator == leader;
}

static bool is_only_target(const AfStructurer *s, const AfGraph *g, uint32_t since)
{
    for (const Change *c = s->changes.at + since; c < s->changes.at + s->changes.n; c++)
        if (c->bank == REACHED && c->of != g->self && get(s, REACHED, c->of))
            return false;
    return true;
}

static void emit_followers(AfStructurer *s, const AfGraph *leader, const AfLevel *level, uint32_t since)
{
    AF_EACH (g, s->r->graphs) {
        if (!follows(s, g, leader, level))
            continue;
        bool is_sure = is_only_target(s, g, since);
        AfNode *is_reached = take(s, REACHED, g->self);
        AF_EACH (param, g->params)
            put(s, VALUE, param, take(s, ARGUMENT, param));
        if (is_sure) {
            emit_graph(s, g);
            continue;
        }
        uint32_t mark = s->changes.n;
        AfLoop branch = af_open_if(s->b, is_reached, 0, NULL);
        emit_graph(s, g);
        af_close_scope(s, &branch, mark, is_reached);
    }
}

/* Whether one poll in front of a loop will do for all its iterations. */
static bool polls_ahead(const AfStructurer *s, const AfLevel *level)
{
    return !level->is_bounded && level->length && !level->breaks && !s->is_in_lanes;
}

AfNode *af_emit_iteration(AfStructurer *s, const AfLevel *level, AfNode *count, AfNode **carried)
{
    const AfGraph *head = level->head;
    uint32_t since = s->changes.n, n = 0;
    AF_EACH (param, head->params)
        put(s, VALUE, param, param == level->count ? count : carried[n++]);
    if (!level->is_bounded && !polls_ahead(s, level))
        poll(s, af_i64(s->b, 1));
    emit_nodes(s, head);
    if (level->length && !level->breaks)
        jump(s, head, head->last->in[1]->callee, af_bool(s->b, true));
    else
        emit_tail(s, head);
    emit_followers(s, head, level, since);
    AF_EACH (param, head->params) {
        AfNode *next = take(s, ARGUMENT, param);
        if (param != level->count)
            *carried++ = next;
    }
    return take(s, REACHED, head->self);
}

/* The head's parameters have their first values. */
static void emit_loop(AfStructurer *s, const AfLevel *level)
{
    AfContext *cx = s->r->module->cx;
    AfBuilder *b = s->b;
    const AfGraph *head = level->head;
    bool is_counted = level->length && !level->breaks;
    AfNodes carried = {0}, lifted = lift(s, level);
    if (!is_counted)
        AF_PUSH(cx, carried, af_bool(b, true));
    AF_EACH (param, head->params)
        if (param != level->count)
            AF_PUSH(cx, carried, get(s, VALUE, param));
    if (is_counted) {
        AfNode *stop = value_of(s, level->length), **last = carried.at;
        if (polls_ahead(s, level)) {
            af_give_up_unless(s, af_op2k(b, AF_LT, stop, LONGEST_UNPOLLED));
            poll(s, af_op2k(b, AF_MAX, stop, 1));
        }
        af_emit_counted(s, level, af_i64(b, 0), stop, carried);
        AF_EACH (param, head->params)
            put(s, VALUE, param, param == level->count ? af_op2k(b, AF_MAX, stop, 0) : *last++);
        emit_nodes(s, head);
        const AfGraph *after = head->last->in[2]->callee;
        for (const AfLevel *outer = level->outer; !af_holds(s->r, outer, after); outer = outer->outer)
            pass_out(s, outer, head, af_bool(b, true));
        jump(s, head, after, af_bool(b, true));
    } else {
        uint32_t since = s->changes.n;
        AfLoop loop = af_open_loop(b, AF_WHILE, af_i64(b, 0), af_i64(b, INT64_MAX), carried.n, carried.at);
        carried.at[0] = af_emit_iteration(s, level, loop.index, carried.at + 1);
        af_close_scope(s, &loop, since, NULL);
        pass_out(s, level, NULL, NULL);
    }
    AF_EACH (n, lifted)
        af_map_add(cx, &s->lifted, n->id, NULL);
}

static void emit_graph(AfStructurer *s, const AfGraph *g)
{
    uint32_t since = s->changes.n;
    if (g == s->r->level_of[g->id]->head) {
        emit_loop(s, s->r->level_of[g->id]);
    } else {
        emit_nodes(s, g);
        emit_tail(s, g);
    }
    emit_followers(s, g, place_of(s, g), since);
}

/* Where the kernel may give up, what it overwrites goes to a log first. */
static void save_before_stores(const AfStructurer *s)
{
    AfModule *m = s->r->module;
    AF_EACH (store, s->stores) {
        AfNode *like = af_number(&s->r->ahead, store->in[2]->type, 0);
        af_insert(store->graph, store,
                  af_new_apply(m, store->loc, AF_SAVE, AF_VOID, AF_NODES(store->in[1], like, s->may_fail)));
    }
}

void af_emit_region(AfRegion *r, AfBuilder *b, AfNode *const bounds[2], AfNode *const share[2],
                    AfNodes totals)
{
    const AfLevel *top = r->levels.at[0];
    AfStructurer s = {r, b, .may_fail = af_bool(b, false), .share = share};
    lift(&s, top);
    AfNodes shares = {0};
    AF_EACH (t, top->totals)
        AF_PUSH(r->module->cx, shares,
                t.is_ordered ? totals.at[t_index] : af_begin_share(b, &t, totals.at[t_index]));
    af_emit_counted(&s, top, bounds[0], bounds[1], shares);
    AF_EACH (t, top->totals) {
        AfNode *own = af_end_share(b, &t, totals.at[t_index], shares.at[t_index]);
        af_give_up_unless(&s, af_share_holds(b, &t, totals.at[t_index], own, TILE_BITS));
        totals.at[t_index] = own;
    }
    if (s.warns)
        af_give_up_unless(
            &s, af_op1(b, AF_NOT, af_emit(b, AF_NOTED, AF_BOOL, AF_NODES(af_i64(b, AF_SITE_NONE)))));
    if (!af_equals(s.may_fail, false))
        save_before_stores(&s);
}
