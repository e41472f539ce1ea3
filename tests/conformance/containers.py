"""Tuples, lists, dicts, sets, strings and records."""

import collections
import dataclasses

import numpy as np

from .helpers import attempt, wave

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass
class Body:
    position: np.ndarray
    speed: float
    steps: int = 0


def case_tuples(jit):
    """Tuples can be unpacked, indexed, compared and returned nested."""

    @jit
    def f(t, a):
        n, (x, y) = t
        rows, cols = a.shape
        return (y, x), t[0] + rows * cols, (n, x) < (n, y), a.shape[::-1], len(t)

    return f((3, (1.5, 2.5)), wave(2, 5))


def case_namedtuple_argument(jit):
    """Namedtuple fields are read by name, by index and by unpacking."""

    @jit
    def f(p):
        x, y = p
        return p.x * p[1] + x - y

    return f(Point(2, 0.5)), f(Point(wave(3), 2))


def case_local_list_as_stack(jit):
    """A local list of ints works as a stack."""

    @jit
    def f(n):
        stack = [n]
        leaves = 0
        while stack:
            v = stack.pop()
            if v < 2:
                leaves += 1
            else:
                stack.append(v // 2)
                stack.append(v // 3)
        return leaves

    return f(1), f(500)


def case_namedtuple_result(jit):
    """A namedtuple result keeps its class."""

    @jit
    def f(p):
        return Point(y=p.x, x=p.y)._replace(y=0.5)

    r = f(Point(1, 2))
    return type(r) is Point, tuple(r)


def case_dataclass_is_updated(jit):
    """Field updates reach the caller's dataclass instance."""

    @jit
    def f(b, n):
        for _ in range(n):
            b.position += b.speed
            b.speed *= 0.5
            b.steps += 1

    start = np.zeros(2)
    b = Body(start, 4.0)
    f(b, 3)
    return b.position is start, start, b.speed, b.steps


def case_list_argument_is_shared(jit):
    """A list argument is mutated in place and may hold mixed types."""

    @jit
    def f(a, b):
        a.append(2.5)
        a[0] += 1
        b += [None]
        return a, len(a)

    xs = [1]
    r, n = f(xs, xs)
    return r is xs, n, xs


def case_list_changes_while_iterated(jit):
    """Iteration sees items appended during the loop."""

    @jit
    def f(xs):
        for x in xs:
            if x > 1:
                xs.append(x // 2)
        return xs

    return f([9, 4]), f([])


def case_dict_order_and_equal_keys(jit):
    """Dicts keep insertion order and treat 1, 1.0 and True as one key."""

    @jit
    def f(keys):
        d = {}
        for k in keys:
            d[k] = d.get(k, 0) + 1
        d[7] = d.pop(7)
        return list(d.items())

    return f([7, 1, 1.0, True, -3, 7]), attempt(f, [2]), attempt(f, [[2]])


def case_set_operations(jit):
    """Set algebra and in-place updates reach the caller's set."""

    @jit
    def f(s, n):
        evens = set(range(0, n, 2))
        s |= {n}
        return sorted(s & evens), sorted(s ^ evens), 2.0 in s

    s = {1, 2, 3}
    return f(s, 6), sorted(s)


def case_strings(jit):
    """Strings index by code point and their methods work."""

    @jit
    def f(s):
        total = 0
        for ch in s:
            total += ord(ch)
        return total, s[::-1], s.upper(), s.split(" "), s[-1]

    return f("stra\u00dfe \U0001f600"), attempt(f, "")


def case_formatted_strings(jit):
    """Formatting tells Python scalars from NumPy scalars."""

    @jit
    def f(a, n):
        x = a[0] * 2
        return f"{x!r} {x} {float(x)!r} {x:8.3f} {n:#06x} {n / 3} {a}", "%d|%g" % (n, x)

    return f(np.array([0.1, 2.0]), 255), f(np.array([0.1], np.float32), -1)


def case_unpacking_errors(jit):
    """Unpacking checks the number of values."""

    @jit
    def f(v):
        a, b = v
        return a + b

    return [attempt(f, v) for v in ((1, 2), np.arange(2), np.arange(3), [1], 5)]


def case_sorted_with_key(jit):
    """Sorting with a key is stable, also in reverse."""

    @jit
    def f(xs):
        return sorted(xs, key=abs), sorted(xs, key=lambda v: v % 3, reverse=True), max(xs, key=abs)

    return f([3, -1, 1.0, -3, 2])
