"""`numpy.linalg`: norms, and the routines of the LAPACK that NumPy has loaded."""

from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg as lapack
from numpy.linalg._linalg import EighResult, SlogdetResult

from .._overload import overload
from .arguments import Axes, DType, as_inexact, axes_of, common_dtype, known, scalar_if_0d
from .loops import run_stacked
from .primitives import Array, Operand, Shape, contract, evaluate
from .products import DOT


def total_square(x: Array) -> Any:
    return contract((x, x), tuple(range(x.ndim)), x.dtype, DOT)


def vector_norm(x: Array, ord: Any, axes: Shape, keepdims: bool) -> Any:
    if ord is None or ord == 2:
        return np.sqrt((x.conj() * x).real.sum(axes, keepdims=keepdims))
    if ord == 0:
        return (x != 0).astype(x.real.dtype).sum(axes, keepdims=keepdims)
    if ord == 1:
        return abs(x).sum(axes, keepdims=keepdims)
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axes, keepdims=keepdims)
    total = (abs(x) ** ord).sum(axes, keepdims=keepdims)
    return total ** np.reciprocal(ord, dtype=total.dtype)


def matrix_norm(x: Array, ord: Any, axes: Shape, keepdims: bool) -> Any:
    if ord is None or isinstance(ord, str):
        return vector_norm(x, None, axes, keepdims)
    sums = abs(x).sum(axes[0 if abs(ord) == 1 else 1], keepdims=True)
    return (np.max if ord > 0 else np.min)(sums, axes, keepdims=keepdims)


def is_euclidean(ord: Any, naxes: int) -> bool:
    """Whether a norm is the root of the sum of all squares. Those that need singular values are declined."""
    if naxes == 2 and ord not in (None, "fro", "f", 1, -1, np.inf, -np.inf):
        raise NotImplementedError
    return ord is None or (ord == 2 if naxes == 1 else naxes == 2 and isinstance(ord, str))


@overload(np.linalg.norm)
def norm(x: Operand, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    x, ord = as_inexact(x), known(ord)
    axes = axes_of(axis, x.ndim)
    if evaluate(is_euclidean, ord, len(axes)) and axis is None and x.ndim:
        size = np.sqrt(
            total_square(x.real) + total_square(x.imag) if x.dtype.kind == "c" else total_square(x)
        )
        return np.full((1,) * x.ndim, size) if known(keepdims) else size
    if len(axes) not in (1, 2):
        raise NotImplementedError
    return (vector_norm if len(axes) == 1 else matrix_norm)(x, ord, axes, keepdims)


def widened(a: Array, dtype: DType) -> Array:
    """NumPy gives LAPACK double precision, and rounds the results."""
    if a.dtype == np.float16:
        raise TypeError
    return np.asarray(a, np.complex128 if dtype.kind == "c" else np.float64)


def square(a: Operand) -> Array:
    a = as_inexact(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError
    return a


def on_matrices(routine: Any, a: Operand, results: tuple[tuple[int, bool], ...], name: str | None) -> Any:
    """Each result is described by its number of core axes, and by whether it is real."""
    a = square(a)
    wide = widened(a, a.dtype)
    outputs: tuple[tuple[Shape, DType], ...] = ()
    for core, is_real in results:
        outputs += ((a.shape[-1:] * core, (wide.real if is_real else wide).dtype),)
    rounded: tuple[Any, ...] = ()
    for result, (_, is_real) in zip(run_stacked(routine, ((wide, 2),), outputs, name), results):
        result = np.asarray(result, (a.real if is_real else a).dtype)
        rounded += (scalar_if_0d(result),)
    return rounded


@overload(np.linalg.inv)
def inv(a: Operand) -> Array:
    return on_matrices(lapack.inv, a, ((2, False),), None)[0]


@overload(np.linalg.det)
def det(a: Operand) -> Any:
    return on_matrices(lapack.det, a, ((0, False),), "det")[0]


@overload(np.linalg.slogdet)
def slogdet(a: Operand) -> Any:
    return SlogdetResult(*on_matrices(lapack.slogdet, a, ((0, False), (0, True)), "slogdet"))


@overload(np.linalg.cholesky)
def cholesky(a: Operand, /, *, upper: bool = False) -> Array:
    return on_matrices(lapack.cholesky_up if known(upper) else lapack.cholesky_lo, a, ((2, False),), None)[0]


def is_upper(triangle: str) -> bool:
    if triangle not in ("L", "U"):
        raise NotImplementedError
    return triangle == "U"


@overload(np.linalg.eigvalsh)
def eigvalsh(a: Operand, UPLO: str = "L") -> Array:
    routine = lapack.eigvalsh_up if is_upper(UPLO) else lapack.eigvalsh_lo
    return on_matrices(routine, a, ((1, True),), None)[0]


@overload(np.linalg.eigh)
def eigh(a: Operand, UPLO: str = "L") -> Any:
    routine = lapack.eigh_up if is_upper(UPLO) else lapack.eigh_lo
    return EighResult(*on_matrices(routine, a, ((1, True), (2, False)), None))


@overload(np.linalg.solve)
def solve(a: Operand, b: Operand) -> Array:
    a, b = square(a), as_inexact(b)
    dtype, core = common_dtype(a, b), min(b.ndim, 2)
    if not core or b.shape[-core] != a.shape[-1]:
        raise ValueError
    wide = widened(b, dtype)
    routine = lapack.solve if core == 2 else lapack.solve1
    (x,) = run_stacked(
        routine, ((widened(a, dtype), 2), (wide, core)), ((b.shape[-core:], wide.dtype),), None
    )
    return np.asarray(x, dtype)
