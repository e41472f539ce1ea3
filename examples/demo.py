"""Time three kinds of program with and without `anfora.jit`, and check that the results agree."""

import time

import numpy as np

import anfora


def escape_times(size, limit):
    """A scalar loop: how long each point takes to leave the Mandelbrot set."""
    times = np.zeros((size, size), np.int64)
    for i in range(size):
        for j in range(size):
            x = y = 0.0
            n = 0
            while n < limit and x * x + y * y <= 4.0:
                x, y = x * x - y * y + (3.0 * j / size - 2.0), 2.0 * x * y + (3.0 * i / size - 1.5)
                n += 1
            times[i, j] = n
    return times


def diffuse(start, steps):
    """A stencil written with slices: heat spreads over a plate."""
    u, v = start.copy(), start.copy()
    for _ in range(steps):
        v[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u, v = v, u
    return u


def ripple_energy(x, y):
    """A chain of ufuncs that ends in a row sum."""
    r = np.sqrt(x * x + y * y)
    return (np.exp(-r) * np.sin(10.0 * r) ** 2).sum(axis=1)


def milliseconds(function, args):
    start = time.perf_counter()
    function(*args)
    return 1e3 * (time.perf_counter() - start)


def show(title, function, *args):
    compiled = anfora.jit(function, strict=True)
    eager = min(milliseconds(function, args) for _ in range(3))
    first = milliseconds(compiled, args)
    steady = min(milliseconds(compiled, args) for _ in range(5))
    np.testing.assert_allclose(compiled(*args), function(*args), rtol=1e-12)
    print(f"{title:22}{eager:9.1f} ms{first:9.1f} ms{steady:9.1f} ms{eager / steady:11.1f}x")


def main():
    random = np.random.default_rng(0).random
    print(f"{'':22}{'eager':>12}{'first call':>12}{'compiled':>12}{'speed-up':>12}")
    show("scalar loop", escape_times, 250, 100)
    show("slice stencil", diffuse, random((1000, 1000)), 30)
    show("ufunc chain, row sum", ripple_energy, random((3000, 1000)), random((3000, 1000)))
    print("The compiled results agree with Python's.")


if __name__ == "__main__":
    main()
