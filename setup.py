"""Builds the extension through ninja: _cpu always, and _cuda where there is a card or an nvcc."""

import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT))

from csrc.build import build_into  # noqa: E402

# csrc/build.py picks what to compile. This list is what puts all of csrc/ in the sdist.
SOURCES = sorted(
    str(path.relative_to(ROOT))
    for path in (ROOT / "csrc").rglob("*")
    if path.suffix in (".py", ".h", ".cpp", ".cuh", ".cu")
)


class BuildWithNinja(build_ext):
    def run(self) -> None:
        build_into(ROOT / "darknetpy" if self.inplace else Path(self.build_lib, "darknetpy"))


setup(
    packages=[*find_packages(include=["darknetpy*"]), "darknetpy.cfg"],
    package_dir={"darknetpy.cfg": "cfg"},
    ext_modules=[Extension("darknetpy._cpu", SOURCES)],
    cmdclass={"build_ext": BuildWithNinja},
)
