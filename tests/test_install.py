"""pip builds and installs a package that works from any folder. Select these tests with `-m install`."""

import base64
import csv
import hashlib
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

pytestmark = pytest.mark.install

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = """
import sys, anfora, numpy as np

@anfora.jit(strict=True)
def f(a):
    return np.exp(a).sum()

assert f(np.zeros(100)) == 100
assert anfora.__file__.startswith(sys.prefix)
"""
EXPORTS = """
import anfora, numpy as np

@anfora.export
def f(n: int):
    return np.sort(np.cos(np.zeros(n))).sum()
"""
CALLS = "import anfora, kernels; assert kernels.f(9) == anfora.load('libkernels.so').f(9) == 9"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """Leave the source tree and its build behind, and compile quickly."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("CFLAGS", "-O0")


def run(*command):
    subprocess.run(command, check=True)


def check_install(requirement):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", requirement)
    run("venv/bin/python", "-c", PROGRAM)
    Path("script.py").write_text("assert jit(abs)(-1) == 1")
    run("venv/bin/anfora", "run", "script.py")
    Path("source.py").write_text(EXPORTS)
    for options in ["-o", "libkernels.so"], ["-o", "libstatic.a"], ["--python", "-o", "kernels.so"]:
        run("venv/bin/anfora", "build", "source.py", *options)
    run("venv/bin/python", "-c", CALLS)
    Path("greet.py").write_text("import sys\nprint(f'{float(sys.argv[1]) / 3:.2f}', [1, 'a'])")
    run("venv/bin/anfora", "build", "--exe", "greet.py", "-o", "greet")
    assert subprocess.check_output(["./greet", "2"]) == b"0.67 [1, 'a']\n"


def call_backend(hook):
    """Run a PEP 517 hook, which writes to the current folder."""
    code = f"import pip_backend; pip_backend.{hook}('.')"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build-aux")}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def source_tree():
    """Return the files outside Git's, the build's and Python's own folders, with their times."""
    paths = (path for path in ROOT.rglob("*") if path.is_file())
    skipped = {".git", "build", "__pycache__"}
    return {path: path.stat().st_mtime for path in paths if skipped.isdisjoint(path.relative_to(ROOT).parts)}


def test_from_a_folder():
    before = source_tree()
    check_install(ROOT)
    assert source_tree() == before


def test_from_git():
    check_install(f"git+{ROOT.as_uri()}")


def test_source_archive_gives_a_valid_wheel():
    result = call_backend("build_sdist")
    assert result.returncode == 0, result.stderr
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", *Path().glob("*.tar.gz"))

    (path,) = Path().glob("*.whl")
    name, version, _, tags = parse_wheel_filename(path.name)
    assert tags <= set(sys_tags())
    with zipfile.ZipFile(path) as wheel:
        record = f"{name}-{version}.dist-info/RECORD"
        rows = {file: rest for file, *rest in csv.reader(wheel.read(record).decode().splitlines())}
        assert sorted(rows) == sorted(wheel.namelist())
        assert {"anfora/py.typed", "anfora.pth", "_anfora_preload.py"} <= rows.keys()
        assert rows.pop(record) == ["", ""]
        for file, row in rows.items():
            data = wheel.read(file)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            assert row == [f"sha256={digest}", str(len(data))]


def test_missing_llvm_names_its_package(monkeypatch):
    monkeypatch.setenv("LLVM_CONFIG", "no-such-llvm-config")
    result = call_backend("build_wheel")
    assert result.returncode != 0
    assert "install the Debian package llvm-22-dev" in result.stderr
    assert "Traceback" not in result.stderr
