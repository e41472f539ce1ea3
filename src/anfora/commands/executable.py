"""`anfora build --exe`: compiles a whole script to a program."""

import argparse
import contextlib
import importlib.machinery
import os
from pathlib import Path

from .._build import script
from .._build.exports import Export, Mark
from .._build.link import Linker
from . import CommandError
from .build import compile_sources, report, staged
from .program import become_main, compile_script, exit_status

MAIN = "int main(int count, char **arguments) { return af_run_program(&af_export_0, arguments); }\n"


def prepare(file: str) -> script.Program:
    path = os.path.abspath(file)
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    code = compile_script(file, loader)
    names = become_main([file], os.path.dirname(os.path.realpath(path)))
    names["__file__"] = path
    outcome: list[script.Program | script.Refusal] = []

    def define() -> None:
        try:
            outcome.append(script.prepare(loader.get_data(path), path, names))
        except script.Refusal as refusal:
            outcome.append(refusal)

    with contextlib.chdir("."):  # and back, if a definition moves away
        exit_status(define)
    if not outcome:
        raise CommandError(f"nothing was built, as a definition or an import in {file!r} has failed")
    if isinstance(outcome[0], script.Refusal):
        line, why = outcome[0].args
        raise CommandError(report([((code, line), why)], is_program=True))
    return outcome[0]


def main(options: argparse.Namespace) -> int:
    output = options.output or Path()
    output = output / Path(options.file).stem if output.is_dir() else output
    if output.exists() and os.path.exists(options.file) and output.samefile(options.file):
        raise CommandError(f"the output would take the place of {options.file!r}; choose another with -o")
    main, *settings = prepare(options.file)
    source = Export.of(Mark(main, "main", "None()", None)).source("main")
    product = compile_sources([(*source, tuple(settings))], options)
    with staged(output) as (scratch, files):
        linker = Linker(product, scratch, options.blas)
        linker.source += MAIN
        files[output] = linker.link()
    return 0
