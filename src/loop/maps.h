/* maps.h - the parts of maps and of views, and what a map touches. */
#ifndef AF_LOOP_MAPS_H
#define AF_LOOP_MAPS_H

#include "ir/build.h"
#include "ir/flow.h"
#include "runtime.h"

enum { AF_MAP_BODY, AF_MAP_TARGET, AF_MAP_SOURCES };
enum { AF_VIEW_OWNER, AF_VIEW_DATA, AF_VIEW_ITEM_BYTES, AF_VIEW_AXES };
enum { AF_FOLD_VIEW, AF_FOLD_PRIM, AF_FOLD_AXES, AF_FOLD_SITE };

/* The view or the counter behind an operand of a map. */
static inline AfNode *af_view_behind(AfNode *operand)
{
    return operand->prim == AF_VIEW || operand->prim == AF_COUNTER ? operand : operand->in[0];
}

/* The table of an operand, or NULL. */
static inline AfNode *af_table_of(const AfNode *operand)
{
    return operand->prim == AF_ADDRESSES || operand->prim >= AF_SCATTER ? operand->in[operand->nin - 1]
                                                                        : NULL;
}

static inline AfNode *af_owner_behind(AfNode *operand)
{
    return af_view_behind(operand)->in[AF_VIEW_OWNER];
}

static inline AfGraph *af_map_body(const AfNode *map)
{
    return map->in[AF_MAP_BODY]->callee;
}

/* A view or a counter, taken apart. */
typedef struct {
    AfPrim prim;
    AfNode *owner, *data, *item_bytes;
    uint32_t rank;
    AfNode *extents[AF_MAX_RANK], *strides[AF_MAX_RANK];
} AfView;

AfView af_read_view(AfNode *operand);
AfNode *af_emit_view(AfBuilder *b, const AfView *view);

/* The view behind an operand with the axes of a map's space, and a stride of 0 where it is broadcast. */
AfView af_spread_view(AfBuilder *b, AfNode *operand, const AfView *space);

/* The same kind of operand with another view behind it. */
AfNode *af_with_view(AfBuilder *b, const AfNode *operand, const AfView *view);

/* Moves the address in a view, or the number in a counter. */
AfNode *af_advance_data(AfBuilder *b, AfNode *data, AfNode *index, AfNode *stride);

/* Whether a view is all of a new buffer, and whether a map fills one that was made in its graph. */
bool af_is_whole(const AfView *view);
bool af_fills_buffer(const AfNode *map);

/* Whether a node has an owner among its operands or in their bundles, and whether it does anything with it.
 */
bool af_mentions(const AfNode *n, const AfNode *owner);
bool af_uses_buffer(const AfNode *n, const AfNode *owner);

/* By owner: whether another graph than its own uses it. */
bool *af_find_escapes(const AfModule *m, const AfFlow *flow);

/* Whether two owners may have memory in common. */
bool af_may_alias(const AfNode *a, const AfNode *b);
bool af_map_reads(const AfNode *map, const AfNode *owner);

/* About the cycles that a body takes for 16 points, without its loads and stores. */
int64_t af_body_cost(const AfGraph *body);

/* What may come of leaving out some of a body's points. */
typedef enum {
    AF_NO_NOTES,
    AF_OVERFLOWS, /* of sums and products */
    AF_DOMAIN_ERRORS,
    AF_FAULTS,
} AfNotes;

AfNotes af_notes_in(const AfGraph *body);

/* Whether a map would read other values, or report its errors too late, if it came after a node; and whether
 * none does that up to a later one in its graph. */
bool af_stands_in_the_way(const AfNode *n, const AfNode *map);
bool af_can_move(const AfNode *map, const AfNode *to);

/* Has all uses of one node use another. */
void af_rename(const AfFlow *flow, const AfNode *old, AfNode *new);

AfNode *af_identity(AfBuilder *b, AfPrim prim, AfType type); /* of a reduction */

/* A map that is being built, whose sources are shared if they are the same. */
typedef struct {
    AfBuilder outer, body;
    AfNodes operands;
} AfNewMap;

AfNewMap af_begin_map(const AfBuilder *outer, AfNode *target);
AfNode *af_add_source(AfNewMap *map, AfNode *operand, AfType type); /* returns its parameter */

/* Ends the body, and makes an existing map this one. */
void af_replace_map(AfNode *old, AfNewMap *map, uint32_t n, AfNode *const results[]);

#endif
