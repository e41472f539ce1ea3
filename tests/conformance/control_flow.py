"""Loops, branches, exception handling and generators."""

import numpy as np

from .helpers import attempt, wave


def case_native_range_forms(jit):
    """range handles negative steps, empty spans and the edge of int64."""

    @jit
    def f(lo, hi, step):
        n = 0
        last = -1
        for i in range(lo, hi, step):
            n += 1
            last = i
        return n, last

    return f(0, 10, 3), f(10, 0, -4), f(5, 5, 1), f(0, 5, -1), f(2**63 - 6, 2**63 - 1, 4)


def case_native_loop_variable_reassigned(jit):
    """Assigning to the loop variable or the bound does not change the iteration."""

    @jit
    def f(n):
        s = 0
        for i in range(n):
            i *= 10
            n -= 1
            s += i
        return s, i, n

    return f(5), f(1)


def case_native_for_else(jit):
    """A for loop's else runs only when no break happened."""

    @jit
    def f(n):
        for d in range(2, n):
            if n % d == 0:
                break
        else:
            d = -1
        return d

    return [f(n) for n in (2, 9, 13, 91)]


def case_native_nested_break_continue(jit):
    """break and continue act on the innermost loop."""

    @jit
    def f(m):
        s = 0.0
        for row in m:
            for x in row:
                if x < -4:
                    break
                if x < 0:
                    continue
                s += x
            else:
                s += 1000
        return s

    return f(wave(7, 4))


def case_native_while_with_early_return(jit):
    """A binary search returns from inside its loop or after it."""

    @jit
    def f(a, key):
        lo, hi = 0, len(a) - 1
        while lo <= hi:
            mid = (lo + hi) // 2
            if a[mid] == key:
                return mid
            if a[mid] < key:
                lo = mid + 1
            else:
                hi = mid - 1
        return -lo - 1

    return [f(np.arange(0, 50, 5), k) for k in (-1, 0, 22, 45, 99)]


def case_native_short_circuit_guards_read(jit):
    """and, or and chained comparisons skip operands they do not need."""

    @jit
    def f(a, i, d):
        return 0 <= i < len(a) and i % 2 == 0, d == 0 or i // d > 1, 1 if i < len(a) and a[i] > 0 else 0

    return f(np.ones(3), 2, 1), f(np.ones(3), 10**9, 0)


def case_native_enumerate_zip_reversed(jit):
    """enumerate, zip and reversed combine, and zip stops at the shortest."""

    @jit
    def f(a, b):
        s = 0.0
        for k, (x, y) in enumerate(zip(a, b), 1):
            s += k * x * y
        for i in reversed(range(len(b))):
            s = s / 2 + b[i]
        return s

    return f(wave(6), wave(4))


def case_native_simultaneous_assignment(jit):
    """Tuple assignment reads every old value before storing any."""

    @jit
    def f(n):
        a, b, c = 0, 1, 2
        for _ in range(n):
            a, b, c = b, c, a + b
        return a, b, c

    return f(0), f(1), f(60)


def case_native_int_accumulator_turns_float(jit):
    """An accumulator that starts as int 0 takes the type of what is added."""

    @jit
    def f(a):
        s = 0
        for x in a:
            s += x * x
        return s

    return f(wave(5)), f(np.arange(5)), f(np.zeros(0))


def case_native_optional_argument(jit):
    """A None test on an argument selects a branch."""

    @jit
    def f(a, w=None):
        if w is None:
            return a.sum() / len(a)
        return (a * w).sum() / w.sum()

    return f(wave(4)), f(wave(4), np.arange(4.0)), f(wave(4), None)


def case_branches_give_different_types(jit):
    """Each branch keeps its own result type."""

    @jit
    def f(k):
        if k == 0:
            v = 2**53 + 1
        elif k == 1:
            v = 0.5
        elif k == 2:
            v = np.arange(2)
        elif k == 3:
            v = True
        else:
            return
        return v

    return [f(k) for k in range(5)]


