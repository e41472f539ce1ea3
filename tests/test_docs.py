"""The code in the docs runs, and the listings in the architecture guide are what the compiler prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def run_example(document, **environment):
    code = re.search(r"```python\n(.*?)```", document.read_text(), re.DOTALL)[1]
    command = [sys.executable, "-c", "import anfora, numpy as np\n" + code]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)


def test_readme_example():
    assert run_example(ROOT / "README.md").stdout.startswith("[243.")


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the listings come from CPython 3.11's bytecode")
def test_golden_listings():
    guide = ROOT / "docs/architecture.md"

    def listing(match):
        dump = run_example(guide, ANFORA_DUMP=match[1]).stderr
        return f"```ir {match[1]}\n" + dump.partition("\n")[2].rstrip() + "\n```"

    fresh = re.sub(r"```ir (\w+)\n.*?```", listing, guide.read_text(), flags=re.DOTALL)
    if os.environ.get("ANFORA_BLESS") == "1":
        guide.write_text(fresh)
    assert guide.read_text() == fresh
