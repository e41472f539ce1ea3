"""Masks and indices: masked updates and means, compaction, gathers and histograms."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 6
PROGRAMS: list[Program] = []


def readings(rng: Generator, n: int) -> Arguments:
    values = rng.normal(10.0, 8.0, n)
    values[rng.random(n) < 0.05] = np.nan
    return values, 25.0


@program(PROGRAMS, readings, (12_000,), (6_000_000,), (60_000_000,))
def clean_readings(values: Array, limit: float) -> int:
    """Fill the gaps in a record with its mean, and rein in its outliers. Return how many gaps there were."""
    missing = np.isnan(values)
    values[missing] = values[~missing].mean()
    values[values < 0] = 0.0
    high = values > limit
    values[high] = limit + np.log1p(values[high] - limit)
    return int(np.count_nonzero(missing))


def galaxy(rng: Generator, n: int, rings: int) -> Arguments:
    return rng.random((n, n)), rings


@program(PROGRAMS, galaxy, (32, 4), (1000, 80), (2500, 200))
def radial_profile(image: Array, rings: int) -> Array:
    """The mean brightness in each ring around the centre of an image."""
    n = image.shape[0]
    y, x = np.mgrid[0:n, 0:n]
    radius = np.sqrt((x - n // 2) ** 2 + (y - n // 2) ** 2)
    width = (n // 2 - 0.123) / rings
    profile = np.empty(rings)
    for i in range(rings):
        profile[i] = image[(radius >= i * width) & (radius < (i + 1) * width)].mean()
    return profile


def collisions(rng: Generator, n: int) -> Arguments:
    px, py, pz = (rng.normal(0.0, 20.0, n) for _ in range(3))
    return px, py, pz, rng.integers(-1, 2, n, np.int8)


@program(PROGRAMS, collisions, (3000,), (1_500_000,), (30_000_000,))
def select_tracks(px: Array, py: Array, pz: Array, charge: Array) -> tuple[Array, Array]:
    """The momenta of the particles that pass some cuts, and a spectrum of them."""
    transverse = np.sqrt(px**2 + py**2)
    keep = (transverse > 15.0) & (np.abs(pz) < 2 * transverse) & (charge != 0)
    spectrum, _ = np.histogram(transverse[keep], bins=50, range=(0.0, 100.0))
    return np.stack((px[keep], py[keep], pz[keep]), axis=1), spectrum


def map_and_places(rng: Generator, n: int, count: int) -> Arguments:
    return rng.random((n, n)), rng.uniform(0, n - 1, count), rng.uniform(0, n - 1, count)


@program(PROGRAMS, map_and_places, (32, 2000), (512, 1_500_000), (1024, 18_000_000))
def bilinear_samples(grid: Array, x: Array, y: Array) -> Array:
    """Interpolate a grid at scattered places."""
    i, j = np.floor(y).astype(np.int64), np.floor(x).astype(np.int64)
    s, t = y - i, x - j
    upper = (1 - t) * grid[i, j] + t * grid[i, j + 1]
    lower = (1 - t) * grid[i + 1, j] + t * grid[i + 1, j + 1]
    return (1 - s) * upper + s * lower


def plasma(rng: Generator, count: int, cells: int) -> Arguments:
    return rng.uniform(0, cells, count), rng.normal(size=count), cells


@program(PROGRAMS, plasma, (4000, 32), (3_000_000, 1024), (30_000_000, 4096), tolerance=100)
def particle_in_cell(position: Array, velocity: Array, cells: int) -> Array:
    """Spread the particles' charge over a ring of cells, and kick them with its field."""
    left = position.astype(np.int64)
    right = (left + 1) % cells
    share = position - left
    density = np.zeros(cells)
    np.add.at(density, left, 1 - share)
    np.add.at(density, right, share)
    field = np.cumsum(density / density.mean() - 1)
    velocity += 0.1 * ((1 - share) * field[left] + share * field[right])
    return density


def survey(rng: Generator, n: int, bins: int) -> Arguments:
    return rng.random(n), rng.normal(size=n), np.linspace(0, 1, bins + 1) ** 1.5


@program(PROGRAMS, survey, (4000, 8), (1_000_000, 64), (16_000_000, 128))
def binned_statistics(x: Array, y: Array, edges: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation of y, in uneven bins of x."""
    bins = np.searchsorted(edges, x, side="right") - 1
    counts = np.bincount(bins)
    means = np.bincount(bins, weights=y) / counts
    return means, np.sqrt(np.bincount(bins, weights=(y - means[bins]) ** 2) / counts)
