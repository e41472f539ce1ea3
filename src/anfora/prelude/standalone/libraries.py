"""Functions of numbers, and the parts of the standard library that scripts use most."""

import bisect
import heapq
import math
import random
import sys
from typing import Any, NoReturn

import numpy as np

from .primitives import is_a, is_program, refuse, round_float
from .registry import stands_in

# --- Numbers ---


@stands_in(int)
def integer(x: Any = 0) -> Any:
    return x if type(x) is int else x.__int__()


@stands_in(float)
def real(x: Any = 0.0) -> Any:
    return x if type(x) is float else x.__float__()


@stands_in(round)
def rounded(number: Any, ndigits: int | None = None) -> Any:
    if not is_a(number, (int, float, np.number)):
        refuse("rounding", number)
    if ndigits is None:
        return round(number)
    if is_a(number, np.generic):
        return np.round(number, ndigits)
    if is_a(number, float):
        return round_float(number, ndigits)
    unit = 1
    for _ in range(-ndigits):
        unit *= 10
    whole, rest = divmod(number, unit)
    return (whole + (2 * rest + whole % 2 > unit)) * unit


def modular_inverse(number: int, mod: int) -> int:
    a, b, factor, other = number % mod, mod, 1, 0
    while b:
        a, b, factor, other = b, a % b, other, factor - a // b * other
    if a != 1:
        raise ValueError("base is not invertible for the given modulus")
    return factor


@stands_in(pow)
def modular_power(base: int, exp: int, mod: int) -> int:
    if not (is_a(base, int) and is_a(exp, int) and is_a(mod, int)):
        refuse("pow() of", base)
    if mod == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    size = abs(mod)
    if exp < 0:
        base, exp = modular_inverse(base, size), -exp
    base, result = base % size, 1 % size
    while exp:
        if exp & 1:
            result = result * base % size
        base = base * base % size
        exp >>= 1
    return result - size if mod < 0 and result else result


@stands_in(int.bit_count)
def bit_count(number: int) -> int:
    count, number = 0, abs(number)
    while number:
        count, number = count + 1, number & number - 1
    return count


@stands_in(float.is_integer)
def is_integer(x: float) -> bool:
    return math.isfinite(x) and x % 1 == 0


@stands_in(math.perm)
def permutations(n: int, k: int | None = None) -> int:
    k = n if k is None else k
    if n < 0 or k < 0:
        raise ValueError("a negative number")
    result = int(k <= n)
    for factor in range(n - k + 1, n + 1 if result else 0):
        result *= factor
    return result


@stands_in(math.factorial)
def factorial(n: int) -> int:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    return permutations(n)


