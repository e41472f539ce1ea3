"""Other views of an array's memory."""

from collections.abc import Callable
from operator import index
from typing import Any

import numpy as np

from .._overload import overload
from .arguments import Axes, along, as_arrays, as_tuple, axes_of, axis_of, known, picked, replaced
from .primitives import (
    Array,
    Operand,
    Shape,
    common_shape,
    evaluate,
    is_contiguous,
    is_known,
    order_of,
    restride,
)


def lift(a: Array, ndim: int) -> Array:
    """Add leading axes, up to a rank."""
    return a[(None,) * (ndim - a.ndim)] if a.ndim < ndim else a


def place(line: Array, axis: int, ndim: int) -> Array:
    """Lay an array of one axis along an axis of a higher rank."""
    return line[replaced((None,) * ndim, axis, slice(None))]


def neighbours(a: Array, axis: int) -> tuple[Array, Array]:
    return a[along(axis, slice(1, None))], a[along(axis, slice(None, -1))]


def is_fortran(a: Array) -> bool:
    """Whether the order that NumPy calls 'A' is Fortran's."""
    return order_of(a) != "C" and is_contiguous(a.T) & (not is_contiguous(a))


def in_c_order(a: Array) -> Array:
    """The array or a copy, whose strides fall from the first axis to the last."""
    return a if order_of(a) == "C" else a.copy()


def has_dense_rows(a: Array) -> bool:
    """Whether that is known while compiling."""
    return is_known(a.strides[-1]) and a.strides[-1] == a.itemsize


def other_axes(axes: Shape, ndim: int) -> Shape:
    return tuple(axis for axis in range(ndim) if axis not in axes)


def plan_move(sources: Shape, destinations: Shape, ndim: int) -> Shape:
    moved = dict(zip(destinations, sources, strict=True))
    rest = iter(other_axes(sources, ndim))
    return tuple(moved[axis] if axis in moved else next(rest) for axis in range(ndim))


@overload(np.moveaxis)
def moveaxis(a: Array, source: Axes, destination: Axes) -> Array:
    sources, destinations = axes_of(as_tuple(source), a.ndim), axes_of(as_tuple(destination), a.ndim)
    return a.transpose(evaluate(plan_move, sources, destinations, a.ndim))


@overload(np.matrix_transpose)
@overload(np.ndarray.mT)
def matrix_transpose(x: Array, /) -> Array:
    return x.swapaxes(-1, -2)


@overload(np.flip)
def flip(m: Operand, axis: Axes = None) -> Any:
    m = np.asarray(m)
    key = (slice(None),) * m.ndim
    for each in axes_of(axis, m.ndim):
        key = replaced(key, each, slice(None, None, -1))
    return m[key]


@overload(np.flipud)
def flipud(m: Operand) -> Array:
    return flip(m, 0)


@overload(np.fliplr)
def fliplr(m: Operand) -> Array:
    return flip(m, 1)


@overload(np.rot90)
def rot90(m: Array, k: int = 1, axes: Shape = (0, 1)) -> Array:
    first, second = axes_of(axes, m.ndim)
    turns = known(k) % 4
    flipped = ((), (second,), (first, second), (first,))[turns]
    return flip(m, flipped).swapaxes(first, second if turns % 2 else first)


@overload(np.squeeze)
@overload(np.ndarray.squeeze)
def squeeze(a: Array, axis: Axes = None) -> Array:
    """With no axis given, the path forks at each extent that is not known, as the rank depends on it."""
    axes = axes_of(axis, a.ndim)
    for each in range(a.ndim - 1, -1, -1):
        if each in axes and (axis is not None or a.shape[each] == 1):
            if a.shape[each] != 1:
                raise ValueError
            a = a[(*along(each, 0), ...)]
    return a


@overload(np.expand_dims)
def expand_dims(a: Operand, axis: Axes) -> Array:
    a, axes = np.asarray(a), as_tuple(axis)
    key: tuple[Any, ...] = (slice(None),) * (a.ndim + len(axes))
    for each in axes_of(axes, len(key)):
        key = replaced(key, each, None)
    return a[(*key, ...)]


