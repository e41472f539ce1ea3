"""What the loop optimiser and the queue must keep: accuracy, warnings, order, and no temporaries."""

import itertools
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import anfora
from anfora._core import memory_usage
from differential import DTYPES, check, edge_values, lines

RNG = np.random.default_rng(0)
WIDE = np.finfo(np.longdouble).nmant > 60


def ulps(got, exact):
    return float(np.max(np.abs(got - exact) / np.spacing(np.abs(got))))


@pytest.mark.skipif(not WIDE, reason="long doubles are the reference")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", [3, 4, 7, 16, -2, -3, -12, 1.5, 2.5, -0.5, -1.5, 0.3, -2.2])
def test_powers_are_within_an_ulp(dtype, exponent):
    x = np.exp(RNG.uniform(-4, 4, 20_000)).astype(dtype)
    power = anfora.jit(eval(f"lambda x: x ** {exponent}"), strict=True)
    assert ulps(power(x), x.astype(np.longdouble) ** np.longdouble(dtype(exponent))) <= 1


@pytest.mark.skipif(not WIDE, reason="long doubles are the reference")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exponentials_are_within_an_ulp(dtype):
    top = np.log(np.finfo(dtype).max) - 0.001
    halfway = np.log(2) * (RNG.integers(-120, 120, 200_000) + RNG.uniform(0.48, 0.52, 200_000))
    x = np.concatenate([RNG.uniform(-1.3 * top, top, 200_000), halfway, RNG.normal(size=9000) ** 9 / 1e5])
    x = np.append(x, [0, -np.inf, -1e30]).astype(dtype)
    assert ulps(anfora.jit(lambda x: np.exp(x), strict=True)(x), np.exp(x.astype(np.longdouble))) <= 1


@pytest.mark.skipif(not WIDE, reason="long doubles are the reference")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("call", ["np.tanh(y)", "np.tanh(x)", "np.log(x)", "x**y", "np.float32(10) ** y"])
def test_inline_functions_keep_their_accuracy(dtype, call):
    scales = RNG.choice([1e-5, 0.02, 0.3, 1], (2, 300_000))
    x = (np.exp(5 * scales[0] * RNG.uniform(-1, 1, 300_000)) * RNG.choice([1, 2**0.5], 300_000) / 1.5).astype(
        dtype
    )
    y = (17 * scales[1] * RNG.uniform(-1, 1, 300_000)).clip(-16, 16).astype(dtype)
    function = eval(f"lambda x, y: {call}")
    exact = function(x.astype(np.longdouble), y.astype(np.longdouble))
    assert ulps(anfora.jit(function, strict=True)(x, y), exact) <= (1 if dtype is np.float64 else 3.5)


