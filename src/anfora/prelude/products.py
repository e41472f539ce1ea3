"""Matrix products and their relatives. Thin and small ones are generated, and the others go to BLAS."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import (
    DType,
    as_tuple,
    axes_of,
    axis_of,
    common_dtype,
    deliver,
    flat,
    is_inexact,
    known,
    picked,
    size_of,
)
from .loops import run_stacked
from .primitives import (
    Array,
    Operand,
    Shape,
    common_shape,
    contract,
    evaluate,
    guess,
    is_contiguous,
    is_known,
    order_of,
)
from .views import has_dense_rows, lift, other_axes

LONGEST_GENERATED = 8
DOT = "dot" if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else None  # older ones report no errors


def is_short(extent: int) -> bool:
    return is_known(extent) and extent <= LONGEST_GENERATED


def for_blas(a: Array, dtype: DType) -> Array:
    a = np.asarray(a, dtype)
    if has_dense_rows(a) or has_dense_rows(a.mT):
        return a
    return a if (a.strides[-1] == a.itemsize) | (a.strides[-2] == a.itemsize) else a.copy()


def product(a: Array, b: Array, name: str | None) -> Any:
    """`a @ b`, whose floating-point errors have a name."""
    dtype = common_dtype(a, b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError
    if b.ndim == 1:
        return contract((a, b), (-1,), dtype, name)
    if a.ndim == 1:
        return contract((a[:, None], b), (-2,), dtype, name)
    rows, depth, columns = a.shape[-2], a.shape[-1], b.shape[-1]
    if a.ndim > 2 and b.ndim == 2 and order_of(a) == "C" and guess(is_contiguous(a)):
        stack = a.shape[:-1]
        return product(a.reshape(size_of(stack), depth), b, name).reshape((*stack, columns))
    is_shallow = is_short(depth) or is_short(b.shape[-2])
    if not (is_inexact(a) or is_inexact(b)) or (is_shallow and (is_short(rows) or is_short(columns))):
        return contract((a[..., None], b[..., None, :, :]), (-2,), dtype, name)
    inputs = (for_blas(a, dtype), 2), (for_blas(b, dtype), 2)
    return run_stacked(np.matmul, inputs, (((rows, columns), dtype),), name)[0]


@overload(np.matmul)
def matmul(a: Operand, b: Operand, /, out: Array | None = None) -> Any:
    return deliver(product(np.asarray(a), np.asarray(b), "matmul"), out)


def grouped(a: Array, groups: tuple[Shape, ...]) -> Array:
    """Make one axis of each group of axes."""
    axes: Shape = ()
    shape: Shape = ()
    for group in groups:
        axes += group
        shape += (size_of(picked(a.shape, group)),)
    return a.transpose(axes).reshape(shape)


def as_matrix(a: Array, rows: Shape, columns: Shape) -> Array:
    """BLAS takes a transposed matrix as it is, so one whose columns come first needs no copy."""
    if order_of(a) == "C" and columns + rows == tuple(range(a.ndim)):
        return grouped(a, (columns, rows)).T
    return grouped(a, (rows, columns))


def paired(a: Array, b: Array, ours: Shape, theirs: Shape) -> Any:
    """Multiply, and add along pairs of axes. The other axes of `a` come before those of `b`."""
    if picked(a.shape, ours) != picked(b.shape, theirs):
        raise ValueError
    left, right = evaluate(other_axes, ours, a.ndim), evaluate(other_axes, theirs, b.ndim)
    if left and right and ours:
        result = product(as_matrix(a, left, ours), as_matrix(b, theirs, right), DOT)
        return result.reshape(picked(a.shape, left) + picked(b.shape, right))
    spread = a.transpose(left + ours)[(slice(None),) * len(left) + (None,) * len(right) + (...,)]
    summed = tuple(range(-len(ours), 0))
    return contract((spread, b.transpose(right + theirs)), summed, common_dtype(a, b), DOT)


@overload(np.dot)
@overload(np.ndarray.dot)
def dot(a: Operand, b: Operand, out: Array | None = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    # NumPy 2.6 deprecates a stack of matrices on the right.
    if (
        not a.ndim
        or not b.ndim
        or (a.ndim > 1 and b.ndim > 2)
        or (out is not None and not is_contiguous(out))
    ):
        raise NotImplementedError
    if a.ndim <= 2 and b.ndim <= 2:
        return deliver(product(a, b, DOT), out)
    return deliver(paired(a, b, (a.ndim - 1,), (max(b.ndim - 2, 0),)), out)


@overload(np.inner)
def inner(a: Operand, b: Operand, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    return paired(a, b, (axis_of(-1, a.ndim),), (axis_of(-1, b.ndim),))


@overload(np.vdot)
def vdot(a: Operand, b: Operand, /) -> Any:
    return product(flat(a).conj(), flat(b), None)


@overload(np.vecdot)
def vecdot(a: Operand, b: Operand, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError
    if max(a.ndim, b.ndim) > 2 and (order_of(a) != "C" or order_of(b) != "C"):
        raise NotImplementedError
    return contract((a.conj(), b), (-1,), common_dtype(a, b), "vecdot")


@overload(np.tensordot)
def tensordot(a: Operand, b: Operand, axes: Any = 2) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if not isinstance(axes, tuple):
        axes = tuple(range(-known(axes), 0)), tuple(range(known(axes)))
    ours, theirs = axes
    return np.asarray(paired(a, b, axes_of(as_tuple(ours), a.ndim), axes_of(as_tuple(theirs), b.ndim)))


@overload(np.outer)
def outer(a: Operand, b: Operand, out: Array | None = None) -> Array:
    return np.multiply(flat(a)[:, None], flat(b), out)


@overload(np.kron)
def kron(a: Operand, b: Operand) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if not a.ndim or not b.ndim:
        return a * b
    if order_of(a) != "C" or order_of(b) != "C":
        raise NotImplementedError
    a, b = lift(a, b.ndim), lift(b, a.ndim)
    shape: Shape = ()
    for ours, theirs in zip(a.shape, b.shape):
        shape += (ours * theirs,)
    return (a[(slice(None), None) * a.ndim] * b[(None, slice(None)) * a.ndim]).reshape(shape)


@overload(np.cross)
def cross(a: Operand, b: Operand) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if (a.shape[-1] != 3) | (b.shape[-1] != 3):
        raise NotImplementedError
    result = np.empty((*common_shape(a[..., 0], b[..., 0]), 3), common_dtype(a, b))
    for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
        result[..., i] = np.subtract(np.multiply(a[..., j], b[..., k]), np.multiply(a[..., k], b[..., j]))
    return result
