"""Indexing, views, stores, casts and constructors, against NumPy."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import anfora
from differential import DTYPES, check, edge_values, lines

TESTS = Path(__file__).parent
CUBE = np.arange(24.0).reshape(2, 3, 4).copy()
LAYOUTS = {
    "C": CUBE,
    "F": np.asfortranarray(CUBE),
    "permuted": CUBE.transpose(1, 2, 0),
    "reversed": CUBE[::-1, :, ::-2],
    "thin": CUBE[:, :1].T,
    "broadcast": np.broadcast_to(CUBE[0, :, :1], (2, 3, 4)),
    "empty": np.zeros((2, 0, 4)),
}
layouts = pytest.mark.parametrize("a", LAYOUTS.values(), ids=LAYOUTS)


def test_every_row_of_the_library_is_used():
    """test_numpy.py sees to NumPy's."""
    table = (TESTS.parent / "src/infer/library.def").read_text()
    names = re.findall(r'^ROW\("(?!math|numpy|ndarray|ufunc)\w+", "(\w+)"', table, re.MULTILINE)
    text = "".join(
        (TESTS / f"test_{topic}.py").read_text()
        for topic in ("arrays", "hashes", "numbers", "objects", "reductions")
    )
    assert len(names) > 25
    assert [name for name in names if not re.search(rf"\.{name}\b|\b{name}\(", text)] == []


def test_slices():
    bounds = [0, 1, 3, 5, 9, -1, -2, -5, -9, 2**63 - 1, -(2**63)]
    snippets = lines("a[i:j:k] ;; a[i::k] ;; a[:j:k] ;; a[::k] ;; a[i:j] ;; a[i:] ;; a[:j] ;; a[i:j] + 1")
    for i, j, k in itertools.product(bounds, bounds, [1, 2, -1, -3, 7]):
        check(snippets, a=np.arange(5), i=i, j=j, k=k)


def test_constant_slices():
    bounds = ["", "0", "2", "7", "-1", "-7"]
    snippets = [f"a[{i}:{j}{k}]" for i, j, k in itertools.product(bounds, bounds, ["", ":-2"])]
    for n in 0, 1, 5:
        check(snippets, a=np.arange(n))


@layouts
def test_views(a):
    snippets = lines("""
        a[1] ;; a[-1, 0] ;; a[1, 0, -1] ;; a[..., 1] ;; a[1, ..., 0, 1] ;; a[None] ;; a[:, None, ::-1]
        a[()] ;; a[...] ;; a[np.int8(1), np.uint64(0)] ;; a.T ;; a.transpose(1, 0, 2)
        np.transpose(a, (2, 0, -2)) ;; a.swapaxes(0, -1) ;; np.swapaxes(a, 1, 1) ;; np.expand_dims(a, -1)
        a.real ;; np.real(a) ;; a.conj() ;; a.shape ;; a.ndim ;; a.size ;; a.itemsize ;; a.nbytes ;; a.dtype
        len(a) ;; np.shape(a) ;; np.ndim(a) ;; np.size(a) ;; np.asarray(a) ;; a.astype(float, copy=False)
        a.flatten()
    """)
    check(snippets, a=a)
    snippets = lines("a.strides ;; a.ravel() ;; a.T.ravel() ;; a.reshape(-1, 2) ;; a.reshape(-1) ;; a.imag")
    check(snippets, native=False, a=a)


@layouts
def test_memory_order_of_results(a):
    snippets = lines("""
        -a ;; -a.T ;; a + a[0] ;; a.T + a.T.copy() ;; a + a.copy("F") ;; a[:, :1] + a ;; np.where(a, a, 0)
        a.copy() ;; np.copy(a) ;; a.copy("K") ;; a.T.copy("K") ;; np.array(a) ;; a.astype("f4")
        np.zeros_like(a) ;; np.ones_like(a, int) ;; np.full_like(a, 2, order="F") ;; np.empty_like(a).shape
        a[0].T * a[0, 0, :, None]
    """)
    check(snippets, a=a)


