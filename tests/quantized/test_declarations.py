"""Defaults, spaces and constraints of the quantized kernels."""

import pytest

import workbench as wb
from workbench import devices, formats
from workbench.devices.targets import nvidia_target
from workbench.sweeps.space import combinations

PRODUCTS = ("mmvq", "mmq", "mmqf", "mmvq_ids", "mmq_ids", "mmqf_ids", "dequantize_gemm")


def nvidia(name):
    return devices.Device(name, nvidia_target(name), 132, 1980, 3350, 50, 0)


CARDS = [*devices.resolve(None), nvidia("sm_90")]


def point_of(name, type, device, settings=None, **shape):
    kernel = wb.kernel(name)
    return kernel.point(kernel.problem(type, **shape), device, settings)


@pytest.mark.parametrize("name", PRODUCTS)
def test_defaults_are_valid_for_every_type_and_batch(name):
    for device in CARDS:
        for type in formats.QUANTIZED:
            for n, blocks in [(1, 1), (7, 57), (16, 448), (33, 56), (700, 3)]:
                point = point_of(name, type, device, m=300, n=n, k=blocks * formats.get(type).block_values)
                assert point.objection() is None, point


@pytest.mark.parametrize("name", PRODUCTS)
def test_the_usual_space_is_small_and_mostly_valid(name):
    kernel = wb.kernel(name)
    problem = kernel.problem()
    for device in CARDS[:4:3]:  # RDNA2 and RDNA4: fitting a space's points to the LDS takes compiles
        points = [
            kernel.point(problem, device, each) for axes in kernel.space(problem, device) for each in combinations(axes)
        ]
        assert len(points) <= 64
        assert sum(not point.objection() for point in points) >= 0.7 * len(points)


@pytest.mark.parametrize("name", ["mmvq", "mmq"])
def test_any_one_size_can_be_set_alone(name):
    sizes = [
        each for each in wb.kernel(name).parameters if each.name in ("waves", "rows", "vdr") or "tile" in each.name
    ]
    for parameter in sizes:
        for value in parameter.values:
            point = point_of(name, "q4_K", devices.get("rdna4"), {parameter.name: value})
            assert point.objection() is None or (value == 8 and parameter.name == "tile_n"), point


@pytest.mark.parametrize(
    ("name", "type", "target", "settings", "reason"),
    [
        ("mmvq", "q4_0", "rdna4", {"vdr": 3}, "vdr must be 2, 4, 8, 16 or 32"),
        ("mmvq", "q4_0", "rdna4", {"vdr": 16}, "does not divide k=288"),
        ("mmvq", "q4_0", "rdna4", {"vdr": 2, "chains": 4}, "too few for 4 chains"),
        ("mmvq", "q4_0", "rdna4", {"waves": 2, "split_k": 4}, "cannot form teams"),
        ("mmvq", "q4_0", "rdna4", {"decoder": "straddle"}, "only q3_0_rocmfpx"),
        ("mmvq", "q4_0", "rdna4", {"prefetch": 1}, "no prefetch instruction"),
        ("mmq", "q4_0", "rdna2", {"unit": "matrix"}, "RDNA2 has no matrix instructions"),
        ("mmq", "q4_0", "rdna3", {"tile_n": 8, "unit": "matrix"}, "whole fragments of 16 x 16"),
        ("mmq", "q4_0", "rdna3", {"pad": 2}, "pad must be a multiple of 4"),
        ("mmqf", "q4_0", "rdna3", {"buffers": 1}, "at least 2"),
        ("mmqf", "q4_0", "rdna3", {"loaders": 2}, "bulk copies"),
        ("mmqf_ids", "q4_0", "rdna4", {"prefetch": 1}, "experts cannot be prefetched"),
        ("mmqf", "q4_0", "rdna4", {"wgmma": True}, "wgmma is for sm_90"),
    ],
)
def test_a_point_that_cannot_work_says_why(name, type, target, settings, reason):
    assert reason in point_of(name, type, devices.get(target), settings, m=64, k=288).objection()
