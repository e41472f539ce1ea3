"""`anfora cache`: what the disk cache holds, and clearing it."""

import argparse
import os

from .._core import survey_cache
from . import CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show", help="default: show")


def size(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count / 2**10:.0f} KiB"


def main(options: argparse.Namespace) -> int:
    path, problem, entries, used, limit = survey_cache(False)
    folder = os.path.abspath(path).decode(errors="replace") if path else "none"
    if options.action == "clear":
        _, _, left, kept, _ = survey_cache(True)
        if problem or left:
            raise CommandError(f"can't clear the cache in {folder}: {problem or f'{left} entries remain'}")
        print(
            f"Removed {entries} {'entry' if entries == 1 else 'entries'} ({size(used - kept)}) from {folder}"
        )
        return 0
    print(f"Folder   {folder}")
    if problem:
        print(f"Not in use: {problem}")
    else:
        print(f"Entries  {entries}\nSize     {size(used)} of at most {size(limit)}")
    return 0