def test_bad_indices_and_shapes():
    snippets = lines("""
        a[2] ;; a[0, -4] ;; a[0, 0, 0, 0] ;; a[..., ...] ;; a[1.0] ;; a[::0] ;; a[1.5:] ;; a + a[..., :2]
        bool(a) ;; a.reshape(5) ;; a.reshape(-1, -1) ;; a.reshape(0, -1) ;; a.reshape()
        a.transpose(0, 0, 1) ;; a.item() ;; a.swapaxes(0, 3) ;; np.expand_dims(a, 4) ;; np.zeros(-1)
        np.zeros(True) ;; np.zeros(2.0) ;; np.eye(-1) ;; np.zeros(2, order="K") ;; np.zeros(2, "nothing")
        np.zeros((2**40, 2**40)) ;; np.zeros((0, 2**62, 4)) ;; np.array([1, [2]]) ;; np.arange(1, 2, 0)
        np.linspace(0, 1, -1) ;; np.linspace(0, 1, 2.0) ;; a[0, 0] = a[0]; a ;; a[0, 0] = [[1, 2, 3, 4]]; a
        a[0, 0, 0] = 1j; a ;; a[0, 0, 0] = (1,); a ;; a[0, 0] += a[:1, 0]; a ;; a.reshape(2**62, 4, 0)
        a[:0].reshape(0, 2**62, 4) ;; a.astype(int, copy=None)
    """)
    for snippet in snippets:
        check([snippet], native=False, a=CUBE)


def test_reshaping():
    snippets = lines("""
        a.reshape(4, -1) ;; a.reshape((n, 12)) ;; np.reshape(a, [24]) ;; a[0, 0, ::-1].reshape(n, 2)
        np.ravel(a) ;; a[0, 0, :1].reshape(()) ;; a[:0].reshape(-1, 3) ;; a[:, 0, 0].ravel() ;; a.T.ravel()
        a.strides ;; z = a + 1j; z.imag[0] = 5; z, z.real, np.imag(z), z.conjugate()
    """)
    check(snippets, a=CUBE, n=2)
    for a in CUBE[0, 0, ::2], np.array(1.0):
        check(["a.ravel()"], a=a)


def test_zero_dimensions():
    snippets = lines("""
        a[()] ;; a[...] ;; a[None] ;; a + 1 ;; -a ;; a.T ;; a.copy() ;; a.item() ;; float(a) ;; int(a)
        bool(a) ;; a.shape ;; a.reshape(1, 1) ;; a.flatten() ;; a.astype(int) ;; np.where(a, 1, 2)
        np.zeros(()) ;; len(a) ;; np.array(2) ;; a += 1; a ;; a[()] = 7; a ;; a[...] = np.ones((1, 1)); a
        np.ones_like(a) ;; a ** 2
    """)
    check(snippets, a=np.array(2.5, np.float32))


@pytest.mark.parametrize("n", [0, 1, 2, 37])
def test_overlapping_stores(n):
    snippets = lines("""
        a[1:] = a[:-1]; a.copy() ;; a[:-1] = a[1:] * 2; a.copy() ;; a[:] = a[::-1]; a.copy()
        a[1:] += a[:-1]; a.copy() ;; m[...] = m.T; m.copy() ;; m += m.T; m.copy() ;; m -= m[:1]; m.copy()
        m[:, 1:] += m[:, :-1]; m.copy() ;; t = a + 1; a[:] = 0; t ;; t = m[::-1]; u = t * 2; m.fill(3); t + u
    """)
    check(snippets, a=np.arange(float(n)), m=np.arange(n * n).reshape(n, n).copy())


@pytest.mark.parametrize("strides", [(8, 8), (16, 8), (0, 8), (8, 0), (48, 4)])
@pytest.mark.parametrize(
    "statement", ["w += 1", "w[:] = np.arange(18).reshape(6, 3)", "w[1, 0] = 1; w[0] += w[1]"]
)
def test_writes_to_an_array_that_overlaps_itself(statement, strides):
    scope = {"np": np}
    exec(f"def f(w): {statement}", scope)
    ours, theirs = np.zeros((2, 40), np.int64)
    anfora.jit(scope["f"])(np.lib.stride_tricks.as_strided(ours, (6, 3), strides))
    scope["f"](np.lib.stride_tricks.as_strided(theirs, (6, 3), strides))
    assert np.array_equal(ours, theirs)


