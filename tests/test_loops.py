"""Hand-written loops on threads and in lanes: what they compute, where they stop, and which ones get there.

ANFORA_PROGRAMS sets how many random nests are tried, as in test_random_programs.py.
"""

import math
import os
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anfora
import random_loops
from anfora import prange

RNG = np.random.default_rng(0)
LONG = 300_000  # which takes several chunks
BOTH = ["vectorised", "parallel"]


def line_of(function, source, *args):
    return next(line for line in anfora.explain(function, *args).lines if source in line.source)


def outcome(function, args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args)
        except (ArithmeticError, LookupError, ValueError) as error:
            result = error
    arrays = [a.tobytes() for a in (*args, result) if isinstance(a, np.ndarray)]
    return repr(result), arrays, {str(w.message) for w in caught}


def agrees(function, *makers):
    """Each maker gives new arguments, so that those that overlap do so for both."""
    jitted = anfora.jit(function)
    return all(outcome(jitted, make()) == outcome(function, make()) for make in makers)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ANFORA_PROGRAMS") or 150) // 5))
def test_random_nests(seed):
    assert random_loops.find_fault(seed) is None


def test_most_random_nests_have_kernels():
    assert sum("parallel" in random_loops.marks(seed) for seed in range(30)) > 15


def escape(c, limit):
    steps = np.zeros(c.shape, np.int32)
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            z = 0j
            for n in range(limit):
                z = z * z + c[i, j]
                if z.real * z.real + z.imag * z.imag > 4:
                    steps[i, j] = n
                    break
    return steps


def first_above(row, level):
    for j in range(row.shape[0]):
        for k in range(j):
            if row[j] + row[k] > level:
                return j * k
    return -1


def search_rows(a, level):
    out = np.empty(len(a), np.int64)
    for i in range(len(a)):
        out[i] = first_above(a[i], level)
    return out


def test_lanes_leave_inner_loops_one_by_one():
    c, a = RNG.normal(size=(30, 41)) + 1j * RNG.normal(size=(30, 41)), RNG.random((90, 12))
    assert agrees(escape, lambda: (c, 30)) and agrees(search_rows, lambda: (a, 1.7))
    assert line_of(escape, "z = z * z", c, 30).marks == BOTH
    assert "parallel" in line_of(search_rows, "out[i] =", a, 1.7).marks


def add_roots(out, x):
    for i in range(len(out)):
        out[i] += math.sqrt(x[i]) * 1e160 * x[i]


@pytest.mark.parametrize("place", [0, 777, LONG - 1])
def test_nothing_happens_past_an_error_and_nothing_twice(place):
    def arguments():
        x = np.linspace(1, 2, LONG)
        x[place + 1 : place + 9] = 1e200  # which would overflow
        x[place] = -1
        return np.ones(LONG), x

    assert agrees(add_roots, arguments)


def test_arrays_that_overlap_keep_the_order():
    def overlapping(cut):
        return lambda: cut(np.linspace(1e-160, 2e-160, 1001))

    cuts = [lambda a: (a[1:], a[:-1]), lambda a: (a, a), lambda a: (a, a[::-1]), lambda a: (a[:500], a[500:])]
    assert agrees(add_roots, *map(overlapping, cuts), lambda: (np.ones(100), np.ones(99)))

    def fill(a):
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                a[i, j] += i - j

    assert agrees(fill, lambda: (np.lib.stride_tricks.as_strided(np.zeros(200), (99, 99), (8, 8)),))


def test_indices_are_compared_as_the_code_runs():
    def shift(a, by):
        for i in range(100):
            a[i + by] = a[i] * 3

    def flat(a, width, length):
        for i in range(40):
            for j in range(length):
                a[i * width + j] = a[i * width + j] * 0.5 + i

    assert agrees(shift, *(lambda by=by: (np.arange(300.0), by) for by in (0, 1, -1, 99, 100, 201)))
    assert agrees(flat, *(lambda w=w: (np.arange(2000.0), w, 40) for w in (40, 39, 41, 0, -40)))


def tally(a, start):
    total, most, count, seen = start, 0, 0, False
    for i in range(len(a)):
        total += int(a[i])
        most = max(most, a[i])
        if a[i] == 7:
            count += a[i]
            seen = True
    return total, most, count, seen


def test_totals_keep_their_values_and_classes():
    small, large = RNG.integers(-9, 9, LONG), RNG.integers(2**55, 2**56, 1000)
    cases = [(small, 0), (small[:100] - 20, 0), (large, 0), (abs(small), 2**63 - 1000), (-large, 2**62)]
    assert agrees(tally, *(lambda case=case: case for case in cases))
    assert line_of(tally, "total +=", small, 0).marks == BOTH


def ordered_sum(a):
    total = 0.0
    for i in range(len(a)):
        total += a[i]
    return total


def free_sum(a):
    total = 0.0
    for i in prange(len(a)):
        total += a[i]
    return total


