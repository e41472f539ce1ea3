"""`anfora.graph`: the typed graphs of a call, as text, as DOT, and as the code that they become."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Generic, ParamSpec, TypeVar

from ._calls import Call, Place, needs_python
from ._core import generate, rehearse
from ._jit import jit
from ._listing import lines_of

P = ParamSpec("P")
R = TypeVar("R")

OUTPUTS = {"llvm": 1, "asm": 2, "ptx": 3}  # as the compiler numbers them
GRAPH = re.compile(r"^(\w+ (@[\w.]+).*) \{\n((?:.*\n)*?)\}", re.MULTILINE)
ADDRESS = re.compile(r"\b(handle |ptr )([1-9]\d*)")
NAME = re.compile(r"%\d+|@[\w.]+")


class Graph(Generic[P, R]):
    """The graphs that a function has for some arguments, once its array statements have been fused."""

    def __init__(self, function: Callable[P, R], call: Call) -> None:
        facts, _, graphs = call.put_to(rehearse, call.jitted)
        if not graphs:
            assert facts["refusal"]
            raise needs_python(*facts["refusal"])
        (text, self._places), self._lowered = graphs
        numbers: dict[str, str] = {}  # in the place of addresses, so that each process gives the same text
        self._text = ADDRESS.sub(lambda m: m[1] + numbers.setdefault(m[2], str(len(numbers) + 1)), text)
        self._name = call.function.__code__.co_qualname
        self._run = function if call.jitted else jit(function)
        self._call = call

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run the function as `jit` would."""
        return self._run(*args, **kwargs)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<graph of {self._name}>"

    def emit(self, language: str) -> str:
        """Return the code for this processor, as optimised LLVM IR ("llvm") or as assembly ("asm").

        "ptx" gives the kernels that the function has with the target "cuda". That needs no GPU.
        """
        if language not in OUTPUTS:
            raise ValueError(f"emit takes 'llvm', 'asm' or 'ptx', not {language!r}")
        lowered = self._lowered
        if language == "ptx" and not (self._call.jitted and self._call.jitted._gpu):
            *_, graphs = self._call.put_to(rehearse, jit(self._call.function, target="cuda"))
            assert graphs
            lowered = graphs[1]
        return generate(lowered, self._name, OUTPUTS[language])

    def to_dot(self) -> str:
        """Return it for Graphviz: a box for each graph, solid arrows for values and dashed ones for calls."""
        head = [
            f"label={quoted(self._name)}",
            "labelloc=t",
            "node [shape=box fontname=monospace fontsize=10]",
        ]
        lines = [*head, *self._statements()]
        return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def _statements(self) -> Iterator[str]:
        places, uses = iter(self._places), []
        sources: dict[str, str] = {}  # the node that defines each name
        for number, (head, name, body) in enumerate(GRAPH.findall(self._text)):
            yield f"subgraph cluster_{number} {{"
            yield '  label=""'
            yield f"  g{number} [label={quoted(head)} style=filled]"
            sources |= dict.fromkeys([name, *NAME.findall(head)], f"g{number}")
            for index, line in enumerate(map(str.strip, body.splitlines())):
                node, result, _, operation = f"n{number}_{index}", *line.rpartition(" = ")
                yield f"  {node} [label={quoted(line)} tooltip={quoted(source_at(next(places)))}]"
                sources |= dict.fromkeys(NAME.findall(result), node)
                uses += [(used, node) for used in dict.fromkeys(NAME.findall(operation))]
            in_order = [f"g{number}", *(f"n{number}_{i}" for i in range(body.count("\n")))]
            yield f"  {' -> '.join(in_order)} [style=invis weight=100]"
            yield "}"
        for used, node in uses:
            yield (
                f"{node} -> {sources[used]} [style=dashed]"
                if used[0] == "@"
                else f"{sources[used]} -> {node}"
            )


def source_at(place: Place | None) -> str:
    if not place:
        return ""
    code, line = place
    return f"{code.co_qualname}:{line}: {''.join(lines_of(code.co_filename)[line - 1 : line]).strip()}"


def quoted(text: str) -> str:
    """Graphviz gives a meaning to backslashes, and to HTML's entities."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return (
        '"'
        + printable.translate(
            {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}
        )
        + '"'
    )


def graph(function: Callable[P, R], /, *args: Any, **kwargs: Any) -> Graph[P, R]:
    """Return the typed graphs of a call, without making it. Arrays may be given as specs."""
    return Graph(function, Call(function, args, kwargs))
