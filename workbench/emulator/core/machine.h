// All of the emulator's state.
//
// Machine       one launch: what Python set up (Setup), and the one workgroup that is running
//   program       Instruction[]: a row per step, holding its handler, its operands and its counters. Most instructions
//                 are one step; VOPD and DPP take two or three
//   examples      Example[]: the addresses of each LDS instruction's costliest execution
//   patterns      Pattern[]: a cache of what each shape of access costs
//   regions       Region[]: device memory. An address's top bits pick the region, so no index reaches a neighbour
//   lds           the workgroup's bytes, and for each who has read and written it since the last barrier
//   waves         Wave[]: registers and a program counter. Waves take turns, a whole instruction on 32 lanes at a time
//   replay        the workgroup's reads of unwritten LDS, and the replays that judge them
//   faults        the first occurrence of each cause at each instruction
//
// Python owns all memory, and abi.py mirrors the structs from Operand to Setup. A handler is an exported function
// named after its instruction, which is how the decoder finds it.
#pragma once

#include "numbers.h"

constexpr int LANES = 32;
constexpr u32 ALL_LANES = ~0u;
constexpr int MOST_WAVES = 32;
constexpr int MOST_FAULTS = 256;
constexpr u32 LDS_BYTES = 65536;
constexpr u32 LINE_BYTES = 128;

// This becomes the host's SIMD, unchecked: iterations may share nothing but a local variable that they reduce into.
#define EACH_LANE                                                                                            \
    _Pragma("clang loop vectorize(assume_safety) vectorize_width(8) interleave_count(4)") for (int lane = 0; \
                                                                                               lane < LANES; ++lane)
#define EACH_LANE_OF(mask) for (u32 rest = (mask), lane; rest && (lane = __builtin_ctz(rest), true); rest &= rest - 1)

struct alignas(32) Row {
    u32 lanes[LANES];
    INLINE u32& operator[](int lane) { return lanes[lane]; }
    INLINE u32 operator[](int lane) const { return lanes[lane]; }
};

struct Operand {
    enum Kind : u8 { VGPR, SGPR, INTEGER, FLOAT, LITERAL, SCC, NONE };
    enum Modifier : u8 { NEGATE = 1, ABSOLUTE = 2, SIGNED = 4, PRESERVE = 8, SELECT = 16, HALF = 32 };
    Kind kind;
    u8 modifiers;
    u8 shift, bits;              // the field that SELECT picks: .h, op_sel or SDWA
    u8 high_shift, high_negate;  // for the upper half of a packed operand
    u16 index, count;            // registers
    u16 half;                    // a constant as f16
    u32 value;                   // a constant
    INLINE bool plain() const { return (kind | modifiers) == VGPR; }
};

struct Counters {
    u64 executions;
    u64 lds_cycles, lds_conflict_cycles, lds_misaligned;
    u64 load_bytes, store_bytes, line_bytes, used_bytes, scratch_bytes;
    u64 memory_waits, first_touch_waits, memory_wait_cover_cycles, lds_waits, scalar_waits;
};

struct Wave;
struct Instruction {
    void (*handler)(Wave&, Instruction&);
    Operand dst, src[4], carry;
    u64 (*combine)(u64 old, u64 data, u64 expected);  // an atomic's operation
    i32 offset, second_offset;
    u32 variant;  // the handler says what it means
    u8 width;     // bytes per lane of a memory access
    u8 clamp;
    i8 scale;  // the output modifier, as a power of two
    u8 valu_cycles;
    u8 lanes[LANES];  // each lane's source lane in an exchange, or the lanes of an LDS access in order of phase
    u32 address, next_address;
    u32 link;      // a branch's target row, or an LDS instruction's example
    u32 reported;  // a bit per Cause, and SUSPECTED
    Counters counters;
};

struct Example {
    Row offsets;
    u32 lanes, cost;
    u32 lowest_complement, end;  // the span of all its executions; zeros mean none
};

// Which lines of 4 KiB the latest workgroup, and the latest instruction, to come here have touched.
struct Page {
    u32 workgroup, workgroup_lines;
    u32 access, access_lines;
};

// A region owns 128 GiB of addresses and starts in their middle, so that a negative index still names its buffer.
constexpr int REGION_SHIFT = 37;
constexpr u64 REGION_START = 1ul << 36;
constexpr u64 region_address(u64 region) { return (region << REGION_SHIFT) + REGION_START; }
enum : u32 { NULL_REGION, LDS_REGION, SCRATCH_REGION, HOST_REGION, CODE_REGION };
struct Region {
    u8* data;
    u64 size;
    Page* pages;
    u64 writable;
    u64 footprint_lines;
};

enum Cause : u32 {
    GLOBAL_READ,
    GLOBAL_WRITE,
    READ_ONLY,
    LDS_READ,
    LDS_WRITE,
    SCRATCH_ACCESS,
    BAD_JUMP,
    UNWRITTEN_LDS,
    READ_AFTER_WRITE,
    WRITE_AFTER_READ,
    WRITE_AFTER_WRITE,
    UNMIRRORED_A,
    UNMIRRORED_B,
    BUDGET,
    UNSUPPORTED,
    TRAP,
    HOST_CALL,
};
struct Fault {
    u64 address;
    Cause cause;
    u32 row, other_row;
    u32 workgroup[3], wave, lane;
};

