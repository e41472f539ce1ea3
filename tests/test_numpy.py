"""Every native function of NumPy against NumPy itself, over dtypes, layouts, and empty and special values."""

import os
import re
import warnings

import numpy as np
import pytest

import numpy_cases as cases
from differential import BATCH, check, compare, define, faults, lines, observe, working
from native_table import FUSED_UFUNCS, OTHER_UFUNCS, native_functions
from numpy_cases import arguments

EXACT = [
    *cases.VIEWS,
    *cases.JOINS,
    *cases.REDUCTIONS,
    *cases.SORTS,
    *cases.PRODUCTS,
    *cases.MATRICES,
    *cases.ELEMENTWISE,
    *cases.INDICES,
    *cases.CONSTRUCTORS,
    *cases.CALCULUS,
    *cases.TRANSFORMS,
]
UFUNCS = [
    f"np.{name}({'m' if getattr(np, name).nin == 1 else 'm, i' if name == 'ldexp' else 'm, v'})"
    for name in FUSED_UFUNCS + OTHER_UFUNCS
]
ROUNDED = cases.ROUNDED + UFUNCS


def check_all(given, native=False, part=slice(None)):
    """One at a time, as a batch with a snippet that is not native costs several compiles."""
    __tracebackhide__ = True
    found = [
        fault
        for snippets, ulps in ((EXACT, 0), (ROUNDED, 16))
        for snippet in snippets[part]
        for fault in faults([snippet], given, ulps, native)
    ]
    assert not found, "\n".join(found)


def test_each_native_function_has_a_case():
    text = "\n".join(EXACT + ROUNDED)

    def is_called(name):
        home, _, member = name.rpartition(".")
        before = {"ndarray": r"(\b[a-z]|[])])\.", "ufunc": r"np\.\w+\.", "": r"(?<![.\w])"}
        return re.search(before.get(home, re.escape(home + ".")) + member + r"\b", text)

    assert not [name for name in native_functions() if not is_called(name)]


@pytest.mark.parametrize("values", ["plain", "empty", "nan", "inf"])
def test_doubles(values):
    check_all(arguments(np.float64, "C", values), native=values == "plain")


KINDS = [
    (np.float16, "C", "plain"),
    (np.float32, "F", "plain"),
    (np.float64, "rotated", "plain"),
    (np.complex128, "strided", "plain"),
    (np.int64, "F", "plain"),
    (np.int8, "reversed", "extreme"),
    (np.uint8, "C", "plain"),
    (np.bool, "strided", "plain"),
]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: f"{kind[0].__name__}-{kind[1]}")
def test_dtypes_and_layouts(kind):
    """Each kind takes a third of the cases, or with ANFORA_ALL_CASES=1 all of them."""
    step = 1 if os.environ.get("ANFORA_ALL_CASES") else 3
    check_all(arguments(*kind), part=slice(KINDS.index(kind) % step, None, step))


def test_code_for_short_extents():
    """Hot code is compiled again, with short extents and their strides as constants."""
    given = arguments(np.float64)
    for snippets in cases.PRODUCTS, cases.JOINS:
        plain, strict, _ = define(tuple(snippets), tuple(given))
        expected = observe(plain, given)
        for _ in range(3):
            observe(strict, given)
        compiles = strict.stats()["compiles"]
        while strict.stats()["compiles"] == compiles:
            strict(*given.values())
            assert strict.stats()["calls"] < 100_000
        assert not compare(expected, observe(strict, given), 0)


def test_mistakes():
    for snippet in cases.MISTAKES:
        check([snippet], ulps=4, native=False, **arguments(np.float64))


def raises_in_numpy(snippet, given):
    return observe(define((snippet,), tuple(given))[0], given).error


def test_errors_that_raise():
    given = arguments(np.float64, "C", "inf")
    with np.errstate(all="raise"):
        failing = [snippet for snippet in EXACT + ROUNDED if raises_in_numpy(snippet, given)]
        assert len(failing) > 40
        for snippet in failing:
            check([snippet], native=False, **given)


@pytest.mark.parametrize(
    "statement",
    ["np.var(m, 0, out=v)", "np.matmul(u * 0, m, v)", "np.cumsum(w, out=v)", "np.add.at(u, i, -u[i])"],
)
def test_warnings_as_errors(statement):
    given = arguments(np.float64) | {"m": np.full((4, 6), np.inf), "w": np.full(6, 1e308)}
    given["u"][0] = np.inf
    plain, _, compiled = define((f"s[0] += 1; {statement}; s[1] += 1; 0",), tuple(given))
    for function in plain, compiled:
        copies = {name: np.copy(value) for name, value in given.items()}
        with warnings.catch_warnings(), pytest.raises(RuntimeWarning):
            warnings.simplefilter("error")
            function(*copies.values())
        assert (copies["s"] - given["s"])[:2, 0].tolist() == [1, 0]


