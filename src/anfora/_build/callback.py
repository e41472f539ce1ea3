"""`callback`: a C function pointer for a function of numbers."""

import ctypes
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import link_callback
from .._jit import jit
from .exports import Export, Mark, marks_of, python_function
from .signature import NUMBERS, Number, Type, read_signature


def c_class(whole: Type) -> Any:
    if not isinstance(whole, Number) or whole.element in ("f16", "c64", "c128"):
        raise TypeError(f"a callback takes and gives only real numbers that C has, and not {whole}")
    return np.ctypeslib.as_ctypes_type(np.dtype(NUMBERS[whole.name]))


def closure(function: Callable[..., Any], parameters: list[Type], result: Type) -> Any:
    """One of libffi's, by way of ctypes. C cannot take an exception, so that is shown, and NaN or 0 given."""
    prototype = ctypes.CFUNCTYPE(c_class(result) if result else None, *map(c_class, parameters))
    classes = [NUMBERS[str(number)] for number in parameters]
    convert = NUMBERS[str(result)] if result else lambda value: None
    failure = result and (math.nan if str(result).startswith("f") else 0)

    def call(*arguments: Any) -> Any:
        try:
            return convert(function(*(its(x) for its, x in zip(classes, arguments))))
        except Exception:
            sys.excepthook(*sys.exc_info())
            return failure

    return prototype(call)


def callback(function: Callable[..., Any], signature: str | None = None) -> Any:
    """Return a ctypes function pointer, as `scipy.LowLevelCallable` takes. Keep it for as long as C may call.

    The types come from the signature, or else from `export` or the annotations. If nothing in the function
    needs Python, `is_native` is true of the pointer: it is machine code, with the globals as they are now.
    """
    try:
        plain = python_function(function)
    except TypeError:
        parameters, declared = read_signature(signature) if signature else ([], [])
        if not declared or not callable(function):
            raise
        pointer = closure(function, parameters, declared[0])
        pointer.is_native = False
        return pointer
    marks = () if signature else marks_of(function)
    export = Export.of(marks[0] if marks else Mark(plain, plain.__name__, signature, None))
    if not export.declared:
        raise ValueError(f"the result of {plain.__qualname__} needs a type, as in 'f64(f64)'")
    if any(parameter.kind == parameter.KEYWORD_ONLY for parameter, _ in export.parameters):
        raise ValueError("C has no keyword-only parameters")
    pointer = slow = closure(jit(function), [whole for _, whole in export.parameters], export.declared[0])
    if native := link_callback((export.source(plain.__qualname__), ctypes.cast(slow, ctypes.c_void_p).value)):
        pointer = type(slow)(native[0])
        pointer.kept_alive = native, slow
    pointer.is_native = native is not None
    return pointer