def test_broadcasting_at_run_time():
    shapes = [(1, 1), (1, 3), (2, 1), (2, 3), (3, 3), (0, 1), (1, 0)]
    for ours, theirs in itertools.product(shapes, repeat=2):
        a, b = (np.arange(1.0, 1 + np.prod(shape)).reshape(shape).copy() for shape in (ours, theirs))
        for snippet in "a - b", "np.where(a > 2, b, a.T.T)", "a[...] = b; a", "a *= b; a":
            check([snippet], a=a, b=b)


@pytest.mark.parametrize("dtype", DTYPES)
def test_casts(dtype):
    snippets = [f"a.astype(np.{to.__name__})" for to in DTYPES]
    a = edge_values(dtype)
    if a.dtype.kind == "f":
        # What a float that is out of range becomes is the processor's choice.
        check([f"{s}.shape" for s in snippets], a=a)
        a = a[(a > -1) & (a < 100)]
    check(snippets, native=a.dtype.kind != "c", a=a)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "uint32", "uint64", "float32", "complex64"])
def test_scalars_become_elements(dtype):
    snippets = lines(f"""
        a[0] = x; a.copy() ;; a[:] = x; a.copy() ;; a.fill(x); a.copy() ;; a[:] = x, 1; a.copy()
        np.{dtype}(x) ;; np.full(2, x, a.dtype) ;; np.full_like(a, x) ;; np.array([x], a.dtype)
        np.array(x, a.dtype)
    """)
    a = np.zeros(2, dtype)
    for x in 5, 2.5, np.int64(5), np.float64(2.5):
        check(snippets, a=a, x=x)
    for x in -1, 300, 2**62 + 1, -1.5, 1e10, 1e300, np.nan:
        for kind in type(x), np.dtype(type(x)).type:
            check(snippets, native=False, a=a, x=kind(x))


def test_constructors():
    snippets = lines("""
        np.zeros(n) ;; np.ones((n, 2), bool, "F") ;; np.empty([n, 0]) ;; np.full((2, n), x)
        np.full(n, True) ;; np.full((n, 2), (1, x)) ;; np.full(n, x, int) ;; np.array([n, x])
        np.array([[n], [True]]) ;; np.array([]) ;; np.array((np.float32(x), np.int8(n))) ;; np.array([[], []])
        np.asarray([x, 1j]) ;; np.array([x], "i2") ;; np.eye(n) ;; np.eye(n, 2, -1, int) ;; np.eye(2, k=n)
        np.identity(n, complex) ;; np.float32() ;; np.int16(x) ;; np.arange(n) ;; np.arange(x)
        np.arange(n, -9, -2) ;; np.arange(x, n, 0.1) ;; np.arange(0, n, x, int)
        np.arange(x, n, 0.3, np.float32) ;; np.arange(np.int8(n)) ;; np.arange(n, dtype="u1")
        np.arange(n, step=2) ;; np.linspace(x, 7, n) ;; np.linspace(0, x)
        np.linspace(n, x, n, endpoint=False) ;; np.linspace(x, x, n) ;; np.float32(x).astype(int)
        np.complex64(x).conj() ;; np.uint16(n).nbytes ;; np.int32(n).dtype.type(x)
    """)
    for n, x in itertools.product([0, 1, 2, 19], [0.7, -2.5]):
        check(snippets, n=n, x=x)


def test_extreme_arguments():
    snippets = lines("""
        np.arange(0, 2**60 + 1, 2**60) ;; np.arange(2**60, 2**60 + 3, 1.0) ;; np.arange(2**60, 2**60 + 3)
        np.arange(np.int64(2**63 - 1), 0) ;; np.arange(np.int64(-1), 4, dtype="u1")
        np.arange(np.float64(1e308), 0, 1e308) ;; np.where(a, a, 2**60 + 2**36 + 1) ;; a + (2**60 + 2**36 + 1)
    """)
    check(snippets, native=False, a=np.zeros(2, np.float32))