def test_leaving_at_any_check_changes_nothing(monkeypatch):
    """Under stress each call leaves at a later check. A write before each snippet shows any repetition."""
    monkeypatch.setenv("ANFORA_STRESS", "1")
    given = arguments(np.float64, "C", "nan") | {"count": np.zeros(1)}
    snippets = [f"count += 1; {snippet}" for snippet in working(EXACT, **given)]
    for start in range(0, len(snippets), BATCH):
        plain, _, stressed = define(tuple(snippets[start : start + BATCH]), tuple(given))
        expected = observe(plain, given)
        for _ in range(50):
            assert not compare(expected, observe(stressed, given), 0)


def test_large_arrays_agree():
    """These are cut into tiles, and shared among threads."""
    rng = np.random.default_rng(2)
    m, v = rng.integers(-99, 99, (2, 300, 700)) / 4, rng.integers(0, 9, 700) / 4
    snippets = lines("""
        m.argmax() ;; m.argmin(1) ;; np.sort(m) ;; m.argsort(1, stable=True) ;; np.roll(m, 5, 2)
        m[0] @ m[1].T ;; np.argwhere(m > 0)
        m @ v ;; m.cumsum() ;; np.histogram(m, 37) ;; np.pad(m, 2, "edge") ;; np.unique(m) ;; np.modf(m)
        np.subtract.reduce(m, 1) ;; np.subtract.accumulate(m, 2) ;; np.interp(m, np.arange(700), v)
        np.bincount((m * 4).ravel().astype(int) + 99, m.ravel()) ;; np.convolve(m.ravel(), v[:9])
    """)
    check(snippets, m=m, v=v)


def test_histogram_bins_end_at_their_edges():
    for count in 3, 7, 49, 100:
        edges = np.linspace(0.1, 0.7, count + 1)
        x = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 1), [np.nan, np.inf]])
        check(
            ["np.histogram(x, n, (0.1, 0.7))", "np.histogram(x[:-2], n)", "np.histogram(x, e)"],
            x=x,
            n=count,
            e=edges,
        )


def test_an_array_keeps_its_shape_after_a_view_has_gone_to_python():
    check(
        ["a = np.zeros((2, 3)); repr(a[1:].T); a", "a = m + 1; repr(a.ravel()); a"],
        native=False,
        m=np.ones((2, 3)),
    )


def test_float16_rounds_as_numpy_does():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).copy()
    exact = np.sort(halves[np.isfinite(halves)].astype(np.float64))
    ties = np.append((exact[1:] + exact[:-1]) / 2, 65520)
    near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    snippets = lines("""
        h.astype(np.float32) ;; h.astype(float) ;; x.astype(np.float16)
        x.astype(np.float32).astype(np.float16) ;; h * h + h
        np.arange(70000).astype(np.float16) ;; np.float16(0.1) + 2049 ;; np.float16(6e-8) * 1.5
    """)
    check(snippets, h=np.where(np.isnan(halves), np.nan, halves), x=near)
    check(["s = 0\nfor each in h:\n    s += each\ns"], h=halves[9000:12000].copy())


def test_a_store_to_the_shape_reaches_every_reference():
    given = arguments(np.float64)
    in_sight = lines("""
        a = m + 1; a.shape = -1; a ;; a = np.arange(k * 3); b = a, [a]; c = a[1:]; a.shape = k, 3; b, c, a * 2
        a = np.zeros(8)[2:]; a.shape = [1, -1, 2]; a[0, 1] = 1; a ;; a = m.copy(); a.shape = 5, 5; a
        a = v * 2; b = a[:]; a.shape = 2, 3; v[0] = 1; a.shape = 3, 2; a, b
    """)
    check(in_sight, native=np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0", **given)
    out_of_sight = lines("""
        m.shape = -1; m ;; a = m.T * 2; a.shape = -1; a ;; a = m + 1; d = {0: a}; a.shape = -1; d[0].shape
        a = v + 1; b = (w, a, a)[k]; a.shape = 2, 3; b ;; a = v + 1; b = a if k else w; a.shape = 2, 3; b
    """)
    check(out_of_sight, native=False, **given)
