"""`anfora.bench`: one call, timed in CPython, in the graph interpreter and as native code."""

from collections.abc import Callable
from typing import Any

from .arguments import Arguments
from .report import Benchmark, show_progress
from .timing import measure

__all__ = ["Benchmark", "bench"]


def bench(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Benchmark:
    """Time `function(*args, **kwargs)` in each of the three modes, and compare the results.

    The function is called many times, always with copies of the arguments. It need not be jitted.
    """
    arguments = Arguments(args, kwargs)
    with show_progress(1) as advance:
        return measure(function, arguments, advance)
