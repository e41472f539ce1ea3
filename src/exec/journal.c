/* journal.c - reads off a module what the passes have made of each line.
 * The passes know nothing of this. It relies only on their keeping the location of each node that they copy.
 */
#include "exec/journal.h"
#include "loop/maps.h"

static AfLine *line_at(AfPlan *plan, AfLoc loc)
{
    AfJournal *journal = plan->journal;
    uint64_t key = (uintptr_t)loc.code ^ (uint64_t)loc.line << 44;
    AfLine *line = af_map_get(&journal->line_at, key);
    if (!line) {
        line = AF_NEW(&plan->cx, AfLine, 1);
        line->loc = loc;
        af_map_add(&plan->cx, &journal->line_at, key, line);
        AF_PUSH(&plan->cx, journal->lines, line);
    }
    return line;
}

static AfLine *line_of(AfPlan *plan, const AfNode *n)
{
    return line_at(plan, n->loc);
}

static void note_operation(AfPlan *plan, const AfNode *n)
{
    if (n->prim == AF_MAP)
        line_of(plan, n)->maps++;
    if (n->prim != AF_PYTHON_OP && n->prim != AF_LEAVE)
        return;
    const AfSite *site = &plan->sites.at[n->in[n->nin - 1]->integer];
    if (n->prim == AF_PYTHON_OP)
        AF_PUSH(&plan->cx, plan->journal->calls, site);
    else if (site->kind != AF_EXIT_RETURN)
        AF_PUSH(&plan->cx, plan->journal->leaves, site);
}

static void open_journal(AfPlan *plan, const AfModule *m)
{
    plan->journal = AF_NEW(&plan->cx, AfJournal, 1);
    plan->journal->exits = AF_NEW(&plan->cx, uint64_t, plan->sites.n);
    AF_EACH (g, m->graphs)
        AF_EACH_NODE (n, g)
            note_operation(plan, n);
}

/* A line is fused if it has lost a map, or shares one with another line. */
static void note_fusion(AfPlan *plan, const AfModule *m)
{
    if (!plan->journal->lines.n)
        return;
    AfFlow flow = af_analyse_flow(m->cx, m);
    AF_EACH (g, flow.order) {
        AF_EACH_NODE (map, g) {
            if (map->prim != AF_MAP)
                continue;
            AfLine *home = line_of(plan, map);
            home->maps--;
            AF_EACH_NODE (n, af_map_body(map))
                if (line_of(plan, n) != home)
                    home->is_fused = line_of(plan, n)->is_fused = true;
        }
    }
    AF_EACH (line, plan->journal->lines)
        line->is_fused |= line->maps > 0;
}

static bool may_use_threads(const AfNode *tiles)
{
    enum { DIVISIBLE = 1, PARTS = 3 };
    return !af_equals(tiles->in[DIVISIBLE], 0) || !af_equals(tiles->in[PARTS], 0);
}

static void note_grid(AfPlan *plan, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        line_of(plan, n)->is_on_gpu = true;
        if (n->nin && af_body(n, 0))
            note_grid(plan, af_body(n, 0));
    }
}

static void note_nests_in(AfPlan *plan, const AfGraph *g, bool is_vectorised, bool is_parallel)
{
    AF_EACH_NODE (n, g) {
        if (is_vectorised || is_parallel || n->prim == AF_ALLOCATE || n->prim == AF_INNER_LOOP) {
            AfLine *line = line_of(plan, n);
            line->is_vectorised |= is_vectorised;
            line->is_parallel |= is_parallel;
            line->allocates |= n->prim == AF_ALLOCATE;
            line->calls_numpy |= n->prim == AF_INNER_LOOP;
        }
        if (n->prim == AF_GRID)
            note_grid(plan, af_body(n, 0));
        else if (n->nin && af_body(n, 0))
            note_nests_in(plan, af_body(n, 0), is_vectorised || n->prim == AF_VECTOR,
                          is_parallel || (n->prim == AF_ATTEMPT && !af_equals(n->in[1], 0)) ||
                              (n->prim == AF_TILES && may_use_threads(n)));
    }
}

static void note_nests(AfPlan *plan, const AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    AF_EACH (g, flow.order)
        note_nests_in(plan, g, false, false);
    AF_EACH (remark, m->remarks)
        line_at(plan, remark.loc)->remark = af_format(&plan->cx, "%s", remark.text);
}

void af_note_stage(AfPlan *plan, const AfModule *m, AfStage stage)
{
    (stage == AF_INFERRED ? open_journal : stage == AF_OPTIMISED ? note_fusion : note_nests)(plan, m);
}
