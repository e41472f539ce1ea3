"""What the cases share: data, and ways to turn exceptions and warnings into values."""

import warnings

import numpy as np

NAN = float("nan")
INF = float("inf")


def attempt(f, *args, **kwargs):
    """Return the result of a call, or the name and text of its exception."""
    try:
        return f(*args, **kwargs)
    except Exception as e:
        return "raised", type(e).__name__, str(e)


def warned(f, *args, **kwargs):
    """Return the result of a call and the warnings it gave, in order."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        result = f(*args, **kwargs)
    return result, [(w.category.__name__, str(w.message)) for w in seen]


def wave(*shape):
    """Return fixed, irregular float64 data that is exact in binary."""
    k = np.arange(int(np.prod(shape)))
    return (((k * k * 7 + k * 13 + 5) % 101 - 50) / 8.0).reshape(shape).copy()
