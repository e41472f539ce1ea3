"""From bytecode to untyped graphs: their form, their size, and what is declined."""

import dis
import gc
import sys
import time
import types
import weakref

import _driver
import pytest

from golden import check_golden, golden_files
from interpreted import define


def graphs(source):
    return _driver.front(define(source).__code__)


def refusal(code):
    with pytest.raises(NotImplementedError) as caught:
        _driver.front(code)
    return caught.value.args


@pytest.mark.parametrize("name", golden_files("front/*.txt"))
def test_golden(name):
    """Every version of CPython gives the same graphs for these."""
    check_golden(name, graphs)


def test_lines_and_last_uses():
    f = define("def f(a):\n b = (-a\n  + a.real)\n return b * b")
    assert _driver.applications(f.__code__) == [
        ("py.neg", 2, "py.add"),
        ("py.getattr", 3, "py.add"),
        ("py.add", 2, "py.mul"),
        ("py.keep", 2, None),
        ("py.mul", 4, "return"),
        ("return", 4, None),
    ]


@pytest.mark.parametrize(
    ("body", "checks"),
    [
        ("x = 1\n return x", 0),
        ("if a: x = 1\n else: x = 2\n return x", 0),
        ("for x in a: a = x", 0),
        ("x = 1\n del x", 0),
        ("if a: x = 1\n return x + x", 1),
        ("for x in a: pass\n return x", 1),
        ("for i in a: del a", 1),
    ],
)
def test_checks_only_what_may_be_unbound(body, checks):
    assert graphs(f"def f(a):\n {body}").count("py.bound") == checks


@pytest.mark.parametrize(
    ("source", "why", "line"),
    [
        ("def f():\n yield", "a generator function", 1),
        ("async def f(): pass", "an async function", 1),
        ("async def f(): yield", "an async function", 1),
        ("def f(self):\n super().f()", "super may read the function's frame", 2),
    ],
)
def test_declines_statements(source, why, line):
    assert refusal(define(source).__code__) == (why, line)


def test_declines_a_module():
    assert refusal(compile("x = 1", "", "exec")) == ("the body of a module or a class", 1)


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("locals()", "locals"),
        ("vars()", "vars"),
        ("g(dir)", "dir"),
        ("eval(a)", "eval"),
        ("exec(a)", "exec"),
        ("sys._getframe()", "_getframe"),
        ("from inspect import currentframe as g", "currentframe"),
        ("numexpr.evaluate('a')", "evaluate"),
        ("from numexpr import evaluate as g", "evaluate"),
        ("builtins.eval(a)", "eval"),
        ("import pandas; a.query(a)", "query"),
        ("evaluate('a + 1')", "evaluate"),
        ("evaluate(f'a + {a}')", "evaluate"),
        ("a.query('x > @a')", "query"),
    ],
)
def test_declines_code_that_reads_its_frame(statement, name):
    code = define(f"def f(a):\n {statement}").__code__
    assert refusal(code) == (f"{name} may read the function's frame", 2)


@pytest.mark.parametrize(
    "call",
    [
        "vars(a)",
        "dir(a)",
        "super(A, a).f()",
        "globals()",
        "a.eval()",
        "a.query(a, a)",
        "a.query('x > 1')",
        "evaluate(1)",
    ],
)
def test_accepts_calls_that_leave_the_frame_alone(call, monkeypatch):
    for library in "pandas", "numexpr":
        monkeypatch.setitem(sys.modules, library, types.ModuleType(library))
    assert "py.call" in graphs(f"def f(a): {call}")


@pytest.mark.parametrize(
    ("expression", "name", "library"),
    [
        ("evaluate(a)", "evaluate", "numexpr"),
        ("a.evaluate(a)", "evaluate", "numexpr"),
        ("a.query(a)", "query", "pandas"),
        ("a.query(expr=a)", "query", "pandas"),
        ("g(a.eval)", "eval", "pandas"),
    ],
)
def test_a_common_name_counts_once_its_library_is_imported(expression, name, library, monkeypatch):
    code = define(f"def f(a):\n {expression}").__code__
    monkeypatch.delitem(sys.modules, library, raising=False)
    assert name in _driver.front(code)
    monkeypatch.setitem(sys.modules, library, types.ModuleType(library))
    assert refusal(code) == (f"{name} may read the function's frame", 2)


