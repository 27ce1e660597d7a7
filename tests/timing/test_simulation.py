"""Small kernels whose times follow from documented or traced figures, or whose order on a card is beyond doubt."""

from dataclasses import replace

import numpy as np
import pytest

from tests.emulator.support import build
from workbench import devices, emulator, timing
from workbench.launch import Launch
from workbench.timing import simulation
from workbench.timing.card import MIB, Card
from workbench.timing.constants import FITTED

RDNA2, RDNA3, RDNA4 = (devices.get(name) for name in ("RX 6900 XT", "RX 7900 XTX", "RX 9070 XT"))
PASSES = 200
LOSSLESS = replace(
    FITTED, vector_loss_cycles=0
)  # that loss is an average over real code, and the traces are of short loops


def estimate(source, card, grid, block, *args, cache="warm"):
    launch = Launch(build(source, card.target.name).kernels[0], grid, block, args)
    execution = emulator.run(launch, sample=2)
    assert not execution.faults
    return timing.estimate_work([timing.Workload.of(execution, launch.buffers[:1])], card, cache, LOSSLESS)


def floats(mib):
    return np.zeros(int(mib * MIB) // 4, np.float32)


def cycles_a_pass(body, card, waves_per_simd=1):
    """Of a loop of these instructions, which has a decrement, a comparison and a branch besides."""
    clobbers = ", ".join(f'"{file}{number}"' for file in "sv" for number in range(20, 64))
    lines = "\\n".join([*(f"v_mov_b32 v{number}, 0" for number in range(20, 64)), "1:", *body])
    source = f"""KERNEL loop(int passes) {{
        asm volatile("{lines} \\n s_sub_u32 %0, %0, 1 \\n s_cmp_lg_u32 %0, 0 \\n s_cbranch_scc1 1b"
                     : "+s"(passes) : : "scc", {clobbers});
    }}"""
    short, long = (estimate(source, card, 1, 128 * waves_per_simd, np.int32(n * PASSES)).time_us for n in (1, 2))
    return (long - short) * Card(card).clock_mhz / PASSES


def cycles_each(instructions, card, waves_per_simd=1):
    once, twice = (cycles_a_pass(instructions * n, card, waves_per_simd) for n in (2, 4))
    return (twice - once) / (2 * len(instructions) * waves_per_simd)


CHAINED = ["v_add_f32 v20, v20, v21"] * 8
INDEPENDENT = [f"v_add_f32 v{20 + n}, v40, v41" for n in range(8)]
PAIRED = [f"v_dual_add_f32 v{20 + 2 * n}, v40, v41 :: v_dual_add_f32 v{21 + 2 * n}, v42, v43" for n in range(8)]


@pytest.mark.parametrize(
    ("instructions", "waves", "cycles"),
    [
        (CHAINED, 1, 5),
        (CHAINED, 5, 1),
        (INDEPENDENT, 1, 1),
        (PAIRED, 1, 1),
        ([f"v_exp_f32 v{20 + n}, v40" for n in range(8)], 2, 4),
        (["v_wmma_f32_16x16x16_f16 v[20:27], v[29:36], v[38:45], v[20:27]"], 1, 32),
        (["v_wmma_f32_16x16x16_f16 v[20:27], v[28:35], v[36:43], v[20:27]"], 1, 34),
    ],
    ids=["chained", "hidden by waves", "independent", "VOPD", "transcendental", "WMMA", "WMMA in one bank"],
)
def test_issue_rates_are_those_traced_on_rdna3(instructions, waves, cycles):
    assert cycles_each(instructions, RDNA3, waves) == pytest.approx(cycles, rel=0.05)


@pytest.mark.parametrize("waves", [1, 2])
def test_scalar_work_runs_under_wmmas_and_vector_work_does_not(waves):
    """A loop with these counts was traced on gfx1201 at 196 cycles a pass, and a second wave gained nothing."""
    scalar = [f"s_mov_b32 s{20 + n}, 0" for n in range(20)]
    vector = [f"v_mov_b32 v{40 + n % 20}, 0" for n in range(35)]
    matrix = ["v_wmma_f32_16x16x16_f16 v[20:27], v[28:31], v[32:35], v[20:27]"] * 10
    assert cycles_a_pass(scalar + vector + matrix, RDNA4, waves) == pytest.approx(196 * waves, rel=0.02)


def lds_time(pitch):
    source = f"""KERNEL read(float* out) {{
        SHARED __attribute__((aligned(16))) float tile[64 * 40];
        for (int n = TID; n < 64 * 40; n += 64) tile[n] = n;
        BARRIER;
        float __attribute__((ext_vector_type(4))) row;
        unsigned address = (unsigned)(unsigned long)(tile + TID * {pitch});
        for (int n = 0; n < 256; ++n)
            asm volatile("ds_load_b128 %0, %1 \\n s_waitcnt lgkmcnt(0)" : "=v"(row) : "v"(address) : "memory");
        out[BID * 64 + TID] = row[0];
    }}"""
    return estimate(source, RDNA3, 4096, 64, floats(1))


def test_a_pad_removes_conflicts_unless_it_breaks_the_alignment():
    conflicting, padded, misaligned = (lds_time(pitch) for pitch in (32, 36, 33))
    assert conflicting.bound == misaligned.bound == "lds"
    assert conflicting.time_us > 3 * padded.time_us
    assert misaligned.time_us > 2 * padded.time_us


STREAM = """KERNEL sum(const float* in, float* out) {
    typedef float four __attribute__((ext_vector_type(4)));
    four total = 0;
    for (int n = 0; n < 8; ++n) total += LOAD((const four*)in + (BID * 8 + n) * 256 + TID);
    if (total.x + total.y + total.z + total.w == 1) *out = 1;
}"""


def stream(mib, card, load="*", **options):
    return estimate(STREAM.replace("LOAD", load), card, mib * 32, 256, floats(mib), floats(1), **options)


@pytest.mark.parametrize(("mib", "level"), [(64, "mall"), (512, "dram")])
def test_a_buffer_comes_from_the_nearest_level_that_holds_it(mib, level):
    time = stream(mib, RDNA2)
    rate = Card(RDNA2).bytes_per_us[("l1", "l2", "mall", "dram").index(level)]
    assert time.bound == level
    assert time.time_us - time.breakdown["launch"] == pytest.approx(mib * MIB / rate, rel=0.1)


def test_a_buffer_just_too_large_for_the_mall_stays_there_in_part():
    inside, over, far = (stream(mib, RDNA2).time_us / mib for mib in (120, 140, 256))
    assert 1.1 * inside < over < 0.9 * far


def test_cold_weights_and_streaming_loads_come_from_dram():
    assert stream(64, RDNA3).bound == "mall"
    assert stream(64, RDNA3, cache="cold").bound == "dram"
    assert stream(64, RDNA3, "__builtin_nontemporal_load").bound == "dram"


def test_tiles_in_bands_share_more_than_tiles_in_rows():
    """Each workgroup reads a panel of A and one of B, as a large product's does."""
    source = """KERNEL panels(const float* a, const float* b, float* out, int band) {
        int row = BID / (256 * band) * band + BID % band, column = BID / band % 256;
        float total = 0;
        for (int n = TID; n < 16384; n += 256) total += a[row * 16384 + n] * b[column * 16384 + n];
        if (total == 1) *out = 1;
    }"""
    rows, bands = (estimate(source, RDNA4, 256 * 256, 256, *map(floats, (16, 16, 1)), np.int32(n)) for n in (1, 16))
    assert bands.breakdown["mall"] < rows.breakdown["mall"] / 4
    assert bands.time_us < rows.time_us


def test_an_expert_that_distant_workgroups_pick_is_read_from_dram_once():
    source = """KERNEL experts(const float* weights, const int* picks, float* out) {
        int expert = picks[__builtin_amdgcn_workgroup_id_y()];
        if (weights[(expert * 256 + BID) * 256 + TID] == 1) *out = 1;
    }"""
    picks = np.tile(np.random.default_rng(0).permutation(128)[:32], 2).astype(np.int32)
    time = estimate(source, RDNA3, (256, 64), 256, floats(32), picks, floats(1), cache="cold")
    assert time.breakdown["dram"] == pytest.approx(32 * 256 * 1024 / Card(RDNA3).bytes_per_us[3], rel=0.05)


COLUMN = """KERNEL column(const float* in, float* out, int pitch) {
    float total = 0;
    for (int row = 0; row < 64; ++row) total += in[(BID % 32 * 256 + row * 4 + TID / 32) * pitch + TID % 32];
    if (total == 1) *out = 1;
}"""


def test_a_column_at_a_pitch_of_a_power_of_two_queues_at_one_channel():
    crowded, padded = (estimate(COLUMN, RDNA4, 8192, 128, floats(132), floats(1), np.int32(n)) for n in (4096, 4160))
    assert crowded.bound == "channels"
    assert padded.breakdown["channels"] == 0
    assert crowded.time_us > 4 * padded.time_us


@pytest.mark.parametrize(("own", "shares"), [(0, True), (1, False)])
def test_workgroups_share_a_long_stream_in_the_l0_only_while_they_stay_in_step(own, shares):
    source = """KERNEL walk(const float* common, const float* rows, float* out, int own) {
        float total = 0;
        for (int n = TID; n < 131072; n += 128) total += common[n] * rows[own * BID * 32768 + n / 4];
        if (total == 1) *out = 1;
    }"""
    time = estimate(source, RDNA4, 512, 128, floats(1), floats(64), floats(1), np.int32(own))
    all_lines_us = 512 * 131072 * 5 / Card(RDNA4).bytes_per_us[1]
    assert (time.breakdown["l2"] < 0.5 * all_lines_us) == shares


def pipelined(is_prefetched):
    body = {
        "load": "global_load_b32 v20, %1, %2 \\n v_add_nc_u32 %1, 128, %1",
        "wait": "s_waitcnt vmcnt(0) \\n v_mov_b32 v21, v20",
        "work": "\\n".join(["v_add_f32 v22, v22, v21"] * 100),
    }
    order = "{wait} \\n {load} \\n {work}" if is_prefetched else "{load} \\n {wait} \\n {work}"
    source = f"""KERNEL chain(const float* in, int passes) {{
        unsigned offset = 4 * TID;
        asm volatile("1: {order.format(**body)} \\n s_sub_u32 %0, %0, 1 \\n s_cmp_lg_u32 %0, 0 \\n s_cbranch_scc1 1b"
                     "\\n s_waitcnt vmcnt(0)" : "+s"(passes), "+v"(offset) : "s"(in) : "scc", "v20", "v21", "v22");
    }}"""
    return estimate(source, RDNA3, 1, 32, floats(1), np.int32(PASSES), cache="cold")


def test_a_load_that_is_issued_before_the_work_hides_under_it():
    plain, prefetched = pipelined(False), pipelined(True)
    saved_cycles = (plain.time_us - prefetched.time_us) * Card(RDNA3).clock_mhz / PASSES
    assert saved_cycles == pytest.approx(100 * 5, rel=0.05)


BUSY = """KERNEL busy(float* out, int passes) {
    SHARED float tile[16384];
    float x = tile[TID] = TID;
    _Pragma("nounroll") for (int n = 0; n < passes; ++n) {
        _Pragma("unroll") for (int m = 0; m < 32; ++m) x = x * x + 1;
        tile[TID] = x;
        BARRIER;
        x = tile[TID ^ 32];
        BARRIER;
    }
    out[BID * 256 + TID] = x;
}"""


def test_one_workgroup_too_many_costs_another_round():
    """Two workgroups fill a WGP's LDS."""
    full, over = (estimate(BUSY, RDNA3, 96 + n, 256, floats(1), np.int32(PASSES)) for n in (0, 1))
    assert full.breakdown["tail"] == 0 < over.breakdown["tail"]
    assert over.time_us > 1.7 * full.time_us


def test_a_shortened_replay_gives_the_time_of_a_whole_one(monkeypatch):
    def time_us(steps):
        monkeypatch.setattr(simulation, "MOST_STEPS", steps)
        return estimate(BUSY, RDNA3, 960, 256, floats(1), np.int32(PASSES)).time_us

    assert time_us(100_000) == pytest.approx(time_us(10**8), rel=0.03)


def test_scratch_is_charged_as_spills():
    source = """KERNEL indexed(float* out, int step) {
        float own[256];
        _Pragma("nounroll") for (int n = 0; n < 256; ++n) own[n] = n;
        float total = 0;
        _Pragma("nounroll") for (int n = 0; n < 256; ++n) total += own[n * step % 256];
        out[BID * 256 + TID] = total;
    }"""
    time = estimate(source, RDNA3, 4096, 256, floats(4), np.int32(3))
    assert time.breakdown["spills"] > 10 * time.breakdown["l0"]
    assert time.breakdown["l2"] > 4096 * 256 * 1024 / Card(RDNA3).bytes_per_us[1], "every store is written through"


def test_tiny_workgroups_go_no_faster_than_they_are_dispatched():
    """Each of the card's six engines starts one every other cycle."""
    time = estimate("KERNEL nothing() {}", RDNA3, 600_000, 32)
    assert time.time_us >= 600_000 / 6 * 2 / Card(RDNA3).clock_mhz
