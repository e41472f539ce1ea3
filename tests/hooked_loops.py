"""A program whose loops the preload hook takes over. It prints the same with the hook as without.

A function is called once, so its loops are the only way in. One whose name begins with `native` has to have
a loop that ends up compiled.
"""

import contextlib
import signal
import sys
import traceback
import warnings

import numpy as np

CASES = []


def case(function):
    CASES.append(function)
    return function


def where(error):
    return [(entry.name, entry.lineno, entry.colno) for entry in traceback.extract_tb(error.__traceback__)]


@case
def native_ways_out():
    total, found = 0, None
    for i in range(500):
        if i % 7 == 0:
            continue
        total += i
        if total > 10**9:
            found = i
            break
    else:
        total = -total
    n = 27
    while True:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        if 1 <= n < 2:
            break
    for j in range(10**6):
        for k in range(3):
            if j * k == 1000:
                return total, found, i, n, j, k


@case
def native_iterators():
    total = 0.0
    values = [0.5 * i for i in range(300)]
    for x in values:
        total += x
        if len(values) < 400:
            values.append(1.0)
    for i, (x, y) in enumerate(zip(values, reversed(values))):
        total += i * x - y
    for letter in "anfora" * 50:
        total += ord(letter)
    shared = iter(range(600))
    for i in shared:
        total += i * next(shared)
    return total, {k: [k * j for j in (1, 2) if j] for k in range(100)}[99]


@case
def native_arrays():
    a = np.linspace(0, 1, 50)
    before = a
    for _ in range(100):
        change = a[2:] - 2 * a[1:-1] + a[:-2]
        a[1:-1] += 0.25 * change + 1
    return a is before, a.tolist(), change.tolist()


@case
def native_caught_outside():
    values, total = list(range(300)), 0
    try:
        for i in range(400):
            last = i
            total += values[i]
    except IndexError as error:
        return total, last, where(error), error.__traceback__.tb_frame is sys._getframe()


def reciprocal(x):
    return 1 / x


@case
def native_caught_inside():
    total, seen = 0.0, []
    for i in range(-300, 300):
        try:
            total += reciprocal(i)
        except ZeroDivisionError as error:
            seen.append((i, where(error)))
        finally:
            total += 1
    return total, seen


@case
def native_uncaught():
    for i in range(300, -1, -1):
        x = reciprocal(i) + 1
    return x


@case
def context_managers():
    log = []

    class Logged:
        def __enter__(self):
            log.append("in")

        def __exit__(self, kind, error, entry):
            log.append(kind and (kind.__name__, entry.tb_lineno))
            return True

    with contextlib.nullcontext():
        for i in range(100):
            with Logged():
                [reciprocal(i - j) for j in (50, 200)]
                if i == 80:
                    break
    return i, log


@case
def native_cells():
    scale, total = 3, 0

    def add(x):
        nonlocal total
        total += x * scale

    for i in range(300):
        scale = i % 5
        add(i)
    return total, scale


@case
def changing_types():
    x, text = 1, ""
    for i in range(200):
        x = x * 3 + 1
        text += str(i)
        if i == 150:
            late = x
        if i == 170:
            del late
    return x, text, sorted(locals())


def native_sums():
    for row in range(3):
        total = 0
        for i in range(3000):
            total += i * row
        yield total


@case
def generator():
    return list(native_sums())


@case
def finalisers():
    log = []

    class Noisy:
        def __del__(self):
            log.append("del")

    for i in range(20):
        _held = Noisy()
        log.append(i)
    return list(log)


def complain():
    warnings.warn("hot", stacklevel=3)


@case
def stack_depth():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        total = 0
        for i in range(300):
            for j in range(50):
                total += j
            if i == 250:
                complain()
    return total, [warning.lineno for warning in caught]


@case
def native_signal():
    def stop(*_):
        raise KeyboardInterrupt

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    turns = 0
    try:
        for _ in range(10**15):
            turns = turns % 1000 + 1
    except KeyboardInterrupt:
        return turns > 0


for function in CASES:
    try:
        print(function.__name__, function())
    except ZeroDivisionError as error:
        print(function.__name__, where(error), error.__traceback__.tb_next.tb_frame.f_locals)


def scaled(x):
    return x * factor


total = 0
for step in range(500):
    factor = step % 3
    total += scaled(step)
    if step == 400:
        sum = step
print(total, step, factor, sum, [total + k for k in range(100)][-1])

try:
    for step in range(500):
        total -= 100 // (450 - step)
except ZeroDivisionError as error:
    print(total, step, where(error))


class Table:
    size = 0
    for row in range(300):
        size += row


print(Table.size, Table.row)
