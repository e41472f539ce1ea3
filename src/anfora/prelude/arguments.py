"""Reading the arguments that many of NumPy's functions share: axes, dtypes and `out`."""

from types import EllipsisType
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .primitives import Array, Operand, Shape, evaluate

Axes = int | Shape | None
DType = Any
T = TypeVar("T")
NUMERIC = np.ndarray, np.generic, int, float, complex


def is_given(argument: Any) -> bool:
    """`...` is the default of a parameter for which None would mean something else."""
    return not isinstance(argument, EllipsisType)


def itself(value: T) -> T:
    return value


def known(value: T) -> T:
    """Make a constant of an option. Code is compiled for each value that it takes."""
    return evaluate(itself, value)


def flag(value: bool) -> bool:
    """An option that NumPy reads as an int, or in some versions refuses."""
    if not isinstance(value, int):
        raise NotImplementedError
    return known(bool(value))


def plan_axes(axes: Axes, ndim: int) -> Shape:
    if any(isinstance(axis, bool) for axis in (axes if isinstance(axes, tuple) else (axes,))):
        raise NotImplementedError
    return tuple(range(ndim)) if axes is None else normalize_axis_tuple(axes, ndim)


def axes_of(axes: Axes, ndim: int) -> Shape:
    """Count axes from the front. None stands for all of them."""
    return evaluate(plan_axes, axes, ndim)


def axis_of(axis: int, ndim: int) -> int:
    if isinstance(axis, bool):
        raise NotImplementedError
    return evaluate(normalize_axis_index, axis, ndim)


def flat(a: Operand) -> Array:
    """The elements in C order, to be read. Unlike `ravel`, this never copies an array of one axis."""
    a = np.asarray(a)
    return a if a.ndim == 1 else a.ravel()


def with_axis(a: Operand, axis: int | None) -> tuple[Array, int]:
    """Return an array and one of its axes. None flattens it."""
    a = np.asarray(a)
    return (flat(a), 0) if axis is None else (a, axis_of(axis, a.ndim))


def along(axis: int, key: Any) -> Any:
    """The key that indexes one axis alone."""
    return (slice(None),) * axis + (key,)


def replaced(items: tuple[T, ...], at: int, *new: T) -> tuple[T, ...]:
    return items[:at] + new + items[at + 1 :]


def picked(items: tuple[T, ...], places: Shape) -> tuple[T, ...]:
    chosen: tuple[T, ...] = ()
    for place in places:
        chosen += (items[place],)
    return chosen


def size_of(shape: Shape) -> int:
    size = 1
    for extent in shape:
        size *= extent
    return size


def as_tuple(items: Any) -> tuple[Any, ...]:
    return items if isinstance(items, tuple) else (items,)


def as_arrays(operands: tuple[Operand, ...]) -> tuple[Array, ...]:
    arrays: tuple[Array, ...] = ()
    for operand in operands:
        arrays += (np.asarray(operand),)
    return arrays


def as_numeric(x: Operand) -> Operand:
    """Make an array of a tuple, but leave a number as it is."""
    return np.asarray(x) if isinstance(x, tuple) else x


def as_strong(x: Operand) -> Any:
    """Give an operand a dtype, as `asarray` does, but keep a number out of memory."""
    return common_dtype(x).type(x) if isinstance(x, (int, float, complex)) else as_numeric(x)


def scalar_if_0d(a: Array) -> Any:
    return a if a.ndim else a[()]


def promotion_keys(operands: tuple[Operand, ...]) -> tuple[DType, ...]:
    """Each operand's dtype, or for one of Python's numbers its class."""
    keys: tuple[DType, ...] = ()
    for x in operands:
        if not isinstance(x, NUMERIC):
            raise NotImplementedError
        keys += (x.dtype if isinstance(x, (np.ndarray, np.generic)) else type(x),)
    return keys


def promote(*keys: DType) -> DType:
    return np.result_type(*(key() if isinstance(key, type) else key for key in keys))


def common_dtype(*operands: Operand) -> DType:
    return evaluate(promote, *promotion_keys(operands))


def is_castable(given: DType, wanted: DType) -> bool:
    return evaluate(np.can_cast, given, wanted, "same_kind")


def is_inexact(a: Array) -> bool:
    return a.dtype.kind in ("f", "c")


def as_inexact(a: Operand) -> Array:
    a = np.asarray(a)
    return a if is_inexact(a) else a.astype(np.float64)


def deliver(result: Any, out: Array | None) -> Any:
    """Return a result, by way of `out` if there is one."""
    if out is None:
        return result
    if out.dtype != result.dtype or out.shape != result.shape:
        raise NotImplementedError
    out[...] = result
    return out
