// Instructions that move data between lanes, or between registers chosen at run time.
#include "operands.h"

enum : u32 { FETCH_INACTIVE = 1, ZERO_INVALID = 2 };  // bits of `variant`: fi and bound_ctrl

// Each lane takes `values` of the lane that `from` names. Returns the lanes whose source was valid; others get 0.
template <class From>
INLINE static Lanes gather(const Row& values, Lanes readable, From from, Row& taken) {
    Row sources;
    u32 table[LANES + 1];
    store(table, masked(values, readable)), table[LANES] = 0;
    EACH_LANE sources[lane] = min<u32>(from(lane), LANES);
#pragma clang loop vectorize(disable) unroll(full)
    for (int lane = 0; lane < LANES; ++lane) taken[lane] = table[sources[lane]];
    return lanes_where([&](int lane) { return (sources[lane] < LANES) & (readable >> sources[lane] % LANES); });
}
INLINE static Lanes readable(Wave& w, const Instruction& i) {
    return i.variant & FETCH_INACTIVE ? ALL_LANES : w.exec();
}

// The decoder's patterns cover 32 lanes, and each half of a wave64 repeats them.
INLINE static u32 patterned_lane(const Instruction& i, int lane) {
    return (lane & SIMD_LANES) | i.lanes[lane % SIMD_LANES];
}

// DPP is three steps: this one, which also masks off the lanes that will not write, the operation, and `end_dpp`.
// `offset` and `second_offset` are the lanes that its row and bank masks enable.
INSTRUCTION(begin_dpp) {
    Lanes valid = gather(
        w.v[i.src[0].index], readable(w, i), [&](int lane) { return patterned_lane(i, lane); }, w.v[i.dst.index]);
    w.saved_exec = w.exec();
    w.exec() &= load<Lanes>(&i.offset) & (i.variant & ZERO_INVALID ? ALL_LANES : valid);
}
INSTRUCTION(end_dpp) { w.exec() = w.saved_exec; }

template <class Selector>
INLINE static void permute_rows(Wave& w, Instruction& i, u32 other_row, Selector selector) {
    Row taken;
    auto from = [&](int lane) { return ((lane & ~15) ^ other_row) | (selector(lane) & 15); };
    Lanes valid = gather(w.v[i.src[0].index], readable(w, i), from, taken);
    blend(w.v[i.dst.index], taken, w.exec() & (i.variant & ZERO_INVALID ? ALL_LANES : valid));
}
static void permute_by_nibbles(Wave& w, Instruction& i, u32 other_row) {
    u64 nibbles = u64(read_scalar(w, i.src[2])) << 32 | read_scalar(w, i.src[1]);
    permute_rows(w, i, other_row, [&](int lane) { return u32(nibbles >> lane % 16 * 4); });
}
static void permute_by_register(Wave& w, Instruction& i, u32 other_row) {
    permute_rows(w, i, other_row, [&](int lane) { return w.v[i.src[1].index][lane]; });
}
INSTRUCTION(v_permlane16_b32) { permute_by_nibbles(w, i, 0); }
INSTRUCTION(v_permlanex16_b32) { permute_by_nibbles(w, i, 16); }
INSTRUCTION(v_permlane16_var_b32) { permute_by_register(w, i, 0); }
INSTRUCTION(v_permlanex16_var_b32) { permute_by_register(w, i, 16); }
INSTRUCTION(v_permlane64_b32) {
    if (LANES == SIMD_LANES) return;
    Row taken;
    gather(w.v[i.src[0].index], ALL_LANES, [](int lane) { return lane ^ SIMD_LANES; }, taken);
    blend(w.v[i.dst.index], taken, w.exec());
}

// These go through the LDS crossbar, for a cycle each half, without touching its memory.
static void finish_exchange(Wave& w, Instruction& i, const Row& taken) {
    blend(w.v[i.dst.index], taken, w.exec());
    ++w.lds.issued;
    request_lds(w, i, w.exec());
    i.counters.lds_cycles += w.machine->replay.active ? 0 : passes(w.exec());
}
// Before RDNA4, a lane of a wave64 reaches only its own half.
INLINE static u32 addressed_lane(Wave& w, Instruction& i, int lane) {
    u32 reach = w.machine->generation < 12 ? SIMD_LANES - 1 : LANES - 1;
    return ((w.v[i.src[0].index][lane] + i.offset) / 4 & reach) | (lane & ~reach);
}
INSTRUCTION(ds_swizzle_b32) {
    Row taken;
    gather(w.v[i.src[0].index], w.exec(), [&](int lane) { return patterned_lane(i, lane); }, taken);
    finish_exchange(w, i, taken);
}
INSTRUCTION(ds_bpermute_b32) {
    Row taken;
    gather(w.v[i.src[1].index], readable(w, i), [&](int lane) { return addressed_lane(w, i, lane); }, taken);
    finish_exchange(w, i, taken);
}
INSTRUCTION(ds_permute_b32) {
    Row taken = {};
    EACH_LANE_OF(w.exec()) taken[addressed_lane(w, i, lane)] = w.v[i.src[1].index][lane];
    finish_exchange(w, i, taken);
}

INSTRUCTION(v_readfirstlane_b32) { w.s[i.dst.index] = Source<u32>(w, i.src[0])[max(first_one(w.exec()), 0)]; }
INSTRUCTION(v_readlane_b32) { w.s[i.dst.index] = w.v[i.src[0].index][read_scalar(w, i.src[1]) % LANES]; }
INSTRUCTION(v_writelane_b32) { w.v[i.dst.index][read_scalar(w, i.src[1]) % LANES] = read_scalar(w, i.src[0]); }
// Counts the bits of the lanes below each, in the mask's word that begins at lane `first`.
INLINE static void count_below(Wave& w, Instruction& i, u32 first) {
    Source<u32> mask(w, i.src[0]), base(w, i.src[1]);
    Row counts;
    EACH_LANE counts[lane] = __builtin_popcount(mask[lane] & (lane_bit(lane) - 1ul) >> first) + base[lane];
    write_row(w, i, BITS32, counts);
}
INSTRUCTION(v_mbcnt_lo_u32_b32) { count_below(w, i, 0); }
INSTRUCTION(v_mbcnt_hi_u32_b32) { count_below(w, i, 32); }

// m0 indexes the registers from `offset` and `second_offset` on; past the last, v0 is read and a write is dropped.
// `variant` has a bit for an indexed destination, and one for an indexed source.
INSTRUCTION(move_relative) {
    u64 index = w.s[M0], last = w.machine->vgprs;
    u64 to = i.offset + (i.variant & 1 ? index : 0), from = i.second_offset + (i.variant & 2 ? index : 0);
    if (to >= last) return;
    if (i.src[0].kind == Operand::NONE) {
        from = from < last ? from : 0;
        blend(w.v[to], w.v[from], w.exec());
    } else {
        Row values;
        read_row(w, i.src[0], BITS32, values);
        blend(w.v[to], values, w.exec());
        from = FIRST_SGPR_SLOT + EXEC;  // which is never in doubt
    }
    move_doubt(w, i, to, from);
}
