// When a WGP's requests are answered: by its LDS, its two L0s, and its share of the levels beyond them.
// A request books what it needs at once, as it issues, so everything here serves first come, first served.
#pragma once

#include "cache.h"

constexpr int CUS = 2;

// Something that serves one request at a time.
struct Port {
    f64 free = 0;
    // The other WGPs use a shared port while this one does not, and so leave it `slack` cycles of theirs afterwards.
    INLINE f64 serve(f64 now, f64 cycles, f64 slack = 0) {
        free = max(free, now - slack) + cycles;
        return max(free, now);
    }
};

// Whose lines a request is for.
struct Requester {
    const Line* lines;
    const i64* offsets;
    INLINE u64 number(const Line& line) const { return line.number + offsets[line.stream]; }
};

class Memory {
public:
    explicit Memory(Job& job)
        : job(job),
          chip(job.chip),
          cus{Cu(chip), Cu(chip)},
          scalar_cache(chip.scalar_cache_lines),
          code_cache(chip.code_lines) {}

    // The cycles from which a compute unit takes its next request.
    INLINE Cycle lds_opens(u32 cu) const { return cus[cu].lds_opens; }
    INLINE Cycle memory_opens(u32 cu) const { return cus[cu].memory_opens; }

    // The banks are those of the half of the LDS that holds the workgroup; the paths are the wave's own CU's.
    INLINE Cycle lds(const Operation& op, const Step& step, u32 cu_index, u32 half, Cycle now) {
        Cu& cu = cus[cu_index];
        u32 conflicts = max(step.bank_cycles - op.dwords, 0), serial = step.misaligned * chip.misaligned_lds_cycles;
        f32 cycles = max<f32>(op.cycles, op.dwords * chip.lds_dword_cycles) + conflicts * chip.lds_conflict_cycles;
        f64 done = cu.lds_path.serve(now, cycles = max<f32>(cycles, serial));
        done = max(done, banks[half].serve(done - cycles, max<u32>(step.bank_cycles, serial)));
        cu.lds_opens = max<f64>(now + op.cycles, done - chip.lds_queue_cycles);
        job.lds_cycles += cycles;
        return done + chip.lds_latency;
    }

    INLINE Cycle vector(const Operation& op, const Step& step, Requester from, u32 cu_index, Cycle now) {
        Cu& cu = cus[cu_index];
        u32 count = step.lines;
        f32 cycles = l0_cycles(op, step, from.lines);
        (op.flags & Operation::SCRATCH ? job.spill_cycles : job.l0_cycles) += cycles;
        f64 sent = cu.tags.serve(now, cycles);
        Cycle done = sent + chip.l0_latency;
        for (const Line* line = from.lines; line < from.lines + count; ++line) {
            if (line->fresh) owe(*line);
            u64 number = from.number(*line);
            bool past_l0 = op.flags & (Operation::STORE | Operation::PAST_L0);
            if (Cycle* arrival = past_l0 ? nullptr : cu.l0.find(number)) {
                done = max(done, *arrival);
                continue;
            }
            Cycle& oldest = cu.in_flight[cu.misses++ % chip.lines_in_flight];
            cu.tags.free = sent = max<f64>(sent, oldest);
            if (op.flags & Operation::STORE) {
                // A line that is written in part travels as one half.
                f32 share = median(0.5f, f32(op.dwords) / count, 1.0f);
                job.arrivals[line->stream] += share;
                oldest = pass(max(take_debt(line->stream), L2), cu.fill.serve(sent, share * chip.fill_cycles), share) +
                         chip.store_latency;
            } else {
                oldest = miss(*line, number, cu_index, past_l0, cu.fill.serve(sent, chip.fill_cycles));
                if (!past_l0) cu.l0.insert(number, oldest);
            }
            done = max(done, oldest);
        }
        cu.memory_opens = max<f64>(now + op.cycles, cu.tags.free - chip.memory_queue_cycles);
        if (op.flags & Operation::RETURNS && chip.returns_in_order)
            done = cu.latest_return = max(done, cu.latest_return + op.dwords);
        return done;
    }

    INLINE Cycle scalar(u32 count, Requester from, Cycle now) {
        Cycle done = now + chip.scalar_load_latency;
        for (const Line* line = from.lines; line < from.lines + count; ++line) {
            if (line->fresh) owe(*line);
            done = max(
                done, through(scalar_cache, from.number(*line), now, [&] { return max(take_debt(line->stream), L2); }));
        }
        return done;
    }

