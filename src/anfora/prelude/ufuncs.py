"""The methods of ufuncs, and the ufuncs that the compiler has no code for."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import (
    Axes,
    DType,
    along,
    as_numeric,
    as_tuple,
    axes_of,
    axis_of,
    deliver,
    flag,
    is_given,
    promotion_keys,
    replaced,
    scalar_if_0d,
    with_axis,
)
from .primitives import (
    Array,
    Operand,
    Shape,
    common_shape,
    evaluate,
    inner_loop,
    order_of,
    restride,
    result_for,
)
from .views import each_of, lift, neighbours


@overload(np.ufunc.outer)
def outer(self: np.ufunc, a: Operand, b: Operand, /, **options: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    return self(a[(...,) + (None,) * b.ndim], b, **options)


def check_loop(ufunc: np.ufunc, dtypes: tuple[DType, ...]) -> None:
    """Only NumPy's own elementwise loops are known to need no Python, but for that of integer powers."""
    is_own = vars(np).get(ufunc.__name__) is ufunc and ufunc.signature is None
    if not is_own or (ufunc is np.power and dtypes[0].kind == "i"):
        raise NotImplementedError


def plan_call(ufunc: np.ufunc, keys: tuple[DType, ...], dtype: DType) -> tuple[DType, ...]:
    if dtype is None and all(isinstance(key, type) for key in keys):
        keys = tuple(map(np.dtype, keys))
    keys = tuple(np.dtype(key) if key is bool else key for key in keys)
    signature = (None,) * ufunc.nin + (dtype,) * ufunc.nout
    dtypes = ufunc.resolve_dtypes(keys + (None,) * ufunc.nout, signature=signature)
    check_loop(ufunc, dtypes)
    return dtypes


@overload(np.ufunc.__call__)
def call(
    self: np.ufunc, *arguments: Operand, out: Any = None, dtype: DType = None, where: Operand = True
) -> Any:
    if len(arguments) > self.nin:
        if out is not None or len(arguments) != self.nin + 1:
            raise NotImplementedError
        out = arguments[-1]
    if out is not None and (self.nout > 1 or len(as_tuple(out)) != 1):
        raise NotImplementedError
    operands: tuple[Operand, ...] = ()
    for i in range(self.nin):
        operands += (as_numeric(arguments[i]),)
    if where is not True:
        return call_where(self, operands, as_tuple(out)[0], dtype, np.asarray(where))
    dtypes = evaluate(plan_call, self, promotion_keys(operands), dtype)
    shape = common_shape(*operands)
    arrays: tuple[Array, ...] = ()
    for operand, each in zip(operands, dtypes):
        arrays += (lift(np.asarray(operand, each), len(shape)),)
    for each in dtypes[self.nin :]:
        arrays += (result_for(shape, each, *operands),)
    inner_loop(self, arrays, self.__name__)
    results = each_of(scalar_if_0d, arrays[self.nin :])
    return results if self.nout > 1 else deliver(results[0], as_tuple(out)[0])


def call_where(
    ufunc: np.ufunc, operands: tuple[Operand, ...], out: Array, dtype: DType, where: Array
) -> Array:
    """The loop sees the chosen elements alone, so that the others can have no errors."""
    if out is None or where.dtype.kind != "b" or not out.ndim:
        raise NotImplementedError
    mask = np.broadcast_to(where, out.shape)
    chosen: tuple[Operand, ...] = ()
    for x in operands:
        chosen += (np.broadcast_to(x, out.shape)[mask] if isinstance(x, np.ndarray) else x,)
    values = call(ufunc, *chosen, dtype=dtype)
    if values.dtype != out.dtype or not values.ndim:
        raise NotImplementedError
    out[mask] = values
    return out


@overload(divmod)
def divide_with_remainder(x: Operand, y: Operand, /) -> Any:
    if not (isinstance(x, np.ndarray) or isinstance(y, np.ndarray)):
        raise NotImplementedError
    return np.divmod(x, y)


def plan_fold(ufunc: np.ufunc, ndim: int, axes: Shape, given: DType, dtype: DType) -> tuple[DType, Any]:
    """Return the dtype of a reduction and its identity. A trial raises where the real one would."""
    if given.kind == "c" and dtype is not None and np.dtype(dtype).kind != "c":
        raise NotImplementedError
    dtype = ufunc.reduce(np.ones((1,) * ndim, given), axes, dtype).dtype
    check_loop(ufunc, (dtype,))
    return dtype, None if ufunc.identity is None else np.array(ufunc.identity).astype(dtype)[()]


def fold(ufunc: np.ufunc, a: Array, axes: Shape, dtype: DType, keepdims: bool) -> Any:
    """Reduce as NumPy does, by a loop whose output is its own first input."""
    dtype, identity = evaluate(plan_fold, ufunc, a.ndim, axes, a.dtype, dtype)
    if len(axes) != 1 and (len(axes) != a.ndim or order_of(a) != "C"):
        raise NotImplementedError
    kept = a.shape
    for each in axes:
        kept = replaced(kept, each, 1)
    a, axis = with_axis(np.asarray(a, dtype), axes[0] if len(axes) == 1 else None)
    first = a[(*along(axis, 0), ...)]
    total = first.copy("K") if identity is None else np.full_like(first, identity)
    rest = a[along(axis, slice(int(identity is None), None))]
    spread = restride(total, rest.shape, (*total.strides[:axis], 0, *total.strides[axis:]), 0, True)
    inner_loop(ufunc, (spread, rest, spread), "reduce", True)
    return total.reshape(kept) if flag(keepdims) else scalar_if_0d(total)


@overload(np.ufunc.reduce)
def reduce(
    self: Any,
    array: Operand,
    /,
    axis: Axes = 0,
    dtype: DType = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Operand = ...,
    where: Operand = True,
) -> Any:
    a = np.asarray(array)
    is_extreme = self is np.maximum or self is np.minimum
    if where is not True:
        mask = np.broadcast_to(where, a.shape)
        neutral = initial if is_extreme else evaluate(getattr, self, "identity")
        if mask.dtype.kind != "b" or neutral is None or not is_given(neutral):
            raise NotImplementedError
        a = np.where(mask, a, np.asarray(neutral, a.dtype)[()])
    if is_given(initial) and is_extreme and dtype is None:
        extreme: Any = np.max if self is np.maximum else np.min
        return extreme(a, axis, out, keepdims, initial)
    if is_given(initial):
        if self is not np.add and self is not np.multiply:
            raise NotImplementedError
        total = self.reduce(a, axis, dtype, keepdims=keepdims)  # type: ignore[call-overload]
        return deliver(self(np.asarray(initial, total.dtype)[()], total), out)
    if where is not True or not isinstance(array, np.ndarray):
        return self.reduce(a, axis, dtype, out, keepdims=keepdims)
    return deliver(fold(self, a, axes_of(axis, a.ndim), dtype, keepdims), out)


@overload(np.ufunc.accumulate)
def accumulate(
    self: np.ufunc, array: Operand, /, axis: int = 0, dtype: DType = None, out: Array | None = None
) -> Array:
    a = np.asarray(array)
    axis = axis_of(axis, a.ndim)
    dtype, _ = evaluate(plan_fold, self, a.ndim, (axis,), a.dtype, dtype)
    totals = a.astype(dtype)
    later, earlier = neighbours(totals, axis)
    inner_loop(self, (earlier, neighbours(np.asarray(a, dtype), axis)[0], later), "accumulate", True)
    return deliver(totals, out)
