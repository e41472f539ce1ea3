"""The code in the docs runs, and their listings and tables are what the compiler has."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from native_table import FUSED_UFUNCS, OTHER_UFUNCS, native_functions

ROOT = Path(__file__).resolve().parent.parent


def run_example(document, **environment):
    code = re.search(r"```python\n(.*?)```", document.read_text(), re.DOTALL)[1]
    command = [sys.executable, "-c", "import anfora, numpy as np\n" + code]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)


def check_or_bless(document, fresh):
    if os.environ.get("ANFORA_BLESS") == "1":
        document.write_text(fresh)
    assert document.read_text() == fresh


def test_readme_example():
    assert run_example(ROOT / "README.md").stdout.startswith("[243.")


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the listings come from CPython 3.11's bytecode")
def test_golden_listings():
    guide = ROOT / "docs/architecture.md"

    def listing(match):
        dump = run_example(guide, ANFORA_DUMP=match[1]).stderr
        return f"```ir {match[1]}\n" + dump.partition("\n")[2].rstrip() + "\n```"

    fresh = re.sub(r"```ir (\w+)\n.*?```", listing, guide.read_text(), flags=re.DOTALL)
    check_or_bless(guide, fresh)


def test_overload_example():
    assert run_example(ROOT / "docs/numpy.md").stdout == "[0.5  0.88] 0\n"


@pytest.mark.skipif(not np.__version__.startswith("2.4."), reason="the table is that of NumPy 2.4")
def test_golden_table_of_native_functions():
    rows = {"ufuncs, fused": FUSED_UFUNCS, "ufuncs, by NumPy's loop": OTHER_UFUNCS}
    for name, part in sorted(native_functions().items(), key=lambda item: (item[1] != "rules", item[::-1])):
        short = re.sub(r"^(np\.|ndarray)", "", name) if "." in name else f"{name}()"
        rows.setdefault(part.replace("rules", "core"), []).append(short)
    table = "".join(
        f"| {part} | {', '.join(f'`{name}`' for name in names)} |\n" for part, names in rows.items()
    )
    page = ROOT / "docs/numpy.md"
    check_or_bless(page, re.sub(r"(?<=Functions \|\n\|---\|---\|\n)(\|.*\n)*", table, page.read_text()))
