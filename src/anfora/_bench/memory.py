"""The resident memory of this process, as Linux counts it."""

import ctypes
import re
from pathlib import Path


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def reset_peak() -> int:
    """Make the peak of resident memory start again from the present amount, and return that."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or a temporary could hide in memory that malloc kept
    Path("/proc/self/clear_refs").write_text("5")
    return resident_bytes("VmRSS")
