/* device.h - what one call has on the device. */
#ifndef AF_RUNTIME_CUDA_DEVICE_H
#define AF_RUNTIME_CUDA_DEVICE_H

#include "driver.h"
#include "gpu.h"
#include "job.h"

typedef struct {
    AfDevice hooks;
    AfLoadedKernels **kernels;
    struct AfMirror *mirrors; /* of which no two overlap */
    AfSpan patch;             /* an element that the host has stored, and its mirror lacks */
    int64_t lead;             /* the work that has been sent since the host last waited */
    CUresult failure;         /* the first */
} AfGpu;

static inline AfGpu *af_gpu_of(const AfCall *call)
{
    return (AfGpu *)call->device;
}

/* After a failure nothing more is done, and AF_TRY is false. */
#define AF_TRY(gpu, ...) (!(gpu)->failure && !((gpu)->failure = AF_DRIVE(__VA_ARGS__)))

static inline CUdeviceptr af_device_memory(AfGpu *gpu, int64_t bytes) /* 0 after a failure */
{
    CUdeviceptr memory;
    return AF_TRY(gpu, cuMemAllocFromPoolAsync, &memory, (size_t)bytes, af_driver.pool, NULL) ? memory : 0;
}

static inline void af_free_device_memory(CUdeviceptr memory) /* or 0 */
{
    if (memory)
        AF_DRIVE(cuMemFreeAsync, memory, NULL);
}

/* Copies keep their addresses' remainders by this, so that elements stay aligned. */
enum { AF_ALIGNMENT = 16 };

/* --- cublas.c --- */

bool af_multiply_on_gpu(AfCall *caller, const AfInnerCall *call);

/* --- grid.c --- */

/* Comes before work is sent. It waits for the device now and then, so that a signal never has to wait long.
 */
void af_keep_pace(AfCall *call, int64_t work);

/* --- mirrors.c --- */

/* Sees that one mirror holds all of a span. This may replace others, so it comes before any of the next. */
void af_cover_span(AfGpu *gpu, AfSpan span);

/* Brings that mirror up to date, and returns the distance to it. */
int64_t af_mirror(AfGpu *gpu, AfSpan span);

/* Says that a kernel is about to write to an array that has been mirrored. */
void af_will_overwrite(AfGpu *gpu, const AfStrided *array);

#endif
