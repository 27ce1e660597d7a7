"""mmvq, mmq, mmqf, their expert forms and dequantize_gemm, emulated whole against float64."""

from itertools import cycle

import numpy as np
import pytest

import workbench as wb
from workbench import devices, emulator, formats, runtime, sweeps
from workbench.catalog.builtin import dequantize, gemm, lds, mmq, mmqf

TARGETS = ("gfx1030", "gfx1100", "gfx1151", "gfx1201")
DRAWS = {"mmvq": 10, "mmq": 10, "mmqf": 6, "mmvq_ids": 3, "mmq_ids": 3, "mmqf_ids": 3, "dequantize_gemm": 2}
BUILDS = {"mmq": mmq.build, "mmq_ids": mmq.build, "mmqf": mmqf.build, "mmqf_ids": mmqf.build, "gemm": gemm.build}
MOST_SUMS = 32  # a lane's: larger tiles take the same paths, and longer to compile


def passing(point):
    evaluation = sweeps.evaluate(point, whole=True)
    assert evaluation.ok, f"{point}: {evaluation.row['status']}: {evaluation.row['reason']}"
    return evaluation


def point_of(name, type, target, settings=None, **shape):
    kernel = wb.kernel(name)
    return kernel.point(kernel.problem(type, **shape), devices.get(target), settings)


def draw_shape(name, type, rng):
    block = formats.get(type).block_values
    k = block * int(rng.integers(1, (5000 if "mmvq" in name else 1500) // block + 1))
    # An NMSE over a handful of outputs can pass any limit by chance, so m starts at 10.
    shape = {"m": int(rng.integers(10, 170)), "n": int(rng.integers(1, 12 if "mmvq" in name else 45)), "k": k}
    if name.endswith("_ids"):
        return shape | {
            "n_mats": int(rng.integers(3, 10)),
            "n_used": int(rng.integers(1, 4)),
            "b": bool(rng.integers(2)),
        }
    layouts = [{}, {"bs": (2, 1), "nr": (1, 2)}, {"bs": (1, 2), "per": (0, 1, 3, 2)}, {"k_v": k + block}]
    return shape | layouts[rng.integers(len(layouts))]


def fits(point):
    if point.declaration.name == "dequantize_gemm":
        point = dequantize.gemm_point(point)
    build = BUILDS.get(point.declaration.name)
    return not (build and lds.refusal(point, build(point)))


def draw_point(name, seed, device=None, **fixed):
    rng = np.random.default_rng([seed, *name.encode()])
    type, target = str(rng.choice(formats.QUANTIZED)), device or TARGETS[seed % len(TARGETS)]
    shape = draw_shape(name, type, rng)
    while True:
        settings = {each.name: each.values[rng.integers(len(each.values))] for each in wb.kernel(name).parameters}
        point = point_of(name, type, target, settings | fixed, **shape)
        sums = settings.get("tile_m", 0) * settings.get("tile_n", 0) * settings.get("teams", 1) // (32 * point.waves)
        if not point.objection() and sums <= MOST_SUMS and fits(point):
            return point


def points_for_a_gpu(device):
    points = [draw_point(name, seed, device) for name, draws in DRAWS.items() for seed in range(draws)]
    if device.target.name == "sm_90":
        points += [draw_point("mmqf", seed, device, wgmma=True, pad=0) for seed in range(8)]
    for type, n in zip(formats.QUANTIZED, cycle([5, 29, 61, 100, 300])):
        points.append(point_of("mmqf", type, device, m=300, n=n, k=77 * formats.get(type).block_values))
    return points


@pytest.mark.parametrize(("name", "seed"), [(name, seed) for name, draws in DRAWS.items() for seed in range(draws)])
def test_drawn_parameters_and_shapes(name, seed):
    passing(draw_point(name, seed))


@pytest.mark.gpu
def test_drawn_points_and_every_default_tile_are_right_on_a_gpu():
    if not runtime.gpus():
        pytest.skip("needs a GPU")
    points = points_for_a_gpu(runtime.gpu(0).device)
    rows = sweeps.run_points(points, "drawn points", sweeps.Site(gpu=0), sweeps.Method(timed=False))
    failed = [f"{point}: {row['reason']}" for point, row in zip(points, rows, strict=True) if row["status"] != "ok"]
    assert not failed, failed


@pytest.mark.parametrize(("type", "target"), list(zip(formats.QUANTIZED, cycle(TARGETS[::-1]))))
def test_mmvq_takes_every_type(type, target):
    assert passing(point_of("mmvq", type, target, m=21, n=1, k=4352)).row["scratch_bytes"] == 0


@pytest.mark.parametrize("name", ["mmq", "mmqf"])
@pytest.mark.parametrize(("type", "target"), list(zip(["q8_0", "q5_1", "q2_K", "iq1_m"], TARGETS, strict=True)))
def test_default_tiles_are_right_and_read_lds_without_conflicts(name, type, target):
    evaluation = passing(point_of(name, type, target, m=140, n=13, k=1280))
    assert evaluation.row["scratch_bytes"] == 0
    lds = evaluation.runs[-1].lds
    wide_loads = lds[lds["instruction"].str.match(r"ds_(load|read)_b128")]
    assert len(wide_loads) and wide_loads["conflict_cycles"].sum() == 0


@pytest.mark.parametrize("target", ["gfx1031", "gfx1036"])
def test_every_rdna2_chip_has_dot4(target):
    kernel = passing(point_of("mmvq", "q4_0", target, m=9, n=1, k=96)).operation.launches[-1].kernel
    assert any(instruction.mnemonic.startswith("v_dot4") for instruction in kernel.instructions())


@pytest.mark.parametrize("name", ["mmvq", "mmq"])
def test_the_largest_sums_and_scales_beyond_f16_are_exact(name):
    """Codes of -128 against 127 reach the end of the range in which integer sums are read as floats."""
    blocks = np.full((3, 8, 34), 0x80, np.uint8)
    blocks[..., :2] = np.array([1], np.float16).view(np.uint8)
    x = (
        np.float32(127)
        * np.exp2([[40], [0], [-60]], dtype=np.float32)
        * np.float32([[1], [-1], [1]])
        * np.ones(256, np.float32)
    )
    y = wb.kernel(name)(blocks.reshape(3, -1), x, type="q8_0", target="gfx1030")
    np.testing.assert_array_equal(y, np.broadcast_to(-128 * 256 * x[:, :1], (3, 3)))


def test_offsets_cost_no_precision():
    """ggml takes q4_0's offset from the unrounded sum, which more than triples this error."""
    rng = np.random.default_rng(3)
    blocks = formats.get("q4_0").quantize(rng.standard_normal((256, 4352), np.float32))
    x = rng.standard_normal((1, 4352), np.float32)
    exact = x.astype(np.float64) @ formats.get("q4_0").dequantize(blocks).T
    y = wb.kernel("mmvq")(blocks, x, type="q4_0")
    assert np.sum((y - exact) ** 2) / np.sum(exact**2) < 4e-5


def test_split_k_leaves_its_counters_ready_for_the_next_launch():
    evaluation = passing(point_of("mmq", "q8_0", "gfx1030", {"split_k": 4}, m=140, n=13, k=1280))
    output, first = evaluation.operation.output, evaluation.operation.output.copy()
    output.fill(np.nan)
    assert not emulator.run(evaluation.operation.launches[-1]).faults
    np.testing.assert_array_equal(output, first)
