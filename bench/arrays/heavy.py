"""Large products, linear algebra, Fourier transforms and sorts, with elementwise work between them."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 1.1
PROGRAMS: list[Program] = []


def network(rng: Generator, batch: int, width: int) -> Arguments:
    shapes = (width, 2 * width), (2 * width,), (2 * width, width), (width,), (width, 10)
    weights = ((rng.normal(size=shape) / np.sqrt(width)).astype(np.float32) for shape in shapes)
    return rng.random((batch, width), np.float32), *weights


@program(PROGRAMS, network, (96, 80), (1500, 1000), (10_000, 2200))
def perceptron(x: Array, w1: Array, b1: Array, w2: Array, b2: Array, w3: Array) -> Array:
    """A network of three dense layers."""
    hidden = np.maximum(x @ w1 + b1, 0)
    hidden = np.tanh(hidden @ w2 + b2)
    return 1 / (1 + np.exp(-(hidden @ w3)))


def wave_packet(rng: Generator, n: int, steps: int) -> Arguments:
    return np.exp(0.3j * rng.normal(size=(n, n))), rng.random((n, n)), 0.01, steps


@program(PROGRAMS, wave_packet, (16, 1), (256, 20), (512, 80))
def split_step(psi: Array, potential: Array, dt: float, steps: int) -> Array:
    """A nonlinear Schroedinger equation, stepped in space and in frequency by turns."""
    k = 2 * np.pi * np.fft.fftfreq(len(psi))
    kinetic = np.exp(-0.5j * dt * (k[:, None] ** 2 + k**2))
    for _ in range(steps):
        psi = psi * np.exp(-1j * dt * (potential + np.abs(psi) ** 2))
        psi = np.fft.ifft2(kinetic * np.fft.fft2(psi))
    return psi


def samples(rng: Generator, rows: int, columns: int) -> Arguments:
    return (rng.random((rows, columns)),)


@program(PROGRAMS, samples, (150, 18), (5000, 300), (12_000, 800))
def whiten(x: Array) -> Array:
    """Remove the correlations between columns."""
    centred = x - x.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / (len(x) - 1))
    return centred @ ((axes / np.sqrt(variances + 1e-6)) @ axes.T)


def soundings(rng: Generator, n: int) -> Arguments:
    return rng.uniform(0, 10, n), rng.normal(size=n), np.linspace(0, 10, n // 2)


@program(PROGRAMS, soundings, (60,), (1500,), (5000,), tolerance=100)
def gaussian_process(x: Array, y: Array, places: Array) -> Array:
    """The mean of a smooth function at new places, given noisy values."""
    kernel = np.exp(-0.5 * np.subtract.outer(x, x) ** 2) + 0.5 * np.eye(len(x))
    return np.exp(-0.5 * np.subtract.outer(places, x) ** 2) @ np.linalg.solve(kernel, y)


@program(PROGRAMS, samples, (16, 200), (200, 8000), (800, 30_000))
def quantile_normalise(x: Array) -> Array:
    """Give every row the same distribution of values, and keep its order."""
    typical = np.sort(np.log2(1 + x), axis=1).mean(axis=0)
    ranks = np.argsort(np.argsort(x, axis=1), axis=1)
    return typical[ranks]


def integrals(rng: Generator, n: int) -> Arguments:
    return rng.random((n, n, n, n)), rng.normal(size=(n, n)) / n, np.sort(rng.normal(size=n))


@program(PROGRAMS, integrals, (8,), (40,), (76,))
def pair_correlation_energy(repulsion: Array, orbitals: Array, levels: Array) -> float:
    """Turn a tensor of rank four to a new basis, and sum its second-order energy."""
    for _ in range(4):
        repulsion = np.tensordot(repulsion, orbitals, axes=(0, 0))
    filled = len(levels) // 2
    g = repulsion[:filled, filled:, :filled, filled:]
    gap = levels[:filled, None] - levels[None, filled:] - 1
    amplitudes = g / (gap[:, :, None, None] + gap)
    return np.einsum("iajb,iajb->", amplitudes, 2 * g - g.transpose(0, 3, 2, 1))
