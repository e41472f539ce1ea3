"""What stand-ins have beside Python's own functions. The compiler or the runtime knows each of these."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


def refuse(why: str, x: object = ...) -> NoReturn:
    """Refuse the user's line, with a description of `x` after the reason."""
    raise NotImplementedError


def is_a(x: object, classes: type | tuple[type, ...]) -> bool:
    """Like isinstance, but it also takes the iterator that stands for a zip or an enumerate."""
    raise NotImplementedError


def is_literal(text: str) -> bool:
    """Whether a string is known while compiling."""
    raise NotImplementedError


def is_program() -> bool:
    """Whether this is a whole script, and not a library."""
    raise NotImplementedError


def can_show(x: object) -> bool:
    """Whether the runtime can write all that a value may hold, with no method of the user's."""
    raise NotImplementedError


def can_order(x: object) -> bool:
    """The same for comparing it with `<`."""
    raise NotImplementedError


def attribute(x: object, name: str) -> Any:
    """Return an attribute whose name is a constant, and which is no property."""
    raise NotImplementedError


def unpack(items: Iterable[T], n: int) -> tuple[T, ...]:
    """Return exactly `n` items, which is a constant."""
    raise NotImplementedError


def empty(kind: type[T], factory: Callable[[], Any] | None = ...) -> T:
    """Return a new set, deque, Counter or defaultdict."""
    raise NotImplementedError


def factory_of(table: object) -> Any:
    """Return the factory of a defaultdict."""
    raise NotImplementedError


def look_up(table: dict[Any, Any], key: object, default: object = ...) -> Any:
    """Read a dict, whatever its class does about missing keys."""
    raise NotImplementedError


def walk(view: Iterable[T]) -> Iterable[T]:
    """Return a sequence of what is in a dict, a view or a deque, which notices if that changes its size."""
    raise NotImplementedError


def members(items: Iterable[T]) -> list[T]:
    """Return what is in a set, in an order that must not come to show."""
    raise NotImplementedError


def frozen(items: list[T]) -> tuple[T, ...]:
    """Return a tuple whose length is known only at run time."""
    raise NotImplementedError


def set_slice(target: list[T], start: Any, stop: Any, step: Any, items: list[T]) -> None:
    """Assign the items of another list to a slice."""
    raise NotImplementedError


def sort_by(items: list[T], keys: Sequence[Any], reverse: bool) -> None:
    """Sort a list in the order of its keys, which may be the list itself."""
    raise NotImplementedError


def round_float(x: float, digits: int) -> float:
    """Round as Python does, by the exact decimal value."""
    raise NotImplementedError


def fill_in(template: str, values: tuple[Any, ...], named: dict[str, Any]) -> str:
    """Do what str.format does."""
    raise NotImplementedError


def write(stream: int, pieces: Sequence[Any], separator: str, end: str, flush: bool) -> None:
    """Print to the descriptor 1 or 2."""
    raise NotImplementedError


def set_print_options(precision: Any, threshold: Any, edge: Any, width: Any, suppresses: Any) -> None:
    """Change how arrays are shown. Each is an int, or None to keep it."""
    raise NotImplementedError
