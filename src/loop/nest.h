/* nest.h - a map as a box of points that is about to become loops. */
#ifndef AF_LOOP_NEST_H
#define AF_LOOP_NEST_H

#include "loop/maps.h"

/* --- nest.c --- */

/* What an operand of a map touches at each point. */
typedef struct {
    AfNode *owner, *data; /* a counter has a number for its data */
    AfType type;
    AfNode *strides[AF_MAX_RANK];
    AfNode *table; /* or NULL */
} AfStream;

/* The axes run from the outermost loop to the innermost. There is at least one. */
typedef struct {
    AfPrim kind; /* of the target */
    uint32_t rank;
    AfNode *extents[AF_MAX_RANK];
    uint32_t ordered; /* the axes of a fold, a scan or a scatter */
    uint32_t nstreams;
    AfStream *streams; /* the target, then the sources */
    const AfGraph *body;
    AfPrim combine;
    AfNode *site;
    bool is_rare; /* so it had better be short than fast */
    bool is_on_grid;
} AfNest;

AfNest af_nest_of(AfBuilder *b, const AfNode *map);
AfNest af_copy_nest(AfContext *cx, const AfNest *nest);
AfNode *af_stream_view(AfBuilder *b, const AfNest *nest, const AfStream *s);

static inline bool af_is_ordered(const AfNest *nest, uint32_t axis)
{
    return nest->ordered >> axis & 1;
}

static inline uint32_t af_every_axis(const AfNest *nest)
{
    return UINT32_MAX >> (32 - nest->rank);
}

/* Moves an axis inwards, to the last place. */
void af_sink_axis(AfNest *nest, uint32_t axis);

/* Combines two elements as the nest does, and watches that. */
AfNode *af_combine_elements(AfBuilder *b, const AfNest *nest, AfNode *x, AfNode *y);

/* --- tiles.c --- */

/* The box that one thread is given, and the point in it that the open loops have come to. */
typedef struct {
    AfNest *nest; /* as the tile sees it: the extents are its own */
    AfNode *number;
    AfNode **addresses; /* by stream */
    AfBuilder outer;
    AfNodes operands;
} AfTile;

/* `parts` is as in the runtime, or NULL. */
AfTile af_open_tile(AfBuilder *b, const AfNest *nest, uint32_t divisible, AfNode *parts);

/* With AF_I64 for a type, the tiles run at once, and this gives their number. */
AfNode *af_close_tile(AfBuilder *b, AfTile *tile, AfType type);

/* Merges into an axis those outer ones of its kind that continue it in memory, as the code runs. */
void af_coalesce(AfBuilder *b, const AfTile *tile, uint32_t inner);

/* The same tile, `index` steps further along an axis. */
AfTile af_step(AfBuilder *b, const AfTile *tile, uint32_t axis, AfNode *index);

/* Calls `visit` inside loops over the axes from `first` to `end`. The last of all is a vector loop. */
typedef void AfVisit(AfBuilder *b, const AfTile *tile, void *data);
void af_each_point(AfBuilder *b, const AfTile *tile, uint32_t first, uint32_t end, AfVisit *visit,
                   void *data);

/* Reads the sources at the tile's point, and computes the map's results from them. */
AfNode **af_elements(AfBuilder *b, const AfTile *tile);
AfNode *af_load_element(AfBuilder *b, const AfTile *tile); /* of the target */
void af_store_element(AfBuilder *b, const AfTile *tile, AfNode *value);
/* A kernel with much to compute has time to ask for what it will need. */
void af_prefetch_if_busy(AfBuilder *b, const AfTile *point);
AfVisit af_fill_element; /* stores the first result */

/* --- grid.c --- */

/* Returns NULL if a nest can run on a GPU, and else what it has that cannot. */
const char *af_reason_to_stay(const AfNest *nest);

/* Drops from a tile and its loops what a GPU has no use for: it gives no warnings, and needs no prefetches.
 */
void af_strip_for_grid(const AfGraph *tile);

/* --- unroll.c and lower.c --- */

void af_unroll_fold(AfBuilder *b, AfNode *map);   /* makes it a plain map, if it is short */
bool af_lower_inline(AfBuilder *b, AfNest *nest); /* emits a plain one without a kernel, if it is small */

/* --- search.c --- */

/* If a reduction of all axes can stop early, returns the word through which its tiles tell each other. */
AfNode *af_prepare_search(AfBuilder *b, const AfNest *nest);
AfNode *af_search_tile(AfBuilder *b, const AfTile *tile, AfNode *finder); /* gives the tile's result */

/* --- reduce.c and ordered.c --- */

void af_lower_fold(AfBuilder *b, AfNest *nest);
void af_lower_scan(AfBuilder *b, AfNest *nest);
void af_lower_scatter(AfBuilder *b, AfNest *nest);
void af_lower_packed(AfBuilder *b, AfNest *nest);

#endif
