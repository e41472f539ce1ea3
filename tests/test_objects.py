"""Containers, strings and names in native code."""

import pytest

import anfora
from scenarios import check

MIXED = "[1, 2.5, True, 2**70, np.float32(1.5), 3, 1j, 4]"


# --- Lists and tuples ---


def test_nested_lists():
    source = """
    def f(grid, n):
        made = [[i * j for j in range(n)] for i in range(n)]
        for i, row in enumerate(grid):
            row[-1] += made[i][1]
            row.append((i, 0.5)[i % 2])
        grid[0], grid[1] = grid[1], grid[0]
        return made, grid[0], len(grid[1])
    """
    check(source, "[[1, 2], [3, 4]], 2", "[[1.5]] * 2, 2", "[[1], []], 2", "[[1]] * 3, 2")


def test_methods_of_lists():
    source = """
    def f(xs, k):
        for i in range(2):
            xs.insert(i, xs.pop())
            xs.extend(xs[:1])
            xs[1:2] = [k, k]
            xs.remove(k)
            xs += [xs.index(k), xs.count(k)]
            del xs[0]
        first, *rest = xs
        return sorted(xs), xs.copy(), xs * 2, k in xs, min(xs), sum(xs), first, [*rest, *xs], tuple(xs)
    """
    check(source, "[3, 1, 2], 7", "[], 7")


def test_items_change_type_in_mid_loop():
    source = """
    def f(xs, out):
        total = 0
        for x in xs:
            total += x
            out.append(x * 2)
        return total
    """
    check(
        source, "[1, 2, 3], []", "[1, 2.5], []", f"{MIXED}, []", "[1, 'a'], []", "[1, None], []", native=False
    )


@pytest.mark.parametrize(
    ("first", "second"), [("0", "np.complex64(1 + 2j)"), ("np.float64(0)", "np.float32(2)"), ("None", "0.5")]
)
def test_items_of_two_classes_lose_nothing(first, second):
    source = f"""
    def f(xs, z, n):
        s = {first}
        for i in range(n):
            s = z
        xs.append(s)
        return [x for x in xs]
    """
    check(source, f"[], {second}, 1", f"[], {second}, 0", f"[np.float64(0.1)], {second}, 1")


def test_numbers_that_others_hold_are_not_changed_in_place():
    source = """
    def f(xs, p, out):
        for i in range(3):
            old, before = xs[0], p.x
            xs[0] += 2000
            p.x += 2000
            out.append(old)
            out.append(before)
            xs[1] = xs[0]
    """
    check(source, "[float('1.5'), 0.0], Point(float('2')), []", "[int('5000'), 0], Point(int('7000')), []")


@pytest.mark.parametrize(
    "change",
    ["xs.pop()", "xs.clear()", "len(xs) < 6 and xs.append(x)", "xs[-1] = 9", "x == 2 and refill(xs)"],
)
@pytest.mark.parametrize("walk", ["x in xs", "_, x in enumerate(xs)", "x, _ in zip(xs, range(9))"])
def test_a_list_changes_while_it_is_walked(change, walk):
    source = f"""
    def refill(xs):
        xs.clear()
        for i in range(5):
            xs.append(10 + i)
    def f(xs):
        for {walk}:
            {change}
            log.append(x)
    """
    check(source, "[1, 2, 3]")


def test_cyclic_containers():
    source = """
    def knot():
        xs = [1]
        xs.append({"back": xs})
        return xs
    def f(xs, n):
        own = []
        own.append(own)
        for _ in range(n):
            xs = xs[1]["back"]
            xs[0] += 1
            own = own[0]
        return xs, own
    """
    check(source, "knot(), 3")


def test_a_list_display_is_one_object():
    source = """
    def same(xs):
        return xs
    def f(n):
        row = [0]
        pair, rows = (row, row), [[1], [2]]
        for i in range(n):
            pair[i % 2].append(i)
            same(rows)[i % 2].append(row)
        for each in [[5], [6]]:
            each.append(n)
            log.append(each)
        return pair, rows
    """
    check(source, "3")


def test_a_tuple_keeps_its_identity():
    source = """
    def f(pairs, x):
        made = x, x + 1
        out = [made]
        best = pairs[0]
        for pair in pairs:
            if pair[0] > best[0]:
                best = pair
        out.append(best)
        out.append(made)
        return out[0] is out[2], out[1] is pairs[1], made is out[0]
    """
    check(source, "[(1, 2), (5, 6), (3, 4)], 1")


def test_records():
    source = """
    Pair = collections.namedtuple("Pair", "a b", defaults=[9])
    class Typed(typing.NamedTuple):
        a: int
        b: float
        def total(self):
            return self.a + self.b
    def f(pairs):
        out = []
        for pair in pairs:
            a, b = pair
            out.append(Typed(b=pair.b + a, a=pair[0]))
            out.append(Pair(out[-1].total()))
        return out
    """
    check(source, "[Pair(1, 2.5), Pair(2)]", "[Typed(1, 2.0)]", "[(1, 2)]")


