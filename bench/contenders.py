"""The ways to run a program. All but JAX get the same source. Each imports its compiler only when asked."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from program import Arguments, Function, Program

# What fast-math allows, except to assume that there are no NaNs or infinities, which some programs use.
NUMBA_FASTMATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


@dataclass(frozen=True)
class Entry:
    """One contender's version of a program."""

    function: Function
    # Whether the dtypes must be NumPy's. A peer may compute in a wider one, as Numba often does.
    exact_types: bool = True
    # Whether each new shape is compiled anew, so that a call at the small size would prepare nothing.
    per_shape: bool = False
    # For a peer with arrays of its own. Neither is timed. `unload` also writes back the updated arguments.
    load: Callable[[Arguments], Arguments] = lambda arguments: arguments
    unload: Callable[[Any, Arguments], Any] = lambda result, arguments: result
    stats: Callable[[], dict[str, int]] | None = None


def plain(program: Program) -> Entry:
    return Entry(program.function)


def with_anfora(program: Program) -> Entry:
    import anfora

    function = anfora.jit(program.function, strict=program.strict)
    return Entry(function, stats=lambda: function.stats())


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


def with_numba(program: Program, parallel: bool = False) -> Entry:
    """Numba needs each helper decorated. Do that in a copy of the module, so the original stays plain."""
    import numba

    on_arrays = program.family == "arrays"
    options: dict[str, Any] = {"fastmath": NUMBA_FASTMATH, "error_model": "numpy"} if on_arrays else {}
    scope = dict(program.function.__globals__, prange=numba.prange)
    if parallel and program.independent:
        exec(compile(with_prange(program.function), "<prange>", "exec"), scope)
    for name, value in list(scope.items()):
        if isinstance(value, FunctionType) and value.__module__ == program.function.__module__:
            copy = FunctionType(value.__code__, scope, name, value.__defaults__)
            threaded = parallel and (on_arrays or name == program.name)
            scope[name] = numba.njit(copy, parallel=threaded, **options)
    return Entry(scope[program.name], exact_types=False)


CONTENDERS: dict[str, Callable[[Program], Entry]] = {
    "plain": plain,
    "anfora": with_anfora,
    "numba": with_numba,
    "numba-parallel": lambda program: with_numba(program, parallel=True),
}


def takes_part(contender: str, program: Program) -> bool:
    return True
