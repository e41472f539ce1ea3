/* region.c - finds the loops of a nest and how each is counted, and whether a kernel could run all of it. */
#include "loop/region.h"

enum { LARGEST_REGION = 1200 /* nodes */, MOST_LOOPS = 64 };

/* A loop with no length may still have a count. */
static void find_count(const AfRegion *r, AfLevel *level)
{
    const AfGraph *head = level->head;
    AfNode *tested = af_tested_count(r->flow, head);
    bool has_length = tested && !af_holds(r, level, head->last->in[0]->in[1]->graph);
    AF_EACH_NODE (n, head)
        has_length &= af_prims[n->prim].effect == AF_PURE || n->prim == AF_POLL || n == head->last;
    AF_EACH (param, head->params) {
        if (level->length || !af_starts_at_zero(r->flow, param) || af_step_of(r->flow, param) != 1)
            continue;
        level->count = param;
        level->length = has_length && param == tested ? head->last->in[0]->in[1] : NULL;
    }
}

static bool add_level(AfRegion *r, AfGraph *head)
{
    AfLevel *level = AF_NEW(r->module->cx, AfLevel, 1);
    level->head = head;
    level->outer = r->levels.n ? r->level_of[r->flow->of[head->id].outer->id] : NULL;
    level->depth = level->outer ? level->outer->depth + 1 : 0;
    find_count(r, level);
    level->is_promised = level->length && af_is(level->length, AF_PROMISED);
    r->level_of[head->id] = level;
    AF_PUSH(r->module->cx, r->levels, level);
    if (!level->outer)
        return level->length || af_blame(r, "its length is not known at its start");
    return (level->depth < AF_MOST_LEVELS && r->levels.n <= MOST_LOOPS) ||
           af_blame(r, "too many loops are nested in it");
}

static bool is_number(const AfNode *n)
{
    return n->type >= AF_BOOL && n->type <= AF_C128;
}

static bool suits_kernel(const AfNode *n)
{
    switch (n->prim) {
    case AF_JUMP:
    case AF_SWITCH:
    case AF_CHECK:
    case AF_INDEX:
    case AF_POLL:
    case AF_WATCH:
    case AF_NOTE:
    case AF_WARN:
    case AF_CHECKPOINT:
    case AF_REBUILT:
    case AF_INSIDE:
    case AF_PACK:
    case AF_OFFSET:
    case AF_PROMISED:
    case AF_DEPTH: return true;
    case AF_LOAD:
    case AF_STORE: return af_is_element_access(n);
    default:
        return n->prim > AF_RETURN && n->prim <= AF_ISQRT && af_prims[n->prim].effect == AF_PURE &&
               is_number(n) && is_number(n->in[0]);
    }
}

static const char *obstacle_in(const AfNode *n)
{
    if (n->prim == AF_ALLOCATE || n->prim == AF_MAP || n->prim == AF_SCRATCH || n->prim == AF_VIEW)
        return NULL; /* operations on whole arrays have kernels of their own */
    return n->prim == AF_CALL ? "it calls a function that recurses"
                              : "it works on more than numbers and elements of arrays";
}

/* The kernel gives up where the code would raise or return. A `break` may come often, and is not worth that.
 */
static bool note_ways_out(AfRegion *r, const AfGraph *g)
{
    const AfLevel *top = r->levels.at[0];
    AF_EACH (next, r->flow->of[g->id].callees) {
        bool closes_cycle = r->flow->of[next->id].rank <= r->flow->of[g->id].rank;
        if (closes_cycle && !af_dominates(r->flow, next, g))
            return af_blame(r, "a loop in it has two ways in");
        if (!af_holds(r, top, next) && g != top->head && next->last->prim != AF_LEAVE)
            return af_blame(r, "it may end early");
        for (AfLevel *level = r->level_of[g->id]; af_holds(r, top, next) && !af_holds(r, level, next);
             level = level->outer)
            level->breaks |= g != level->head || !level->length;
    }
    return true;
}

bool af_find_region(AfRegion *r, AfGraph *head)
{
    const AfFlowInfo *info = &r->flow->of[head->id];
    uint32_t last = 0, size = 0;
    AF_EACH (caller, info->callers)
        last = Py_MAX(last, r->flow->of[caller->id].rank);
    for (uint32_t rank = info->rank; rank < r->flow->order.n && rank <= last; rank++) {
        AfGraph *g = r->flow->order.at[rank], *loop = r->flow->of[g->id].loop;
        if (!af_in_loop(r->flow, g, head))
            continue;
        if (g == loop && !add_level(r, g))
            return false;
        r->level_of[g->id] = r->level_of[loop->id];
        AF_PUSH(r->module->cx, r->graphs, g);
        AF_EACH (param, g->params)
            if (!is_number(param))
                return af_blame(r, "a name in it stands for different arrays or objects");
        AF_EACH_NODE (n, g)
            if (!suits_kernel(n) || ++size > LARGEST_REGION)
                return af_blame(r, suits_kernel(n) ? "it is too long" : obstacle_in(n));
        if (!note_ways_out(r, g))
            return false;
        AF_EACH (next, r->flow->of[g->id].callees)
            if (af_in_loop(r->flow, next, head))
                last = Py_MAX(last, r->flow->of[next->id].rank);
    }
    return true;
}

bool af_is_always_reached(const AfRegion *r, const AfGraph *g)
{
    for (const AfLevel *level = r->level_of[g->id]; level; g = level->head, level = level->outer) {
        if (level->breaks || !level->length)
            return false;
        AF_EACH (caller, r->flow->of[level->head->id].callers)
            if (af_holds(r, level, caller) && !af_dominates(r->flow, g, caller))
                return false;
    }
    return true;
}

bool af_is_innermost(const AfRegion *r, const AfLevel *level)
{
    AF_EACH (inner, r->levels)
        if (inner->outer == level)
            return false;
    return true;
}
