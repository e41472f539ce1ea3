"""Random loops of the shapes that are reordered or rewritten, and of shapes that only just are not.

Each writer gives the lines of the body of a function that `random_loops` can call.
"""

import random


def table(r):
    """A recurrence, which may become a wavefront."""
    name, other = r.choice([("x", "y"), ("t", "x")])
    near = [(-1, 0), (0, -1), (-1, -1)] * 4 + [(0, 0), (1, 0), (0, 1), (1, 1), (0, -2), (-2, -1)]
    offsets = near + [(-1, 1), (1, -1)] * r.choice([0, 0, 3])
    down, right = r.choice([1, 1, -1]), r.choice([1, 1, -1])

    def at(di, dj, array=name):
        return f"{array}[i + {di * down}, j + {dj * right}]"

    def near_by():
        return at(*r.choice(offsets))

    def value():
        given = r.choice(
            ["k[i, j]", "k[0, j]", "k[i, 1]"] if name == "t" else ["a[i, j]", "b[0, j]", "b[i, 2]"]
        )
        forms = [f"min({near_by()}, {near_by()}) + {given}", f"max({near_by()}, {at(0, -1)} - {given})"]
        sums = [f"{at(0, -1)} - {near_by()} + {at(-1, 0)}", f"{at(-1, -1)} + {at(0, -1)} + {given}"]
        return r.choice(forms + sums) + " & 255" * (name == "t")

    rows = r.choice(["2, n - 2"] * 5 + ["2, n + 1", "0, n - 2"]) if down > 0 else "n - 3, 1, -1"
    columns = r.choice(["2, m - 2"] * 5 + ["0, m - 2", "2, m"]) if right > 0 else "m - 3, 1, -1"
    yield f"for i in range({rows}):"
    if r.random() < 0.3:
        yield f"    {name}[{r.choice(['i', 'i', 'i - 1'])}, {r.choice(['1', '7', 'm - 2'])}] = i"
    yield f"    for j in range({columns}):"
    if r.random() < 0.4:
        yield "        if k[i, j] % 3 == 0:"
        yield f"            {at(0, 0)} = {value()}"
        yield r.choice(["        else:"] * 3 + ["        elif k[i, j] > 5:"])
        yield f"            {at(0, 0)} = {value()}"
    else:
        yield f"        {at(0, 0)} {r.choice(['=', '=', '+='])} {value()}"
    if r.random() < 0.4:
        term = r.choice(["1", at(-1, 0, other), at(-1, -1, other)])
        yield f"        {at(0, 0, other)} = {near_by()} + {term}"


def box(r):
    """A perfect nest in any order, which may be interchanged or jammed."""
    lengths = {"i": "n", "j": r.choice(["m", "m", "m", "m + 1"]), "p": r.choice(["n", "n", "19", "n - 37"])}
    order = r.choice(["ipj", "pij", "ijp", "jpi", "pj", "ji", "ji"])
    if len(order) == 2:
        terms = ["b[p, j] * a[p, 0]"] if "p" in order else ["a[i, j]", "x[i - 1, j]", "b[i, j] * x[0, j]"]
        target = "x[3, j]" if "p" in order else "x[i, j]"
    else:
        terms = ["a[i, p] * b[p, j]"] * 3 + [
            "a[p, i] * b[p, j] * 1e307",
            "x[p, j] * 0.01",
            "math.sqrt(b[p, j] + 2.099)",
        ]
        target = r.choice(["x[i, j]"] * 4 + ["x[0, j]", "x[i, (j + p) % m]"])
    extras = ["w = a[{0} % n, 1] * 1e308", "w = 1 // int(k[{0} % n, 0])", "y[{0} % n, 0] += 1"]
    for depth, count in enumerate(order):
        yield "    " * depth + f"for {count} in range({lengths[count]}):"
        if depth + 1 < len(order) and r.random() < 0.15:
            yield "    " * (depth + 1) + r.choice(extras).format(count)
    term = r.choice(terms)
    forms = [f"{target} += {term}"] * 2 + [f"{target} = {target} * 0.5 - {term}", f"{target} = {term}"]
    yield "    " * len(order) + r.choice([*forms, f"if {term} > 0: {target} += 1"])


