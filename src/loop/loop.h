/* loop.h - from array statements to loop nests. */
#ifndef AF_LOOP_LOOP_H
#define AF_LOOP_LOOP_H

#include "ir/graph.h"

/* Both need a module without dead nodes, and leave some. */
void af_fuse(AfModule *m);
void af_drop_repeats(AfModule *m);
void af_expand(AfModule *m);
void af_drop_reloads(AfModule *m);
void af_parallelise(AfModule *m);
void af_carry(AfModule *m);
void af_unmask(AfModule *m);
void af_unroll(AfModule *m);
void af_reuse(AfModule *m);
void af_lower(AfModule *m);
void af_insert_waits(AfModule *m);

/* --- pipeline.c: together, these take a module from inference to code generation --- */

void af_optimise(AfModule *m);
void af_make_nests(AfModule *m);

#endif
