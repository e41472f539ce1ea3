/* tiles.c - decides whether a loop nest is worth threads, and cuts its box into tiles.
 * Trusts the caller that tiles along the divisible axes are independent; the cost need only be rough.
 * Tiles are slabs along one axis, numbered in order and never empty unless the box is. Their bounds depend on
 * the arguments alone, so a reduction that combines them in order gives the same bits on any machine. */
#include "threads.h"

/* Work is counted like a call's budget, in iterations of a simple scalar loop. The limits are measured. */
enum {
    CYCLES_PER_UNIT = 4,
    MICROSECOND = 1000,
    GRAIN = 4 * MICROSECOND,       /* a spinning worker pays from here */
    TILE_WORK = 4 * MICROSECOND,   /* the least that is worth a further tile */
    BRIEF_WORK = 50 * MICROSECOND, /* a sleeping worker pays from here */
    LONG_WORK = 100 * MICROSECOND, /* the host's other threads should not wait for more */
};

enum {
    VECTOR_POINTS = 64, /* cuts of the last axis split neither a vector nor an aligned cache line */
    EVEN_PIECES = 16,   /* with fewer, one piece more or less makes a thread late */
};

/* An axis, seen as `pieces` of `step` points that are dealt out to `tiles`. The last piece may be short. */
typedef struct {
    int64_t axis, step, pieces, tiles;
} Cut;

typedef struct {
    AfTileBody *body;
    const void *captured;
    int64_t rank;
    const int64_t *extents;
    Cut cut;
} Nest;

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t saturating_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static int64_t work_in(int64_t rank, const int64_t *extents, int64_t cost)
{
    for (int64_t axis = 0; axis < rank; axis++)
        cost = saturating_product(cost, extents[axis]);
    return cost / (16 * CYCLES_PER_UNIT); /* a cost is for 16 points */
}

/* A power of two, since most numbers of threads divide those evenly. */
static int64_t tiles_wanted(int64_t work)
{
    int64_t tiles = 2;
    while (tiles < AF_MAX_TILES && 2 * tiles * TILE_WORK <= work)
        tiles *= 2;
    return tiles;
}

/* The outermost axis with enough pieces, because its tiles are the most contiguous; else the finest. */
static Cut choose_cut(int64_t rank, const int64_t *extents, int64_t divisible, int64_t wanted)
{
    Cut best = {.pieces = 1, .tiles = 1};
    for (int64_t axis = 0; axis < rank && (best.pieces < EVEN_PIECES || best.pieces < wanted / 2); axis++) {
        int64_t step = axis == rank - 1 ? VECTOR_POINTS : 1;
        int64_t pieces = (extents[axis] - 1) / step + 1;
        if ((divisible >> axis & 1) && pieces > best.pieces)
            best = (Cut){axis, step, pieces, smaller(pieces, wanted)};
    }
    return best;
}

static void bound_whole_box(int64_t *bounds, int64_t rank, const int64_t *extents)
{
    for (int64_t axis = 0; axis < rank; axis++) {
        bounds[2 * axis] = 0;
        bounds[2 * axis + 1] = extents[axis];
    }
}

/* Spreads the pieces that are left over. The last tile gets one, which makes up for its short piece. */
static int64_t start_of(const Cut *cut, int64_t tile)
{
    int64_t each = cut->pieces / cut->tiles, spare = cut->pieces % cut->tiles;
    return (tile * each + tile * spare / cut->tiles) * cut->step;
}

static void run_tile(const void *shared, int tile)
{
    const Nest *nest = shared;
    const Cut *cut = &nest->cut;
    int64_t bounds[2 * AF_MAX_RANK];
    bound_whole_box(bounds, nest->rank, nest->extents);
    bounds[2 * cut->axis] = start_of(cut, tile);
    if (tile + 1 < cut->tiles)
        bounds[2 * cut->axis + 1] = start_of(cut, tile + 1);
    nest->body(nest->captured, tile, bounds);
}

int64_t af_run_tiles(AfCall *call, AfTileBody *body, const void *captured, int64_t rank,
                     const int64_t *extents, int64_t divisible, int64_t cost)
{
    int64_t work = work_in(rank, extents, cost);
    if (__builtin_sub_overflow(call->budget, work, &call->budget))
        call->budget = -1;
    if (work >= GRAIN) {
        if (work > LONG_WORK && call->unlock)
            call->unlock(call);
        Nest nest = {body, captured, rank, extents, choose_cut(rank, extents, divisible, tiles_wanted(work))};
        if (nest.cut.tiles > 1) {
            af_run_tasks(run_tile, &nest, (int)nest.cut.tiles, work < BRIEF_WORK);
            return nest.cut.tiles;
        }
    }
    int64_t bounds[2 * AF_MAX_RANK];
    bound_whole_box(bounds, rank, extents);
    body(captured, 0, bounds);
    return 1;
}
