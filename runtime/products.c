/* products.c - NumPy's loop for matrix products, on the system's BLAS.
 * The prelude has made sure that the result is dense, and that each factor has a unit stride. */
#include "loops.h"

#include <complex.h>
#include <limits.h>

/* Fortran's interface, which every BLAS has. The lengths of its two strings come last. */
typedef void Gemm(const char *, const char *, const int *m, const int *n, const int *k, const void *alpha,
                  const void *a, const int *lda, const void *b, const int *ldb, const void *beta, void *c,
                  const int *ldc, size_t, size_t);
Gemm sgemm_, dgemm_, cgemm_, zgemm_;

typedef struct {
    const char *data;
    intptr_t rows, columns, row_step, column_step;
} Matrix;

/* How BLAS, for which columns are dense, is to read the transpose of a matrix. */
typedef struct {
    const char *operation; /* NULL if it cannot */
    int leading;
} Reading;

static int leading_dimension(intptr_t count, intptr_t step, intptr_t length, intptr_t unit, intptr_t bytes)
{
    intptr_t leading = count == 1 ? length : step % bytes ? 0 : step / bytes;
    return (unit == bytes || length == 1) && leading >= length && leading <= INT_MAX ? (int)leading : 0;
}

static Reading read_matrix(Matrix a, intptr_t bytes)
{
    int by_rows = leading_dimension(a.rows, a.row_step, a.columns, a.column_step, bytes);
    int by_columns = leading_dimension(a.columns, a.column_step, a.rows, a.row_step, bytes);
    if (a.rows > INT_MAX || a.columns > INT_MAX || !(by_rows || by_columns))
        return (Reading){NULL, 0};
    return by_rows ? (Reading){"N", by_rows} : (Reading){"T", by_columns};
}

/* Returns false, having done nothing, for what is empty, reversed, broadcast or vast. */
static bool multiply(Gemm *gemm, Matrix a, Matrix b, void *c, const void *one, const void *zero,
                     intptr_t bytes)
{
    Reading left = read_matrix(b, bytes), right = read_matrix(a, bytes);
    int m = (int)b.columns, n = (int)a.rows, k = (int)a.columns;
    if (!left.operation || !right.operation || !m || !n || !k)
        return false;
    gemm(left.operation, right.operation, &m, &n, &k, one, b.data, &left.leading, a.data, &right.leading,
         zero, c, &m, 1, 1);
    return true;
}

static const void *element(Matrix a, intptr_t i, intptr_t j)
{
    return a.data + i * a.row_step + j * a.column_step;
}

#define PRODUCT(name, T, gemm) \
    AF_DEFINE_LOOP(matmul_##name) \
    { \
        for (intptr_t outer = 0; outer < dims[0]; outer++) { \
            Matrix a = {args[0] + outer * steps[0], dims[1], dims[2], steps[3], steps[4]}; \
            Matrix b = {args[1] + outer * steps[1], dims[2], dims[3], steps[5], steps[6]}; \
            T *c = (T *)(args[2] + outer * steps[2]); \
            if (multiply(gemm, a, b, c, &(T){1}, &(T){0}, sizeof(T))) \
                continue; \
            for (intptr_t i = 0; i < a.rows; i++, c += b.columns) { \
                memset(c, 0, (size_t)b.columns * sizeof(T)); \
                for (intptr_t k = 0; k < a.columns; k++) \
                    for (intptr_t j = 0; j < b.columns; j++) \
                        c[j] += *(const T *)element(a, i, k) * *(const T *)element(b, k, j); \
            } \
        } \
    }

PRODUCT(f32_f32_f32, float, sgemm_)
PRODUCT(f64_f64_f64, double, dgemm_)
PRODUCT(c64_c64_c64, float complex, cgemm_)
PRODUCT(c128_c128_c128, double complex, zgemm_)
