"""Programs that spend their time in libraries or on big ints. They cannot gain, and must not lose."""

import json
import re
from fractions import Fraction
from typing import Any

from numpy.random import Generator

from program import Arguments, Program, program

PROGRAMS: list[Program] = []


def records(rng: Generator, n: int) -> Arguments:
    return ([json.dumps({"id": i, "tags": ["a", "b"], "price": rng.random()}) for i in range(n)],)


@program(PROGRAMS, records, (10,), (10_000,), (200_000,), native=False)
def json_lines(lines: list[str]) -> list[str]:
    kept = []
    for line in lines:
        record = json.loads(line)
        if record["price"] > 0.25:
            record["tags"].append("dear")
            kept.append(json.dumps(record))
    return kept


def log(rng: Generator, n: int) -> Arguments:
    return (
        [f"GET /page/{rng.integers(50)} {rng.choice([200, 404])} {rng.integers(9999)}" for _ in range(n)],
    )


@program(PROGRAMS, log, (50,), (50_000,), (1_000_000,), native=False)
def parse_log(lines: list[str]) -> dict[str, int]:
    traffic: dict[str, int] = {}
    for line in lines:
        match = re.match(r"GET (\S+) 200 (\d+)", line)
        if match:
            traffic[match[1]] = traffic.get(match[1], 0) + int(match[2])
    return traffic


@program(PROGRAMS, log, (30,), (30_000,), (600_000,), native=False)
def mask_numbers(lines: list[str]) -> str:
    return re.sub(r"\d+", lambda match: "#" * len(match[0]), "\n".join(lines))


def count(rng: Generator, n: int) -> Arguments:
    return (n,)


@program(PROGRAMS, count, (900,), (80_000,), (370_000,), native=False)
def fibonacci_bits(n: int) -> int:
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a.bit_length()


@program(PROGRAMS, count, (30,), (8000,), (45_000,), native=False)
def harmonic_number(n: int) -> float:
    total = Fraction(0)
    for k in range(1, n + 1):
        total += Fraction(1, k)
    return float(total)


def sales(rng: Generator, n: int) -> Arguments:
    return rng.integers(0, 20, n), rng.random(n)


@program(PROGRAMS, sales, (100,), (1_000_000,), (20_000_000,), native=False)
def best_shops(shops: Any, amounts: Any) -> list[int]:
    import pandas as pd

    table = pd.DataFrame({"shop": shops, "amount": amounts})
    totals = table[table["amount"] > 0.5].groupby("shop")["amount"].sum()
    return list(totals.sort_values().index[-3:].tolist())
