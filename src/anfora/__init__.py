"""A JIT compiler for Python and NumPy: put `@anfora.jit` on a function."""

from ._core import FallbackError
from ._jit import jit

__all__ = ["FallbackError", "jit"]
