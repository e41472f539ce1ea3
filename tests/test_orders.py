"""Hand-written loops that are reordered or rewritten: which ones are, and that nobody can tell.

ANFORA_PROGRAMS sets how many random ones are tried, as in test_random_programs.py.
"""

import math
import os
from fractions import Fraction

import numpy as np
import pytest

import anfora
import random_loops
import random_orders
from test_loops import BOTH, agrees, line_of

RNG = np.random.default_rng(0)


def code_of(function, *args):
    return anfora.graph(function, *args).emit("llvm")


def allocates(function, *args):
    return [
        line.source.strip() for line in anfora.explain(function, *args).lines if "new array" in line.details
    ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("ANFORA_PROGRAMS") or 150) // 3))
def test_random_loops(seed):
    assert random_loops.find_fault(seed, random_orders.write_program) is None


def test_most_random_loops_have_lanes():
    assert (
        sum("vectorised" in random_loops.marks(seed, random_orders.write_program) for seed in range(20)) > 10
    )


def align(cost, gaps, x, y):
    for i in range(1, len(x)):
        cost[i, 0] = i
        for j in range(1, len(y)):
            gaps[i, j] = min(gaps[i, j - 1] + 1, cost[i, j - 1] + 3)
            if x[i] == y[j]:
                cost[i, j] = cost[i - 1, j - 1]
            else:
                cost[i, j] = min(cost[i - 1, j] + 2, gaps[i, j])


@pytest.mark.parametrize("dtype", [np.int16, float])
def test_a_recurrence_over_tables_is_a_wavefront(dtype):
    x, y = RNG.integers(0, 4, (2, 150))

    def apart(rows, columns):
        return lambda: (np.ones((150, 150), dtype), np.ones((150, 150), dtype), x[:rows], y[:columns])

    def shared():
        table = np.ones((151, 150), dtype)
        return table[1:], table[:-1], x, y

    def too_short():
        return np.ones((150, 150), dtype), np.ones((99, 150), dtype), x, y

    assert agrees(align, apart(150, 150), apart(4, 33), apart(70, 5), shared, too_short)
    assert line_of(align, "gaps[i, j] =", *shared()).marks == ["vectorised"]


def gram(out, x):
    for k in range(x.shape[0]):
        scale = 1 / float(x[k, 0])
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] += x[k, i] * x[k, j] * scale


def test_a_loop_that_adds_terms_is_jammed_inside():
    x = RNG.random((61, 40))
    faulty = x.copy()
    faulty[50, 0] = 0
    cases = [(40, x), (40, faulty), (0, faulty), (41, x)]
    assert agrees(gram, *(lambda n=n, x=x: (np.zeros((n, 40)), x) for n, x in cases))
    assert line_of(gram, "out[i, j]", np.zeros((40, 40)), x).marks == BOTH
    assert not line_of(gram, "for k", np.zeros((40, 40)), x).notes


def test_a_walk_down_columns_is_cut_into_strips():
    def accumulate(a):
        for j in range(a.shape[1]):
            for i in range(1, a.shape[0]):
                a[i, j] += a[i - 1, j]

    a = RNG.random((5, 2500))
    assert agrees(accumulate, lambda: (a.copy(),), lambda: (a[:1].copy(),))
    assert line_of(accumulate, "+=", a).marks == BOTH


def test_lanes_stop_for_an_element_that_all_read_and_one_writes():
    def normalise(row, k):
        for j in range(len(row)):
            row[j] /= row[k] + 0.5

    assert agrees(normalise, *(lambda k=k: (np.arange(2000.0), k) for k in (0, 8, 777, -1, 2000)))
    assert "vectorised" in line_of(normalise, "/=", np.ones(9), 0).marks


def test_lanes_may_read_ahead_but_not_behind():
    def blend(v, by):
        for j in range(9, len(v) - 9):
            v[j] = 0.4 * v[j + by] + 0.5 * v[j]

    assert agrees(blend, *(lambda by=by: (np.arange(3000.0), by) for by in (1, 9, 0, -1, -7, 10)))


def energy(r, start):
    total = start
    for i in range(len(r)):
        if r[i] < 0.9:
            total -= 1e300 * math.sqrt(r[i]) / (r[i] * r[i] + 1)
    return total


def test_the_terms_of_an_ordered_sum_get_lanes():
    r = RNG.random(20_001)
    cases = [(r, 0.0), (r + 1, -0.0), (r, -1.79769e308), (r, math.nan), (r - 1e-4, 0.0)]
    assert agrees(energy, *(lambda case=case: case for case in cases))
    assert line_of(energy, "total -=", r, 0.0).marks == ["vectorised"]


