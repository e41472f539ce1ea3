"""`anfora build --exe`: programs do what their scripts do in CPython, or are refused."""

import os
import random
import re
import struct
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import anfora

SCRIPTS = Path(__file__).parent / "scripts"
EXAMPLES = Path(__file__).parent.parent / "examples"
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")


def run(*command, **options):
    environment = (
        os.environ
        | {"PYTHONUTF8": "1"}
        | ({"LDFLAGS": "-fsanitize=address,undefined"} if IS_SANITIZED else {})
    )
    return subprocess.run(list(map(str, command)), capture_output=True, env=environment, **options)


def build(*arguments):
    return run(sys.executable, "-m", "anfora", "build", *arguments, text=True)


def program_of(script, folder, *options):
    built = build("--exe", script, "-o", folder, *(options or ["--cpu", "native"]))
    assert built.returncode == 0, built.stderr
    return folder / script.stem


def assert_same(script, program, *arguments):
    ours, theirs = run(program, *arguments), run(sys.executable, "-Wignore", script, *arguments)
    assert ours.stdout.splitlines(True) == theirs.stdout.splitlines(True), ours.stderr
    assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)


def write(path, source):
    path.write_text(textwrap.dedent(source).lstrip())
    return path


@pytest.mark.parametrize(
    "script",
    [
        *(SCRIPTS / f"{name}.py" for name in ("containers", "classes", "arrays", "digits", "corners")),
        EXAMPLES / "nbody.py",
    ],
    ids=lambda script: script.stem,
)
def test_output_is_pythons(script, tmp_path):
    assert_same(script, program_of(script, tmp_path), 8)


def test_the_default_output_needs_neither_python_nor_llvm(tmp_path):
    script = EXAMPLES / "monte_carlo.py"
    program = program_of(script, tmp_path, "--blas=")
    assert_same(script, program, 50)
    assert not re.search(
        "python|LLVM|blas|sleef", run("ldd", program, text=True).stdout.replace(str(tmp_path), "")
    )
    with open("/dev/full", "w") as full:
        assert subprocess.run([program, "1"], stdout=full, stderr=subprocess.DEVNULL).returncode == 120


# --- Formatting and parsing ---


def some_float(rng):
    bits = struct.unpack("d", rng.randbytes(8))[0]
    short = round(rng.uniform(-1, 1), rng.randrange(5)) * 10 ** rng.randrange(-7, 18)
    odd = rng.choice(
        [0.0, -0.0, float("inf"), -float("inf"), float("nan"), 5e-324, 0.5, 2.5, 1e16, 9.9999e-5]
    )
    return rng.choice([bits, short, short, odd, 2.0 ** rng.randrange(-1074, 1024), rng.uniform(-1e6, 1e6)])


def some_operand(rng):
    whole = rng.randrange(-(2**63), 2**63) >> rng.randrange(64)
    return rng.choice(
        [f"i{whole}", f"f{some_float(rng)}", f"f{some_float(rng)}", f"c{some_float(rng)}", "sé'x"]
    )


def pieces(rng, *choices):
    return "".join(rng.choice(choice) if rng.random() < 0.45 else "" for choice in choices)


def some_case(rng):
    width, precision = ["1", "7", "12", "25"], [".0", ".1", ".3", ".17", ".40"]
    spec = pieces(rng, ["<", "*>", "0=", "é^", "="], "+- ", ["z", "", ""], "#", "0", width, ",_", precision)
    operand, text = (
        some_operand(rng),
        "".join(rng.choices("ab Aé\n\t'\"\\1\u2028\U0001f600", k=rng.randrange(9))),
    )
    number = pieces(
        rng,
        " \u2003",
        "+-",
        ["0x", "0", "_", "Inf"],
        ["12", "0", "1_0"],
        ".٣",
        "5f_",
        ["e5", "E-3", "e"],
        " ",
    )
    size = 10.0 ** rng.randrange(-6, 10)
    elements = [
        rng.choice(
            [round(rng.uniform(-1, 1), 2) * size, rng.uniform(0.1, 1) * size, some_float(rng)][
                : rng.choice([1, 2] * 9 + [3])
            ]
        )
        for _ in range(rng.choice([4, 8, 24]))
    ]
    conversion = "%" + pieces(rng, "-0", "+ ", "#", width, precision)
    return rng.choice(
        [
            *[("format", spec + rng.choice(["", "", *"bdeEfFgGnosxX%"]), operand)] * 5,
            ("percent", conversion + rng.choice("dxXoefgGsra" if operand[0] == "i" else "xefgGsra"), operand),
            ("float", "", rng.choice([number, str(some_float(rng))])),
            ("int", rng.choice([0, 2, 10, 10, 16]), number),
            ("round", rng.randrange(-9, 20), some_float(rng)),
            ("narrow", rng.uniform(-1, 1) * size, some_float(rng)),
            ("arrays", rng.choice([1, 2]), " ".join(map(str, elements))),
            ("methods", rng.choice(["", "a", " ", "ab"]), text),
        ]
    )


def test_formatting_and_parsing(tmp_path):
    script, rng = SCRIPTS / "conversions.py", random.Random(int(os.environ.get("ANFORA_SEED", "0")))
    cases = [some_case(rng) for _ in range(8000)]
    arguments = [part for case in cases for part in case]
    ours, theirs = run(program_of(script, tmp_path), *arguments), run(sys.executable, script, *arguments)
    assert (ours.stderr, theirs.stderr) == (b"", b"")
    results = zip(cases, ours.stdout.split(b"\n")[:-1], theirs.stdout.split(b"\n")[:-1], strict=True)
    assert [result for result in results if result[1] != result[2]][:3] == []