def each_of(function: Callable[[Array], Array], operands: tuple[Operand, ...]) -> tuple[Array, ...]:
    results: tuple[Array, ...] = ()
    for a in as_arrays(operands):
        results += (function(a),)
    return results


def unless_single(results: tuple[Array, ...]) -> Any:
    return results[0] if len(results) == 1 else results


def as_line(a: Array) -> Array:
    return lift(a, 1)


def as_matrix(a: Array) -> Array:
    return lift(a, 2)


def as_volume(a: Array) -> Array:
    return lift(a, 2)[..., None] if a.ndim < 3 else a


@overload(np.atleast_1d)
def atleast_1d(*arys: Operand) -> Any:
    return unless_single(each_of(as_line, arys))


@overload(np.atleast_2d)
def atleast_2d(*arys: Operand) -> Any:
    return unless_single(each_of(as_matrix, arys))


@overload(np.atleast_3d)
def atleast_3d(*arys: Operand) -> Any:
    return unless_single(each_of(as_volume, arys))


def broadcast(operands: tuple[Operand, ...]) -> tuple[Array, ...]:
    shape = common_shape(*operands)
    arrays: tuple[Array, ...] = ()
    for operand in operands:
        arrays += (np.broadcast_to(operand, shape),)
    return arrays


def diagonal_of(a: Array, offset: int, first: int, second: int, writable: bool) -> Array:
    rest = evaluate(other_axes, axes_of((first, second), a.ndim), a.ndim)
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(a.shape[first] - row, a.shape[second] - column), 0)
    down, across = a.strides[first], a.strides[second]
    shape, strides = (*picked(a.shape, rest), length), (*picked(a.strides, rest), down + across)
    return restride(a, shape, strides, (row * down + column * across) * (length > 0), writable)


@overload(np.diagonal)
@overload(np.ndarray.diagonal)
def diagonal(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return diagonal_of(np.asarray(a), index(offset), axis1, axis2, False)


@overload(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Operand, window_shape: int | Shape, axis: Axes = None) -> Array:
    x = np.asarray(x)
    shape, strides = x.shape, x.strides
    axes = range(x.ndim) if axis is None else as_tuple(axis)
    for given, size in zip(axes, as_tuple(window_shape), strict=True):
        each, width = axis_of(given, x.ndim), index(size)
        if (width < 0) | (width > shape[each]):
            raise ValueError
        shape = (*replaced(shape, each, shape[each] - width + 1), width)
        strides += (strides[each],)
    return restride(x, shape, strides, 0, False)


@overload(np.array_split)
def array_split(ary: Array, indices_or_sections: int | Shape, axis: int = 0) -> Any:
    axis = axis_of(axis, ary.ndim)
    cuts = indices_or_sections
    if not isinstance(cuts, tuple):
        cuts = even_cuts(ary.shape[axis], known(index(cuts)))
    parts: tuple[Array, ...] = ()
    for start, stop in zip((0, *cuts), (*cuts, None)):
        parts += (ary[along(axis, slice(start, stop))],)
    return [*parts]


def even_cuts(length: int, sections: int) -> Shape:
    if not 0 < sections <= 16:
        raise NotImplementedError
    cuts: Shape = ()
    for i in range(1, sections):
        cuts += (i * (length // sections) + min(i, length % sections),)
    return cuts


@overload(np.split)
def split(ary: Array, indices_or_sections: int | Shape, axis: int = 0) -> Any:
    if not isinstance(indices_or_sections, tuple):
        if ary.shape[axis] % index(indices_or_sections):
            raise ValueError
    return array_split(ary, indices_or_sections, axis)


@overload(np.hsplit)
def hsplit(ary: Array, indices_or_sections: int | Shape) -> Any:
    return split(ary, indices_or_sections, 1 if ary.ndim > 1 else 0)


@overload(np.vsplit)
def vsplit(ary: Array, indices_or_sections: int | Shape) -> Any:
    if ary.ndim < 2:
        raise ValueError
    return split(ary, indices_or_sections, 0)
