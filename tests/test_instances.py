"""Classes and their instances in native code."""

import copy
import gc
import sys
import weakref

import pytest

import anfora
from scenarios import check

MOVE = """
class Slotted:
    __slots__ = ("x", "y")
    scale, __init__, norm = 3, Point.__init__, Point.norm
class Tilted(Point):
    def norm(self):
        return super().norm() + 1
class Listed(list):
    scale, __init__, norm = 4, Point.__init__, Point.norm
def three(p):
    return 3
def changed(p, change):
    exec(change)
    return p
def f(points):
    total = 0
    for p in points:
        p.x += p.scale
        total += p.norm()
    return total
"""


@pytest.mark.parametrize(
    "other",
    [
        "Point(2.5)",
        "Slotted(2)",
        "Tilted(2)",
        "Listed(2)",
        "copy.copy(Point(2))",
        "copy.deepcopy(Slotted(2))",
        "pickle.loads(pickle.dumps(Point(2)))",
        "changed(Point(2), 'vars(p)')",
        "changed(Point(2), 'p.__dict__ = dict(y=1, x=2)')",
        "changed(Point(2), 'p.__class__ = Tilted')",
        "changed(Point(2), 'p.scale = 10')",
        "changed(Point(2), 'del p.y')",
        "changed(Slotted(2), 'del p.x')",
        "changed(Point(2), 'for i in range(40): setattr(p, str(i), i)')",
        "None",
    ],
)
def test_instances_of_every_layout(other):
    check(
        MOVE,
        "[Point(1), Point(2)]",
        f"[Point(1), {other}, Point(3)]",
        f"[{other}]",
        native="__class__" not in other,
    )


@pytest.mark.parametrize(
    "change",
    [
        "p.norm = lambda: 7",
        "Point.scale = 0.5",
        "Point.scale += 1",
        "Point.norm = lambda self: self.x",
        "Point.norm.__code__ = (lambda self: -1).__code__",
        "Point.y = property(lambda self: 9, lambda self, y: None)",
        "Point.__getattribute__ = lambda p, name: 1 if name == 'y' else object.__getattribute__(p, name)",
        "Point.__setattr__ = lambda self, name, value: object.__setattr__(self, name, value * 2)",
        "p.__class__ = Other",
        "p.scale = 7",
        "vars(p)['scale'] = 7",
        "attributes['scale'] = 7",
        "attributes.update(scale=7)",
        "del p.y",
    ],
)
def test_a_class_or_an_instance_changes_during_a_call(change):
    source = f"""
    class Other(Point):
        scale = 100
    def both(p):
        return p, vars(p)
    def f(p, attributes, when):
        total = 0
        for i in range(3):
            for _ in range(9):
                p.x += p.scale
                total += p.norm()
            if i == when:
                {change}
        return total
    """
    check(source, "*both(Point(1)), 5", "*both(Point(1)), 5", "*both(Point(1)), 1", native=False)


def test_a_class_changes_between_calls():
    changes = (
        "Point.scale = 0.25",
        "Point.norm = Tilted.norm = three",
        "del Point.scale",
        "Point.scale = 1",
    )
    check(MOVE, *(f"[changed(Point(1), {change!r}), Tilted(2)]" for change in changes))


def test_more_classes_than_are_told_apart():
    source = """
    classes = [type(f"C{k}", (Point,), {"scale": k}) for k in range(8)]
    def f(points):
        total = 0
        for p in points:
            for k in range(50):
                total += k
            total += p.scale * p.norm()
        return total
    """
    check(source, "[c(1) for c in classes]", native=False)


def test_an_attribute_hides_that_of_a_class_with_a_finaliser():
    source = """
    class Counted(Mortal):
        count = 0
    def f(c):
        for _ in range(3):
            c.count += 1
        return c.count
    """
    check(source, "Counted('c')")


def test_properties_and_other_members():
    source = """
    class Tank:
        limit = 10
        def __init__(self):
            self._level = 0
        @property
        def level(self):
            return self._level
        @level.setter
        def level(self, value):
            if value > self.limit:
                raise OverflowError(value)
            self._level = value
        @staticmethod
        def twice(x):
            return 2 * x
        @classmethod
        def make(cls):
            return cls()
    def f(n):
        tank = Tank.make()
        for i in range(n):
            tank.level += tank.twice(i) + Tank.twice(0.5)
        return tank, tank.make()
    """
    check(source, "2", "5")


