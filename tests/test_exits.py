"""Leaving native code in the middle of things: Python's result, Python's exception, and no write twice."""

import copy
import traceback
import warnings

import numpy as np
import pytest

import anfora
from compare import assert_same


def outcome(f, args):
    args = copy.deepcopy(args)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        try:
            result = f(*args)
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__)]
            result = type(error).__name__, str(error), lines
    return result, args, sorted({(str(w.message), w.lineno) for w in seen})


def check(f, *args):
    jitted = anfora.jit(f)
    assert_same(outcome(f, args), outcome(jitted, args))
    assert jitted.stats()["compiles"] > 0
    return jitted.stats()


def overflow_in_loop(counts, n):
    product = 1
    for i in range(1, n):
        counts[i % 3] += 1
        product *= i
        counts[3] += 1
    return product


def walk_off_the_end(a, start, stop, step, shift):
    for i in range(start, stop, step):
        a[i] += 1
        a[i + shift] += 10
    return a.sum()


def divide_in_turn(out, divisors):
    for i, (d, _) in enumerate(zip(divisors, reversed(divisors)), 1):
        out[i - 1] += 100 // int(d)


def grow(log, x):
    log[0] += 1
    return x * x


def overflow_in_callee(log, x):
    view = log[1:]
    for k in (1, 2, 3):
        view[0] += k
        x = grow(log, x) + k
    return x, view


def factorial(calls, n):
    calls[0] += 1
    if n < 2:
        return 1
    below = factorial(calls, n - 1)
    calls[1] += 1
    return n * below


def descend(a, i):
    made = a * 2
    return made[i] if i > 5 else descend(made, i + 1) + made[0]


def fails_after_temporaries(a, b, out):
    out += 1
    t = np.log(a) * 2
    return t + b


@pytest.mark.parametrize(
    ("f", "args"),
    [
        (overflow_in_loop, (np.zeros(4), 30)),
        (divide_in_turn, (np.zeros(4), np.array([5, 2, 0, 1]))),
        (overflow_in_callee, (np.zeros(2), 1000)),
        (factorial, (np.zeros(2), 30)),
        (descend, (np.ones(3), 0)),
        (fails_after_temporaries, (np.zeros(3), np.ones(2), np.zeros(1))),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_goes_on_in_python(f, args):
    assert check(f, *args)["exits"] > 0


@pytest.mark.parametrize("n", [1, 9, 5000])
def test_hoisted_checks_fail_at_the_same_iteration(n):
    f = anfora.jit(walk_off_the_end)
    for start, stop, step in [(0, n, 1), (0, n + 3, 1), (-n, n, 1), (n - 1, -n - 9, -1), (1, 2 * n, 3)]:
        for shift in (-n - 1, -2, 0, 1, n, 2**63 - 3):
            args = np.zeros(n), start, stop, step, shift
            assert_same(outcome(walk_off_the_end, args), outcome(f, args))


def test_a_hoisted_overflow_check_is_exact():
    def f(base, n):
        last = 0
        for i in range(n):
            last = base + i
        return last

    assert check(f, 2**63 - 50, 50)["exits"] == 0
    assert check(f, 2**63 - 50, 51)["exits"] == 1


def test_a_wrong_guess_is_made_once():
    def f(out, a, b):
        for _ in range(3):
            out += a * b

    jitted = anfora.jit(f, strict=True)
    for shape in [(2, 3), (2, 1), (1, 3), (2, 3), (1, 1)]:
        args = np.zeros((2, 3)), np.ones((2, 3)), np.full(shape, 2.0)
        assert_same(outcome(f, args), outcome(jitted, args))
    assert jitted.stats()["exits"] == 1


def test_a_long_loop_goes_back_to_native_code():
    def f(a, n):
        total = 0
        for i in range(n):
            total += (2**62 + i) * 4 % 7 if i == 3 else i
            a[i % 2] += 1
        return total

    stats = check(f, np.zeros(2), 100_000)
    assert (stats["exits"], stats["compiles"]) == (1, 2)


def test_a_function_that_keeps_leaving_is_handed_back():
    f = anfora.jit(lambda x: x * x % 7)
    assert [f(2**40 + i) for i in range(30)] == [(2**40 + i) ** 2 % 7 for i in range(30)]
    assert f.stats()["exits"] < 10


@pytest.mark.parametrize("action", ["raise", "ignore", "warn"])
def test_errstate_stops_at_the_operation(action):
    def f(a, b, marks):
        marks[0] = 1
        a /= b
        marks[1] = 1
        for i in range(len(a)):
            marks[2] += 1
            b[i] = b[i] / b[i]

    with np.errstate(divide=action, invalid=action):
        check(f, np.ones(3), np.array([1.0, 0.0, 2.0]), np.zeros(3))


def test_underflow_is_reported_by_numpy():
    with np.errstate(under="raise"), pytest.raises(FloatingPointError, match="underflow"):
        anfora.jit(lambda a: a * 0.25)(np.array([5e-324]))
