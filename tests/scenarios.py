"""Run a function on Python objects in CPython and compiled, and compare all that a caller can observe.

A scenario is the source of a module with a function `f`, and the arguments of some calls as text. Each way of
running it gets a module of its own, so that classes and globals may be changed freely.
"""

import collections
import enum
import os
import sys
import textwrap
import traceback
import types
import warnings
from unittest import mock

import numpy as np

import anfora

ROUNDS = 3
MOST_CHECKS = 150

HEADER = """
import bisect, collections, copy, dataclasses, enum, functools, heapq, math, pickle, sys, typing, weakref
import numpy as np

log = []

class Point:
    scale = 2
    def __init__(self, x, y=0.5):
        self.x = x
        self.y = y
    def norm(self):
        return self.x * self.x + self.y * self.y

class Mortal:
    def __init__(self, name):
        self.name = name
    def __del__(self):
        log.append(f"end of {self.name}")
"""


def describe(value, seen):
    """The types and values in an object, and which of its mutable parts are one and the same."""
    if isinstance(value, int | float | complex | str | bytes | range | np.generic | enum.Enum | None):
        return repr(value)
    if isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
        return value.__qualname__
    if not isinstance(value, tuple):
        if id(value) in seen:
            return f"#{seen[id(value)][0]}"
        seen[id(value)] = len(seen), value
    match value:
        case np.ndarray():
            parts = [str(value.dtype), value.shape, value.tolist()]
        case list() | tuple() | bytearray() | collections.deque():
            parts = value
        case dict():
            parts = value.items()
        case set() | frozenset():
            parts = sorted(map(repr, value))
        case _ if type(value).__module__ == "scenario":
            parts = [object.__getstate__(value)]
        case _:
            parts = []
    return f"{type(value).__name__}({', '.join(describe(part, seen) for part in parts)})"


def observe(function, call, scope):
    arguments = eval(f"[{call}]", scope)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments)
        except anfora.FallbackError:
            raise
        except Exception as error:
            places = [(frame.f_code.co_name, line) for frame, line in traceback.walk_tb(error.__traceback__)]
            result = f"{error!r} at {places[1:]} after {error.__context__!r}"
    outcome = describe((result, arguments, [str(w.message) for w in caught]), {})
    del result, arguments
    outcome += describe(scope["log"], {})
    scope["log"].clear()
    return outcome


class Run:
    """One module, and its function decorated or not."""

    def __init__(self, source, decorate):
        self.module = types.ModuleType("scenario")
        self.scope = vars(self.module)
        exec(compile(HEADER + textwrap.dedent(source), "<scenario>", "exec"), self.scope)
        self.function = decorate(self.scope["f"])

    def observe(self, calls):
        with mock.patch.dict(sys.modules, scenario=self.module):
            return [observe(self.function, call, self.scope) for call in calls]


def compare(plain, compiled, calls):
    __tracebackhide__ = True
    for call, expected, got in zip(calls, plain.observe(calls), compiled.observe(calls)):
        assert got == expected, (
            f"f({call}) with {compiled.function.stats()}\nexpected {expected}\n     got {got}"
        )


def check(source, *calls, native=True):
    """Assert that calls behave as in Python, also when they leave at each check in turn.

    If `native`, they must run no Python. Otherwise some of the function must still be compiled.
    """
    __tracebackhide__ = True
    plain, compiled = Run(source, lambda f: f), Run(source, anfora.jit(strict=native))
    for _ in range(ROUNDS):
        compare(plain, compiled, calls)
    assert compiled.function.stats()["compiles"]
    assert not (native and compiled.function.stats()["fallbacks"])

    plain, stressed = Run(source, lambda f: f), Run(source, anfora.jit(strict=native))
    with mock.patch.dict(os.environ, ANFORA_STRESS="1"):
        for _ in range(MOST_CHECKS):
            exits = stressed.function.stats()["exits"]
            compare(plain, stressed, calls)
            if stressed.function.stats()["exits"] == exits and stressed.function.stats()["compiles"]:
                break
    return compiled.function.stats()
