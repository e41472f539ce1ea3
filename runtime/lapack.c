/* lapack.c - NumPy's loops for the linear algebra of real matrices, on the system's LAPACK.
 * As in NumPy, each matrix is copied to Fortran's order, and a failure shows as an invalid operation. */
#include "loops.h"

#include <fenv.h>
#include <limits.h>
#include <math.h>

void dgetrs_(const char *operation, const int *n, const int *nrhs, const double *a, const int *lda,
             const int *pivots, double *b, const int *ldb, int *info, size_t);
void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);
void dpotrf_(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t);
void dsyevd_(const char *job, const char *triangle, const int *n, double *a, const int *lda, double *values,
             double *work, const int *lwork, int *iwork, const int *liwork, int *info, size_t, size_t);

/* One matrix of a stack. The first operand is in `a`. */
typedef struct {
    char *operands[3];
    const intptr_t *steps; /* along the core axes of the operands that follow */
    int n, ncolumns;
    double *a, *spare; /* which has room for n * ncolumns numbers */
    int *pivots;
    const char *triangle;
} Problem;

typedef bool Solver(Problem *p);

static void copy(double *dense, char *data, int rows, int columns, const intptr_t steps[2], bool inwards)
{
    for (intptr_t j = 0; j < columns; j++) {
        for (intptr_t i = 0; i < rows; i++, dense++) {
            double *element = (double *)(data + i * steps[0] + (j ? j * steps[1] : 0));
            *(inwards ? dense : element) = *(inwards ? element : dense);
        }
    }
}

static void run(Solver *solve, int noperands, intptr_t ncolumns, const char *triangle, char **args,
                const intptr_t *dims, const intptr_t *steps)
{
    size_t n = (size_t)dims[1];
    bool fits = n <= INT_MAX / 4 && ncolumns <= INT_MAX, had_failed = fetestexcept(FE_INVALID);
    double *memory = af_loop_memory(fits ? n * (n + (size_t)ncolumns + 1) * sizeof *memory : SIZE_MAX);
    bool ok = memory;
    for (intptr_t outer = 0; ok && outer < dims[0]; outer++) {
        Problem p = {{NULL},
                     steps + noperands + 2,
                     (int)n,
                     (int)ncolumns,
                     memory,
                     memory + n * n,
                     (int *)(memory + n * (n + (size_t)ncolumns)),
                     triangle};
        for (int i = 0; i < noperands; i++)
            p.operands[i] = args[i] + outer * steps[i];
        copy(p.a, p.operands[0], p.n, p.n, steps + noperands, true);
        ok = solve(&p);
    }
    af_block_free(memory);
    if (!ok)
        feraiseexcept(FE_INVALID);
    else if (!had_failed && fetestexcept(FE_INVALID))
        feclearexcept(FE_INVALID);
}

/* --- Gaussian elimination, which for a small matrix takes less time than to enter LAPACK --- */

enum { LARGEST_SMALL = 8 };

static void swap(double *a, double *b)
{
    double first = *a;
    *a = *b;
    *b = first;
}

/* Clears a column below its k-th element, by the multipliers in the k-th column of a matrix. */
static void eliminate(double *column, const double *multipliers, int k, int n)
{
    for (int i = k + 1; i < n; i++)
        column[i] -= multipliers[i] * column[k];
}

/* Replaces `a` by L and U. Returns false if it is singular. */
static bool decompose(Problem *p)
{
    int n = p->n, info = 0;
    if (n > LARGEST_SMALL)
        dgetrf_(&n, &n, p->a, &n, p->pivots, &info);
    for (int k = 0; k < n && n <= LARGEST_SMALL; k++) {
        double *column = p->a + k * n;
        int pivot = k;
        for (int i = k + 1; i < n; i++)
            pivot = isgreater(fabs(column[i]), fabs(column[pivot])) ? i : pivot;
        if (column[pivot] == 0)
            return false;
        p->pivots[k] = pivot + 1;
        for (int j = 0; j < n; j++)
            swap(&p->a[j * n + k], &p->a[j * n + pivot]);
        for (int i = k + 1; i < n; i++)
            column[i] /= column[k];
        for (int j = k + 1; j < n; j++)
            eliminate(p->a + j * n, column, k, n);
    }
    return !info;
}

static void substitute(const Problem *p, double *x)
{
    int n = p->n;
    for (int k = 0; k < n; k++)
        swap(&x[k], &x[p->pivots[k] - 1]);
    for (int k = 0; k < n; k++)
        eliminate(x, p->a + k * n, k, n);
    for (int k = n - 1; k >= 0; k--) {
        x[k] /= p->a[k * n + k];
        for (int i = 0; i < k; i++)
            x[i] -= p->a[k * n + i] * x[k];
    }
}

/* --- The problems --- */

