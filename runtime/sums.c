/* sums.c - sums and products of floats in NumPy's own order, for programs, which have to print its digits.
 *
 * NumPy walks an array from its largest stride to its smallest. If the innermost axes are reduced, it takes
 * them a *batch* at a time, adds each batch pairwise, and the batches in turn. All else is taken in turn. */
#include "job.h"
#include "loops.h"

#include <stdlib.h>

enum { BUFFER = 8192, LONGEST_LEAF = 128, ACCUMULATORS = 8 };

typedef struct {
    intptr_t extent;
    intptr_t stride;           /* of the user's array, which decides the order */
    intptr_t step, total_step; /* of its elements as they are taken, and of the totals: 0 if it is reduced */
} Axis;

typedef struct {
    Axis axes[AF_MOST_SUMMED_AXES + 1]; /* the innermost first */
    int rank, nbatched;                 /* the axes that batches are cut from */
    intptr_t block, period, batch;      /* their elements; no batch crosses the end of a period */
    int options, parts;                 /* a complex number has two */
    bool is_empty;
} Walk;

/* --- The order --- */

/* An axis that is broadcast has no say. */
static void insert_axis(Walk *w, Axis axis)
{
    int at = w->rank++;
    for (int i = at - 1; i >= 0 && axis.stride; i--) {
        if (w->axes[i].stride && labs(w->axes[i].stride) <= labs(axis.stride))
            break;
        at = w->axes[i].stride ? i : at;
    }
    memmove(w->axes + at + 1, w->axes + at, (size_t)(w->rank - 1 - at) * sizeof axis);
    w->axes[at] = axis;
}

static void merge_axes(Walk *w)
{
    Axis *last = w->axes;
    for (const Axis *next = last + 1; next < w->axes + w->rank; next++) {
        if (next->stride == last->stride * last->extent && next->step == last->step * last->extent &&
            next->total_step == last->total_step * last->extent)
            last->extent *= next->extent;
        else
            *++last = *next;
    }
    w->rank = (int)(last - w->axes) + 1;
}

/* A batch is a buffer's worth. From NumPy 2.3 on it is made of whole rows or planes, and a long row that
 * needs no buffer is one batch. */
static void choose_batches(Walk *w)
{
    intptr_t core = 1;
    w->block = w->period = 1;
    for (; w->nbatched < w->rank && !w->axes[w->nbatched].total_step; w->nbatched++) {
        bool fits = w->block <= BUFFER;
        core = fits ? w->block : core;
        w->block *= w->axes[w->nbatched].extent;
        w->period = fits ? w->block : w->period;
    }
    if (!(w->options & AF_SUM_BY_ROWS))
        w->period = w->block, w->batch = BUFFER;
    else if (core == 1 && !(w->options & AF_SUM_IS_CAST))
        w->batch = w->period;
    else
        w->batch = BUFFER / core * core;
}

static Walk plan_walk(const intptr_t *extents, const intptr_t *steps, int options, int parts)
{
    int rank = options / AF_SUM_AXIS;
    Walk w = {.axes = {{.extent = 1}}, .options = options, .parts = parts};
    for (int i = rank - 1; i >= 0; i--)
        if (extents[i] != 1)
            insert_axis(&w, (Axis){extents[i], steps[i], steps[rank + i], steps[2 * rank + i]});
    merge_axes(&w);
    for (int i = 0; i < w.rank; i++)
        w.is_empty |= !w.axes[i].extent;
    if (!(options & AF_SUM_MULTIPLIES) && !w.is_empty)
        choose_batches(&w);
    return w;
}

static const char *find_element(const Walk *w, const char *block, intptr_t k)
{
    for (const Axis *axis = w->axes; k; k /= axis++->extent)
        block += k % axis->extent * axis->step;
    return block;
}

/* --- The arithmetic, for each precision --- */

#define AT(T, data, k, step) (*(T *)((data) + (k) * (step)))

#define SUMS(T) \
    static inline T add_leaf_##T(const char *x, intptr_t n, intptr_t step, int width) \
    { \
        T sums[ACCUMULATORS] = {0}; \
        intptr_t i = 0; \
        for (; i + width <= n; i += width) \
            _Pragma("GCC unroll 8") for (int k = 0; k < width; k++) sums[k] += AT(T, x, i + k, step); \
        T sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7])); \
        for (; i < n; i++) \
            sum += AT(T, x, i, step); \
        return sum; \
    } \
