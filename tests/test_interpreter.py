"""The graph interpreter against CPython: values, exceptions, tracebacks, warnings and finalisers."""

import gc
import importlib
import itertools
import logging
import pkgutil
import random
import signal
import sys
import textwrap
import traceback
import tracemalloc
import warnings
import weakref

import _driver
import pytest

import conformance
from compare import Snapshot, difference, snapshot
from interpreted import define, interpreted


def observe(source, decorate):
    """Return all that can be seen of the call `f(a)`: its result or error, and what it does to spies."""
    events, names = [], itertools.count()

    class Spy:
        """Records each operation on it with the caller's line, and its own death."""

        def __init__(self, *_, **__):
            self.__dict__["name"] = next(names)

        def note(self, what):
            caller = sys._getframe(2)
            events.append((what, self.name, caller.f_code.co_filename == "<source>" and caller.f_lineno))

        def operate(self, *_, **__):
            self.note("operate")
            return Spy()

        __call__ = __add__ = __lt__ = __neg__ = __getitem__ = __setitem__ = __setattr__ = method = operate

        def __bool__(self):
            self.note("bool")
            return len(events) % 3 != 0

        def __iter__(self):
            try:
                yield Spy()
                yield Spy()
            finally:
                events.append(("close", self.name))

        def __del__(self):
            events.append(("del", self.name))

        def __repr__(self):
            return f"spy{self.name}"

    f = decorate(define(source, Spy=Spy, mark=lambda: events.append("mark"), __name__="module"))
    try:
        events.append(repr(f([3, 1, 2])))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [(x.name, x.lineno, x.colno, x.end_colno) for x in frames if x.filename == "<source>"]
        details = error.__cause__, error.__suppress_context__, getattr(error, "name", None)
        events.append((repr(error), repr(details), places))
    return events


def source_of(body):
    return "def f(a):\n" + textwrap.indent(body, " ")


def assert_like_cpython(body):
    source = source_of(body)
    assert observe(source, interpreted) == observe(source, lambda f: f), source


