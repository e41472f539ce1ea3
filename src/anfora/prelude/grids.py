"""Coordinates of the points of a grid."""

import math
from operator import index
from typing import Any

import numpy as np

from .._overload import overload
from .arguments import DType, as_tuple, common_dtype, flat, known
from .primitives import Array, Operand, Shape, common_shape
from .views import place


@overload(np.meshgrid)
def meshgrid(*xi: Operand, sparse: bool = False, indexing: str = "xy") -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError
    lines: tuple[Array, ...] = ()
    for i, x in enumerate(xi):
        is_swapped = indexing == "xy" and i < 2 <= len(xi)
        lines += (place(flat(x), 1 - i if is_swapped else i, len(xi)),)
    grids: tuple[Array, ...] = ()
    for line in lines:
        grids += ((line if known(sparse) else np.broadcast_to(line, common_shape(*lines))).copy(),)
    return grids


def crossed(lines: tuple[Array, ...]) -> tuple[Array, ...]:
    placed: tuple[Array, ...] = ()
    for axis, line in enumerate(lines):
        placed += (place(line, axis, len(lines)),)
    return placed


def filled_in(lines: tuple[Array, ...]) -> Array:
    """Stack the coordinates along a first axis, by selects, so that a reader of one computes only that."""
    lines = crossed(lines)
    which = place(np.arange(len(lines)), 0, len(lines) + 1)
    grid = lines[0][None]
    for axis in range(1, len(lines)):
        grid = np.where(which == axis, lines[axis], grid)
    return grid


@overload(np.indices)
def indices(dimensions: Shape, dtype: DType = int, sparse: bool = False) -> Any:
    lines: tuple[Array, ...] = ()
    for extent in tuple(dimensions):
        if extent < 0:
            raise ValueError
        lines += (np.arange(index(extent), dtype=dtype),)
    return crossed(lines) if known(sparse) else filled_in(lines)


def steps_of(key: slice) -> tuple[Any, Any, int]:
    """The start, the step and the length of an axis. An imaginary step is a number of points."""
    start, step = 0 if key.start is None else key.start, 1 if key.step is None else key.step
    if common_dtype(start, key.stop, step, np.int8(0)) not in (np.int8, np.int64, np.float64, np.complex128):
        raise NotImplementedError
    if not isinstance(step, complex):
        return start, step, math.ceil((key.stop - start) / step)
    count = int(abs(step))
    if count < 2:
        raise NotImplementedError
    return start, (key.stop - start) / float(count - 1), count


def line_of(key: slice, dtype: DType) -> Array:
    start, step, count = steps_of(key)
    if count < 0:
        raise NotImplementedError
    return np.arange(count, dtype=dtype) * step + start


@overload(type(np.mgrid).__getitem__)
def grid(self: Any, key: Any) -> Any:
    if isinstance(key, slice) and not isinstance(key.step, complex):
        return np.arange(0 if key.start is None else key.start, key.stop, key.step)
    numbers: tuple[Any, ...] = ()
    for each in as_tuple(key):
        numbers += (each.stop, *steps_of(each))
    lines: tuple[Array, ...] = ()
    for each in as_tuple(key):
        lines += (line_of(each, common_dtype(*numbers)),)
    if isinstance(key, slice):
        return lines[0]
    return crossed(lines) if self is np.ogrid else filled_in(lines)
