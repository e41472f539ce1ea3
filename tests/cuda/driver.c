/* driver.c - a stand-in for libcuda.so.1 and cuBLAS, which runs kernels on the CPU. tests/stand_in.py builds
 * and loads it. Its memory is apart from the host's, starts as garbage and ends at a guard page. Each thread
 * of a block is a coroutine, and they take turns from the last to the first, so a kernel that counts on an
 * order goes wrong. */
#include "cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_CONTEXT = 201, INVALID_IMAGE = 218, LAUNCH_FAILED = 719 };
enum { PAGE = 4096, WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 64 * 1024 };

#define FUNCTION(name, suffix, parameters) CUresult name parameters __asm__(#name suffix);
#define CONSTANT(name, value)
#include "cuda/driver.def"

/* What tests read and set. */
struct {
    int64_t launches, products, uploads, uploaded, downloads, downloaded, in_use, modules;
    int64_t memory, devices, breaks;
    void *(*compile)(const char *text); /* gives a handle for dlsym */
} stand_in = {.memory = INT64_MAX, .devices = 1};

const int anfora_driver_takes_llvm = 1;

/* --- Contexts --- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* held from a push to its pop */
static _Thread_local bool has_context;

#define NEEDS(condition, error) \
    if (!has_context || !(condition)) \
    return has_context ? (error) : INVALID_CONTEXT

CUresult cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : stand_in.devices ? 0 : NO_DEVICE;
}

CUresult cuGetErrorString(CUresult result, const char **text)
{
    *text = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
            : result == NO_DEVICE              ? "no CUDA-capable device is detected"
            : result == LAUNCH_FAILED          ? "unspecified launch failure"
                                               : "invalid argument";
    return 0;
}

CUresult cuDeviceGet(CUdevice *device, int number)
{
    *device = number;
    return 0;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    *bytes = (size_t)1 << 30;
    return device;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = &lock;
    return device;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    has_context = context == &lock && !pthread_mutex_lock(&lock);
    return has_context ? 0 : INVALID_CONTEXT;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    NEEDS(context, INVALID_VALUE);
    has_context = false;
    return pthread_mutex_unlock(&lock);
}

/* --- Memory --- */

typedef struct Block {
    struct Block *next;
    CUdeviceptr start;
    size_t bytes, mapped;
} Block;

static Block *blocks;

