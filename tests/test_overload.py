"""`anfora.overload` on a user's own functions."""

import warnings

import numpy as np
import pytest

import anfora

calls = []


def taught(native, original=None):
    """Return a function that the compiler cannot see into, and that has an overload."""

    def call(*arguments, **options):
        calls.append(arguments)
        return eval("f(*arguments, **options)", {"f": original or native}, locals())

    anfora.overload(call)(native)
    return call


@pytest.fixture(autouse=True)
def forget_calls():
    calls.clear()


def test_the_overload_is_inlined():
    @taught
    def scale(x, by=2.0):
        return x * by

    f = anfora.jit(lambda x: scale(x) + scale(x, by=3), strict=True)
    assert f(np.ones(2)).tolist() == [5, 5]
    assert not calls


def test_a_function_of_c_can_be_taught():
    from math import lcm

    @anfora.overload(lcm)
    def native_lcm(a, b, /):
        x, y = a, b
        while y:
            x, y = y, x % y
        return abs(a // x * b)

    f = anfora.jit(lambda a, b: lcm(a, b))
    assert [f(4, 6), f(0, 0), f(2**62, 3)] == [12, 0, 3 * 2**62]
    assert (f.stats()["exits"], f.stats()["fallbacks"]) == (2, 0)


def test_an_exit_resumes_at_the_call():
    def native(a, i):
        if i < 0:
            raise NotImplementedError
        return a[i]

    pick = taught(native, lambda a, i: "original")

    @anfora.jit
    def f(a, i):
        a += 1
        return pick(a, i)

    a = np.zeros(2)
    assert [f(a, 0), f(a, -1), f(a, 2), f(a, 1)] == [1, "original", "original", 4]
    assert len(calls) == 2


def test_an_exception_is_the_originals():
    def native(x):
        if x < 0:
            raise ValueError("from the overload")
        return x

    def original(x):
        raise KeyError("from the original")

    check = taught(native, original)
    with pytest.raises(KeyError, match="from the original") as caught:
        anfora.jit(lambda x: check(x), strict=True)(-1)
    assert "native" not in [entry.name for entry in caught.traceback]


@pytest.mark.parametrize("rounds", [1, 3])
def test_no_warning_is_repeated(rounds):
    @taught
    def ratio(a, i, rounds):
        total = 1 / a
        for _ in range(rounds):
            total = total + 1
        return total[i]

    f = anfora.jit(lambda a, i, rounds: (np.log(a), ratio(a, i, rounds)))
    for i in 0, 5, 0:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with pytest.raises(IndexError) if i else warnings.catch_warnings():
                f(np.zeros(2), i, rounds)
        assert [str(w.message).split()[-1] for w in caught] == ["log", "divide"]


def test_a_last_write_is_native():
    @taught
    def bump(a, i):
        a[i] += 1

    @anfora.jit(strict=True)
    def f(a, i, j):
        bump(a, i)
        bump(a, j)

    a = np.zeros(2)
    f(a, 0, 1)
    with pytest.raises(IndexError):
        f(a, 0, 2)
    assert a.tolist() == [2, 1]


def write_then_read(a, i):
    a[0] += 1
    return a[i]


def write_then_branch(a, i):
    a[0] += 1
    j = 0 if a[0] < 0 else i
    return a[j]


def write_in_a_loop(a, i):
    for k in range(i + 1):
        a[k] += 1


def append_then_read(a, i):
    calls.append(None)
    calls.pop()
    a[0] += 1
    return a[i]


@pytest.mark.parametrize("native", [write_then_read, write_then_branch, write_in_a_loop, append_then_read])
def test_no_write_is_repeated(native):
    unsafe = taught(native)
    f, a = anfora.jit(lambda a, i: (unsafe(a, i), a + 1)), np.zeros(2)
    for _ in range(3):
        f(a, 1)
        with pytest.raises(IndexError):
            f(a, 2)
    assert a[0] == 6


@pytest.mark.parametrize(
    "native", [lambda x: eval("x + 1"), lambda x, y: 0, lambda x: next(y for y in [x]) + len(repr(x))]
)
def test_what_is_refused_calls_the_original(native):
    increment = taught(native, lambda x: x + 1)
    assert anfora.jit(lambda x: increment(x) * np.ones(1))(1) == 2
    assert len(calls) == 1
    with pytest.raises(anfora.FallbackError):
        anfora.jit(lambda x: increment(x), strict=True)(1)


def test_loops_branches_and_private_arrays():
    @taught
    def collatz(n):
        seen = np.zeros(2, np.int64)
        while n > 1:
            seen[n % 2] += 1
            n = 3 * n + 1 if n % 2 else n // 2
        return seen

    @anfora.jit(strict=True)
    def f(limit):
        total = np.zeros(2, np.int64)
        for n in range(limit):
            total += collatz(n)
        return total

    got = f(30)
    assert not calls
    assert got.tolist() == f.__wrapped__(30).tolist()


def test_an_overload_may_call_what_it_stands_for():
    def double(x):
        return 2 * x

    @anfora.overload(double)
    def native(x):
        return x + x if isinstance(x, int) else double(x)

    assert anfora.jit(lambda: (double(2), double(1.5)), strict=True)() == (4, 3.0)


def test_recursion():
    def native(n):
        return 1 if n < 2 else n * native(n - 1)

    factorial = taught(native)
    assert anfora.jit(lambda: factorial(3), strict=True)() == 6
    assert anfora.jit(lambda n: factorial(n))(10) == 3628800


def test_globals_of_an_overload_are_live():
    factor = 2

    @taught
    def scale(x):
        return x * factor

    f = anfora.jit(lambda x: scale(x), strict=True)
    assert f(1) == 2
    factor = 3
    assert f(1) == 3


def test_bad_arguments():
    with pytest.raises(TypeError, match="overload takes a callable, not 'int'"):
        anfora.overload(1)
    with pytest.raises(TypeError, match="must be a Python function, not 'builtin_function_or_method'"):
        anfora.overload(np.cov)(len)
