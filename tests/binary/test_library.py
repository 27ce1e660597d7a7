import os
import random
import struct
import tracemalloc

import pytest

from tests.binary.files import (
    SAMPLE,
    bundle,
    compiled,
    compiled_for_any_chip,
    compressed,
    host_object,
    run_zig,
    saved,
    shared_library,
)
from workbench import binary
from workbench.binary.bundle import MAX_UNPACKED_BYTES
from workbench.errors import InputError

OTHER = 'extern "C" KERNEL(32) other(int* x) { x[LANE] = 7; }'


@pytest.fixture(scope="module")
def plain():
    return bundle({target: compiled(SAMPLE, target).image for target in ("gfx1030", "gfx1100", "gfx1201")})


@pytest.fixture(scope="module")
def second():
    return bundle({"gfx1100": compiled(OTHER).image})


def digests(path, target="gfx1100"):
    return [code.digest for code in binary.load(path, target).code_objects()]


def test_a_bare_code_object_loads_as_itself(tmp_path):
    path = saved(tmp_path / "k.hsaco", compiled(SAMPLE).image)
    assert binary.load(path).digest == binary.load(path, "rdna3").digest == compiled(SAMPLE).digest
    with pytest.raises(InputError, match="no code for gfx1201, only for gfx1100"):
        binary.load(path, "RX 9070 XT")


@pytest.mark.parametrize(("version", "method"), [(1, "zstd"), (2, "zstd"), (3, "zstd"), (1, "zlib"), (3, "zlib")])
def test_compressed_bundles_follow_one_another(tmp_path, plain, second, version, method):
    first = compressed(plain, version, method)
    path = saved(tmp_path / "k.co", first + compressed(second, version, method) + bytes(100) + second + bytes(3))
    assert digests(path) == [compiled(SAMPLE).digest, compiled(OTHER).digest, compiled(OTHER).digest]


def test_objects_libraries_archives_and_dlls_hold_the_same_code(tmp_path, plain, second):
    both = [plain, compressed(second)]
    members = [host_object(tmp_path, [each], name=f"{index}.o") for index, each in enumerate(both)]
    run_zig("ar", "rc", "libk.a", *members, folder=tmp_path)
    windows = host_object(tmp_path, both, target="x86_64-windows-msvc", name="host.obj")
    run_zig("lld-link", "/dll", "/noentry", "/out:k.dll", windows.name, folder=tmp_path)
    for path in (host_object(tmp_path, both), shared_library(tmp_path, both), tmp_path / "libk.a", tmp_path / "k.dll"):
        assert digests(path) == [compiled(SAMPLE).digest, compiled(OTHER).digest], path


@pytest.mark.parametrize(
    ("target", "chosen"),
    [
        (None, ["gfx90a", "gfx1030", "gfx1101", "gfx1102", "gfx11-generic"]),
        ("ALL", ["gfx90a", "gfx1030", "gfx1101", "gfx1102", "gfx11-generic"]),
        ("rdna3", ["gfx1101", "gfx1102"]),
        (["RX 6900 XT", "GFX90A:xnack-"], ["gfx90a", "gfx1030"]),
        ("gfx1101, gfx1151", ["gfx1101", "gfx11-generic"]),
    ],
)
def test_targets_are_chosen_as_elsewhere(tmp_path, target, chosen):
    images = dict.fromkeys(["gfx1101", "gfx1102", "gfx1030", "gfx90a:xnack-", "gfx11-generic"], b"unread")
    assert binary.load(saved(tmp_path / "k.co", bundle(images)), target).targets == chosen


def test_a_kernel_of_several_targets_needs_one(tmp_path, plain, second):
    path = shared_library(tmp_path, [plain, second])
    assert binary.load(path).kernel("other").target == "gfx1100"
    assert binary.load(path, "rdna4").kernel("q6_K").target == "gfx1201"
    assert len(binary.load(path).kernels) == 13
    assert repr(binary.load(path)) == "<Library libkernels.so: 4 code objects for gfx1030, gfx1100, gfx1201>"
    with pytest.raises(InputError, match="for gfx1030, gfx1100, gfx1201: load it with one"):
        binary.load(path).kernel("f")


def test_metadata_is_read_for_cdna_and_generic_targets(tmp_path):
    images = {target: compiled_for_any_chip(SAMPLE, target, tmp_path) for target in ("gfx942", "gfx12-generic")}
    kernels = [code.kernel("f") for code in binary.load(saved(tmp_path / "k.co", bundle(images))).code_objects()]
    assert [(each.target, each.wave_size, each.lds_bytes) for each in kernels] == [
        ("gfx942", 64, 512),
        ("gfx12-generic", 32, 512),
    ]


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


def cubin():
    image = compiled(OTHER).image
    return image[:18] + struct.pack("<H", 190) + image[20:]


