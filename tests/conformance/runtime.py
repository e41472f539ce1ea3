"""Warnings, error state, side effects, random streams and threads."""

import contextlib
import io
import random
import threading
import traceback
import warnings

import numpy as np

from .helpers import attempt, warned, wave


def case_generator_stream(jit):
    """Draws from a Generator argument advance the caller's stream."""

    @jit
    def f(rng, n):
        s = 0.0
        for _ in range(n):
            s += rng.random() + rng.standard_normal()
        return s

    rng = np.random.default_rng(11)
    return f(rng, 20), rng.random(), f(rng, 3)


def case_called_from_threads(jit):
    """Several threads may make the first call at the same time."""

    @jit
    def f(a, k):
        s = 0.0
        for i in range(len(a)):
            s += a[i] * k
        return s

    a, out, gate = wave(300), [None] * 4, threading.Barrier(4)

    def work(i):
        gate.wait()
        out[i] = attempt(f, a, (2, 0.5, 3, 1.5)[i])

    pool = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for t in pool:
        t.start()
    for t in pool:
        t.join()
    return out


def case_legacy_stream_is_shared(jit):
    """The global NumPy stream is one stream inside and outside the function."""

    @jit
    def f():
        return np.random.rand(), np.random.randn(3), np.random.randint(0, 100)

    np.random.seed(5)
    first = f(), np.random.randn(), f()
    np.random.seed(5)
    return first, f()


def case_stdlib_random_stream(jit):
    """The random module's stream is shared with the caller."""

    @jit
    def f(n):
        return [random.random() for _ in range(n)], random.randrange(1000)

    random.seed(3)
    return f(2), random.random(), f(1)


def case_one_warning_per_operation(jit):
    """Each array operation gives its own warning, in order."""

    @jit
    def f(a):
        return np.log(a) + 1.0 / a + np.exp(a * 1000)

    return warned(f, np.array([0.5, 0.25])), warned(f, np.array([0.0, -1.0, 1.0, 0.0]))


def case_errstate_set_by_caller(jit):
    """The caller's error state decides between silence, a warning and an error."""

    @jit
    def f(a):
        return 1.0 / a

    out = []
    for mode in ("ignore", "warn", "raise", "ignore"):
        with np.errstate(divide=mode):
            out.append(warned(attempt, f, np.array([2.0, 0.0])))
    return out


def case_errstate_inside_function(jit):
    """An errstate block covers only its body and is undone afterwards."""

    @jit
    def f(a):
        with np.errstate(invalid="ignore"):
            quiet = np.sqrt(a)
        return quiet, np.arcsin(a)

    return warned(f, np.array([-4.0, 1.0])), np.geterr()


def case_warning_turned_into_error(jit):
    """A warning filter of 'error' stops the function at that operation."""

    @jit
    def f(a, out):
        out[0] = 1
        out[1] = a[0] / a[1]
        out[2] = 3

    out = np.zeros(3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return attempt(f, np.array([1.0, 0.0]), out), out


def case_where_warns_for_unselected_values(jit):
    """Both branches of where are computed, so the unselected one can warn."""

    @jit
    def f(a):
        return np.where(a > 0, np.log(a), 0.0)

    return warned(f, np.array([2.0, 0.0]))


def case_side_effects_before_exception(jit):
    """Everything before a raise has happened and nothing after it has."""

    @jit
    def f(a, log):
        for i in range(len(a)):
            a[i] *= 2
            log.append(i)
            if a[i] > 5:
                raise ValueError(f"item {i} is {a[i]}")
        log.append("end")

    a, log = np.arange(6), []
    return attempt(f, a, log), a, log


def case_exception_chaining(jit):
    """A custom exception keeps its arguments and its cause."""

    class Failed(Exception):
        pass

    @jit
    def f(d):
        try:
            return 1 // d
        except ArithmeticError as e:
            raise Failed("bad divisor", d) from e

    try:
        f(0)
    except Failed as e:
        return e.args, type(e.__cause__).__name__, e.__suppress_context__


def case_traceback_names_the_line(jit):
    """The traceback ends at the source line that failed."""

    @jit
    def f(a, i):
        x = a[0]
        y = a[i]
        return x + y

    f(np.ones(2), 1)
    try:
        f(np.ones(2), 9)
    except IndexError as e:
        last = traceback.extract_tb(e.__traceback__)[-1]
        return last.name, last.line


def case_print_goes_to_current_stdout(jit):
    """print writes to the current sys.stdout on every call."""

    @jit
    def f(a):
        for i in range(2):
            print(i, a[i], a[i] > 0, sep="|")

    texts = []
    for _ in range(2):
        with contextlib.redirect_stdout(io.StringIO()) as sink:
            f(np.array([0.1, -2.0], np.float32))
        texts.append(sink.getvalue())
    return texts


def case_assert_statement(jit):
    """A failed assert raises with its computed message."""

    @jit
    def f(a):
        assert a.ndim == 1, ("rank", a.ndim)
        return a[0]

    return f(np.ones(2)), attempt(f, np.ones((1, 1)))