BINARY = ["+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "&", "|", "^"]
OPERATORS = [
    *(f"return a[0] {op} a[2]" for op in BINARY),
    *(f"x = a[0]\nx {op}= a[2]\nreturn x" for op in BINARY),
    *(f"return [x {op} 2 for x in a]" for op in ["<", "<=", "==", "!=", ">", ">="]),
    "return -a[0], +a[0], ~a[0], not a, not not a",
    "return a is None, a is not None, 1 in a, 1 not in a, 1 in {1, 2}",
    "return a and 0, a or 0, [] and 1, [] or 1, 0 < a[0] < 2, 0 < a[1] < 2",
    "b = a\nb += [4]\nreturn a is b, a",
    "s = str(a)\nt = s\ns += 'x'\ns += s\nu = s\nu += t\nreturn s, t, u",
    "return a[1:], a[:-1], a[::2], a[...]",
    "a[1:] = 7, 8\na[0] += 1\ndel a[1]\nreturn a",
    "def g(): pass\ng.x = 1\ng.x += 1\nx = g.x\ndel g.x\nreturn x, vars(g)",
    "del a.missing",
    "return f'{a} {a[0]:>{a[0]}} {\"é\"!a} {\"x\"!r:5} {a!s}', f'{a[0]}', '%s-%r' % (a, 'x')",
    "return f'{a:d}'",
]
CONTAINERS = [
    "return (), (a, 1), [], [a], [1, 2, 3], {a[0], 5}, {}, {a[0]: 1}, {'x': a, 'y': 2}",
    "return [0, *a, 1], (*a, *a), {*a, 9}, {0: 1, **{2: 3}, 0: 4}",
    "return {" + ", ".join(f"a[0] + {i}: {i}" for i in range(40)) + "}",
    "return [*a[0]]",
    "return {*a[0]}",
    "return {**a}",
    "return {a}",
    "return {a: 1}",
    "return [x * y for x in a if x > 1 for y in a], {x % 2 for x in a}, {x: [x for x in a] for x in a}",
    "x = 5\nreturn [x for x in a], x, sum(x for x in a)",
    "[x for x in a]\nif not a: x = 1\nreturn x",
    "return [g() for g in [lambda: x for x in a]], [y := x for x in a], y",
    "return [1 / (x - 1) for x in a]",
    "x, (y, z), [] = 1, iter(a[1:]), ()\nreturn x, y, z",
    "x, *y = a\n*p, q, r, s = a\nreturn x, y, p, q, r, s",
    "x, y = a",
    "x, y, z, w = a",
    "x, y = a[0]",
    "x, y, z, w, *r = a",
    "x, *r, y, z, w = a",
    "x, y = (1 / (x - 1) for x in a)",
]
CALLS = [
    "return sorted(a, key=lambda x: -x), a.index(1), max(*a), dict(x=1, **{'y': 2}, z=3)",
    "return dict(*[], k=1 if a else 2), dict(k=1 if a else 2), max(1 if a else 2, 0)",
    "return dict(**{'x': 1, 'x': 2})",
    "d = {'x': 1}\nreturn dict(**d, y=2), d",
    "return dict(" + ", ".join(f"k{i}={i}" for i in range(40)) + ")",
    "max(*a[0])",
    "mark(**a)",
    "a.sort(**a)",
    "Spy()(*1)",
    "dict(x=1, **{'x': 2})",
    "dict(**{1: 2})",
    "a()",
    "a.missing()",
    "def g(x: int, y=2, *, z: str = 3) -> None: return x, y, z, a\nreturn g(1), g.__annotations__",
    "return (lambda: 0).__module__",
    "@staticmethod\ndef g(): return 1\nreturn g(), g.__qualname__",
    "class A(list, metaclass=type):\n x = a\nreturn A.x, A.__qualname__, super(A, A(a)).copy()",
]
NAMES = [
    "return missing",
    "global g\ng = 1\ng += 1\nx = g\ndel g\nreturn x, 'g' in globals()",
    "global g\ndel g",
    "if not a: x = 1\nreturn x",
    "del a\ndel a",
    "def g():\n nonlocal a\n a = 5\ng()\nreturn a",
    "lambda: x\nreturn x\nx = 1",
    "x = 1\nlambda: x\ndel x\ndel x",
    "import os.path, os.path as p\nfrom math import pi as q, e\nreturn os.sep, p.sep, q, e",
    "import missing_module",
    "from math import missing",
    "from . import missing",
]
CONTROL = [
    "for x in a:\n if x == 1: break\nelse: x = 0\nreturn x",
    "for x in a:\n if x == 1: continue\n a[0] += x\nelse: x = 0\nreturn x, a",
    "x, y = 0, 1\nwhile x < 50: x, y = y, x + y\nreturn x",
    "while True:\n if a.pop() is not None and not a: return a",
    "; ".join(f"x{i} = {i}" for i in range(40))
    + "\nfor x0 in a: pass\nreturn x"
    + ", x".join(map(str, range(40))),
    "match a[0]:\n case 1 | 2: return 0\n case x if x > 2: return x",
    "for x in a[0]: pass",
    "assert a\nassert not a",
    "assert not a, a",
    "raise",
    "raise KeyError",
    "raise KeyError(a) from ValueError",
    "raise KeyError from None",
    "raise a",
    "raise KeyError from a",
    "return (a[0]\n  + a[1]\n  / 0)",
]
FINALISERS = [
    "Spy(); mark()",
    "x = Spy(); mark(); x = Spy(); mark(); del x; mark()",
    "y = Spy(); x = Spy(); z = y; y = None; mark()",
    "Spy() + Spy(); mark()",
    "Spy()[Spy()] = Spy(); Spy().x = Spy(); mark()",
    "Spy(Spy(), Spy(), k=Spy()); mark()",
    "Spy(*(Spy(), Spy(), *[])); (Spy(), Spy()); mark()",
    "x, y = Spy(); mark()",
    "for x in Spy():\n if a:\n  mark()\n  break\nmark()",
    "for x in Spy():\n for y in Spy():\n  return mark()",
    "x = Spy(); lambda: x; mark()",
    "x = Spy(); y = Spy(); Spy(Spy(), Spy(), 1 / 0)",
    "for x in Spy(): 1 / 0",
]


@pytest.mark.parametrize(
    "body", OPERATORS + CONTAINERS + CALLS + NAMES + CONTROL + FINALISERS, ids=lambda body: body[:50]
)
def test_like_cpython(body):
    assert_like_cpython(body)


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["x", "y", "z", "Spy()", "Spy()"])
    forms = [
        "-{}",
        "({} + {})",
        "({} and {})",
        "({} or {})",
        "({} if {} else {})",
        "({} < {} < {})",
        "{}[{}]",
    ]
    forms += ["{}({}, k={})", "{}.method({})", "(y := {})", "Spy(*{})"]
    return rng.choice(forms).format(*(random_expression(rng, rng.randrange(depth)) for _ in range(3)))


def random_lines(rng, depth, in_loop):
    forms = [
        "x = {}",
        "y = z = {}",
        "x, z = {}",
        "x, y = {}, {}",
        "z += {}",
        "{}",
        "x[{}] = {}",
        "mark()",
    ] * 2
    forms += ["del z", "return {}", *["break", "continue"] * in_loop]
    forms += ["if {}:", "if not {}:", "for x in {}:", "while next(fuel, 0) and {}:"] * depth
    for _ in range(rng.randint(1, 4)):
        line = rng.choice(forms).format(*(random_expression(rng, rng.randrange(3)) for _ in range(2)))
        yield line
        if line.endswith(":"):
            yield from (f" {x}" for x in random_lines(rng, depth - 1, in_loop or not line.startswith("if")))
            if rng.random() < 0.4:
                yield "else:"
                yield from (f" {x}" for x in random_lines(rng, depth - 1, in_loop))


