/* grid.c - launches a kernel on the device: finds the mirrors of its arrays, and cuts its box into a grid of
 * tiles. The cut depends on the extents alone, so the order of a sum is the same on every device. */
#include "device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    POINTS = 4,           /* that a thread takes, to make up for finding its tile */
    MOST_TILES = 1 << 30, /* which fit a 32-bit index, with the spare ones of the last block */
    MOST_LEAD = 1 << 30,  /* about a second of one core's work */
};

struct AfLoadedKernels {
    CUmodule module;
    CUfunction functions[];
};

static CUfunction load_function(AfGpu *gpu, int64_t number, const AfGridImage *image)
{
    if (!*gpu->kernels &&
        !(*gpu->kernels = calloc(1, sizeof(AfLoadedKernels) + (size_t)image->count * sizeof(CUfunction)))) {
        gpu->failure = CUDA_ERROR_OUT_OF_MEMORY;
        return NULL;
    }
    AfLoadedKernels *loaded = *gpu->kernels;
    CUfunction *function = &loaded->functions[number];
    if (!*function && (loaded->module || AF_TRY(gpu, cuModuleLoadData, &loaded->module, image->ptx))) {
        char name[32];
        snprintf(name, sizeof name, AF_KERNEL_NAME, number);
        (void)AF_TRY(gpu, cuModuleGetFunction, function, loaded->module, name);
    }
    return *function;
}

static CUfunction find_function(AfGpu *gpu, int64_t number, const AfGridImage *image)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    CUfunction function = load_function(gpu, number, image);
    pthread_mutex_unlock(&lock);
    return function;
}

void af_unload_kernels(AfLoadedKernels *kernels)
{
    if (kernels && kernels->module)
        AF_DRIVE(cuModuleUnload, kernels->module);
    free(kernels);
}

/* --- The arrays --- */

/* Of all the arrays that share a shift with the i-th. It is empty if an earlier one does. */
static AfSpan span_of_group(const AfJob *job, const AfGridKernel *kernel, int64_t i)
{
    AfSpan all = {INT64_MAX, 0};
    for (int64_t k = 0; k < job->nuses; k++) {
        AfSpan span = af_span_of(job->uses[k].view);
        if (kernel->shifts[k] != kernel->shifts[i])
            continue;
        if (k < i)
            return (AfSpan){0};
        if (span.high)
            all = af_hull(all, span);
    }
    return all;
}

static bool group_conflicts(const AfJob *job, const AfGridKernel *kernel, int64_t i)
{
    for (int64_t k = i; k < job->nuses; k++)
        if (kernel->shifts[k] == kernel->shifts[i] && af_uses_conflict(job->uses[0], job->uses[k]))
            return true;
    return false;
}

/* Sources that the kernel would overwrite too soon are read from a snapshot, which the caller frees. */
static CUdeviceptr place_group(AfGpu *gpu, const AfJob *job, const AfGridKernel *kernel, int64_t i)
{
    AfSpan span = span_of_group(job, kernel, i);
    if (span.low >= span.high)
        return 0;
    int64_t shift = af_mirror(gpu, span), *word = &job->block[kernel->shifts[i]];
    CUdeviceptr snapshot = 0;
    if (group_conflicts(job, kernel, i)) {
        snapshot = af_device_memory(gpu, span.high - span.low + AF_ALIGNMENT);
        CUdeviceptr start = snapshot + (CUdeviceptr)(span.low % AF_ALIGNMENT);
        (void)AF_TRY(gpu, cuMemcpyDtoDAsync, start, (CUdeviceptr)(span.low + shift),
                     (size_t)(span.high - span.low), NULL);
        shift = (int64_t)start - span.low;
    }
    *word = job->uses[i].role & AF_MOVABLE ? *word + shift : shift;
    return snapshot;
}

/* --- The grid --- */

typedef struct {
    int64_t tiles, lanes;
} Grid;

static int64_t pieces(int64_t extent, int64_t step)
{
    return af_greatest((extent + step - 1) / step, 1);
}

