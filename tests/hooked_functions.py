"""A program whose calls the preload hook redirects. It prints the same with the hook as without."""

import copy
import inspect
import pickle
import sys
import traceback
import types
import warnings


def norm(x, /, power=2, *more, scale=1.0, **named):
    """Has every kind of parameter."""
    total = 0.0
    for i in range(x):
        total += i**power
    return total * scale + len(more) + len(named)


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def guarded(x):
    try:
        return 100 // x
    except TypeError:
        return repr(locals())


def lookup(values, i):
    for _ in range(3):
        found = values[i]
    return found


def deprecated(x):
    try:
        warnings.warn("old", stacklevel=2)
    finally:
        x += 1
    return x


def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)


def loud_depth(n):
    warnings.simplefilter("always")
    return 0 if n == 0 else 1 + loud_depth(n - 1)


def polynomial(coefficients):
    def evaluate_at(x):
        total = 0
        for c in coefficients:
            total = total * x + c
        return total

    return evaluate_at


class Point:
    def __init__(self, x):
        self.x = x

    @property
    def double(self):
        return 2 * self.x

    @classmethod
    def at(cls, x):
        return cls(x)

    def __getitem__(self, i):
        return self.x + i


def repeat(function, *args, **kwargs):
    """Has no loop of its own, so each call goes through the hook."""
    return list(map(lambda _: function(*args, **kwargs), range(12)))[-1]


def describe(function):
    code = function.__code__
    return (
        type(function) is types.FunctionType,
        str(inspect.signature(function)),
        inspect.getsource(function),
        (code.co_code, code.co_names, code.co_stacksize, len(code.co_consts), list(code.co_lines())),
        vars(function),
        pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function,
    )


before, code = describe(norm), norm.__code__
print(repeat(norm, 100), norm(5, 3, 1, 2, scale=2.0, x=1), norm(4, power=1))
print(describe(norm) == before, norm.__code__ is code)
print(types.FunctionType(norm.__code__, {}, argdefs=(1,))(4, scale=1))
norm.__defaults__ = (3,)
print(norm(4))
norm.__code__ = (lambda x, power: -x).__code__
print(norm(4), norm(5))

print(fib(18), fib(19), repeat(guarded, 7), guarded("x"))
print(repeat(polynomial([1, 2, 3]), 4), repeat(polynomial([2.5]), 4))
print(repeat(Point.at, 3).x, repeat(getattr, Point(2), "double"), repeat(Point(2).__getitem__, 5))

repeat(lookup, [1, 2], 1)
for arguments in ([1, 2], 2), ([1, 2],):
    try:
        lookup(*arguments)
    except (IndexError, TypeError):
        print(traceback.format_exc())

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print(repeat(deprecated, 1), {warning.lineno for warning in caught})

print(repeat(depth, 10), repeat(loud_depth, 3))
try:
    depth(5000)
except RecursionError as error:
    print(type(error))
sys.setrecursionlimit(2_000_000)
print(depth(400_000), loud_depth(20_000))
