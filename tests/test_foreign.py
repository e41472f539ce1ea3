"""Random draws come from the caller's own streams, and C functions are called directly."""

import ctypes
import ctypes.util
import random
import threading

import numpy as np
import pytest

import anfora
from compare import assert_same

libm = ctypes.CDLL(ctypes.util.find_library("m"))
libc = ctypes.CDLL(None)


def c_function(library, name, result, *arguments):
    function = library[name]
    function.restype, function.argtypes = result, arguments
    return function


def module_draws(n):
    total = 0.0
    for _ in range(n):
        total += random.random() + random.uniform(2, 3) + random.gauss(1, 2) + random.expovariate(2.0)
        total += (
            random.randint(1, 6) + random.randrange(10**12) + random.getrandbits(7) + random.choice((1, 5))
        )
    return total


def instance_draws(rng, items):
    rng.shuffle(items)
    return items, rng.random(), rng.getrandbits(0), rng.getrandbits(63), rng.getrandbits(200)


def legacy_draws(n):
    total = 0.0
    for _ in range(n):
        total += np.random.rand() + np.random.randn() + np.random.random() + np.random.normal(2, 3)
        total += np.random.uniform(-1, 4) + np.random.randint(5) + np.random.randint(-(2**40), 2**41)
        total += np.random.randn() + np.random.poisson(3.0)
    return total, np.random.randint(3)


def generator_draws(rng, n):
    total = 0.0
    for _ in range(n):
        total += rng.random() + rng.standard_normal() + rng.normal(2, 3) + rng.uniform(-1, 4) + rng.uniform()
        total += rng.integers(5) + rng.integers(-(2**40), 2**41) + rng.exponential(2.0) + rng.random(3).sum()
    return total, rng.integers(3)


def same_stream(f, start, position):
    jitted = anfora.jit(f, strict=True)
    for _ in range(4):
        exits = jitted.stats()["exits"]
        assert_same((f(*(args := start())), position(*args)), (jitted(*(args := start())), position(*args)))
    assert jitted.stats()["exits"] == exits


def test_the_random_module():
    same_stream(module_draws, lambda: (random.seed(1) or 701,), lambda _: random.getstate())


def test_a_random_instance():
    same_stream(instance_draws, lambda: (random.Random(2), list(range(50))), lambda rng, _: rng.getstate())


def test_numpys_global_stream():
    same_stream(legacy_draws, lambda: (np.random.seed(3) or 301,), lambda _: np.random.get_state())


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_a_generator(bits):
    same_stream(generator_draws, lambda: (np.random.Generator(bits(4)), 301), lambda rng, _: rng.random())


@pytest.mark.parametrize("draw", [lambda rng: rng.normal(0, -1.0), lambda rng: rng.integers(3, 3)])
def test_bad_parameters_raise_before_a_draw(draw):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError):
        anfora.jit(draw, strict=True)(rng)
    assert rng.random() == np.random.default_rng(0).random()


def test_c_functions():
    ldexp = c_function(libm, "ldexp", ctypes.c_double, ctypes.c_double, ctypes.c_int)
    floor = c_function(libm, "floorf", ctypes.c_float, ctypes.c_float)
    size = c_function(libc, "abs", ctypes.c_int, ctypes.c_int)

    def f(g, a):
        results = []
        for i in range(len(a)):
            results.append(ldexp(a[i], i) + g(a[i] / 3) + size(2**32 - i))
        return results

    a = np.arange(9.0)
    assert anfora.jit(f, strict=True)(floor, a) == f(floor, a)


def test_a_c_function_follows_its_settings():
    size = c_function(libc, "labs", ctypes.c_long, ctypes.c_long)
    f = anfora.jit(lambda x: size(x))
    assert f(-(2**33) - 1) == 2**33 + 1
    size.restype = ctypes.c_int
    assert f(-(2**33) - 1) == 1
    size.errcheck = lambda result, *_: ("checked", result)
    assert f(-2) == ("checked", 2)
    with pytest.raises(ctypes.ArgumentError):
        f(1.5)


def test_a_callback_runs_as_python():
    seen = []
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda x: seen.append(x) or x)
    assert anfora.jit(lambda: callback(3) + len(seen))() == 4
    with pytest.raises(anfora.FallbackError):
        anfora.jit(lambda: callback(3), strict=True)()


def test_other_threads_run_during_a_c_call():
    sleep = c_function(libc, "usleep", ctypes.c_int, ctypes.c_uint)

    @anfora.jit(strict=True)
    def wait(flags):
        while not flags:
            sleep(1000)
        return flags[0]

    flags = []
    threading.Timer(0.1, flags.append, (7,)).start()
    assert wait(flags) == 7


def test_a_loop_after_calls_of_unknown_type_is_native():
    @anfora.jit
    def f(a, n):
        print(end="")
        y = np.i0(a)
        s = 0.0
        for i in range(n):
            s += y[i % 3]
        return s

    assert [f(np.zeros(3), 1000) for _ in range(3)] == [1000] * 3
    assert f.stats()["fallbacks"] == 0 < f.stats()["compiles"]
