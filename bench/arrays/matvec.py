"""Chains of matrix-vector products. From the medium size on, the matrices are far larger than any cache."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 2
PROGRAMS: list[Program] = []


def rectangular_system(rng: Generator, rows: int, columns: int, steps: int) -> Arguments:
    a = rng.random((rows, columns))
    a -= 0.5
    return a, rng.random(rows), steps


@program(PROGRAMS, rectangular_system, (160, 100, 8), (6000, 4000, 5), (10_000, 6000, 45))
def landweber(a: Array, b: Array, steps: int) -> Array:
    """Approach a least-squares solution, with a product by the matrix and one by its transpose."""
    x = np.zeros(a.shape[1])
    for _ in range(steps):
        x += a.T @ (b - a @ x) / a.shape[0]
    return x


def square_system(rng: Generator, n: int, steps: int) -> Arguments:
    a, b, _ = rectangular_system(rng, n, n, steps)
    np.fill_diagonal(a, np.sqrt(n) * rng.uniform(1, 50, n))
    return a, b, steps


@program(PROGRAMS, square_system, (80, 4), (5000, 4), (8000, 30))
def biconjugate_gradients(a: Array, b: Array, steps: int) -> Array:
    """Approach the solution of a system that is not symmetric."""
    x = np.zeros_like(b)
    r, r_dual, p, p_dual = b.copy(), b.copy(), b.copy(), b.copy()
    rho = np.dot(r_dual, r)
    for _ in range(steps):
        q = np.dot(a, p)
        q_dual = np.dot(p_dual, a)
        alpha = rho / np.dot(p_dual, q)
        x += alpha * p
        r -= alpha * q
        r_dual -= alpha * q_dual
        rho, rho_before = np.dot(r_dual, r), rho
        p = r + rho / rho_before * p
        p_dual = r_dual + rho / rho_before * p_dual
    return x


def positive_matrix(rng: Generator, n: int, steps: int) -> Arguments:
    return rng.random((n, n)), steps


@program(PROGRAMS, positive_matrix, (100, 10), (5000, 8), (8000, 60))
def power_iteration(a: Array, steps: int) -> tuple[float, Array]:
    """The largest eigenvalue and its vector."""
    v = np.ones(len(a))
    for _ in range(steps):
        w = a @ v
        v = w / np.linalg.norm(w)
    return np.dot(v, a @ v), v


def curvature(rng: Generator, n: int) -> Arguments:
    s = rng.normal(size=n)
    return rng.random((n, n)), s, s + 0.1 * rng.normal(size=n), rng.normal(size=n)


@program(PROGRAMS, curvature, (150,), (3500,), (9000,))
def quasi_newton_step(inverse: Array, s: Array, y: Array, gradient: Array) -> Array:
    """Give an inverse Hessian an update of rank two, in place, and return the next direction."""
    hy, yh = inverse @ y, y @ inverse
    inverse += np.outer(s, s / (s @ y)) - np.outer(hy, yh / (y @ hy))
    return -(inverse @ gradient)


def patients(rng: Generator, rows: int, columns: int, steps: int) -> Arguments:
    features = rng.random((rows, columns), np.float32)
    features -= 0.5
    return features, (features[:, :5].sum(axis=1) > 0).astype(np.float32), 0.5, steps


@program(PROGRAMS, patients, (300, 50, 6), (100_000, 500, 4), (250_000, 500, 40), tolerance=10)
def logistic_regression(features: Array, labels: Array, rate: float, steps: int) -> Array:
    """Fit a classifier by gradient descent."""
    weights = np.zeros(features.shape[1], dtype=features.dtype)
    for _ in range(steps):
        p = 1 / (1 + np.exp(-features.dot(weights)))
        weights -= rate * features.T.dot(p - labels) / len(labels)
    return weights
