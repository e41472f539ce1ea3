"""The graph interpreter against CPython: values, exceptions, tracebacks, warnings and finalisers."""

import contextlib
import gc
import importlib
import itertools
import logging
import os
import pkgutil
import random
import signal
import sys
import textwrap
import threading
import traceback
import tracemalloc
import warnings
import weakref

import _driver
import pytest

import conformance
from compare import Snapshot, difference, snapshot
from interpreted import define, interpreted


def describe(error):
    """Return an exception's text, traceback and chain, in a form that keeps no frame alive."""
    if error is None:
        return None
    frames = traceback.extract_tb(error.__traceback__)
    places = [(x.name, x.lineno, x.colno, x.end_colno) for x in frames if x.filename == "<source>"]
    chain = [describe(x) for x in (error.__cause__, error.__context__, *getattr(error, "exceptions", ()))]
    return repr(error), places, chain, error.__suppress_context__, getattr(error, "name", None)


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

        def __enter__(self):
            self.note("enter")
            return Spy()

        def __exit__(self, kind, error, trace):
            self.note(("exit", repr(error), repr(sys.exception()), trace and trace.tb_lineno))
            return Spy()

        def __del__(self):
            events.append(("del", self.name))

        def __repr__(self):
            return f"spy{self.name}"

    def mark():
        events.append(("mark", describe(sys.exception())))

    f = decorate(define(source, Spy=Spy, mark=mark, __name__="module"))
    try:
        events.append(repr(f([3, 1, 2])))
    except Exception as error:
        events.append(describe(error))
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
HANDLERS = [
    "try: return a[0]\nexcept IndexError: return 0",
    "try: a[9]\nexcept KeyError: return 1\nexcept (TypeError, LookupError) as e: return e, mark()",
    "try: a[9]\nexcept KeyError: pass",
    "try: a[9]\nexcept 1: pass",
    "try: a[9]\nexcept (IndexError, a): pass",
    "try: a[9]\nexcept missing: pass",
    "try: a[0]\nexcept: pass\nelse: a[9]\nfinally: mark()",
    "try: a[9]\nexcept: 1 / 0\nfinally: mark()",
    "try: a[9]\nexcept: raise",
    "try: a[9]\nexcept Exception as e: raise e",
    "try: a[9]\nexcept Exception as e: raise KeyError from e",
    "try: a[9]\nexcept Exception as e: pass\nmark()\nreturn e",
    "try: a[9]\nexcept:\n try: 1 / 0\n except: mark()\n mark()\n raise",
    "try: x = 1; y = a[9]\nexcept: return x, y",
    "x = 0\ntry:\n x = 1; a[0]; x = 2; a[9]; x = 3\nexcept: return x",
    "x = 0\ntry:\n del x; a[9]\nexcept: return x",
    "x = 5\ntry: [1 / (x - 1) for x in a]\nexcept: return x",
    "try: [[x / (y - 1) for y in a] for x in a]\nexcept: return x\nx = 1",
    "s = 0\nfor x in a:\n try: s += 6 // (x - 1)\n except: continue\n finally: s *= 2\nreturn s",
    "while True:\n try: a.pop()\n except IndexError: break\nreturn a",
    "try: raise KeyError\nfinally:\n for x in a: mark()",
    "s = ''\ntry:\n for x in 'ab', 'c', 1: s += x\nexcept TypeError: return s",
    "with Spy() as x, Spy(): mark()",
    "with Spy():\n with Spy():\n  with Spy(): 1 / 0\nmark()",
    "for x in a:\n with Spy():\n  if x == 3: continue\n  return Spy()",
    "with a: pass",
    "with type('A', (), {'__enter__': mark})(): pass",
    "with type('A', (), {'__exit__': mark})(): pass",
    "with type('A', (), {'__enter__': mark, '__exit__': staticmethod(divmod)})(): a[9]",
]
GROUPS = [
    f"try: raise {raised}\nexcept* {classes} as e: mark(); {action}\nexcept* OSError: mark()\nmark()"
    for raised in ["KeyError", "ExceptionGroup('g', [KeyError(), OSError(), EOFError()])"]
    for classes in ["KeyError", "Exception", "TypeError", "ExceptionGroup", "a"]
    for action in ["pass", "raise", "1 / 0"]
    if sys.version_info >= (3, 12)
]
POINT = "class P:\n __match_args__ = {}\n x, y = 1, 2\nmatch P():\n case {}: return 'yes', mark()"
PATTERNS = [
    "match a:\n case []: return 0\n case [x, 5, _]: return x\n case [x, *r] if x: return r",
    "match a:\n case [*_, x]: return x",
    "match 'abc':\n case [*_]: return 0\n case {}: return 1\n case str(x): return x",
    "match {1: a, 2: 3}:\n case {4: _}: return 0\n case {1: [x, *_], **r}: return x, r",
    "match {3: 0, 4: 0}:\n case {3: _, a.__class__.__name__: _}: return 0",
    "x = a[0]\nmatch {3: 0, 4: 0}:\n case {3: _, x.real: _}: return 0",
    "match a:\n case int() | tuple(): return 0\n case list(x, y): return 1",
    "match a:\n case a(): return 0",
    *(POINT.format("'x', 'y'", case) for case in ["P(1, y=2)", "P(2)", "P(z=1)", "P(1, x=1)", "P(1, 2, 3)"]),
    *(POINT.format(names, "P(1)") for names in ["['x']", "(1,)", "()"]),
]
SUPER = [
    "return super().copy(), super().__len__()",
    "s = super(); return s.__self__, s.__thisclass__",
    "lambda: self; self = A([1]); return super().copy()",
    "return super().missing",
    "global super; super = dict; return super(), super().copy()",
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
    "for x in Spy(): mark(); raise KeyError",
    "x = Spy()\ntry: Spy(Spy(), 1 / 0)\nexcept: mark(); x = None; mark()",
    "x = Spy()\ntry: mark(); x = Spy(); mark(); 1 / 0\nexcept: return x",
    "for x in Spy():\n try: 1 / 0\n finally: mark()",
    "try: raise KeyError(Spy())\nexcept KeyError: mark()\nmark()",
]


