"""What the compiler asks about classes and constants. Unlike the stand-ins, these run while it compiles."""

import dataclasses
import enum
import operator
import random
import struct
import sys
import types
from typing import Any

import numpy as np

# As in runtime/objects/object.h.
SHOWS_FIELDS, EQUAL_BY_FIELDS, ORDERED_BY_FIELDS, HASHED_BY_FIELDS, EQUAL_BY_IDENTITY = 1, 2, 4, 8, 16
IS_ERROR, SHOWS_ARGUMENTS, IS_KEY_ERROR, IS_EXIT = 32, 64, 128, 256

SAMPLES: dict[type, object] = {int: 1, float: 1, complex: 1, str: "", tuple: (), list: (), dict: ()}
ORDER = ("__lt__", "__le__", "__gt__", "__ge__")


def owner_of(kind: type, name: str) -> type:
    return next((base for base in kind.__mro__ if name in vars(base)), object)


def is_users(kind: type, name: str) -> bool:
    """Whether a method was written by hand, and not by dataclass() or namedtuple()."""
    method = getattr(kind, name, None)
    code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
    is_named_tuple = "_field_defaults" in vars(owner_of(kind, name))
    return bool(
        code and code.co_filename != "<string>" and not (is_named_tuple and code.co_names == REPR_NAMES)
    )


REPR_NAMES = ("__class__", "__name__")  # all that the __repr__ of a named tuple uses


def is_built_in(kind: type, *names: str) -> bool:
    return not any(isinstance(getattr(kind, name), types.FunctionType) for name in names)


def fields_for(kind: type, name: str, option: str) -> tuple[str, ...] | None:
    """The fields that a method made by dataclass() goes through, or None if it is another."""
    owner = owner_of(kind, name)
    if "__dataclass_fields__" not in vars(owner) or is_users(kind, name) or getattr(kind, name) is None:
        return None
    return tuple(f.name for f in dataclasses.fields(owner) if getattr(f, option) and f.hash is None)


def describe_dataclass(kind: Any) -> tuple[tuple[str, ...], int]:
    fields = tuple(field.name for field in dataclasses.fields(kind))
    shows = fields_for(kind, "__repr__", "repr") == fields and is_built_in(kind, "__str__", "__format__")
    equal = fields_for(kind, "__eq__", "compare") == fields and is_built_in(kind, "__ne__")
    ordered = equal and all(fields_for(kind, name, "compare") == fields for name in ORDER)
    hashed = equal and fields_for(kind, "__hash__", "compare") == fields
    return (
        fields,
        shows * SHOWS_FIELDS
        | equal * EQUAL_BY_FIELDS
        | ordered * ORDERED_BY_FIELDS
        | hashed * HASHED_BY_FIELDS,
    )


def describe_error(kind: type[BaseException]) -> int:
    if issubclass(kind, (SyntaxError, UnicodeError, BaseExceptionGroup)) or not is_built_in(kind, "__new__"):
        return 0
    shows = is_built_in(kind, "__str__", "__repr__", "__format__")
    return (
        IS_ERROR
        | shows * SHOWS_ARGUMENTS
        | issubclass(kind, KeyError) * IS_KEY_ERROR
        | issubclass(kind, SystemExit) * IS_EXIT
    )


def describe_class(kind: Any) -> tuple[str, tuple[str, ...], int]:
    """Return its name, the fields that the runtime knows of, and what that may do with its instances."""
    fields: tuple[str, ...] = ()
    name, traits = kind.__name__, 0
    if issubclass(kind, BaseException):
        fields, traits = ("args", " site", " message"), describe_error(kind)
    elif issubclass(kind, random.Random):
        fields = (" state",)
    elif hasattr(kind, "__dataclass_fields__"):
        name, (fields, traits) = kind.__qualname__, describe_dataclass(kind)
    elif issubclass(kind, tuple):
        fields = getattr(kind, "_fields", ())
        if (
            hasattr(kind, "_fields")
            and not is_users(kind, "__repr__")
            and is_built_in(kind, "__str__", "__format__")
        ):
            traits = SHOWS_FIELDS
        if is_built_in(kind, "__eq__", "__ne__", "__hash__", *ORDER):
            traits |= EQUAL_BY_FIELDS | ORDERED_BY_FIELDS | HASHED_BY_FIELDS
    if all(getattr(kind, method) is getattr(object, method) for method in ("__eq__", "__ne__", "__hash__")):
        traits |= EQUAL_BY_IDENTITY
    return name, fields, traits


def field_names(kind: Any) -> tuple[str | None, tuple[str, ...]]:
    """Return what the repr of a dataclass or a named tuple has, or else None for its name."""
    name, fields, _ = describe_class(kind)
    return name if hasattr(kind, "_fields") or fields_for(
        kind, "__repr__", "repr"
    ) == fields else None, fields


def attributes_of(instance: object) -> dict[str, Any]:
    found = dict(getattr(instance, "__dict__", ()))
    for base in type(instance).__mro__:
        for name, member in vars(base).items():
            if isinstance(member, types.MemberDescriptorType) and hasattr(instance, name):
                found[name] = getattr(instance, name)
    if isinstance(instance, random.Random):
        *words, index = instance.getstate()[1]
        found[" state"] = struct.pack("i624I", index, *words)
    return found


def fixed_attribute(constant: object, name: str) -> object:
    """Return an attribute that never changes, or else NotImplemented."""
    is_fixed = (
        name in ("__name__", "__qualname__", "__doc__")
        or (isinstance(constant, enum.Enum) and name in ("name", "value"))
        or (isinstance(constant, np.dtype) and name in ("name", "str"))
        or constant is sys.float_info
        or constant is sys.version_info
    )
    return getattr(constant, name, NotImplemented) if is_fixed else NotImplemented


def operator_for(primitive: str) -> Any:
    name = primitive.removeprefix("py.")
    name = {"div": "truediv", "idiv": "itruediv", "shl": "lshift", "shr": "rshift"}.get(name, name)
    return getattr(operator, f"__{name}__", None)


def is_type_error(primitive: str, left: type, right: type) -> bool:
    """Whether an operator takes no operands of two built-in classes. `%` of a string depends on its text."""
    function = operator_for(primitive)
    if not function or not {left, right} <= SAMPLES.keys() or (left is str and "mod" in primitive):
        return False
    try:
        function(left(SAMPLES[left]), right(SAMPLES[right]))
    except TypeError:
        return True
    return False


def arguments_of(error: type[Exception], primitive: str, left: Any, right: Any) -> tuple[Any, ...] | None:
    """Return the arguments of a division by zero or of an index out of range, by making one."""
    function = operator_for(primitive)
    try:
        if (
            function
            and error is ZeroDivisionError
            and "pow" not in primitive
            and {left, right} <= {int, float}
        ):
            function(left(1), right(0))
        if function and error is IndexError and left in (list, tuple, str):
            function(left(), 0, *[None][: primitive == "py.setitem"])
    except error as raised:
        return raised.args
    return None


def find_limits() -> tuple[int, ...]:
    """Return the powers of ten from which this NumPy shows scalars, and then arrays, with exponents.

    Last comes whether the repr of a long array has its shape.
    """
    floats = np.float16, np.float32, np.float64
    with np.errstate(over="ignore"):
        scalars = [next((k for k in range(16) if "e" in str(f(1.5 * 10**k))), 16) for f in floats]
        arrays = [next((k for k in range(8) if "e" in str(np.full(1, 1.5 * 10**k, f))), 8) for f in floats]
    return (*scalars, *arrays, "shape" in repr(np.zeros(1001)))
