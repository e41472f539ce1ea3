"""A JIT compiler for Python and NumPy: put `@anfora.jit` on a function."""

from . import prelude as prelude
from ._core import FallbackError
from ._jit import jit
from ._overload import overload

__all__ = ["FallbackError", "jit", "overload"]
