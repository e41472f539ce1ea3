/* locals.c - which locals may be unbound, and which are live, where each block starts.
 * Both analyses sweep the blocks until nothing changes, which takes one sweep for each level of loops. */
#include "front/stages.h"

static void put(AfLocals set, uint32_t local, bool is_member)
{
    uint64_t bit = (uint64_t)1 << local % 64;
    set[local / 64] = is_member ? set[local / 64] | bit : set[local / 64] & ~bit;
}

static AfLocals new_set(AfFront *f)
{
    return AF_NEW(f->cx, uint64_t, f->set_words);
}

/* Returns whether `set` grew. */
static bool add_all(const AfFront *f, AfLocals set, const uint64_t *more)
{
    uint64_t added = 0;
    for (uint32_t i = 0; i < f->set_words; i++) {
        added |= more[i] & ~set[i];
        set[i] |= more[i];
    }
    return added;
}

AfLocals af_unite_locals(AfFront *f, const uint64_t *a, const uint64_t *b)
{
    AfLocals set = new_set(f);
    add_all(f, set, a);
    add_all(f, set, b);
    return set;
}

uint32_t af_next_local(const AfFront *f, const uint64_t *set, uint32_t local)
{
    for (; local / 64 < f->set_words; local = (local | 63) + 1) {
        uint64_t rest = set[local / 64] >> local % 64;
        if (rest)
            return local + __builtin_ctzll(rest);
    }
    return UINT32_MAX;
}

/* Free variables are left out of the sets: their cells come from the function, and are never replaced. */
static bool reads_local(const AfFront *f, const AfInstr *instr)
{
    return (instr->op == AF_OP_LOAD || instr->op == AF_OP_CHECK) && instr->arg < af_first_free(f->code);
}

static void step_unbound(AfLocals unbound, const AfInstr *instr)
{
    if (instr->op == AF_OP_CHECK || af_op_writes_local(instr->op))
        put(unbound, instr->arg, instr->op == AF_OP_CLEAR || instr->op == AF_OP_HIDE);
}

static void find_unbound(AfFront *f)
{
    /* Any local of a running frame may be unbound. */
    for (uint32_t local = f->stance ? 0 : af_count_params(f->code); local < af_first_free(f->code); local++)
        put(f->blocks.at[0]->unbound, local, true);
    AfLocals unbound = new_set(f);
    for (bool changed = true; changed;) {
        changed = false;
        AF_EACH (block, f->blocks) {
            memcpy(unbound, block->unbound, f->set_words * sizeof *unbound);
            for (const AfInstr *instr = block->first; instr < block->end; instr++) {
                if (block->catcher)
                    changed |= add_all(f, block->catcher->unbound, unbound);
                step_unbound(unbound, instr);
            }
            for (uint32_t i = 0; i < block->nnext; i++)
                changed |= add_all(f, block->next[i]->unbound, unbound);
        }
    }
}

/* The store that ends a comprehension may unbind the local that it hid, so such locals keep their checks. */
static void drop_needless_checks(AfFront *f)
{
    AfLocals hidden = new_set(f), unbound = new_set(f);
    AF_EACH (instr, f->instrs)
        if (instr.op == AF_OP_HIDE)
            put(hidden, instr.arg, true);
    AF_EACH (block, f->blocks) {
        memcpy(unbound, block->unbound, f->set_words * sizeof *unbound);
        for (AfInstr *instr = block->first; instr < block->end; instr++) {
            if (instr->op == AF_OP_CHECK && !af_has_local(unbound, instr->arg) &&
                !af_has_local(hidden, instr->arg))
                instr->op = AF_OP_NOTHING;
            step_unbound(unbound, instr);
        }
    }
}

static void find_live(AfFront *f)
{
    AfLocals live = new_set(f);
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t b = f->blocks.n; b--;) {
            AfBlock *block = f->blocks.at[b];
            memset(live, 0, f->set_words * sizeof *live);
            for (uint32_t i = 0; i < block->nnext; i++)
                add_all(f, live, block->next[i]->live);
            for (const AfInstr *instr = block->end; instr != block->first;) {
                instr--;
                if (reads_local(f, instr) || af_op_writes_local(instr->op))
                    put(live, instr->arg, reads_local(f, instr));
            }
            if (block->catcher)
                add_all(f, live, block->catcher->live);
            changed |= add_all(f, block->live, live);
        }
    }
}

void af_analyse_locals(AfFront *f)
{
    AF_EACH (instr, f->instrs)
        if (af_op_writes_local(instr.op) && instr.arg >= af_first_free(f->code))
            af_fail(f->cx, instr.loc, "a comprehension that hides a free variable");
    f->set_words = (f->code->co_nlocalsplus + 63) / 64;
    if ((uint64_t)f->set_words * f->blocks.n > AF_MAX_SET_WORDS)
        af_fail(f->cx, af_start_of(f->code), "a function with too many variables for its length");
    AF_EACH (block, f->blocks) {
        block->live = new_set(f);
        block->unbound = new_set(f);
    }
    find_unbound(f);
    drop_needless_checks(f);
    find_live(f);
}
