"""Functions of each element that are no ufuncs."""

import math
from typing import Any

import numpy as np

from .._overload import overload
from .arguments import (
    DType,
    as_numeric,
    as_strong,
    common_dtype,
    deliver,
    is_castable,
    is_inexact,
    known,
    scalar_if_0d,
)
from .primitives import Array, Operand, evaluate
from .views import in_c_order, is_fortran

ROUND_COPIES = (integers := np.arange(1)).round() is not integers  # since NumPy 2.4


def are_bounds_first(dtype: DType) -> bool:
    """Which zero is kept where two meet depends on NumPy's version."""
    zeros = -np.zeros(2, dtype if dtype.kind == "f" else float)
    return bool(zeros.clip(0, 1).tobytes() == np.maximum(0, zeros).tobytes())


@overload(np.ndarray.clip)
def clip_array(a: Array, /, min: Operand = None, max: Operand = None, out: Array | None = None) -> Any:
    low, high = as_numeric(min), as_numeric(max)
    if low is None:
        return np.minimum(a, high, out=out)
    if high is None:
        return np.maximum(a, low, out=out)
    dtype = common_dtype(a, low, high)
    if dtype.kind == "c":
        raise NotImplementedError
    if np.ndim(low) or np.ndim(high) or not evaluate(are_bounds_first, dtype):
        return np.minimum(np.maximum(a, low, dtype=dtype), high, out=out, dtype=dtype)
    return np.minimum(high, np.maximum(low, a, dtype=dtype), out=out, dtype=dtype)


@overload(np.clip)
def clip(a: Operand, a_min: Operand, a_max: Operand, out: Array | None = None) -> Any:
    return clip_array(as_strong(a), a_min, a_max, out)


def plan_scale(decimals: int) -> float:
    if not isinstance(decimals, int) or abs(decimals) > 22:
        raise NotImplementedError
    return 10.0 ** abs(decimals)


@overload(np.round)
@overload(np.around)
@overload(np.ndarray.round)
def around(a: Operand, decimals: int = 0, out: Array | None = None) -> Any:
    a, decimals = np.asarray(a), known(decimals)
    scale = evaluate(plan_scale, decimals)
    if a.dtype.kind in ("i", "u") and decimals >= 0:
        return deliver(scalar_if_0d(a.copy("K") if ROUND_COPIES else a), out)
    if a.dtype.kind != "f":
        raise NotImplementedError
    if not decimals:
        return np.rint(a, out)
    result = np.multiply(np.rint(a / scale), scale) if decimals < 0 else np.divide(np.rint(a * scale), scale)
    return deliver(result if not a.ndim or is_fortran(a) else in_c_order(result), out)


@overload(np.isclose)
def isclose(a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    x, y = as_numeric(a), as_numeric(b)
    if not (math.isfinite(rtol) & math.isfinite(atol)):
        raise ValueError
    # No infinity is subtracted from another, which NumPy does but does not report.
    if isinstance(y, (np.ndarray, np.generic)):
        y = np.asarray(y, common_dtype(y, 1.0))
        finite = np.where(np.isfinite(y), y, 0)
    elif np.isfinite(y):
        y = finite = y * 1.0
    else:
        raise NotImplementedError
    result = np.less_equal(abs(x - finite), atol + rtol * abs(finite)) & np.isfinite(y) | (x == y)
    return result | (np.isnan(x) & np.isnan(y)) if known(equal_nan) else result


@overload(np.allclose)
def allclose(a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@overload(np.array_equal)
def array_equal(a1: Operand, a2: Operand) -> bool:
    a1, a2 = np.asarray(a1), np.asarray(a2)
    return a1.shape == a2.shape and bool(np.all(a1 == a2))


@overload(np.nan_to_num)
def nan_to_num(x: Operand, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = np.array(x)
    if x.dtype.kind == "c":
        raise NotImplementedError
    if is_inexact(x):
        number, largest = x.dtype.type, np.finfo(x.dtype).max
        ends = np.where(
            x > 0,
            largest if posinf is None else number(posinf),
            -largest if neginf is None else number(neginf),
        )
        x = np.where(np.isnan(x), number(nan), np.where(np.isinf(x), ends, x))
    return scalar_if_0d(x)


@overload(np.select)
def select(condlist: tuple[Operand, ...], choicelist: tuple[Operand, ...], default: Operand = 0) -> Array:
    dtype = common_dtype(*choicelist, default)
    result = np.asarray(default, dtype)
    if not condlist:
        raise ValueError
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        if np.asarray(condition).dtype.kind != "b" or not is_castable(np.asarray(choice).dtype, dtype):
            raise NotImplementedError
        result = np.where(condition, np.asarray(choice, dtype), result)
    return in_c_order(result)


@overload(np.angle)
def angle(z: Operand, deg: bool = False) -> Any:
    z = np.asarray(z)
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / np.pi) if known(deg) else radians


@overload(np.sinc)
def sinc(x: Operand) -> Any:
    y = np.pi * np.asarray(x)
    if y.dtype == np.float16:
        raise NotImplementedError
    y = np.where(y == 0, 1e-20, y)
    return np.sin(y) / y


@overload(np.copyto)
def copyto(dst: Array, src: Operand, *, where: Operand = True) -> None:
    if common_dtype(dst, as_numeric(src)) != dst.dtype or np.asarray(where).dtype.kind != "b":
        raise NotImplementedError
    src = np.asarray(src, dst.dtype)
    dst[...] = (
        src
        if where is True
        else np.where(np.broadcast_to(where, dst.shape), np.broadcast_to(src, dst.shape), dst)
    )
