"""Turns a script into one function that can be compiled, without running it.

Its *definitions* are carried out now: imports, functions, classes, and constants that can never change. They
become frozen globals. All the other statements, in their order, are the body of the function.
"""

import __future__

import ast
import builtins
import contextlib
import dis
import enum
import functools
import io
import random
import sys
import types
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

# What a constant may be computed with: these modules' members and these functions, and nothing else.
PURE_MODULES = {"math", "cmath", "string", "typing", "collections.abc", "numpy.typing"}
PURE_FUNCTIONS = frozenset(
    """abs bool chr complex divmod float frozenset int len max min ord pow round str tuple
    namedtuple dtype finfo iinfo Enum""".split()
)
IMMUTABLE = (int, float, complex, str, bytes, range, type, enum.Enum, np.generic, np.dtype, np.ufunc)
CALLABLE = (
    types.FunctionType,
    types.BuiltinFunctionType,
    types.ModuleType,
    types.GenericAlias,
    types.UnionType,
)

# functools.lru_cache is written in C. A dict keeps its keys in the order of their last use.
MEMO = """
def memoise(function, size):
    known = {}
    def memoised(*arguments):
        key = (type(arguments[0]) is int, *arguments) if len(arguments) == 1 else arguments
        if key in known:
            if size is not None:
                known[key] = known.pop(key)
            return known[key]
        result = known[key] = function(*arguments)
        if size is not None and len(known) > size:
            for oldest in known:
                break
            del known[oldest]
        return result
    return memoised
"""


class Refusal(Exception):
    """(line, reason)"""


class Program(NamedTuple):
    main: types.FunctionType
    arguments: list[str]  # stands for sys.argv
    unseeded: random.Random | None
    recursion_limit: int


# --- Names ---


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a statement that belong to the module's own scope."""
    yield node
    if isinstance(node, COMPREHENSIONS):
        yield from (inner.target for inner in ast.walk(node) if isinstance(inner, ast.NamedExpr))
    elif not isinstance(node, SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child)


def bound_by(statement: ast.stmt) -> set[str]:
    names: set[str | None] = set()
    for node in own_nodes(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        else:
            names.add(getattr(node, "name", None) or getattr(node, "rest", None))
    return {name for name in names if name and name != "*"}


def globals_in(code: types.CodeType, nested: bool = True) -> set[str]:
    """The globals that code uses. Without `nested`, only those that it uses at once, classes included."""
    uses = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
    names = {step.argval for step in dis.get_instructions(code) if step.opname in uses}
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType) and nested:
            names |= globals_in(inner)
        elif isinstance(inner, types.CodeType) and inner.co_name != "<lambda>" and not is_function(inner):
            names |= globals_in(inner, False) - stored_in(inner)
    return names


def is_function(code: types.CodeType) -> bool:
    return bool(code.co_flags & 1) and code.co_name.isidentifier()  # CO_OPTIMIZED, and no comprehension


def stored_in(code: types.CodeType) -> set[str]:
    """The names of a class that it stores before it reads them."""
    first: dict[str, str] = {}
    for step in dis.get_instructions(code):
        if step.opname in ("STORE_NAME", "LOAD_NAME"):
            first.setdefault(step.argval, step.opname)
    return {name for name, use in first.items() if use == "STORE_NAME"}


def is_immutable(value: object) -> bool:
    if isinstance(value, (tuple, frozenset)):
        return all(map(is_immutable, value))
    if isinstance(value, types.BuiltinFunctionType):
        return isinstance(value.__self__, types.ModuleType | None)
    return value is None or isinstance(value, IMMUTABLE + CALLABLE) or type(value).__module__ == "typing"


