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

struct Access {
    u8* base;
    Row offsets;
    u32 lanes;
    u32 part = 0;  // 1 for the second half of a two-address LDS instruction
};

void load_lanes(Wave& w, const Instruction& i, const Access& access);
void load_zeros(Wave& w, const Instruction& i, u32 lanes, u32 part = 0);
void store_lanes(Wave& w, const Instruction& i, const Access& access);
void update_lanes(Wave& w, const Instruction& i, const Access& access);
void transfer(Wave& w, const Instruction& i, const Access& access);
// The bytes that one lane would store.
void stored_bytes(const Wave& w, const Instruction& i, u32 part, u32 lane, u8 (&bytes)[16]);
u32 distinct_lanes(const Access& access);
void access_lds(Wave& w, Instruction& i, Access& access);

// EACH_LANE_OF, unrolled for a full wave.
template <class Visit>
INLINE void each_lane_of(u32 lanes, Visit visit) {
    if (lanes != ALL_LANES) {
        EACH_LANE_OF(lanes) visit(lane);
        return;
    }
#pragma clang loop vectorize(disable) unroll_count(8)
    for (int lane = 0; lane < LANES; ++lane) visit(lane);
}

// Takes the lanes that would reach past `size` out of the access, and returns them.
INLINE u32 drop_outside(Access& access, u32 width, u64 size) {
    u32 last = min<u64>(size - width, ~0u);
    u32 outside = size < width ? ALL_LANES : lanes_where([&](int lane) { return access.offsets[lane] > last; });
    outside &= access.lanes;
    access.lanes &= ~outside;
    return outside;
}

// The access's entry in the cache of patterns. `tag` holds whatever else `cost()` depends on.
template <class Cost>
INLINE const Pattern& pattern_of(Machine& m, const Access& access, u32 tag, Cost cost) {
    Row shape;
    u32 first = access.offsets[first_one(access.lanes)], sum = tag, differences = 0;
    EACH_LANE shape[lane] = access.lanes & 1u << lane ? access.offsets[lane] - first : 0;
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
