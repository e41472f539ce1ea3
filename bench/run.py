"""Time programs in plain Python and NumPy, under anfora and under its peers, and check their results.

Compare figures only within one run. The peers are optional, and each is shown as failing where it is missing
or refuses a program. The exit status is 1 if anfora or a plain function fails.

The peers' packages are numba and scipy; pythran and scipy-openblas64; torch; and jax.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import groupby, product
from pathlib import Path
from typing import Any

from arrays import TARGETS
from contenders import CONTENDERS, takes_part
from measure import PROGRAMS
from program import LAYOUTS, SIZES, Program
from table import LEGEND, Results, Table

# Where these are set, they slow NumPy.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

MUST_PASS = ("plain", "anfora")


def child_environment(cache: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in UNSET}
    return kept | {"ANFORA_CACHE_DIR": cache}


def run_child(case: list[str], contenders: list[str], options: argparse.Namespace) -> Results:
    """Measure in a new process with an empty cache, so that nothing else warms, slows or crashes it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        script, output = Path(__file__).with_name("measure.py"), Path(folder, "result.json")
        limits = [str(options.seconds), str(options.patience)]
        child = subprocess.Popen(
            [sys.executable, str(script), *case, *limits, str(output), *contenders],
            env=child_environment(os.path.join(folder, "cache")) | {"TMPDIR": options.scratch},
            stdout=sys.stderr if options.verbose else subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            status = child.wait(options.timeout)
            reason = f"killed by signal {-status}" if status < 0 else f"exited with status {status}"
            if status == -signal.SIGALRM:
                reason = f"no first call within {options.patience:g} s"
        except subprocess.TimeoutExpired:
            status, reason = 1, f"no result within {options.timeout:g} s"
        finally:
            # A peer's C++ compiler would outlive it, and slow the next measurement.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        results: Results = json.loads(output.read_text()) if output.exists() else {}
    if status != 0 and "error" not in results.get(contenders[-1], {}):
        results.pop(contenders[-1], None)  # a crash on the way out is a failure too
    return {name: results.get(name, {"error": reason}) for name in contenders}


def run_program(program: Program, size: str, layout: str, options: argparse.Namespace) -> Results:
    contenders = [name for name in options.contenders if takes_part(name, program)]
    results: Results = {}
    for together in [contenders] if options.quick and contenders else [[name] for name in contenders]:
        results |= run_child([program.name, size, layout], together, options)
    return results


def select(words: list[str]) -> list[Program]:
    """A word is a kind or a family if it can be, and otherwise a part of a name."""
    groups = {group for program in PROGRAMS.values() for group in (program.kind, program.family)}

    def matches(word: str, program: Program) -> bool:
        return word in (program.kind, program.family) if word in groups else word in program.name

    return [p for p in PROGRAMS.values() if not words or any(matches(word, p) for word in words)]


def parse_options(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Programs: {', '.join(PROGRAMS)}.")

    def add_list(flag: str, choices: Sequence[str], default: str | None, usual: str = "") -> None:
        def parse(text: str) -> list[str]:
            names = choices if text == "all" else text.split(",")
            if unknown := [name for name in names if name not in choices]:
                raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(choices)}")
            return [name for name in choices if name in names]

        text = f"all, or some of {','.join(choices)} (default: {default or usual})"
        parser.add_argument(flag[1:3], flag, type=parse, default=default, metavar="LIST", help=text)

    parser.add_argument(
        "programs",
        nargs="*",
        help="parts of names, or loops, arrays, objects or libraries, or kinds of array program: "
        f"{', '.join(TARGETS)} (default: all)",
    )
    add_list("--sizes", SIZES, "medium")
    add_list("--layout", LAYOUTS, "c")
    add_list("--contenders", list(CONTENDERS), None, "all")
    parser.add_argument(
        "-q",
        "--quick",
        action="store_true",
        help="for tuning: one process for each program, and by default plain and anfora for 0.1 seconds each",
    )
    parser.add_argument("--seconds", type=float, help="time to repeat a call for (default: 0.3)")
    parser.add_argument("--patience", type=float, default=60, help="seconds for a first call (default: 60)")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one process (default: 120)")
    parser.add_argument("--json", action="store_true", help="print JSON, and the table on standard error")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the processes' own output")
    options = parser.parse_intermixed_args(argv)
    if options.contenders is None:
        options.contenders = list(MUST_PASS if options.quick else CONTENDERS)
    if options.seconds is None:
        options.seconds = 0.1 if options.quick else 0.3
    for word in options.programs:
        if not select([word]):
            parser.error(f"no program matches {word!r}")
    return options


def main(argv: list[str]) -> int:
    options = parse_options(argv)
    # The children share it, so that torch.compile probes the processor and compiles its headers only once.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as options.scratch:
        return run_all(options)


def run_all(options: argparse.Namespace) -> int:
    table = Table(options.contenders)
    records: list[dict[str, Any]] = []

    def show(text: str) -> None:
        print(text, file=sys.stderr if options.json else sys.stdout, flush=True)

    show(table.header())
    for size, layout in product(options.sizes, options.layout):
        setting = size if options.layout == ["c"] else f"{size}, {layout}"
        array_rows: dict[str, Results] = {}
        for kind, programs in groupby(select(options.programs), lambda program: program.kind):
            show(f"{kind}, {setting}")
            rows: list[Results] = []
            for program in programs:
                results = run_program(program, size, layout, options)
                show(table.row(f"  {program.name}", results))
                rows.append(results)
                if kind in TARGETS:
                    array_rows[program.name] = results
                key = {"program": program.name, "kind": kind, "size": size, "layout": layout}
                records += [key | {"contender": who} | result for who, result in results.items()]
            if table.others:
                show(table.means("  geometric mean", rows, TARGETS.get(kind) if size == "medium" else None))
            if kind not in TARGETS and (first_calls := table.first_calls(rows, "numba")):
                show(f"  {first_calls}")
        if array_rows and table.others:
            show(f"all {len(array_rows)} array programs, {setting}")
            rows = list(array_rows.values())
            show(table.means("  geometric mean", rows))
            if first_calls := table.first_calls(rows, "numba"):
                show(f"  {first_calls}")
            for line in table.shortfalls(array_rows) if "plain" in table.others else []:
                show(f"  {line}")

    show(f"\n{LEGEND}")
    failures = [record for record in records if "error" in record]
    for record in failures:
        where = "{size}" if options.layout == ["c"] else "{size}, {layout}"
        show(f"{{contender}} failed on {{program}}, {where}: {{error}}".format_map(record))
    if options.json:
        print(json.dumps(records, indent=2))
    return int(any(record["contender"] in MUST_PASS for record in failures))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
