"""Carries out the cases in its arguments, which come in threes: an operation and two operands."""

import sys

import numpy as np


def with_operand(text, action):
    kind, rest = text[0], text[1:]
    if kind == "i":
        return action(int(rest))
    if kind == "c":
        return action(complex(float(rest), -float(rest) / 3))
    return action(float(rest) if kind == "f" else rest)


def arrays(shape, text):
    flat = np.array([float(word) for word in text.split()])
    block = flat.reshape(int(shape), 2, -1)
    return f"{flat} {block!r} {block.astype(np.float32)!s} {flat[::-1] + 1j * flat[0]}"


def methods(part, text):
    k = len(text) % 5 - 2
    found = text.find(part, k), text.rfind(part, 1, -k), text.count(part, k), text.endswith(part, 0, k)
    cut = text.split(part or None, k), text.rsplit(part or None, k), text.strip(part), text.splitlines()
    made = text.replace(part, "_", k), text.center(12 + k), text.swapcase(), text.title(), text[k :: k or 3]
    return found, cut, made, (text.isalnum(), text.islower(), text.isspace(), text < part), ascii(text)


def run(operation, a, b):
    if operation == "format":
        return with_operand(b, lambda x: format(x, a))
    if operation == "percent":
        return with_operand(b, lambda x: a % (x,))
    if operation == "float":
        return float(b)
    if operation == "int":
        return str(int(b, int(a)))
    if operation == "round":
        return round(float(b), int(a))
    if operation == "narrow":
        return np.float32(float(b)), np.float16(float(a))
    return arrays(a, b) if operation == "arrays" else methods(a, b)


with np.errstate(all="ignore"):
    for i in range(1, len(sys.argv), 3):
        try:
            print(repr(run(sys.argv[i], sys.argv[i + 1], sys.argv[i + 2])))
        except (ValueError, TypeError) as error:
            print(error if sys.argv[i] in ("float", "int") else type(error).__name__)
