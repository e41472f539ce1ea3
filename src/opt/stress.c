/* stress.c - for tests, makes native code leave at a check that would have passed.
 * Every primitive that has a checkpoint counts as a check. Runs before ownership, which then tells these
 * exits what they hold like any other. */
#include "ir/build.h"
#include "ir/flow.h"
#include "opt/opt.h"
#include "runtime.h"

/* Runs that overlap share this, and so only leave at other checks. */
static int64_t checks_left;

uint64_t af_stress_level(void)
{
    const char *text = getenv("ANFORA_STRESS");
    return text ? strtoull(text, NULL, 10) : 0;
}

void af_leave_at_check(uint64_t k)
{
    checks_left = (int64_t)k;
}

/* A keep leaves only once it has done its work, so its checkpoint does not hold ahead of it. */
static AfNode *checkpoint_of(const AfNode *n)
{
    if (n->prim == AF_HOLDING || n->prim == AF_LEAVE || n->prim == AF_KEEP)
        return NULL;
    for (uint32_t i = 0; i < n->nin; i++) {
        AfNode *x = af_is(n->in[i], AF_HOLDING) ? n->in[i]->in[0] : n->in[i];
        if (af_is(x, AF_CHECKPOINT))
            return x;
    }
    return NULL;
}

static void count_down(AfBuilder *b, AfNode *checkpoint)
{
    AfNode *nobody = af_integer(b->module, AF_REF, 0),
           *counter = af_integer(b->module, AF_PTR, (int64_t)&checks_left);
    AfNode *left = af_op2k(b, AF_SUB, af_emit(b, AF_LOAD, AF_I64, AF_NODES(nobody, counter)), 1);
    af_emit(b, AF_STORE, AF_VOID, AF_NODES(nobody, counter, left));
    af_emit(b, AF_CHECK, AF_VOID,
            AF_NODES(af_op2k(b, AF_NE, left, 0), checkpoint, af_i64(b, AF_SITE_STRESS)));
}

void af_stress(AfModule *m)
{
    if (!af_stress_level())
        return;
    AfBuilder b = af_builder(m);
    AfFlow flow = af_analyse_flow(m->cx, m);
    AF_EACH (g, flow.order) {
        b.graph = g;
        AF_EACH_NODE (n, g) {
            b.before = n;
            b.loc = n->loc;
            if (checkpoint_of(n))
                count_down(&b, checkpoint_of(n));
        }
    }
}
