"""An explanation as data, and how it looks as text and as HTML."""

import html
import linecache
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from types import CodeType, FunctionType
from typing import NamedTuple

from ._calls import Place

UNCHANGED = "unchanged"  # the guard on a function, a class or a module

FOOTNOTES = {
    "parallel": "threads share the work if the arrays are large enough",
    "GPU": "a kernel runs it on the device",
    "unknown": "it depends on types that no run has shown yet",
}


class Note(NamedTuple):
    text: str
    cure: str | None = None


@dataclass
class Line:
    marks: list[str] = field(default_factory=list)  # none if no code is made for it
    notes: list[Note] = field(default_factory=list)
    details: list[str] = field(default_factory=list)  # of its costs
    number: int = 0
    source: str = ""


@dataclass
class Source:
    """A function, with those that are nested in it."""

    title: str
    lines: list[Line]


@dataclass
class Listing:
    """What some versions make of a function and of those that it calls."""

    remarks: list[Note]
    sources: list[Source]
    is_hypothetical: bool = False  # the marks say what would be, had the call not been handed back
    versions: list[int] = field(default_factory=list, compare=False)


@dataclass
class Version:
    number: int
    status: str
    cause: str
    guards: dict[str, str]  # what is asked of each argument and name


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


# --- The user's source ---


