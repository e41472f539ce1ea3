"""Calls of every native function of NumPy, and arguments for them of any dtype and layout."""

import numpy as np

from differential import edge_values, lines

SHAPES = {"v": (6,), "w": (6,), "u": (4,), "m": (4, 6), "n": (4, 6), "s": (4, 4), "t": (3, 4, 6)}
LAYOUTS = {
    "C": lambda a: a,
    "F": lambda a: np.array(a, order="F"),
    "strided": lambda a: np.repeat(a, 2, -1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "rotated": lambda a: np.moveaxis(np.moveaxis(a, 0, -1).copy(), -1, 0),
}


def arguments(dtype, layout="C", values="plain"):
    """Plain values are small multiples of a quarter, whose sums and products are exact in any order.

    NaNs and infinities come apart, as the warnings of a sum of both depend on its order.
    """
    rng = np.random.default_rng(1)
    kind = np.dtype(dtype).kind

    def draw(shape):
        if values == "extreme":
            return rng.choice(edge_values(dtype), shape)
        whole = rng.integers(0 if kind in "bu" else -9, 2 if kind == "b" else 10, (2, *shape))
        a = {"f": whole[0] / 4, "c": (whole[0] + 1j * whole[1]) / 4}.get(kind, whole[0]).astype(dtype)
        if values in ("nan", "inf"):
            a[whole[1] > 6] = np.copysign(float(values), a[whole[1] > 6])
        return a

    def shrink(shape):
        return tuple(0 if values == "empty" and extent == 6 else extent for extent in shape)

    arrays = {name: LAYOUTS[layout](draw(shrink(shape))) for name, shape in SHAPES.items()}
    return {**arrays, "x": arrays["u"][1], "i": np.array([2, 0, 3, 3, 1, 0])[: len(arrays["v"])], "k": 2}


VIEWS = lines("""
    np.moveaxis(t, 0, -1) ;; np.moveaxis(t, (0, 1), (2, 0)) ;; m.mT ;; np.matrix_transpose(t) ;; np.flip(t)
    np.flip(t, (0, 2)) ;; np.flipud(m) ;; np.fliplr(m) ;; np.rot90(m) ;; np.rot90(t, 2, (2, 0))
    np.rot90(m, -1) ;; np.rot90(m, 4) ;; np.squeeze(m[:, None], 1) ;; t[:, :1].squeeze() ;; m.squeeze()
    np.expand_dims(m, 1) ;; np.expand_dims(m, (0, -1)) ;; np.expand_dims(x, 0) ;; np.atleast_1d(x)
    np.atleast_1d(v, 1.5) ;; np.atleast_2d(v) ;; np.atleast_3d(v, m, t) ;; np.broadcast_to(v, m.shape)
    np.broadcast_to(m[:1], t.shape) ;; np.broadcast_to(x, (k, 3)) ;; np.diagonal(m) ;; t.diagonal(k, 2, 1)
    np.diagonal(m, -k) ;; m.diagonal(9) ;; np.lib.stride_tricks.sliding_window_view(u, k)
    np.lib.stride_tricks.sliding_window_view(s, (2, 3))
    np.lib.stride_tricks.sliding_window_view(m, 3, axis=0).sum(-1) ;; np.split(v, 3)
    np.split(m, [1, k], axis=1) ;; np.array_split(t, 3, 1) ;; np.hsplit(m, 2) ;; np.vsplit(m, k)
    a, b = np.split(v, 2); a + b ;; m.ravel("F") ;; np.ravel((v, w)) ;; m.flatten("F")
    m.reshape(-1, 2, order="F") ;; np.reshape((v, w), -1) ;; m.T ;; np.transpose(t, (1, 2, 0))
    t.transpose() ;; np.swapaxes(t, 0, 1) ;; t.swapaxes(1, 2) ;; np.real(m) ;; m.real ;; (m + 1j).imag
    np.imag(x) ;; u[:1].item() ;; np.ndim(m), np.shape(m), np.size(m)
    m.ndim, m.size, m.itemsize, m.nbytes, s.strides
""")

JOINS = lines("""
    np.concatenate((v, u)) ;; np.concatenate([m, n], axis=-1) ;; np.concatenate((m, v), None)
    np.concatenate(([0], v, [1.5])) ;; np.concatenate((v, i), dtype=complex) ;; np.concatenate([u, v, w])
    np.concatenate((u, v, u, v, u, v, u, v, u)) ;; np.concatenate((v[-2:], v, v[:1]))[1:] * 2
    np.stack((v, w)) ;; np.stack([m, n], -1) ;; np.stack((x, x)) ;; np.vstack((m, v)) ;; np.hstack((v, x, u))
    np.hstack((m, s)) ;; np.dstack((m, n)) ;; np.column_stack((u, m)) ;; np.append(v, 1) ;; np.append(m, n, 0)
    np.roll(v, k) ;; np.roll(m, -1, axis=0) ;; np.roll(m, 7) ;; np.roll(t, (1, -k), (0, 2))
    np.roll(m, 1, (0, 1)) ;; np.pad(v, k) ;; np.pad(m, ((1, 0), (2, 3)), constant_values=(1, 2))
    np.pad(s, k, mode="edge") ;; np.pad(s, (1, 2), "wrap") ;; np.pad(s, 3, "reflect")
    np.pad(u, (4, 0), "symmetric") ;; np.pad(t, ((0, 0), (1, 1), (0, 0))) ;; np.tile(v, k)
    np.tile(m, (2, 1, 2)) ;; np.tile(t, 2) ;; np.tile(x, 3) ;; np.repeat(v, k) ;; m.repeat(3, 0)
    np.repeat(m, 2) ;; np.repeat(x, 3) ;; np.repeat(m, i, 1) ;; np.repeat(u, [2])
""")

REDUCTIONS = lines("""
    np.argmax(v) ;; m.argmax() ;; m.argmin(0) ;; np.argmin(t, axis=-1) ;; t.argmax(1, keepdims=True)
    np.argmax(m, keepdims=True) ;; np.count_nonzero(m) ;; np.count_nonzero(t, (0, 2)) ;; m.max(1, initial=1)
    np.cumsum(m) ;; t.cumsum(1) ;; np.cumprod(m, 0) ;; u.cumprod() ;; np.cumsum(x) ;; np.sum((v, w), 0)
    np.sum(x) ;; np.prod((u, u)) ;; np.max((x, 1)) ;; np.amin([v, w], 1) ;; np.amax(x) ;; np.any((v, w))
    np.all(x) ;; m.sum(1, where=n != 0) ;; np.sum(v, initial=1) ;; m.prod(0, initial=2)
    m.max(where=v != 0, initial=0) ;; m.min(0, keepdims=True) ;; np.ptp(m, 0) ;; m.any(0, where=n != 0)
    m.all(where=v != 0) ;; np.mean((v, w), 0) ;; m.mean(where=n != 0) ;; np.average(m, 0)
    np.average(m, 1, np.arange(len(v)) + 1.0) ;; np.nansum(m, 0) ;; np.nanprod(u) ;; np.nancumsum(m)
    np.nancumprod(m, 0) ;; np.nanmax(m) ;; np.nanmin(m, 1) ;; np.nanargmax(m, 0) ;; np.nanargmin(v)
    np.nanmean(m, 1) ;; np.subtract.reduce(m) ;; np.fmax.reduce(m, None)
    np.fmin.reduce(t, 1, keepdims=True) ;; np.subtract.accumulate(m, 1) ;; np.gcd.reduce(i)
    np.fmax.accumulate(v) ;; m.sum() ;; np.mean(m, 0) ;; np.min(m) ;; np.add.reduce(m, (0, 1))
    np.add.accumulate(t, 1) ;; sum(v[:2]) ;; sum(m) ;; max(v) ;; min(v) ;; any(v) ;; all(v)
""")

SORTS = lines("""
    np.sort(v) ;; np.sort(t, 1) ;; np.sort(m, None) ;; np.sort(m, kind="stable") ;; np.argsort(v)
    m.argsort(0, stable=True) ;; np.argsort(t) ;; a = m.copy(); a.sort(0); a ;; np.searchsorted(np.sort(v), m)
    np.sort(u).searchsorted(x, side="right") ;; np.searchsorted(np.sort(v), 0.3) ;; np.bincount(i)
    np.bincount(i, v, minlength=7) ;; np.histogram(m, 5, (-1, 2)) ;; np.histogram(m, k)
    np.histogram(v, [-2, 0, 0.25, 1]) ;; np.histogram(v, 4, (-3.0, 3.0), True, w * 1.0) ;; np.median(m)
    np.median(t, 0) ;; np.median(u[1:]) ;; np.unique(m) ;; np.unique(v, return_counts=True)
    np.digitize(m, [-1, 0, 0.5])
""")

PRODUCTS = lines("""
    v @ w ;; m @ v ;; u @ m ;; s @ m ;; m @ n.T ;; s @ t ;; t @ v ;; u @ t ;; t @ t.mT ;; np.matmul(m, i)
    np.eye(4) @ m ;; np.dot(m, v) ;; s.dot(m) ;; np.dot(t, m.T) ;; np.dot(t, n.T * 2) ;; np.dot(t, v)
    t @ m.T ;; t[:, ::2] @ m.T ;; t[:0] @ m.T
    np.dot(u, t) ;; np.inner(m, n) ;; np.inner(v, w) ;; np.vdot(m, n) ;; np.vecdot(m, v) ;; np.outer(u, m)
    np.subtract.outer(m, u) ;; np.tensordot(t, m) ;; np.tensordot(t, s, (1, 0))
    np.tensordot(u, u[1:], 0) ;; np.tensordot(t, t, (0, 0)) ;; np.tensordot(t, t, (2, 2))
    np.tensordot(m, n) ;; np.tensordot(t, t, ([2, 1], [2, 1])) ;; np.kron(u, v) ;; np.kron(s, v)
    np.cross(u[:3], u[1:]) ;; np.cross(s[:, :3], u[1:]) ;; np.einsum("i,i", v, w)
    np.einsum("ij,kj->ik", m, n) ;; np.einsum("ij,jk->ki", s, m) ;; np.einsum("ii", s)
    np.einsum("ii->i", s) ;; np.einsum("ji", m) ;; np.einsum("ijk->kj", t) ;; np.einsum("...j,j", t, v)
    np.einsum("bij,bkj->bik", t, t) ;; np.einsum("i,ij,j->", u, m, v) ;; np.einsum("i,j", u, v)
    np.einsum("ij,ij->i", m, n) ;; np.einsum("aij,ki->jak", t, s)
""")

MATRICES = lines("""
    np.trace(m) ;; t.trace(1, 1, 2) ;; np.diag(v) ;; np.diag(u, -k) ;; np.diag(m, 1) ;; np.tri(3, k=1)
    np.tri(k, 4, -1, int) ;; np.tril(m) ;; np.triu(t, k) ;; np.triu(v, -1)
    a = m.copy(); np.fill_diagonal(a, 1); a ;; a = s.copy(); np.fill_diagonal(a, u); a ;; np.meshgrid(v, u)
    np.meshgrid(u, v, i, indexing="ij") ;; np.meshgrid(u, v, sparse=True) ;; np.mgrid[0:k, 1:4]
    np.mgrid[-1:1:5j, 0:k:0.5] ;; np.mgrid[:k] ;; np.mgrid[0:1:3j] ;; np.ogrid[:k, :3] ;; np.indices((k, 3))
    np.indices(m.shape, sparse=True) ;; a, b = np.mgrid[:k, :3]; a * b
""")

ELEMENTWISE = lines("""
    np.clip(m, 0, 1) ;; v.clip(0.0, 1.5) ;; np.clip(m, v, n) ;; m.clip(max=1) ;; np.clip(v, x, None)
    np.clip(x, 0, 1) ;; np.clip(-v * 0.0, -0.0, 0.0) ;; np.diff(m) ;; np.diff(t, 2, 1)
    np.diff(v, prepend=0) ;; np.diff(m, axis=0, append=n) ;; np.divmod(m, 2) ;; divmod(m, 2)
    np.modf(m * 1.0) ;; np.frexp(x * 1.0) ;; np.ldexp(v * 1.0, i) ;; np.lcm(i, 4, out=i)
    np.heaviside(m * 1.0, 0.5) ;; np.nextafter(1.0, 2) ;; np.add((v, w), 1) ;; m < n ;; np.where(m != 0, v, 1)
    m.conj() ;; m.conjugate() ;; np.round(m) ;; m.round(1) ;; np.around(m * 70.0, -1) ;; np.round(x, 1)
    np.isclose(m, n, atol=0.5) ;; np.isclose(x, 1) ;; np.allclose(v, v, equal_nan=True)
    np.array_equal(m, n) ;; np.array_equal(u, v) ;; np.nan_to_num(m) ;; np.nan_to_num(x, nan=1, posinf=2)
    np.select([m == 1, n != 0], [v, 1]) ;; a = m.copy(); np.copyto(a, v, where=n != 0); a
    a = v.copy(); np.copyto(a, x); a
""")

INDICES = lines("""
    np.take(v, i) ;; m.take(i, 1) ;; np.take(t, [[0], [2]], 1) ;; np.take(m, k, 0) ;; np.take(m, k)
    np.take(u, i - 5, mode="wrap") ;; u.take(i * 2, mode="clip") ;; np.take_along_axis(m, m.argsort(1), 1)
    a = m.copy(); np.put_along_axis(a, i[None], v, 0); a ;; np.compress(u != 0, m, 0) ;; np.where(m)
    np.flatnonzero(m) ;; np.argwhere(m) ;; m[np.ix_(i, v != 0)] ;; np.unravel_index(7, t.shape)
    np.tril_indices(4) ;; np.triu_indices(3, 1, 4) ;; np.nonzero(t) ;; v.nonzero()
    a = u.copy(); np.add.at(a, i, v); a
""")

CONSTRUCTORS = lines("""
    np.array((v, w)) ;; np.array([[u, u], [u, u]], complex) ;; np.array(m, order="F") ;; np.array(v, ndmin=2)
    np.asarray([m, n]) ;; np.asanyarray(m) ;; np.ascontiguousarray(m) ;; np.ascontiguousarray(m.T)
    np.asfortranarray(m) ;; np.astype(m, complex) ;; np.ndarray((k, 3), np.int8).shape ;; np.zeros_like(x)
    np.ones_like((v, w)) ;; np.full_like(v, 1, shape=(k, 2)) ;; np.empty_like(v, shape=k).shape
    np.linspace(0, k, 5, dtype=np.float32) ;; np.linspace(-1, k, 4, retstep=True)
    np.linspace(-3, k, 4, dtype=int) ;; np.r_[v, 0, u] ;; np.c_[v, w] ;; np.r_[1, 2.5] ;; np.dtype("f4")
    np.finfo(float).eps ;; np.iinfo(i.dtype).max ;; np.issubdtype(v.dtype, np.integer)
    np.result_type(v, 1.0, np.float32) ;; np.isscalar(x) ;; np.iscomplexobj(v) ;; np.empty(k).shape
    np.zeros((k, 3), order="F") ;; np.ones(k, v.dtype) ;; np.full(k, x) ;; np.copy(m) ;; m.astype(complex)
    np.identity(k) ;; a = m.copy(); a.fill(1); a ;; np.r_[:k, 0:1:3j] ;; np.linspace(np.float32(0.1), k, 7)
    np.bool(k), np.int8(k), np.int16(k), np.int32(k), np.int64(k)
    np.uint8(k), np.uint16(k), np.uint32(k), np.uint64(k)
    np.float16(k), np.float64(k), np.complex64(k), np.complex128(k)
""")

CALCULUS = lines("""
    np.gradient(v) ;; np.gradient(m, 0.5) ;; np.gradient(t, 2, 4, axis=(0, 2)) ;; np.trapezoid(m)
    np.trapezoid(m, u, axis=0) ;; np.polyval([1, 0, 2], m) ;; np.polyval(u, v) ;; np.polyval(u, x)
    np.interp(np.sort(v), [-1, 0, 0, 2], u) ;; np.interp(m, [-1, 0, 0.3, 2], u)
    np.interp(x, np.arange(4), u, -1, 5) ;; np.convolve(v, u) ;; np.convolve(v, u, "same")
    np.correlate(v, u[1:]) ;; np.correlate(v, u, "same")
""")

TRANSFORMS = lines("""
    np.fft.fft(m) ;; np.fft.ifft(m, 5, 0) ;; np.fft.rfft(v) ;; np.fft.rfft(u, 5) ;; np.fft.irfft(v)
    np.fft.fft2(t) ;; np.fft.ifft2(m) ;; np.fft.fftn(t) ;; np.fft.ifftn(t, axes=(0, 1))
    np.fft.fftfreq(5, 0.1) ;; np.fft.rfftfreq(k) ;; np.fft.fftshift(t) ;; np.fft.ifftshift(t, 0)
""")

# These round in ways that depend on the order of a sum, or call transcendental functions.
ROUNDED = lines("""
    np.var(m) ;; t.var((0, 2), ddof=1) ;; np.std(m, axis=-1, keepdims=True) ;; v.std()
    np.var(m, 0, np.complex128) ;; np.linalg.norm(v) ;; np.linalg.norm(t, keepdims=True)
    np.linalg.norm(m, axis=1) ;; np.linalg.norm(v, 1) ;; np.linalg.norm(m, np.inf)
    np.linalg.norm(m, np.inf, 0) ;; np.linalg.norm(v, 3) ;; np.linalg.norm(v, 0)
    np.linalg.norm(t, "fro", (0, 2)) ;; np.linalg.norm(t, 1, (2, 1), True) ;; np.linalg.inv(s)
    np.linalg.solve(s, u) ;; np.linalg.solve(s, t) ;; np.linalg.det(s) ;; np.linalg.det(t[..., :4])
    np.linalg.cholesky(s + 40 * np.eye(4)) ;; np.linalg.eigvalsh(s, "U") ;; np.linalg.eigh(s)
    np.linalg.slogdet(s) ;; a, b = np.linalg.eigh(s); a * b ;; np.nanvar(m, 0, ddof=1) ;; np.nanstd(m)
    np.angle(m * 1.0, True) ;; np.sinc(m) ;; np.logspace(0, k, 4) ;; np.logaddexp(m * 1.0, 1)
    np.hypot.reduce(m * 1.0, 1) ;; m ** 3 ;; (m + 1j) ** 0.5 ;; (m + 1j) ** -1 ;; a = m + 1j; a **= 2.5; a
    np.log(x + 1j)
""")

# NumPy raises for each of these, or does what the prelude leaves to it.
MISTAKES = lines("""
    np.moveaxis(t, 0, 3) ;; np.moveaxis(t, (0, 1), 2) ;; v.mT ;; np.flip(m, (0, 0)) ;; np.fliplr(v)
    np.rot90(m, 1, (0, 0)) ;; m.squeeze(0) ;; np.expand_dims(v, (0, 0)) ;; np.broadcast_to(v, 5)
    np.broadcast_to(m, 6) ;; np.broadcast_to(x, -1) ;; v.diagonal() ;; m.diagonal(0.5)
    np.lib.stride_tricks.sliding_window_view(u, 5) ;; np.lib.stride_tricks.sliding_window_view(m, 2)
    np.split(v, 4) ;; np.split(v, 0) ;; np.split(v, i) ;; np.vsplit(v, 2) ;; np.concatenate(())
    np.concatenate((m, v)) ;; np.concatenate((m, s)) ;; np.concatenate((x, x)) ;; np.concatenate((v, 1))
    np.concatenate((v, w), dtype=int) ;; np.concatenate((u, u), out=v) ;; np.concatenate(m)
    np.concatenate((v, w), True) ;; np.stack((u, v)) ;; np.stack((v, w), 2) ;; np.roll(v, 1.5)
    np.roll(v, 1, 1) ;; np.roll(m, (1, 2, 3), (0, 1)) ;; np.pad(v, -1) ;; np.pad(v, 1.0)
    np.pad(v, (1, 2, 3)) ;; np.pad(u, 9, "reflect") ;; np.pad(v, 1, constant_values=None)
    np.pad(v, 1, "edge", constant_values=1) ;; np.pad(v, 1, "mean") ;; np.pad(i, 1, constant_values=np.nan)
    np.pad(v[:0], 1, "edge") ;; np.tile(v, -1) ;; np.tile(v, 1.5) ;; np.repeat(v, -1) ;; np.repeat(u, i)
    np.repeat(v, -i) ;; np.repeat(v, 1.5) ;; v[:0].argmax() ;; m.argmax((0, 1)) ;; m.argmax(2)
    m.argmax(0, out=v) ;; x.argmax() ;; np.argmax(x) ;; np.argmax(x, 0) ;; m.var(ddof=24) ;; v[:0].std()
    np.var(x) ;; np.var(i, dtype=int) ;; np.std(i, dtype=int) ;; m.var(0, out=i) ;; m.var(keepdims=np.True_)
    m.sum(keepdims=np.True_) ;; np.linalg.norm(m, axis=0, keepdims=np.True_) ;; m.max(where=n > 0)
    m.sum(where=i) ;; m.sum(where=u > 0) ;; v[:0].sum(initial=None) ;; m.mean(where=False)
    np.max(m, dtype=float) ;; i.sum(initial=0.5) ;; np.subtract.reduce(m, None) ;; np.subtract.reduce(v[:0])
    np.sin.reduce(v) ;; np.add.accumulate(m, None) ;; np.power.reduce(-i) ;; np.average(v, weights=u)
    np.average(m, weights=v) ;; np.average(v, weights=v * 0) ;; np.median(v[:0]) ;; np.nanmax(v * np.nan)
    np.nanmean(m * np.nan, 0) ;; np.nanargmin(v * np.nan) ;; np.nanvar(v, ddof=6) ;; np.nanmax(v[:0])
    max(v[:0]) ;; max(m) ;; any(m) ;; sum(v[0, ...]) ;; np.sort(x) ;; np.sort(v, kind="heap")
    np.sort(v, kind="stable", stable=True) ;; v.sort(None) ;; np.argsort(x) ;; np.searchsorted(m, 1)
    np.searchsorted(v, 1, "up") ;; np.digitize(v, [2, 1, 0]) ;; np.digitize(v, [0, 2, 1])
    np.digitize(v, []) ;; np.bincount(-i) ;; np.bincount(v) ;; np.bincount(i, u)
    np.bincount(i, minlength=-1) ;; np.bincount(i[:0], v[:0]) ;; np.histogram(v, 0) ;; np.histogram(v, 2.0)
    np.histogram(v, 2, (1, 0)) ;; np.histogram(v, 2, (0, np.inf)) ;; np.histogram(v, [1, 0])
    np.histogram(v, "auto") ;; np.histogram(v * 0) ;; np.histogram(v, weights=i)
    np.histogram(v, 2, (8, 9), True) ;; m @ m ;; v @ u ;; v @ 2 ;; v[:1] @ v ;; t @ t[:2].mT ;; np.dot(m, m)
    np.dot(s, t) ;; np.dot(v, 2) ;; np.dot(s, s, s.T) ;; np.dot(s, s, s) ;; np.matmul(s, s, m)
    np.inner(u, v) ;; np.inner(v, 2) ;; np.vdot(u, v) ;; np.vecdot(x, v) ;; np.tensordot(m, s, 1)
    np.tensordot(m, n, 3) ;; np.tensordot(s, s, ((0, 0), (0, 1))) ;; np.cross(u, u) ;; np.cross(x, u)
    np.einsum("ij", v) ;; np.einsum("i,i", u, v) ;; np.einsum("ii", m) ;; np.einsum("i->ii", v)
    np.einsum("i,i", v[:1], v) ;; np.einsum("ij,jk", s[:, :1], m) ;; np.einsum(v, [0])
    np.einsum("ij,jk", s, m, optimize=True) ;; np.einsum("", x) ;; np.einsum("i,", v, 2) ;; np.linalg.inv(m)
    np.linalg.inv(s * 0) ;; np.linalg.inv(u) ;; np.linalg.solve(s, v) ;; np.linalg.solve(s * 0, u)
    np.linalg.cholesky(-np.eye(2)) ;; np.linalg.eigh(s, "X") ;; np.linalg.eigh(s * np.nan)
    np.linalg.det(s[:0, :0]) ;; np.linalg.norm(v, "fro") ;; np.linalg.norm(m, 2) ;; np.linalg.norm(t, 1)
    np.linalg.norm(m, 3) ;; np.linalg.norm(x) ;; np.diag(t) ;; np.trace(v) ;; np.triu(x)
    np.fill_diagonal(v, 0) ;; np.fill_diagonal(s, v) ;; np.fill_diagonal(np.broadcast_to(u, (4, 4)), 0)
    np.meshgrid(u, indexing="yx") ;; np.meshgrid() ;; np.mgrid[3:0, :2] ;; np.mgrid[0:1:1j, :2]
    np.mgrid[:2:0, :2] ;; np.mgrid[:2,] ;; np.indices((-1,)) ;; np.indices(()) ;; np.r_["0,2", v, w]
    np.r_[i.astype(np.int8), 300] ;; np.clip(i.astype(np.uint8), -5, 300) ;; np.clip(v, None, None)
    np.clip(v, u, 1) ;; np.clip(v, 0, 1, i) ;; np.clip(v, 1, 0) ;; np.clip(v, np.nan, 1) ;; np.round(i, -1)
    np.round(v, 1.0) ;; np.round(v, 400) ;; np.round(v > 0) ;; np.isclose(v, np.inf)
    np.isclose(v, w, np.inf) ;; np.isclose(1, 1.0) ;; np.select([v], [w]) ;; np.select([v > 0], [v, w])
    np.select([], []) ;; np.copyto(i, v) ;; np.copyto(v, m) ;; np.copyto(v, 1, where=i)
    np.copyto(v, 1, where=m > 0) ;; np.gcd(v, w) ;; np.modf(v, v, w) ;; np.ldexp(v, i, i)
    np.logaddexp(v, u) ;; np.logaddexp(v) ;; v == "a" ;; v + None ;; np.diff(x) ;; np.diff(v, 0)
    np.diff(v, -1) ;; np.diff(v, 9) ;; np.diff(v, prepend=None) ;; np.gradient(v[:1]) ;; np.gradient(v, w)
    np.gradient(t, 1, 2) ;; np.interp(v, u, w) ;; np.interp(v, u[:1], u[:1]) ;; np.interp(v, u, u)
    np.convolve(u, v) ;; np.convolve(v, u[:0]) ;; np.convolve(m, v) ;; np.polyval(x, v) ;; np.polyval([], v)
    np.take(v, 6) ;; np.take(v, i + 3) ;; np.take(v, v) ;; np.take(v, i > 0) ;; np.take(v[:0], i, mode="wrap")
    np.take_along_axis(m, i, 1) ;; np.compress(i >= 0, u) ;; np.where(x) ;; np.argwhere(x)
    np.unravel_index(24, m.shape) ;; np.unravel_index(i, m.shape) ;; np.ix_(m) ;; np.array((u, v))
    np.array((v, 1)) ;; np.array(v, copy=False) ;; np.array((), ndmin=2) ;; np.finfo(int) ;; np.iinfo(float)
    np.linspace(0, 1, 1, retstep=True) ;; np.linspace(v, w, 3) ;; np.fft.fft(v, 0) ;; np.fft.fft(v[:0])
    np.fft.rfft(v + 1j) ;; np.fft.irfft(v[:1]) ;; np.fft.fft2(v) ;; np.fft.fftfreq(0) ;; np.fft.fftfreq(2.0)
    np.fft.fftfreq(2, 0)
""")
