"""The benchmark runs, checks what it measures, and reports failures. Nothing here depends on a time."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BENCH = Path(__file__).resolve().parent.parent / "bench"
sys.path.append(str(BENCH))

import contenders  # noqa: E402
import measure  # noqa: E402
import run  # noqa: E402
import table  # noqa: E402
from program import SIZES, Program  # noqa: E402

PROGRAMS = measure.PROGRAMS
MEGABYTE = 1 << 20

needs_numba = pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="Numba is not installed")


def bench(*arguments):
    command = [sys.executable, BENCH / "run.py", "--sizes=small", "--seconds=0", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def on_vectors(function, n=10):
    return Program(function, lambda rng, n: (rng.random(n),), ((10,), (n,), (n,)))


def test_there_are_programs_of_each_kind_in_three_sizes():
    assert {program.kind for program in PROGRAMS.values()} == {"loops", "arrays", "objects", "libraries"}
    assert all(len(program.sizes) == len(SIZES) for program in PROGRAMS.values())
    assert PROGRAMS["ufunc_row_sum"].arguments("medium")[0].size == 3_000_000


def test_programs_compute_what_they_say():
    def call(name, *arguments):
        return PROGRAMS[name].function(*arguments)

    assert call("queens", 8) == 92
    assert call("edit_distance", list(b"kitten"), list(b"sitting")) == 3
    assert call("black_scholes", [100], [100], [1], 0.05, 0.2)[0] == pytest.approx(10.4506, abs=1e-4)

    (values,) = PROGRAMS["heap_sort"].arguments("small")
    expected = sorted(values)
    call("heap_sort", values)
    assert values.tolist() == expected

    diagonal, right = PROGRAMS["tridiagonal_sweep"].arguments("small")
    n = right.shape[1]
    matrix = np.diag(diagonal[0]) - np.eye(n, k=1) - np.eye(n, k=-1)
    np.testing.assert_allclose(matrix @ call("tridiagonal_sweep", diagonal, right)[0], right[0])


@pytest.mark.parametrize("name", PROGRAMS)
def test_anfora_runs_the_program_natively(name):
    if name == "best_shops":
        pytest.importorskip("pandas")
    function = contenders.with_anfora(PROGRAMS[name])
    measure.measure(PROGRAMS[name], "small", function, 0)  # raises if the result is wrong
    before = function.stats()
    function(*PROGRAMS[name].arguments("small"))
    if PROGRAMS[name].native:
        assert (function.stats()["exits"], function.stats()["fallbacks"]) == (before["exits"], 0)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda a: 2 * a + 1e-9,
        lambda a: np.where(a == a[0], np.nan, 2 * a),
        lambda a: (2 * a).astype(np.float32),
        lambda a: (2 * a)[None],
        lambda a: np.multiply(a, 2, out=a),
        lambda a: None,
    ],
    ids=["value", "nan", "dtype", "shape", "argument", "nothing"],
)
def test_a_wrong_result_is_caught(wrong):
    with pytest.raises(measure.WrongResult):
        measure.measure(on_vectors(lambda a: 2 * a), "small", wrong, 0)


def test_integers_must_be_exact():
    with pytest.raises(measure.WrongResult):
        measure.check("the result", 2**60 + 1, 2**60)


def test_every_call_gets_the_original_arguments():
    seen = []

    def double(a):
        seen.append(a.tolist())
        a *= 2

    measure.measure(on_vectors(double), "small", double, 0)
    assert len(seen) > measure.LEAST_REPEATS
    assert all(values == seen[0] for values in seen)


def test_the_peak_shows_a_temporary_and_not_the_arguments():
    def peak(function):
        return measure.measure(on_vectors(function, 2 * MEGABYTE), "medium", function, 0).peak_bytes

    assert peak(lambda a: (a + 1).sum()) > 12 * MEGABYTE
    assert peak(lambda a: a.sum()) < 4 * MEGABYTE


def test_children_get_an_empty_cache_and_no_blas_settings(monkeypatch):
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "ANFORA_CACHE_DIR", "ANFORA_NUM_THREADS":
        monkeypatch.setenv(name, "1")
    environment = run.child_environment("empty")
    assert not {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & environment.keys()
    assert (environment["ANFORA_CACHE_DIR"], environment["ANFORA_NUM_THREADS"]) == ("empty", "1")


def test_the_table_gives_ratios_and_marks_incomplete_means():
    def took(seconds):
        return {"best_seconds": seconds, "first_seconds": 1.5, "peak_bytes": 2_000_000}

    rows = [
        {"plain": took(0.008), "anfora": took(0.001), "numba": took(0.0005)},
        {"plain": took(0.002), "anfora": took(0.001), "numba": {"error": "refused"}},
    ]
    layout = table.Table(["plain", "anfora", "numba"])
    assert " ".join(layout.row("a", rows[0]).split()) == (
        "a 8ms 1.50s 2.0 1ms 1.50s 2.0 500us 1.50s 2.0 8.00x 0.50x"
    )
    assert layout.row("b", rows[1]).split()[-3:] == ["failed", "2.00x", "-"]
    assert layout.means("mean", rows).split() == ["mean", "4.00x", "*0.50x"]


def test_programs_are_picked_by_kind_or_by_part_of_a_name():
    assert [program.name for program in run.select(["jacobi", "queens"])] == ["queens", "jacobi_2d"]
    assert run.select(["arrays"]) == list(PROGRAMS.values())[8:]


@pytest.mark.parametrize("argument", ["nonsense", "--sizes=nonsense", "--contenders=plain,nonsense"])
def test_an_unknown_name_is_refused(argument):
    process = bench(argument)
    assert process.returncode == 2
    assert "'nonsense'" in process.stderr


def test_json_has_a_record_for_each_measurement():
    process = bench("--json", "--contenders=plain", "queens", "softmax")
    assert process.returncode == 0, process.stderr
    records = json.loads(process.stdout)
    assert [(record["program"], record["kind"], record["size"]) for record in records] == [
        ("queens", "loops", "small"),
        ("softmax", "arrays", "small"),
    ]
    assert all({"first_seconds", "best_seconds", "peak_bytes"} <= record.keys() for record in records)


def test_anfora_is_measured_beside_the_plain_function():
    process = bench("--json", "--contenders=plain,anfora", "jacobi_2d")
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)[1]["stats"]["compiles"] >= 1
    assert "anfora over" in process.stderr


@pytest.mark.parametrize(
    ("contender", "source", "status", "reason"),
    [
        ("numba", "raise ImportError('missing')", 0, "ImportError: missing"),
        ("anfora", "import os; os.kill(os.getpid(), 9)", 1, "killed by signal 9"),
        ("anfora", "def jit(f, strict): return lambda n: 0", 1, "WrongResult: the result differs"),
    ],
    ids=["missing", "crashing", "wrong"],
)
def test_failures_are_shown_and_only_ours_count(contender, source, status, reason, tmp_path, monkeypatch):
    (tmp_path / f"{contender}.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    process = bench(f"--contenders={contender}", "queens")
    assert process.returncode == status
    assert f"{contender} failed on queens, small: {reason}" in process.stdout


def test_a_child_is_stopped_at_the_time_limit():
    process = bench("--contenders=plain", "--seconds=1000", "--timeout=0.1", "queens")
    assert process.returncode == 1
    assert "no result within 0.1 s" in process.stdout


@needs_numba
def test_numba_gets_helpers_and_a_parallel_loop_and_leaves_the_source_plain():
    program = PROGRAMS["black_scholes"]
    function = contenders.with_numba(program, parallel=True)
    measure.measure(program, "small", function, 0)
    assert "prange" in function.py_func.__code__.co_names
    assert not hasattr(program.function.__globals__["normal_cdf"], "py_func")
