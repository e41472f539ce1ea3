"""`anfora build`: compiles the exports of a file ahead of time."""

import argparse
import contextlib
import importlib.machinery
import linecache
import os
import platform
import re
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from .. import _core
from .._build import interface, manifest
from .._build.exports import Export, marks_of
from .._build.link import Linker, ToolError
from .._calls import at
from .._cures import cure_ahead_of_time
from . import CommandError
from .program import compile_script, exit_status

if TYPE_CHECKING:
    from .._core import Product, Refusal, Source

LEVELS = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
EMITTED = {"obj": ".o", "llvm": ".ll", "asm": ".s"}  # in the order of AfOutput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", help="a Python file, in which functions are marked with @anfora.export, or a script"
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="a .so or .a file, or a folder (default: libFILE.so)"
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--python", action="store_true", help="make an extension module")
    kind.add_argument("--exe", action="store_true", help="make a program of a whole script")
    kind.add_argument("--emit", choices=EMITTED, help="write an object file, LLVM IR or assembly")
    parser.add_argument(
        "--cpu",
        choices=["native", *LEVELS],
        help="build one version (default: all levels, picked at load time)",
    )
    parser.add_argument(
        "--prefix", help="for the names of the C functions (default: the library's name and _)"
    )
    parser.add_argument(
        "--blas",
        metavar="FLAGS",
        help="how to link BLAS, as in --blas=-lopenblas (default: -llapack -lblas)",
    )


# --- Compiling ---


def import_file(file: str, name: str) -> ModuleType | None:
    """Run it as an import would. Returns None, having shown why, if it fails."""
    code = compile_script(file, importlib.machinery.SourceFileLoader(name, file))
    module = ModuleType(name)
    module.__file__ = os.path.abspath(file)
    sys.modules.setdefault(name, module)
    sys.path.insert(0, os.path.dirname(os.path.realpath(file)))
    sys.argv[:] = [file]
    finished = []

    def run() -> None:
        exec(code, vars(module))
        finished.append(module)

    exit_status(run)
    return module if finished else None


def find_exports(module: ModuleType, prefix: str) -> dict[str, Export]:
    """By the names of their C functions."""
    exports: dict[str, Export] = {}
    problems = []
    for mark in dict.fromkeys(mark for value in list(vars(module).values()) for mark in marks_of(value)):
        try:
            if (symbol := prefix + mark.name) in exports:
                raise ValueError(f"there are two exports named {mark.name!r}; give one another with name=")
            if symbol in interface.RESERVED or symbol.startswith(("af_", "anfora_")):
                raise ValueError(f"the name {symbol} is taken in C; choose another --prefix")
            exports[symbol] = Export.of(mark)
        except ValueError as error:
            problems.append(f"{mark.place}: {error}")
    if problems:
        raise CommandError("\nanfora: ".join(problems))
    return exports


def report(refusals: "list[Refusal]", is_program: bool) -> str:
    places = {(code.co_filename, line): ((code, line), why) for (code, line), why in reversed(refusals)}
    text = (
        f"nothing was built, as {len(places)} {'place needs' if len(places) == 1 else 'places need'} Python"
    )
    for (file, line), (place, why) in sorted(places.items(), key=lambda item: item[0]):
        text += f"\n{at(place)}: {why}"
        linecache.checkcache(file)
        if source := linecache.getline(file, line).strip():
            text += f"\n    {source}"
        text += f"\n  cure: {cure_ahead_of_time(why, is_program)}"
    return text


def compile_sources(sources: "list[Source]", options: argparse.Namespace) -> "Product":
    is_native = options.cpu == "native" or platform.machine() != "x86_64"
    cpus: list[str | None] = [None] if is_native else [options.cpu] if options.cpu else [*LEVELS]
    try:
        refusals, product = _core.build(
            (sources, cpus, options.python, list(EMITTED).index(options.emit or "obj"))
        )
    except RuntimeError as error:
        raise CommandError(error) from None
    if not product:
        raise CommandError(report(refusals, options.exe))
    return product


# --- Writing ---


@contextlib.contextmanager
def staged(output: Path) -> Iterator[tuple[Path, dict[Path, Path]]]:
    """Yield a scratch folder, and a dict in which to give each destination a file from it.

    They are moved only when all is done, so a failure changes nothing, and a process that has the old library
    loaded goes on undisturbed.
    """
    files: dict[Path, Path] = {}
    try:
        with tempfile.TemporaryDirectory(prefix=".anfora-", dir=output.parent) as scratch:
            yield Path(scratch).absolute(), files
            for destination in files:
                if destination.exists() and not destination.is_file():
                    raise CommandError(f"can't write {str(destination)!r}: it is not a plain file")
            for destination, file in files.items():
                file.replace(destination)
    except OSError as error:
        raise CommandError(f"can't write {str(output)!r}: {error.strerror}") from None
    except ToolError as error:
        raise CommandError(error) from None
    print(f"Wrote {', '.join(map(os.fsdecode, files))}".encode(errors="replace").decode())


