/* region.h - a nest of hand-written loops that may become a kernel.
 *
 * Its outermost loop is *attempted* a chunk of iterations at a time. The kernel has no exits: most checks are
 * made ahead of it, and if one of the others fails, the runtime undoes the chunk and the loop that the user
 * wrote takes over. So whatever the kernel cannot do is merely a reason to give up. */
#ifndef AF_LOOP_REGION_H
#define AF_LOOP_REGION_H

#include "loop/maps.h"

enum { AF_MOST_LEVELS = 7 };

/* An integer that lies from `low` to `high`, plus each loop's count times its slope. All these are *fixed*:
 * they are computed ahead of the region. With no `low`, nothing is known. */
typedef struct {
    AfNode *low, *high;
    AfNode *slopes[AF_MOST_LEVELS]; /* by depth; NULL for 0 */
    AfNode *overflows;              /* whether working it out has, or NULL */
} AfRange;

typedef struct {
    AfNode *param;
    AfPrim prim; /* which combines its shares */
    AfNode *mark;
    uint32_t updates;
    bool is_nested;  /* an inner loop updates it, or it is no total at all */
    bool is_ordered; /* it has no shares */
    bool is_checked; /* a Python int, which must not overflow */
} AfTotal;

/* One loop. */
typedef struct AfLevel {
    AfGraph *head;
    struct AfLevel *outer;
    uint32_t depth;
    AfNode *count;   /* the parameter that counts from 0, or NULL */
    AfNode *length;  /* that the head holds it against, or NULL */
    bool breaks;     /* it has another way out */
    bool is_bounded; /* `last` is about where it ends */
    bool is_vector;
    bool is_promised; /* to be independent, by `prange` */
    AF_VECTOR(AfTotal) totals;
    AfNode *first;
    AfRange last;  /* of its count */
    AfRange pivot; /* a count that has to be the last of its vector, or nothing */
} AfLevel;

/* All the steps that an address takes with one stride. */
typedef struct {
    AfNode *stride;
    AfRange index;
    AfNodes terms, limits; /* the nodes that add up to it, and a fixed bound that each is below, or NULL */
} AfStep;

typedef struct AfAccess {
    const AfNode *node;
    AfNode *root; /* the fixed pointer that the steps start from */
    AF_VECTOR(AfStep) steps;
    bool is_safe; /* the checks ahead keep it inside its array, even where it would not be reached */
    const struct AfAccess
        *cell; /* the access that names the register which stands for its element, or NULL */
} AfAccess;

typedef struct AfTable AfTable;

typedef struct {
    AfNode *fixed; /* its twin ahead of the region */
    AfRange range;
    AfNode *passes; /* of a check: a fixed condition under which it always does, or NULL */
    uint8_t moves;  /* a bit for each depth whose count it may depend on */
    bool is_proved; /* a check that is made ahead */
    bool wraps;     /* an index that is meant to be negative at times */
    bool is_rough;  /* its range is only that of a type or of a choice, or of a loop that may end early */
    bool may_lift;  /* a load that may leave the loops in which its address stands still */
} AfInsight;

typedef struct {
    AfModule *module;
    const AfFlow *flow;
    AfLevel **level_of;  /* by graph: the innermost that holds it */
    AfInsight *insights; /* by node */

    AfGraphs graphs; /* in the order of the flow */
    AF_VECTOR(AfLevel *) levels;
    AF_VECTOR(AfAccess) accesses;
    AfLevel *shared;             /* by threads, or NULL. It is the outermost, unless that has sunk */
    AfLevel *sunk;               /* the one whose strips are innermost, or NULL */
    AF_VECTOR(AfTable *) tables; /* of a wavefront */
    AfBuilder ahead;
    const char *obstacle; /* why the loop stays as it is */
    AfNode *is_safe;      /* all that the kernel takes for granted */
} AfRegion;

static inline bool af_holds(const AfRegion *r, const AfLevel *level, const AfGraph *g)
{
    return g && af_in_loop(r->flow, g, level->head);
}

static inline AfType af_accessed_type(const AfNode *n)
{
    return n->prim == AF_STORE ? n->in[2]->type : n->type;
}

/* Returns false. */
static inline bool af_blame(AfRegion *r, const char *obstacle)
{
    r->obstacle = obstacle;
    return false;
}

static inline void af_require(AfRegion *r, AfNode *condition)
{
    r->is_safe = af_op2(&r->ahead, AF_AND, r->is_safe, condition);
}

/* --- region.c --- */

/* Fills in the graphs and the levels, unless a kernel could not do what the loop does. */
bool af_find_region(AfRegion *r, AfGraph *head);

/* Whether each iteration of all the loops around a graph comes to it. */
bool af_is_always_reached(const AfRegion *r, const AfGraph *g);

bool af_is_innermost(const AfRegion *r, const AfLevel *level);

/* --- ranges.c --- */

