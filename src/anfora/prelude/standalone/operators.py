"""Operators and statements on containers and instances."""

import operator
from collections import Counter, defaultdict, deque
from enum import Enum, EnumType
from typing import Any

import numpy as np

from ..primitives import evaluate
from .classes import is_users
from .containers import (
    difference,
    get_with_factory,
    intersection,
    symmetric_difference,
    union,
    united,
    updated,
    without,
)
from .iterables import WALKED, as_list
from .primitives import attribute, is_a, look_up, refuse, set_slice, unpack
from .registry import stands_in


def defines(x: object, name: str) -> bool:
    return evaluate(is_users, type(x), name)


def are(kind: type, a: object, b: object) -> bool:
    return type(a) is kind and type(b) is kind


# --- Arithmetic ---


@stands_in("py.iadd")
def add_in_place(a: Any, b: Any) -> Any:
    if not is_a(a, (list, deque)):
        return a + b
    a.extend(b)
    return a


@stands_in("py.imul")
def multiply_in_place(a: Any, b: Any) -> Any:
    if not is_a(a, list):
        return a * b
    a[:] = a * b
    return a


@stands_in("py.or")
def either(a: Any, b: Any) -> Any:
    if are(dict, a, b):
        return updated(a.copy(), b)
    return union(a, b) if are(set, a, b) else refuse("this operator on", a)


@stands_in("py.ior")
def either_in_place(a: Any, b: Any) -> Any:
    return (
        updated(a, b)
        if are(dict, a, b)
        else united(a, b)
        if are(set, a, b)
        else refuse("this operator on", a)
    )


@stands_in("py.and")
def both(a: Any, b: Any) -> Any:
    return intersection(a, b) if are(set, a, b) else refuse("this operator on", a)


@stands_in("py.sub")
def subtract(a: Any, b: Any) -> Any:
    return difference(a, b) if are(set, a, b) else refuse("this operator on", a)


@stands_in("py.xor")
def one_of(a: Any, b: Any) -> Any:
    return symmetric_difference(a, b) if are(set, a, b) else refuse("this operator on", a)


@stands_in("py.isub")
def subtract_in_place(a: Any, b: Any) -> Any:
    return without(a, b) if are(set, a, b) else a - b


@stands_in("py.iand")
def both_in_place(a: Any, b: Any) -> Any:
    return without(a, difference(a, b)) if are(set, a, b) else a & b


@stands_in(abs)
def absolute(x: Any) -> Any:
    return x.__abs__() if defines(x, "__abs__") else refuse("abs() of", x)


stands_in(operator.add)(lambda a, b: a + b)
stands_in(operator.mul)(lambda a, b: a * b)


# --- Truth and comparisons ---


@stands_in("py.truth", bool)
def truth(x: Any = False) -> Any:
    return x.__bool__() if defines(x, "__bool__") else len(x) != 0


@stands_in("py.not")
def negation(x: Any) -> bool:
    return not truth(x)


def matches(a: Any, b: Any) -> Any:
    """As the items of containers do. The identity of numbers is not kept, and decides for NaNs."""
    if is_a(a, float) and is_a(b, float) and a != a and b != b:
        raise NotImplementedError("a comparison of NaNs in containers needs Python")
    return (defines(a, "__eq__") and a is b) or a == b


def first_difference(a: Any, b: Any) -> int:
    k = 0
    while k < len(a) and k < len(b) and matches(a[k], b[k]):
        k += 1
    return k


def are_sequences(a: object, b: object) -> bool:
    return are(list, a, b) or are(tuple, a, b)


@stands_in("py.eq")
def equal(a: Any, b: Any) -> Any:
    if are_sequences(a, b):
        return len(a) == len(b) == first_difference(a, b)
    if not defines(a, "__eq__") and not defines(b, "__eq__"):
        refuse("comparing", a)
    answer = a.__eq__(b) if defines(a, "__eq__") else NotImplemented
    if answer is NotImplemented and defines(b, "__eq__"):
        answer = b.__eq__(a)
    return a is b if answer is NotImplemented else answer


@stands_in("py.ne")
def unequal(a: Any, b: Any) -> Any:
    return refuse("comparing", a) if defines(a, "__ne__") or defines(b, "__ne__") else not equal(a, b)


