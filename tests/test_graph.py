"""`anfora.graph`, and `anfora.infer` with `anfora.spec`."""

import collections
import math
import re
import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest

import anfora
from anfora import graph, infer, spec
from anfora._calls import Spec


def norm(a, k):
    a[0] = 0
    return np.sqrt((a * a).sum()) * k  # "quoted" \N <b> &lt; \


def test_a_graph_is_made_without_a_run_and_can_be_called():
    a = np.array([5.0, 3.0, 4.0])
    g = graph(norm, a, 2)
    assert (a[0], repr(g)) == (5, "<graph of norm>")
    assert (g(a, k=2), a[0]) == (10, 0)
    assert str(g).startswith("entry @function() {\n")
    assert (str(g).count("= fold("), str(g)) == (1, str(graph(norm, spec(9), 7)))


def test_emit_gives_the_code_that_runs(monkeypatch, capfd):
    def f(items, a):
        return items[0] + (a * 2).max()

    g = graph(f, [1], np.ones(3))
    assert not re.search(r"(handle|ptr) \d{3}", str(g))
    assert re.search(r"^define .* @\"anfora::.*\.f\"\(", g.emit("llvm"), re.MULTILINE)
    monkeypatch.setenv("ANFORA_DUMP", "asm")
    assert g([1], np.ones(3)) == 3
    assert capfd.readouterr().err == f"# asm\n{g.emit('asm')}\n"
    with pytest.raises(ValueError, match="emit takes 'llvm', 'asm' or 'ptx', not 'c'"):
        g.emit("c")


def test_dot_has_a_node_for_each_application_and_escapes_the_source():
    g = graph(norm, spec(3), 2)
    dot = g.to_dot()
    nodes = re.findall(
        r'^ +(\w+) \[label="(?:[^"\\]|\\.)*"(?: tooltip="(?:[^"\\]|\\.)*"| style=filled)\]$', dot, re.M
    )
    assert len(nodes) == sum(line != "}" for line in str(g).splitlines())
    assert {end for edge in re.findall(r"(\w+) -> (\w+)", dot) for end in edge} <= set(nodes)
    assert r'# \"quoted\" \\N &lt;b&gt; &amp;lt; \\"]' in dot
    if shutil.which("dot"):
        assert subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True).stderr == ""


def test_a_generator_has_no_graph():
    def count(n):
        yield n

    for tool in graph, infer:
        with pytest.raises(anfora.FallbackError, match="count: a generator function needs Python"):
            tool(count, 1)


def specs_of(value):
    if isinstance(value, tuple | list):
        return type(value)(map(specs_of, value))
    return None if value is None else spec(np.shape(value), np.asarray(value).dtype)


def halve(a, times):
    for _ in range(times):
        a = a[::2] + 1
    return a


def grow(a, b):
    while len(a) < 20:
        a = np.concatenate([a, a])
    return a if b.sum() > 0 else -a


@pytest.mark.parametrize(
    "f",
    [
        lambda a, b: (a + b, a * 2.5, a > b, a.astype(np.int8) // 2),
        lambda a, b: (a @ a.T, a.sum(0), a.mean(), b.argmax(), np.outer(b, b), None),
        lambda a, b: [a[1:-1, ::-2], a[..., None], a.reshape(-1, 3), np.stack([b, b], axis=1), a[:, [0, 2]]],
        lambda a, b: (
            np.arange(0.5, len(b), 0.7),
            np.linspace(0, 1, a.size),
            np.zeros(int(math.sqrt(a.size))),
        ),
        lambda a, b: (np.fft.rfft(b), np.einsum("ij,j", a, b), np.diff(a), np.ones(2 ** len(b)), len(a) / 2),
        lambda a, b: halve(b, 2),
        grow,
    ],
)
def test_infer_agrees_with_a_run(f):
    args = np.ones((6, 5), np.float32), np.arange(5)
    assert infer(f, *specs_of(args)) == infer(f, *args) == specs_of(f(*args))


def test_vast_specs_and_long_loops_cost_nothing():
    def relax(u, steps):
        total = 0
        for _ in range(steps):
            u[1:-1] = (u[2:] + u[:-2]) / 2
            total += u[0, 0]
        return u.T @ u, total

    vast = spec((10**9, 10**8), "float32")
    tracemalloc.start()
    result = infer(relax, vast, steps=10**15)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result, peak < 10**7) == ((spec((10**8, 10**8), "float32"), spec((), "float32")), True)


def test_infer_touches_no_argument(capsys):
    def f(a, log):
        log.append(a)
        print("running")
        a += 1
        return a

    a, log = np.zeros(2), []
    assert (infer(f, a, log), a.tolist(), log, capsys.readouterr().out) == (spec(2), [0, 0], [], "")


class Layer:
    def __init__(self):
        self.weights, self.width = np.ones((4, 6), np.float32), 3

    def forward(self, x):
        return (x @ self.weights).reshape(-1, self.width)


def test_arrays_inside_objects():
    def network(layers, x):
        for w in layers:
            x = np.tanh(x @ w)
        return x

    pair = collections.namedtuple("pair", "w b")
    assert infer(Layer().forward, spec((5, 4), "float32")) == spec((10, 3), "float32")
    assert infer(network, [spec((3, 4)), spec((4, 7))], spec((2, 3))) == spec((2, 7))
    assert infer(lambda p: p.w + p.b, pair(spec((3, 4)), spec(4))) == spec((3, 4))
    assert infer(lambda p: p["w"] + p["b"], {"w": spec((3, 4)), "b": spec(4)}) == spec((3, 4))


def test_what_depends_on_data():
    selected = infer(lambda a: a[a[:, 0] > 0], spec((9, 3)))
    assert (selected.shape, selected.dtype, selected.ndim) == ((None, 3), np.float64, 2)
    assert (
        infer(lambda a: a[:2] if a[0, 0] else a, spec((9, 3))) == selected == Spec((None, 3), np.dtype(float))
    )
    assert infer(lambda a: [x for x in a], spec(3)) is list
    with pytest.raises(ValueError, match="it depends on data whether the result has spec"):
        infer(lambda a: a if a[0] else a[0], spec(3))
    with pytest.raises(ValueError, match="one of its extents is not known"):
        infer(lambda a: a, selected)


def test_what_cannot_be_inferred():
    def careful(a):
        try:
            return a[5]
        except IndexError:
            return a

    with pytest.raises(
        ValueError, match=r"test_graph.py:\d+: .* would raise or warn, because of .*broadcast"
    ):
        infer(lambda a, b: a + b, spec(3), spec(4))
    with pytest.raises(anfora.FallbackError, match=r"only a run would show .* Python is needed on line \d+"):
        infer(lambda a: np.i0(a), spec(3))
    with pytest.raises(anfora.FallbackError, match="an index out of range"):
        infer(careful, spec(3))


@pytest.mark.parametrize(
    ("args", "error"),
    [((-1,), ValueError), (((2**40, 2**40),), ValueError), ((2.5,), TypeError), ((3, object), TypeError)],
)
def test_bad_specs(args, error):
    with pytest.raises(error):
        spec(*args)