@pytest.mark.parametrize("seed", range(10))
def test_random_programs(seed):
    rng = random.Random(seed)
    for _ in range(30):
        start = ["fuel = iter(range(1, 9))", "x = Spy(); y = Spy(); z = Spy()"]
        assert_like_cpython("\n".join([*start, *random_lines(rng, 3, False)]))


CASES = {
    f"{module.name}.{name}": case
    for module in pkgutil.iter_modules(conformance.__path__)
    for name, case in vars(importlib.import_module(f"conformance.{module.name}")).items()
    if name.startswith("case_") and name != "case_defaults_are_replaced"  # which is about the dispatcher
}


def interpreted_unless_declined(function):
    try:
        _driver.front(function.__code__)
    except NotImplementedError as error:
        assert error.args[0].startswith(("a try", "a with", "a match", "a generator"))
        return function
    return interpreted(function)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CASES)
def test_conformance(name):
    def outcome(jit):
        try:
            return snapshot(CASES[name](jit))
        except Exception as error:
            return Snapshot(type(error).__name__, str(error))

    assert difference(outcome(lambda f: f), outcome(interpreted_unless_declined)) is None


def test_empty_free_variable():
    f = define("def g():\n    return lambda: x\n    x = 1\nf = g()")
    with pytest.raises(NameError, match=r"^cannot access free variable 'x' where .* in enclosing scope$"):
        interpreted(f)()


def test_bare_raise_adds_nothing_to_the_traceback():
    f = interpreted(define("def f(): raise"))
    with pytest.raises(KeyError) as caught:
        try:
            raise KeyError
        except KeyError:
            f()
    assert "f" not in [frame.name for frame in traceback.extract_tb(caught.tb)]


def test_globals_may_be_a_subclass_of_dict():
    class Scope(dict):
        def __missing__(self, name):
            return {"x": 7}[name]

    assert interpreted(eval("lambda: abs(-x)", Scope()))() == 7


def test_warnings_and_logging_name_the_users_line(caplog):
    source = "def f():\n    warnings.warn('here')\n    logging.getLogger().error('there')"
    with pytest.warns(UserWarning) as caught:
        interpreted(define(source, warnings=warnings, logging=logging))()
    assert [(w.filename, w.lineno) for w in caught] == [("<source>", 2)]
    assert [(r.pathname, r.funcName, r.lineno) for r in caplog.records] == [("<source>", "f", 3)]


def test_resumes_in_mid_graph_without_dead_values():
    f = define("def f(a, b): return (a - 1) * b")
    assert _driver.resume((f, "py.mul", (None, 5, 4))) == 20


def test_resumes_in_a_loop():
    f = define("def f(a):\n s = 0\n for x in a: s += x\n return s")
    assert _driver.resume((f, "py.next", (iter([1, 2]), 100))) == 103


def test_resumes_a_stack_inside_the_callers_frames():
    inner = define("def f(a, b): return a / b")
    middle = define("def f(g, c):\n return g() + c")
    outer = define("def f(g):\n\n return [g()]")
    callers = (middle, "py.call", (None, 10)), (outer, "py.call", ())
    assert _driver.resume((inner, "py.div", (1, 2)), *callers) == [10.5]
    with pytest.raises(ZeroDivisionError) as caught:
        _driver.resume((inner, "py.div", (1, 0)), *callers)
    assert [frame.lineno for frame in traceback.extract_tb(caught.tb)[1:]] == [3, 2, 1]


def test_a_loop_on_one_line_takes_signals():
    def interrupt(*_):
        raise TimeoutError

    f = interpreted(define("def f():\n while True: pass"))
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            f()
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_recursion_is_limited():
    f = define("def f(n): return n and 1 + run(f, (n - 1,))", run=_driver.run)
    assert _driver.run(f, (200,)) == 200
    with pytest.raises(RecursionError):
        _driver.run(f, (-1,))


def test_a_local_string_grows_in_place():
    f = define("def f(n):\n s = 'x' * n\n for _ in range(3): s += 'y'\n return len(s)")
    tracemalloc.start()
    try:
        assert _driver.run(f, (1_000_000,)) == 1_000_003
        assert tracemalloc.get_traced_memory()[1] < 1_500_000  # a copy would double the peak
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("body", OPERATORS + CONTAINERS + CALLS + NAMES + CONTROL, ids=lambda body: body[:50])
def test_leaks_nothing(body):
    f = define(source_of(body), Spy=object, mark=print, __name__="module")

    def blocks_after(calls):
        for _ in range(calls):
            try:
                _driver.run(f, ([3, 1, 2],))
            except Exception:
                pass
        gc.collect(0)
        sys._clear_type_cache()
        return sys.getallocatedblocks()

    gc.disable()
    try:
        before = blocks_after(300)
        assert blocks_after(300) - before < 150
    finally:
        gc.enable()


def test_a_function_that_has_run_can_be_collected():
    f = define("def f(): return f")
    assert _driver.run(f, ()) is f
    code = weakref.ref(f.__code__)
    del f
    gc.collect()
    assert code() is None