def test_hooks_and_descriptors():
    source = """
    class Lazy:
        def __getattr__(self, name):
            log.append(name)
            return 1
        @property
        def broken(self):
            raise AttributeError
        @functools.cached_property
        def cached(self):
            log.append("computed")
            return 2
    def f(p):
        total = 0
        for i in range(2):
            total += p.absent + p.broken + p.cached
            for j in range(9):
                for k in range(9):
                    total += k
        return total
    """
    check(source, "Lazy()", native=False)


@pytest.mark.parametrize("options", ["", "frozen=True", "slots=True", "frozen=True, slots=True"])
def test_dataclasses(options):
    source = f"""
    @dataclasses.dataclass({options})
    class Body:
        mass: float
        speed: float = 1.0
    def f(n, stores):
        bodies = [Body(i + 0.5) for i in range(n)]
        if stores:
            bodies[0].speed = 3
        return bodies, sum(b.mass * b.speed for b in bodies)
    """
    check(source, "3, False")
    check(source, "3, True", native=False)


def test_enums():
    source = """
    class Colour(enum.Enum):
        RED = 1
        BLUE = 2
    def f(colours):
        total = 0
        for c in colours:
            if c is Colour.RED or c != Colour.BLUE:
                total += c.value
        return total, Colour.BLUE
    """
    check(source, "[Colour.RED, Colour.BLUE, Colour.RED]")


def test_operators():
    source = """
    class Vector(Point):
        def __add__(self, other):
            return Vector(self.x + other.x, self.y + other.y)
        def __rmul__(self, k):
            return Vector(k * self.x, k * self.y)
        def __isub__(self, other):
            self.x -= other.x
            return self
        def __neg__(self):
            return -1 * self
        def __lt__(self, other):
            return self.x < other.x
        def __getitem__(self, i):
            return (self.x, self.y)[i]
        def __setitem__(self, i, value):
            self.y = value
    def f(u, v, n):
        for i in range(n):
            v -= u
            u += 2 * -v
            u[0] = v[i]
        return u, v, u < v, u == v, u != u
    """
    check(source, "Vector(1), Vector(2), 2", "Vector(1), Vector(2), 3")


@pytest.mark.parametrize(
    "answer", ["NotImplemented", "refuse()", "self.refuse()", "self.x.__add__(other)", "UNKNOWN"]
)
def test_an_operator_gives_way(answer):
    source = f"""
    UNKNOWN = NotImplemented
    def refuse():
        return NotImplemented
    class Left(Point):
        def refuse(self):
            return refuse()
        def __add__(self, other):
            return {answer}
    class Right:
        def __radd__(self, other):
            return 5
    def f(u, v):
        total = 0
        for i in range(30):
            for k in range(30):
                total += k
        return total, u + v
    """
    check(source, "Left(1), Right()", "Left(1), Left(2)", native=False)


@pytest.mark.parametrize("made", ["Point()", "Point(1, z=2)", "Odd()", "Bare(1)", "Scanner()", "Single()"])
def test_construction_that_is_not_plain(made):
    source = f"""
    import re
    Scanner = type(re.compile("").scanner(""))
    class Bare: pass
    class Odd:
        def __init__(self):
            return 1
    class Single:
        def __new__(cls):
            return 7
    def f(n):
        for i in range(n):
            log.append(i)
        return {made}
    """
    check(source, "2", native=False)


def test_cooperative_super():
    source = """
    class Base:
        def __init__(self):
            super().__init__()
            self.path = []
        def walk(self):
            self.path.append("base")
    class Left(Base):
        def walk(self):
            self.path.append("left")
            super().walk()
    class Right(Base):
        def walk(self):
            self.path.append("right")
            super().walk()
    class Both(Left, Right): pass
    def f(cls):
        made = cls()
        for _ in range(2):
            made.walk()
        return made
    """
    check(source, "Left")
    check(source, "Both", native=False)


@pytest.mark.parametrize(
    "step",
    [
        "p, q = q, p",
        "q = p if i % 2 else Point(i)",
        "p = Point(p, q)",
        "q.y = q",
        "p.y = q; q.y = p",
        "log.append(p); p = Point(i)",
        "i == 1 and log.append(q)",
        "p.extra = i",
        "q = (p, q)[i % 2]",
        "step = p.norm; p.x = p.y = 3; log.append(step())",
        "log.append((p is q, p == q, isinstance(p, Point), type(q)))",
        "q.y = [p]; q.y.append(q)",
        "for each in (p, q): each.y = i",
        "for k, each in enumerate([p, q, p]): each.y = k",
        "log.append({p: 1, q: 2}[p])",
        "q.y = 1 // (2 - i)",
    ],
)
def test_new_instances_keep_their_identity(step):
    source = f"""
    def f(n):
        p = Point(1)
        q = first = Point(2)
        for i in range(n):
            {step}
            first.x += 1
        return p, q, first, q is first
    """
    check(source, "0", "3", native="Point(p" not in step)


