"""The decorator and the dispatcher: versions, strict mode, statistics, and acting like a function."""

import contextlib
import copy
import functools
import gc
import inspect
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
import weakref

import numpy as np
import pytest

import anfora

SCALE = 2.0
STOP = False


@anfora.jit
def double(x, *, by=2):
    """Twice as much."""
    return x * by


def test_calls_that_nest_or_leave_share_no_state():
    def descend(a, depth, again):
        before = a[depth] / a[0]
        inner = again(a[1:], depth - 1, again) if depth else 0.0
        return before + inner + a[depth] + len(a)

    f, a = anfora.jit(descend), np.arange(1.0, 9.0)
    for depth in [3, 9, 2, 0, 9, 5] * 3:
        if depth < len(a):
            assert f(a, depth, functools.partial(f)) == descend(a, depth, descend)
        else:
            with pytest.raises(IndexError):
                f(a, depth, functools.partial(f))


def test_a_warning_filter_counts_from_the_next_call():
    f, a, after = anfora.jit(store_quotient), np.zeros(2), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for action in "ignore", "error", "ignore":
            warnings.filters[0] = (action, *warnings.filters[0][1:])
            a[1] = 5
            with contextlib.suppress(RuntimeWarning):
                f(a)
            after.append(a[1])
    assert after == [np.inf, 5, np.inf]


def store_quotient(a):
    a[1] = a[1] / a[0]


def test_one_version_for_each_type_and_none_for_each_shape():
    f = anfora.jit(lambda x: x + 1)
    for x in (1, 2, 1.5, np.ones(3), np.ones(70), np.ones((2, 2)), 3):
        assert np.all(f(x) == x + 1)
    assert f.stats() == {"calls": 7, "compiles": 4, "cache_hits": 0, "exits": 0, "fallbacks": 0}


def test_a_global_is_read_and_not_compiled_in(monkeypatch):
    f = anfora.jit(lambda x: x * SCALE, strict=True)
    assert f(1.0) == 2.0
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert (f(1.0), f.stats()["compiles"]) == (5.0, 1)


def test_an_axis_may_be_an_argument():
    f = anfora.jit(lambda a, axis: a.sum(axis), strict=True)
    a = np.arange(6).reshape(2, 3)
    assert [f(a, axis).tolist() for axis in (0, 1, 0)] == [[3, 5, 7], [3, 12], [3, 5, 7]]
    assert f.stats()["compiles"] == 2


def test_versions_are_limited_unless_strict():
    def f(t):
        return len(t)

    lenient, strict = anfora.jit(f), anfora.jit(f, strict=True)
    for n in range(30):
        t = tuple(0.5 if n >> bit & 1 else 0 for bit in range(5))
        assert lenient(t) == strict(t) == 5
    assert (lenient.stats()["compiles"], lenient.stats()["fallbacks"]) == (24, 6)
    assert strict.stats()["compiles"] == 30


def test_strict_names_the_file_the_line_and_the_reason():
    def f(x):
        y = x + 1
        return os.strerror(y)

    with pytest.raises(anfora.FallbackError) as caught:
        anfora.jit(f, strict=True)(1)
    assert f"{__file__}:{f.__code__.co_firstlineno + 2}:" in str(caught.value)
    assert "strerror" in str(caught.value)


def test_strict_minds_only_the_path_that_is_taken():
    f = anfora.jit(lambda x: os.strerror(x) if x < 0 else x, strict=True)
    assert f(3) == 3
    with pytest.raises(anfora.FallbackError):
        f(-3)


