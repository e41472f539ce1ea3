"""The preload hook and `anfora run`, as real processes in an environment of their own.

ANFORA_HOT=0 compiles everything from its first call. The tests without it have code that stays hot until it
has been compiled, however fast the machine is.
"""

import os
import re
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path

import pytest

import _anfora_preload

ROOT = Path(__file__).resolve().parent.parent
EAGERLY = {"ANFORA_HOT": "0"}

# busy() calls a function until native code has answered, which its twin's count of versions shows.
BUSY = """
import sys

def work(n):
    total = 0
    for i in range(n):
        total += i * i % 7
    return total

def twins(name):
    return [row for row in sys.modules["_anfora_preload"].hook.findings()[1] if row["code"].co_name == name]

def is_compiled(name):
    return any(row["versions"] for row in twins(name))

def busy():
    for _ in range(100_000):
        answer = work(2000)
        if is_compiled("work"):
            return answer
    raise AssertionError("never compiled")
"""
ANSWER = sum(i * i % 7 for i in range(2000))


class Install:
    """A virtual environment that has the hook as pip would leave it, and sees the packages of this one."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        borrowed = [
            os.path.dirname(_anfora_preload.__file__),
            *(p for p in sys.path if p.endswith("-packages")),
        ]
        hook = (ROOT / "src/anfora.pth").read_text()
        (self.packages / "anfora.pth").write_text("\n".join([*borrowed, hook]))
        self.command = folder / "bin/anfora"
        self.command.write_text("from _anfora_preload import main\nraise SystemExit(main())\n")

    def python(self, *arguments, input=None, **variables):
        command = [self.command.with_name("python"), *arguments]
        return subprocess.run(
            command, env=os.environ | variables, input=input, capture_output=True, text=True, timeout=120
        )

    def anfora(self, *arguments, **options):
        return self.python(self.command, *arguments, **options)


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    return Install(tmp_path_factory.mktemp("venv"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ANFORA_PRELOAD", "ANFORA_MODE", "ANFORA_STRESS":
        monkeypatch.delenv(name, raising=False)


def write(path, *texts):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(map(textwrap.dedent, texts)))
    return path


def output(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def report(result):
    """Return the rows of a report by their titles, each as what it runs as and the rest of its line."""
    assert result.returncode == 0, result.stderr
    rows = {}
    for title, state, rest in re.findall(
        r"^(.+?) +\S+:\d+ +(compiled|Python) +(.*?) *$", result.stderr, re.M
    ):
        if rows.get(title, ("",))[0] != "compiled":
            rows[title] = state, rest
    return rows


def compiled(result):
    return {title for title, (state, _) in report(result).items() if state == "compiled"}


def ending(result):
    return result.returncode, result.stdout, result.stderr


# --- As python does ---

SHOW = """
import sys, __main__
print(sys.argv, sys.path, __name__, __package__, __spec__ and __spec__.name, vars(__main__) is globals())
print(__file__, sorted(globals()), sys.stdin.read(), "numpy" in sys.modules)
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["a folder/show me.py", "--report", "-m", "--", "-h", ""],
        ["-m", "tool.show", "-m", "x"],
        ["-m", "tool"],
        ["tool"],
    ],
    ids=" ".join,
)
def test_a_program_sees_what_it_would_under_python(install, arguments):
    for path in "a folder/show me.py", "tool/show.py", "tool/__main__.py":
        write(path, SHOW)
    expected = output(install.python(*arguments, input="typed"))
    assert expected.endswith("typed False\n")
    assert output(install.anfora("run", *arguments, input="typed")) == expected


@pytest.mark.parametrize(
    ("source", "status"),
    [
        (b"raise SystemExit(3)", 3),
        (b"raise SystemExit('no')", 1),
        (b"def f():\n    1 / 0\nf()", 1),
        (b"raise KeyboardInterrupt", -2),
        (b"def f(:", 1),
        (b"\xef\xbb\xbfprint(ascii('\xc3\xa9'))\r\nprint(2)\r\n", 0),
        (b"# coding: latin-1\nprint(ascii('\xe9'))", 0),
        (None, 2),
    ],
)
def test_a_program_ends_as_it_would_under_python(install, source, status):
    if source:
        Path("program.py").write_bytes(source)
    expected = install.python("program.py")
    assert expected.returncode == status
    assert ending(install.anfora("run", "program.py")) == ending(expected)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["run", "--fast", "x.py"], {}, "unrecognized arguments: --fast"),
        (["run"], {}, "required: PROGRAM"),
        (["walk"], {}, "invalid choice"),
        (["run", "-m", "nowhere"], {}, "No module named nowhere"),
        (["run", "x.py"], {"ANFORA_HOT": "soon"}, "ANFORA_HOT must be a whole number"),
    ],
)
def test_mistakes_get_a_short_message(install, arguments, variables, message):
    result = install.anfora(*arguments, **variables)
    assert result.returncode and message in result.stderr
    assert len(result.stderr.splitlines()) <= 2


