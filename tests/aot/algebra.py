"""Functions that use NumPy's own loops, for which a C library has stand-ins."""

import numpy as np

import anfora


@anfora.export("(c64[:, ::1], c64[:, ::1])", name="complex_product")
@anfora.export("(f64[:, :], f64[:, :])")
def product(a, b):
    return a @ b


@anfora.export("(f64[:, :, ::1], f64[::1])")
def decompose(a, v):
    symmetric = a @ a.mT + np.eye(len(v))
    found = np.linalg.eigh(symmetric)
    solved = np.linalg.solve(a, v), np.linalg.solve(a, symmetric), np.linalg.inv(a)
    sign, logarithm = np.linalg.slogdet(a)
    factors = np.linalg.cholesky(symmetric), np.linalg.cholesky(symmetric, upper=True)
    return solved, np.linalg.det(a), sign, logarithm, factors, found.eigenvalues, abs(found[1])


@anfora.export("(f64[:, ::1], int)")
def transform(a, n):
    spectrum = np.fft.fft(a, n)
    return spectrum, np.fft.ifft(spectrum, axis=0), np.fft.rfft(a, n), np.fft.irfft(spectrum * 1j, n)


@anfora.export("(i8[::1],)", name="order_bytes")
@anfora.export("(f64[::1],)")
def order(a):
    return np.sort(a), np.argsort(a, kind="stable")
