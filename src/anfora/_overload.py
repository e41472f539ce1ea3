"""The `overload` decorator."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from ._core import overloads

F = TypeVar("F", bound=Callable[..., Any])


def overload(original: object) -> Callable[[F], F]:
    """Give a callable a native form, written in Python that does the same.

    Compiled code inlines the decorated function in the place of a call of `original`. Wherever it raises, or
    would need Python, `original` is called after all.
    """
    if not callable(original) and not hasattr(original, "__get__"):
        raise TypeError(f"overload takes a callable, not {type(original).__name__!r}")

    def register(function: F) -> F:
        if not isinstance(function, FunctionType):
            raise TypeError(f"an overload must be a Python function, not {type(function).__name__!r}")
        overloads[id(original)] = original, function
        return function

    return register
