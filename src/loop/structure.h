/* structure.h - emitting a region as loops of the loop IR, for the files that give its iterations an order.
 */
#ifndef AF_LOOP_STRUCTURE_H
#define AF_LOOP_STRUCTURE_H

#include "loop/region.h"

typedef struct AfStructurer AfStructurer;

/* --- structure.c --- */

/* Opens a loop over a level, with lanes if it has them. */
AfLoop af_open_level(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop, AfNodes carried);

/* Says that a level's loop has been opened out of turn. Its place then gets a single iteration. */
void af_set_count(AfStructurer *s, const AfLevel *level, AfNode *count);

/* Emits one iteration. `carried` has the head's parameters, but for the count. Returns whether it goes on. */
AfNode *af_emit_iteration(AfStructurer *s, const AfLevel *level, AfNode *count, AfNode **carried);

/* Emits a loop over a level, in which the elements that it keeps live in registers. */
void af_emit_steps(AfStructurer *s, const AfLevel *level, AfNode *start, AfNode *stop, AfNodes carried);

/* These need an access that is linear, and take the counts by depth. */
AfNode *af_load_at(AfStructurer *s, const AfAccess *a, AfNode *const counts[]);
void af_store_at(AfStructurer *s, const AfAccess *a, AfNode *const counts[], AfNode *value);

/* The value of a cell, as the accesses that name it find and leave it. Taking it empties the cell. */
void af_fill_cell(AfStructurer *s, const AfAccess *cell, AfNode *value);
AfNode *af_take_cell(AfStructurer *s, const AfAccess *cell);

/* --- interchange.c and wavefront.c --- */

/* `share` is the first count and the end for the level that threads share. */
void af_emit_strips(AfStructurer *s, AfRegion *r, AfBuilder *b, AfNode *start, AfNode *stop,
                    AfNode *const share[2]);
void af_emit_wavefront(AfStructurer *s, AfRegion *r, AfBuilder *b, AfNode *row);

#endif
