/* copy.c - copies between strided arrays, which need no kernel to be compiled. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

/* A transposing copy reads one line per point of a run. This many stay in the cache until the next run, even
 * when a stride of a power of two puts them all in one set. */
enum { STRIP_POINTS = 16 };

typedef struct {
    int64_t extent, to, from; /* the last two are strides */
} Loop;

typedef struct {
    char *to;
    const char *from;
    int64_t item_bytes;
    int rank;
    bool transposes;
    Loop loops[AF_MAX_RANK]; /* outermost first */
} Copy;

static void insert_loop(Copy *copy, Loop loop)
{
    if (loop.to < 0) {
        copy->to += (loop.extent - 1) * loop.to;
        copy->from += (loop.extent - 1) * loop.from;
        loop = (Loop){loop.extent, -loop.to, -loop.from};
    }
    int at = copy->rank++;
    for (; at > 0 && copy->loops[at - 1].to < loop.to; at--)
        copy->loops[at] = copy->loops[at - 1];
    copy->loops[at] = loop;
}

static void merge_loops(Copy *copy)
{
    int last = 0;
    for (int i = 1; i < copy->rank; i++) {
        Loop outer = copy->loops[last], inner = copy->loops[i];
        if (outer.to == inner.extent * inner.to && outer.from == inner.extent * inner.from)
            inner.extent *= outer.extent;
        else
            last++;
        copy->loops[last] = inner;
    }
    copy->rank = last + 1;
}

/* If the source runs along another loop than the target does, that loop goes second from the inside. */
static void pair_transposed_loops(Copy *copy)
{
    int last = copy->rank - 1, finest = last;
    for (int i = 0; i < last; i++)
        if (copy->loops[i].from && llabs(copy->loops[i].from) < llabs(copy->loops[finest].from))
            finest = i;
    copy->transposes = finest != last;
    if (copy->transposes) {
        Loop moved = copy->loops[finest];
        copy->loops[finest] = copy->loops[last - 1];
        copy->loops[last - 1] = moved;
    }
}

static bool is_contiguous(Loop loop, int64_t item_bytes)
{
    return loop.to == item_bytes && loop.from == item_bytes;
}

static inline void copy_items(char *to, const char *from, Loop loop, size_t item_bytes)
{
    for (int64_t i = 0; i < loop.extent; i++)
        memcpy(to + i * loop.to, from + i * loop.from, item_bytes);
}

static void copy_run(char *to, const char *from, Loop loop, int64_t item_bytes)
{
    if (is_contiguous(loop, item_bytes)) {
        memcpy(to, from, (size_t)(loop.extent * item_bytes));
        return;
    }
    switch (item_bytes) { /* with a constant size, memcpy is one move */
    case 1: copy_items(to, from, loop, 1); break;
    case 2: copy_items(to, from, loop, 2); break;
    case 4: copy_items(to, from, loop, 4); break;
    case 8: copy_items(to, from, loop, 8); break;
    case 16: copy_items(to, from, loop, 16); break;
    default: copy_items(to, from, loop, (size_t)item_bytes); break;
    }
}

/* Copies `rows` of `run`, in strips if the source lies across the runs. */
static void copy_plane(const Copy *copy, char *to, const char *from, Loop rows, Loop run)
{
    int64_t width = copy->transposes ? STRIP_POINTS : run.extent;
    for (int64_t j = 0; j < run.extent; j += width) {
        Loop strip = {run.extent - j < width ? run.extent - j : width, run.to, run.from};
        for (int64_t i = 0; i < rows.extent; i++)
            copy_run(to + i * rows.to + j * run.to, from + i * rows.from + j * run.from, strip,
                     copy->item_bytes);
    }
}

static void copy_loops(const Copy *copy, char *to, const char *from, const Loop *loops, int rank)
{
    if (rank == 1)
        copy_run(to, from, loops[0], copy->item_bytes);
    else if (rank == 2)
        copy_plane(copy, to, from, loops[0], loops[1]);
    else
        for (int64_t i = 0; i < loops->extent; i++)
            copy_loops(copy, to + i * loops->to, from + i * loops->from, loops + 1, rank - 1);
}

