"""Turns the parts of a product into a file, with the system's C compiler."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.linalg import _umath_linalg as lapack

from .interface import KIT, embedding

if TYPE_CHECKING:
    from .._core import Product

# Its threads never end, so a library must stay loaded. It finds SLEEF beside itself, or else in the system.
SHARED = ["-shared", "-Wl,-z,nodelete,-rpath,$ORIGIN"]


class ToolError(Exception):
    """A tool is missing, or has failed."""


class Linker:
    """Works in a scratch folder, where all names are its own."""

    def __init__(self, product: "Product", folder: Path, blas: str | None) -> None:
        self.product, self.folder, self.source = product, folder, product["tables"]
        self.archives = ["libloops.a", "libruntime.a"]
        ufuncs = {ufunc for _, ufunc, _ in product["symbols"] if ufunc}
        usual = ["-llapack"] * any(getattr(lapack, ufunc.__name__, None) is ufunc for ufunc in ufuncs)
        usual += ["-lblas"] * (np.matmul in ufuncs)
        self.blas = shlex.split(blas) if usual and blas is not None else usual
        self.sleef = [product["sleef"]] if b"Sleef_" in product["code"] else []
        (folder / "code.o").write_bytes(product["code"])
        for number, array in enumerate(product["arrays"]):
            self.embed(f"af_array_{number}", array.tobytes("A"))

    def embed(self, symbol: str, data: bytes, section: str = ".rodata", alignment: int = 64) -> None:
        (self.folder / symbol).write_bytes(data)
        self.source += embedding(symbol, symbol, section, alignment)

    def run(self, tool: str, variable: str, *arguments: str | Path) -> None:
        command = [*shlex.split(os.environ.get(variable) or tool), *map(str, arguments)]
        try:
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise ToolError(
                f"can't run {command[0]}: {error.strerror}; install the Debian package gcc, or set {variable}"
            ) from None
        if done.returncode:
            advice = "\nInstall the Debian package libopenblas-dev, or use --blas." * (" -l" in done.stderr)
            raise ToolError(f"{command[0]} failed:\n{done.stderr.rstrip()}{advice if self.blas else ''}")

    def inputs(self) -> list[str | Path]:
        (self.folder / "tables.c").write_text(self.source, "utf-8")
        self.run("cc", "CC", "-c", "-std=gnu11", "-O1", "-fPIC", "-w", "-I", KIT, "tables.c")
        return ["tables.o", "code.o", *(KIT / archive for archive in self.archives)]

    def link(self, *options: str) -> Path:
        """With no options, it makes a program."""
        flags = [
            *options,
            "-pthread",
            "-Wl,-S,--gc-sections,--as-needed",
            *shlex.split(os.environ.get("LDFLAGS", "")),
        ]
        self.run("cc", "CC", *flags, "-o", "linked", *self.inputs(), *self.sleef, *self.blas, "-lm")
        return self.folder / "linked"

    def shared(self, output: Path, *options: str) -> dict[Path, Path]:
        """Give a file for each destination. Few machines have SLEEF, so a copy goes along if it is needed."""
        files = {output: self.link(*SHARED, *options)}
        for library in map(Path, self.sleef):
            copy = output.with_name(library.name)
            if not (copy.exists() and copy.samefile(library)):
                files[copy] = Path(shutil.copy(library, self.folder))
        return files

    def object(self) -> Path:
        """It has a runtime of its own, which no other object can see."""
        self.run("cc", "CC", "-r", "-nostdlib", "-o", "anfora.o", *self.inputs())
        self.run("objcopy", "OBJCOPY", "--strip-debug", "--localize-hidden", "anfora.o")
        return self.folder / "anfora.o"

    def archive(self) -> Path:
        self.run("ar", "AR", "crsD", "archive.a", self.object().name)
        return self.folder / "archive.a"
