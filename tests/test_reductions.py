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


@pytest.mark.parametrize("n", [1, 2047, 2049, 700_001])
def test_searches_stop_at_the_first_find(n):
    snippets = lines("""
        m.argmax() ;; (~m).argmin() ;; m.argmin() ;; m.any() ;; (~m).all() ;; m[::-1].argmax() ;; x.argmax()
        (x > 0).argmax(keepdims=True) ;; (-x).argmin() ;; np.stack((m, m), 1)[::2].any() ;; m[None].argmax(1)
    """)
    for places in [], [0], [n - 1], [n // 2, n - 1], list(range(n // 3, n, 1000)):
        m = np.zeros(n, bool)
        m[places] = True
        check(snippets, m=m, x=m.astype(np.float32))


def test_a_search_still_gives_the_warnings_of_later_elements():
    x = np.ones(100_000)
    x[-1] = 0
    check(["(1 / x > 0).any()", "(np.log(x) == 0).argmax()"], x=x)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_windows_of_any_width(dtype):
    snippets = [f"a[:, :, 1:k, 2 : k + 1].{name}((2, 3))" for name in ("max", "min", "sum", "any")]
    for k in 2, 4, 9, 10, 40:
        check(snippets, a=whole_numbers((3, 70, 41, 43), dtype), k=k)


@pytest.mark.parametrize("rows", [0, 1, 3, 4, 9, 150])
def test_rows_that_share_a_factor_keep_numpys_order(rows):
    rng = np.random.default_rng(5)
    a, w = rng.random((rows, 5, 70), np.float32), rng.random((5, 70, 19), np.float32)
    check(["(a[..., None] * w).sum((1, 2))", "(a[:, 0, :, None] + w[0]).min(1)"], a=a, w=w)


@pytest.mark.parametrize("place", [0, 17, 300, 998])
def test_an_error_anywhere_in_a_long_sum_is_reported(place):
    snippets = lines("(a * a).sum() ;; (a * b).sum(1) ;; (a[:, :, None] * b.T).sum(1) ;; (a - b).sum(0)")
    for value in 1e200, np.inf, np.nan:
        a = np.ones((5, 1000))
        a[3, place] = value
        check(snippets, a=a, b=a.copy())
