"""Calling NumPy's own loops on stacks of matrices and vectors."""

from typing import Any

import numpy as np

from .arguments import DType
from .primitives import Array, Shape, common_shape, guess, inner_loop, order_of, restride
from .views import lift


def is_in_c_order(a: Array) -> bool:
    falls = True
    for axis in range(1, a.ndim):
        falls &= abs(a.strides[axis - 1]) >= abs(a.strides[axis])
    return falls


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
    for (a, core), stack in zip(inputs, stacks):
        if len(outer) > 1 and order_of(a) != "C" and not guess(is_in_c_order(stack)):
            raise NotImplementedError
        operands += (lift(a, len(outer) + core),)
    for shape, dtype in outputs:
        operands += (np.empty(outer + shape, dtype),)
    inner_loop(ufunc, operands, name)
    return operands[len(inputs) :]
