/* flow.c - reverse postorder, Cooper, Harvey and Kennedy's dominators, and natural loops.
 * Nothing recurses, so a long function cannot exhaust the stack. */
#include "ir/flow.h"
#include "ir/build.h"

#define INFO(g) (&flow->of[(g)->id])

static void find_callees(AfContext *cx, AfFlow *flow, const AfGraph *g)
{
    AfGraph *next[2];
    for (uint32_t i = 0, n = af_successors(g, next); i < n; i++)
        AF_PUSH(cx, INFO(g)->callees, next[i]);
    AF_EACH_NODE (n, g)
        if (n->prim == AF_PY_TRY)
            AF_PUSH(cx, INFO(g)->callees, n->in[0]->callee);
}

static void order_function(AfContext *cx, AfFlow *flow, AfGraph *entry, bool *seen)
{
    AfGraphs path = {0}, finished = {0};
    seen[entry->id] = true;
    AF_PUSH(cx, path, entry);
    while (path.n) {
        AfGraph *g = path.at[path.n - 1];
        if (!INFO(g)->callees.n)
            find_callees(cx, flow, g);
        /* The second arm finishes first, so the first comes first once the order is reversed. */
        AfGraph *const *next = INFO(g)->callees.at;
        uint32_t n = INFO(g)->callees.n;
        while (n && seen[next[n - 1]->id])
            n--;
        if (n) {
            seen[next[n - 1]->id] = true;
            AF_PUSH(cx, path, next[n - 1]);
        } else {
            AF_PUSH(cx, finished, path.at[--path.n]);
        }
    }
    while (finished.n) {
        AfGraph *g = finished.at[--finished.n];
        INFO(g)->rank = flow->order.n;
        AF_PUSH(cx, flow->order, g);
    }
}

static void order_module(AfContext *cx, AfFlow *flow, const AfModule *m)
{
    bool *seen = AF_NEW(cx, bool, m->ngraphs);
    order_function(cx, flow, m->graphs.at[0], seen);
    AF_EACH (g, flow->order) {
        AF_EACH_NODE (n, g) {
            AfGraph *callee = n->nin ? af_callee(n->in[0]) : NULL;
            if (callee && callee->is_entry && !seen[callee->id])
                order_function(cx, flow, callee, seen);
        }
        AF_EACH (next, INFO(g)->callees) {
            AF_PUSH(cx, INFO(next)->callers, g);
            INFO(next)->is_cycle_end |= INFO(next)->rank <= INFO(g)->rank;
        }
    }
}

static AfGraph *common_dominator(const AfFlow *flow, AfGraph *a, AfGraph *b)
{
    while (a != b) {
        if (INFO(a)->rank > INFO(b)->rank)
            a = INFO(a)->idom;
        else
            b = INFO(b)->idom;
    }
    return a;
}

static void find_dominators(AfFlow *flow)
{
    for (bool changed = true; changed;) {
        changed = false;
        AF_EACH (g, flow->order) {
            AfGraph *idom = NULL;
            AF_EACH (caller, INFO(g)->callers)
                if (INFO(caller)->idom || !INFO(caller)->callers.n)
                    idom = idom ? common_dominator(flow, idom, caller) : caller;
            changed |= idom != INFO(g)->idom;
            INFO(g)->idom = idom;
        }
    }
}

/* Gives each graph an interval that holds the intervals of those it dominates. */
static void number_dominator_tree(AfContext *cx, AfFlow *flow)
{
    uint32_t *size = AF_NEW(cx, uint32_t, flow->order.n), next_root = 0;
    for (uint32_t i = flow->order.n; i--;) {
        AfGraph *idom = INFO(flow->order.at[i])->idom;
        size[i]++;
        if (idom)
            size[INFO(idom)->rank] += size[i];
    }
    AF_EACH (g, flow->order) {
        AfFlowInfo *info = INFO(g);
        uint32_t *next = info->idom ? &INFO(info->idom)->leave : &next_root;
        info->enter = *next;
        info->leave = *next + 1;
        *next += size[info->rank];
    }
}

/* Walks back from the calls that repeat `head`. The loops inside it have been found already. */
static void find_loop(AfContext *cx, AfFlow *flow, AfGraph *head)
{
    AfGraphs work = {0};
    AF_EACH (caller, INFO(head)->callers)
        if (af_dominates(flow, head, caller))
            AF_PUSH(cx, work, caller);
    if (work.n)
        INFO(head)->loop = head;
    while (work.n) {
        AfGraph *g = work.at[--work.n];
        if (INFO(g)->loop) {
            for (g = INFO(g)->loop; INFO(g)->outer;)
                g = INFO(g)->outer;
            if (g == head)
                continue;
            INFO(g)->outer = head;
        } else {
            INFO(g)->loop = head;
        }
        AF_EACH (caller, INFO(g)->callers)
            AF_PUSH(cx, work, caller);
    }
}

AfFlow af_analyse_flow(AfContext *cx, const AfModule *m)
{
    AfFlow flow = {.of = AF_NEW(cx, AfFlowInfo, m->ngraphs)};
    order_module(cx, &flow, m);
    find_dominators(&flow);
    number_dominator_tree(cx, &flow);
    for (uint32_t i = flow.order.n; i--;)
        find_loop(cx, &flow, flow.order.at[i]);
    AF_EACH (g, flow.order)
        if (flow.of[g->id].loop)
            flow.past_loops = g_index + 1;
    return flow;
}

bool af_dominates(const AfFlow *flow, const AfGraph *a, const AfGraph *b)
{
    return INFO(a)->enter <= INFO(b)->enter && INFO(b)->enter < INFO(a)->leave;
}

bool af_in_loop(const AfFlow *flow, const AfGraph *g, const AfGraph *head)
{
    const AfGraph *loop = INFO(g)->loop;
    while (loop && loop != head)
        loop = INFO(loop)->outer;
    return loop != NULL;
}

/* --- Counted loops --- */

AfGraph *af_way_in(const AfFlow *flow, const AfGraph *head)
{
    AfGraph *found = NULL;
    AF_EACH (caller, INFO(head)->callers) {
        if (af_in_loop(flow, caller, head))
            continue;
        if (found || caller->last->prim != AF_JUMP)
            return NULL;
        found = caller;
    }
    return found;
}

int64_t af_step_of(const AfFlow *flow, const AfNode *param)
{
    uint64_t step = 0;
    AF_EACH (caller, INFO(param->graph)->callers) {
        if (!af_in_loop(flow, caller, param->graph))
            continue;
        AfSum next = param->type == AF_I64 ? af_split_sum(af_argument_for(caller, param)) : (AfSum){0};
        if (next.term != param || !next.constant || (step && next.constant != step))
            return 0;
        step = next.constant;
    }
    return (int64_t)step;
}

bool af_starts_at_zero(const AfFlow *flow, const AfNode *param)
{
    AF_EACH (caller, INFO(param->graph)->callers)
        if (!af_in_loop(flow, caller, param->graph) && !af_equals(af_argument_for(caller, param), 0))
            return false;
    return true;
}

AfNode *af_tested_count(const AfFlow *flow, const AfGraph *head)
{
    const AfNode *tail = head->last;
    if (tail->prim != AF_SWITCH || !af_is(tail->in[0], AF_LT) ||
        !af_in_loop(flow, tail->in[1]->callee, head) || af_in_loop(flow, tail->in[2]->callee, head))
        return NULL;
    AfNode *count = af_without_assumption(tail->in[0]->in[0]);
    return count->kind == AF_PARAM && count->graph == head && af_step_of(flow, count) == 1 ? count : NULL;
}
