"""`anfora.infer`: the dtypes and shapes of a call's result, with no data and no execution."""

import functools
from collections.abc import Callable
from typing import Any

from ._calls import Call, Spec, at, needs_python
from ._core import FallbackError, predict


def infer(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Return what a call would, with a spec for each array and number. Arrays may be given as specs too.

    Tuples and lists of a fixed length keep their form, and any other object is given as its class. Raises
    ValueError if the call is sure to raise or warn, or if its dtypes depend on data, and FallbackError if
    only running Python would tell.
    """
    facts, endings = Call(function, args, kwargs).put_to(
        predict, lambda shape, dtype: Spec(tuple(shape), dtype)
    )
    if not endings:
        raise needs_python(*facts["refusal"] or (facts["start"], "finding the end of this call"))
    results = [what for kind, _, what in endings if kind == "returns"]
    for kind, place, what in endings:
        if kind == "leaves":
            raise needs_python(place, what)
        if kind == "returns" and is_unknown(what):
            lines = sorted({stack[-1][1] for kind, _, stack, *_ in facts["sites"] if kind == "python"})
            culprits = f"; Python is needed on line {', '.join(map(str, lines))}" if lines else ""
            raise FallbackError(f"{at(place)}: only a run would show the type of the result{culprits}")
    if not results:
        _, place, why = endings[0]
        raise ValueError(f"{at(place)}: the call would raise or warn, because of {why}")
    return functools.reduce(functools.partial(join, where=at(facts["start"])), results)


def is_unknown(result: Any) -> bool:
    return any(map(is_unknown, result)) if isinstance(result, tuple | list) else result is object


def join(a: Any, b: Any, where: str) -> Any:
    """Return what covers the results of two paths."""
    if isinstance(a, Spec) and isinstance(b, Spec) and (a.dtype, a.ndim) == (b.dtype, b.ndim):
        return Spec(tuple(m if m == n else None for m, n in zip(a.shape, b.shape)), a.dtype)
    if isinstance(a, tuple | list) and type(a) is type(b) and len(a) == len(b):
        return type(a)(join(x, y, where) for x, y in zip(a, b))
    if a is not b:
        raise ValueError(f"{where}: it depends on data whether the result has {a!r} or {b!r}")
    return a