/* A thread gets a few points from the innermost axes, and then more until the tiles are few enough. */
static Grid cut_box(const AfJob *job, const AfGridKernel *kernel, int64_t most_tiles)
{
    int64_t last = job->rank - 1, parts = job->block[AF_BLOCK_PARTS], *cut = job->block + kernel->cut;
    Grid grid = {.lanes = 1};
    while (kernel->has_lanes && grid.lanes < AF_BLOCK_THREADS && grid.lanes < af_extent_of(job, last))
        grid.lanes *= 2;
    for (int64_t points = POINTS; !grid.tiles || grid.tiles > most_tiles; points *= 2) {
        int64_t wanted = points;
        grid.tiles = 1;
        for (int64_t axis = 0; axis <= last; axis++)
            if (!(job->divisible >> axis & 1) || (parts && !axis))
                wanted = pieces(wanted, pieces(af_extent_of(job, axis), axis == last     ? grid.lanes
                                                                        : !axis && parts ? parts
                                                                                         : 1));
        for (int64_t axis = last; axis >= 0; axis--) {
            int64_t extent = af_extent_of(job, axis), width = axis == last ? grid.lanes : 1;
            int64_t step = af_greatest(extent, 1), count = 1;
            if (parts && !axis) {
                step = pieces(extent, count = parts);
            } else if (job->divisible >> axis & 1) {
                count = pieces(extent, step = af_least(step, wanted * width));
                wanted = pieces(wanted, pieces(step, width));
            }
            cut[AF_CUT_AXES + 2 * axis] = step;
            cut[AF_CUT_AXES + 2 * axis + 1] = count;
            grid.tiles = af_saturating_product(grid.tiles, count);
        }
    }
    cut[AF_CUT_TILES] = grid.tiles;
    return grid;
}

/* The lanes of a tile meet at a barrier if they are more than a warp, and then it has its block to itself. */
static void start_kernel(AfGpu *gpu, CUfunction function, Grid grid, int64_t *block)
{
    int64_t rows = grid.lanes > AF_WARP ? 1 : af_least(AF_BLOCK_THREADS / grid.lanes, grid.tiles);
    (void)AF_TRY(gpu, cuLaunchKernel, function, (unsigned)pieces(grid.tiles, rows), 1, 1,
                 (unsigned)grid.lanes, (unsigned)rows, 1, 0, NULL, (void *[]){block}, NULL);
}

static void start_and_watch(AfCall *call, CUfunction function, Grid grid, int64_t *block, int64_t *flag)
{
    AfGpu *gpu = af_gpu_of(call);
    int32_t has_faulted = 0;
    CUdeviceptr memory = af_device_memory(gpu, sizeof has_faulted);
    *flag = (int64_t)memory;
    (void)AF_TRY(gpu, cuMemsetD8Async, memory, 0, sizeof has_faulted, NULL);
    start_kernel(gpu, function, grid, block);
    if (AF_TRY(gpu, cuMemcpyDtoH, &has_faulted, memory, sizeof has_faulted) && has_faulted)
        af_note(call, AF_SITE_FAULT, AF_NOTE_FAULT);
    af_free_device_memory(memory);
}

void af_keep_pace(AfCall *call, int64_t work)
{
    AfGpu *gpu = af_gpu_of(call);
    af_spend(call, AF_GRAIN);
    if (gpu->lead >= MOST_LEAD) {
        (void)AF_TRY(gpu, cuStreamSynchronize, NULL);
        gpu->lead = 0;
        call->budget = -1;
    }
    gpu->lead += af_least(work, MOST_LEAD);
}

int64_t af_launch_grid(AfCall *call, const AfKernelPlan *plan, const AfGridKernel *kernel, int64_t *block,
                       const AfGridImage *image)
{
    AfGpu *gpu = af_gpu_of(call);
    int64_t room[plan->nwords + 1];
    AfUse uses[plan->narrays + 1];
    CUdeviceptr snapshots[plan->narrays + 1];
    AfJob job = af_read_job(plan, block, room, uses);
    if (call->unlock)
        call->unlock(call);
    af_keep_pace(call, job.work);

    for (int64_t i = 0; i < job.nuses; i++)
        af_cover_span(gpu, span_of_group(&job, kernel, i));
    for (int64_t i = 0; i < job.nuses; i++)
        snapshots[i] = place_group(gpu, &job, kernel, i);
    CUfunction function = find_function(gpu, kernel->number, image);
    af_will_overwrite(gpu, uses->view);

    Grid grid = cut_box(&job, kernel, plan->may_wait ? MOST_TILES : AF_MAX_GRID_TILES);
    if (kernel->may_fault)
        start_and_watch(call, function, grid, block, &block[kernel->cut + AF_CUT_FAULT]);
    else
        start_kernel(gpu, function, grid, block);
    for (int64_t i = 0; i < job.nuses; i++)
        af_free_device_memory(snapshots[i]);
    return gpu->failure ? -1 : grid.tiles;
}
