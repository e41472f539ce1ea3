"""Outer-product and min-plus updates of a whole matrix."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 6
PROGRAMS: list[Program] = []


def road_lengths(rng: Generator, n: int) -> Arguments:
    lengths = rng.integers(1, 1000, (n, n), np.int32)
    np.fill_diagonal(lengths, 0)
    return (lengths,)


@program(PROGRAMS, road_lengths, (18,), (230,), (560,))
def floyd_warshall(distance: Array) -> None:
    """Shorten each distance, in place, to that of the best path."""
    for k in range(distance.shape[0]):
        distance[:] = np.minimum(distance, distance[:, k, None] + distance[k, :])


def linear_system(rng: Generator, n: int) -> Arguments:
    return rng.normal(size=(n, n)) + 3 * np.sqrt(n) * np.eye(n)[rng.permutation(n)], rng.normal(size=n)


@program(PROGRAMS, linear_system, (6,), (480,), (1300,))
def gaussian_elimination(a: Array, b: Array) -> Array:
    """Solve a system, with partial pivoting."""
    n = len(b)
    m = np.concatenate((a, b[:, None]), axis=1)
    for k in range(n - 1):
        pivot = k + int(np.argmax(np.abs(m[k:, k])))
        m[[k, pivot]] = m[[pivot, k]]
        m[k + 1 :, k:] -= np.outer(m[k + 1 :, k] / m[k, k], m[k, k:])
    x = np.zeros(n)
    for k in range(n - 1, -1, -1):
        x[k] = (m[k, n] - m[k, k + 1 : n] @ x[k + 1 :]) / m[k, k]
    return x


def links(rng: Generator, n: int) -> Arguments:
    return (rng.random((n, n)) < 1.5 / n,)


@program(PROGRAMS, links, (22,), (1000,), (2700,))
def transitive_closure(linked: Array) -> Array:
    """Which nodes of a directed graph lead to which."""
    reach = linked.copy()
    for k in range(len(reach)):
        reach |= reach[:, k : k + 1] & reach[k]
    return reach


def fares(rng: Generator, n: int) -> Arguments:
    return rng.uniform(1, 100, (n, n)), rng.uniform(1, 100, (n, n))


@program(PROGRAMS, fares, (16,), (380,), (950,))
def min_plus_product(first: Array, second: Array) -> Array:
    """The cheapest journey of two legs between each two places."""
    best = np.full((first.shape[0], second.shape[1]), np.inf)
    for k in range(first.shape[1]):
        np.minimum(best, np.add.outer(first[:, k], second[k]), out=best)
    return best


def observations(rng: Generator, count: int, n: int) -> Arguments:
    return rng.normal(size=(count, n)), rng.normal(size=count)


@program(PROGRAMS, observations, (6, 12), (400, 300), (1500, 650))
def recursive_least_squares(inputs: Array, outputs: Array) -> tuple[Array, Array]:
    """Fit a linear model an observation at a time, with a rank-one update of its covariance."""
    n = inputs.shape[1]
    weights = np.zeros(n)
    covariance = np.eye(n)
    for x, y in zip(inputs, outputs):
        spread = covariance @ x
        gain = spread / (1.0 + x @ spread)
        weights += gain * (y - x @ weights)
        covariance -= np.outer(gain, spread)
    return weights, covariance
