// Races in global memory.
//
// Each cell of a writable buffer names the event that last wrote it, and one that has read it. Two accesses race if
// one changes the cell and neither is ordered before the other. Within a workgroup, a barrier orders the reads before
// it and the stores that were waited for. Between workgroups, a store or atomic carries a clock of all that its wave
// knows to be complete, and an atomic or coherent load that sees it learns that clock.
//
// Machine code does not tell an atomic load from a volatile one, nor before RDNA4 an atomic store from a plain one. So
// a coherent load is no race unless idioms.py takes it for data, and any store may serve as a flag.
#include "access.h"

namespace {

constexpr u32 WIDEST_CELL_SHIFT = 4;
constexpr u32 COMMON_RELEASE = 1;  // shared by the atomics whose lanes go to several addresses

INLINE u64 cell_bytes(const Region& region, u64 shift) { return ((region.size >> shift) + 1) * sizeof(u32); }
INLINE const Event& event_of(const Wave& w, u32 cell) { return w.machine->events[cell >> EVENT_SHIFT]; }
INLINE bool is_atomic(const Event& event) { return event.kind >= Event::UPDATE; }
INLINE u32 clock_slot(const Machine& m, u64 workgroup, u32 wave) {
    return (workgroup * m.wave_count + wave) % CLOCK_SLOTS;
}

INLINE bool fit_cells(Wave& w, Instruction& i, Region& region, const Access& access) {
    u32 bits = i.width | (access.base - region.data) | 1 << WIDEST_CELL_SHIFT | any_bits(access.offsets, access.lanes);
    u32 shift = first_one(bits);
    if ((region.writers && shift >= region.cell_shift) || split_cells(region, shift, !w.machine->is_lasting))
        return true;
    stop(w, i, OUT_OF_MEMORY);
    return false;
}

// Returns the new event as a cell, or 0 if the launch has to stop.
u32 add_event(Wave& w, Instruction& i, Event::Kind kind, u32 release = 0) {
    Machine& m = *w.machine;
    if (m.event_count + 1 >= m.event_capacity && !make_room_for_events(m, 1))
        return stop(w, i, m.event_capacity == MOST_EVENTS ? TOO_MANY_EVENTS : OUT_OF_MEMORY), 0;
    m.events[++m.event_count] = {w.group->number, m.row_of(i), u16(release), u8(w.index), kind};
    return m.event_count << EVENT_SHIFT;
}

// An instruction that a wave repeats without synchronizing keeps its event.
INLINE u32 open_event(Wave& w, Instruction& i, Event::Kind kind, u32 release = 0) {
    if (i.event >> EVENT_SHIFT > w.knowledge.since) {
        const Event& last = event_of(w, i.event);
        bool own = last.workgroup == w.group->number && last.wave == w.index;
        if (own && last.kind == kind && last.release == release) return i.event;
    }
    return i.event = add_event(w, i, kind, release);
}

INLINE void close_events(Wave& w) { w.knowledge.since = w.machine->event_count, w.knowledge.release = 0; }
INLINE u32 complete_until(const Wave& w) {
    return w.knowledge.first_open ? w.knowledge.first_open - 1 : w.machine->event_count;
}

void merge(Clock& into, const Clock& from) {
    for (u32 slot = 0; slot < CLOCK_SLOTS; ++slot) into.times[slot] = max(into.times[slot], from.times[slot]);
    into.fenced |= from.fenced;
}
void start_learning(Knowledge& knowledge) {
    if (!knowledge.learned) knowledge.observed = knowledge.acquired = {}, knowledge.learned = true;
}

// The releases are a ring. One that comes round again only gains entries, which may hide a race but invents none.
u32 next_release(Machine& m) { return COMMON_RELEASE + 1 + m.release_count++ % (MOST_RELEASES - COMMON_RELEASE - 1); }

void release_into(Wave& w, u32 release) {
    Machine& m = *w.machine;
    Workgroup& group = *w.group;
    Clock& clock = m.releases[release];
    if (w.knowledge.learned) merge(clock, w.knowledge.observed);
    for (u32 wave = 0; wave < m.wave_count; ++wave) {
        u32& time = clock.times[clock_slot(m, group.number, wave)];
        time = max(time, wave == w.index ? complete_until(w) : group.complete[wave]);
    }
    clock.fenced |= group.fenced;
    close_events(w);
}

// HIP's grid-wide barrier acquires: every wave empties its caches as it arrives, and reads nothing until all have.
void learn(Wave& w, const Region& region, u32 release) {
    start_learning(w.knowledge);
    merge(w.knowledge.observed, w.machine->releases[release]);
    w.knowledge.observed_at = w.machine->event_count, w.knowledge.release = 0;
    if (&region == w.machine->regions + GRID_REGION) w.knowledge.acquired = w.knowledge.observed;
}

INLINE bool covers(const Wave& w, const Clock& clock, u32 cell) {
    const Event& event = event_of(w, cell);
    return w.knowledge.learned &&
           cell >> EVENT_SHIFT <= clock.times[clock_slot(*w.machine, event.workgroup, event.wave)];
}

// Whether the access that a cell names comes before whatever this wave does now.
INLINE bool precedes(const Wave& w, u32 cell) {
    const Event& event = event_of(w, cell);
    const Workgroup& group = *w.group;
    if (event.workgroup == group.number) {
        u32 until = event.kind >= Event::STORE ? group.complete[event.wave] : group.barrier_event;
        if (cell >> EVENT_SHIFT <= until || event.wave == w.index) return true;
        if (!(group.waves[event.wave].mark & ~w.ordered)) return true;
    }
    return covers(w, w.knowledge.observed, cell);
}

INLINE bool is_known_read(const Wave& w, const Instruction& i, const Access& access) {
    Row offsets = masked(access.offsets, access.lanes);
    u32 sum = 0;
    EACH_LANE {
        u32 mixed = offsets[lane] * 0x9e3779b1u + lane;
        sum += (mixed ^ mixed >> 15) * 0x85ebca6bu;
    }
    u64 digest = hash(hash(u64(access.base) + i.width, access.lanes), sum);
    KnownRead& known = w.machine->known_reads[digest >> 52];
    if (known.event && known.digest == u32(digest)) return known.event <= w.group->first_event;
    known = {u32(digest), w.machine->event_count + 1};
    return false;
}

// One instruction's pass over the cells of a region.
struct Pass {
    Wave& w;
    Instruction& i;
    Region& region;
    const Access& access;
    u32 shift = region.cell_shift, count = i.width >> shift;
    u64 start = access.base - region.data;

