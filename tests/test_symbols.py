"""Compiled functions have names in perf and in gdb."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import ctypes, os, signal, sys
import numpy as np
import anfora

send = ctypes.CDLL(None)["raise"]
send.argtypes, send.restype = [ctypes.c_int], ctypes.c_int

class Grid:
    @anfora.jit(strict=True)
    def relax(self, a):
        return a * 2

@anfora.jit(strict=True)
def descend(n, number):
    return descend(n - 1, number) + 1 if n else send(number)

Grid().relax(np.ones(3))
descend(4, signal.SIGTRAP.value if "stop" in sys.argv else 0)
if child := os.fork():
    os.wait()
    print(os.getpid(), child)
    print(open("/proc/self/maps").read())
"""


@pytest.mark.parametrize(
    ("flags", "variable"),
    [([], None), (["-X", "perf"], None), ([], "PYTHONPERFSUPPORT"), ([], "PERF_BUILDID_DIR")],
)
def test_perf_gets_a_map_only_if_it_is_wanted(flags, variable):
    environment = {name: value for name, value in os.environ.items() if "PERF" not in name}
    environment |= {variable: "1"} if variable else {}
    output = subprocess.check_output([sys.executable, *flags, "-c", PROGRAM], env=environment, text=True)
    code = [range(int(a, 16), int(b, 16)) for a, b in re.findall(r"^(\w+)-(\w+) r-xp .* 0 *$", output, re.M)]
    for path in [Path(f"/tmp/perf-{pid}.map") for pid in output.split()[:2]]:
        assert path.exists() == bool(flags or variable)
        if path.exists():
            rows = re.findall(r"^(\w+) (\w+) anfora::(.*)", path.read_text(), re.M)
            path.unlink()
            assert {row[2] for row in rows} == {"Grid.relax", "Grid.relax.tile", "descend", "descend.routine"}
            for start, size, _ in rows:
                assert any(int(start, 16) in r and int(start, 16) + int(size, 16) - 1 in r for r in code)


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="gdb hangs under the sanitizer")
def test_gdb_names_the_frames_and_finds_their_callers():
    gdb = ["gdb", "-nx", "-batch", "-ex", "run", "-ex", "backtrace 12", "--args"]
    process = subprocess.run([*gdb, sys.executable, "-c", PROGRAM, "stop"], capture_output=True, text=True)
    if "ptrace" in process.stderr:
        pytest.skip("gdb may not trace a process here")
    ours = re.findall(r"^#\d+ .* in anfora::descend\W?(\w*)", process.stdout, re.M)
    assert (ours, "??" in process.stdout) == (["routine", "routine", ""], False)
