/* pipeline.c - the passes from inference to code generation, in their order. Each is followed by dce. */
#include "ir/text.h"
#include "loop/loop.h"
#include "opt/opt.h"

static void run(AfModule *m, const char *name, void (*pass)(AfModule *m))
{
    pass(m);
    af_dce(m);
    af_stage_done(m->cx, m, name);
}

void af_optimise(AfModule *m)
{
    run(m, "simplify", af_simplify);
    run(m, "expand", af_expand);
    run(m, "peel", af_peel);
    run(m, "scalarise", af_scalarise);
    run(m, "reloads", af_drop_reloads);
    run(m, "extremes", af_select_extremes);
    run(m, "parallelise", af_parallelise);
    run(m, "whiles", af_count_whiles);
    run(m, "hoist", af_hoist);
    run(m, "carry", af_carry);
    run(m, "repeats", af_drop_repeats);
    run(m, "unmask", af_unmask);
    run(m, "unroll", af_unroll);
    run(m, "fuse", af_fuse);
    run(m, "reuse", af_reuse);
    run(m, "contract", af_contract_products);
    run(m, "share", af_simplify);
    run(m, "stress", af_stress);
    run(m, "ownership", af_count_references);
}

void af_make_nests(AfModule *m)
{
    run(m, "lower", af_lower);
    run(m, "wait", af_insert_waits);
}