@stands_in(math.comb)
def combinations(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("a negative number")
    result = int(k <= n)
    for i in range(1, min(k, n - k) + 1):
        common = math.gcd(result, i)
        result = result // common * ((n - i + 1) // (i // common))
    return result


@stands_in(math.gcd)
def gcd(*numbers: int) -> int:
    if len(numbers) == 2:
        refuse("gcd() of", numbers[0])
    result = 0
    for number in numbers:
        result = math.gcd(result, number)
    return result


@stands_in(math.lcm)
def lcm(*numbers: int) -> int:
    result = 1
    for number in numbers:
        result = abs(result // math.gcd(result, number) * int(number)) if result else 0
    return result


@stands_in(math.prod, drains=True)
def product(items: Any, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@stands_in(math.isclose)
def is_close(a: float, b: float, *, rel_tol: float = 1e-09, abs_tol: float = 0.0) -> bool:
    a, b = float(a), float(b)
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    if a == b or math.isinf(a) or math.isinf(b):
        return a == b
    return abs(b - a) <= max(rel_tol * abs(a), rel_tol * abs(b), abs_tol)


@stands_in(math.modf)
def split_float(x: float) -> tuple[float, float]:
    x = float(x)
    fraction = math.copysign(0.0, x) if math.isinf(x) else math.fmod(x, 1.0)
    return fraction, math.copysign(x - fraction, x)


@stands_in(math.fsum, drains=True)
def exact_sum(items: Any) -> float:
    """Shewchuk's sum, in which parts that do not overlap hold the total exactly."""
    parts, infinities, has_nan = [0.0], 0.0, False
    for item in items:
        x, kept = float(item), 0
        if not math.isfinite(x):
            infinities, has_nan = infinities + (x if x == x else 0.0), has_nan or x != x
            parts = [0.0]
            continue
        for y in parts:
            x, lost = add_exactly(x, y)
            if lost:
                parts[kept] = lost
                kept += 1
        if not math.isfinite(x):
            raise OverflowError("intermediate overflow in fsum")
        del parts[kept:]
        parts.append(x)
    if infinities != infinities:
        raise ValueError("-inf + inf in fsum")
    if has_nan or infinities:
        return math.nan if has_nan else infinities
    total, lost = parts.pop(), 0.0
    while parts and not lost:
        total, lost = add_exactly(total, parts.pop())
    is_past_tie = parts and (lost < 0) == (parts[-1] < 0) and (total + 2 * lost) - total == 2 * lost
    return total + 2 * lost if is_past_tie else total


def add_exactly(x: float, y: float) -> tuple[float, float]:
    total = x + y
    from_y = total - x
    return total, (x - (total - from_y)) + (y - from_y)


def square_exactly(x: float) -> tuple[float, float]:
    """Dekker's product, of halves that have 26 bits each."""
    spread = x * 134217729.0
    high = spread - (spread - x)
    square, low = x * x, x - high
    return square, ((high * high - square) + 2 * high * low) + low * low


@stands_in(math.hypot)
def hypotenuse(*sides: Any) -> float:
    return norm(sides)


@stands_in(("*", math.hypot))
def norm(sides: Any) -> float:
    """CPython works in twice the precision, as this does, and so rounds better than libm."""
    largest, total, lost = 0.0, 0.0, 0.0
    for side in sides:
        largest = max(largest, math.fabs(side))
    scale = 2.0**-600 if largest > 1e100 else 2.0**600 if largest < 1e-100 else 1.0
    for side in sides:
        square, rest = square_exactly(float(side) * scale)
        total, more = add_exactly(total, square)
        lost += more + rest
    if largest == math.inf or total == 0:
        return largest
    root = math.sqrt(total + lost)
    square, rest = square_exactly(root)
    return (root + ((total - square) + (lost - rest)) / (2 * root)) / scale


@stands_in(math.dist)
def distance(p: Any, q: Any) -> float:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    sides = []
    for a, b in zip(p, q):
        sides.append(float(a) - float(b))
    return norm(sides)


# --- sys ---


@stands_in(sys.exit, *(vars(sys.modules["builtins"]).get(name, sys.exit) for name in ("exit", "quit")))
def leave(*code: Any) -> NoReturn:
    raise SystemExit(*code)


@stands_in(sys.setrecursionlimit)
def set_recursion_limit(limit: int) -> None:
    """The build has found the calls in the script, and set the limit."""
    if not is_program():
        refuse("a call of setrecursionlimit")


# --- random ---


@stands_in(random.Random.sample)
def sample(generator: Any, population: Any, k: int) -> list[Any]:
    """Like the original, it draws from a shrinking pool if that is small, or else again after a repeat."""
    if not is_a(population, (list, tuple, range, str)):
        refuse("a sample of", population)
    n, result = len(population), []
    if not 0 <= k <= n:
        raise ValueError("Sample larger than population or is negative")
    if n <= 21 + (4 ** math.ceil(math.log(k * 3, 4)) if k > 5 else 0):
        pool = list(population)
        for last in range(n - 1, n - 1 - k, -1):
            at = generator.randrange(last + 1)
            result.append(pool[at])
            pool[at] = pool[last]
        return result
    taken: set[int] = set()
    while len(taken) < k:
        if (at := generator.randrange(n)) not in taken:
            taken.add(at)
            result.append(population[at])
    return result


# --- heapq and bisect, with the order that they leave items in ---


def rise(heap: list[Any], top: int, at: int, item: Any) -> None:
    while at > top and item < heap[(at - 1) >> 1]:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = item


def sink(heap: list[Any], top: int, item: Any) -> None:
    """Go down to a leaf by the smaller children, and then up to the item's place."""
    at = top
    while (child := 2 * at + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[at] = heap[child]
        at = child
    rise(heap, top, at, item)


@stands_in(heapq.heappush)
def heap_push(heap: list[Any], item: Any) -> None:
    heap.append(item)
    rise(heap, 0, len(heap) - 1, item)


@stands_in(heapq.heapreplace)
def heap_replace(heap: list[Any], item: Any) -> Any:
    least = heap[0]
    sink(heap, 0, item)
    return least


@stands_in(heapq.heappop)
def heap_pop(heap: list[Any]) -> Any:
    last = heap.pop()
    return heap_replace(heap, last) if heap else last


@stands_in(heapq.heapify)
def heapify(heap: list[Any]) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        sink(heap, top, heap[top])


def search(items: Any, x: Any, low: int, high: int | None, goes_right: bool) -> int:
    high = len(items) if high is None else high
    if low < 0:
        raise ValueError("lo must be non-negative")
    while low < high:
        middle = (low + high) // 2
        if not x < items[middle] if goes_right else items[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


@stands_in(bisect.bisect_left)
def bisect_left(a: Any, x: Any, lo: int = 0, hi: int | None = None) -> int:
    return search(a, x, lo, hi, False)


@stands_in(bisect.bisect_right)
def bisect_right(a: Any, x: Any, lo: int = 0, hi: int | None = None) -> int:
    return search(a, x, lo, hi, True)


@stands_in(bisect.insort_right)
def insort(a: list[Any], x: Any, lo: int = 0, hi: int | None = None) -> None:
    a.insert(search(a, x, lo, hi, True), x)
