"""Native code leaves reference counts as it found them, however it ends."""

import contextlib
import gc
import os
import sys
import tracemalloc
import weakref
from unittest import mock

import numpy as np
import pytest

import anfora
from scenarios import Run

ROUNDS = 300

SOURCE = """
def same(x):
    return x
def nest(n, x):
    return [nest(n - 1, x), x] if n else x
def f(items, table, p, text, a, divisor):
    kept = None
    for i in range(3):
        x = items[i]
        {}
        kept = x if i % 2 else kept
        p.y = 1000.5 / (divisor + i)
    return kept
"""

STEPS = [
    "items[i], items[0] = items[0], x",
    "items.append(x); items.pop()",
    "table[text] = table.get(text, x); table[i + 1000] = x; del table[i + 1000]",
    "p.x = x; x = same(p).x",
    "x = Point(x, [x, text]); x.y.append(x.x)",
    "x = (x, text, i * 1000); table[1] = x; x = x[0]",
    "text += text[i]; table[2] = text",
    "x = (lambda y=x: (y, p))()",
    "x = [y for y in items if y is not x]",
    "x = max(id(y) for y in items); x = None",
    "x = nest(3, x)",
    "table[3] = a[i:]; x = table[3] * 2.0",
    "table[4] = a + 1; x = table[4][1:]",
    "for key, value in table.items(): x = value",
    "x = repr(x) + text if i == 2 and divisor > 0 else x",
    "x = 2**62 * (i + 1) * 2",
]


NEED_PYTHON = "repr", "id(", "**", "del ", "a[i:]"


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("stress", ["", "1"])
def test_nothing_leaks(step, stress):
    run = Run(SOURCE.format(step), anfora.jit(strict=not any(word in step for word in NEED_PYTHON)))
    make = eval("lambda: ([Point(k) for k in range(3)], Point(0), 'é' + str(id(0)), np.ones(4))", run.scope)
    items, p, text, a = make()
    watched = [*items, p, text, a, run.scope["Point"], run.scope["same"]]

    def call_often():
        for k in range(ROUNDS):
            # A third of the calls raise.
            with pytest.raises(ZeroDivisionError) if k % 3 == 0 else contextlib.nullcontext():
                run.function(items[:], {text: p}, p, text, a, -1 if k % 3 == 0 else 1)
        p.x = 0
        gc.collect()
        return sys.getallocatedblocks(), [sys.getrefcount(each) for each in watched]

    run.function.__wrapped__(items[:], {text: p}, p, text, a, 1)
    p.x = 0
    with mock.patch.dict(os.environ, ANFORA_STRESS=stress):
        for _ in range(2):
            run.function(items[:], {text: p}, p, text, a, 1)
        call_often()
        blocks, counts = call_often()
        later_blocks, later_counts = call_often()
        # Other threads allocate too, now and then. A leak grows in every batch.
        growth = later_blocks - blocks
        if growth >= ROUNDS // 10:
            growth = call_often()[0] - later_blocks
    assert later_counts == counts
    assert growth < ROUNDS // 10
    assert run.function.stats()["compiles"]

    # The compiled function lives on, and must hold none of them.
    watchers = [weakref.ref(each) for each in (*items, p, a)]
    watched.clear()
    items = p = a = None
    gc.collect()
    assert [watcher() for watcher in watchers] == [None] * 5


def test_arrays_that_pass_through_containers_are_freed():
    source = """
    def f(held, n):
        for i in range(n):
            held[0] = np.ones(10_000)[1:]
            held[0] = held[0] + 1
    """
    f, held = Run(source, anfora.jit(strict=True)).function, [np.ones(1)]
    f(held, 2)
    tracemalloc.start()
    f(held, 200)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 80_000 <= peak < 10 * 80_000
