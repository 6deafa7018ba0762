"""What nvcc makes of the main kernels, which the emulator cannot show."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import pytest
from support import ROOT

from darknetpy.system import nvidia

NVCC = next((compiler for compiler in nvidia.find_compilers() if compiler.major >= 12), None)
TENSOR_CORES = ["conv_mma", "conv_mma_weights"]
PASSES = ["store", "norm", "maxpool", "conv_first", "conv_depthwise"]
BUILDS = [
    *((source, architecture) for source in TENSOR_CORES for architecture in (80, 90)),
    *((source, architecture) for source in PASSES for architecture in (75, 90)),
]
if NVCC and 120 in NVCC.architectures:
    BUILDS.append(("conv_mma_weights", 120))

pytestmark = pytest.mark.skipif(NVCC is None, reason="there is no nvcc")


def tool(name):
    (path,) = (file for file in metadata.files(f"nvidia-cuda-{name}") if file.name == name)
    return path.locate()


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def kernels_of(tmp_path_factory):
    """For each build, each kernel's bytes of stack and its machine code."""
    folder, environment = tmp_path_factory.mktemp("cubins"), {"PATH": tool("nvdisasm").parent}
    nvcc = [NVCC.path, *nvidia.working_flags(NVCC, 75)]

    def compile_one(build):
        source, architecture = build
        cubin = folder / f"{source}-{architecture}.cubin"
        flags = ["-std=c++17", "-O3", "-DDN_TARGET=cuda", "-I.", f"-arch=sm_{architecture}"]
        output(*nvcc, *flags, "-cubin", f"cuda/{source}.cu", "-o", cubin, cwd=ROOT / "csrc")
        usage = output(tool("cuobjdump"), "-res-usage", cubin)
        stacks = dict(re.findall(r"Function (\w+):\s+REG:\d+ STACK:(\d+)", usage))
        listing = output(tool("cuobjdump"), "-sass", cubin, env=environment)
        parts = (part.split(maxsplit=1) for part in listing.split("Function : ")[1:])
        return {name: (int(stacks[name]), code) for name, code in parts}

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(BUILDS, pool.map(compile_one, BUILDS), strict=True))


@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_no_kernel_spills_registers(kernels_of, build):
    assert kernels_of[build]
    assert [name for name, (stack, _) in kernels_of[build].items() if stack] == []


@pytest.mark.parametrize("build", [b for b in BUILDS if b[0] in TENSOR_CORES], ids=str)
def test_convolutions_use_tensor_cores_and_asynchronous_copies(kernels_of, build):
    assert kernels_of[build]
    for name, (_, code) in kernels_of[build].items():
        for instruction in ("HMMA.16816.F32.BF16", "LDSM.16", "LDGSTS"):
            assert instruction in code, name


@pytest.mark.parametrize("build", [b for b in BUILDS if b[0] in PASSES], ids=str)
def test_passes_move_16_bytes_at_a_time(kernels_of, build):
    packed = {name: code for name, (_, code) in kernels_of[build].items() if "Packed" in name}
    assert packed
    for name, code in packed.items():
        assert re.search(r"(LDG|STG)\.E\.128", code), name


def test_the_flags_get_round_a_c_library_that_declares_rsqrt(tmp_path, monkeypatch):
    """These two headers give the system's glibc the declaration that 2.42 added."""
    (tmp_path / "bits").mkdir()
    (tmp_path / "bits/mathcalls.h").write_text(
        "#include_next <bits/mathcalls.h>\n"
        "#ifdef __USE_GNU\n__MATHCALL (rsqrt,, (_Mdouble_ __x));\n#endif\n"
    )
    (tmp_path / "features.h").write_text(
        "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 42\n"
    )
    monkeypatch.setenv("NVCC_PREPEND_FLAGS", f"-I{tmp_path}")
    is_mended = tuple(map(int, NVCC.version.split("."))) >= (13, 2)
    assert nvidia.working_flags(NVCC, 75) == (() if is_mended else nvidia.WITHOUT_C23_MATH)
