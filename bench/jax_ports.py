"""The array programs of the kinds where JAX leads, rewritten for it, since it cannot run their source.

A port has the name and the parameters of its program. JAX's arrays cannot be changed, so the port of a
program that updates arguments returns its result and then their new values. Loops are JAX's own, because it
would unroll Python's.
"""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arrays.stencils import d_dx, d_dy, neighbours
from contenders import Entry
from program import Arguments, Function, Plain

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

PORTS: dict[str, Entry] = {}

Pair = tuple[Array, Array]
State = tuple[Array, ...]
Updates = tuple[Array | None, ...]  # the result, and then the new values of arguments


def port(updates: str = "") -> Callable[[Plain], Plain]:
    """List a port, given the names of the parameters that its program updates."""

    def add(function: Plain) -> Plain:
        parameters = inspect.signature(function).parameters
        updated = [list(parameters).index(name) for name in updates.split()]
        # Ints set shapes and trip counts. As constants, they and the floats also give the best code.
        constants = [i for i, p in enumerate(parameters.values()) if p.annotation is not Array]
        compiled = jax.jit(function, static_argnums=constants)

        def call(*arguments: Any) -> Any:
            return jax.block_until_ready(compiled(*arguments))

        def load(arguments: Arguments) -> Arguments:
            loaded = tuple(a if i in constants else jnp.array(a, copy=True) for i, a in enumerate(arguments))
            return jax.block_until_ready(loaded)

        def unload(output: Any, arguments: Arguments) -> Any:
            output = jax.tree.map(np.asarray, output)
            if not updated:
                return output
            for position, value in zip(updated, output[1:], strict=True):
                arguments[position][...] = value
            return output[0]

        PORTS[function.__name__] = Entry(call, exact_types=False, per_shape=True, load=load, unload=unload)
        return function

    return add


def repeat(steps: int, step: Function, state: Any) -> Any:
    return lax.fori_loop(0, steps, lambda _, state: step(state), state)


# Stencils


@port(updates="a b")
def jacobi_2d(a: Array, b: Array, steps: int) -> Updates:
    def smooth(source: Array, target: Array) -> Array:
        return target.at[1:-1, 1:-1].set(0.2 * (source[1:-1, 1:-1] + neighbours(source)))

    def step(state: Pair) -> Pair:
        a, b = state
        b = smooth(a, b)
        return smooth(b, a), b

    return None, *repeat(steps, step, (a, b))


@port(updates="temperature")
def heat_3d(temperature: Array, alpha: float, steps: int) -> Updates:
    def step(t: Array) -> Array:
        centre = t[1:-1, 1:-1, 1:-1]
        curvature = (
            (t[2:, 1:-1, 1:-1] - 2 * centre + t[:-2, 1:-1, 1:-1])
            + (t[1:-1, 2:, 1:-1] - 2 * centre + t[1:-1, :-2, 1:-1])
            + (t[1:-1, 1:-1, 2:] - 2 * centre + t[1:-1, 1:-1, :-2])
        )
        return t.at[1:-1, 1:-1, 1:-1].set(centre + alpha * curvature)

    return None, repeat(steps, step, temperature)


@port()
def wave_1d(shape: Array, courant: float, steps: int) -> Array:
    def step(state: Pair) -> Pair:
        previous, current = state
        curvature = current[2:] - 2 * current[1:-1] + current[:-2]
        inner = 2 * current[1:-1] - previous[1:-1] + courant**2 * curvature
        return current, jnp.concatenate((jnp.zeros(1), inner, inner[-1:]))

    return repeat(steps, step, (shape, shape))[1]


@port(updates="ez hx hy")
def fdtd_2d(ez: Array, hx: Array, hy: Array, permittivity: Array, pulse: Array) -> Updates:
    def step(state: State, drive: Array) -> tuple[State, None]:
        ez, hx, hy = state
        hx = hx - 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy = hy + 0.5 * (ez[1:, :] - ez[:-1, :])
        curl = (hy[1:, 1:-1] - hy[:-1, 1:-1]) - (hx[1:-1, 1:] - hx[1:-1, :-1])
        ez = ez + jnp.pad(0.5 / permittivity[1:-1, 1:-1] * curl, 1)
        return (ez.at[0, :].set(drive), hx, hy), None

    return None, *lax.scan(step, (ez, hx, hy), pulse)[0]


