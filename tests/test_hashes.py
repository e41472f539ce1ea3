"""Ints that outgrow 64 bits on their way to a mask or a modulus stay native, and exact."""

import random

import numpy as np
import pytest

import anfora
from compare import assert_same

MASK = 2**64 - 1
WORD = 2**64


def fnv(data):
    h = 0xCBF29CE484222325
    for byte in data:
        h = ((h ^ byte) * 0x100000001B3) & 0xFFFFFFFFFFFFFFFF
    return h


def splitmix(state, out):
    for i in range(len(out)):
        state = (state + 0x9E3779B97F4A7C15) & MASK
        z = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9 & MASK
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB & MASK
        out[i] = z ^ (z >> 31)
    return state, out


def xorshift(x, n):
    total = 0.0
    for _ in range(n):
        x ^= (x << 13) & MASK
        x ^= x >> 7
        x ^= x << 17
        x &= MASK
        total += (x >> 11) * 2.0**-53 + x / WORD
    return x, total


def congruential(x, a, c, n):
    for _ in range(n):
        x = (x * a + c) % WORD
    return x, x % 1000, x >> 33


def power(base, exponent, modulus):
    result = 1
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base = base * base % modulus
        exponent >>= 1
    return result


def rolling(text):
    h = 0
    for letter in text:
        h = (h * 1_000_003 - ord(letter)) % (2**61 - 1)
    return h


class Generator:
    def __init__(self, state):
        self.state = state

    def draw(self):
        self.state = (self.state * 6364136223846793005 + 1442695040888963407) & MASK
        return self.state >> 40


def draws(seed, n):
    generators = [Generator(seed), Generator(seed + 1)]
    return [generators[i % 2].draw() for i in range(n)]


@pytest.mark.parametrize(
    ("f", "args"),
    [
        (fnv, (bytes(range(256)),)),
        (splitmix, (1, np.zeros(50, np.uint64))),
        (xorshift, (88172645463325252, 100)),
        (congruential, (2**63 + 5, 6364136223846793005, 1442695040888963407, 100)),
        (power, (3, 10**18, 2**61 - 1)),
        (power, (7, 10**18, 2**64 - 59)),
        (rolling, ("the quick brown fox" * 9,)),
        (draws, (42, 40)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_stays_native(f, args):
    jitted = anfora.jit(f, strict=True)
    for _ in range(6):
        exits = jitted.stats()["exits"]
        assert_same(f(*args), jitted(*args))
    assert jitted.stats()["exits"] == exits


def test_random_expressions_are_exact():
    rng = random.Random(0)
    edges = [0, 1, -1, 7, 2**31, 2**62, -(2**63), 2**63 - 1, 2**63, MASK, WORD, 2**100]

    def expression(depth):
        if not depth:
            return rng.choice(["x", "y", "x", "y", str(rng.choice(edges))])
        operator = rng.choice("+ - * * ^ | & << >> %".split())
        right = rng.choice([1, 13, 63, 64]) if operator in "<<>>" else expression(rng.randrange(depth))
        return f"({rng.choice(['', '', '-', '~'])}{expression(depth - 1)} {operator} {right})"

    def outcome(f, *args):
        try:
            return f(*args)
        except ZeroDivisionError as error:
            return str(error)

    for _ in range(60):
        source = f"lambda x, y: {expression(3)} {rng.choice(['& MASK', '% 1009', '& 255', '% y', '< y'])}"
        f = eval(source)
        jitted = anfora.jit(f)
        for _ in range(12):
            args = rng.choice(edges[:-2]), rng.choice(edges)
            assert outcome(jitted, *args) == outcome(f, *args), (source, args)


def test_bit_length():
    f = anfora.jit(lambda n: n.bit_length(), strict=True)
    numbers = [0, 1, -1, 255, -256, 2**63 - 1, -(2**63)]
    assert [f(n) for n in numbers] == [n.bit_length() for n in numbers]


@pytest.mark.parametrize("padding", range(4))
def test_ints_of_128_bits_are_read_from_objects_wherever_the_stack_lies(padding):
    def f(items, *rest):
        return items[0] == 2**100, items[0] >> 90, rest

    arguments = [2**100], *range(padding)
    assert anfora.jit(f)(*arguments) == f(*arguments)


def test_a_wide_int_has_no_axes():
    compare = anfora.jit(lambda a, k: ((a < k).tolist(), (a == k * k).tolist(), np.ndim(k)))
    assert compare(np.arange(2), 2**70) == ([True, True], [False, False], 0)
