"""Quick checks that the other platforms do not rot. .ci/platforms/ has their full runs."""

import subprocess
import sys
import tomllib
from dataclasses import replace

import pytest
from platforms import registers, wheels
from support import ROOT

from csrc import toolchain

# Each system's own code, and a kernel that uses most of the vector helpers.
SOURCES = ["core/pages.cpp", "core/buffers.cpp", "core/threads.cpp", "cpu/store.cpp"]


@pytest.mark.parametrize(
    ("platform", "target", "kind"),
    [
        ("win-amd64", "x86_64-windows-gnu", b"\x64\x86"),
        ("macosx-14.0-arm64", "aarch64-macos.14.0", b"\xcf\xfa\xed\xfe"),
        ("linux-aarch64", "aarch64-linux-gnu", b"\x7fELF"),
    ],
)
def test_the_sources_compile_for_each_platform(tmp_path, platform, target, kind):
    pytest.importorskip("ziglang")
    tools = replace(toolchain.current(), platform=platform, cxx=toolchain.zig(target))
    command = tools.kernel_command(tools.instruction_sets()[-1])
    whole = tmp_path / "whole.cpp"
    headers = ["bindings/x86.h"] if "amd64" in platform else []
    whole.write_text("".join(f'#include "{name}"\n' for name in [*headers, *reversed(SOURCES)]))
    subprocess.run([*command, f"-I{ROOT}/csrc", "-c", whole, "-o", tmp_path / "o.o"], check=True)
    assert (tmp_path / "o.o").read_bytes().startswith(kind)


def test_the_kernels_link_no_openmp_runtime():
    script = "import darknetpy._cpu; print(open('/proc/self/maps').read())"
    mapped = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "_cpu" in mapped and "omp.so" not in mapped


def test_cibuildwheel_builds_for_the_same_cards():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["cibuildwheel"]
    assert wheels.CUDA_ARCHITECTURES in settings["overrides"][0]["environment"].values()


@pytest.mark.parametrize(
    ("extra", "spills"), [("str q3, [sp, #16]", 1), ("str q3, [x1]", 0), ("str x3, [sp]", 0)]
)
def test_a_spill_is_seen_in_the_disassembly(extra, spills):
    lines = ["str q0, [sp]", *(f"fmla v{n}.4s, v30.4s, v31.s[0]" for n in range(8)), extra]
    lines.append("b.ne 4 <kernel+0x4>")
    text = "0 <kernel>:\n" + "".join(f"  {4 * n:x}:\t{line}\n" for n, line in enumerate(lines))
    assert list(registers.inner_loops(text)) == [registers.Loop("kernel", 8, 10, spills, 0)]