    // A wave that enters a line of code asks for the next ones too.
    Cycle fetch(u32 line, Cycle now) {
        constexpr u32 LINES_AHEAD = 3;
        auto level = [] { return L1; };
        Cycle arrival = through(code_cache, line, now, level);
        for (u32 ahead = 1; ahead <= LINES_AHEAD; ++ahead) through(code_cache, line + ahead, now, level);
        return arrival;
    }

private:
    static constexpr u32 MOST_LINES_IN_FLIGHT = 1024, TAG_BANKS = 4;
    struct Cu {
        explicit Cu(const Chip& chip) : l0(chip.l0_lines) {}
        Cache l0;
        Port lds_path, tags, fill;
        Cycle lds_opens = 0, memory_opens = 0, latest_return = 0;
        u32 misses = 0;
        Cycle in_flight[MOST_LINES_IN_FLIGHT] = {};
    };

    // The longest of sending the request, moving its registers, and the turns at the busiest data and tag banks.
    INLINE f32 l0_cycles(const Operation& op, const Step& step, const Line* lines) const {
        u32 in_tag_bank[TAG_BANKS] = {}, tags = 0, banks = step.bank_cycles;
        for (u32 n = 0; n < step.lines; ++n) tags = max(tags, ++in_tag_bank[lines[n].number % TAG_BANKS]);
        // With hashed addresses, no stride fills a bank much deeper than chance does.
        if (chip.l0_hashes) banks = min(banks, op.dwords + 3u), tags = min(tags, step.lines / TAG_BANKS + 2);
        return max(max<f32>(op.cycles, op.dwords * chip.l0_dword_cycles),
                   max(banks * chip.l0_bank_cycles, tags * chip.l0_tag_cycles));
    }

    // The whole grid decides what share of a stream's fresh lines each level serves. Each such line adds those shares
    // to a debt, and a miss goes to the farthest level that is owed a line. So the bytes come out right even where
    // workgroups of this WGP share lines.
    INLINE void owe(const Line& line) {
        for (u32 at = line.stream * LEVELS; at < (line.stream + 1) * LEVELS; ++at)
            job.debts[at] += line.fresh * job.shares[at];
    }
    INLINE Level take_debt(u32 stream) {
        f32* debts = job.debts + stream * LEVELS;
        u32 level = DRAM;
        while (level > L1 && debts[level] < 0.5f) --level;
        debts[level] -= 1;
        return Level(level);
    }

    INLINE Cycle miss(const Line& line, u64 number, u32 cu, bool past_l1, f64 now) {
        Cycle* beside = past_l1 ? nullptr : cus[!cu].l0.find(number);
        if (beside && !chip.cycles_per_line[L1]) ++job.arrivals[line.stream];
        if (beside) return max<f64>(pass(L1, now) + chip.latency[L1], *beside);
        // What this CU's own traffic drove out of the L0, its neighbours' has driven out of the L1, unless they use it.
        if (!line.fresh) job.debts[line.stream * LEVELS + L2] += 1 - job.shares[line.stream * LEVELS + L1];
        Level level = max(take_debt(line.stream), past_l1 ? L2 : L1);
        job.arrivals[line.stream] += level > L1 || !chip.cycles_per_line[L1];
        return pass(level, now) + chip.latency[level];
    }

    // When a line from `level` has had its turn there and at every nearer one. A card without an L1 has the L2 there.
    INLINE f64 pass(Level level, f64 now, f32 share = 1) {
        f64 done = now;
        if (!chip.cycles_per_line[L1]) level = max(level, L2);
        for (u32 each = L1; each <= level; ++each, share = each > L2 ? 1 : share) {
            done = max(done, levels[each].serve(now, share * chip.cycles_per_line[each], chip.slack_cycles));
            job.lines[each] += share;
        }
        return done;
    }

    template <class Source>
    INLINE Cycle through(Cache& cache, u64 line, Cycle now, Source source) {
        if (Cycle* arrival = cache.find(line)) return *arrival;
        Level level = source();
        Cycle arrival = pass(level, now) + chip.latency[level];
        cache.insert(line, arrival);
        return arrival;
    }

    Job& job;
    const Chip& chip;
    Cu cus[CUS];
    Port banks[CUS], levels[LEVELS];
    Cache scalar_cache, code_cache;
};
