"""Integrates the orbits of the outer planets, with a class and a few functions."""

import sys
from dataclasses import dataclass
from math import pi, sqrt

SUN = 4 * pi * pi


@dataclass
class Body:
    mass: float
    x: float
    y: float
    vx: float
    vy: float

    def move(self, dt):
        self.x += self.vx * dt
        self.y += self.vy * dt


def planet(mass, radius):
    return Body(mass * SUN, radius, 0.0, 0.0, sqrt(SUN / radius))


def attract(a, b, dt):
    dx, dy = b.x - a.x, b.y - a.y
    square = dx * dx + dy * dy
    pull = dt / (square * sqrt(square))
    a.vx += dx * b.mass * pull
    a.vy += dy * b.mass * pull
    b.vx -= dx * a.mass * pull
    b.vy -= dy * a.mass * pull


def step(bodies, dt):
    for i, a in enumerate(bodies):
        for j in range(i + 1, len(bodies)):
            attract(a, bodies[j], dt)
    for body in bodies:
        body.move(dt)


def energy(bodies):
    total = sum(body.mass * (body.vx**2 + body.vy**2) / 2 for body in bodies)
    for i, a in enumerate(bodies):
        for b in bodies[i + 1 :]:
            total -= a.mass * b.mass / sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2)
    return total


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 1_500_000
    system = [Body(SUN, 0.0, 0.0, 0.0, 0.0)]
    system += [planet(9.5e-4, 5.2), planet(2.9e-4, 9.6), planet(4.4e-5, 19.2), planet(5.2e-5, 30.1)]
    print(f"energy before: {energy(system):.9f}")
    for _ in range(steps):
        step(system, 0.001)
    print(f"energy after:  {energy(system):.9f}")
