"""Programs written as scalar loops. Up to `edit_distance`, they work on each element or row by itself."""

import math

import numpy as np
from numpy.random import Generator

from program import Arguments, Array, Program, program

PROGRAMS: list[Program] = []


def numbers(rng: Generator, *values: int) -> Arguments:
    return values


@program(PROGRAMS, numbers, (4, 50), (140, 100), (470, 200), independent=True)
def mandelbrot(size: int, limit: int) -> Array:
    """How many steps each point takes to escape."""
    times = np.zeros((size, size), np.int64)
    for i in range(size):
        for j in range(size):
            cx = 3.0 * j / size - 2.0
            cy = 3.0 * i / size - 1.5
            x = y = 0.0
            n = 0
            while n < limit and x * x + y * y <= 4.0:
                x, y = x * x - y * y + cx, 2.0 * x * y + cy
                n += 1
            times[i, j] = n
    return times


def bodies(rng: Generator, n: int) -> Arguments:
    return rng.normal(size=(n, 3)), rng.uniform(0.5, 2.0, n), 0.01


@program(PROGRAMS, bodies, (6,), (180,), (820,), independent=True)
def pair_forces(position: Array, mass: Array, softening: float) -> Array:
    """The gravitational acceleration of each body."""
    n = len(mass)
    acceleration = np.empty((n, 3))
    for i in range(n):
        ax = ay = az = 0.0
        for j in range(n):
            dx = position[j, 0] - position[i, 0]
            dy = position[j, 1] - position[i, 1]
            dz = position[j, 2] - position[i, 2]
            squared = dx * dx + dy * dy + dz * dz + softening
            pull = mass[j] / (squared * math.sqrt(squared))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        acceleration[i, 0] = ax
        acceleration[i, 1] = ay
        acceleration[i, 2] = az
    return acceleration


def options(rng: Generator, n: int) -> Arguments:
    return rng.uniform(50, 150, n), rng.uniform(50, 150, n), rng.uniform(0.25, 5, n), 0.03, 0.3


def normal_cdf(x: float) -> float:
    return 0.5 * (1.0 + math.erf(x / math.sqrt(2.0)))


@program(PROGRAMS, options, (30,), (30_000,), (600_000,), independent=True)
def black_scholes(spot: Array, strike: Array, years: Array, rate: float, volatility: float) -> Array:
    """The prices of European call options."""
    price = np.empty(len(spot))
    for i in range(len(spot)):
        spread = volatility * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        price[i] = spot[i] * normal_cdf(d) - strike[i] * math.exp(-rate * years[i]) * normal_cdf(d - spread)
    return price


def sparse_system(rng: Generator, n: int) -> Arguments:
    starts = np.concatenate(([0], np.cumsum(rng.integers(5, 25, n))))
    return starts, rng.integers(0, n, starts[-1]), rng.normal(size=starts[-1]), rng.normal(size=n)


