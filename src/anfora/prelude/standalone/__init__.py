"""Python's own functions and operators, for code that has no CPython, in the Python that anfora compiles.

The compiler inlines a *stand-in* where neither it nor the runtime knows an operation. Unlike an overload, one
may do whatever the user's code can. It is never run, and its errors are reported at its caller's line.
"""

from enum import EnumType

from . import arrays, containers, iterables, libraries, operators, primitives, text
from .classes import arguments_of, attributes_of, describe_class, find_limits, fixed_attribute, is_type_error
from .registry import ABSORBS, DRAINS, STAND_INS
