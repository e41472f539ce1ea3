/* numpy_api.h - NumPy's C API. One file of each extension module defines AF_DEFINE_NUMPY_API. */
#ifndef AF_INFER_NUMPY_API_H
#define AF_INFER_NUMPY_API_H

#include "base/context.h"
#include "runtime.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL af_numpy_array_api
#define PY_UFUNC_UNIQUE_SYMBOL af_numpy_ufunc_api
#ifndef AF_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#define NO_IMPORT_UFUNC
#endif

#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#include <numpy/ufuncobject.h>

static inline const AfStrided *af_strided_array(AfStridedRoom *room, PyArrayObject *array)
{
    return af_strided(room, PyArray_DATA(array), PyArray_ITEMSIZE(array), PyArray_NDIM(array),
                      PyArray_DIMS(array), PyArray_STRIDES(array));
}

/* Before 2.3, NumPy's shortcuts for powers are in `array ** scalar`, and not in the ufunc's loop. */
static inline bool af_has_old_power(void)
{
    enum { API_OF_2_3 = 0x14 };
    return PyArray_GetNDArrayCFeatureVersion() < API_OF_2_3;
}

static inline bool af_deprecates_shape_stores(void)
{
    enum { API_OF_2_5 = 0x16 };
    return PyArray_GetNDArrayCFeatureVersion() >= API_OF_2_5;
}

#endif
