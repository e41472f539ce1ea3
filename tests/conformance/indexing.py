"""Basic, fancy and boolean indexing and their errors."""

import numpy as np

from .helpers import attempt, wave


def case_native_negative_indices(jit):
    """Negative indices count from the end on every axis."""

    @jit
    def f(a, i, j):
        return a[i, j], a[i][j], a[-1, -1], a[i]

    a = wave(3, 4)
    return f(a, -3, -4), f(a, 2, -1), f(a, np.int8(-2), np.uint8(1))


def case_native_loop_index_wraps_once(jit):
    """An index of i - 1 reads the last element when i is zero."""

    @jit
    def f(a):
        out = np.empty_like(a)
        for i in range(len(a)):
            out[i] = a[i] - a[i - 1]
        return out

    return f(wave(19)), f(wave(1))


def case_native_slice_bounds_clamp(jit):
    """Slice bounds clamp for positive and negative steps."""

    @jit
    def f(a, lo, hi, step):
        return a[lo:hi:step]

    a = np.arange(7)
    return [f(a, lo, hi, s) for lo in (-99, -2, 0, 5, 99) for hi in (-99, -1, 3, 99) for s in (1, 3, -1, -2)]


def case_native_omitted_slice_bounds(jit):
    """Omitted bounds follow the step's sign, and minus zero is zero."""

    @jit
    def f(a, k):
        return a[::-1], a[k::-1], a[:k:-1], a[:-k], a[-k:]

    return f(np.arange(5), 0), f(np.arange(5), 2)


def case_native_newaxis_and_ellipsis(jit):
    """None inserts an axis and an ellipsis stands for the rest."""

    @jit
    def f(a):
        return a[..., 0], a[1, ...], a[:, None, 1], a[0, 0, :, None] * a[1, 1, None, :]

    return f(wave(2, 3, 4))


def case_native_slice_store_broadcasts(jit):
    """Slice stores broadcast scalars, rows and columns."""

    @jit
    def f(a, row):
        a[0] = 9
        a[1:, ::-1] = row
        a[2:, :2] += row[:2, None]

    a = np.zeros((4, 3))
    return f(a, np.array([1.0, 2.0, 3.0])), a


def case_native_gather(jit):
    """Integer-array indexing accepts repeats and negatives and takes the index's shape."""

    @jit
    def f(a, idx):
        return a[idx]

    return (
        f(wave(6), np.array([5, -6, 2, 2])),
        f(wave(6), np.array([[0, 1], [-1, 1]], np.int32)),
        f(wave(3, 2), np.array([2, 0])),
    )


def case_native_duplicate_index_update(jit):
    """An augmented fancy store counts a repeated index once."""

    @jit
    def f(a, idx, v):
        a[idx] += v
        return a

    return f(np.zeros(4), np.array([1, 1, 3, 1]), np.array([1.0, 2.0, 4.0, 8.0]))


def case_native_boolean_select_and_store(jit):
    """A mask selects in row-major order and can be stored through."""

    @jit
    def f(a):
        picked = a[a > 0]
        a[a < 0] = 0.0
        a[a > 3] *= -1
        return picked, a[a > 99]

    a = wave(3, 4)
    return f(a), a


def case_native_indirect_histogram(jit):
    """A loop of indirect updates counts every repeat."""

    @jit
    def f(keys, n):
        h = np.zeros(n, np.int64)
        for k in keys:
            h[k] += 1
        return h

    return f(np.arange(200) ** 2 % 7 - 3, 7)


def case_index_out_of_bounds(jit):
    """A bad index names its value, axis and size."""

    @jit
    def f(a, i, j):
        return a[i, j]

    a = wave(2, 3)
    return [attempt(f, a, i, j) for i, j in ((1, 2), (2, 0), (0, 3), (-3, 0), (0, -4), (2**40, 0))]


def case_loop_stops_at_first_bad_store(jit):
    """Stores before an out-of-bounds store stay and nothing beyond is touched."""

    @jit
    def f(a, n):
        for i in range(n):
            a[i] = i + 1

    room = np.zeros(40)
    return attempt(f, room[:21], 30), room


def case_unused_read_still_raises(jit):
    """An out-of-bounds read raises even when its value is unused."""

    @jit
    def f(a, i):
        a[i]
        return 1

    return f(np.ones(2), 1), attempt(f, np.ones(2), 2), attempt(f, np.ones(0), 0)


def case_index_of_wrong_kind(jit):
    """Floats, strings, huge ints and extra indices are rejected."""

    @jit
    def f(a, i):
        return a[i]

    return [attempt(f, np.arange(4), i) for i in (1, 1.0, "x", 2**70, (0, 0), np.array([0.0]))]


def case_bool_scalar_is_not_an_index(jit):
    """A bool index adds an axis on an array but is 0 or 1 on a list."""

    @jit
    def f(a, i):
        return a[i]

    return f(np.arange(3), 1), f(np.arange(3), True), f(np.arange(3), False), f([7, 8], True)


def case_zero_slice_step(jit):
    """A zero slice step raises."""

    @jit
    def f(a, s):
        return a[::s]

    return f(np.arange(4), 2), attempt(f, np.arange(4), 0)


def case_shape_mismatch_messages(jit):
    """Mismatched shapes raise before anything is stored."""

    @jit
    def store(a, b):
        a[1:] = b

    @jit
    def add(a, b):
        return a + b

    a = np.zeros(4)
    return attempt(store, a, np.ones(4)), a, attempt(add, np.ones((2, 3)), np.ones(2))


def case_mask_of_wrong_length(jit):
    """A mask must match the axis it indexes."""

    @jit
    def f(a, m):
        return a[m]

    return [attempt(f, np.arange(3), np.ones(n, bool)) for n in (3, 2, 4)]


def case_separated_fancy_indices(jit):
    """Fancy indices split by a slice move their axis to the front."""

    @jit
    def f(a, i):
        return a[i, :, i], a[:, i, i], a[0, :, i], a[np.ix_(i, i)]

    return f(wave(2, 3, 4), np.array([1, 0, 1, 1, 0]))


def case_unbuffered_scatter(jit):
    """ufunc.at applies every repeat of an index."""

    @jit
    def f(a, idx, v):
        np.add.at(a, idx, v)
        np.maximum.at(a, idx[:2], 50.0)
        return a

    return f(np.zeros(4), np.array([0, 0, 2, 2, -1]), np.arange(1.0, 6.0))


def case_structured_fields(jit):
    """Fields and records of a structured array are writable views."""

    @jit
    def f(p):
        p["x"] += p["n"]
        first = p[0]
        first["n"] = 99
        return p["x"].sum()

    p = np.array([(1, 0.5), (2, 1.5)], [("n", "i1"), ("x", "f8")])
    return f(p), p.tolist()
