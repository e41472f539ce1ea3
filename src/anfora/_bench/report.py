"""The results of a benchmark, as data, as a table and as a chart."""

import contextlib
import dataclasses
import html
import io
import linecache
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .._listing import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

Advance = Callable[[str, float], None]  # with what is being timed, by a share of one mode


@dataclasses.dataclass(frozen=True)
class Timing:
    first_seconds: float
    seconds: float  # the median of the later calls
    spread_seconds: float  # half of the range between their quartiles
    best_seconds: float
    calls: int
    peak_bytes: int  # beyond the arguments, and with the result
    from_cache: bool  # the first call did not have to compile
    ran_in_cpython: bool  # the function was handed back


@dataclasses.dataclass(frozen=True)
class Mismatch:
    mode: str  # if it is "eager", the function differs from itself
    line: int | None  # the first after which there is a difference
    difference: str


@dataclasses.dataclass(repr=False)
class Benchmark:
    name: str
    file: str | None
    line: int | None
    timings: dict[str, Timing]  # by mode: "eager", "graph" and "native"
    mismatch: Mismatch | None = None

    @property
    def speedup(self) -> float:
        """How many times faster native code is than eager code."""
        return self.speedup_of("native")

    def speedup_of(self, mode: str) -> float:
        return self.timings["eager"].seconds / self.timings[mode].seconds

    def as_dict(self) -> dict[str, Any]:
        data = dataclasses.asdict(self)
        for mode, timing in data["timings"].items():
            timing["speedup"] = self.speedup_of(mode)
        return data

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Write a chart, in the format that the file's name asks for. It needs matplotlib."""
        plot([self], path)

    def notes(self) -> Iterator[str]:
        native, fault = self.timings["native"], self.mismatch
        if native.from_cache:
            yield "The first native call found its code in the disk cache."
        if native.ran_in_cpython:
            yield "It was handed back to CPython. anfora.explain says why."
        if not fault:
            yield "The results agree."
            return
        who = (
            "a second eager call differs from the first"
            if fault.mode == "eager"
            else f"{fault.mode} differs from eager"
        )
        where = f", first at {self.file}:{fault.line}" if fault.line else ""
        yield f"MISMATCH: {who}{where}: {fault.difference}"
        if fault.line and self.file:
            yield f"    {linecache.getline(self.file, fault.line).strip()}"

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.table import Column, Table
        from rich.text import Text

        headings = "first call", "later calls", "spread", "speed-up", "peak memory"
        table = Table("mode", *(Column(each, justify="right") for each in headings), box=None)
        for mode, t in self.timings.items():
            speedup = self.speedup_of(mode)
            table.add_row(
                mode,
                duration(t.first_seconds),
                duration(t.seconds),
                f"+-{t.spread_seconds / t.seconds:.0%}" if t.calls > 1 else "one call",
                f"{speedup:.{2 if speedup < 10 else 1 if speedup < 100 else 0}f}x",
                f"{t.peak_bytes / 1e6:.1f} MB",
            )
        title = f"{self.name} ({self.file}:{self.line})" if self.file else self.name
        notes = (Text(printable(note), "red" if self.mismatch else "") for note in self.notes())
        return Group(Text(printable(title), "bold"), table, *notes)

    def __repr__(self) -> str:
        from rich.console import Console

        text = io.StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(self, soft_wrap=True)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def duration(seconds: float) -> str:
    scale, unit = next(
        u for u in ((1, "s"), (1e3, "ms"), (1e6, "us"), (1e9, "ns")) if seconds * u[0] >= 1 or u[1] == "ns"
    )
    number = seconds * scale
    return f"{number:.{2 if number < 10 else 1 if number < 100 else 0}f} {unit}"


def plot(benchmarks: Sequence[Benchmark], path: str | os.PathLike[str]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 1.2 + 0.9 * len(benchmarks)), layout="constrained")
    axes = figure.subplots()
    for row, mode in enumerate(("eager", "graph", "native")):
        timings = [each.timings[mode] for each in benchmarks]
        places = [4 * i + row for i in range(len(benchmarks))]
        speedups = [each.speedup_of(mode) for each in benchmarks]
        bars = axes.barh(places, speedups, label=mode)
        labels = [f"{speedup:.3g}x, {duration(t.seconds)}" for t, speedup in zip(timings, speedups)]
        axes.bar_label(bars, labels, padding=4)
    names = [printable(each.name) for each in benchmarks]
    axes.set_yticks([4 * i + 1 for i in range(len(benchmarks))], names, parse_math=False)
    axes.invert_yaxis()
    axes.margins(x=0.25)
    axes.set_xlabel("speed-up over eager code")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path)


@contextlib.contextmanager
def show_progress(functions: int) -> Iterator[Advance]:
    """In a terminal, a bar appears after a while. It is drawn between runs, as a thread would slow them."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda what, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(
        *columns,
        console=Console(file=sys.stderr),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task, due = bar.add_task("", total=3 * functions), time.perf_counter() + 1

    def advance(what: str, share: float) -> None:
        nonlocal due
        bar.update(task, description=printable(what), advance=share)
        if time.perf_counter() > due:
            bar.start()
            bar.refresh()
            due = time.perf_counter() + 0.1

    try:
        yield advance
    finally:
        bar.stop()
