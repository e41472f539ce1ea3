/* gpu.h - running kernels on an NVIDIA GPU, for hosts and for generated code.
 *
 * Code knows arrays by their addresses on the host, whatever the target. The device keeps *mirrors* of them,
 * which are brought up to date when a kernel needs them, and copied back when the host does. It learns of the
 * latter from the same `touch` and `flush` that make the host wait for the queue. */
#ifndef AF_RUNTIME_CUDA_GPU_H
#define AF_RUNTIME_CUDA_GPU_H

#include "runtime.h"

#include <inttypes.h>

enum {
    AF_WARP = 32,
    AF_BLOCK_THREADS = 256,
    AF_MAX_GRID_TILES = 1024, /* of a launch that gives their number */
};

/* --- driver.c --- */

/* Returns NULL, or else why there is no GPU to use. All that follows needs it to have succeeded. */
const char *af_start_gpu(void);

/* --- grid.c --- */

/* The kernels of one piece of code, once the driver has them. */
typedef struct AfLoadedKernels AfLoadedKernels;

void af_unload_kernels(AfLoadedKernels *kernels); /* or NULL */

/* A kernel takes the whole block of its launch by value. Each row of a thread block is one tile, and the
 * threads of the row are its lanes. From the word `cut` on, the runtime fills in what is listed next. */
typedef struct {
    int64_t number, has_lanes, may_fault, cut;
    /* By array: the word that the distance from it to its mirror goes to. That of a movable one holds its
     * data, and the distance is added. Others share a word if they have one owner. */
    int64_t shifts[];
} AfGridKernel;

#define AF_KERNEL_NAME "kernel%" PRId64 /* by its number */

/* A flag on the device for a failed index, the number of tiles, and for each axis a tile's extent and their
 * count. */
enum { AF_CUT_FAULT, AF_CUT_TILES, AF_CUT_AXES };

typedef struct {
    int64_t count;
    char ptx[];
} AfGridImage;

/* Like af_launch. It does not wait for the kernel, unless that may fault. */
int64_t af_launch_grid(AfCall *call, const AfKernelPlan *plan, const AfGridKernel *kernel, int64_t *block,
                       const AfGridImage *image);

/* --- mirrors.c --- */

/* Gives a call the device. `kernels` is NULL at first, and lives as long as the code. False if memory runs
 * out. */
bool af_open_device(AfCall *call, AfLoadedKernels **kernels);

/* Says that an array stays where it is during the call, so that all its slices can share one mirror. */
void af_announce_array(AfCall *call, const AfStrided *array);

typedef struct {
    const char *text; /* NULL if all went well */
    bool is_out_of_memory;
} AfGpuFailure;

/* Copies back what has changed. */
AfGpuFailure af_close_device(AfCall *call);

#endif
