"""The ways to run a program. All get the same source, and each imports its compiler only when asked."""

import ast
import inspect
from collections.abc import Callable
from types import FunctionType

from program import Function, Program


def plain(program: Program) -> Function:
    return program.function


def with_anfora(program: Program) -> Function:
    import anfora

    return anfora.jit(program.function, strict=program.native)


def with_prange(function: Function) -> ast.Module:
    """Return the definition of a function, with `prange` for the `range` of its first loop."""
    module = ast.parse(inspect.getsource(function))
    match module.body:
        case [ast.FunctionDef() as definition]:
            definition.decorator_list = []
            match next((statement for statement in definition.body if isinstance(statement, ast.For)), None):
                case ast.For(iter=ast.Call(func=ast.Name(id="range") as name)):
                    name.id = "prange"
                    return module
    raise ValueError(f"{function.__name__} has no outer loop over a range")


def with_numba(program: Program, parallel: bool = False) -> Function:
    """Numba needs each helper decorated. Do that in a copy of the module, so the original stays plain."""
    import numba

    scope = dict(program.function.__globals__, prange=numba.prange)
    if parallel and program.independent:
        exec(compile(with_prange(program.function), "<prange>", "exec"), scope)
    for name, value in list(scope.items()):
        if isinstance(value, FunctionType) and value.__module__ == program.function.__module__:
            copy = FunctionType(value.__code__, scope, name, value.__defaults__)
            scope[name] = numba.njit(copy, parallel=parallel and name == program.name)
    return scope[program.name]


CONTENDERS: dict[str, Callable[[Program], Function]] = {
    "plain": plain,
    "anfora": with_anfora,
    "numba": with_numba,
    "numba-parallel": lambda program: with_numba(program, parallel=True),
}
