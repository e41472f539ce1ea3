"""Turn the output of `run.py --json` into the table and the chart of the array programs for the docs.

The table goes to standard output as Markdown. It covers the medium size in C order.
"""

import argparse
import json
from dataclasses import dataclass
from html import escape
from itertools import groupby
from math import ceil, floor, log10
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from arrays import TARGETS
from table import duration, times

LEFT, DECADE, LINE, TOP = 190, 230, 13, 50  # pixels
OURS, THEIRS = "#0b62c4", "#d9730d"


@dataclass(frozen=True)
class Row:
    kind: str
    program: str
    seconds: float  # NumPy's
    ours: float  # this and the next are speed-ups over NumPy
    theirs: float
    peer: str


def read_rows(records: list[dict[str, Any]]) -> list[Row]:
    rows = []
    usable = (r for r in records if r["kind"] in TARGETS and (r["size"], r["layout"]) == ("medium", "c"))
    for (kind, program), results in groupby(usable, lambda r: (r["kind"], r["program"])):
        took = {r["contender"]: r["best_seconds"] for r in results if "error" not in r}
        took.pop("aot", None)
        if not {"plain", "anfora"} <= took.keys():
            raise SystemExit(f"{program} needs results for both plain and anfora")
        plain, ours = took["plain"], took.pop("anfora")
        peer = min(took, key=took.__getitem__)
        name = "NumPy" if peer == "plain" else peer
        rows.append(Row(kind, program, plain, plain / ours, plain / took[peer], name))
    return rows


def markdown(rows: list[Row]) -> str:
    def mean(label: str, group: list[Row], note: str = "") -> list[str]:
        over_numpy = geometric_mean(row.ours for row in group)
        over_peer = geometric_mean(row.ours / row.theirs for row in group)
        return [f"**{label}**", "", f"**{times(over_numpy)}**{note}", f"**{times(over_peer)}**", ""]

    lines = [["Program", "NumPy takes", "Over NumPy", "Over the fastest peer", "Which is"], ["---"] * 5]
    for kind in dict.fromkeys(row.kind for row in rows):
        group = [row for row in rows if row.kind == kind]
        lines.append(mean(kind, group, f", target {TARGETS[kind]:g}x"))
        lines += [
            [r.program, duration(r.seconds), times(r.ours), times(r.ours / r.theirs), r.peer] for r in group
        ]
    lines.append(mean(f"all {len(rows)}", rows))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def chart(rows: list[Row]) -> str:
    """A line for each program from its fastest peer to anfora, on a logarithmic scale."""
    logs = [log10(ratio) for row in rows for ratio in (row.ours, row.theirs)]
    low, high = floor(2 * min(*logs, 0)) / 2, ceil(2 * max(logs)) / 2
    width, height = LEFT + round(DECADE * (high - low)) + 30, TOP + LINE * (len(rows) + 1)

    def x(ratio: float) -> int:
        return LEFT + round(DECADE * (log10(ratio) - low))

    def text(left: int, top: int, words: str, anchor: str, colour: str = "#222") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-size="11" '
        'font-family="sans-serif">\n<rect width="100%" height="100%" fill="white"/>',
        text(LEFT - 10, 16, "Speed over NumPy", "end"),
        text(LEFT + 10, 16, "● anfora", "start", OURS),
        text(LEFT + 90, 16, "● the fastest peer", "start", THEIRS),
    ]
    for tick in (digit * 10**power for power in range(ceil(high) + 1) for digit in (1, 2, 5)):
        if log10(tick) <= high:
            parts.append(f'<path d="M{x(tick)} {TOP - 8}V{height}" stroke="#ddd"/>')
            parts.append(text(x(tick), TOP - 12, f"{tick}x", "middle"))
    for i, row in enumerate(rows):
        y = TOP + LINE * i
        parts.append(text(LEFT - 10, y + 4, row.program, "end"))
        parts.append(f'<path d="M{x(row.theirs)} {y}H{x(row.ours)}" stroke="#999"/>')
        for ratio, colour in (row.theirs, THEIRS), (row.ours, OURS):
            parts.append(f'<circle cx="{x(ratio)}" cy="{y}" r="3.5" fill="{colour}"/>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a JSON file")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    rows = read_rows(json.loads(options.results.read_bytes()))
    if not rows:
        parser.error("the results hold no array program at the medium size in C order")
    options.chart.write_text(chart(rows), encoding="utf-8")
    print(markdown(rows))


if __name__ == "__main__":
    main()
