"""`anfora run`: python, with the preload hook.

The process becomes a fresh Python that is given the program, so nothing about running it is imitated.
"""

import argparse
import os
import site
import subprocess
import sys

from . import CommandError
from .program import add_program_arguments, users_code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report", action="store_true", help="at exit, say what was compiled and where the time went"
    )
    add_program_arguments(parser)


def main(options: argparse.Namespace) -> int:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    if not any(os.path.exists(os.path.join(folder, "anfora.pth")) for folder in folders):
        raise CommandError(f"run needs anfora.pth in {folders[0]}; install anfora with pip or ./bootstrap")
    os.environ["ANFORA_PRELOAD"] = ",".join(users_code(options))
    if options.report:
        os.environ["ANFORA_REPORT"] = "1"
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    how = ["-m"] if options.is_module else ["--"]
    os.execv(sys.executable, [sys.executable, *flags, *how, *options.program])
