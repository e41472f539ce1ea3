"""Sweeps and recurrences along one axis, mostly over strided slices."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 8
PROGRAMS: list[Program] = []


def right_sides(rng: Generator, rows: int, columns: int) -> Arguments:
    return rng.uniform(3.0, 4.0, (rows, columns)), rng.random((rows, columns))


@program(PROGRAMS, right_sides, (20, 10), (1600, 1200), (6000, 3000))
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


def implicit_half_step(u: Array, r: float) -> Array:
    """Diffuse explicitly down the columns and implicitly along the rows. The edges stay as they are."""
    n = u.shape[1]
    new = u.copy()
    gain = np.zeros(n)
    for j in range(1, n - 1):
        gain[j] = r / (1 + 2 * r - r * gain[j - 1])
        right = u[1:-1, j] + r * (u[2:, j] - 2 * u[1:-1, j] + u[:-2, j])
        new[1:-1, j] = (right / r + new[1:-1, j - 1]) * gain[j]
    for j in range(n - 2, 0, -1):
        new[1:-1, j] += gain[j] * new[1:-1, j + 1]
    return new


def plate(rng: Generator, n: int, steps: int) -> Arguments:
    return rng.random((n, n)), 0.8, steps


@program(PROGRAMS, plate, (7, 1), (300, 12), (700, 60))
def adi_heat(u: Array, r: float, steps: int) -> Array:
    """The heat equation by alternating directions."""
    for _ in range(steps):
        u = implicit_half_step(u, r)
        u = implicit_half_step(u.T, r).T
    return u


def photograph(rng: Generator, rows: int, columns: int) -> Arguments:
    return rng.random((rows, columns), np.float32), 0.7


@program(PROGRAMS, photograph, (7, 7), (1400, 1800), (5000, 6000), tolerance=10)
def recursive_blur(image: Array, pole: float) -> Array:
    """Blur with a second-order recursive filter, run both ways along both axes."""
    rows, columns = image.shape
    a, b1, b2 = (1 - pole) ** 2, 2 * pole, -(pole**2)
    out = image.copy()
    for j in range(2, columns):
        out[:, j] = a * out[:, j] + b1 * out[:, j - 1] + b2 * out[:, j - 2]
    for j in range(columns - 3, -1, -1):
        out[:, j] = a * out[:, j] + b1 * out[:, j + 1] + b2 * out[:, j + 2]
    for i in range(2, rows):
        out[i, :] = a * out[i, :] + b1 * out[i - 1, :] + b2 * out[i - 2, :]
    for i in range(rows - 3, -1, -1):
        out[i, :] = a * out[i, :] + b1 * out[i + 1, :] + b2 * out[i + 2, :]
    return out


def atmosphere(rng: Generator, n: int, levels: int) -> Arguments:
    return rng.uniform(0.0, 0.2, (n, n, levels)), rng.uniform(220.0, 300.0, (n, n, levels))


@program(PROGRAMS, atmosphere, (6, 6), (160, 60), (550, 80))
def radiative_fluxes(depth: Array, temperature: Array) -> tuple[Array, Array]:
    """The heating of each layer of a grey atmosphere, and the flux that leaves at the top."""
    nx, ny, levels = depth.shape
    transmission = np.exp(-1.66 * depth)
    emission = 5.67e-8 * temperature**4 * (1 - transmission)
    down = np.zeros((nx, ny, levels + 1))
    up = np.zeros((nx, ny, levels + 1))
    for k in range(levels):
        down[:, :, k + 1] = down[:, :, k] * transmission[:, :, k] + emission[:, :, k]
    up[:, :, -1] = 5.67e-8 * temperature[:, :, -1] ** 4
    for k in range(levels - 1, -1, -1):
        up[:, :, k] = up[:, :, k + 1] * transmission[:, :, k] + emission[:, :, k]
    return np.diff(up - down), up[:, :, 0]


def weather(rng: Generator, sites: int, days: int) -> Arguments:
    return rng.exponential(3.0, (sites, days)), rng.uniform(0, 5, (sites, days)), rng.uniform(50, 150, sites)


@program(PROGRAMS, weather, (20, 10), (1500, 1800), (6000, 5000))
def soil_runoff(rain: Array, demand: Array, capacity: Array) -> Array:
    """The running total of the water that overflows each site's soil."""
    water = 0.5 * capacity
    runoff = np.empty_like(rain)
    for day in range(rain.shape[1]):
        water = water + rain[:, day] - demand[:, day] * water / capacity
        runoff[:, day] = np.maximum(water - capacity, 0.0)
        water = np.clip(water, 0.0, capacity)
    return np.cumsum(runoff, axis=1)


def edges(rng: Generator, rows: int, columns: int) -> Arguments:
    return (rng.integers(0, 256, (rows, columns), np.int32),)


@program(PROGRAMS, edges, (20, 16), (2000, 2500), (7000, 8000))
def cheapest_seam(energy: Array) -> tuple[int, int]:
    """The end and the cost of the cheapest connected path from the left of an image to the right."""
    cost = energy.copy()
    for j in range(1, cost.shape[1]):
        before = cost[:, j - 1]
        cost[1:-1, j] += np.minimum(np.minimum(before[:-2], before[2:]), before[1:-1])
        cost[0, j] += min(before[0], before[1])
        cost[-1, j] += min(before[-2], before[-1])
    end = int(np.argmin(cost[:, -1]))
    return end, int(cost[end, -1])
