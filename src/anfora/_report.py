"""The report of the preload hook: what was compiled, what was not and why, and where the time went."""

import os
from dataclasses import dataclass
from types import CodeType
from typing import Any

from rich.console import Console
from rich.table import Column, Table

COLD_ROWS = 5


@dataclass
class Row:
    """A function or one of its loops. Times are in seconds."""

    code: CodeType
    loop_line: int = 0
    is_hot: bool = True
    python: float = 0.0
    native: float = 0.0
    compiling: float = 0.0
    calls: int = 0
    versions: int = 0
    is_handed_back: bool = False
    why: str = ""

    def add(self, counts: dict[str, Any]) -> None:
        self.is_hot = True
        for name in "native", "compiling", "calls", "versions":
            setattr(self, name, getattr(self, name) + counts[name])
        self.is_handed_back |= counts["is_handed_back"]
        if counts["why"]:
            self.why = f"{counts['why']} ({place(counts['why_file'], counts['why_line'])})"

    @property
    def title(self) -> str:
        name = self.code.co_qualname
        return f"loop in {name}" if self.loop_line else name

    @property
    def is_compiled(self) -> bool:
        return self.versions > 0 and not self.is_handed_back


def place(file: str | None, line: int) -> str:
    try:
        here = os.path.join(os.getcwd(), "")
    except OSError:  # The program has ended in a folder that it removed.
        here = ""
    return f"{(file or '').removeprefix(here)}:{line}"


def gather(
    spots: list[tuple[CodeType, float, bool, object]], jitted: list[dict[str, Any]]
) -> list[list[Row]]:
    """Return each function's row with those of its loops, the costliest first."""
    functions = {
        (id(code), 0): Row(code, is_hot=is_hot, python=seconds) for code, seconds, is_hot, _ in spots
    }
    for counts in jitted:
        code, line = counts["code"], counts["loop_line"]
        functions.setdefault((id(code), 0), Row(code))
        functions.setdefault((id(code), line), Row(code, line)).add(counts)
    groups: dict[int, list[Row]] = {}
    for key in sorted(functions):
        groups.setdefault(key[0], []).append(functions[key])
    return sorted(groups.values(), key=lambda rows: -sum(row.python + row.native for row in rows))


def outcome(row: Row, has_loops: bool) -> tuple[str, str]:
    if row.is_compiled:
        return "compiled", row.why and f"leaves native code at {row.why}"
    if row.why:
        return "Python", row.why
    if not row.is_hot:
        return "Python", "not hot"
    if row.loop_line:
        return "Python", "it ended before it could be compiled"
    return "Python", "see its loops" if has_loops else "no call or long loop came after it was hot"


def seconds(value: float) -> str:
    return f"{value:.3f}" if value else ""


def print_report(
    spots: list[tuple[CodeType, float, bool, object]],
    jitted: list[dict[str, Any]],
    beyond: float,
    loading: float,
) -> None:
    groups = gather(spots, jitted)
    hot = [rows for rows in groups if rows[0].is_hot]
    cold = [rows for rows in groups if not rows[0].is_hot and rows[0].python][:COLD_ROWS]
    numbers = (Column(name, justify="right") for name in ("calls", "Python s", "native s", "compile s"))
    table = Table(
        "code", Column("where", overflow="fold"), "runs as", *numbers, "why", box=None, pad_edge=False
    )
    for rows in hot + cold:
        for row in rows:
            state, why = outcome(row, len(rows) > 1)
            where = place(row.code.co_filename, row.loop_line or row.code.co_firstlineno)
            times = map(seconds, (row.python, row.native, row.compiling))
            table.add_row(row.title, where, state, str(row.calls or ""), *times, why)

    every = [row for rows in groups for row in rows]
    parts = {
        "your code in Python": sum(row.python for row in every),
        "native code": sum(row.native for row in every),
        "compiling": sum(row.compiling for row in every),
        "loading the compiler": loading,
        "other code": beyond,
    }
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(f"anfora: {sum(row.is_compiled for row in every)} compiled", style="bold")
    if hot or cold:
        console.print(table)
    console.print("Seconds of CPU: " + ", ".join(f"{name} {value:.3f}" for name, value in parts.items()))