@pytest.mark.skipif(not WIDE, reason="long doubles are the reference")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hypotenuses_are_within_an_ulp(dtype):
    x, y = (RNG.normal(size=(2, 50_000)) * np.exp(RNG.uniform(-3, 3, (2, 50_000)))).astype(dtype)
    assert (
        ulps(anfora.jit(lambda x, y: np.hypot(x, y), strict=True)(x, y), np.hypot(x.astype(np.longdouble), y))
        <= 1
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_quick_functions_give_way_at_extremes(dtype):
    info = np.finfo(dtype)
    x = np.append(edge_values(dtype), np.array([1e-20, 1e20, np.sqrt(info.max), np.sqrt(info.tiny)], dtype))
    snippets = "x ** 3 ;; x ** -3 ;; x ** 4 ;; x ** 1.5 ;; x ** -1.5 ;; x ** 0.3 ;; np.hypot(x, x[:, None])"
    with np.errstate(all="ignore"):
        check(lines(snippets), ulps=2, x=x)


def test_complex_exponentials():
    parts = [0.0, -0.0, 1.0, -30.0, 700.5, 709.9, -800.0, 1e5]
    with np.errstate(all="ignore"):
        check(["np.exp(z)"], ulps=4, z=np.array([complex(x, y) for x in parts for y in parts]))


@pytest.mark.parametrize("dtype", [each for each in DTYPES if np.dtype(each).kind in "iu"])
def test_integer_division_on_both_sides_of_what_doubles_hold(dtype):
    info = np.iinfo(dtype)
    near = [k + d for k in (2**26, 2**51, 2**52, 2**53, -(2**52)) for d in (-1, 0, 1)]
    for values in [3, 7, 100, *(-k for k in (1, 3, 100) if info.min)], [5, *near]:
        x = np.array([k for k in values if info.min <= k <= info.max] * 3, dtype)
        check(lines("x // y ;; x % y ;; np.fmod(x, y) ;; x // 7 ;; x % 7"), x=x, y=x[:, None])


def test_a_long_contraction_is_as_accurate_as_numpys():
    a, x = RNG.random((40_000, 5), np.float32), RNG.random(40_000, np.float32)
    exact = x.astype(np.float64) @ a
    got = anfora.jit(lambda x, a: x @ a, strict=True)(x, a)
    assert np.abs(got - exact).max() <= 1e-5 * exact.max()


def test_no_result_depends_on_the_threads():
    script = """
import anfora, hashlib, numpy as np
@anfora.jit(strict=True)
def f(a, x):
    b = a * 1.5
    for _ in range(3):
        b[1:-1] = 0.3 * (b[2:] + b[:-2]) + np.sin(a[1:-1])
    return b, (b @ x) @ b, x @ b.T, b.sum(0), b.sum(1), b.sum(), b.cumsum(0), b[b > 1].sum()
rng = np.random.default_rng(0)
for n in 37, 300, 1501:
    results = f(rng.random((n, 777)), rng.random(777))
    print(hashlib.sha1(b"".join(each.tobytes() for each in results)).hexdigest())
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"ANFORA_NUM_THREADS": str(n)}
        )
        for n in (1, 2, 3, 7)
    }
    assert len(outputs) == 1


def test_hot_code_is_specialised_once_and_gives_the_same_bits():
    @anfora.jit(strict=True)
    def distances(p):
        return np.sqrt(((p[:, None] - p) ** 2).sum(axis=-1))

    points = RNG.random((400, 3))
    first = distances(points)
    for _ in range(300):
        last = distances(points)
    assert (distances.stats()["compiles"], first.tobytes()) == (2, last.tobytes())
    for other in RNG.random((400, 4)), RNG.random((400, 6))[:, :3], points[:9]:
        assert np.allclose(distances(other), distances.__wrapped__(other))
    assert distances.stats()["compiles"] == 2


def test_a_hot_window_loop_is_unrolled_and_one_that_writes_is_not():
    def blur(image, weights, log):
        out = np.zeros((len(image) - 2, image.shape[1] - 2))
        for i in range(len(weights)):
            for j in range(3):
                out += weights[i, j] * image[i : i + len(out), j : j + out.shape[1]]
        for k in range(3):
            log[k] += out[k, k]
        return out

    image, weights, logs = RNG.random((300, 300)), RNG.random((3, 3)), np.zeros((2, 3))
    f = anfora.jit(blur, strict=True)
    for _ in range(150):
        assert np.array_equal(f(image, weights, logs[0]), blur(image, weights, logs[1]))
    assert (f.stats()["compiles"], logs[0].tolist()) == (2, logs[1].tolist())


def short_slices(a, x, n):
    totals = np.zeros((n, 3))
    for i in range(n):
        a[:i] = a[:i] - 3 * a[:i][::-1]
        a[1 : i + 1] += a[:i]
        a[: 2 * i : 2] -= a[1 : i + 1] * a[:1]
        a[: 2 * i + 1] %= 1000
        totals[i] = x[:i].sum(), x[:i] @ x[i : 2 * i], (a[:i] * x[: 2 * i : 2]).max(initial=0)
    return totals


@pytest.mark.parametrize("dtype", [np.int16, np.float64])
def test_slices_of_every_length_on_both_sides_of_a_launch(dtype):
    ours, x = RNG.integers(0, 9, (2, 2400)).astype(dtype)
    theirs = ours.copy()
    got = anfora.jit(short_slices, strict=True)(ours, x, 1200)
    assert np.array_equal(got, short_slices(theirs, x, 1200))
    assert np.array_equal(ours, theirs)


def test_a_short_sum_has_the_same_bits_inside_a_loop_as_outside():
    def prefixes(x):
        totals = np.empty(len(x))
        for i in range(len(x)):
            totals[i] = x[:i].sum()
        return totals

    x, whole = RNG.normal(size=700), anfora.jit(lambda x: x.sum(), strict=True)
    assert anfora.jit(prefixes, strict=True)(x).tolist() == [whole(x[:i]) for i in range(len(x))]


@pytest.mark.parametrize("order", "CF")
def test_what_depends_on_a_launch_that_follows_the_strips_waits_for_it(order):
    def products(a, p, q):
        for _ in range(3):
            r, s = a @ p, q @ a
            a += r[:, None] % 3 - s % 3
            p, q = (a @ (s % 5)) % 7, (r + s) % 7
        return p, q

    ours = np.asarray(RNG.integers(0, 9, (1100, 1100)), float, order)
    theirs, (p, q) = ours.copy(order), RNG.integers(0, 9, (2, 1100)).astype(float)
    assert np.array_equal(anfora.jit(products, strict=True)(ours, p, q), products(theirs, p, q))
    assert np.array_equal(ours, theirs)


def test_a_reduction_of_nothing_waits_for_the_last_user_of_its_buffer():
    def f(a, b, nothing):
        for _ in range(3):
            sums = a.sum(1)
            b += sums[:, None]
            del sums
            b += nothing.sum(1)[:, None]

    a, b = np.ones((600, 600)), np.zeros((600, 600))
    anfora.jit(f, strict=True)(a, b, np.ones((600, 0)))
    assert (b == 1800).all()


def steps(a, b, n):
    for i in range(n):
        b[1:] = 1.0 / (a[:-1] - i)
        b[:] = np.sqrt(a - i) + 1
    return a[n * 1000]


def warnings_of(f, *arguments):
    with warnings.catch_warnings(record=True) as caught, pytest.raises(IndexError):
        warnings.simplefilter("always")
        f(*arguments)
    return [(str(each.message), each.lineno) for each in caught]


def test_launches_that_wait_give_each_warning_once_and_in_order():
    a = np.arange(90_000.0).reshape(300, 300) % 4
    ours, theirs = np.zeros((2, 300, 300))
    expected = warnings_of(steps, a, theirs, 6)
    assert len(expected) == 9
    assert warnings_of(anfora.jit(steps, strict=True), a, ours, 6) == expected
    assert np.array_equal(ours, theirs, equal_nan=True)


def test_an_exception_from_a_late_warning_is_not_lost():
    def show(*_):
        raise KeyboardInterrupt

    with warnings.catch_warnings(), pytest.raises(KeyboardInterrupt):
        warnings.simplefilter("always")
        warnings.showwarning = show
        anfora.jit(steps)(np.zeros((9000, 30)), np.zeros((9000, 30)), 3)


def test_elements_that_a_mask_leaves_out_give_no_warning():
    snippets = """
    m = x > 0; x[m] = np.log(x[m]) / y[m]; x
    x[y != 0] /= y[y != 0]; x
    np.sqrt(x[x >= 0]).sum()
    (1 / y[x > 0]).max()
    m = x < 5; x[m] = np.sqrt(x[m]); x
    """
    check(lines(snippets), ulps=2, x=np.array([1.0, -1, 0, 4, np.nan, 9]), y=np.array([2.0, 0, 0, 1, 0, 3]))


def test_an_error_outside_the_slice_that_is_read_is_still_reported():
    check(
        lines("np.log(x)[1:] + 1 ;; (1 / x)[1:] * 2 ;; x[i][:1] + 1"),
        ulps=1,
        x=np.arange(4.0),
        i=np.array([0, 9]),
    )
    check(lines("np.log(x)[1:] + 1 ;; (1 / x)[1:] * 2"), ulps=1, x=np.arange(4.0))


def test_views_that_cross_are_assigned_as_numpy_assigns_them():
    a = np.arange(36.0).reshape(6, 6)
    check(lines("a[2] = a[:, 2]; a ;; a[1:, 1] = a[1, 1:]; a"), a=a)
    check(
        lines("a[4] = a[:, 1]; a ;; a[:, 4] = a[1]; a ;; f = a.ravel(); f[:12:2] = f[:6]; a"),
        native=False,
        a=a,
    )


@pytest.mark.parametrize(
    ("body", "arrays"),
    [
        ("t = a * a + 1; return t[1:] - t[:-1]", 1),
        ("return (a + 1).T * a", 1),
        ("return (np.roll(a, 1, 0) + np.roll(a, -1, 1)).sum()", 0),
        ("return (2 * a) @ a[0]", 0),
        ("return np.triu(a).sum()", 0),
        ("return (a[a > 0.5] ** 2).sum()", 1 / 8),
        ("t = a * 2; t += a; t *= t; return t.sum()", 0),
        ("e = np.exp(a); return e / e.sum(1, keepdims=True)", 1),
    ],
)
def test_temporaries_vanish(body, arrays):
    a = RNG.random((512, 512))
    exec(f"def f(a): {body}", scope := {"np": np})
    f = anfora.jit(scope["f"], strict=True)
    before, _ = memory_usage()
    assert np.allclose(f(a), scope["f"](a))
    assert memory_usage()[1] - before <= (arrays + 0.02) * a.nbytes


@pytest.mark.parametrize("shape", [(64,), (300_000,), (5, 64), (64, 6)])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_products_overflow_only_where_they_do_in_order(shape, axis):
    a = np.where(np.indices(shape).sum(axis=0) % 2, 2.0**600, 2.0**-600)
    check([f"a.prod({axis})"], a=a)


@pytest.mark.parametrize("shape", [(6, 5, 4), (6, 1, 4), (1, 5, 4)])
def test_results_follow_an_operand_in_fortran_order(shape):
    x = np.asfortranarray(RNG.random(shape))
    check(["(x - x.max(axis=-1, keepdims=True)) * w + x[:, :1]"], x=x, w=RNG.random(4))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (3, 64), (70, 131)])
def test_rolls_fuse_at_any_shift(dtype, shape):
    snippets = lines("""
        np.roll(a, k, 0) + np.roll(a, -k, 1) ;; np.roll(a, (k, 1), (1, 0))
        np.roll(a, k, 1)[:, 1:] * a[:, :-1] ;; np.roll(a[:, ::-1], k, 1) + a
        np.concatenate((a[:, -k:], a, a[:, :k]), 1) ;; np.roll(a.T, k, 0) + a.T
    """)
    for k in 0, 1, 16, 65:
        check(snippets, a=RNG.integers(0, 3, shape).astype(dtype), k=k)


@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_packing_few_elements_or_many(share):
    x = RNG.random(10_007)
    check(lines("x[m] ;; (x * 1j)[m] ;; np.nonzero(m) ;; np.log(x - x.min())[m]"), ulps=1, x=x, m=x < share)


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
def test_padding_several_axes(mode):
    snippets = [f"np.pad(a, {widths}, '{mode}')" for widths in ("k", "((0, 1), (k, 0), (2, k))")]
    for a in RNG.random((4, 5, 6)), RNG.random((4, 5, 6)).T:
        check(snippets, a=a, k=3)


def test_histograms_of_values_at_their_edges():
    for low, high, bins in (0.1, 0.7, 6), (-1e-3, 1e5, 997), (np.float32(0.1), np.float32(0.7), 60):
        edges = np.linspace(low, high, bins + 1, dtype=float)
        x = np.concatenate((edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)))
        check(["np.histogram(x, n, (low, high))", "np.histogram(x, n)"], x=x, n=bins, low=low, high=high)


def test_windows_that_slide():
    x, k = RNG.integers(0, 9, (40, 150)).astype(float), RNG.integers(0, 9, (5, 3)).astype(float)
    windows = "np.lib.stride_tricks.sliding_window_view(x, k.shape)"
    uses = "np.einsum('ijkl,kl->ij', {}, k)", "({} * k).sum((2, 3))", "{}.max((2, 3))", "{}.argmin(3)"
    check([use.format(windows) for use in uses], x=x, k=k)
    check([use.format(windows) for use in uses], x=x.T, k=k)
    check(
        ["np.einsum('ijk,k->ij', a[::2, :, ::-1].swapaxes(0, s), k[0])"],
        a=x.reshape(40, 50, 3),
        k=k,
        s=1,
    )


@pytest.mark.parametrize("subscripts", ["ij,ijk->ik", "kb,ajk->ja", "ba,abc->cb", "ij,jkl->lik"])
def test_an_einsum_has_the_order_that_numpy_finds(subscripts):
    jitted = anfora.jit(eval(f"lambda a, b: np.einsum({subscripts!r}, a, b)"), strict=True)
    for order in "CF":
        for axes in itertools.permutations(range(3)):
            a, b = np.asarray(RNG.random((4, 4)), order=order), RNG.random((4, 4, 4)).transpose(axes)
            actual, expected = jitted(a, b), np.einsum(subscripts, a, b)
            assert np.allclose(actual, expected)
            assert actual.strides == expected.strides


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_wide_integers_are_divided_exactly(dtype):
    def some_bits(least):
        bits = RNG.integers(0, 2**64, 20_000, np.uint64).view(dtype)
        return bits >> RNG.integers(least, 64, len(bits)).astype(dtype)

    x = np.concatenate([some_bits(0), np.iinfo(dtype).max - np.arange(500, dtype=dtype)])
    for least in 0, 14:
        y = np.resize(some_bits(least) | 1, len(x))
        for dividend in x, ~x | 1, x // y * y, (x // y * y - 1) | (y == ~dtype(0)):
            check(["x // y", "x % y", "np.fmod(x, y)", "x % 1021"], native=False, x=dividend, y=y)


def test_stacks_of_transposed_matrices():
    q = RNG.integers(0, 9, (2, 3, 12, 10)).astype(float)
    check(["q @ q.transpose(0, 1, 3, 2)", "q.swapaxes(1, 2) @ q.transpose(0, 2, 3, 1)"], q=q)
    check(["q.swapaxes(0, 1) @ q.transpose(1, 0, 3, 2)"], native=False, q=q)


def test_a_temporary_is_fused_whichever_extent_a_broadcast_keeps():
    jitted = anfora.jit(lambda a, b, w: (w / np.sqrt(a[:, None] + b)).sum(1), strict=True)
    a, b, w = RNG.random((3, 1000))
    before = memory_usage()[0]
    assert np.allclose(jitted(a, b, w), jitted.__wrapped__(a, b, w))
    assert memory_usage()[1] - before < 100_000


def test_a_wrong_guess_at_the_order_of_an_einsum_is_made_once():
    def f(p, w):
        for _ in range(50):
            p += np.einsum("ij,ijk->ik", w, p[None] - p[:, None])
        return p

    jitted, w = anfora.jit(f), np.full((20, 20), 1 / 512)
    for _ in range(3):
        p = RNG.random((3, 20)).T
        assert np.allclose(jitted(p.copy("F"), w), f(p, w))
    assert jitted.stats()["exits"] <= 5