def test_strict_allows_an_exception_but_no_big_int():
    f = anfora.jit(lambda x, y: x * x // y, strict=True)
    with pytest.raises(ZeroDivisionError):
        f(1, 0)
    with pytest.raises(anfora.FallbackError, match="more than 64 bits"):
        f(2**40, 1)


def test_a_function_that_cannot_gain_is_left_to_cpython():
    f = anfora.jit(lambda path: os.path.basename(path))
    assert [f("a/b"), f("c/d")] == ["b", "d"]
    assert (f.stats()["compiles"], f.stats()["fallbacks"]) == (0, 2)


@pytest.mark.parametrize(("mode", "compiles", "fallbacks"), [("", 1, 0), (" Graph", 0, 0), ("eager", 0, 1)])
def test_modes(monkeypatch, mode, compiles, fallbacks):
    monkeypatch.setenv("ANFORA_MODE", mode)
    f = anfora.jit(lambda x: x + 1)
    assert f(1) == 2
    assert (f.stats()["compiles"], f.stats()["fallbacks"]) == (compiles, fallbacks)


def test_bad_options(monkeypatch):
    with pytest.raises(TypeError, match="by keyword"):
        anfora.jit(True)
    with pytest.raises(ValueError, match="'tpu'"):
        anfora.jit(target="tpu")
    monkeypatch.setenv("ANFORA_MODE", "fast")
    with pytest.raises(ValueError, match="native, graph or eager"):
        anfora.jit(abs)


@pytest.mark.parametrize(
    ("args", "kwargs"), [((), {}), ((1, 2), {}), ((1,), {"x": 1}), ((1,), {"other": 1})], ids=str
)
def test_a_wrong_call_raises_what_cpython_does(args, kwargs):
    with pytest.raises(TypeError) as expected:
        double.__wrapped__(*args, **kwargs)
    with pytest.raises(TypeError) as got:
        anfora.jit(double, strict=True)(*args, **kwargs)
    assert str(got.value) == str(expected.value)


def test_looks_like_its_function():
    assert (double.__name__, double.__doc__, double.__module__) == ("double", "Twice as much.", __name__)
    assert str(inspect.signature(double)) == "(x, *, by=2)"
    assert pickle.loads(pickle.dumps(double)) is copy.deepcopy(double) is double
    assert anfora.jit(double).__wrapped__ is double.__wrapped__


def test_defaults_can_be_replaced():
    f = anfora.jit(lambda x=1: x)
    assert f() == 1
    f.__defaults__ = (7,)
    assert f() == f.__wrapped__() == 7


def test_binds_as_a_method():
    class Shape:
        @anfora.jit
        def itself(self, x):
            return self, x + 1

        @anfora.jit
        @classmethod
        def its_class(cls):
            return cls

        @staticmethod
        @anfora.jit
        def plain(x):
            return x + 1

    shape = Shape()
    assert (shape.itself(1), shape.its_class(), shape.plain(1)) == ((shape, 2), Shape, 2)


def test_is_collected_even_if_it_calls_itself():
    def make():
        @anfora.jit
        def count(n):
            return n and 1 + count(n - 1)

        assert count(5) == 5
        return weakref.ref(count)

    reference = make()
    gc.collect()
    assert reference() is None


def test_holds_no_reference_to_an_argument():
    f = anfora.jit(lambda a, token, i: (a[i:], token, a[i]))
    a, token = np.ones(3), object()
    before = sys.getrefcount(a), sys.getrefcount(token)
    for _ in range(20):
        f(a, token, 1)
        with pytest.raises(IndexError):
            f(a, token, 9)
    gc.collect()
    assert (sys.getrefcount(a), sys.getrefcount(token)) == before


def test_a_tracer_sees_the_lines():
    f, events = anfora.jit(lambda x: x + 1), []

    def trace(frame, event, _):
        events.append((frame.f_code, event))
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        f(1)
    finally:
        sys.settrace(previous)
    assert (f.__wrapped__.__code__, "line") in events


def test_a_signal_stops_an_endless_loop():
    @anfora.jit(strict=True)
    def spin(x):
        while x:
            x ^= 2
        return x

    def interrupt(*_):
        raise TimeoutError

    spin(0)
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(TimeoutError):
            spin(1)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_another_thread_can_run_and_end_a_loop(monkeypatch):
    @anfora.jit(strict=True)
    def wait():
        while not STOP:
            pass
        return "stopped"

    threading.Timer(0.2, monkeypatch.setitem, (globals(), "STOP", True)).start()
    assert wait() == "stopped"


def run_script(text, **environment):
    command = [sys.executable, "-c", "import anfora, sys, numpy as np\n" + inspect.cleandoc(text)]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)


def test_endless_recursion_raises_whatever_the_limit():
    done = run_script("""
        @anfora.jit
        def down(n):
            return 0 if n < 0 else down(n + 1) + 1
        for limit in (1000, 10**9):
            sys.setrecursionlimit(limit)
            try:
                down(0)
            except RecursionError:
                print("raised")
    """)
    assert done.stdout.split() == ["raised", "raised"]


def test_dump_prints_the_stages_that_are_named():
    done = run_script("anfora.jit(lambda a: a * 2)(np.ones(3))", ANFORA_DUMP="fuse,llvm")
    assert "map(@element" in done.stderr
    assert "define " in done.stderr
    assert "py.mul" not in done.stderr


def test_graphs_grow_in_step_with_a_row_of_ifs():
    def size(ifs):
        lines = "".join(f"    if x > {i}:\n        s += a[0]\n" for i in range(ifs))
        source = f"def f(x, a):\n    s = 0\n{lines}    return s"
        script = f"exec({source!r}); print(anfora.jit(f, strict=True)(30, np.ones(1)))"
        done = run_script(script, ANFORA_DUMP="infer,lower")
        assert done.stdout == "30.0\n"
        return done.stderr.count("\n")

    assert size(200) - size(150) == size(100) - size(50)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names an x86 processor")
def test_results_depend_on_neither_threads_nor_position():
    script = """
        x = np.random.default_rng(0).normal(size=(300, 1001))
        f = anfora.jit(lambda x: (np.exp(x).sum(), x.sum(axis=0), np.sin(x)), strict=True)
        total, columns, sines = f(x)
        assert (f(x[:, 3:])[2] == sines[:, 3:]).all() and (columns == x.sum(axis=0)).all()
        assert abs(total / np.exp(x).sum() - 1) < 1e-14
        print(total.hex())
    """
    assert len({run_script(script, ANFORA_NUM_THREADS=n).stdout for n in "1 2 5".split()}) == 1
    for cpu in ("x86-64-v2", "x86-64-v3"):
        assert run_script(script, ANFORA_CPU=cpu).stdout.startswith("0x1.")


def test_globals_are_told_apart_whatever_their_addresses():
    """Two pairs of a module and a name are found whose addresses differ in the same bits."""
    scopes, names, seen = [{} for _ in range(500)], [sys.intern(f"name_{i}") for i in range(500)], {}
    for ours in ((scope, name) for scope in scopes for name in names):
        theirs = seen.setdefault(id(ours[0]) ^ id(ours[1]), ours)
        if theirs is not ours:
            break
    exec(f"{theirs[1]} = 2\ndef g(): return {theirs[1]}", theirs[0])
    ours[0]["g"] = theirs[0]["g"]
    exec(f"{ours[1]} = 1\ndef f(): return {ours[1]}, g()", ours[0])
    assert anfora.jit(ours[0]["f"], strict=True)() == (1, 2)


def test_a_call_that_is_declined_late_still_checks_what_it_reads():
    @anfora.jit
    def f(g, n):
        g()
        total = 0
        for i in range(n):
            total += i
        return total

    partials = [functools.partial(time.sleep, 0)] * 3 + [functools.partial(int), functools.partial(len, "ab")]
    assert [f(g, 1000) for g in partials] == [499500] * 5
