"""Unusual arrays: order, strides, flags, byte order and subclasses."""

import fractions

import numpy as np

from .helpers import attempt, wave


def layout(a):
    """Return an array with its strides and flags."""
    return a, a.strides, a.flags.c_contiguous, a.flags.f_contiguous, a.flags.writeable


def case_native_one_loop_many_layouts(jit):
    """The same loop reads C, Fortran, strided and reversed arrays alike."""

    @jit
    def f(a):
        s = 0.0
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                s += a[i, j] * (10 * i + j)
        return s

    a = wave(4, 6)
    return [f(v) for v in (a, np.asfortranarray(a), a.T, a[::2, 1::3], a[::-1, ::-1], a[:, :1])]


def case_native_elementwise_keeps_order(jit):
    """Elementwise results follow the memory order of their inputs."""

    @jit
    def f(a, b):
        return a * b + 1

    c = wave(3, 4)
    t = np.asfortranarray(c)
    return layout(f(c, c)), layout(f(t, t)), layout(f(t, c)), layout(f(t, c[0]))


def case_copy_orders(jit):
    """The copy method gives C order while np.copy and zeros_like keep the order."""

    @jit
    def f(a):
        return a.copy(), np.copy(a), np.zeros_like(a), a.astype(np.float32)

    return [layout(r) for r in f(np.asfortranarray(wave(2, 3)))]


def case_native_flattening_is_row_major(jit):
    """Flattening a transposed array follows indices, not memory."""

    @jit
    def f(a):
        return a.ravel(), a.reshape(2, 6), a.cumsum(), a.argmax()

    return f(wave(3, 4).T)


def case_native_empty_arrays(jit):
    """Empty arrays flow through arithmetic, sums and products."""

    @jit
    def f(a):
        return a * 2 + 1, a.sum(), a.sum(axis=0), a.sum(axis=1), a.T @ a

    return f(np.zeros((0, 3))), f(np.zeros((2, 0)))


def case_zero_dimensional(jit):
    """Arithmetic on a 0-d array gives a scalar and stores reach the array."""

    @jit
    def f(z):
        z[()] = z[()] + 1
        return z * 2, z[()], z.ndim, z.copy()

    z = np.array(1.5)
    return f(z), z


def case_native_broadcast_input(jit):
    """A read-only array with zero strides is a valid input."""

    @jit
    def f(a):
        return a + 1, a.sum(), a[3, 1]

    return f(np.broadcast_to(wave(3), (4, 3)))


def case_native_size_one_axis_changes_between_calls(jit):
    """An axis may broadcast in one call and not in the next."""

    @jit
    def f(a, b):
        return a - b

    return [
        f(wave(*s), wave(*t) * 3)
        for s, t in (((2, 3), (2, 3)), ((2, 1), (2, 3)), ((2, 3), (1, 3)), ((1, 3), (2, 1)), ((1, 1), (0, 3)))
    ]


def case_native_lengths_around_vector_width(jit):
    """Every length from 0 to 35 is processed fully and no further."""

    @jit
    def f(dst, src):
        dst[:] = src * 3 - 1

    out = np.zeros((36, 40), np.float32)
    src = np.arange(1, 41, dtype=np.float32)
    for n in range(36):
        f(out[n, 1 : n + 1], src[:n])
    return out


def case_readonly_store_raises(jit):
    """A store raises once the same array is made read-only."""

    @jit
    def item(a):
        a[0] += 1

    @jit
    def whole(a):
        a += 1

    a = np.zeros(2)
    item(a)
    whole(a)
    a.flags.writeable = False
    return attempt(item, a), attempt(whole, a), a


def case_readonly_store_not_reached(jit):
    """A read-only array is fine if the store never runs, and its views stay read-only."""

    @jit
    def f(a, write):
        if write:
            a[0] = 1
        return a[1:]

    a = np.frombuffer(bytes(range(4)), np.uint8)
    return layout(f(a, False)), attempt(f, a, True)


def case_unaligned_array(jit):
    """Unaligned data is read and written correctly."""

    @jit
    def f(a):
        for i in range(len(a)):
            a[i] += i
        return a * 2, a.sum()

    a = np.zeros(8 * 17 + 1, np.uint8)[1:].view(np.float64)
    a[:] = wave(17)
    return f(a), a.tolist()


def case_byte_swapped_array(jit):
    """Non-native byte order is honoured after a call with native order."""

    @jit
    def f(a):
        a[0] = 258
        return a + 1, a[1], a.sum(), a[1:]

    native = np.arange(4, dtype=np.int32)
    swapped = native.astype(native.dtype.newbyteorder())
    return f(native), [(r.tolist(), r.dtype.isnative) for r in f(swapped)], swapped.tobytes()


def case_subclass_is_preserved(jit):
    """Results keep an ndarray subclass and its attributes."""

    class Tagged(np.ndarray):
        def __array_finalize__(self, source):
            self.tag = getattr(source, "tag", None)

    @jit
    def f(a):
        return a * 2, a[1:], np.asarray(a)

    a = wave(3).view(Tagged)
    a.tag = "metres"
    f(wave(3))
    return [(type(r).__name__, getattr(r, "tag", "none"), r.tolist()) for r in f(a)]


def case_masked_array(jit):
    """Masked entries stay out of arithmetic and reductions."""

    @jit
    def f(a):
        return a - a.mean(), a.max(), a[1]

    f(np.ones(4))
    centred, top, item = f(np.ma.array([1.0, 500.0, 3.0, 8.0], mask=[0, 1, 0, 0]))
    return centred.tolist(), top, item is np.ma.masked


def case_array_ufunc_override(jit):
    """An operand's __array_ufunc__ sees every ufunc call in order."""
    log = []

    class Spy:
        def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
            log.append((ufunc.__name__, method, len(inputs)))
            return self

    @jit
    def f(a, s):
        return np.sin(a * s) is s

    return f(np.ones(2), Spy()), log


def case_object_array(jit):
    """Object arrays use each element's own arithmetic."""

    @jit
    def f(a):
        return (a * a).sum(), a[0] + 1

    total, first = f(np.array([2**70, fractions.Fraction(1, 3), 2], object))
    return str(total), first


def case_lists_where_arrays_were(jit):
    """The same operators repeat and join when given lists or tuples."""

    @jit
    def f(a):
        return a * 2 + a

    return f(np.array([1, 2])), f([1, 2]), f((1, 2)), f("ab"), f(4)
