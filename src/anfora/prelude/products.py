"""Matrix products and other contractions."""

from typing import Any

import numpy as np

from .._overload import overload
from .primitives import Array, contract, evaluate, inner_loop


def product(a: Array, b: Array, name: str) -> Any:
    dtype = evaluate(np.result_type, a.dtype, b.dtype)
    if a.shape[-1] != b.shape[0 if b.ndim == 1 else -2]:
        raise ValueError
    if b.ndim == 1:
        return contract((a, b), (-1,), dtype, name)
    if a.ndim == 1:
        return contract((a[:, None], b), (-2,), dtype, name)
    if a.ndim > 2 or b.ndim > 2:
        raise NotImplementedError
    result = np.empty((a.shape[0], b.shape[1]), dtype)
    inner_loop(np.matmul, (np.asarray(a, dtype), np.asarray(b, dtype), result), name)
    return result


@overload(np.matmul)
def matmul(a: Array, b: Array) -> Any:
    return product(a, b, "matmul")


@overload(np.dot)
@overload(np.ndarray.dot)
def dot(a: Array, b: Array) -> Any:
    return product(a, b, "dot")
