"""The ways to run a program. All but JAX get the same source. Each imports its compiler only when asked."""

import ast
import inspect
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from program import Arguments, Function, Program

# What fast-math allows, except to assume that there are no NaNs or infinities, which some programs use.
NUMBA_FASTMATH = {"afn", "arcp", "contract", "nsz", "reassoc"}

# With -fopenmp, Pythran is no faster on source that has no OpenMP directives.
PYTHRAN_FLAGS = ["-O3", "-march=native", "-ffast-math", "-fno-finite-math-only", "-DUSE_XSIMD"]

EXPORTING = """
import pickle, sys, anfora
sys.path.append({bench!r})
with open("example", "rb") as file:
    function, arguments = pickle.load(file)
anfora.export(example=arguments)(function)
"""

# The kinds of program that jax_ports.py covers.
JAX_KINDS = ("stencils", "broadcasts", "steps")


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

    function = anfora.jit(program.function, strict=program.native)
    return Entry(function, stats=function.stats)


def on_first_call(prepare: Callable[[Arguments], Function]) -> Function:
    """For a compiler that works ahead of time: the first call builds the function, for its arguments."""
    compiled: Function | None = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or prepare(arguments)
        return compiled(*arguments)

    return call


def with_anfora_build(program: Program) -> Entry:
    """A C library for all processors, as `anfora build` makes by default, called through `anfora.load`."""
    import anfora

    def build(arguments: Arguments) -> Function:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "example").write_bytes(pickle.dumps((program.function, arguments)))
            Path(folder, "exported.py").write_text(EXPORTING.format(bench=str(Path(__file__).parent)))
            subprocess.run([sys.executable, "-m", "anfora", "build", "exported.py"], cwd=folder, check=True)
            return getattr(anfora.load(Path(folder, "libexported.so")), program.name)

    return Entry(on_first_call(build), per_shape=True)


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


def bare_source(function: Function) -> str:
    """The text of a module that has a function and its helpers, without annotations or decorators."""
    module = ast.parse(inspect.getsource(sys.modules[function.__module__]))
    definitions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    needed = [function.__name__]
    for name in needed:
        definition = definitions[name]
        definition.decorator_list, definition.returns = [], None
        for node in ast.walk(definition):
            if isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, ast.Name) and node.id in definitions and node.id not in needed:
                needed.append(node.id)
    kept = [ast.unparse(definition) for name, definition in definitions.items() if name in needed]
    return "\n".join(["import numpy as np", *kept, ""])


def pythran_type(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return type(value).__name__
    if not value.flags.forc:
        return f"{value.dtype}[{','.join(['::'] * value.ndim)}]"
    # Without an order, Pythran would compile a function of matrices for every mix of the two.
    order = "" if value.ndim == 1 else " order(C)" if value.flags.c_contiguous else " order(F)"
    return f"{value.dtype}[{','.join(':' * value.ndim)}]{order}"


def with_pythran(program: Program) -> Entry:
    import pythran

    pythran.config.cfg.set("compiler", "blas", "scipy-openblas")

    def build(arguments: Arguments) -> Function:
        export = f"#pythran export {program.name}({', '.join(map(pythran_type, arguments))})\n"
        source = export + bare_source(program.function)
        return getattr(pythran.import_pythrancode(source, extra_compile_args=PYTHRAN_FLAGS), program.name)

    return Entry(on_first_call(build), exact_types=False)


def with_torch(program: Program) -> Entry:
    """torch.compile traces NumPy code. It unrolls loops, so a long one runs into the time limit."""
    import torch

    return Entry(torch.compile(program.function, dynamic=False), exact_types=False, per_shape=True)


def with_jax(program: Program) -> Entry:
    import jax_ports

    return jax_ports.PORTS[program.name]


CONTENDERS: dict[str, Callable[[Program], Entry]] = {
    "plain": plain,
    "anfora": with_anfora,
    "aot": with_anfora_build,
    "numba": with_numba,
    "numba-parallel": lambda program: with_numba(program, parallel=True),
    "pythran": with_pythran,
    "torch": with_torch,
    "jax": with_jax,
}


def takes_part(contender: str, program: Program) -> bool:
    """Pythran and torch.compile are peers for the array programs alone, and JAX for some kinds of those.

    A C library takes no Python objects.
    """
    if contender == "aot":
        return program.native and program.family in ("arrays", "loops")
    if contender == "jax":
        return program.kind in JAX_KINDS
    return program.family == "arrays" or contender not in ("pythran", "torch")
