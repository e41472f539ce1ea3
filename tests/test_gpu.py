"""The target "cuda", on a stand-in for the driver, or with ANFORA_REAL_GPU=1 on a GPU."""

import copyreg
import functools
import gc
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import anfora
import numpy_cases as cases
import random_arrays
import stand_in
from differential import faults, lines

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "bench"))

import arrays  # noqa: E402
import measure  # noqa: E402

RNG = np.random.default_rng(0)
on_gpu = functools.partial(anfora.jit, target="cuda", strict=True)
needs_stand_in = pytest.mark.skipif(stand_in.IS_REAL, reason="only the stand-in counts and fails on request")


@pytest.fixture(autouse=True)
def device():
    state = stand_in.install()
    for name in state.COUNTS if state else ():
        setattr(state, name, 0)
    yield state
    assert not state or state.in_use == 0


def check(snippets, ulps=0, native=True, **arguments):
    __tracebackhide__ = True
    with np.errstate(all="ignore"):
        found = faults(snippets, arguments, ulps, native, "cuda")
    assert not found, "\n".join(found)


@pytest.mark.parametrize("program", arrays.PROGRAMS, ids=lambda program: program.name)
def test_benchmarks(program):
    ours, theirs = program.arguments("small"), program.arguments("small")
    got = on_gpu(program.function)(*ours)
    measure.check("the outcome", (got, *ours), (program.function(*theirs), *theirs), program.tolerance)


@pytest.mark.parametrize(
    ("dtype", "layout", "part"), [(np.float64, "C", 0), (np.int8, "reversed", 1), (np.complex128, "F", 2)]
)
def test_native_functions(dtype, layout, part):
    """Each takes a third of the cases, or with ANFORA_ALL_CASES=1 all of them."""
    snippets = [*cases.JOINS, *cases.REDUCTIONS, *cases.PRODUCTS, *cases.ELEMENTWISE, *cases.INDICES]
    step = 1 if os.environ.get("ANFORA_ALL_CASES") else 3
    check(snippets[part % step :: step], native=False, **cases.arguments(dtype, layout))


@pytest.mark.parametrize("dtype", [np.bool, np.int16, np.float32, np.complex128])
def test_reductions_over_every_width_of_tile(dtype):
    snippets = lines(
        "a.sum() ;; a.sum(0) ;; a.sum(1) ;; a.max(1) ;; a.min(0) ;; a.any(1) ;; a.argmax(1) ;; a @ a[0]"
    )
    for shape in (70, 1), (70, 2), (300, 5), (9, 32), (3, 33), (2, 100), (1, 700), (1, 0):
        a = RNG.integers(0, 5, shape).astype(dtype)
        check(snippets[: 3 if dtype is np.complex128 else 8], native=False, a=a)


def test_a_sum_of_more_tiles_than_there_may_be():
    a = RNG.integers(0, 99, (5000, 3))[:, :2]
    assert on_gpu(lambda a: (a * a).sum())(a) == (a * a).sum()


@pytest.mark.parametrize("seed", range(12))
def test_random_array_statements(seed):
    assert not random_arrays.find_fault(random_arrays.write_program(seed), seed, (8, 35), "cuda")


def test_sources_that_overlap_their_target():
    check(
        lines("""
            a[1:] = a[:-1] * 2; a ;; a[:] = a[::-1] + a; a ;; a[:] = a.T; a ;; a[:] = a - a[3]; a
            a[:, 1] += a[2]; a ;; b[:] = a[::-1]; a
        """),
        **dict.fromkeys("ab", RNG.integers(0, 99, (40, 40))),
    )


def diffuse(u, steps):
    history = np.zeros_like(u)
    for step in range(steps):
        u[1:-1] += 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[0] = step
        history += u
    return history


