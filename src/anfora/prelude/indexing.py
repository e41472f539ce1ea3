"""Functions that take indices, or give them."""

from operator import index
from typing import Any

import numpy as np

from .._overload import overload
from .arguments import along, as_arrays, as_tuple, axis_of, deliver, flat, replaced, size_of, with_axis
from .grids import crossed
from .primitives import Array, Operand, Shape
from .views import in_c_order, place


def as_indices(indices: Operand) -> Array:
    indices = np.asarray(indices)
    if indices.dtype.kind not in ("i", "u") or indices.dtype == np.uint64:
        raise NotImplementedError
    return in_c_order(np.asarray(indices, np.intp))


@overload(np.take)
@overload(np.ndarray.take)
def take(
    a: Operand, indices: Operand, axis: int | None = None, out: Array | None = None, mode: str = "raise"
) -> Any:
    a, axis = with_axis(a, axis)
    key, length = as_indices(indices), a.shape[axis]
    if mode not in ("raise", "wrap", "clip") or not length:
        raise NotImplementedError
    if mode != "raise":
        key = key % length if mode == "wrap" else key.clip(0, length - 1)
    taken = (in_c_order(a) if a.ndim > 2 else a)[along(axis, key if key.ndim else index(key))]
    is_ready = not taken.ndim or (key.ndim and not axis)
    return deliver(taken if is_ready else taken.copy(), out)


def key_along(a: Array, indices: Operand, axis: int) -> tuple[Array, ...]:
    key: tuple[Array, ...] = ()
    if indices.ndim != a.ndim or indices.dtype.kind == "b":
        raise ValueError
    for each in range(a.ndim):
        key += (place(np.arange(a.shape[each]), each, a.ndim),)
    return replaced(key, axis_of(axis, a.ndim), indices)


@overload(np.take_along_axis)
def take_along_axis(arr: Array, indices: Array, axis: int) -> Array:
    return arr[key_along(arr, indices, axis)]


@overload(np.put_along_axis)
def put_along_axis(arr: Array, indices: Array, values: Operand, axis: int) -> None:
    arr[key_along(arr, indices, axis)] = values


@overload(np.compress)
def compress(condition: Operand, a: Operand, axis: int | None = None) -> Array:
    (indices,) = np.nonzero(condition)
    return take(a, indices, axis)


@overload(np.where)
def where(condition: Operand, /) -> tuple[Array, ...]:
    return np.nonzero(condition)


@overload(np.flatnonzero)
def flatnonzero(a: Operand) -> Array:
    return flat(a).nonzero()[0]


@overload(np.argwhere)
def argwhere(a: Operand) -> Array:
    return np.array(np.nonzero(a)).T


@overload(np.ix_)
def ix_(*sequences: Operand) -> tuple[Array, ...]:
    lines: tuple[Array, ...] = ()
    for line in as_arrays(sequences):
        if line.ndim != 1 or line.dtype.kind not in ("b", "i", "u"):
            raise NotImplementedError
        lines += (line.nonzero()[0] if line.dtype.kind == "b" else line,)
    return crossed(lines)


@overload(np.unravel_index)
def unravel_index(indices: int, shape: Shape) -> tuple[Any, ...]:
    """For one index. NumPy gives those of many as views of one array."""
    rest, extents = index(indices), as_tuple(shape)
    if (rest < 0) | (rest >= size_of(extents)) | (min(extents) < 0):
        raise ValueError
    places: tuple[Any, ...] = ()
    for extent in extents[::-1]:
        rest, place = divmod(rest, index(extent))
        places = (np.intp(place), *places)
    return places


def coordinates(mask: Array) -> tuple[Array, Array]:
    rows, columns = crossed((np.arange(mask.shape[0]), np.arange(mask.shape[1])))
    return np.broadcast_to(rows, mask.shape)[mask], np.broadcast_to(columns, mask.shape)[mask]


@overload(np.tril_indices)
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, Array]:
    return coordinates(np.tri(n, m, k, bool))


@overload(np.triu_indices)
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, Array]:
    return coordinates(~np.tri(n, m, k - 1, bool))
