"""The compiled part of the package."""

import numpy as np
from numpy.typing import NDArray

import anfora


@anfora.export
def drop(n: int, wavelength: float = 8.0) -> NDArray[np.float64]:
    """Return an n x n pond with rings around its centre."""
    x = np.arange(n) - n / 2
    r = np.hypot(x[:, None], x)
    return np.cos(2 * np.pi * r / wavelength) / (1 + r)


@anfora.export("None(f64[:, :], f64[:, :], int)")
def step(height: NDArray[np.float64], speed: NDArray[np.float64], steps: int = 1) -> None:
    """Move the waves on, in place."""
    for _ in range(steps):
        around = height[:-2, 1:-1] + height[2:, 1:-1] + height[1:-1, :-2] + height[1:-1, 2:]
        speed[1:-1, 1:-1] += around / 4 - height[1:-1, 1:-1]
        height += speed