AfNode *af_fixed(const AfRegion *r, AfNode *n); /* or NULL */
AfRange af_exactly(AfNode *fixed);
bool af_is_exact(AfRange x); /* it is one value for given counts */
AfRange af_range_of(const AfRegion *r, AfNode *n, const AfGraph *user);
AfRange af_find_range(AfRegion *r, const AfNode *n); /* from those of its operands */

AfRange af_range_sum(AfRegion *r, AfPrim prim, AfRange x, AfRange y); /* or difference */

/* Takes the counts of `level` and of those around it, out to a depth, as far up or down as they go. */
AfRange af_range_end(AfRegion *r, AfRange x, const AfLevel *level, uint32_t depth, bool is_upper);

/* The same for all depths, and both ways. */
AfRange af_whole_range(AfRegion *r, AfRange x, const AfLevel *level);

/* The condition under which a range that has no slopes is right, and lies below a bound. */
AfNode *af_is_below(AfRegion *r, AfRange x, AfNode *bound);

/* Requires that a range is right. */
void af_trust(AfRegion *r, AfRange x);

/* --- prove.c --- */

/* Fills in the insights and the accesses. Fails if an address starts from a pointer that is not fixed. */
bool af_prove_checks(AfRegion *r);

/* --- accesses.c --- */

bool af_is_written(const AfRegion *r, const AfAccess *a); /* anything through its root */
bool af_is_linear(const AfAccess *a);                     /* its address follows from the counts */
bool af_moves_with(const AfAccess *a, const AfLevel *level);

/* Whether the element of a store can stay in a register for all of a loop around it. */
bool af_may_keep(const AfRegion *r, const AfAccess *store, const AfLevel *level);

/* --- dependence.c --- */

/* The condition under which no iteration of a level touches what another writes through the same root, even
 * if the two also differ in the counts of the loops around it, out to `outermost`. */
AfNode *af_independence(AfRegion *r, const AfLevel *level, const AfLevel *outermost);

/* The same for lanes, which ask less. An iteration may read what later ones overwrite. And one iteration may
 * store to an element that all of them read, as in `row[j] /= row[k]`, if that makes it the level's pivot. */
AfNode *af_independence_of_lanes(AfRegion *r, AfLevel *level);

/* Adds the boxes that the runtime has to find apart. Fails if one has no known bounds. */
bool af_list_uses(AfRegion *r, AfNodes *uses);

/* --- totals.c --- */

/* Whether a level is sure to go through all of its counts. If so, lists what it hands on. */
bool af_find_totals(const AfRegion *r, AfLevel *level);

uint32_t af_count_ordered(const AfLevel *level); /* among its totals */

/* A lane or a tile begins its share, runs, and ends it. The shares are combined by the total's primitive, and
 * then added to what the total was before. */
AfNode *af_begin_share(AfBuilder *b, const AfTotal *t, AfNode *so_far);
AfNode *af_end_share(AfBuilder *b, const AfTotal *t, AfNode *so_far, AfNode *own);
AfNode *af_add_shares(AfBuilder *b, const AfTotal *t, AfNode *so_far, AfNode *shares);

/* Whether a value fits in so many bits and a sign, if the total must not overflow. */
AfNode *af_is_small(AfBuilder *b, const AfTotal *t, AfNode *x, int bits);

/* That, and whatever else it takes for a share to be of use. */
AfNode *af_share_holds(AfBuilder *b, const AfTotal *t, AfNode *so_far, AfNode *own, int bits);

/* --- lanes.c --- */

bool af_has_results(const AfRegion *r, const AfLevel *level); /* stores or totals */

bool af_lies_together(const AfRegion *r, const AfAccess *a, const AfLevel *lanes);

/* Returns whether any loop has got lanes, and adds what that takes for granted to `condition`. */
bool af_give_lanes(AfRegion *r, AfLevel *level, AfNode **condition);

/* Inside the vector loop `lanes`, or NULL. The first is in about cycles, with typical lengths for the inner
 * loops. The second is of 16 iterations, as the runtime counts, with the lengths that they will have. */
double af_cost_of_iteration(const AfRegion *r, const AfLevel *level, const AfLevel *lanes);
AfNode *af_estimate_cost(AfRegion *r, const AfLevel *level, const AfLevel *lanes);

/* --- interchange.c and wavefront.c --- */

/* The one loop in a level, if the two run through a rectangle and hand nothing on; or NULL. */
AfLevel *af_only_inner(const AfRegion *r, const AfLevel *level);

/* Chooses the level to sink, once the lanes have been given. */
void af_interchange(AfRegion *r);

/* For a region that has got no lanes. If this fails, the region is of no more use. */
bool af_plan_wavefront(AfRegion *r);

/* --- structure.c --- */

/* Emits the region's iterations as loops of the loop IR, and replaces each total by their share of it. The
 * bounds are a first count and an end: of the outermost level, and of the one that threads share. */
void af_emit_region(AfRegion *r, AfBuilder *b, AfNode *const bounds[2], AfNode *const share[2],
                    AfNodes totals);

#endif
