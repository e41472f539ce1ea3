"""Ends in the way that its first argument names."""

import math
import sys

import numpy as np


class Stop(Exception):
    pass


def forever(n):
    return forever(n + 1) + 1


def churn(rounds):
    """Each round makes and drops a few kilobytes of all kinds."""
    kept = {}
    for i in range(rounds):
        words = [f"{i:>100}", str(i) * 9]
        kept[i % 3, "k"] = {"list": words[:] + [(i, 0.5)], "set": {*words}, "array": np.ones(100)}
        try:
            raise Stop(kept.pop("none", words))
        except Stop:
            words.append(lambda words=words[0]: words)
    return len(kept)


how, zero = sys.argv[1], len(sys.argv) - 2
print("before")
if how == "index":
    print([1, 2][zero + 2])
elif how == "invert":
    print([0][~(zero == 0)])
elif how == "real":
    print(1 / float(np.complex128(zero + 2j)))
elif how == "key":
    print({"a": 1}[how])
elif how == "divide":
    print(1 / zero)
elif how == "parse":
    print(float(how))
elif how == "domain":
    print(math.sqrt(zero - 1))
elif how == "none":
    print({"a": "b"}.get(how).upper())
elif how == "mixed":
    print([1, "a"][zero + 1] - 1)
elif how == "shapes":
    print(np.ones(zero + 2) + np.ones(3))
elif how == "recursion":
    forever(zero)
elif how == "assert":
    assert zero, f"it is {zero}"
elif how == "raise":
    print("last words")
    raise Stop(how, zero)
elif how == "again":
    try:
        print([zero].index(1))
    except ValueError:
        print("caught")
        raise
elif how == "grow":
    table = {0: 0}
    for key in table:
        table[key + 1] = 0
elif how == "narrow":
    print(np.array([300 for _ in how], np.uint8))
elif how == "unset":
    print(late)  # noqa: F821
elif how == "exit":
    sys.exit(f"no {how}")
elif how == "overflow":
    print(2 ** (70 + zero))
else:
    print(churn(int(how)))
late = 0