def case_type_changes_each_iteration(jit):
    """A variable may pass through several types in one loop."""

    @jit
    def f(n):
        v = True
        for step in (1, 0.5, 1j, np.ones(2))[:n]:
            v = v + step
        return v

    return [f(n) for n in range(5)]


def case_and_or_return_operands(jit):
    """and and or return an operand, and an array's truth may be ambiguous."""

    @jit
    def f(a, b):
        return a and b, a or b

    return f(0, 2.5), f(3, 0.0), f(-0.0, None), f(np.ones(1), 7), attempt(f, np.ones(2), 7)


def case_unbound_local(jit):
    """Reading a variable that no path assigned, or that was deleted, raises."""

    @jit
    def f(n):
        for i in range(n):
            last = i * 2
        if n == 5:
            del last
        return last

    return f(3), attempt(f, 0), attempt(f, 5)


def case_try_except_else_finally(jit):
    """The four clauses of a try statement run in the right order."""

    @jit
    def f(a, i, d, log):
        try:
            v = a[i] // d
        except IndexError as e:
            log.append(str(e))
        else:
            log.append(v)
            return v
        finally:
            log.append("finally")
        return -1

    log = []
    return [attempt(f, [8, 9], i, d, log) for i, d in ((0, 2), (5, 2), (1, 0))], log


def case_exception_caught_inside_loop(jit):
    """A handler in a numeric loop sees the state at the point of failure."""

    @jit
    def f(n):
        s = 0
        for i in range(-n, n):
            try:
                s += 1
                s += 60 // i
                s += 1
            except ZeroDivisionError:
                s *= 2
        return s

    return f(0), f(4)


def case_with_statement(jit):
    """A context manager sees exceptions and may swallow them."""
    log = []

    class Guard:
        def __enter__(self):
            log.append("enter")
            return 10

        def __exit__(self, kind, value, tb):
            log.append(kind and kind.__name__)
            return kind is ZeroDivisionError

    @jit
    def f(d):
        with Guard() as top:
            return top // d
        return "swallowed"

    return f(3), f(0), attempt(f, "x"), log


def case_generator_is_lazy(jit):
    """A generator reads its array only when it is advanced."""

    @jit
    def f(a):
        for i in range(len(a)):
            yield a[i] * 2

    a = np.ones(3)
    g = f(a)
    a[0] = 5
    first = next(g)
    a[1] = 7
    return first, list(g), next(g, "done")


def case_comprehensions(jit):
    """Comprehensions keep their own variables while := assigns outside."""

    @jit
    def f(n):
        i = "outer"
        pairs = [(i, j) for i in range(n) for j in range(i) if (i + j) % 2]
        table = {i: (top := i * i) for i in range(n)}
        return i, pairs, table, top, sorted({i % 3 for i in range(n)}), sum(i for i in range(n))

    return f(5)


def case_match_statement(jit):
    """match distinguishes literals, sequences, mappings and classes."""

    @jit
    def f(v):
        match v:
            case 0 | 1:
                return "bit"
            case [x, *rest]:
                return x, rest
            case {"k": x} if x > 0:
                return x
            case float(x):
                return x / 2
        return "other"

    return [f(v) for v in (1, 1.0, 3.0, np.float64(5), np.float32(5), (1, 2, 3), {"k": 4}, {"k": 0}, "ab")]


def case_evaluation_order(jit):
    """Operands, subscripts and targets are evaluated in Python's order."""
    log = []

    def note(v):
        log.append(v)
        return v

    @jit
    def f(a):
        a[note(0)] = note(10) + note(20) * note(30)
        a[note(1)] += note(40)
        i = 2
        i, a[i] = 0, 7
        return note(3) < note(4) < note(2) < note(99)

    a = np.zeros(3)
    return f(a), a, log