def test_trees():
    source = """
    class Tree:
        def __init__(self, key):
            self.key, self.left, self.right = key, None, None
    def insert(tree, key):
        if tree is None:
            return Tree(key)
        if key < tree.key:
            tree.left = insert(tree.left, key)
        else:
            tree.right = insert(tree.right, key)
        return tree
    def height(tree):
        return 1 + max(height(tree.left), height(tree.right)) if tree else 0
    def f(keys):
        root = None
        for key in keys:
            root = insert(root, key)
        return root, height(root)
    """
    check(source, "[3, 1, 2, 5]", "[]", "[1, 2.5, 0]")


def test_match():
    source = """
    def f(items):
        for item in items:
            for k in range(50):
                item = item if k else item
            match item:
                case Point(x=0) | None:
                    log.append("origin")
                case [first, *rest]:
                    log.append((first, rest))
                case {"key": value}:
                    log.append(value)
                case int(n) if n > 1:
                    log.append(n)
    """
    check(source, "[Point(0), Point(1), [1, 2], {'key': 3}, 2, None, 'ab']", native=False)


@pytest.mark.parametrize(
    "body",
    [
        "item = items.pop()",
        "item = items[-1]; items[-1] = None; items.pop()",
        "use(items.pop())",
        "items.pop()",
        "pair = items.pop(), i",
        "item = items.pop(); log.append(1); del item",
        "p.x = items.pop()",
    ],
)
def test_finalisers_run_in_order(body):
    source = f"""
    def use(item):
        log.append("used")
    def f(items, p):
        for i in range(3):
            {body}
            log.append(len(log))
        log.append("done")
    """
    check(source, "[Mortal(k) for k in 'abc'], Point(0)")


def test_a_finaliser_changes_a_global():
    source = """
    alive = 0
    class Counted:
        def __init__(self):
            global alive
            alive += 1
        def __del__(self):
            global alive
            alive -= 1
    def f(items):
        for i in range(len(items)):
            items[i] = None
            log.append(alive)
    """
    check(source, "[Counted(), Counted()]")


def test_a_cycle_through_an_instance_with_a_dict_is_collected():
    class Link:
        def __init__(self):
            self.next = None

    @anfora.jit(strict=True)
    def tie(link):
        link.next = link

    link = Link()
    vars(link)
    tie(link)
    watcher = weakref.ref(link)
    del link
    gc.collect()
    assert watcher() is None


class Account:
    def __init__(self, owner, balance):
        self.owner = owner
        self.balance = balance


def add_interest(accounts):
    for account in accounts:
        account.balance *= 1.5


def test_copied_instances_stay_native_and_keep_what_they_hold():
    owner = type("Owner", (), {"__deepcopy__": lambda self, memo: self})()
    accounts = copy.deepcopy([Account(owner, float(i)) for i in range(50)])
    references = sys.getrefcount(owner)
    f = anfora.jit(add_interest, strict=True)
    f(accounts)
    assert f.stats()["exits"] == 0
    assert sys.getrefcount(owner) == references
    assert [list(vars(each).items()) for each in accounts] == [
        [("owner", owner), ("balance", 1.5 * i)] for i in range(50)
    ]


def test_a_dict_that_is_held_elsewhere_stays_the_instances_own():
    account = copy.deepcopy(Account("Ada", 2.0))
    held = vars(account)
    anfora.jit(add_interest)([account])
    assert vars(account) is held
    assert held == {"owner": "Ada", "balance": 3.0}


@pytest.mark.parametrize("store", ["o.x = i", "setattr(o, 'x', i)", "vars(o)['x'] = i", "del o.x; o.x = i"])
@pytest.mark.parametrize("base", [object, Exception, dict])
def test_an_attribute_that_is_also_a_global(store, base):
    names = {"x": 0}
    exec(f"def f(o, n):\n t = 0\n for i in range(n):\n  {store}\n  t += x\n return t", names)
    o, f = type("Alias", (base,), {})(), anfora.jit(names["f"])
    o.__dict__ = names
    assert [f(o, 1000) for _ in range(5)] == [sum(range(1000))] * 5
