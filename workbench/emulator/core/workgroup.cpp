// Runs workgroups, one at a time, and keeps their faults.
#include "machine.h"

namespace {

constexpr u32 TURN_STEPS = 1 << 14;  // so that a wave which spins on another lets it run
constexpr u32 STEPS_TO_START_A_TURN = 64;
constexpr u32 EVERY_ROW = ~0u;

Fault fault_at(const Wave& w, const Instruction& i, Cause cause, u32 lane, u64 address, u32 other_row) {
    const Machine& m = *w.machine;
    return {address, cause, u32(&i - m.program), other_row, {m.workgroup[0], m.workgroup[1], m.workgroup[2]},
            w.index, lane};
}

// The last place is kept for a fault that stops the launch.
void record(Machine& m, const Fault& fault) {
    m.program[fault.row].reported |= 1u << fault.cause;
    if (m.fault_count < MOST_FAULTS - !m.stopped) m.faults[m.fault_count++] = fault;
}

void start_wave(Machine& m, u32 index, u8 mark) {
    Wave& w = m.waves[index];
    __builtin_memset(w.v, 0, m.vgprs * sizeof(Row));
    __builtin_memset(w.s, 0, NO_SGPR * sizeof(u32));
    __builtin_memcpy(w.s, m.user_sgprs, sizeof m.user_sgprs);
    store(&w.s[SHARED_BASE], region_address(LDS_REGION));
    store(&w.s[PRIVATE_BASE], region_address(SCRATCH_REGION));
    for (int axis = 0; axis < 3; ++axis) w.s[m.workgroup_id_sgprs[axis]] = m.workgroup[axis];
    w.s[m.workgroup_info_sgpr] = (index == 0 ? SIGN : 0) | index << 20 | index << 6 | m.wave_count;
    if (m.generation == 12) {
        w.s[TTMP + 9] = m.workgroup[0];
        w.s[TTMP + 8] = index << 25;
        bool wants_z = m.workgroup_id_sgprs[2] != NO_SGPR;  // a kernel that does not, reads y without masking
        w.s[TTMP + 7] = m.workgroup[1] | (wants_z ? m.workgroup[2] << 16 : 0);
    }
    u32 first = index * LANES, threads = m.block[0] * m.block[1] * m.block[2];
    w.exec() = ALL_LANES >> (LANES - min<u32>(threads - first, LANES));
    u32 x = first % m.block[0], y = first / m.block[0] % m.block[1], z = first / m.block[0] / m.block[1];
    EACH_LANE_OF(w.exec()) {
        if (m.generation == 10)
            w.v[0][lane] = x, w.v[1][lane] = y, w.v[2][lane] = z;
        else
            w.v[0][lane] = x | y << 10 | z << 20;
        if (++x == m.block[0]) x = 0, ++y;
        if (y == m.block[1]) y = 0, ++z;
    }
    w.machine = &m, w.next = m.program + m.entry, w.state = Wave::RUNNING, w.scc = false;
    w.index = index, w.mode = m.mode, w.mark = w.ordered = mark, w.acquiring = 0;
    w.memory = w.lds = w.scalar = {}, w.first_touch = false;
}

void forget_accesses(Machine& m) {
    Lds& lds = m.lds;
    if (!lds.touched) return;
    u32 bytes = m.lds_bytes;
    for (u32 at = 0; at < bytes; ++at) lds.writers[at] &= UNWRITTEN;
    __builtin_memset(lds.readers, 0, bytes);
    __builtin_memset(lds.storers, 0, bytes);
    if (lds.has_atomics) __builtin_memset(lds.updaters, 0, bytes);
    lds.touched = lds.has_atomics = false;
}

void start_workgroup(Machine& m, u64 step_limit) {
    m.wave_count = (m.block[0] * m.block[1] * m.block[2] + LANES - 1) / LANES;
    u8 mark = 0;
    for (u32 index = 0; index < m.wave_count; ++index) {
        do ++mark;
        while (count_ones(mark) != 3);
        start_wave(m, index, mark);
    }
    forget_accesses(m);
    __builtin_memset(m.lds.writers, UNWRITTEN, (m.lds_bytes + 15) / 16 * 16);
    m.lds.raced = false;
    m.replay.answered = 0;
    m.turn = 0, m.steps = 0, m.step_limit = step_limit;
}

// Gives the next wave its turn. Returns whether the workgroup has more to do.
bool take_turn(Machine& m) {
    Wave& w = m.waves[m.turn];
    u32 steps = 0, counted = !m.replay.active;
    for (; w.state == Wave::RUNNING && steps < TURN_STEPS; ++steps) {
        Instruction& i = *w.next++;
        i.counters.executions += counted;
        w.valu_clock += i.valu_cycles;
        i.handler(w, i);
    }
    m.steps += steps;
    if (m.steps > m.step_limit && w.state != Wave::ENDED) stop(w, *w.next, BUDGET);
    if (m.stopped) return false;
    if (++m.turn < m.wave_count) return true;
    m.turn = 0;
    u32 states = 0;
    for (u32 index = 0; index < m.wave_count; ++index) states |= 1 << m.waves[index].state;
    if (states & 1 << Wave::RUNNING) return true;
    if (!(states & 1 << Wave::AT_BARRIER)) return false;
    forget_accesses(m);  // every wave that has not ended is at the barrier
    for (u32 index = 0; index < m.wave_count; ++index) {
        Wave& wave = m.waves[index];
        if (wave.state == Wave::AT_BARRIER) wave.state = Wave::RUNNING;
        wave.ordered = wave.mark, wave.acquiring = 0;
    }
    return true;
}

// Correct kernels do read unwritten LDS: compilers hoist loads above their conditions and widen them over padding, and
// tiles have rows whose results are dropped. So such a read is only a suspect, and becomes a fault if other garbage
// makes the workgroup store something else. Judging is a series of replays, one for each kind of garbage: first for
// all suspects at once, then, if that mattered, for each alone.
constexpr u32 KINDS_OF_GARBAGE = 5, MOST_CONVICTIONS = 16;
u8 garbage(u32 kind, u32 address) {
    constexpr u8 FILLS[] = {0xff, 0x00, 0x7b, 0xfb};  // as floats: NaN, zero, and huge of either sign
    return kind < sizeof FILLS ? FILLS[kind] : hash(1, address) >> 32;
}

void start_replay(Machine& m, u32 kind) {
    Replay& replay = m.replay;
    replay.active = true, replay.reached = false, replay.garbage = kind, replay.effects = 0;
    start_workgroup(m, replay.step_limit);
}

void start_judging(Machine& m) {
    Replay& replay = m.replay;
    bool cleared = replay.cleared[replay.signature % MOST_CLEARED] == replay.signature;
    if (!replay.suspect_count || cleared || m.lds.raced || m.stopped) return;
    replay.accused = EVERY_ROW, replay.convictions = 0, replay.step_limit = 2 * m.steps + TURN_STEPS;
    start_replay(m, 0);
}

// Called as each replay ends: starts the next, or leaves `active` false.
void keep_judging(Machine& m) {
    Replay& replay = m.replay;
    m.stopped = replay.active = false;
    if (replay.garbage == 0) replay.first_effects = replay.effects;
    // A replay sees memory as the workgroup left it. If that leads it past the reads, nothing clears them.
    bool guilty = replay.effects != replay.first_effects || !replay.reached;
    if (!guilty && replay.garbage + 1 < KINDS_OF_GARBAGE) return start_replay(m, replay.garbage + 1);
    if (replay.accused == EVERY_ROW && !guilty) {
        replay.cleared[replay.signature % MOST_CLEARED] = replay.signature;
        return;
    }
    if (replay.accused != EVERY_ROW && guilty) {
        record(m, replay.suspects[replay.accused]);
        ++replay.convictions;
    }
    if (replay.convictions < MOST_CONVICTIONS && ++replay.accused < replay.suspect_count) return start_replay(m, 1);
    if (!replay.convictions) record(m, replay.suspects[0]);
    replay.closed = true;
}

void admit(Machine& m, const u32 (&workgroup)[3]) {
    Replay& replay = m.replay;
    while (replay.suspect_count) m.program[replay.suspects[--replay.suspect_count].row].reported &= ~SUSPECTED;
    replay.signature = 1;
    __builtin_memcpy(m.workgroup, workgroup, sizeof workgroup);
    m.resident = true;
    ++m.workgroup_stamp;
    start_workgroup(m, m.budget);
}

}  // namespace

