"""Floats whose last digits depend on the order of a sum, or on whose functions are called."""

import math
import sys

import numpy as np

n = int(sys.argv[1])
x = np.zeros(n * 6000)
for i in range(len(x)):
    x[i] = math.sin(i) * math.exp(i % 7 / 3) + math.log(i + 1.5) ** 1.3 * math.tanh(i % 11 / 9 - 0.6)
print(x[::97].tolist())


def show(a):
    print(a.sum(), a.mean(), a.std())


for length in 0, 1, 7, 8, 9, 128, 129, 1000, 8193, len(x):
    print(x[:length].sum(), x[:length][::-3].sum(), x[:length].astype(np.float32).sum())
    print((x[:length] + 1j * x[::-1][:length]).sum(), x[:length].sum(dtype=np.float32))
for rows in 1, 3, n, 50, 4000, len(x):
    table = x.reshape(rows, -1)
    print(table.sum(1)[:3].tolist(), table.sum(0)[:3].tolist(), table.T.var(axis=0)[:3].tolist())
    print(table.sum(), table[:, 1:].sum(), table[::-1, ::2].T.sum(), table[:0].sum(0)[:1])
    print(table[:, 1:].sum(dtype=np.float32))
for side in 4, 20, 100:
    cube = x.reshape(-1, side, side if side < 100 else 120)[:, 1:, 1:]
    print(cube.sum(), cube.sum((1, 2))[:3].tolist(), cube.sum((0, 2), keepdims=True)[0, :3].tolist())
show(x)
show(np.arange(len(x)) ** 3)
show(np.broadcast_to(x[:100], (n * 20, 100)))
print(np.prod(1 + x / 1000), (1 + x / 50).reshape(-1, 40).prod(1)[:3].tolist(), np.sum(-np.zeros(n)))
short = x[:6000].reshape(-1, 5)
print(short.sum(1)[:50].tolist(), (short * short).T.mean(0)[:50].tolist(), short[:7].prod(0).tolist())
print(
    [(short[i, :4] * short[i + 1, 1:]).sum() for i in range(n * 5)],
    (short[:3, :4] * (1 + 2j)).sum(0).tolist(),
)
