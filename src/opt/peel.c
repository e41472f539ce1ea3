/* peel.c - writes out the iterations of a loop that is known to be short, such as one over three coordinates.
 * They go in front of its head, which then only leads on to what follows. The loop around it may now be an
 * innermost one, and short too. */
#include "opt/innermost.h"
#include "opt/opt.h"

enum {
    LONGEST = 4,
    LARGEST = 400,
    MOST_ROUNDS = 3
}; /* iterations, their nodes in all, and loops in a nest */

static bool peel(AfInnermost *loop)
{
    AfGraph *head = loop->head, *first = head;
    AfBuilder b = af_builder(loop->module);
    b.graph = af_way_in(loop->flow, head);
    if (!b.graph || loop->length->kind != AF_CONST || loop->length->integer > LONGEST ||
        loop->length->integer * loop->size > LARGEST || !af_starts_at_zero(loop->flow, loop->count))
        return false;
    b.loc = loop->poll->loc;
    for (int64_t i = 0; i < loop->length->integer; i++) {
        AfBuilder copy = af_copy_innermost(loop, &b, "peeled", first, NULL);
        af_jump(&copy, af_copied(loop, loop->body->self)->callee, 0, NULL);
        first = copy.graph;
    }
    b.graph->last->in[0] = first->self;
    b.graph = head;
    AfGraph *after = head->last->in[2]->callee;
    af_unlink(head->last);
    af_jump(&b, after, 0, NULL);
    af_unlink(loop->poll);
    return true;
}

static bool peel_innermost(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    AfInnermost loop = af_no_innermost(m, &flow);
    bool has_peeled = false;
    AF_EACH (g, flow.order)
        has_peeled |= af_find_innermost(&loop, g) && peel(&loop);
    return has_peeled;
}

void af_peel(AfModule *m)
{
    for (int round = 0; round < MOST_ROUNDS && peel_innermost(m); round++) {
        af_simplify(m);
        af_dce(m);
    }
}
