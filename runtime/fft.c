/* fft.c - NumPy's loops for Fourier transforms in double precision, for code that has no NumPy.
 * Two rows go through Stockham's passes at once. A length with a large prime factor becomes a convolution,
 * as Bluestein showed. */
#include "loops.h"

#include <math.h>
#include <stdlib.h>

enum { LANES = 2, MOST_PAIRS = 4, LARGEST_RADIX = 31 };

typedef double Lanes __attribute__((vector_size(LANES * sizeof(double))));

typedef struct {
    Lanes re, im;
} Point;

typedef struct {
    double re, im;
} Root;

static Point sum(Point a, Point b)
{
    return (Point){a.re + b.re, a.im + b.im};
}

static Point difference(Point a, Point b)
{
    return (Point){a.re - b.re, a.im - b.im};
}

static Point turned(Point a, Root w)
{
    return (Point){a.re * w.re - a.im * w.im, a.re * w.im + a.im * w.re};
}

static Point conjugate(Point a)
{
    return (Point){a.re, -a.im};
}

/* --- Roots of unity --- */

/* exp(-2 pi i k / n), from the nearest quarter of a turn. */
static Root root(intptr_t k, intptr_t n)
{
    intptr_t quarters = (8 * k + n) / (2 * n);
    double angle = M_PI_2 * (double)(4 * k - quarters * n) / (double)n;
    Root w = {cos(angle), -sin(angle)};
    while (quarters--)
        w = (Root){w.im, -w.re};
    return w;
}

