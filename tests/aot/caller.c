/* caller.c - uses two libraries through their headers, as C or as C++. Any leak or stray access shows in
 * ASan. */
#include "kernels.h"
#include "twin.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 4, SIDE = 300 };

static double grid[SIDE][SIDE];

static double at(const anfora_array *a, int64_t i, int64_t j)
{
    return *(double *)((char *)a->data + i * a->strides[0] + j * a->strides[1]);
}

/* Large enough for each library's own threads. */
static void *blend_often(void *kept)
{
    anfora_array a = anfora_matrix(ANFORA_F64, grid, SIDE, SIDE),
                 row = anfora_matrix(ANFORA_F64, grid, 1, SIDE);
    anfora_array *result = (anfora_array *)kept;
    for (int round = 0; round < 20; round++) {
        anfora_release(result);
        assert(!(round % 2 ? kernels_blend : twin_blend)(&a, round % 4 < 2 ? &a : &row, result));
        assert(at(result, 7, 9) == 2 * grid[7][9] + grid[round % 4 < 2 ? 7 : 0][9]);
    }
    return NULL;
}

static void share_between_threads(void)
{
    pthread_t threads[THREADS];
    anfora_array results[THREADS];
    memset(results, 0, sizeof results);
    for (int i = 0; i < SIDE * SIDE; i++)
        grid[i / SIDE][i % SIDE] = i;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, blend_often, &results[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        anfora_release(&results[i]);
    }
}

static void own_results(void)
{
    float columns[2][3] = {{1, 2, 3}, {4, 5, 6}};
    anfora_array a = {columns, ANFORA_F32, 2, 0, {3, 2}, {4, 12}, columns, NULL}, same, fresh, transposed,
                 global;
    assert(!kernels_views(&a, &same, NULL, &fresh, &transposed, &global));
    assert(same.data == columns && same.owner == columns && !same.release);
    assert(global.flags & ANFORA_READ_ONLY && !global.release);
    anfora_release(&fresh);
    anfora_release(&fresh);
    assert(!kernels_views(&a, NULL, NULL, NULL, NULL, NULL));
    assert(transposed.shape[0] == 2 && ((float *)transposed.data)[5] == 7);
    anfora_release(&transposed);
}

int main(void)
{
    double x[] = {1, 2, 3, 4, 5, 6}, sum = 0;
    anfora_array v = anfora_vector(ANFORA_F64, x, 6), m = anfora_matrix(ANFORA_F64, x, 2, 3), y;
    assert(!kernels_total(&v, 4, &sum) && sum == 10);
    assert(!kernels_layer(&m, &y, &sum) && sum == 21 && fabs(at(&y, 1, 1) - 2 * sin(49)) < 1e-14);
    anfora_release(&y);
    own_results();
    share_between_threads();

    assert(kernels_total(&m, 1, &sum)->kind == ANFORA_TYPE_ERROR);
    assert(kernels_total(NULL, 1, &sum)->kind == ANFORA_TYPE_ERROR);
    const anfora_status *status = kernels_total(&v, 7, &sum);
    assert(status->kind == ANFORA_INDEX_ERROR && sum == 21);
    printf("%s:%d: %s in %s\n", status->file, status->line, status->exception, status->function);
    return 0;
}