@stands_in("py.lt")
def less(a: Any, b: Any) -> Any:
    if are_sequences(a, b):
        k = first_difference(a, b)
        return a[k] < b[k] if k < len(a) and k < len(b) else len(a) < len(b)
    answer = (
        a.__lt__(b)
        if defines(a, "__lt__")
        else b.__gt__(a)
        if defines(b, "__gt__")
        else refuse("ordering", a)
    )
    if answer is NotImplemented:
        raise NotImplementedError("a comparison that gives way needs Python")
    return answer


@stands_in("py.gt")
def greater(a: Any, b: Any) -> Any:
    return refuse("ordering", a) if defines(a, "__gt__") else less(b, a)


@stands_in("py.in")
def is_member(item: Any, container: Any) -> bool:
    if is_a(container, range) and is_a(item, int):
        start, stop, step = container.start, container.stop, container.step
        return bool(
            (start <= item < stop if step > 0 else stop < item <= start) and (item - start) % step == 0
        )
    if is_a(container, np.ndarray):
        return bool((container == item).any())
    if defines(container, "__contains__"):
        return bool(container.__contains__(item))
    if not is_a(container, (list, tuple, range, *WALKED)):
        refuse("a search in", container)
    for other in container:
        if matches(other, item):
            return True
    return False


# --- Items ---


@stands_in("member")
def member_with_value(kind: Any, value: Any) -> Any:
    for member, its_value in evaluate(members_by, kind, "value"):
        if its_value == value:
            return member
    raise ValueError(f"{value!r} is not a valid {kind.__qualname__}")


def member_named(kind: Any, name: str) -> Any:
    for member, its_name in evaluate(members_by, kind, "name"):
        if its_name == name:
            return member
    raise KeyError(name)


def members_by(kind: Any, key: str) -> tuple[tuple[Any, Any], ...]:
    if (
        kind._missing_.__func__ is not vars(Enum)["_missing_"].__func__
    ):  # It makes up members, as a Flag does.
        raise NotImplementedError
    return tuple(
        (member, name if key == "name" else member.value) for name, member in kind.__members__.items()
    )


@stands_in("py.getitem")
def get_item(container: Any, key: Any) -> Any:
    if type(container) is EnumType:
        return member_named(container, key)
    if is_a(container, defaultdict):
        return get_with_factory(container, key)
    return look_up(container, key, 0) if is_a(container, Counter) else refuse("this item of", container)


@stands_in("py.setitem")
def set_item(container: Any, key: Any, value: Any) -> None:
    if not (is_a(container, list) and is_a(key, slice)):
        refuse("this store into", container)
    set_slice(container, key.start, key.stop, key.step, as_list(value))


@stands_in("py.unpack")
def unpack_any(items: Any, n: int) -> tuple[Any, ...]:
    return unpack(as_list(items), n)


@stands_in("py.unpack_star")
def unpack_with_star(items: Any, before: int, after: int) -> tuple[Any, ...]:
    items = as_list(items)
    end = len(items) - after
    if end < before:
        raise ValueError(
            f"not enough values to unpack (expected at least {before + after}, got {len(items)})"
        )
    return (*unpack(items[:before], before), items[before:end], *unpack(items[end:], after))


@stands_in("py.match_class")
def match_class(x: Any, kind: type, names: tuple[str, ...], count: int) -> tuple[Any, ...] | None:
    if not isinstance(x, kind):
        return None
    if not names and count <= 1 and (not count or evaluate(matches_itself, kind)):
        return (x,) if count else ()
    parts: tuple[Any, ...] = ()
    for name in evaluate(matched_names, kind, names, count):
        parts += (attribute(x, name),)
    return parts


def matches_itself(kind: type) -> bool:
    return kind in (bool, dict, float, frozenset, int, list, set, str, tuple)


def matched_names(kind: Any, names: tuple[str, ...], count: int) -> tuple[str, ...]:
    if count > len(getattr(kind, "__match_args__", ())):
        raise NotImplementedError
    return (*getattr(kind, "__match_args__", ())[:count], *names)


@stands_in("py.exc_info")
def exception_info(error: BaseException) -> tuple[Any, ...]:
    """There are no tracebacks."""
    return type(error), error, ...
