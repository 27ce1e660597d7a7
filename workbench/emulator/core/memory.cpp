// Global, flat, scratch and scalar memory: addresses, bounds and cache lines.
#include "access.h"

namespace {

struct Place {
    u32 region;
    u64 offset;  // wraps below the region's start
};
INLINE Place locate(const Machine& m, u64 address) {
    u64 region = region_of(address);
    return {u32(region < m.region_count ? region : NULL_REGION), address - region_address(region)};
}
INLINE Region& entered(Machine& m, u32 index) {
    if (!m.regions[index].pages) [[unlikely]]
        enter_region(m, index);
    return m.regions[index];
}

// Marks `lines` of a page. Returns how many of them this instruction had not touched yet.
INLINE u32 touch(Machine& m, Region& region, u64 page_number, u32 lines, bool writes) {
    Page& page = region.pages[page_number];
    if (!page.workgroup) region.touched[region.touched_count++] = page_number;
    if (writes && m.saved && !page.is_written) save_page(m, region, page_number);
    u32 stamp = m.workgroups[m.current]->stamp;
    u32 by_workgroup = page.workgroup == stamp ? page.workgroup_lines : 0;
    u32 by_access = page.access == m.access_stamp ? page.access_lines : 0;
    page = {stamp, by_workgroup | lines, m.access_stamp, by_access | lines, page.is_written | writes};
    region.footprint_lines += count_ones(lines & ~by_workgroup);
    return count_ones(lines & ~by_access);
}

// Touches the line of byte `at` of each lane, a page at a time.
INLINE u32 touch_lanes(Machine& m, Region& region, u64 start, const Access& access, Lanes lanes, u32 at, bool writes) {
    u32 count = 0;
    while (lanes) {
        u32 page = (access.offsets[first_one(lanes)] + at) / PAGE_BYTES, lines = 0;
        Lanes here = 0;
        EACH_LANE {
            u32 byte = access.offsets[lane] + at;
            bool inside = (byte / PAGE_BYTES == page) & ((lanes & lane_bit(lane)) != 0);
            here |= inside ? lane_bit(lane) : 0, lines |= inside ? 1u << byte % PAGE_BYTES / LINE_BYTES : 0;
        }
        count += touch(m, region, start / PAGE_BYTES + page, lines, writes);
        lanes &= ~here;
    }
    return count;
}

u32 distinct_bytes(const Access& access, u32 width) {
    u32 sorted[LANES], count = 0;
    EACH_LANE_OF(access.lanes) {
        u32 at = count++, offset = access.offsets[lane];
        for (; at && sorted[at - 1] > offset; --at) sorted[at] = sorted[at - 1];
        sorted[at] = offset;
    }
    u32 bytes = width;
    for (u32 n = 1; n < count; ++n) bytes += min(sorted[n] - sorted[n - 1], width);
    return bytes;
}

void count_traffic(Wave& w, Instruction& i, Region& region, u64 start, const Access& access) {
    Machine& m = *w.machine;
    u32 width = i.width;
    Lanes straddling = lanes_where([&](int lane) { return access.offsets[lane] % LINE_BYTES + width > LINE_BYTES; });
    bool writes = direction(i) != LOAD;
    ++m.access_stamp;
    u32 lines = touch_lanes(m, region, start, access, access.lanes, 0, writes) +
                touch_lanes(m, region, start, access, access.lanes & straddling, width - 1, writes);
    i.counters.line_bytes += lines * LINE_BYTES;
    i.counters.used_bytes += pattern_of(m, access, width, [&] { return distinct_bytes(access, width); }).cost;
    (writes ? i.counters.store_bytes : i.counters.load_bytes) += count_ones(access.lanes) * width;
}

// A replay leaves memory as it is, and only notes what would have been written.
void note_effects(Wave& w, Instruction& i, const Access& access) {
    u64& effects = w.machine->replay.effects;
    EACH_LANE_OF(access.lanes) {
        u8 bytes[16];
        stored_bytes(w, i, 0, lane, bytes);
        effects += hash(hash(hash(1, u64(access.base + access.offsets[lane])), load<u64>(bytes)), load<u64>(bytes + 8));
    }
    if (i.dst.kind == Operand::VGPR) load_lanes(w, i, access);
}

// What other workgroups may change is recorded for replays. A wave that gets the same answer twice gives way.
void take_answer(Wave& w, const Instruction& i, const Access& access) {
    Suspicion& suspicion = w.group->suspicion;
    for (u32 d = 0; d < (i.width + 3u) / 4 && suspicion.answered < MOST_ANSWERS; ++d) {
        Row &answer = suspicion.answers[suspicion.answered++], &returned = w.v[i.dst.index + d];
        if (w.machine->replay.active)
            blend(returned, answer, access.lanes);
        else
            answer = returned;
    }
    u32 lane = first_one(access.lanes);
    u64 poll = hash(hash(hash(u64(&i), access.lanes), u64(access.base + access.offsets[lane])), w.v[i.dst.index][lane]);
    if (i.width > 4) poll = hash(poll, w.v[i.dst.index + 1][lane]);
    u32& earlier = w.knowledge.polls[poll >> 58];
    if (earlier == u32(poll) && w.state == Wave::RUNNING) w.state = Wave::POLLING;
    earlier = poll, w.observing = w.machine->has_observed = true;
}

void load_global(Wave& w, Instruction& i, Region& region, u64 address, const Access& access) {
    u64 start = access.base - region.data;
    load_lanes(w, i, access);
    if (i.coherent) take_answer(w, i, access);
    if (start + access.offsets[first_one(access.lanes)] < region.writable_from) return;
    region.was_read = true;
    if (!w.machine->replay.active) check_global_read(w, i, region, access);
    if (Lanes lanes = lanes_in_blanks(w, i, region, access)) {
        load_with_garbage(
            w, i, {access.base, access.offsets, lanes}, UNWRITTEN_GLOBAL,
            [&](u32 at) { return is_unwritten(w, i, region, start + at); }, [&](u32, u32 at) { return address + at; });
    }
}

// Leaving such a store out keeps a page of padding from taking any of the host's memory.
bool stores_zeros_on_zeros(const Wave& w, const Instruction& i, const Access& access, const Before& before) {
    u32 dwords = i.width / 4, bits = 0;
    for (u32 d = 0; d < dwords; ++d) bits |= any_bits(w.v[i.src[2].index + d], access.lanes);
    if (bits || !dwords) return false;
    for (u32 d = 0; d < dwords; ++d) EACH_LANE_OF(access.lanes) bits |= load<u32>(before.bytes[lane] + 4 * d);
    return !bits;
}

void write_global(Wave& w, Instruction& i, Region& region, u64 address, const Access& access) {
    if (w.machine->replay.active) {
        note_effects(w, i, access);
    } else {
        u64 start = access.base - region.data;
        bool uses_old_value = i.combine && (i.dst.kind == Operand::VGPR || !i.variant);
        EACH_LANE_OF(uses_old_value ? lanes_in_blanks(w, i, region, access) : 0) {
            u32 at = access.offsets[lane];
            if (is_unwritten(w, i, region, start + at)) report(w, i, UNWRITTEN_GLOBAL, lane, address + at);
        }
        w.machine->has_observed |= i.combine != nullptr;
        Before before;
        copy_lanes(i, access, before);
        if (i.combine || !stores_zeros_on_zeros(w, i, access, before)) transfer(w, i, access);
        check_global_write(w, i, region, access, before);
        region.was_read |= uses_old_value;
        w.group->suspicion.signature += access.lanes;
    }
    if (i.dst.kind == Operand::VGPR) take_answer(w, i, access);
}

// The lanes' addresses share their upper half, `start`.
void access_global(Wave& w, Instruction& i, u64 start, Access& access) {
    Machine& m = *w.machine;
    auto [index, offset] = locate(m, start);
    Region& region = entered(m, index);
    if (index == HOST_REGION) return access_host(w, i, offset, access);
    bool writes = direction(i) != LOAD;
    bool refused = writes && offset + access.offsets[first_one(access.lanes)] < region.writable_from;
    u64 size = offset > region.size || refused ? 0 : region.size - offset;
    if (Lanes outside = drop_outside(access, i.width, size)) {
        u32 lane = first_one(outside);
        bool inside = offset + access.offsets[lane] < region.size;
        Cause cause = !writes ? GLOBAL_READ : inside && refused ? READ_ONLY : GLOBAL_WRITE;
        report(w, i, cause, lane, start + access.offsets[lane]);
        load_zeros(w, i, outside);
    }
    if (!access.lanes) return;
    access.base = region.data + offset;
    if (w.track) trace_lines(w, start, access, i.width);
    if (!m.replay.active) count_traffic(w, i, region, offset, access);
    (writes ? write_global : load_global)(w, i, region, start, access);
}

// Serves the lanes in groups whose addresses share their upper half; nearly always there is one.
void access_anywhere(Wave& w, Instruction& i, const Row& low, const Row& high, Lanes lanes, bool flat) {
    while (lanes) {
        u32 upper = high[first_one(lanes)];
        Access access{nullptr, low, lanes & lanes_where([&](int lane) { return high[lane] == upper; })};
        lanes &= ~access.lanes;
        Place place = locate(*w.machine, u64(upper) << 32);
        bool aperture = flat && place.offset == 0;
        if (aperture && place.region == LDS_REGION)
            access_lds(w, i, access);
        else if (aperture && place.region == SCRATCH_REGION)
            access_scratch(w, i, access);
        else
            access_global(w, i, u64(upper) << 32, access);
    }
}

// base + the lanes' 64-bit addresses, or their 32-bit offsets if there is no `upper`.
INLINE void access_at(Wave& w, Instruction& i, u64 base, const Row& lower, const Row* upper, Lanes lanes, bool flat) {
    Row low, high;
    u32 base_low = base, base_high = base >> 32;
    EACH_LANE low[lane] = lower[lane] + base_low, high[lane] = base_high + (low[lane] < base_low);
    if (upper) EACH_LANE high[lane] += (*upper)[lane];
    access_anywhere(w, i, low, high, lanes, flat);
}

INLINE void access_by_address(Wave& w, Instruction& i, Lanes lanes, bool flat) {
    const Row* address = &w.v[i.src[0].index];
    bool has_base = i.src[1].kind == Operand::SGPR;
    u64 base = (has_base ? load<u64>(&w.s[i.src[1].index]) : 0) + i.offset;
    access_at(w, i, base, address[0], has_base ? nullptr : address + 1, lanes, flat);
}

// A flat access counts on both counters, and each lane's data comes by one of them.
INLINE void global_or_flat(Wave& w, Instruction& i, bool flat) {
    access_by_address(w, i, w.exec(), flat);
    Lanes in_lds = flat ? next_lds_request(w).lanes[0] : 0;
    issue(w, i, w.exec() & ~in_lds);
    if (flat) request_lds(w, i, in_lds);
}

}  // namespace

