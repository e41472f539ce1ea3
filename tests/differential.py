"""Run the same code in CPython and compiled, and compare all that a caller can observe.

A compile takes far longer than a run, so many snippets share one function. An exit would send the later ones
to Python, where they prove nothing. A batch that leaves native code is therefore split until the snippet is
found, and that is a fault unless the snippet raises or the test allows it.
"""

import functools
import math
import textwrap
import warnings
from typing import NamedTuple

import numpy as np

import anfora

BATCH = 24
DTYPES = [np.dtype(code).type for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()]


class Outcome(NamedTuple):
    results: tuple
    error: str | None
    warnings: list
    arguments: list


def edge_values(dtype):
    """The values of a dtype at which arithmetic has special cases, and a few at which it has none."""
    match np.dtype(dtype).kind:
        case "b":
            values = [False, True]
        case "i" | "u":
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
            values = [0, 1, 2, 7, 8, 64, 100, most - 1, most] + ([-1, -2, -7, least] if least else [])
        case "f":
            info = np.finfo(dtype)
            sizes = [0.0, 0.5, 1, 2, 2.5, 1000, info.smallest_subnormal, info.max, np.inf]
            values = [*sizes, *(-size for size in sizes), np.nan]
        case _:
            values = [0, 1, -2, 1j, 0.5 - 2j, -3 + 0.25j]
    return np.array(values, dtype)


def clone(value):
    """Copy an argument with its strides and the rest of its buffer."""
    if not isinstance(value, np.ndarray):
        return value
    if value.base is None or not value.size:
        return value.copy("K")
    base = value.base.copy("K")
    offset = value.ctypes.data - value.base.ctypes.data
    view = np.ndarray(value.shape, value.dtype, base.ravel("K"), offset, value.strides)
    view.flags.writeable = value.flags.writeable
    return view


@functools.lru_cache(maxsize=1024)
def define(snippets, names, target="cpu"):
    """Return a function and its strict and lenient twins.

    The last statement of each snippet is one item of the result.
    """
    source = [f"def f({', '.join(names)}):"]
    for i, snippet in enumerate(snippets):
        *statements, result = textwrap.dedent(snippet).strip().replace("; ", "\n").splitlines()
        source += [f"    {line}" for line in (*statements, f"r{i} = {result}")]
    source.append(f"    return {''.join(f'r{i}, ' for i in range(len(snippets)))}")
    scope = {"np": np, "math": math}
    exec(compile("\n".join(source), "<snippets>", "exec"), scope)
    return scope["f"], *(anfora.jit(scope["f"], strict=strict, target=target) for strict in (True, False))


def observe(function, arguments):
    arguments = [clone(value) for value in arguments.values()]
    results, error = (), None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = function(*arguments)
        except Exception as raised:
            error = f"{type(raised).__name__}: {raised}"
    return Outcome(results, error, [f"{w.category.__name__}: {w.message}" for w in caught], arguments)


def agree(expected, got, ulps):
    """Which elements are equal, in the sign of a zero too, or else within some units in the last place."""
    if expected.dtype.kind not in "fc":
        return expected == got
    with np.errstate(all="ignore"):
        size = np.maximum(abs(expected.real), abs(expected.imag))
        slack = ulps * np.spacing(np.minimum(size, np.finfo(size.dtype).max / 2))
        fine = True
        for x, y in (expected.real, got.real), (expected.imag, got.imag):
            is_near = np.where(x == y, np.signbit(x) == np.signbit(y), abs(x - y) <= slack)
            fine &= is_near | (np.isnan(x) & np.isnan(y))
    return fine


def layout(array, arguments):
    strides = [stride for stride, extent in zip(array.strides, array.shape) if extent > 1 and array.size]
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    aliases = [(array is other, np.shares_memory(array, other)) for other in arrays]
    return f"{array.dtype}{list(array.shape)} {strides=} {aliases=} writeable={array.flags.writeable}"


def mismatch(x, y, expected, got, ulps):
    """Describe how a value of the expected outcome differs from one of the other, or return None."""
    if type(x) is not type(y):
        return f"expected {type(x).__name__} {x!r}, got {type(y).__name__} {y!r}"
    if isinstance(x, tuple | list) and len(x) == len(y):
        return next(filter(None, (mismatch(*pair, expected, got, ulps) for pair in zip(x, y))), None)
    if isinstance(x, np.ndarray) and layout(x, expected.arguments) != layout(y, got.arguments):
        return f"expected {layout(x, expected.arguments)}, got {layout(y, got.arguments)}"
    if not isinstance(x, np.ndarray | np.generic | float | complex):
        return None if x == y else f"expected {x!r}, got {y!r}"
    x, y = np.asarray(x), np.asarray(y)
    for where in np.argwhere(~agree(x, y, ulps))[:1]:
        return f"expected {x[tuple(where)]!r}, got {y[tuple(where)]!r} at {where}"
    return None


def compare(expected, got, ulps):
    if expected.error != got.error:
        return f"expected {expected.error}, got {got.error}"
    if expected.warnings != got.warnings:
        return f"expected {expected.warnings}, got {got.warnings}"
    values = [(outcome.results, outcome.arguments) for outcome in (expected, got)]
    return mismatch(*values, expected, got, ulps)


def batch_faults(snippets, arguments, ulps, native, target):
    plain, strict, lenient = define(snippets, tuple(arguments), target)
    expected = observe(plain, arguments)
    fault, left, refused = None, True, False
    if len(snippets) == 1 or not expected.error:
        # An exit may be a wrong guess, which the second run no longer makes.
        for _ in range(2):
            exits = strict.stats()["exits"]
            got = observe(strict, arguments)
            refused = str(got.error).startswith("FallbackError")
            left = refused or strict.stats()["exits"] != exits
            if refused and not native and len(snippets) == 1:
                got = observe(lenient, arguments)
            if (fault := compare(expected, got, ulps)) or not left:
                break
    if len(snippets) == 1:
        if refused and expected.error:
            fault = compare(expected, observe(lenient, arguments), ulps)
        elif left and native and not expected.error:
            fault = fault or "left native code"
        return [(snippets[0], fault)] if fault else []
    if not fault and not left:
        return []
    halves = snippets[: len(snippets) // 2], snippets[len(snippets) // 2 :]
    found = [each for half in halves for each in batch_faults(half, arguments, ulps, native, target)]
    return found or ([(snippets, fault)] if fault and not refused else [])


def faults(snippets, arguments, ulps=0, native=True, target="cpu"):
    snippets = tuple(snippets)
    batches = [snippets[i : i + BATCH] for i in range(0, len(snippets), BATCH)]
    given = " ".join(f"{arguments!r}".split())
    return [
        f"{snippet!r}: {fault}\n    with {given:.200}"
        for batch in batches
        for snippet, fault in batch_faults(batch, arguments, ulps, native, target)
    ]


def check(snippets, /, ulps=0, native=True, **arguments):
    """Assert that snippets behave as in Python. If `native`, those that do not raise must make no exit."""
    __tracebackhide__ = True
    assert snippets
    found = faults(snippets, arguments, ulps, native)
    assert not found, "\n".join(found)


def working(snippets, **arguments):
    """The snippets that Python can run on these arguments."""
    return [each for each in snippets if not observe(define((each,), tuple(arguments))[0], arguments).error]


def lines(text):
    """Snippets from a text, in which line ends and `;;` separate them."""
    return [snippet.strip() for line in text.strip().splitlines() for snippet in line.split(" ;; ")]