# --- Dicts and sets ---


@pytest.mark.parametrize("keys", ["[1, 2, 1.0, True]", "['a', 'bc', 'a']", "[(1, 'a'), (2, 'b'), (1, 'a')]"])
def test_counting(keys):
    source = """
    def f(keys, counts):
        seen, groups = set(), collections.defaultdict(list)
        for i, key in enumerate(keys):
            counts[key] = counts.get(key, 0) + 1
            if key not in seen:
                seen.add(key)
            groups[key].append(i)
        return seen, groups, {k: v * 2 for k, v in counts.items()}, {k for k in counts}, counts[keys[0]]
    """
    check(source, f"{keys}, {{}}", f"{keys}, collections.defaultdict(int)", "[], {}")


def test_keys_that_are_missing_or_cannot_be_hashed():
    source = """
    class Lenient(dict):
        def __missing__(self, key):
            log.append(key)
            return 0
    def f(d, keys):
        total = 0
        for key in keys:
            total += d[key]
            d[key] = total
        return total
    """
    calls = (
        "{1: 2}, [1, 1]",
        "{1: 2}, [1, 3]",
        "{1: 2}, [1, [2]]",
        "Lenient(), [1]",
        "collections.Counter(), [4]",
        "collections.OrderedDict(a=1), 'aa'",
    )
    check(source, *calls, native=False)


@pytest.mark.parametrize("change", ["d[key + 10] = 1", "del d[key]", "d[key] = 0.5", "d.clear()"])
def test_a_dict_changes_while_it_is_walked(change):
    source = f"""
    def f(d):
        for key, value in d.items():
            log.append(value)
            {change}
    """
    check(source, "{1: 2, 3: 4}")


def test_merging_and_queues():
    source = """
    def f(d, xs):
        queue, heap = collections.deque(xs), []
        while queue:
            x = queue.popleft()
            heapq.heappush(heap, (-x, d.setdefault(x, 0.5)))
            bisect.insort(xs, x)
        return heapq.heappop(heap), {**d, 1: 2}, d | {7: 8}, {*xs, 0} - {1}, d.pop(1)
    """
    check(source, "{}, [1, 2, 3]", "{}, []", "{}, [2]")


# --- Strings and bytes ---

TEXTS = "'ab1 ,Z'", "''", "'é²1'", "'a€ '", "'😀b\\0'"


def test_characters():
    source = """
    def f(s):
        out = []
        for i, c in enumerate(s):
            out.append((c == s[-1 - i], c in "ab,", c < "b", c.isdigit(), c.isspace(), chr(ord(c) + 1)))
        return out, s[0], s == "a", s[1:], s != s[:]
    """
    check(source, *TEXTS)


def test_codes_that_are_no_character():
    check("def f(s, n): return ord(s), chr(n)", "'a', 98", "'ab', 1", "'', 1", "'a', -1", "'a', 0x110000")


@pytest.mark.parametrize("step", ["s += c", "s += s", "s = c + s", "s = s + s + c", "log.append(s); s += c"])
def test_strings_grow(step):
    source = f"""
    def f(text):
        s = text + "." * 100
        for c in text:
            {step}
        return s
    """
    check(source, *TEXTS)


def test_methods_of_strings_and_formatting():
    source = """
    def f(text, x):
        words = [word.strip().upper() for word in text.split(",")]
        return "-".join(w for w in words if w), f"{x:5.1f}|{text!r}", "%s" % x, text.find("b"), int(words[0])
    """
    check(source, "'1, b,,c', 2.25", "'x', 1")


def test_bytes():
    source = """
    def f(data, out):
        for i, byte in enumerate(data):
            out[i] = byte + data[-1]
        return len(data), data[1:]
    """
    check(source, "b'ab', bytearray(2)", "b'\\xff\\x01', bytearray(2)", "bytearray(b'abc'), bytearray(2)")


# --- Arrays among objects ---


def test_arrays_in_containers_and_attributes():
    source = """
    def f(arrays, p):
        for a in arrays:
            a[0] += p.x[1]
            p.x = p.x * 2.0
        made = [np.zeros(2) for _ in range(2)]
        for i in range(2):
            made[i][i] = arrays[i][0]
        arrays.append(p.x)
        return made, p.x
    """
    check(source, "[np.ones(2), np.ones(3)], Point(np.arange(2.0))", "[np.ones(2)] * 2, Point(np.ones(1))")


def test_arrays_of_several_types_in_one_list():
    source = """
    def f(arrays):
        total = 0
        for a in arrays:
            for i in range(len(a)):
                total += a[i]
        return total
    """
    others = "np.ones(4)[::2]", "np.ones(2, 'i4')", "np.ones(2, '>f8')", "np.ma.ones(2)", "np.ones((2, 2))"
    check(source, *(f"[np.ones(3), {other}]" for other in others), native=False)


def test_a_view_is_one_object():
    source = """
    def f(a, out):
        view = a[1:]
        for _ in range(2):
            out.append(view)
        view[0] = 5
        other = a[:2]
        out.append((other, other))
        return view, out[0] is out[1]
    """
    check(source, "np.ones(3), []")


