/* nest.h - the parts of maps and views, and a map as a box of points that is about to become loops. */
#ifndef AF_LOOP_NEST_H
#define AF_LOOP_NEST_H

#include "ir/build.h"
#include "runtime.h"

enum { AF_MAP_BODY, AF_MAP_TARGET, AF_MAP_SOURCES };
enum { AF_VIEW_OWNER, AF_VIEW_DATA, AF_VIEW_ITEM_BYTES, AF_VIEW_AXES };
enum { AF_FOLD_VIEW, AF_FOLD_PRIM, AF_FOLD_AXES, AF_FOLD_SITE };

/* The view or the counter behind an operand of a map. */
static inline AfNode *af_view_behind(AfNode *operand)
{
    return operand->prim == AF_STRETCH || operand->prim == AF_FOLD ? operand->in[0] : operand;
}

static inline uint32_t af_view_rank(const AfNode *view)
{
    return (view->nin - AF_VIEW_AXES) / 2;
}

static inline AfNode *af_view_extent(const AfNode *view, uint32_t axis)
{
    return view->in[AF_VIEW_AXES + 2 * axis];
}

/* --- nest.c --- */

/* Whether two owners may have memory in common. */
bool af_may_alias(const AfNode *a, const AfNode *b);

/* About the cycles that a body takes for 16 points, without its loads and stores. */
int64_t af_body_cost(const AfGraph *body);

/* What an operand of a map touches at each point. */
typedef struct {
    AfNode *owner, *data; /* a counter has a number for its data */
    AfType type;
    AfNode *strides[AF_MAX_RANK];
} AfStream;

/* The axes run from the outermost loop to the innermost. There is at least one. */
typedef struct {
    uint32_t rank;
    AfNode *extents[AF_MAX_RANK];
    uint32_t reduced; /* a set of axes */
    uint32_t nstreams;
    AfStream *streams; /* the target, then the sources */
    const AfGraph *body;
    AfPrim combine; /* of a reduction */
    AfNode *site;
} AfNest;

AfNest af_nest_of(AfBuilder *b, const AfNode *map);
AfNest af_copy_nest(AfContext *cx, const AfNest *nest);

/* Moves an axis inwards, to the last place. */
void af_sink_axis(AfNest *nest, uint32_t axis);

/* Merges into the innermost axis those outer ones that continue it in memory, as the code runs. */
void af_coalesce(AfBuilder *b, AfNest *nest);

/* --- lower.c --- */

/* A loop that is being built. `carried` holds its parameters inside it, and its results after it. */
typedef struct {
    AfBuilder outer;
    AfPrim prim;
    AfNodes operands;
    AfNode *index;
    uint32_t n;
    AfNode **carried;
} AfLoop;

AfLoop af_open_loop(AfBuilder *b, AfPrim prim, AfNode *start, AfNode *stop, uint32_t n, AfNode **carried);
void af_close_loop(AfBuilder *b, AfLoop *loop);

/* The tile that one thread is given, and the point in it that the open loops have come to. */
typedef struct {
    const AfNest *nest;
    AfBuilder outer;
    AfNode *number, *starts[AF_MAX_RANK], *stops[AF_MAX_RANK];
    AfNode **addresses; /* by stream */
} AfTile;

AfTile af_open_tile(AfBuilder *b, const AfNest *nest);
AfNode *af_close_tile(AfBuilder *b, AfTile *tile, uint32_t divisible);

/* The same tile, `index` steps further along an axis. */
AfTile af_step(AfBuilder *b, const AfTile *tile, uint32_t axis, AfNode *index);

/* Reads the sources at the tile's point, and computes the map's element from them. */
AfNode *af_element(AfBuilder *b, const AfTile *tile);
void af_store_element(AfBuilder *b, const AfTile *tile, AfNode *value);

/* --- reduce.c --- */

void af_lower_reduction(AfBuilder *b, AfNest *nest);

#endif
