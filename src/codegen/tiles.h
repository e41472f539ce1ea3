/* tiles.h - the operands of a launch, and the two ways to run its tile. */
#ifndef AF_CODEGEN_TILES_H
#define AF_CODEGEN_TILES_H

#include "codegen/emit.h"

enum { BODY, DIVISIBLE, COST, PARTS, BOX, USES };
enum { VIEW_DATA = 1, VIEW_ITEM_BYTES, VIEW_AXES };

static inline const AfNode *af_used_view(const AfNode *launch, uint32_t i)
{
    return launch->in[i]->in[0];
}

static inline int64_t af_role_of_use(const AfNode *launch, uint32_t i)
{
    return i < launch->nin ? launch->in[i]->in[1]->integer : 0;
}

/* --- tiles.c --- */

/* How many of a kernel's arrays have to be moved lane by lane. */
int64_t af_count_strided(const AfNode *launch);

/* Hands the tile to the runtime. Like the next, it gives the number of tiles. */
LlValue af_emit_launch(AfEmitter *e, const AfNode *launch, uint32_t lanes);

/* --- brief.c --- */

bool af_may_be_brief(const AfEmitter *e, const AfNode *launch);
LlValue af_launch_unless_brief(AfEmitter *e, const AfNode *launch, uint32_t lanes);

#endif
