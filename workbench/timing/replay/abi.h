// What Python and the replay both read. ../abi.py mirrors these structs.
#pragma once

#include "numbers.h"

using Cycle = u32;

// What an instruction has to win before it issues. The last few need nothing.
enum Unit : u8 { SCALAR, VECTOR, LDS, MEMORY, SCALAR_MEMORY, BRANCH, WAIT, BARRIER, PAUSE };
// Why a wave spends a cycle.
enum Cause : u8 {
    ISSUE,
    DEPENDENCY,
    VALU_BUSY,
    SCALAR_WAIT,
    JUMP,
    LDS_WAIT,
    MEMORY_WAIT,
    SPILL,
    AT_BARRIER,
    FETCH,
    CAUSES
};
enum Level : u8 { L1, L2, MALL, DRAM, LEVELS };
enum Counter : u8 { LOADS, LDS_REQUESTS, SCALAR_LOADS, STORES, COUNTERS };

constexpr u32 FIRST_SGPR = 256, REGISTERS = 400;
constexpr u8 NO_WAIT = 255;

struct Operation {
    enum Flag : u16 {
        TRANSCENDENTAL = 1,
        MATRIX = 2,
        STORE = 4,
        RETURNS = 8,
        PAST_L0 = 16,
        SCRATCH = 32,
        SIGNALS = 64,
        AWAITS = 128,
        AFTER_SCALAR_WRITES = 256,
        AFTER_MASK_WRITES = 512,
    };
    Unit unit;
    u8 cycles;  // for which it holds its unit, or its path to the LDS or the L0
    u8 latency;
    u8 dwords;  // that it moves for each lane
    u16 flags;
    u8 read_count;
    u8 lost_cycles;            // of `cycles`
    u8 outstanding[COUNTERS];  // what a wait lets stay
    u16 reads[8];
    struct {
        u16 first, count;
    } writes[2];
    u32 address;
};

struct Step {
    u32 operation;
    u16 bank_cycles;
    u8 misaligned, lines;
};
struct Line {
    u64 number;
    u32 stream;
    f32 fresh;  // 0 if the workgroup has touched it lately; else its stream's shares, times this, say where it is
};
struct Track {
    const Step *first, *end;
    const Line* lines;
};

// One instruction of one wave: it was next from `reached`, had its operands at `ready`, and won its unit at `issued`.
struct Event {
    u32 wave, operation;
    Cycle reached, ready, issued;
    Cause waited_for, queued_for;
};

// hardware.toml and constants.py say what these are. The rates are this WGP's share, in cycles for a line.
struct Chip {
    f32 cycles_per_line[LEVELS], latency[LEVELS];
    f32 fill_cycles, slack_cycles, l0_dword_cycles, l0_bank_cycles, l0_tag_cycles, register_port_cycles,
        vector_loss_cycles, lds_dword_cycles, lds_conflict_cycles;
    u32 l0_latency, store_latency, lds_latency, scalar_load_latency;
    u32 to_other_unit, scalar_to_branch, scalar_write_wait, taken_branch, untaken_branch, barrier_latency;
    u32 transcendental_cycles, misaligned_lds_cycles;
    u32 start_cycles, dispatch_cycles;
    u32 l0_lines, scalar_cache_lines, code_lines, lines_in_flight;
    u32 lds_queue_cycles, memory_queue_cycles;
    u32 returns_in_order, l0_hashes;
};

struct Job {
    const Operation* operations;
    const Track* tracks;  // one for each wave of a workgroup
    const i64* offsets;   // [workgroup][stream], in lines
    const f32* shares;    // [stream][level] of its fresh lines
    f32* debts;           // the same shape, zeroed
    f32* arrivals;        // by stream: its lines that reach the L2
    f64* stalls;          // [operation][cause], summed over waves
    Cycle* starts;        // of each workgroup
    Event* events;        // of the first SIMD
    u32 waves, workgroups, resident, streams, cu_mode, fetches;
    u32 most_events, event_count;
    Cycle end;
    Chip chip;
    f64 vector_cycles, scalar_cycles, lds_cycles, l0_cycles, spill_cycles, lines[LEVELS];  // how busy each was
};
