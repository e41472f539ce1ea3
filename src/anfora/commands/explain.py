"""`anfora explain`: runs a program, and then explains its jitted functions and its hot code."""

import argparse
import html
import os
import sys
from typing import Any

import numpy as np

from .._calls import Call, spec
from .._core import Jitted, collect_compiled, list_versions
from .._explain import explain_call
from .._listing import COLOURS, Explanation, printable
from . import CommandError
from .program import add_program_arguments, run_program

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

NOTHING = "No function was jitted and called, and none became hot."
PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<h1>{title}</h1>
{body}
</html>
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", help="write a web page, in place of text")
    add_program_arguments(parser)


def main(options: argparse.Namespace) -> int:
    page = options.html and os.path.abspath(options.html)  # as the program may change its folder
    if page and page.endswith(".py"):
        raise CommandError(f"--html takes the name of the page to write, which can't be {options.html!r}")
    if page and not os.path.isdir(os.path.dirname(page)):
        raise CommandError(f"can't write {options.html!r}: there is no such folder")
    process, output = os.getpid(), sys.stdout
    compiled: list[Jitted[..., Any]] = []
    collect_compiled(compiled)
    status, calls = run_program(options, keep)
    collect_compiled(None)
    if os.getpid() != process:  # a child that the program has forked
        return status

    first_calls = {call.function: call.arguments for call in calls}
    # What the loops of a function did says more than what a call of it would do.
    busy = {name_of(f) for f in compiled}
    functions = [f for f in first_calls if f.stats()["calls"] or name_of(f) not in busy] + compiled
    explanations = [explain(f, first_calls.get(f)) for f in dict.fromkeys(functions)]
    # A decorator inside a function makes many of a kind.
    found = list({repr(each): each for each in explanations if each}.values())
    if page:
        write_page(page, f"anfora explain {options.program[0]}", found)
    else:
        show(found, output)
    return status


def name_of(function: "Jitted[..., Any]") -> tuple[str, str] | None:
    code = getattr(function, "__code__", None)
    return (code.co_filename, code.co_qualname) if code else None


def keep(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments | None:
    """Hold on to no large array, and to no object whose end the program may be counting on."""
    plain = (int, float, complex, str, bytes, tuple, list, dict, range, type(None), np.ndarray, np.generic)
    if not all(isinstance(value, plain) for value in (*args, *kwargs.values())):
        return None
    return tuple(map(lighten, args)), {name: lighten(value) for name, value in kwargs.items()}


def lighten(value: Any) -> Any:
    is_usual = type(value) is np.ndarray and value.flags.carray and value.dtype.kind in "biufc"
    return spec(value.shape, value.dtype) if is_usual else value


def explain(function: "Jitted[..., Any]", arguments: Arguments | None) -> Explanation | None:
    """Tell what has happened. If that ended before the function had its code, tell what would happen next."""
    has_code = any(not v["is_loop"] and not v["is_retired"] for v in list_versions(function))
    try:
        return explain_call(Call(function, *arguments or ((), {})), of_the_past=has_code or not arguments)
    except TypeError:  # It is no Python function, or no call of it has been seen that fits.
        return None


def write_page(path: str, title: str, explanations: list[Explanation]) -> None:
    body = "\n<hr>\n".join(each._repr_html_() for each in explanations) or f"<p>{NOTHING}</p>"
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(PAGE.format(title=html.escape(printable(title)), body=body))
    except OSError as error:
        raise CommandError(f"can't write {path!r}: {error.strerror}") from None


def show(explanations: list[Explanation], output: Any) -> None:
    from rich.console import Console
    from rich.text import Text

    output.reconfigure(errors="backslashreplace")
    console, styles = Console(file=output, soft_wrap=True), COLOURS | {"title": "bold", "": ""}
    for explanation in explanations:
        console.print()
        for row in explanation.rows():
            line = Text.assemble(*((text, styles[style]) for style, text in row))
            line.rstrip()
            console.print(line)
    if not explanations:
        console.print(NOTHING)