def test_run_says_if_the_hook_is_not_installed(tmp_path):
    bare = Install(tmp_path / "bare")
    (bare.packages / "anfora.pth").rename(bare.packages / "paths.pth")
    result = bare.anfora("run", "x.py")
    assert result.returncode == 2 and "run needs anfora.pth" in result.stderr


def test_python_m_anfora_passes_the_interpreters_flags_on(install):
    script = write("flags.py", "print(__debug__, jit(lambda x: x + 1)(2))")
    assert output(install.python("-O", "-m", "anfora", "run", script)) == "False 3\n"


def test_without_the_variable_the_hook_does_nothing(install):
    code = "import builtins, sys; print([m for m in sys.modules if 'anfora' in m], hasattr(builtins, 'jit'))"
    assert output(install.python("-c", code)) == "[] False\n"


# --- The same behaviour ---


def run_both_ways(install, path):
    expected = output(install.python(path))
    result = install.anfora("run", "--report", path, **EAGERLY)
    assert result.stdout == expected, result.stderr
    return result


def test_loops_are_taken_over_unnoticed(install):
    path = ROOT / "tests/hooked_loops.py"
    wanted = {f"loop in {name}" for name in re.findall(r"def (native_\w+)", path.read_text())}
    assert wanted | {"loop in <module>"} <= compiled(run_both_ways(install, path))


def test_calls_are_redirected_unnoticed(install):
    result = run_both_ways(install, ROOT / "tests/hooked_functions.py")
    assert {"fib", "lookup", "depth", "polynomial.<locals>.evaluate_at"} <= compiled(result)
    assert "locals may read the function's frame" in report(result)["guarded"][1]


def test_the_variables_of_a_top_level_loop_are_the_modules(install):
    path = ROOT / "tests/hooked_variables.py"
    result = run_both_ways(install, path)
    assert result.returncode == 0, result.stderr
    lines = path.read_text().splitlines()
    loops = {n for n, line in enumerate(lines, 1) if re.match(r" *for step|while ", line)}
    native = {int(n) for n in re.findall(r"^loop in <module> +\S+:(\d+) +compiled", result.stderr, re.M)}
    assert all(native & {n, n + 1} for n in loops), result.stderr


def test_files_are_flushed_at_exit(install):
    script = """
        log = open("log.txt", "w")
        def note(i):
            return log.name if i < 0 else i
        for i in range(100):
            note(i)
        log.write("kept")
    """
    output(install.anfora("run", write("unclosed.py", script), **EAGERLY))
    assert Path("log.txt").read_text() == "kept"


def test_tracers_and_profilers_see_every_line_and_call(install):
    script = """
        import cProfile, pstats
        busy()
        lines = []
        sys.settrace(trace := lambda frame, event, _: lines.append(event) or trace)
        work(100)
        sys.settrace(None)
        with cProfile.Profile() as profile:
            [work(10) for _ in range(3)]
        print(len(lines), pstats.Stats(profile).get_stats_profile().func_profiles["work"].ncalls)
    """
    assert output(install.anfora("run", write("traced.py", BUSY, script))) == "205 3\n"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")
def test_nothing_is_compiled_under_a_coverage_tool(install):
    script = write("covered.py", BUSY, "sys.monitoring.use_tool_id(1, 'coverage')\nwork(5_000_000)")
    assert compiled(install.anfora("run", "--report", script, ANFORA_HOT="10")) == set()


def test_a_hot_closure_is_let_go(install):
    script = """
        import time, weakref
        def make(step):
            def advance(n):
                for _ in range(1000):
                    n += step
                return n
            return advance
        advance = make(2)
        while not is_compiled("advance"):
            advance(1)
        alive = weakref.ref(advance)
        del advance
        while alive():
            time.process_time()
    """
    output(install.anfora("run", write("closure.py", BUSY, script)))


def test_a_program_may_run_out_of_memory_at_once(install):
    pytest.importorskip("_testcapi")
    for failures in range(8, 20):
        code = f"import _testcapi; _testcapi.set_nomemory(0, {failures}); [[]]"
        result = install.python("-c", code, ANFORA_PRELOAD="__main__", **EAGERLY)
        assert result.returncode == install.python("-c", code).returncode


# --- Hot and cold ---


def test_closures_that_are_made_anew_are_not_all_compiled(install):
    script = """
        def make(step):
            def advance(n):
                return n + step
            return advance
        list(map(lambda advance: list(map(advance, range(3))), map(make, range(100))))
        print(0 < len(twins("advance")) < 10)
    """
    assert output(install.anfora("run", write("closures.py", BUSY, script), **EAGERLY)) == "True\n"