class WithoutAnnotations(ast.NodeTransformer):
    """A function may not annotate a global."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.copy_location(ast.Assign([node.target], node.value) if node.value else ast.Pass(), node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        return node


def flattened(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) in (
            "__name__ == '__main__'",
            "'__main__' == __name__",
        ):
            yield from flattened(statement.body)
        else:
            yield statement


# --- Sorting the statements ---


class Arguments(list[str]):
    """Takes the place of sys.argv while definitions run, and notices if one looks at it."""

    is_read = False

    def note(self, name: str, *arguments: Any) -> Any:
        self.is_read = True
        return getattr(list(list.__iter__(self)), name)(*arguments)

    __getitem__ = functools.partialmethod(note, "__getitem__")
    __len__ = functools.partialmethod(note, "__len__")
    __iter__ = functools.partialmethod(note, "__iter__")
    __contains__ = functools.partialmethod(note, "__contains__")


def numpy_settings() -> tuple[object, ...]:
    """Those that would show in a program, which starts with the usual ones."""
    return np.get_printoptions(), set(np.geterr().values()) - {"ignore", "warn"}


class Script:
    def __init__(self, tree: ast.Module, path: str, names: dict[str, Any]) -> None:
        self.path, self.names, self.flags = path, names, 0
        self.statements = list(flattened(WithoutAnnotations().visit(tree).body))
        declared = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
        self.bindings = Counter(name for statement in self.statements for name in bound_by(statement))
        self.bindings.update(declared)
        self.body: list[ast.stmt] = []
        self.variables = set(declared)  # that the body may store to
        self.shared = set(declared)  # that definitions use
        self.needs: dict[str, set[str]] = {}  # by a function or a class
        self.needed: set[str] = set()  # by the body so far
        self.recursion_limit = 1000

    def compile(self, statement: ast.stmt, flags: int = 0) -> types.CodeType:
        module = ast.fix_missing_locations(ast.Module([statement], []))
        code: types.CodeType = compile(module, self.path, "exec", self.flags | flags, dont_inherit=True)
        return code

    def value_of(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), self.path, "eval", dont_inherit=True), self.names)

    def is_pure(self, node: ast.AST) -> bool:
        """Whether an expression gives the same at any time, and does nothing else."""
        if isinstance(node, ast.Lambda):
            return not node.args.defaults and not node.args.kw_defaults
        if isinstance(node, (ast.NamedExpr, *COMPREHENSIONS)) or not all(
            map(self.is_pure, ast.iter_child_nodes(node))
        ):
            return False
        if isinstance(node, ast.Name):
            return node.id not in self.variables and is_immutable(self.value_of(node))
        if isinstance(node, ast.Attribute):
            owner = self.value_of(node.value)
            is_library = isinstance(owner, types.ModuleType) and (
                owner.__name__.partition(".")[0] in {"numpy", *sys.stdlib_module_names}
            )
            return (is_library or not isinstance(owner, types.ModuleType)) and is_immutable(
                self.value_of(node)
            )
        if isinstance(node, ast.Call):
            function = self.value_of(node.func)
            home = getattr(function, "__module__", None) or "numpy"
            return (
                home in PURE_MODULES
                or (
                    home.partition(".")[0] in ("builtins", "collections", "enum", "numpy")
                    and function.__name__ in PURE_FUNCTIONS
                )
                or (isinstance(function, type) and issubclass(function, np.generic) and home == "numpy")
            )
        return True

    def is_constant(self, node: ast.expr) -> bool:
        try:
            return self.is_pure(node) and is_immutable(self.value_of(node))
        except Exception:  # The program will raise it, when it gets there.
            return False

    def can_define(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Import() | ast.ImportFrom() | ast.Pass():
                return True
            case ast.ClassDef():
                return not globals_in(self.compile(statement), nested=False) & self.variables
            case ast.FunctionDef(args=parameters):
                defaults = filter(None, [*parameters.defaults, *parameters.kw_defaults])
                calls = [
                    node for default in defaults for node in ast.walk(default) if isinstance(node, ast.Call)
                ]
                decorators = {
                    n.id for d in statement.decorator_list for n in ast.walk(d) if isinstance(n, ast.Name)
                }
                uses = globals_in(self.compile(statement), nested=False) | self.with_needs(decorators)
                return all(map(self.is_constant, calls)) and not uses & self.variables
            case ast.Assign(targets, value):
                parts = [part for target in targets for part in ast.walk(target)]
                return not any(
                    isinstance(p, (ast.Attribute, ast.Subscript, ast.Starred)) for p in parts
                ) and self.is_constant(value)
            case ast.Expr(ast.Call(function)):
                return ast.unparse(function) in (
                    "sys.path.insert",
                    "sys.path.append",
                    "warnings.filterwarnings",
                    "warnings.simplefilter",
                )
            case ast.Try(body, handlers, orelse, finalbody) if isinstance(
                body[0], (ast.Import, ast.ImportFrom)
            ):
                return all(
                    map(self.can_define, [*body, *orelse, *finalbody, *(s for h in handlers for s in h.body)])
                )
        return type(statement).__name__ == "TypeAlias"

    def define(self, statement: ast.stmt) -> None:
        code, output, state = self.compile(statement), io.StringIO(), random.getstate()
        settings = numpy_settings()
        with contextlib.redirect_stdout(output):
            exec(code, self.names)
        if output.getvalue():
            raise Refusal(statement.lineno, "a definition or an import that prints")
        if isinstance(sys.argv, Arguments) and sys.argv.is_read:
            raise Refusal(statement.lineno, "a definition or an import that reads sys.argv")
        if numpy_settings() != settings:
            raise Refusal(statement.lineno, "a definition or an import that changes NumPy's settings")
        if self.body and random.getstate() != state:
            raise Refusal(statement.lineno, "a definition or an import that draws random numbers")
        self.flags |= code.co_flags & __future__.annotations.compiler_flag
        self.shared |= globals_in(code)
        if isinstance(statement, ast.FunctionDef):
            self.names[statement.name] = self.memoised(self.names[statement.name])

    def memoised(self, function: Any) -> Any:
        if not isinstance(function, functools._lru_cache_wrapper) or function.cache_parameters()["typed"]:
            return function
        made: dict[str, Any] = {}
        exec(MEMO, {}, made)
        return made["memoise"](function.__wrapped__, function.cache_parameters()["maxsize"])

    def with_needs(self, names: set[str]) -> set[str]:
        """Add the names that calls of the functions among them may come to use."""
        more = names.union(*(self.needs.get(name, ()) for name in names))
        return names if more == names else self.with_needs(more)

    def sort(self, statement: ast.stmt) -> None:
        """A name that the body may use before it is bound has to be bound in the body too."""
        bound, uses = bound_by(statement), globals_in(self.compile(statement))
        is_only = all(self.bindings[name] == 1 and name not in self.needed for name in bound)
        is_same = isinstance(statement, ast.Import) and not bound & self.variables
        if (is_only or is_same) and self.can_define(statement):
            self.define(statement)
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            self.body.append(statement)
            self.variables |= bound
            if not isinstance(statement, ast.FunctionDef) or statement.decorator_list:
                self.needed |= self.with_needs(uses)
        for name in bound:
            self.needs.setdefault(name, set()).update(uses)

    def take_recursion_limits(self, tree: ast.Module) -> None:
        """The highest that the script sets anywhere holds from its start."""
        calls = [
            n
            for n in ast.walk(tree)
            if isinstance(n, ast.Call) and ast.unparse(n.func).endswith("setrecursionlimit")
        ]
        for call in calls:
            if len(call.args) != 1 or not self.is_constant(call.args[0]):
                raise Refusal(call.lineno, "a recursion limit that is computed at run time")
        self.recursion_limit = max((int(self.value_of(call.args[0])) for call in calls), default=1000)

    def main(self) -> types.FunctionType:
        shared = self.variables & (self.shared | self.names.keys())
        shadowing = [ast.alias(name) for name in sorted((self.variables - shared) & vars(builtins).keys())]
        function = ast.parse("def main(): pass").body[0]
        assert isinstance(function, ast.FunctionDef)
        function.body += [ast.Global(sorted(shared))] if shared else []
        function.body += [ast.ImportFrom("builtins", shadowing, 0)] if shadowing else []
        function.body += self.body
        outer = self.compile(function, __future__.annotations.compiler_flag)
        code = next(inner for inner in outer.co_consts if isinstance(inner, types.CodeType))
        return types.FunctionType(code.replace(co_name="<module>", co_qualname="<module>"), self.names)


def prepare(source: bytes, path: str, names: dict[str, Any]) -> Program:
    """Raises a Refusal, or whatever a definition does."""
    tree = ast.parse(source, path)
    if docstring := ast.get_docstring(tree, clean=False):
        names["__doc__"] = (
            docstring if sys.version_info < (3, 13) else compile(tree, path, "exec").co_consts[0]
        )
    script, state = Script(tree, path, names), random.getstate()
    sys.argv = watched = Arguments(sys.argv[:1])
    for statement in script.statements:
        script.sort(statement)
    script.take_recursion_limits(tree)
    sys.argv = [path]
    names.update({name: sys.argv for name, value in names.items() if value is watched})
    generator = vars(random)["_inst"] if random.getstate() == state else None
    return Program(script.main(), sys.argv, generator, min(script.recursion_limit, sys.maxsize))
