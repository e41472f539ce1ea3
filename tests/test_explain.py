"""`anfora.explain` and the command: marks on lines, reasons, guards and the causes of versions."""

import functools
import html
import re
import subprocess
import sys

import numpy as np
import pytest

import anfora
from anfora import explain, spec

KERNEL = ["vectorised", "parallel"]
SCALE = 2.0


def marks(explanation):
    return {line.source.strip(): line.marks for line in explanation.lines if line.marks}


def notes(explanation):
    return {line.source.strip(): line.notes for line in explanation.lines if line.notes}


def causes(jitted):
    return [version.cause for version in explain(jitted).versions[1:]]


def mixed(a, n):
    t = a * 2.0
    b = t + 1.0
    c = np.sqrt(b[::-1].copy() + b).cumsum()
    s = 0
    for i in range(n):
        s += s // 2 + i
    if n is None:
        s = -1
    return b, c, s


def test_marks_of_native_lines():
    found = marks(explain(mixed, spec(10), 3))
    assert found["t = a * 2.0"] == found["b = t + 1.0"] == ["fused", *KERNEL]
    assert found["s += s // 2 + i"] == found["for i in range(n):"] == ["native"]
    assert "s = -1" not in found


def test_a_lone_kernel_is_not_fused():
    def negate(a):
        return -a

    line = explain(negate, np.ones(3)).lines[1]
    assert (line.marks, line.details) == (KERNEL, ["new array"])


def shout(x):
    print(x)
    return x


def noisy(a, log):
    log.append(1)
    a[0] = 7.0
    for i in range(len(a)):
        a[i] = a[i] * 2
    shout(a)
    y = np.i0(a)
    z = y + y
    return z


def test_python_lines_have_reasons_and_cures_and_nothing_runs(capsys):
    a, log, jitted = np.ones(3), [], anfora.jit(noisy)
    told = explain(jitted, a, log)
    assert (a.tolist(), log, capsys.readouterr().out, any(jitted.stats().values())) == (
        [1] * 3,
        [],
        "",
        False,
    )
    assert [marks(told)[line] for line in ("shout(a)", "y = np.i0(a)", "z = y + y", "a[i] = a[i] * 2")] == [
        ["Python"],
        ["Python"],
        ["unknown"],
        ["vectorised", "parallel"],
    ]
    [(why, cure)] = notes(told)["y = np.i0(a)"]
    assert (why, "anfora.overload" in cure) == ("a call of i0", True)
    assert (
        notes(told)["shout(a)"][0].text
        == f"a call of print, on line {shout.__code__.co_firstlineno + 1} of shout"
    )
    assert [source.title.split()[0] for source in told.listings[0].sources] == ["noisy", "shout"]

    jitted(a, log)
    assert marks(explain(jitted, a, log))["z = y + y"] == KERNEL


def test_a_strict_function_shows_all_its_python_lines():
    told = explain(anfora.jit(noisy, strict=True), np.ones(3), [])
    assert [line for line, found in marks(told).items() if found == ["Python"]] == [
        "shout(a)",
        "y = np.i0(a)",
    ]
    assert "raises FallbackError" in str(told)


def test_a_function_that_is_handed_back():
    def greet(n):
        m = n + 1
        print(m)

    text = str(explain(greet, 1))
    assert re.search(r"CPython runs the whole call \(line \d+ of .*greet: a call of print\)", text)
    assert re.search(r"\(native\) +m = n \+ 1\n +\d+ +Python +print\(m\)", text)


def test_a_function_that_is_never_compiled():
    def snapshot(x):
        y = x + 1
        return locals()

    told = explain(snapshot, 1)
    assert marks(told) == {"y = x + 1": ["Python"], "return locals()": ["Python"]}
    assert notes(told)["return locals()"][0].text == "locals may read the function's frame"