# --- Errors and memory ---


def test_errors_and_memory(tmp_path):
    script = SCRIPTS / "errors.py"
    program = program_of(script, tmp_path)
    driver = """
        import runpy, sys, traceback
        script, *ways = sys.argv[1:]
        for sys.argv[1:] in zip(ways):
            try:
                runpy.run_path(script)
            except Exception as error:
                print(traceback.extract_tb(error.__traceback__)[-1].lineno, type(error).__name__, end="\\0")
    """
    ways = "index invert real key divide parse domain none mixed shapes recursion".split()
    ways += "assert raise again grow narrow unset".split()
    expected = run(sys.executable, "-c", textwrap.dedent(driver), script, *ways, text=True).stdout
    for way, theirs in zip(ways, expected.split("\0")[:-1], strict=True):
        ours = run(program, way, text=True)
        report = re.match(rf'File "{re.escape(str(script))}", line (\d+), in \S+\n(\w+)', ours.stderr)
        assert (ours.returncode, f"{ours.stdout}{report[1]} {report[2]}") == (1, theirs), way
    assert run(program, "assert").stderr.endswith(b"AssertionError: it is 0\n")
    assert run(program, "key").stderr.endswith(b"KeyError: 'key'\n")
    assert b"OverflowError" in run(program, "overflow").stderr
    assert_same(script, program, "exit")

    # Leaking the smallest object in each round would take 10 MB.
    measure = (
        "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    )
    few, many = (run(sys.executable, "-Sc", measure, program, n).stdout.split() for n in (10, 400_000))
    assert many[:2] == [b"before", b"3"]
    assert int(many[2]) < int(few[2]) + 2000 or IS_SANITIZED


# --- Refusals ---


def test_each_place_is_refused_with_a_cure(tmp_path):
    script = write(
        tmp_path / "needy.py",
        """
        import json, sys
        def numbers():
            yield 1
        class Plain:
            pass
        text = open(sys.argv[1]).read()
        print(text.split(), len(text))
        print(list(numbers()))
        print({len(sys.argv), 2})
        print(json.dumps([1]))
        print([Plain()])
        doubled = map(float, sys.argv)
        sys.argv.extend(map(lambda word: word * len(sys.argv), 'ab'))
        """,
    )
    (tmp_path / "needy").write_text("the old program")
    built = build("--exe", script, "-o", tmp_path)
    places = re.findall(r"needy\.py:(\d+): in <module>: (.*)\n.*\n  cure: \w", built.stderr)
    assert built.returncode and places == [
        ("6", "a call of open"),
        ("8", "a call of numbers, which has a generator function"),
        ("9", "showing an object of type set"),
        ("10", "a call of dumps"),
        ("11", "showing an object of type Plain"),
        ("12", "a lazy map()"),
        ("13", "a lazy map()"),
    ]
    assert {path.name for path in tmp_path.iterdir()} == {"needy", "needy.py"}
    assert (tmp_path / "needy").read_text() == "the old program"


@pytest.mark.parametrize(
    ("source", "output", "complaint"),
    [
        (
            "import sys\nclass A:\n    n = len(sys.argv)",
            "a",
            "a.py:2: in <module>: a definition or an import that reads",
        ),
        ("class A:\n    print(1)", "a", "a definition or an import that prints"),
        ("import numpy\nclass A:\n    numpy.set_printoptions(3)", "a", "that changes NumPy's settings"),
        ("print(1)\nprint(2**100)", "a", "a.py:2: in <module>: an int of more than 64 bits"),
        ("print('{0[0]}'.format([1]))", "a", "an attribute or an index in a format string"),
        ("import not_a_module", "a", "No module named 'not_a_module'"),
        ("print(1)", "a.py", "would take the place of"),
    ],
    ids=["arguments", "output", "settings", "big int", "format", "import", "overwrite"],
)
def test_bad_scripts(source, output, complaint, tmp_path):
    built = build("--exe", write(tmp_path / "a.py", source), "-o", tmp_path / output)
    assert built.returncode and complaint in built.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.py": source}


# --- The same objects in a library ---


def test_objects_in_a_library(tmp_path):
    source = """
        import anfora
        import numpy as np

        WEIGHTS = {"0": 0.5, "1": 2.0, "2": -1.0}

        @anfora.export("f64[:](i64[:])")
        def score(a):
            groups = {}
            for x in a:
                groups.setdefault(f"{x:d}"[-1], []).append(x)
            return np.array([WEIGHTS[key] * len(groups[key]) for key in sorted(groups)])

        @anfora.export("None(f64[:], f64[:])")
        def clear(a, b):
            for array in [x for x in (a, b) if len(x) > 1]:
                array[0] = 0
    """
    built = build(write(tmp_path / "scores.py", source), "-o", tmp_path, "--cpu", "native")
    assert built.returncode == 0, built.stderr
    library = anfora.load(tmp_path / "libscores.so")
    assert library.score(np.array([12, 1, 20, 22, 31, 2])).tolist() == [0.5, 4.0, -3.0]
    with pytest.raises(KeyError):
        library.score(np.array([7]))
    a = np.ones(2)
    library.clear(a, np.ones(1))
    assert a.tolist() == [0, 1]
    with pytest.raises(ValueError, match="read-only"):
        library.clear(np.broadcast_to(a, 2), a)

    changing = textwrap.dedent(source).replace("groups = {}", "groups = {}; WEIGHTS['3'] = 0.0")
    assert "a change to a global dict" in build(write(tmp_path / "bad.py", changing), "-o", tmp_path).stderr