    INLINE u64 first_cell(u32 lane) const { return (start + access.offsets[lane]) >> shift; }
    template <class Visit>
    INLINE void each_cell(Visit visit) const {
        EACH_LANE_OF(access.lanes) for (u32 n = 0; n < count; ++n) visit(lane, first_cell(lane) + n, n);
    }
    INLINE bool changed(const Before& before, u32 lane, u64 cell, u32 n) const {
        return __builtin_memcmp(before.bytes[lane] + (n << shift), region.data + (cell << shift), 1 << shift);
    }
    void race(Cause cause, u32 lane, u64 cell, u32 other) const {
        w.group->suspicion.raced = true;
        report(w, i, cause, lane, region_address(&region - w.machine->regions) + (cell << shift), other >> EVENT_SHIFT);
    }
    INLINE bool is(u32 cell, Event::Kind kind) const { return cell && event_of(w, cell).kind == kind; }
    // Whoever has seen a flag's value comes after its writer.
    INLINE bool follows_writer(u64 cell) const {
        u32 reader = region.readers[cell];
        return precedes(w, region.writers[cell]) || (is(reader, Event::OBSERVATION) && precedes(w, reader));
    }

    // Another workgroup's data needs an invalidation, unless the writer fenced and no cache can hold the line yet.
    bool may_be_stale(u64 cell) const {
        u32 writer = region.writers[cell];
        const Knowledge& knowledge = w.knowledge;
        if (event_of(w, writer).workgroup == w.group->number || covers(w, knowledge.acquired, writer)) return false;
        if (is(region.readers[cell], Event::OBSERVATION)) return false;
        if (!knowledge.learned || !knowledge.observed.fenced) return true;
        u64 cells = LINE_BYTES >> shift, first = cell / cells * cells;
        for (u64 other = first; other < min(first + cells, (region.size >> shift) + 1); ++other) {
            u32 reader = region.readers[other];
            if (is(reader, Event::READ) && reader >> EVENT_SHIFT <= knowledge.observed_at) return true;
        }
        return false;
    }