\
    static T add_pairwise_##T(const char *x, intptr_t n, intptr_t step, int parts) \
    { \
        intptr_t half = (n * parts / 2 & -ACCUMULATORS) >> (parts - 1); \
        if (n * parts > LONGEST_LEAF) \
            return add_pairwise_##T(x, half, step, parts) + \
                   add_pairwise_##T(x + half * step, n - half, step, parts); \
        return parts == 2          ? add_leaf_##T(x, n, step, ACCUMULATORS / 2) \
               : step == sizeof(T) ? add_leaf_##T(x, n, sizeof(T), ACCUMULATORS) \
                                   : add_leaf_##T(x, n, step, ACCUMULATORS); \
    } \
\
    static T add_rows_##T(const Walk *w, const char *block, intptr_t first, intptr_t n) \
    { \
        T buffer[BUFFER]; \
        for (intptr_t done = 0; done < n;) { \
            const char *row = find_element(w, block, first + done); \
            intptr_t count = af_least(n - done, w->axes->extent - (first + done) % w->axes->extent); \
            if (count == n) \
                return add_pairwise_##T(row, n, w->axes->step, w->parts); \
            for (intptr_t i = 0; i < count; i++) \
                buffer[done++] = AT(T, row, i, w->axes->step); \
        } \
        return add_pairwise_##T((char *)buffer, n, sizeof(T), w->parts); \
    } \
\
    static void add_block_##T(const Walk *w, const char *x, char *total) \
    { \
        if (w->nbatched == 1 && w->block <= w->batch) { \
            *(T *)total += add_pairwise_##T(x, w->block, w->axes->step, w->parts); \
            return; \
        } \
        for (intptr_t start = 0; start < w->block; start += w->period) \
            for (intptr_t k = 0; k < w->period; k += w->batch) \
                *(T *)total += add_rows_##T(w, x, start + k, af_least(w->batch, w->period - k)); \
    } \
\
    static void take_row_##T(const Walk *w, const char *x, char *totals) \
    { \
        typedef T Vector __attribute__((vector_size(16), aligned(sizeof(T)), may_alias)); \
        Axis row = *w->axes; \
        intptr_t i = 0, lanes = sizeof(Vector) / sizeof(T); \
        for (; w->options & AF_SUM_MULTIPLIES && i < row.extent; i++) \
            AT(T, totals, i, row.total_step) *= AT(T, x, i, row.step); \
        for (; row.step == sizeof(T) && row.total_step == sizeof(T) && i + lanes <= row.extent; i += lanes) \
            AT(Vector, totals, i, sizeof(T)) += AT(Vector, x, i, sizeof(T)); \
        for (; i < row.extent; i++) \
            AT(T, totals, i, row.total_step) += AT(T, x, i, row.step); \
    }

SUMS(float)
SUMS(double)

/* --- The loops --- */

typedef void Innermost(const Walk *w, const char *x, char *totals);

static void walk(const Walk *w, int rank, const char *x, char *totals, Innermost *innermost)
{
    const Axis *axis = &w->axes[rank - 1];
    if (rank == 1 || rank == w->nbatched)
        innermost(w, x, totals);
    else
        for (intptr_t i = 0; i < axis->extent; i++)
            walk(w, rank - 1, x + i * axis->step, totals + i * axis->total_step, innermost);
}

#define LOOP(name, T, parts) \
    void af_sum_##name(char **args, const intptr_t *dims, const intptr_t *steps, void *options) \
    { \
        Walk w = plan_walk(dims + 1, steps + 3, (int)(intptr_t)options, parts); \
        for (size_t at = 0; !w.is_empty && at < (parts) * sizeof(T); at += sizeof(T)) \
            walk(&w, w.rank, args[1] + at, args[2] + at, w.nbatched ? add_block_##T : take_row_##T); \
    }

LOOP(f32, float, 1)
LOOP(f64, double, 1)
LOOP(c64, float, 2)
LOOP(c128, double, 2)
