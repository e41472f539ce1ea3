"""Write random functions from seeds, and compare what they do in CPython, as graphs and as native code.

`python random_programs.py FIRST COUNT` tries a range of seeds, and prints each fault with its program, cut
down to the lines that matter.
"""

import collections
import os
import pickle
import random
import signal
import sys
import traceback
import warnings
from unittest import mock

import numpy as np

import anfora

BATCH = 100
SECONDS_PER_PROGRAM = 20

PRELUDE = compile(
    """
import collections
import numpy as np

G = 3
Pair = collections.namedtuple("Pair", "x y")

class Node:
    w = 2
    def __init__(self, x, y=1.5):
        self.x = x
        self.y = y
    def add(self, v):
        self.x += v
        return self.x
    @property
    def both(self):
        return self.x + self.y

class Child(Node):
    def add(self, v):
        return super().add(v) - 1

class Slotted:
    __slots__ = ("x", "y", "w")
    __init__, add, both = Node.__init__, Node.add, Node.both

class Guard:
    def __init__(self, log):
        self.log = log
    def __enter__(self):
        self.log.append(7)
        return 2
    def __exit__(self, kind, error, traceback):
        self.log.append(kind is None)
        return kind is ZeroDivisionError

def clamp(v, low=0, *, high=5):
    if v < low:
        return low
    return high if v > high else v

def push(items, v):
    if len(items) < 9:
        items.append(v)
    return len(items)

def bump(v):
    global G
    G += 1
    return v

def ratio(u, v):
    try:
        return u // v
    except ZeroDivisionError:
        return -1

def descend(n, v):
    return v if n <= 0 else descend(n - 1, v) + 1

def scaler(k):
    return lambda v: v + k
""",
    "<prelude>",
    "exec",
)

# A capital letter after `$` stands for any of that rule's forms. The first list of each has no such letters,
# or only those that end at once. `$B` is a block, and `$L` the block of a loop.
RULES = {
    "V": (["p", "q", "r"], []),
    "A": (["a", "b"], []),
    "X": (["xs", "ys"], []),
    "O": (["o", "u"], []),
    "I": (["0", "1", "-1", "i", "i", "2"], ["i + 1", "i % 3", "len($X) - 1", "-i", "int($N) % 3"]),
    "K": (["i", "1", "'k'", "s"], ["$I", "($I, 1)", "$T"]),
    "T": (
        ["s", "s", "'b'", "'ab'"],
        ["s[$I]", "s[1:]", "str($I)", "chr(97 + $I)", "f'''{$N}'''[:3]", "$T + $T"],
    ),
    "N": (
        ["$V", "$V", "$V", "i", "1", "2", "-3", "0.5", "0", "True", "G", "$O.x", "$A[$I]", "$X[$I]"],
        """$N + $N | $N - $N | ($N) * 3 | ($N) * 0.5 | ($N) / ($N) | ($N) // ($N) | ($N) % ($N) | -($N)
        abs($N) | min($N, $N) | max($N, $N) | int($N) | float($N) | ($N if $C else $N) | ($N or $N)
        ($I) << 61 | ($I) & 6 | $A[$I] | $A[$I] * $V | $X[$I] | $O.y | $O.w | $O.both | $O.add($N)
        d.get($K, $N) | d[1] | len($X) | len(d) | len($T) | ord(s[$I]) | $X.pop() | clamp($N)
        clamp($N, high=$N) | push($X, $N) | bump($N) | ratio($N, $N) | descend(2, $N) | scaler($N)($N)
        Pair($N, $N).y | ($N, $N)[$I] | [$N, $N, 4][$I] | sum(v + 1 for v in $X) | max(v for v in $X)
        sum($X) | Node($N).both | ($C) | d.pop($K, 0) | m[$I][$I] | np.float32($I) | round($N)""",
    ),
    "C": (
        ["$V > 1", "i == 1", "i % 2", "$V", "$X"],
        """$N < $N | $N == $N | $N >= $N | not $C | $C and $C | ($C or $C) | $K in d | $I in $X | $T == $T
        s[$I] in 'abc' | s[$I].isdigit() | o is u | xs is ys | isinstance($N, int) | isinstance($O, Node)
        any(v > $V for v in $X) | $T < $T | d.get($K) is None | $I in (0, 2)""",
    ),
    "S": (
        """$V = $N | $V = $N | $V += $N | $V -= $N | $A[$I] = $N | $A[$I] += $N | $X[$I] = $N | $X[$I] += $N
        $O.x = $N | $O.y += $N | $O.w = $N | d[$K] = $N | d[1] += $N | push($X, $N) | $V, $V = $N, $N
        $X[$I], $X[$I] = $X[$I], $N | s = ($T)[:6] | s += 'c' | ys = xs | ys = [$N, $N, $N] | o, u = u, o
        ys = [v + $V for v in $X] | ys = $X[:] | u = Node($N) | u = Child($N, y=$N) | u = Slotted($N)
        b = a[::-1] | a, b = b, a | a[1:] = b[:-1] | b = a + 1 | $O.add($N) | m[$I] = $X | m[$I][$I] = $N
        d = {1: $N, $K: $N} | $V, *ys = $X | assert $C | if $C: return $N | if $C: raise ValueError($I)
        if $C: del $V | $X.reverse() | d['a'] = $A | $O.y = $A[$I] | $X.insert(0, $X.pop())""",
        [
            "if $C:$B",
            "if $C:$B\nelse:$B",
            "for i in range(3):$L",
            "for $V in $X:$L",
            "for $V in $A:$L\nelse:$B",
            "for i, $V in enumerate($X):$L",
            "for p, q in zip($X, $A):$L",
            "for c in s[:3]:\n    r += c == 'b'$L",
            "for k in list(d)[:3]:\n    r += k in d$L",
            "for $V in d.values():$L",
            "while n < 5:\n    n += 1$L",
            "try:$B\nexcept (ArithmeticError, LookupError):$B",
            "try:$B\nexcept Exception as e:\n    s = type(e).__name__[:4]\nelse:$B",
            "try:$B\nfinally:$B",
            "with Guard(log) as $V:$B",
            "def g(v):\n    nonlocal r\n    r += v\n    return $V\n$V = g($N)",
            "match $N:\n    case 0 | 1:\n        $V = $N\n    case float(q):\n        pass",
        ],
    ),
}


