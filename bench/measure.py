"""Measure contenders on one program at one size. run.py starts this afresh, as a rule for each contender.

Usage: measure.py PROGRAM SIZE LAYOUT SECONDS PATIENCE OUTPUT CONTENDER...
Needs Linux, for the peak of resident memory.
"""

import copy
import json
import runpy
import signal
import sys
import time
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import arrays
import libraries
import loops
import objects
from contenders import CONTENDERS, Entry
from program import Arguments, Array, Function, Program

PROGRAMS = {
    program.name: program for kind in (loops, arrays, objects, libraries) for program in kind.PROGRAMS
}

# By its path, as importing the package would load the compiler into the process of every peer.
MEMORY = runpy.run_path(str(Path(__file__).resolve().parent.parent / "src/anfora/_bench/memory.py"))
reset_peak, resident_bytes = MEMORY["reset_peak"], MEMORY["resident_bytes"]

LEAST_REPEATS = 3
LONG_ENOUGH = 0.5  # seconds of calls, after which fewer will do

# Relative to an array's largest value, by float size. Sums may be reordered and functions rounded otherwise.
TOLERANCES = {4: 1e-5, 8: 1e-11}


@dataclass
class Measurement:
    first_seconds: float
    best_seconds: float
    peak_bytes: int  # beyond the arguments, and with the result
    stats: dict[str, int] | None = None  # anfora's own counts
    last_call: dict[str, int] | None = None  # what the last call added to them


class WrongResult(Exception):
    pass


def close(actual: Array, expected: Array, tolerance: float) -> bool:
    """NaNs and infinities must be the same ones in the same places, and only floats may differ at all."""
    if np.array_equal(actual, expected):
        return True
    if expected.dtype.kind not in "fc":
        return False
    finite = np.isfinite(expected)
    if not finite.all():
        if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
            return False
        actual, expected = actual[finite], expected[finite]
    allowed = tolerance * TOLERANCES[expected.real.itemsize] * np.abs(expected).max(initial=0)
    return bool(np.abs(actual - expected).max(initial=0) <= allowed)


def check(what: str, actual: Any, expected: Any, tolerance: float = 1, exact_types: bool = True) -> None:
    if isinstance(expected, tuple):
        if not isinstance(actual, tuple) or len(actual) != len(expected):
            raise WrongResult(f"{what} is not a tuple of {len(expected)}")
        for position, (got, wanted) in enumerate(zip(actual, expected)):
            check(f"item {position} of {what}", got, wanted, tolerance, exact_types)
        return
    is_floats = isinstance(expected, list) and all(isinstance(item, float) for item in expected)
    if isinstance(expected, np.ndarray | np.generic) or is_floats:
        actual, expected = np.asarray(actual), np.asarray(expected)
        fits = actual.dtype == expected.dtype if exact_types else actual.dtype.kind == expected.dtype.kind
        if not fits or actual.shape != expected.shape:
            raise WrongResult(f"{what} is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}")
        same = close(actual, expected, tolerance)
    else:
        same = actual == expected
    if not same:
        raise WrongResult(f"{what} differs from the plain function's")


def timed(function: Function, arguments: Arguments) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def measure(
    program: Program, size: str, entry: Entry, seconds: float, layout: str = "c", patience: float = 0
) -> Measurement:
    """Time a contender's version of a program for about `seconds`, and check its last call.

    The peak must leave out the compiler's memory, and yet come from the first call at full size, since later
    calls may find their temporaries in a pool. So a call at the small size does the compiling, and the two
    times together count as the first call's. A contender that compiles for each shape starts at full size
    instead, and its peak comes from its second call.

    If the compiling call takes more than `patience` seconds, SIGALRM ends the process. 0 sets no limit.
    """
    loaded = entry.load(program.arguments(size if entry.per_shape else "small", layout))
    if patience:
        signal.setitimer(signal.ITIMER_REAL, patience)
    compiling = timed(entry.function, loaded)[0]
    if patience:
        signal.setitimer(signal.ITIMER_REAL, 0)

    arguments, originals = program.arguments(size, layout), program.arguments(size, layout)
    loaded = entry.load(arguments)
    before = reset_peak()
    first, result = timed(entry.function, loaded)
    peak = max(0, resident_bytes("VmHWM") - before)

    changed = [i for i, pair in enumerate(zip(arguments, originals)) if not np.all(pair[0] == pair[1])]
    times: list[float] = []
    counts: dict[str, int] = {}
    deadline = time.perf_counter() + seconds
    while (len(times) < LEAST_REPEATS and sum(times) < LONG_ENOUGH) or time.perf_counter() < deadline:
        del result
        for i in changed:
            original = originals[i]
            arguments[i][:] = original if isinstance(original, np.ndarray) else copy.deepcopy(original)
        if entry.stats:
            counts = entry.stats()
        elapsed, result = timed(entry.function, loaded)
        times.append(elapsed)

    if entry.function is not program.function:
        rules = program.tolerance, entry.exact_types
        check("the result", entry.unload(result, arguments), program.function(*originals), *rules)
        for position, (argument, original) in enumerate(zip(arguments, originals)):
            check(f"argument {position}", argument, original, *rules)

    measurement = Measurement(compiling if entry.per_shape else compiling + first, min(times), peak)
    if entry.stats:
        measurement.stats = entry.stats()
        measurement.last_call = {name: count - counts[name] for name, count in measurement.stats.items()}
    return measurement


def summary(error: Exception) -> str:
    """The type of an error and the start of its text, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:300]


def main(
    name: str, size: str, layout: str, seconds: str, patience: str, output: str, *contenders: str
) -> None:
    """Write the results after each contender, so that a crash loses none that came before it."""
    program = PROGRAMS[name]
    results: dict[str, dict[str, Any]] = {}
    for contender in contenders:
        try:
            entry = CONTENDERS[contender](program)
            results[contender] = asdict(
                measure(program, size, entry, float(seconds), layout, float(patience))
            )
        except Exception as error:
            traceback.print_exc()
            results[contender] = {"error": summary(error)}
        Path(output).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
