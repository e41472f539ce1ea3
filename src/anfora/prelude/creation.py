"""New arrays and conversions, with the arguments that the compiler's own rules do not take."""

from operator import index
from typing import Any

import numpy as np

from .._overload import overload
from .arguments import DType, as_tuple, common_dtype, known
from .joining import joined_shape, lay
from .primitives import Array, Operand, Shape, is_contiguous, order_of, quietly
from .views import as_line, lift


def stacked(items: tuple[Operand, ...], dtype: DType) -> Array:
    rows: tuple[Array, ...] = ()
    for item in items:
        rows += (np.asarray(item, dtype)[None],)
    return lay(np.empty(joined_shape(rows, 0), common_dtype(*rows)), rows, 0)


def made_contiguous(a: Array) -> Array:
    if order_of(a) != "F":
        return a if is_contiguous(a) else a.copy()
    # This is rare, and a branch for it would leave the order of the result unknown.
    if is_contiguous(a):
        raise NotImplementedError
    return a.copy()


@overload(np.array)
def array(
    object: Operand, dtype: DType = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0
) -> Array:
    if copy is not True:
        raise NotImplementedError
    if isinstance(object, tuple):
        a = stacked(object, dtype)
    elif order == "K" and not known(ndmin):
        raise NotImplementedError
    else:
        a = np.array(object, dtype)
    return lift(a if order == "K" else a.copy(order), known(ndmin))


@overload(np.asarray)
@overload(np.asanyarray)
def asarray(a: Operand, dtype: DType = None) -> Array:
    return np.array(a, dtype) if isinstance(a, tuple) else np.asarray(a, dtype)


@overload(np.ascontiguousarray)
def ascontiguousarray(a: Operand, dtype: DType = None) -> Array:
    return made_contiguous(as_line(np.asarray(a, dtype)))


@overload(np.asfortranarray)
def asfortranarray(a: Operand, dtype: DType = None) -> Array:
    a = as_line(np.asarray(a, dtype))
    return a if is_contiguous(a.T) else a.copy("F")


@overload(np.astype)
def astype(x: Array, dtype: DType, /, *, copy: bool = True) -> Array:
    return x.astype(dtype, copy=copy)


@overload(np.ndarray)
def ndarray(shape: Shape, dtype: DType = None, *, order: Any = None) -> Array:
    return np.empty(shape, dtype, order)


def model_for(a: Operand, shape: Shape | None) -> Array:
    """What the `_like` functions take after, if it is no array or is to have another shape."""
    if shape is None and isinstance(a, np.ndarray):
        raise NotImplementedError
    a = np.asarray(a)
    if shape is not None and order_of(a) != "C":
        raise NotImplementedError
    return a if shape is None else np.empty(shape, a.dtype)


@overload(np.empty_like)
def empty_like(a: Operand, /, dtype: DType = None, *, shape: Shape | None = None) -> Array:
    return np.empty_like(model_for(a, shape), dtype)


@overload(np.zeros_like)
def zeros_like(a: Operand, dtype: DType = None, *, shape: Shape | None = None) -> Array:
    return np.zeros_like(model_for(a, shape), dtype)


@overload(np.ones_like)
def ones_like(a: Operand, dtype: DType = None, *, shape: Shape | None = None) -> Array:
    return np.ones_like(model_for(a, shape), dtype)


@overload(np.full_like)
def full_like(a: Operand, fill_value: Operand, dtype: DType = None, *, shape: Shape | None = None) -> Array:
    return np.full_like(model_for(a, shape), fill_value, dtype)


@overload(np.ravel)
@overload(np.ndarray.ravel)
def ravel(a: Operand, order: str = "C") -> Array:
    return in_order(np.asarray(a), order).ravel()


@overload(np.ndarray.flatten)
def flatten(a: Array, /, order: str) -> Array:
    return in_order(a, order).flatten()


@overload(np.ndarray.reshape)
def reshape_array(a: Array, /, *shape: Any, order: str) -> Array:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


@overload(np.reshape)
def reshape(a: Operand, shape: Any, /, order: str = "C") -> Array:
    shape = as_tuple(shape)
    return in_order(in_order(np.asarray(a), order).reshape(shape[::-1] if order == "F" else shape), order)


def in_order(a: Array, order: str) -> Array:
    """A view whose elements in C order are the array's in the given one."""
    if order not in ("C", "F"):
        raise NotImplementedError
    return a.T if order == "F" else a


@overload(np.linspace)
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType = None,
) -> Any:
    natural, gaps = common_dtype(start, stop, 0.0), num - bool(endpoint)
    if (
        np.ndim(start)
        or np.ndim(stop)
        or natural.kind == "c"
        or (natural == np.float64 and dtype is None and not known(retstep))
    ):
        raise NotImplementedError
    if natural == np.float64 and not known(retstep):
        points = np.linspace(start, stop, num, endpoint)
    else:
        step = quietly(step_between, natural.type(start), natural.type(stop), gaps)
        k = np.arange(index(num))
        points = np.where(k == gaps, natural.type(stop), k.astype(natural) * step + natural.type(start))
    if dtype is not None:
        points = np.asarray(np.floor(points) if np.dtype(dtype).kind in ("i", "u") else points, dtype)
    return (points, step) if known(retstep) else points


def step_between(start: Any, stop: Any, gaps: int) -> Any:
    step = (stop - start) / gaps
    if (gaps < 1) | (step == 0) | ~np.isfinite(step):
        raise NotImplementedError
    return step


@overload(np.logspace)
def logspace(start: float, stop: float, num: int = 50, endpoint: bool = True, base: float = 10.0) -> Array:
    return np.power(float(base), np.linspace(start, stop, num, endpoint))
