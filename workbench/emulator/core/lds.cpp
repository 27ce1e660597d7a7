// LDS: bounds, bank conflicts, and races between waves.
//
// Two waves race when they touch a byte between the same two barriers and one of them writes it, unless both use
// atomics or both store the same value. A wave never races with itself: its lanes run in lockstep.
#include "access.h"

namespace {

constexpr u32 BANKS = 32;

// The instruction's `lanes` are listed phase by phase.
INLINE u32 phases(const Instruction& i) { return i.width <= 4 ? 1 : i.width == 8 ? 2 : 4; }

// A phase takes as many cycles as its busiest bank has distinct dwords to serve, and one even if it has none.
u32 bank_cycles(const Instruction& i, const Access& access) {
    u32 cycles = 0, phase_lanes = LANES / phases(i);
    for (u32 first = 0; first < LANES; first += phase_lanes) {
        u8 depth[BANKS] = {}, deepest = 1;
        u16 served[BANKS][LANES];
        for (u32 n = first; n < first + phase_lanes; ++n) {
            if (!(access.lanes >> i.lanes[n] & 1)) continue;
            u32 offset = access.offsets[i.lanes[n]];
            for (u32 dword = offset / 4; dword <= (offset + i.width - 1) / 4; ++dword) {
                u32 bank = dword % BANKS, at = 0;
                while (at < depth[bank] && served[bank][at] != dword) ++at;
                if (at == depth[bank]) served[bank][at] = dword, deepest = max(deepest, ++depth[bank]);
            }
        }
        cycles += deepest;
    }
    return cycles;
}

void count_cycles(Machine& m, Instruction& i, const Access& access, const Pattern& pattern) {
    u32 address_bits = 0, first = access.offsets[first_one(access.lanes)];
    EACH_LANE address_bits |= access.lanes & 1u << lane ? access.offsets[lane] : 0;
    i.counters.lds_cycles += pattern.cost;
    i.counters.lds_conflict_cycles += pattern.cost - phases(i);
    i.counters.lds_misaligned += (address_bits & (i.width == 12 ? 15 : i.width - 1)) != 0;
    Example& example = m.examples[i.link + access.part];
    u32 cost = pattern.cost * 64 + count_ones(access.lanes);
    if (cost > example.cost) example.offsets = access.offsets, example.lanes = access.lanes, example.cost = cost;
    example.lowest_complement = max(example.lowest_complement, ~(first + pattern.lowest));
    example.end = max(example.end, first + pattern.highest + i.width);
}

void report_race(Wave& w, Instruction& i, Cause cause, u32 lane, u32 address) {
    Lds& lds = w.machine->lds;
    lds.raced = true;
    report(w, i, cause, lane, address, cause == WRITE_AFTER_READ ? ~0u : lds.last_store[address / 4]);
}

// The byte-by-byte checks, for an access in which the quick ones found something.
void inspect_load(Wave& w, Instruction& i, const Access& access) {
    Lds& lds = w.machine->lds;
    EACH_LANE_OF(access.lanes) for (u32 at = access.offsets[lane]; at < access.offsets[lane] + i.width; ++at) {
        bool stored_it_too = (lds.storers[at] & w.mark) == w.mark && lds.storers[at] == lds.writers[at];
        if (lds.writers[at] & UNWRITTEN)
            lds.bytes[at] = read_unwritten(w, i, lane, at);
        else if (lds.writers[at] & ~w.ordered && !stored_it_too)
            report_race(w, i, READ_AFTER_WRITE, lane, at);
    }
}
void inspect_store(Wave& w, Instruction& i, const Access& access) {
    Lds& lds = w.machine->lds;
    EACH_LANE_OF(access.lanes) {
        u8 bytes[16];
        stored_bytes(w, i, access.part, lane, bytes);
        for (u32 b = 0, at = access.offsets[lane]; b < i.width; ++b, ++at) {
            if (lds.storers[at] && lds.storers[at] == lds.writers[at] && lds.bytes[at] == bytes[b]) continue;
            if (lds.writers[at] & ~UNWRITTEN & ~w.ordered)
                report_race(w, i, WRITE_AFTER_WRITE, lane, at);
            else if (lds.readers[at] & ~w.ordered)
                report_race(w, i, WRITE_AFTER_READ, lane, at);
        }
    }
}

// `variant` marks an exchange or a compare-and-swap. Those build locks and retry loops, whose plain reads are meant.
void check_atomic(Wave& w, Instruction& i, const Access& access) {
    Lds& lds = w.machine->lds;
    EACH_LANE_OF(access.lanes) for (u32 at = access.offsets[lane]; at < access.offsets[lane] + i.width; ++at) {
        if (lds.writers[at] & UNWRITTEN) lds.bytes[at] = read_unwritten(w, i, lane, at);
        if (lds.storers[at] & ~w.ordered) report_race(w, i, WRITE_AFTER_WRITE, lane, at);
        if (!i.variant && lds.readers[at] & ~w.ordered) report_race(w, i, WRITE_AFTER_READ, lane, at);
        if (i.dst.kind == Operand::VGPR) w.acquiring |= lds.updaters[at];
        lds.updaters[at] |= w.ordered;
        lds.writers[at] = (lds.writers[at] & ~UNWRITTEN) | (i.variant ? 0 : w.mark);
        lds.last_store[at / 4] = &i - w.machine->program;
    }
    lds.has_atomics = true;
}

// The quick checks take a lane's bytes as `count` vectors of `bytes`, and each distinct address once.
template <int bytes, int count = 1>
INLINE void check(Wave& w, Instruction& i, const Access& access, u32 distinct) {
    using Marks = Vector<u8, bytes>;
    Lds& lds = w.machine->lds;
    auto each_address = [&](auto visit) {
        each_lane_of(distinct, [&](int lane) {
            for (int n = 0; n < count; ++n) visit(u64(access.offsets[lane]) + n * bytes);
        });
    };
    Marks mark = w.mark - Marks{}, seen = {};
    if (direction(i) == LOAD) {
        each_address([&](u64 at) {
            seen |= load<Marks>(lds.writers + at);
            store(lds.readers + at, load<Marks>(lds.readers + at) | mark);
        });
        if (__builtin_reduce_or(seen) & ~w.ordered) inspect_load(w, i, access);
        return;
    }
    each_address([&](u64 at) { seen |= load<Marks>(lds.writers + at) | load<Marks>(lds.readers + at); });
    if (__builtin_reduce_or(seen) & ~(w.ordered | UNWRITTEN)) inspect_store(w, i, access);
    u32 row = &i - w.machine->program;
    each_address([&](u64 at) {
        store(lds.writers + at, (load<Marks>(lds.writers + at) & u8(~UNWRITTEN)) | mark);
        store(lds.storers + at, load<Marks>(lds.storers + at) | mark);
        store(lds.last_store + at / 4, row - Vector<u32, (bytes + 3) / 4>{});
    });
}

void check_races(Wave& w, Instruction& i, const Access& access, u32 distinct) {
    if (direction(i) == ATOMIC) return check_atomic(w, i, access);
    switch (i.width) {
        case 1: return check<1>(w, i, access, distinct);
        case 2: return check<2>(w, i, access, distinct);
        case 4: return check<4>(w, i, access, distinct);
        case 8: return check<8>(w, i, access, distinct);
        case 12: return check<4, 3>(w, i, access, distinct);
        default: return check<16>(w, i, access, distinct);
    }
}

INLINE Access at_offset(Wave& w, const Instruction& i, u32 offset, u32 part) {
    Access access;
    access.lanes = w.exec(), access.part = part;
    const Row& address = w.v[i.src[0].index];
    EACH_LANE access.offsets[lane] = address[lane] + offset;
    return access;
}

}  // namespace

