"""Sorting, and searching in what is sorted."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import common_dtype, known, with_axis
from .primitives import Array, Operand, evaluate, order_of, search, sort_rows
from .views import as_line, has_dense_rows


def is_sorted(line: Array) -> bool:
    return bool((line[:-1] <= line[1:]).all())


def plan_stability(kind: str | None, stable: bool | None) -> bool:
    if kind not in (None, "quicksort", "stable", "mergesort") or not (kind is None or stable is None):
        raise NotImplementedError
    return bool(stable) or kind in ("stable", "mergesort")


@overload(np.sort)
def sort(a: Operand, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
    a, axis = with_axis(a, axis)
    rows = a.swapaxes(axis, -1).copy()
    sort_rows(rows, None, evaluate(plan_stability, kind, stable))
    if axis == a.ndim - 1 and order_of(a) == "C":
        return rows
    result = np.empty_like(a)
    result.swapaxes(axis, -1)[...] = rows
    return result


@overload(np.ndarray.sort)
def sort_in_place(
    a: Array, /, axis: int = -1, kind: str | None = None, *, stable: bool | None = None
) -> None:
    if axis is None:
        raise TypeError
    a[...] = sort(a, axis, kind, stable=stable)


@overload(np.argsort)
@overload(np.ndarray.argsort)
def argsort(
    a: Operand, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    a, axis = with_axis(as_line(np.asarray(a)), axis)
    rows = a.swapaxes(axis, -1)
    if not has_dense_rows(rows):
        rows = rows.copy()
    indices = np.empty(rows.shape, np.intp)
    sort_rows(rows, indices, evaluate(plan_stability, kind, stable))
    return indices if axis == a.ndim - 1 else indices.swapaxes(axis, -1).copy()


@overload(np.searchsorted)
@overload(np.ndarray.searchsorted)
def searchsorted(a: Operand, v: Operand, side: str = "left") -> Any:
    table, keys = np.asarray(a), np.asarray(v)
    if table.ndim != 1 or side not in ("left", "right"):
        raise ValueError
    dtype = common_dtype(table, keys)
    found = search(np.asarray(table, dtype), as_line(np.asarray(keys, dtype)), side == "right")
    return found if keys.ndim else found[0]


@overload(np.digitize)
def digitize(x: Operand, bins: Operand, right: bool = False) -> Any:
    bins = np.asarray(bins)
    if not is_sorted(bins):
        raise NotImplementedError
    return searchsorted(bins, x, "left" if known(right) else "right")


@overload(np.unique)
def unique(ar: Operand, *, return_counts: bool = False) -> Any:
    ordered = sort(ar, None)
    if ordered.dtype.kind == "c":
        raise NotImplementedError
    is_first = np.ones(len(ordered), np.bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    if known(return_counts):
        return ordered[is_first], np.diff(is_first.nonzero()[0], append=len(ordered))
    return ordered[is_first]
