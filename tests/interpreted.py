"""Run functions in the graph interpreter alone, with no dispatcher and no compiler behind it."""

import functools
import inspect
import types

import _driver


@functools.cache
def binder(code):
    """Return code with the same signature, which returns its parameters in the order of co_varnames."""
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    star = [next(names)] if code.co_flags & inspect.CO_VARARGS else []
    stars = [next(names)] if code.co_flags & inspect.CO_VARKEYWORDS else []
    result = "".join(f"{name}, " for name in positional + keywords + star + stars)
    if code.co_posonlyargcount:
        positional.insert(code.co_posonlyargcount, "/")
    middle = [f"*{name}" for name in star] or ["*"] * bool(keywords)
    signature = ", ".join(positional + middle + keywords + [f"**{name}" for name in stars])
    return eval(f"lambda {signature}: ({result})").__code__.replace(co_qualname=code.co_qualname)


def interpreted(function):
    """Decorate a function so that the graph interpreter runs it. A declined one raises when called."""

    @functools.wraps(function)
    def call(*args, **kwargs):
        bind = types.FunctionType(binder(function.__code__), {}, argdefs=function.__defaults__)
        bind.__kwdefaults__ = function.__kwdefaults__
        return _driver.run(function, bind(*args, **kwargs))

    return call


def define(source, **scope):
    """Return the function `f` of a source text."""
    exec(compile(source, "<source>", "exec"), scope)
    return scope["f"]
