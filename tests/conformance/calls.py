"""Argument binding, nested calls, recursion, methods and function objects."""

import copy
import functools
import inspect
import math
import pickle

import numpy as np

from .helpers import attempt, wave


def module_level_square(x):
    return x * x


def case_native_defaults_and_keywords(jit):
    """Defaults, keywords in any order and keyword-only parameters bind correctly."""

    @jit
    def f(x, /, scale=2.0, *, shift=1):
        return x * scale - shift

    return f(3), f(3, 4), f(3, shift=0.5), f(3, shift=2, scale=5)


def case_native_calls_plain_helper(jit):
    """An undecorated numeric helper can be called with several types."""

    @jit
    def f(a, n):
        return module_level_square(a), module_level_square(n), module_level_square(a[0])

    return f(wave(3), 7)


def case_native_calls_decorated_helper(jit):
    """One decorated function can call another that mutates a view."""

    @jit
    def scale(row, by=2.0):
        row *= by
        return row.sum()

    @jit
    def f(m):
        return scale(m[0]) + scale(m[:, 1], by=-1.0)

    m = wave(3, 3)
    return f(m), m


def case_native_recursion(jit):
    """A function can call itself twice per level."""

    @jit
    def paths(r, c):
        if r == 0 or c == 0:
            return 1
        return paths(r - 1, c) + paths(r, c - 1)

    return paths(0, 3), paths(6, 7)


def case_inner_function_and_lambda(jit):
    """Inner functions read the current value of enclosing variables."""

    @jit
    def f(x):
        k = 1.0

        def add(v):
            return v + k

        twice = lambda v: add(add(v))
        first = twice(x)
        k = 10.0
        return first, twice(x)

    return f(0.5)


def case_function_argument(jit):
    """A function passed as an argument may differ between calls."""

    @jit
    def midpoint(g, n):
        s = 0.0
        for i in range(n):
            s += g((i + 0.5) / n)
        return s / n

    return midpoint(module_level_square, 50), midpoint(math.cos, 50), midpoint(lambda x: 1 - x, 50)


def case_binding_errors(jit):
    """Bad calls raise the interpreter's own TypeError."""

    @jit
    def f(a, /, b, c=1, *, d):
        return a + b + c + d

    return (
        f(1, 2, d=3),
        attempt(f),
        attempt(f, 1, 2),
        attempt(f, 1, 2, 3, 4, d=1),
        attempt(f, 1, 2, b=2, d=1),
        attempt(f, a=1, b=2, d=1),
        attempt(f, 1, 2, d=1, zzz=0),
    )


def case_star_args_and_kwargs(jit):
    """Extra arguments arrive as a tuple and an ordered dict."""

    @jit
    def f(first, *rest, **named):
        return first, rest, list(named.items()), max(first, 0, *rest)

    return f(1), f(*[1, 2.5, 3], z=1, **{"a": 2, "self": 3})


def case_mutable_default(jit):
    """A mutable default is shared between calls."""

    @jit
    def f(x, total=np.zeros(1), seen=[]):
        total += x
        seen.append(x)
        return total[0], len(seen)

    return f(1), f(2), f(3, np.zeros(1), []), f(4)


def case_unbounded_recursion(jit):
    """Runaway recursion raises RecursionError and the function still works after."""

    @jit
    def f(n):
        return 0 if n == 0 else 1 + f(n - 1)

    try:
        outcome = f(-1)
    except RecursionError:
        outcome = "too deep"
    return outcome, f(50)


def case_returned_closure(jit):
    """Returned closures keep separate state."""

    @jit
    def counter(n):
        def step(by):
            nonlocal n
            n += by
            return n

        return step

    a, b = counter(0), counter(100)
    return a(1), a(2), b(0.5), a(3)


def case_method_kinds(jit):
    """Decorated functions work as methods, class and static methods and properties."""

    class Box:
        unit = 3

        def __init__(self, v):
            self.v = v

        @jit
        def grow(self, k):
            self.v *= k
            return self.v

        @classmethod
        @jit
        def units(cls, n):
            return cls.unit * n

        @staticmethod
        @jit
        def half(x):
            return x / 2

        @property
        @jit
        def area(self):
            return self.v**2

    b = Box(2)
    return b.grow(3), Box.grow(b, 2), b.units(2), b.half(5), b.area


def case_operator_overloading(jit):
    """User operators, reflected ones included, are dispatched."""

    class Left:
        def __add__(self, other):
            return NotImplemented

    class Right:
        def __radd__(self, other):
            return "radd", type(other).__name__

    @jit
    def f(a, b):
        return a + b

    return f(1, 2), f(Left(), Right()), f(1.5, Right()), attempt(f, Left(), 1)


def case_metadata_is_kept(jit):
    """Name, docstring and signature are those of the original function."""

    @jit
    def f(x: float, n: int = 3) -> float:
        """Raise x to the n."""
        return x**n

    f.note = "kept"
    return f.__name__, f.__qualname__, f.__doc__, f.__module__ == __name__, str(inspect.signature(f)), f.note


def case_annotations_do_not_convert(jit):
    """Annotations have no effect on argument or result types."""

    @jit
    def f(x: int, y: float) -> int:
        z: int = x * y
        return z

    return f(2.5, 3), f(2, 3), f("ab", 2)


def case_pickle_by_reference(jit):
    """A decorated module-level function pickles and copies as itself."""
    global published

    @jit
    def published(x):
        return x + 1

    try:
        before = published(1)
        clone = pickle.loads(pickle.dumps(published))
        return before, clone(2.5), clone is published, copy.deepcopy(published) is published
    finally:
        del published


def case_stacked_with_other_decorators(jit):
    """Caching and partial application wrap a decorated function."""
    calls = []

    @functools.lru_cache(maxsize=None)
    @jit
    def f(n):
        calls.append(n)
        return n if n < 2 else f(n - 1) + f(n - 2)

    return functools.partial(f, 12)(), calls
