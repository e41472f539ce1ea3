"""The standard library as a corpus: its functions become sound graphs, and pass their own tests decorated."""

import collections
import importlib.util
import os
import subprocess
import sys
import sysconfig
import types
from pathlib import Path

import _driver
import pytest

NOT_FUNCTIONS = {"a generator function", "an async function", "the body of a module or a class"}
REASONS = {
    "a comprehension that hides a free variable",
    "a loop with more than one way in",
    "a template string",
    "a type parameter or a type statement",
    "an except* clause",
}


def nested_code(code):
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from nested_code(constant)


def library_code():
    root = Path(sysconfig.get_path("stdlib"))
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = set(subfolders) - {"site-packages", "dist-packages", "test", "tests", "idle_test"}
        for path in (Path(folder, name) for name in names if name.endswith(".py")):
            yield from nested_code(compile(path.read_bytes(), path, "exec"))


def test_every_function_verifies_or_is_declined_for_a_listed_reason():
    accepted, declined = 0, collections.Counter()
    for code in library_code():
        try:
            text = _driver.front(code)
        except NotImplementedError as error:
            why = error.args[0]
            if why not in NOT_FUNCTIONS:
                assert why in REASONS or why.endswith("may read the function's frame"), (why, code)
                declined[why] += 1
        else:
            assert _driver.transform(text) == text, code
            accepted += 1
    print(f"{accepted} accepted, {declined.total()} declined: {dict(declined)}")
    assert accepted > 5000
    assert declined.total() < 0.01 * accepted


@pytest.mark.parametrize("mode", ["native", "graph"])
@pytest.mark.parametrize(
    "module", ["colorsys", "difflib", "fractions", "ipaddress", "statistics", "textwrap"]
)
def test_cpythons_own_tests_pass_with_every_function_decorated(module, mode):
    if not importlib.util.find_spec("test") or not importlib.util.find_spec(f"test.test_{module}"):
        pytest.skip("this CPython came without its tests")
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("decorated_module.py"), module],
        env={**os.environ, "ANFORA_MODE": mode},
        capture_output=True,
        text=True,
        timeout=600,
    )
    print(run.stdout)
    assert run.returncode == 0, run.stderr[-5000:]
