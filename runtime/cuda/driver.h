/* driver.h - the CUDA driver, which is found at run time. The names are those of cuda.h, which is not needed.
 * All work goes to the default stream of the first device's primary context, as that of CuPy and torch does.
 */
#ifndef AF_RUNTIME_CUDA_DRIVER_H
#define AF_RUNTIME_CUDA_DRIVER_H

#include <stddef.h>

typedef int CUresult, CUdevice, CUmemPool_attribute;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUfunction, *CUmemoryPool, *CUmodule, *CUstream;

typedef struct {
    int allocType, handleTypes;
    struct {
        int type, id;
    } location;
    void *rest[9];
} CUmemPoolProps;

enum {
#define FUNCTION(name, suffix, parameters)
#define CONSTANT(name, value) name = (value),
#include "driver.def"
};

typedef struct {
#define FUNCTION(name, suffix, parameters) \
    CUresult(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
#define CONSTANT(name, value)
#include "driver.def"
    CUcontext context;
    CUmemoryPool pool;
} AfDriver;

extern AfDriver af_driver; /* once af_start_gpu has succeeded */

/* Calls the driver in our context, and leaves the thread's own as it was. */
#define AF_DRIVE(name, ...) \
    af_leave_context((af_driver.cuCtxPushCurrent(af_driver.context), af_driver.name(__VA_ARGS__)))

CUresult af_leave_context(CUresult result);
const char *af_describe_failure(CUresult result);

#endif
