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

# How array arguments lie in memory: in C order, in Fortran order, or as every other element of a longer row.
LAYOUTS = ("c", "f", "strided")


def laid_out(value: Any, layout: str) -> Any:
    """Return an array with the same elements in a layout. Any other value stays as it is."""
    if not isinstance(value, np.ndarray) or value.ndim == 0:
        return value
    if layout == "strided":
        return np.repeat(value, 2, axis=-1)[..., ::2]
    return np.asfortranarray(value) if layout == "f" else np.ascontiguousarray(value)


@dataclass(frozen=True)
class Program:
    function: Function
    inputs: Callable[..., Arguments]  # from a random generator and the numbers of one size
    sizes: tuple[tuple[int, ...], ...]
    independent: bool = False  # whether the iterations of its first loop are, so that a peer may be told
    native: bool = True  # whether all of it can be
    tolerance: float = 1  # how many times the usual error to allow, where the algorithm amplifies rounding

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def kind(self) -> str:
        return self.function.__module__.rpartition(".")[2]

    @property
    def family(self) -> str:
        """The same as the kind, except that all the kinds of array program are one family."""
        return self.function.__module__.partition(".")[0]

    def arguments(self, size: str, layout: str = "c") -> Arguments:
        """Return new arguments, with the same values every time."""
        values = self.inputs(np.random.default_rng(0), *self.sizes[SIZES.index(size)])
        return tuple(laid_out(value, layout) for value in values)


def program(
    programs: list[Program],
    inputs: Callable[..., Arguments],
    *sizes: tuple[int, ...],
    independent: bool = False,
    native: bool = True,
    tolerance: float = 1,
) -> Callable[[Plain], Plain]:
    """Add a function to a list of programs, and leave it as it is."""

    def add(function: Plain) -> Plain:
        programs.append(Program(function, inputs, sizes, independent, native, tolerance))
        return function

    return add
