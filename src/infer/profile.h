/* profile.h - what a jitted function has seen at run time, for its next compilation. */
#ifndef AF_INFER_PROFILE_H
#define AF_INFER_PROFILE_H

#include "infer/pytype.h"

enum { AF_MOST_SEEN = 4, AF_MOST_NODES = 4000000 };

#define AF_TOO_LARGE "a function that is too large once its calls are inlined"

/* Which object of an application is meant. The parts of its result that were guarded count up from here. */
enum { AF_SEEN_OPERAND = -2, AF_SEEN_RESULT, AF_SEEN_PARTS, AF_SEEN_OWN_USE = 1000 };

typedef struct {
    const AfPyType *types[AF_MOST_SEEN];
    uint32_t n;
    bool is_mixed; /* there were more types than that, or guards have kept failing */
    uint32_t misses;
    PyTypeObject *last; /* whose objects all have one type, which is there */
} AfSeen;

/* It refers to classes and code, but never to the objects that it was shown. */
typedef struct {
    AfContext cx;
    AfPyTypes types;
    AfMap seen, wrong, changing;
    bool is_warm; /* the interpreter has run a whole call */

    uint32_t most_nodes; /* that the next compilation may make, or else fail with AF_TOO_LARGE */
    bool outgrows_stack; /* a recursion that fills the C stack moves to the heap, where CPython has its own */
} AfProfile;

bool af_init_profile(AfProfile *profile);
void af_clear_profile(AfProfile *profile);

/* None of these fail: without memory, nothing is recorded. `object` may be NULL for a miss. */
void af_observe(AfProfile *profile, const AfNode *n, int part, PyObject *object, bool is_miss);
void af_note_wrong_guess(AfProfile *profile, const AfNode *n);
void af_note_change(AfProfile *profile, uint64_t binding_key);
bool af_expect_anything(AfProfile *profile, const AfNode *n, int part); /* returns whether that is news */

const AfSeen *af_seen(const AfProfile *profile, const AfNode *n, int part); /* or NULL */

#endif
