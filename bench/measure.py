"""Measure one contender on one program at one size. run.py starts this afresh for each measurement.

Usage: measure.py PROGRAM SIZE CONTENDER SECONDS OUTPUT. Needs Linux, for the peak of resident memory.
"""

import copy
import ctypes
import json
import re
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import arrays
import libraries
import loops
import objects
from contenders import CONTENDERS
from program import Arguments, Function, Program

PROGRAMS = {
    program.name: program for kind in (loops, arrays, objects, libraries) for program in kind.PROGRAMS
}

LEAST_REPEATS = 3

# Relative to an array's largest value, by item size. Sums may be reordered and functions rounded otherwise.
TOLERANCES = {4: 1e-5, 8: 1e-11}


@dataclass
class Measurement:
    first_seconds: float
    best_seconds: float
    peak_bytes: int  # beyond the arguments, and with the result
    stats: dict[str, int] | None = None  # anfora's own counts


class WrongResult(Exception):
    pass


def check(what: str, actual: Any, expected: Any) -> None:
    if not isinstance(expected, np.ndarray | np.generic):
        if actual != expected:
            raise WrongResult(f"{what} differs from the plain function's")
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise WrongResult(f"{what} is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}")
    if expected.dtype.kind == "f":
        same = np.abs(actual - expected).max() <= TOLERANCES[expected.itemsize] * np.abs(expected).max()
    else:
        same = np.array_equal(actual, expected)
    if not same:
        raise WrongResult(f"{what} differs from the plain function's")


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def reset_peak() -> int:
    """Make the peak of resident memory start again from the present amount, and return that."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or a temporary could hide in memory that malloc kept
    Path("/proc/self/clear_refs").write_text("5")
    return resident_bytes("VmRSS")


def timed(function: Function, arguments: Arguments) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def measure(program: Program, size: str, function: Function, seconds: float) -> Measurement:
    """Time a contender's version of a program for about `seconds`, and check its last call.

    The peak must leave out the compiler's memory, and yet come from the first call at full size, since later
    calls may find their temporaries in a pool. So a call at the small size does the compiling, and the two
    times together count as the first call's.
    """
    compiling, _ = timed(function, program.arguments("small"))
    arguments, originals = program.arguments(size), program.arguments(size)
    before = reset_peak()
    first, result = timed(function, arguments)
    peak = max(0, resident_bytes("VmHWM") - before)

    changed = [i for i, pair in enumerate(zip(arguments, originals)) if not np.all(pair[0] == pair[1])]
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < LEAST_REPEATS or time.perf_counter() < deadline:
        del result
        for i in changed:
            arguments[i][:] = copy.deepcopy(originals[i])
        elapsed, result = timed(function, arguments)
        times.append(elapsed)

    check("the result", result, program.function(*originals))
    for position, pair in enumerate(zip(arguments, originals)):
        check(f"argument {position}", *pair)
    return Measurement(compiling + first, min(times), peak)


def summary(error: Exception) -> str:
    """The type of an error and the start of its text, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:300]


def main(name: str, size: str, contender: str, seconds: str, output: str) -> None:
    try:
        function: Any = CONTENDERS[contender](PROGRAMS[name])
        measurement = measure(PROGRAMS[name], size, function, float(seconds))
        if contender == "anfora":
            measurement.stats = function.stats()
    except Exception as error:
        Path(output).write_text(json.dumps({"error": summary(error)}))
        raise
    Path(output).write_text(json.dumps(asdict(measurement)))


if __name__ == "__main__":
    main(*sys.argv[1:])