    // A compare-and-swap loop begins with a plain read, which only a plain store can upset.
    INLINE bool may_retry(u32 row) const { return row < w.machine->retries_end; }

    // Returns whether the read needs a mark of its own.
    bool check_read(u32 lane, u64 cell) const {
        u32 writer = region.writers[cell], reader = region.readers[cell];
        if (writer & SILENT) return true;
        bool is_first_try = is(writer, Event::SWAP) && may_retry(w.machine->row_of(i));
        if (is_first_try || (i.coherent && is_atomic(event_of(w, writer)))) {
            if (is(reader, Event::STORE) && !precedes(w, reader)) race(GLOBAL_RACE, lane, cell, reader);
            return false;
        }
        if (!follows_writer(cell))
            race(GLOBAL_RACE, lane, cell, writer);
        else if (is(reader, Event::UPDATE) && !precedes(w, reader))
            race(GLOBAL_RACE, lane, cell, reader);
        else if (!i.coherent && may_be_stale(cell))
            race(STALE_READ, lane, cell, writer);
        return !is(reader, Event::OBSERVATION);
    }

    // Of several readers, a cell keeps one that a later writer is least likely to follow: any that this read does not.
    template <int cells>
    INLINE void mark_read(u32 event, Lanes lanes) const {
        using Cells = Vector<u32, cells>;
        const Workgroup& group = *w.group;
        u32 oldest = w.knowledge.learned ? 0 : (group.first_event + 1) << EVENT_SHIFT;
        u32 span = ((group.barrier_event + 1) << EVENT_SHIFT) - oldest;
        u32 *all = region.readers, by = shift, total = count;
        const u32* offsets = access.offsets.lanes;
        u64 base = start;
        each_lane_of(lanes, [=](int lane) {
            u32* readers = all + ((base + offsets[lane]) >> by);
            for (u32 n = 0; n < total; n += cells) {
                Cells kept = load<Cells>(readers + n);
                store(readers + n, kept == 0 || kept - oldest < span ? event - Cells{} : kept);
            }
        });
    }

    void read() const {
        u32 event = open_event(w, i, Event::READ);
        if (!event) return;
        Lanes lanes = access.lanes;
        if (region.was_written) {
            each_cell([&](u32 lane, u64 cell, u32) {
                if (region.writers[cell] && !check_read(lane, cell)) lanes &= ~lane_bit(lane);
            });
        }
        count % 4 ? mark_read<1>(event, lanes) : mark_read<4>(event, lanes);
    }

    void observe() const {
        u32 learned = 0;
        each_cell([&](u32, u64 cell, u32) {
            u32 writer = region.writers[cell], release = writer ? event_of(w, writer).release : 0;
            if (release && release != learned) learn(w, region, learned = release);
        });
        u32 event = open_event(w, i, Event::OBSERVATION);
        each_cell(
            [&](u32, u64 cell, u32) { region.readers[cell] = region.writers[cell] ? event : region.readers[cell]; });
    }

    [[gnu::noinline]] void check_store(u32 lane, u64 cell, bool changes) const {
        u32 writer = region.writers[cell], &reader = region.readers[cell];
        auto both_coherent = [&](u32 other) { return i.coherent && event_of(w, other).kind >= Event::COHERENT_STORE; };
        bool concurrent = writer && !follows_writer(cell) && !both_coherent(writer);
        if (!changes) {
            if (concurrent) reader = writer, region.has_readers = true;  // it too has a say in what the cell may hold
        } else if (concurrent) {
            race(GLOBAL_RACE, lane, cell, writer);
        } else if (is(reader, Event::OBSERVATION)) {
            reader = 0;
        } else if (reader && !precedes(w, reader) && !both_coherent(reader)) {
            race(GLOBAL_RACE, lane, cell, reader);
        }
    }

