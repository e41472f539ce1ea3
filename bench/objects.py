"""Programs in plain Python, without NumPy: lists of lists, small classes, dicts and strings."""

import math
from collections import deque
from dataclasses import dataclass

from numpy.random import Generator

from program import Arguments, Program, program

PROGRAMS: list[Program] = []

Matrix = list[list[float]]


def two_matrices(rng: Generator, n: int) -> Arguments:
    return rng.random((n, n)).tolist(), rng.random((n, n)).tolist()


@program(PROGRAMS, two_matrices, (10,), (110,), (300,))
def matrix_product(a: Matrix, b: Matrix) -> Matrix:
    c = [[0.0] * len(b[0]) for _ in a]
    for i in range(len(a)):
        for j in range(len(b[0])):
            total = 0.0
            for k in range(len(b)):
                total += a[i][k] * b[k][j]
            c[i][j] = total
    return c


def colony(rng: Generator, n: int, steps: int) -> Arguments:
    return rng.integers(0, 2, (n, n)).tolist(), steps


@program(PROGRAMS, colony, (7, 1), (64, 14), (160, 45))
def game_of_life(grid: list[list[int]], steps: int) -> list[list[int]]:
    """On a torus."""
    n = len(grid)
    for _ in range(steps):
        after = [[0] * n for _ in range(n)]
        for y in range(n):
            for x in range(n):
                near = -grid[y][x]
                for dy in (-1, 0, 1):
                    for dx in (-1, 0, 1):
                        near += grid[(y + dy) % n][(x + dx) % n]
                if near == 3 or (near == 2 and grid[y][x]):
                    after[y][x] = 1
        grid = after
    return grid


@dataclass
class Body:
    x: float
    y: float
    vx: float
    vy: float
    mass: float

    def pull(self, other: "Body", dt: float) -> None:
        dx, dy = other.x - self.x, other.y - self.y
        strength = dt * other.mass / (dx * dx + dy * dy + 0.01) ** 1.5
        self.vx += strength * dx
        self.vy += strength * dy


def bodies(rng: Generator, n: int, steps: int) -> Arguments:
    return [Body(*row) for row in rng.random((n, 5)).tolist()], steps


@program(PROGRAMS, bodies, (5, 10), (40, 150), (100, 500))
def orbits(system: list[Body], steps: int) -> list[tuple[float, float]]:
    for _ in range(steps):
        for body in system:
            for other in system:
                if other is not body:
                    body.pull(other, 1e-4)
        for body in system:
            body.x += 1e-4 * body.vx
            body.y += 1e-4 * body.vy
    return [(body.x, body.y) for body in system]


@dataclass
class Vector:
    x: float
    y: float
    z: float

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def dot(self, other: "Vector") -> float:
        return self.x * other.x + self.y * other.y + self.z * other.z


@dataclass
class Sphere:
    centre: Vector
    radius: float

    def distance_along(self, origin: Vector, ray: Vector) -> float | None:
        offset = self.centre - origin
        along = offset.dot(ray)
        inside = self.radius**2 - offset.dot(offset) + along**2
        return along - math.sqrt(inside) if inside >= 0 else None


def scene(rng: Generator, spheres: int, pixels: int) -> Arguments:
    return [Sphere(Vector(x, y, z + 5), 0.5) for x, y, z in rng.normal(size=(spheres, 3)).tolist()], pixels


@program(PROGRAMS, scene, (3, 5), (12, 80), (24, 250))
def ray_cast(spheres: list[Sphere], pixels: int) -> list[float]:
    """The depth of the nearest sphere behind each pixel."""
    eye, depths = Vector(0.0, 0.0, 0.0), []
    for row in range(pixels):
        for column in range(pixels):
            u, v = column / pixels - 0.5, row / pixels - 0.5
            ray = Vector(u, v, math.sqrt(1.0 - u * u - v * v))
            nearest = math.inf
            for sphere in spheres:
                distance = sphere.distance_along(eye, ray)
                if distance is not None and distance < nearest:
                    nearest = distance
            depths.append(nearest)
    return depths


