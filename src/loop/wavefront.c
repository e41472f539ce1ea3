/* wavefront.c - gives lanes to a recurrence over a table, in which an element needs those above it and to its
 * left.
 *
 * Each lane takes a row, and keeps one column behind the lane before it. What it needs of the table has then
 * just been computed: by itself, or by that lane, one step or two ago. So those elements never leave the
 * registers. */
#include "loop/structure.h"

enum { ROW, COLUMN };
enum { LEAST_COLUMNS = 32 }; /* as the lanes start and end one after another */

/* The elements that an iteration finds in registers. */
typedef enum { HERE, LEFT, ABOVE, DIAGONAL, NEIGHBOURS } Neighbour;

static const int64_t steps_back[NEIGHBOURS][2] = {[LEFT] = {0, 1}, [ABOVE] = {1, 0}, [DIAGONAL] = {1, 1}};

struct AfTable {
    const AfAccess *store;
    const AfAccess *loads[NEIGHBOURS]; /* one of each, or NULL */
};

/* --- Which nests qualify --- */

/* The step of an address that follows one of the two counts, up or down, and not the other; or NULL. */
static const AfStep *step_along(const AfAccess *a, uint32_t depth)
{
    for (const AfStep *step = a->steps.at; step < a->steps.at + a->steps.n; step++) {
        const AfNode *slope = step->index.slopes[depth];
        if (slope && (af_equals(slope, 1) || af_equals(slope, -1)) && !step->index.slopes[!depth])
            return step;
    }
    return NULL;
}

/* Finds how many iterations of one loop lie between the store of an element and an access that comes to it.
 */
static bool find_lag(const AfAccess *store, const AfAccess *a, uint32_t depth, int64_t *lag)
{
    const AfStep *ours = step_along(store, depth), *theirs = step_along(a, depth);
    if (!af_is_linear(a) || !ours || !theirs || ours->stride != theirs->stride ||
        ours->index.slopes[depth] != theirs->index.slopes[depth])
        return false;
    AfSum x = af_split_sum(ours->index.low), y = af_split_sum(theirs->index.low);
    *lag = (int64_t)((x.constant - y.constant) * (uint64_t)ours->index.slopes[depth]->integer);
    return x.term == y.term;
}

/* Whether the steps that follow no count, such as those to one plane of several, are the same. */
static bool share_plane(const AfAccess *store, const AfAccess *a)
{
    uint32_t found = 0;
    AF_EACH (ours, store->steps)
        AF_EACH (theirs, a->steps)
            found += ours.stride == theirs.stride && ours.index.low == theirs.index.low &&
                     !ours.index.slopes[ROW] && !ours.index.slopes[COLUMN] && !theirs.index.slopes[ROW] &&
                     !theirs.index.slopes[COLUMN];
    return a->steps.n == store->steps.n && found + 2 == a->steps.n;
}

static bool is_always_stored(const AfRegion *r, const AfAccess *store)
{
    const AfLevel *inner = r->levels.at[COLUMN];
    AfMap stored = {0}; /* the graphs at whose end it has been */
    AF_EACH (g, r->graphs) {
        bool has_stored = g != inner->head;
        AF_EACH (caller, r->flow->of[g->id].callers)
            has_stored &= af_map_get(&stored, caller->id) != NULL;
        AF_EACH (a, r->accesses)
            has_stored |= a.node->graph == g && a.node->prim == AF_STORE && a.root == store->root;
        if (has_stored && af_holds(r, inner, g))
            af_map_add(r->module->cx, &stored, g->id, g);
    }
    AF_EACH (caller, r->flow->of[inner->head->id].callers)
        if (af_holds(r, inner, caller) && !af_map_get(&stored, caller->id))
            return false;
    return true;
}

/* Gives an access its cell, or leaves it to memory if the front does not pass its element out of turn. The
 * outer loop may begin by storing to its own row. As all lanes do that first, none may then look at a later
 * row. */
static bool place_access(const AfRegion *r, AfTable *table, AfAccess *a, bool *begins_rows, bool *looks_down)
{
    const AfLevel *inner = r->levels.at[COLUMN];
    int64_t lags[2];
    if (!find_lag(table->store, a, ROW, &lags[ROW]) ||
        af_accessed_type(a->node) != af_accessed_type(table->store->node))
        return false;
    if (!af_holds(r, inner, a->node->graph)) {
        *begins_rows = true;
        return a->node->prim == AF_STORE && !lags[ROW] && af_dominates(r->flow, a->node->graph, inner->head);
    }
    if (!find_lag(table->store, a, COLUMN, &lags[COLUMN]) || !share_plane(table->store, a))
        return false;
    if (a->node->prim == AF_STORE) {
        a->cell = table->store;
        return !lags[ROW] && !lags[COLUMN];
    }
    for (Neighbour k = HERE; k < NEIGHBOURS; k++) {
        if (lags[ROW] != steps_back[k][ROW] || lags[COLUMN] != steps_back[k][COLUMN])
            continue;
        table->loads[k] = table->loads[k] ? table->loads[k] : a;
        a->cell = k == HERE ? table->store : table->loads[k];
    }
    *looks_down |= lags[ROW] < 0;
    return (lags[ROW] >= 0 && lags[COLUMN] >= 0) || (lags[ROW] <= 0 && lags[COLUMN] <= 0);
}

static bool add_table(AfRegion *r, const AfAccess *store)
{
    AfTable *table = AF_NEW(r->module->cx, AfTable, 1);
    bool begins_rows = false, looks_down = false;
    table->store = store;
    AF_PUSH(r->module->cx, r->tables, table);
    for (AfAccess *a = r->accesses.at; a < r->accesses.at + r->accesses.n; a++)
        if (a->root == store->root && !place_access(r, table, a, &begins_rows, &looks_down))
            return false;
    return !(begins_rows && looks_down) && is_always_stored(r, store) &&
           !af_is_complex(af_accessed_type(store->node));
}

