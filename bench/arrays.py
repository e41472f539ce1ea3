"""Programs written with NumPy's array operations."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

PROGRAMS: list[Program] = []


def two_matrices(rng: Generator, rows: int, columns: int) -> Arguments:
    return rng.random((rows, columns)), rng.random((rows, columns))


@program(PROGRAMS, two_matrices, (30, 100), (3000, 1000), (15_000, 1000))
def ufunc_row_sum(x: Array, y: Array) -> Array:
    """The energy in each row of a damped ripple. It needs no temporary array."""
    r = np.sqrt(x * x + y * y)
    return (np.exp(-r) * np.sin(10.0 * r) ** 2).sum(axis=1)


def two_plates(rng: Generator, n: int, steps: int) -> Arguments:
    plate = rng.random((n, n))
    return plate, plate.copy(), steps


@program(PROGRAMS, two_plates, (32, 2), (700, 15), (1500, 45))
def jacobi_2d(a: Array, b: Array, steps: int) -> None:
    """A five-point stencil, from each array to the other in turn. It needs no temporary array."""
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1])
        a[1:-1, 1:-1] = 0.2 * (b[1:-1, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:] + b[:-2, 1:-1] + b[2:, 1:-1])


def logits(rng: Generator, rows: int, columns: int) -> Arguments:
    return (rng.standard_normal((rows, columns), np.float32),)


@program(PROGRAMS, logits, (100, 200), (12_000, 1000), (100_000, 1000))
def softmax(x: Array) -> Array:
    """Turn each row into probabilities."""
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def samples(rng: Generator, rows: int, columns: int) -> Arguments:
    return (rng.random((rows, columns)),)


@program(PROGRAMS, samples, (200, 50), (40_000, 200), (250_000, 200))
def z_scores(x: Array) -> Array:
    """Give each column a mean of 0 and a variance of 1."""
    centred = x - x.mean(axis=0)
    return centred / np.sqrt((centred**2).mean(axis=0))


@program(PROGRAMS, samples, (30, 16), (700, 32), (1400, 32))
def pairwise_distances(points: Array) -> Array:
    """The distance between each two points, by broadcasting."""
    differences = points[:, None, :] - points[None, :, :]
    return np.sqrt((differences**2).sum(axis=-1))


def predictions(rng: Generator, n: int) -> Arguments:
    return rng.normal(size=n), rng.normal(size=n), 1.0


@program(PROGRAMS, predictions, (10_000,), (4_000_000,), (40_000_000,))
def huber_loss(predicted: Array, observed: Array, delta: float) -> float:
    """A mean error that is quadratic near zero and linear beyond."""
    error = np.abs(predicted - observed)
    return np.where(error <= delta, 0.5 * error**2, delta * (error - 0.5 * delta)).mean()


def right_sides(rng: Generator, rows: int, columns: int) -> Arguments:
    return rng.uniform(3.0, 4.0, (rows, columns)), rng.random((rows, columns))


@program(PROGRAMS, right_sides, (20, 10), (1200, 900), (6000, 3000))
def tridiagonal_sweep(diagonal: Array, right: Array) -> Array:
    """Solve one system for each row, with -1 beside the diagonal, by sweeping along the columns."""
    n = right.shape[1]
    p = np.empty_like(right)
    x = np.empty_like(right)
    p[:, 0] = 1.0 / diagonal[:, 0]
    x[:, 0] = right[:, 0] * p[:, 0]
    for j in range(1, n):
        p[:, j] = 1.0 / (diagonal[:, j] - p[:, j - 1])
        x[:, j] = (right[:, j] + x[:, j - 1]) * p[:, j]
    for j in range(n - 2, -1, -1):
        x[:, j] += p[:, j] * x[:, j + 1]
    return x


def road_lengths(rng: Generator, n: int) -> Arguments:
    lengths = rng.integers(1, 1000, (n, n), np.int32)
    np.fill_diagonal(lengths, 0)
    return (lengths,)


@program(PROGRAMS, road_lengths, (18,), (230,), (560,))
def floyd_warshall(distance: Array) -> None:
    """Shorten each distance, in place, to that of the best path."""
    for k in range(distance.shape[0]):
        distance[:] = np.minimum(distance, distance[:, k, None] + distance[k, :])
