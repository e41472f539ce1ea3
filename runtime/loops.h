/* loops.h - those of NumPy's inner loops that code without NumPy can have. */
#ifndef AF_LOOPS_H
#define AF_LOOPS_H

#include "runtime.h"

#include <string.h>

/* Each is named after its ufunc and the types of its operands. */
#define AF_LOOPS(LOOP) \
    LOOP(fft_c128_f64_c128) \
    LOOP(ifft_c128_f64_c128) \
    LOOP(rfft_n_even_f64_f64_c128) \
    LOOP(rfft_n_odd_f64_f64_c128) \
    LOOP(irfft_c128_f64_f64) \
    LOOP(matmul_f32_f32_f32) \
    LOOP(matmul_f64_f64_f64) \
    LOOP(matmul_c64_c64_c64) \
    LOOP(matmul_c128_c128_c128) \
    LOOP(solve_f64_f64_f64) \
    LOOP(solve1_f64_f64_f64) \
    LOOP(inv_f64_f64) \
    LOOP(det_f64_f64) \
    LOOP(slogdet_f64_f64_f64) \
    LOOP(cholesky_lo_f64_f64) \
    LOOP(cholesky_up_f64_f64) \
    LOOP(eigvalsh_lo_f64_f64) \
    LOOP(eigvalsh_up_f64_f64) \
    LOOP(eigh_lo_f64_f64_f64) \
    LOOP(eigh_up_f64_f64_f64)

#define AF_DEFINE_LOOP(name) \
    void af_loop_##name(char **args, const intptr_t *dims, const intptr_t *steps, \
                        __attribute__((unused)) void *data)
#define AF_DECLARE_LOOP(name) AF_DEFINE_LOOP(name);
AF_LOOPS(AF_DECLARE_LOOP)

/* SORT(the elements' type, an integer type of that size, how it is ordered) */
#define AF_SORTS(SORT) \
    SORT(bool, uint8_t, UNSIGNED) \
    SORT(i8, int8_t, SIGNED) \
    SORT(i16, int16_t, SIGNED) \
    SORT(i32, int32_t, SIGNED) \
    SORT(i64, int64_t, SIGNED) \
    SORT(u8, uint8_t, UNSIGNED) \
    SORT(u16, uint16_t, UNSIGNED) \
    SORT(u32, uint32_t, UNSIGNED) \
    SORT(u64, uint64_t, UNSIGNED) \
    SORT(f16, uint16_t, HALF) \
    SORT(f32, uint32_t, SINGLE) \
    SORT(f64, uint64_t, DOUBLE)

#define AF_DECLARE_SORTS(name, T, order) \
    int af_sort_##name(void *data, intptr_t n, void *unused); \
    int af_argsort_##name(void *data, intptr_t *indices, intptr_t n, void *unused);
AF_SORTS(AF_DECLARE_SORTS)

/* These take an array, the same in the dtype of the result, and totals that have been started and are spread
 * over its shape. Their data is a sum of options. */
AfInnerLoop af_sum_f32, af_sum_f64, af_sum_c64, af_sum_c128;

enum {
    AF_SUM_MULTIPLIES = 1,
    AF_SUM_IS_CAST = 2, /* NumPy would convert the elements as it goes */
    AF_SUM_BY_ROWS = 4, /* as from NumPy 2.3 on */
    AF_SUM_AXIS = 8,    /* once for each */
    AF_MOST_SUMMED_AXES = 8,
};

static inline bool af_has_loop(const char *symbol)
{
#define AF_IS_LOOP(name) || !strcmp(symbol, "af_loop_" #name)
    return false AF_LOOPS(AF_IS_LOOP);
}

#endif