def test_exits_that_were_taken():
    @anfora.jit
    def power(n):
        x = 1
        for _ in range(n):
            x *= 3
        return x

    assert power(50) == power(50) == 3**50
    [(why, cure)] = notes(explain(power))["x *= 3"]
    assert (why, "& or %" in cure) == ("left native code 2 times for an int of more than 64 bits", True)


def test_guards():
    offset = 1

    def total(a, pair, axis=0):
        return (a * SCALE + offset + pair[1]).sum(axis)

    strided = np.ones((4, 4), np.float32)[::2].T[::2]
    strided.flags.writeable = False
    assert explain(total, strided, (None, np.int8(1)), axis=1).versions[0].guards == {
        "a": "2-D float32 array, Fortran order, strided, read-only",
        "pair": "tuple of 2",
        "pair[0]": "None",
        "pair[1]": "numpy.int8",
        "axis": "int == 1",
        "SCALE": "float",
        "offset": "int",
        "floating-point errors": "warn at most",
    }


def test_the_guard_that_caused_each_version(monkeypatch):
    @anfora.jit
    def f(t, axis):
        return shout(t[0] * SCALE) / len(np.ones((1, 1)).sum(axis))

    monkeypatch.setitem(globals(), "shout", anfora.jit(abs_of := eval("lambda x: abs(x)")))
    f((1,), 0), f((1.5,), 0), f((1,), 1), f((1, 2), 1)
    monkeypatch.setitem(globals(), "SCALE", 2)
    f((1,), 0)
    monkeypatch.setitem(globals(), "shout", anfora.jit(abs_of))
    f((1,), 0)
    assert causes(f) == [
        "a guard of version 1 failed: t[0] is float (was int)",
        "a guard of version 1 failed: axis is 1 (was 0)",
        "a guard of version 3 failed: t is tuple of 2 (was tuple of 1)",
        "a guard of version 1 failed: SCALE is int (was float)",
        "a guard of version 5 failed: shout is another object than it was",
    ]
    assert len(explain(f, (2,), 0).versions) == 6
    coming = explain(f, (True,), 0).versions[-1]
    assert (coming.status, coming.cause) == (
        "not compiled yet",
        "a guard of version 6 failed: t[0] is bool (was int)",
    )
    assert f.stats()["compiles"] == 6


def test_an_object_of_another_type_causes_a_version():
    @anfora.jit
    def first(items):
        return items[0] + 1

    assert (first([1]), first([1.5])) == (2, 2.5)
    assert re.fullmatch(r"version 1 met an object of another type on line \d+ of .*first", *causes(first))


def test_hot_code_causes_a_version():
    f, a = anfora.jit(lambda a: np.exp(a).sum(1)), np.ones((100_000, 3))
    while f.stats()["compiles"] < 2:
        f(a)
    assert causes(f) == ["version 1 became hot, so short extents were made constants"]
    assert explain(f).versions[1].guards["a.shape[1]"] == "int == 3"


class Shifter:
    @anfora.jit
    def shift(self, x, by):
        return x + by

    def __call__(self, x):
        return x + 1


def test_methods_partials_and_callable_objects():
    assert marks(explain(Shifter().shift, 1, by=2)) == {"return x + by": ["native"]}
    assert marks(explain(functools.partial(Shifter().shift, by=2), 1)) == {"return x + by": ["native"]}
    assert marks(explain(Shifter(), 1)) == {"return x + 1": ["native"]}


def test_arguments_are_let_go_however_deep_they_are():
    cell = a = np.ones(2)
    for _ in range(5000):
        cell = (cell, [])
    count = sys.getrefcount(a), sys.getrefcount(cell)
    for tool in explain, anfora.graph, anfora.infer:
        tool(lambda a, cell: a + len(cell), a, cell)
    assert (sys.getrefcount(a), sys.getrefcount(cell)) == count


def test_bad_calls():
    with pytest.raises(TypeError, match="a Python function is needed, not 'builtin_function_or_method'"):
        explain(len, [])
    with pytest.raises(TypeError, match=r"mixed\(\): missing a required argument: 'n'"):
        explain(mixed, 1)


