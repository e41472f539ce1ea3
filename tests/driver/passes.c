/* passes.c - the passes that a file of IR may name in its line `# passes:`. */
#include "driver.h"
#include "loop/loop.h"
#include "opt/opt.h"

/* These two make mistakes that text cannot spell, for the tests of the verifier. */
static void lose_first_node(AfModule *m)
{
    af_unlink(m->graphs.at[0]->first);
}

static void break_list(AfModule *m)
{
    m->graphs.at[0]->last->prev = NULL;
}

static const struct {
    const char *name;
    void (*run)(AfModule *m);
} passes[] = {
    {"lose_first_node", lose_first_node},
    {"break_list", break_list},
    {"carry", af_carry},
    {"dce", af_dce},
    {"fuse", af_fuse},
    {"hoist", af_hoist},
    {"ownership", af_count_references},
    {"parallelise", af_parallelise},
    {"peel", af_peel},
    {"reloads", af_drop_reloads},
    {"scalarise", af_scalarise},
    {"simplify", af_simplify},
};

void af_run_named_pass(AfModule *m, const char *name)
{
    for (size_t i = 0; i < AF_COUNT(passes); i++) {
        if (!strcmp(passes[i].name, name)) {
            passes[i].run(m);
            return;
        }
    }
    af_fail(m->cx, AF_NOWHERE, "unknown pass %s", name);
}
