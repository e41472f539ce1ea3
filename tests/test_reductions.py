"""sum, prod, mean, min, max, any and all, against NumPy.
Most inputs are small whole numbers, whose sum is the same in any order."""

import math

import numpy as np
import pytest

import anfora
from differential import DTYPES, check, lines

NAMES = ["sum", "prod", "mean", "min", "max", "any", "all"]


def whole_numbers(shape, dtype=float):
    return np.random.default_rng(2).integers(0, 100, shape).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(dtype):
    names = ["sum", "mean", "any", "all"] if np.dtype(dtype).kind == "c" else NAMES
    snippets = [f"a.{name}({axis})" for name in names for axis in ("", "0")]
    check(snippets, a=(whole_numbers((3, 5)) % 4).astype(dtype))


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_axes_and_layouts(axes):
    snippets = [f"np.sum(a, {axis})" for axis in (None, 0, 1, -1, (0, 1), (2, 0), (1, 2), ())]
    snippets += lines(
        "np.amax(a, 1, keepdims=True) ;; np.amin(a, keepdims=True) ;; a.mean((0, 2), keepdims=True)"
    )
    for shape in (2, 3, 4), (1, 9, 1), (5, 1, 33), (0, 2, 2):
        a = whole_numbers(shape).transpose(axes)
        check(snippets[: None if a.size else -3], a=a)
    check(snippets, a=whole_numbers((4, 5, 6)).transpose(axes)[::-1, 1:, ::-1])


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_each_element_counts_once(dtype):
    snippets = lines("a.sum() ;; a.max() ;; a.min() ;; (a < 0).any() ;; (a >= 0).all() ;; a[::2].sum()")
    for n in *range(1, 70), 127, 128, 129, 1023, 1025, 4097, 100_003:
        for i in {0, n // 2, n - 1}:
            a = whole_numbers(n, dtype)
            a[i] = -5
            check(snippets, a=a)


@pytest.mark.parametrize("shape", [(1, 900_001), (900_001, 1), (3, 300_001), (300_001, 3), (1001, 1003)])
def test_arrays_large_enough_for_threads(shape):
    snippets = [f"a.{name}({axis})" for name in ("sum", "max", "mean") for axis in ("", "0", "1")]
    check([*snippets, "(a * a + 1).sum(1)", "(a - a.max(0)).min()"], a=whole_numbers(shape))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_sums_are_accurate(dtype):
    total = anfora.jit(lambda a: a.sum(), strict=True)
    for a in np.full(2_000_000, 0.1, dtype), np.random.default_rng(3).random(1_000_001, dtype):
        true = math.fsum(a.tolist())
        assert abs(float(total(a)) - true) <= max(abs(float(a.sum()) - true), 4 * np.spacing(dtype(true)))


def test_leading_axes_are_added_in_numpys_order():
    check(["a.sum(0)", "a.mean(0)"], a=np.random.default_rng(4).random((500, 19), np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_values_and_their_warnings(dtype):
    most = np.finfo(dtype).max
    snippets = [f"a.{name}({axis})" for name in NAMES for axis in ("", "0")]
    for values in [np.nan, 1], [np.inf, 1], [np.inf, -np.inf], [most, most], [np.inf, 0], [-0.0, -0.0]:
        check(snippets, a=np.array(values, dtype)[:, None])
        for n in 3, 40:
            a = np.ones((n, 2), dtype)
            a[[0, -1], 1] = values
            check(snippets, a=a)


def test_nothing_to_reduce():
    for shape in (0, 3), (3, 0):
        for name in NAMES:
            check([f"a.{name}()", f"a.{name}(0)"], native=name != "mean", a=np.zeros(shape))
    check([f"a.{name}()" for name in NAMES], a=np.array(2.5))


def test_arguments():
    check(["a.sum(keepdims=2**40)"], a=np.ones(2))
    snippets = lines("""
        a.sum(axis=k) ;; a.sum(dtype=np.int8) ;; a.sum(0, "f4") ;; a.sum(dtype=bool) ;; a.mean(dtype="f4")
        a.sum(0, out=o) ;; np.max(a, 0, o) ;; a.mean(0, out=o) ;; a.sum(out=o[0, ...]) ;; a.sum(0, out=a[0])
        a.sum(keepdims=k) ;; a.sum(2) ;; a.sum((0, 0)) ;; a.sum(True) ;; a.sum(1, out=o)
        a.sum(keepdims=1.0) ;; a.sum(1.0) ;; a.any(0, out=np.ones(4, bool)) ;; np.prod(a[0]) ;; np.mean(a)
        np.all(a, k)
    """)
    for k in 0, 1:
        check(snippets, a=whole_numbers((3, 4)), o=np.zeros(4), k=k)
    check(
        ["a.sum(keepdims=np.True_)", "a.max(keepdims=None)", "a.mean(0, int)"],
        native=False,
        a=np.ones((2, 2)),
    )
