"""Relaxes the temperature of a plate by Gauss-Seidel sweeps, in a main() that is called once."""

import argparse

import numpy as np


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=80)
    n = parser.parse_args().size

    plate = np.zeros((n, n))
    plate[0, :] = 100.0
    for sweep in range(1, 2001):
        change = 0.0
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                new = 0.25 * (plate[i - 1, j] + plate[i + 1, j] + plate[i, j - 1] + plate[i, j + 1])
                change = max(change, abs(new - plate[i, j]))
                plate[i, j] = new
        if sweep % 500 == 0:
            print(f"sweep {sweep}: largest change {change:.3e}")
        if change < 1e-6:
            break
    print(f"centre after {sweep} sweeps: {plate[n // 2, n // 2]:.6f}")


if __name__ == "__main__":
    main()
