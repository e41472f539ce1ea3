"""Tell whether compiled code gave what Python gives: types, dtypes, shapes, values and signs of zero."""

import dataclasses
from typing import NamedTuple

import numpy as np

# Relative error allowed, by the bits of a float: reductions and vector math may round differently.
TOLERANCES = {16: 2e-3, 32: 1e-5}
WIDE_TOLERANCE = 1e-12


class Snapshot(NamedTuple):
    """A copy of a value that can be pickled and compared."""

    kind: str
    content: "list[Snapshot] | np.ndarray | str"

    def __str__(self):
        content = f"of {len(self.content)} items" if isinstance(self.content, list) else str(self.content)
        return f"{self.kind} {' '.join(content.split()):.300}"


def snapshot(value):
    kind = type(value).__qualname__
    match value:
        case np.ma.MaskedArray():
            parts = value.filled(0), np.ma.getmaskarray(value)
        case np.ndarray() | np.generic() | float() | complex():
            array = np.array(value)
            content = array if array.dtype.kind in "biufc" else repr(array.tolist())
            return Snapshot(f"{kind} {array.dtype}{list(array.shape)}", content)
        case list() | tuple():
            parts = value
        case dict():
            parts = value.items()
        case set() | frozenset():
            parts = sorted(map(repr, value))
        case _ if dataclasses.is_dataclass(type(value)):
            parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
        case _:
            return Snapshot(kind, repr(value))
    return Snapshot(kind, [snapshot(part) for part in parts])


def close(expected, got):
    """Compare two arrays of one dtype and shape. Only floats may differ, and only by rounding."""
    if expected.dtype.kind not in "fc":
        return np.array_equal(expected, got)
    zeros = (expected.real == 0) & (got.real == 0)
    if (np.signbit(expected.real) != np.signbit(got.real))[zeros].any():
        return False
    # An element that cancelled to almost nothing is judged by the size of a typical one.
    magnitudes = np.abs(expected[np.isfinite(expected)])
    typical = float(np.median(magnitudes)) if magnitudes.size else 0.0
    tolerance = TOLERANCES.get(np.finfo(expected.dtype).bits, WIDE_TOLERANCE)
    return np.allclose(got, expected, rtol=tolerance, atol=tolerance * typical, equal_nan=True)


def difference(expected, got, where="result"):
    """Describe the first place where two snapshots differ, or return None."""
    if expected.kind == got.kind:
        match expected.content, got.content:
            case list(ours), list(theirs) if len(ours) == len(theirs):
                found = (difference(*pair, f"{where}[{i}]") for i, pair in enumerate(zip(ours, theirs)))
                return next(filter(None, found), None)
            case np.ndarray() as ours, np.ndarray() as theirs if close(ours, theirs):
                return None
            case str(ours), str(theirs) if ours == theirs:
                return None
    return f"{where}: expected {expected}, got {got}"


def assert_same(expected, got):
    __tracebackhide__ = True
    if fault := difference(snapshot(expected), snapshot(got)):
        raise AssertionError(fault)
