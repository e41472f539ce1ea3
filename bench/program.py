"""What a benchmark program is, and the decorator that lists one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arguments = tuple[Any, ...]
Function = Callable[..., Any]
Plain = TypeVar("Plain", bound=Function)

# The plain function takes about 50 microseconds, 50 milliseconds and 1 second.
SIZES = ("small", "medium", "large")


@dataclass(frozen=True)
class Program:
    function: Function
    inputs: Callable[..., Arguments]  # from a random generator and the numbers of one size
    sizes: tuple[tuple[int, ...], ...]
    independent: bool = False  # whether the iterations of its first loop are, so that a peer may be told
    native: bool = True  # whether all of it can be, so that anfora runs it with `strict`

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def kind(self) -> str:
        return self.function.__module__

    def arguments(self, size: str) -> Arguments:
        """Return new arguments, with the same values every time."""
        return self.inputs(np.random.default_rng(0), *self.sizes[SIZES.index(size)])


def program(
    programs: list[Program],
    inputs: Callable[..., Arguments],
    *sizes: tuple[int, ...],
    independent: bool = False,
    native: bool = True,
) -> Callable[[Plain], Plain]:
    """Add a function to a list of programs, and leave it as it is."""

    def add(function: Plain) -> Plain:
        programs.append(Program(function, inputs, sizes, independent, native))
        return function

    return add
