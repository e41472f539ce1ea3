/* prims.h - the primitive table: what every layer knows about a primitive. */
#ifndef AF_IR_PRIMS_H
#define AF_IR_PRIMS_H

typedef enum {
    AF_JUMP,   /* @graph(args...) */
    AF_SWITCH, /* switch(condition, @then, @else)(args...) */
    AF_RETURN, /* return values... */
#define PRIM(id, ...) AF_##id,
#include "ir/python.def"

#include "ir/machine.def"
#include "ir/object.def"
#undef PRIM
    AF_NPRIMS
} AfPrim;

typedef enum {
    AF_PURE,   /* may be shared, moved or dropped */
    AF_READS,  /* may be dropped, but stays in its place */
    AF_CHECKS, /* may leave native code; one that has passed would pass again */
    AF_PROBES, /* reads, and may leave */
    AF_WRITES,
    AF_PYTHON,  /* may do whatever Python code can */
    AF_EXCEPTS, /* the same, and changes which exception the thread is handling */
    AF_TAIL,    /* ends its graph */
} AfEffect;

/* Encodes an open number of operands as a negative one. It is its own inverse. */
#define AF_AT_LEAST(n) (-1 - (n))

typedef struct {
    const char *name;
    int operands;
    AfEffect effect;
} AfPrimInfo;

extern const AfPrimInfo af_prims[AF_NPRIMS];

#endif