    // The usual store: a cell from each lane, side by side, where nothing has been before.
    template <int bytes>
    INLINE bool mark_fresh_row(u32 event, const Before& before) const {
        const Row& offsets = access.offsets;
        if (count != 1 || access.lanes != ALL_LANES || region.has_readers) return false;
        if (lanes_where([&](int lane) { return offsets[lane] != offsets[0] + bytes * lane; })) return false;
        u32* writers = region.writers + first_cell(0);
        if (region.was_written && lanes_where([&](int lane) { return writers[lane] != 0; })) return false;
        const u8* data = access.base + offsets[0];
        each_lane_of(ALL_LANES, [&](int lane) {
            writers[lane] = event | lane | !__builtin_memcmp(before.bytes[lane], data + bytes * lane, bytes) * SILENT;
        });
        return true;
    }

    template <int bytes>
    void mark_written(u32 event, const Before& before) const {
        if (mark_fresh_row<bytes>(event, before)) return;
        u32 *writers = region.writers, *readers = region.has_readers ? region.readers : writers, cells = count;
        const u8* data = region.data;
        const u32* offsets = access.offsets.lanes;
        u64 base = start;
        EACH_LANE_OF(access.lanes) for (u64 n = 0, cell = (base + offsets[lane]) / bytes; n < cells; ++n, ++cell) {
            bool changes = __builtin_memcmp(before.bytes[lane] + n * bytes, data + cell * bytes, bytes);
            u32 writer = writers[cell];
            if (writer | readers[cell]) check_store(lane, cell, changes);
            writers[cell] = event | lane | (!changes && (!writer || writer & SILENT) ? SILENT : 0);
        }
    }

    void write(const Before& before) const {
        Knowledge& knowledge = w.knowledge;
        if (w.machine->has_observers && !knowledge.release) {
            u32 release = next_release(*w.machine);
            release_into(w, release), knowledge.release = release;
        }
        u32 event = open_event(w, i, i.coherent ? Event::COHERENT_STORE : Event::STORE, knowledge.release);
        if (!event) return;
        w.machine->idle_steps = 0;
        if (!knowledge.first_open) knowledge.first_open = event >> EVENT_SHIFT;
        switch (shift) {
            case 0: return mark_written<1>(event, before);
            case 1: return mark_written<2>(event, before);
            case 2: return mark_written<4>(event, before);
            case 3: return mark_written<8>(event, before);
            default: return mark_written<16>(event, before);
        }
    }

    // An atomic races with plain accesses alone, and a swap not with the stores by which locks are released.
    void check_update(u32 lane, u64 cell, bool changes, bool returns) const {
        u32 writer = region.writers[cell], &reader = region.readers[cell];
        auto is_plain = [&](u32 other) { return is(other, Event::READ) || is(other, Event::STORE); };
        if (changes && !i.variant) {
            if (is_plain(writer) && !follows_writer(cell)) race(GLOBAL_RACE, lane, cell, writer);
            if (is_plain(reader) && !precedes(w, reader)) race(GLOBAL_RACE, lane, cell, reader);
        } else if (changes && is(reader, Event::READ) && !may_retry(event_of(w, reader).row) && !precedes(w, reader)) {
            race(GLOBAL_RACE, lane, cell, reader);
        }
        bool unseen = !returns && is(writer, Event::UPDATE) && !is_plain(reader) && !precedes(w, writer);
        bool after_store = is(writer, Event::STORE) && !is(reader, Event::OBSERVATION);
        if (unseen || (after_store && (!i.variant || precedes(w, writer))))
            reader = writer;
        else if (is(reader, Event::OBSERVATION))
            reader = 0;
    }