void report(Wave& w, Instruction& i, Cause cause, u32 lane, u64 address, u32 other_row) {
    Machine& m = *w.machine;
    if (m.replay.active)
        m.replay.effects = hash(m.replay.effects, address + cause);
    else if (!(i.reported >> cause & 1))
        record(m, fault_at(w, i, cause, lane, address, other_row));
}

void stop(Wave& w, Instruction& i, Cause cause, u64 address) {
    w.state = Wave::ENDED;
    w.machine->stopped = true;
    report(w, i, cause, max(first_one(w.exec()), 0), address);
}

u8 read_unwritten(Wave& w, Instruction& i, u32 lane, u32 address) {
    Replay& replay = w.machine->replay;
    u32 row = &i - w.machine->program;
    if (replay.active) {
        bool accused = replay.accused == EVERY_ROW || replay.suspects[replay.accused].row == row;
        replay.reached |= accused;
        return garbage(accused ? replay.garbage : 0, address);
    }
    replay.signature += hash(row, address);
    if (!replay.closed && !(i.reported & SUSPECTED) && replay.suspect_count < MOST_SUSPECTS) {
        Cause cause = address < w.machine->lds_bytes ? UNWRITTEN_LDS : LDS_READ;
        u32 start = cause == LDS_READ ? address / i.width * i.width : address;
        replay.suspects[replay.suspect_count++] = fault_at(w, i, cause, lane, start, EVERY_ROW);
        i.reported |= SUSPECTED;
    }
    return garbage(0, address);
}

EXPORT u64 machine_bytes() { return sizeof(Machine); }

// Runs `workgroups` from number `finished` on, and returns after about `steps` steps so that Python can take signals.
EXPORT void run(Machine& m, const u32 (*workgroups)[3], u32 count, i64 steps) {
    while (m.finished < count && !m.stopped && steps > 0) {
        if (!m.resident) admit(m, workgroups[m.finished]);
        u64 before = m.steps;
        bool more = take_turn(m);
        steps -= m.steps - before + STEPS_TO_START_A_TURN;
        if (more) continue;
        (m.replay.active ? keep_judging : start_judging)(m);
        m.resident = m.replay.active;
        m.finished += !m.resident;
    }
}
