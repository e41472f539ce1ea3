/* watches.h - what loops ask about their watches. */
#ifndef AF_CODEGEN_WATCHES_H
#define AF_CODEGEN_WATCHES_H

#include "codegen/emit.h"

/* Whether a loop body only adds to its totals, and any error in it leaves one of them a NaN or an infinity.
 */
bool af_totals_show_errors(AfEmitter *e, const AfGraph *body);

/* If a condition is that a bound is at most the index, how many lanes come before those that meet it. */
LlValue af_lanes_before(AfEmitter *e, const AfNode *condition);

#endif
