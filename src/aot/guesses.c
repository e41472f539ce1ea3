/* guesses.c - a wrong guess starts the call again in the next variant, so it must show before any write.
 * Most guesses are about the arguments' extents alone, and so can be tested at the very start. Others, such
 * as that `a[i:]` is as long as `b[i:]`, follow from one that can. The rest are given up. */
#include "aot/aot.h"
#include "ir/build.h"
#include "loop/loop.h"
#include "opt/opt.h"

typedef struct {
    AfBuilder b;
    AfNode **copies; /* by node */
} Hoister;

static bool is_arithmetic(const AfNode *n)
{
    return af_prims[n->prim].effect == AF_PURE && n->prim != AF_RESULT && n->prim != AF_DEPTH &&
           n->prim != AF_HAS_STACK;
}

/* A copy of a node that depends on the inputs alone, or else NULL. What held where it stood may not yet. */
static AfNode *copy_to_start(Hoister *h, AfNode *n)
{
    if (n->kind != AF_APPLY || h->copies[n->id])
        return n->kind == AF_CONST ? n : h->copies[n->id];
    if (!is_arithmetic(n))
        return NULL;
    AfNode **operands = AF_NEW(h->b.module->cx, AfNode *, n->nin);
    for (uint32_t i = 0; i < n->nin; i++)
        if (!(operands[i] = copy_to_start(h, n->in[i])))
            return NULL;
    return h->copies[n->id] = n->prim == AF_NATURAL ? operands[0]
                                                    : af_emit(&h->b, n->prim == AF_EXACT ? AF_CAST : n->prim,
                                                              n->type, n->nin, operands);
}

/* A condition on the inputs under which two values are equal, as they are computed alike; or NULL. */
static AfNode *unify(Hoister *h, AfNode *x, AfNode *y, int depth)
{
    enum { DEEPEST = 8 };
    if (x == y)
        return af_bool(&h->b, true);
    AfNode *ours = copy_to_start(h, x), *theirs = copy_to_start(h, y);
    if (ours && theirs)
        return x->type == AF_I64 && y->type == AF_I64 ? af_op2(&h->b, AF_EQ, ours, theirs) : NULL;
    if (x->kind != AF_APPLY || !af_is(y, x->prim) || !is_arithmetic(x) || x->type != y->type ||
        x->nin != y->nin || depth == DEEPEST)
        return NULL;
    AfNode *all = af_bool(&h->b, true);
    for (uint32_t i = 0; all && i < x->nin; i++) {
        AfNode *its = unify(h, x->in[i], y->in[i], depth + 1);
        all = its ? af_op2(&h->b, AF_AND, all, its) : NULL;
    }
    return all;
}

/* A condition on the inputs from which a guess follows, or NULL. */
static AfNode *promise(Hoister *h, AfDraft *d, AfNode *guess)
{
    AfNode *condition = copy_to_start(h, guess);
    if (!condition && af_is(guess, AF_EQ)) {
        condition = unify(h, guess->in[0], guess->in[1], 0);
        d->asks_too_much |= condition != NULL;
    }
    return condition;
}

static bool is_at_start(const AfDraft *d, const AfNode *checkpoint)
{
    return d->plan->recipes.at[checkpoint->in[0]->integer].is_start;
}

/* That `a[mask]` has as many elements as `mask` selects is seen once the mask is counted only once. */
static void drop_sure_guesses(AfDraft *d)
{
    af_drop_repeats(d->module);
    af_simplify(d->module);
    af_dce(d->module);
    d->flow = af_analyse_flow(d->product->cx, d->module);
}

bool af_guess_early(AfDraft *d)
{
    drop_sure_guesses(d);
    AfGraph *entry = d->flow.order.at[0];
    Hoister h = {af_builder(d->module), AF_NEW(d->product->cx, AfNode *, d->module->nnodes)};
    h.b.graph = entry;
    h.b.before = entry->first;
    h.b.loc = entry->first->loc;
    AfNodes late = {0};
    AF_EACH (g, d->flow.order)
        AF_EACH_NODE (n, g)
            if (n->prim == AF_CHECK && af_site_of(d, n)->kind == AF_EXIT_GUESS && !is_at_start(d, n->in[1]))
                AF_PUSH(d->product->cx, late, n);
    bool holds = true;
    AF_EACH (check, late) {
        AfNode *condition = promise(&h, d, check->in[0]);
        if (condition && condition->kind != AF_CONST) {
            AfNode *checkpoint = af_emit(&h.b, AF_CHECKPOINT, AF_BUNDLE, AF_NODES(af_i64(&h.b, 0)));
            af_emit(&h.b, AF_CHECK, AF_VOID, AF_NODES(condition, checkpoint, check->in[2]));
        } else {
            af_note_wrong_guess(d->profile, af_site_of(d, check)->node);
            holds = false;
        }
    }
    return holds;
}
