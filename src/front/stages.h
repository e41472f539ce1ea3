/* stages.h - what the stages of the front end hand to each other. program.c runs them in order.
 *
 * Instructions are those of a small stack machine that is the same for every version of CPython. Depths
 * count from 1 at the top of the stack. Locals are numbered as in CPython's frames: plain ones, then cells,
 * then free variables. */
#ifndef AF_FRONT_STAGES_H
#define AF_FRONT_STAGES_H

#include "front/excerpt.h"

typedef enum {
    AF_OP_NOTHING,
    AF_OP_CONST, /* pushes `object` */
    AF_OP_GAP,   /* pushes the empty slot that CPython keeps beside a callee */
    AF_OP_POP,
    AF_OP_COPY, /* pushes the slot at depth `arg` */
    AF_OP_SWAP, /* exchanges the top with the slot at depth `arg` */
    AF_OP_SWAP_BOTTOM,
    AF_OP_LIFT, /* moves the slot at depth `arg` to the top */

    AF_OP_LOAD,  /* pushes local `arg`, bound or not */
    AF_OP_CHECK, /* raises unless local `arg` is bound */
    AF_OP_STORE,
    AF_OP_CLEAR, /* unbinds local `arg` */
    AF_OP_HIDE,  /* the same, for an inlined comprehension, which later stores the old state back */

    AF_OP_APPLY,     /* replaces `arg` slots by the result of `prim` */
    AF_OP_UPDATE,    /* pops the other operands of `prim`, and applies it to the slot then at depth `arg` */
    AF_OP_SCATTER,   /* replaces a tuple by its `arg` items, the first on top */
    AF_OP_KEYED,     /* replaces `arg` values and a constant tuple of their keys by a dict */
    AF_OP_CALL,      /* takes two slots for the callee and `arg` arguments, the last named by `object` */
    AF_OP_CALL_STAR, /* takes two slots for the callee, an iterable, and a dict or a gap if `arg` is 1 */
    AF_OP_MERGE,     /* pops a mapping into the dict of such a call */
    AF_OP_FOREIGN, /* only in a lenient decoding: what would have been declined, for the reason in `object` */

    /* The rest end a block. Those that jump go to instruction `arg`. */
    AF_OP_JUMP,
    AF_OP_JUMP_IF,
    AF_OP_JUMP_UNLESS,
    AF_OP_FOR,         /* pushes the next item of the iterator on top, or pops that and jumps */
    AF_OP_LEAVE,       /* ends the call with `prim`, which takes `arg` slots */
    AF_OP_WAY_OUT,     /* ends the call of an excerpt by way `arg` */
    AF_OP_UNREACHABLE, /* nothing leads here in sound code */
} AfOp;

static inline bool af_op_jumps(AfOp op)
{
    return op >= AF_OP_JUMP && op <= AF_OP_FOR;
}

static inline bool af_op_writes_local(AfOp op)
{
    return op == AF_OP_STORE || op == AF_OP_CLEAR || op == AF_OP_HIDE;
}

/* Where an exception leads. It finds the bottom of the stack there, then gaps, then itself. */
typedef struct {
    uint32_t target; /* an instruction */
    uint32_t depth, ngaps;
} AfHandler;

typedef struct {
    AfOp op;
    AfPrim prim;
    uint32_t arg;
    PyObject *object;
    AfLoc loc;
    const AfHandler *handler; /* or NULL; the same throughout a block */
    int32_t resume;           /* the offset at which CPython would do the same from here on, or -1 */
    int32_t target;           /* of a jump in the bytecode, as an offset */
} AfInstr;

typedef AF_VECTOR(AfInstr) AfInstrs;

/* A set of locals, as AfFront.set_words words of bits. */
typedef uint64_t *AfLocals;

typedef struct AfBlock {
    AfInstr *first, *end;
    struct AfBlock *next[2]; /* after a test: if it holds, and if not */
    uint32_t nnext;
    struct AfBlock *catcher; /* where an exception leads, or NULL */
    uint32_t nentries; /* the ways into it, of which the start of the call is one, and exceptions another */
    bool is_catcher;
    bool is_loop;                   /* a jump leads back to it */
    AfLocals live;                  /* on entry, those whose values may yet be read */
    AfLocals unbound;               /* on entry, those that may have no value */
    struct AfStart *join, *landing; /* its graphs for jumps and for exceptions, once they are needed */
} AfBlock;

/* A value that CPython pops after an application, or after a graph's `self` if none has run. */
typedef struct {
    AfNode *value, *until;
} AfHold;

/* A place that may read the frame once a module has been imported. It lives as long as the program. */
typedef struct AfSuspect {
    PyObject *module; /* its name */
    AfLoc loc;
    const char *why;
    struct AfSuspect *next;
} AfSuspect;

typedef struct {
    AfContext *cx; /* for all that the program does not keep, and for declining */
    PyCodeObject *code;
    AfProgram *program;
    bool is_consumed; /* the code is that of a generator expression */
    AfConsumer consumer;
    bool is_lenient;        /* any code is decoded, with all its handlers, as only a part will be used */
    const AfStance *stance; /* if that part is a loop */
    uint32_t head;          /* the instruction at which the stance is */
    AfInstrs instrs;
    AF_VECTOR(AfHandler *) handlers;
    AF_VECTOR(AfBlock *) blocks; /* those that can run, in the order of the code */
    uint32_t set_words;
    AF_VECTOR(AfHold) holds;
    AfSuspect *suspects;
} AfFront;

/* Code is declined if its graphs would need more nodes, or one set of locals for each block more words. */
enum { AF_MAX_NODES = 500000, AF_MAX_SET_WORDS = 2000000 };

void af_decode(AfFront *f);             /* code -> instrs */
void af_cut_loop(AfFront *f);           /* instrs -> fewer, and code -> that of an excerpt */
void af_find_blocks(AfFront *f);        /* instrs -> blocks */
void af_analyse_locals(AfFront *f);     /* fills their sets, and finds the checks that cannot fail */
void af_translate(AfFront *f);          /* blocks -> the program's module, and holds */
void af_find_lifetimes(AfFront *f);     /* fills the program's last_use, released and record */
void af_refuse_frame_reads(AfFront *f); /* or fills `suspects` */

static inline bool af_has_local(const uint64_t *set, uint32_t local)
{
    return set[local / 64] >> local % 64 & 1;
}

/* The first member of a set from `local` on, or UINT32_MAX. */
uint32_t af_next_local(const AfFront *f, const uint64_t *set, uint32_t local);
#define AF_EACH_LOCAL(local, f, set) \
    for (uint32_t local = af_next_local(f, set, 0); local != UINT32_MAX; \
         local = af_next_local(f, set, local + 1))

AfLocals af_unite_locals(AfFront *f, const uint64_t *a, const uint64_t *b);

static inline uint32_t af_first_free(const PyCodeObject *code)
{
    return code->co_nlocalsplus - code->co_nfreevars;
}

#endif
