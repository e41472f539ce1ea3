"""NumPy's composite functions, written once in the Python that anfora compiles, so that they fuse."""

from . import products

__all__ = ["products"]
