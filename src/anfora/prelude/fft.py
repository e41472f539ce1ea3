"""`numpy.fft` in double precision, by NumPy's own loops."""

from operator import index
from typing import Any

import numpy as np
from numpy.fft import _pocketfft_umath as pocketfft  # type: ignore[attr-defined]

from .._overload import overload
from .arguments import Axes, DType, as_inexact, axes_of, axis_of, replaced
from .primitives import Array, Operand, Shape, inner_loop, order_of
from .views import lift


def transform(routine: Any, a: Array, axis: int, length: int, dtype: DType, factor: float) -> Array:
    """The routine pads or cuts its input, to give a result of this length."""
    if length < 1 or not a.size:
        raise ValueError
    result = like(a, axis, length, dtype)
    factors = lift(np.asarray(factor), a.ndim - 1)
    inner_loop(routine, (a.swapaxes(axis, -1), factors, result.swapaxes(axis, -1)), routine.__name__)
    return result


def like(a: Array, axis: int, length: int, dtype: DType) -> Array:
    if order_of(a) == "C":
        return np.empty(replaced(a.shape, axis, length), dtype)
    if length != a.shape[axis]:
        raise NotImplementedError
    return np.empty_like(a, dtype)


def read(a: Operand, dtype: DType, axis: int) -> tuple[Array, int]:
    a = as_inexact(a)
    if a.real.dtype != np.float64:
        raise NotImplementedError
    return np.asarray(a, dtype), axis_of(axis, a.ndim)


@overload(np.fft.fft)
def fft(a: Operand, n: int | None = None, axis: int = -1) -> Array:
    a, axis = read(a, complex, axis)
    return transform(pocketfft.fft, a, axis, a.shape[axis] if n is None else index(n), complex, 1.0)


@overload(np.fft.ifft)
def ifft(a: Operand, n: int | None = None, axis: int = -1) -> Array:
    a, axis = read(a, complex, axis)
    n = a.shape[axis] if n is None else index(n)
    return transform(pocketfft.ifft, a, axis, n, complex, 1 / n)


@overload(np.fft.rfft)
def rfft(a: Operand, n: int | None = None, axis: int = -1) -> Array:
    a, axis = read(a, float, axis)
    n = a.shape[axis] if n is None else index(n)
    if n < 1:
        raise ValueError
    if n % 2:
        return transform(pocketfft.rfft_n_odd, a, axis, n // 2 + 1, complex, 1.0)
    return transform(pocketfft.rfft_n_even, a, axis, n // 2 + 1, complex, 1.0)


@overload(np.fft.irfft)
def irfft(a: Operand, n: int | None = None, axis: int = -1) -> Array:
    a, axis = read(a, complex, axis)
    n = 2 * (a.shape[axis] - 1) if n is None else index(n)
    return transform(pocketfft.irfft, a, axis, n, float, 1 / n)


def along_each(function: Any, a: Operand, axes: Shape | None) -> Array:
    for axis in axes_of(axes if axes is None else tuple(axes), np.asarray(a).ndim)[::-1]:
        a = function(a, None, axis)
    return np.asarray(a)


@overload(np.fft.fftn)
def fftn(a: Operand, *, axes: Shape | None = None) -> Array:
    return along_each(fft, a, axes)


@overload(np.fft.ifftn)
def ifftn(a: Operand, *, axes: Shape | None = None) -> Array:
    return along_each(ifft, a, axes)


@overload(np.fft.fft2)
def fft2(a: Operand, *, axes: Shape | None = (-2, -1)) -> Array:
    return along_each(fft, a, axes)


@overload(np.fft.ifft2)
def ifft2(a: Operand, *, axes: Shape | None = (-2, -1)) -> Array:
    return along_each(ifft, a, axes)


@overload(np.fft.fftfreq)
def fftfreq(n: int, d: float = 1.0) -> Array:
    if index(n) < 1:
        raise ValueError
    k = np.arange(index(n))
    return np.where(k < (n + 1) // 2, k, k - n) * (1.0 / (n * d))


@overload(np.fft.rfftfreq)
def rfftfreq(n: int, d: float = 1.0) -> Array:
    return np.arange(index(n) // 2 + 1) * (1.0 / (n * d))


def shifted(x: Operand, axes: Axes, sign: int) -> Array:
    x = np.asarray(x)
    for axis in axes_of(axes, x.ndim):
        x = np.roll(x, sign * (x.shape[axis] // 2), axis)
    return x


@overload(np.fft.fftshift)
def fftshift(x: Operand, axes: Axes = None) -> Array:
    return shifted(x, axes, 1)


@overload(np.fft.ifftshift)
def ifftshift(x: Operand, axes: Axes = None) -> Array:
    return shifted(x, axes, -1)
