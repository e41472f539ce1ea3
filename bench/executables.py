"""Time the programs that `anfora build --exe` makes, as whole processes, beside their scripts."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
ANFORA = [sys.executable, "-m", "anfora"]


def milliseconds(runs: int, *command: str | Path) -> float:
    """The least of several runs."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def built(script: Path, folder: str) -> Path:
    subprocess.run([*ANFORA, "build", "--exe", script, "-o", folder], check=True, stdout=subprocess.DEVNULL)
    return Path(folder, script.stem)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "small.py")
        small.write_text(
            "import sys\nimport numpy as np\nprint(np.sin(np.arange(9.0 * len(sys.argv))).sum())\n"
        )
        ours = milliseconds(50, built(small, folder))
        theirs = milliseconds(10, sys.executable, "-c", "import numpy")
        print(
            f"start-up: {ours:.1f} ms, or {ours / theirs:.3f} of `python -c 'import numpy'`, {theirs:.0f} ms"
        )
        for script in (EXAMPLES / "nbody.py", EXAMPLES / "monte_carlo.py"):
            ours, hooked = milliseconds(3, built(script, folder)), milliseconds(3, *ANFORA, "run", script)
            plain = milliseconds(1, sys.executable, script)
            print(f"{script.name}: {ours:.0f} ms; `anfora run` {hooked:.0f} ms; python {plain:.0f} ms")


if __name__ == "__main__":
    main()