def test_a_sum_of_floats_keeps_its_order_unless_it_is_freed():
    a = RNG.normal(size=LONG)
    assert agrees(ordered_sum, lambda: (a,))
    assert "`prange`" in line_of(ordered_sum, "for i", a).notes[0].text
    fast = anfora.jit(ordered_sum, fastmath=True)
    for jitted in fast, anfora.jit(free_sum, strict=True):
        assert line_of(jitted, "total +=", a).marks == BOTH
        assert len({jitted(a) for _ in range(5)}) == 1
        assert type(jitted(a)) is np.float64 and abs(jitted(a) - math.fsum(a)) < 1e-9


def test_prange_covers_what_cannot_be_proved():
    def scatter(out, places, loop):
        for i in loop(1, len(places), 2):
            out[places[i]] = math.sqrt(i) / (i + 1.5)

    places = RNG.permutation(5000)
    assert prange(1, 9, 2) == range(1, 9, 2)
    assert agrees(scatter, lambda: (np.zeros(5000), places, prange), lambda: (np.zeros(4990), places, prange))
    assert "parallel" in line_of(scatter, "out[", np.zeros(5000), places, prange).marks
    assert "another writes" in line_of(scatter, "for i", np.zeros(5000), places, range).notes[0].text


def test_one_lane_may_store_to_a_place_that_does_not_move():
    def find(a, out):
        for i in prange(len(a)):
            if a[i] == 77:
                out[0] = i

    assert agrees(find, lambda: (np.arange(5000), np.zeros(16, int)))


def test_a_check_sees_the_whole_of_a_total():
    def gather_bits(a):
        bits = np.uint8(0)
        for i in range(len(a)):
            bits |= a[i]
            if bits == 3:
                raise ValueError(i)

    assert agrees(gather_bits, lambda: (np.array([0] * 10 + [1, 2] + [0] * 5000, np.uint8),))


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32, np.complex64, complex])
def test_every_kind_of_store_is_undone(dtype):
    def copy(dense, strided, scattered, x, places):
        for i in prange(len(x)):
            dense[i] += x[i]
            strided[i, 1] += x[i]
            if i % 3:
                scattered[places[i]] += x[i]

    def arguments():
        places = np.arange(999)[::-1].copy()
        places[700] = 999
        zeros = [np.zeros(shape, dtype) for shape in (999, (999, 7), 999)]
        return *zeros, np.ones(999, dtype), places

    assert agrees(copy, arguments) and "parallel" in line_of(copy, "dense[i]", *arguments()).marks


def test_undoing_leaves_alone_what_other_threads_write():
    @anfora.jit(strict=True)
    def add(out, parity, x, places):
        for _ in range(300):
            for i in range(parity, len(out), 2):
                out[i] += math.sqrt(x[places[i]])

    out, places = np.zeros(20_000), np.zeros(20_000, int)
    places[-2:] = -1  # at which the kernel gives up
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda parity: add(out, parity, np.ones(9), places), (0, 1)))
    assert (out == 300).all()


def test_the_size_of_a_kernel_follows_that_of_its_loop():
    def size(count):
        scope = {}
        steps = "  k = k + k - i\n" * count
        exec(f"def f(out, a):\n for i in range(len(a)):\n  k = i\n{steps}  out[i] = a[k] / 3", scope)
        return len(str(anfora.graph(scope["f"], np.ones(9), np.ones(9))))

    assert size(12) < 3 * size(6)


def test_a_signal_stops_an_iteration_that_never_ends():
    def spin(out, x):
        for i in range(len(x)):
            y = x[i]
            while y != 0:
                y -= 2
            out[i] = 1

    def ring(*_):
        raise TimeoutError

    out, x, jitted = np.zeros(200), np.full(200, 10.0), anfora.jit(spin, strict=True)
    jitted(out.copy(), x)
    x[150] = 0.5
    before = signal.signal(signal.SIGVTALRM, ring)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    with pytest.raises(TimeoutError):
        jitted(out, x)
    signal.signal(signal.SIGVTALRM, before)
    assert not out[150:].any() and (np.diff(out) <= 0).all()


@pytest.mark.parametrize("setting", ["ANFORA_CPU=x86-64-v2", "ANFORA_CPU=x86-64-v3", "ANFORA_NUM_THREADS=5"])
def test_other_vectors_and_pools(setting):
    code = "from random_loops import *; import random_orders as o; "
    code += (
        "assert not any(find_fault(s, w) for s in range(100, 104) for w in (write_program, o.write_program))"
    )
    environment = os.environ | dict([setting.split("=")])
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=os.path.dirname(__file__), check=True)


def test_what_one_iteration_stores_the_next_one_finds():
    def recur(t, u):
        for j in range(1, len(t)):
            t[j] = min(t[j - 1] + 1, t[j], 50)
            u[0] += t[j - 1]

    def shared():
        t = np.arange(3000) % 97
        return t, t[5:]

    assert agrees(recur, lambda: (np.arange(3000) % 97, np.zeros(1, int)), shared)

    def accumulate(out, a):
        for k in range(len(a)):
            if k >= len(out):
                break
            out[0] = out[0] * 0.5 + a[k]

    assert agrees(accumulate, lambda: (np.ones(9), np.arange(5.0)), lambda: (np.ones(0), np.arange(5.0)))
