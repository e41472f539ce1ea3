"""The benchmark's table: a row for each program, with each contender's figures and then the ratios."""

from statistics import geometric_mean, median
from typing import Any

# By contender: the fields of a Measurement, or "error". One that took no part is absent.
Results = dict[str, dict[str, Any]]

LABEL, FIGURES, RATIO = 28, 25, 10  # the widths of columns

LEGEND = """\
best: the fastest later call. first: the first call, with compilation and an empty cache.
MB: the peak of memory beyond the arguments, with the result.
*: without the programs that failed or were not run.
aot: a library from `anfora build`. fastest: over the fastest other contender, which is named beside it.
exits, fallbacks: how often anfora's last call left native code for the interpreter, or for CPython."""

FASTEST = "fastest"
SLOWER = 0.95
RESOLUTION = 2 * 32 * 4096  # bytes: Linux counts resident pages in batches of 32 for each processor


def duration(seconds: float) -> str:
    for unit, scale in ("us", 1e6), ("ms", 1e3):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g}{unit}"
    return f"{seconds:.2f}s"


def figures(result: dict[str, Any] | None) -> str:
    if result is None:
        return "-"
    if "error" in result:
        return "failed"
    best, first = duration(result["best_seconds"]), duration(result["first_seconds"])
    return f"{best:>8}{first:>8}{result['peak_bytes'] / 1e6:7.1f}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.{0 if ratio >= 100 else 1 if ratio >= 10 else 2}f}x"


def departures(result: dict[str, Any]) -> list[str]:
    counts = result.get("last_call") or {}
    return [f"{name}={counts[name]}" for name in ("exits", "fallbacks") if counts.get(name)]


class Table:
    """The ratios say how much faster the subject is than each other contender, and than the fastest."""

    def __init__(self, contenders: list[str]) -> None:
        self.contenders = contenders
        self.subject = next((name for name in contenders if name != "plain"), "plain")
        self.others = [name for name in contenders if name != self.subject]
        self.columns = [*self.others, FASTEST] if len(self.others) > 1 else self.others

    def speedups(self, results: Results, field: str = "best_seconds") -> dict[str, float]:
        took = {name: result[field] for name, result in results.items() if "error" not in result}
        if self.subject not in took:
            return {}
        ratios = {name: took[name] / took[self.subject] for name in self.others if name in took}
        rivals = [ratio for name, ratio in ratios.items() if name != "aot"]
        return ratios | ({FASTEST: min(rivals)} if rivals else {})

    def line(self, label: str, cells: list[str], ratios: list[str], note: str = "") -> str:
        left = "".join(cell.rjust(FIGURES) for cell in cells).ljust(FIGURES * len(self.contenders))
        return (
            label.ljust(LABEL) + left + "".join(cell.rjust(RATIO) for cell in ratios) + f"  {note}"
        ).rstrip()

    def header(self) -> str:
        title = f" {self.subject} over".rjust(RATIO * len(self.columns)) if self.columns else ""
        units = [f"{'best':>8}{'first':>8}{'MB':>7}"] * len(self.contenders)
        columns = [name.removeprefix("numba-") for name in self.columns]
        return self.line("", self.contenders, [title]) + "\n" + self.line("", units, columns)

    def row(self, label: str, results: Results) -> str:
        speedups = self.speedups(results)
        cells = [figures(results.get(name)) for name in self.contenders]
        notes = departures(results.get(self.subject, {}))
        if FASTEST in speedups and FASTEST in self.columns:
            notes.insert(0, next(name for name in self.others if speedups.get(name) == speedups[FASTEST]))
        return self.line(label, cells, [times(speedups.get(name)) for name in self.columns], " ".join(notes))

    def means(self, label: str, rows: list[Results], target: float | None = None) -> str:
        cells = []
        for name in self.columns:
            ratios = [speedups[name] for speedups in map(self.speedups, rows) if name in speedups]
            mark = "*" if len(ratios) < len(rows) else ""
            cells.append(mark + times(geometric_mean(ratios)) if ratios else times(None))
        return self.line(label, [], cells, f"target {target:g}x over plain" if target else "")

    def shortfalls(self, rows: dict[str, Results]) -> list[str]:
        """Name the programs on which the subject takes more time or memory than the plain function."""
        slower, larger = [], []
        for name, results in rows.items():
            if (ratio := self.speedups(results).get("plain")) is None:
                continue
            if ratio < SLOWER:
                slower.append(f"{name} {times(ratio)}")
            if (excess := results[self.subject]["peak_bytes"] - results["plain"]["peak_bytes"]) > RESOLUTION:
                larger.append(f"{name} +{excess / 1e6:.1f} MB")
        return [
            f"below {SLOWER}x plain: {', '.join(slower) or 'none'}",
            f"peak above plain's by more than {RESOLUTION / 1e6:.2f} MB: {', '.join(larger) or 'none'}",
        ]

    def first_calls(self, rows: list[Results], peer: str) -> str:
        """Compare first calls with a peer's, on the programs that both run. Empty if there are none."""
        ratios = [r[peer] for results in rows if peer in (r := self.speedups(results, "first_seconds"))]
        if not ratios:
            return ""
        return f"first calls, median of {len(ratios)}: {times(median(ratios))} as fast as {peer}'s"
