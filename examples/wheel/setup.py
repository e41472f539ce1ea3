"""Has `anfora build` make the extension module, in the place of a C compiler."""

import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithAnfora(build_ext):
    def build_extension(self, extension: Extension) -> None:
        output = Path(self.get_ext_fullpath(extension.name))
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "anfora", "build", "--python", *extension.sources, "-o", output]
        subprocess.run(command, check=True)


setup(ext_modules=[Extension("ripple._kernels", ["kernels.py"])], cmdclass={"build_ext": BuildWithAnfora})
