"""A call that is compiled but not made: the Python function behind it, and specs in the place of arrays."""

import functools
import inspect
import math
import operator
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

from ._core import FallbackError, Jitted, find_refusal

T = TypeVar("T")
Place = tuple[CodeType, int]


@dataclass(frozen=True)
class Spec:
    """The shape and dtype of an array or a number. In a result, an extent that depends on data is None."""

    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"spec({self.shape}, {str(self.dtype)!r})"


def spec(shape: SupportsIndex | Iterable[SupportsIndex], dtype: DTypeLike = float) -> Spec:
    """Stand for an array in C order, in a call of `infer`, `graph` or `explain`. It takes no memory."""
    extents = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    element = np.dtype(dtype)
    if min(extents, default=0) < 0:
        raise ValueError(f"the shape {extents} has a negative extent")
    if math.prod(filter(None, extents)) * element.itemsize > sys.maxsize:
        raise ValueError(f"no array can have the shape {extents}")
    if element.kind not in "biufc":
        raise TypeError(f"a spec needs a dtype of numbers, not {element}")
    return Spec(extents, element)


def with_hollow_arrays(value: Any) -> Any:
    """Replace each spec by an array with no memory behind it, which only the compiler may get to see."""
    if isinstance(value, Spec):
        if None in value.shape:
            raise ValueError(f"{value} is no argument, as one of its extents is not known")
        shape: Any = value.shape
        strides = [value.dtype.itemsize * math.prod(filter(None, shape[i + 1 :])) for i in range(len(shape))]
        return as_strided(np.empty(1, value.dtype), shape, strides)
    if not has_spec(value):
        return value
    if isinstance(value, dict):
        return {key: with_hollow_arrays(item) for key, item in value.items()}
    return getattr(value, "_make", type(value))(map(with_hollow_arrays, value))


def has_spec(whole: object) -> bool:
    pending, seen = [whole], set()
    while pending:
        value = pending.pop()
        if isinstance(value, Spec):
            return True
        if (type(value) is dict or type(value) is list or isinstance(value, tuple)) and id(value) not in seen:
            seen.add(id(value))
            pending += value.values() if isinstance(value, dict) else value
    return False


def at(place: Place) -> str:
    code, line = place
    return f"{code.co_filename}:{line}: in {code.co_qualname}"


def needs_python(place: Place, why: str) -> FallbackError:
    return FallbackError(f"{at(place)}: {why} needs Python")


class Call:
    def __init__(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.jitted: Jitted[..., Any] | None = None
        while not isinstance(callee, FunctionType):
            if isinstance(callee, Jitted):
                self.jitted, callee = callee, callee.__wrapped__
            elif isinstance(callee, MethodType):
                callee, args = callee.__func__, (callee.__self__, *args)
            elif isinstance(callee, functools.partial):
                callee, args, kwargs = callee.func, callee.args + args, callee.keywords | kwargs
            elif callable(callee) and isinstance(type(callee).__call__, FunctionType | Jitted):
                callee = callee.__call__
            else:
                raise TypeError(f"a Python function is needed, not {type(callee).__name__!r}")
        self.function, self.args, self.kwargs = callee, args, kwargs

    def put_to(self, compiler: Callable[..., T], option: object) -> T:
        """Call a function of the extension module that compiles."""
        try:
            inspect.signature(self.function, follow_wrapped=False).bind(*self.args, **self.kwargs)
        except TypeError as error:
            raise TypeError(f"{self.function.__qualname__}(): {error}") from None
        if refusal := find_refusal(self.function.__code__):
            raise needs_python(*refusal)
        return compiler(
            self.function, option, *with_hollow_arrays(self.args), **with_hollow_arrays(self.kwargs)
        )
