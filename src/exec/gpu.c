/* gpu.c - the host's side of a run whose kernels are on a GPU. */
#include "cuda/gpu.h"
#include "exec/run.h"
#include "infer/numpy_api.h"

static bool call_finder(const char *name)
{
    py_auto finder = PyImport_ImportModule("anfora._cuda");
    py_auto result = finder ? PyObject_CallMethod(finder, name, NULL) : NULL;
    return result;
}

void af_load_cublas(void)
{
    if (!call_finder("load_cublas"))
        PyErr_WriteUnraisable(NULL);
}

bool af_require_gpu(void)
{
    const char *problem = af_start_gpu();
    if (problem)
        return PyErr_Format(PyExc_RuntimeError, "target 'cuda' is not available: %s", problem);
    return call_finder("read_libdevice");
}

static void report(AfRun *run, AfGpuFailure failure)
{
    if (!failure.text || run->late_error[0])
        return;
    PyErr_Format(failure.is_out_of_memory ? PyExc_MemoryError : PyExc_RuntimeError, "the GPU has failed: %s",
                 failure.text);
    PyErr_Fetch(&run->late_error[0], &run->late_error[1], &run->late_error[2]);
}

int64_t af_run_with_gpu(AfRun *run, AfLoadedKernels **kernels)
{
    AfStridedRoom room;
    if (!af_open_device(&run->call, kernels))
        return AF_SITE_NO_MEMORY;
    for (uint32_t i = 0; i < run->plan->input_arrays; i++)
        if (run->owners[i].host)
            af_announce_array(&run->call, af_strided_array(&room, run->owners[i].host));
    int64_t site = run->version->code(&run->call);
    AfGpuFailure failure = af_close_device(&run->call);
    af_end_services(run);
    report(run, failure);
    return site;
}
