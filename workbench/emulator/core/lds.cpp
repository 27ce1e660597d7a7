// LDS: bounds, bank conflicts, and races between waves.
//
// Two waves race when they touch a byte between the same two barriers and one of them writes it, unless both use
// atomics or both store the same value. A wave never races with itself: its lanes run in lockstep.
#include "access.h"

namespace {

constexpr u32 BANKS = 32;

// The instruction's `lanes` are listed phase by phase, for each half of a wave64.
INLINE u32 phases(const Instruction& i) { return i.width <= 4 ? 1 : i.width == 8 ? 2 : 4; }

// A phase takes as many cycles as its busiest bank has distinct dwords to serve, and one even if it has none.
u32 bank_cycles(const Instruction& i, const Access& access) {
    u32 cycles = 0, phase_lanes = SIMD_LANES / phases(i);
    for (u32 first = 0; first < LANES; first += phase_lanes) {
        u32 half = first & SIMD_LANES;
        if (!u32(access.lanes >> half)) continue;
        u8 depth[BANKS] = {}, deepest = 1;
        u16 served[BANKS][LANES];
        for (u32 n = first; n < first + phase_lanes; ++n) {
            u32 lane = half | i.lanes[n % SIMD_LANES], offset = access.offsets[lane];
            if (!(access.lanes & lane_bit(lane))) continue;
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

void count_cycles(Wave& w, Instruction& i, const Access& access, const Pattern& pattern) {
    u32 address_bits = any_bits(access.offsets, access.lanes), first = access.offsets[first_one(access.lanes)];
    i.counters.lds_cycles += pattern.cost;
    i.counters.lds_conflict_cycles += pattern.cost - phases(i) * passes(access.lanes);
    bool misaligned = address_bits & (i.width == 12 ? 15 : i.width - 1);
    i.counters.lds_misaligned += misaligned;
    if (w.track) trace_lds(w, pattern.cost, misaligned);
    Example& example = w.machine->examples[i.link + access.part];
    u32 cost = pattern.cost * 2 * LANES + count_ones(access.lanes);
    if (cost > example.cost) example.offsets = access.offsets, example.lanes = access.lanes, example.cost = cost;
    example.lowest_complement = max(example.lowest_complement, ~(first + pattern.lowest));
    example.end = max(example.end, first + pattern.highest + i.width);
}

u8 read_unwritten_lds(Wave& w, Instruction& i, u32 lane, u32 address) {
    return read_unwritten(w, i, address < w.machine->lds_bytes ? UNWRITTEN_LDS : LDS_READ, lane, address);
}

// Calls `visit(lane, offset)` for each address of a request.
template <class Visit>
void each_address(const LdsRequest& request, Visit visit) {
    for (u32 part = 0; part < 2; ++part) EACH_LANE_OF(request.lanes[part]) visit(lane, request.offsets[part][lane]);
}

// A race with a request from before the last barrier is that barrier's fault.
bool blame_barrier(Wave& w, Instruction& i, u32 address) {
    Machine& m = *w.machine;
    const Lds& lds = w.group->lds;
    for (const LdsRequest* request = lds.in_flight; request < lds.in_flight + lds.crossed; ++request) {
        const Instruction& early = m.program[request->row];
        if (request->wave == w.index || (direction(early) == LOAD && direction(i) == LOAD)) continue;
        Lanes lanes = 0;
        each_address(*request, [&](u32 lane, u32 offset) { lanes |= Lanes(address - offset < early.width) << lane; });
        if (!lanes) continue;
        Wave& hasty = w.group->waves[request->wave];
        report(hasty, m.program[request->barrier_row], BARRIER_BEFORE_WAIT, first_one(lanes), address, request->row);
        return true;
    }
    return false;
}

void report_race(Wave& w, Instruction& i, Cause cause, u32 lane, u32 address) {
    const Lds& lds = w.group->lds;
    w.group->suspicion.raced = true;
    if (i.reported >> cause & 1 || blame_barrier(w, i, address)) return;
    report(w, i, cause, lane, address, cause == WRITE_AFTER_READ ? NO_ROW : lds.last_store[address / 4]);
}

// A lane's bytes in one of the LDS's arrays, and whatever follows them.
using Bytes = unsigned __int128;
INLINE Bytes repeated(const Instruction& i, u8 byte) { return (~Bytes() / 0xff >> (128 - 8 * i.width)) * byte; }

// The byte-by-byte checks, for an access in which the quick ones found something.
void inspect_load(Wave& w, Instruction& i, const Access& access) {
    Lds& lds = w.group->lds;
    Bytes own = repeated(i, 0xff), unordered = repeated(i, ~w.ordered), unwritten = repeated(i, UNWRITTEN);
    Bytes filler = 0;
    u32 row = w.machine->row_of(i);
    EACH_LANE_OF(access.lanes) {
        u32 first = access.offsets[lane], end = first + i.width;
        Bytes writers = load<Bytes>(lds.writers + first);
        if (!(writers & unordered)) continue;
        // As in a tile's rows past the edge. The first such lane is the suspect.
        if (!(unwritten & ~writers) && !w.machine->replay.active && end <= w.machine->lds_bytes) {
            if (filler)
                w.group->suspicion.signature += hash(row, first), w.doubts.garbage_lanes |= lane_bit(lane);
            else
                filler = repeated(i, read_unwritten_lds(w, i, lane, first));
            store(lds.bytes + first, (load<Bytes>(lds.bytes + first) & ~own) | filler);
            continue;
        }
        for (u32 at = first; at < end; ++at) {
            bool stored_it_too = (lds.storers[at] & w.mark) == w.mark && lds.storers[at] == lds.writers[at];
            if (lds.writers[at] & UNWRITTEN)
                lds.bytes[at] = read_unwritten_lds(w, i, lane, at);
            else if (lds.writers[at] & ~w.ordered && !stored_it_too)
                report_race(w, i, READ_AFTER_WRITE, lane, at);
        }
    }
}
void inspect_store(Wave& w, Instruction& i, const Access& access) {
    Lds& lds = w.group->lds;
    Bytes own = repeated(i, 0xff), unordered = repeated(i, ~w.ordered & ~UNWRITTEN);
    EACH_LANE_OF(access.lanes) {
        auto of = [&](const u8* array) { return load<Bytes>(array + access.offsets[lane]) & own; };
        if (!((of(lds.writers) | of(lds.readers)) & unordered)) continue;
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
    Lds& lds = w.group->lds;
    EACH_LANE_OF(access.lanes) for (u32 at = access.offsets[lane]; at < access.offsets[lane] + i.width; ++at) {
        if (lds.writers[at] & UNWRITTEN) lds.bytes[at] = read_unwritten_lds(w, i, lane, at);
        if (lds.storers[at] & ~w.ordered) report_race(w, i, WRITE_AFTER_WRITE, lane, at);
        if (!i.variant && lds.readers[at] & ~w.ordered) report_race(w, i, WRITE_AFTER_READ, lane, at);
        if (i.dst.kind == Operand::VGPR) w.acquiring |= lds.updaters[at];
        lds.updaters[at] |= w.ordered;
        lds.writers[at] = (lds.writers[at] & ~UNWRITTEN) | (i.variant ? 0 : w.mark);
        lds.last_store[at / 4] = w.machine->row_of(i);
    }
    lds.has_atomics = true;
}

// The quick checks take a lane's bytes as `count` vectors of `bytes`, and each distinct address once.
template <int bytes, int count = 1>
INLINE void check(Wave& w, Instruction& i, const Access& access, Lanes distinct) {
    using Marks = Vector<u8, bytes>;
    Lds& lds = w.group->lds;
    auto each_vector = [&](auto visit) {
        each_lane_of(distinct, [&](int lane) {
            for (int n = 0; n < count; ++n) visit(u64(access.offsets[lane]) + n * bytes);
        });
    };
    Marks mark = w.mark - Marks{}, seen = {};
    if (direction(i) == LOAD) {
        each_vector([&](u64 at) {
            seen |= load<Marks>(lds.writers + at);
            store(lds.readers + at, load<Marks>(lds.readers + at) | mark);
        });
        if (__builtin_reduce_or(seen) & ~w.ordered) inspect_load(w, i, access);
        return;
    }
    each_vector([&](u64 at) { seen |= load<Marks>(lds.writers + at) | load<Marks>(lds.readers + at); });
    if (__builtin_reduce_or(seen) & ~(w.ordered | UNWRITTEN)) inspect_store(w, i, access);
    u32 row = w.machine->row_of(i);
    each_vector([&](u64 at) {
        store(lds.writers + at, (load<Marks>(lds.writers + at) & u8(~UNWRITTEN)) | mark);
        store(lds.storers + at, load<Marks>(lds.storers + at) | mark);
        store(lds.last_store + at / 4, row - Vector<u32, (bytes + 3) / 4>{});
    });
}

void check_races(Wave& w, Instruction& i, const Access& access, Lanes distinct) {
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

bool in_own_array(const Machine& m, const Instruction& i, u32 part, u32 start, u32 end) {
    for (const Extent* array = m.extents + i.first_extent; array < m.extents + i.end_extent; ++array) {
        if (array->parts >> part & 1 && start >= array->start && end <= array->end) return true;
    }
    return false;
}

// Takes out the lanes that miss the arrays which the source named. A load may have been hoisted or widened, so its
// stray bytes are judged like unwritten ones; the lanes that have any are returned.
Lanes drop_strays(Wave& w, Instruction& i, Access& access) {
    Lanes strays = 0;
    EACH_LANE_OF(access.lanes) {
        u32 start = access.offsets[lane], inside = 0;
        for (u32 at = start; at < start + i.width; ++at) inside += in_own_array(*w.machine, i, access.part, at, at + 1);
        if (inside == i.width) continue;
        if (direction(i) == LOAD)
            strays |= lane_bit(lane);
        else
            report(w, i, OUTSIDE_ARRAY, lane, start);
        access.lanes &= ~lane_bit(lane);
    }
    if (direction(i) == ATOMIC) load_zeros(w, i, w.exec() & ~access.lanes);
    return strays;
}

void load_strays(Wave& w, Instruction& i, const Access& access) {
    const Lds& lds = w.group->lds;
    auto is_void = [&](u32 at) {
        return !in_own_array(*w.machine, i, access.part, at, at + 1) || lds.writers[at] & UNWRITTEN;
    };
    load_with_garbage(w, i, access, OUTSIDE_ARRAY, is_void, [](u32, u32 at) { return at; });
}

void forget_accesses(Machine& m, Lds& lds) {
    if (!lds.touched) return;
    u32 bytes = (m.lds_bytes + 15) / 16 * 16;
    for (u32 at = 0; at < bytes; ++at) lds.writers[at] &= UNWRITTEN;
    __builtin_memset(lds.readers, 0, bytes);
    __builtin_memset(lds.storers, 0, bytes);
    if (lds.has_atomics) __builtin_memset(lds.updaters, 0, bytes);
    lds.touched = lds.has_atomics = false;
}

INLINE Access at_offset(Wave& w, const Instruction& i, u32 offset, u32 part) {
    Access access;
    access.lanes = w.exec(), access.part = part;
    const Row& address = w.v[i.src[0].index];
    EACH_LANE access.offsets[lane] = address[lane] + offset;
    return access;
}

}  // namespace

void start_lds(Machine& m, Workgroup& group) {
    Lds& lds = group.lds;
    forget_accesses(m, lds);
    __builtin_memset(lds.writers, UNWRITTEN, (m.lds_bytes + 15) / 16 * 16);
    lds.crossed = lds.crossing = 0;
}

// Requests that were still in flight count as made after the barrier.
void pass_lds_barrier(Machine& m, Workgroup& group) {
    Lds& lds = group.lds;
    forget_accesses(m, lds);
    __builtin_memmove(lds.in_flight, lds.in_flight + lds.crossed, lds.crossing * sizeof(LdsRequest));
    lds.crossed = lds.crossing, lds.crossing = 0;
    for (const LdsRequest* request = lds.in_flight; request < lds.in_flight + lds.crossed; ++request) {
        const Instruction& i = m.program[request->row];
        u8 mark = group.waves[request->wave].mark;
        each_address(*request, [&](u32, u32 offset) {
            for (u32 at = offset; at < offset + i.width; ++at) {
                (direction(i) == LOAD ? lds.readers : lds.writers)[at] |= mark;
                if (direction(i) == STORE) lds.storers[at] |= mark;
            }
        });
        lds.touched = true;
    }
}

void access_lds(Wave& w, Instruction& i, Access& access) {
    Machine& m = *w.machine;
    // A load that was widened past the end is judged like any other read of unwritten bytes.
    u32 granule = direction(i) == LOAD && i.width != 12 ? i.width : 1;
    if (Lanes outside = drop_outside(access, i.width, (m.lds_bytes + granule - 1) / granule * granule)) {
        report(w, i, direction(i) == LOAD ? LDS_READ : LDS_WRITE, first_one(outside),
               access.offsets[first_one(outside)]);
        load_zeros(w, i, outside, access.part);
    }
    if (!access.lanes) {
        i.counters.lds_cycles += m.replay.active ? 0 : phases(i);
        return;
    }
    access.base = w.group->lds.bytes;
    w.group->lds.touched = true;
    u32 tag = i.width | (direction(i) + 1) << 8 | access.offsets[first_one(access.lanes)] % 4 << 16;
    const Pattern& pattern = pattern_of(m, access, tag, [&] { return bank_cycles(i, access); });
    if (!m.replay.active) count_cycles(w, i, access, pattern);
    u32 first = access.offsets[first_one(access.lanes)];
    Lanes strays = 0;
    if (i.end_extent && !in_own_array(m, i, access.part, first + pattern.lowest, first + pattern.highest + i.width)) {
        strays = drop_strays(w, i, access);
    }
    LdsRequest& request = next_lds_request(w);
    request.offsets[access.part] = access.offsets, request.lanes[access.part] = access.lanes;
    check_races(w, i, access, pattern.distinct & access.lanes);
    transfer(w, i, access);
    if (strays) load_strays(w, i, {access.base, access.offsets, strays, access.part});
}

INSTRUCTION(ds_access) {
    Access access = at_offset(w, i, i.offset, 0);
    access_lds(w, i, access);
    ++w.lds.issued;
    request_lds(w, i, w.exec());
}

// Both addresses are read first, since a load may overwrite their register.
INSTRUCTION(ds_access_2addr) {
    Access first = at_offset(w, i, i.offset, 0), second = at_offset(w, i, i.second_offset, 1);
    access_lds(w, i, first);
    access_lds(w, i, second);
    ++w.lds.issued;
    request_lds(w, i, w.exec());
}
