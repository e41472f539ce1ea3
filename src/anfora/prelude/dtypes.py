"""Questions about types, which are answered while compiling."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import NUMERIC, DType, common_dtype
from .primitives import Operand, evaluate


@overload(np.dtype)
def dtype(dtype: DType, /) -> DType:
    return np.empty(0, dtype).dtype


@overload(np.finfo)
def finfo(dtype: DType) -> Any:
    if dtype is None:
        raise NotImplementedError
    return evaluate(np.finfo, np.dtype(dtype))


@overload(np.iinfo)
def iinfo(int_type: DType) -> Any:
    return evaluate(np.iinfo, np.dtype(int_type))


@overload(np.issubdtype)
def issubdtype(arg1: DType, arg2: DType) -> bool:
    return evaluate(np.issubdtype, arg1, arg2)


@overload(np.result_type)
def result_type(*operands: Any) -> DType:
    numbers: tuple[Operand, ...] = ()
    for x in operands:
        numbers += (x if isinstance(x, NUMERIC) else np.empty(0, x),)
    return common_dtype(*numbers)


@overload(np.isscalar)
def isscalar(element: Operand) -> bool:
    return isinstance(element, (np.generic, int, float, complex, str))


@overload(np.iscomplexobj)
def iscomplexobj(x: Operand) -> bool:
    return np.asarray(x).dtype.kind == "c"
