"""The benchmark's table: a row for each program, with each contender's figures and then the ratios."""

from statistics import geometric_mean
from typing import Any

# By contender: the fields of a Measurement, or "error".
Results = dict[str, dict[str, Any]]

LABEL, FIGURES, RATIO = 26, 25, 10  # the widths of columns

LEGEND = """\
best: the fastest later call. first: the first call, with compilation and an empty cache.
MB: the peak of memory beyond the arguments, with the result. *: without the programs that failed."""


def duration(seconds: float) -> str:
    for unit, scale in ("us", 1e6), ("ms", 1e3):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g}{unit}"
    return f"{seconds:.2f}s"


def figures(result: dict[str, Any]) -> str:
    if "error" in result:
        return "failed"
    best, first = duration(result["best_seconds"]), duration(result["first_seconds"])
    return f"{best:>8}{first:>8}{result['peak_bytes'] / 1e6:7.1f}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.{0 if ratio >= 100 else 1 if ratio >= 10 else 2}f}x"


class Table:
    """The ratios say how much faster the subject is than each of the other contenders."""

    def __init__(self, contenders: list[str]) -> None:
        self.contenders = contenders
        self.subject = next((name for name in contenders if name != "plain"), "plain")
        self.others = [name for name in contenders if name != self.subject]

    def speedups(self, results: Results) -> dict[str, float]:
        best = {name: result["best_seconds"] for name, result in results.items() if "error" not in result}
        if self.subject not in best:
            return {}
        return {name: best[name] / best[self.subject] for name in self.others if name in best}

    def line(self, label: str, cells: list[str], ratios: list[str]) -> str:
        left = "".join(cell.rjust(FIGURES) for cell in cells).ljust(FIGURES * len(self.contenders))
        return (label.ljust(LABEL) + left + "".join(cell.rjust(RATIO) for cell in ratios)).rstrip()

    def header(self) -> str:
        title = f"{self.subject} over".rjust(RATIO * len(self.others)) if self.others else ""
        units = [f"{'best':>8}{'first':>8}{'MB':>7}"] * len(self.contenders)
        others = [name.removeprefix("numba-") for name in self.others]
        return self.line("", self.contenders, [f" {title}"]) + "\n" + self.line("", units, others)

    def row(self, label: str, results: Results) -> str:
        speedups = self.speedups(results)
        cells = [figures(results[name]) for name in self.contenders]
        return self.line(label, cells, [times(speedups.get(name)) for name in self.others])

    def means(self, label: str, rows: list[Results]) -> str:
        cells = []
        for name in self.others:
            ratios = [speedups[name] for speedups in map(self.speedups, rows) if name in speedups]
            mark = "*" if len(ratios) < len(rows) else ""
            cells.append(mark + times(geometric_mean(ratios)) if ratios else times(None))
        return self.line(label, [], cells)
