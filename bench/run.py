"""Time programs in plain Python and NumPy, under anfora and under Numba, and check their results.

Compare figures only within one run. Numba is optional, and is shown as failing where it is missing or refuses
a program. The exit status is 1 if anfora or a plain function fails.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path
from typing import Any

from contenders import CONTENDERS
from measure import PROGRAMS
from program import SIZES, Program
from table import LEGEND, Results, Table

# Where these are set, they slow NumPy.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

MUST_PASS = ("plain", "anfora")


def child_environment(cache: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in UNSET}
    return kept | {"ANFORA_CACHE_DIR": cache}


def run_child(name: str, size: str, contender: str, options: argparse.Namespace) -> dict[str, Any]:
    """Measure in a new process with an empty cache, so that no contender warms, slows or crashes another."""
    with tempfile.TemporaryDirectory() as folder:
        script, output = Path(__file__).with_name("measure.py"), Path(folder, "result.json")
        try:
            status = subprocess.run(
                [sys.executable, str(script), name, size, contender, str(options.seconds), str(output)],
                env=child_environment(os.path.join(folder, "cache")),
                stdout=sys.stderr if options.verbose else subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                timeout=options.timeout,
            ).returncode
        except subprocess.TimeoutExpired:
            return {"error": f"no result within {options.timeout:g} s"}
        result = json.loads(output.read_text()) if output.exists() else {}
    if "error" in result or (result and status == 0):
        return result
    return {"error": f"killed by signal {-status}" if status < 0 else f"exited with status {status}"}


def select(words: list[str]) -> list[Program]:
    return [p for p in PROGRAMS.values() if not words or any(w == p.kind or w in p.name for w in words)]


def parse_options(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Programs: {', '.join(PROGRAMS)}.")

    def add_list(flag: str, choices: list[str], default: str) -> None:
        def parse(text: str) -> list[str]:
            names = choices if text == "all" else text.split(",")
            if unknown := [name for name in names if name not in choices]:
                raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(choices)}")
            return [name for name in choices if name in names]

        text = f"all, or some of {','.join(choices)} (default: {default})"
        parser.add_argument(flag[1:3], flag, type=parse, default=default, metavar="LIST", help=text)

    parser.add_argument(
        "programs",
        nargs="*",
        help="parts of names, or of the kinds loops, arrays, objects and libraries (default: all)",
    )
    add_list("--sizes", list(SIZES), "medium")
    add_list("--contenders", list(CONTENDERS), "all")
    parser.add_argument("--seconds", type=float, default=0.3, help="time to repeat a call for (default: 0.3)")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one process (default: 120)")
    parser.add_argument("--json", action="store_true", help="print JSON, and the table on standard error")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the processes' own output")
    options = parser.parse_intermixed_args(argv)
    for word in options.programs:
        if not select([word]):
            parser.error(f"no program matches {word!r}")
    return options


def main(argv: list[str]) -> int:
    options = parse_options(argv)
    table = Table(options.contenders)
    records: list[dict[str, Any]] = []

    def show(text: str) -> None:
        print(text, file=sys.stderr if options.json else sys.stdout, flush=True)

    show(table.header())
    for size in options.sizes:
        for kind, programs in groupby(select(options.programs), lambda program: program.kind):
            show(f"{kind}, {size}")
            rows: list[Results] = []
            for name in (program.name for program in programs):
                results = {who: run_child(name, size, who, options) for who in options.contenders}
                show(table.row(f"  {name}", results))
                rows.append(results)
                key = {"program": name, "kind": kind, "size": size}
                records += [key | {"contender": who} | result for who, result in results.items()]
            if table.others:
                show(table.means("  geometric mean", rows))

    show(f"\n{LEGEND}")
    failures = [record for record in records if "error" in record]
    for record in failures:
        show("{contender} failed on {program}, {size}: {error}".format_map(record))
    if options.json:
        print(json.dumps(records, indent=2))
    return int(any(record["contender"] in MUST_PASS for record in failures))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
