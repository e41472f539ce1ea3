"""Time-stepped stencils, written with slices."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 12
PROGRAMS: list[Program] = []


def two_plates(rng: Generator, n: int, steps: int) -> Arguments:
    plate = rng.random((n, n))
    return plate, plate.copy(), steps


@program(PROGRAMS, two_plates, (32, 2), (700, 15), (1500, 45))
def jacobi_2d(a: Array, b: Array, steps: int) -> None:
    """A five-point stencil, from each array to the other in turn. It needs no temporary array."""
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1])
        a[1:-1, 1:-1] = 0.2 * (b[1:-1, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:] + b[:-2, 1:-1] + b[2:, 1:-1])


def block(rng: Generator, n: int, steps: int) -> Arguments:
    return rng.uniform(280.0, 320.0, (n, n, n)), 0.1, steps


@program(PROGRAMS, block, (12, 2), (100, 8), (160, 30))
def heat_3d(temperature: Array, alpha: float, steps: int) -> None:
    """Diffuse heat through a block, in place, from a copy of the step before."""
    for _ in range(steps):
        t = temperature.copy()
        centre = t[1:-1, 1:-1, 1:-1]
        temperature[1:-1, 1:-1, 1:-1] = centre + alpha * (
            (t[2:, 1:-1, 1:-1] - 2 * centre + t[:-2, 1:-1, 1:-1])
            + (t[1:-1, 2:, 1:-1] - 2 * centre + t[1:-1, :-2, 1:-1])
            + (t[1:-1, 1:-1, 2:] - 2 * centre + t[1:-1, 1:-1, :-2])
        )


def string(rng: Generator, n: int, steps: int) -> Arguments:
    return np.sin(np.linspace(0, 40 * np.pi, n)) + 0.01 * rng.random(n), 0.9, steps


@program(PROGRAMS, string, (500, 10), (50_000, 600), (200_000, 2000))
def wave_1d(shape: Array, courant: float, steps: int) -> Array:
    """A string that is fixed at one end and free at the other. Three arrays take turns."""
    previous, current, following = shape.copy(), shape.copy(), np.zeros_like(shape)
    for _ in range(steps):
        curvature = current[2:] - 2 * current[1:-1] + current[:-2]
        following[1:-1] = 2 * current[1:-1] - previous[1:-1] + courant**2 * curvature
        following[0] = 0.0
        following[-1] = following[-2]
        previous, current, following = current, following, previous
    return current


def fields(rng: Generator, n: int, steps: int) -> Arguments:
    ez, hx, hy = rng.normal(size=(n, n)), rng.normal(size=(n, n - 1)), rng.normal(size=(n - 1, n))
    return ez, hx, hy, rng.uniform(1.0, 4.0, (n, n)), np.sin(0.3 * np.arange(steps))


@program(PROGRAMS, fields, (24, 4), (500, 60), (1000, 200))
def fdtd_2d(ez: Array, hx: Array, hy: Array, permittivity: Array, pulse: Array) -> None:
    """Maxwell's equations on a staggered grid, driven along one edge."""
    for t in range(len(pulse)):
        hx -= 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy += 0.5 * (ez[1:, :] - ez[:-1, :])
        curl = (hy[1:, 1:-1] - hy[:-1, 1:-1]) - (hx[1:-1, 1:] - hx[1:-1, :-1])
        ez[1:-1, 1:-1] += 0.5 / permittivity[1:-1, 1:-1] * curl
        ez[0, :] = pulse[t]


def d_dx(f: Array, h: float) -> Array:
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)


def d_dy(f: Array, h: float) -> Array:
    return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


def neighbours(f: Array) -> Array:
    return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]


def relax_pressure(p: Array, source: Array, h: float, sweeps: int) -> None:
    for _ in range(sweeps):
        p[1:-1, 1:-1] = 0.25 * (neighbours(p) - h**2 * source)
        p[:, 0] = p[:, 1]
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[-1, :] = 0.0


def cavity(rng: Generator, n: int, steps: int, sweeps: int) -> Arguments:
    u, v, p = (0.01 * rng.normal(size=(n, n)) for _ in range(3))
    h = 1.0 / (n - 1)
    return u, v, p, h, h**2, 0.1, steps, sweeps


@program(PROGRAMS, cavity, (10, 1, 2), (200, 20, 20), (400, 50, 40))
def lid_driven_cavity(
    u: Array, v: Array, p: Array, h: float, dt: float, viscosity: float, steps: int, sweeps: int
) -> None:
    """Incompressible flow in a box with a sliding lid, by projection."""
    for _ in range(steps):
        ui, vi = u[1:-1, 1:-1], v[1:-1, 1:-1]
        du = viscosity * (neighbours(u) - 4 * ui) / h**2 - ui * d_dx(u, h) - vi * d_dy(u, h)
        dv = viscosity * (neighbours(v) - 4 * vi) / h**2 - ui * d_dx(v, h) - vi * d_dy(v, h)
        ui += dt * du
        vi += dt * dv
        relax_pressure(p, (d_dx(u, h) + d_dy(v, h)) / dt, h, sweeps)
        ui -= dt * d_dx(p, h)
        vi -= dt * d_dy(p, h)
        u[-1, :] = 1.0


def tracer(rng: Generator, levels: int, n: int, steps: int) -> Arguments:
    return rng.random((levels, n, n)), rng.uniform(0.1, 0.4, (levels, n, n - 3)), steps


@program(PROGRAMS, tracer, (6, 24, 1), (30, 128, 8), (60, 256, 15))
def limited_advection(q: Array, wind: Array, steps: int) -> Array:
    """Carry a tracer along the last axis, with slopes limited so that no new extremes appear."""
    q = q.copy()
    for _ in range(steps):
        left = q[:, :, 1:-1] - q[:, :, :-2]
        right = q[:, :, 2:] - q[:, :, 1:-1]
        slope = np.where(left * right > 0, np.where(np.abs(left) < np.abs(right), left, right), 0.0)
        flux = wind * (q[:, :, 1:-2] + 0.5 * (1 - wind) * slope[:, :, :-1])
        q[:, :, 2:-2] -= flux[:, :, 1:] - flux[:, :, :-1]
    return q


def periodic_laplacian(f: Array) -> Array:
    return (
        np.roll(f, 1, axis=0)
        + np.roll(f, -1, axis=0)
        + np.roll(f, 1, axis=1)
        + np.roll(f, -1, axis=1)
        - 4 * f
    )


def reagents(rng: Generator, n: int, steps: int) -> Arguments:
    u, v = rng.uniform(0.4, 0.6, (n, n)), rng.uniform(0.2, 0.3, (n, n))
    return u.astype(np.float32), v.astype(np.float32), 0.04, 0.06, steps


@program(PROGRAMS, reagents, (20, 1), (400, 100), (1000, 200), tolerance=10)
def gray_scott(u: Array, v: Array, feed: float, kill: float, steps: int) -> tuple[Array, Array]:
    """Two chemicals react and diffuse on a torus."""
    for _ in range(steps):
        reaction = u * v**2
        u = u + 0.16 * periodic_laplacian(u) - reaction + feed * (1 - u)
        v = v + 0.08 * periodic_laplacian(v) + reaction - (feed + kill) * v
    return u, v