bool is_scratch(const Machine& m, u64 address) { return locate(m, address).region == SCRATCH_REGION; }

void access_offsets(Wave& w, Instruction& i, u64 base, const Row& offsets, Lanes lanes) {
    access_at(w, i, base, offsets, nullptr, lanes, false);
}

void issue(Wave& w, const Instruction& i, Lanes lanes) {
    if (i.dst.kind != Operand::VGPR) return;
    ++w.memory.issued;
    request(w, w.pending.memory, i, lanes);
}

void access_scratch(Wave& w, Instruction& i, Access& access) {
    Machine& m = *w.machine;
    if (Lanes outside = drop_outside(access, i.width, m.scratch_bytes)) {
        report(w, i, SCRATCH_ACCESS, first_one(outside), access.offsets[first_one(outside)]);
        load_zeros(w, i, outside);
    }
    if (w.track) trace_scratch(w, access, i.width);
    u64 start = u64(w.index) * LANES * m.scratch_bytes;
    access.base = w.group->scratch + start;
    EACH_LANE access.offsets[lane] += lane * m.scratch_bytes;
    if (!m.replay.active) i.counters.scratch_bytes += count_ones(access.lanes) * i.width;
    transfer(w, i, access);
    if (u8* written = w.group->scratch_written + start; direction(i) != LOAD) {
        fill_lanes(i, {written, access.offsets, access.lanes});
    } else if (Lanes lanes = unfilled_lanes(i, {written, access.offsets, access.lanes})) {
        load_with_garbage(
            w, i, {access.base, access.offsets, lanes}, UNWRITTEN_SCRATCH, [&](u32 at) { return !written[at]; },
            [&](u32 lane, u32 at) { return at - lane * m.scratch_bytes; });
    }
}

