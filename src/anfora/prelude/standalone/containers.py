"""Making dicts, sets and deques, and those of their methods that are more than one step."""

from collections import Counter, defaultdict, deque
from typing import Any

from .iterables import as_list, in_any_order, sorted_
from .primitives import empty, factory_of, is_a, look_up, members, refuse
from .registry import stands_in


@stands_in("absorb")
def absorb(method: Any, nothing: list[Any], item: Any) -> list[Any]:
    method((item,))
    return nothing


# --- Lists and deques ---


@stands_in(list.extend, deque.extend, absorbs=True)
def extend(target: Any, items: Any) -> None:
    target.extend(as_list(items))


@stands_in("py.extend")
def extended(target: list[Any], items: Any) -> list[Any]:
    target.extend(items)
    return target


@stands_in(deque, drains=True)
def new_deque(items: Any = ()) -> deque[Any]:
    result = empty(deque)
    result.extend(items)
    return result


@stands_in(deque.appendleft)
def append_left(target: deque[Any], item: Any) -> None:
    target.insert(0, item)


# --- Dicts ---


@stands_in(dict.get)
def get(table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    return look_up(table, key, default)


@stands_in(dict.setdefault)
def set_default(table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if key not in table:
        table[key] = default
    return look_up(table, key)


@stands_in("py.dict_update")
def updated(table: dict[Any, Any], entries: Any) -> dict[Any, Any]:
    if is_a(entries, dict):
        for key, value in entries.items():
            table[key] = value
    else:
        for key, value in entries:
            table[key] = value
    return table


@stands_in(dict.update, absorbs=True)
def update(table: dict[Any, Any], entries: Any = (), /, **named: Any) -> None:
    updated(updated(table, entries), named)


@stands_in(dict, drains=True)
def new_dict(entries: Any = (), /, **named: Any) -> dict[Any, Any]:
    return updated(updated({}, entries), named)


@stands_in(defaultdict)
def new_default_dict(factory: Any) -> defaultdict[Any, Any]:
    return empty(defaultdict, factory)


def get_with_factory(table: dict[Any, Any], key: Any) -> Any:
    if key not in table:
        table[key] = factory_of(table)()
    return look_up(table, key)


@stands_in(Counter.update, absorbs=True)
def count(counts: Counter[Any], items: Any) -> None:
    if is_a(items, dict):
        for key, number in items.items():
            counts[key] += number
    else:
        for item in items:
            counts[item] += 1


@stands_in(Counter, drains=True)
def new_counter(items: Any = ()) -> Counter[Any]:
    counts = empty(Counter)
    count(counts, items)
    return counts


def second(pair: tuple[Any, Any]) -> Any:
    return pair[1]


@stands_in(Counter.most_common)
def most_common(counts: Counter[Any], n: int | None = None) -> list[tuple[Any, int]]:
    pairs = sorted_(counts.items(), key=second, reverse=True)
    return pairs if n is None else pairs[: max(n, 0)]


# --- Sets ---


@stands_in("py.set_update")
def united(target: set[Any], items: Any) -> set[Any]:
    for item in in_any_order(items):
        target.add(item)
    return target


@stands_in(set.update, absorbs=True)
def update_set(target: set[Any], items: Any) -> None:
    united(target, items)


@stands_in(set, drains=True)
def new_set(items: Any = ()) -> set[Any]:
    return united(empty(set), items)


def those_in(items: Any, other: Any, wanted: bool) -> set[Any]:
    if not is_a(items, set):
        refuse("this operator on", items)
    other = other if is_a(other, (set, frozenset)) else new_set(other)
    result = empty(set)
    for item in members(items):
        if (item in other) == wanted:
            result.add(item)
    return result


@stands_in(set.union)
def union(first: set[Any], other: Any) -> set[Any]:
    return united(first.copy(), other)


@stands_in(set.intersection)
def intersection(first: set[Any], other: Any) -> set[Any]:
    return those_in(first, other, True)


@stands_in(set.difference)
def difference(first: set[Any], other: Any) -> set[Any]:
    return those_in(first, other, False)


@stands_in(set.symmetric_difference)
def symmetric_difference(first: set[Any], other: Any) -> set[Any]:
    other = new_set(other)
    return united(difference(first, other), difference(other, first))


@stands_in(set.issubset)
def is_subset(first: set[Any], other: Any) -> bool:
    return not difference(first, other)


@stands_in(set.isdisjoint)
def is_disjoint(first: set[Any], other: Any) -> bool:
    return not intersection(first, other)


def without(target: set[Any], items: set[Any]) -> set[Any]:
    for item in members(items):
        target.discard(item)
    return target
