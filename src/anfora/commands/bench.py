"""`anfora bench`: runs a program, and then times the first call of each function that is jitted or hot."""

import argparse
import importlib.util
import json
import math
import os
import sys
from typing import Any

from .._bench.arguments import Arguments
from .._bench.report import Benchmark, plot, show_progress
from .._bench.timing import SECONDS, measure
from . import CommandError
from .program import add_program_arguments, run_program

FORMATS = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON. The program's output goes to stderr")
    parser.add_argument("--plot", metavar="FILE", help=f"also draw a chart: {', '.join(FORMATS)}")
    parser.add_argument(
        "--seconds", type=float, default=SECONDS, help="to repeat each call for, in each mode (%(default)s)"
    )
    add_program_arguments(parser)


def main(options: argparse.Namespace) -> int:
    if not 0 < options.seconds < math.inf:
        raise CommandError("--seconds must be a positive number")
    chart = options.plot and check_chart(options.plot)
    process, folder = os.getpid(), os.getcwd()
    with open(os.dup(1), "w", errors="backslashreplace") as output:
        if options.json:
            os.dup2(2, 1)
        status, calls = run_program(options, keep)
        if os.getpid() != process:  # a child that the program has forked
            return status
        sys.stdout.flush()

        benchmarks: list[Benchmark] = []
        skipped: list[str] = []
        with show_progress(len(calls)) as advance:
            for call in calls:
                try:
                    if isinstance(call.arguments, TypeError):
                        raise call.arguments
                    benchmarks.append(measure(call.function, call.arguments, advance, options.seconds))
                except (Exception, SystemExit) as error:
                    skipped.append(f"{call.function.__wrapped__.__qualname__} was not timed: {error!r}")
        if options.json:
            print(json.dumps([each.as_dict() for each in benchmarks], indent=2), file=output)
        else:
            show(benchmarks, output)
    for reason in skipped if calls else ["no function was jitted and called, and none became hot"]:
        print(f"anfora: {reason}", file=sys.stderr)
    if chart and benchmarks:
        try:
            plot(benchmarks, os.path.join(folder, chart))
        except OSError as error:
            raise CommandError(f"can't write {chart!r}: {error.strerror}") from None
    return status or int(any(each.mismatch for each in benchmarks))


def check_chart(path: str) -> str:
    if not path.lower().endswith(FORMATS):
        raise CommandError(f"--plot takes a name that ends in {', '.join(FORMATS)}, not {path!r}")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise CommandError(f"can't write {path!r}: there is no such folder")
    if not importlib.util.find_spec("matplotlib"):
        raise CommandError("--plot needs matplotlib, which `pip install 'anfora[plot]'` installs")
    return path


def keep(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments | TypeError:
    try:
        return Arguments(args, kwargs)
    except TypeError as error:
        return TypeError(str(error))  # with no traceback, which would keep the arguments alive


def show(benchmarks: list[Benchmark], output: Any) -> None:
    from rich.console import Console

    console = Console(file=output, soft_wrap=True)
    for benchmark in benchmarks:
        console.print()
        console.print(benchmark)
