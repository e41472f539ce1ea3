/* whiles.c - gives a count to an innermost `while` loop that steps through an array, so that its checks can
 * be hoisted like those of a `for`. The count never comes to its end. */
#include "opt/innermost.h"
#include "opt/opt.h"

static bool indexes_by_step(const AfFlow *flow, const AfGraph *head, const AfNode *n)
{
    const AfNode *term = n->prim == AF_INDEX ? af_split_sum(n->in[0]).term : NULL;
    return term && term->kind == AF_PARAM && term->graph == head && af_step_of(flow, term);
}

/* Returns its poll, or NULL. */
static AfNode *qualifies(const AfFlow *flow, AfGraph *head)
{
    AfNode *poll = head->first;
    while (af_prims[poll->prim].effect == AF_PURE)
        poll = poll->next;
    if (poll->prim != AF_POLL || poll->nin > 3 || af_tested_count(flow, head))
        return NULL;
    bool has_index = false;
    const AfFlowInfo *info = &flow->of[head->id];
    for (uint32_t rank = info->rank, left = info->leave - info->enter; left; rank++) {
        const AfGraph *g = flow->order.at[rank];
        if (!af_dominates(flow, head, g))
            continue;
        if (g != head && flow->of[g->id].loop == g)
            return NULL;
        left--;
        AF_EACH_NODE (n, g)
            has_index |= indexes_by_step(flow, head, n);
    }
    return has_index ? poll : NULL;
}

static void add_count(const AfFlow *flow, AfGraph *head, AfNode *poll)
{
    AfBuilder b = af_builder(head->module);
    b.loc = poll->loc;
    AfNode *count = af_add_param(head, AF_I64, b.loc);
    AF_EACH (caller, flow->of[head->id].callers) {
        b.graph = caller;
        b.before = caller->last;
        af_add_argument(caller,
                        af_in_loop(flow, caller, head) ? af_op2k(&b, AF_ADD, count, 1) : af_i64(&b, 0));
    }
    b.graph = head;
    b.before = NULL;
    AfBuilder body = af_nest(&b, "body"), never = af_nest(&b, "never");
    while (poll->next) {
        AfNode *n = poll->next;
        af_unlink(n);
        af_insert(body.graph, NULL, n);
    }
    af_emit(&never, AF_LEAVE, AF_VOID, 2, poll->in + 1);
    af_branch(&b, af_op2k(&b, AF_LT, af_op1(&b, AF_NATURAL, count), INT64_MAX), body.graph, never.graph);
}

/* No loop that changes dominates another, so each one's callers are still what they were. */
void af_count_whiles(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    AF_EACH (g, flow.order) {
        AfNode *poll = flow.of[g->id].loop == g && af_way_in(&flow, g) ? qualifies(&flow, g) : NULL;
        if (poll)
            add_count(&flow, g, poll);
    }
}
