/* reloads.c - drops a load of an element that was loaded or stored just before, as the second `a[i]` in
 * `if a[i] > 0: s += a[i]`. What is computed and checked from the two is then found to be the same. */
#include "loop/loop.h"
#include "loop/maps.h"
#include "opt/opt.h"

enum { REMEMBERED = 16 };

/* The latest accesses whose elements are still what they were. */
typedef struct {
    uint32_t n;
    const AfNode *at[REMEMBERED];
} Recent;

static void forget_what_changes(Recent *recent, const AfNode *n)
{
    AfEffect effect = af_prims[n->prim].effect;
    if (effect < AF_WRITES || effect == AF_TAIL || n->prim == AF_WATCH || n->prim == AF_NOTE)
        return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < recent->n && af_is_element_access(n); i++)
        if (!af_may_alias(n->in[0], recent->at[i]->in[0]))
            recent->at[kept++] = recent->at[i];
    recent->n = kept;
}

static AfNode *recall(const Recent *recent, const AfNode *load)
{
    for (uint32_t i = 0; i < recent->n; i++) {
        AfNode *value = recent->at[i]->prim == AF_STORE ? recent->at[i]->in[2] : (AfNode *)recent->at[i];
        if (recent->at[i]->in[1] == load->in[1] && value->type == load->type)
            return value;
    }
    return NULL;
}

static void substitute(AfNode *const *known, AfNode *n)
{
    for (uint32_t i = 0; i < n->nin; i++) {
        if (af_body(n, i))
            AF_EACH_NODE (inner, af_body(n, i))
                substitute(known, inner);
        n->in[i] = known[n->in[i]->id] ? known[n->in[i]->id] : n->in[i];
    }
}

/* Where paths meet, only what all of them remember holds. A loop's head remembers nothing. */
static Recent at_start(const AfFlow *flow, const Recent *at_end, const AfGraph *g)
{
    const AfFlowInfo *info = &flow->of[g->id];
    Recent common = {0};
    if (!info->callers.n || info->is_cycle_end)
        return common;
    const Recent *first = &at_end[info->callers.at[0]->id];
    for (uint32_t i = 0; i < first->n; i++) {
        uint32_t found = 0;
        AF_EACH (caller, info->callers)
            for (uint32_t k = 0; k < at_end[caller->id].n; k++)
                found += at_end[caller->id].at[k] == first->at[i];
        if (found == info->callers.n)
            common.at[common.n++] = first->at[i];
    }
    return common;
}

void af_drop_reloads(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    Recent *at_end = AF_NEW(m->cx, Recent, m->ngraphs);
    AfNode **known = AF_NEW(m->cx, AfNode *, m->nnodes);
    bool has_dropped = false;
    AF_EACH (g, flow.order) {
        Recent *recent = &at_end[g->id];
        *recent = at_start(&flow, at_end, g);
        AF_EACH_NODE (n, g) {
            substitute(known, n);
            forget_what_changes(recent, n);
            if (!af_is_element_access(n))
                continue;
            if (n->prim == AF_LOAD && (known[n->id] = recall(recent, n)))
                has_dropped = true;
            else if (recent->n < REMEMBERED)
                recent->at[recent->n++] = n;
        }
    }
    if (has_dropped)
        af_simplify(m);
}