    void update(const Before& before) const {
        Machine& m = *w.machine;
        bool returns = i.dst.kind == Operand::VGPR, changes = false;
        each_cell([&](u32 lane, u64 cell, u32 n) { changes |= changed(before, lane, cell, n); });
        if (returns && !changes) return observe();
        m.idle_steps = 0;
        u32 release = 0, merged = 0;
        if (m.has_observers) {
            u32 first = access.offsets[first_one(access.lanes)];
            bool scattered = access.lanes & lanes_where([&](int lane) { return access.offsets[lane] != first; });
            release_into(w, release = scattered ? COMMON_RELEASE : next_release(m));
            each_cell([&](u32, u64 cell, u32) {
                u32 writer = region.writers[cell], earlier = writer ? event_of(w, writer).release : 0;
                if (earlier && earlier != merged) merge(m.releases[release], m.releases[merged = earlier]);
            });
        }
        u32 event = open_event(w, i, i.variant ? Event::SWAP : Event::UPDATE, release);
        if (!event) return;
        if (!returns && !w.knowledge.first_open) w.knowledge.first_open = event >> EVENT_SHIFT;
        if (returns) learn(w, region, release);
        each_cell([&](u32 lane, u64 cell, u32 n) {
            check_update(lane, cell, changed(before, lane, cell, n), returns);
            region.writers[cell] = event | lane;
        });
    }
};

}  // namespace

// Cells are as wide as every access so far allows. A narrower access splits them.
// A launch tends to use the whole of a buffer that is its own, and a small part of a lasting one.
bool split_cells(Region& region, u32 shift, bool is_own) {
    u32 *old[] = {region.writers, region.readers}, *made[2];
    for (int n = 0; n < 2; ++n) made[n] = static_cast<u32*>(reserve(cell_bytes(region, shift)));
    bool has_room = made[0] && made[1];
    if (has_room && is_own) prefer_large_pages(made[0], cell_bytes(region, shift));
    for (int n = 0; n < 2; ++n) {
        if (!has_room) unreserve(made[n], cell_bytes(region, shift));
        if (!has_room || !old[n]) continue;
        u64 by = region.cell_shift - shift;
        each_touched_page(region, [&](u64 first, u64 end) {
            for (u64 part = first >> shift; part << shift < end; ++part) {
                if (u32 cell = old[n][part >> by]) made[n][part] = cell;
            }
        });
        release_cells(region, old[n]);
    }
    if (has_room) region.writers = made[0], region.readers = made[1], region.cell_shift = shift;
    return has_room;
}

bool make_room_for_events(Machine& m, u32 count) {
    if (m.event_count + count < m.event_capacity) return true;
    u32 capacity = MOST_EVENTS >> 10;
    while (capacity <= m.event_count + count) capacity *= 4;
    auto* events = static_cast<Event*>(capacity > MOST_EVENTS ? nullptr : reserve(capacity * sizeof(Event)));
    if (!events) return false;
    if (m.events) __builtin_memcpy(events, m.events, (m.event_count + 1) * sizeof(Event));
    unreserve(m.events, m.event_capacity * sizeof(Event));
    m.events = events, m.event_capacity = capacity;
    return true;
}

void release_cells(Region& region, u32*& cells) {
    unreserve(cells, cell_bytes(region, region.cell_shift));
    cells = nullptr;
}

void start_knowledge(Wave& w) {
    w.knowledge.first_open = 0, w.knowledge.learned = false;
    if (w.machine->has_observers) __builtin_memset(w.knowledge.polls, 0, sizeof w.knowledge.polls);
    close_events(w);
}

void complete_stores(Wave& w) {
    if (w.knowledge.first_open) w.knowledge.first_open = 0, close_events(w);
}

void pass_device_fence(Wave& w, bool invalidates) {
    if (invalidates && w.knowledge.learned) w.knowledge.acquired = w.knowledge.observed;
    w.group->fenced = true;
    close_events(w);
}

