"""Random programs of array statements, for the passes that fuse them and for the queue that reorders them.

The arrays are large enough for launches to wait and to be shared between threads. Their elements are
integers, so any order of adding gives the same result, and any misplaced read gives another.

Run it with a first seed and a count for a longer search.
"""

import random
import sys

import numpy as np

import anfora

MATRICES, VECTORS = "abcd", "uvw"
PARTS = ["1:-1", ":-2", "2:", "1:-1", "-2:0:-1"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.depth = 0

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def index(self):
        return self.pick("0", "-1", "3", *["i", "i - 1", "i + 1", "-i"] * (self.depth > 0))

    def number(self):
        m, v = self.pick(*MATRICES), self.pick(*VECTORS)
        return self.pick("3", "s", "s", f"{m}[{self.index()}, {self.index()}]", f"{v}[{self.index()}]")

    def combine(self, operand, depth):
        x, y = (lambda: operand(depth - 1) for _ in range(2))
        return self.pick(
            lambda: f"({x()} {self.pick('+', '-', '^', '*')} {y()})",
            lambda: f"({x()} + {y()})",
            lambda: f"({x()} * {self.number()})",
            lambda: f"np.maximum({x()}, {y()})",
            lambda: f"np.where({x()} % 3 == 0, {y()}, 1)",
            lambda: f"{x()}.copy()",
        )

    def matrix(self, depth):
        m = self.pick(*MATRICES)
        if not depth:
            return self.pick(m, m, m, m, m, f"{m}.T", f"{m}[::-1]")
        return self.pick(
            *[lambda: self.combine(self.matrix, depth)] * 6,
            lambda: f"({self.matrix(depth - 1)} + {self.vector(depth - 1)}{self.pick('', '[:, None]')})",
            lambda: f"({self.matrix(depth - 1)} - {m}.max(axis={self.pick(0, 1)}, keepdims=True))",
            lambda: f"{self.matrix(depth - 1)}{self.pick('.T', '[p]', '.cumsum(0)', '.cumsum(1)')}",
            lambda: f"np.roll({self.matrix(depth - 1)}, {self.index()}, {self.pick(0, 1)})",
        )

    def interior(self, depth):
        if depth and self.random.random() < 0.7:
            return self.combine(self.interior, depth)
        return f"{self.matrix(min(depth, 1))}[{self.pick(*PARTS)}, {self.pick(*PARTS)}]"

    def vector(self, depth):
        if not depth:
            m = self.pick(*MATRICES)
            return self.pick(
                *VECTORS, f"{m}[:, {self.index()}]", f"{m}[:, {self.index()}]", f"{m}[{self.index()}]"
            )
        return self.pick(
            *[lambda: self.combine(self.vector, depth)] * 4,
            lambda: f"{self.matrix(depth - 1)}.{self.pick('sum', 'min')}(axis={self.pick(0, 1)})",
            lambda: f"({self.matrix(depth - 1)} @ {self.vector(0)})",
            lambda: f"{self.vector(depth - 1)}{self.pick('[p]', '[::-1]')}",
        )

    def statement(self):
        m, n, v = self.pick(*MATRICES), self.pick(*MATRICES), self.pick(*VECTORS)
        depth, assign = self.pick(0, 1, 1, 2, 2, 3), self.pick("=", "=", "+=", "^=")
        mask = f"{self.pick(*MATRICES)} % 3 == 1"
        return self.pick(
            *[lambda: f"{m}[1:-1, 1:-1] {assign} {self.interior(depth)}"] * 4,
            *[lambda: f"{m}[:, {self.index()}] {assign} {self.vector(depth)}"] * 3,
            lambda: f"{m}[{self.index()}] {assign} {self.vector(depth)}",
            lambda: f"{m}[:] {assign} {self.matrix(depth)}",
            lambda: f"{m} = {self.matrix(depth)} + 1",
            lambda: f"{m} = {self.matrix(depth)} + 1; {m} *= {self.matrix(0)}",
            lambda: f"{v} = {self.vector(depth)} + 1",
            lambda: f"{v}[1:] {assign} {self.vector(depth)}[:-1]",
            lambda: f"{m}, {n} = {n}, {m}",
            lambda: f"{m}[{self.index()}, {self.index()}] {assign} {self.number()}",
            lambda: f"s = int({self.matrix(depth)}{self.pick('', f'[{mask}]')}.sum() % 7)",
            lambda: f"{m}[{mask}] = {self.number()}",
            lambda: f"{m}[{mask}] {assign} {n}[{mask}] * 2 + {m}[{mask}]",
            lambda: f"{m}[p] {assign} {self.matrix(depth)}",
            lambda: f"np.add.at({v}, p, {self.vector(depth)})",
        )

    def block(self, indent):
        lines = []
        for _ in range(self.random.randint(1, 4)):
            if not self.depth and self.random.random() < 0.5:
                self.depth += 1
                lines += [f"{indent}for i in range(1, steps):", *self.block(indent + "    ")]
                self.depth -= 1
            else:
                lines.append(indent + self.statement())
        return lines


def write_program(seed):
    names = ", ".join(MATRICES + VECTORS)
    return "\n".join([f"def f({names}, p, s, steps):", *Writer(seed).block("    "), f"    return {names}, s"])


def make_arguments(seed, n):
    """Some arrays may be one and the same, or overlap."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(-99, 99, (3, n + 1, n + 1))
    matrices = [a[1:, 1:], b[1:, 1:].copy(), c[1:, 1:].copy()]
    matrices.append([a[1:, 1:].copy(), a[:-1, :-1], matrices[1], b[1:, 1:].T][seed % 4])
    vectors = [*rng.integers(-99, 99, (2, n)), matrices[2][seed % n] if seed % 3 else c[0, 1:]]
    return *matrices, *vectors, rng.integers(-n, n, n), 2, min(n - 1, 14)


def find_fault(source, seed, sizes=(8, 61, 420), target="cpu"):
    scope = {"np": np}
    exec(source, scope)
    plain, compiled = scope["f"], anfora.jit(scope["f"], target=target)
    for n in sizes:
        ours, theirs = make_arguments(seed, n), make_arguments(seed, n)
        with np.errstate(all="ignore"):
            pairs = zip((*plain(*theirs), *theirs), (*compiled(*ours), *ours))
        for position, (expected, got) in enumerate(pairs):
            if not np.array_equal(expected, got):
                return f"seed {seed}: item {position} differs for n = {n}\n{source}"
    return None if compiled.stats()["compiles"] else f"seed {seed}: nothing was compiled\n{source}"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        if fault := find_fault(write_program(seed), seed):
            print(fault, flush=True)