def forms(given):
    if isinstance(given, list):
        return given
    return [form.strip() for line in given.splitlines() for form in line.split(" | ")]


def expand(rng, text, depth, in_loop=False):
    head, *parts = text.split("$")
    for part in parts:
        if part[0] in "BL":
            inner = in_loop or part[0] == "L"
            body = [expand(rng, "$S", depth - 1, inner) for _ in range(rng.choice([1, 1, 2]))]
            if inner and rng.random() < 0.15:
                body.insert(rng.randrange(2), expand(rng, f"if $C: {rng.choice(['break', 'continue'])}", 1))
            head += "".join(f"\n    {line}" for line in "\n".join(body).splitlines())
        else:
            simple, nested = map(forms, RULES[part[0]])
            is_nested = nested and depth > 0 and rng.random() < (0.2 if part[0] in "IK" else 0.45)
            left = depth if part[0] == "S" else depth - 1
            head += expand(
                rng, rng.choice(nested if is_nested else simple), max(left, part[0] == "S"), in_loop
            )
        head += part[1:]
    return head


def write_program(seed):
    body = expand(random.Random(seed), "$S\nfor i in range(3):$L", 2)
    lines = ["r = i = n = 0", *body.splitlines(), "return p, q, r, s, b, ys, u, d"]
    return "def f(p, q, s, a, b, xs, ys, m, d, o, u, log):" + "".join(f"\n    {line}" for line in lines)


def make_arguments(seed, scope):
    rng = random.Random(seed)
    kinds = [[1, 2, 3, 2000], [0.5, -2.0, 4.25], [0, 1, 2.5, True], [np.float64(1.5), 2, np.int32(3), 2**62]]

    def numbers(n):
        return rng.choices(rng.choices(kinds, [4, 4, 2, 1])[0], k=n)

    def instance():
        return scope[rng.choice(["Node", "Node", "Child", "Slotted"])](*numbers(2))

    a = np.arange(1, 5, dtype=rng.choice(["f8", "f8", "i8", "f4", "i4"]))
    xs, o = numbers(4), instance()
    return [
        *numbers(2),
        rng.choice(["ab1c", "b2ba", "aé€😀"]),
        a,
        rng.choice([a, a[::-1], np.ones(4)]),
        xs,
        rng.choice([xs, numbers(4)]),
        [xs, numbers(3), numbers(3)],
        dict(zip([1, "k"], numbers(2))),
        o,
        rng.choice([o, instance()]),
        [],
    ]


