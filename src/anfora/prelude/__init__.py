"""NumPy's composite functions, written once in the Python that anfora compiles, so that they fuse.

docs/numpy.md gives the rules that code here follows.
"""

from . import (
    calculus,
    creation,
    dtypes,
    einsum,
    elementwise,
    fft,
    grids,
    histograms,
    indexing,
    iteration,
    joining,
    linalg,
    matrices,
    nans,
    products,
    reductions,
    sorting,
    statistics,
    ufuncs,
    views,
)