@port(updates="u v p")
def lid_driven_cavity(
    u: Array, v: Array, p: Array, h: float, dt: float, viscosity: float, steps: int, sweeps: int
) -> Updates:
    def step(state: State) -> State:
        u, v, p = state
        ui, vi = u[1:-1, 1:-1], v[1:-1, 1:-1]
        du = viscosity * (neighbours(u) - 4 * ui) / h**2 - ui * d_dx(u, h) - vi * d_dy(u, h)
        dv = viscosity * (neighbours(v) - 4 * vi) / h**2 - ui * d_dx(v, h) - vi * d_dy(v, h)
        u, v = u + jnp.pad(dt * du, 1), v + jnp.pad(dt * dv, 1)
        source = (d_dx(u, h) + d_dy(v, h)) / dt

        def sweep(p: Array) -> Array:
            p = p.at[1:-1, 1:-1].set(0.25 * (neighbours(p) - h**2 * source))
            p = p.at[:, 0].set(p[:, 1])
            p = p.at[:, -1].set(p[:, -2])
            return p.at[0, :].set(p[1, :]).at[-1, :].set(0.0)

        p = repeat(sweeps, sweep, p)
        u, v = u - jnp.pad(dt * d_dx(p, h), 1), v - jnp.pad(dt * d_dy(p, h), 1)
        return u.at[-1, :].set(1.0), v, p

    return None, *repeat(steps, step, (u, v, p))


@port()
def limited_advection(q: Array, wind: Array, steps: int) -> Array:
    def step(q: Array) -> Array:
        left = q[:, :, 1:-1] - q[:, :, :-2]
        right = q[:, :, 2:] - q[:, :, 1:-1]
        slope = jnp.where(left * right > 0, jnp.where(jnp.abs(left) < jnp.abs(right), left, right), 0.0)
        flux = wind * (q[:, :, 1:-2] + 0.5 * (1 - wind) * slope[:, :, :-1])
        return q - jnp.pad(flux[:, :, 1:] - flux[:, :, :-1], ((0, 0), (0, 0), (2, 2)))

    return repeat(steps, step, q)


@port()
def gray_scott(u: Array, v: Array, feed: float, kill: float, steps: int) -> Pair:
    def laplacian(f: Array) -> Array:
        return jnp.roll(f, 1, 0) + jnp.roll(f, -1, 0) + jnp.roll(f, 1, 1) + jnp.roll(f, -1, 1) - 4 * f

    def step(state: Pair) -> Pair:
        u, v = state
        reaction = u * v**2
        return (
            u + 0.16 * laplacian(u) - reaction + feed * (1 - u),
            v + 0.08 * laplacian(v) + reaction - (feed + kill) * v,
        )

    return repeat(steps, step, (u, v))


# Broadcasts


@port()
def pairwise_distances(points: Array) -> Array:
    return jnp.sqrt(((points[:, None, :] - points[None, :, :]) ** 2).sum(axis=-1))


@port()
def convolution_layer(images: Array, filters: Array, bias: Array) -> Array:
    axes = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(images, filters, (1, 1), "VALID", dimension_numbers=axes) + bias


@port()
def max_pool(maps: Array, size: int, stride: int) -> Array:
    return lax.reduce_window(maps, -jnp.inf, lax.max, (1, 1, size, size), (1, 1, stride, stride), "VALID")


@port()
def k_means(points: Array, k: int, steps: int) -> Pair:
    def step(state: Pair) -> Pair:
        labels = jnp.argmin(jnp.sum((points[:, None] - state[0]) ** 2, axis=2), axis=1)
        return jax.ops.segment_sum(points, labels, k) / jnp.bincount(labels, length=k)[:, None], labels

    return repeat(steps, step, (points[:k], jnp.zeros(len(points), jnp.int64)))


