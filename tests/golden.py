"""Golden files: an input, the line `# expect:`, and the output that the input must give.

With ANFORA_BLESS=1, which `make bless` sets, a check rewrites the output instead.
"""

import os
from pathlib import Path

FOLDER = Path(__file__).with_name("ir")
MARK = "# expect:\n"


def golden_files(pattern):
    return [str(path.relative_to(FOLDER)) for path in sorted(FOLDER.glob(pattern))]


def check_golden(name, transform):
    path = FOLDER / name
    source, _, expected = path.read_text().partition(MARK)
    got = transform(source)
    if os.environ.get("ANFORA_BLESS") == "1":
        path.write_text(source + MARK + got)
    else:
        assert got == expected
