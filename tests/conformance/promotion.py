"""Result types: weak Python scalars, mixed dtypes and casting."""

import numpy as np

from .helpers import INF, NAN, attempt


def case_native_python_float_is_weak(jit):
    """Python scalars do not widen a float32 array or element."""

    @jit
    def f(a, k):
        return a * 2.5, a + k, a / 3, a[0] * k, k - a[1]

    return f(np.array([1, 2, 3], np.float32), 0.1)


def case_native_numpy_scalar_is_strong(jit):
    """The same function widens for a NumPy scalar and not for a Python one."""

    @jit
    def f(a, k):
        return a * k

    a = np.array([1, 2, 3], np.float32)
    return [f(a, k) for k in (2.0, np.float64(2), 2, np.int64(2), np.int8(2), True, np.array(2.0))]


def case_native_mixed_integer_widths(jit):
    """Mixed signed and unsigned arrays promote to a type that holds both."""

    @jit
    def f(a, b):
        return a + b

    pairs = ("i1", "u1"), ("i2", "u4"), ("i8", "u8"), ("u1", "u2"), ("?", "i1")
    return [f(np.array([1, 100]).astype(s), np.array([120, 127], t)) for s, t in pairs]


def case_native_integers_with_floats(jit):
    """Wide integers push float32 to float64 and narrow ones do not."""

    @jit
    def f(i, x):
        return i * x, i * 0.5, i / i

    return [f(np.array([1, 3], t), np.array([0.5, 1.5], np.float32)) for t in ("i1", "i2", "i4", "u8")]


def case_native_uint64_with_python_int(jit):
    """A uint64 combined with a Python int stays uint64."""

    @jit
    def f(a):
        x = a[0]
        return x + 1, x >> 3, x % 10, x & 255, a - 1

    return f(np.array([2**62 + 1, 2**64 - 1], np.uint64))


def case_native_float32_accumulator(jit):
    """A 0.0 accumulator fed float32 elements accumulates in float32."""

    @jit
    def f(a):
        s = 0.0
        for i in range(a.size):
            s += a[i]
        return s

    a = np.ones(5000, np.float32)
    a[0] = 2**24
    return f(a)


def case_native_element_types(jit):
    """Elements are NumPy scalars; sizes and item() are Python scalars."""

    @jit
    def f(a):
        return a[0], a[0].item(), float(a[1]), int(a[1]), a.size, a.shape[0], a[0] > 0

    return f(np.array([1.5, 2.5], np.float32)), f(np.array([3, 4], np.int16))


def case_native_astype(jit):
    """Casts truncate floats, wrap ints and test bools against zero."""

    @jit
    def f(x, i):
        return x.astype(np.int32), x.astype(np.bool_), i.astype(np.uint8), i.astype(np.float32)

    return f(np.array([1.9, -1.9, 0.2, -0.0]), np.array([-1, 256, 300, 2**24 + 1]))


def case_native_stores_cast_to_the_array(jit):
    """Stored values take the dtype of the array they go into."""

    @jit
    def f(i, b, x):
        i[0] = x
        i[1] += x
        i[2:] = -x
        b[0] = x
        return i[0] + x

    i, b = np.ones(4, np.int64), np.zeros(2, bool)
    return f(i, b, 2.75), i, b


def case_native_where_promotion(jit):
    """where promotes its two branches and treats Python scalars as weak."""

    @jit
    def f(a, b):
        return np.where(a > 1, a, 0), np.where(a > 1, a, 0.5), np.where(a > 1, a, b), np.where(a > 1, 1, 0)

    return f(np.array([1, 2], np.float32), np.array([5, 6], np.int32)), f(
        np.array([1, 2], np.int8), np.array([5, 6], np.uint8)
    )


def case_constructor_dtypes(jit):
    """Array constructors infer their dtype from their arguments."""

    @jit
    def f(n, a):
        return (
            np.zeros(n),
            np.full(n, 7),
            np.full(n, 7.0),
            np.arange(n),
            np.arange(0, n, 0.75),
            np.ones_like(a),
            np.eye(n),
            np.linspace(0, 1, n),
        )

    return f(3, np.zeros(2, np.uint16))


def case_python_int_out_of_range(jit):
    """A Python int that does not fit the array's dtype raises."""

    @jit
    def f(a, k):
        return a + k

    a = np.array([1, 200], np.uint8)
    return [attempt(f, a, k) for k in (100, 255, 256, -1, 2**70)]


def case_comparison_with_out_of_range_int(jit):
    """Comparisons with ints outside the dtype's range are exact."""

    @jit
    def f(a, k):
        return a < k, a == k

    a = np.array([0, 44, 255], np.uint8)
    return f(a, 300), f(a, -1), f(a, 2**80)


def case_store_out_of_range(jit):
    """Storing an unrepresentable Python value in an int array raises."""

    @jit
    def f(a, v):
        a[0] = v

    a = np.zeros(1, np.int8)
    return [attempt(f, a, v) for v in (-128, 128, NAN, INF, 1j, None)], a


def case_inplace_casting_rule(jit):
    """In-place operators allow narrowing within a kind but not across kinds."""

    @jit
    def f(a, b):
        a += b
        return a

    return (
        f(np.ones(2, np.float32), np.full(2, 0.5)),
        f(np.ones(2, np.int8), np.full(2, 300)),
        attempt(f, np.ones(2, np.int64), 0.5),
    )


def case_small_ints_give_small_floats(jit):
    """Float ufuncs pick the smallest float that holds the integer input."""

    @jit
    def f(a):
        return np.sqrt(a)

    return [f(np.array([0, 1, 4]).astype(t)) for t in ("?", "i1", "u1", "i2", "i4")]


def case_float16_rounds_every_step(jit):
    """Half-precision results are rounded after each operation."""

    @jit
    def f(a):
        return (a + 1) - a, a[0] * 0.5

    return f(np.array([1024, 2048, 4096], np.float16))


def case_unsupported_operand_dtypes(jit):
    """Bool subtraction, float shifts and negative int powers raise."""

    @jit
    def f(a, b, which):
        if which == 0:
            return a - b
        if which == 1:
            return a << b
        return a**b

    return (
        attempt(f, np.ones(2, bool), True, 0),
        attempt(f, np.ones(2), 1, 1),
        attempt(f, np.arange(1, 3), -1, 2),
    )


def case_datetime_arithmetic(jit):
    """Dates and durations combine units and propagate NaT."""

    @jit
    def f(d, step):
        return d + step, d[1:] - d[0], d > d[0]

    return f(np.array(["2024-02-28", "2024-03-01", "NaT"], "M8[D]"), np.timedelta64(36, "h"))