// In CU mode a workgroup's waves share one cache, and need not wait for their stores.
void pass_global_barrier(Machine& m, Workgroup& group) {
    Knowledge* pooled = nullptr;
    for (Wave* w = group.waves; w < group.waves + m.wave_count; ++w) {
        group.complete[w->index] = m.cu_mode || w->state == Wave::ENDED ? m.event_count : complete_until(*w);
        close_events(*w);
        Knowledge& own = w->knowledge;
        if (!own.learned) continue;
        if (pooled) {
            merge(pooled->observed, own.observed), merge(pooled->acquired, own.acquired);
            pooled->observed_at = max(pooled->observed_at, own.observed_at);
        } else {
            pooled = &own;
        }
    }
    for (Wave* w = group.waves; pooled && w < group.waves + m.wave_count; ++w) {
        Knowledge& own = w->knowledge;
        if (&own == pooled) continue;
        own.observed = pooled->observed, own.acquired = pooled->acquired;
        own.observed_at = pooled->observed_at, own.learned = true;
    }
    group.barrier_event = m.event_count;
}

// RDNA2's barrier for a whole grid, which only a cooperative launch sets up. Its operand counts the other waves.
INSTRUCTION(ds_gws_barrier) {
    Machine& m = *w.machine;
    if (m.replay.active) return;
    if (!w.grid_arrivals) {
        u64 members = w.v[i.src[0].index][max(first_one(w.exec()), 0)] + 1ul;
        w.grid_arrivals = (m.grid_arrivals++ / members + 1) * members;
        release_into(w, COMMON_RELEASE);
        m.idle_steps = 0, m.has_observed = true;
    }
    if (m.grid_arrivals < w.grid_arrivals || !m.is_cooperative) {
        w.next = &i, w.state = Wave::POLLING, w.observing = true;
    } else {
        w.grid_arrivals = 0;
        learn(w, m.regions[GRID_REGION], COMMON_RELEASE);
    }
}

void check_global_read(Wave& w, Instruction& i, Region& region, const Access& access) {
    if (!region.was_written && !w.knowledge.learned && !i.coherent) {
        region.has_unmarked_reads = region.touched_count > HUGE_REGION_PAGES;
        if (region.has_unmarked_reads || is_known_read(w, i, access)) return;
    }
    if (!fit_cells(w, i, region, access)) return;
    Pass pass{w, i, region, access};
    i.coherent && !i.is_volatile_data ? pass.observe() : pass.read();
    region.has_readers = true;
}

void check_global_write(Wave& w, Instruction& i, Region& region, const Access& access, const Before& before) {
    if (!fit_cells(w, i, region, access)) return;
    Pass pass{w, i, region, access};
    i.combine ? pass.update(before) : pass.write(before);
    region.was_written = true, region.has_readers |= i.combine != nullptr;
}

// The lanes whose bytes `is_unwritten` has to look at.
Lanes lanes_in_blanks(const Wave& w, const Instruction& i, const Region& region, const Access& access) {
    if (!region.filled) return 0;
    u64 start = access.base - region.data, shift = region.cell_shift;
    Lanes lanes = unfilled_lanes(i, {region.filled + start, access.offsets, access.lanes});
    EACH_LANE_OF(region.was_written && !w.machine->replay.active ? lanes : 0) {
        u64 at = start + access.offsets[lane], cell = at >> shift, last = (at + i.width - 1) >> shift;
        while (cell <= last && region.writers[cell]) ++cell;
        if (cell > last) lanes &= ~lane_bit(lane);
    }
    return lanes;
}

// A replay sees the workgroup's later stores too, and takes the bytes of those as they were when it first read here.
bool is_unwritten(const Wave& w, const Instruction& i, const Region& region, u64 at) {
    if (region.filled[at]) return false;
    u32 writer = region.writers ? region.writers[at >> region.cell_shift] : 0;
    if (!writer || !w.machine->replay.active) return !writer;
    const Fault* first_read = suspect_at(w, i);
    return first_read && writer >> EVENT_SHIFT > first_read->other;
}
