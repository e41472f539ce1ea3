"""Counting values into bins."""

from operator import index
from typing import Any

import numpy as np

from .._overload import overload
from .arguments import as_numeric, common_dtype, flat, known
from .primitives import Array, Operand, quietly
from .sorting import is_sorted


def tally(bins: Array, weights: Array | None, length: int) -> Array:
    totals = np.zeros(length, np.intp if weights is None else np.float64)
    np.add.at(totals, bins, 1 if weights is None else weights)
    return totals


def weights_for(a: Array, weights: Operand) -> Array | None:
    if weights is None:
        return None
    weights = np.asarray(weights)
    if weights.dtype.kind == "c" or weights.shape != a.shape:
        raise NotImplementedError
    return flat(np.asarray(weights, np.float64))


@overload(np.bincount)
def bincount(x: Operand, /, weights: Operand = None, minlength: int = 0) -> Array:
    x = np.asarray(x)
    if x.ndim != 1 or x.dtype.kind not in ("b", "i", "u") or x.dtype == np.uint64:
        raise NotImplementedError
    bins = np.asarray(x, np.intp)
    # A negative bin becomes the greatest.
    last = int(bins.astype(np.uint64).max(initial=0).astype(np.intp))
    if (last < 0) | (index(minlength) < 0):
        raise ValueError
    if weights is not None and not x.size:
        raise NotImplementedError
    return quietly(tally, bins, weights_for(x, weights), max(last + (x.size > 0), index(minlength)))


def even_edges(x: Array, count: int, limits: Any) -> Array:
    low, high = (x.min(), x.max()) if limits is None else limits
    slack = 0.5 * bool(low == high)
    edges = np.linspace(low - slack, high + slack, count + 1, dtype=common_dtype(low, high, x, 0.0))
    if (count < 1) | (edges[:-1] >= edges[1:]).any():
        raise ValueError
    return edges


def even_bins(x: Array, edges: Array, limits: Any) -> Array:
    """Work out the bins, and then mend those that rounding has put off by one."""
    count, low, high = len(edges) - 1, edges[0], edges[-1]
    guess = np.fmin(np.fmax((x - low) / (high - low) * count, 0), count - 1).astype(np.intp)
    if edges.dtype == np.float64 and (limits is None or common_dtype(*limits, 0.0) == np.float64):
        step = (high - low) / count  # as in linspace, and quicker than to look the edges up
        left, right = guess * step + low, (guess + 1) * step + low
    else:
        left, right = edges[guess], edges[guess + 1]
    return np.minimum(guess - (x < left) + (x >= right), count - 1)


@overload(np.histogram)
def histogram(
    a: Operand, bins: Operand = 10, range: Any = None, density: bool | None = None, weights: Operand = None
) -> tuple[Array, Array]:
    a = np.asarray(a)
    x = flat(a)
    if a.dtype.kind in ("b", "c") or (weights is not None and np.asarray(weights).dtype != np.float64):
        raise NotImplementedError
    if np.ndim(as_numeric(bins)):
        edges = np.asarray(bins)
        if edges.ndim != 1 or (len(edges) < 2) | (not is_sorted(edges)):
            raise NotImplementedError
        found = np.searchsorted(edges[1:-1], x, "right")
    else:
        edges = even_edges(x, index(bins), range)
        found = quietly(even_bins, x, edges, range)
    # What is out of range goes into one more bin.
    count = len(edges) - 1
    found = np.where((x >= edges[0]) & (x <= edges[-1]), found, count)
    totals = quietly(tally, found, weights_for(a, weights), count + 1)[:count].copy()
    if known(density):
        return totals / np.diff(edges).astype(np.float64) / totals.sum(), edges
    return totals, edges
