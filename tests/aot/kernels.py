"""The functions of the library that the tests of `anfora build` share. */ Still a comment ??/"""

import math
from typing import Annotated

import numpy as np

import anfora

DEBUG = False
SCALE = (2.0, 3)
WEIGHTS = np.arange(6.0).reshape(3, 2).T

# Random bits, so that the floats have NaNs with payloads.
NOISE = np.random.default_rng(0).integers(0, 256, 4096, np.uint8)
CODES = "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()
TABLES = (NOISE > 99, *map(NOISE.view, CODES), NOISE.view(">f8")[::-3], NOISE.view("q").reshape(32, 16).T)


class OutOfStock(LookupError):
    pass


@anfora.export("f64(f64[:], int)")
def total(a, n):
    """Add up the first n elements. It's "quoted" /* and */ commented \\"""
    s = 0
    for i in range(n):
        s += a[i]
    if DEBUG:
        print(s)
    return s


@anfora.export
def smooth(a: "f64[:]", b: Annotated[np.ndarray, "f64[:]"], /, steps=2, *, pull: float = 0.5) -> None:
    for _ in range(steps):
        a *= pull
        a[1:] += b[1:]


@anfora.export("(f64[:, :], f64[:])")
def add_to_triangle(m, v):
    for i in range(len(m)):
        m[i, 0] += 1
        m[i, i:] += v[i:]


@anfora.export(example=(np.ones((20, 3)),))
def layer(x):
    return np.sin(x @ WEIGHTS.T) * SCALE[0], x.sum()


@anfora.export("(f64[:, :], f64[:, :])")
def blend(a, b):
    return a * 2 + b


@anfora.export("(f32[::1, :2],)")
def views(a):
    fresh = a + 1
    return a, a[1:], fresh, fresh.T, WEIGHTS[0]


@anfora.export("()")
def tables():
    return TABLES


@anfora.export("(bool, i8, u16, u64, f16, f32, c64, (complex, None, int))")
def numbers(flag, char, short, long, half, default, I, result):  # noqa: E741
    return not flag, char - 1, short + 1, long + 1, half * 2, default / 2, I * 1j, (result[0] + 1, result[2])


@anfora.export("i32(int)", name="fib32")
@anfora.export("int(int)")
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


@anfora.jit
@anfora.export("int(int, int)")
def mix(h, k):
    return (h * 6364136223846793005 + k) % 1000003


@anfora.export("f64(f64)")
def bell(x):
    return math.exp(-x * x)


def descend(n):
    return descend(n + 1) + 1 if n else 0


@anfora.export("f64(f64[::1], i64[::1], int, int)")
def fail(a, indices, how, n):
    if how == 0:
        return a[n]
    if how == 1:
        return 1 / n
    if how == 2:
        return n * n
    if how == 3:
        a[0] = 7
        raise OutOfStock(f'no "{n}" left */')
    assert how != 4, "not four"
    if how == 5:
        return math.sqrt(n)
    if how == 6:
        picked = a[indices + n]
        return picked.sum()
    if how == 7:
        return (a + a[:n]).sum()
    if how == 8:
        return np.ones(n).cumsum()[::-1].cumsum()[0]
    if how == 9:
        return descend(n)
    return math.asin(n) + math.atanh(n) + float(n) ** (n - 1.0) if n >= 0 else int(n * math.nan)
