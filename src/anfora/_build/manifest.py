"""The manifest: JSON that describes a library's functions, in an ELF note whose type is the format's number.

docs/aot.md defines it. A library of any earlier format must stay loadable.
"""

import contextlib
import inspect
import json
import mmap
import operator
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .signature import Array, Number, Tuple, Type

if TYPE_CHECKING:
    from .exports import Export

FORMAT = 1  # ANFORA_FORMAT in anfora.h
OWNER = b"anfora\0"

# --- Writing ---


def describe_type(name: str, whole: Type, written: frozenset[str]) -> dict[str, Any] | None:
    match whole:
        case Number(number):
            return {"number": number}
        case Array(element, shape, order):
            return {"array": element, "shape": shape, "order": order, "written": name in written}
        case Tuple(items):
            return {"tuple": [describe_type(f"{name}_{i}", item, written) for i, item in enumerate(items)]}
    return None


def describe_default(value: Any, whole: Type) -> Any:
    """As text, since JSON has no infinities. Raises ValueError for an array, or what is of another type."""
    if isinstance(whole, Tuple) and type(value) is tuple:
        return [describe_default(*pair) for pair in zip(value, whole.items, strict=True)]
    if whole is None and value is None:
        return None
    if isinstance(whole, Number) and isinstance(value, int | float | complex | np.number | np.bool):
        kind: Any = {"f": float, "c": complex}.get(whole.element[0], operator.index)
        with contextlib.suppress(TypeError, OverflowError):
            return repr(kind(int(value) if isinstance(value, bool | np.bool) else value))
    raise ValueError


def describe_parameter(parameter: inspect.Parameter, whole: Type, written: frozenset[str]) -> dict[str, Any]:
    name, kind = parameter.name, parameter.kind.name.lower()
    description = {"name": name, "kind": kind, "type": describe_type(name, whole, written)}
    try:
        return description | {"default": describe_default(parameter.default, whole)}
    except ValueError:
        return description


def write(name: str, doc: str | None, exports: "dict[str, Export]") -> bytes:
    """The exports come by their symbols."""
    functions = [
        {
            "name": export.mark.name,
            "symbol": symbol,
            "doc": inspect.getdoc(export.mark.function) or "",
            "parameters": [describe_parameter(p, whole, export.written) for p, whole in export.parameters],
            "result": describe_type("", export.result, frozenset()),
        }
        for symbol, export in exports.items()
    ]
    return json.dumps({"name": name, "doc": doc or "", "functions": functions}).encode()


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def as_note(manifest: bytes) -> bytes:
    return struct.pack("<III", len(OWNER), len(manifest), FORMAT) + padded(OWNER) + padded(manifest)


# --- Reading, which runs none of the file's code ---


def notes_in(image: mmap.mmap) -> Iterator[tuple[bytes, int, bytes]]:
    """Yield the owner, the type and the content of each."""
    shared_object, load, note = 3, 1, 4
    kind, table, entry_size, count = struct.unpack_from("<16xH14xQ14xHH", image)
    if kind != shared_object:
        raise ValueError("it is not a shared library")
    for entry in range(table, table + count * entry_size, entry_size):
        kind, at, size, alignment = struct.unpack_from("<I4xQ16xQ8xQ", image, entry)
        end = at + size
        if kind == load and end > len(image):
            raise ValueError("it has been cut short")
        while kind == note and alignment == 4 and at < end:
            owner_size, size, number = struct.unpack_from("<III", image, at)
            content = at + 12 + owner_size + -owner_size % 4
            yield image[at + 12 : at + 12 + owner_size], number, image[content : content + size]
            at = content + size + -size % 4


def read(file: Any) -> list[dict[str, Any]]:
    """Return the manifests in an open file: several if archives were linked into it. Raises ValueError."""
    start = file.read(8)
    if not start.startswith(b"\x7fELF\2\1"):
        raise ValueError("it is a static library" if start == b"!<arch>\n" else "it is not a shared library")
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        try:
            ours = [(number, content) for owner, number, content in notes_in(image) if owner == OWNER]
        except struct.error:
            raise ValueError("it has been cut short") from None
    if not ours:
        raise ValueError("it is not a C library from `anfora build`")
    if (newest := max(number for number, _ in ours)) > FORMAT:
        raise ValueError(f"it has format {newest}, and this anfora reads up to {FORMAT}; upgrade anfora")
    try:
        return [json.loads(content) for _, content in ours]
    except ValueError:
        raise ValueError("its manifest is damaged") from None
