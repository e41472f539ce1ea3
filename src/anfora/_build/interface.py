"""The C that a product has beside its tables: a library's functions and header, or a module's entry point."""

import inspect
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .. import _core
from .exports import Export
from .signature import Array, Number

KIT = Path(_core.__file__).with_name("kit")
STAMP = "Written by `anfora build`."

C_TYPES = {"bool": "bool", "f32": "float", "f64": "double"}

# Keywords of C and C++, and the macros of the C library that are not in capitals.
RESERVED = frozenset(
    """alignas alignof and_eq asm auto bitand bitor bool case catch char compl complex concept const consteval
    constexpr constinit const_cast decltype default delete do double dynamic_cast enum errno explicit export
    extern false float friend goto imaginary inline int linux long mutable namespace new noexcept noreturn
    not_eq nullptr operator or_eq private protected public register reinterpret_cast requires restrict short
    signed sizeof static static_assert static_cast stderr stdin stdout struct switch template this
    thread_local throw true typedef typeid typename typeof union unix unsigned using virtual void volatile
    xor xor_eq I NULL EOF NAN INFINITY""".split()
)

# Where an extension module looks for the ufuncs whose loops it calls.
UFUNC_HOMES = "numpy._core.umath", "numpy.linalg._umath_linalg", "numpy.fft._pocketfft_umath"


def c_type(part: Number | Array) -> str:
    if isinstance(part, Array):
        return "anfora_array"
    if part.element[0] in "iu":
        return f"{'u' * (part.element[0] == 'u')}int{part.element[1:]}_t"
    return C_TYPES.get(part.element, f"anfora_{part.element}")


def c_names(export: Export) -> list[str]:
    names: list[str] = []
    for name, _ in export.inputs + export.outputs:
        while name in RESERVED or name in names or name.endswith("_t") or name == "anfora_array":
            name += "_"
        names.append(name)
    return names


def prototype(symbol: str, export: Export, names: Iterable[str]) -> str:
    types = [
        f"const {c_type(part)} *" if isinstance(part, Array) else f"{c_type(part)} "
        for _, part in export.inputs
    ]
    types += [f"{c_type(part)} *" for _, part in export.outputs]
    return f"const anfora_status *{symbol}({', '.join(map(str.__add__, types, names)) or 'void'})"


def embedding(symbol: str, file: str, section: str = ".rodata", alignment: int = 64) -> str:
    """Puts a file's bytes into the object."""
    lines = (
        f".pushsection {section}",
        f".balign {alignment}",
        f"{symbol}:",
        f'.incbin \\"{file}\\"',
        ".popsection",
    )
    return '__asm__("' + "\\n".join(lines) + '");\n'


# --- A library ---


def definitions(exports: dict[str, Export]) -> str:
    text = ""
    for number, (symbol, export) in enumerate(exports.items()):
        names = [f"x{i}" for i in range(len(export.inputs + export.outputs))]
        values = [f"&{x}" if isinstance(part, Number) else x for x, (_, part) in zip(names, export.inputs)]
        pointers = "".join(f"(void *){value}, " for value in values + names[len(values) :])
        text += f"{prototype(symbol, export, names)}\n"
        text += f"{{\n    return af_call_export(&af_export_{number}, (void *[]){{{pointers}NULL}});\n}}\n"
    return text


def comment(lines: Iterable[str]) -> str:
    """Whatever the lines hold, they stay a comment."""
    printable = ("".join(c if c.isprintable() else " " for c in line).rstrip(" \\") for line in lines)
    safe = (re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?\?)(?=[-=/'()!<>])", " ", line) for line in printable)
    return "/*" + "\n *".join(line and f" {line}" for line in safe) + " */\n"


def declaration(symbol: str, export: Export) -> str:
    names, code = c_names(export), export.mark.function.__code__
    roles = [
        f"{part}, {'read and written' if name in export.written else 'only read'}"
        if isinstance(part, Array)
        else str(part)
        for name, part in export.inputs
    ]
    roles += [
        f"receives {part}{'; free it with anfora_release' * isinstance(part, Array)}"
        for _, part in export.outputs
    ]
    width = max(map(len, names), default=0)
    doc = inspect.getdoc(export.mark.function)
    lines = [f"{code.co_qualname}, from {Path(code.co_filename).name}:{code.co_firstlineno}."]
    lines += ["", *doc.splitlines()] if doc else []
    lines += ["", *(f"  {name:{width}}  {role}" for name, role in zip(names, roles))] if names else []
    return f"{comment(lines)}{prototype(symbol, export, names)};\n"


def header(name: str, doc: str | None, exports: dict[str, Export], libraries: list[str]) -> str:
    preface = [
        f"{name}.h - {STAMP}",
        *(["", *inspect.cleandoc(doc).splitlines()] if doc else []),
        "",
        "Each function returns NULL, or else a status that says what failed and where. Results are written",
        "only on success, and a NULL pointer drops one. Any number of threads may call at once.",
        *(["", f"Link with: {' '.join(libraries)}"] if libraries else []),
    ]
    return "\n".join(
        [
            f"{comment(preface)}#ifndef ANFORA_LIBRARY_{name}\n#define ANFORA_LIBRARY_{name}\n",
            (KIT / "anfora.h").read_text(),
            '#ifdef __cplusplus\nextern "C" {\n#endif\n',
            *(declaration(symbol, export) for symbol, export in exports.items()),
            "#ifdef __cplusplus\n}\n#endif\n\n#endif\n",
        ]
    )


# --- An extension module ---


def find_ufunc(ufunc: np.ufunc) -> tuple[str, str]:
    for home in UFUNC_HOMES:
        for name, value in vars(sys.modules[home]).items():
            if value is ufunc:
                return home, name
    raise ValueError(f"the ufunc {ufunc.__name__} is not NumPy's")


def module(name: str, count: int, loops: list[tuple[str, np.ufunc, int]]) -> str:
    """It expects the manifest as af_manifest, and finds each of NumPy's loops when it is imported."""
    text = '#include "extension.h"\nextern const char af_manifest[] __attribute__((visibility("hidden")));\n'
    text += "static AfBorrowedLoop loops[] = {\n"
    for _, ufunc, loop in loops:
        home, attribute = find_ufunc(ufunc)
        text += f'    {{"{home}", "{attribute}", "{ufunc.types[loop].replace("->", "")}"}},\n'
    text += "    {NULL}};\n"
    for i, (symbol, _, _) in enumerate(loops):
        text += f"AF_BORROWED_LOOP({symbol}, loops[{i}])\n"
    exports = "".join(f"&af_export_{number}, " for number in range(count))
    text += f"static const AfExport *const exports[] = {{{exports}}};\n"
    text += f"void *PyInit_{name}(void)\n"
    return text + f'{{\n    return af_define_extension("{name}", af_manifest, exports, loops);\n}}\n'