def nested_in(code: CodeType) -> Iterator[CodeType]:
    """A module's functions are listed by themselves."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and (code.co_name != "<module>" or constant.co_name[0] == "<"):
            yield from nested_in(constant)


def lines_of(file: str) -> list[str]:
    """CPython 3.13 keeps the text of `python -c` under the name that code from `exec` has too."""
    return [] if file == "<string>" else linecache.getlines(file)


def list_source(function: FunctionType, lines: dict[Place, Line]) -> list[Source]:
    linecache.lazycache(function.__code__.co_filename, function.__globals__)
    codes = dict.fromkeys(code for code, _ in lines)
    inner = {part for code in codes for part in nested_in(code) if part is not code}
    return [source_of(code, lines) for code in codes if code not in inner]


def source_of(code: CodeType, lines: dict[Place, Line]) -> Source:
    parts = set(nested_in(code))
    marked: dict[int, Line] = {}
    for (part, number), line in lines.items():
        if part in parts and number > 0:
            marked[number] = merge(marked[number], line) if number in marked else line
    text = lines_of(code.co_filename)
    span = [*marked]
    if code.co_name != "<module>":
        span += [code.co_firstlineno, *(end for _, end, _, _ in code.co_positions() if end)]
    numbers = range(min(span), max(span) + 1) if text and span else sorted(marked)
    return Source(
        f"{code.co_qualname}  {code.co_filename}:{code.co_firstlineno}{'' if text else '  (no source)'}",
        [replace(marked.get(n, Line()), number=n, source="".join(text[n - 1 : n]).rstrip()) for n in numbers],
    )


def merge(a: Line, b: Line) -> Line:
    """For a line that also holds a lambda or a comprehension."""
    marks = [mark for mark in dict.fromkeys(a.marks + b.marks) if mark != "native"]
    return Line(
        marks or ["native"], [*dict.fromkeys(a.notes + b.notes)], [*dict.fromkeys(a.details + b.details)]
    )


# --- Layout ---

# An explanation is laid out once, as rows of (style, text) pieces. Text, a terminal and HTML only differ
# in what they do with the styles, which are "", "title" and those of COLOURS.
Row = list[tuple[str, str]]


def note_rows(note: Note, indent: int) -> Iterator[Row]:
    yield [("", " " * indent), ("note", f"- {note.text}")]
    if note.cure:
        yield [("", " " * indent), ("cure", f"  cure: {note.cure}")]


def mark_pieces(line: Line, is_hypothetical: bool) -> Row:
    if is_hypothetical and line.marks and "Python" not in line.marks:
        return [("faint", f"({', '.join(line.marks)})")]
    return [piece for mark in line.marks for piece in (("", ", "), (mark, mark))][1:]


def source_rows(source: Source, is_hypothetical: bool) -> Iterator[Row]:
    marks = [mark_pieces(line, is_hypothetical) for line in source.lines]
    widths = [sum(len(text) for _, text in pieces) for pieces in marks]
    digits = len(str(source.lines[-1].number)) if source.lines else 0
    for line, pieces, width in zip(source.lines, marks, widths):
        code = line.source.expandtabs()
        padding, details = " " * (max(widths) - width + 2), ", ".join(line.details)
        yield [
            ("faint", f"  {line.number:{digits}}  "),
            *pieces,
            ("", padding + code),
            ("faint", details and f"  [{details}]"),
        ]
        for note in line.notes:
            yield from note_rows(note, digits + max(widths) + 8 + len(code) - len(code.lstrip()))


def listing_rows(listing: Listing, is_one_of_many: bool) -> Iterator[Row]:
    for index, source in enumerate(listing.sources):
        numbers = ", ".join(map(str, listing.versions)) if is_one_of_many and not index else ""
        yield [("title", source.title), ("", numbers and f"  version {numbers}")]
        for remark in listing.remarks if not index else []:
            yield from note_rows(remark, 2)
        yield from source_rows(source, listing.is_hypothetical)
        yield []


def version_rows(version: Version) -> Iterator[Row]:
    yield [("title", f"Version {version.number}"), ("", f"  {version.status}")]
    yield [("faint", "  cause   "), ("", version.cause)]
    guards = [
        f"{subject}: {condition}" for subject, condition in version.guards.items() if condition != UNCHANGED
    ]
    if same := [subject for subject, condition in version.guards.items() if condition == UNCHANGED]:
        names = dict.fromkeys(subject.removesuffix(".__code__") for subject in same)
        guards.append(f"{UNCHANGED}: {', '.join(names)}")
    for index, guard in enumerate(guards):
        yield [("faint", " " * 10 if index else "  guards  "), ("", guard)]
    yield []


COLOURS = {
    "native": "#2e8b57",
    "fused": "#2f7fd1",
    "vectorised": "#1796a3",
    "parallel": "#9266cc",
    "GPU": "#76b900",
    "Python": "#d9480f",
    "raises": "#b8860b",
    "unknown": "#b8860b",
    "note": "#b8860b",
    "cure": "#2e8b57",
    "faint": "#888888",
}


@dataclass(repr=False)
class Explanation:
    code: CodeType
    listings: list[Listing]
    versions: list[Version]

    @property
    def lines(self) -> list[Line]:
        """Those of the function itself, in the first listing."""
        return self.listings[0].sources[0].lines

    def rows(self) -> list[Row]:
        rows = [row for listing in self.listings for row in listing_rows(listing, len(self.versions) > 1)]
        used = {style for row in rows for style, _ in row}
        footnotes = [f"{mark}: {text}" for mark, text in FOOTNOTES.items() if mark in used]
        if any(listing.is_hypothetical for listing in self.listings):
            footnotes.append("(in brackets): what a line would be, if compiling paid")
        rows += [[("faint", text)] for text in footnotes] + [[]] * bool(footnotes)
        rows += [row for version in self.versions for row in version_rows(version)]
        return [[(style, printable(text)) for style, text in row] for row in rows[:-1]]

    def __repr__(self) -> str:
        return "\n".join("".join(text for _, text in row).rstrip() for row in self.rows())

    def _repr_html_(self) -> str:
        rows = ("".join(as_html(style, text) for style, text in row) for row in self.rows())
        return (
            '<pre class="anfora" style="line-height: 1.4; overflow-x: auto; white-space: pre">'
            + "\n".join(rows)
            + "</pre>"
        )


def printable(text: str) -> str:
    """A name or a string may hold what a terminal would obey, or what no encoding has."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_html(style: str, text: str) -> str:
    css = "font-weight: bold" if style == "title" else f"color: {COLOURS[style]}" if style else None
    return f'<span style="{css}">{html.escape(text)}</span>' if css else html.escape(text)
