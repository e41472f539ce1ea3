"""Many steps on small arrays."""

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

TARGET = 8
PROGRAMS: list[Program] = []


def gravity(position: Array, mass: Array) -> Array:
    offset = position[np.newaxis, :, :] - position[:, np.newaxis, :]
    weight = mass * (np.sum(offset**2, axis=2) + 0.05) ** -1.5
    return np.einsum("ij,ijk->ik", weight, offset)


def star_cluster(rng: Generator, n: int, steps: int) -> Arguments:
    return rng.normal(size=(n, 3)), 0.3 * rng.normal(size=(n, 3)), rng.random(n) / n, 1 / (steps + 50), steps


@program(PROGRAMS, star_cluster, (16, 2), (50, 700), (50, 14_000))
def n_body(position: Array, velocity: Array, mass: Array, dt: float, steps: int) -> float:
    """Move stars by leapfrog steps, in place, and return their kinetic energy."""
    acceleration = gravity(position, mass)
    for _ in range(steps):
        velocity += 0.5 * dt * acceleration
        position += dt * velocity
        acceleration = gravity(position, mass)
        velocity += 0.5 * dt * acceleration
    return 0.5 * np.sum(mass[:, None] * velocity**2)


def two_qubits(rng: Generator, steps: int) -> Arguments:
    drift, control = rng.normal(size=(2, 4, 4)) + 1j * rng.normal(size=(2, 4, 4))
    return drift + drift.conj().T, control + control.conj().T, np.sin(0.01 * np.arange(steps)), 0.001


@program(PROGRAMS, two_qubits, (5,), (6000,), (120_000,))
def driven_qubits(drift: Array, control: Array, pulse: Array, dt: float) -> tuple[Array, Array]:
    """Evolve a 4x4 density matrix under a pulse, and record the mean of the control."""
    rho = np.zeros((4, 4), np.complex128)
    rho[0, 0] = 1
    signal = np.empty(len(pulse))
    for t, amplitude in enumerate(pulse):
        a = -1j * dt * (drift + amplitude * control)
        u = np.eye(4) + a + a @ a / 2
        rho = u @ rho @ u.conj().T
        signal[t] = np.trace(rho @ control).real
    return rho, signal


def lorenz_rate(x: Array, forcing: float) -> Array:
    ring = np.concatenate((x[-2:], x, x[:1]))
    return (ring[3:] - ring[:-3]) * ring[1:-2] - x + forcing


def latitude_circle(rng: Generator, steps: int) -> Arguments:
    # The system is chaotic, so more steps cover the same short time.
    return rng.normal(2.0, 3.0, 40), 8.0, 1 / (steps + 50), steps


@program(PROGRAMS, latitude_circle, (3,), (3500,), (70_000,), tolerance=10)
def lorenz_96(x: Array, forcing: float, dt: float, steps: int) -> Array:
    """A toy atmosphere of forty variables, by fourth-order Runge-Kutta steps."""
    for _ in range(steps):
        k1 = lorenz_rate(x, forcing)
        k2 = lorenz_rate(x + dt / 2 * k1, forcing)
        k3 = lorenz_rate(x + dt / 2 * k2, forcing)
        k4 = lorenz_rate(x + dt * k3, forcing)
        x = x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return x


def sightings(rng: Generator, steps: int) -> Arguments:
    return np.cumsum(rng.normal(size=(steps, 2)), axis=0), 0.1


@program(PROGRAMS, sightings, (3,), (3500,), (70_000,))
def track_target(measured: Array, dt: float) -> Array:
    """A Kalman filter for a position and a velocity in the plane."""
    motion = np.eye(4) + dt * np.eye(4, k=2)
    sensor = np.array([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]])
    drift, noise = np.diag(np.array([0.01, 0.01, 0.1, 0.1])), 0.5 * np.eye(2)
    state, p = np.zeros(4), np.eye(4)
    track = np.empty((len(measured), 4))
    for t in range(len(measured)):
        state = motion @ state
        p = motion @ p @ motion.T + drift
        gain = p @ sensor.T @ np.linalg.inv(sensor @ p @ sensor.T + noise)
        state = state + gain @ (measured[t] - sensor @ state)
        p = (np.eye(4) - gain @ sensor) @ p
        track[t] = state
    return track


def hidden_chain(rng: Generator, steps: int) -> Arguments:
    transition, emission = rng.dirichlet(np.ones(12), 12), rng.dirichlet(np.ones(20), 12)
    return np.log(transition), np.log(emission), rng.integers(0, 20, steps)


@program(PROGRAMS, hidden_chain, (10,), (11_000,), (220_000,))
def viterbi(log_transition: Array, log_emission: Array, symbols: Array) -> Array:
    """The likeliest states of a hidden Markov model."""
    n = len(symbols)
    came_from = np.zeros((n, len(log_transition)), dtype=np.int64)
    score = log_emission[:, symbols[0]].copy()
    for t in range(1, n):
        candidates = score[:, None] + log_transition
        came_from[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + log_emission[:, symbols[t]]
    path = np.empty(n, dtype=np.int64)
    path[-1] = score.argmax()
    for t in range(n - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path
