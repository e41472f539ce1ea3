"""`anfora run`: python, with the preload hook."""

import argparse

from .program import add_program_arguments, run_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)


def main(options: argparse.Namespace) -> int:
    return run_program(options, lambda args, kwargs: None)[0]
