"""One run of a function in one mode, and what came of it."""

import contextlib
import os
import random
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import Jitted, limit_mode
from .._jit import MODES
from .arguments import Call
from .compare import difference


@dataclass
class Outcome:
    seconds: float
    call: Call  # as the function left it
    result: Any = None
    error: BaseException | None = None

    def differs_from(self, expected: "Outcome") -> str | None:
        if repr(self.error) != repr(expected.error):
            ours, theirs = ("returns" if e is None else f"raises {e!r}" for e in (self.error, expected.error))
            return f"it {ours}, where eager code {theirs}"
        return difference(
            [("the result", expected.result, self.result), *arguments_of(expected.call, self.call)]
        )


def arguments_of(expected: Call, got: Call) -> Iterator[tuple[str, Any, Any]]:
    for number, pair in enumerate(zip(expected[0], got[0]), 1):
        yield f"argument {number}", *pair
    for name, value in expected[1].items():
        yield f"argument {name}", value, got[1][name]


class Runner:
    """Runs a function in a mode that holds for its jitted callees too, and always from one random state."""

    def __init__(self, function: Callable[..., Any], mode: str) -> None:
        self.mode = MODES.index(mode)
        self.jitted: Jitted[..., Any] = Jitted(function, self.mode, False)
        self.function = function if mode == "eager" else self.jitted

    def run(self, call: Call, times: int = 1) -> Outcome:
        function, (args, kwargs) = self.function, call
        outcome, rounds = Outcome(0, call), range(times)
        streams = random.getstate(), np.random.get_state(legacy=False)
        limit_mode(self.mode)
        start = time.perf_counter()
        try:
            for _ in rounds:
                outcome.result = None
                outcome.result = function(*args, **kwargs)
        except (Exception, SystemExit) as error:
            outcome.error = error
        finally:
            outcome.seconds = (time.perf_counter() - start) / times
            limit_mode(0)
            random.setstate(streams[0])
            np.random.set_state(streams[1])
        return outcome


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """What a function prints or warns of would come once for each run."""
    with (
        open(os.devnull, "w", errors="replace") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
        warnings.catch_warnings(action="ignore"),
    ):
        yield
