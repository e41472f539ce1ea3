"""Lists, tuples, dicts, sets and strings."""

import heapq
import sys
from bisect import bisect_left, insort
from collections import Counter, defaultdict, deque

TEXT = "the quick brown fox jumps over the lazy dog; The End é"
PRIMES = [2, 3, 5, 7]
n = int(sys.argv[1])


def lists():
    squares, names = [], []
    for i in range(n):
        squares.append(i * i)
        names += [f"n{i}"]
    print(squares, names[::-2], squares[-3:], squares.pop(), squares.pop(0), len(squares))
    squares.insert(1, 2.5)
    squares.extend(range(3))
    squares[2:4] = [None]
    del squares[::3]
    print(squares, None in squares, names.index("n2"), [0] * 3 + PRIMES, list(zip(names, PRIMES)))
    grid = [[r * c for c in range(3)] for r in range(n) if r % 2]
    grid[1][2] = -1
    first, *middle, last = grid
    print(first, middle, last, [sum(column) for column in zip(*grid)], list(reversed(names)))
    print(sorted(names, key=lambda s: -int(s[1:]) % 3), min(PRIMES), max(names, key=len), sum(PRIMES, 0.5))
    print(*PRIMES, sep=", ", end=".\n")
    print(tuple(PRIMES) + (1,), (1, "a") < (1, "b"), [1, 2] == PRIMES[:2], list(map(float, PRIMES)))
    grid.append(grid)
    print(grid)


def dicts():
    counts = {}
    for word in TEXT.lower().split():
        counts[word] = counts.get(word, 0) + 1
    del counts["fox"]
    print(
        sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:3], counts.pop("dog;"), "dog" in counts
    )
    print({key: value for key, value in counts.items() if len(key) > 4}, counts.popitem(), counts.values())
    record = {"name": "Ada", "age": n, "scores": [1.5, 2], (1, 2): None}
    record["age"] += 1
    record["scores"].append(record["age"] / 2)
    print(record, record["name"].upper(), dict(zip("ab", PRIMES), c=0), {**record, "age": 0}["age"])
    groups = defaultdict(list)
    for i, word in enumerate(counts):
        groups[len(word)].append((i, word))
    print(groups, Counter(TEXT).most_common(3), max(counts, key=counts.get))


def queues():
    seen, queue, heap, ordered = {1}, deque([1]), [], []
    while queue:
        x = queue.popleft()
        heapq.heappush(heap, (x % 7, str(x)))
        insort(ordered, -x)
        for y in (2 * x, 3 * x):
            if y < 5 * n and y not in seen:
                seen.add(y)
                queue.append(y)
    print(sorted(seen & set(PRIMES)), len(seen), heapq.heappop(heap), heap, bisect_left(ordered, -n))


def strings():
    line = ""
    for c in TEXT[:n]:
        line += c.upper() if c in "aeiou" else chr(ord(c) + 1)
    print(line, repr(TEXT[-5:] + "'\n\x00"), ascii(TEXT[-1]), TEXT.title(), TEXT.find("the", 1), "-" * n)
    print(TEXT.split("the"), TEXT.rsplit(None, 2), TEXT.partition(";"), TEXT.replace("o", "0", 2))
    print("|".join(w.center(6, "*") for w in TEXT.split()[:4]), "-7".zfill(n), " a ".strip(), "b" < line)
    print("%-5s|%05.1f|%x|%r" % ("ab", n, 255, line), "{1}{0:>{w}}".format(n, "x", w=4), "12".isdigit())


lists()
dicts()
queues()
strings()
