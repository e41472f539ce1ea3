/* contract.c - under `fastmath`, adds a product without rounding it first. */
#include "ir/build.h"
#include "ir/flow.h"
#include "opt/opt.h"
#include "runtime.h"

enum { WATCHED = 3 }; /* the operand of a watch that is the result */

typedef struct {
    AfBuilder b;
    uint32_t *uses;   /* but by watches and exits */
    AfNode **watches; /* of each result */
} Contractor;

static void count_uses(Contractor *c, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        if (n->prim == AF_WATCH)
            c->watches[n->in[WATCHED]->id] = n;
        for (uint32_t i = 0; i < n->nin; i++) {
            c->uses[n->in[i]->id] += n->prim != AF_WATCH && n->prim != AF_CHECKPOINT && n->prim != AF_REBUILT;
            if (af_body(n, i))
                count_uses(c, af_body(n, i));
        }
    }
}

/* One watch takes over from two. */
static void merge_watches(Contractor *c, AfNode *sum, const AfNode *product)
{
    AfNode *watch = c->watches[sum->id], *spare = c->watches[product->id];
    if (!watch)
        return;
    AfNode **in =
        memcpy(AF_NEW(c->b.module->cx, AfNode *, WATCHED + 4), watch->in, (WATCHED + 1) * sizeof(AfNode *));
    memcpy(in + WATCHED + 1, sum->in, 3 * sizeof(AfNode *));
    watch->in = in;
    watch->nin = WATCHED + 4;
    if (spare && spare->graph)
        af_unlink(spare);
}

/* A running total is left alone. Each step waits for the last, and a plain sum is sooner ready. */
static void contract(Contractor *c, AfNode *sum, bool has_totals)
{
    for (int i = 0; i < 2 && sum->prim != AF_FMA; i++) {
        AfNode *product = sum->in[i], *other = sum->in[!i];
        if (!af_is(product, AF_MUL) || product->graph != sum->graph || c->uses[product->id] != 1 ||
            (has_totals && other->kind == AF_PARAM))
            continue;
        AfNode *in[] = {product->in[0], product->in[1], other}, **subtracted = &in[i ? 0 : 2];
        if (sum->prim == AF_SUB)
            *subtracted = af_op1(&c->b, AF_NEG, *subtracted);
        sum->prim = AF_FMA;
        sum->nin = AF_COUNT(in);
        sum->in = memcpy(AF_NEW(c->b.module->cx, AfNode *, AF_COUNT(in)), in, sizeof in);
        merge_watches(c, sum, product);
    }
}

static void contract_in(Contractor *c, AfGraph *g, bool has_totals)
{
    g->parent = NULL;
    AF_EACH_NODE (n, g) {
        if (n->nin && af_body(n, 0))
            contract_in(c, af_body(n, 0), n->prim != AF_MAP);
        c->b.graph = g;
        c->b.before = n;
        c->b.loc = n->loc;
        if ((n->prim == AF_ADD || n->prim == AF_SUB) && af_is_float(n->type))
            contract(c, n, has_totals);
    }
}

void af_contract_products(AfModule *m)
{
    if (!m->may_reorder || !af_has_fma())
        return;
    AfFlow flow = af_analyse_flow(m->cx, m);
    Contractor c = {af_builder(m), AF_NEW(m->cx, uint32_t, m->nnodes), AF_NEW(m->cx, AfNode *, m->nnodes)};
    AF_EACH (g, flow.order)
        count_uses(&c, g);
    AF_EACH (g, flow.order)
        contract_in(&c, g, true);
}