@port()
def coulomb_grid(x: Array, y: Array, charge: Array, n: int) -> Array:
    gx, gy = jnp.meshgrid(jnp.linspace(0, 1, n), jnp.linspace(0, 1, n))
    distance = jnp.sqrt((gx[:, :, None] - x) ** 2 + (gy[:, :, None] - y) ** 2 + 0.01)
    return jnp.sum(charge / distance, axis=2)


@port()
def filter_image(image: Array, kernel: Array) -> Array:
    """These loops are short, and unrolled they fuse into one pass."""
    rows, columns = image.shape
    size = len(kernel)
    padded = jnp.pad(image, size // 2, mode="edge")
    out = jnp.zeros_like(image)
    for i in range(size):
        for j in range(size):
            out += kernel[i, j] * padded[i : i + rows, j : j + columns]
    return out / kernel.sum()


# Many steps on small arrays


@port(updates="position velocity")
def n_body(position: Array, velocity: Array, mass: Array, dt: float, steps: int) -> Updates:
    def gravity(position: Array) -> Array:
        offset = position[None, :, :] - position[:, None, :]
        weight = mass * (jnp.sum(offset**2, axis=2) + 0.05) ** -1.5
        return jnp.einsum("ij,ijk->ik", weight, offset)

    def step(state: State) -> State:
        position, velocity, acceleration = state
        velocity = velocity + 0.5 * dt * acceleration
        position = position + dt * velocity
        acceleration = gravity(position)
        return position, velocity + 0.5 * dt * acceleration, acceleration

    position, velocity, _ = repeat(steps, step, (position, velocity, gravity(position)))
    return 0.5 * jnp.sum(mass[:, None] * velocity**2), position, velocity


@port()
def driven_qubits(drift: Array, control: Array, pulse: Array, dt: float) -> Pair:
    def step(rho: Array, amplitude: Array) -> Pair:
        a = -1j * dt * (drift + amplitude * control)
        u = jnp.eye(4) + a + a @ a / 2
        rho = u @ rho @ u.conj().T
        return rho, jnp.trace(rho @ control).real

    return lax.scan(step, jnp.zeros((4, 4), jnp.complex128).at[0, 0].set(1), pulse)


@port()
def lorenz_96(x: Array, forcing: float, dt: float, steps: int) -> Array:
    def rate(x: Array) -> Array:
        ring = jnp.concatenate((x[-2:], x, x[:1]))
        return (ring[3:] - ring[:-3]) * ring[1:-2] - x + forcing

    def step(x: Array) -> Array:
        k1 = rate(x)
        k2 = rate(x + dt / 2 * k1)
        k3 = rate(x + dt / 2 * k2)
        k4 = rate(x + dt * k3)
        return x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

    return repeat(steps, step, x)


@port()
def track_target(measured: Array, dt: float) -> Array:
    motion = jnp.eye(4) + dt * jnp.eye(4, k=2)
    sensor = jnp.eye(2, 4)
    drift, noise = jnp.diag(jnp.array([0.01, 0.01, 0.1, 0.1])), 0.5 * jnp.eye(2)

    def step(belief: Pair, seen: Array) -> tuple[Pair, Array]:
        state, p = belief
        state = motion @ state
        p = motion @ p @ motion.T + drift
        gain = p @ sensor.T @ jnp.linalg.inv(sensor @ p @ sensor.T + noise)
        state = state + gain @ (seen - sensor @ state)
        return (state, (jnp.eye(4) - gain @ sensor) @ p), state

    return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), measured)[1]


@port()
def viterbi(log_transition: Array, log_emission: Array, symbols: Array) -> Array:
    def forward(score: Array, symbol: Array) -> Pair:
        candidates = score[:, None] + log_transition
        return candidates.max(axis=0) + log_emission[:, symbol], candidates.argmax(axis=0)

    score, came_from = lax.scan(forward, log_emission[:, symbols[0]], symbols[1:])
    first, rest = lax.scan(lambda state, row: (row[state], state), score.argmax(), came_from, reverse=True)
    return jnp.concatenate((first[None], rest))
