"""Reductions that skip NaNs."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import Axes, DType, is_inexact, scalar_if_0d
from .primitives import Array, Operand, gives_warnings, quietly
from .statistics import divided


def filled(a: Operand, value: float) -> Array:
    a = np.asarray(a)
    return np.where(np.isnan(a), value, a) if is_inexact(a) else a


def count_numbers(a: Operand, axis: Axes, keepdims: bool, more_than: float = 0) -> Any:
    """NumPy has to warn of a slice with too few."""
    count = np.sum(~np.isnan(a), axis, keepdims=keepdims)
    if gives_warnings() and np.any(count <= more_than):
        raise ValueError
    return count


def insist_on_numbers(a: Operand, axis: int | None) -> None:
    if np.any(np.all(np.isnan(a), axis)):
        raise ValueError("All-NaN slice encountered")


@overload(np.nansum)
def nansum(a: Operand, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Any:
    return filled(a, 0).sum(axis, dtype, keepdims=keepdims)


@overload(np.nanprod)
def nanprod(a: Operand, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> Any:
    return filled(a, 1).prod(axis, dtype, keepdims=keepdims)


@overload(np.nancumsum)
def nancumsum(a: Operand, axis: int | None = None, dtype: DType = None) -> Array:
    return filled(a, 0).cumsum(axis, dtype)


@overload(np.nancumprod)
def nancumprod(a: Operand, axis: int | None = None, dtype: DType = None) -> Array:
    return filled(a, 1).cumprod(axis, dtype)


def extreme(function: Any, worst: float, a: Operand, axis: Any, keepdims: bool) -> Any:
    a = np.asarray(a)
    best = function(filled(a, worst), axis, keepdims=keepdims)
    if a.dtype.kind == "f" and not gives_warnings():
        return scalar_if_0d(np.where(np.all(np.isnan(a), axis, keepdims=keepdims), np.nan, best))
    # This may stand for a slice of NaNs alone.
    if a.dtype.kind == "c" or (is_inexact(a) and np.any(best == worst)):
        raise NotImplementedError
    return best


@overload(np.nanmax)
def nanmax(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return extreme(np.max, -np.inf, a, axis, keepdims)


@overload(np.nanmin)
def nanmin(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return extreme(np.min, np.inf, a, axis, keepdims)


@overload(np.nanargmax)
def nanargmax(a: Operand, axis: int | None = None, *, keepdims: bool = False) -> Any:
    insist_on_numbers(a, axis)
    return np.argmax(filled(a, -np.inf), axis, keepdims=keepdims)


@overload(np.nanargmin)
def nanargmin(a: Operand, axis: int | None = None, *, keepdims: bool = False) -> Any:
    insist_on_numbers(a, axis)
    return np.argmin(filled(a, np.inf), axis, keepdims=keepdims)


@overload(np.nanmean)
def nanmean(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Any:
    if not is_inexact(np.asarray(a)):
        return np.mean(a, axis, keepdims=keepdims)
    return quietly(divided, nansum(a, axis, keepdims=keepdims), count_numbers(a, axis, keepdims))


@overload(np.nanvar)
def nanvar(a: Operand, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    a = np.asarray(a)
    if not is_inexact(a):
        return np.var(a, axis, ddof=ddof, keepdims=keepdims)
    deviations = np.where(np.isnan(a), 0, filled(a, 0) - nanmean(a, axis, keepdims=axis is not None))
    total = (deviations * deviations.conj()).real.sum(axis, keepdims=keepdims)
    freedom = count_numbers(a, axis, keepdims, ddof) - ddof
    return quietly(divided, total, freedom if gives_warnings() else np.where(freedom > 0, freedom, np.nan))


@overload(np.nanstd)
def nanstd(a: Operand, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))