def output_of(options: argparse.Namespace) -> Path:
    stem, output = Path(options.file).stem, options.output or Path()
    suffix = sysconfig.get_config_var("EXT_SUFFIX") if options.python else EMITTED.get(options.emit)
    if output.is_dir():
        return output / (stem + suffix if suffix else f"lib{stem}.so")
    endings = (".so",) if options.python else (suffix,) if suffix else (".so", ".a")
    if not re.sub(r"(?<=\.so)[.\d]+$", "", output.name).endswith(endings):
        raise CommandError(f"the output must be a folder, or end in {' or '.join(endings)}: {str(output)!r}")
    return output


def name_of(output: Path, is_module: bool) -> str:
    name = output.name.partition(".")[0]
    if is_module and not (name.isidentifier() and name.isascii()):
        raise CommandError(f"{name!r} cannot be the name of an extension module; choose one with -o")
    return (
        name if is_module else re.sub(r"\W|^(?=\d)|^$", "_", name.removeprefix("lib") or name, flags=re.ASCII)
    )


def write_module(linker: Linker, name: str, description: bytes, output: Path) -> dict[Path, Path]:
    loops = [(symbol, ufunc, loop) for symbol, ufunc, loop in linker.product["symbols"] if ufunc]
    linker.embed("af_manifest", description + b"\0")
    try:
        linker.source += interface.module(name, len(linker.product["exports"]), loops)
    except ValueError as error:
        raise CommandError(error) from None
    linker.archives.insert(0, "libextension.a")
    linker.blas = []
    return linker.shared(output)


def write_library(
    linker: Linker, name: str, doc: str | None, exports: dict[str, Export], output: Path
) -> dict[Path, Path]:
    header = output.with_name(f"{name}.h")
    if header.is_file() and interface.STAMP.encode() not in header.read_bytes().partition(b"\n")[0]:
        raise CommandError(f"{str(header)!r} is in the way of the header; move it, or choose another output")
    linker.embed(
        "af_note", manifest.as_note(manifest.write(name, doc, exports)), '.note.anfora, \\"a\\", %note', 4
    )
    linker.source += interface.definitions(exports)
    if output.suffix in (".a", ".o"):
        libraries = [*linker.blas, *["-lsleef"] * len(linker.sleef), "-lm", "-pthread"]
        files = {output: linker.archive() if output.suffix == ".a" else linker.object()}
    else:
        libraries, files = [], linker.shared(output, "-Xlinker", f"-soname={output.name}")
    (linker.folder / "header").write_text(interface.header(name, doc, exports, libraries), "utf-8")
    return files | {header: linker.folder / "header"}


def main(options: argparse.Namespace) -> int:
    if options.exe:
        from . import executable

        return executable.main(options)
    output = output_of(options)
    name = name_of(output, options.python)
    prefix = f"{name}_" if options.prefix is None else options.prefix
    if not f"{prefix}x".isidentifier():
        raise CommandError(f"{prefix!r} cannot begin a name in C")
    with contextlib.chdir("."):  # and back, if the file moves away
        module = import_file(options.file, Path(options.file).stem)
    if not module:
        raise CommandError(f"nothing was built, as {options.file!r} did not run to its end")
    exports = find_exports(module, "export_" if options.python else prefix)
    if not exports:
        raise CommandError(f"no function in {options.file!r} is marked with @anfora.export")
    product = compile_sources(
        [export.source(f"f{i}.{export.mark.name}") for i, export in enumerate(exports.values())], options
    )
    for export, (result, written) in zip(exports.values(), product["exports"]):
        try:
            export.complete(result, written)
        except ValueError as error:
            raise CommandError(f"{export.mark.place}: {error}") from None
    with staged(output) as (scratch, files):
        if options.emit in ("llvm", "asm"):
            files[output] = scratch / "text"
            files[output].write_bytes(product["code"])
        elif options.python:
            description = manifest.write(name, module.__doc__, exports)
            files |= write_module(Linker(product, scratch, options.blas), name, description, output)
        else:
            files |= write_library(
                Linker(product, scratch, options.blas), name, module.__doc__, exports, output
            )
    return 0
