"""Jitted functions are pickled as plain ones are: by name, or by value where cloudpickle cannot import them.

The name of the original function leads to the jitted one, so picklers get a twin of it instead, whose name
leads to an attribute of the jitted one. Each pickler then makes its own choice.
"""

import copyreg
import functools
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ._core import Jitted

TWIN = "_anfora_twin"

# By the id of its twin, or of the function that a twin was unpickled as.
owners: "weakref.WeakValueDictionary[int, Jitted[..., Any]]" = weakref.WeakValueDictionary()


def look_like(target: Any, model: Any) -> None:
    """Copy the name, the documentation and the attributes of one function to another."""
    for name in functools.WRAPPER_ASSIGNMENTS:
        if hasattr(model, name):
            setattr(target, name, getattr(model, name))
    if isinstance(model, FunctionType | Jitted):
        vars(target).update(
            {
                name: value
                for name, value in vars(model).items()
                if name not in (TWIN, "__wrapped__", *functools.WRAPPER_ASSIGNMENTS)
            }
        )


def wrap(function: Any, mode: int, strict: bool, fastmath: bool, gpu: bool) -> "Jitted[..., Any]":
    original = function.__wrapped__ if isinstance(function, Jitted) else function
    jitted: Jitted[..., Any] = Jitted(original, mode, strict, fastmath, gpu)
    look_like(jitted, function)
    if isinstance(original, FunctionType):
        twin = FunctionType(original.__code__, original.__globals__, closure=original.__closure__)
        vars(jitted)[TWIN] = twin
        owners[id(twin)] = jitted
    return jitted


def revive(twin: FunctionType, mode: int, strict: bool, fastmath: bool, gpu: bool) -> "Jitted[..., Any]":
    """If the function refers to itself, this is called twice, and first with a twin that is unfinished."""
    jitted = owners.get(id(twin))
    if jitted is None:
        jitted = owners[id(twin)] = wrap(twin, mode, strict, fastmath, gpu)
    if jitted.__wrapped__ is twin:
        twin.__qualname__ = twin.__qualname__.removesuffix(f".{TWIN}")
        look_like(jitted, twin)
    return jitted


def reduce(jitted: Any) -> str | tuple[Callable[..., Any], tuple[Any, ...]]:
    twin, original = vars(jitted).get(TWIN), jitted.__wrapped__
    if twin is None or id(owners.get(id(twin))) != id(jitted):
        return str(jitted.__qualname__)
    look_like(twin, jitted)
    twin.__qualname__ += f".{TWIN}"
    for name in "__code__", "__defaults__", "__kwdefaults__":
        setattr(twin, name, getattr(original, name))
    return revive, (twin, jitted._mode, jitted._strict, jitted._fastmath, jitted._gpu)


copyreg.pickle(Jitted, reduce)
