"""`einsum`. Its subscripts are read while compiling, and each label becomes a number."""

from typing import Any

import numpy as np

from .._overload import overload
from .arguments import as_arrays, common_dtype, deliver, picked, replaced
from .primitives import (
    Array,
    Operand,
    Shape,
    common_shape,
    contract,
    evaluate,
    guess,
    order_of,
    quietly,
    restride,
    result_for,
)
from .products import grouped, product
from .views import diagonal_of

Description = tuple[int, str]  # an operand's rank and order


def spell(term: str, ndim: int) -> list[str]:
    """The labels of a term's axes. Those under the ellipsis are numbered from the back."""
    before, _, after = term.partition("...")
    return [*before, *map(str, range(len(before + after) - ndim, 0)), *after]


def plan(subscripts: str, operands: tuple[Description, ...]) -> tuple[tuple[Shape, ...], Shape, int, Shape]:
    """Return the labels of each operand and of the result, and how many there are.

    Those of the result come first, in the order in which NumPy lays them out, as a trial of it shows. If the
    operands' own order is not known, that is C order, and all labels follow as NumPy's iterator takes them.
    """
    samples = [np.zeros((2,) * ndim, order="F" if order == "F" else "C") for ndim, order in operands]
    trial = np.einsum(subscripts, *samples)
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    terms = [spell(term, ndim) for term, (ndim, _) in zip(given.split(","), operands)]
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    output = spell(wanted, trial.ndim)
    labels = sorted(output, key=lambda label: -trial.strides[output.index(label)])
    labels += dict.fromkeys(label for term in terms for label in term if label not in output)
    visited = output + sorted(labels[len(output) :])
    is_view = len(terms) == 1 and len(labels) == len(output)
    is_guess = trial.ndim > 1 and not is_view and any(order == "K" for _, order in operands)
    if is_guess:
        labels[: len(output)] = output
    return (
        tuple(tuple(map(labels.index, term)) for term in terms),
        tuple(map(labels.index, output)),
        len(labels),
        tuple(map(labels.index, visited)) if is_guess else (),
    )


def plan_product(terms: tuple[Shape, ...], kept: int) -> Any:
    """For a stack of matrix products, return the groups of axes of both, and the axes of the result."""
    if len(terms) != 2 or any(len(set(term)) < len(term) for term in terms):
        return None
    ours, theirs = map(set, terms)
    stack, summed = ([k for k in sorted(ours & theirs) if (k < kept) == stays] for stays in (True, False))
    left, right = sorted(ours - theirs), sorted(theirs - ours)
    if not (left and right and summed) or max(left + right) >= kept:
        return None
    groups = [(stack, left, summed), (stack, summed, right)]
    a, b = (tuple(tuple(map(term.index, group)) for group in each) for term, each in zip(terms, groups))
    return a, b, tuple(map((stack + left + right).index, range(kept)))


def multiply_matrices(a: Array, b: Array, ours: Any, theirs: Any, axes: Shape) -> Array:
    if picked(a.shape, ours[0] + ours[2]) != picked(b.shape, theirs[0] + theirs[1]):
        raise NotImplementedError
    shape = picked(a.shape, ours[0] + ours[1]) + picked(b.shape, theirs[2])
    result = product(grouped(a, ours), grouped(b, theirs), "matmul").reshape(shape)
    return result if axes == tuple(range(len(axes))) else result.transpose(axes).copy()


def plan_places(term: Shape, count: int) -> tuple[Shape, Any]:
    key = tuple(slice(None) if label in term else None for label in range(count))
    return tuple(map(term.index, sorted(term))), (*key, ...)


def plan_repeat(term: Shape) -> Shape | None:
    """Two axes that have one label."""
    return next(((term.index(label), i) for i, label in enumerate(term) if term.index(label) < i), None)


def spread(a: Array, term: Shape, count: int) -> Array:
    """Give an operand one axis for each label."""
    for _ in range(a.ndim):
        if repeat := evaluate(plan_repeat, term):
            first, second = repeat
            if a.shape[first] != a.shape[second]:
                raise NotImplementedError
            a = diagonal_of(a, 0, first, second, True)
            term = (*replaced(replaced(term, second), first), term[first])
    axes, key = evaluate(plan_places, term, count)
    return a.transpose(axes)[key]


def insists_on_c_order(strides: Shape) -> bool:
    """One operand that moves along all axes of the result, in ever smaller steps, decides their order."""
    insists = strides[-1] != 0
    for axis in range(1, len(strides)):
        insists &= abs(strides[axis - 1]) > abs(strides[axis])
    return insists


def laid_out(result: Array, factors: tuple[Array, ...], visited: Shape) -> Array:
    """Return a result in the memory order that NumPy's iterator finds for the factors."""
    is_right = False
    operands: tuple[Array, ...] = ()
    for factor in factors:
        is_long = min(factor.shape[: result.ndim]) > 1
        is_right |= is_long & insists_on_c_order(factor.strides[: result.ndim])
        operands += (factor.transpose(visited),)
    if guess(is_right):
        return result
    box = result_for(common_shape(*operands), result.dtype, *operands)
    model = restride(result, result.shape, box.strides[: result.ndim], 0, False)
    moved = result_for(result.shape, result.dtype, model)
    moved[...] = result
    return moved


@overload(np.einsum)
def einsum(subscripts: str, /, *operands: Operand, out: Array | None = None) -> Any:
    if not isinstance(subscripts, str):
        raise NotImplementedError
    arrays = as_arrays(operands)
    descriptions: tuple[Description, ...] = ()
    for a in arrays:
        descriptions += ((a.ndim, order_of(a)),)
    terms, output, count, visited = evaluate(plan, subscripts, descriptions)
    factors: tuple[Array, ...] = ()
    for a, term in zip(arrays, terms):
        factors += (spread(a, term, count),)
    if groups := evaluate(plan_product, terms, len(output)):
        result = quietly(multiply_matrices, *arrays, *groups)
    else:
        summed = tuple(range(len(output), count))
        is_view = len(factors) == 1 and not summed
        result = factors[0][()] if is_view else contract(factors, summed, common_dtype(*arrays), None)
    if visited:
        result = laid_out(result, factors, visited)
    return deliver(result if output == tuple(range(len(output))) else result.transpose(output), out)