@needs_stand_in
def test_a_loop_over_time_copies_its_arrays_once(device):
    ours = RNG.random(9000)
    theirs = ours.copy()
    assert np.array_equal(on_gpu(diffuse)(ours, 10), diffuse(theirs, 10)) and np.array_equal(ours, theirs)
    assert device.launches == 20 and device.downloads <= 2 and device.uploaded <= ours.nbytes + 2 * 10 * 8


@needs_stand_in
def test_only_what_is_needed_is_copied(device):
    def probe(a, unused, out):
        out[100:200] = 2 * a[:100]
        return (a + 1)[a > 2].sum() + out[150]

    a, out = RNG.random(9000), np.zeros(9000)
    assert on_gpu(probe)(a, np.ones(9000), out) == 2 * a[50]
    assert np.array_equal(out[100:200], 2 * a[:100])
    assert device.uploaded < 2.1 * a.nbytes and device.downloaded < a.nbytes / 4


def test_python_sees_and_makes_changes_between_kernels():
    def meddle(a, seen):
        seen.append(a.tolist())
        a[3] = -1

    def steps(a, held, seen, call):
        for _ in range(3):
            a += held[0]
            held[0][::2] *= 2
            call(a, seen)
            for i in range(1, 40):
                a[i] += a[i - 1]
        return a * 2

    def outcome(function):
        a, held, seen = np.arange(5000), [np.arange(5000)], []
        return function(a, held, seen, functools.partial(meddle)).tolist(), a.tolist(), held[0].tolist(), seen

    jitted = anfora.jit(steps, target="cuda")
    assert [outcome(jitted) for _ in range(3)] == [outcome(steps)] * 3


def test_a_signal_handler_sees_what_kernels_have_done():
    def count(a, steps):
        for _ in range(steps):
            a += 1

    def stop(*_):
        raise TimeoutError(a.min())

    f, a = on_gpu(count), np.zeros(40)
    f(a, 1)
    previous = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(TimeoutError) as raised:
            f(a, 10**12)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert raised.value.args == (a.max(),)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_products_stay_on_the_device(dtype, device):
    def products(a, b, t):
        c = (a + 1) @ b
        return c, b.T @ a.T, c[:, 2:] @ b[:18], t @ t.mT, t[:, :1] @ t[0].mT, a[:, ::2] @ b[::2], a[:1] @ b

    a, b, t = (RNG.integers(0, 9, shape) for shape in ((14, 30), (30, 20), (2, 3, 10, 12)))
    a, b, t = (x.astype(dtype) * (1 + 2j if np.dtype(dtype).kind == "c" else 1) for x in (a, b, t))
    assert all(map(np.array_equal, on_gpu(products)(a, b, t), products(a, b, t)))
    assert not device or (device.products, device.uploads, device.downloads) == (9, 3, 7)


def test_a_bad_index_raises_and_changes_nothing():
    def update(a, places, out):
        a += 1
        out[:] = a[places]

    a, out = np.arange(500.0), np.zeros(3)
    with pytest.raises(IndexError, match="index 500000000 is out of bounds for axis 0 with size 500"):
        on_gpu(update)(a, np.array([1, 500_000_000, 2]), out)
    assert np.array_equal(a, np.arange(1, 501)) and not out.any()


