"""`try` and `with` around native code. An exception leaves it, and the loop takes it up again."""

import signal

import pytest

import anfora
from scenarios import check

MANAGER = """
    class Manager:
        def __init__(self, swallows):
            self.swallows = swallows
        def __enter__(self):
            log.append("enter")
            return self
        def __exit__(self, kind, error, traceback):
            log.append(kind)
            return self.swallows
"""


@pytest.mark.parametrize(
    "failing",
    [
        "10 // x",
        "[1, 2, 3][3 - 2 * x]",
        "{1: 2, 2: 3}[x]",
        "(Point(1) if x else None).x",
        "int('x12'[x])",
        "np.ones(3)[3 - x]",
        "checked(x)",
        "sum(checked(y) for y in (1, x))",
        "descend(3, x)",
    ],
)
def test_an_exception_in_a_loop(failing):
    source = f"""
    def checked(x):
        try:
            assert x, "zero"
            return x
        finally:
            log.append("checked")
    def descend(n, x):
        log.append(n)
        return descend(n - 1, x) + 1 if n else 1 / x
    def f(xs, caught):
        total = 0
        for x in xs:
            try:
                total += 1
                total += {failing}
            except caught as error:
                log.append((total, str(error), sys.exception() is error))
            else:
                total *= 2
            finally:
                log.append(total)
        return total, sys.exception()
    """
    check(source, "[1, 2], Exception", "[1, 0, 2], Exception", "[1, 0, 2], OSError", native=False)


@pytest.mark.parametrize("leaving", ["break", "continue", "return total", "total //= 0", "raise KeyError(i)"])
@pytest.mark.parametrize("cleanup", ["log.append(total)", "return -total", "continue"])
def test_leaving_through_finally(leaving, cleanup):
    source = f"""
    def f(when):
        total = 0
        for i in range(3):
            try:
                total += i + 1
                if i == when:
                    {leaving}
            finally:
                total += 10
                {cleanup}
        return total
    """
    check(source, "5", "1", native=False)


def test_a_try_that_catches_nothing_is_native():
    source = """
    def share(x, d):
        try:
            return x / d[x]
        except (KeyError, ZeroDivisionError):
            return 0.0
    def f(xs, d):
        total = 0.0
        for x in xs:
            try:
                total += share(x, d)
            finally:
                total += 1
        return total
    """
    assert check(source, "[1, 2], {1: 2, 2: 4}")["exits"] == 0


def test_native_code_goes_on_after_a_handler():
    @anfora.jit
    def f(n):
        total = 0
        for i in range(n):
            try:
                total += 1000 // (i % 5000)
            except ZeroDivisionError:
                total -= 1
        return total

    assert f(20_000) == f.__wrapped__(20_000)
    assert 0 < f.stats()["exits"] <= 4
    assert f.stats()["fallbacks"] == 0


@pytest.mark.parametrize("swallows", [False, True])
def test_with(swallows):
    source = f"""{MANAGER}
    def divide(x):
        with Manager(False), Manager({swallows}) as inner:
            inner.x = x
            return 12 // inner.x
    def f(xs):
        for x in xs:
            total = 0
            for k in range(50):
                for j in range(5):
                    total += k
            with Manager(False):
                log.append(divide(x))
                if x == 3:
                    break
    """
    check(source, "[1, 3, 2]", "[1, 0, 2]", native=False)


def test_errstate_in_a_with():
    source = """
    def f(a, how):
        for i in range(2):
            with np.errstate(divide=how):
                for _ in range(30):
                    a[1] += 1
                log.append(1 / a)
            log.append(2 / a)
    """
    check(source, *(f"np.zeros(2), {how!r}" for how in ("ignore", "warn", "raise")), native=False)


def test_chained_exceptions():
    source = """
    def inner(xs, i):
        try:
            return xs[i]
        except IndexError as error:
            for k in range(200):
                i += k
            if xs:
                raise KeyError(i) from error
            raise
    def f(xs):
        for i in range(3):
            log.append(inner(xs, i))
    """
    check(source, "[1, 2, 3]", "[1]", "[]", native=False)


def spin(counts):
    try:
        while True:
            counts[0] += 1
    finally:
        counts[1] += 1


def spin_in_try(counts):
    for _ in range(2):
        try:
            spin(counts)
        except TimeoutError:
            counts[2] += 1
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02 * (counts[2] == 1))


def test_a_signal_reaches_the_handlers():
    def interrupt(*_):
        raise TimeoutError

    f, counts = anfora.jit(spin_in_try), [0, 0, 0]
    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        # The first signal must not come while the function is being compiled.
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
        f(counts)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert counts[1:] == [2, 2]
    assert f.stats()["compiles"] and not f.stats()["fallbacks"]