static bool has_table(const AfRegion *r, const AfNode *root)
{
    AF_EACH (table, r->tables)
        if (table->store->root == root)
            return true;
    return false;
}

/* A log would cost more than the lanes gain. So all checks are made ahead, even those under an `if`. */
static bool prove_all(AfRegion *r)
{
    AF_EACH (g, r->graphs) {
        AF_EACH_NODE (n, g) {
            AfInsight *insight = &r->insights[n->id];
            if (af_prims[n->prim].effect != AF_CHECKS)
                continue;
            if (!insight->passes)
                return false;
            af_require(r, insight->passes);
            insight->is_proved = true;
        }
    }
    return true;
}

bool af_plan_wavefront(AfRegion *r)
{
    AfLevel *outer = r->levels.at[ROW];
    const AfLevel *inner = r->levels.n == 2 ? af_only_inner(r, outer) : NULL;
    if (!inner)
        return false;
    for (const AfAccess *a = r->accesses.at; a < r->accesses.at + r->accesses.n; a++)
        if (a->node->prim == AF_STORE && af_holds(r, inner, a->node->graph) && !has_table(r, a->root) &&
            !add_table(r, a))
            return false;
    AF_EACH (a, r->accesses)
        if (af_is_written(r, &a) && !has_table(r, a.root))
            return false;
    af_require(r, af_op2(&r->ahead, AF_LE, af_i64(&r->ahead, LEAST_COLUMNS), af_fixed(r, inner->length)));
    outer->is_vector = true;
    return prove_all(r) && !af_equals(r->is_safe, false);
}

/* --- Emitting --- */

typedef struct {
    AfStructurer *s;
    AfNode *row, *first_row;
} Front;

static AfNode *first_value(const Front *f, const AfTable *table, Neighbour k)
{
    return table->loads[k] ? af_load_at(f->s, table->loads[k], (AfNode *[]){f->row, af_i64(f->s->b, 0)})
                           : af_number(f->s->b, af_accessed_type(table->store->node), 0);
}

/* The first lane's comes from memory. That lane is at the column of the step's own number, until it has
 * ended. */
static AfNode *value_above(const Front *f, const AfTable *table, AfNode *left, AfNode *step)
{
    AfBuilder *b = f->s->b;
    if (!table->loads[ABOVE] && !table->loads[DIAGONAL])
        return left;
    AfNode *last = af_op2k(b, AF_SUB, af_fixed(f->s->r, f->s->r->levels.at[COLUMN]->length), 1);
    AfNode *counts[] = {af_op2k(b, AF_SUB, f->first_row, 1), af_op2(b, AF_MIN, step, last)};
    return af_emit(b, AF_LANE_BEFORE, left->type, AF_NODES(left, af_load_at(f->s, table->store, counts)));
}

/* For each table, a step hands on what the next finds to its left and on its diagonal. */
static void emit_step(const Front *f, AfNode *step, AfNode *column, AfNode **handed)
{
    AfNode *counts[] = {f->row, column};
    AF_EACH (table, f->s->r->tables) {
        AfNode **left = &handed[2 * (size_t)table_index], **diagonal = left + 1;
        AfNode *values[] = {
            [LEFT] = *left, [ABOVE] = value_above(f, table, *left, step), [DIAGONAL] = *diagonal};
        for (Neighbour k = LEFT; k < NEIGHBOURS; k++)
            if (table->loads[k])
                put(f->s, CELL, table->loads[k]->node, values[k]);
        put(f->s, CELL, table->store->node,
            table->loads[HERE] ? af_load_at(f->s, table->store, counts) : NULL);
        *diagonal = table->loads[DIAGONAL] ? values[ABOVE] : *diagonal;
    }
    af_emit_iteration(f->s, f->s->r->levels.at[COLUMN], column, NULL);
    AF_EACH (table, f->s->r->tables) {
        handed[2 * (size_t)table_index] = take(f->s, CELL, table->store->node);
        af_store_at(f->s, table->store, counts, handed[2 * (size_t)table_index]);
    }
}

void af_emit_wavefront(AfStructurer *s)
{
    AfRegion *r = s->r;
    AfBuilder *b = s->b;
    AfNode *row = get(s, VALUE, r->levels.at[ROW]->count);
    Front f = {s, row, af_op1(b, AF_FIRST_LANE, row)};
    AfNode *length = af_fixed(r, r->levels.at[COLUMN]->length);
    AfNodes handed = {0};
    AF_EACH (table, r->tables) {
        AF_PUSH(r->module->cx, handed, first_value(&f, table, LEFT));
        AF_PUSH(r->module->cx, handed, first_value(&f, table, DIAGONAL));
    }
    AfNode *steps = af_op2(b, AF_ADD, length, af_op2k(b, AF_SUB, af_emit(b, AF_LANES, AF_I64, 0, NULL), 1));
    AfLoop loop = af_open_loop(b, AF_FOR, af_i64(b, 0), steps, handed.n, handed.at);
    AfNode *column = af_op2(b, AF_SUB, af_op2(b, AF_ADD, loop.index, f.first_row), row);
    AfLoop within =
        af_open_if(b, af_op1(b, AF_LIKELY, af_is_in_range(b, column, length)), handed.n, handed.at);
    emit_step(&f, loop.index, column, handed.at);
    af_close_loop(b, &within);
    af_close_loop(b, &loop);
}
