"""Calling NumPy's own loops on stacks of matrices and vectors."""

from typing import Any

import numpy as np

from .arguments import DType
from .primitives import Array, Shape, common_shape, inner_loop, order_of, restride
from .views import lift


def run_stacked(
    ufunc: Any,
    inputs: tuple[tuple[Array, int], ...],
    outputs: tuple[tuple[Shape, DType], ...],
    name: str | None,
) -> tuple[Array, ...]:
    """Each input comes with the number of its core axes, and each output is a core shape and a dtype."""
    stacks: tuple[Array, ...] = ()
    for a, core in inputs:
        stacks += (restride(a, a.shape[: a.ndim - core], a.strides[: a.ndim - core], 0, False),)
    outer = common_shape(*stacks)
    operands: tuple[Array, ...] = ()
    for a, core in inputs:
        if len(outer) > 1 and order_of(a) != "C":
            raise NotImplementedError
        operands += (lift(a, len(outer) + core),)
    for shape, dtype in outputs:
        operands += (np.empty(outer + shape, dtype),)
    inner_loop(ufunc, operands, name)
    return operands[len(inputs) :]
