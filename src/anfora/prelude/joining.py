"""Arrays that are put together from pieces of others."""

from operator import index
from typing import Any

import numpy as np

from .._overload import overload
from .arguments import (
    Axes,
    DType,
    along,
    as_arrays,
    as_numeric,
    as_tuple,
    axis_of,
    common_dtype,
    deliver,
    is_castable,
    is_given,
    replaced,
    with_axis,
)
from .primitives import Array, Operand, Shape, join, order_of, result_for
from .views import as_line, as_matrix, as_volume, each_of, is_fortran, lift

MOST_FUSED_PIECES = 8


def lay(target: Array, pieces: tuple[Array, ...], axis: int) -> Array:
    """Fill a new array with pieces, end to end."""
    if len(pieces) <= MOST_FUSED_PIECES:
        return join(target, pieces, axis)
    start = 0
    for piece in pieces:
        target[along(axis, slice(start, start + piece.shape[axis]))] = piece
        start += piece.shape[axis]
    return target


def joined_shape(pieces: tuple[Array, ...], axis: int) -> Shape:
    length = 0
    for piece in pieces:
        if piece.ndim != pieces[0].ndim or replaced(piece.shape, axis) != replaced(pieces[0].shape, axis):
            raise ValueError
        length += piece.shape[axis]
    return replaced(pieces[0].shape, axis, length)


@overload(np.concatenate)
def concatenate(
    arrays: tuple[Operand, ...], /, axis: int | None = 0, out: Array | None = None, *, dtype: DType = None
) -> Array:
    pieces: tuple[Array, ...] = ()
    for operand in tuple(arrays):
        if not isinstance(operand, (np.ndarray, np.generic, tuple)):
            raise NotImplementedError
        piece, at = with_axis(operand, axis)
        pieces += (piece,)
    natural = common_dtype(*pieces)
    if dtype is not None and (out is not None or not is_castable(natural, dtype)):
        raise NotImplementedError
    result = result_for(joined_shape(pieces, at), natural if dtype is None else dtype, *pieces)
    return deliver(lay(result, pieces, at), out)


def with_new_axis(arrays: tuple[Operand, ...], axis: int) -> tuple[Array, ...]:
    pieces: tuple[Array, ...] = ()
    for a in as_arrays(tuple(arrays)):
        pieces += (np.expand_dims(a, index(axis)),)
    return pieces


@overload(np.stack)
def stack(
    arrays: tuple[Operand, ...], axis: int = 0, out: Array | None = None, *, dtype: DType = None
) -> Array:
    return concatenate(with_new_axis(arrays, axis), axis, out, dtype=dtype)


@overload(np.vstack)
def vstack(tup: tuple[Operand, ...], *, dtype: DType = None) -> Array:
    return concatenate(each_of(as_matrix, tuple(tup)), 0, dtype=dtype)


@overload(np.hstack)
def hstack(tup: tuple[Operand, ...], *, dtype: DType = None) -> Array:
    pieces = each_of(as_line, tuple(tup))
    return concatenate(pieces, 1 if pieces[0].ndim > 1 else 0, dtype=dtype)


@overload(np.dstack)
def dstack(tup: tuple[Operand, ...]) -> Array:
    return concatenate(each_of(as_volume, tuple(tup)), 2)


def as_column(a: Array) -> Array:
    return as_line(a)[:, None] if a.ndim < 2 else a


@overload(np.column_stack)
def column_stack(tup: tuple[Operand, ...]) -> Array:
    return concatenate(each_of(as_column, tuple(tup)), 1)


@overload(np.append)
def append(arr: Operand, values: Operand, axis: int | None = None) -> Array:
    pieces = as_arrays((arr, values))
    # NumPy 2.6 warns where one of Python's numbers decides the dtype.
    if common_dtype(*pieces) != common_dtype(as_numeric(arr), as_numeric(values)):
        raise NotImplementedError
    return concatenate(pieces, axis)


@overload(np.roll)
def roll(a: Operand, shift: int | Shape, axis: Axes = None) -> Array:
    a = np.asarray(a)
    if axis is None:
        return roll_along(a.ravel(), sum(as_tuple(shift)), 0).reshape(a.shape)
    shifts, axes = as_tuple(shift), as_tuple(axis)
    count = max(len(shifts), len(axes))
    for steps, each in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        a = roll_along(a, steps, axis_of(each, a.ndim))
    return a


def roll_along(a: Array, shift: int, axis: int) -> Array:
    cut = -index(shift) % max(a.shape[axis], 1)
    return join(np.empty_like(a), (a[along(axis, slice(cut, None))], a[along(axis, slice(cut))]), axis)


