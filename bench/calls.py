"""Time what each call and each process pays, beside Numba: a trivial call, and a warm start."""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numba
import numpy as np

import anfora
from program import Arguments, Array, Function

CALLS, ROUNDS, STARTS = 20_000, 25, 7

# It prints the seconds and the bytes that it takes beyond `import numpy`.
WARM_START = """
import resource, time
import numpy as np
def peak():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
before, start = peak(), time.perf_counter()
import {package}
@{decorator}
def total(a):
    s = 0.0
    for i in range(len(a)):
        s += a[i]
    return s
total(np.ones(10))
print(time.perf_counter() - start, peak() - before)
"""


def add(a: float, b: float) -> float:
    return a + b


def first(a: Array) -> float:
    element: float = a[0]
    return element


def clear(a: Array, b: Array) -> None:
    a[0, 0] = b[0] = 0.0


def nanoseconds(functions: list[Function], arguments: Arguments) -> list[float]:
    """The least that a call of each takes. They take turns, so that all meet the same noise."""
    names = {f"x{i}": argument for i, argument in enumerate(arguments)}
    timers = [timeit.Timer(f"f({', '.join(names)})", globals=names | {"f": f}) for f in functions]
    rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS)]
    return [1e9 * min(times) / CALLS for times in zip(*rounds)]


def warm_start(package: str, decorator: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "start.py")
        script.write_text(WARM_START.format(package=package, decorator=decorator))
        # A child starts with the peak of the process that it was forked from, which a shell keeps small.
        command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, str(script)]
        # Both get bytecode files, as an installed package has.
        caches = dict.fromkeys(("ANFORA_CACHE_DIR", "NUMBA_CACHE_DIR", "PYTHONPYCACHEPREFIX"), folder)
        environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
        runs = [subprocess.check_output(command, env=environment).split() for _ in range(1 + STARTS)]
    seconds, peak = (min(map(float, column)) for column in zip(*runs[1:]))
    return seconds, peak


def main() -> None:
    cases: list[tuple[Function, Arguments]] = [
        (add, (1, 2)),
        (add, (1.5, 2.5)),
        (first, (np.ones(4),)),
        (clear, (np.ones((3, 3)), np.ones(4))),
    ]
    for function, arguments in cases:
        ours, theirs, plain = nanoseconds([anfora.jit(function), numba.njit(function), function], arguments)
        call = f"{function.__name__}({', '.join(type(argument).__name__ for argument in arguments)})"
        print(f"{call}: {ours:.0f} ns, or {ours / theirs:.2f} of numba's {theirs:.0f}; plain {plain:.0f}")
    starts = warm_start("anfora", "anfora.jit"), warm_start("numba", "numba.njit(cache=True)")
    for (ours, theirs), scale, unit in zip(zip(*starts), (1e3, 1e-6), ("ms", "MB")):
        print(
            f"warm start: {ours * scale:.0f} {unit}, or {ours / theirs:.3f} of numba's {theirs * scale:.0f}"
        )


if __name__ == "__main__":
    main()
