"""Give this process a GPU: a real one if ANFORA_REAL_GPU is set, and else the stand-in of cuda/driver.c."""

import atexit
import ctypes
import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IS_REAL = bool(os.environ.get("ANFORA_REAL_GPU"))
Compiler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)

# What turns the IR of kernels into that of ordinary functions, which call the stand-in and libm.
REWRITES = [
    (r"^target .*|ptx_kernel |byval\(.*?\) | addrspace\(\d\)", ""),
    (r"@llvm\.nvvm\.barrier[\w.]*", "@nvvm_barrier"),
    (r"@llvm\.(nvvm[\w.]*)", lambda match: "@" + match[1].replace(".", "_")),
    (r"\bimmarg\b", ""),
    (r"@__nv_", "@"),
]


class State(ctypes.Structure):
    COUNTS = ("launches", "products", "uploads", "uploaded", "downloads", "downloaded")
    _fields_ = [
        *((name, ctypes.c_int64) for name in (*COUNTS, "in_use", "modules", "memory", "devices", "breaks")),
        ("compile", Compiler),
    ]


@functools.cache
def folder():
    path = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)


def find_llc():
    """The newest, which reads the IR of any older LLVM."""
    return next(filter(shutil.which, [f"llc-{version}" for version in range(22, 18, -1)]), "llc")


@Compiler
def compile_kernels(image):
    text, library = image.decode(), folder() / f"{hashlib.sha256(image).hexdigest()}.so"
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    if not library.exists():
        code = library.with_suffix(".o")
        llc = [find_llc(), "-O0", "-relocation-model=pic", "-filetype=obj", "-o", code]
        subprocess.run(llc, input=text, text=True, check=True)
        subprocess.run(["cc", "-shared", "-nostartfiles", code, "-lm", "-o", library], check=True)
    return ctypes.CDLL(library)._handle


@functools.cache
def install():
    """Return the stand-in's state. It must come before anfora looks for the driver."""
    if IS_REAL:
        return None
    library = folder() / "libcuda.so.1"
    options = ["-O1", "-shared", "-fPIC", f"-I{ROOT}/runtime", f"-Wl,-soname,{library.name}", "-o", library]
    subprocess.run(["cc", ROOT / "tests/cuda/driver.c", *options], check=True)
    state = State.in_dll(ctypes.CDLL(library, ctypes.RTLD_GLOBAL), "stand_in")
    state.compile = compile_kernels
    return state