def pairs(given: Any, ndim: int) -> tuple[tuple[Any, Any], ...]:
    """Spread an argument of `pad` over both ends of each axis."""
    rows = given if isinstance(given, tuple) and isinstance(given[0], tuple) else (as_tuple(given),)
    if len(rows) not in (1, ndim):
        raise ValueError
    all_pairs: tuple[tuple[Any, Any], ...] = ()
    for row in rows * (ndim // len(rows)):
        before, after = row * 2 if len(row) == 1 else row
        all_pairs += ((before, after),)
    return all_pairs


def margin(a: Array, axis: int, width: int, mode: str, value: Any, is_after: bool) -> Array:
    """What lies beyond one end of an axis."""
    length, shape = a.shape[axis], replaced(a.shape, axis, width)
    if mode == "constant":
        return np.broadcast_to(np.asarray(np.asarray(value)[()], a.dtype), shape)
    if mode == "edge":
        return np.broadcast_to(a[along(axis, -1 if is_after else 0)][along(axis, None)], shape)
    skipped = int(mode == "reflect")
    if mode not in ("wrap", "reflect", "symmetric") or width + skipped > length:
        raise NotImplementedError
    source = a if mode == "wrap" else a[along(axis, slice(None, None, -1))]
    start = skipped if is_after else length - skipped - width
    return source[along(axis, slice(start, start + width))]


@overload(np.pad)
def pad(array: Operand, pad_width: Any, mode: str = "constant", *, constant_values: Any = ...) -> Array:
    a = np.asarray(array)
    if not a.ndim or (is_given(constant_values) and mode != "constant"):
        raise NotImplementedError
    widths = pairs(pad_width, a.ndim)
    values = pairs(constant_values if is_given(constant_values) else 0, a.ndim)
    if a.ndim == 1:  # a join can be fused, which over several axes costs more than it saves
        before, after, (first, last) = width_of(widths[0][0]), width_of(widths[0][1]), values[0]
        pieces = margin(a, 0, before, mode, first, False), a, margin(a, 0, after, mode, last, True)
        return join(np.empty(before + len(a) + after, a.dtype), pieces, 0)
    if is_fortran(a):
        return padded(a, widths, mode, values, "F")
    return padded(a, widths, mode, values, "C")


def padded(a: Array, widths: Any, mode: str, values: Any, order: Any) -> Array:
    shape: Shape = ()
    middle: tuple[slice, ...] = ()
    for extent, (before, after) in zip(a.shape, widths):
        shape += (width_of(before) + extent + width_of(after),)
        middle += (slice(width_of(before), width_of(before) + extent),)
    result = np.empty(shape, a.dtype, order)
    result[middle] = a
    for axis in range(a.ndim):
        line = result[(slice(None),) * (axis + 1) + middle[axis + 1 :]]
        before, after = width_of(widths[axis][0]), width_of(widths[axis][1])
        known_part, end = line[along(axis, middle[axis])], before + a.shape[axis]
        line[along(axis, slice(before))] = margin(known_part, axis, before, mode, values[axis][0], False)
        line[along(axis, slice(end, None))] = margin(known_part, axis, after, mode, values[axis][1], True)
    return result


def width_of(width: Any) -> int:
    if not isinstance(width, (int, np.signedinteger)) or isinstance(width, bool) or width < 0:
        raise NotImplementedError
    return index(width)


@overload(np.tile)
def tile(A: Operand, reps: int | Shape) -> Array:
    counts = as_tuple(reps)
    a = lift(np.asarray(A), len(counts))
    key: tuple[Any, ...] = ()
    spread: Shape = ()
    shape: Shape = ()
    for count, extent in zip((1,) * (a.ndim - len(counts)) + counts, a.shape):
        key += (None, slice(None))
        spread += (count, extent)
        shape += (index(count) * extent,)
    # Where nothing is repeated, NumPy keeps the order in memory.
    if order_of(a) != "C" and max(counts) == 1:
        raise NotImplementedError
    return np.broadcast_to(a[key], spread).flatten().reshape(shape)


@overload(np.repeat)
@overload(np.ndarray.repeat)
def repeat(a: Operand, repeats: Operand, axis: int | None = None) -> Array:
    a, axis = with_axis(a, axis)
    length = a.shape[axis]
    if np.ndim(as_numeric(repeats)):
        return np.take(a, sources_of(np.asarray(repeats), length), axis)
    spread = np.broadcast_to(np.expand_dims(a, axis + 1), replaced(a.shape, axis, length, repeats))
    return spread.flatten().reshape(replaced(a.shape, axis, length * index(repeats)))


def sources_of(counts: Array, length: int) -> Array:
    """For each element of a repetition, the index of the original."""
    if counts.dtype.kind != "i" or counts.ndim != 1:
        raise NotImplementedError
    counts = np.broadcast_to(counts, length)
    if counts.min(initial=0) < 0:
        raise ValueError
    # The ends that lie at or before each place.
    return np.bincount(counts.cumsum(), minlength=1)[:-1].cumsum()


def spelled_out(item: slice) -> Array:
    if isinstance(item.step, complex):
        return np.linspace(0 if item.start is None else item.start, item.stop, int(abs(item.step)))
    return np.mgrid[item]


@overload(type(np.r_).__getitem__)
def join_items(self: Any, key: Any) -> Array:
    items: tuple[Operand, ...] = ()
    for item in as_tuple(key):
        items += (spelled_out(item) if isinstance(item, slice) else as_numeric(item),)
    dtype = common_dtype(*items)
    pieces: tuple[Array, ...] = ()
    for item in items:
        pieces += (np.asarray(item, dtype),)
    if self is np.r_:
        return concatenate(each_of(as_line, pieces))
    if self is not np.c_:
        raise NotImplementedError
    return concatenate(each_of(as_column, pieces), -1)
