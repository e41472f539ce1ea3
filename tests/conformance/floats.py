"""Floating-point and complex arithmetic, in Python and in NumPy."""

import cmath
import math

import numpy as np

from .helpers import INF, NAN, attempt, warned


def case_native_signed_zero(jit):
    """Adding, multiplying and negating keep IEEE signs of zero."""

    @jit
    def f(x):
        return x + 0.0, x * 0.0, -x, 0.0 - x, abs(x), math.copysign(1.0, x)

    return f(0.0), f(-0.0), f(-3.0)


def case_native_nan_comparisons(jit):
    """Ordered comparisons with nan are false, so negating one is not its mirror."""

    @jit
    def f(x, y):
        return x < y, not x >= y, x == x, x != y, bool(x)

    return f(NAN, 1.0), f(1.0, NAN), f(0.0, 2.0)


def case_native_builtin_min_max_order(jit):
    """Builtin min and max keep the first argument when nothing beats it."""

    @jit
    def f(x, y):
        return min(x, y), max(x, y)

    return f(NAN, 1.0), f(1.0, NAN), f(0.0, -0.0), f(-0.0, 0.0), f(2.0, -2.0)


def case_native_maximum_versus_fmax(jit):
    """maximum and minimum propagate nan while fmax and fmin skip it."""

    @jit
    def f(a, b):
        return np.maximum(a, b), np.minimum(a, b), np.fmax(a, b), np.fmin(a, b)

    return f(np.array([NAN, 1.0, NAN, -INF]), np.array([2.0, NAN, NAN, 3.0]))


def case_native_float_modulo(jit):
    """Float floor division and remainder agree with each other, zero signs included."""

    @jit
    def f(x, y):
        return x // y, x % y, math.fmod(x, y)

    return [
        f(x, y) for x, y in ((5.5, -2.0), (-5.5, 2.0), (1.0, 0.1), (6.0, -3.0), (-0.0, 4.0), (-1e-30, 1.0))
    ]


def case_native_no_reassociation(jit):
    """Sums are evaluated in source order."""

    @jit
    def f(big, small):
        return (big + small) - big, (big - big) + small

    return f(1e17, 3.0), f(1.0, 1e-17)


def case_native_no_fused_multiply_add(jit):
    """A product is rounded before it is added."""

    @jit
    def f(a, c):
        return (a[0] * a[0] - c) * 2.0**60, (a * a - c) * 2.0**60

    x = 1.0 + 2.0**-30
    return f(np.full(9, x), x * x)


def case_native_compensated_sum(jit):
    """The correction term of a compensated sum is not optimised away."""

    @jit
    def f(a):
        s = 1e16
        c = 0.0
        for x in a:
            y = x - c
            t = s + y
            c = (t - s) - y
            s = t
        return s - 1e16, c

    return f(np.full(1001, 0.25))


def case_native_subnormals_survive(jit):
    """Subnormal values are not flushed to zero."""

    @jit
    def f(a):
        return a * 0.5 > 0.0, a * 0.5 * 2.0**1000 * 2.0**70

    return f(np.array([2.0**-1070, 2.0**-1022, 2.0**-1050]))


def case_native_math_functions(jit):
    """Common math functions give Python floats inside their domains."""

    @jit
    def f(x):
        return (
            math.sqrt(x),
            math.exp(-x),
            math.log(x),
            math.sin(x),
            math.atan2(-0.0, -x),
            math.hypot(x, 1e200),
            math.erf(x),
            math.log1p(x * 1e-20) * 1e20,
        )

    return f(0.25), f(9.0), f(3)


def case_native_escape_time_complex(jit):
    """Python complex numbers can be iterated in a loop with an early exit."""

    @jit
    def f(c):
        z = 0j
        for k in range(30):
            z = z * z + c
            if abs(z) > 2.0:
                return k, z
        return -1, z

    return f(0.5 + 0.5j), f(-0.125 + 0.25j), f(3j)


def case_native_complex_arrays(jit):
    """Complex arrays keep their precision and abs gives the matching real type."""

    @jit
    def f(z):
        return z * z.conj(), z / (1 + 2j), np.abs(z), z.real - z.imag, np.exp(z)

    z = np.array([1 + 2j, -0.5j, 3 - 1j])
    return f(z), f(z.astype(np.complex64))


def case_zero_divisor_python_versus_numpy(jit):
    """A Python float raises on a zero divisor where a NumPy float warns."""

    @jit
    def f(x, y):
        return x / y

    return f(1.0, 4.0), attempt(f, 1.0, 0.0), warned(f, np.float64(1.0), 0.0), warned(f, 0.0, np.float64(0.0))


def case_accumulator_kind_decides_division(jit):
    """An accumulator is a Python float only while the loop has not run."""

    @jit
    def f(a):
        s = 0.0
        for x in a:
            s += x
        return 1.0 / s

    return f(np.ones(4)), warned(f, np.zeros(2)), attempt(f, np.zeros(0))


def case_math_domain_errors(jit):
    """math functions raise outside their domains but pass nan through."""

    @jit
    def f(x):
        return math.sqrt(x), math.log(x), math.acos(x)

    return [attempt(f, x) for x in (0.5, -1.0, 0.0, 2.0, NAN)]


def case_float_overflow_by_operator(jit):
    """Multiplication overflows to inf while power and exp raise."""

    @jit
    def mul(x):
        return x * x

    @jit
    def power(x):
        return x**2

    @jit
    def exp(x):
        return math.exp(x)

    return [attempt(g, x) for g in (mul, power, exp) for x in (2.0, 1e200)]


def case_negative_base_fractional_power(jit):
    """A negative Python float to a fractional power is complex; a NumPy one is nan."""

    @jit
    def f(x, p):
        return x**p

    return f(9.0, 0.5), f(-8.0, 0.25), warned(f, np.float64(-8.0), 0.25), attempt(f, 0.0, -1.0)


def case_round_to_digits(jit):
    """Python rounds the exact decimal value while NumPy scales first."""

    @jit
    def f(x, n):
        return round(x, n)

    return [
        f(t(x), n) for t in (float, np.float64) for x, n in ((2.675, 2), (0.285, 2), (1250.0, -2), (-0.04, 1))
    ]


def case_builtin_sum_of_floats(jit):
    """Builtin sum and fsum keep the interpreter's own accuracy."""

    @jit
    def f(xs):
        return sum(xs), math.fsum(xs)

    xs = [1e16, 1.0, 1.0, -1e16]
    return f(xs), f(np.array(xs)), f([])


def case_complex_errors(jit):
    """Python complex values raise on a zero divisor and on ordering."""

    @jit
    def div(a, b):
        return a / b

    @jit
    def less(a, b):
        return a < b

    return div(1e300 + 1e300j, 2e300 + 1e300j), attempt(div, 1j, 0j), attempt(less, 1j, 2j)


def case_complex_branch_cut(jit):
    """The sign of a zero imaginary part picks the side of a branch cut."""

    @jit
    def f(z):
        return cmath.sqrt(z), cmath.phase(z), np.log(z)

    return f(complex(-9.0, 0.0)), f(complex(-9.0, -0.0))