def describe(value, seen):
    """The types and values in an object, and which of its mutable parts are one and the same."""
    if isinstance(value, int | float | str | np.generic | None):
        return repr(value)
    if not isinstance(value, tuple):
        if id(value) in seen:
            return f"#{seen[id(value)][0]}"
        seen[id(value)] = len(seen), value
    match value:
        case np.ndarray():
            return f"{value.dtype}{value.tolist()}"
        case list() | tuple():
            parts = value
        case dict():
            parts = value.items()
        case _:
            parts = [getattr(value, name, None) for name in "xyw"]
    return f"{type(value).__name__}({', '.join(describe(part, seen) for part in parts)})"


def observe(function, arguments, scope):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments)
        except Exception as error:
            lines = [line for _, line in traceback.walk_tb(error.__traceback__)][1:]
            # CPython fuses the load of a local with the instruction before, and may give that one's line.
            lines = [] if isinstance(error, UnboundLocalError) else lines
            result = f"{error!r} at {lines} after {error.__context__!r}"
    # Inside a loop, NumPy's integers may wrap silently, and other warnings may be merged.
    messages = sorted({str(w.message) for w in caught if "overflow" not in str(w.message)})
    return describe((result, arguments, scope["G"], messages), {})


def run(source, seed, mode, totals):
    """What each of a few calls does. Some have the types of the call before, and some have others."""
    scope = {"__name__": "program"}
    exec(PRELUDE, scope)
    exec(compile(source, "<program>", "exec"), scope)
    # Under stress, each call leaves native code at a later check than the one before.
    stress = str(1 + seed // 4 % 40) if seed % 4 == 0 else ""
    with mock.patch.dict(os.environ, ANFORA_MODE=mode, ANFORA_STRESS=stress):
        function = anfora.jit(scope["f"])
        variants = [0, 0, 0, seed % 3 == 0, 0]
        outcomes = [observe(function, make_arguments(2 * seed + k, scope), scope) for k in variants]
    if mode == "native":
        totals.update(function.stats(), programs=1, compiled=function.stats()["compiles"] > 0)
    return outcomes


def find_fault(source, seed, totals):
    expected = run(source, seed, "eager", totals)
    for mode in "graph", "native":
        for call, (ours, theirs) in enumerate(zip(expected, run(source, seed, mode, totals))):
            if ours != theirs:
                return f"call {call} in {mode} mode\nexpected {ours}\n     got {theirs}"
    return None


def try_in_child(programs):
    """Return the faults of some (source, seed) pairs by seed, and totals. A crash is the fault of one."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            with open(writer, "wb", buffering=0) as pipe:
                for source, seed in programs:
                    signal.alarm(SECONDS_PER_PROGRAM)
                    totals = collections.Counter()
                    pipe.write(pickle.dumps((find_fault(source, seed, totals), totals)))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    reports = []
    with open(reader, "rb") as pipe:
        while pipe.peek(1):
            reports.append(pickle.load(pipe))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if len(reports) < len(programs):
        reports.append((f"the process ended with status {status}", collections.Counter(programs=1)))
    faults = {seed: fault for (_, seed), (fault, _) in zip(programs, reports) if fault}
    rest = programs[len(reports) :]
    more_faults, totals = try_in_child(rest) if rest else ({}, collections.Counter())
    return faults | more_faults, sum((each for _, each in reports), totals)


def shrink(seed, fault):
    """Drop lines, with what is indented under them, for as long as a fault remains."""
    lines = write_program(seed).splitlines()
    for i in reversed(range(2, len(lines) - 1)):
        indents = [len(line) - len(line.lstrip()) for line in lines]
        end = next(k for k in range(i + 1, len(lines)) if indents[k] <= indents[i])
        for stand_in in [], [" " * indents[i] + "pass"]:
            shorter = lines[:i] + stand_in + lines[end:]
            try:
                compile("\n".join(shorter), "<program>", "exec")
            except SyntaxError:
                continue
            if "n += 1" not in lines[i] and (found := try_in_child([("\n".join(shorter), seed)])[0]):
                lines, fault = shorter, found[seed]
                break
    return "\n".join([f"seed {seed}: {fault}", *lines])


def try_seeds(seeds):
    """Return a report of each fault, and the sums of the functions' statistics."""
    reports, totals = [], collections.Counter()
    for start in range(0, len(seeds), BATCH):
        faults, counts = try_in_child([(write_program(seed), seed) for seed in seeds[start : start + BATCH]])
        reports += [shrink(seed, fault) for seed, fault in faults.items()]
        totals += counts
    return reports, totals


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    reports, totals = try_seeds(range(first, first + count))
    print(*reports, f"{len(reports)} faults from seed {first}: {dict(totals)}", sep="\n\n")
    sys.exit(bool(reports))
