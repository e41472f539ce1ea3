"""Reductions, keyword arguments and common array routines."""

import numpy as np

from .helpers import INF, NAN, attempt, warned, wave


def case_native_float32_sum_is_pairwise(jit):
    """Summing a million float32 values keeps pairwise accuracy."""

    @jit
    def f(a):
        return a.sum(), np.mean(a)

    return f(np.full(1_000_000, 0.1, np.float32))


def case_native_sum_widens_small_integers(jit):
    """Sums and products of small integers accumulate in 64 bits."""

    @jit
    def f(a):
        return a.sum(), a.prod(), a.cumsum(), a.max(), a.mean()

    return [f(np.array([100, 120, 7], t)) for t in (np.int8, np.uint8, np.int32)]


def case_native_axis_arguments(jit):
    """Reductions accept positive, negative and tuple axes."""

    @jit
    def f(a):
        return a.sum(axis=0), a.max(axis=-1), a.mean(axis=(0, 2)), np.min(a, 1), a.argmin(axis=1)

    return f(wave(2, 3, 4))


def case_axis_given_at_run_time(jit):
    """The axis may differ from call to call."""

    @jit
    def f(a, axis):
        return a.sum(axis=axis)

    return [f(wave(2, 3, 4), k) for k in (0, 1, 2, -1, -3)]


def case_native_softmax_keepdims(jit):
    """keepdims leaves an axis to broadcast against."""

    @jit
    def f(x):
        e = np.exp(x - x.max(axis=-1, keepdims=True))
        return e / e.sum(axis=-1, keepdims=True)

    return f(wave(3, 5)), f(wave(2, 2, 3).astype(np.float32))


def case_native_dtype_argument(jit):
    """dtype= sets the type that the arithmetic is done in."""

    @jit
    def f(a):
        return a.sum(dtype=np.int8), a.sum(dtype=np.float32), np.multiply(a, a, dtype=np.int32)

    return f(np.array([100, 100, 90], np.int8))


def case_native_out_argument(jit):
    """out= is filled and is itself the result."""

    @jit
    def f(a, o, r):
        return np.multiply(a, 2, out=o), np.sum(a, axis=0, out=r)

    o, r = np.zeros((2, 3)), np.ones(3)
    x, y = f(wave(2, 3), o, r)
    return x is o, y is r, o, r


def case_native_nan_in_extrema(jit):
    """A nan anywhere wins max, min, argmax and argmin."""

    @jit
    def f(a):
        return a.max(), a.min(), a.argmax(), a.argmin()

    return [f(np.where(np.arange(19) == k, NAN, wave(19))) for k in (0, 7, 18, -1)]


def case_native_variance_with_large_offset(jit):
    """Variance subtracts the mean before squaring."""

    @jit
    def f(a):
        return a.var(), a.std(), np.std(a, ddof=1)

    return f(wave(64) + 2.0**32)


def case_native_matrix_products(jit):
    """Matrix products handle vectors, transposes and integers."""

    @jit
    def f(m, v):
        return m @ v, m.T @ m, np.dot(v, v), np.outer(v, v)

    return f(wave(2, 3), wave(3)), f(np.arange(6).reshape(2, 3), np.array([1, -2, 3]))


def case_native_any_all_count(jit):
    """Truth reductions give NumPy bools and treat nan as true."""

    @jit
    def f(a):
        return a.any(), a.all(), (a > 0).sum(), np.any(a < 0)

    return f(np.array([0.0, NAN])), f(np.array([-1.0, 2.0])), f(np.zeros(0))


def case_where_argument(jit):
    """where= skips elements, leaving out= untouched and raising no warning."""

    @jit
    def f(a, b):
        o = np.full(a.shape, -1.0)
        np.divide(a, b, out=o, where=b != 0)
        return o, a.sum(where=b != 0), a.max(where=b > 9, initial=-7.0)

    return warned(f, np.array([1.0, 2.0, 3.0]), np.array([2.0, 0.0, 4.0]))


def case_empty_reductions(jit):
    """max of nothing raises while mean of nothing warns."""

    @jit
    def top(a):
        return a.max()

    @jit
    def mean(a):
        return a.mean()

    return top(np.ones(2)), attempt(top, np.ones(0)), warned(mean, np.ones(0))


def case_bad_axis(jit):
    """Out-of-range and repeated axes raise."""

    @jit
    def f(a, axis):
        return a.sum(axis=axis)

    return [attempt(f, wave(2, 2), k) for k in (1, None, 2, -3, (0, 0), ())]


def case_sorting_routines(jit):
    """Sorting puts nan last and a stable argsort keeps ties in order."""

    @jit
    def f(a):
        return np.sort(a), np.argsort(a, kind="stable"), np.unique(a[:4], return_counts=True)

    return f(np.array([2.0, -1.0, 2.0, -INF, NAN, -1.0]))


def case_ufunc_methods(jit):
    """reduce, accumulate, outer and reduceat work on binary ufuncs."""

    @jit
    def f(a):
        return (
            np.subtract.reduce(a),
            np.maximum.accumulate(a),
            np.add.outer(a, a),
            np.add.reduceat(a, [0, 3, 1]),
        )

    return f(np.array([4, 1, 7, 2]))


def case_library_calls_between_loops(jit):
    """Linear algebra, FFT and einsum calls mix with loops."""

    @jit
    def f(m, v):
        for i in range(len(v)):
            m[i, i] += 20
        x = np.linalg.solve(m, v)
        return x, np.abs(np.fft.rfft(x)), np.einsum("ij,j->i", m, x)

    return f(wave(4, 4), wave(4))


def case_joining_and_reshaping(jit):
    """Joining routines promote dtypes and a bad reshape raises."""

    @jit
    def f(a, b, n):
        return np.concatenate((a, b)).reshape(n, -1), np.stack([a, b], axis=1), np.roll(a, -1), np.diff(b)

    a, b = np.arange(3, dtype=np.int16), np.array([1, 4, 9], np.float32)
    return f(a, b, 2), attempt(f, a, b, 4)
