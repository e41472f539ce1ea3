/* totals.c - what a loop may hand on from one iteration to the next and still run in any order: extremes,
 * sums and bitwise totals of integers, and *marks*, which can only turn into one constant. The class of
 * `s` in `s = 0; s += a[i]` is a mark. Each lane and each tile has a share of a total.
 *
 * A sum of floats is an *ordered* total. Lanes may work out its terms, but those are then added one by one,
 * and in a single tile. If a loop hands on anything else, all that it hands on counts as ordered. */
#include "loop/region.h"

enum { DEEPEST_TEST = 4 };

/* What a node has to do with the total that is being followed. */
typedef enum {
    NOTHING,
    HOLDS,  /* it is the total at some point */
    BEATEN, /* it says whether an element beats an extreme, which holds in some lane if it does in order */
    DOUBTS, /* it is only good for a check of overflow, which on a share is as good as on the whole */
} Part;

typedef struct {
    const AfRegion *r;
    const AfLevel *level;
    AfTotal total;
    AfMap parts;
} Follower;

static Part part_of(const Follower *f, const AfNode *n)
{
    return (Part)(intptr_t)af_map_get(&f->parts, n->id);
}

static bool set_part(Follower *f, const AfNode *n, Part part)
{
    af_map_add(f->r->module->cx, &f->parts, n->id, (void *)(intptr_t)part);
    return true;
}

static bool combines_by(Follower *f, AfPrim prim)
{
    bool agrees = !f->total.prim || f->total.prim == prim;
    f->total.prim = prim;
    return agrees;
}

/* Where paths meet, each brings the total, or for a mark its constant. */
static bool may_stand_in(Follower *f, AfNode *n)
{
    if (part_of(f, n) == HOLDS)
        return true;
    bool agrees = n->kind == AF_CONST && !af_is_inexact(n->type) && (!f->total.mark || f->total.mark == n);
    f->total.mark = n;
    return agrees && combines_by(f, AF_OR);
}

static bool follow_update(Follower *f, const AfNode *n)
{
    bool is_left = part_of(f, n->in[0]) == HOLDS;
    AfPrim prim = n->prim == AF_SUB && is_left ? AF_ADD : n->prim;
    bool is_exact = !af_is_inexact(n->type) && prim != AF_SUB && prim != AF_DIV && prim != AF_MUL;
    bool may_round = prim == AF_ADD && af_is_float(n->type);
    f->total.is_ordered = may_round && !f->level->is_promised && !f->r->module->may_reorder;
    f->total.is_nested |= f->r->level_of[n->graph->id] != f->level;
    f->total.updates++;
    return part_of(f, n->in[!is_left]) == HOLDS && !part_of(f, n->in[is_left]) && (is_exact || may_round) &&
           combines_by(f, prim) && set_part(f, n, HOLDS);
}

/* Users cannot write such a test. Whether it counts may depend on the class of the total. */
static bool tests_overflow(const AfNode *n, int depth)
{
    if (n->kind != AF_APPLY || n->prim < AF_AND || n->prim > AF_NOT || !depth)
        return af_is(n, AF_ADD_OVERFLOWS) || af_is(n, AF_SUB_OVERFLOWS);
    return tests_overflow(n->in[0], depth - 1) || tests_overflow(n->in[n->nin - 1], depth - 1);
}

/* Whether a node is the greater or the lesser of what a test compares. Of floats, that is a select, as a NaN
 * does not beat anything. */
static bool is_extreme(const AfNode *n, const AfNode *test, AfPrim prim)
{
    if (af_is_float(n->type))
        return n->prim == AF_SELECT && n->in[0] == test && n->in[1] == test->in[prim == AF_MAX] &&
               n->in[2] == test->in[prim != AF_MAX];
    return n->prim == prim && (n->in[0] == test->in[0] || n->in[0] == test->in[1]) &&
           n->in[1] == test->in[n->in[0] == test->in[0]];
}

static bool follow_test(Follower *f, const AfNode *test)
{
    Part left = part_of(f, test->in[0]), right = part_of(f, test->in[1]);
    AfPrim prim = left == HOLDS ? AF_MAX : AF_MIN;
    AF_EACH_NODE (n, test->graph)
        if (is_extreme(n, test, prim))
            return left + right == HOLDS && combines_by(f, prim) && set_part(f, test, BEATEN);
    return false;
}

static bool follow_use(Follower *f, const AfNode *n)
{
    Part first = part_of(f, n->in[0]);
    bool is_logic = n->type == AF_BOOL && n->prim >= AF_AND && n->prim <= AF_NOT;
    switch (n->prim) {
    case AF_WATCH:
    case AF_NOTE:
    case AF_JUMP: return true;
    case AF_SWITCH: return !first;
    case AF_CHECK: return first == DOUBTS && tests_overflow(n->in[0], DEEPEST_TEST);
    case AF_ADD_OVERFLOWS:
    case AF_SUB_OVERFLOWS: f->total.is_checked = true; return set_part(f, n, DOUBTS);
    case AF_EQ:
    case AF_NE: return n->in[0]->type == AF_U8 && set_part(f, n, DOUBTS);
    case AF_LT: return follow_test(f, n);
    case AF_SELECT:
        if (first == BEATEN && is_extreme(n, n->in[0], f->total.prim))
            return ++f->total.updates && set_part(f, n, HOLDS);
        if (first)
            return first == BEATEN && n->type == AF_U8 && n->in[1]->kind == AF_CONST &&
                   set_part(f, n, DOUBTS);
        return may_stand_in(f, n->in[1]) && may_stand_in(f, n->in[2]) && set_part(f, n, HOLDS);
    default:
        if (is_logic && (first == DOUBTS || part_of(f, n->in[n->nin - 1]) == DOUBTS))
            return set_part(f, n, DOUBTS);
        return ((n->prim >= AF_ADD && n->prim <= AF_XOR) || n->prim == AF_MIN || n->prim == AF_MAX) &&
               follow_update(f, n);
    }
}

