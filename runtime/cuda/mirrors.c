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

/* A stranger is an array that a Python object led to. It may be gone once Python has run. */
typedef enum { OWN, ANNOUNCED, STRANGER } Origin;

typedef struct AfMirror {
    struct AfMirror *next;
    AfSpan span;
    AfSpan changed; /* by kernels */
    State state;
    Origin origin;
    CUdeviceptr memory; /* 0 until a kernel needs it */
    CUdeviceptr before; /* or 0: what the host has, while kernels change the other */
    int64_t touches;
} Mirror;

static AfSpan hull(AfSpan a, AfSpan b)
{
    return (AfSpan){af_least(a.low, b.low), af_greatest(a.high, b.high)};
}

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
    (void)AF_TRY(gpu, cuMemcpyHtoDAsync, place_in(m->memory, m, span.low), element, bytes_of(span), NULL);
    if (m->before)
        (void)AF_TRY(gpu, cuMemcpyHtoDAsync, place_in(m->before, m, span.low), element, bytes_of(span), NULL);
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

static bool fills(const AfStrided *array, const Mirror *m)
{
    int64_t bytes = array->item_bytes;
    for (int64_t i = 0; i < array->rank; i++)
        bytes *= array->axes[i].stride ? array->axes[i].extent : 1;
    return bytes == (int64_t)bytes_of(m->span);
}

/* Between the elements that kernels write, another thread may be writing others. */
void af_will_overwrite(AfGpu *gpu, const AfStrided *array)
{
    AfSpan span = af_span_of(array);
    Mirror *m = find_mirror(gpu, span);
    if (!m)
        return;
    if (m->state != ON_DEVICE && m->origin != OWN && !gpu->is_alone && !fills(array, m)) {
        size_t bytes = bytes_of(m->span) + AF_ALIGNMENT;
        m->before = af_device_memory(gpu, (int64_t)bytes);
        (void)AF_TRY(gpu, cuMemcpyDtoDAsync, m->before, m->memory, bytes, NULL);
    }
    if (gpu->failure)
        return;
    m->changed = m->state == ON_DEVICE ? hull(m->changed, span) : span;
    m->state = ON_DEVICE;
}

/* --- To the host --- */

static bool download(AfGpu *gpu, void *to, CUdeviceptr memory, const Mirror *m, AfSpan span)
{
    return AF_TRY(gpu, cuMemcpyDtoH, to, place_in(memory, m, span.low), bytes_of(span));
}

static void download_differences(AfGpu *gpu, const Mirror *m)
{
    size_t bytes = bytes_of(m->changed);
    char *home = (char *)m->changed.low, *now = host_memory(gpu, 2 * bytes);
    if (now && download(gpu, now, m->memory, m, m->changed) &&
        download(gpu, now + bytes, m->before, m, m->changed))
        for (size_t i = 0; i < bytes; i++)
            if (now[i] != now[bytes + i])
                home[i] = now[i];
    free(now);
}

static void bring_home(AfGpu *gpu, Mirror *m, bool writes)
{
    if (m->state == ON_DEVICE) {
        if (m->before)
            download_differences(gpu, m);
        else
            download(gpu, (void *)m->changed.low, m->memory, m, m->changed);
        af_free_device_memory(m->before);
        m->before = 0;
        m->state = ON_BOTH;
    }
    if (writes)
        m->state = ON_HOST;
}

static void fetch(AfCall *call, AfSpan span, bool writes)
{
    AfGpu *gpu = af_gpu_of(call);
    apply_patch(gpu);
    for (Mirror *m = gpu->mirrors, *next; m; m = next) {
        next = m->next;
        if (af_spans_meet(m->span, span))
            bring_home(gpu, m, writes);
        if (m->origin == STRANGER && span.high == INT64_MAX)
            drop_mirror(gpu, m);
    }
    if (gpu->failure)
        call->budget = -1;
}

static void touch(AfCall *call, AfSpan element, bool writes)
{
    AfGpu *gpu = af_gpu_of(call);
    Mirror *m = find_mirror(gpu, element);
    if (!m || m->state == ON_HOST || (m->state != ON_DEVICE && !writes))
        return;
    if (m->state < ON_HOST || ++m->touches > MOST_TOUCHES || (!writes && bytes_of(m->span) <= SMALL)) {
        fetch(call, element, writes);
        return;
    }
    apply_patch(gpu);
    if (!writes && af_spans_meet(element, m->changed))
        download(gpu, (void *)element.low, m->memory, m, element);
    if (writes || m->before)
        gpu->patch = element;
}

/* --- Which memory is mirrored --- */

static void cover(AfGpu *gpu, AfSpan span, Origin origin)
{
    Mirror *m = find_mirror(gpu, span);
    if (m && m->span.low <= span.low && span.high <= m->span.high)
        return;
    apply_patch(gpu);
    for (; m; m = find_mirror(gpu, span)) {
        span = hull(span, m->span);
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
    cover(af_gpu_of(call), af_span_of(array), ANNOUNCED);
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

bool af_open_device(AfCall *call, AfLoadedKernels **kernels, bool is_alone)
{
    AfGpu *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return false;
    *gpu = (AfGpu){
        {fetch, touch, note_buffer, forget_buffer, af_multiply_on_gpu}, kernels, .is_alone = is_alone};
    call->device = &gpu->hooks;
    call->is_pending = true;
    return true;
}

AfGpuFailure af_close_device(AfCall *call)
{
    AfGpu *gpu = af_gpu_of(call);
    /* Want of memory leaves the device in order, and what it has done so far counts. */
    CUresult first = gpu->failure;
    gpu->failure = first == CUDA_ERROR_OUT_OF_MEMORY ? 0 : first;
    af_flush(call);
    gpu->failure = first ? first : gpu->failure;
    while (gpu->mirrors)
        drop_mirror(gpu, gpu->mirrors);
    AfGpuFailure failure = {gpu->failure ? af_describe_failure(gpu->failure) : NULL,
                            gpu->failure == CUDA_ERROR_OUT_OF_MEMORY};
    free(gpu);
    call->device = NULL;
    call->is_pending = false;
    return failure;
}
