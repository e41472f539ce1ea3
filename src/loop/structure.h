/* structure.h - the state of emitting a region as loops of the loop IR. */
#ifndef AF_LOOP_STRUCTURE_H
#define AF_LOOP_STRUCTURE_H

#include "loop/region.h"

enum { LANE_BITS = 49, TILE_BITS = 55 }; /* of a share, so that 64 of them can be added */

/* The kinds of variable. A cell stands for an element of an array, and an opened count is that of a loop
 * which has been opened out of turn. The last is one for each depth: what a node was when that loop was left.
 */
typedef enum { VALUE, REACHED, ARGUMENT, CELL, OPENED, LEFT_WITH, BANKS = LEFT_WITH + AF_MOST_LEVELS } Bank;

typedef struct {
    Bank bank;
    const AfNode *of; /* a graph's constant, a parameter, or a node that is read after its loop */
    AfNode *old;
} Change;

typedef struct {
    AfRegion *r;
    AfBuilder *b;
    AfMap banks[BANKS];
    AfMap lifted; /* by node: the level that it has been taken out of */
    AF_VECTOR(Change) changes;
    const AfNode *lane; /* the index of the latest vector loop */
    AfNodes stores;
    AfNode *may_fail;     /* fixed */
    AfNode *const *share; /* the tile's bounds for the level that threads share */
    bool is_in_lanes;
    bool warns; /* an iteration gives its warnings at once, so the kernel must have none */
} AfStructurer;

static inline AfNode *get(const AfStructurer *s, Bank bank, const AfNode *of)
{
    return af_map_get(&s->banks[bank], of->id);
}

static inline void put(AfStructurer *s, Bank bank, const AfNode *of, AfNode *value)
{
    af_map_add(s->r->module->cx, &s->banks[bank], of->id, value);
}

/* Reads a variable for the last time. */
static inline AfNode *take(AfStructurer *s, Bank bank, const AfNode *of)
{
    AfNode *value = get(s, bank, of);
    put(s, bank, of, NULL);
    return value;
}

/* --- structure.c --- */

/* Emits one iteration. `carried` has the head's parameters, but for the count. Returns whether it goes on. */
AfNode *af_emit_iteration(AfStructurer *s, const AfLevel *level, AfNode *count, AfNode **carried);

/* Closes a loop, which also carries the variables that have changed in it. One that is only an `if` has a
 * condition, and a value from outside need not go through it. */
void af_close_scope(AfStructurer *s, AfLoop *loop, uint32_t since, AfNode *condition);

void af_give_up_unless(AfStructurer *s, AfNode *condition);

/* An offset that shows code generation how far apart the lanes lie. */
AfNode *af_offset_in_lanes(const AfStructurer *s, AfNode *pointer, AfNode *index, AfNode *stride);

/* --- counted.c --- */

/* Emits all of a level's loop, and replaces the values that it carries by its results. */
void af_emit_counted(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop, AfNodes carried);

/* The same for a plain run of iterations, with no schedule. */
void af_emit_steps(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop, AfNodes carried);

/* Opens a loop over a level, with lanes if it has them. */
AfLoop af_open_level(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop, AfNodes carried);

/* These need an access that is linear, and take the counts by depth. */
AfNode *af_load_at(AfStructurer *s, const AfAccess *a, AfNode *const counts[]);
void af_store_at(AfStructurer *s, const AfAccess *a, AfNode *const counts[], AfNode *value);

/* --- interchange.c and wavefront.c --- */

void af_emit_strips(AfStructurer *s, AfNode *start, AfNode *stop); /* of the level that has sunk */
void af_emit_wavefront(AfStructurer *s);                           /* in place of the inner loop */

#endif
