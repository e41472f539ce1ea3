"""Printing, and the text of what the runtime cannot show by itself."""

import io
import re
import sys
from collections import Counter, defaultdict, deque
from typing import Any

from ..primitives import evaluate
from .classes import field_names
from .containers import most_common
from .iterables import as_list
from .operators import defines
from .primitives import attribute, can_show, factory_of, fill_in, is_a, is_literal, is_program, refuse, write
from .registry import stands_in


def descriptor_of(file: object) -> int:
    if not is_program():
        refuse("a call of print")
    return (
        1 if file is None or file is sys.stdout else 2 if file is sys.stderr else refuse("writing to", file)
    )


@stands_in(("*", print))
def print_all(values: Any, sep: Any = None, end: Any = None, file: Any = None, flush: bool = False) -> None:
    descriptor = descriptor_of(file)
    sep, end = " " if sep is None else sep, "\n" if end is None else end
    if can_show(values):
        write(descriptor, values, sep, end, flush)
        return
    # A __str__ may print, too.
    before = ""
    for value in values:
        write(descriptor, (), "", before, False)
        write(descriptor, (), "", str(value), False)
        before = sep
    write(descriptor, (), "", end, flush)


@stands_in(print)
def print_(*values: Any, sep: Any = None, end: Any = None, file: Any = None, flush: bool = False) -> None:
    print_all(values, sep, end, file, flush)


@stands_in(io.TextIOWrapper.write)
def write_text(file: object, text: str) -> int:
    write(descriptor_of(file), (), "", text, False)
    return len(text)


@stands_in(io.TextIOWrapper.flush)
def flush_text(file: object) -> None:
    write(descriptor_of(file), (), "", "", True)


@stands_in(str.join, drains=True)
def join(separator: str, items: Any) -> str:
    return separator.join(as_list(items))


def looks_inside(template: str) -> bool:
    return bool(re.search(r"\{\w*[.[]", template.replace("{{", "")))


@stands_in(str.format)
def format_text(template: str, /, *values: Any, **named: Any) -> str:
    if is_literal(template) and evaluate(looks_inside, template):
        refuse("an attribute or an index in a format string")
    return fill_in(template, values, named)


# --- With the user's methods ---


def listed(items: Any) -> str:
    pieces = []
    for item in items:
        pieces.append(repr(item))
    return ", ".join(pieces)


def in_braces(pairs: Any) -> str:
    pieces = []
    for key, value in pairs:
        pieces.append(f"{key!r}: {value!r}")
    return "{" + ", ".join(pieces) + "}"


def with_fields(x: Any) -> str:
    name, names = evaluate(field_names, type(x))
    if name is None:
        refuse("showing", x)
    pieces = []
    for field in names:
        pieces.append(f"{field}={attribute(x, field)!r}")
    return f"{name}({', '.join(pieces)})"


@stands_in(repr, "py.repr")
def represent(x: Any) -> Any:
    if is_a(x, Counter):
        return f"Counter({in_braces(most_common(x))})" if x else "Counter()"
    if defines(x, "__repr__"):
        return x.__repr__()
    if is_a(x, list):
        return f"[{listed(x)}]"
    if type(x) is tuple:
        return f"({listed(x)}{',' if len(x) == 1 else ''})"
    if is_a(x, deque):
        return f"deque([{listed(x)}])"
    if is_a(x, defaultdict):
        return f"defaultdict({factory_of(x)!r}, {in_braces(x.items())})"
    if is_a(x, dict):
        return in_braces(x.items())
    return repr(x) if can_show(x) else with_fields(x)


@stands_in(str, "py.str")
def as_text(x: Any) -> Any:
    return x.__str__() if defines(x, "__str__") else str(x) if can_show(x) else represent(x)


@stands_in(format, "py.format")
def formatted(x: Any, spec: str = "") -> Any:
    if defines(x, "__format__"):
        return x.__format__(spec)
    if can_show(x):
        return format(x, spec)
    if spec:
        raise TypeError(f"unsupported format string passed to {type(x).__name__}.__format__")
    return as_text(x)


@stands_in(bin)
def binary(number: int) -> str:
    return format(number, "#b")


@stands_in(oct)
def octal(number: int) -> str:
    return format(number, "#o")


@stands_in(hex)
def hexadecimal(number: int) -> str:
    return format(number, "#x")
