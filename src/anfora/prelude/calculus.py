"""Differences, integrals and interpolation."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import (
    Axes,
    along,
    as_inexact,
    as_numeric,
    axes_of,
    axis_of,
    common_dtype,
    is_given,
    known,
    replaced,
)
from .primitives import Array, Operand, contract, quietly, search
from .sorting import is_sorted
from .views import as_line, in_c_order, neighbours, place, sliding_window_view, unless_single


def border(a: Array, axis: int, value: Operand) -> tuple[Array, ...]:
    if not is_given(value):
        return ()
    value = np.asarray(value)
    return (value if value.ndim else np.broadcast_to(value, replaced(a.shape, axis, 1)),)


@overload(np.diff)
def diff(a: Operand, n: int = 1, axis: int = -1, prepend: Operand = ..., append: Operand = ...) -> Any:
    a = np.asarray(a)
    axis = axis_of(axis, a.ndim)
    if not 0 < known(n) <= 16:
        raise NotImplementedError
    if is_given(prepend) or is_given(append):
        a = np.concatenate((*border(a, axis, prepend), a, *border(a, axis, append)), axis)
    for _ in range(known(n)):
        a = (np.not_equal if a.dtype.kind == "b" else np.subtract)(*neighbours(a, axis))
    return a


def slope_along(f: Array, axis: int, step: Any) -> Array:
    if np.ndim(as_numeric(step)) or f.shape[axis] < 2:
        raise NotImplementedError
    inside = (f[along(axis, slice(2, None))] - f[along(axis, slice(-2))]) / (2.0 * step)
    result = np.empty_like(f)
    result[along(axis, slice(1, -1))] = inside
    result[along(axis, 0)] = (f[along(axis, 1)] - f[along(axis, 0)]) / step
    result[along(axis, -1)] = (f[along(axis, -1)] - f[along(axis, -2)]) / step
    return result


@overload(np.gradient)
def gradient(f: Operand, *steps: Any, axis: Axes = None) -> Any:
    if np.asarray(f).dtype.kind == "b":
        raise TypeError
    f = as_inexact(f)
    axes = axes_of(axis, f.ndim)
    slopes: tuple[Array, ...] = ()
    for each, step in zip(axes, steps if len(steps) > 1 else (steps or (1.0,)) * len(axes), strict=True):
        slopes += (slope_along(f, each, step),)
    return unless_single(slopes)


@overload(np.trapezoid)
def trapezoid(y: Operand, x: Operand = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.asarray(y)
    if x is not None:
        x = np.asarray(x)
        dx = place(diff(x), axis_of(axis, y.ndim), y.ndim) if x.ndim == 1 else diff(x, 1, axis)
    later, earlier = neighbours(y, axis_of(axis, y.ndim))
    return (dx * (later + earlier) / 2.0).sum(axis)


@overload(np.polyval)
def polyval(p: Operand, x: Operand) -> Any:
    x = np.asarray(x)
    y = np.zeros_like(x)
    for coefficient in np.asarray(p):
        y = y * x + coefficient
    return y


def intervals_of(x: Array, cuts: Array) -> Array:
    """One walk along both is quicker than a search for each, if the points are in order too."""
    if x.ndim != 1 or not is_sorted(x):
        return search(cuts, as_line(x), True)
    found, j = np.empty(len(x), np.intp), 0
    for k, point in enumerate(x):
        while j < len(cuts) and cuts[j] <= point:
            j += 1
        found[k] = j
    return found


def interpolate(x: Array, xp: Array, fp: Array, left: float, right: float) -> Array:
    j = intervals_of(x, xp[1:-1])
    x0, x1, y0, y1 = xp[j], xp[1:][j], fp[j], fp[1:][j]
    slope = (y1 - y0) / (x1 - x0)
    # An infinity may give a NaN from one side only, or from both although the two are equal.
    y = slope * (x - x0) + y0
    y = np.where(np.isnan(y), slope * (x - x1) + y1, y)
    y = np.where((x == x0) | (np.isnan(y) & (y0 == y1)), y0, y)
    y = np.where(x < xp[0], left, np.where(x > xp[-1], right, np.where(x == xp[-1], fp[-1], y)))
    return np.where(np.isnan(x), x, y)


def as_doubles(a: Operand) -> Array:
    if np.asarray(a).dtype.kind == "c":
        raise NotImplementedError
    return np.asarray(a, np.float64)


@overload(np.interp)
def interp(x: Operand, xp: Operand, fp: Operand, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = as_doubles(x), as_doubles(xp), as_doubles(fp)
    if xp.ndim != 1 or xp.shape != fp.shape or len(xp) < 2:
        raise NotImplementedError
    if x.ndim and not is_sorted(xp):
        raise NotImplementedError
    left, right = float(fp[0] if left is None else left), float(fp[-1] if right is None else right)
    y = quietly(interpolate, in_c_order(x), xp, fp, left, right)
    return y if x.ndim else y[0]


def slide(a: Array, kernel: Array, mode: str) -> Array:
    """The products of a kernel with each window of a longer array."""
    (length,), (width,) = a.shape, kernel.shape
    if mode not in ("valid", "same", "full") or (width > length) | (width < 1):
        raise NotImplementedError
    if mode != "valid":
        # The zeros at the ends must not make NaNs.
        if not np.isfinite(kernel).all():
            raise NotImplementedError
        a = np.pad(a, width - 1 if mode == "full" else (width // 2, (width - 1) // 2))
    return contract((sliding_window_view(a, width), kernel), (1,), common_dtype(a, kernel), None)


@overload(np.correlate)
def correlate(a: Operand, v: Operand, mode: str = "valid") -> Array:
    return slide(np.asarray(a), np.asarray(v).conj(), mode)


@overload(np.convolve)
def convolve(a: Operand, v: Operand, mode: str = "full") -> Array:
    return slide(np.asarray(a), np.asarray(v)[::-1].copy(), mode)
