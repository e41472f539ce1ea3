"""The types of an export's parameters and result: from text, from annotations and from examples."""

import ast
import typing
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

MAX_RANK = 8  # as in anfora.h
FREE = 9  # an extent or an int that the compiler does not take for a constant

NUMPY_NUMBERS: dict[str, type] = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}").type
    for kind, sizes in {"i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8), "c": (8, 16)}.items()
    for size in sizes
}
NUMBERS: dict[str, type] = {"bool": bool, "int": int, "float": float, "complex": complex} | NUMPY_NUMBERS
ELEMENTS: dict[np.dtype[Any], str] = {np.dtype(kind): name for name, kind in NUMBERS.items()}
SPELLINGS = {dtype.name: name for dtype, name in ELEMENTS.items()} | {name: name for name in NUMBERS}


@dataclass(frozen=True)
class Number:
    name: str

    def __str__(self) -> str:
        return self.name

    @property
    def element(self) -> str:
        return ELEMENTS[np.dtype(NUMBERS[self.name])]


@dataclass(frozen=True)
class Array:
    element: str
    shape: tuple[int | None, ...]
    order: Literal["C", "F"] | None = None  # that it must have, with a unit stride
    usual: Literal["C", "F", "strided"] = field(default="C", compare=False)

    def __str__(self) -> str:
        axes = [str(extent or ":") for extent in self.shape]
        if self.order:
            dense = -1 if self.order == "C" else 0
            axes[dense] = f":{self.shape[dense] or ''}:1"
        return f"{self.element}[{', '.join(axes) or '()'}]"


@dataclass(frozen=True)
class Tuple:
    items: "tuple[Type, ...]"

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.items))}{',' * (len(self.items) == 1)})"


Type: TypeAlias = Number | Array | Tuple | None


def parts(name: str, whole: Type) -> Iterator[tuple[str, Number | Array]]:
    """The numbers and arrays in a value, each of which is one parameter in C."""
    if isinstance(whole, Tuple):
        for i, item in enumerate(whole.items):
            yield from parts(f"{name}_{i}", item)
    elif whole:
        yield name, whole


def array_of(element: str, shape: tuple[int | None, ...], **layout: Any) -> Array:
    if len(shape) > MAX_RANK:
        raise ValueError(f"an array can have at most {MAX_RANK} axes")
    return Array(element, shape, **layout)


def element_of(dtype: np.dtype[Any]) -> str:
    if dtype.newbyteorder("=") not in ELEMENTS:
        raise ValueError(f"C has no type for {dtype}")
    return ELEMENTS[dtype.newbyteorder("=")]


# --- From text ---


def read_axis(node: ast.expr) -> tuple[int | None, bool]:
    """Return its fixed extent, and whether it is dense."""
    match node:
        case ast.Constant(int(extent)) if extent > 0:
            return extent, False
        case ast.Slice(None, upper, None | ast.Constant(1) as step):
            return read_axis(upper)[0] if upper else None, step is not None
    raise ValueError(f"an axis is ':', '::1' or a positive extent, not {ast.unparse(node)!r}")


def read_type(node: ast.expr) -> Type:
    match node:
        case ast.Constant(None) | ast.Name("void"):
            return None
        case ast.Name(name) if name in SPELLINGS:
            return Number(SPELLINGS[name])
        case ast.Tuple(items):
            return Tuple(tuple(map(read_type, items)))
        case ast.Subscript(ast.Name(name), index) if name in SPELLINGS:
            axes = [read_axis(axis) for axis in (index.elts if isinstance(index, ast.Tuple) else [index])]
            dense = [i for i, (_, is_dense) in enumerate(axes) if is_dense]
            if dense not in ([], [0], [len(axes) - 1]):
                raise ValueError("only the first or the last axis can be '::1'")
            order = None if not dense else "C" if dense == [len(axes) - 1] else "F"
            shape = tuple(extent for extent, _ in axes)
            return array_of(Number(SPELLINGS[name]).element, shape, order=order, usual=order or "C")
    raise ValueError(f"{ast.unparse(node)!r} is no type; those of numbers are {', '.join(NUMBERS)}")


def expression(text: str) -> ast.expr:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        raise ValueError("it is not of the form 'f64(f64[:], int)'") from None


def read_signature(text: str) -> tuple[list[Type], list[Type]]:
    """Return the parameters, and a list that holds the result if the text has one."""
    try:
        match expression(text):
            case ast.Call(result, parameters, []):
                return list(map(read_type, parameters)), [read_type(result)]
            case ast.Tuple(parameters):
                return list(map(read_type, parameters)), []
            case parameter:
                return [read_type(parameter)], []
    except ValueError as error:
        raise ValueError(f"bad signature {text!r}: {error}") from None


# --- From Python's types and values ---


def from_annotation(note: Any, scope: dict[str, Any]) -> Type:
    if isinstance(note, str):
        try:
            return read_type(expression(note))
        except ValueError as error:
            try:
                note = eval(note, scope)
            except Exception:
                raise error from None
        return from_annotation(note, scope)
    origin, arguments = typing.get_origin(note), typing.get_args(note)
    if origin is typing.Annotated:
        return from_annotation(next((x for x in arguments[1:] if isinstance(x, str)), arguments[0]), scope)
    if origin is tuple and ... not in arguments:
        return Tuple(tuple(from_annotation(item, scope) for item in arguments))
    if origin is np.ndarray and len(arguments) == 2 and typing.get_origin(arguments[0]) is tuple:
        axes, (element, *_) = typing.get_args(arguments[0]), (*typing.get_args(arguments[1]), None)
        if ... not in axes and element in (np.bool, *NUMPY_NUMBERS.values()):
            return array_of(element_of(np.dtype(element)), (None,) * len(axes))
    if note is None or note is type(None):
        return None
    if note in (np.bool, *NUMBERS.values()):
        return from_example(note())
    raise ValueError(f"{note} does not tell a type; an array needs a dtype and a rank, as in 'f64[:, :]'")


def from_example(value: object) -> Type:
    if value is None:
        return None
    if type(value) is tuple:
        return Tuple(tuple(map(from_example, value)))
    if type(value) is np.ndarray:
        usual = "C" if value.ndim == 0 or value.strides[-1] == value.itemsize else "strided"
        return array_of(
            element_of(value.dtype), (None,) * value.ndim, usual="F" if value.flags.fnc else usual
        )
    if isinstance(value, np.generic):
        return Number(element_of(value.dtype))
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise ValueError(f"{value} does not fit 64 bits")
    if type(value) in (bool, int, float, complex):
        return Number(type(value).__name__)
    raise ValueError(f"C has no type for {type(value).__name__!r}")


# --- To values that the compiler can take the types from ---


def stand_in(whole: Type, is_general: bool = False, example: Any = None) -> Any:
    """A general one has no unit stride, unless the type promises one."""
    match whole:
        case Number(name):
            return NUMBERS[name](FREE if example is None else example)
        case Tuple(items):
            examples = example or [None] * len(items)
            return tuple(stand_in(item, is_general, its) for item, its in zip(items, examples))
        case Array(element, shape, order, usual):
            memory: np.ndarray[Any, Any] = np.empty(1, NUMBERS[element])
            extents = [min(extent or FREE, FREE) for extent in (shape if example is None else example.shape)]
            is_strided = not order if is_general else usual == "strided"
            strides, step = [0] * len(shape), memory.itemsize * (1 + is_strided)
            for axis in range(len(shape))[:: 1 if usual == "F" else -1]:
                strides[axis] = step
                step *= max(extents[axis], 1)
            return as_strided(memory, extents, strides)
    return None
