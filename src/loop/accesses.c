/* accesses.c - what the steps of an address say about the elements that it comes to. */
#include "loop/region.h"

bool af_is_written(const AfRegion *r, const AfAccess *a)
{
    AF_EACH (other, r->accesses)
        if (other.node->prim == AF_STORE && other.root == a->root)
            return true;
    return false;
}

bool af_is_linear(const AfAccess *a)
{
    AF_EACH (step, a->steps)
        if (!af_is_exact(step.index))
            return false;
    return true;
}

bool af_moves_with(const AfAccess *a, const AfLevel *level)
{
    AF_EACH (step, a->steps)
        if (step.index.slopes[level->depth])
            return true;
    return !af_is_linear(a);
}

/* The loops in between have to be outside the level by the time that it is emitted. */
bool af_may_keep(const AfRegion *r, const AfAccess *store, const AfLevel *level)
{
    const AfNode *n = store->node;
    AF_EACH (a, r->accesses)
        if (a.root == store->root && af_holds(r, level, a.node->graph) &&
            (a.node->in[1] != n->in[1] || af_accessed_type(a.node) != af_accessed_type(n) ||
             r->level_of[a.node->graph->id] != r->level_of[n->graph->id]))
            return false;
    return store->is_safe && !af_moves_with(store, level) && af_is_always_reached(r, n->graph);
}
