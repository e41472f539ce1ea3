/* mirrors.c - keeps the device's copies of a call's arrays and the host's in step, with as few copies as will
 * do. An array goes to the device when a kernel first needs it, and a new one not even then. What kernels
 * have changed comes back when the host looks at it, or at the end. */
#include "device.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALL = 32 * 1024, /* bytes, which take no longer to copy than one element */
    MOST_TOUCHES = 16, /* of single elements between two kernels, after which the whole array comes home */
};

/* Where the right values are. */
typedef enum { NOWHERE, ZEROS, ON_HOST, ON_BOTH, ON_DEVICE } State;

/* Nobody else knows of an array of the call's own until Python has run. A stranger is an array that a Python
 * object led to, and may be gone by then. */
typedef enum { OWN, SHARED, STRANGER } Origin;

typedef struct AfMirror {
    struct AfMirror *next;
    AfSpan span;
    AfSpan changed; /* by kernels */
    AfSpan solid;   /* a part of that, of which they have written every byte */
    State state;
    Origin origin;
    CUdeviceptr memory; /* 0 until a kernel needs it */
    CUdeviceptr before; /* or 0: what the host has outside `solid`, while kernels change the other */
    int64_t touches;
} Mirror;

static size_t bytes_of(AfSpan span)
{
    return (size_t)(span.high - span.low);
}

static CUdeviceptr place_in(CUdeviceptr memory, const Mirror *m, int64_t address)
{
    return memory + (CUdeviceptr)(address - m->span.low + m->span.low % AF_ALIGNMENT);
}

static Mirror *find_mirror(const AfGpu *gpu, AfSpan span)
{
    Mirror *m = gpu->mirrors;
    while (m && !af_spans_meet(m->span, span))
        m = m->next;
    return m;
}

static void *host_memory(AfGpu *gpu, size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory && !gpu->failure)
        gpu->failure = CUDA_ERROR_OUT_OF_MEMORY;
    return memory;
}

static void add_mirror(AfGpu *gpu, AfSpan span, State state, Origin origin)
{
    Mirror *m = span.low < span.high ? host_memory(gpu, sizeof *m) : NULL;
    if (m) {
        *m = (Mirror){gpu->mirrors, span, .state = state, .origin = origin};
        gpu->mirrors = m;
    }
}

static void drop_mirror(AfGpu *gpu, Mirror *m)
{
    Mirror **link = &gpu->mirrors;
    while (*link != m)
        link = &(*link)->next;
    *link = m->next;
    af_free_device_memory(m->memory);
    af_free_device_memory(m->before);
    free(m);
}

/* Like AF_TRY, but want of memory leaves the device in order, and what has been done so far counts. */
#define TRY_TO_SAVE(gpu, ...) \
    ((!(gpu)->failure || (gpu)->failure == CUDA_ERROR_OUT_OF_MEMORY) && succeeds(gpu, AF_DRIVE(__VA_ARGS__)))

static bool succeeds(AfGpu *gpu, CUresult result)
{
    gpu->failure = result ? result : gpu->failure;
    return !result;
}

/* --- To the device --- */

/* From the stack, so that the driver takes its copy at once and need not wait for the kernels ahead of it. */
static void apply_patch(AfGpu *gpu)
{
    AfSpan span = gpu->patch;
    const Mirror *m = span.high ? find_mirror(gpu, span) : NULL;
    char element[AF_ALIGNMENT];
    gpu->patch = (AfSpan){0};
    if (!m)
        return;
    memcpy(element, (void *)span.low, bytes_of(span));
    (void)TRY_TO_SAVE(gpu, cuMemcpyHtoDAsync, place_in(m->memory, m, span.low), element, bytes_of(span),
                      NULL);
    if (m->before)
        (void)TRY_TO_SAVE(gpu, cuMemcpyHtoDAsync, place_in(m->before, m, span.low), element, bytes_of(span),
                          NULL);
}

int64_t af_mirror(AfGpu *gpu, AfSpan span)
{
    apply_patch(gpu);
    Mirror *m = find_mirror(gpu, span);
    if (!m)
        return 0;
    if (!m->memory)
        m->memory = af_device_memory(gpu, (int64_t)bytes_of(m->span) + AF_ALIGNMENT);
    CUdeviceptr start = place_in(m->memory, m, m->span.low);
    if (m->state == ZEROS)
        (void)AF_TRY(gpu, cuMemsetD8Async, start, 0, bytes_of(m->span), NULL);
    else if (m->state == ON_HOST)
        (void)AF_TRY(gpu, cuMemcpyHtoD, start, (void *)m->span.low, bytes_of(m->span));
    if (m->state != ON_DEVICE && !gpu->failure)
        m->state = ON_BOTH;
    m->touches = 0;
    return (int64_t)start - m->span.low;
}

static bool is_dense(const AfStrided *array)
{
    int64_t bytes = array->item_bytes;
    for (int64_t i = 0; i < array->rank; i++)
        bytes *= array->axes[i].stride ? array->axes[i].extent : 1;
    return bytes == (int64_t)bytes_of(af_span_of(array));
}

