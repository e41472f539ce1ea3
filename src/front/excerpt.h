/* excerpt.h - one loop of any code object, as a function that a running frame can hand its work to.
 *
 * The function's parameters are the frame's locals and then its stack. It returns as soon as anything leaves
 * the loop, an exception included, with a tuple: the number of a way out, and the values that CPython needs
 * in order to go on from there. */
#ifndef AF_FRONT_EXCERPT_H
#define AF_FRONT_EXCERPT_H

#include "front/front.h"

typedef enum {
    AF_WAY_JUMP,
    AF_WAY_CATCH, /* the last slot is an exception, and the gaps just below it are for the culprit's index */
    AF_WAY_RAISE, /* the only slot is an exception that nothing in the frame catches */
} AfWayKind;

/* A way back into the frame. Its values are the slots of the stack, gaps aside, and then some locals. */
typedef struct {
    AfWayKind kind;
    int32_t offset;
    const AfGraph *head; /* if set, no return takes this way: the values are this graph's parameters */
    uint32_t ngaps;      /* below an exception */
    AF_VECTOR(bool) is_gap;
    AF_VECTOR(uint32_t) locals;
} AfWayOut;

typedef struct AfExcerpt {
    AfLoc loc;
    uint32_t nlocals;
    uint32_t depth, base;    /* of the stack at the head, and of the part that the loop never pops */
    const bool *is_gap;      /* by slot: the loop needs nothing of it */
    const bool *is_assigned; /* by local */
    AF_VECTOR(AfWayOut *) ways;
} AfExcerpt;

/* Where a frame stands. */
typedef struct {
    PyCodeObject *code;
    int32_t offset;
    uint32_t depth;
    const bool *is_container; /* by slot: it may be what a comprehension is filling */
    bool is_top_level;
} AfStance;

/* Returns a new code object, of which af_program gives the excerpt, or the reason why there is none. CPython
 * must never run it, and the stance's code must outlive it. NULL if there is no memory. */
PyCodeObject *af_excerpt_loop(const AfStance *stance);

/* A new list of the offsets that jumps lead back to, in order. NULL, with no exception, if that fails. */
PyObject *af_find_heads(PyCodeObject *code);

#endif
