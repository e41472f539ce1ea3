"""Random nests of scalar loops over arrays. Most are independent, and some only look so, fail or overlap."""

import math
import random
import warnings

import numpy as np

import anfora

ROWS, COLUMNS = 37, 45


class Writer:
    """Writes `f(a, b, k, x, y, t, n, m)`. It stores to the floats `x` and `y` and to the ints `t`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.is_wild = self.random.random() < 0.4
        self.counts, self.floats, self.ints = [], [], []
        self.lines, self.names = [], 0

    def sometimes(self, chance):
        return self.random.random() < chance

    def write(self, depth, line):
        self.lines.append("    " * depth + line)

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def index(self, own, extent):
        usual = [own, own, f"({own} + 1) % {extent}", f"{own} - 1", f"max({own} - 2, 0)", "2", "-1"]
        usual += [f"{extent} - 1 - {own}", f"{self.pick(self.counts + self.ints)} % {extent}", f"{own} // 2"]
        wild = [f"{own} + 1", f"2 * {own}", self.pick(self.counts + self.ints), f"k[0, {own}]"]
        return self.pick(wild if self.is_wild and self.sometimes(0.08) else usual)

    def place(self, array, is_own=False):
        column = "j" if "j" in self.counts else self.pick("013")
        if is_own and not (self.is_wild and self.sometimes(0.15)):
            return self.pick([f"{array}[i, {column}]"] * 5 + [f"{array}[i][m - 1 - {column}]"])
        return f"{array}[{self.index('i', 'n')}, {self.index(column, 'm')}]"

    def integer(self, size=2):
        if not size or self.sometimes(0.3):
            leaves = [*self.counts, *self.ints, "3", "m", f"int({self.place('k')})"]
            return self.pick([*leaves, f"int({self.place('t', True)}) % 100"])
        x, y = self.integer(size - 1), self.integer(size - 1)
        forms = [f"{x} + {y}", f"{x} - {y}", f"{x} * {y} % 1009", f"min({x}, {y})", f"{x} & 7", f"{x} // 3"]
        wild = [f"{x} // {y}", f"({x} * 2**57 * {y}) % 11", f"{x} % {y}"]
        return f"({self.pick(wild if self.is_wild and self.sometimes(0.1) else forms)})"

    def real(self, size=2):
        if not size or self.sometimes(0.2):
            leaves = [self.place("a"), self.place("b"), self.place(self.pick("xy"), True), "0.5"]
            return self.pick([*leaves, *self.floats, f"float({self.integer(0)})"])
        x, y = self.real(size - 1), self.real(size - 1)
        forms = [f"{x} + {y}", f"{x} - {y}", f"{x} * {y}", f"max({x}, {y})", f"math.sqrt(abs({x}))"]
        forms += [f"{x} / (1 + abs({y}))", f"{x} if {self.condition(0)} else {y}"]
        wild = [f"{x} / {y}", f"math.sqrt({x} + 2)", f"{x} * 1e308"]
        return f"({self.pick(wild if self.is_wild and self.sometimes(0.15) else forms)})"

    def condition(self, size=1):
        if size and self.sometimes(0.3):
            return f"{self.condition(0)} {self.pick(['and', 'or'])} {self.condition(0)}"
        if self.sometimes(0.5):
            return f"{self.real(0)} < {self.real(0)}"
        return f"{self.integer(size)} {self.pick(['<', '==', '>='])} {self.integer(0)}"

    def loop(self, depth):
        counts, count = self.counts[:], self.name()
        if "j" not in self.counts and self.sometimes(0.7):
            count = "j"
            self.write(
                depth, f"for j in range({self.pick(['m', 'm', '1, m - 1', 'i, m', 'm - 1, -1, -1'])}):"
            )
        elif self.sometimes(0.3):
            self.write(depth, f"{count} = {self.pick(['0', self.integer(1) + ' % 5'])}")
            self.write(depth, f"while {count} < 6 and ({self.condition()}):")
            self.write(depth + 1, f"{count} += 1")
        else:
            length = self.pick(["3", "-1, 2", "n % 7", f"{self.integer(1)} % 6", self.pick(self.counts)])
            self.write(depth, f"for {count} in range({length}):")
        self.counts.append(count)
        self.block(depth + 1, in_loop=count != "j")
        if count == "j":
            self.store(depth + 1)
        self.counts = counts

    def store(self, depth):
        operator = self.pick(["=", "=", "+="])
        if self.sometimes(0.25):
            self.write(depth, f"{self.place('t', True)} {operator} {self.integer()} % 10007")
        else:
            self.write(depth, f"{self.place(self.pick('xxy'), True)} {operator} {self.real()}")

    def add_to_total(self, depth):
        x, element = self.integer(1), self.place("k")
        usual = [
            f"count += {x}",
            "count -= 1",
            f"most = max(most, {element})",
            f"bits ^= {x}",
            "found = True",
        ]
        wild = [f"count += {x} * 2**52", "count = 0", "most = count", f"count += {element}", "found = False"]
        wild += ["count += count % 3", f"most = min(most, {x})", "x[i, 0] = bits", "if found: bits += 1"]
        self.write(depth, self.pick(wild if self.is_wild and self.sometimes(0.4) else usual))

    def statement(self, depth, in_loop):
        kind = self.pick("nnaaaiilllsbt" if depth < 5 else "naasbt")
        if kind == "n" or (kind == "a" and not self.floats + self.ints):
            names, value = self.pick([(self.floats, self.real()), (self.ints, self.integer())])
            names.append(self.name())
            self.write(depth, f"{names[-1]} = {value}")
        elif kind == "a":
            name = self.pick(self.floats + self.ints)
            value = self.real() if name in self.floats else self.integer() + " % 50"
            self.write(depth, f"{name} {self.pick(['=', '+='])} {value}")
        elif kind == "t":
            self.add_to_total(depth)
        elif kind == "i":
            self.write(depth, f"if {self.condition()}:")
            self.block(depth + 1, in_loop)
            if self.sometimes(0.4):
                self.write(depth, "else:")
                self.block(depth + 1, in_loop)
        elif kind == "l":
            self.loop(depth)
        elif kind == "s":
            self.store(depth)
        else:
            ways = ["continue", *["break"] * 2 * in_loop, *["raise ValueError(i)"] * self.is_wild]
            way = self.pick(ways)
            self.write(depth, f"if {self.condition()}{' and i == 30' * ('raise' in way)}: {way}")

    def block(self, depth, in_loop):
        floats, ints = self.floats[:], self.ints[:]
        for _ in range(self.random.randint(1, 3)):
            self.statement(depth, in_loop)
        if depth == 2 or self.sometimes(0.3):
            self.store(depth)
        self.floats, self.ints = floats, ints


def write_program(seed):
    writer = Writer(seed)
    writer.write(0, "def f(a, b, k, x, y, t, n, m):")
    writer.write(1, "count, most, bits, found = 0, 0, 0, False")
    writer.write(1, f"for i in range({writer.pick(['n', 'n', '1, n - 1', 'n - 1, -1, -1', '0, n, 2'])}):")
    writer.counts.append("i")
    writer.write(2, "total, steps = 0.0, 0")
    writer.floats.append("total")
    writer.ints.append("steps")
    writer.loop(2)
    writer.block(2, False)
    writer.write(2, "y[i, 2] += total + steps")
    writer.write(1, "return count, most, bits, found")
    return "\n".join(writer.lines)


def arguments(seed, overlaps):
    rng = np.random.default_rng(seed)
    a, b, x, y = rng.uniform(-2.1, 2, (4, ROWS + 1, COLUMNS))
    k, t = rng.integers(-3, ROWS, (2, ROWS, COLUMNS))
    a[rng.integers(ROWS), rng.integers(COLUMNS)] = rng.choice([0, np.nan, np.inf])
    if overlaps:
        b = [x, x[1:], x[::-1], y[:, ::-1]][seed // 4 % 4]
    if seed % 5 == 0:
        a, y = np.asfortranarray(a), np.asfortranarray(y)
    return (
        a[:ROWS],
        b[:ROWS].astype(np.float32 if seed % 7 == 0 else float, copy=False),
        k,
        x[:ROWS],
        y[:ROWS],
        t,
    )


def observe(function, arrays):
    """Warnings may be merged in a loop, so only their kinds and lines count."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome = repr(function(*arrays, ROWS, COLUMNS))
        except (ArithmeticError, LookupError, ValueError) as raised:
            outcome = repr(raised)
    elements = [np.where(np.isnan(array), np.nan, array).tobytes() for array in arrays]
    return outcome, {(str(w.message), w.lineno) for w in caught}, elements


def define(source):
    scope = {"math": math, "np": np}
    exec(source, scope)
    return scope["f"]


def marks(seed, write=write_program):
    explanation = anfora.explain(define(write(seed)), *arguments(seed, False), ROWS, COLUMNS)
    return {mark for line in explanation.lines for mark in line.marks}


def find_fault(seed, write=write_program):
    """Return what went wrong, or None."""
    plain = define(write(seed))
    jitted = anfora.jit(plain)
    for overlaps in False, True:
        expected, got = (observe(f, arguments(seed, overlaps)) for f in (plain, jitted))
        for what, x, y in zip(("outcomes", "warnings", "elements"), expected, got):
            if x != y:
                return f"{write(seed)}\n{overlaps=}: {what} differ: {x!s:.300} and {y!s:.300}"
    return None
