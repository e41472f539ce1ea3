"""`load`: a library from `anfora build`, as a module."""

import os
from types import ModuleType

from .._core import load_function
from . import manifest

# For each path, the files that have been loaded from it.
generations: dict[str, list[tuple[int, int]]] = {}


def loader_name(path: str, status: os.stat_result) -> bytes:
    """The system's loader knows a library by its name, so one that was built anew gets another spelling."""
    files, file = generations.setdefault(path, []), (status.st_dev, status.st_ino)
    if file not in files:
        files.append(file)
    folder, name = os.path.split(path)
    return os.fsencode(f"{folder}{'/.' * files.index(file)}/{name}")


def load(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> ModuleType:
    """Return a module with the functions of a shared library from `anfora build`.

    Raises OSError if the file cannot be read, and ImportError if it is no such library.
    """
    path = os.path.abspath(os.fsdecode(path))
    with open(path, "rb") as file:
        try:
            manifests, name = manifest.read(file), loader_name(path, os.fstat(file.fileno()))
            module = ModuleType(manifests[0]["name"], manifests[0]["doc"] or None)
            for entry in (entry for its in manifests for entry in its["functions"]):
                setattr(module, entry["name"], load_function((name, entry["symbol"], entry, module.__name__)))
        except (ValueError, LookupError, TypeError) as error:
            why = error if type(error) is ValueError else "its manifest is damaged"
            raise ImportError(f"can't load {path!r}: {why}", path=path) from None
    module.__file__ = path
    return module
