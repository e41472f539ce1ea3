"""The benchmark runs, checks what it measures, and reports failures. Nothing here depends on a time."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

BENCH = Path(__file__).resolve().parent.parent / "bench"
sys.path.append(str(BENCH))

import arrays  # noqa: E402
import contenders  # noqa: E402
import measure  # noqa: E402
import report  # noqa: E402
import run  # noqa: E402
import table  # noqa: E402
from contenders import Entry  # noqa: E402
from program import LAYOUTS, SIZES, Program  # noqa: E402

PROGRAMS = measure.PROGRAMS
MEGABYTE = 1 << 20

WRONG_JIT = """
def jit(function, strict):
    wrong = lambda n: 0
    wrong.stats = dict
    return wrong
"""


def needs(*packages):
    missing = [name for name in packages if not importlib.util.find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def took(seconds, first=1.5):
    return {"best_seconds": seconds, "first_seconds": first, "peak_bytes": 2_000_000}


def bench(*arguments):
    command = [sys.executable, BENCH / "run.py", "--sizes=small", "--seconds=0", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def on_vectors(function, n=10):
    return Program(function, lambda rng, n: (rng.random(n),), ((10,), (n,), (n,)))


def test_there_are_programs_of_each_kind_in_three_sizes():
    assert {program.family for program in PROGRAMS.values()} == {"loops", "arrays", "objects", "libraries"}
    assert len(arrays.TARGETS) == 11
    assert all(len(run.select([kind])) >= 5 for kind in arrays.TARGETS)
    assert run.select(["arrays"]) == arrays.PROGRAMS  # no name is used twice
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


def test_array_programs_agree_with_numpys_own_routines():
    def call(name):
        program = PROGRAMS[name]
        return program.arguments("small"), program.function(*program.arguments("small"))

    def same(actual, expected):
        np.testing.assert_allclose(actual, expected, atol=1e-10)

    (a,), factor = call("cholesky")
    same(factor, np.linalg.cholesky(a))
    (a,), (lower, upper) = call("doolittle_lu")
    same(lower @ upper, a)
    (a,), (q, r) = call("gram_schmidt")
    same(q @ r, a)
    same(q.T @ q, np.eye(len(r)))
    (upper, rights), x = call("back_substitution")
    same(x @ upper.T, rights)
    (a, b), x = call("gaussian_elimination")
    same(x, np.linalg.solve(a, b))
    (x, y), (weights, _) = call("recursive_least_squares")
    same(weights, np.linalg.solve(x.T @ x + np.eye(len(weights)), x.T @ y))
    (a, _), (value, vector) = call("power_iteration")
    same(a @ vector, value * vector)


@pytest.mark.parametrize("program", arrays.PROGRAMS, ids=lambda program: program.name)
def test_an_array_program_is_finite_and_the_same_in_every_layout(program):
    """NumPy sums in another order in another layout, so this also shows that the tolerance is enough."""
    expected = program.function(*(originals := program.arguments("small")))
    for value in (*originals, *(expected if isinstance(expected, tuple) else [expected])):
        assert value is None or np.isfinite(value).all()
    for layout in "f", "strided":
        arguments = program.arguments("small", layout)
        measure.check(
            layout, (program.function(*arguments), arguments), (expected, originals), program.tolerance
        )


def test_layouts_change_the_strides_of_arrays_and_nothing_else():
    program = Program(len, lambda rng: (rng.random((3, 4)), np.arange(5), np.array(1), [2]), ((),))
    c, f, strided = (program.arguments("small", layout) for layout in LAYOUTS)
    assert [arguments[0].strides for arguments in (c, f, strided)] == [(32, 8), (8, 24), (64, 16)]
    assert strided[1].strides == (16,)
    measure.check("f", f, c)
    measure.check("strided", strided, c)


@pytest.mark.parametrize("name", PROGRAMS)
def test_anfora_matches_the_plain_function(name):
    if name == "best_shops":
        pytest.importorskip("pandas")
    program = PROGRAMS[name]
    measurement = measure.measure(program, "small", contenders.with_anfora(program), 0)  # raises if wrong
    if program.native:
        assert (measurement.last_call["exits"], measurement.stats["fallbacks"]) == (0, 0)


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
        measure.measure(on_vectors(lambda a: 2 * a), "small", Entry(wrong), 0)


def test_integers_must_be_exact():
    with pytest.raises(measure.WrongResult):
        measure.check("the result", 2**60 + 1, 2**60)


@pytest.mark.parametrize(
    ("right", "wrong", "expected"),
    [
        ([1 + 1e-13j], [1 + 1e-9j], [1 + 0j]),
        ([np.nan, 1 + 1e-13], [np.nan, 1.1], [np.nan, 1.0]),
        ([np.nan, 1.0], [1.0, np.nan], [np.nan, 1.0]),
        ([np.inf, 1 + 1e-13], [np.inf, 1.1], [np.inf, 1.0]),
        ([np.inf], [-np.inf], [np.inf]),
        ([2**60], [2**60 + 1], [2**60]),
    ],
)
def test_items_of_a_tuple_are_checked_with_their_special_values(right, wrong, expected):
    measure.check("the result", (1, np.array(right)), (1, np.array(expected)))
    for result in (1, np.array(wrong)), (2, np.array(right)), (1,), None:
        with pytest.raises(measure.WrongResult):
            measure.check("the result", result, (1, np.array(expected)))


def test_a_program_may_widen_the_tolerance_and_a_peer_the_dtype():
    ones = np.ones(3, np.float32)
    for result, leeway in (ones + 1e-4, {"tolerance": 100}), (np.ones(3), {"exact_types": False}):
        measure.check("the result", result, ones, **leeway)
        with pytest.raises(measure.WrongResult):
            measure.check("the result", result, ones)


def test_every_call_gets_the_original_arguments():
    seen = []

    def double(a):
        seen.append(a.tolist())
        a *= 2

    measure.measure(on_vectors(double), "small", Entry(double), 0)
    assert len(seen) > measure.LEAST_REPEATS
    assert all(values == seen[0] for values in seen)


def test_the_peak_shows_a_temporary_and_not_the_arguments():
    def peak(function):
        return measure.measure(on_vectors(function, 2 * MEGABYTE), "medium", Entry(function), 0).peak_bytes

    assert peak(lambda a: (a + 1).sum()) > 12 * MEGABYTE
    assert peak(lambda a: a.sum()) < 4 * MEGABYTE


def test_children_get_an_empty_cache_and_no_blas_settings(monkeypatch):
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "ANFORA_CACHE_DIR", "ANFORA_NUM_THREADS":
        monkeypatch.setenv(name, "1")
    environment = run.child_environment("empty")
    assert not {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & environment.keys()
    assert (environment["ANFORA_CACHE_DIR"], environment["ANFORA_NUM_THREADS"]) == ("empty", "1")


def test_the_table_gives_ratios_and_marks_incomplete_means():
    rows = [
        {"plain": took(0.008), "anfora": took(0.001), "numba": took(0.0005)},
        {"plain": took(0.002), "anfora": took(0.001), "numba": {"error": "refused"}},
    ]
    layout = table.Table(["plain", "anfora", "numba"])
    assert " ".join(layout.row("a", rows[0]).split()) == (
        "a 8ms 1.50s 2.0 1ms 1.50s 2.0 500us 1.50s 2.0 8.00x 0.50x 0.50x numba"
    )
    assert layout.row("b", rows[1]).split()[-5:] == ["failed", "2.00x", "-", "2.00x", "plain"]
    assert layout.means("mean", rows).split() == ["mean", "4.00x", "*0.50x", "1.00x"]
    assert layout.means("mean", rows, 1.1).endswith("1.00x  target 1.1x over plain")


def test_the_table_shows_exits_and_contenders_that_took_no_part():
    results = {"plain": took(2), "anfora": took(1) | {"last_call": {"calls": 1, "exits": 3, "fallbacks": 0}}}
    row = table.Table(["plain", "anfora", "jax"]).row("a", results)
    assert row.split()[-6:] == ["-", "2.00x", "-", "2.00x", "plain", "exits=3"]


def test_first_calls_are_compared_by_their_median():
    rows = [{"anfora": took(1, 0.1), "numba": took(1, first)} for first in (1, 3, 90)]
    rows.append({"anfora": took(1), "numba": {"error": "refused"}})
    layout = table.Table(["anfora", "numba"])
    assert layout.first_calls(rows, "numba") == "first calls, median of 3: 30.0x as fast as numba's"
    assert layout.first_calls(rows[3:], "numba") == ""


def test_programs_that_take_more_than_the_plain_function_are_named():
    def row(seconds, megabytes):
        ours = {"best_seconds": seconds, "peak_bytes": megabytes * 1e6}
        return {"plain": {"best_seconds": 1.0, "peak_bytes": 1e6}, "anfora": ours}

    rows = {"slow": row(2.0, 1), "large": row(0.5, 3), "level": row(1.02, 1.1)}
    slower, larger = table.Table(["plain", "anfora"]).shortfalls(rows)
    assert (slower.split(": ")[1], larger.split(": ")[1]) == ("slow 0.50x", "large +2.0 MB")


def test_programs_are_picked_by_kind_or_by_part_of_a_name():
    assert [program.name for program in run.select(["jacobi", "queens"])] == ["queens", "jacobi_2d"]
    assert run.select(["stencils", "sweeps"]) == arrays.stencils.PROGRAMS + arrays.sweeps.PROGRAMS


@pytest.mark.parametrize(
    "argument", ["nonsense", "--sizes=nonsense", "--layout=nonsense", "--contenders=plain,nonsense"]
)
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
        ("softmax", "normalisation", "small"),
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
        ("anfora", WRONG_JIT, 1, "WrongResult: the result differs"),
    ],
    ids=["missing", "crashing", "wrong"],
)
def test_failures_are_shown_and_only_ours_count(contender, source, status, reason, tmp_path, monkeypatch):
    (tmp_path / f"{contender}.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    process = bench(f"--contenders={contender}", "queens")
    assert process.returncode == status
    assert f"{contender} failed on queens, small: {reason}" in process.stdout


def test_a_quick_round_covers_each_layout():
    process = bench("--json", "--quick", "--layout=f,strided", "jacobi_2d")
    assert process.returncode == 0, process.stderr
    assert [(record["layout"], record["contender"]) for record in json.loads(process.stdout)] == [
        (layout, contender) for layout in ("f", "strided") for contender in ("plain", "anfora")
    ]


def test_a_crash_in_a_quick_round_keeps_the_plain_result(tmp_path, monkeypatch):
    (tmp_path / "anfora.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    records = json.loads(bench("--json", "--quick", "queens").stdout)
    assert [record.get("error") for record in records] == [None, "killed by signal 9"]


def test_a_compiler_is_stopped_when_patience_runs_out(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(
        "import signal\ndef compile(f, dynamic): return lambda x: signal.pause()"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    process = bench("--contenders=torch", "--patience=0.01", "softmax", "queens")
    assert process.returncode == 0
    assert "torch failed on softmax, small: no first call within 0.01 s" in process.stdout
    assert "failed on queens" not in process.stdout


def test_a_child_is_stopped_at_the_time_limit():
    process = bench("--contenders=plain", "--seconds=1000", "--timeout=0.1", "queens")
    assert process.returncode == 1
    assert "no result within 0.1 s" in process.stdout


@needs("numba")
def test_numba_gets_helpers_and_a_parallel_loop_and_leaves_the_source_plain():
    program = PROGRAMS["black_scholes"]
    entry = contenders.with_numba(program, parallel=True)
    measure.measure(program, "small", entry, 0)
    assert "prange" in entry.function.py_func.__code__.co_names
    assert not hasattr(program.function.__globals__["normal_cdf"], "py_func")


def test_pythran_gets_the_same_source_with_its_helpers_and_a_signature():
    program = PROGRAMS["lid_driven_cavity"]
    scope = {}
    exec(contenders.bare_source(program.function), scope)
    assert "jacobi_2d" not in scope
    assert not scope[program.name].__annotations__
    measure.measure(program, "small", Entry(scope[program.name]), 0)

    types = [contenders.pythran_type(PROGRAMS["softmax"].arguments("small", layout)[0]) for layout in LAYOUTS]
    assert types == ["float32[:,:] order(C)", "float32[:,:] order(F)", "float32[::,::]"]
    assert [contenders.pythran_type(value) for value in (1, 1.0, np.ones(2))] == [
        "int",
        "float",
        "float64[:]",
    ]


@needs("jax")
def test_every_program_of_the_kinds_for_jax_has_a_port_that_matches():
    # JAX starts threads, which other tests' forks must not inherit.
    script = """if True:
        import contenders, measure, run
        for program in run.select(contenders.JAX_KINDS):
            measure.measure(program, "small", contenders.with_jax(program), 0)
    """
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(BENCH)}, check=True)


def test_the_report_compares_with_the_fastest_peer_that_ran():
    def records(program, **results):
        key = {"program": program, "kind": "masks", "size": "medium", "layout": "c"}
        return [key | {"contender": who} | result for who, result in results.items()]

    rows = report.read_rows(
        records("a<b", plain=took(8), anfora=took(1), numba=took(4), jax=took(2))
        + records("other", plain=took(8), anfora=took(4), numba={"error": "refused"})
    )
    assert report.markdown(rows).splitlines()[2:] == [
        "| **masks** |  | **4.00x**, target 6x | **2.00x** |  |",
        "| a<b | 8.00s | 8.00x | 2.00x | jax |",
        "| other | 8.00s | 2.00x | 2.00x | NumPy |",
        "| **all 2** |  | **4.00x** | **2.00x** |  |",
    ]
    svg = ElementTree.fromstring(report.chart(rows))
    assert "a<b" in [text.text for text in svg.findall("{*}text")]
    peer, ours, numpy, other = (int(circle.get("cx")) for circle in svg.findall("{*}circle"))
    assert numpy < other < peer < ours