struct Setup {
    Instruction* program;
    Example* examples;
    Region* regions;
    Fault* faults;
    u8* scratch;
    u64 budget;  // steps per workgroup
    u32 rows, entry, region_count, fault_count;
    u32 generation;  // 10, 11 or 12
    u32 block[3], vgprs, lds_bytes, scratch_bytes, mode;
    u32 user_sgprs[32];
    u32 workgroup_id_sgprs[3], workgroup_info_sgpr;
    u32 finished;  // workgroups, of those passed to `run`
    u32 stopped;   // by a fault that the launch cannot go on from
};

// A wave's mark has three bits of seven, so an OR of marks shows whether any other wave is among them.
constexpr u8 UNWRITTEN = 0x80;
struct Lds {
    alignas(32) u8 bytes[LDS_BYTES];
    alignas(32) u8 readers[LDS_BYTES];
    alignas(32) u8 writers[LDS_BYTES];   // by store or atomic; also UNWRITTEN
    alignas(32) u8 storers[LDS_BYTES];   // by store alone
    alignas(32) u8 updaters[LDS_BYTES];  // by atomic, and the waves that those were ordered after
    u32 last_store[LDS_BYTES / 4];       // its row, for messages
    bool touched, has_atomics, raced;
};

// Whether reading unwritten LDS mattered is found by replaying the workgroup with other garbage: see workgroup.cpp.
constexpr int MOST_SUSPECTS = 256, MOST_ANSWERS = 256, MOST_CLEARED = 61;
constexpr u32 SUSPECTED = 1u << 31;
struct Replay {
    Fault suspects[MOST_SUSPECTS];
    u32 suspect_count;
    u64 signature, cleared[MOST_CLEARED];  // how a workgroup behaved, and the behaviours already found harmless
    bool active, reached;
    bool closed;  // one workgroup's conviction is enough
    u32 garbage, accused, convictions;
    u64 step_limit;
    Row answers[MOST_ANSWERS];  // what global atomics returned, so that a replay takes the same turns
    u32 answered;
    u64 effects, first_effects;  // a hash of the global stores, which a replay does not carry out
};

// Loads return in order, so a wait is a new round trip only if it needs one issued since the last round trip began.
struct Queue {
    i64 issued, arrived;
    INLINE bool wait_until(u32 outstanding) {
        if (issued - outstanding <= arrived) return false;
        arrived = issued;
        return true;
    }
};

enum : u32 { VCC = 106, TTMP = 108, M0 = 125, EXEC = 126, NO_SGPR = 128, SHARED_BASE = 144, PRIVATE_BASE = 146 };
struct Machine;
struct Wave {
    enum State : u32 { RUNNING, AT_BARRIER, ENDED };
    Row v[256 + 32];  // the decoder's temporaries follow v255
    u32 s[256 + 32];  // as long as `v`, so that no operand indexes past it; writes to null land after exec
    Machine* machine;
    Instruction* next;
    State state;
    bool scc;
    u8 mark;
    u8 ordered, acquiring;  // marks of the waves that this one cannot race with, and of those that a fence will add
    u32 index, mode, saved_exec;
    Queue memory, lds, scalar;
    u32 valu_clock, issue_clocks[64];  // vector cycles so far, and at each of the latest loads
    bool first_touch;                  // a load of this round trip went to a line that is new to the workgroup
    INLINE u32& exec() { return s[EXEC]; }
    INLINE bool flushes() const { return (mode & 0x30) != 0x30; }  // f32 subnormals
};

// A kernel's accesses repeat a few shapes at moving bases.
struct Pattern {
    Row offsets;  // from the first active lane's
    u32 lanes, tag;
    u32 cost;
    i32 lowest, highest;
    u32 distinct;  // the lanes, less those that repeat a lower lane's address
};

struct Machine : Setup {
    Pattern patterns[1024];
    Lds lds;
    Replay replay;
    Wave waves[MOST_WAVES];
    u32 wave_count, turn, workgroup[3];
    bool resident;
    u64 steps, step_limit;
    u32 workgroup_stamp, access_stamp;
};

#define INSTRUCTION(name) EXPORT void name([[maybe_unused]] Wave& w, [[maybe_unused]] Instruction& i)

// workgroup.cpp
void report(Wave& w, Instruction& i, Cause cause, u32 lane, u64 address = 0, u32 other_row = ~0u);
void stop(Wave& w, Instruction& i, Cause cause, u64 address = 0);
u8 read_unwritten(Wave& w, Instruction& i, u32 lane, u32 address);
INLINE u64 hash(u64 state, u64 value) {
    state = (state ^ value) * 0x9e3779b97f4a7c15;
    return state ^ state >> 29;
}