/* Between the elements that kernels write, another thread or process may be writing others. */
void af_will_overwrite(AfGpu *gpu, const AfStrided *array)
{
    AfSpan span = af_span_of(array);
    Mirror *m = find_mirror(gpu, span);
    if (!m || gpu->failure)
        return;
    if (m->state != ON_DEVICE) {
        m->changed = span;
        m->solid = (AfSpan){span.low, span.low};
    }
    bool adjoins = span.low <= m->solid.high && m->solid.low <= span.high;
    if (m->origin == OWN || (adjoins && is_dense(array))) {
        m->solid = af_hull(m->solid, span);
    } else if (!m->before && (span.low < m->solid.low || m->solid.high < span.high)) {
        size_t bytes = bytes_of(m->span) + AF_ALIGNMENT;
        m->before = af_device_memory(gpu, (int64_t)bytes);
        if (!AF_TRY(gpu, cuMemcpyDtoDAsync, m->before, m->memory, bytes, NULL))
            return;
    }
    m->changed = af_hull(m->changed, span);
    m->state = ON_DEVICE;
}

/* --- To the host --- */

static bool download(AfGpu *gpu, void *to, CUdeviceptr memory, const Mirror *m, AfSpan span)
{
    return !bytes_of(span) ||
           TRY_TO_SAVE(gpu, cuMemcpyDtoH, to, place_in(memory, m, span.low), bytes_of(span));
}

static bool download_differences(AfGpu *gpu, const Mirror *m, AfSpan span)
{
    size_t bytes = bytes_of(span);
    if (!bytes)
        return true;
    char *home = (char *)span.low, *now = host_memory(gpu, 2 * bytes);
    bool ok = now && download(gpu, now, m->memory, m, span) && download(gpu, now + bytes, m->before, m, span);
    for (size_t i = 0; ok && i < bytes; i++)
        if (now[i] != now[bytes + i])
            home[i] = now[i];
    free(now);
    return ok;
}

static void bring_home(AfGpu *gpu, Mirror *m, bool writes)
{
    if (m->state == ON_DEVICE) {
        if (!download(gpu, (void *)m->solid.low, m->memory, m, m->solid) ||
            !download_differences(gpu, m, (AfSpan){m->changed.low, m->solid.low}) ||
            !download_differences(gpu, m, (AfSpan){m->solid.high, m->changed.high}))
            return;
        af_free_device_memory(m->before);
        m->before = 0;
        m->state = ON_BOTH;
    }
    if (writes)
        m->state = ON_HOST;
}

static bool fetch(AfCall *call, AfSpan span, bool writes)
{
    AfGpu *gpu = af_gpu_of(call);
    bool is_for_python = span.high == INT64_MAX;
    apply_patch(gpu);
    for (Mirror *m = gpu->mirrors, *next; m; m = next) {
        next = m->next;
        if (af_spans_meet(m->span, span))
            bring_home(gpu, m, writes);
        if (is_for_python && m->origin == STRANGER)
            drop_mirror(gpu, m);
        else if (is_for_python)
            m->origin = SHARED;
    }
    return !gpu->failure;
}

static bool touch(AfCall *call, AfSpan element, bool writes)
{
    AfGpu *gpu = af_gpu_of(call);
    Mirror *m = find_mirror(gpu, element);
    if (!m || m->state == ON_HOST || (m->state != ON_DEVICE && !writes))
        return !gpu->failure;
    if (m->state < ON_HOST || ++m->touches > MOST_TOUCHES || (!writes && bytes_of(m->span) <= SMALL))
        return fetch(call, element, writes);
    apply_patch(gpu);
    if (!writes && af_spans_meet(element, m->changed))
        download(gpu, (void *)element.low, m->memory, m, element);
    if (writes || m->before)
        gpu->patch = element;
    return !gpu->failure;
}

/* --- Which memory is mirrored --- */

static void cover(AfGpu *gpu, AfSpan span, Origin origin)
{
    Mirror *m = find_mirror(gpu, span);
    if (m && m->span.low <= span.low && span.high <= m->span.high)
        return;
    apply_patch(gpu);
    for (; m; m = find_mirror(gpu, span)) {
        span = af_hull(span, m->span);
        bring_home(gpu, m, false);
        drop_mirror(gpu, m);
    }
    add_mirror(gpu, span, ON_HOST, origin);
}

void af_cover_span(AfGpu *gpu, AfSpan span)
{
    cover(gpu, span, STRANGER);
}

void af_announce_array(AfCall *call, const AfStrided *array)
{
    cover(af_gpu_of(call), af_span_of(array), SHARED);
}

static AfSpan span_of_buffer(const AfBuffer *buffer)
{
    return (AfSpan){(intptr_t)buffer->data, (intptr_t)(buffer->data + buffer->bytes)};
}

static void note_buffer(AfCall *call, const AfBuffer *buffer, bool is_zeroed)
{
    add_mirror(af_gpu_of(call), span_of_buffer(buffer), is_zeroed ? ZEROS : NOWHERE, OWN);
}

static void forget_buffer(AfCall *call, const AfBuffer *buffer)
{
    AfGpu *gpu = af_gpu_of(call);
    Mirror *m = find_mirror(gpu, span_of_buffer(buffer));
    apply_patch(gpu);
    if (m)
        drop_mirror(gpu, m);
}

bool af_open_device(AfCall *call, AfLoadedKernels **kernels)
{
    AfGpu *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return false;
    *gpu = (AfGpu){{fetch, touch, note_buffer, forget_buffer, af_multiply_on_gpu}, .kernels = kernels};
    call->device = &gpu->hooks;
    call->is_pending = true;
    return true;
}

AfGpuFailure af_close_device(AfCall *call)
{
    AfGpu *gpu = af_gpu_of(call);
    af_flush(call);
    while (gpu->mirrors)
        drop_mirror(gpu, gpu->mirrors);
    AfGpuFailure failure = {gpu->failure ? af_describe_failure(gpu->failure) : NULL,
                            gpu->failure == CUDA_ERROR_OUT_OF_MEMORY};
    free(gpu);
    call->device = NULL;
    call->is_pending = false;
    return failure;
}
