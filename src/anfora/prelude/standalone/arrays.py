"""NumPy's functions that give or take lists whose length is known only at run time, and its settings."""

from typing import Any

import numpy as np

from ..primitives import evaluate
from .iterables import map_
from .primitives import is_a, is_program, refuse, set_print_options
from .registry import stands_in


@stands_in(np.ndarray.tolist)
def to_list(a: Any) -> Any:
    if a.ndim == 0:
        return a.item()
    result = []
    for part in a:
        result.append(part.item() if a.ndim == 1 else to_list(part))
    return result


def each(function: Any, arrays: Any) -> list[Any]:
    if not is_a(arrays, list):
        refuse("joining the arrays in", arrays)
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    return map_(function, arrays)


@stands_in(np.concatenate)
def concatenate(arrays: Any, axis: int = 0) -> Any:
    pieces, length = each(np.asarray, arrays), 0
    first = pieces[0]
    axis = range(first.ndim)[axis]
    for piece in pieces:
        length += piece.shape[axis]
    result, at = np.empty((*first.shape[:axis], length, *first.shape[axis + 1 :]), first.dtype), 0
    for piece in pieces:
        place = result[(slice(None),) * axis + (slice(at, at + piece.shape[axis]),)]
        if piece.dtype != first.dtype:
            refuse("joining arrays whose dtypes differ")
        if piece.shape != place.shape:
            raise ValueError("arrays whose other extents differ")
        place[...] = piece
        at += piece.shape[axis]
    return result


@stands_in(np.vstack)
def stack_rows(arrays: Any) -> Any:
    return concatenate(each(np.atleast_2d, arrays))


@stands_in(np.hstack)
def stack_columns(arrays: Any) -> Any:
    pieces = each(np.atleast_1d, arrays)
    return concatenate(pieces, 0 if pieces[0].ndim == 1 else 1)


@stands_in(np.stack)
def stack(arrays: Any, axis: int = 0) -> Any:
    return np.ascontiguousarray(np.moveaxis(np.array(each(np.asarray, arrays)), 0, axis))


@stands_in(np.set_printoptions)
def print_options(
    precision: Any = None,
    threshold: Any = None,
    edgeitems: Any = None,
    linewidth: Any = None,
    suppress: Any = None,
) -> None:
    if not is_program():
        refuse("a call of set_printoptions")
    threshold = None if threshold is None else int(min(threshold, 2**52))
    set_print_options(precision, threshold, edgeitems, linewidth, suppress)


class Unchanged:
    """Stands for an errstate that changes only warnings, as there are none."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass


def is_quiet(*settings: str | None) -> bool:
    return set(settings) <= {None, "ignore", "warn"}


@stands_in(np.errstate)
def error_state(
    *, all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> Any:
    return (
        Unchanged()
        if evaluate(is_quiet, all, divide, over, under, invalid)
        else refuse("an errstate that raises")
    )
