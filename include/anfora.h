/* anfora.h - the types in which C talks to a library that `anfora build` has made.
 * They are part of the library format, so later releases only add to them. */
#ifndef ANFORA_H
#define ANFORA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ANFORA_FORMAT 1
#define ANFORA_MAX_RANK 8

#ifdef __cplusplus
extern "C" {
#endif

/* --- Numbers --- */

typedef enum {
    ANFORA_BOOL = 1,
    ANFORA_I8,
    ANFORA_I16,
    ANFORA_I32,
    ANFORA_I64,
    ANFORA_U8,
    ANFORA_U16,
    ANFORA_U32,
    ANFORA_U64,
    ANFORA_F16,
    ANFORA_F32,
    ANFORA_F64,
    ANFORA_C64,
    ANFORA_C128
} anfora_dtype;

typedef uint16_t anfora_f16; /* the bits of an IEEE half */

typedef struct {
    float real, imag;
} anfora_c64;

typedef struct {
    double real, imag;
} anfora_c128;

static inline int64_t anfora_item_size(anfora_dtype dtype)
{
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16};
    return sizes[dtype];
}

/* --- Arrays --- */

enum { ANFORA_READ_ONLY = 1 };

/* The element (i, j, ...) lies i * strides[0] + j * strides[1] + ... bytes after `data`. */
typedef struct {
    void *data;
    int32_t dtype; /* an anfora_dtype */
    int16_t rank;
    uint16_t flags;
    int64_t shape[ANFORA_MAX_RANK], strides[ANFORA_MAX_RANK];

    /* A library never releases an argument. A result that is a view of one has its `owner`, and no `release`.
     */
    void *owner;
    void (*release)(void *owner);
} anfora_array;

/* Describes the caller's own memory as a dense array in row-major order. */
static inline anfora_array anfora_dense(anfora_dtype dtype, void *data, int rank, const int64_t *shape)
{
    anfora_array array = {data, dtype, (int16_t)rank, 0, {0}, {0}, NULL, NULL};
    int64_t stride = anfora_item_size(dtype);
    for (int axis = rank <= ANFORA_MAX_RANK ? rank - 1 : -1; axis >= 0; stride *= shape[axis--]) {
        array.shape[axis] = shape[axis];
        array.strides[axis] = stride;
    }
    return array;
}

static inline anfora_array anfora_vector(anfora_dtype dtype, void *data, int64_t length)
{
    return anfora_dense(dtype, data, 1, &length);
}

static inline anfora_array anfora_matrix(anfora_dtype dtype, void *data, int64_t rows, int64_t columns)
{
    int64_t shape[] = {rows, columns};
    return anfora_dense(dtype, data, 2, shape);
}

/* The caller frees each array that a call gives it with this, from any thread. A second time does nothing. */
static inline void anfora_release(anfora_array *array)
{
    if (array->release)
        array->release(array->owner);
    array->data = array->owner = NULL;
    array->release = NULL;
}

/* --- Failures --- */

/* The exception that Python would raise, or the nearest of its bases. */
typedef enum {
    ANFORA_EXCEPTION = 1,
    ANFORA_TYPE_ERROR,
    ANFORA_VALUE_ERROR,
    ANFORA_INDEX_ERROR,
    ANFORA_KEY_ERROR,
    ANFORA_NAME_ERROR,
    ANFORA_ZERO_DIVISION_ERROR,
    ANFORA_OVERFLOW_ERROR, /* also for an int of more than 64 bits */
    ANFORA_ASSERTION_ERROR,
    ANFORA_MEMORY_ERROR,
    ANFORA_RECURSION_ERROR,
    ANFORA_NOT_IMPLEMENTED_ERROR /* also for a rare value that only Python can deal with */
} anfora_kind;

/* A call returns NULL, or else one of these. It belongs to the library, and stays valid. */
typedef struct {
    int32_t kind; /* an anfora_kind */
    int32_t line;
    const char *file, *function;
    const char *exception; /* the name of its class, as a traceback shows it */
    const char *message;
} anfora_status;

#ifdef __cplusplus
}
#endif

#endif
