"""What can be checked of the GPU target with NVIDIA's tools, and no GPU."""

import contextlib
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anfora
from anfora._cuda import toolkits
from differential import DTYPES, define, working
from native_table import FUSED_UFUNCS
from test_conformance import CASES

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "bench"))

import arrays  # noqa: E402

ARCHITECTURES = "sm_80", "sm_90"


def from_toolkit(name):
    path = next((folder / name for folder in toolkits() if (folder / name).exists()), None)
    assert path, f"{name} is missing: pip install nvidia-cuda-nvcc nvidia-cuda-runtime"
    return path


def assemble(ptx, folder):
    """Return the bytes that its kernels spill."""
    (folder / "kernels.ptx").write_text(ptx)
    spilled = 0
    for architecture in ARCHITECTURES if ".entry" in ptx else ():
        command = [from_toolkit("bin/ptxas"), "-v", f"-arch={architecture}", "kernels.ptx", "-o", os.devnull]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        spilled += sum(map(int, re.findall(r"(\d+) bytes spill", result.stderr)))
    return spilled


@pytest.mark.parametrize("program", arrays.PROGRAMS, ids=lambda program: program.name)
def test_a_benchmark_assembles_without_spills(program, tmp_path):
    assert assemble(anfora.graph(program.function, *program.arguments("small")).emit("ptx"), tmp_path) == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("topic", sorted({name.partition(".")[0] for name in CASES}))
def test_the_conformance_cases_assemble(topic, tmp_path):
    texts = set()

    def collecting(function=None, **_):
        def call(*args, **kwargs):
            if function not in seen and any(type(each) is np.ndarray for each in args):
                seen.add(function)
                with contextlib.suppress(anfora.FallbackError, TypeError):
                    texts.add(anfora.graph(function, *args, **kwargs).emit("ptx"))
            return function(*args, **kwargs)

        return functools.wraps(function)(call) if function else collecting

    seen = set()
    for name, case in CASES.items():
        if name.startswith(f"{topic}."):
            with contextlib.suppress(Exception):
                case(collecting)
    assert seen or topic in ("containers", "control_flow", "integers")
    for ptx in texts:
        assemble(ptx, tmp_path)


@pytest.mark.parametrize("dtype", [DTYPES[i] for i in (1, 8, 9, 11, 13)])
def test_ufuncs_and_reductions_assemble(dtype, tmp_path):
    a = np.ones((3, 3), dtype)
    calls = [f"np.{name}({', '.join('ab'[: getattr(np, name).nin])})" for name in FUSED_UFUNCS]
    calls += ["a.sum()", "a.max(1)", "a.any(1)", "a.cumsum(0)"]
    with np.errstate(all="ignore"):
        plain, *_ = define(tuple(working(calls, a=a, b=a)), ("a", "b"))
    ptx = anfora.graph(plain, a, a).emit("ptx")
    assert ptx.count(".entry") > 20 and ".extern" not in ptx
    assemble(ptx, tmp_path)


def test_real_arithmetic_is_not_fused_and_memory_is_global():
    ptx = anfora.graph(lambda a, b: a * b + a, np.ones(9), np.ones(9)).emit("ptx")
    assert all(word in ptx for word in ("mul.rn.f64", "add.rn.f64", "ld.global", "st.global"))
    assert "fma" not in ptx and ".local" not in ptx


DECLARATIONS = r"""
    #include <stddef.h>
    #define TEXT(x) #x
    #define FUNCTION(name, suffix, parameters) \
        _Static_assert(__builtin_types_compatible_p(__typeof__(name), STATUS parameters), #name); \
        _Static_assert(!__builtin_strcmp(TEXT(name), #name suffix), #name);
    #define CONSTANT(name, value) _Static_assert(name == value, #name);
    #include TABLE
"""


def check_declarations(header, table, status, more=""):
    options = [f"-I{header.parent}", "-include", header, f"-DSTATUS={status}", f'-DTABLE="{table}"']
    command = ["cc", "-fsyntax-only", f"-I{ROOT}/runtime/cuda", *options, "-xc", "-"]
    result = subprocess.run(command, input=DECLARATIONS + more, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_the_driver_is_declared_as_in_its_header():
    layout = '_Static_assert(sizeof(CUmemPoolProps) == 88, "");'
    check_declarations(from_toolkit("include/cuda.h"), "driver.def", "CUresult", layout)


def test_cublas_is_declared_as_in_its_header():
    headers = [path for folder in toolkits() if (path := folder / "include/cublas_v2.h").exists()]
    if not headers:
        pytest.skip("cuBLAS is too large to install for this")
    check_declarations(headers[0], "cublas.def", "cublasStatus_t")
