"""Views, identity and overlapping memory."""

import weakref

import numpy as np

from .helpers import wave


def case_native_returned_views_share_memory(jit):
    """Slices, transposes and reshapes come back as live views."""

    @jit
    def f(a):
        return a[1:, ::2], a.T, a.reshape(-1), a[0]

    a = wave(3, 4)
    views = f(a)
    a += 100
    return views, [np.shares_memory(v, a) for v in views], [v.base is a for v in views]


def case_native_argument_returned_is_same_object(jit):
    """Returning an argument, even after an in-place update, returns that object."""

    @jit
    def f(a):
        a *= 2
        return a

    a = wave(4)
    return f(a) is a, a


def case_native_noop_arithmetic_copies(jit):
    """Arithmetic that changes nothing still makes a new array."""

    @jit
    def f(a):
        return a * 1, +a, a.copy(), a.astype(np.float64), a.flatten()

    a = wave(5)
    return [(r, np.shares_memory(r, a)) for r in f(a)]


def case_native_overlapping_slice_store(jit):
    """An overlapping slice store reads all of its source first."""

    @jit
    def f(a, b, c):
        a[2:] = a[:-2]
        b[:-2] = b[2:]
        c[:] = c[::-1]

    arrays = wave(21), wave(21), wave(21)
    f(*arrays)
    return arrays


def case_native_overlapping_inplace_operator(jit):
    """An in-place operator with a shifted operand is not a running sum."""

    @jit
    def f(a):
        a[1:] += a[:-1]
        return a

    return f(np.arange(1, 20))


def case_native_stencil_in_place(jit):
    """The right side of a stencil uses only old values."""

    @jit
    def f(u, steps):
        for _ in range(steps):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])

    u = wave(6, 7)
    f(u, 3)
    return u


def case_native_same_array_twice(jit):
    """A store through one parameter is seen through another."""

    @jit
    def f(dst, src):
        for i in range(1, len(dst)):
            dst[i] = src[i - 1] + src[0]
            dst[0] += 1

    a, b = np.ones(20), np.ones(20)
    f(a, np.ones(20))
    f(b, b)
    return a, b


def case_native_overlapping_arguments_in_loop(jit):
    """An element loop over overlapping arguments carries values forward."""

    @jit
    def f(dst, src):
        for i in range(len(dst)):
            dst[i] = src[i] + 1

    a = np.zeros(40, np.int32)
    f(a[1:], a[:-1])
    return a


def case_native_temporary_is_a_snapshot(jit):
    """A computed array does not see later stores to its inputs."""

    @jit
    def f(a):
        t = a * 2
        first = a[0]
        view = a[:]
        a[:] = -1
        return t + view, first

    return f(wave(6))


def case_native_rebinding_versus_inplace(jit):
    """a += 1 changes the caller's array and a = a + 1 does not."""

    @jit
    def f(a):
        keep = a
        a += 1
        a = a + 10
        a += 100
        return a, keep

    a = np.zeros(3)
    return f(a), a


def case_native_row_swap_through_views(jit):
    """Swapping elements works while swapping row views duplicates one row."""

    @jit
    def f(v, m):
        v[0], v[1] = v[1], v[0]
        m[0], m[1] = m[1], m[0]

    v, m = wave(3), wave(2, 3)
    f(v, m)
    return v, m


def case_native_double_buffer_swap(jit):
    """Swapping two array names in a loop swaps the buffers, not their data."""

    @jit
    def f(a, b, n):
        for _ in range(n):
            b[:] = a * 2 + 1
            a, b = b, a
        return a

    a, b = wave(4), np.zeros(4)
    return f(a, b, 3) is b, f(a, b, 2) is a, a, b


def case_native_results_are_fresh_each_call(jit):
    """Each call allocates its own result, and views of one result stay linked."""

    @jit
    def f(v):
        t = np.full(4, v)
        return t, t[1:], t

    first, second = f(1.0), f(2.0)
    first[1][0] = 50
    return first, second, first[0] is first[2]


def case_reinterpreting_view_aliases(jit):
    """Stores through an integer view change the floats beneath."""

    @jit
    def f(x, bits):
        before = x[0]
        bits[0] ^= np.uint64(1 << 63)
        return before, x[0]

    x = np.array([2.5, 1.0])
    return f(x, x.view(np.uint64))


def case_conversions_copy_only_when_needed(jit):
    """asarray, ravel and reshape share memory only when the layout allows."""

    @jit
    def f(a):
        return np.asarray(a), np.ascontiguousarray(a), a.ravel(), a.reshape(-1), np.array(a)

    return [
        [(r is a, np.shares_memory(r, a)) for r in f(a)]
        for a in (wave(2, 4), wave(2, 4).T, wave(2, 4)[:, ::2])
    ]


def case_out_overlaps_input(jit):
    """out= that overlaps an input behaves as if the input were copied."""

    @jit
    def f(a, m):
        np.subtract(a[:-1], a[1:], out=a[1:])
        np.matmul(m, m, out=m)

    a, m = wave(9), wave(3, 3)
    f(a, m)
    return a, m


def case_view_keeps_its_base_alive(jit):
    """A returned view owns a reference to its base and nothing else does."""

    @jit
    def f(a):
        return a[1:]

    a = wave(5)
    ref = weakref.ref(a)
    v = f(a)
    del a
    held = ref() is not None, v.copy()
    del v
    return held, ref() is None


def case_callback_mutates_array_mid_loop(jit):
    """A store made by a called object is seen by the next read."""
    a = np.ones(4)

    class Bump:
        def __call__(self, i):
            a[0] += i

    @jit
    def f(x, hook):
        s = 0.0
        for i in range(4):
            s += x[0]
            hook(i)
        return s

    return f(a, Bump()), a