def test_without_a_source_file():
    names = {}
    exec("def f(a):\n    b = a + 1\n    return b * 2", names)
    assert str(explain(names["f"], spec(3))).splitlines()[:3] == [
        "f  <string>:1  (no source)",
        "  2  fused, vectorised, parallel",
        "  3  fused, vectorised, parallel    [new array]",
    ]


def test_html_is_the_text_with_colours_and_escapes():
    def f(x):
        return x < 1 and "</pre><script>&amp;"

    f.__code__ = f.__code__.replace(co_qualname="<img src=x>\x1b[2J\udc80")
    told = explain(f, 1)
    page = re.sub(r"</?span[^>]*>|^<pre[^>]*>|</pre>$", "", told._repr_html_())
    assert not {"<", ">", "\x1b"} & set(page)
    assert [line.rstrip() for line in html.unescape(page).splitlines()] == repr(told).splitlines()


def test_importing_anfora_loads_none_of_this():
    code = """import anfora, sys
print([name for name in ("rich", "anfora._explain", "anfora._graph", "anfora._calls") if name in sys.modules])
names = anfora.__all__
print(set(names) <= set(dir(anfora)), all(callable(getattr(anfora, name)) for name in names))
print(hasattr(anfora, "missing"), "rich" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\nTrue True\nFalse False\n"


SCRIPT = """\
# coding: latin-1
import sys
import numpy as np

@jit
def blend(a, b):
    return a * b + 1  # [red]é <b>

@jit
def bessel(a):
    a = np.exp(a * a)
    y = np.i0(a)
    return y + y * y

print(blend(np.ones(2), 2), blend(1, 2), len(bessel(np.ones(2))), sys.argv[1:])
sys.exit(3)
"""


def command(*words, cwd):
    return subprocess.run(
        [sys.executable, "-m", "anfora", "explain", *words], capture_output=True, encoding="utf-8", cwd=cwd
    )


def test_the_command(tmp_path):
    (tmp_path / "my script.py").write_text(SCRIPT, encoding="latin-1", newline="\r\n")
    run = command("my script.py", "--html", cwd=tmp_path)
    assert (run.returncode, run.stderr, run.stdout.splitlines()[0]) == (3, "", "[3. 3.] 3 2 ['--html']")
    for part in (
        "7  fused, vectorised, parallel      return a * b + 1  # [red]é <b>  [new array]\n",
        "7  native      return a * b + 1  # [red]é <b>\n",
        "a guard of version 1 failed: a is int (was 1-D float64 array)\n",
        "- a call of i0\n",
        "return y + y * y  [new array]\n",
    ):
        assert part in run.stdout

    run = command("--html", "page.html", "my script.py", cwd=tmp_path)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert (run.returncode, run.stdout) == (3, "[3. 3.] 3 2 []\n")
    assert (page.count("<pre"), "# [red]é &lt;b&gt;" in page, "<b>" in page) == (2, True, False)


HOT = """\
def main():
    total = 0
    for i in range(30_000_000):
        total += i % 3
    return total

total = main()
for j in range(30_000_000):
    total += j & 3
print(total)
"""


def test_the_command_shows_the_hot_loops_of_an_unedited_program(tmp_path):
    (tmp_path / "hot.py").write_text(HOT)
    output = command("hot.py", cwd=tmp_path).stdout
    assert (output.split()[0], re.findall(r"^(\S+)  .*hot.py:1$", output, re.M)) == (
        "75000000",
        ["main", "<module>"],
    )
    assert re.findall(r"^ +(\d+) +native", output, re.M) == ["3", "4", "8", "9"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.py"], "can't open file 'missing.py'"),
        (["--html", "script.py", "1"], "can't be 'script.py'"),
        (["--html", "nowhere/page.html", "script.py"], "there is no such folder"),
    ],
)
def test_bad_commands(tmp_path, words, message):
    run = command(*words, cwd=tmp_path)
    assert (run.returncode, run.stderr.count("\n"), message in run.stderr) == (2, 1, True)