def test_a_record_outlives_what_it_protects():
    f = define("def f(a):\n try:\n  a = -a\n  raise a\n except: return a")
    rows = [(name, user) for name, _, user in _driver.applications(f.__code__)]
    assert rows[:6] == [
        ("py.try", "py.untry"),
        ("py.neg", "py.raise"),
        ("py.untry", None),
        ("py.keep", None),
        ("py.try", "py.raise"),
        ("py.raise", None),
    ]


def assemble(*instructions):
    """Make code from (name, argument) pairs. A jump names the index of its target."""
    caches = dis._inline_cache_entries
    sizes = [
        1 + (caches.get(name, 0) if hasattr(caches, "get") else caches[dis.opmap[name]])
        for name, _ in instructions
    ]
    code = b""
    for i, (name, argument) in enumerate(instructions):
        if "JUMP" in name:
            argument = abs(sum(sizes[:argument]) - sum(sizes[: i + 1]))
        code += bytes([dis.opmap[name], argument]).ljust(2 * sizes[i], b"\0")
    return (lambda a: None).__code__.replace(co_code=code)


def test_declines_irreducible_flow():
    branch = "POP_JUMP_IF_TRUE" if sys.version_info >= (3, 12) else "POP_JUMP_FORWARD_IF_TRUE"
    code = assemble(("LOAD_FAST", 0), (branch, 4), ("LOAD_FAST", 0), ("POP_TOP", 0), ("JUMP_BACKWARD", 2))
    assert refusal(code)[0] == "a loop with more than one way in"


@pytest.mark.parametrize(
    ("instructions", "why"),
    [
        ([("GET_AITER", 0)], f"the unknown opcode {dis.opmap['GET_AITER']}"),
        ([("RETURN_VALUE", 0)], "malformed bytecode"),
        ([("LOAD_FAST", 0)], "malformed bytecode"),
        ([("JUMP_FORWARD", 1)], "malformed bytecode"),
        ([("LOAD_FAST", 0), ("JUMP_BACKWARD", 0)], "malformed bytecode"),
    ],
)
def test_declines_strange_bytecode(instructions, why):
    assert refusal(assemble(*instructions))[0] == why


def row_of_ifs(n, name="s", result="s"):
    lines = "".join(f" if x > {i}: {name.format(i)} = s + 1\n" for i in range(n))
    return define(f"def f(x, s):\n{lines} return {result}").__code__


@pytest.mark.parametrize("name", ["s", "s{}"])
def test_ifs_in_a_row_cost_linear_size_and_time(name):
    def cost(n):
        code, seconds = row_of_ifs(n, name), []
        for copy in [code.replace() for _ in range(3)]:
            start = time.process_time()
            _driver.applications(copy)
            seconds.append(time.process_time() - start)
        return _driver.front(code).count("%"), min(seconds)

    (small, short), (large, long) = cost(500), cost(5000)
    assert large < 10.1 * small
    assert long < 40 * short


def test_declines_code_past_the_size_limits():
    all_live = row_of_ifs(1000, "s{}", ", ".join(f"s{i}" for i in range(1000)))
    assert refusal(all_live)[0] == "a function of more than 500000 nodes"
    assert refusal(row_of_ifs(9000, "s{}"))[0] == "a function with too many variables for its length"


def test_program_is_built_once_and_dies_with_its_code(monkeypatch, capfd):
    monkeypatch.setenv("ANFORA_DUMP", "front")
    code = define("def f(): return lambda: 0").__code__
    inner = weakref.ref(next(x for x in code.co_consts if isinstance(x, types.CodeType)))
    text = _driver.front(code)
    _driver.front(code)
    assert capfd.readouterr().err == f"# after front\n{text}\n"
    del code
    gc.collect()
    assert inner() is None


@pytest.mark.parametrize(
    ("stages", "dumps"), [("all", True), ("dce,front", True), ("front,", True), ("fron,fronts", False)]
)
def test_dump_names_stages(stages, dumps, monkeypatch, capfd):
    monkeypatch.setenv("ANFORA_DUMP", stages)
    graphs("def f(): pass")
    assert bool(capfd.readouterr().err) == dumps
