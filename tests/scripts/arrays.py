"""NumPy and math."""

import math
import sys
import time

import numpy as np

N = 6
DTYPE = np.float32
start = time.perf_counter()
scale = float(sys.argv[1])
grid = np.zeros((N, N))
grid[0] = scale


def relax(steps):
    for _ in range(steps):
        grid[1:-1, 1:-1] = 0.25 * (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])
    return grid[1:-1, 1:-1].max()


peaks = [relax(k) for k in range(1, 4)]
print(peaks, peaks[0], f"{peaks[1]:9.3e}", round(peaks[2], 2), np.array(peaks).mean(), grid.shape, grid.dtype)
print(grid, grid[2].astype(DTYPE) / 3, np.arange(1200).reshape(30, 40) * -int(scale), sep="\n")
print(
    [DTYPE(scale) / 3, np.int8(-3), np.float16(0.1), np.complex64(1j), grid.any()], {"row": grid[1, :3] > 0}
)
print(np.array([1e-6, scale, np.nan, -np.inf]), np.array([0.5j, scale]), [np.arange(30, dtype=np.int32)])
rows = [np.full(2, k * scale) for k in range(3)]
rows[1][0] = -1
print(np.array(rows).T, np.sort(np.array(rows).ravel()).tolist(), grid[1][[k for k in range(2)]])
print(np.concatenate(rows), np.vstack(rows), -1 in rows[1], [10**-k for k in range(3)])
print(
    math.sqrt(scale), math.factorial(20), math.comb(60, 30), math.fsum([0.1] * 10), pow(3, 10**6, 2**61 - 1)
)
print(round(2.675, 2), round(1250, -2), complex(scale, -0.0), 1e22 * scale, hex(N), math.isclose(scale, 8))
state = 1
for _ in range(N):
    state = (state * 6364136223846793005 + 1442695040888963407) & 0xFFFFFFFFFFFFFFFF
    print(state, end=" ")
print(0 <= time.perf_counter() - start < 1000)
