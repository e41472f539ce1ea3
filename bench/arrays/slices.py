"""Python loops around short slices and dot products, where NumPy's cost for each call dominates."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 50
PROGRAMS: list[Program] = []


def positive_definite(rng: Generator, n: int) -> Arguments:
    a = rng.random((n, n))
    return (a + a.T + 2 * n * np.eye(n),)


@program(PROGRAMS, positive_definite, (10,), (350,), (1400,))
def cholesky(a: Array) -> Array:
    """The lower triangular factor, an element at a time."""
    n = a.shape[0]
    factor = np.zeros_like(a)
    for i in range(n):
        for j in range(i):
            factor[i, j] = (a[i, j] - np.dot(factor[i, :j], factor[j, :j])) / factor[j, j]
        factor[i, i] = np.sqrt(a[i, i] - np.sum(factor[i, :i] ** 2))
    return factor


@program(PROGRAMS, positive_definite, (7,), (220,), (850,))
def doolittle_lu(a: Array) -> tuple[Array, Array]:
    """The lower and upper factors, without pivoting."""
    n = len(a)
    lu = a.copy()
    for k in range(n):
        for j in range(k, n):
            lu[k, j] -= lu[k, :k] @ lu[:k, j]
        for i in range(k + 1, n):
            lu[i, k] = (lu[i, k] - lu[i, :k] @ lu[:k, k]) / lu[k, k]
    return np.tril(lu, -1) + np.eye(n), np.triu(lu)


def tall_matrix(rng: Generator, rows: int, columns: int) -> Arguments:
    return (rng.normal(size=(rows, columns)),)


@program(PROGRAMS, tall_matrix, (12, 6), (300, 200), (900, 650))
def gram_schmidt(a: Array) -> tuple[Array, Array]:
    """A QR factorisation, a column at a time."""
    n = a.shape[1]
    q = a.copy()
    r = np.zeros((n, n))
    for j in range(n):
        for i in range(j):
            r[i, j] = q[:, i].dot(q[:, j])
            q[:, j] -= r[i, j] * q[:, i]
        r[j, j] = np.linalg.norm(q[:, j])
        q[:, j] /= r[j, j]
    return q, r


def triangular_systems(rng: Generator, n: int, count: int) -> Arguments:
    return np.triu(rng.random((n, n))) + n * np.eye(n), rng.normal(size=(count, n))


@program(PROGRAMS, triangular_systems, (12, 4), (120, 450), (300, 3500))
def back_substitution(upper: Array, rights: Array) -> Array:
    """Solve a triangular system for each of many right-hand sides."""
    count, n = rights.shape
    x = np.zeros((count, n))
    for s in range(count):
        for i in range(n - 1, -1, -1):
            x[s, i] = (rights[s, i] - upper[i, i + 1 :] @ x[s, i + 1 :]) / upper[i, i]
    return x


def scatter(rng: Generator, n: int, count: int) -> Arguments:
    return rng.random((n, n)), rng.normal(size=(count, n)), 0.9


@program(PROGRAMS, scatter, (8, 5), (150, 300), (500, 1600))
def rank_k_update(moments: Array, samples: Array, memory: float) -> None:
    """Add the samples' second moments to the upper triangle of a matrix."""
    for i in range(moments.shape[0]):
        moments[i, i:] *= memory
        for sample in samples:
            moments[i, i:] += (1 - memory) * sample[i] * sample[i:]


def sparse_system(rng: Generator, n: int, sweeps: int) -> Arguments:
    starts = np.concatenate(([0], np.cumsum(rng.integers(5, 30, n))))
    columns, values = rng.integers(0, n, starts[-1]), rng.uniform(-1, 1, starts[-1])
    return starts, columns, values, rng.uniform(30, 40, n), rng.random(n), sweeps


@program(PROGRAMS, sparse_system, (40, 1), (10_000, 5), (100_000, 10))
def sparse_gauss_seidel(
    starts: Array, columns: Array, values: Array, diagonal: Array, right: Array, sweeps: int
) -> Array:
    """Relax a system whose other entries are stored as compressed rows."""
    x = np.zeros(len(right))
    for _ in range(sweeps):
        for row in range(len(right)):
            start, stop = starts[row], starts[row + 1]
            x[row] = (right[row] - np.dot(values[start:stop], x[columns[start:stop]])) / diagonal[row]
    return x


def speech(rng: Generator, frames: int, order: int) -> Arguments:
    return rng.normal(size=(frames, 160)), order


@program(PROGRAMS, speech, (2, 8), (1000, 16), (20_000, 16))
def linear_prediction(frames: Array, order: int) -> Array:
    """The coefficients that best predict each frame of a signal, by Levinson's recursion."""
    count, length = frames.shape
    coefficients = np.zeros((count, order))
    r = np.empty(order + 1)
    for f in range(count):
        for lag in range(order + 1):
            r[lag] = np.dot(frames[f, lag:], frames[f, : length - lag])
        a = coefficients[f]
        error = r[0]
        for m in range(order):
            reflection = (r[m + 1] - np.sum(a[:m] * r[m:0:-1])) / error
            a[:m] = a[:m] - reflection * a[:m][::-1]
            a[m] = reflection
            error *= 1 - reflection**2
    return coefficients