def test_an_extreme_of_floats_keeps_the_first_zero_and_skips_nans():
    def greatest(a, best):
        for x in a:
            if x > best:
                best = x
        return best

    def arguments(first, second, best):
        a = -np.ones(5000)
        a[[15, 16, 99]] = first, second, np.nan
        return lambda: (a, best)

    cases = [(0.0, -0.0, -9.0), (-0.0, 0.0, -9.0), (0.0, 0.0, -0.0), (3, 2, math.nan), (3, 4, 4.0)]
    assert agrees(greatest, *(arguments(*case) for case in cases))
    assert line_of(greatest, "x > best", np.ones(9), 0.0).marks == BOTH


def test_a_sum_without_watches_still_warns():
    def dot(a, b):
        total = 0.0
        for i in range(len(a)):
            total += a[i] * b[i]
        return total

    def arguments(*oddities):
        a = np.ones(3000)
        a[[5, 1500, 2999]] = oddities
        return lambda: (a, np.full(3000, 2.0))

    cases = [(1, 1e308, 1), (np.nan, 1, 1e308), (np.inf, -np.inf, 1), (8e307, 1, 8e307), (np.nan, 1, 1)]
    assert agrees(dot, *(arguments(*case) for case in cases))


def spin(s):
    x, y, z = s
    return np.array([-y, x, 0.1 * z])


def integrate(start, dt, path, counts):
    s = np.array([start, 0.0, 1.0])
    for i in range(len(path)):
        before = s
        slope = spin(s + 0.5 * dt * spin(s))
        s = s + dt * slope
        tail = slope[1:]
        path[i, 0] = int(counts[i]) * 2**40 % 7
        tail[0] += 1
        path[i, 1] = slope[1] + before[0]
    return s


def test_small_arrays_are_rebuilt_for_an_exit():
    def arguments(dt, large=1, length=99):
        return lambda: (1.0, dt, np.zeros((99, 2)), np.r_[np.ones(50, int), large, np.ones(48, int)][:length])

    assert agrees(
        integrate, arguments(0.1), arguments(0.1, 2**40), arguments(1e100), arguments(0.1, length=70)
    )
    assert not allocates(integrate, *arguments(0.1)()) and allocates(spin, np.ones(3))


def test_a_loop_over_short_vectors_gets_a_kernel():
    def normalise(out, x, y):
        for i in range(len(x)):
            v = np.empty(2)
            v[0], v[1] = x[i], y[i]
            out[i] = (v / abs(v).max())[0]

    x = np.arange(999.0)
    assert agrees(normalise, lambda: (np.ones(999), x, x + 1), lambda: (np.ones(999), x - 500, x - 500))
    assert line_of(normalise, "out[i] =", x, x, x).marks[-2:] == BOTH


@pytest.mark.parametrize("exponent", [3, 6, -12, 0.5, -1.5])
def test_a_single_power_has_the_digits_of_libm(exponent):
    scope = {}
    loop = f"while i < len(x):\n  x[i] = x[i] ** {exponent}\n  i += 1 + (x[i] == 7)"
    exec(f"def f(x, i):\n {loop}", scope)
    x = np.r_[np.exp(RNG.normal(0, 3, 30_000)), 0, -0.0, -2, 1, 1e-200, 1e200, np.inf, np.nan]
    with np.errstate(all="ignore"):
        expected, got = x.copy(), x.copy()
        scope["f"](expected, 0)
        anfora.jit(scope["f"], strict=True)(got, 0)
    np.testing.assert_array_equal(got, expected)


def test_fastmath_fuses_a_product_into_a_sum():
    def residue(out, x):
        for i in range(len(x)):
            out[i] = 1 - x[i] * 3

    x, out = np.full(2000, 1 / 3), np.ones(2000)
    anfora.jit(residue)(out, x)
    assert not out.any()
    fast = anfora.jit(residue, fastmath=True)
    if "llvm.fma" not in code_of(fast, out, x):
        assert not np._core._multiarray_umath.__cpu_features__["FMA3"]
        return
    for length in 3, 2000:
        fast(out[:length], x[:length])
        assert (out[:length] == float(1 - 3 * Fraction(1 / 3))).all()
    with pytest.warns(RuntimeWarning, match="overflow"):
        fast(out, x * 1e308 * 3)
