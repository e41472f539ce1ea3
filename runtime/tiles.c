/* tiles.c - decides whether a loop nest is worth threads, and cuts its box into tiles.
 * Trusts the caller that tiles along the divisible axes are independent; the cost need only be rough.
 * Tiles are slabs along one axis, numbered in order and never empty unless the box is. Where all axes are
 * divisible, their bounds depend on the arguments alone, so a reduction that combines them in order gives the
 * same bits on any machine. */
#include "job.h"

enum {
    TILE_WORK = 4 * AF_MICROSECOND,   /* the least that is worth a further tile */
    BRIEF_WORK = 50 * AF_MICROSECOND, /* a sleeping worker pays from here */
    LONG_WORK = 100 * AF_MICROSECOND, /* the host's other threads should not wait for more */
};

enum {
    VECTOR_POINTS = 64, /* cuts of the last axis split neither a vector nor an aligned cache line */
    CACHE_LINE_POINTS = 16,
    EVEN_PIECES = 16, /* with fewer, one piece more or less makes a thread late */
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

int64_t af_tiles_for(int64_t work)
{
    int64_t tiles = work < AF_GRAIN ? 1 : 2;
    while (tiles < AF_MAX_TILES && 2 * tiles * TILE_WORK <= work)
        tiles *= 2;
    return tiles;
}

void af_share_work(AfCall *call, AfTask *task, const void *shared, int64_t count, int64_t work)
{
    if (work > LONG_WORK && call->unlock)
        call->unlock(call);
    if (count > 1 && work >= AF_GRAIN) {
        af_run_tasks(task, shared, (int)count, work < BRIEF_WORK);
        return;
    }
    for (int i = 0; i < count; i++)
        task(shared, i);
}

/* The outermost axis with enough pieces, because its tiles are the most contiguous; else the finest. */
static Cut choose_cut(int64_t rank, const int64_t *extents, int64_t divisible, int64_t wanted)
{
    Cut best = {.pieces = 1, .tiles = 1};
    for (int64_t axis = 0; axis < rank && (best.pieces < EVEN_PIECES || best.pieces < wanted / 2); axis++) {
        int64_t step = axis == rank - 1 ? VECTOR_POINTS : 1;
        if (step == 1 && !(divisible >> (axis + 1) & 1) && extents[axis] >= AF_ROWS_ABREAST * af_threads())
            step = AF_ROWS_ABREAST;
        int64_t pieces = (extents[axis] - 1) / step + 1;
        if ((divisible >> axis & 1) && pieces > best.pieces)
            best = (Cut){axis, step, pieces, af_least(pieces, wanted)};
    }
    /* Narrow columns of a tall box waste memory traffic. No sum's order depends on such a cut. */
    if (rank > 1 && best.axis == rank - 1 && !(divisible >> (rank - 2) & 1) && extents[rank - 2] > 1) {
        best.step = CACHE_LINE_POINTS;
        best.pieces = (extents[best.axis] - 1) / best.step + 1;
        best.tiles = af_least(best.tiles, af_threads());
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
    int64_t bounds[2 * (AF_MAX_RANK + 1)];
    bound_whole_box(bounds, nest->rank, nest->extents);
    if (tile)
        bounds[2 * cut->axis] = start_of(cut, tile);
    if (tile + 1 < cut->tiles)
        bounds[2 * cut->axis + 1] = start_of(cut, tile + 1);
    nest->body(nest->captured, tile, bounds);
}

static int64_t run_nest(AfCall *call, Nest nest, int64_t divisible, int64_t parts, int64_t work)
{
    if (parts)
        nest.cut = (Cut){0, 1, nest.extents[0], parts};
    else if (work >= AF_GRAIN)
        nest.cut = choose_cut(nest.rank, nest.extents, divisible, af_tiles_for(work));
    af_share_work(call, run_tile, &nest, nest.cut.tiles, work);
    return nest.cut.tiles;
}

int64_t af_run_tiles(AfCall *call, AfTileBody *body, const void *captured, int64_t rank,
                     const int64_t *extents, int64_t divisible, int64_t cost)
{
    int64_t points = 1;
    for (int64_t axis = 0; axis < rank; axis++)
        points = af_saturating_product(points, extents[axis]);
    af_spend(call, af_work_of(points, cost));
    return run_nest(call, (Nest){body, captured, rank, extents, {.tiles = 1}}, divisible, 0,
                    af_work_of(points, cost));
}

int64_t af_run_job(AfCall *call, const AfJob *job)
{
    if (job->work < AF_GRAIN && job->block[AF_BLOCK_PARTS] <= 1) {
        job->body(job->block, 0, job->block + AF_BLOCK_BOUNDS);
        return 1;
    }
    int64_t extents[AF_MAX_RANK];
    for (int64_t axis = 0; axis < job->rank; axis++)
        extents[axis] = af_extent_of(job, axis);
    return run_nest(call, (Nest){job->body, job->block, job->rank, extents, {.tiles = 1}}, job->divisible,
                    job->block[AF_BLOCK_PARTS], job->work);
}
