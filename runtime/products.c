/* products.c - NumPy's loop for matrix products, on the system's BLAS.
 * The prelude has made sure that the result is dense, and that each factor has a unit stride. */
#include "loops.h"
#include "threads.h"

#include <complex.h>
#include <limits.h>

/* Fortran's interface, which every BLAS has. The lengths of the two strings come last. */
typedef void Gemm(const char *, const char *, const int *m, const int *n, const int *k, const void *alpha,
                  const void *a, const int *lda, const void *b, const int *ldb, const void *beta, void *c,
                  const int *ldc, size_t, size_t);
typedef void Syrk(const char *, const char *, const int *n, const int *k, const void *alpha, const void *a,
                  const int *lda, const void *beta, void *c, const int *ldc, size_t, size_t);
Gemm sgemm_, dgemm_, cgemm_, zgemm_;
Syrk ssyrk_, dsyrk_, csyrk_, zsyrk_;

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

typedef struct {
    Gemm *gemm;
    Syrk *syrk;
    const void *one, *zero;
    intptr_t bytes;
} Routines;

typedef struct {
    const Routines *blas;
    Matrix a, b;
    char *c;
    Reading left, right;
    intptr_t panel; /* the rows that BLAS gets at a time */
    int parts;
} Product;

static void multiply_part(const void *shared, int part)
{
    const Product *p = shared;
    int m = (int)p->b.columns, k = (int)p->a.columns;
    intptr_t panels = (p->a.rows - 1) / p->panel + 1;
    for (intptr_t i = panels * part / p->parts; i < panels * (part + 1) / p->parts; i++) {
        intptr_t first = i * p->panel;
        int n = (int)(p->a.rows - first < p->panel ? p->a.rows - first : p->panel);
        p->blas->gemm(p->left.operation, p->right.operation, &m, &n, &k, p->blas->one, p->b.data,
                      &p->left.leading, p->a.data + first * p->a.row_step, &p->right.leading, p->blas->zero,
                      p->c + first * m * p->blas->bytes, &m, 1, 1);
    }
}

/* BLAS clears all of a result before it adds to it. So a tall one with a small factor is made in panels that
 * stay in the cache, and that are too small for BLAS's own threads. */
static void multiply_in_panels(Product *p)
{
    enum { UNTHREADED = 1 << 18, LEAST_PANEL = 32, LEAST_PANELS = 16 };
    intptr_t panel = UNTHREADED / (p->b.rows * p->b.columns) / LEAST_PANEL * LEAST_PANEL;
    if (panel && p->a.rows >= LEAST_PANELS * panel) {
        p->panel = panel;
        p->parts = af_threads();
        af_run_tasks(multiply_part, p, p->parts, false);
    } else {
        multiply_part(p, 0);
    }
}

static bool are_transposes(Matrix a, Matrix b)
{
    return a.data == b.data && a.rows == b.columns && a.row_step == b.column_step &&
           a.column_step == b.row_step;
}

/* The result is symmetric, and so half of it is enough. */
static void multiply_by_transpose(const Product *p)
{
    int n = (int)p->a.rows, k = (int)p->a.columns;
    intptr_t bytes = p->blas->bytes;
    p->blas->syrk("L", p->left.operation, &n, &k, p->blas->one, p->b.data, &p->left.leading, p->blas->zero,
                  p->c, &n, 1, 1);
    for (intptr_t i = 0; i < n; i++)
        for (intptr_t j = 0; j < i; j++)
            memcpy(p->c + (i * n + j) * bytes, p->c + (j * n + i) * bytes, (size_t)bytes);
}

/* Returns false, having done nothing, for what is empty, reversed, broadcast or vast. */
static bool multiply(const Routines *blas, Matrix a, Matrix b, void *c)
{
    Product p = {blas, a, b, c, read_matrix(b, blas->bytes), read_matrix(a, blas->bytes), a.rows, 1};
    if (!p.left.operation || !p.right.operation || !a.rows || !a.columns || !b.columns)
        return false;
    if (are_transposes(a, b))
        multiply_by_transpose(&p);
    else
        multiply_in_panels(&p);
    return true;
}

static const void *element(Matrix a, intptr_t i, intptr_t j)
{
    return a.data + i * a.row_step + j * a.column_step;
}

#define PRODUCT(name, T, letter) \
    AF_DEFINE_LOOP(matmul_##name) \
    { \
        for (intptr_t outer = 0; outer < dims[0]; outer++) { \
            Matrix a = {args[0] + outer * steps[0], dims[1], dims[2], steps[3], steps[4]}; \
            Matrix b = {args[1] + outer * steps[1], dims[2], dims[3], steps[5], steps[6]}; \
            T *c = (T *)(args[2] + outer * steps[2]); \
            if (multiply(&(Routines){letter##gemm_, letter##syrk_, &(T){1}, &(T){0}, sizeof(T)}, a, b, c)) \
                continue; \
            for (intptr_t i = 0; i < a.rows; i++, c += b.columns) { \
                memset(c, 0, (size_t)b.columns * sizeof(T)); \
                for (intptr_t k = 0; k < a.columns; k++) \
                    for (intptr_t j = 0; j < b.columns; j++) \
                        c[j] += *(const T *)element(a, i, k) * *(const T *)element(b, k, j); \
            } \
        } \
    }

PRODUCT(f32_f32_f32, float, s)
PRODUCT(f64_f64_f64, double, d)
PRODUCT(c64_c64_c64, float complex, c)
PRODUCT(c128_c128_c128, double complex, z)
