"""Broadcast, multiply and reduce, also in loops over windows."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 25
PROGRAMS: list[Program] = []


def samples(rng: Generator, rows: int, columns: int) -> Arguments:
    return (rng.random((rows, columns)),)


@program(PROGRAMS, samples, (30, 16), (700, 32), (2800, 32))
def pairwise_distances(points: Array) -> Array:
    """The distance between each two points, by broadcasting."""
    differences = points[:, None, :] - points[None, :, :]
    return np.sqrt((differences**2).sum(axis=-1))


def images_and_filters(rng: Generator, batch: int, n: int, inputs: int, outputs: int) -> Arguments:
    images = rng.random((batch, n, n, inputs), np.float32)
    return images, rng.standard_normal((3, 3, inputs, outputs), np.float32), rng.random(outputs, np.float32)


@program(PROGRAMS, images_and_filters, (2, 5, 3, 4), (8, 36, 16, 32), (16, 64, 32, 64))
def convolution_layer(images: Array, filters: Array, bias: Array) -> Array:
    """Apply a bank of filters to a batch of images, a window at a time."""
    batch, height, width, _ = images.shape
    size = filters.shape[0]
    out = np.empty((batch, height - size + 1, width - size + 1, filters.shape[3]), images.dtype)
    for y in range(out.shape[1]):
        for x in range(out.shape[2]):
            window = images[:, y : y + size, x : x + size, :]
            out[:, y, x, :] = (window[..., None] * filters).sum(axis=(1, 2, 3))
    return out + bias


def feature_maps(rng: Generator, batch: int, channels: int, n: int) -> Arguments:
    return rng.random((batch, channels, n, n), np.float32), 3, 2


@program(PROGRAMS, feature_maps, (2, 4, 9), (8, 32, 100), (32, 64, 160))
def max_pool(maps: Array, size: int, stride: int) -> Array:
    """The largest value in each of a grid of overlapping windows."""
    batch, channels, height, width = maps.shape
    rows, columns = (height - size) // stride + 1, (width - size) // stride + 1
    out = np.zeros((batch, channels, rows, columns), dtype=maps.dtype)
    for i in range(rows):
        for j in range(columns):
            top, left = i * stride, j * stride
            out[:, :, i, j] = np.max(maps[:, :, top : top + size, left : left + size], axis=(2, 3))
    return out


def clusters(rng: Generator, n: int, k: int, steps: int) -> Arguments:
    return rng.normal(size=(n, 8)), k, steps


@program(PROGRAMS, clusters, (100, 3, 1), (20_000, 16, 5), (100_000, 24, 10))
def k_means(points: Array, k: int, steps: int) -> tuple[Array, Array]:
    """Lloyd's algorithm, starting from the first points."""
    centres = points[:k].copy()
    labels = np.zeros(len(points), np.int64)
    for _ in range(steps):
        labels = np.argmin(np.sum((points[:, np.newaxis] - centres) ** 2, axis=2), axis=1)
        for c in range(k):
            centres[c] = points[labels == c].mean(axis=0)
    return centres, labels


def charges(rng: Generator, count: int, n: int) -> Arguments:
    return rng.random(count), rng.random(count), rng.normal(size=count), n


@program(PROGRAMS, charges, (30, 16), (400, 128), (1200, 280))
def coulomb_grid(x: Array, y: Array, charge: Array, n: int) -> Array:
    """The potential on a grid that lies a little above a plane of charges."""
    gx, gy = np.meshgrid(np.linspace(0, 1, n), np.linspace(0, 1, n))
    distance = np.sqrt((gx[:, :, None] - x) ** 2 + (gy[:, :, None] - y) ** 2 + 0.01)
    return np.sum(charge / distance, axis=2)


def picture_and_kernel(rng: Generator, n: int, size: int) -> Arguments:
    return rng.random((n, n)), rng.random((size, size))


@program(PROGRAMS, picture_and_kernel, (24, 3), (1200, 7), (2200, 9))
def filter_image(image: Array, kernel: Array) -> Array:
    """Correlate an image with a kernel, by adding up shifted copies."""
    rows, columns = image.shape
    size = len(kernel)
    padded = np.pad(image, size // 2, mode="edge")
    out = np.zeros_like(image)
    for i in range(size):
        for j in range(size):
            out += kernel[i, j] * padded[i : i + rows, j : j + columns]
    return out / kernel.sum()
