"""Reductions and running totals that are made of the compiler's own."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import Axes, DType, deliver, is_inexact, known, with_axis
from .primitives import Array, Operand
from .views import as_line, in_c_order, place

COUNT = type(np.count_nonzero(0))  # int before NumPy 2.3
NOWHERE = 2**63 - 1


@overload(np.sum)
@overload(np.ndarray.sum)
def total(a: Operand, axis: Axes = None, *arguments: Any, **options: Any) -> Any:
    return np.add.reduce(a, axis, *arguments, **options)


@overload(np.prod)
@overload(np.ndarray.prod)
def product(a: Operand, axis: Axes = None, *arguments: Any, **options: Any) -> Any:
    return np.multiply.reduce(a, axis, *arguments, **options)


@overload(np.max)
@overload(np.amax)
@overload(np.ndarray.max)
def greatest(a: Operand, axis: Axes = None, out: Array | None = None, **options: Any) -> Any:
    return np.maximum.reduce(a, axis, None, out, **options)


@overload(np.min)
@overload(np.amin)
@overload(np.ndarray.min)
def least(a: Operand, axis: Axes = None, out: Array | None = None, **options: Any) -> Any:
    return np.minimum.reduce(a, axis, None, out, **options)


@overload(np.any)
@overload(np.ndarray.any)
def some(a: Operand, axis: Axes = None, out: Array | None = None, **options: Any) -> Any:
    return np.logical_or.reduce(a, axis, bool, out, **options)


@overload(np.all)
@overload(np.ndarray.all)
def every(a: Operand, axis: Axes = None, out: Array | None = None, **options: Any) -> Any:
    return np.logical_and.reduce(a, axis, bool, out, **options)


@overload(np.ptp)
def ptp(a: Operand, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Any:
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims), out)


def place_of(extreme: Any, a: Operand, axis: int | None, keepdims: bool) -> Any:
    """Where the first NaN is, or else the first of the extremes."""
    a = np.asarray(a)
    x, at = with_axis(a, axis)
    if x.dtype == np.bool:
        is_best = x if extreme is np.max else ~x
    else:
        is_best = x == extreme(x, at, keepdims=x.ndim > 1)
    if is_inexact(x):
        is_best = is_best | np.isnan(x)
    places = np.where(is_best, place(np.arange(x.shape[at]), at, x.ndim), NOWHERE)
    first = places.min(at, keepdims=keepdims)
    if x.dtype == np.bool:
        first = first * (first != NOWHERE)
    if axis is None and known(keepdims):
        return first.reshape((1,) * a.ndim)[()]
    return in_c_order(first) if first.ndim else first


@overload(np.argmax)
@overload(np.ndarray.argmax)
def argmax(a: Operand, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False) -> Any:
    return deliver(place_of(np.max, a, axis, keepdims), out)


@overload(np.argmin)
@overload(np.ndarray.argmin)
def argmin(a: Operand, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False) -> Any:
    return deliver(place_of(np.min, a, axis, keepdims), out)


@overload(np.count_nonzero)
def count_nonzero(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Any:
    count = np.asarray(a, np.bool).sum(axis, keepdims=keepdims)
    return COUNT(count) if axis is None and not known(keepdims) else count


@overload(np.cumsum)
@overload(np.ndarray.cumsum)
def cumsum(a: Operand, axis: int | None = None, dtype: DType = None, out: Array | None = None) -> Array:
    a, axis = with_axis(as_line(np.asarray(a)), axis)
    return np.add.accumulate(a, axis, dtype, out)


@overload(np.cumprod)
@overload(np.ndarray.cumprod)
def cumprod(a: Operand, axis: int | None = None, dtype: DType = None, out: Array | None = None) -> Array:
    a, axis = with_axis(as_line(np.asarray(a)), axis)
    return np.multiply.accumulate(a, axis, dtype, out)
