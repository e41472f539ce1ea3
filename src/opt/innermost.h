/* innermost.h - counted loops with no other loop in them, and copies of their bodies. */
#ifndef AF_OPT_INNERMOST_H
#define AF_OPT_INNERMOST_H

#include "ir/build.h"
#include "ir/flow.h"

typedef struct {
    AfModule *module;
    const AfFlow *flow;
    AfNode **twins; /* by node, a graph's own constant included: what stands for it in the latest copy */

    AfGraph *head, *body;
    AfGraphs graphs; /* the head, and all that the body dominates */
    AfGraphs latches;
    AfNode *count, *length, *poll;
    uint32_t size; /* in nodes */
} AfInnermost;

AfInnermost af_no_innermost(AfModule *m, const AfFlow *flow);

/* Whether a graph is the head of such a loop, and one that can be copied. */
bool af_find_innermost(AfInnermost *loop, AfGraph *head);

bool af_is_invariant(const AfInnermost *loop, const AfNode *n);

/* Copies the graphs, and returns a builder for the new head, which has neither its poll nor a tail. An
 * iteration ends in a jump to `next`, or else to that head. `is_dropped` is by node, or NULL. */
AfBuilder af_copy_innermost(AfInnermost *loop, const AfBuilder *outer, const char *name, const AfGraph *next,
                            const bool *is_dropped);
AfNode *af_copied(const AfInnermost *loop, AfNode *n);

#endif
