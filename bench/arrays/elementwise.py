"""Chains of elementwise operations: transcendental, integer and complex."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 6
PROGRAMS: list[Program] = []


def two_matrices(rng: Generator, rows: int, columns: int) -> Arguments:
    return rng.random((rows, columns)), rng.random((rows, columns))


@program(PROGRAMS, two_matrices, (30, 100), (3000, 1000), (15_000, 1000))
def ufunc_row_sum(x: Array, y: Array) -> Array:
    """The energy in each row of a damped ripple. It needs no temporary array."""
    r = np.sqrt(x * x + y * y)
    return (np.exp(-r) * np.sin(10.0 * r) ** 2).sum(axis=1)


def predictions(rng: Generator, n: int) -> Arguments:
    return rng.normal(size=n), rng.normal(size=n), 1.0


@program(PROGRAMS, predictions, (25_000,), (3_000_000,), (30_000_000,))
def huber_loss(predicted: Array, observed: Array, delta: float) -> float:
    """A mean error that is quadratic near zero and linear beyond."""
    error = np.abs(predicted - observed)
    return np.where(error <= delta, 0.5 * error**2, delta * (error - 0.5 * delta)).mean()


def journeys(rng: Generator, n: int) -> Arguments:
    return rng.uniform(-60, 60, n), rng.uniform(-70, 70, n), rng.uniform(-60, 60, n), rng.uniform(-70, 70, n)


@program(PROGRAMS, journeys, (1000,), (800_000,), (13_000_000,))
def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    """Distances over the Earth in kilometres, from degrees."""
    phi1, phi2 = np.radians(lat1), np.radians(lat2)
    h = (
        np.sin((phi2 - phi1) / 2) ** 2
        + np.cos(phi1) * np.cos(phi2) * np.sin(np.radians(lon2 - lon1) / 2) ** 2
    )
    return 2 * 6371.0 * np.arcsin(np.sqrt(h))


def spread_bits(x: Array) -> Array:
    x = (x | (x << 16)) & 0x0000FFFF0000FFFF
    x = (x | (x << 8)) & 0x00FF00FF00FF00FF
    x = (x | (x << 4)) & 0x0F0F0F0F0F0F0F0F
    x = (x | (x << 2)) & 0x3333333333333333
    return (x | (x << 1)) & 0x5555555555555555


def cells(rng: Generator, n: int) -> Arguments:
    return rng.integers(0, 1 << 30, n), rng.integers(0, 1 << 30, n), 1021


@program(PROGRAMS, cells, (2500,), (3_000_000,), (30_000_000,))
def morton_buckets(x: Array, y: Array, buckets: int) -> tuple[Array, Array]:
    """Each cell's place along a Z-order curve, and a hash of that."""
    code = spread_bits(x) | (spread_bits(y) << 1)
    return code, (code ^ (code >> 29)) % buckets


def coating(rng: Generator, n: int) -> Arguments:
    return rng.uniform(400.0, 800.0, n), rng.uniform(1.3, 2.4, n) + 0.05j * rng.random(n), 1.52, 120.0


@program(PROGRAMS, coating, (1000,), (900_000,), (14_000_000,))
def film_reflectance(wavelength: Array, film: Array, glass: float, thickness: float) -> Array:
    """How much light an absorbing film on glass reflects."""
    top = (1 - film) / (1 + film)
    bottom = (film - glass) / (film + glass)
    phase = np.exp(4j * np.pi * film * thickness / wavelength)
    return np.abs((top + bottom * phase) / (1 + top * bottom * phase)) ** 2


def radiance(rng: Generator, rows: int, columns: int) -> Arguments:
    return 4 * rng.random((rows, columns, 3), np.float32), 0.8


@program(PROGRAMS, radiance, (60, 70), (1400, 1600), (5000, 7000))
def tone_map(light: Array, exposure: float) -> Array:
    """Compress the range of an image, and encode it as sRGB."""
    x = exposure * light
    x = np.clip(x * (1 + x / 9) / (1 + x), 0.0, 1.0)
    return np.where(x < 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)
