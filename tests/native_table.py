"""The names of NumPy's functions that have a native form, read from the compiler's own tables."""

import builtins
import re
from pathlib import Path

import numpy as np

from anfora._core import overloads

RULES = Path(__file__).resolve().parent.parent / "src/infer"
HOMES = {
    "np.": np,
    "np.linalg.": np.linalg,
    "np.fft.": np.fft,
    "np.lib.stride_tricks.": np.lib.stride_tricks,
    "ndarray.": np.ndarray,
    "ufunc.": np.ufunc,
    "": builtins,
}
MACROS = {
    'ROW("numpy", ': ["np."],
    'ROW("ndarray", ': ["ndarray."],
    'ROW("ufunc", ': ["ufunc."],
    "SCALAR(": ["np."],
    "PROPERTY(": ["ndarray."],
    "BOTH(": ["np.", "ndarray."],
}
ALIASES = {"np.concat", "np.row_stack", "ufunc.__call__"}

FUSED_UFUNCS = sorted(re.findall(r'^UFUNC\(\w+, "(\w+)"', (RULES / "ufuncs.def").read_text(), re.MULTILINE))
OTHER_UFUNCS = sorted(
    {u.__name__ for u in vars(np).values() if isinstance(u, np.ufunc) and not u.signature}
    - {*FUSED_UFUNCS, "isnat"}
)


def rules():
    table = (RULES / "library.def").read_text()
    for macro, homes in MACROS.items():
        for name in re.findall(rf'^{re.escape(macro)}"(\w+)"', table, re.MULTILINE):
            yield from (home + name for home in homes)


def names_of(original):
    """An object that is indexed, such as `np.mgrid`, is known by its class's method."""
    for prefix, home in HOMES.items():
        for name, member in vars(home).items():
            if original is member or original is getattr(type(member), "__getitem__", None):
                yield prefix + name


def native_functions():
    """Map each name to the part of the prelude that defines it, or to "rules" if the compiler does."""
    found = dict.fromkeys(rules(), "rules")
    for original, function in overloads.values():
        package, _, part = function.__module__.rpartition(".")
        if package == "anfora.prelude":
            names = set(names_of(original))
            assert names, f"{original} has no home"
            found = dict.fromkeys(names - ALIASES, part) | found
    return found