INSTRUCTION(global_access) { global_or_flat(w, i, false); }
INSTRUCTION(flat_access) { global_or_flat(w, i, true); }

INSTRUCTION(scratch_access) {
    Access access{nullptr, {}, w.exec()};
    Source<u32> address(w, i.src[0]);
    u32 base = read_scalar(w, i.src[1]) + i.offset;
    EACH_LANE access.offsets[lane] = address[lane] + base;
    access_scratch(w, i, access);
    issue(w, i, w.exec());
}

// RDNA4's global_load_tr: 32 lanes load eight elements each, and groups of eight lanes transpose theirs. For bytes, a
// group is two runs of four lanes, eight apart. A wave64's upper half takes each lane's last four elements.
template <class Element>
static void load_transposed(Wave& w, Instruction& i) {
    constexpr u32 PER_REGISTER = 4 / sizeof(Element), LOADED = 8 / PER_REGISTER, KEPT = 8 * SIMD_LANES / LANES;
    Row *registers = &w.v[i.dst.index], before[LOADED], loaded[LOADED];
    __builtin_memcpy(before, registers, sizeof before);
    access_by_address(w, i, u32(w.exec()), false);
    __builtin_memcpy(loaded, registers, sizeof loaded), __builtin_memcpy(registers, before, sizeof before);
    auto at = [](Row* rows, u32 lane, u32 e) {
        return reinterpret_cast<Element*>(&rows[e / PER_REGISTER][lane]) + e % PER_REGISTER;
    };
    EACH_LANE_OF(w.exec()) for (u32 e = 0; e < KEPT; ++e) {
        u32 n = lane / SIMD_LANES * KEPT + e;
        u32 source = sizeof(Element) == 2 ? (lane & 24) + n : (lane & 16) + (lane & 8) / 2 + n / 4 * 8 + n % 4;
        *at(registers, lane, e) = *at(loaded, source, lane % 8);
    }
    issue(w, i, w.exec());
}
INSTRUCTION(global_load_transposed) { (i.width == 16 ? load_transposed<u16> : load_transposed<u8>)(w, i); }