def test_threads_that_write_between_each_others_elements_lose_nothing():
    def count(column, steps):
        for _ in range(steps):
            column += 1

    jitted, table = on_gpu(count), np.zeros((50, 4), np.int64)
    jitted(table[:, 0], 0)
    threads = [threading.Thread(target=jitted, args=(table[:, k], 100)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (table == 100).all()


@pytest.mark.parametrize("is_own", [False, True])
def test_what_another_writes_between_elements_stays(is_own):
    def count(table, tables, flag):
        table = table.copy() if is_own else table
        tables.append(table)
        table[:2] += 1
        while not flag[0]:
            table[4:, 0] += 1

    def interfere():
        while not tables:
            time.sleep(0.01)
        time.sleep(0.1)
        tables[0][2:, 1] = 7
        flag[0] = True

    jitted, tables, flag = on_gpu(count), [], np.ones(1, bool)
    jitted(np.zeros((50, 2), np.int64), [], flag)
    flag[0] = False
    threading.Thread(target=interfere, daemon=True).start()
    jitted(np.zeros((50, 2), np.int64), tables, flag)
    assert tables[0][:, 1].tolist() == [1] * 2 + [7] * 48 and tables[0][:4, 0].tolist() == [1, 1, 0, 0]


@needs_stand_in
@pytest.mark.parametrize("then", ["seen.append(x[0])", "while x[0] < 1: x[1] += 1", "x[:] = np.sort(x + 1)"])
def test_nothing_runs_on_after_a_product_has_failed(then, device, monkeypatch):
    scope = {"np": np}
    exec(f"def f(x, a, b, seen):\n    x += 1\n    x[2] = 5\n    c = a @ b\n    {then}\n    return c", scope)
    x, seen = np.zeros(100), []
    monkeypatch.setattr(device, "memory", 5000)
    with pytest.raises(MemoryError, match="the GPU has failed"):
        on_gpu(scope["f"])(x, np.ones((40, 30)), np.ones((30, 50)), seen)
    assert x.tolist() == [1, 1, 5] + [1] * 97 and not seen


@needs_stand_in
def test_failures_of_the_device_are_raised(device, monkeypatch):
    def grow(a, b):
        a += 1
        b += 1

    f, a = on_gpu(grow), np.zeros(100)
    monkeypatch.setattr(device, "memory", 5000)
    with pytest.raises(MemoryError, match="the GPU has failed: out of memory"):
        f(a, np.zeros(1000))
    assert (a == 1).all()
    monkeypatch.setattr(device, "breaks", True)
    with pytest.raises(RuntimeError, match="the GPU has failed: unspecified launch failure"):
        f(a, a.copy())


@needs_stand_in
def test_kernels_go_with_their_function(device):
    gc.collect()
    before, f = device.modules, on_gpu(lambda a: a * 3)
    f(np.ones(50)), f(np.ones(60))
    assert device.modules == before + 1
    del f
    gc.collect()
    assert device.modules == before


def run_script(text, **environment):
    paths = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    start = "import anfora, numpy as np, stand_in\nf = anfora.jit(lambda a: a + 1, target='cuda')\n"
    command = [sys.executable, "-c", start + text]
    settings = os.environ | {"PYTHONPATH": paths} | environment
    result = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    return (result.stdout + result.stderr).splitlines()[-1]


@needs_stand_in
@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("stand_in.install().devices = 0", "no GPU can be used (no CUDA-capable device is detected)"),
        ("stand_in.install(); import anfora._cuda as c; c.toolkits = list", "libdevice is not installed"),
        pytest.param(
            "",
            "NVIDIA's driver is not installed",
            marks=pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="it is"),
        ),
    ],
)
def test_what_is_missing_is_named(setting, reason):
    message = run_script(f"{setting}\nf(np.ones(3))")
    assert f"RuntimeError: target 'cuda' is not available: {reason}" in message


def test_kernels_are_cached(tmp_path):
    script = "stand_in.install(); print(f(np.ones(99)).sum(), f.stats()['cache_hits'])"
    assert [run_script(script, ANFORA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["198.0 0", "198.0 1"]


def test_explain_tells_what_stays_on_the_cpu():
    def f(a):
        b = np.exp(a)
        return b.cumsum()

    text = str(anfora.explain(on_gpu(f), np.ones(9)))
    assert "GPU" in next(line for line in text.splitlines() if "np.exp" in line)
    assert "copied to the CPU: a scan of one row" in text


def test_a_function_that_is_pickled_by_value_keeps_its_target():
    revive, arguments = copyreg.dispatch_table[type(on_gpu(diffuse))](on_gpu(diffuse))
    assert revive(diffuse, *arguments[1:])._gpu
