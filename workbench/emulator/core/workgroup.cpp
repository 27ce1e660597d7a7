// Starts a workgroup, gives its waves their turns, and keeps its faults.
#include "machine.h"

INSTRUCTION(s_nop);

namespace {

void start_wave(Machine& m, Workgroup& group, u32 index, u8 mark, const u32 (&id)[3]) {
    Wave& w = group.waves[index];
    __builtin_memset(w.v, 0, m.vgprs * sizeof(Row));
    __builtin_memset(w.s, 0, NO_SGPR * sizeof(u32));
    __builtin_memcpy(w.s, m.user_sgprs, sizeof m.user_sgprs);
    store(&w.s[SHARED_BASE], region_address(LDS_REGION));
    store(&w.s[PRIVATE_BASE], region_address(SCRATCH_REGION));
    for (int axis = 0; axis < 3; ++axis) w.s[m.workgroup_id_sgprs[axis]] = id[axis];
    w.s[m.workgroup_info_sgpr] = (index == 0 ? SIGN : 0) | index << 20 | index << 6 | m.wave_count;
    if (m.generation == 12) {
        w.s[TTMP + 9] = id[0];
        w.s[TTMP + 8] = index << 25;
        bool wants_z = m.workgroup_id_sgprs[2] != NO_SGPR;  // a kernel that does not, reads y without masking
        w.s[TTMP + 7] = id[1] | (wants_z ? id[2] << 16 : 0);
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
    w.machine = &m, w.group = &group, w.next = m.program + m.entry, w.state = Wave::RUNNING, w.scc = false;
    w.track = nullptr, w.index = index, w.mode = m.mode, w.mark = w.ordered = mark, w.acquiring = 0;
    w.memory = w.lds = w.scalar = {};
    w.grid_arrivals = w.hostcalls.headers = 0;
    start_pending(w), start_doubts(w), start_knowledge(w);
    w.update_watched();
}

[[gnu::noinline]] void execute_watched(Wave& w, Instruction& i) {
    if (i.touches.meets(w.pending.loading)) check_waits(w, i);
    if (i.touches.meets(w.doubts.doubtful))
        execute_doubtful(w, i);
    else
        i.handler(w, i);
}

template <bool traced>
INLINE u32 take_steps(Wave& w) {
    u32 steps = 0, counted = !w.machine->replay.active;
    for (; w.state == Wave::RUNNING && steps < TURN_STEPS; ++steps) {
        Instruction& i = *w.next++;
        i.counters.executions += counted;
        w.vector_count += i.is_vector;
        if (traced && w.track) trace_step(w, i);
        if (i.handler == s_nop) continue;  // the compiler's hints are a fifth of RDNA3's code
        if (i.touches_folded.meets(w.watched)) [[unlikely]]
            execute_watched(w, i);
        else
            i.handler(w, i);
    }
    return steps;
}

void pass_barrier(Machine& m, Workgroup& group) {
    pass_lds_barrier(m, group);
    pass_global_barrier(m, group);
    for (u32 index = 0; index < m.wave_count; ++index) {
        Wave& wave = group.waves[index];
        if (wave.state == Wave::AT_BARRIER) wave.state = Wave::RUNNING;
        wave.ordered = wave.mark, wave.acquiring = 0;
    }
}

}  // namespace

void start_workgroup(Machine& m, Workgroup& group, u64 step_limit) {
    u64 plane = group.number / m.grid[0];
    u32 id[3] = {u32(group.number % m.grid[0]), u32(plane % m.grid[1]), u32(plane / m.grid[1])};
    u8 mark = 0;
    for (u32 index = 0; index < m.wave_count; ++index) {
        do ++mark;
        while (count_ones(mark) != 3);
        start_wave(m, group, index, mark, id);
        group.complete[index] = m.event_count;
    }
    start_lds(m, group);
    __builtin_memset(group.scratch_written, 0, group.scratch_written - group.scratch);
    group.suspicion.answered = 0;
    group.first_event = group.barrier_event = m.event_count;
    group.turn = 0, group.steps = 0, group.step_limit = step_limit;
    group.polled = group.waiting = group.fenced = false;
}

// Gives the next wave its turn. Returns whether the workgroup has more to do.
bool take_turn(Machine& m, Workgroup& group) {
    Wave& w = group.waves[group.turn];
    w.observing = false;
    u32 steps = w.track ? take_steps<true>(w) : take_steps<false>(w);
    if (w.state == Wave::POLLING) w.state = Wave::RUNNING;
    group.polled |= w.state == Wave::RUNNING && w.observing;
    group.steps += steps;
    if (group.steps > group.step_limit && w.state != Wave::ENDED) stop(w, *w.next, BUDGET);
    if (m.stopped) return false;
    if (++group.turn < m.wave_count) return true;
    group.waiting = group.polled && !m.replay.active;
    group.turn = 0, group.polled = false;
    u32 states = 0;
    for (u32 index = 0; index < m.wave_count; ++index) states |= 1 << group.waves[index].state;
    if (states & 1 << Wave::RUNNING) return true;
    if (!(states & 1 << Wave::AT_BARRIER)) return false;
    pass_barrier(m, group);  // every wave that has not ended is at it
    return true;
}

Fault fault_at(const Wave& w, u32 row, Cause cause, u32 lane, u64 address, u32 other) {
    return {address, w.group->number, cause, row, w.index, lane, other};
}

// The last place is kept for a fault that stops the launch.
void record(Machine& m, const Fault& fault) {
    u64& reported = m.program[fault.row].reported;
    if (reported >> fault.cause & 1) return;
    reported |= 1ul << fault.cause;
    if (m.fault_count < MOST_FAULTS - !m.stopped) m.faults[m.fault_count++] = fault;
}

void report(Wave& w, Instruction& i, Cause cause, u32 lane, u64 address, u32 other) {
    Machine& m = *w.machine;
    if (m.replay.active)
        m.replay.effects += hash(cause, address);
    else
        record(m, fault_at(w, m.row_of(i), cause, lane, address, other));
}

void stop(Wave& w, Instruction& i, Cause cause, u64 address) {
    w.state = Wave::ENDED;
    w.machine->stopped = true;
    report(w, i, cause, max(first_one(w.exec()), 0), address);
}
