/* tiles.h - the operands of a launch, and what the ways to run its tile have in common. */
#ifndef AF_CODEGEN_TILES_H
#define AF_CODEGEN_TILES_H

#include "codegen/emit.h"

enum { BODY, DIVISIBLE, COST, PARTS, BOX, USES };
enum { VIEW_OWNER, VIEW_DATA, VIEW_ITEM_BYTES, VIEW_AXES };

static inline const AfNode *af_used_view(const AfNode *launch, uint32_t i)
{
    return launch->in[i]->in[0];
}

static inline int64_t af_role_of_use(const AfNode *launch, uint32_t i)
{
    return i < launch->nin ? launch->in[i]->in[1]->integer : 0;
}

/* --- tiles.c --- */

/* A value that goes into the block. */
typedef struct {
    const AfNode *value;
    const AfNode *name; /* under which the tile knows it, or NULL */
    int64_t word;
} AfSlot;

typedef struct {
    AfEmitter *e;
    const AfGraph *tile;
    uint32_t rank;
    AF_VECTOR(AfSlot) slots;
    AF_VECTOR(int64_t) movables; /* the words of their data */
    AfMap shared;                /* the words of nodes */
    int64_t words;               /* of the block. More may be added, which start out unset */
    uint32_t next_param;
    AF_VECTOR(uint64_t) arrays;
    LlValue plan;
} AfLaunch;

AfLaunch af_plan_launch(AfEmitter *e, const AfNode *launch);
LlValue af_fill_block(const AfLaunch *l);

/* Emits the tile to its return. Its number and its bounds must have their values. */
void af_emit_tile_body(const AfLaunch *l, LlValue block);

/* If the runtime may fail, it gives a negative number, and the code leaves for want of memory. */
LlValue af_call_launcher(AfEmitter *e, const char *name, bool may_fail, unsigned n, LlValue *args);

/* How many of a kernel's arrays have to be moved lane by lane. */
int64_t af_count_strided(const AfNode *launch);

/* Hands the tile to the runtime. Like the next, it gives the number of tiles. */
LlValue af_emit_launch(AfEmitter *e, const AfNode *n, uint32_t lanes);

/* --- brief.c --- */

bool af_may_be_brief(const AfEmitter *e, const AfNode *launch);
LlValue af_launch_unless_brief(AfEmitter *e, const AfNode *launch, uint32_t lanes);

#endif
