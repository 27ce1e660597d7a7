// What every kind of memory shares: moving lanes' data once their addresses have been checked.
//
// A memory instruction has its address in src[0] and src[1], and its data in src[2]. src[3] is a second datum, or a
// buffer instruction's scalar offset. An atomic has `combine`; a load has no data.
#pragma once

#include "operands.h"

enum Direction { LOAD, STORE, ATOMIC };
INLINE Direction direction(const Instruction& i) {
    return i.combine ? ATOMIC : i.src[2].kind == Operand::NONE ? LOAD : STORE;
}

// What a store of one or two bytes takes from a register.
INLINE bool is_narrow_datum(const Instruction& i, const Operand& operand) {
    return i.role == Instruction::MEMORY && i.width < 4 && &operand == i.src + 2;
}

struct Access {
    u8* base;
    Row offsets;
    Lanes lanes;
    u32 part = 0;  // 1 for the second half of a two-address LDS instruction
};

void load_lanes(Wave& w, const Instruction& i, const Access& access);
void load_zeros(Wave& w, const Instruction& i, Lanes lanes, u32 part = 0);
void store_lanes(Wave& w, const Instruction& i, const Access& access);
void update_lanes(Wave& w, const Instruction& i, const Access& access);
void transfer(Wave& w, const Instruction& i, const Access& access);
// The bytes that one lane would store.
void stored_bytes(const Wave& w, const Instruction& i, u32 part, u32 lane, u8 (&bytes)[16]);
struct Before {
    u8 bytes[LANES][16];  // what each lane is about to overwrite
};
void copy_lanes(const Instruction& i, const Access& access, Before& to);
// For a map of which bytes were written: marks the lanes' bytes, and finds the lanes that have an unmarked one.
void fill_lanes(const Instruction& i, const Access& access);
Lanes unfilled_lanes(const Instruction& i, const Access& access);
Lanes distinct_lanes(const Access& access);
void access_lds(Wave& w, Instruction& i, Access& access);

// memory.cpp
bool is_scratch(const Machine& m, u64 address);
void access_scratch(Wave& w, Instruction& i, Access& access);
void access_offsets(Wave& w, Instruction& i, u64 base, const Row& offsets, Lanes lanes);
void issue(Wave& w, const Instruction& i, Lanes lanes);

// hostcalls.cpp
u8* hostcall_buffer(Wave& w);
void access_host(Wave& w, Instruction& i, u64 start, Access& access);

// trace.cpp
void trace_lines(Wave& w, u64 start, const Access& access, u32 width);
void trace_scratch(Wave& w, const Access& access, u32 width);

// races.cpp
void check_global_read(Wave& w, Instruction& i, Region& region, const Access& access);
void check_global_write(Wave& w, Instruction& i, Region& region, const Access& access, const Before& before);
Lanes lanes_in_blanks(const Wave& w, const Instruction& i, const Region& region, const Access& access);
bool is_unwritten(const Wave& w, const Instruction& i, const Region& region, u64 at);

// Loads again, with garbage in the bytes at the offsets that `is_void` picks. `address(lane, offset)` is for messages.
template <class Pick, class Address>
void load_with_garbage(Wave& w, Instruction& i, const Access& access, Cause cause, Pick is_void, Address address) {
    Before staged;
    Access patched{staged.bytes[0], {}, 0, access.part};
    EACH_LANE_OF(access.lanes) for (u32 b = 0, at = access.offsets[lane]; b < i.width; ++b, ++at) {
        bool is_garbage = is_void(at);
        staged.bytes[lane][b] = is_garbage ? read_unwritten(w, i, cause, lane, address(lane, at)) : access.base[at];
        patched.offsets[lane] = lane * sizeof staged.bytes[0], patched.lanes |= Lanes(is_garbage) << lane;
    }
    if (patched.lanes) load_lanes(w, i, patched);
}

// EACH_LANE_OF, unrolled for a full wave.
template <class Visit>
INLINE void each_lane_of(Lanes lanes, Visit visit) {
    if (lanes != ALL_LANES) {
        EACH_LANE_OF(lanes) visit(lane);
        return;
    }
#pragma clang loop vectorize(disable) unroll_count(8)
    for (int lane = 0; lane < LANES; ++lane) visit(lane);
}

// Takes the lanes that would reach past `size` out of the access, and returns them.
INLINE Lanes drop_outside(Access& access, u32 width, u64 size) {
    u32 last = min<u64>(size - width, ~0u);
    Lanes outside = size < width ? ALL_LANES : lanes_where([&](int lane) { return access.offsets[lane] > last; });
    outside &= access.lanes;
    access.lanes &= ~outside;
    return outside;
}

// The access's entry in the cache of patterns. `tag` holds whatever else `cost()` depends on.
template <class Cost>
INLINE const Pattern& pattern_of(Machine& m, const Access& access, u32 tag, Cost cost) {
    Row shape = masked(access.offsets, access.lanes, access.offsets[first_one(access.lanes)]);
    u32 sum = tag, differences = 0;
    EACH_LANE sum += shape[lane] * ((lane * lane * 0x9e3779b1u + 0x85ebca6b) | 1);
    Pattern& pattern = m.patterns[hash(sum, access.lanes) >> 54];
    EACH_LANE differences |= shape[lane] ^ pattern.offsets[lane];
    if (differences || pattern.lanes != access.lanes || pattern.tag != tag) {
        auto offsets = as<Vector<i32, LANES>>(shape);
        pattern = {shape,
                   access.lanes,
                   tag,
                   cost(),
                   __builtin_reduce_min(offsets),
                   __builtin_reduce_max(offsets),
                   distinct_lanes(access)};
    }
    return pattern;
}
