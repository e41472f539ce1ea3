"""Finds the line at which two modes part.

Compiled code cannot be traced. So the function is rewritten to count its statements, to stop at a given count
and to hand over its locals, and a search finds the last count at which both modes agree.
"""

import ast
import inspect
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from .arguments import Arguments
from .compare import difference
from .runs import Outcome, Runner

# After an exit the interpreter does again what followed the last write, which would hide a fault in that.
TICK = """
_anfora_left -= 1
_anfora_line[0] = {line}
if _anfora_left < 0:
    raise GeneratorExit
"""
KEEP = """
    try:
        _anfora_locals[{name!r}] = {name}
    except NameError:
        pass
"""
FRAME = """
try:
    pass
except GeneratorExit:
    _anfora_locals = {{}}
    {keep}
    return int(_anfora_line[0]), _anfora_locals
"""


class Counter(ast.NodeTransformer):
    """Puts a tick before each statement, but for those of inner functions and classes."""

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self.generic_visit(node)
        if isinstance(node, ast.Return):
            node.value = ast.Tuple([ast.Constant(None), node.value or ast.Constant(None)], ast.Load())
        return [*ast.parse(TICK.format(line=node.lineno)).body, node] if isinstance(node, ast.stmt) else node


def with_stops(function: FunctionType) -> FunctionType | None:
    """Return a twin that takes `_anfora_left`. It gives (line, locals) if it stops, or (None, result)."""
    code = function.__code__
    try:
        lines, first = inspect.getsourcelines(code)
        source = "\n" * (first - 2) + "".join(
            ["if 1:\n", *lines] if lines[0][0].isspace() else ["\n"][: first - 1] + lines
        )
        definition = next(n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef))
    except (OSError, SyntaxError, StopIteration):
        return None
    if definition.name != code.co_name or inspect.isgeneratorfunction(function):
        return None
    names = [name for name in code.co_varnames + code.co_cellvars if name.isidentifier()]
    frame = ast.parse(FRAME.format(keep="".join(KEEP.format(name=name) for name in names))).body
    assert isinstance(frame[0], ast.Try)
    frame[0].body = [part for statement in definition.body for part in Counter().visit(statement)]
    definition.body = [*frame, *ast.parse("return None, None").body]
    definition.args.kwonlyargs += ast.arg("_anfora_left"), ast.arg("_anfora_line")
    definition.args.kw_defaults += None, None
    definition.name, definition.decorator_list = "_anfora_twin", []

    # Inside a function that has them, the free variables are free again.
    module = ast.parse(f"def outer({', '.join(code.co_freevars)}): pass")
    assert isinstance(module.body[0], ast.FunctionDef)
    module.body[0].body = [definition]
    inner = compile(ast.fix_missing_locations(module), code.co_filename, "exec")
    for name in "outer", "_anfora_twin":
        inner = next(c for c in inner.co_consts if isinstance(c, CodeType) and c.co_name == name)
    cells = dict(zip(code.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] for name in inner.co_freevars)
    twin = FunctionType(inner, function.__globals__, None, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def find_culprit(function: Any, arguments: Arguments, mode: str) -> tuple[int, str] | None:
    """Return the first line after which `mode` differs from eager code, and how. None if none shows it."""
    twin = with_stops(function) if isinstance(function, FunctionType) else None
    if not twin:
        return None

    def stop_at(count: int, mode: str) -> Outcome:
        # A first call may only take a profile, and code that keeps stopping would go back to CPython.
        runner = Runner(twin, mode)
        for _ in range(1 + (mode == "native")):
            args, kwargs = arguments.fresh()
            outcome = runner.run((args, kwargs | {"_anfora_left": count, "_anfora_line": np.zeros(1, int)}))
        return outcome

    def probe(count: int) -> tuple[int | None, str | None]:
        """Return the line that eager code has come to, unless it has ended, and a difference."""
        expected, got = stop_at(count, "eager"), stop_at(count, mode)
        (line, ours), (other_line, theirs) = (each.result or (None, {}) for each in (expected, got))
        if line != other_line and not (expected.error or got.error):
            return line, "the branch that is taken is another"
        if line and other_line:
            return line, difference((name, value, theirs.get(name)) for name, value in ours.items())
        expected.result, got.result = ours, theirs
        return line, got.differs_from(expected)

    # The modes agree at the count `low`, and at `high` they differ or have ended.
    (line, _), low, high, found = probe(0), 0, 0, None
    while not high or high - low > 1:
        count = (low + high) // 2 if high else 2 * low + 1
        reached, fault = probe(count)
        if fault or not reached:
            high, found = count, fault
        else:
            low, line = count, reached
    return (line, found) if line and found else None