REFUSALS = {
    "empty": (lambda plain: b"", "empty"),
    "text": (lambda plain: b"version https://git-lfs", "not a code object"),
    "cut code object": (lambda plain: compiled(SAMPLE).image[:3000], "truncated"),
    "cut bundle": (lambda plain: plain[:-10], "truncated"),
    "cut compressed bundle": (lambda plain: compressed(plain)[:-10], "truncated"),
    "damaged stream": (lambda plain: flipped(compressed(plain), 900), "corrupt"),
    "wrong checksum": (lambda plain: flipped(compressed(plain), 25), "checksum"),
    "unknown version": (lambda plain: flipped(compressed(plain), 4), "versions 1 to 3"),
    "too large": (lambda plain: compressed(plain, stated_size=MAX_UNPACKED_BYTES + 1), "limit of 512 MiB"),
    "countless entries": (lambda plain: flipped(plain, 30), "limit is 1,024"),
    "mislabelled": (lambda plain: bundle({"gfx1030": compiled(SAMPLE).image}), "holds code for 'gfx1100'"),
    "bitcode": (lambda plain: bundle({"gfx1100": b"BC\xc0\xde" + bytes(60)}), "not machine code yet"),
    "SPIR-V": (lambda plain: bundle({"amdgcnspirv": b"code"}, "hip-spirv64-amd-amdhsa--"), "only SPIR-V"),
    "cubin": (lambda plain: cubin(), "CUDA build"),
    "CUDA bundle": (lambda plain: bundle({"sm_90": cubin()}, "cuda-nvptx64-nvidia-cuda--"), "CUDA build"),
    "CUDA fat binary": (lambda plain: b"\x50\xed\x55\xba" + bytes(60), "CUDA build"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, plain, case):
    make, cause = REFUSALS[case]
    with pytest.raises(InputError, match=rf"^cannot read \S+/input: .*{cause}"):
        _ = binary.load(saved(tmp_path / "input", make(plain)), None).kernels


@pytest.mark.parametrize(("section", "cause"), [(".nv_fatbin", "CUDA build"), (".rodata", "no AMD GPU code")])
def test_a_library_without_amd_code_is_refused(tmp_path, section, cause):
    with pytest.raises(InputError, match=cause):
        binary.load(shared_library(tmp_path, [b"something else"], section=section))


def test_what_is_no_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"pipe": "not a regular file", ".": "a folder", "missing.so": "No such file"}.items():
        with pytest.raises(InputError, match=cause):
            binary.load(tmp_path / name)


@pytest.mark.parametrize("method", ["zstd", "zlib"])
def test_a_bundle_that_understates_its_size_is_stopped_early(tmp_path, method):
    path = saved(tmp_path / "k.co", compressed(bytes(160 << 20 if method == "zstd" else 8 << 20), 3, method, 1000))
    tracemalloc.start()
    with pytest.raises(InputError, match="past its stated size"):
        binary.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (100 << 20 if method == "zstd" else 4 << 20)


def damaged(content, rng):
    """Cut short, or with a few bytes or whole fields overwritten, most often in the headers at either end."""
    data = bytearray(content)
    if rng.random() < 0.1:
        return bytes(data[: rng.randrange(len(data))])
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.choice([rng.randrange(300), len(data) - 1 - rng.randrange(1800), rng.randrange(len(data))])
        patch = rng.choice([rng.randbytes(1), rng.randbytes(1), bytes(8), b"\xff" * 8, struct.pack("<I", 1 << 31)])
        data[at : at + len(patch)] = patch
    return bytes(data)


def test_damaged_files_are_read_or_refused(tmp_path):
    rng = random.Random(0)
    plain = bundle({"gfx1100": compiled(SAMPLE).image})
    library = shared_library(tmp_path, [compressed(plain)]).read_bytes()
    makers = [
        lambda: damaged(plain, rng),
        lambda: damaged(compressed(plain, rng.randint(1, 3), rng.choice(["zstd", "zlib"])), rng),
        lambda: compressed(damaged(plain, rng)),
        lambda: damaged(library, rng),
    ]
    refused = 0
    for number in range(1600):
        path = saved(tmp_path / "input", makers[number % len(makers)]())
        try:
            assert all(kernel.name and kernel.compiler for kernel in binary.load(path).kernels)
        except InputError as error:
            assert str(error).startswith(f"cannot read {path}: ")
            refused += 1
    assert 400 < refused < 1500


def test_real_compressed_bundles(peer):
    library = binary.load(peer("jax-rocm") / "_solver.so")
    assert {"gfx90a", "gfx1030", "gfx1100", "gfx1151", "gfx1201"} < set(library.targets)
    assert {kernel.target for kernel in library.kernels} == set(library.targets)
