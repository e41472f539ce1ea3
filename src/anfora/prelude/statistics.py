"""Means, spreads and middles."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import (
    Axes,
    DType,
    along,
    as_tuple,
    axes_of,
    common_dtype,
    deliver,
    is_inexact,
    picked,
    scalar_if_0d,
    size_of,
    with_axis,
)
from .primitives import Array, Operand, gives_warnings
from .views import place


def count_along(a: Array, axis: Axes) -> int:
    return size_of(picked(a.shape, axes_of(axis, a.ndim)))


def squared_size(x: Array) -> Array:
    return np.square(x.real) + np.square(x.imag) if x.dtype.kind == "c" else np.square(x)


def divided(total: Any, count: Any) -> Any:
    """Divide in the precision of both, and keep the dtype of the first."""
    return (total / count).astype(total.dtype)


@overload(np.mean)
@overload(np.ndarray.mean)
def mean(a: Operand, axis: Axes = None, *, keepdims: bool = False, where: Operand = True) -> Any:
    a = np.asarray(a)
    if a.dtype == np.float16:
        return mean(a.astype(np.float32), axis, keepdims=keepdims, where=where).astype(a.dtype)
    if where is True:
        return a.mean(axis, keepdims=keepdims)
    count = np.broadcast_to(where, a.shape).sum(axis, keepdims=keepdims)
    if gives_warnings() and np.any(count == 0):
        raise ValueError
    return divided(a.sum(axis, None if is_inexact(a) else np.float64, None, keepdims, where=where), count)


@overload(np.average)
def average(a: Operand, axis: Axes = None, weights: Operand = None, *, keepdims: bool = False) -> Any:
    a = np.asarray(a)
    if not a.size:
        raise NotImplementedError
    if weights is None:
        return a.mean(axis, keepdims=keepdims)
    weights = np.asarray(weights)
    if weights.ndim == 1 < a.ndim:
        (each,) = axes_of(as_tuple(axis), a.ndim)
        if len(weights) != a.shape[each]:
            raise ValueError
        weights = place(weights, each, a.ndim)
    elif weights.shape != a.shape:
        raise NotImplementedError
    dtype = common_dtype(a, weights) if is_inexact(a) else common_dtype(a, weights, np.float64(0))
    scale = weights.sum(axis, dtype, keepdims=keepdims)
    if np.any(scale == 0):
        raise ZeroDivisionError
    return np.sum(np.multiply(a, weights, dtype=dtype), axis, keepdims=keepdims) / scale


@overload(np.var)
@overload(np.ndarray.var)
def var(
    a: Operand,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Any:
    a = np.asarray(a)
    count = np.intp(count_along(a, axis))
    if dtype is not None and np.dtype(dtype).kind not in ("f", "c"):
        raise NotImplementedError
    if gives_warnings() and count <= max(ddof, 0):
        raise ValueError
    freedom = count - ddof if gives_warnings() else np.maximum(count - ddof, 0)
    dtype = np.float64 if dtype is None and not is_inexact(a) else dtype
    deviations = a - divided(a.sum(axis, dtype, keepdims=axis is not None), count)
    return deliver(divided(np.sum(squared_size(deviations), axis, dtype, keepdims=keepdims), freedom), out)


@overload(np.std)
@overload(np.ndarray.std)
def std(
    a: Operand,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Any:
    return deliver(np.sqrt(var(a, axis, dtype, None, ddof, keepdims)), out)


@overload(np.median)
def median(a: Operand, axis: int | None = None) -> Any:
    a, axis = with_axis(a, axis)
    if a.dtype.kind == "c":
        raise NotImplementedError
    ordered, count = np.sort(a, axis), a.shape[axis]
    middle = ordered[along(axis, slice((count - 1) // 2, count // 2 + 1))].mean(axis)
    if not gives_warnings() and not count:
        return middle
    last = ordered[along(axis, -1)]
    return scalar_if_0d(np.where(np.isnan(last), last, middle)) if is_inexact(a) else middle
