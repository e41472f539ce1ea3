"""Run each case of conformance/ with and without `@jit`, and compare.

Every run has a process of its own, so that a crash or a hang fails one test and no state is shared.
"""

import functools
import importlib
import multiprocessing
import os
import pkgutil

import pytest

import anfora
import conformance
from compare import Snapshot, difference, snapshot

SECONDS_PER_RUN = 30
CASES = {
    f"{module.name}.{name}": case
    for module in pkgutil.iter_modules(conformance.__path__)
    for name, case in vars(importlib.import_module(f"conformance.{module.name}")).items()
    if name.startswith("case_")
}
NATIVE = [name for name in CASES if ".case_native_" in name]

# NumPy's BLAS and anfora both keep threads, and both are safe under fork.
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")


def send_outcome(name, jit, pipe):
    try:
        pipe.send(snapshot(CASES[name](jit)))
    except Exception as error:
        pipe.send(Snapshot(f"raised {type(error).__name__}", str(error)))


def outcome(name, jit):
    """Return a snapshot of what a case returns or raises in a child process."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=send_outcome, args=(name, jit, writer))
    child.start()
    writer.close()
    try:
        if not reader.poll(SECONDS_PER_RUN):
            raise TimeoutError(f"{name} hangs")
        return reader.recv()
    except EOFError:
        child.join()
        raise ChildProcessError(f"{name} died with status {child.exitcode}") from None
    finally:
        reader.close()
        child.kill()
        child.join()


@functools.cache
def expected(name):
    return outcome(name, lambda function: function)


def check(name, jit):
    if fault := difference(expected(name), outcome(name, jit)):
        pytest.fail(fault, pytrace=False)


@pytest.mark.parametrize("mode", ["native", "graph"])
@pytest.mark.parametrize("name", CASES)
def test_same_as_python(name, mode, monkeypatch):
    monkeypatch.setenv("ANFORA_MODE", mode)
    check(name, anfora.jit)


@pytest.mark.parametrize("name", NATIVE)
def test_wholly_native(name, monkeypatch):
    monkeypatch.setenv("ANFORA_MODE", "native")
    check(name, functools.partial(anfora.jit, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_leaving_at_any_check_changes_nothing(name, monkeypatch):
    """ANFORA_STRESS_LEVELS=n tries each of the first n checks, in place of a sample."""
    monkeypatch.setenv("ANFORA_MODE", "native")
    most = int(os.environ.get("ANFORA_STRESS_LEVELS") or 0)
    for level in range(1, most + 1) if most else (1, 3, 8):
        monkeypatch.setenv("ANFORA_STRESS", str(level))
        check(name, anfora.jit)


def test_stress_leaves_at_each_check_in_turn(monkeypatch):
    def f(items):
        items.append(1)
        items.append(2)
        items.append(3)
        return items

    monkeypatch.setenv("ANFORA_STRESS", "1")
    stressed, exits = anfora.jit(f, strict=True), []
    for _ in range(5):
        assert stressed([]) == [1, 2, 3]
        exits.append(stressed.stats()["exits"])
    assert (exits, stressed.stats()["compiles"]) == ([1, 2, 3, 3, 3], 1)
