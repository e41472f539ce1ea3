/* flow.h - the shape of a module's control flow: order, callers, dominators and loops.
 * It describes the module as it was when analysed. */
#ifndef AF_IR_FLOW_H
#define AF_IR_FLOW_H

#include "ir/graph.h"

typedef struct {
    uint32_t rank;     /* the place in AfFlow.order */
    AfGraphs callers;  /* those whose tail or py.try calls this graph, once for each call */
    AfGraphs callees;  /* the reverse of that; handlers come last */
    AfGraph *idom;     /* the immediate dominator; NULL for an entry */
    AfGraph *loop;     /* the head of the innermost loop that holds this graph, perhaps itself; or NULL */
    AfGraph *outer;    /* for a head: the head of the loop around its own, or NULL */
    bool is_cycle_end; /* called from a graph no earlier in the order. Every cycle has one. */
    uint32_t enter, leave;
} AfFlowInfo;

typedef struct {
    AfGraphs order; /* the graphs that can run, bodies aside: function by function, in reverse postorder */
    AfFlowInfo *of; /* by graph id */
    uint32_t past_loops; /* the rank after the last graph that is in a loop */
} AfFlow;

/* Allocates in `cx`, which need not be the module's. */
AfFlow af_analyse_flow(AfContext *cx, const AfModule *m);

bool af_dominates(const AfFlow *flow, const AfGraph *a, const AfGraph *b);
bool af_in_loop(const AfFlow *flow, const AfGraph *g, const AfGraph *head);

/* The one graph that enters a loop, if it does so by a jump; or NULL. */
AfGraph *af_way_in(const AfFlow *flow, const AfGraph *head);

/* Of a parameter of a loop's head: the constant that each iteration adds to it, or 0; and whether it begins
 * at 0. */
int64_t af_step_of(const AfFlow *flow, const AfNode *param);
bool af_starts_at_zero(const AfFlow *flow, const AfNode *param);

/* If a loop's head ends it unless `count < length`, where the count goes up, returns that parameter. The
 * length is then the second operand of the head's condition. */
AfNode *af_tested_count(const AfFlow *flow, const AfGraph *head);

#endif
