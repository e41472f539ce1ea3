"""Python integers, fixed-width NumPy integers and booleans."""

import math

import numpy as np

from .helpers import INF, NAN, attempt, warned


def case_native_floor_division_signs(jit):
    """Floor division rounds down and the remainder takes the divisor's sign."""

    @jit
    def f(a, b):
        return a // b, a % b, divmod(a, b)

    return [f(a, b) for a in (17, -17, 0, 15, -15) for b in (5, -5, 1, -1)]


def case_native_constant_divisor_negative_dividend(jit):
    """Dividing a negative int by a literal power of two still floors."""

    @jit
    def f(n):
        return n // 8, n % 8, n // -4, n % -4

    return [f(n) for n in (-1, -8, -9, 9, -(2**63))]


def case_native_right_shift_past_width(jit):
    """Right shifts by 64 or more give 0 or -1."""

    @jit
    def f(a, n):
        return a >> n

    return [f(a, n) for a in (12345, -12345) for n in (0, 3, 63, 64, 65, 1000)]


def case_native_bit_operations_on_negatives(jit):
    """Bitwise operators treat negative ints as two's complement."""

    @jit
    def f(a, b):
        return a & b, a | b, a ^ b, ~a, a & -a

    return f(-44, 27), f(0, -1), f(2**62, -7)


def case_native_int_float_comparison_is_exact(jit):
    """Comparing an int with a float does not round the int."""

    @jit
    def f(i, x):
        return i == x, i < x, i > x

    return f(2**53 + 1, 2.0**53), f(2**63 - 1, 2.0**63), f(3, NAN), f(-5, -5.0)


def case_native_round_half_even(jit):
    """round() of a float gives an int and sends ties to the even side."""

    @jit
    def f(x):
        return round(x)

    return [f(x) for x in (0.5, 1.5, 2.5, -0.5, -3.5, 0.49999999999999994, 1e15 + 0.5)]


def case_native_float_to_int_conversions(jit):
    """int, floor, ceil and trunc all give Python ints."""

    @jit
    def f(x):
        return int(x), math.floor(x), math.ceil(x), math.trunc(x)

    return [f(x) for x in (2.7, -2.7, -0.2, 4.0, 1e18)]


def case_native_modular_exponent_loop(jit):
    """Square-and-multiply stays exact when products approach 64 bits."""

    @jit
    def f(base, e, m):
        r = 1
        while e:
            if e & 1:
                r = r * base % m
            base = base * base % m
            e >>= 1
        return r

    return f(7, 10**15, 2147483647), f(-3, 101, 1000003), f(5, 0, 7)


def case_native_integer_arrays_wrap(jit):
    """Array arithmetic wraps silently at the width of the dtype."""

    @jit
    def f(a):
        return a + a, a * a, -a, a - 100

    return [f(np.array([0, 1, 100, np.iinfo(t).max], t)) for t in (np.int8, np.uint8, np.int32, np.int64)]


def case_native_python_bool_arithmetic(jit):
    """Python bools add as ints but stay bools under bitwise operators."""

    @jit
    def f(p, q):
        return p + q, p - q, p * q, -p, p & q, p | q, p ^ q, p & 1

    return f(True, True), f(False, True)


def case_native_bool_array_arithmetic(jit):
    """Adding bool arrays is logical or; adding an int gives ints."""

    @jit
    def f(p, q):
        return p + q, p * q, ~p, p + 1, p[0] + q[0], p.sum()

    return f(np.array([True, True, False, False]), np.array([True, False, True, False]))


def case_native_array_floor_division(jit):
    """Integer arrays floor-divide like Python while fmod truncates."""

    @jit
    def f(a, b):
        return a // b, a % b, np.fmod(a, b), a / b

    return f(np.array([9, -9, 9, -9], np.int32), np.array([4, 4, -4, -4], np.int32))


def case_product_grows_past_64_bits(jit):
    """A running product becomes a big int in the middle of a loop."""

    @jit
    def f(n):
        p = 1
        for k in range(2, n + 1):
            p *= k
        return p

    return f(10), f(20), f(21), f(40), f(5)


def case_edges_of_int64(jit):
    """Negation, abs and division at the int64 limits give exact results."""

    @jit
    def f(a):
        return -a, abs(a), a // -1, a % -1, a - 1, a + 1

    return f(5), f(-(2**63)), f(2**63 - 1), f(2**64)


def case_overflow_after_array_writes(jit):
    """Writes made before an int outgrows 64 bits happen exactly once."""

    @jit
    def f(counts):
        v = 1
        for i in range(len(counts)):
            counts[i] += 1
            v *= 1000003
        return v

    counts = np.zeros(9, np.int64)
    return f(counts[:2]), f(counts), counts


def case_left_shift_grows_or_raises(jit):
    """Left shifts never lose bits and a negative count raises."""

    @jit
    def f(a, n):
        return a << n

    return [attempt(f, a, n) for a, n in ((1, 62), (1, 63), (-3, 100), (0, 500), (1, -1))]


def case_power_type_depends_on_exponent(jit):
    """An int power is an int or a float depending on the exponent's sign."""

    @jit
    def f(a, b):
        return a**b

    return [attempt(f, a, b) for a, b in ((3, 4), (4, -1), (0, 0), (0, -2), (-2, 63), (7, 40), (-1, -3))]


def case_integer_division_by_zero(jit):
    """Each Python int division operator has its own zero-divisor error."""

    @jit
    def f(a, b, which):
        if which == 0:
            return a // b
        if which == 1:
            return a % b
        return a / b

    return [attempt(f, 7, b, k) for b in (2, 0) for k in range(3)]


def case_true_division_is_correctly_rounded(jit):
    """Dividing two large ints rounds once, not after converting each."""

    @jit
    def f(a, b):
        return a / b

    return [f(a, b).hex() for a, b in ((2**53 + 1, 3), (2**62 + 513, 2**53 + 1), (10**400, 10**399), (0, -4))]


def case_int_of_extreme_floats(jit):
    """int() of a huge float is exact, and of nan or inf raises."""

    @jit
    def f(x):
        return int(x)

    return [attempt(f, x) for x in (1.5, 2.0**63, -1e30, INF, NAN)]


def case_numpy_scalar_overflow_warns(jit):
    """Fixed-width scalars wrap and warn."""

    @jit
    def f(a):
        return a[0] + a[1]

    return [warned(f, np.array([np.iinfo(t).max, 2], t)) for t in (np.int8, np.uint8, np.int64)]


def case_integer_array_special_divisors(jit):
    """Array division by zero or of the minimum by -1 warns and does not trap."""

    @jit
    def f(a, b):
        return a // b, a % b

    return warned(f, np.array([5, -5, 0]), np.array([0, 0, 0])), warned(
        f, np.array([-(2**63)]), np.array([-1])
    )
