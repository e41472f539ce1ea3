"""The built-in functions that take any iterable."""

import builtins
import functools
import operator
import sys
from collections import deque
from collections.abc import Callable
from types import EllipsisType
from typing import Any

from .primitives import can_order, frozen, is_a, members, refuse, sort_by, walk
from .registry import stands_in

COMPENSATES = sys.version_info >= (3, 12)  # sum(), for the rounding errors of floats
SETS = (set, frozenset)
WALKED: tuple[type, ...] = (dict, deque, type({}.keys()), type({}.values()), type({}.items()))


@stands_in(list, drains=True)
def as_list(items: Any = ()) -> list[Any]:
    if is_a(items, list):
        return items[:]
    result = []
    for item in items:
        result.append(item)
    return result


def in_any_order(items: Any) -> Any:
    return members(items) if is_a(items, SETS) else items


@stands_in(tuple, "py.freeze", drains=True)
def as_tuple(items: Any = ()) -> tuple[Any, ...]:
    return frozen(as_list(items))


@stands_in("py.spread")
def spread(function: object, items: Any) -> tuple[Any, ...]:
    return frozen(as_list(items))


def walked(items: Any) -> Any:
    if not is_a(items, WALKED):
        refuse("the items of", items)
    return walk(items)


@stands_in(enumerate)
def enumerate_(iterable: Any, start: int = 0) -> Any:
    return enumerate(walked(iterable), start)


@stands_in(zip)
def zip_(*iterables: Any, strict: bool = False) -> Any:
    if len(iterables) == 2 and (is_a(iterables[0], WALKED) or is_a(iterables[1], WALKED)):
        first, second = iterables
        return zip(
            walk(first) if is_a(first, WALKED) else first,
            walk(second) if is_a(second, WALKED) else second,
            strict=strict,
        )
    refuse("this call of zip")


@stands_in(("*", zip))
def transpose(rows: Any) -> list[tuple[Any, ...]]:
    """Like map and filter here, it gives a list, and so is allowed only where that makes no difference."""
    columns = []
    for k in range(min(len(row) for row in rows) if rows else 0):
        column = []
        for row in rows:
            column.append(row[k])
        columns.append(frozen(column))
    return columns


@stands_in(reversed)
def reversed_(items: Any) -> Any:
    return reversed(walked(items))


@stands_in(map)
def map_(function: Callable[..., Any], *iterables: Any) -> list[Any]:
    result = []
    if len(iterables) == 1:
        for item in iterables[0]:
            result.append(function(item))
    else:
        for items in zip(*iterables):
            result.append(function(*items))
    return result


@stands_in(filter)
def filter_(test: Callable[[Any], object] | None, items: Any) -> list[Any]:
    result = []
    for item in items:
        if item if test is None else test(item):
            result.append(item)
    return result


@stands_in(len, "py.len")
def length(x: Any) -> Any:
    return x.__len__()


@stands_in(functools.reduce)
def reduce(function: Callable[[Any, Any], Any], items: Any, *initial: Any) -> Any:
    items = as_list(items)
    if not initial and not items:
        raise TypeError("reduce() of empty iterable with no initial value")
    result = initial[0] if initial else items.pop(0)
    for item in items:
        result = function(result, item)
    return result


@stands_in(operator.itemgetter)
def item_getter(key: Any) -> Callable[[Any], Any]:
    return lambda container: container[key]


# --- Reductions ---


@stands_in(sum, drains=True)
def sum_(items: Any, start: Any = None) -> Any:
    if is_a(items, SETS):
        items = members(items)
        for item in items:
            if not is_a(item, int):
                refuse("a sum, in the order of a set, of", item)
    if start is None:
        return sum(item for item in items)
    if type(start) is int or (type(start) is float and COMPENSATES):
        return sum(item for item in [start, *items])
    for item in items:
        start = start + item
    return start


@stands_in(any)
def any_(items: Any) -> bool:
    return any(item for item in in_any_order(items))


@stands_in(all)
def all_(items: Any) -> bool:
    return all(item for item in in_any_order(items))


def complaint_of(function: Callable[[Any], Any]) -> str:
    try:
        return str(function(()))
    except ValueError as error:
        return str(error)


NO_LEAST, NO_GREATEST = complaint_of(builtins.min), complaint_of(builtins.max)


def extreme(items: Any, key: Any, default: Any, is_max: bool) -> Any:
    items = in_any_order(items) if key is None else items
    items = items if is_a(items, list) else as_list(items)
    if not items:
        if not is_a(default, EllipsisType):
            return default
        raise ValueError(NO_GREATEST if is_max else NO_LEAST)
    best = items[0]
    record = best if key is None else key(best)
    for i in range(1, len(items)):
        item = items[i]
        value = item if key is None else key(item)
        if value > record if is_max else value < record:
            best, record = item, value
    return best


@stands_in(max, ("*", max), drains=True)
def max_(first: Any, *rest: Any, key: Any = None, default: Any = ...) -> Any:
    return extreme((first, *rest) if rest else first, key, default, True)


@stands_in(min, ("*", min), drains=True)
def min_(first: Any, *rest: Any, key: Any = None, default: Any = ...) -> Any:
    return extreme((first, *rest) if rest else first, key, default, False)


# --- Sorting ---


def merge_sort(items: list[Any], keys: list[Any], reverse: bool) -> None:
    """For keys with a __lt__ of the user's."""
    n, width = len(items), 1
    order, spare = list(range(n)), [0] * n
    while width < n:
        for start in range(0, n, 2 * width):
            middle, end = min(start + width, n), min(start + 2 * width, n)
            left, right = start, middle
            for k in range(start, end):
                takes_right = left == middle
                if not takes_right and right < end:
                    later, earlier = (left, right) if reverse else (right, left)
                    takes_right = bool(keys[order[later]] < keys[order[earlier]])
                spare[k] = order[right if takes_right else left]
                left, right = left + (not takes_right), right + takes_right
        order, spare, width = spare, order, 2 * width
    before = items[:]
    for k in range(n):
        items[k] = before[order[k]]


@stands_in(list.sort)
def sort(items: list[Any], *, key: Any = None, reverse: bool = False) -> None:
    keys = items if key is None else map_(key, items)
    if can_order(keys):
        sort_by(items, keys, reverse)
    else:
        merge_sort(items, keys, reverse)


@stands_in(sorted, drains=True)
def sorted_(items: Any, *, key: Any = None, reverse: bool = False) -> list[Any]:
    result = as_list(in_any_order(items) if key is None else items)
    sort(result, key=key, reverse=reverse)
    return result