@pytest.mark.parametrize("array", ["a", "a + 1", "a[:4]", "held[0]"])
@pytest.mark.parametrize("change", ["b.shape = (2, -1)", "b.flags.writeable = False", "b.dtype = 'i8'"])
def test_a_callee_changes_an_array(array, change):
    source = f"""
    def change(b):
        {change}
    def f(a, held):
        b = {array}
        for i in range(4):
            for _ in range(30):
                b[0] += 1
            if i == 1:
                change(b)
        return b, b.shape
    """
    check(source, "np.zeros(6), [np.zeros(4)]", native=False)


# --- Globals, cells and functions ---


def test_a_global_is_stored_to():
    source = """
    count = 0
    def bump(by):
        global count
        count += by
    def f(steps):
        for step in steps:
            bump(step)
            log.append(count)
    """
    check(source, "[1, 2]", "[0.5]")


@pytest.mark.parametrize("store", ["rebind(i)", "names['count'] = i", "names.update(count=i)"])
@pytest.mark.parametrize("read", ["count", "module.count"])
def test_a_global_has_other_names(store, read):
    source = f"""
    count, names, module = 0, globals(), None
    def rebind(value):
        global count
        count = value
    def f(n):
        for i in range(n):
            {store}
            log.append({read})
    def n():
        global module
        module = sys.modules["scenario"]
        return 3
    """
    check(source, "n()")


def test_closures():
    source = """
    def counter(total):
        def add(by=1):
            nonlocal total
            total += by
            return total
        return add
    def f(given, n):
        own, late = counter(0), [lambda: i for i in range(n)]
        for i in range(n):
            log.append(own() + given(0.5) + late[i]())
        return own(2), given()
    """
    check(source, "counter(10), 3")


def test_a_cell_is_shared_with_a_sibling():
    source = """
    def make():
        total = 0
        def add():
            nonlocal total
            total += 1
        def f(callbacks):
            for callback in callbacks:
                callback()
                log.append(total)
        return f, add
    f, add = make()
    """
    check(source, "[add, add]", "[add, make()[1], add]")


def test_names_that_are_not_bound():
    source = """
    def f(n):
        def read():
            return cell
        for i in range(n):
            cell, local = i, [i]
        if n == 2:
            del cell
        return local if n == 0 else read()
    """
    check(source, "0", "1", "2")


@pytest.mark.parametrize(
    "function",
    [
        "plain",
        "lambda x: x + 1",
        "math.sqrt",
        "np.sqrt",
        "abs",
        "functools.partial(plain, 2)",
        "functools.partial(plain, by=0.5)",
        "Scaler(3)",
        "Scaler(3).__call__",
        "log.append",
    ],
)
def test_functions_as_arguments(function):
    source = """
    def plain(x, by=3):
        return x * by
    class Scaler(Point):
        def __call__(self, x):
            return self.x * x
    def f(g, xs):
        return [g(x) for x in xs]
    """
    check(source, f"{function}, [1.0, 4.0]")


def test_functions_that_vary():
    source = """
    def adder(k, by=1):
        return lambda x, by=by: x + k * by
    def power(x, k=1, by=0):
        return x**k + by
    def f(functions):
        x = 1
        for g in functions:
            for _ in range(40):
                x = g(x) % 1000
        return x
    """
    partials = "functools.partial(power, k=2), functools.partial(power, by=2), functools.partial(power, 2)"
    check(
        source,
        "[adder(1), adder(2, 5), adder(0.5)]",
        f"[{partials}]",
        "[adder(1), abs, power, 1]",
        native=False,
    )


def test_star_arguments():
    source = """
    def gather(first, *rest, key=0, **more):
        return first + len(rest) + key, rest, more
    def f(x, pair):
        return gather(x, *pair, key=1, other=[x]), gather(*pair), gather(x, first=1) if x else None
    """
    check(source, "0, (1, 2)", "1, (1, 2)")


@pytest.mark.parametrize("consumer", ["sum", "min", "max", "any", "all", "list", "tuple", "set", "sorted"])
def test_generator_expressions(consumer):
    source = f"def f(xs, k): return {consumer}(k / x - 1 for x in xs if x != 5)"
    check(source, "[1, 5, 2, 10], 2", "[0.1] * 10, 0.3", "[], 1", "[1, 0], 1")


def test_loops_around_other_calls_are_native():
    source = """
    import json
    def f(n):
        total = 0
        for i in range(n):
            for k in range(100):
                total += k
            total += len(json.dumps([total]))
        return total
    """
    stats = check(source, "3", native=False)
    assert (stats["exits"], stats["fallbacks"]) == (0, 0)


def test_a_loop_whose_types_never_settle():
    def f(n):
        t = ()
        while len(t) < n:
            t = (*t, 1)
        return t

    assert [anfora.jit(f)(n) for n in (3, 20)] == [f(3), f(20)]
