"""`anfora.bench` and `anfora bench`. No test depends on how long anything takes."""

import functools
import json
import os
import pty
import random
import subprocess
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest

import anfora
from anfora._bench.arguments import Arguments
from anfora._bench.compare import difference
from anfora._bench.timing import measure


def bench(function, *args, **kwargs):
    return measure(function, Arguments(args, kwargs), lambda what, share: None, seconds=0.002)


def norm(x, scale=1.0):
    return np.sqrt((x * x * scale).sum())


def test_each_mode_is_timed():
    a = np.ones(5_000_000)  # so large that malloc cannot find a temporary in memory that it has kept
    result = anfora.bench(anfora.jit(norm), a, scale=2.0)
    assert (result.name, result.file, result.mismatch) == ("norm", __file__, None)
    assert list(result.timings) == ["eager", "graph", "native"]
    for timing in result.timings.values():
        assert 0 < timing.best_seconds <= timing.seconds and timing.first_seconds > 0 and timing.calls >= 1
    eager, _, native = result.timings.values()
    assert eager.peak_bytes > 20e6 and native.peak_bytes < 5e6
    assert (
        result.speedup == eager.seconds / native.seconds == result.as_dict()["timings"]["native"]["speedup"]
    )
    assert [
        line.split()[0] for line in str(result).splitlines()[:5]
    ] == "norm mode eager graph native".split()
    assert str(result).endswith("The results agree.")


def test_each_run_gets_fresh_arguments():
    seen = set()

    def bump(a, log):
        seen.add((a[0], len(log)))
        a += 1
        log.append(a.sum())

    a, log = np.zeros(3), []
    assert bench(bump, a, log=log).mismatch is None
    assert (seen, list(a), log) == ({(0, 0)}, [0, 0, 0], [])


def test_copies_keep_layouts_and_sharing():
    base, frozen = np.arange(60.0).reshape(6, 10), np.broadcast_to(np.arange(3), (4, 3))
    args, kwargs = Arguments((base[1:, ::-2], {"deep": [base.T]}, frozen, np), {"same": frozen}).fresh()
    view, whole = args[0], args[1]["deep"][0]
    assert (view.strides, whole.strides, args[2].strides) == ((80, -16), (8, 80), (0, 8))
    assert args[2] is kwargs["same"] and not args[2].flags.writeable and args[3] is np
    view[0, 0] = -1
    assert (whole[9, 1], base[1, 9]) == (-1, 19)


def test_eager_and_graph_modes_hold_for_jitted_callees():
    inner, natively = anfora.jit(norm), []

    def outer(x):
        before = inner.stats()["fallbacks"]
        result = inner(x)
        natively.append(inner.stats()["fallbacks"] == before)
        return result

    bench(outer, np.ones(4))
    assert (natively[0], natively[-1]) == (False, True)
    outer(np.ones(4))
    assert natively[-1]


def test_random_streams_start_alike_and_are_left_alone():
    def draw(rng):
        return random.random() + np.random.rand() + rng.random()

    state, rng = random.getstate(), np.random.default_rng(1)
    assert bench(draw, rng).mismatch is None
    assert random.getstate() == state and rng.random() == np.random.default_rng(1).random()


def test_methods_and_other_callables(capsys):
    @dataclass
    class Counter:
        count: int = 0

        @anfora.jit
        def add(self, n):
            print("adding")
            self.count += n
            return self.count

    counter = Counter()
    assert (bench(counter.add, 2).mismatch, counter.count, capsys.readouterr().out) == (None, 0, "")
    assert bench(functools.partial(norm, scale=3.0), np.ones(2)).timings["native"].ran_in_cpython


def double(x):
    return 2 * x


@anfora.overload(double)
def wrong_double(x):
    return x * (2 + (x > 6))


def test_a_mismatch_names_its_first_line():
    offset = 0.5

    def total(a):
        s = 0.0
        for i in range(len(a)):
            x = a[i] + offset
            y = double(x)
            s += y
        return s

    result = bench(total, np.arange(100.0))
    assert (result.mismatch.mode, result.mismatch.line) == ("native", total.__code__.co_firstlineno + 4)
    assert result.mismatch.difference == "y is 19.5, not 13.0"
    assert str(result).endswith("y = double(x)") and "MISMATCH: native differs" in str(result)


def returns_it(x):
    y = x + 1
    return double(y)


def stores_it(a):
    a[1:] = double(a[1:])
    a[0] = 1


def goes_on(x):
    y = double(x + 1)
    z = y * 2
    return z.sum()


def test_mismatches_in_results_arguments_and_temporaries():
    found = bench(goes_on, np.arange(9.0)).mismatch
    assert (found.line - goes_on.__code__.co_firstlineno, found.difference) == (1, "y[6] is 21.0, not 14.0")
    found = bench(returns_it, np.arange(9.0)).mismatch
    assert (found.line - returns_it.__code__.co_firstlineno, found.difference) == (
        2,
        "the result[6] is 21.0, not 14.0",
    )
    found = bench(stores_it, np.arange(9.0)).mismatch
    assert (found.line - stores_it.__code__.co_firstlineno, found.difference) == (1, "a[7] is 21.0, not 14.0")


