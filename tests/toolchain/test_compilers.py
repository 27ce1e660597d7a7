"""Compilers other than the bundled one: hipRTC, NVRTC, and LLVM and ROCm installations."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from workbench import catalog, devices, explain, registry, sweeps, toolchain
from workbench.errors import CompileError, InputError, WorkbenchError
from workbench.paths import KERNELS

PROGRAMS = Path(__file__).with_name("programs")
TARGETS = ("gfx1030", "gfx1100", "gfx1201")
BUILT_IN = list(catalog.builtin_kernels())


@pytest.fixture
def hiprtc(peer, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(peer("hip-runtime")))
    return "hiprtc"


@pytest.fixture
def rocm(peer, tmp_path, monkeypatch):
    """Debian's clang, HIP headers and device libraries, laid out as AMD's packages lay them out."""
    debian = peer("hip-headers") / "usr"
    (device_libraries,) = debian.glob("lib/llvm-*/lib/clang/*/amdgcn")
    for folder in (peer("clang") / "llvm", debian / "include", debian / "share", device_libraries):
        (tmp_path / folder.name).symlink_to(folder)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    return "rocm"


def checked_row(name, target, compiler, turn=0):
    kernel = registry.get(name)
    type = kernel.types[turn % len(kernel.types)]
    point = kernel.point(kernel.problem(type, **kernel.check_shapes(type)[0]), devices.get(target), compiler=compiler)
    row = sweeps.evaluate(point, whole=True).row
    assert (row["status"], row["reason"]) == ("ok", "")
    return row


def activations(compiler):
    x, y = np.linspace(-6, 6, 256, dtype=np.float32), np.zeros((256, 4), np.float32)
    code = toolchain.compile(PROGRAMS / "activations.hip", "gfx1100", compiler=compiler)
    assert not explain.emulate(code.kernel("activations"), 2, 64, [x, y, np.uint64(256)]).faults
    return y


@pytest.mark.parametrize(("turn", "name"), list(enumerate(BUILT_IN)))
def test_built_in_kernels_are_right_under_hiprtc(hiprtc, turn, name):
    assert checked_row(name, TARGETS[turn % len(TARGETS)], hiprtc, turn)["compiler"] == "hipRTC 6.3"


@pytest.mark.parametrize(("name", "target"), list(zip(("mmvq", "mmq", "gemm"), TARGETS, strict=True)))
def test_built_in_kernels_are_right_under_rocms_llvm(name, target):
    assert re.fullmatch(r"clang \S+ \(LLVM of ROCm 7\S+\)", checked_row(name, target, "rocm-llvm")["compiler"])


TWO_ARRAYS = """#include <hip/hip_runtime.h>
extern "C" __global__ void shift(float* out, int i, int j) {
    __shared__ float first[64], second[64];
    first[threadIdx.x] = out[0], second[threadIdx.x] = out[1];
    __syncthreads();
    out[2 + threadIdx.x] = first[threadIdx.x + i] + second[63 - threadIdx.x + j];
}"""


@pytest.mark.parametrize("flags", ["", "-mwavefrontsize64"])
def test_rocms_llvm_says_which_array_an_access_means(flags):
    (kernel,) = toolchain.compile_text(TWO_ARRAYS, "gfx1100", compiler="rocm-llvm", flags=flags).kernels
    assert kernel.wave_size == (64 if flags else 32)
    runs = (explain.emulate(kernel, 1, 64, [np.ones(66, np.float32), *np.int32(by)]) for by in ((0, 0), (1, 0), (0, 1)))
    assert [bool(run.faults) for run in runs] == [False, True, True], "one of the two lands in the other array"


def test_rocms_llvm_names_what_it_cannot_compile():
    source = '#include <hip/hip_runtime.h>\n__global__ void k() { asm volatile("v_no_such v0"); }'
    with pytest.raises(CompileError, match="invalid instruction"):
        toolchain.compile_text(source, "gfx1100", compiler="rocm-llvm")


def test_our_maths_agrees_with_rocms(hiprtc):
    np.testing.assert_allclose(activations("bundled"), activations(hiprtc), rtol=1e-6, atol=5e-7)


def test_hiprtc_names_the_line_of_an_error(hiprtc):
    with pytest.raises(CompileError, match=r"^kernel\.hip:2: use of undeclared identifier 'b'"):
        toolchain.compile_text("__global__ void k(int* a) {\n*a = b; }", "gfx1100", compiler=hiprtc)


def test_hiprtc_is_found_under_its_versioned_name_alone(peer, tmp_path, monkeypatch):
    (tmp_path / "lib64").mkdir()
    (tmp_path / "lib64/libhiprtc.so.6").symlink_to(peer("hip-runtime") / "lib/libhiprtc.so.6")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    code = toolchain.compile_text("__global__ void k(int* a) { *a = 1; }", "gfx1100", compiler="hiprtc")
    assert (code.compiler, code.kernel("k").vgprs > 0) == ("hipRTC 6.3", True)


def test_an_llvm_installation_uses_our_headers(peer):
    llvm = peer("clang") / "llvm"
    assert toolchain.compiler_name(llvm).endswith(f"({llvm})")
    np.testing.assert_allclose(activations("bundled"), activations(llvm / "bin/clang"), rtol=1e-6, atol=5e-7)


def test_a_rocm_installation_has_what_our_headers_lack(rocm):
    text = "#include <hip/hip_runtime.h>\n__global__ void k(float* p) { *p = lgammaf(*p); }"
    value = np.full(1, 5, np.float32)
    explain.emulate(toolchain.compile_text(text, "gfx1201", compiler=rocm).kernel("k"), 1, 1, [value])
    assert value[0] == pytest.approx(np.log(24))


@pytest.mark.parametrize("name", ["mmf", "mmvq"])
def test_a_standalone_file_builds_after_rocms_headers(rocm, name, monkeypatch):
    compiled = []

    def compile_standalone(source, target, defines, *, headers, flags, **_):
        text = "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>\n"
        text += toolchain.standalone(source, defines, headers)
        assert not [name for name in re.findall('#include "(.+)"', text) if (KERNELS / "include" / name).exists()]
        compiled.append(source)
        return toolchain.compile_text(text, target, flags=flags, compiler=rocm)

    monkeypatch.setattr(toolchain, "compile", compile_standalone)
    checked_row(name, "gfx1201", "bundled")
    assert compiled


def test_missing_compilers_say_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(InputError, match="install ROCm, or set ROCM_PATH"):
        toolchain.compiler_name("rocm")
    with pytest.raises(InputError, match="holds none"):
        toolchain.compiler_name(tmp_path)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libhiprtc.so").write_text("damaged")
    with pytest.raises(WorkbenchError, match="hipRTC cannot be loaded"):
        toolchain.compiler_name("hiprtc")


def test_nvrtc_builds_hip_kernels_from_several_threads():
    pytest.importorskip("cuda.bindings.nvrtc")
    kernels = {"activations": "activations", "half_gemv": "gemv", "compact": "compact"}
    with ThreadPoolExecutor() as pool:
        codes = list(pool.map(lambda name: toolchain.compile(PROGRAMS / f"{name}.hip", "sm_90"), kernels))
    for code, name in zip(codes, kernels.values(), strict=True):
        assert (code.target, code.compiler.split()[0]) == ("sm_90", "NVRTC")
        assert code.kernel(name).vgprs > 0


def test_nvrtc_takes_hoppers_own_instructions_and_names_errors():
    pytest.importorskip("cuda.bindings.nvrtc")
    text = '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }\nstatic_assert(PAD, "PAD is needed");'
    assert toolchain.compile_text(text, "sm_90", {"PAD": 1}).kernel("k")
    with pytest.raises(CompileError, match=r"^kernel\.hip:2: PAD is needed\n"):
        toolchain.compile_text(text, "sm_90", {"PAD": 0})
