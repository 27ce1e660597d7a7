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
void access_lds(Wave& w, Instruction& i, Access& access);

// Takes the lanes that would reach past `size` out of the access, and returns them.
INLINE u32 drop_outside(Access& access, u32 width, u64 size) {
    u32 last = min<u64>(size - width, ~0u);
    u32 outside = size < width ? ALL_LANES : lanes_where([&](int lane) { return access.offsets[lane] > last; });
    outside &= access.lanes;
    access.lanes &= ~outside;
    return outside;
}

// A loop's accesses mostly repeat one pattern at a moving base. `cost` is called only when the pattern is new.
template <class Cost>
INLINE u32 cost_of_pattern(Site& site, const Access& access, u32 phase, Cost cost) {
    u32 first = access.offsets[first_one(access.lanes)];
    u32 moved = lanes_where([&](int lane) { return access.offsets[lane] - first != site.pattern[lane]; });
    if (moved & access.lanes || site.pattern_lanes != access.lanes || site.pattern_phase != phase) {
        EACH_LANE site.pattern[lane] = access.offsets[lane] - first;
        site.pattern_lanes = access.lanes, site.pattern_phase = phase, site.pattern_cost = cost();
    }
    return site.pattern_cost;
}
