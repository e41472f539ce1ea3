/* consume.c - a generator expression and its consumer as one loop. What the consumer has gathered so far
 * lies at the bottom of the stack, and its work on an item takes the place of the yield. */
#include "front/decoder.h"

/* From 3.12 on, sum() makes up for the rounding errors of floats. */
static const bool sum_compensates = PY_MINOR_VERSION >= 12;

static void leave_with_one(AfDecoder *d)
{
    op_with(d, AF_OP_APPLY, AF_PY_TUPLE, 1);
    op_with(d, AF_OP_LEAVE, AF_RETURN, 1);
}

/* (best, item) -> best, where that is a tuple of one item, or of none at first. */
static void keep_best(AfDecoder *d, AfPrim is_better)
{
    uint32_t replace = new_label(d), drop = new_label(d);
    op(d, AF_OP_COPY, 2);
    op(d, AF_OP_JUMP_UNLESS, replace);
    op(d, AF_OP_COPY, 1);
    op(d, AF_OP_COPY, 3);
    op(d, AF_OP_SCATTER, 1);
    apply(d, is_better);
    op(d, AF_OP_JUMP_UNLESS, drop);
    place(d, replace);
    op_with(d, AF_OP_APPLY, AF_PY_TUPLE, 1);
    op(d, AF_OP_SWAP, 2);
    place(d, drop);
    op(d, AF_OP_POP, 0);
}

static void stop_at(AfDecoder *d, bool truth)
{
    uint32_t go_on = new_label(d);
    op(d, truth ? AF_OP_JUMP_UNLESS : AF_OP_JUMP_IF, go_on);
    constant(d, truth ? Py_True : Py_False);
    leave_with_one(d);
    place(d, go_on);
}

void af_consume_start(AfDecoder *d)
{
    switch (d->f->consumer) {
    case AF_COLLECT: op_with(d, AF_OP_APPLY, AF_PY_LIST, 0); break;
    case AF_SUM: sum_compensates ? apply(d, AF_PY_SUM_START) : number(d, 0); break;
    case AF_LEAST:
    case AF_GREATEST: op_with(d, AF_OP_APPLY, AF_PY_TUPLE, 0); break;
    default: break;
    }
}

/* Leaves None, which is what a consumer sends to a generator. */
void af_consume_item(AfDecoder *d)
{
    AfConsumer how = d->f->consumer;
    d->f->program->consumer_offset = d->loc.offset;
    if (how == AF_ANY || how == AF_ALL) {
        stop_at(d, how == AF_ANY);
        constant(d, Py_None);
        return;
    }
    op(d, AF_OP_GAP, 0);
    op(d, AF_OP_SWAP_BOTTOM, 0);
    op(d, AF_OP_SWAP, 2);
    if (how == AF_LEAST || how == AF_GREATEST)
        keep_best(d, how == AF_LEAST ? AF_PY_LT : AF_PY_GT);
    else
        apply(d, how == AF_COLLECT ? AF_PY_APPEND : sum_compensates ? AF_PY_SUM_STEP : AF_PY_ADD);
    op(d, AF_OP_SWAP_BOTTOM, 0);
    op(d, AF_OP_POP, 0);
    constant(d, Py_None);
}

void af_consume_end(AfDecoder *d)
{
    AfConsumer how = d->f->consumer;
    op(d, AF_OP_POP, 0);
    if (how == AF_ANY || how == AF_ALL)
        constant(d, how == AF_ALL ? Py_True : Py_False);
    if (how == AF_SUM && sum_compensates)
        apply(d, AF_PY_SUM_END);
    if (how == AF_ANY || how == AF_ALL || how == AF_SUM)
        leave_with_one(d);
    else
        op_with(d, AF_OP_LEAVE, AF_RETURN, 1);
}