def test_a_mismatch_without_source_has_no_line():
    found = bench(eval("lambda x: double(x)"), np.array([7.0])).mismatch
    assert (found.line, found.difference) == (None, "the result[0] is 21.0, not 14.0")


def test_a_function_that_differs_from_itself():
    calls = [0]

    def count(x):
        calls[0] += 1
        return x + calls[0]

    assert "a second eager call differs from the first" in str(bench(count, 1))


@dataclass
class Point:
    x: object


@pytest.mark.parametrize(
    ("expected", "got", "text"),
    [
        ([1, (2.0, np.nan)], [1, (2.0 + 1e-13, float("nan"))], None),
        (np.array([1, np.inf, 1e-9], "f4"), np.array([1, np.inf, 0], "f4"), None),
        (np.array([[1, np.inf]]), np.array([[1, -np.inf]]), "v[0, 1] is -inf, not inf"),
        (np.ones(2), np.array([1, np.nan]), "v[1] is nan, not 1.0"),
        (np.ones(2), np.ones(2, "f4"), "v is float32[2], not float64[2]"),
        (1, 1.0, "v is of type float, not int"),
        (10**30, 10**30 + 1, f"v is {10**30 + 1}, not {10**30}"),
        ({"k": [1]}, {"k": [1, 2]}, "v['k'] has 2 items, not 1"),
        (Point(Point("a")), Point(Point("b")), "v.x.x is 'b', not 'a'"),
        (threading.Lock(), threading.Lock(), None),
    ],
)
def test_differences(expected, got, text):
    assert difference([("v", expected, got)]) == text


def test_cycles_and_long_chains_are_compared():
    def chain(end):
        first = link = []
        for _ in range(3000):
            link.append(link := [first])
        link.append(end)
        return first

    assert difference([("v", chain(1), chain(1))]) is None
    assert difference([("v", chain(1), chain(2))]).endswith("[1] is 2, not 1")


def test_bad_calls():
    with pytest.raises(ZeroDivisionError):
        anfora.bench(lambda x: 1 // x, 0)
    with pytest.raises(TypeError, match="cannot be copied"):
        anfora.bench(sum, (i for i in range(3)))
    with pytest.raises(TypeError, match="takes a function"):
        anfora.bench(3)


def test_names_stay_text():
    def f():
        pass

    f.__qualname__ = "<b>[red]\x1b"
    result = bench(f)
    assert str(result).startswith("<b>[red]\\x1b") and "<b>" not in result._repr_html_()


# --- The command ---

SCRIPT = """
import sys
import anfora, numpy as np

def double(x):
    return 2 * x

anfora.overload(double)(lambda x: x * 3)

@anfora.jit
def scale(a, k):
    a *= k
    return a.sum()

@anfora.jit
def wrong(a):
    b = a + 1
    return double(b)

@anfora.jit
def consume(items):
    return sum(items)

print("sum", scale(np.ones(4), 2.0), consume(i for i in range(3)))
if sys.argv[1:]:
    wrong(np.ones(2))
"""


def command(folder, *arguments, source=SCRIPT, **options):
    (folder / "my script.py").write_text(source)
    line = [sys.executable, "-m", "anfora", "bench", "--seconds=0.01", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(line, cwd=folder, text=True, **options)


def test_the_command_prints_a_table_and_draws_a_chart(tmp_path):
    done = command(tmp_path, "--plot", "times.svg", "my script.py")
    assert done.returncode == 0 and done.stdout.startswith("sum 8.0 3\n\nscale (")
    assert done.stdout.count("sum") == done.stdout.count("The results agree.") == 1
    assert "consume was not timed" in done.stderr and "cannot be copied" in done.stderr
    assert "<!-- scale -->" in (tmp_path / "times.svg").read_text()


def test_json_and_the_status_of_a_mismatch(tmp_path):
    done = command(tmp_path, "--json", "my script.py", "--wrong")
    scale, wrong = json.loads(done.stdout)
    assert (done.returncode, scale["name"], scale["mismatch"]) == (1, "scale", None)
    assert wrong["mismatch"] == {"mode": "native", "line": 18, "difference": "the result[0] is 6.0, not 4.0"}
    assert "sum 8.0 3" in done.stderr


def test_hot_functions_need_no_decorator_and_a_terminal_shows_progress(tmp_path):
    source = """
import time
def cold(x): return x
def spin(n):
    time.sleep(0.2)
    s = 0
    for i in range(n):
        s += i * i % 7
    return s
cold(spin(1_500_000))
"""
    ours, theirs = pty.openpty()
    done = command(
        tmp_path, "--json", "my script.py", source=source, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    assert [each["name"] for each in json.loads(done.stdout)] == ["spin"]
    assert b"spin, native" in os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "can't open file"),
        (["--plot", "my script.py", "x"], "--plot takes a name"),
        (["--plot", "nowhere/a.png", "my script.py"], "no such folder"),
        (["--seconds=nan", "my script.py"], "positive"),
        (["--jsn", "my script.py"], "unrecognized"),
    ],
)
def test_bad_command_lines(tmp_path, arguments, message):
    done = command(tmp_path, *arguments)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "my script.py").read_text() == SCRIPT