@program(PROGRAMS, sparse_system, (14,), (14_000,), (250_000,), independent=True)
def sparse_product(starts: Array, columns: Array, values: Array, x: Array) -> Array:
    """A matrix in compressed rows, times a vector."""
    y = np.empty(len(starts) - 1)
    for row in range(len(y)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total
    return y


def clouds(rng: Generator, n: int, dimensions: int) -> Arguments:
    return rng.random((n, dimensions)), rng.random((n // 2, dimensions))


@program(PROGRAMS, clouds, (8, 4), (150, 12), (600, 16), independent=True)
def distance_table(a: Array, b: Array) -> Array:
    """The distance from each point of one set to each of another."""
    distances = np.empty((a.shape[0], b.shape[0]))
    for i in range(a.shape[0]):
        for j in range(b.shape[0]):
            total = 0.0
            for k in range(a.shape[1]):
                difference = a[i, k] - b[j, k]
                total += difference * difference
            distances[i, j] = math.sqrt(total)
    return distances


def two_matrices(rng: Generator, n: int) -> Arguments:
    return rng.random((n, n)), rng.random((n, n))


@program(PROGRAMS, two_matrices, (5,), (56,), (150,), independent=True)
def naive_product(a: Array, b: Array) -> Array:
    """A matrix product as in the textbook."""
    rows, depth = a.shape
    c = np.zeros((rows, b.shape[1]))
    for i in range(rows):
        for j in range(b.shape[1]):
            for k in range(depth):
                c[i, j] += a[i, k] * b[k, j]
    return c


def picture(rng: Generator, n: int, size: int) -> Arguments:
    return rng.random((n, n), np.float32), rng.random((size, size), np.float32)


@program(PROGRAMS, picture, (4, 3), (70, 5), (240, 7), independent=True)
def clamped_filter(image: Array, weights: Array) -> Array:
    """Correlate an image with a kernel, repeating the pixels at its edges."""
    height, width = image.shape
    half = weights.shape[0] // 2
    out = np.empty_like(image)
    for y in range(height):
        for x in range(width):
            total = np.float32(0)
            for dy in range(-half, half + 1):
                for dx in range(-half, half + 1):
                    row = min(max(y + dy, 0), height - 1)
                    column = min(max(x + dx, 0), width - 1)
                    total += image[row, column] * weights[dy + half, dx + half]
            out[y, x] = total
    return out


def colony(rng: Generator, n: int) -> Arguments:
    return (rng.integers(0, 2, (n, n)),)


@program(PROGRAMS, colony, (5,), (150,), (700,), independent=True)
def life_step(cells: Array) -> Array:
    """One generation of Conway's game, on a torus."""
    rows, columns = cells.shape
    new = np.zeros_like(cells)
    for i in range(rows):
        for j in range(columns):
            neighbours = -cells[i, j]
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    neighbours += cells[(i + di) % rows, (j + dj) % columns]
            if neighbours == 3 or (neighbours == 2 and cells[i, j] == 1):
                new[i, j] = 1
    return new


def pendulums(rng: Generator, n: int, steps: int) -> Arguments:
    return rng.uniform(-1, 1, n), steps, 0.01


def swing(angle: float, speed: float) -> tuple[float, float]:
    return speed, -math.sin(angle) - 0.1 * speed


@program(PROGRAMS, pendulums, (8, 6), (400, 150), (2000, 600), independent=True)
def damped_pendulums(start: Array, steps: int, dt: float) -> Array:
    """Where each pendulum ends, by the midpoint rule."""
    end = np.empty(len(start))
    for i in range(len(start)):
        angle, speed = start[i], 0.0
        for _ in range(steps):
            da, ds = swing(angle, speed)
            da, ds = swing(angle + 0.5 * dt * da, speed + 0.5 * dt * ds)
            angle += dt * da
            speed += dt * ds
        end[i] = angle
    return end


def hot_plate(rng: Generator, n: int, steps: int) -> Arguments:
    return rng.random((n, n)), steps


@program(PROGRAMS, hot_plate, (7, 2), (100, 8), (250, 25))
def diffuse(u: Array, steps: int) -> Array:
    """Explicit steps of the heat equation, between two grids."""
    old, new = u.copy(), u.copy()
    for _ in range(steps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                around = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]
                new[i, j] = old[i, j] + 0.2 * (around - 4 * old[i, j])
        old, new = new, old
    return old


@program(PROGRAMS, numbers, (20,), (5000,), (80_000,), independent=True)
def collatz_lengths(count: int) -> Array:
    """How many steps each number takes to reach 1."""
    lengths = np.zeros(count, np.int64)
    for start in range(1, count):
        n, steps = start, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        lengths[start] = steps
    return lengths


def points_and_centres(rng: Generator, n: int, k: int) -> Arguments:
    return rng.random((n, 3)), rng.random((k, 3))


@program(PROGRAMS, points_and_centres, (10, 4), (2500, 16), (30_000, 32), independent=True)
def nearest_centres(points: Array, centres: Array) -> Array:
    """The number of the closest centre to each point."""
    labels = np.empty(len(points), np.int64)
    for i in range(len(points)):
        best, least = -1, np.inf
        for c in range(len(centres)):
            squared = 0.0
            for k in range(points.shape[1]):
                squared += (points[i, k] - centres[c, k]) ** 2
            if squared < least:
                best, least = c, squared
        labels[i] = best
    return labels


def table_and_keys(rng: Generator, n: int, count: int) -> Arguments:
    return np.sort(rng.random(n)), rng.random(count)


@program(PROGRAMS, table_and_keys, (50, 20), (10_000, 12_000), (100_000, 200_000), independent=True)
def binary_searches(table: Array, keys: Array) -> Array:
    """Where each key belongs in a sorted table."""
    places = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) // 2
            if table[middle] < keys[i]:
                low = middle + 1
            else:
                high = middle
        places[i] = low
    return places


def two_genes(rng: Generator, n: int) -> Arguments:
    return rng.integers(0, 4, n, np.uint8), rng.integers(0, 4, n, np.uint8)


@program(PROGRAMS, two_genes, (7,), (220,), (1000,))
def edit_distance(a: Array, b: Array) -> int:
    """The fewest insertions, deletions and substitutions that turn one sequence into the other."""
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(len(a) + 1):
        table[i, 0] = i
    for j in range(len(b) + 1):
        table[0, j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[len(a), len(b)]


def noise(rng: Generator, n: int) -> Arguments:
    return (rng.normal(size=n),)


def sift_down(heap: Array, root: int, end: int) -> None:
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and heap[child] < heap[child + 1]:
            child += 1
        if heap[root] >= heap[child]:
            break
        heap[root], heap[child] = heap[child], heap[root]
        root = child


@program(PROGRAMS, noise, (30,), (9000,), (130_000,))
def heap_sort(a: Array) -> None:
    """Sort in place."""
    for root in range(len(a) // 2 - 1, -1, -1):
        sift_down(a, root, len(a))
    for end in range(len(a) - 1, 0, -1):
        a[0], a[end] = a[end], a[0]
        sift_down(a, 0, end)


def readings(rng: Generator, n: int) -> Arguments:
    return np.cumsum(rng.normal(0, 0.1, n)) + rng.normal(size=n), rng.uniform(0.5, 2.0, n), 0.01


@program(PROGRAMS, readings, (60,), (60_000,), (1_100_000,))
def kalman_filter(measured: Array, variances: Array, drift: float) -> Array:
    """Track a random walk through noisy readings, and distrust the outliers among them."""
    track = np.empty(len(measured))
    estimate = 0.0
    doubt = 1.0
    for i, (reading, variance) in enumerate(zip(measured, variances)):
        doubt += drift
        surprise = reading - estimate
        gain = doubt / (doubt + variance * max(1.0, abs(surprise) / 3.0))
        estimate += gain * surprise
        doubt *= 1.0 - gain
        track[i] = estimate
    return track


def count_placements(board: int, columns: int, rising: int, falling: int) -> int:
    if columns == board:
        return 1
    count = 0
    free = board & ~(columns | rising | falling)
    while free:
        queen = free & -free
        free -= queen
        count += count_placements(board, columns | queen, (rising | queen) << 1, (falling | queen) >> 1)
    return count


@program(PROGRAMS, numbers, (6,), (11,), (13,))
def queens(n: int) -> int:
    """The ways to place n queens so that none attacks another, by backtracking."""
    return count_placements((1 << n) - 1, 0, 0, 0)


def goods(rng: Generator, n: int, capacity: int) -> Arguments:
    return rng.integers(1, 50, n), rng.integers(1, 100, n), capacity


@program(PROGRAMS, goods, (4, 30), (100, 1200), (400, 6000))
def knapsack(weights: Array, values: Array, capacity: int) -> int:
    """The most value that fits."""
    best = np.zeros((len(weights) + 1, capacity + 1), np.int64)
    for i in range(1, len(weights) + 1):
        for room in range(capacity + 1):
            if weights[i - 1] <= room:
                best[i, room] = max(best[i - 1, room], best[i - 1, room - weights[i - 1]] + values[i - 1])
            else:
                best[i, room] = best[i - 1, room]
    return best[len(weights), capacity]


def two_signals(rng: Generator, n: int) -> Arguments:
    return rng.normal(size=n), rng.normal(size=n)


@program(PROGRAMS, two_signals, (8,), (250,), (1100,))
def time_warp(x: Array, y: Array) -> float:
    """The cost of the best alignment of two signals."""
    cost = np.full((len(x) + 1, len(y) + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(1, len(x) + 1):
        for j in range(1, len(y) + 1):
            cost[i, j] = abs(x[i - 1] - y[j - 1]) + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[-1, -1]


def network(rng: Generator, n: int) -> Arguments:
    return sparse_system(rng, n)[:2]


@program(PROGRAMS, network, (20,), (18_000,), (300_000,))
def breadth_first(starts: Array, neighbours: Array) -> Array:
    """How many hops each node is from the first."""
    hops = np.full(len(starts) - 1, -1)
    queue = np.empty(len(hops), np.int64)
    queue[0] = hops[0] = 0
    head, tail = 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        for k in range(starts[node], starts[node + 1]):
            other = neighbours[k]
            if hops[other] < 0:
                hops[other] = hops[node] + 1
                queue[tail] = other
                tail += 1
    return hops


def message(rng: Generator, n: int) -> Arguments:
    return (rng.integers(0, 256, n, np.uint8),)


@program(PROGRAMS, message, (50,), (50_000,), (1_000_000,))
def checksum(data: Array) -> int:
    """A CRC-32, a bit at a time."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ 0xEDB88320 if crc & 1 else crc >> 1
    return crc ^ 0xFFFFFFFF


def sales(rng: Generator, n: int, groups: int) -> Arguments:
    return rng.integers(0, groups, n), rng.normal(size=n), groups


@program(PROGRAMS, sales, (100, 4), (100_000, 500), (2_000_000, 5000))
def group_means(keys: Array, values: Array, groups: int) -> Array:
    """The mean of the values under each key."""
    totals, counts = np.zeros(groups), np.zeros(groups, np.int64)
    for i in range(len(keys)):
        totals[keys[i]] += values[i]
        counts[keys[i]] += 1
    for group in range(groups):
        if counts[group] > 0:
            totals[group] /= counts[group]
    return totals


@program(PROGRAMS, numbers, (300,), (300_000,), (5_000_000,))
def count_primes(limit: int) -> int:
    """By the sieve of Eratosthenes."""
    is_prime = np.ones(limit + 1, np.bool_)
    p = 2
    while p * p <= limit:
        if is_prime[p]:
            for multiple in range(p * p, limit + 1, p):
                is_prime[multiple] = False
        p += 1
    count = 0
    for n in range(2, limit + 1):
        if is_prime[n]:
            count += 1
    return count


@program(PROGRAMS, numbers, (60, 1), (60_000, 1), (1_200_000, 1), native=False)
def metropolis_walk(steps: int, seed: int) -> float:
    """The mean square of a walk in a double well."""
    np.random.seed(seed)

    x = total = 0.0
    for _ in range(steps):
        trial = x + np.random.random() - 0.5
        if np.random.random() < math.exp((x * x - 1) ** 2 - (trial * trial - 1) ** 2):
            x = trial
        total += x * x
    return total / steps


def lorenz(state: Array) -> Array:
    x, y, z = state
    return np.array([10.0 * (y - x), x * (28.0 - z) - y, x * y - 8.0 / 3.0 * z])


def first_state(rng: Generator, steps: int) -> Arguments:
    return rng.random(3), 0.001, steps


@program(PROGRAMS, first_state, (4,), (4000,), (80_000,))
def lorenz_path(start: Array, dt: float, steps: int) -> Array:
    """Runge-Kutta steps on a vector of three."""
    path = np.empty((steps, 3))
    state = start.copy()
    for i in range(steps):
        k1 = lorenz(state)
        k2 = lorenz(state + 0.5 * dt * k1)
        k3 = lorenz(state + 0.5 * dt * k2)
        k4 = lorenz(state + dt * k3)
        state = state + dt / 6.0 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[i] = state
    return path


def road_map(rng: Generator, n: int) -> Arguments:
    return (rng.random((n, n)),)


@program(PROGRAMS, road_map, (5,), (56,), (150,))
def shortest_routes(distance: Array) -> None:
    """Between all pairs of places, by Floyd and Warshall's method."""
    n = len(distance)
    for k in range(n):
        for i in range(n):
            for j in range(n):
                if distance[i, k] + distance[k, j] < distance[i, j]:
                    distance[i, j] = distance[i, k] + distance[k, j]


def samples(rng: Generator, n: int, features: int) -> Arguments:
    return (rng.normal(size=(n, features)),)


@program(PROGRAMS, samples, (8, 4), (150, 30), (1200, 50))
def second_moments(x: Array) -> Array:
    """The sum of each sample's outer product with itself."""
    moments = np.zeros((x.shape[1], x.shape[1]))
    for sample in range(x.shape[0]):
        for i in range(x.shape[1]):
            for j in range(x.shape[1]):
                moments[i, j] += x[sample, i] * x[sample, j]
    return moments


@program(PROGRAMS, numbers, (300,), (300_000,), (6_000_000,))
def midpoint_integral(n: int) -> float:
    """The area under a skewed bell."""
    width = 3.0 / n
    total = 0.0
    for i in range(n):
        x = (i + 0.5) * width
        total += math.exp(-x * x) * math.sqrt(1 + x)
    return total * width


@program(PROGRAMS, noise, (25,), (900,), (4000,))
def insertion_sort(a: Array) -> None:
    """Sort in place."""
    for i in range(1, len(a)):
        key = a[i]
        j = i - 1
        while j >= 0 and a[j] > key:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = key
