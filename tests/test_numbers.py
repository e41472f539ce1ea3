"""Python's own numbers, its built-in functions and the math module, against CPython."""

import itertools
import math
import re
from pathlib import Path

import numpy as np
import pytest

from differential import check, lines

TABLE = (Path(__file__).parents[1] / "src/infer/library.def").read_text()
INTS = [0, 1, -1, 2, -7, 63, 64, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
FLOATS = [
    0.0,
    -0.0,
    0.5,
    1.0,
    -1.0,
    2.5,
    -3.5,
    1e3,
    2.0**53,
    2.0**63,
    5e-324,
    -1e308,
    math.inf,
    -math.inf,
    math.nan,
]
COMPLEXES = [
    0j,
    1j,
    1.5 - 2j,
    complex(-0.0, -0.0),
    complex(1e308, 1e308),
    complex(math.inf, 1),
    complex(1, math.nan),
]
EDGES = {"bool": [False, True], "int": INTS, "float": FLOATS, "complex": COMPLEXES}
COMPARISONS = [f"x {sign} y" for sign in "== != < <= > >=".split()]
ARITHMETIC = [f"x {sign} y" for sign in "+ - * / // %".split()]


@pytest.mark.parametrize(
    "kinds",
    ["bool bool", "int int", "int float", "float int", "float float", "complex complex", "int complex"],
)
def test_binary_operators(kinds):
    left, right = (EDGES[kind] for kind in kinds.split())
    is_complex, is_whole = "complex" in kinds, not re.search("float|complex", kinds)
    total = COMPARISONS[:2] if is_complex else [*COMPARISONS, "x and y", "x or y"]
    total += ["x & y", "x | y", "x ^ y"] * is_whole
    partial = ARITHMETIC[:4] if is_complex else [*ARITHMETIC, "divmod(x, y)", "min(x, y)", "max(x, y)"]
    for x, y in itertools.product(left, right):
        check(total[:6], x=x, y=y)
        check(total[6:] + partial, native=False, x=x, y=y)
        if not is_complex and (not is_whole or abs(y) < 100):
            check(["x ** y"] + ["x << y", "x >> y"] * is_whole, native=False, x=x, y=y)
    check(total + partial, x=left[-1] if "bool" in kinds else left[3], y=right[1 + ("bool" not in kinds)])


@pytest.mark.parametrize("kind", EDGES)
def test_unary_operations(kind):
    snippets = lines("""
        -x ;; +x ;; not x ;; abs(x) ;; bool(x) ;; int(x) ;; float(x) ;; complex(x) ;; round(x)
        complex(x, x) ;; x.real ;; x.imag ;; x.conjugate() ;; x ** 0 ;; x ** 2 ;; x ** 3 ;; x ** -1
        pow(x, 5) ;; ~x ;; x // 4 ;; x % 4 ;; x // -3 ;; x % -3 ;; x * 0 ;; x + 0 ;; x - x ;; x == x ;; 0 - x
        sum((x, x))
    """)
    for x in EDGES[kind]:
        check(snippets, native=False, x=x)


def test_folded_constants():
    """CPython folds literals itself, so the operands go through names."""
    pairs = [
        (7, -2),
        (-7, 2),
        (-1, 63),
        (2**62, 2),
        (-7.5, 2),
        (0.0, -1.0),
        (True, True),
        (2**53 + 1, 2.0**53),
    ]
    snippets = [*ARITHMETIC, *COMPARISONS, "x ** y", "min(x, y)"]
    for x, y in pairs:
        check([f"x = {x}; y = {y}; {s}" for s in snippets if "**" not in s or y < 99], native=False)


@pytest.mark.parametrize("name", re.findall(r'^(?:MATH\(|ROW\("math", )"(\w+)"', TABLE, re.MULTILINE))
def test_math(name):
    is_binary = name in ("atan2", "copysign", "fmod", "hypot", "pow", "gcd")
    snippets = [f"math.{name}(x, y)" if is_binary else f"math.{name}(x)"]
    snippets += ["math.log(x, y)"] * (name == "log")
    is_whole = name in ("gcd", "isqrt")
    values = INTS if is_whole else FLOATS
    for x, y in itertools.product(values, values if "y" in snippets[-1] else [0]):
        check(snippets, ulps=name == "hypot", native=False, x=x, y=y)
    check(snippets, x=12 if is_whole else 1.5 if name == "acosh" else 0.75, y=8 if is_whole else 2.0)


@pytest.mark.parametrize(
    "x",
    [True, 2**60 + 1, np.True_, np.int8(-128), np.int64(2**60 + 1), np.uint64(2**64 - 1), np.float32(2.5)],
    ids=repr,
)
def test_conversions_of_other_scalars(x):
    snippets = lines("""
        int(x) ;; float(x) ;; complex(x) ;; bool(x) ;; round(x) ;; math.floor(x) ;; math.ceil(x)
        math.trunc(x) ;; math.isqrt(x) ;; math.log(x) ;; x.real ;; x.imag ;; x.conjugate() ;; x.item()
        range(x) ;; (1, 2)[x] ;; type(x) ;; isinstance(x, int) ;; isinstance(x, (np.floating, bool))
        x is True ;; x is None
    """)
    check(snippets, native=False, x=x)


def test_sequences():
    snippets = lines("""
        t[i] ;; t[-1] ;; t[1:] ;; t[::-1] ;; t + t ;; len(t) ;; i in t ;; 2.5 not in t ;; t == (1, 2.5, True)
        min(t) ;; max(t) ;; max(1, True) ;; min(0.0, -0.0) ;; sum(t) ;; tuple(reversed(t))
        tuple(enumerate(t, i)) ;; tuple(zip(t, t[1:])) ;; len(range(i, 10, 3)) ;; range(9, i, -2)[-1]
        slice(i).stop ;; bool(range(i)) ;; float("inf") ;; float("x") ;; tuple(zip(t, t[1:], strict=True))
        range(1, 2, 0) ;; min(()) ;; t[3]
    """)
    for i in 0, 2, -3, 3:
        check(snippets, t=(1, 2.5, True), i=i)


@pytest.mark.parametrize(
    "dtype", [np.bool, np.int8, np.uint8, np.int64, np.uint64, np.float32, np.complex128]
)
@pytest.mark.parametrize("start", ["0", "0.5", "-1", "np.int8(-1)", "np.uint8(200)"])
def test_a_variable_changes_type_in_a_loop(dtype, start):
    loops = [
        f"s = {start}\nfor v in a:\n    s = {step}\ns, s / 2, int(s.real)" for step in ("s / 2 + v", "v")
    ]
    for n in 0, 1, 3:
        check(loops, native=False, a=np.array([1, 0, 5][:n], dtype))


def test_changing_types_stay_native():
    snippets = [
        "s = 0\nfor v in a:\n    s += v\ns",
        "s = 0.0\nfor v in a:\n    s = max(s, v)\ns",
        "s = None\nfor v in a:\n    if s is None or v < s:\n        s = v\ns",
        "s = 1\nfor i in range(len(a)):\n    s = s / 2 if i % 2 else s + 1\ns",
        "s = False\nfor i in range(len(a)):\n    s += True\ns",
    ]
    for n in range(4):
        check(snippets, a=np.array([-1.5, 2, np.nan][:n], np.float32))


@pytest.mark.parametrize(
    "other", ["np.int8(-1)", "np.uint8(200)", "np.uint32(2**32 - 1)", "2**53 + 1", "-0.0"]
)
def test_a_choice_between_types_keeps_each_value(other):
    snippets = [f"z = {other}; z = (x, z)[i]; z, float(z), z < 0"]
    for x, i in itertools.product([np.uint8(1), np.int8(1), np.int32(1), np.float32(1), 1.0], [0, 1]):
        check(snippets, native=False, x=x, i=i)