enum { CAPTURED = AF_BLOCK_BOUNDS + 2 * AF_MAX_RANK }; /* where a block holds the following */

typedef struct {
    char *to;
    const char *from;
    int64_t item_bytes, rank, strides[][2];
} Captured;

/* Finds the fewest loops that write the target forwards, in memory order. There is always at least one. */
static void copy_tile(const void *block, int64_t tile, const int64_t *bounds)
{
    (void)tile;
    const Captured *c = (const Captured *)((const int64_t *)block + CAPTURED);
    Copy copy;
    copy.to = c->to;
    copy.from = c->from;
    copy.item_bytes = c->item_bytes;
    copy.rank = 0;
    for (int64_t i = 0; i < c->rank; i++) {
        Loop loop = {bounds[2 * i + 1] - bounds[2 * i], c->strides[i][0], c->strides[i][1]};
        copy.to += bounds[2 * i] * loop.to;
        copy.from += bounds[2 * i] * loop.from;
        if (loop.extent > 1)
            insert_loop(&copy, loop);
        if (!loop.extent)
            return;
    }
    if (!copy.rank)
        insert_loop(&copy, (Loop){1, copy.item_bytes, copy.item_bytes});
    merge_loops(&copy);
    pair_transposed_loops(&copy);
    copy_loops(&copy, copy.to, copy.from, copy.loops, copy.rank);
}

/* The box has the axes in the order of the target's strides, so that it is cut as a kernel's would be. */
void af_submit_copy(AfCall *call, const AfStrided *target, const AfStrided *source)
{
    enum { VIEW_WORDS = 3 + 2 * AF_MAX_RANK };
    int64_t block[CAPTURED + 4 + 2 * AF_MAX_RANK], views[2][VIEW_WORDS], rank = af_greatest(target->rank, 1),
                                                                         points = 1;
    AfStrided *to = (AfStrided *)views[0], *from = (AfStrided *)views[1];
    Captured *c = (Captured *)(block + CAPTURED);
    *to = (AfStrided){target->data, target->item_bytes, rank};
    *from = (AfStrided){source->data, source->item_bytes, rank};
    *c = (Captured){to->data, from->data, to->item_bytes, rank};
    to->axes[0] = from->axes[0] = (AfAxis){1, 0};
    for (int64_t i = 0; i < target->rank; i++) {
        int64_t at = i;
        for (; at && llabs(to->axes[at - 1].stride) < llabs(target->axes[i].stride); at--) {
            to->axes[at] = to->axes[at - 1];
            from->axes[at] = from->axes[at - 1];
        }
        to->axes[at] = target->axes[i];
        from->axes[at] = source->axes[i];
    }
    block[AF_BLOCK_PARTS] = 0;
    for (int64_t i = 0; i < rank; i++) {
        block[AF_BLOCK_BOUNDS + 2 * i] = 0;
        block[AF_BLOCK_BOUNDS + 2 * i + 1] = to->axes[i].extent;
        c->strides[i][0] = to->axes[i].stride;
        c->strides[i][1] = from->axes[i].stride;
        points *= to->axes[i].extent;
    }
    /* memcpy moves about 32 bytes a cycle, and a strided loop about half an item. */
    Loop run = {0, c->strides[rank - 1][0], c->strides[rank - 1][1]};
    int64_t cost = is_contiguous(run, c->item_bytes) ? (c->item_bytes + 1) / 2 : 32;
    AfUse uses[] = {{AF_WRITTEN, to}, {0, from}};
    AfJob job = {copy_tile, block, CAPTURED + 4 + 2 * rank, rank, -1, cost, af_work_of(points, cost), true,
                 2,         uses};
    af_spend(call, job.work);
    af_submit(call, &job);
}
