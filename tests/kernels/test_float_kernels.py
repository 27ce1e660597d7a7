"""The float kernels, emulated whole and held against float64, on drawn parameters and shapes."""

import itertools
import random

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench import devices, ops, registry, runtime
from workbench.catalog.builtin import flash_attn, gemm, lds, mmf, routing
from workbench.sweeps import Method, Site, run_points
from workbench.sweeps.evaluation import evaluate

GENERATIONS = ("gfx1030", "gfx1100", "gfx1151", "gfx1201")
CHIPS = ("gfx1031", "gfx1102", "gfx1200", "gfx1150", "gfx1201", "gfx1036")
KERNELS = ("mmvf", "mmf", "mmf_ids", "gemm", "flash_attn")
BUILDS = {"mmf": mmf.build, "mmf_ids": mmf.build, "gemm": gemm.build, "flash_attn": flash_attn.build}
HOPPERS = ("wgmma", "tma")  # parameters
H100 = devices.Device("H100", devices.nvidia_target("sm_90"), 132, 1980, 3352, 50, 0)


def point_of(name, target, type, shape, **settings):
    kernel = registry.get(name)
    return kernel.point(kernel.problem(type, **shape), devices.get(target), settings)


def passing(point):
    evaluation = evaluate(point, whole=True)
    assert evaluation.ok, f"{point}: {evaluation.row['reason']}"
    return evaluation


