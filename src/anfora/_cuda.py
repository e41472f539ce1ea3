"""Finds NVIDIA's libraries: libdevice, which has the mathematical functions of kernels, and cuBLAS."""

import ctypes
import functools
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path


def toolkits() -> Iterator[Path]:
    """The folders that may hold them: the user's choice, those of pip and conda, and the system's."""
    yield from (Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name))
    for folder in sys.path:
        yield from sorted(Path(folder).glob("nvidia/cu*"), reverse=True)
    yield Path(sys.prefix)
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parent.parent
    yield from (Path("/usr/local/cuda"), Path("/usr/lib/cuda"))


@functools.cache
def read_libdevice() -> bytes:
    for toolkit in toolkits():
        if (path := toolkit / "nvvm/libdevice/libdevice.10.bc").is_file():
            return path.read_bytes()
    raise RuntimeError(
        "target 'cuda' is not available: libdevice is not installed "
        "(run `pip install nvidia-nvvm`, or set CUDA_HOME to a CUDA toolkit)"
    )


@functools.cache
def load_cublas() -> None:
    """Once it is loaded, the runtime finds it by its name."""
    paths = (path for toolkit in toolkits() for path in toolkit.glob("lib*/libcublas.so.1[23]"))
    if not hasattr(ctypes.CDLL(None), "cublasCreate_v2") and (path := next(paths, None)):
        ctypes.CDLL(str(path))
