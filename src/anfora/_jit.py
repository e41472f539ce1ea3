"""The `jit` decorator."""

import functools
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, overload

from ._core import Jitted
from ._pickling import wrap

P = ParamSpec("P")
R = TypeVar("R")

MODES = ("native", "graph", "eager")


@overload
def jit(
    function: Callable[P, R], /, *, strict: bool = ..., fastmath: bool = ..., target: str = ...
) -> "Jitted[P, R]": ...


@overload
def jit(
    *, strict: bool = ..., fastmath: bool = ..., target: str = ...
) -> Callable[[Callable[P, R]], "Jitted[P, R]"]: ...


def jit(function: Any = None, /, *, strict: bool = False, fastmath: bool = False, target: str = "cpu") -> Any:
    """Compile a function when it is called. It behaves as before, and what has no native form runs in Python.

    With `strict`, a call that would run any Python raises FallbackError instead. `fastmath` allows
    sums of floats that are written as loops to be taken in another order. With the `target` "cuda", array
    statements run on an NVIDIA GPU.
    """
    if target not in ("cpu", "cuda"):
        raise ValueError(f"target must be 'cpu' or 'cuda', not {target!r}")
    decorate = functools.partial(jit, strict=strict, fastmath=fastmath, target=target)
    if function is None:
        return decorate
    if isinstance(function, classmethod | staticmethod):
        return type(function)(decorate(function.__func__))
    if not callable(function):
        raise TypeError(
            f"jit takes a function, not {type(function).__name__!r}; options are passed by keyword"
        )
    mode = os.environ.get("ANFORA_MODE", "").strip().lower() or "native"
    if mode not in MODES:
        raise ValueError(f"ANFORA_MODE must be native, graph or eager, not {mode!r}")

    return wrap(function, MODES.index(mode), strict, fastmath, target == "cuda")
