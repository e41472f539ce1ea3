"""Programs written as scalar loops. The first four have an independent outer loop, and the rest have none."""

import math

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

PROGRAMS: list[Program] = []


def numbers(rng: Generator, *values: int) -> Arguments:
    return values


@program(PROGRAMS, numbers, (4, 50), (140, 100), (470, 200), independent=True)
def mandelbrot(size: int, limit: int) -> Array:
    """How many steps each point takes to escape."""
    times = np.zeros((size, size), np.int64)
    for i in range(size):
        for j in range(size):
            cx = 3.0 * j / size - 2.0
            cy = 3.0 * i / size - 1.5
            x = y = 0.0
            n = 0
            while n < limit and x * x + y * y <= 4.0:
                x, y = x * x - y * y + cx, 2.0 * x * y + cy
                n += 1
            times[i, j] = n
    return times


def bodies(rng: Generator, n: int) -> Arguments:
    return rng.normal(size=(n, 3)), rng.uniform(0.5, 2.0, n), 0.01


@program(PROGRAMS, bodies, (6,), (180,), (820,), independent=True)
def pair_forces(position: Array, mass: Array, softening: float) -> Array:
    """The gravitational acceleration of each body."""
    n = len(mass)
    acceleration = np.empty((n, 3))
    for i in range(n):
        ax = ay = az = 0.0
        for j in range(n):
            dx = position[j, 0] - position[i, 0]
            dy = position[j, 1] - position[i, 1]
            dz = position[j, 2] - position[i, 2]
            squared = dx * dx + dy * dy + dz * dz + softening
            pull = mass[j] / (squared * math.sqrt(squared))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        acceleration[i, 0] = ax
        acceleration[i, 1] = ay
        acceleration[i, 2] = az
    return acceleration


def options(rng: Generator, n: int) -> Arguments:
    return rng.uniform(50, 150, n), rng.uniform(50, 150, n), rng.uniform(0.25, 5, n), 0.03, 0.3


def normal_cdf(x: float) -> float:
    return 0.5 * (1.0 + math.erf(x / math.sqrt(2.0)))


@program(PROGRAMS, options, (30,), (30_000,), (600_000,), independent=True)
def black_scholes(spot: Array, strike: Array, years: Array, rate: float, volatility: float) -> Array:
    """The prices of European call options."""
    price = np.empty(len(spot))
    for i in range(len(spot)):
        spread = volatility * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        price[i] = spot[i] * normal_cdf(d) - strike[i] * math.exp(-rate * years[i]) * normal_cdf(d - spread)
    return price


def sparse_system(rng: Generator, n: int) -> Arguments:
    starts = np.concatenate(([0], np.cumsum(rng.integers(5, 25, n))))
    return starts, rng.integers(0, n, starts[-1]), rng.normal(size=starts[-1]), rng.normal(size=n)


@program(PROGRAMS, sparse_system, (14,), (14_000,), (250_000,), independent=True)
def sparse_product(starts: Array, columns: Array, values: Array, x: Array) -> Array:
    """A matrix in compressed rows, times a vector."""
    y = np.empty(len(starts) - 1)
    for row in range(len(y)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total
    return y


def two_genes(rng: Generator, n: int) -> Arguments:
    return rng.integers(0, 4, n, np.uint8), rng.integers(0, 4, n, np.uint8)


@program(PROGRAMS, two_genes, (7,), (220,), (1000,))
def edit_distance(a: Array, b: Array) -> int:
    """The fewest insertions, deletions and substitutions that turn one sequence into the other."""
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(len(a) + 1):
        table[i, 0] = i
    for j in range(len(b) + 1):
        table[0, j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[len(a), len(b)]


def noise(rng: Generator, n: int) -> Arguments:
    return (rng.normal(size=n),)


def sift_down(heap: Array, root: int, end: int) -> None:
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and heap[child] < heap[child + 1]:
            child += 1
        if heap[root] >= heap[child]:
            break
        heap[root], heap[child] = heap[child], heap[root]
        root = child


@program(PROGRAMS, noise, (30,), (9000,), (130_000,))
def heap_sort(a: Array) -> None:
    """Sort in place."""
    for root in range(len(a) // 2 - 1, -1, -1):
        sift_down(a, root, len(a))
    for end in range(len(a) - 1, 0, -1):
        a[0], a[end] = a[end], a[0]
        sift_down(a, 0, end)


def readings(rng: Generator, n: int) -> Arguments:
    return np.cumsum(rng.normal(0, 0.1, n)) + rng.normal(size=n), rng.uniform(0.5, 2.0, n), 0.01


@program(PROGRAMS, readings, (60,), (60_000,), (1_100_000,))
def kalman_filter(measured: Array, variances: Array, drift: float) -> Array:
    """Track a random walk through noisy readings, and distrust the outliers among them."""
    track = np.empty(len(measured))
    estimate = 0.0
    doubt = 1.0
    for i, (reading, variance) in enumerate(zip(measured, variances)):
        doubt += drift
        surprise = reading - estimate
        gain = doubt / (doubt + variance * max(1.0, abs(surprise) / 3.0))
        estimate += gain * surprise
        doubt *= 1.0 - gain
        track[i] = estimate
    return track


def count_placements(board: int, columns: int, rising: int, falling: int) -> int:
    if columns == board:
        return 1
    count = 0
    free = board & ~(columns | rising | falling)
    while free:
        queen = free & -free
        free -= queen
        count += count_placements(board, columns | queen, (rising | queen) << 1, (falling | queen) >> 1)
    return count


@program(PROGRAMS, numbers, (6,), (11,), (13,))
def queens(n: int) -> int:
    """The ways to place n queens so that none attacks another, by backtracking."""
    return count_placements((1 << n) - 1, 0, 0, 0)