// Compilers round a scalar load up to a power of two when its alignment makes that safe. So one that starts inside a
// buffer may run on to the next such boundary, and reads zeros there.
INSTRUCTION(s_load) {
    Machine& m = *w.machine;
    u64 address = load<u64>(&w.s[i.src[0].index]) + read_scalar(w, i.src[1]) + i.offset;
    address &= ~u64(min<u32>(i.width, 4) - 1);
    auto [index, offset] = locate(m, address);
    Region& region = entered(m, index);
    if (index == HOST_REGION) {
        if (offset > sizeof(HostcallBuffer) - i.width) return stop(w, i, HOST_CALL);
        __builtin_memcpy(&w.s[i.dst.index], hostcall_buffer(w) + offset, i.width);
        return request_scalar(w, i);
    }
    u32 available = offset < region.size ? min<u64>(region.size - offset, i.width) : 0;
    bool has_most = i.width == 4 ? available > 0 : available > i.width / 2u;
    if (available < i.width && !(has_most && address % i.width == 0))
        report(w, i, GLOBAL_READ, max(first_one(w.exec()), 0), address);
    u32* to = &w.s[i.dst.index];
    if (available == i.width && i.width >= 4) {
#pragma clang loop vectorize(disable) unroll(disable)
        for (u32 d = 0; d < available / 4; ++d) to[d] = load<u32>(region.data + offset + 4 * d);
    } else {
        for (u32 d = 0; d < (i.width + 3u) / 4; ++d) to[d] = 0;
        if (available) __builtin_memcpy(to, region.data + offset, available);
    }
    for (u32 b = 0; region.filled && b < available; ++b) {
        if (!is_unwritten(w, i, region, offset + b)) continue;
        reinterpret_cast<u8*>(to)[b] = read_unwritten(w, i, UNWRITTEN_GLOBAL, max(first_one(w.exec()), 0), address + b);
    }
    if (i.variant) *to = sign_extend(*to, 8 * i.width);
    ++w.scalar.issued;
    request_scalar(w, i);
    if (available && w.track) trace_lines(w, address >> 32 << 32, {nullptr, {u32(address)}, 1}, available);
    if (!available || m.replay.active) return;
    if (offset >= region.writable_from) {
        u8 width = i.width;
        i.width = available, region.was_read = true;
        check_global_read(w, i, region, {region.data + offset, {}, lane_bit(max(first_one(w.exec()), 0))});
        i.width = width;
    }
    auto touch_byte = [&](u64 at) { touch(m, region, at / PAGE_BYTES, 1u << at % PAGE_BYTES / LINE_BYTES, false); };
    touch_byte(offset), touch_byte(offset + available - 1);
}