static Block **find_block(CUdeviceptr start, size_t bytes)
{
    Block **link = &blocks;
    while (*link && (start < (*link)->start || start + bytes > (*link)->start + (*link)->bytes))
        link = &(*link)->next;
    return link;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *kind)
{
    NEEDS(kind->allocType == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    *pool = (void *)&blocks;
    return 0;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    NEEDS(pool == (void *)&blocks && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value, INVALID_VALUE);
    return 0;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *start, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    NEEDS(pool == (void *)&blocks && bytes && !stream, INVALID_VALUE);
    NEEDS(stand_in.in_use + (int64_t)bytes <= stand_in.memory, CUDA_ERROR_OUT_OF_MEMORY);
    size_t usable = (sizeof(Block) + bytes + 16 + PAGE - 1) / PAGE * PAGE;
    Block *block = mmap(NULL, usable + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    NEEDS(block != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    memset(block, 0x7b, usable);
    mprotect((char *)block + usable, PAGE, PROT_NONE);
    *start = ((uintptr_t)block + usable - bytes) / 16 * 16;
    *block = (Block){blocks, *start, bytes, usable + PAGE};
    blocks = block;
    stand_in.in_use += (int64_t)bytes;
    return 0;
}

CUresult cuMemFreeAsync(CUdeviceptr start, CUstream stream)
{
    Block **link = find_block(start, 1), *block = *link;
    NEEDS(block && block->start == start && !stream, INVALID_VALUE);
    *link = block->next;
    stand_in.in_use -= (int64_t)block->bytes;
    return munmap(block, block->mapped);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    NEEDS(*find_block(to, bytes), INVALID_VALUE);
    memcpy((void *)to, from, bytes);
    stand_in.uploads++;
    stand_in.uploaded += (int64_t)bytes;
    return 0;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return stream ? INVALID_VALUE : cuMemcpyHtoD(to, from, bytes);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    NEEDS(*find_block(from, bytes), INVALID_VALUE);
    memcpy(to, (void *)from, bytes);
    stand_in.downloads++;
    stand_in.downloaded += (int64_t)bytes;
    return 0;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    NEEDS(*find_block(to, bytes) && *find_block(from, bytes) && !stream, INVALID_VALUE);
    memcpy((void *)to, (void *)from, bytes);
    return 0;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)
{
    NEEDS(*find_block(to, bytes) && !stream, INVALID_VALUE);
    memset((void *)to, value, bytes);
    return 0;
}

/* --- Modules --- */

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    /* The compiler is in Python, whose garbage collector and other threads may call the driver meanwhile. */
    CUcontext context;
    NEEDS(!cuCtxPopCurrent(&context), INVALID_CONTEXT);
    *module = stand_in.compile(image);
    cuCtxPushCurrent(&lock);
    NEEDS(*module, INVALID_IMAGE);
    stand_in.modules++;
    return 0;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    NEEDS(*function = dlsym(module, name), INVALID_VALUE);
    return 0;
}

CUresult cuModuleUnload(CUmodule module)
{
    NEEDS(!dlclose(module), INVALID_VALUE);
    stand_in.modules--;
    return 0;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    NEEDS(!stream, INVALID_VALUE);
    return 0;
}

/* --- Threads --- */

typedef struct {
    ucontext_t context;
    enum { READY, AT_SHUFFLE, AT_BARRIER, DONE } status;
    uint32_t members, bit, offered, received;
} Thread;

static struct {
    void (*kernel)(void *block);
    void *parameter;
    uint32_t block, width, height, running;
    ucontext_t scheduler;
    Thread threads[MOST_THREADS];
    char stacks[MOST_THREADS][STACK_BYTES];
} grid;

#define INTRINSIC(name, parameters) \
    uint32_t name parameters; \
    uint32_t name parameters

#define REGISTER(name, value) \
    INTRINSIC(nvvm_read_ptx_sreg_##name, (void)) \
    { \
        return value; \
    }

REGISTER(ctaid_x, grid.block)
REGISTER(laneid, grid.running % WARP)
REGISTER(ntid_x, grid.width)
REGISTER(ntid_y, grid.height)
REGISTER(tid_x, grid.running % grid.width)
REGISTER(tid_y, grid.running / grid.width)

static uint32_t stop_at(int status)
{
    Thread *self = &grid.threads[grid.running];
    self->status = status;
    swapcontext(&self->context, &grid.scheduler);
    return self->received;
}

INTRINSIC(nvvm_shfl_sync_bfly_i32, (uint32_t members, uint32_t value, uint32_t bit, uint32_t clamp))
{
    Thread *self = &grid.threads[grid.running];
    self->members = clamp == WARP - 1 ? members : 0;
    self->offered = value;
    self->bit = bit;
    return stop_at(AT_SHUFFLE);
}

INTRINSIC(nvvm_barrier, (void))
{
    return stop_at(AT_BARRIER);
}

static void run_thread(void)
{
    grid.kernel(grid.parameter);
    stop_at(DONE);
}

/* All the members of a shuffle must have come to it, and they must include the thread and its partner. */
static bool finish_shuffle(uint32_t i, uint32_t count)
{
    uint32_t first = i / WARP * WARP, members = grid.threads[i].members;
    for (uint32_t lane = 0; lane < WARP; lane++) {
        const Thread *other = &grid.threads[first + lane];
        if (members >> lane & 1 &&
            (first + lane >= count || other->status != AT_SHUFFLE || other->members != members ||
             other->bit >= WARP || !(members >> (lane ^ other->bit) & 1)))
            return false;
    }
    for (uint32_t lane = 0; lane < WARP; lane++) {
        Thread *other = &grid.threads[first + lane];
        if (members >> lane & 1) {
            other->received = grid.threads[first + (lane ^ other->bit)].offered;
            other->status = READY;
        }
    }
    return members >> i % WARP & 1;
}

/* Returns false if the threads wait for each other in vain. */
static bool run_block(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        Thread *t = &grid.threads[i];
        if (!t->context.uc_stack.ss_sp)
            getcontext(&t->context);
        t->context.uc_stack = (stack_t){.ss_sp = grid.stacks[i], .ss_size = STACK_BYTES};
        makecontext(&t->context, run_thread, 0);
        t->status = READY;
    }
    for (;;) {
        uint32_t counts[DONE + 1] = {0};
        for (grid.running = count; grid.running--;) {
            if (grid.threads[grid.running].status == READY)
                swapcontext(&grid.scheduler, &grid.threads[grid.running].context);
            counts[grid.threads[grid.running].status]++;
        }
        bool goes_on = counts[AT_BARRIER] == count;
        for (uint32_t i = 0; i < count; i++) {
            if (counts[AT_BARRIER] == count)
                grid.threads[i].status = READY;
            goes_on |= grid.threads[i].status == AT_SHUFFLE && finish_shuffle(i, count);
        }
        if (!goes_on)
            return counts[DONE] == count;
    }
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                        unsigned x, unsigned y, unsigned z, unsigned shared_bytes, CUstream stream,
                        void **parameters, void **extra)
{
    NEEDS(blocks_x && blocks_x <= INT32_MAX && blocks_y * blocks_z * z == 1 && x && y &&
              x * y <= MOST_THREADS && !shared_bytes && !stream && !extra,
          INVALID_VALUE);
    NEEDS(!stand_in.breaks, LAUNCH_FAILED);
    memcpy((void *)&grid.kernel, (void *)&function, sizeof function);
    grid.parameter = parameters[0];
    grid.width = x;
    grid.height = y;
    stand_in.launches++;
    for (grid.block = blocks_x; grid.block--;)
        NEEDS(run_block(x * y), LAUNCH_FAILED);
    return 0;
}

/* --- cuBLAS --- */

typedef struct {
    char *data;
    int type, transposed, leading;
} Matrix;

static size_t bytes_of(int type)
{
    return (size_t)4 << (type & 1) << (type >> 2);
}

static char *element(Matrix m, size_t row, size_t column)
{
    return m.data + bytes_of(m.type) * (m.transposed ? row * m.leading + column : column * m.leading + row);
}

static double _Complex read_element(Matrix m, size_t row, size_t column)
{
    char *x = element(m, row, column);
    return m.type == 0   ? *(float *)x
           : m.type == 1 ? *(double *)x
           : m.type == 4 ? *(float _Complex *)x
                         : *(double _Complex *)x;
}

static bool is_valid(Matrix m, int rows, int columns)
{
    return m.leading >= (m.transposed ? columns : rows) &&
           *find_block((uintptr_t)m.data,
                       (size_t)(element(m, rows - 1, columns - 1) - m.data) + bytes_of(m.type));
}

int cublasCreate_v2(void **handle)
{
    NEEDS(*handle = &lock, INVALID_VALUE);
    return 0;
}

int cublasGemmStridedBatchedEx(void *handle, int a_transposed, int b_transposed, int rows, int columns,
                               int depth, char *alpha, char *a_data, int a_type, int a_leading,
                               long long a_stride, char *b_data, int b_type, int b_leading,
                               long long b_stride, char *beta, char *c_data, int type, int c_leading,
                               long long c_stride, int count, int compute, int algorithm)
{
    NEEDS(handle == &lock && a_type == type && b_type == type && compute == (type & 1 ? 70 : 68) &&
              algorithm == -1 && read_element((Matrix){alpha, type}, 0, 0) == 1 &&
              read_element((Matrix){beta, type}, 0, 0) == 0,
          INVALID_VALUE);
    for (size_t step = 0; step < count * bytes_of(type); step += bytes_of(type)) {
        Matrix a = {a_data + step * a_stride, type, a_transposed, a_leading};
        Matrix b = {b_data + step * b_stride, type, b_transposed, b_leading};
        Matrix c = {c_data + step * c_stride, type, false, c_leading};
        NEEDS(is_valid(a, rows, depth) && is_valid(b, depth, columns) && is_valid(c, rows, columns),
              INVALID_VALUE);
        for (size_t at = 0; at < (size_t)rows * columns; at++) {
            double _Complex sum = 0;
            for (int k = 0; k < depth; k++)
                sum += read_element(a, at % rows, k) * read_element(b, k, at / rows);
            float _Complex single = (float _Complex)sum;
            memcpy(element(c, at % rows, at / rows), type & 1 ? (void *)&sum : (void *)&single,
                   bytes_of(type));
        }
    }
    stand_in.products++;
    return 0;
}
