"""Random keys of advanced indexing, reshapes of strided arrays, and `where=`, against NumPy."""

import random

import numpy as np
import pytest

from differential import check, lines, working
from numpy_cases import LAYOUTS, arguments

BASIC = ["1", "-1", "slice(None)", "slice(1, None)", "slice(None, None, -1)", "slice(0, 9, 2)", "None", "..."]
ADVANCED = ["i", "j", "c", "[0, -1, 0]", "i.astype(np.int8)", "p", "q", "i[:0]"]


def operands(layout):
    rng = np.random.default_rng(3)
    return {
        "a": LAYOUTS[layout](np.arange(256.0).reshape(4, 4, 4, 4)),
        "i": np.array([3, 0, 3]),
        "j": np.array([-1, 2, -4]),
        "c": np.array([[1], [1]]),
        "p": np.array([True, False, True, True]),
        "q": rng.permutation(np.arange(16) < 3).reshape(4, 4),
    }


def random_keys(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        parts = rng.choices(ADVANCED, k=rng.randint(1, 2)) + rng.choices(BASIC, k=rng.randint(0, 3))
        rng.shuffle(parts)
        yield ", ".join(parts)


@pytest.mark.parametrize("layout", ["C", "F", "strided"])
@pytest.mark.parametrize(
    "template",
    [
        "a[KEY]",
        "b = a.copy('K'); b[KEY] = -1; b",
        "b = a.copy('K'); b[KEY] = np.arange(a[KEY].size).reshape(a[KEY].shape); b",
        "b = a.copy('K'); b[KEY] += 1; b",
        "b = a.copy('K'); np.add.at(b, (KEY,), 0.5); b",
    ],
)
def test_random_keys(template, layout):
    snippets = [template.replace("KEY", key) for key in random_keys(template + layout, 24)]
    check(snippets, native=False, **operands(layout))


def test_usual_keys_are_native():
    snippets = lines("""
        a[i] ;; a[i, j] ;; a[:, i] ;; a[c, :, j] ;; a[p] ;; a[..., q] ;; a[a > 9] ;; a[1, i, None] ;; a[q, i]
        a[i] = 0; a[:, j] += 1; a[q] = 2; a[a > 99] *= 2; np.maximum.at(a, (i, j), 50); 0
    """)
    check(snippets, **operands("C"))


def test_a_bad_index_writes_nothing():
    for statement in "a[i + 1] = 0", "a[0] = a[i + 1][0]", "np.add.at(a, (0, i - 5), 1)", "a[p[1:]] = 0":
        check([f"a[1] += 1; {statement}; a[2] += 1; 0"], **operands("C"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reshapes_are_views_where_numpys_are(layout):
    views = ["t", "t[::2]", "t[:, 1:3]", "t[..., :4]", "t[:, :1]", "t.T", "t[:, ::-1, ::3]", "t[1:, 0]"]
    shapes = ["-1", "2, -1", "-1, 2", "len(a), -1", "-1, a.shape[-1]", "1, -1, 2, 1", "*a.shape[:-1], -1, 1"]
    given = arguments(np.float64, layout)
    snippets = [f"a = {view}; a.reshape({shape})" for view in views for shape in shapes]
    check(working(snippets, **given)[list(LAYOUTS).index(layout) % 2 :: 2], **given)


@pytest.mark.parametrize("layout", ["C", "F"])
def test_where(layout):
    snippets = lines("""
        np.divide(1, m, out=np.zeros_like(m), where=m != 0) ;; np.sqrt(m, out=n, where=m > 0)
        np.add(m, 1, m, where=v > 0) ;; np.divide(v, w * 0, out=v.copy(), where=v > 0)
        np.negative(v[::-1], out=v, where=w > 0) ;; np.add(x, 1, out=u, where=u > 0)
        np.logaddexp(m, v, out=n, where=m > 0) ;; np.float_power(w, 0.5, w, where=w > 0)
        np.add(v, w, where=True) ;; np.less(m, 0, out=np.ones(m.shape, np.int8), where=v > 0)
    """)
    check(snippets, **arguments(np.float64, layout))
    for mistake in "np.add(v, 1, v, where=i)", "np.add(v, 1, v, where=m > 0)", "np.add(v, 1, v, where=False)":
        check([mistake], native=False, **arguments(np.float64, layout))
