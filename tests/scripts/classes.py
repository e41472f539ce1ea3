"""Classes, closures, globals, recursion and exceptions."""

import math
import random
import sys
from collections import namedtuple
from dataclasses import dataclass, field
from enum import Enum
from functools import cache

sys.setrecursionlimit(50_000)
Pair = namedtuple("Pair", "name size")
calls = 0
limit = int(sys.argv[1])


class Colour(Enum):
    RED = 1
    BLUE = 2


@dataclass(order=True)
class Item:
    weight: float
    tags: list = field(default_factory=list)


class Shape:
    def __repr__(self):
        return f"<{type(self).__name__} {self.area():.2f}>"

    def __lt__(self, other):
        return self.area() < other.area()


class Circle(Shape):
    def __init__(self, r):
        self.r = r

    def area(self):
        return math.pi * self.r**2


class Square(Shape):
    def __init__(self, side):
        self.side = side

    def area(self):
        return self.side**2


class Node:
    def __init__(self, key):
        self.key, self.left, self.right = key, None, None


class Overdrawn(ValueError):
    def __init__(self, amount):
        super().__init__(f"{amount} too much")
        self.amount = amount


def insert(node, key):
    if node is None:
        return Node(key)
    if key < node.key:
        node.left = insert(node.left, key)
    else:
        node.right = insert(node.right, key)
    return node


def in_order(node):
    return [*in_order(node.left), node.key, *in_order(node.right)] if node else []


def tree(depth):
    return (tree(depth - 1), tree(depth - 1)) if depth else (None, None)


def size(t):
    left, right = t
    return 1 if left is None else 1 + size(left) + size(right)


@cache
def fibonacci(k):
    global calls
    calls += 1
    return k if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)


def descend(k):
    return descend(k - 1) + 1 if k else 0


def counter(step):
    total = 0

    def advance(times=1):
        nonlocal total
        total += step * times
        return total

    return advance


def withdraw(amount):
    if amount > limit:
        raise Overdrawn(amount - limit)
    return 10 // amount


def attempt(text):
    try:
        return withdraw(int(text))
    except Overdrawn as error:
        return repr(error), error.amount
    except (ValueError, KeyError) as error:
        return str(error)
    except ZeroDivisionError:
        return None
    finally:
        print("tried", text, end="; ")


if __name__ == "__main__":
    random.seed(limit)
    root = None
    for _ in range(limit):
        root = insert(root, random.randint(1, 99))
    print(in_order(root), size(tree(limit)), fibonacci(80), calls, descend(40_000), random.random())
    print(sorted([Circle(1), Square(2), Circle(0.5)]), max(Item(2), Item(2, ["a"])), Pair("p", limit))
    tick = counter(0.5)
    print(tick(), tick(limit), [f(3) for f in (abs, lambda x: x + limit)], {Colour.RED: Colour.BLUE.name})
    for shape in (Pair("q", 1), Circle(2), limit):
        match shape:
            case Pair(name, size=1) | Circle(r=name) | int(name):
                print(name)
    print([attempt(text) for text in ("2", "0", "12", "x")])
    print("leaving", file=sys.stderr)
    sys.exit(limit % 5)
