/* cublas.c - does the work of NumPy's loop for matrix products on the device, if cuBLAS is installed.
 * It takes matrices by columns, so it is asked for the transposed product of the transposed operands. */
#include "device.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>

typedef void *cublasHandle_t;
typedef int cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType;

enum {
#define FUNCTION(name, suffix, parameters)
#define CONSTANT(name, value) name = (value),
#include "cublas.def"
};

static struct {
#define FUNCTION(name, suffix, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
#define CONSTANT(name, value)
#include "cublas.def"
    cublasHandle_t handle; /* NULL if there is no library */
} cublas;

static void start(void)
{
    void *library = RTLD_DEFAULT;
    if (!dlsym(library, "cublasCreate_v2") && !(library = dlopen("libcublas.so.13", RTLD_NOW)) &&
        !(library = dlopen("libcublas.so.12", RTLD_NOW)))
        return;
#define FUNCTION(name, suffix, parameters) *(void **)&cublas.name = dlsym(library, #name suffix);
#define CONSTANT(name, value)
#include "cublas.def"
    af_driver.cuCtxPushCurrent(af_driver.context);
    if (af_leave_context(cublas.cublasCreate(&cublas.handle)))
        cublas.handle = NULL;
}

/* A stack of matrices. Strides count elements. */
typedef struct {
    int64_t data;
    const int64_t *outer_strides; /* in bytes */
    cublasOperation_t operation;
    int64_t leading;
    AfStrided *view;
} Operand;

typedef struct {
    int64_t rank, rows, depth, columns, item_bytes;
    const int64_t *extents;
    cudaDataType type;
    bool is_double;
} Product;

/* False unless the rows or the columns are dense, and apart. */
static bool find_layout(Operand *x, AfAxis rows, AfAxis columns, int64_t item_bytes)
{
    for (x->operation = CUBLAS_OP_N; x->operation <= CUBLAS_OP_T; x->operation++) {
        AfAxis along = x->operation ? rows : columns, across = x->operation ? columns : rows;
        x->leading = across.extent == 1 ? along.extent : across.stride / item_bytes;
        if ((along.extent == 1 || along.stride == item_bytes) &&
            (across.extent == 1 || across.stride % item_bytes == 0) && along.extent > 0 &&
            x->leading >= along.extent && x->leading <= INT_MAX && across.extent <= INT_MAX)
            return x->data % item_bytes == 0;
    }
    return false;
}

static bool read_operand(Operand *x, const Product *p, const AfInnerCall *call, int64_t i)
{
    const int64_t *steps = call->words + call->rank + call->ndims,
                  *own = steps + call->nsteps + i * (2 + p->rank);
    AfAxis rows = {i == 1 ? p->depth : p->rows, steps[2 * i]},
           columns = {i ? p->columns : p->depth, steps[2 * i + 1]};
    x->data = own[1];
    x->outer_strides = own + 2;
    *x->view = (AfStrided){(char *)x->data, p->item_bytes, p->rank + 2};
    x->view->axes[p->rank] = rows;
    x->view->axes[p->rank + 1] = columns;
    for (int64_t axis = 0; axis < p->rank; axis++) {
        x->view->axes[axis] = (AfAxis){p->extents[axis], x->outer_strides[axis]};
        if (x->outer_strides[axis] < 0 || x->outer_strides[axis] % p->item_bytes ||
            p->extents[axis] > INT_MAX)
            return false;
    }
    return af_span_of(x->view).high && find_layout(x, rows, columns, p->item_bytes);
}

static long long batch_stride(const Product *p, const Operand *x)
{
    return p->rank ? x->outer_strides[p->rank - 1] / p->item_bytes : 0;
}

/* cuBLAS itself walks the last outer axis. Returns its status. */
static int multiply_from(const Product *p, int64_t axis, Operand a, Operand b, Operand c)
{
    static const union {
        float singles[2];
        double doubles[2];
    } ones[] = {{.singles = {1}}, {.doubles = {1}}}, zero = {.doubles = {0}};
    if (axis + 1 >= p->rank)
        return cublas.cublasGemmStridedBatchedEx(
            cublas.handle, b.operation, a.operation, (int)p->columns, (int)p->rows, (int)p->depth,
            &ones[p->is_double], (void *)b.data, p->type, (int)b.leading, batch_stride(p, &b), (void *)a.data,
            p->type, (int)a.leading, batch_stride(p, &a), &zero, (void *)c.data, p->type, (int)c.leading,
            batch_stride(p, &c), p->rank ? (int)p->extents[axis] : 1,
            p->is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    int status = 0;
    for (int64_t k = 0; k < p->extents[axis] && !status; k++) {
        status = multiply_from(p, axis + 1, a, b, c);
        a.data += a.outer_strides[axis];
        b.data += b.outer_strides[axis];
        c.data += c.outer_strides[axis];
    }
    return status;
}

bool af_multiply_on_gpu(AfCall *caller, const AfInnerCall *call)
{
    static const struct {
        cudaDataType type;
        int64_t bytes;
    } kinds[] = {[AF_PRODUCT_F32] = {CUDA_R_32F, 4}, {CUDA_R_64F, 8}, {CUDA_C_32F, 8}, {CUDA_C_64F, 16}};
    enum { PRODUCTS_PER_UNIT = 16 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the handle */
    AfGpu *gpu = af_gpu_of(caller);
    const int64_t *dims = call->words + call->rank;
    Product p = {call->rank,
                 dims[0],
                 dims[1],
                 dims[2],
                 kinds[call->product].bytes,
                 call->words,
                 kinds[call->product].type,
                 call->product == AF_PRODUCT_F64 || call->product == AF_PRODUCT_C128};
    AfStridedRoom room[3];
    Operand x[3];
    pthread_once(&once, start);
    for (int64_t i = 0; i < 3; i++) {
        x[i].view = &room[i].array;
        if (!cublas.handle || !read_operand(&x[i], &p, call, i))
            return false;
    }
    for (int i = 0; i < 3; i++)
        af_cover_span(gpu, af_span_of(x[i].view));
    for (int i = 0; i < 3; i++)
        x[i].data += af_mirror(gpu, af_span_of(x[i].view));
    af_will_overwrite(gpu, x[2].view);
    int64_t work = 1;
    for (int64_t i = 0; i < call->rank + 3; i++)
        work = af_saturating_product(work, call->words[i]);
    af_keep_pace(caller, work / PRODUCTS_PER_UNIT);
    if (gpu->failure)
        return false;
    pthread_mutex_lock(&lock);
    af_driver.cuCtxPushCurrent(af_driver.context);
    int status = af_leave_context(multiply_from(&p, 0, x[0], x[1], x[2]));
    pthread_mutex_unlock(&lock);
    return !status;
}
