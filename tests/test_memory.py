"""Temporaries vanish, and the buffers that remain are freed as soon as they are dead."""

import contextlib
import gc

import numpy as np
import pytest

import anfora
from anfora._core import memory_usage
from compare import assert_same

SIDE = 512
ARRAY = 8 * SIDE * SIDE


def arrays_at_peak(f, *args):
    """Check the result and that nothing leaks. Return the most memory in use, in arrays of SIDE x SIDE."""
    copies = [np.copy(a) if isinstance(a, np.ndarray) else a for a in args]
    gc.collect()
    before, _ = memory_usage()
    assert_same((f(*copies), copies), (anfora.jit(f, strict=True)(*args), list(args)))
    after, peak = memory_usage()
    assert after == before
    return round((peak - before) / ARRAY)


def plate():
    return np.random.default_rng(0).random((SIDE, SIDE))


def test_a_chain_that_ends_in_a_row_sum_needs_no_array():
    def f(x, y):
        r = np.sqrt(x * x + y * y)
        return (np.exp(-r) * np.sin(10 * r) ** 2).sum(axis=1)

    assert arrays_at_peak(f, plate(), plate().T) == 0


def test_a_stencil_needs_a_buffer_only_if_its_arrays_overlap():
    def f(a, b):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])

    assert arrays_at_peak(f, plate(), plate()) == 0
    assert arrays_at_peak(lambda a: f(a, a), plate()) == 1


def test_a_helper_is_fused_with_its_caller():
    def scaled(x, by=None):
        if by is None:
            return x * 2
        return x * by

    assert arrays_at_peak(lambda x: scaled(scaled(x) + 1, by=3), plate()) == 1


def test_a_loop_frees_each_array_as_it_makes_the_next():
    def f(x, steps):
        for i in range(steps):
            x = x * 0.5 + 1 if i % 3 else x[::-1] - 1
        return x

    assert arrays_at_peak(f, plate(), 20) == 2


def test_arrays_are_handed_through_a_recursion():
    def f(x, n):
        if n == 0:
            return x, x + 1
        kept, _ = f(x, n - 1)
        return kept + 1, kept

    assert arrays_at_peak(f, plate(), 12) <= 3


def test_a_choice_between_arrays_keeps_the_one_chosen():
    def f(x, k):
        chosen = (x + 1, x + 2)[k]
        return (x * 3)[::2].sum() + chosen

    assert arrays_at_peak(f, plate(), 1) <= 3


def test_an_exception_frees_everything():
    f = anfora.jit(lambda x, i: (x + 1)[i:][i])
    before, _ = memory_usage()
    with contextlib.suppress(IndexError):
        f(plate(), SIDE)
    gc.collect()
    assert memory_usage()[0] == before


def test_a_result_owns_its_data_and_can_be_resized():
    result = anfora.jit(lambda n: np.ones(n), strict=True)(3)
    assert result.base is None
    result.resize(100_000, refcheck=False)
    assert result.sum() == 3


def test_too_large_an_array_raises_as_numpy_does():
    f = anfora.jit(lambda n: np.zeros((n, n)), strict=True)
    with pytest.raises(ValueError, match="too big"):
        f(2**40)
    with pytest.raises(MemoryError):
        f(2**28)
