"""Builds the extension through ninja: _cpu always, and _cuda where nvcc is found."""

import runpy
import shutil
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
BUILD = runpy.run_path(str(ROOT / "csrc/build.py"))
NVCC = BUILD["find_nvcc"]()
MODULES = ["_cpu", "_cuda"] if NVCC else ["_cpu"]
# csrc/build.py picks what to compile. This list is what puts all of csrc/ in the sdist.
SOURCES = sorted(
    str(path.relative_to(ROOT))
    for path in (ROOT / "csrc").rglob("*")
    if path.suffix in (".py", ".h", ".cpp", ".cuh", ".cu")
)


class BuildWithNinja(build_ext):
    def build_extension(self, extension: Extension) -> None:
        folder = ROOT / "build/ninja"
        if extension.name.endswith("_cuda"):
            library = BUILD["build_cuda"](folder, NVCC)
        else:
            library = BUILD["build_cpu"](folder)
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(library, target)


setup(
    packages=[*find_packages(include=["darknetpy*"]), "darknetpy.cfg"],
    package_dir={"darknetpy.cfg": "cfg"},
    ext_modules=[Extension(f"darknetpy.{name}", SOURCES) for name in MODULES],
    cmdclass={"build_ext": BuildWithNinja},
)
