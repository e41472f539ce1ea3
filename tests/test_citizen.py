"""A decorated function goes wherever a function does. test_jit.py has the basics."""

import concurrent.futures
import contextlib
import copy
import functools
import inspect
import multiprocessing
import pickle
import pydoc
import subprocess
import sys
import typing

import pytest

import anfora


@anfora.jit(strict=True)
def triangle(n: int, /, start: float = 0, *, step: int = 1) -> float:
    """Add up a range."""
    for i in range(0, n, step):
        start += i
    return start


class Account:
    rate = 2

    def __init__(self, balance):
        self.balance = balance

    @anfora.jit(strict=True)
    def grow(self, years):
        for _ in range(years):
            self.balance *= self.rate
        return self

    @property
    @anfora.jit(strict=True)
    def doubled(self):
        return 2 * self.balance

    @anfora.jit(strict=True)
    def __add__(self, other):
        return Account(self.balance + other.balance)

    @classmethod
    @anfora.jit(strict=True)
    def empty(cls):
        return cls(0)

    @anfora.jit(strict=True)
    @staticmethod
    def fee(x):
        return x // 10


class Savings(Account):
    rate = 3

    @anfora.jit(strict=True)
    def grow(self, years):
        return super().grow(years + 1)


def test_members_of_every_kind():
    def use(cls):
        account = cls(10).grow(2) + cls.empty()
        return account.doubled, account.fee(50), type(cls.empty())

    for f in use, anfora.jit(use, strict=True):
        assert (f(Account), f(Savings)) == ((80, 5, Account), (540, 5, Savings))


def test_under_and_over_other_decorators():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            calls.append(args)
            return function(*args, **kwargs)

        return wrapper

    calls = []
    for f in logged(triangle), anfora.jit(logged(triangle.__wrapped__)), functools.cache(triangle):
        assert (f(5, step=2), f.__name__, inspect.signature(f)) == (
            6,
            "triangle",
            inspect.signature(triangle),
        )
    assert calls == [(5,), (5,)]

    dispatched = functools.singledispatch(anfora.jit(lambda x: "other"))
    dispatched.register(int, triangle)
    assert (dispatched(4), dispatched("4")) == (6, "other")

    @contextlib.contextmanager
    @anfora.jit
    def managed():
        yield 7

    with managed() as value:
        assert value == 7


def test_introspection():
    assert str(inspect.signature(triangle)) == "(n: int, /, start: float = 0, *, step: int = 1) -> float"
    assert str(inspect.signature(Account(1).grow)) == "(years)"
    assert typing.get_type_hints(triangle) == typing.get_type_hints(triangle.__wrapped__)
    assert inspect.getsource(triangle) == inspect.getsource(triangle.__wrapped__)
    text = pydoc.render_doc(triangle, renderer=pydoc.plaintext)
    assert "triangle(n: int, /, start: float = 0, *, step: int = 1)" in text
    assert "Add up a range." in text


def test_attributes_of_the_function_are_kept():
    def f():
        return 1

    f.unit = "m"
    assert functools.wraps(anfora.jit(f))(lambda: 2).unit == "m"


def test_pickle_and_copy():
    for f in triangle, Account.grow, Account.fee:
        assert pickle.loads(pickle.dumps(f)) is copy.copy(f) is copy.deepcopy(f) is f
    assert pickle.loads(pickle.dumps(Account(1).grow))(3).balance == 8
    local = anfora.jit(lambda: 1)
    assert copy.copy(local) is copy.deepcopy([local])[0] is local
    with pytest.raises((pickle.PicklingError, AttributeError)):
        pickle.dumps(local)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
def test_a_pool_of_processes():
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert list(pool.map(triangle, [3, 4])) == [3, 6]


def python(*arguments, given):
    return subprocess.run([sys.executable, *arguments], input=given, capture_output=True, check=True).stdout


def test_cloudpickle_sends_what_cannot_be_imported():
    cloudpickle = pytest.importorskip("cloudpickle")
    assert cloudpickle.loads(cloudpickle.dumps(triangle)) is triangle
    sender = b"""
import sys, anfora, cloudpickle
@anfora.jit(strict=True)
def factorial(n):
    return n * factorial(n - 1) if n else 1
def scaler(k):
    return anfora.jit(lambda x: k * factorial(x))
factorial.unit = "ways"
sys.stdout.buffer.write(cloudpickle.dumps((factorial, scaler(2))))
"""
    receiver = (
        "import pickle, sys; f, g = pickle.load(sys.stdin.buffer); print(f(4), g(3), f.__name__, f.unit, "
    )
    receiver += "f.stats()['compiles'])"
    assert python("-c", receiver, given=python("-", given=sender)) == b"24 12 factorial ways 1\n"


def test_a_function_of_the_main_module_is_pickled_by_name():
    script = b"""
import anfora, pickle
@anfora.jit
def f(): pass
print(pickle.loads(pickle.dumps(f)) is f)
"""
    assert python("-", given=script) == b"True\n"


def test_at_the_prompt():
    typed = b"""
import anfora
@anfora.jit(strict=True)
def f(n):
    return sum(scale * i for i in range(n))

scale = 2
f(4)
scale = 0.5
f(4), f.stats()["fallbacks"]
"""
    assert python("-i", given=typed) == b"12\n(3.0, 0)\n"