/* Solves for the columns in `spare`. */
static bool solve_into(Problem *p, char *result, const intptr_t *steps)
{
    if (!decompose(p))
        return false;
    if (p->n > LARGEST_SMALL)
        dgetrs_("N", &p->n, &p->ncolumns, p->a, &p->n, p->pivots, p->spare, &p->n, &(int){0}, 1);
    for (intptr_t j = 0; j < p->ncolumns && p->n <= LARGEST_SMALL; j++)
        substitute(p, p->spare + j * p->n);
    copy(p->spare, result, p->n, p->ncolumns, steps, false);
    return true;
}

static bool solve_for_matrix(Problem *p)
{
    copy(p->spare, p->operands[1], p->n, p->ncolumns, p->steps, true);
    return solve_into(p, p->operands[2], p->steps + 2);
}

static bool solve_for_vector(Problem *p)
{
    copy(p->spare, p->operands[1], p->n, 1, p->steps, true);
    return solve_into(p, p->operands[2], p->steps + 1);
}

static bool invert(Problem *p)
{
    for (intptr_t i = 0; i < (intptr_t)p->n * p->n; i++)
        p->spare[i] = i % (p->n + 1) == 0;
    return solve_into(p, p->operands[1], p->steps);
}

/* Returns the logarithm of the determinant's size. */
static double factorise(Problem *p, double *sign)
{
    bool is_regular = decompose(p);
    double logarithm = 0;
    *sign = is_regular;
    for (intptr_t i = 0; i < p->n && is_regular; i++) {
        double x = p->a[i * (p->n + 1)];
        *sign *= (x < 0) != (p->pivots[i] != i + 1) ? -1 : 1;
        logarithm += log(fabs(x));
    }
    return is_regular ? logarithm : -INFINITY;
}

static bool find_determinant(Problem *p)
{
    double sign, size = exp(factorise(p, &sign));
    *(double *)p->operands[1] = sign * size;
    return true;
}

static bool find_log_determinant(Problem *p)
{
    *(double *)p->operands[2] = factorise(p, (double *)p->operands[1]);
    return true;
}

static bool find_cholesky_factor(Problem *p)
{
    int info = 0;
    if (p->n)
        dpotrf_(p->triangle, &p->n, p->a, &p->n, &info, 1);
    for (intptr_t j = 0; j < p->n; j++)
        for (intptr_t i = 0; i < j; i++)
            p->a[*p->triangle == 'L' ? j * p->n + i : i * p->n + j] = 0;
    copy(p->a, p->operands[1], p->n, p->n, p->steps, false);
    return !info;
}

static bool find_eigenvalues(Problem *p)
{
    const char *job = p->operands[2] ? "V" : "N";
    int info = 0, asks = -1, nintegers = 0;
    double room = 0;
    if (!p->n)
        return true;
    dsyevd_(job, p->triangle, &p->n, p->a, &p->n, p->spare, &room, &asks, &nintegers, &asks, &info, 1, 1);
    int nreals = room <= INT_MAX ? (int)room : 0;
    double *work = af_loop_memory(nreals ? ((size_t)nreals + (size_t)nintegers) * sizeof *work : SIZE_MAX);
    if (!work)
        return false;
    dsyevd_(job, p->triangle, &p->n, p->a, &p->n, p->spare, work, &nreals, (int *)(work + nreals), &nintegers,
            &info, 1, 1);
    af_block_free(work);
    copy(p->spare, p->operands[1], p->n, 1, p->steps, false);
    if (p->operands[2])
        copy(p->a, p->operands[2], p->n, p->n, p->steps + 1, false);
    return !info;
}

#define LOOP(name, solver, noperands, ncolumns, triangle) \
    AF_DEFINE_LOOP(name) \
    { \
        run(solver, noperands, ncolumns, triangle, args, dims, steps); \
    }

LOOP(solve_f64_f64_f64, solve_for_matrix, 3, dims[2], NULL)
LOOP(solve1_f64_f64_f64, solve_for_vector, 3, 1, NULL)
LOOP(inv_f64_f64, invert, 2, dims[1], NULL)
LOOP(det_f64_f64, find_determinant, 2, 0, NULL)
LOOP(slogdet_f64_f64_f64, find_log_determinant, 3, 0, NULL)
LOOP(cholesky_lo_f64_f64, find_cholesky_factor, 2, 0, "L")
LOOP(cholesky_up_f64_f64, find_cholesky_factor, 2, 0, "U")
LOOP(eigvalsh_lo_f64_f64, find_eigenvalues, 2, 1, "L")
LOOP(eigvalsh_up_f64_f64, find_eigenvalues, 2, 1, "U")
LOOP(eigh_lo_f64_f64_f64, find_eigenvalues, 3, 1, "L")
LOOP(eigh_up_f64_f64_f64, find_eigenvalues, 3, 1, "U")
