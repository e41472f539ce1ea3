"""Where two values differ by more than rounding."""

import reprlib
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

# By the bits of a float, and relative to the largest element, since sums may be added in another order.
TOLERANCES = {16: 1e-2, 32: 1e-4}
WIDE_TOLERANCE = 1e-9

Pairs = Iterable[tuple[str, Any, Any]]


def difference(pairs: Pairs, exactly: bool = False) -> str | None:
    """Describe the first difference in some (name, expected value, value), or return None."""
    pending: list[Iterator[tuple[str, Any, Any]]] = [iter(pairs)]
    seen: dict[tuple[int, int], object] = {}  # which holds them too, so that no id is used again
    while pending:
        for name, expected, got in pending[-1]:
            if expected is got or (id(expected), id(got)) in seen:
                continue
            found = compare(name, expected, got, exactly)
            if isinstance(found, str):
                return found
            if found is not None:
                seen[id(expected), id(got)] = expected, got
                pending.append(iter(found))
                break
        else:
            pending.pop()
    return None


def compare(name: str, expected: Any, got: Any, exactly: bool) -> str | Pairs | None:
    """Return a difference, or the parts to compare next, or None."""
    kind = type(expected)
    if kind is not type(got):
        return f"{name} is of type {type(got).__name__}, not {kind.__name__}"
    if kind in (int, float, complex, str, bytes, set, frozenset) and expected == got:
        return None
    if kind in (float, complex, np.ndarray) or isinstance(expected, np.number):
        return compare_arrays(name, np.asarray(expected), np.asarray(got), exactly)
    if kind in (int, bool, str, bytes):
        return f"{name} is {reprlib.repr(got)}, not {reprlib.repr(expected)}"
    if isinstance(expected, list | tuple | dict | set | frozenset) and len(expected) != len(got):
        return f"{name} has {len(got)} items, not {len(expected)}"
    if isinstance(expected, list | tuple):
        return ((f"{name}[{i}]", *pair) for i, pair in enumerate(zip(expected, got)))
    if isinstance(expected, dict):
        return entries(name, expected, got)
    if isinstance(expected, set | frozenset):
        return [(f"sorted({name})", sorted(expected, key=repr), sorted(got, key=repr))]
    return None if kind is FunctionType else states(name, expected, got)


def entries(name: str, expected: dict[Any, Any], got: dict[Any, Any]) -> Pairs:
    for (key, value), (other_key, other) in zip(expected.items(), got.items()):
        yield f"a key of {name}", key, other_key
        yield f"{name}[{reprlib.repr(key)}]", value, other


def states(name: str, expected: Any, got: Any) -> Pairs | None:
    """Other objects are the same if a copy would be made from the same parts. Those that have none pass."""
    try:
        ours, theirs = (x.__reduce_ex__(4) for x in (expected, got))
    except Exception:
        return None
    if (
        isinstance(ours, tuple)
        and len(ours) > 2
        and isinstance(ours[2], dict)
        and ours[2].keys() == theirs[2].keys()
    ):
        attributes = ((f"{name}.{key}", value, theirs[2][key]) for key, value in ours[2].items())
        return [*attributes, (f"the state of {name}", ours, theirs)]
    return [(f"the state of {name}", ours, theirs)]


def compare_arrays(name: str, expected: Any, got: Any, exactly: bool) -> str | Pairs | None:
    if (expected.dtype, expected.shape) != (got.dtype, got.shape):
        return f"{name} is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.hasobject or expected.dtype.names:
        return [(name, expected.tolist(), got.tolist())]
    with np.errstate(all="ignore"):
        differs = (expected != got) & ((expected == expected) | (got == got))
        if expected.dtype.kind in "fc" and not exactly and differs.any():
            tolerance = TOLERANCES.get(np.finfo(expected.dtype).bits, WIDE_TOLERANCE)
            largest = np.max(abs(expected), initial=0, where=np.isfinite(expected))
            differs &= ~(abs(got - expected) <= tolerance * largest)
    if not differs.any():
        return None
    at = tuple(map(int, np.unravel_index(np.argmax(differs), expected.shape)))
    return f"{name}{list(at) or ''} is {got[at]}, not {expected[at]}"
