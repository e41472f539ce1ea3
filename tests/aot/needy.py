"""Each line with a comment needs Python, for the reason that the comment matches."""

import ctypes

import numpy as np

import anfora

COUNTS = np.zeros(3)
calls = 0
absolute = ctypes.CDLL(None).abs
absolute.argtypes = [ctypes.c_int]


def helper(x):
    return np.linalg.pinv(x)  # a call of pinv


@anfora.export("f64(f64[:, :])")
def several(a):
    b = helper(a)
    c = b + 1
    open("log")  # a call of open
    return c.sum()


@anfora.export("None(int)")
def count(i):
    COUNTS[i] += 1  # a write to a global array


@anfora.export("(f64[:, :], int)")
def along(a, axis):
    return a.sum(axis)  # computed at run time


@anfora.export("int(float)")
def truncating(x):
    return x * 2  # a result of type f64 where i64 is expected


@anfora.export("int(int)")
def foreign(n):
    return absolute(n)  # C function


@anfora.export("(f64[:],)")
def rare(a):
    return np.nextafter(a, a)  # NumPy's own loop for nextafter


@anfora.export("(f64[:],)")
def mistaken(a):
    return a[0, 0]  # an error in every call: too many indices


@anfora.export("float(float)")
def careful(x):
    try:
        return careful(x - 1) if x > 0 else 1 / x  # a handler for the errors of a recursive function
    except ZeroDivisionError:
        return 0.0