void access_lds(Wave& w, Instruction& i, Access& access) {
    Machine& m = *w.machine;
    // A load that was widened past the end is judged like any other read of unwritten bytes.
    u32 granule = direction(i) == LOAD && i.width != 12 ? i.width : 1;
    if (u32 outside = drop_outside(access, i.width, (m.lds_bytes + granule - 1) / granule * granule)) {
        report(w, i, direction(i) == LOAD ? LDS_READ : LDS_WRITE, first_one(outside),
               access.offsets[first_one(outside)]);
        load_zeros(w, i, outside, access.part);
    }
    if (!access.lanes) {
        i.counters.lds_cycles += m.replay.active ? 0 : phases(i);
        return;
    }
    access.base = m.lds.bytes;
    m.lds.touched = true;
    u32 tag = i.width | (direction(i) + 1) << 8 | access.offsets[first_one(access.lanes)] % 4 << 16;
    const Pattern& pattern = pattern_of(m, access, tag, [&] { return bank_cycles(i, access); });
    if (!m.replay.active) count_cycles(m, i, access, pattern);
    check_races(w, i, access, pattern.distinct);
    transfer(w, i, access);
}

INSTRUCTION(ds_access) {
    Access access = at_offset(w, i, i.offset, 0);
    access_lds(w, i, access);
    ++w.lds.issued;
}

// Both addresses are read first, since a load may overwrite their register.
INSTRUCTION(ds_access_2addr) {
    Access first = at_offset(w, i, i.offset, 0), second = at_offset(w, i, i.second_offset, 1);
    access_lds(w, i, first);
    access_lds(w, i, second);
    ++w.lds.issued;
}
