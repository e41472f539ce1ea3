/* driver.c - finds the CUDA driver and a device, once for the process. */
#include "driver.h"

#include "gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

enum { KEPT_SHARE = 4 }; /* the pool keeps up to this part of the device's memory between calls */

AfDriver af_driver;

static char problem[256];

CUresult af_leave_context(CUresult result)
{
    af_driver.cuCtxPopCurrent(&(CUcontext){0});
    return result;
}

const char *af_describe_failure(CUresult result)
{
    const char *text;
    return af_driver.cuGetErrorString(result, &text) ? "an unknown error" : text;
}

static bool find_functions(void)
{
    static const struct {
        const char *symbol;
        void *place;
    } functions[] = {
#define FUNCTION(name, suffix, parameters) {#name suffix, &af_driver.name},
#define CONSTANT(name, value)
#include "driver.def"
    };
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        snprintf(problem, sizeof problem, "NVIDIA's driver is not installed (%s)", dlerror());
        return false;
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (!(*(void **)functions[i].place = dlsym(library, functions[i].symbol))) {
            snprintf(problem, sizeof problem, "NVIDIA's driver is too old (it has no %s)",
                     functions[i].symbol);
            return false;
        }
    }
    return true;
}

static CUresult open_device(void)
{
    CUdevice device;
    CUresult result;
    size_t bytes;
    if ((result = af_driver.cuInit(0)) || (result = af_driver.cuDeviceGet(&device, 0)) ||
        (result = af_driver.cuDeviceTotalMem(&bytes, device)) ||
        (result = af_driver.cuDevicePrimaryCtxRetain(&af_driver.context, device)))
        return result;
    CUmemPoolProps kind = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    uint64_t kept = bytes / KEPT_SHARE;
    result = AF_DRIVE(cuMemPoolCreate, &af_driver.pool, &kind);
    return result ? result
                  : AF_DRIVE(cuMemPoolSetAttribute, af_driver.pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
}

static void start(void)
{
    CUresult result = find_functions() ? open_device() : 0;
    if (result)
        snprintf(problem, sizeof problem, "no GPU can be used (%s)", af_describe_failure(result));
}

const char *af_start_gpu(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return *problem ? problem : NULL;
}
