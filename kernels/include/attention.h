// What the forms of flash attention share: where a column's data lies, and how softmaxes over parts of the keys merge.
//
// A column is one query of one head. The query heads that share a KV head are packed side by side, so that even a
// single token's columns share every key and value that is loaded.
#pragma once

#include "arch/prefetch.h"
#include "shape.h"
#include "split_k.h"

namespace wb {

struct AttentionShape {
    u32 keys, queries, query_heads;
    Divisor group;  // query heads per KV head
    f32 scale;
};

// The columns of one workgroup: grid axis x picks them, and y the KV head. Where tiles differ in their work, kByWork
// trades the axes, so that the longest tiles of all heads start first.
template <int kHead, int kColumns, bool kByWork = false>
struct Columns {
    static constexpr int head_size = kHead, most = kColumns;
    const AttentionShape& shape;

    WB_DEVICE u32 kv_head() const { return kByWork ? workgroup_x() : workgroup_y(); }
    WB_DEVICE u32 total() const { return shape.queries * shape.group.value; }
    WB_DEVICE u32 tiles() const { return ceil_div<u32>(total(), kColumns); }
    // From the last tile back: under a causal mask that one has the most to do, and should not start last.
    WB_DEVICE u32 tile_of_head() const { return tiles() - 1 - (kByWork ? workgroup_y() : workgroup_x()); }
    WB_DEVICE u32 first() const { return tile_of_head() * kColumns; }
    WB_DEVICE u32 count() const { return minimum<u32>(total() - first(), kColumns); }
    WB_DEVICE u32 tile() const { return kv_head() * tiles() + tile_of_head(); }
    WB_DEVICE u32 query(u32 column) const { return shape.group.quotient(first() + column); }
    WB_DEVICE u32 head(u32 column) const {
        return kv_head() * shape.group.value + shape.group.remainder(first() + column);
    }

    // In bytes, but for the output's, which is in values.
    WB_DEVICE u64 kv_offset(u32 key) const { return (u64(kv_head()) * shape.keys + key) * kHead * 2; }
    WB_DEVICE u32 q_offset(u32 column) const { return (head(column) * shape.queries + query(column)) * kHead * 4; }
    WB_DEVICE u32 mask_offset(u32 column) const { return query(column) * shape.keys * 2; }
    WB_DEVICE u32 output_offset(u32 column) const { return (query(column) * shape.query_heads + head(column)) * kHead; }

    // Asks L2 for the queries of a workgroup that starts about when this one ends, and would otherwise wait for DRAM.
    template <int kThreads>
    WB_DEVICE void prefetch_successor(const u8* q) const {
        constexpr u32 resident_workgroups = 128, lines = kHead * 4 / line_bytes;
        const u32 tiles_on = ceil_div(resident_workgroups, shape.group.quotient(shape.query_heads));
        if (!kByWork || tile_of_head() < tiles_on) return;
        for (u32 i = thread_id(); i < kColumns * lines; i += kThreads)
            prefetch_line(q + q_offset(i / lines - tiles_on * kColumns) + i % lines * line_bytes);
    }
};

// The running state of one column's softmax: weights are 2^(score * log2_e - peak), and `total` is their sum.
//
// The peak is a rounded product, and for a huge score that error alone would overflow the weight. Such scores have no
// fraction left, and only the largest counts, so they take the exact factor 2.
struct Softmax {
    static constexpr f32 huge = 0x1p24f;
    f32 peak = -0x1.fffffep127f;  // finite, so that a run of hidden keys gives weights of 0 and not NaN
    f32 total = 0;

    // Makes room for a larger peak. What was weighted so far must be multiplied by the result.
    WB_DEVICE f32 raise(f32 candidate) {
        const f32 before = peak;
        peak = maximum(peak, candidate);
        const f32 factor = fast_exp2(before - peak);
        total *= factor;
        return factor;
    }

    WB_DEVICE f32 admit(f32 score) { return raise(score * (absolute(score) < huge ? log2_e : 2)); }

    WB_DEVICE f32 weigh(f32 score) {
        const f32 weight = fast_exp2(multiply_add(score, absolute(peak) < 2 * huge ? log2_e : 2, -peak));
        total += weight;
        return weight;
    }
};

// One column's attention over a part of the keys, not yet divided by the total.
template <int kHead>
struct alignas(16) Attended {
    f32 values[kHead];
    f32 peak, total;
};

// Merges kParts parts of each column, in order. All threads share the work, four values at a time, and pass their
// results to `emit(column, dimension, values, softmax)`.
template <int kThreads, int kParts, int kHead, int kColumns, class Emit>
WB_DEVICE void merge_parts(const Attended<kHead> (*parts)[kColumns], u32 columns, Emit emit) {
    WB_NO_UNROLL
    for (u32 first = thread_id() * 4; first < columns * kHead; first += kThreads * 4) {
        const u32 column = first / kHead, dimension = first % kHead;
        Softmax softmax;
        Vec<f32, 4> sums = {};
#pragma unroll 8
        for (int index = 0; index < kParts; ++index) {
            const Attended<kHead>& part = parts[index][column];
            const auto values = load<Vec<f32, 4>>(part.values + dimension);
            const f32 kept = softmax.raise(part.peak), weight = fast_exp2(part.peak - softmax.peak);
            softmax.total += part.total * weight;
            WB_UNROLL
            for (int i = 0; i < 4; ++i) sums[i] = multiply_add(values[i], weight, sums[i] * kept);
        }
        emit(column, dimension, sums, softmax);
    }
}

// Where a workgroup's results go: to the output, or with kSplits workgroups on the keys, through `shares` to the last.
template <int kThreads, int kSplits, int kHead, int kColumns, bool kByWork = false>
struct AttentionOutput {
    Columns<kHead, kColumns, kByWork> columns;
    f32* output;
    Attended<kHead> (*shares)[kColumns];  // [tile][split][column]
    u32* arrivals;

    WB_DEVICE Attended<kHead>& own_share(u32 column) const {
        return shares[columns.tile() * kSplits + workgroup_z()][column];
    }

    WB_DEVICE void write(u32 column, u32 dimension, Vec<f32, 4> values, Softmax softmax) const {
        const f32 inverse = fast_reciprocal(softmax.total);
        WB_UNROLL
        for (int i = 0; i < 4; ++i) values[i] *= inverse;
        store(output + columns.output_offset(column) + dimension, values);
    }

    // Takes the parts that the workgroup's kTeams teams have left in LDS.
    template <int kTeams>
    WB_DEVICE void merge_teams(const Attended<kHead> (*parts)[kColumns]) const {
        barrier();
        merge_parts<kThreads, kTeams>(parts, columns.count(),
                                      [&](u32 column, u32 dimension, auto values, Softmax softmax) {
                                          if constexpr (kSplits == 1) return write(column, dimension, values, softmax);
                                          Attended<kHead>& share = own_share(column);
                                          store(share.values + dimension, values);
                                          if (dimension == 0) share.peak = softmax.peak, share.total = softmax.total;
                                      });
    }

    WB_DEVICE void merge_splits() const {
        if constexpr (kSplits > 1) {
            if (!last_to_arrive(arrivals + columns.tile(), kSplits)) return;
            merge_parts<kThreads, kSplits>(shares + columns.tile() * kSplits, columns.count(),
                                           [&](auto... merged) { write(merged...); });
        }
    }
};

}  // namespace wb
