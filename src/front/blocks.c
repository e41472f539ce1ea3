/* blocks.c - cuts the instructions into basic blocks, links them, and keeps those that can run. */
#include "front/stages.h"

/* Returns, by instruction, the block that starts there, or NULL. */
static AfBlock **cut(AfFront *f)
{
    AfBlock **starting = AF_NEW(f->cx, AfBlock *, f->instrs.n + 1);
    bool *is_target = AF_NEW(f->cx, bool, f->instrs.n);
    AF_EACH (instr, f->instrs)
        if (af_op_jumps(instr.op))
            is_target[instr.arg] = true;
    AF_EACH (handler, f->handlers)
        is_target[handler->target] = true;

    AfBlock *block = NULL;
    for (uint32_t i = 0; i < f->instrs.n; i++) {
        AfInstr *instr = &f->instrs.at[i];
        if (!block || is_target[i] || instr[-1].op >= AF_OP_JUMP || instr[-1].handler != instr->handler) {
            starting[i] = block = AF_NEW(f->cx, AfBlock, 1);
            block->first = instr;
        }
        block->end = instr + 1;
    }
    return starting;
}

static void link_block(AfFront *f, AfBlock *block, AfBlock *const starting[])
{
    const AfInstr *last = block->end - 1;
    AfBlock *below = starting[block->end - f->instrs.at];
    block->catcher = last->handler ? starting[last->handler->target] : NULL;
    switch (last->op) {
    case AF_OP_UNREACHABLE: af_fail(f->cx, last->loc, "malformed bytecode");
    case AF_OP_LEAVE:
    case AF_OP_WAY_OUT: break;
    case AF_OP_JUMP: block->next[block->nnext++] = starting[last->arg]; break;
    case AF_OP_JUMP_IF:
        block->next[block->nnext++] = starting[last->arg];
        block->next[block->nnext++] = below;
        break;
    case AF_OP_JUMP_UNLESS:
    case AF_OP_FOR:
        block->next[block->nnext++] = below;
        block->next[block->nnext++] = starting[last->arg];
        break;
    default: block->next[block->nnext++] = below;
    }
}

void af_find_blocks(AfFront *f)
{
    AfBlock **starting = cut(f);
    AF_VECTOR(AfBlock *) reached = {0};
    starting[0]->nentries = 1;
    AF_PUSH(f->cx, reached, starting[0]);
    AF_EACH (block, reached) {
        link_block(f, block, starting);
        for (uint32_t i = 0; i < block->nnext; i++) {
            AfBlock *next = block->next[i];
            next->is_loop |= next->first <= block->first;
            if (!next->nentries++)
                AF_PUSH(f->cx, reached, next);
        }
        if (block->catcher && !block->catcher->is_catcher) {
            block->catcher->is_catcher = true;
            if (!block->catcher->nentries++)
                AF_PUSH(f->cx, reached, block->catcher);
        }
    }
    for (uint32_t i = 0; i < f->instrs.n; i++)
        if (starting[i] && starting[i]->nentries)
            AF_PUSH(f->cx, f->blocks, starting[i]);
}
