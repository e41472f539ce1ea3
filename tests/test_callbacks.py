"""`anfora.callback`: C function pointers."""

import ctypes
import gc
import math
import sys

import numpy as np
import pytest

import anfora

TABLE = np.array([1.0, 2.0, 4.0])


def python_calls(action):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    try:
        return action(), calls[1:]
    finally:
        sys.setprofile(None)


@anfora.export("f64(f64)")
def bell(x):
    return TABLE[1] * math.exp(-x * x)


def test_a_native_entry_runs_no_python():
    pointer = anfora.callback(bell)
    gc.collect()
    assert pointer.is_native
    assert python_calls(lambda: pointer(0.5)) == (bell(0.5), [])


def test_numbers_of_each_width():
    def f(flag, a, b, c, d):
        return (a - 1 if flag else a) + np.int8(b + c + d)

    pointer = anfora.callback(f, "i8(bool, i8, u16, f32, int)")
    assert pointer.is_native and (pointer(True, -100, 3, 1.5, -20), pointer(False, 5, 0, 0, 0)) == (-116, 5)
    assert (pointer.restype, pointer.argtypes[2]) == (ctypes.c_int8, ctypes.c_uint16)
    assert anfora.callback(lambda: None, "None()")() is None


def test_what_needs_python_gets_a_closure():
    seen = []

    def note(x: float, n: int) -> float:
        seen.append(x)
        return x * n

    pointer = anfora.callback(note)
    assert (pointer.is_native, pointer(1.5, 2), seen) == (False, 3.0, [1.5])
    assert anfora.callback(math.gamma, "f64(f64)")(5) == 24


def test_python_finishes_what_native_code_cannot(capsys):
    pointer = anfora.callback(lambda n: n * n / n, "float(int)")
    assert pointer.is_native and pointer(2**40) == 2**40
    assert math.isnan(pointer(0))
    assert "ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("signature", "kind", "why"),
    [
        ("f64(f64[:])", TypeError, r"only real numbers that C has, and not f64\[:\]"),
        ("complex(f64)", TypeError, "not complex"),
        ("(f64,)", ValueError, "the result of .* needs a type"),
        (None, ValueError, "the type of 'x'"),
    ],
)
def test_bad_signatures(signature, kind, why):
    with pytest.raises(kind, match=why):
        anfora.callback(lambda x: x, signature)


def test_scipy_takes_both_kinds():
    scipy = pytest.importorskip("scipy")
    for pointer in anfora.callback(bell), anfora.callback(lambda x: float(str(bell(x))), "f64(f64)"):
        area, _ = scipy.integrate.quad(scipy.LowLevelCallable(pointer), -np.inf, np.inf)
        assert area == pytest.approx(2 * math.sqrt(math.pi))