static bool follow_graph(Follower *f, const AfGraph *g)
{
    AF_EACH (param, g->params)
        AF_EACH (caller, f->r->flow->of[g->id].callers)
            if (g != f->level->head && part_of(f, param) != HOLDS &&
                part_of(f, af_argument_for(caller, param)))
                set_part(f, param, part_of(f, af_argument_for(caller, param)));
    AF_EACH_NODE (n, g) {
        bool uses = false;
        for (uint32_t i = 0; i < n->nin && n->type != AF_BUNDLE; i++)
            uses |= part_of(f, n->in[i]) != NOTHING;
        if (uses && !follow_use(f, n))
            return false;
    }
    return true;
}

/* Whether a parameter gets the total if and only if it holds it. One that gets a doubt must be another
 * total's.
 */
static bool arguments_agree(Follower *f, const AfGraph *g)
{
    AF_EACH (param, g->params) {
        AF_EACH (caller, f->r->flow->of[g->id].callers) {
            AfNode *argument = af_argument_for(caller, param);
            Part given = part_of(f, argument), held = part_of(f, param);
            if (!af_holds(f->r, f->level, caller))
                continue;
            if (held == HOLDS
                    ? !may_stand_in(f, argument)
                    : given && (given != DOUBTS || param->type != AF_U8 || (!held && g != f->level->head)))
                return false;
        }
    }
    return true;
}

static bool follow_total(Follower *f)
{
    set_part(f, f->total.param, HOLDS);
    AF_EACH (g, f->r->graphs)
        if (af_holds(f->r, f->level, g) && !follow_graph(f, g))
            return false;
    AF_EACH (g, f->r->graphs)
        if (af_holds(f->r, f->level, g) && !arguments_agree(f, g))
            return false;
    const AfTotal *t = &f->total;
    return t->prim && !(t->mark && t->updates) &&
           (!t->is_checked || (t->prim == AF_ADD && t->param->type == AF_I64)) &&
           !af_is_complex(t->param->type);
}

bool af_find_totals(const AfRegion *r, AfLevel *level)
{
    bool are_totals = true;
    level->totals.n = 0;
    if (!level->length || level->breaks)
        return false;
    AF_EACH (param, level->head->params) {
        Follower f = {r, level, .total = {.param = param}};
        if (param == level->count)
            continue;
        are_totals = are_totals && follow_total(&f);
        AF_PUSH(r->module->cx, level->totals, f.total);
    }
    for (AfTotal *t = level->totals.at; !are_totals && t < level->totals.at + level->totals.n; t++)
        *t = (AfTotal){t->param, .is_nested = true, .is_ordered = true};
    return true;
}

uint32_t af_count_ordered(const AfLevel *level)
{
    uint32_t count = 0;
    AF_EACH (t, level->totals)
        count += t.is_ordered;
    return count;
}

/* --- Shares --- */

static bool starts_at_zero(const AfTotal *t)
{
    return t->prim == AF_ADD || t->prim == AF_XOR;
}

AfNode *af_begin_share(AfBuilder *b, const AfTotal *t, AfNode *so_far)
{
    return starts_at_zero(t) ? af_number(b, so_far->type, -0.0) : so_far;
}

AfNode *af_end_share(AfBuilder *b, const AfTotal *t, AfNode *so_far, AfNode *own)
{
    return t->mark ? af_op2(b, AF_XOR, own, so_far) : own;
}

AfNode *af_add_shares(AfBuilder *b, const AfTotal *t, AfNode *so_far, AfNode *shares)
{
    return af_op2(b, t->mark ? AF_XOR : t->prim, so_far, shares);
}

AfNode *af_is_small(AfBuilder *b, const AfTotal *t, AfNode *x, int bits)
{
    if (!t->is_checked)
        return af_bool(b, true);
    return af_op2k(b, AF_LT, af_cast(b, af_op2k(b, AF_ADD, x, (int64_t)1 << bits), AF_U64),
                   (int64_t)2 << bits);
}

/* Of 0.0 and -0.0, an extreme keeps the first, and shares cannot tell which that was. */
AfNode *af_share_holds(AfBuilder *b, const AfTotal *t, AfNode *so_far, AfNode *own, int bits)
{
    if (!af_is_float(own->type) || (t->prim != AF_MIN && t->prim != AF_MAX))
        return af_is_small(b, t, own, bits);
    AfNode *sign = af_op2(b, AF_COPYSIGN, af_number(b, own->type, 1), own);
    AfNode *is_ordinary = af_op2(b, AF_OR, af_op2k(b, AF_NE, own, 0), af_op2k(b, AF_EQ, sign, 1));
    return af_op2(b, AF_OR, is_ordinary, af_op2k(b, AF_EQ, so_far, 0));
}
