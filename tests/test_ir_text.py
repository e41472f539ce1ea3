"""The printer, the reader and the verifier, and the golden files of passes over IR."""

import re

import _driver
import pytest

from golden import check_golden, golden_files


@pytest.mark.parametrize("name", golden_files("**/*.air"))
def test_golden(name):
    """A file of IR may name the passes to run on it, in a line like `# passes: one, two`."""

    def transform(source):
        passes = re.search(r"^# passes:(.*)", source, re.MULTILINE)
        text = _driver.transform(source, passes[1] if passes else "")
        assert _driver.transform(text) == text
        return text

    check_golden(name, transform)


def failure(text, passes=""):
    with pytest.raises(ValueError) as caught:
        _driver.transform(text, passes)
    return caught.value.args[0]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "line 1: expected entry or graph"),
        ("function @f() {}", "line 1: expected entry or graph"),
        ("entry f() {}", "line 1: expected a graph"),
        ("entry @f(x) {}", "line 1: expected a node"),
        ("entry @f(%x %y) {}", "line 1: expected ')'"),
        ("entry @f(%x: int) {}", "line 1: expected a type"),
        ("entry @f(%x, %x) {}", "line 1: a second definition of %x"),
        ("entry @f() { return }\ngraph @f() {}", "line 2: a second definition of @f"),
        ("entry @f() {\n# comment\nreturn %x\n}", "line 3: no definition of %x"),
        ("entry @f() {\n@g() }", "line 2: no definition of @g"),
        ("entry @f() {\nfrob() }", "line 2: unknown primitive frob"),
        ("entry @f() { py.tuple()", "line 1: expected a primitive"),
        ("entry @f() { return 'a }", "line 1: expected the end of the string"),
        ("entry @f() { return 'a\\", "line 1: expected the end of the string"),
        ("entry @f() { return <code }", "line 1: expected '>'"),
        ("entry @f() { return 12ab }", "line 1: cannot read the constant 12ab"),
        ("entry @f() { return i64 1.5 }", "line 1: cannot read the constant 1.5"),
        ("entry @f() { return c64 1 }", "line 1: there are no constants of type c64"),
        ("entry @f() { return " + "(" * 10_000, "line 1: cannot read so deep a tuple"),
    ],
    ids=lambda text: text[:40],
)
def test_reader_names_the_line(text, complaint):
    assert failure(text) == complaint


DIAMOND = """
    entry @f(%c: bool) {{ switch(%c, @a, @b)() }}
    graph @a() {{ %x: bool = not(%c) @join() }}
    graph @b() {{ @join() }}
    graph @join() {{ return {} }}
"""
LOOP = "entry @f(%n: i64) {{ for(@b, i64 0, %n) %late: i64 = neg(%n) return {} }} graph @b(%i: i64) {{ {} }}"


@pytest.mark.parametrize("text", [DIAMOND.format("%c"), LOOP.format("%late", "return %i, %n")])
def test_typed_graphs_see_what_dominates_them(text):
    assert _driver.transform(text).startswith("entry @f(")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("graph @f() { return }", "a first graph that is not an entry"),
        ("entry @f() {}", "no tail"),
        ("entry @f() { py.tuple() }", "no tail"),
        ("entry @f() { py.raise() return }", "a tail before the end"),
        ("entry @f(%x) { py.add(%x) return }", "the wrong number of operands"),
        ("entry @f(%x) { switch(%x)() }", "the wrong number of operands"),
        ("entry @f(%x) { switch(%x, %x, %x)() }", "a tail call of what is not a graph"),
        ("entry @f() { @f() }", "a tail call of an entry"),
        ("entry @f() { @g(1) } graph @g() { return }", "the wrong number of arguments"),
        ("entry @f() { @g(i32 1) } graph @g(%x: i64) { return }", "an argument of the wrong type"),
        ("entry @f() { %x = py.neg(%x) return }", "a use before the definition"),
        ("entry @f(%x) { @g() } graph @g() { return %x }", "an untyped graph that is not closed"),
        ("entry @f() { return %x } graph @g(%x: i64) { return }", "an operand that is in no graph"),
        (DIAMOND.format("%x"), "an operand out of sight"),
        (LOOP.format("%i", "return"), "an operand out of sight"),
        (LOOP.format("", "return %late"), "a use before the definition"),
        (LOOP.format("", "@b(%i)"), "a body that does not return"),
        (LOOP.format("", "for(@b, %i, %i) return"), "a body that runs elsewhere too"),
        ("entry @f() { %x: i64 = add(i64 1, i32 1) return }", "types that disagree"),
        ("entry @f() { %x: i64 = lt(i64 1, i64 1) return }", "types that disagree"),
        ("entry @f() { py.neg(i64 1) return }", "an operand that is not an object"),
        ("entry @f() { switch(i8 1, @g, @g)() } graph @g() { return }", "a condition that is not a bool"),
        ("entry @f(%x) { switch(%x, @g, @g)() } graph @g() { return }", "a condition that may not be a bool"),
        ("entry @f() { %x = py.not(1) switch(%x, @g, @g)() } graph @g() { return }", "an arm with another"),
        ("entry @f(%x) { py.call(%x, %x, None) return }", "arguments that are not packed"),
        ("entry @f(%x) { py.call(%x, (), %x) return }", "keywords that are not packed"),
    ],
)
def test_verifier_refuses(text, complaint):
    assert failure(text).startswith(f"bad IR after reading: {complaint}")


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("lose_first_node", "an operand that is in no graph, in @f: return %?"),
        ("break_list", "a broken list, in @f: %1 = py.neg(%0)"),
    ],
)
def test_verifier_names_the_pass_and_the_node(name, complaint):
    assert failure("entry @f(%x) { %y = py.neg(%x) return %y }", name) == f"bad IR after {name}: {complaint}"


def test_unknown_pass():
    assert failure("entry @f() { return }", "frob") == "unknown pass frob"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("%1 = py.try(@h, %0)\n py.untry(%1)", "the wrong number of arguments"),
        ("%1 = py.try(%0)\n py.untry(%1)", "a handler that is not a graph"),
        ("%1 = py.try(@h)", "a record that does not end"),
        ("%1 = py.try(@h)\n py.untry(%1)\n py.untry(%1)", "a record that is not in force"),
    ],
)
def test_verifier_checks_records(body, complaint):
    with pytest.raises(ValueError, match=complaint):
        _driver.transform(f"entry @f(%0) {{\n {body}\n return %0\n}}\ngraph @h(%9) {{\n py.reraise(%9)\n}}\n")
