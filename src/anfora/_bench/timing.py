"""Times a call in each mode."""

import functools
import statistics
import time
from collections.abc import Callable
from types import MethodType
from typing import Any

from .._core import Jitted, memory_usage
from .arguments import Arguments, Call
from .compare import difference
from .culprit import find_culprit
from .memory import reset_peak, resident_bytes
from .report import Advance, Benchmark, Mismatch, Timing
from .runs import Outcome, Runner, arguments_of, silence

SECONDS = 0.3  # of later calls, in each mode
FEW_RUNS, PATIENCE = 5, 8  # there are that many, if they fit into so many times the seconds
BATCH = 1e-3  # seconds. Quicker calls are timed several at a time, if they leave their arguments alone


def measure(
    function: Callable[..., Any], arguments: Arguments, advance: Advance, seconds: float = SECONDS
) -> Benchmark:
    """What the function raises in CPython is raised here."""
    if isinstance(function, MethodType):
        args, kwargs = arguments.kept
        arguments = Arguments((function.__self__, *args), kwargs)
        function = function.__func__
    if isinstance(function, Jitted):
        function = function.__wrapped__
    if not callable(function):
        raise TypeError(f"bench takes a function, not {type(function).__name__!r}")
    code = getattr(function, "__code__", None)
    name = getattr(function, "__qualname__", type(function).__qualname__)
    benchmark = Benchmark(name, code and code.co_filename, code and code.co_firstlineno, {})

    with silence():
        for mode in "eager", "graph", "native":
            advance(f"{name}, {mode}", 0)
            runner = Runner(function, mode)
            first = runner.run(arguments.fresh())
            if mode == "eager":
                if first.error:
                    raise first.error
                expected = first
                mutates = bool(difference(arguments_of(arguments.kept, first.call), exactly=True))
            steady = Steady(runner, arguments, None if mutates else expected.call)
            fault = first.differs_from(expected)
            second = steady.run_watching_memory()
            fault = fault or second.differs_from(expected)
            steady.repeat(seconds, functools.partial(advance, f"{name}, {mode}"))
            benchmark.timings[mode] = steady.timing(first)
            if fault and not benchmark.mismatch:
                line, fault = find_culprit(function, arguments, mode) or (None, fault)
                benchmark.mismatch = Mismatch(mode, line, fault)
    return benchmark


class Steady:
    """The calls after the first."""

    def __init__(self, runner: Runner, arguments: Arguments, unchanged: Call | None) -> None:
        self.runner, self.arguments, self.unchanged = runner, arguments, unchanged
        self.samples: list[float] = []
        self.calls = 0

    def run_watching_memory(self) -> Outcome:
        """Native temporaries may come from a pool that is resident already, but those are counted."""
        call = self.unchanged or self.arguments.fresh()
        resident, pooled = reset_peak(), memory_usage()[0]
        self.last = self.runner.run(call)
        self.peak = max(resident_bytes("VmHWM") - resident, memory_usage()[1] - pooled)
        return self.last

    def repeat(self, seconds: float, advance: Callable[[float], None]) -> None:
        start, done = time.perf_counter(), 0.0
        while done < 1 or len(self.samples) < FEW_RUNS:
            if time.perf_counter() - start + self.last.seconds > PATIENCE * seconds:
                break
            call = self.unchanged or self.arguments.fresh()
            times = 1 + int(BATCH / max(self.last.seconds, 1e-8)) if self.unchanged else 1
            self.last.result = None
            self.last = self.runner.run(call, times)
            self.samples.append(self.last.seconds)
            self.calls += times
            share = min((time.perf_counter() - start) / seconds, 1)
            advance(share - done)
            done = share
        advance(1 - done)

    def timing(self, first: Outcome) -> Timing:
        samples, stats = self.samples or [self.last.seconds], self.runner.jitted.stats()
        low, _, high = statistics.quantiles(samples, method="inclusive") if samples[1:] else [0, 0, 0]
        return Timing(
            first_seconds=first.seconds,
            seconds=statistics.median(samples),
            spread_seconds=(high - low) / 2,
            best_seconds=min(samples),
            calls=self.calls or 1,
            peak_bytes=self.peak,
            from_cache=stats["cache_hits"] > 0 and not stats["compiles"],
            ran_in_cpython=2 * stats["fallbacks"] > stats["calls"],
        )
