"""State outside the function that changes between or during calls."""

import contextlib

import numpy as np

from .helpers import attempt, wave

GAIN = 2.0
TABLE = np.zeros(3)
TICKS = 0


def helper(x):
    return x + 1


@contextlib.contextmanager
def restored(*names):
    """Put the named globals back as they were, removing new ones."""
    space = globals()
    saved = {n: space[n] for n in names if n in space}
    try:
        yield space
    finally:
        for n in names:
            space.pop(n, None)
        space.update(saved)


def case_native_global_value_changes(jit):
    """A rebound global is seen by the next call."""

    @jit
    def f(x):
        return x * GAIN

    with restored("GAIN") as space:
        out = [f(3.0)]
        for v in (5.0, 0.0, -0.0):
            space["GAIN"] = v
            out.append(f(3.0))
    return out


def case_native_global_array_contents_change(jit):
    """A global array is read afresh after mutation and after rebinding."""

    @jit
    def f(i):
        return TABLE[i] + TABLE.sum()

    with restored("TABLE") as space:
        space["TABLE"] = np.ones(3)
        first = f(1)
        TABLE[1] = 10
        second = f(1)
        space["TABLE"] = np.arange(6.0)
        return first, second, f(5)


def case_native_closure_value_changes(jit):
    """A rebound closure variable is seen by the next call."""
    n = 2

    @jit
    def f(x):
        for _ in range(n):
            x *= 3
        return x

    first = f(1)
    n = 5
    return first, f(1)


def case_closures_share_code_not_values(jit):
    """Functions made by one factory each use their own captured value."""

    def make(k):
        @jit
        def f(a):
            return a * k

        return f

    made = [make(k) for k in (1, 1.0, 2, True)]
    return [g(np.arange(3)) for g in made + made]


def case_argument_types_alternate(jit):
    """Equal arguments of different types give results of different types."""

    @jit
    def f(x):
        return x + x

    return [f(v) for v in (1, 1.0, True, np.int8(1), np.float32(1), 1 + 0j, np.ones(1), np.ones((1, 1)), 1)]


def case_global_changes_type_or_vanishes(jit):
    """A global may change type or be deleted between calls."""

    @jit
    def f(x):
        return x * GAIN

    with restored("GAIN") as space:
        out = [f(2)]
        for v in (3, np.arange(2), "ab"):
            space["GAIN"] = v
            out.append(f(2))
        del space["GAIN"]
        return out, attempt(f, 2)


def case_global_written_before_error(jit):
    """Stores to a global are visible even when the function then raises."""

    @jit
    def f(n):
        global TICKS
        for i in range(n, -1, -1):
            TICKS += 1
            TICKS += 6 // i

    with restored("TICKS"):
        return attempt(f, 3), TICKS


def case_global_changes_during_call(jit):
    """A global rebound by a callee is seen in the same loop."""

    def bump():
        globals()["GAIN"] += 1

    @jit
    def f(n):
        s = 0.0
        for _ in range(n):
            s += GAIN
            bump()
        return s

    with restored("GAIN"):
        return f(4), GAIN


def case_callee_is_replaced(jit):
    """Rebinding a called global function takes effect."""

    @jit
    def f(x):
        return helper(x) * 2

    with restored("helper") as space:
        first = f(1)
        space["helper"] = lambda x: x - 0.5
        second = f(1)
    return first, second, f(1)


def case_builtin_is_shadowed(jit):
    """A new global hides the builtin of the same name."""

    @jit
    def f(x):
        return abs(x)

    first = f(-4)
    with restored("abs") as space:
        space["abs"] = lambda x: "shadowed"
        second = f(-4)
    return first, second, f(-4)


def case_numpy_function_is_patched(jit):
    """Replacing an attribute of the numpy module takes effect."""

    @jit
    def f(a):
        return np.tanh(a)

    a = wave(3)
    first, original = f(a), np.tanh
    np.tanh = np.negative
    try:
        second = f(a)
    finally:
        np.tanh = original
    return first, second, f(a)


def case_defaults_are_replaced(jit):
    """Assigning __defaults__ and __kwdefaults__ changes later calls."""

    @jit
    def f(x, k=2, *, c=0):
        return x * k + c

    first = f(5)
    f.__defaults__ = (0.5,)
    f.__kwdefaults__ = {"c": 100}
    return first, f(5)


def case_attribute_moves_between_class_and_instance(jit):
    """Attribute reads follow changes to the class and the instance."""

    class Config:
        rate = 2

    c = Config()

    @jit
    def f(x):
        return x * c.rate

    out = [f(10)]
    Config.rate = 3
    out.append(f(10))
    c.rate = 0.5
    out.append(f(10))
    Config.rate = property(lambda self: -1)
    return out, f(10)


def case_captured_containers_change(jit):
    """Captured lists and dicts are read afresh on each call."""
    weights, options = [1.0, 2.0], {"bias": 0}

    @jit
    def f(x):
        s = options["bias"]
        for w in weights:
            s += w * x
        return s

    first = f(2.0)
    weights.append(4)
    options["bias"] = 100
    second = f(2.0)
    options.clear()
    return first, second, attempt(f, 2.0)


def case_scalar_subclasses(jit):
    """Subclasses of int and float keep their own operators."""

    class Clock(int):
        def __add__(self, other):
            return (int(self) + other) % 12

    class Loud(float):
        def __add__(self, other):
            return "loud"

    @jit
    def f(x):
        return x + 5

    return f(9), f(Clock(9)), f(9.0), f(Loud(9))