class Node:
    def __init__(self, key: int) -> None:
        self.key = key
        self.left: Node | None = None
        self.right: Node | None = None


def height(node: Node | None) -> int:
    return 0 if node is None else 1 + max(height(node.left), height(node.right))


def keys(rng: Generator, n: int) -> Arguments:
    return (rng.permutation(n).tolist(),)


@program(PROGRAMS, keys, (80,), (40_000,), (400_000,))
def search_tree(items: list[int]) -> int:
    """The height of a binary tree into which the items are put in turn."""
    root = Node(items[0])
    for key in items[1:]:
        node = root
        while True:
            child = node.left if key < node.key else node.right
            if child is None:
                break
            node = child
        if key < node.key:
            node.left = Node(key)
        else:
            node.right = Node(key)
    return height(root)


def prose(rng: Generator, n: int) -> Arguments:
    words = ["".join(rng.choice(list("etaoinshr"), rng.integers(2, 8))) for _ in range(500)]
    return (" ".join(words[k % 500] for k in rng.zipf(1.3, n)),)


@program(PROGRAMS, prose, (150,), (150_000,), (3_000_000,))
def letter_counts(text: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for letter in text:
        if letter != " ":
            counts[letter] = counts.get(letter, 0) + 1
    return counts


def formulas(rng: Generator, n: int) -> Arguments:
    pieces = ["(", ")", " + ", " * ", "x1", "rate", "42", "3.14", "  "]
    return ("".join(rng.choice(pieces, n)),)


@program(PROGRAMS, formulas, (200,), (200_000,), (4_000_000,))
def count_tokens(source: str) -> tuple[int, int, int]:
    names = numbers = symbols = i = 0
    while i < len(source):
        c = source[i]
        if c.isalpha():
            while i < len(source) and source[i].isalnum():
                i += 1
            names += 1
        elif c.isdigit():
            while i < len(source) and source[i] in "0123456789.":
                i += 1
            numbers += 1
        else:
            symbols += c != " "
            i += 1
    return names, numbers, symbols


def two_strands(rng: Generator, n: int) -> Arguments:
    return tuple("".join(rng.choice(list("ACGT"), n)) for _ in range(2))


@program(PROGRAMS, two_strands, (18,), (600,), (2500,))
def common_subsequence(a: str, b: str) -> int:
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            table[i + 1][j + 1] = table[i][j] + 1 if x == y else max(table[i][j + 1], table[i + 1][j])
    return table[-1][-1]


def maze(rng: Generator, n: int) -> Arguments:
    walls = rng.random((n, n)) < 0.2
    walls[:2, :2] = False
    return (["".join("#" if wall else "." for wall in row) for row in walls],)


@program(PROGRAMS, maze, (9,), (280,), (1200,))
def flood_fill(rows: list[str]) -> list[list[int]]:
    """The steps from the corner of a maze to each of its cells."""
    steps = [[-1] * len(row) for row in rows]
    steps[0][0] = 0
    queue = deque([(0, 0)])
    while queue:
        y, x = queue.popleft()
        for v, u in ((y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)):
            if 0 <= v < len(rows) and 0 <= u < len(rows[v]) and rows[v][u] == "." and steps[v][u] < 0:
                steps[v][u] = steps[y][x] + 1
                queue.append((v, u))
    return steps


def limit(rng: Generator, n: int) -> Arguments:
    return (n,)


@program(PROGRAMS, limit, (800,), (700_000,), (10_000_000,))
def prime_sum(n: int) -> int:
    is_prime = [True] * n
    for p in range(2, math.isqrt(n) + 1):
        if is_prime[p]:
            for multiple in range(p * p, n, p):
                is_prime[multiple] = False
    return sum(p for p in range(2, n) if is_prime[p])