def sweep(r):
    """Steps in order around inner loops that may get lanes all the same, or lose their checks and watches."""
    zero, best = r.choice(["0.0", "0", "-0.0"]), r.choice(["-math.inf", "0.0", "1.0", "-1"])
    yield f"s, best, count = {zero}, {best}, 0"
    if r.random() < 0.2:
        yield "count = 2**63 - 700"
    yield "for i in range(n):"
    for _ in range(r.randint(1, 2)):
        columns = r.choice(["m - 1", "m - 1", "m - 2, -1, -1", "i, m - 1", "1, m - 1", "m", "3"])
        source = r.choice(
            ["a[i, j]", "b[i, j]", "x[i, j]", "a[i, j] * 1e308", "-abs(b[i, j]) * k[i, j]", "0.0 * b[i, j]"]
        )
        heavy = f"math.sqrt(abs({source})) / (b[i, j] * b[i, j] + 1)"
        statements = [
            f"x[0, j] = x[0, {r.choice(['j + 1', 'j - 1', 'i', '5', 'j + i % 2'])}] * 0.5 + {source}",
            f"x[i, j] = x[i, j] - x[i, {r.choice(['i', '0', 'j + 1'])}] * x[{r.choice(['0', 'i - 1'])}, j]",
            f"if x[1, i] + b[i, j] < x[1, j]: x[1, j] = x[1, i] + {source}",
            f"y[0, j] = {source}; y[1, j] = y[0, j + 1]",
            f"s {r.choice(['+=', '-='])} {r.choice([heavy, heavy, source])}",
            f"if k[i, j] > 3: s += {heavy}",
            f"best = {r.choice(['min', 'max'])}(best, {source})",
            f"if {source} {r.choice('<>')} best: best = {source}",
            f"if k[i, j] > 9: count += {r.choice(['1', '2', 'j'])}",
            f"if b[i, j] > 1.9: y[i, j + {r.choice('0129')}] = x[(i + 1) % n, (j - 1) % m]",
            f"y[i, 2] += {source}",
        ]
        start, test, step = r.choice(
            [("0", "j < m - 1", 1), ("m - 2", "j >= -i % 3 - 2", -1), ("i", "j <= m", 2)]
        )
        is_while = r.random() < 0.25
        if is_while:
            yield f"    j = {start}"
        yield f"    while {test} and b[i, j] < 1.9:" if is_while else f"    for j in range({columns}):"
        for statement in r.sample(statements, r.choice([1, 1, 2])) + [f"j += {step}"] * is_while:
            yield "        " + statement
    if r.random() < 0.3:
        yield "    " + r.choice(["y[i, 3] = s", "s = s * 0.5 + 1", "y[i, 4] = best"])
    yield "return s, best, count"


def vectors(r):
    """Short arrays, which may stay in registers. A big int leaves native code with them."""
    names = ["u", "v", "w"]

    def scalar():
        return r.choice(
            ["a[i, j]", "b[i, j]", "0.25", f"{r.choice(names)}[{r.choice(['0', '1', '2', '-1'])}]"]
        )

    def vector():
        x, y = r.choice(names), r.choice(names)
        forms = [f"np.array([{scalar()}, {scalar()}, {scalar()}])"] * 2 + [
            f"{x} * 0.5 + {scalar()}",
            f"({x} - {y}) / 2",
        ]
        forms += [f"{x} / (1 + abs({y}).max())", f"{x}.copy()", "np.zeros(3)", f"np.minimum({x}, {scalar()})"]
        return r.choice(forms * 3 + [x, f"{x}[::-1]", f"{x} * 1e308", f"{x} / k[i, j]"])

    def statement():
        x, y = r.sample(names, 2)
        usual = [f"{x} = {vector()}"] * 4 + [
            f"{x}[{r.choice('012')}] = {scalar()}",
            f"{x} *= 0.5",
            f"{x}, {y} = {y}, {x}",
        ]
        usual += [f"if k[i, j] > 9: {x} = {vector()}", f"if k[i, j] < 9: {x}[1] += 1", f"{x}[:2] = {x}[1:]"]
        usual += [f"for c in range(3): {x}[c] += {y}[2 - c] * 0.1", f"x[i, j] += ({x} * {y}).min()"]
        rare = [
            f"{x}[j % 3] = 1",
            f"t[i, j] = int(k[i, j]) * 2**{r.choice([58, 59])} % 7",
            f"y[i, j] = {x}[k[i, j] // 12]",
        ]
        return r.choice(usual * 2 + rare)

    fresh = ["u, v, w = np.array([a[1, 1], 2.0, 3.0]), np.ones(3), np.zeros(3)"]
    is_local = r.random() < 0.4
    yield from fresh
    yield "for i in range(n):"
    yield "    for j in range(m):"
    for line in fresh * is_local + [statement() for _ in range(r.randint(2, 5))]:
        yield "        " + line
    yield f"        y[i, j] = {r.choice(names)}[0] - {r.choice(names)}[2]"
    if not is_local:
        yield "return (*u, *v, *w, u is v, v is w)" if r.random() < 0.5 else "return u, v, w"


WRITERS = [table, box, sweep, vectors]


def write_program(seed):
    lines = WRITERS[seed % len(WRITERS)](random.Random(seed))
    return "def f(a, b, k, x, y, t, n, m):\n    " + "\n    ".join(lines)
