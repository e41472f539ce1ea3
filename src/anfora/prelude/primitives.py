"""What the prelude has beside NumPy's own functions. The compiler knows these; only `prange` runs in Python.

They check nothing: their callers have to.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from numpy import dtype as DType
from numpy import ndarray, ufunc

Array = ndarray[Any, Any]
Operand = Any  # an array, a number, or nested tuples of those
Shape = tuple[int, ...]
T = TypeVar("T")


def prange(*bounds: int) -> range:
    """`range`, and your word that no iteration of the loop over it touches an element that another writes.

    They may then run at once, and sums of floats that they add to may be taken in another order.
    """
    return range(*bounds)


def evaluate(function: Callable[..., T], *arguments: Any) -> T:
    """Call any Python function while compiling. Its arguments must be known by then, and so is its result."""
    raise NotImplementedError


def gives_warnings() -> bool:
    """Whether NumPy is there to be called for a warning. Code that is built ahead of time has to go on."""
    raise NotImplementedError


def is_known(number: int) -> bool:
    """Whether a number is a constant in the code that is being compiled."""
    raise NotImplementedError


def guess(condition: bool) -> bool:
    """Give a constant: true, until the condition has once been false, and false from then on."""
    raise NotImplementedError


def quietly(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function of the prelude, and report none of its floating-point errors."""
    raise NotImplementedError


def order_of(a: Array) -> Literal["C", "F", "K"]:
    """How an array's strides are sorted. "K" stands for an order that is known only at run time."""
    raise NotImplementedError


def is_contiguous(a: Array) -> bool:
    """Whether an array is dense and in C order."""
    raise NotImplementedError


def restride(a: Array, shape: Shape, strides: Shape, offset: int, writable: bool) -> Array:
    """Return any view of an array's memory. If it is writable, it must hold no element twice."""
    raise NotImplementedError


def common_shape(*operands: Operand) -> Shape:
    """Return the shape that operands broadcast to. Unlike the others, this checks that there is one."""
    raise NotImplementedError


def result_for(shape: Shape, dtype: DType[Any], *operands: Operand) -> Array:
    """Return an empty array, in the memory order that a ufunc would give these operands."""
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


def inner_loop(ufunc: ufunc, operands: tuple[Array, ...], name: str | None, in_order: bool = False) -> None:
    """Run NumPy's own loop for exactly these dtypes. The outputs come last, and are new arrays.

    All have as many outer axes, and those of an input may be 1. Floating-point errors are reported under
    `name`. With none, an invalid operation stands for LAPACK's failure, and the original function is called.
    An output may be an input too, if the loop runs `in_order`.
    """
    raise NotImplementedError


def sort_rows(rows: Array, indices: Array | None, stable: bool) -> None:
    """Sort a new array along its last axis, or else fill `indices` with the order. Both have dense rows."""
    raise NotImplementedError
