"""The command line.

A command is a module of this package with `add_arguments(parser)` and `main(options)`, which returns the exit
status. Only the one that is asked for is imported.
"""

import argparse
import importlib
import sys

COMMANDS = {
    "run": "run a program as python does, and compile its hot code",
    "bench": "time a program's functions in CPython, as graphs and as native code",
    "explain": "show what becomes of each line of a program's functions",
    "build": "compile ahead of time, to a C library or an extension module",
    "cache": "show or clear the cache of compiled code",
}


class CommandError(Exception):
    """Ends a command with its message, no traceback, and status 2."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="anfora", description="A JIT compiler for Python and NumPy.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        if sys.argv[1:2] == [name]:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
    options = parser.parse_args()
    try:
        return int(module.main(options))
    except CommandError as error:
        print(f"anfora: {error}", file=sys.stderr)
        return 2