/* Most are the product of two that have been computed. */
static void find_roots(Root *roots, intptr_t n)
{
    intptr_t block = (intptr_t)sqrt((double)n) + 1;
    for (intptr_t first = 0; first < n; first += block) {
        Root a = root(first, n);
        for (intptr_t k = 0; k < block && first + k < n; k++) {
            Root b = first ? roots[k] : root(k, n);
            roots[first + k] = (Root){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
        }
    }
}

/* --- Lengths with small factors --- */

/* 0 if it has no small one. */
static int radix_for(intptr_t n)
{
    int radix = n % 4 ? 2 : 4;
    while (n % radix && radix <= LARGEST_RADIX)
        radix++;
    return radix <= LARGEST_RADIX ? radix : 0;
}

static bool is_smooth(intptr_t n)
{
    while (n > 1 && radix_for(n))
        n /= radix_for(n);
    return n == 1;
}

/* The transform of 2, 4 or an odd number of points, whose roots of unity are `step` apart. */
static inline void butterfly(const Point *x, Point *y, int radix, const Root *roots, intptr_t step)
{
    if (radix == 2) {
        y[0] = sum(x[0], x[1]);
        y[1] = difference(x[0], x[1]);
    } else if (radix == 4) {
        Point even = sum(x[0], x[2]), odd = sum(x[1], x[3]), a = difference(x[0], x[2]),
              b = difference(x[1], x[3]);
        y[0] = sum(even, odd);
        y[1] = sum(a, (Point){b.im, -b.re});
        y[2] = difference(even, odd);
        y[3] = difference(a, (Point){b.im, -b.re});
    } else {
        y[0] = x[0];
        for (int k = 1; 2 * k < radix; k++) {
            Point a = x[0], b = {{0}, {0}};
            for (int j = 1; 2 * j < radix; j++) {
                Root w = roots[j * k % radix * step];
                Point even = sum(x[j], x[radix - j]), odd = difference(x[j], x[radix - j]);
                a = sum(a, (Point){even.re * w.re, even.im * w.re});
                b = sum(b, (Point){-odd.im * w.im, odd.re * w.im});
            }
            y[0] = sum(y[0], sum(x[k], x[radix - k]));
            y[k] = sum(a, b);
            y[radix - k] = difference(a, b);
        }
    }
}

/* `from` holds `stride` interleaved sequences, each of `radix` parts of a length. */
static inline __attribute__((always_inline)) void
run_pass(const Point *from, Point *to, int radix, intptr_t length, intptr_t stride, const Root *roots)
{
    for (intptr_t p = 0; p < length; p++) {
        for (intptr_t q = 0; q < stride; q++) {
            Point x[LARGEST_RADIX], y[LARGEST_RADIX];
#pragma GCC unroll 5
            for (int j = 0; j < radix; j++)
                x[j] = from[q + stride * (p + j * length)];
            butterfly(x, y, radix, roots, length * stride);
#pragma GCC unroll 5
            for (int k = 0; k < radix; k++)
                to[q + stride * (radix * p + k)] = k && p ? turned(y[k], roots[k * p * stride]) : y[k];
        }
    }
}

typedef struct {
    intptr_t n, padded; /* which are equal if n is smooth */
    Point *points, *spare, *kernel;
    Point *pairs[MOST_PAIRS]; /* of rows, each of which is `points` in its turn */
    Root *roots, *chirp;
} Plan;

static void run_passes(Plan *plan)
{
    for (intptr_t length = plan->padded, stride = 1; length > 1;) {
        int radix = radix_for(length);
        Point *from = plan->points, *to = plan->spare;
        length /= radix;
        switch (radix) {
        case 2: run_pass(from, to, 2, length, stride, plan->roots); break;
        case 3: run_pass(from, to, 3, length, stride, plan->roots); break;
        case 4: run_pass(from, to, 4, length, stride, plan->roots); break;
        case 5: run_pass(from, to, 5, length, stride, plan->roots); break;
        default: run_pass(from, to, radix, length, stride, plan->roots);
        }
        stride *= radix;
        plan->points = to;
        plan->spare = from;
    }
}

/* --- Any length --- */

static void prepare_convolution(Plan *plan)
{
    memset(plan->points, 0, (size_t)plan->padded * sizeof(Point));
    for (intptr_t k = 0, square = 0; k < plan->n; square = (square + 2 * k++ + 1) % (2 * plan->n)) {
        Root w = plan->chirp[k] = root(square, 2 * plan->n);
        Point unit = {.re = {1.0 / (double)plan->padded}};
        plan->points[k] = plan->points[(plan->padded - k) % plan->padded] = conjugate(turned(unit, w));
    }
    run_passes(plan);
    memcpy(plan->kernel, plan->points, (size_t)plan->padded * sizeof(Point));
}

/* Returns the block that it lives in, or NULL. Its arrays are set off, so as not to compete for the cache. */
static void *make_plan(Plan *plan, intptr_t n, int npairs)
{
    size_t padded = is_smooth(n) ? (size_t)n : (size_t)4 << (63 - __builtin_clzll((uint64_t)n));
    size_t extra = padded == (size_t)n ? 0 : padded, room = padded + 6, rows = (size_t)(npairs + 1) * room;
    Point *points = af_loop_memory((rows + extra) * sizeof(Point) + (padded + extra) * sizeof(Root));
    if (!points)
        return NULL;
    Root *roots = (Root *)(points + rows + extra);
    *plan = (Plan){n, (intptr_t)padded, points + room, points, points + rows, {NULL}, roots, roots + padded};
    find_roots(roots, plan->padded);
    if (extra)
        prepare_convolution(plan);
    for (int i = 0; i < npairs; i++)
        plan->pairs[i] = i ? points + (size_t)(i + 1) * room : plan->points;
    return points;
}

static void transform(Plan *plan)
{
    if (plan->padded == plan->n) {
        run_passes(plan);
        return;
    }
    for (intptr_t k = 0; k < plan->padded; k++)
        plan->points[k] = k < plan->n ? turned(plan->points[k], plan->chirp[k]) : (Point){{0}, {0}};
    run_passes(plan);
    for (intptr_t k = 0; k < plan->padded; k++)
        plan->points[k] =
            conjugate(turned(plan->points[k], (Root){plan->kernel[k].re[0], plan->kernel[k].im[0]}));
    run_passes(plan);
    for (intptr_t k = 0; k < plan->n; k++)
        plan->points[k] = turned(conjugate(plan->points[k]), plan->chirp[k]);
}

/* --- The loops. Each has an input, which it pads or cuts, a factor and an output --- */

enum { INVERSE = 1, FROM_REALS = 2, TO_REALS = 4 };

/* A few rows of an operand. If their number is odd, the last is taken twice. */
typedef struct {
    char *first;
    intptr_t count, length, row_step, step;
} Rows;

static double *element(const Rows *rows, intptr_t row, intptr_t k)
{
    return (double *)(rows->first + (row - (row == rows->count)) * rows->row_step + k * rows->step);
}

/* An inverse transform is a forward one of the conjugates. Of a real signal's, only half is given. */
static inline void read_rows(const Plan *plan, Rows rows, int kind)
{
    intptr_t n = plan->n, wanted = kind & TO_REALS ? n / 2 + 1 : n;
    for (intptr_t k = 0; k < wanted; k++) {
        bool is_real = kind & FROM_REALS || (kind & TO_REALS && (!k || 2 * k == n));
        for (intptr_t row = 0; row < rows.count; row += LANES) {
            Point x = {{0}, {0}}, *points = plan->pairs[row / LANES];
            if (k < rows.length) {
                const double *a = element(&rows, row, k), *b = element(&rows, row + 1, k);
                x = (Point){{a[0], b[0]}, {is_real ? 0 : a[1], is_real ? 0 : b[1]}};
            }
            points[k] = kind & INVERSE && !is_real ? conjugate(x) : x;
            if (kind & TO_REALS && !is_real)
                points[n - k] = x;
        }
    }
}

static inline void write_rows(const Plan *plan, Rows rows, double factor, int kind)
{
    for (intptr_t k = 0; k < rows.length; k++) {
        for (intptr_t row = 0; row < rows.count; row += LANES) {
            Point x = plan->pairs[row / LANES][k];
            double *a = element(&rows, row, k), *b = element(&rows, row + 1, k);
            x = (Point){x.re * factor, x.im * (kind & INVERSE ? -factor : factor)};
            a[0] = x.re[0], b[0] = x.re[1];
            if (!(kind & TO_REALS))
                a[1] = x.im[0], b[1] = x.im[1];
        }
    }
}

/* Columns are read several at a time, as they share the lines of the cache. The prelude gives one factor. */
static inline __attribute__((always_inline)) void run(char **args, const intptr_t *dims,
                                                      const intptr_t *steps, intptr_t n, int kind)
{
    Plan plan;
    intptr_t most = dims[0] > LANES && labs(steps[0]) < labs(steps[3]) ? LANES * MOST_PAIRS : LANES;
    void *memory = make_plan(&plan, n, (int)most / LANES);
    for (intptr_t row = 0; memory && row < dims[0]; row += most) {
        intptr_t count = dims[0] - row < most ? dims[0] - row : most;
        read_rows(&plan, (Rows){args[0] + row * steps[0], count, dims[1], steps[0], steps[3]}, kind);
        for (Point **pair = plan.pairs; (pair - plan.pairs) * LANES < count; pair++) {
            plan.points = *pair;
            transform(&plan);
            *pair = plan.points;
        }
        write_rows(&plan, (Rows){args[2] + row * steps[2], count, dims[2], steps[2], steps[4]},
                   *(double *)args[1], kind);
    }
    af_block_free(memory);
}

#define LOOP(name, n, kind) \
    AF_DEFINE_LOOP(name) \
    { \
        run(args, dims, steps, n, kind); \
    }

LOOP(fft_c128_f64_c128, dims[2], 0)
LOOP(ifft_c128_f64_c128, dims[2], INVERSE)
LOOP(rfft_n_even_f64_f64_c128, 2 * dims[2] - 2, FROM_REALS)
LOOP(rfft_n_odd_f64_f64_c128, 2 * dims[2] - 1, FROM_REALS)
LOOP(irfft_c128_f64_f64, dims[2], INVERSE | TO_REALS)
