"""Where a compiler is tempted to differ: the classes of errors, lazy iterators, and NumPy's empty cases."""

import math
import random
import sys
from collections import Counter, deque
from enum import Enum

import numpy as np

one = len(sys.argv) - 1
row = np.arange(4.0)


class Key(Enum):
    UP = "k"
    DOWN = "j"
    NORTH = "k"


def unbound():
    if one > 1:
        late = 0
    return late


def errors():
    for fail in [
        unbound,
        lambda: [1, 2][one / 1],
        lambda: row[one / 1],
        lambda: row.sum(1),
        lambda: np.arange(0, 5, one - 1).size,
        lambda: int(math.inf * one),
        lambda: int(math.nan * one),
        lambda: ord("ab" * one),
        lambda: one - "a",
        lambda: np.nanargmax(row * np.nan),
        lambda: Key["LEFT" * one],
        lambda: pow(2, -one, 4),
        lambda: math.fsum([math.inf, -math.inf * one]),
        lambda: np.array([math.nan for _ in range(one)], int).size,
    ]:
        try:
            fail()
        except Exception as error:
            print(type(error).__name__)
    for fail in lambda: [one][:0].pop(), lambda: "a".index("b" * one), lambda: Key("h" * one):
        try:
            fail()
        except (IndexError, ValueError) as error:
            print(error)


def containers():
    distinct, powers, counts, table = [], deque([1]), Counter(), {}
    distinct.extend(x for x in [1, 2, one, 3] if x not in distinct)
    powers.extend(powers[-1] * 2 for _ in range(3))
    counts.update(len(counts) for _ in range(3))
    table.update((key, len(table)) for key in Key)
    print(distinct, powers, counts, table, Key("j" * one), Key["NORTH" * one])
    left = alias = set(range(5 * one))
    left -= {1}
    left &= {0, 1, 2, 7}
    print(sorted(alias), sorted(left ^ {2, 3}), left.issubset(range(3)), left.isdisjoint([0]))
    print(sum(distinct[:0], True), sum(distinct, 0.5))


def numbers():
    for _ in range(2000):
        x, y = random.getrandbits(63) >> random.randrange(12), random.getrandbits(random.randrange(64)) + 1
        a, b = random.gauss(0, 1), random.gauss(0, 10.0 ** random.choice([0, 0, 200, -200]))
        print(x / y, y / -(x + 1), a**2, (a + 1) ** 2, math.hypot(a, b), math.dist((a, b, 1), (b, 0, a)))
    print(math.hypot(math.nan, -math.inf * one), math.hypot(math.nan, one), math.hypot(0, one - 1))
    print(
        pow(3, -2 * one, -7), pow(10, -one, 2**61 - 1), math.fsum([1, -math.inf * one]), math.fsum([math.nan])
    )


def arrays():
    gaps = np.array([[np.nan, np.nan], [one, np.nan], [-np.inf, np.nan]])
    print(np.std(row[:one], ddof=1), np.var(row[: one - 1]), np.median(row[: one - 1]))
    print(np.nanmean(gaps, 1), np.nanmax(gaps, 1), np.nanvar(gaps, 1, ddof=1), gaps.mean(1, where=gaps > 0))
    print((gaps[1:] + 1j).astype(np.float32), np.array([k * 127.9 for k in range(-one, 2)], dtype=np.int8))
    print([np.arange(2000 * one), np.zeros((one - 1, 2), np.int8)])
    for precision in range(12):
        np.set_printoptions(precision, random.choice([5, 99]), 2, 20 + 9 * precision, precision % 3 == 1)
        sample = np.array([random.gauss(0, 10.0 ** random.randrange(-5, 4)) for _ in range(12)])
        print(sample, [sample.reshape(2, -1), sample[:2].astype(np.float32)])


random.seed(1)
errors()
containers()
numbers()
arrays()
