"""A JIT compiler for Python and NumPy: put `@anfora.jit` on a function."""

import importlib
from typing import TYPE_CHECKING

from . import prelude as prelude
from ._core import FallbackError
from ._jit import jit
from ._overload import overload
from .prelude.primitives import prange

__all__ = [
    "FallbackError",
    "bench",
    "callback",
    "explain",
    "export",
    "graph",
    "infer",
    "jit",
    "load",
    "overload",
    "prange",
    "spec",
]

if TYPE_CHECKING:
    from ._bench import bench
    from ._build.callback import callback
    from ._build.exports import export
    from ._build.load import load
    from ._calls import spec
    from ._explain import explain
    from ._graph import graph
    from ._infer import infer
else:
    # Most programs use none of these, so each is imported when it is first asked for.
    _HOMES = {
        "bench": "._bench",
        "callback": "._build.callback",
        "explain": "._explain",
        "export": "._build.exports",
        "graph": "._graph",
        "infer": "._infer",
        "load": "._build.load",
        "spec": "._calls",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module(_HOMES[name], __name__), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
