"""The table of stand-ins."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# By a callable, by the name of a primitive such as "py.iadd", or by ("*", callable) for a call with a star.
STAND_INS: dict[Hashable, Callable[..., Any]] = {}

# The callables that run their first argument to its end before they do anything else.
DRAINS: dict[Hashable, None] = {}

# The methods among those that put each item into their container before they ask for the next.
ABSORBS: dict[Hashable, None] = {}


def stands_in(*originals: Hashable, drains: bool = False, absorbs: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        STAND_INS.update(dict.fromkeys(originals, function))
        DRAINS.update(dict.fromkeys(originals if drains or absorbs else ()))
        ABSORBS.update(dict.fromkeys(originals if absorbs else ()))
        return function

    return register
