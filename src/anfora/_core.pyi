from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any, Generic, Literal, ParamSpec, TypeAlias, TypedDict, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

overloads: dict[int, tuple[object, Callable[..., Any]]]

class FallbackError(Exception): ...

class Jitted(Generic[P, R]):
    _mode: int
    _strict: bool
    _fastmath: bool
    _gpu: bool
    def __new__(
        cls, function: Callable[P, R], mode: int, strict: bool, fastmath: bool = ..., gpu: bool = ...
    ) -> Jitted[P, R]: ...
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def __get__(self, instance: object, owner: type | None = ..., /) -> Any: ...
    @property
    def __wrapped__(self) -> Callable[P, R]: ...
    def stats(self) -> dict[str, int]: ...

def limit_mode(mode: int, /) -> None: ...
def memory_usage() -> tuple[int, int]: ...

# --- What explain, graph, infer and the cache's command are made from ---

Place: TypeAlias = tuple[CodeType, int]
Refusal: TypeAlias = tuple[Place, str]

# Its kind, why, the stack from the innermost call, its exits so far, and the lines that the interpreter may
# then run before and from its first loop. The kinds are:
#   python, quiet            CPython carries out an operation, which may run Python code or runs none
#   leaves, learns, raises   an exit that is certain
#   left, taught             one that has been taken, and one that has retired the version
Site: TypeAlias = tuple[str, str, list[Place], int, list[Place], list[Place]]

class Facts(TypedDict):
    """About one version."""

    start: Place
    is_loop: bool
    origin: Literal["compiler", "cache", "profile", "failed"]
    is_hot: bool
    is_retired: bool
    runs: int
    refusal: Refusal | None
    guards: list[tuple[str, str, str, int]]  # subject, aspect, condition, identity
    lines: list[tuple[Place, str]]  # a word, or a remark with a colon in it
    sites: list[Site]

# The optimised graphs, the places of their applications, and the lowered graphs.
Graphs: TypeAlias = tuple[tuple[str, list[Place | None]], str]

def collect_compiled(into: list[Any] | None, /) -> None:
    """Have each jitted function added to a list when it gets its first version."""

def find_refusal(code: CodeType, /) -> Refusal | None:
    """Return why code always runs in CPython, if it does."""

def list_versions(jitted: object, /) -> list[Facts]:
    """Oldest first."""

def rehearse(
    function: FunctionType, jitted: object, /, *args: Any, **kwargs: Any
) -> tuple[Facts, bool, Graphs | None]:
    """Compile a call without running it, with what `jitted` has learnt. Also say if types were missing."""

def generate(lowered: str, name: str, output: int, /) -> str: ...
def predict(
    function: FunctionType, spec: Callable[..., object], /, *args: Any, **kwargs: Any
) -> tuple[Facts, list[tuple[Literal["returns", "raises", "leaves"], Place, Any]] | None]:
    """Return the ways in which a call may end, each with a result or a reason."""

def survey_cache(clears: bool, /) -> tuple[bytes | None, str | None, int, int, int]:
    """Return the folder, why it is not used, the entries and bytes that are left, and the limit."""

# --- Ahead of time ---

# A function; a name for its code; stand-ins for its arguments, as usual and as general as they can be; those
# of an example; one for the result, or `...`; and each C parameter's name, type and fixed extents.
# A script has one more: the list for sys.argv, the Random to seed as it starts, and its recursion limit.
Slots: TypeAlias = list[tuple[str, str, tuple[int, ...]]]
Source: TypeAlias = tuple[FunctionType, str, Any, Any, Any, Any, Slots, *tuple[Any, ...]]

# A number, an array's element and rank, or a tuple's items.
Result: TypeAlias = str | tuple[str, int] | list[Result] | None

class Product(TypedDict):
    exports: list[tuple[Result, list[bool]]]  # and for each C parameter, whether it is written to
    code: bytes
    tables: str  # C source
    arrays: list[np.ndarray[Any, Any]]
    symbols: list[tuple[str, np.ufunc | None, int]]  # that the code needs, some for a loop of a ufunc
    sleef: str  # the path of that library

def build(
    options: tuple[list[Source], list[str | None], bool, int], /
) -> tuple[list[Refusal], Product | None]:
    """The options are the sources, the processors, whether NumPy will be there, and the kind of output."""

def link_callback(options: tuple[Source, int | None], /) -> tuple[int, object] | None:
    """Given the address of a fallback, return that of native code and its owner, unless it needs Python."""

def load_function(options: tuple[bytes, str, dict[str, Any], str], /) -> Callable[..., Any]:
    """The options are a library's path, a symbol, its entry in the manifest, and a name for its module."""
