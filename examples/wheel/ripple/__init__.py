"""Waves on a pond."""

from ._kernels import drop, step

__all__ = ["drop", "step"]
