"""Every row of ufuncs.def, and the operators, against NumPy."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import anfora
from differential import DTYPES, check, edge_values, lines, working

TABLE = (Path(__file__).parents[1] / "src/infer/ufuncs.def").read_text()
ROWS = re.findall(r'^UFUNC\(\w+, "(\w+)", (\d), (\w+)', TABLE, re.MULTILINE)
TRANSCENDENTAL = {name for name, _, handler in ROWS if handler == "function" and name != "sqrt"}
TRANSCENDENTAL |= {"cbrt", "arctan2", "power"}
OPERATORS = [f"x {sign} y" for sign in "+ - * / // % << >> & | ^ < <= == != > >=".split()]
UNARY_OPERATORS = ["-x", "+x", "~x", "abs(x)"]

# What runs in Python, by the kind of dtype.
IN_PYTHON = {
    "b": "reciprocal|signbit",
    "i": "reciprocal|signbit",
    "u": "reciprocal|signbit",
    "f": "^$",
    "c": "reciprocal|power|max|min|less|greater|[<>]|sign|rint|exp2|expm1|log[12]",
}


def call(name):
    return f"np.{name}({'x, y' if getattr(np, name).nin == 2 else 'x'})"


def native(snippets, dtype):
    one = np.ones(1, dtype)
    return [s for s in working(snippets, x=one, y=one) if not re.search(IN_PYTHON[one.dtype.kind], s)]


def all_pairs(dtype, other=None):
    x, y = np.meshgrid(edge_values(dtype), edge_values(other or dtype))
    return {"x": x.flatten(), "y": y.flatten()}


def test_the_table_is_read():
    assert len(ROWS) == TABLE.count("\nUFUNC(")


@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_ufuncs(dtype):
    snippets = native([call(name) for name, *_ in ROWS if name not in TRANSCENDENTAL], dtype)
    # Which zero these two give depends on the element's position in NumPy.
    snippets = [f"{s} + 0" if s.startswith(("np.fmax", "np.fmin")) else s for s in snippets]
    rounded = [s for s in snippets if np.dtype(dtype).kind == "c" and re.search("sqrt|absolute", s)]
    check([s for s in snippets if s not in rounded], **all_pairs(dtype))
    if rounded:
        check(rounded, ulps=2, **all_pairs(dtype))


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64, np.complex64, np.complex128])
def test_transcendental_ufuncs_at_special_values(dtype):
    names = sorted(TRANSCENDENTAL - {"power"})
    snippets = native(map(call, names), dtype)
    values = edge_values(dtype)
    for x in values:
        check(snippets, ulps=5, x=np.full(values.size, x), y=values)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_warnings_of_each_pair_of_floats(dtype):
    """One pair at a time, so that no other element can account for a warning."""
    snippets = [
        call(name) for name in "add subtract multiply divide floor_divide remainder fmod hypot".split()
    ]
    for x, y in itertools.product(edge_values(dtype), repeat=2):
        check(snippets, ulps=1, x=np.full(9, x), y=np.full(9, y))


@pytest.mark.parametrize(
    "dtype", [np.bool, np.int8, np.int64, np.uint64, np.float32, np.float64, np.complex128]
)
def test_operators_of_scalars(dtype):
    snippets = native(OPERATORS + UNARY_OPERATORS, dtype)
    for x, y in itertools.product(edge_values(dtype), repeat=2):
        check(snippets, ulps=np.dtype(dtype).kind == "c", x=x, y=y)


def test_bools_have_no_scalar_arithmetic():
    for x, y in (True, np.False_), (np.True_, False), (np.True_, np.int8(0)), (True, np.int8(0)):
        check(["x / y", "x // y"], x=x, y=y)


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32, np.float64])
def test_divmod_names_itself_in_warnings(dtype):
    for x, y in itertools.product(edge_values(dtype), repeat=2):
        check(["divmod(x, y)", "divmod(x, 2)", "divmod(2.5, y)"], x=x, y=y)


@pytest.mark.parametrize(
    "dtypes", ["? i1", "i1 u1", "i8 u8", "u8 i4", "i2 f4", "i4 f4", "u8 f8", "f4 f8", "f8 c8", "i2 c8"]
)
def test_promotion(dtypes):
    arrays = all_pairs(*dtypes.split())
    snippets = working(
        ["x + y", "x * y", "x / y", "x // y", "x == y", "x & y", "np.where(x, x, y)"], **arrays
    )
    snippets += [] if "c" in dtypes else ["x < y", "y <= x", "np.maximum(x, y)"]
    check(snippets, **arrays)
    x, y = arrays["x"][-1], arrays["y"][-1]
    check(snippets, x=x, y=y)


@pytest.mark.parametrize("dtype", [np.bool, np.int8, np.uint8, np.uint64, np.float32, np.complex64])
@pytest.mark.parametrize("y", [True, 3, 2.5, 1 + 2j])
def test_python_numbers_are_weak(dtype, y):
    x = edge_values(dtype)
    snippets = working(["x + y", "y - x", "x * y", "y / x", "x == y", "np.where(x, y, x)"], x=x, y=y)
    check(snippets, x=x, y=y)
    check(snippets, x=x[-1], y=y)


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32])
def test_python_numbers_out_of_range(dtype):
    x = edge_values(dtype)
    for y in -1, 128, -129, 2**63 - 1, 1e300:
        check(["x < y", "y == x", "x >= y"], x=x, y=y)
        check(["x + y", "x / y", "np.where(x, x, y)", "np.logical_and(x, y)"], native=False, x=x, y=y)


@pytest.mark.parametrize("dtype", [np.bool, np.int8, np.uint64, np.float32, np.float64])
def test_powers(dtype):
    x = edge_values(dtype)
    constants = lines("x ** 0 ;; x ** 1 ;; x ** 2 ;; x ** 3 ;; x ** -1 ;; x ** 0.5 ;; x ** 2.0 ;; 2 ** x")
    check(constants, ulps=2, native=x.dtype.kind == "f", x=x)
    for y in 0, 1, 2, 3, -1, 0.5, 2.0, -1.0:
        check(["x ** y", "np.power(x, y)", "x[-1] ** y", "x[0] ** y"], ulps=2, native=False, x=x, y=y)
    for y in np.int64(2), np.float64(2), np.float64(0.5), np.float64(3), np.array(2.0):
        check(["x ** y"], ulps=2, native=False, x=np.arange(3).astype(dtype), y=y)


def test_out_and_dtype():
    arguments = {"x": np.array([1.5, -2, 1e300]), "i": np.array([1, 2, 300]), "o": np.zeros(3)}
    check(
        lines("""
        np.add(x, i, o) ;; np.add(i, 1, out=o) ;; np.negative(o, out=(o,)) ;; np.add(1, 2, out=o)
        np.sqrt(i, out=None) ;; np.less(x, i, out=o) ;; np.add(o, o[::-1], out=o)
        np.add(o[0], 1, out=o[1, ...]) ;; np.add(i, i, dtype=float) ;; np.add(i, i, dtype=np.int8)
        np.add(1, 2, dtype=np.float32) ;; np.add(x, x, out=np.zeros((2, 3)))
        np.add(x[:2], 1, dtype=np.float32) ;; np.multiply(x, 2, out=np.ones(3, "f4")) ;; np.add(x, x, out=i)
        np.add(x, x, dtype=int) ;; np.add(x, x, out=o[:2]) ;; np.add(x, x, out=o[:1])
        np.less(x, i, dtype=bool) ;; np.divide(i, i, dtype=np.float32) ;; np.sqrt(i, dtype=np.float32)
        np.add(x[2], 1, dtype=np.float32) ;; np.add(x[:1], x[0], out=o)
        """),
        **arguments,
    )
    check(["np.add(i, 1.5, dtype=int)"], native=False, **arguments)  # which only NumPy 2.0 allows


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_in_place_operators(dtype):
    signs = "+ - * / // % ** << >> & | ^".split()
    for y in 2, np.array([1, 2, 3]):
        check([f"z = x.copy(); z {sign}= y; z" for sign in signs], ulps=1, x=np.array([5, 0, 9], dtype), y=y)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a wider float for the true values")
@pytest.mark.parametrize(("dtype", "most"), [(np.float32, 3.5), (np.float64, 1.0)])
@pytest.mark.parametrize("name", sorted(TRANSCENDENTAL))
def test_accuracy(name, dtype, most):
    rng = np.random.default_rng(1)
    ufunc, reach = getattr(np, name), np.finfo(dtype).maxexp - 1
    with np.errstate(all="ignore"):
        wide = np.ldexp(rng.uniform(-1, 1, 2000), rng.integers(-reach, reach, 2000))
        x = np.concatenate([wide, *(rng.uniform(-k, k, 1001) for k in (1, 10, 100, 750))]).astype(dtype)
        operands = (x, rng.permutation(x))[: ufunc.nin]
        true = ufunc(*(operand.astype(np.longdouble) for operand in operands))
        got = anfora.jit(lambda *operands: ufunc(*operands), strict=True)(*operands)
        rounded = true.astype(dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite])
        assert (abs(got - true) / np.spacing(abs(rounded)))[finite].max() <= most


def test_an_error_that_raises_leaves_what_numpy_leaves():
    snippets = lines("""
        a /= b; a ;; a[:] = a / b; a ;; np.log(b, out=a) ;; a[0] = 5; a[1] = a[0] / b[1]; a[2] = 7; a
        a[:] = 1e308; a.sum() ;; i[:] = a * 1e300; i ;; i //= i - 1; i ;; a[:] = 3; t = b ** n; a[:] = 4; t
        u[0] = a[0] * 1e10; u ;; u[:] = a[0] * 1e10, 1, 2; u ;; a[0] = 2; divmod(a[0], b[1])
    """)
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        check(snippets, a=np.ones(3), b=np.array([1.0, 0, 2]), i=np.arange(3), u=np.zeros(3, np.uint8), n=-1)


def test_vector_functions_reach_the_largest_float():
    def f(x, top):
        return np.exp(x), top ** np.ones(9), np.arcsinh(top), np.log1p(top), np.cosh(x + 0.6)

    args = np.full(9, 709.78271289), np.full(9, np.finfo(float).max)
    with np.errstate(over="raise"):
        np.testing.assert_allclose(anfora.jit(f, strict=True)(*args), f(*args), rtol=1e-15)