def draw_shape(name, rng):
    if name == "flash_attn":
        return {
            "m": rng.choice([rng.randint(1, 300), 128]),
            "n": rng.choice([1, rng.randint(2, 40)]),
            "k": rng.choice([64, 128, 256]),
            "heads": rng.randint(1, 2),
            "group": rng.randint(1, 5),
            "mask": rng.choice(["causal", "none", "random"]),
        }
    k = rng.choice([rng.randint(1, 700), 8 * rng.randint(1, 150), 1024])
    shape = {"m": rng.randint(1, 280), "n": rng.randint(1, 150 if name == "gemm" else 40), "k": k}
    if name == "mmf_ids":
        return shape | {"n_mats": rng.choice([3, 8, 40]), "n_used": rng.randint(1, 3), "b": rng.random() < 0.5}
    if rng.random() < 0.5:
        shape |= {"bs": (rng.randint(1, 2), rng.randint(1, 2)), "nr": (rng.randint(1, 3), 1)}
        shape |= {"per": rng.choice([(0, 1, 2, 3), (0, 2, 1, 3), (0, 1, 3, 2), (0, 3, 2, 1)])}
        shape |= {"k_v": rng.choice([0, k + 1, k + 8]), "m": shape["m"] // 2 + 1}
    return shape


def quick_to_compile(point):
    """The largest tiles of few waves are right too, but take seconds each."""
    if point.declaration.name == "mmvf":
        return point.rows <= 8
    volume = point.tile_m * point.tile_n * point.settings.get("tile_k", point.k)
    return (
        volume <= 32768 * point.waves
        and (point.tile_m + point.tile_n) * point.settings.get("tile_k", 64) <= 4096 * point.waves
    )


def fits(point):
    build = BUILDS.get(point.declaration.name)
    return not (build and lds.refusal(point, build(point)))


def draw_point(name, seed, card=None):
    rng = random.Random(f"{name} {seed}")
    kernel, type = registry.get(name), rng.choice(registry.get(name).types)
    shape = draw_shape(name, rng)
    for _ in range(10_000):
        settings = {each.name: rng.choice(each.values) for each in kernel.parameters}
        point = kernel.point(kernel.problem(type, **shape), card or devices.get(CHIPS[seed % len(CHIPS)]), settings)
        if not point.objection() and quick_to_compile(point) and fits(point):
            return point
    raise AssertionError(f"no valid point of {name} for {type} {shape}")


DRAWS = {"mmvf": 6, "mmf": 15, "mmf_ids": 4, "gemm": 9, "flash_attn": 12}


@pytest.mark.parametrize(("name", "seed"), [(name, seed) for name, count in DRAWS.items() for seed in range(count)])
def test_a_drawn_point_is_right(name, seed):
    point = draw_point(name, seed)
    launch = passing(point).operation.launches[-1]
    if build := BUILDS.get(name):  # what the source states, to which settings are fitted, is what it takes
        assert launch.kernel.lds_bytes == lds.need(point, build(point)).total


@pytest.mark.gpu
def test_drawn_points_are_right_on_a_gpu():
    if not runtime.gpus():
        pytest.skip("needs a GPU")
    points = [
        draw_point(name, seed, runtime.gpu(0).device) for name, count in DRAWS.items() for seed in range(2 * count)
    ]
    rows = run_points(points, "drawn points", Site(gpu=0), Method(timed=False))
    failed = [f"{point}: {row['reason']}" for point, row in zip(points, rows, strict=True) if row["status"] != "ok"]
    assert not failed, failed


@pytest.mark.parametrize("name", ["mmvf", "mmf"])
def test_the_strided_cases_of_pull_request_17437(shared, name):
    lines = (shared("results") / "pr17437_rx9070xt_per-op.txt").read_text().splitlines()
    problems = [ops.parse_case(f"MUL_MAT({line.split()[2]})") for line in lines if "nr=[4,1]" in line]
    assert {(problem.per, problem.k_v) for problem in problems} == {((0, 1, 2, 3), 32832), ((0, 2, 1, 3), 0)}
    for problem in problems:
        row = evaluate(registry.get(name).point(problem, devices.get("gfx1201"))).row
        assert row["status"] == "ok", row


@pytest.mark.parametrize("name", KERNELS)
def test_defaults_are_valid_at_any_size(name):
    kernel = registry.get(name)
    depths = (64, 128, 256) if name == "flash_attn" else (1, 128, 14336)
    cards = [*devices.resolve(GENERATIONS), H100]
    for type, n, k, card in itertools.product(kernel.types, (1, 2, 3, 7, 9, 17, 33, 65, 513), depths, cards):
        point = kernel.point(kernel.problem(type, m=300, n=n, k=k), card)
        assert point.objection() is None, point


@pytest.mark.parametrize("name", KERNELS)
def test_any_one_parameter_alone_gives_a_valid_point(name):
    kernel = registry.get(name)
    for parameter, n in itertools.product(kernel.parameters, (1, 512)):
        for value in parameter.values if parameter.name not in HOPPERS else ():
            point = point_of(name, "gfx1201", "f16", {"n": n, "k": 64}, **{parameter.name: value})
            assert point.objection() is None, point


@pytest.mark.parametrize("target", GENERATIONS)
@pytest.mark.parametrize("name", ["gemm", "flash_attn"])
def test_the_largest_defaults_do_not_spill(name, target):
    shape = {"m": 300, "n": 600, "k": 256 if name == "flash_attn" else 4104}
    point = point_of(name, target, registry.get(name).types[0], shape)
    assert point.prepare().launches[-1].kernel.scratch_bytes == 0


@pytest.mark.parametrize("name", KERNELS)
def test_defaults_compile_for_nvidia(name):
    pytest.importorskip("cuda.bindings")
    kernel = registry.get(name)
    problem = kernel.problem(m=256, k=128 if name == "flash_attn" else 1024)
    assert [launch.kernel.scratch_bytes for launch in kernel.point(problem, H100).prepare().launches][-1] == 0


@pytest.mark.parametrize(("target", "clean"), [("gfx1100", 8), ("gfx1201", 4)])
def test_mmf_fragment_loads_cost_what_the_banks_predict(target, clean):
    def cycles_per_fragment(**layout):
        tile = {"tile_m": 32, "tile_n": 16, "tile_k": 64, "waves": 1, "split_k": 1, "stage_weights": True}
        run = passing(point_of("mmf", target, "bf16", {"m": 32, "n": 16, "k": 64}, **tile, **layout)).runs[-1]
        return run.lds.loc[run.lds["instruction"].str.contains("load"), "cycles"].sum() / 12

    assert cycles_per_fragment(pad=0, swizzle="none") == 8 * clean
    assert cycles_per_fragment(pad=16, swizzle="none") == clean
    assert cycles_per_fragment(pad=0, swizzle="b3m3s3") == clean
    assert cycles_per_fragment(pad=0, swizzle="b2m4s2") == 2 * clean


def test_split_k_can_be_launched_again_and_gives_the_same_bits():
    operation = passing(point_of("mmf", "gfx1201", "f16", {"m": 70, "n": 5, "k": 1024}, split_k=4)).operation
    first = operation.output.copy()
    operation.output.fill(np.nan)
    assert not wb.emulator.run(operation.launches[-1]).faults
    np.testing.assert_array_equal(operation.output, first)


def test_routing_has_tiles_for_the_worst_ids():
    # Every expert but the first ends in a tile that holds one pair.
    ids = np.array([0] * 16 + [expert for expert in range(1, 40) for _ in range(17)], np.int32)[::-1, None].copy()
    point = point_of("mmf_ids", "gfx1100", "f16", {"m": 16, "n": len(ids), "k": 16, "n_mats": 40, "n_used": 1})
    launch, pairs, places, tiles = routing.route(point, ids, 16)
    assert not wb.emulator.run(launch).faults
    assert list(pairs[places]) == list(range(len(ids)))
    assert tiles[:, 2].sum() == len(ids)
    for expert, first, count, _ in tiles:
        assert (ids[pairs[first : first + count]] == expert).all()


@pytest.mark.parametrize("target", ["gfx1030", "gfx1201"])
def test_bf16_activations_round_to_nearest_even_and_keep_infinities(target):
    x = np.array([[1 + 2**-8], [1 + 3 * 2**-8], [-(1 + 2**-8 + 2**-20)], [np.inf], [np.nan]], np.float32)
    y = wb.kernel("mmf")(np.ones((1, 1), ml_dtypes.bfloat16), x, target=target)
    np.testing.assert_array_equal(y, x.astype(ml_dtypes.bfloat16).astype(np.float32))


@pytest.mark.parametrize("form", ["wmma", "vector"])
def test_attention_survives_scores_that_would_overflow_exp(form):
    rng = np.random.default_rng(0)
    q, k, v = (rng.normal(size=(1, rows, 64)).astype(np.float16) for rows in (3, 200, 200))
    q *= np.float16(64)
    scores = q[0].astype(float) @ k[0].astype(float).T / 8
    weights = np.exp(scores - scores.max(1, keepdims=True))
    tile = {"form": form, "tile_m": 64, "tile_n": 16 if form == "wmma" else 2, "waves": 2, "split_k": 2}
    output = wb.kernel("flash_attn")(q.astype(np.float32), k, v, target="gfx1100", **tile)
    assert scores.max() > 100
    np.testing.assert_allclose(output[:, 0], weights @ v[0] / weights.sum(1, keepdims=True), atol=2e-3)


@pytest.mark.parametrize(
    ("name", "type", "settings", "cause"),
    [
        ("mmvf", "f16", {"threads": 48}, "whole waves"),
        ("mmf", "bf16", {"sums": "f16"}, "f16 weights"),
        ("mmf", "f16", {"tile_m": 16, "tile_k": 32, "waves": 8}, "whole fragments"),
        ("mmf", "f16", {"pad": 6}, "multiple of 4"),
        ("mmf", "f16", {"swizzle": "b3m0s3"}, "part the two values"),
        ("gemm", "f16", {"wgmma": True}, "sm_90"),
        ("flash_attn", "f16", {"form": "wmma"}, "no matrix instructions"),
    ],
)
def test_an_impossible_point_says_why(name, type, settings, cause):
    assert cause in point_of(name, "gfx1030", type, {}, **settings).objection()


def test_mmvf_reductions_give_the_same_bits():
    shape, ways = {"m": 9, "n": 2, "k": 1000}, ("dpp", "ds_swizzle", "ds_bpermute")
    outputs = [passing(point_of("mmvf", "gfx1100", "f16", shape, reduction=way)).operation.output for way in ways]
    assert len({output.tobytes() for output in outputs}) == 1
