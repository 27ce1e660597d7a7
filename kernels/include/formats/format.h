// What every weight format's decoder is made of.
//
// A decoder is a struct that stands for one run of 16 consecutive weights. Its members are the fields of the block that
// the run needs, its constructor loads them, and decode() turns them into int8 codes and a scale. Kernels construct
// early and decode late. Where a lane takes neighbouring runs, the compiler merges the loads and arithmetic they share.
#pragma once

#include "../arch/unaligned.h"
#include "../bytes.h"

namespace wb {

constexpr int run_values = 16;
constexpr int group_values = 32;  // activations that share a scale

// Weight i is `scale * (byte i of codes - Format::zero) - minimum`.
struct Run {
    Words<4> codes;
    f32 scale;
    f32 minimum = 0;
};

using Block = Address;

// A decoder's base. It overrides the defaults that do not hold for it.
template <int kValues, int kBytes>
struct Blocks {
    static constexpr int block_values = kValues, block_bytes = kBytes;
    static constexpr int zero = 0;           // the code of a zero weight
    static constexpr int scale_values = 32;  // weights that share a scale: 16 or 32
    static constexpr bool has_minimum = false;
    static constexpr bool has_two_bit_fields = false;  // a byte then has a field of each of runs r, r + 2, r + 4, r + 6
    static constexpr int f16_gain = 1;  // keeps scales that are fractions of an f16 from losing bits as subnormals

    // Every thread calls this once before it decodes. It may fill a table in LDS.
    static constexpr u32 table_bytes = 0;
    template <int kThreads>
    static WB_DEVICE void prepare() {}

    // Element `index` of the array of T that starts at byte kAt of the block.
    template <class T, int kAt>
    using Field = Element<T, kAt, alignment_of(kBytes | kAt | sizeof(T))>;
};

// The four words that `word(0)` to `word(3)` give.
template <class Function>
WB_DEVICE Words<4> four_words(Function word) {
    return {word(0), word(1), word(2), word(3)};
}

// Field `which` of the kBits-wide fields in each of 16 bytes, moved to bit kTo.
template <int kBits, int kTo = 0>
WB_DEVICE Words<4> fields(Words<4> bytes, u32 which) {
    constexpr u32 mask = each_byte(((1 << kBits) - 1) << kTo);
    return four_words(
        [&](int i) { return (kTo ? rotate_right(bytes[i], kBits * which - kTo) : bytes[i] >> kBits * which) & mask; });
}

WB_DEVICE Words<4> operator|(Words<4> a, Words<4> b) {
    return four_words([&](int i) { return a[i] | b[i]; });
}

// Low (which = 0) or high nibbles, as indices into 16 levels: eight of one sign, then eight of the other.
WB_DEVICE Words<4> levels_of(Words<4> levels, Words<4> nibbles, u32 which) {
    return four_words([&](int i) { return look_up_nibbles(levels, nibbles[i], which); });
}

// Word i of the kWords words that a lane takes. With fewer than four, lanes share a run, and this one has `part` of it.
template <int kWords>
WB_DEVICE u32 word_of(const Words<4>& run, u32 part, int i) {
    u32 word = run[i % 4];
    WB_UNROLL
    for (int other = 1; other < 4 / kWords; ++other) word = part == other ? +run[other * kWords + i] : +word;
    return word;
}

// With kWanted, a format's runs in the order in which neighbours share the most bytes, so that a slice loads the
// fewest.
template <class Format, bool kWanted>
struct BySharedBytes : Format {
    static WB_DEVICE u32 original(u32 run) {
        return kWanted && Format::has_two_bit_fields ? (run & ~7u) | run % 4 * 2 | run / 4 % 2 : run;
    }

    BySharedBytes() = default;
    WB_DEVICE BySharedBytes(Block block, u32 run) : Format(block, original(run)) {}
    WB_DEVICE Run decode(u32 run) const { return Format::decode(original(run)); }
};

// kRuns consecutive runs of one row, loaded but not yet decoded. Slice s starts at run `s * kRuns`.
template <class Format, int kRuns>
struct Slice {
    static constexpr int block_runs = Format::block_values / run_values;
    Format runs[kRuns];

    Slice() = default;
    WB_DEVICE Slice(Address row, u32 slice) {
        WB_UNROLL
        for (int i = 0; i < kRuns; ++i) {
            const u32 block = kRuns < block_runs ? slice / maximum(block_runs / kRuns, 1)
                                                 : slice * (kRuns / block_runs) + i / block_runs;
            runs[i] = Format(row + block * Format::block_bytes, run_in_block(slice, i));
        }
    }

    // `slice` matters only for its place in the block, so one that is constant over a loop saves work.
    WB_DEVICE Run decode(u32 slice, int i) const { return runs[i].decode(run_in_block(slice, i)); }

    static WB_DEVICE u32 run_in_block(u32 slice, int i) { return slice * kRuns % block_runs | i % block_runs; }
};

}  // namespace wb
