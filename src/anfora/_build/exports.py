"""The `export` decorator, and what the compiler makes of the functions that it has marked."""

import contextlib
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .._calls import at
from .._core import Jitted
from . import signature
from .signature import Array, Number, Tuple, Type

if TYPE_CHECKING:
    from .._core import Result, Source

F = TypeVar("F", bound=Callable[..., Any])

MARKS = "_anfora_exports"
MOST_ITEMS = 16  # of a tuple that the compiler takes apart


@dataclass(frozen=True, eq=False)
class Mark:
    function: FunctionType
    name: str
    text: str | None
    example: tuple[Any, ...] | None

    @property
    def place(self) -> str:
        return at((self.function.__code__, self.function.__code__.co_firstlineno))


@overload
def export(function: F, /) -> F: ...


@overload
def export(
    signature: str | None = ..., /, *, example: tuple[Any, ...] | None = ..., name: str | None = ...
) -> Callable[[F], F]: ...


def export(text: Any = None, /, *, example: tuple[Any, ...] | None = None, name: str | None = None) -> Any:
    """Mark a function for `anfora build`. In Python it stays as it is.

    Its types come from a signature such as "f64(f64[:], int)", or else from a tuple of `example` arguments,
    or else from its annotations. With a `name` for each, a function can be exported several times.
    """
    if not isinstance(text, str | None):
        return export(example=example, name=name)(text)
    if not isinstance(example, tuple | None):
        raise TypeError(f"example must be a tuple of arguments, not {type(example).__name__!r}")
    if text is not None:
        signature.read_signature(text)

    def mark(marked: F) -> F:
        function = python_function(marked)
        label = function.__name__ if name is None else name
        if not label.isidentifier():
            raise ValueError(f"{label!r} cannot be the name of an export; give it one with name=")
        vars(marked)[MARKS] = (Mark(function, label, text, example), *marks_of(marked))
        return marked

    return mark


def python_function(function: object) -> FunctionType:
    function = function.__wrapped__ if isinstance(function, Jitted) else function
    if not isinstance(function, FunctionType):
        raise TypeError(f"a Python function is needed, not {type(function).__name__!r}")
    return function


def marks_of(value: object) -> tuple[Mark, ...]:
    marks: tuple[Mark, ...] = vars(value).get(MARKS, ()) if type(value) in (FunctionType, Jitted) else ()
    return marks


@dataclass
class Export:
    """A function with the types of its parameters. Compiling it fills in the rest."""

    mark: Mark
    parameters: list[tuple[inspect.Parameter, Type]]
    declared: list[Type]  # the result, if it is known ahead
    example: tuple[Any, ...] | None
    result: Type = None
    written: frozenset[str] = frozenset()

    @classmethod
    def of(cls, mark: Mark) -> "Export":
        """Raises ValueError if the types cannot be told."""
        python = inspect.signature(mark.function, follow_wrapped=False)
        parameters, scope, example = list(python.parameters.values()), mark.function.__globals__, None
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise ValueError("C has no *args or **kwargs")
        if mark.example is not None:
            example = (*mark.example, *(p.default for p in parameters[len(mark.example) :]))
            if len(example) > len(parameters) or any(value is python.empty for value in example):
                raise ValueError(f"it has {len(parameters)} parameters, but its example {len(mark.example)}")
        if mark.text is not None:
            types, declared = signature.read_signature(mark.text)
            if len(types) != len(parameters):
                raise ValueError(f"it has {len(parameters)} parameters, but its signature {len(types)}")
            if example is not None and not all(map(is_example, types, example)):
                raise ValueError("its example does not have the types of its signature")
        elif example is not None:
            types, declared = list(map(signature.from_example, example)), []
        else:
            types = [annotated_type(p, scope) for p in parameters]
            declared = annotated_result(python.return_annotation, scope)
        if max(map(longest_tuple, [*types, *declared]), default=0) > MOST_ITEMS:
            raise ValueError(f"a tuple can have at most {MOST_ITEMS} items")
        return cls(mark, list(zip(parameters, types)), declared, example)

    @property
    def inputs(self) -> list[tuple[str, Number | Array]]:
        return [part for p, whole in self.parameters for part in signature.parts(p.name, whole)]

    @property
    def outputs(self) -> list[tuple[str, Number | Array]]:
        return list(signature.parts("result", self.result))

    def source(self, symbol: str) -> "Source":
        types = Tuple(tuple(whole for _, whole in self.parameters))
        slots = [
            (name, str(part), tuple(extent or 0 for extent in getattr(part, "shape", ())))
            for name, part in self.inputs
        ]
        return (
            self.mark.function,
            symbol,
            signature.stand_in(types),
            signature.stand_in(types, is_general=True),
            None if self.example is None else signature.stand_in(types, example=self.example),
            signature.stand_in(self.declared[0]) if self.declared else ...,
            slots,
        )

    def complete(self, result: "Result", written: Iterable[bool]) -> None:
        self.result = result_type(result)
        self.written = frozenset(name for (name, _), is_written in zip(self.inputs, written) if is_written)


def annotated_type(parameter: inspect.Parameter, scope: dict[str, Any]) -> Type:
    try:
        if parameter.annotation is not parameter.empty:
            return signature.from_annotation(parameter.annotation, scope)
        if parameter.default is not parameter.empty:
            return signature.from_example(parameter.default)
        raise ValueError("it needs an annotation, or the function a signature or an example")
    except ValueError as error:
        raise ValueError(f"the type of {parameter.name!r}: {error}") from None


def annotated_result(note: object, scope: dict[str, Any]) -> list[Type]:
    """One that is as vague as `np.ndarray` leaves the result to the compiler."""
    try:
        return [signature.from_annotation(note, scope)]
    except ValueError:
        return []


def is_example(whole: Type, value: Any) -> bool:
    match whole, signature.from_example(value):
        case Tuple(ours), Tuple(theirs):
            return len(ours) == len(theirs) and all(map(is_example, ours, value))
        case Array(element, shape), Array(other, axes):
            return element == other and len(shape) == len(axes)
        case Number(name), Number():
            with contextlib.suppress(TypeError, OverflowError):
                return signature.from_example(signature.NUMBERS[name](value)) == whole
    return whole is None and value is None


def longest_tuple(whole: Type) -> int:
    return max([len(whole.items), *map(longest_tuple, whole.items)]) if isinstance(whole, Tuple) else 0


def result_type(result: "Result") -> Type:
    match result:
        case str(name):
            return Number(name)
        case list(items):
            return Tuple(tuple(map(result_type, items)))
        case (element, rank):
            return signature.array_of(element, (None,) * rank)
    return None
