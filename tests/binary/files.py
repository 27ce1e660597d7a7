"""Small kernels, and the containers that real builds put them in."""

import hashlib
import struct
import subprocess
import zlib

import zstandard

from workbench import toolchain
from workbench.toolchain import zig

PRELUDE = """\
#define KERNEL(threads) __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define LANE __builtin_amdgcn_workitem_id_x()
#line 1
"""

SAMPLE = """\
DEVICE int counter = 5;
DEVICE int* pointer = &counter;
__attribute__((constant)) int table[4] = {1, 2, 3, 4};
DEVICE __attribute__((noinline)) float callee(float x) { return x * x + table[(int)x & 3]; }
DEVICE inline float inlined(float x) { return x * 3 + 1; }
enum ggml_type { GGML_TYPE_Q4_K = 12, GGML_TYPE_Q6_K = 14, GGML_TYPE_FUTURE = 9999 };
template <ggml_type type, int step> KERNEL(64) scale(float* x, int n) {
    for (int i = 0; i < n; ++i)
        x[LANE + i * step] = inlined(callee(x[LANE])) + *pointer;
}
template KERNEL(64) scale<GGML_TYPE_Q4_K, 4>(float*, int);
template KERNEL(64) scale<GGML_TYPE_Q6_K, 4>(float*, int);
template KERNEL(64) scale<GGML_TYPE_FUTURE, 4>(float*, int);
extern "C" KERNEL(128) f(float* x) {
    SHARED float tile[128];
    tile[LANE] = x[LANE];
    __builtin_amdgcn_s_barrier();
    x[LANE] = tile[127 - LANE] * __builtin_amdgcn_workgroup_size_x();
}
"""


def compiled(text, target="gfx1100", **options):
    return toolchain.compile_text(PRELUDE + text, target, **options)


def run_zig(*arguments, folder):
    subprocess.run([zig.executable(), *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def compiled_for_any_chip(text, target, folder, *flags):
    """The workbench itself compiles only for the chips that it has device files for."""
    (folder / "any.hip").write_text(PRELUDE + text)
    device = ("-x", "hip", "--offload-device-only", f"--offload-arch={target}", "-nogpulib", "-nogpuinc", "-O3")
    run_zig("clang", *device, *flags, "-S", "-Xclang", "-emit-obj", "any.hip", "-o", "any.o", folder=folder)
    run_zig("ld.lld", "-shared", "any.o", "-o", "any.hsaco", folder=folder)
    return (folder / "any.hsaco").read_bytes()


def bundle(images, prefix="hipv4-amdgcn-amd-amdhsa--"):
    """`images` maps targets to code objects."""
    entries = {"host-x86_64-unknown-linux-gnu-": b"", **{prefix + target: image for target, image in images.items()}}
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    start = len(header) + sum(24 + len(name) for name in entries)
    contents = b""
    for name, image in entries.items():
        header += struct.pack("<QQQ", start + len(contents), len(image), len(name)) + name.encode()
        contents += image
    return header + contents


def compressed(plain, version=3, method="zstd", stated_size=None):
    payload = zstandard.compress(plain) if method == "zstd" else zlib.compress(plain)
    size = len(plain) if stated_size is None else stated_size
    layout, sizes = {1: ("<I", [size]), 2: ("<II", [24 + len(payload), size]), 3: ("<QQ", [32 + len(payload), size])}[
        version
    ]
    header = b"CCOB" + struct.pack("<HH", version, method == "zstd") + struct.pack(layout, *sizes)
    return header + hashlib.md5(plain).digest()[:8] + payload


def host_object(folder, bundles, section=".hip_fatbin", target="x86_64-linux-gnu", name="host.o"):
    """An object file with page-aligned bundles in a section, as clang leaves them."""
    lines = [f'.section {section},"{"dr" if "windows" in target else "a"}"']
    for index, content in enumerate(bundles):
        (folder / f"{name}.{index}").write_bytes(content)
        lines += [".balign 4096", f'.incbin "{name}.{index}"']
    (folder / "host.s").write_text("\n".join(lines) + "\n")
    run_zig("clang", "-target", target, "-c", "host.s", "-o", name, folder=folder)
    return folder / name


def shared_library(folder, bundles, name="libkernels.so", **options):
    run_zig("ld.lld", "-shared", host_object(folder, bundles, **options), "-o", name, folder=folder)
    return folder / name


def saved(path, content):
    path.write_bytes(content)
    return path
