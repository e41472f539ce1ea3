"""What the prelude has beside NumPy's own functions. The compiler knows each of these, and none runs in Python.

They check nothing: their callers have to.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy import dtype as DType
from numpy import ndarray, ufunc

Array = ndarray[Any, Any]
Shape = tuple[int, ...]
T = TypeVar("T")


def evaluate(function: Callable[..., T], *arguments: Any) -> T:
    """Call any Python function while compiling. Its arguments must be known by then, and so is its result."""
    raise NotImplementedError


def is_known(number: int) -> bool:
    """Whether a number is a constant in the code that is being compiled."""
    raise NotImplementedError


def restride(a: Array, shape: Shape, strides: Shape, offset: int, writable: bool) -> Array:
    """Return any view of an array's memory. If it is writable, it must hold no element twice."""
    raise NotImplementedError


def result_for(dtype: DType[Any], *operands: Any) -> Array:
    """Return an empty array, of the shape and the memory order that a ufunc would give these operands."""
    raise NotImplementedError


def join(target: Array, pieces: tuple[Array, ...], axis: int) -> Array:
    """Fill a new array with others of its rank, laid end to end along an axis, and return it."""
    raise NotImplementedError


def contract(operands: tuple[Array, ...], axes: Shape, dtype: DType[Any], name: str | None) -> Any:
    """Broadcast, multiply, and add along some axes in any order. The result is a scalar or in C order.

    Floating-point errors are reported under `name`, if there is one.
    """
    raise NotImplementedError


def search(table: Array, keys: Array, right: bool) -> Array:
    """Return where keys belong in a sorted array of one axis. Both have the same real dtype."""
    raise NotImplementedError


def inner_loop(ufunc: ufunc, operands: tuple[Array, ...], name: str | None) -> None:
    """Run NumPy's own loop for exactly these dtypes. The outputs come last, and are new arrays.

    All have as many outer axes, and those of an input may be 1. Floating-point errors are reported under
    `name`. With none, an invalid operation stands for LAPACK's failure, and the original function is called.
    """
    raise NotImplementedError


def sort_rows(rows: Array, indices: Array | None, stable: bool) -> None:
    """Sort a new array along its last axis, or else fill `indices` with the order. Both have dense rows."""
    raise NotImplementedError