@pytest.mark.parametrize(("script", "size"), [("monte_carlo", "5000"), ("nbody", "100000"), ("heat", "28")])
def test_examples(install, script, size):
    path = ROOT / f"examples/{script}.py"
    result = install.anfora("run", "--report", path, size, ANFORA_HOT="5")
    assert result.stdout == output(install.python(path, size))
    assert compiled(result)


def test_report(install):
    script = """
        def cold():
            return 1
        def numbers():
            for i in range(10**9):
                yield i
        @jit
        def decorated(x):
            return x + 1
        print(cold(), decorated(1), busy())
        stream = numbers()
        while not twins("numbers"):
            max(zip(stream, range(10000)))
    """
    result = install.anfora("run", "--report", write("mixed.py", BUSY, script))
    rows = report(result)
    assert result.stdout == f"1 2 {ANSWER}\n"
    assert {"work", "decorated"} <= compiled(result) and "cold" not in compiled(result)
    assert rows["numbers"][0] == "Python" and "a generator function (mixed.py:" in rows["numbers"][1]
    assert re.search(r"Seconds of CPU: your code in Python \d.*compiling \d", result.stderr)


def test_report_from_a_folder_that_is_gone(install):
    script = write("tidy.py", BUSY, "import os; os.mkdir('x'); os.chdir('x'); os.rmdir('../x'); work(9)")
    assert "work" in report(install.anfora("run", "--report", script, **EAGERLY))


@pytest.mark.parametrize(
    ("names", "expected"),
    [(".", {"own"}), ("library", {"installed"}), ("lib, library.inner,colorsys", {"installed", "_v"})],
)
def test_only_the_code_that_is_named_is_compiled(install, names, expected):
    write(install.packages / "library/inner.py", "def installed(x): return x * 2")
    script = """
        import colorsys
        from library.inner import installed
        def own(x): return x * 3
        for function, arguments in (own, [1]), (installed, [1]), (colorsys._v, [0.1, 0.2, 0.3]):
            list(map(function, *[[a] * 3 for a in arguments]))
    """
    result = install.python(write("app.py", script), ANFORA_PRELOAD=names, ANFORA_REPORT="1", **EAGERLY)
    assert compiled(result) & {"own", "installed", "_v"} == expected


def test_eager_mode_turns_the_hook_off(install):
    script = write("eager.py", BUSY, "print(work(10**5), 'anfora' in sys.modules)")
    assert output(install.anfora("run", script, ANFORA_MODE="eager", **EAGERLY)) == "199999 False\n"


def test_a_script_may_hide_a_module_that_numpy_needs(install):
    write("numbers.py", "raise SystemExit('the wrong numbers')")
    assert output(install.anfora("run", write("main.py", BUSY, "print(busy())"))) == f"{ANSWER}\n"


# --- Launchers ---


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_children_compile(install, method):
    script = """
        import multiprocessing
        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print(pool.apply(busy), is_compiled("work"))
    """
    result = install.python("-W", "error", install.command, "run", write("pool.py", BUSY, script), method)
    assert output(result) == f"{ANSWER} False\n"


def test_a_launcher_that_forks_and_serves_from_threads(install):
    write("service/app.py", BUSY)
    launcher = """
        import importlib, logging, os, sys, threading
        app = importlib.import_module("service.app")
        sys.setprofile(lambda *event: None)
        child = os.fork()
        sys.setprofile(None)
        if child == 0:
            worker = threading.Thread(target=lambda: print(app.busy(), flush=True))
            worker.start()
            worker.join()
            os._exit(0)
        os.wait()
        print(app.busy())
    """
    write(install.packages / "launcher.py", launcher)
    assert output(install.python("-m", "launcher", ANFORA_PRELOAD="service")) == f"{ANSWER}\n" * 2


def test_under_pytest(install):
    write("test_busy.py", BUSY, f"def test(): assert busy() == {ANSWER}")
    result = install.python(
        "-m", "pytest", "-q", "test_busy.py", ANFORA_PRELOAD="test_busy", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
    )
    assert "1 passed" in output(result)


def test_commands_see_the_first_call_of_what_matters(install):
    script = """
        def cold(x): return x
        @jit
        def decorated(x, y): return x + y
        def once(values, *more, until, **named):
            values.append(lambda: values)
            total = 0
            while total % 10_000 or not is_compiled(until):
                total += 1
        cold(1), decorated(1, y=2), decorated(3, 4)
        once([5], 6, until="once", z=7)
        sys.exit(4)
    """
    command = """
        import argparse, copy
        from anfora.commands.program import run_program
        options = argparse.Namespace(program=["seen.py"], is_module=False)
        status, calls = run_program(options, lambda *arguments: copy.deepcopy(arguments))
        found = {call.function.__name__: call.arguments for call in calls}
        print(status, found["decorated"], found["once"], "cold" in found)
    """
    write("seen.py", BUSY, script)
    expected = "4 ((1,), {'y': 2}) (([5], 6), {'until': 'once', 'z': 7}) False\n"
    assert output(install.python(write("command.py", command))) == expected