STATEMENTS = OPERATORS + CONTAINERS + CALLS + NAMES + CONTROL + HANDLERS + GROUPS + PATTERNS


@pytest.mark.parametrize("body", STATEMENTS + FINALISERS, ids=lambda body: body[:50])
def test_like_cpython(body):
    assert_like_cpython(body)


@pytest.mark.parametrize("body", SUPER)
def test_super(body):
    source = f"class A(list):\n def f(self):\n  {body}\nf = A.f"

    def outcome(decorate):
        return observe(source, lambda f: lambda a: decorate(f)(f.__globals__["A"](a)))

    assert outcome(interpreted) == outcome(lambda f: f)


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


def random_clauses(rng, head):
    if head == "try:":
        catch = rng.choice(["except:", "except KeyError:", "except Exception as e:"])
        return rng.choice([[catch], [catch, "else:"], ["finally:"], [catch, "finally:"]])
    return ["else:"] if not head.startswith("with") and rng.random() < 0.4 else []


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
    forms += ["del z", "return {}", "raise KeyError", "{}.missing", "raise", *["break", "continue"] * in_loop]
    forms += ["if {}:", "if not {}:", "for x in {}:", "while next(fuel, 0) and {}:"] * depth
    forms += ["try:", "try:", "with {} as y:"] * depth
    for _ in range(rng.randint(1, 4)):
        line = rng.choice(forms).format(*(random_expression(rng, rng.randrange(3)) for _ in range(2)))
        yield line
        if line.endswith(":"):
            yield from (
                f" {x}" for x in random_lines(rng, depth - 1, in_loop or line.startswith(("for", "while")))
            )
            for clause in random_clauses(rng, line):
                yield clause
                yield from (f" {x}" for x in random_lines(rng, depth - 1, in_loop))


@pytest.mark.filterwarnings("ignore:.* in a 'finally' block:SyntaxWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("ANFORA_SEEDS", 10))))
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
        assert error.args[0].startswith("a generator")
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


def test_signals_reach_handlers_and_skip_no_cleanup():
    def interrupt(*_):
        raise TimeoutError

    f = interpreted(
        define(
            "def f(lock, x):\n try:\n  while True:\n   with lock:\n    x += 1\n    x -= 1\n"
            " except TimeoutError: return 'caught'"
        )
    )
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        for _ in range(30):
            lock = threading.Lock()
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            assert f(lock, 0) == "caught"
            assert not lock.locked()
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_handler_in_a_generator_leaves_it_as_it_was():
    f = interpreted(define("def f():\n try: 1 / 0\n except: pass"))

    def steps():
        yield f()
        yield sys.exception()

    running = steps()
    try:
        raise KeyError
    except KeyError:
        next(running)
    assert next(running) is None


def test_resumes_an_application_that_has_raised():
    inner = define("def f(a):\n return -a")
    outer = define("def f(a):\n try: return a.x\n except KeyError as e: return e")
    error = KeyError()
    raising = inner, "py.neg", (), None, error
    assert _driver.resume(raising, (outer, "py.getattr", (None, ()))) is error
    assert [frame.lineno for frame in traceback.extract_tb(error.__traceback__)] == [2, 2]


def test_resumes_an_inlined_init():
    made = object()
    assert _driver.resume((define("def f(): pass"), "return", (), made)) is made
    with pytest.raises(TypeError, match=r"^__init__\(\) should return None, not 'int'$"):
        _driver.resume((define("def f(): return 1"), "return", (), made))


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_a_lazy_import_is_resolved():
    f = define("lazy import math\ndef f(): return math")
    assert interpreted(f)() is sys.modules["math"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs deferred annotations")
def test_annotations_in_a_class():
    f = define(
        "def g(x, y):\n class A:\n  z = 3\n  def m(a: x, b: z, c: int): pass\n return A.m\nf = g(1, 2)"
    )
    assert _driver.run(f.__annotate__, (1,)) == {"a": 1, "b": 3, "c": int}


def test_recursion_is_limited():
    f = define("def f(n): return n and 1 + run(f, (n - 1,))", run=_driver.run)
    assert _driver.run(f, (200,)) == 200
    with pytest.raises(RecursionError):
        _driver.run(f, (-1,))


@pytest.mark.parametrize("step", ["s += 'y'", "try: s += 'y'\n  except: pass"])
def test_a_local_string_grows_in_place(step):
    f = define(f"def f(n):\n s = 'x' * n\n for _ in range(3):\n  {step}\n return len(s)")
    tracemalloc.start()
    try:
        assert _driver.run(f, (1_000_000,)) == 1_000_003
        assert tracemalloc.get_traced_memory()[1] < 1_500_000  # a copy would double the peak
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("body", STATEMENTS, ids=lambda body: body[:50])
def test_leaks_nothing(body):
    f = define(source_of(body), Spy=contextlib.nullcontext, mark=int, __name__="module")

    def blocks_after(calls):
        for _ in range(calls):
            try:
                _driver.run(f, ([3, 1, 2],))
            except Exception:
                pass
        gc.collect(0)
        (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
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
