/* extremes.c - turns `if x > best: best = x` into a select, as `best = max(best, x)` is, which can be a
 * total. Other branches stay: whether they are worth their risk is for LLVM to say. */
#include "ir/build.h"
#include "ir/flow.h"
#include "opt/opt.h"

static bool only_jumps(const AfGraph *arm)
{
    return arm->first == arm->last && arm->last->prim == AF_JUMP && !arm->params.n;
}

/* Besides the two numbers, the arms may hand on their classes. */
static bool chooses_extreme(const AfNode *test, const AfNode *then, const AfNode *otherwise)
{
    bool found = false;
    for (uint32_t i = 1; i < then->nin; i++) {
        const AfNode *x = then->in[i], *y = otherwise->in[i];
        bool is_pair = (x == test->in[0] && y == test->in[1]) || (x == test->in[1] && y == test->in[0]);
        if (x != y && !is_pair && x->type != AF_U8)
            return false;
        found |= is_pair;
    }
    return found;
}

static bool select_extreme(AfGraph *g)
{
    AfGraph *arms[2];
    AfNode *tail = g->last, *test = tail->prim == AF_SWITCH ? tail->in[0] : NULL;
    if (af_successors(g, arms) != 2 || !af_is(test, AF_LT) || !only_jumps(arms[0]) || !only_jumps(arms[1]))
        return false;
    const AfNode *then = arms[0]->last, *otherwise = arms[1]->last;
    if (then->in[0] != otherwise->in[0] || !chooses_extreme(test, then, otherwise))
        return false;
    AfBuilder b = af_builder(g->module);
    b.graph = g;
    b.loc = tail->loc;
    af_unlink(tail);
    AfNode **args = AF_NEW(g->module->cx, AfNode *, then->nin);
    for (uint32_t i = 1; i < then->nin; i++)
        args[i] = af_select(&b, test, then->in[i], otherwise->in[i]);
    af_jump(&b, then->in[0]->callee, then->nin - 1, args + 1);
    return true;
}

void af_select_extremes(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    bool has_changed = false;
    AF_EACH (g, flow.order)
        has_changed |= flow.of[g->id].loop && select_extreme(g);
    if (has_changed)
        af_simplify(m);
}
