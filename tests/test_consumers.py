"""A generator expression and its consumer as one program, against the two of them in CPython."""

import random
import traceback
import types

import _driver
import numpy as np
import pytest

COLLECT, SUM, LEAST, GREATEST, ANY, ALL = range(6)
CONSUMERS = [(list, COLLECT), (sum, SUM), (min, LEAST), (max, GREATEST), (any, ANY), (all, ALL)]


def outcome(compute):
    try:
        return repr(compute())
    except Exception as error:
        lines = [x.name for x in traceback.extract_tb(error.__traceback__) if x.filename == "<source>"]
        return repr(error), repr(error.__cause__), lines


def assert_same(consumer, how, expression, items):
    scope = {"items": iter(items)}
    generator = eval(compile(f"({expression})", "<source>", "eval"), scope)
    function, source = types.FunctionType(generator.gi_code, scope), iter(items)
    got = outcome(lambda: consumer(_driver.consume(function, how, source)))
    assert got == outcome(lambda: consumer(generator)), items
    assert list(source) == list(scope["items"])


@pytest.mark.parametrize(
    "items", [[], [0], [2, 0, 1, 3], [1, 1.0, True], [1.0, float("nan"), 0.5], [1, "a", 2]]
)
@pytest.mark.parametrize(
    "expression",
    [
        "x for x in items",
        "6 / x for x in items if x != 1",
        "x * y for x in items for y in range(3) if y != x",
        "len([y for y in range(x)]) or -1 for x in items",
        "x or next(iter(())) for x in items",
    ],
)
@pytest.mark.parametrize(("consumer", "how"), CONSUMERS)
def test_same_answer(consumer, how, expression, items):
    assert_same(consumer, how, expression, items)


@pytest.mark.parametrize(("consumer", "how"), CONSUMERS[1:])
def test_a_stop_in_the_consumer_is_not_the_generators(consumer, how):
    class Stopper:
        def stop(self, *_):
            raise StopIteration

        __radd__ = __lt__ = __gt__ = __bool__ = stop

    assert_same(consumer, how, "x for x in items", [Stopper(), Stopper()])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_sum_rounds_as_the_builtin_does():
    rng = random.Random(0)
    usual = [0.1, 0.3, -0.7, 1e16, -1e16, 1e-9, 1, 3, True]
    rare = [2**62, 2**63, -(2**63), 10**400, 1e308, float("inf"), -0.0, 0.1 + 0.3j, 1e16j, np.float64(0.1)]
    for _ in range(5000):
        items = [rng.choice(rare if rng.random() < 0.15 else usual) for _ in range(rng.randrange(10))]
        assert_same(sum, SUM, "x for x in items", items)


def test_only_generator_expressions_have_one():
    def generator(items):
        yield from items

    for function in generator, lambda items: items:
        with pytest.raises(NotImplementedError):
            _driver.consume(function, COLLECT, iter(()))
