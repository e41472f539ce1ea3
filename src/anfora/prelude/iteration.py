"""Python's built-in functions that walk an array, and so keep the order of their steps."""

from typing import Any

import numpy as np

from .._overload import overload
from .primitives import Array


def as_items(items: Any, most_axes: int = 1) -> Array:
    if not isinstance(items, np.ndarray) or not 0 < items.ndim <= most_axes:
        raise NotImplementedError
    return items


@overload(sum)
def add_up(items: Array, /) -> Any:
    total = 0
    for item in as_items(items, 32):
        total = total + item
    return total


@overload(max)
def greatest(items: Array, /) -> Any:
    best = as_items(items)[0]
    for item in items:
        best = max(best, item)
    return best


@overload(min)
def least(items: Array, /) -> Any:
    best = as_items(items)[0]
    for item in items:
        best = min(best, item)
    return best


@overload(any)
def some(items: Array, /) -> bool:
    for item in as_items(items):
        if item:
            return True
    return False


@overload(all)
def every(items: Array, /) -> bool:
    for item in as_items(items):
        if not item:
            return False
    return True
