/* decoder.h - the state of decoding, and the words in which decode.c, opcodes.c and consume.c emit. */
#ifndef AF_FRONT_DECODER_H
#define AF_FRONT_DECODER_H

#include "front/stages.h"

typedef struct {
    uint8_t opcode, arg;
} AfUnit;

/* Until all is decoded, jumps and handlers name labels. Each code unit is one, and more can be made. */
typedef struct {
    AfFront *f;
    const AfUnit *units;
    uint32_t nunits;
    AF_VECTOR(uint32_t) labels; /* the instruction at each */

    AfLoc loc;
    const AfHandler *handler;
    uint32_t after;     /* the code unit behind this instruction and its caches, from which jumps count */
    int32_t resume;     /* for the next instruction to be emitted */
    uint32_t prefix;    /* the high bytes of the next argument */
    PyObject *keywords; /* the names for the next call */
    bool has_begun;     /* the cells have been made */
    bool self_is_cell;
} AfDecoder;

/* opcodes.c: emits the instruction at a code unit, and sets `after`. */
void af_decode_unit(AfDecoder *d, uint32_t unit);

/* opcodes.c: whether the handler at a code unit is that of an inlined comprehension. */
bool af_only_restores(const AfDecoder *d, uint32_t unit);

/* consume.c: what stands for the start, the yield and the return of a generator expression. */
void af_consume_start(AfDecoder *d);
void af_consume_item(AfDecoder *d);
void af_consume_end(AfDecoder *d);

static inline _Noreturn void decline(AfDecoder *d, const char *what)
{
    af_fail(d->f->cx, d->loc, "%s", what);
}

static inline void emit(AfDecoder *d, AfInstr instr)
{
    instr.loc = d->loc;
    instr.handler = d->handler;
    instr.resume = d->resume;
    d->resume = -1;
    AF_PUSH(d->f->cx, d->f->instrs, instr);
}

static inline void op(AfDecoder *d, AfOp kind, uint32_t arg)
{
    emit(d, (AfInstr){.op = kind, .arg = arg});
}

static inline void op_with(AfDecoder *d, AfOp kind, AfPrim prim, uint32_t arg)
{
    emit(d, (AfInstr){.op = kind, .prim = prim, .arg = arg});
}

static inline void constant(AfDecoder *d, PyObject *object)
{
    emit(d, (AfInstr){.op = AF_OP_CONST, .object = object});
}

static inline void number(AfDecoder *d, long n)
{
    constant(d, af_own(d->f->cx, PyLong_FromLong(n)));
}

static inline void apply(AfDecoder *d, AfPrim prim)
{
    op_with(d, AF_OP_APPLY, prim, af_prims[prim].operands);
}

static inline uint32_t new_label(AfDecoder *d)
{
    AF_PUSH(d->f->cx, d->labels, 0);
    return d->labels.n - 1;
}

static inline void place(AfDecoder *d, uint32_t label)
{
    d->labels.at[label] = d->f->instrs.n;
}

#endif
