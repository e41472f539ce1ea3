"""Prices an Asian call option by simulation. It has no functions: the loop is at the top level."""

import math
import random
import sys

paths = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
days = 252
spot, strike, rate, volatility = 100.0, 105.0, 0.03, 0.25

random.seed(1)
dt = 1 / days
drift = (rate - volatility**2 / 2) * dt
total = 0.0
for _ in range(paths):
    price = spot
    running = 0.0
    for _ in range(days):
        step = 1 if random.random() < 0.5 else -1
        price *= math.exp(drift + volatility * math.sqrt(dt) * step)
        running += price
    total += max(running / days - strike, 0.0)

print(f"price: {math.exp(-rate) * total / paths:.6f}")
