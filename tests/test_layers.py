"""The folders of C source are layers, and each includes only what its place allows."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# Each may include itself and those before it.
LAYERS = [
    "include",
    "runtime",
    "src/base",
    "src/ir",
    "src/front",
    "src/infer",
    "src/opt",
    "src/loop",
    "src/codegen",
    "src/aot",
    "src/exec",
]

# Headers from outside the project, and the layers that may include them.
RESTRICTED = {
    r"Python\.h|numpy/.*": LAYERS[LAYERS.index("src/base") :],
    r"llvm(-c)?/.*": ["src/codegen"],
    r"(.*/)?\w*opcode\w*\.h": ["src/front"],
}

SOURCES = sorted(
    path.relative_to(ROOT)
    for folder in ("include", "runtime", "src")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".c", ".h", ".def")
)


def layer_of(source):
    return next((layer for layer in LAYERS if source.is_relative_to(layer)), None)


def includes(source):
    """Return every header that a source includes, directly or not: ours as paths, others as names."""
    found, pending = set(), [source]
    while pending:
        file = pending.pop()
        for name in re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', (ROOT / file).read_text(), re.MULTILINE):
            paths = (
                (ROOT / folder / name).resolve() for folder in (file.parent, "src", "runtime", "include")
            )
            header = next((path.relative_to(ROOT) for path in paths if path.is_file()), name)
            if isinstance(header, Path) and header not in found:
                pending.append(header)
            found.add(header)
    return found


def allowed(layer, header):
    if isinstance(header, Path):
        return layer_of(header) in LAYERS[: LAYERS.index(layer) + 1]
    return all(layer in layers for pattern, layers in RESTRICTED.items() if re.fullmatch(pattern, header))


@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_includes_only_what_its_layer_allows(source):
    layer = layer_of(source)
    assert layer, "this folder has no place among the layers"
    assert {str(header) for header in includes(source) if not allowed(layer, header)} == set()


@pytest.mark.parametrize(
    ("layer", "header"),
    [
        ("src/base", Path("src/ir/graph.h")),
        ("runtime", "Python.h"),
        ("runtime", "numpy/arrayobject.h"),
        ("src/exec", "llvm-c/Core.h"),
        ("src/exec", "opcode.h"),
    ],
    ids=str,
)
def test_rules_refuse(layer, header):
    assert not allowed(layer, header)


def test_every_source_is_in_the_makefile():
    listed = (ROOT / "Makefile.am").read_text().split()
    assert [str(source) for source in SOURCES if str(source) not in listed] == []
