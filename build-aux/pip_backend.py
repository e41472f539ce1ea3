"""A PEP 517 backend that makes wheels and source archives by driving the Autotools build.

It works in a temporary copy, so the source tree stays as it was.
"""

import base64
import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
VERSION = re.search(r"AC_INIT\(\[\w+\], \[(.+?)\]", (ROOT / "configure.ac").read_text())[1]
RELEASE = f"{PROJECT['name']}-{VERSION}"
DIST_INFO = f"{RELEASE}.dist-info"
NOT_SOURCE = shutil.ignore_patterns(".git", "*venv", "build", "config.status", "*.[ao]", "*.so")
ADVICE = """
anfora is built from source. On Debian or Ubuntu, this installs what it needs (LLVM 19 to 22 will do):

  sudo apt-get install g++ make autoconf automake python3-dev llvm-22-dev \\
    libffi-dev libsleef-dev libzstd-dev zlib1g-dev
"""


def run(folder, *command):
    try:
        subprocess.run(command, cwd=folder, check=True)
    except FileNotFoundError:
        sys.exit(f"error: cannot find {command[0]}\n{ADVICE}")
    except subprocess.CalledProcessError:
        sys.exit(f"error: {command[0]} failed, for the reason above\n{ADVICE}")


@contextlib.contextmanager
def configured():
    """Yield a temporary build folder, ready for make."""
    with tempfile.TemporaryDirectory() as scratch:
        source = shutil.copytree(ROOT, Path(scratch, "source"), symlinks=True, ignore=NOT_SOURCE)
        if not (source / "PKG-INFO").exists():  # A source archive comes with its configure.
            run(source, "autoreconf", "--install", "--force")
        strip = f"LDFLAGS=-s {os.environ.get('LDFLAGS', '')}"
        run(scratch, "source/configure", "--quiet", f"PYTHON={sys.executable}", strip)
        yield Path(scratch)


def metadata():
    fields = [
        "Metadata-Version: 2.2",
        f"Name: {PROJECT['name']}",
        f"Version: {VERSION}",
        f"Summary: {PROJECT['description']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in PROJECT["dependencies"]),
        *(f"Provides-Extra: {extra}" for extra in EXTRAS),
        *(f'Requires-Dist: {wanted}; extra == "{extra}"' for extra in EXTRAS for wanted in EXTRAS[extra]),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join(fields).encode() + b"\n\n" + (ROOT / PROJECT["readme"]).read_bytes()


def wheel_tag():
    python = "cp" + sysconfig.get_config_var("py_version_nodot")
    return f"{python}-{python}{sys.abiflags}-{re.sub('[-.]', '_', sysconfig.get_platform())}"


def record_line(name, data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def prepare_metadata_for_build_wheel(metadata_directory, config_settings=None):
    folder = Path(metadata_directory, DIST_INFO)
    folder.mkdir(parents=True)
    (folder / "METADATA").write_bytes(metadata())
    scripts = "".join(f"{name} = {target}\n" for name, target in PROJECT["scripts"].items())
    (folder / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: {__name__}\nRoot-Is-Purelib: false\nTag: {wheel_tag()}\n"
    )
    return DIST_INFO


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name = f"{RELEASE}-{wheel_tag()}.whl"
    with configured() as build:
        stage = build / "stage"
        run(build, "make", f"-j{len(os.sched_getaffinity(0))}", "install", f"pyexecdir={stage}")
        prepare_metadata_for_build_wheel(stage)
        files = sorted(path.relative_to(stage) for path in stage.rglob("*") if path.is_file())
        record = "".join(record_line(file, (stage / file).read_bytes()) for file in files)
        with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
            for file in files:
                wheel.write(stage / file, file)
            wheel.writestr(f"{DIST_INFO}/RECORD", f"{record}{DIST_INFO}/RECORD,,\n")
    return name


def build_sdist(sdist_directory, config_settings=None):
    name = f"{RELEASE}.tar.gz"
    with configured() as build:
        run(build, "make", "distdir")
        (build / RELEASE / "PKG-INFO").write_bytes(metadata())
        with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
            archive.add(build / RELEASE, RELEASE)
    return name
