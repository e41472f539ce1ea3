"""Normalisation by rows and by columns: a reduction, and then the same elements again."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 6
PROGRAMS: list[Program] = []


def logits(rng: Generator, rows: int, columns: int) -> Arguments:
    return (rng.standard_normal((rows, columns), np.float32),)


@program(PROGRAMS, logits, (100, 200), (12_000, 1000), (250_000, 1000))
def softmax(x: Array) -> Array:
    """Turn each row into probabilities."""
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def samples(rng: Generator, rows: int, columns: int) -> Arguments:
    return (rng.random((rows, columns)),)


@program(PROGRAMS, samples, (400, 50), (40_000, 200), (700_000, 200))
def z_scores(x: Array) -> Array:
    """Give each column a mean of 0 and a variance of 1."""
    centred = x - x.mean(axis=0)
    return centred / np.sqrt((centred**2).mean(axis=0))


def activations(rng: Generator, batch: int, tokens: int, width: int) -> Arguments:
    x = rng.standard_normal((batch, tokens, width), np.float32)
    return x, rng.random(width, np.float32), rng.random(width, np.float32)


@program(PROGRAMS, activations, (2, 32, 256), (32, 512, 768), (256, 512, 1024))
def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    """Standardise the features of each token."""
    mean = np.mean(x, axis=-1, keepdims=True)
    variance = np.var(x, axis=-1, keepdims=True)
    return gain * (x - mean) / np.sqrt(variance + 1e-5) + bias


def feature_maps(rng: Generator, batch: int, channels: int, n: int) -> Arguments:
    return 3 * rng.random((batch, channels, n, n), np.float32), np.zeros(channels, np.float32)


# In Fortran order NumPy adds these floats up one by one, and its own sums are that far out.
@program(PROGRAMS, feature_maps, (4, 8, 20), (64, 64, 56), (256, 160, 64), tolerance=100)
def batch_norm(x: Array, running_mean: Array) -> Array:
    """Standardise and rectify each channel of a batch of images, and keep track of its mean."""
    mean = x.mean(axis=(0, 2, 3))
    deviation = x.std(axis=(0, 2, 3))
    running_mean *= 0.9
    running_mean += 0.1 * mean
    return np.maximum((x - mean.reshape(1, -1, 1, 1)) / deviation.reshape(1, -1, 1, 1), 0)


def labelled_scores(rng: Generator, rows: int, classes: int) -> Arguments:
    return 8 * rng.random((rows, classes)), rng.integers(0, classes, rows)


@program(PROGRAMS, labelled_scores, (160, 50), (60_000, 100), (800_000, 100))
def cross_entropy(scores: Array, labels: Array) -> tuple[float, float]:
    """The loss and the accuracy of a classifier."""
    shifted = scores - np.max(scores, axis=1)[:, np.newaxis]
    log_p = shifted - np.log(np.sum(np.exp(shifted), axis=1))[:, np.newaxis]
    loss = -log_p[np.arange(len(labels)), labels].mean()
    return loss, np.mean(np.argmax(scores, axis=1) == labels)


@program(PROGRAMS, samples, (150, 50), (25_000, 300), (300_000, 300))
def unit_spectra(x: Array) -> Array:
    """Scale each column to run from 0 to 1, and then each row to a length of 1."""
    low, high = x.min(axis=0), x.max(axis=0)
    scaled = (x - low) / (high - low)
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
