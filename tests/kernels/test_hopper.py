"""What only an H100 runs: tensor copies, wgmma, and the defaults that follow a shape there."""

import itertools
from dataclasses import replace

import pytest

import workbench as wb
from workbench import devices, formats, runtime
from workbench.catalog.builtin import lds, mmqf, mmqf_tiles
from workbench.launch import TensorMap
from workbench.runtime.work import command
from workbench.sweeps import Method, Site, run_points

H100 = devices.Device("H100", devices.nvidia_target("sm_90"), 132, 1980, 3352, 50, 0)
BATCHED = {"m": 200, "n": 140, "k": 296, "bs": (2, 3), "nr": (2, 1), "per": (0, 2, 1, 3), "k_v": 304}
LAYERS = [(512, 2048), (768, 2048), (1024, 4096), (4096, 4096), (14336, 4096), (4096, 14336)]


def point_of(name, type, shape, card=H100, **settings):
    kernel = wb.kernel(name)
    return kernel.point(kernel.problem(type, **shape), card, settings)


@pytest.mark.parametrize(("name", "type"), [("gemm", "f16"), ("gemm", "f32"), ("flash_attn", "f16")])
def test_any_one_parameter_alone_gives_a_valid_point(name, type):
    pytest.importorskip("cuda.bindings")
    for parameter in wb.kernel(name).parameters:
        for value in parameter.values[:2]:
            point = point_of(name, type, {}, **{parameter.name: value})
            is_impossible = (parameter.name, value) == ("cu_mode", True) or (type == "f32" and point.preconvert)
            assert is_impossible or point.objection() is None, point


def test_rows_that_tensor_copies_cannot_take_get_other_defaults():
    assert [point_of("gemm", "f16", {"k": 4096, "k_v": k_v}).tma for k_v in (0, 4100, 4104)] == [True, False, True]
    assert "multiple of 16 bytes" in point_of("gemm", "f16", {"k": 171}, tma=True, wgmma=True).objection()


@pytest.mark.parametrize(("name", "type"), [("gemm", "f16"), ("mmqf", "q4_K")])
def test_defaults_keep_most_of_the_card_busy_on_any_layer(name, type):
    for m, k in LAYERS:
        point = point_of(name, type, {"m": m, "n": 512, "k": k})
        assert m // point.tile_m * (512 // point.tile_n) * point.split_k >= 64, point


@pytest.mark.parametrize(("type", "k", "is_mapped"), [("q6_K", 2048, True), ("q6_K", 768, False)])
def test_quantized_rows_get_a_map_where_they_are_aligned(type, k, is_mapped):
    pytest.importorskip("cuda.bindings")
    *_, flag, map = point_of("mmqf_ids", type, {"m": 64, "k": k, "n_mats": 8}).prepare().launches[-1].args
    assert flag == isinstance(map, TensorMap) == is_mapped


@pytest.mark.parametrize(("type", "n"), [("q8_0", 8), ("q6_K", 64), ("iq1_s", 32)])
def test_the_buffers_that_are_said_to_fit_do_and_no_more(type, n):
    pytest.importorskip("cuda.bindings")
    usual = point_of("mmqf", type, {"n": n})
    most = mmqf_tiles.most_buffers(usual.settings, type)
    points = [replace(usual, settings={**usual.settings, "buffers": buffers}) for buffers in (most, most + 1)]
    assert [bool(lds.refusal(point, mmqf.build(point))) for point in points] == [False, True]


def test_too_many_resident_workgroups_for_wgmma_are_refused():
    point = point_of("mmqf", "q4_K", {"n": 512})
    assert "leave a lane 80" in replace(point, settings={**point.settings, "resident": 2}).objection()


def test_a_tensor_map_follows_its_array_to_any_address():
    pytest.importorskip("cuda.bindings")
    operation = point_of("gemm", "f32", BATCHED).prepare()
    (launch,), weights = operation.launches, operation.inputs["weights"]
    assert isinstance(launch.args[0], TensorMap)
    assert operation.weights[0] is weights
    _, address, boxes = command(launch, lambda array: 4096 if array is weights else 0).tensor_maps[0]
    assert (address, boxes.sizes, boxes.strides) == (4096, (296, 200, 2, 3), (2 * 1216, 1216, 400 * 1216))


def float_points(card):
    for type, n in itertools.product(formats.FLOATS, (1, 100, 200, 300)):
        yield point_of("gemm", type, {"m": 4000 if n > 1 else 5, "n": n, "k": 8200 if n > 1 else 8}, card)
    for type in formats.FLOATS:
        yield point_of("gemm", type, BATCHED, card, split_k=8)
        yield point_of("gemm", type, BATCHED, card, tma=False)
    yield point_of("dequantize_gemm", "q4_K", {"m": 140, "n": 70, "k": 768, "nr": (2, 1), "k_v": 1024}, card)
    for size, (m, n, mask) in itertools.product(
        (64, 128, 256), [(1, 9, "causal"), (203, 150, "causal"), (1024, 1100, "random"), (70, 130, "none")]
    ):
        yield point_of("flash_attn", "f16", {"m": m, "n": n, "k": size, "heads": 3, "group": 3, "mask": mask}, card)


def quantized_points(card):
    for settings in mmqf_tiles.candidates("q8_0"):
        if settings["split_k"] == 2:  # the type with the most bytes
            yield point_of("mmqf", "q8_0", {"m": 150, "n": 140, "k": 4160}, card, **settings)
    for type, k in [("q4_K", 4352), ("q6_K", 6144), ("q6_K", 2304), ("iq2_xs", 2048)]:  # with a map, but for k = 2304
        for settings in mmqf_tiles.candidates(type):
            if settings["split_k"] == 1:
                yield point_of("mmqf", type, {"m": 300, "n": 70, "k": k, "bs": (2, 2), "nr": (2, 1)}, card, **settings)
        for n, shared in [(9, True), (40, False), (150, True), (300, False)]:
            yield point_of("mmqf_ids", type, {"m": 150, "n": n, "k": k, "n_mats": 8, "n_used": 2, "b": shared}, card)


@pytest.mark.gpu
@pytest.mark.parametrize("points_on", [float_points, quantized_points])
def test_hoppers_own_paths_are_right(points_on):
    if not runtime.gpus() or (card := runtime.gpu(0).device).target.name != "sm_90":
        pytest.skip("needs an H100")
    points = list(points_on(card))
    rows = run_points(points, "Hopper's points", Site(gpu=0), Method(timed=False))
    failed = [f"{point}: {row['reason']}" for point, row in zip(points, rows, strict=True) if row["status"] != "ok"]
    assert not failed, failed
