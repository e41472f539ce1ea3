"""Diagonals and triangles."""

from operator import index
from typing import Any

import numpy as np

from .._overload import overload
from .arguments import DType
from .primitives import Array, Operand
from .views import diagonal, diagonal_of


@overload(np.trace)
@overload(np.ndarray.trace)
def trace(
    a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType = None, out: Array | None = None
) -> Any:
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype, out)


@overload(np.diag)
def diag(v: Operand, k: int = 0) -> Array:
    v, k = np.asarray(v), index(k)
    if v.ndim == 2:
        return diagonal(v, k)
    (length,) = v.shape
    result = np.zeros((length + abs(k),) * 2, v.dtype)
    diagonal_of(result, k, 0, 1, True)[...] = v
    return result


@overload(np.fill_diagonal)
def fill_diagonal(a: Array, val: Operand) -> None:
    if a.ndim != 2 or (np.ndim(val) and val.shape != (min(a.shape),)):
        raise NotImplementedError
    diagonal_of(a, 0, 0, 1, True)[...] = np.asarray(val, a.dtype)


def is_lower(rows: int, columns: int, k: int) -> Array:
    return np.arange(columns) <= np.arange(rows)[:, None] + index(k)


@overload(np.tri)
def tri(N: int, M: int | None = None, k: int = 0, dtype: DType = float) -> Array:
    return np.asarray(is_lower(index(N), index(N if M is None else M), k), dtype)


@overload(np.tril)
def tril(m: Operand, k: int = 0) -> Array:
    m = np.asarray(m)
    return np.where(is_lower(m.shape[-min(m.ndim, 2)], m.shape[-1], k), m, m.dtype.type(0))


@overload(np.triu)
def triu(m: Operand, k: int = 0) -> Array:
    m = np.asarray(m)
    return np.where(is_lower(m.shape[-min(m.ndim, 2)], m.shape[-1], index(k) - 1), m.dtype.type(0), m)
