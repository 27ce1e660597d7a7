// A row-major tile in LDS that owns its layout, so that no kernel computes an LDS address.
#pragma once

#include "platform.h"

namespace wb {

// CuTe's Swizzle<B, M, S> on element offsets: the B bits from bit M + S are XORed into the B bits from bit M.
template <int BITS, int BASE, int SHIFT>
struct Swizzle {
    static_assert(SHIFT >= BITS, "a swizzle's source and target bits must not overlap");
    static constexpr int run = BITS ? 1 << BASE : 1 << 20;      // elements that stay together
    static constexpr int span = BITS ? 1 << (BASE + BITS) : 1;  // elements that trade places
    static constexpr int period = BITS ? span << SHIFT : 1;     // elements after which the pattern repeats
    static WB_CONSTEXPR u32 apply(u32 offset) { return offset ^ (offset >> SHIFT & ((1 << BITS) - 1) << BASE); }
};
using NoSwizzle = Swizzle<0, 0, 0>;

// The swizzle that a parameter names: WB_SWIZZLE(none), WB_SWIZZLE(b3m3s3), or a macro that expands to either.
WB_CONSTEXPR int swizzle_number(const char* name, int which) { return name[0] == 'b' ? name[2 * which + 1] - '0' : 0; }
#define WB_SWIZZLE_NAMED(name) \
    wb::Swizzle<wb::swizzle_number(#name, 0), wb::swizzle_number(#name, 1), wb::swizzle_number(#name, 2)>
#define WB_SWIZZLE(name) WB_SWIZZLE_NAMED(name)

// ROWS x COLUMNS elements, with PAD bytes after each row. The swizzle permutes the offsets `row * COLUMNS + column` of
// the unpadded tile, and the padding is inserted afterwards, so any pad goes with any swizzle.
template <class T, int ROWS, int COLUMNS, int PAD = 0, class Layout = NoSwizzle>
struct alignas(16) LdsTile {
    using Element = T;
    static constexpr int rows = ROWS, columns = COLUMNS;
    static constexpr int row_bytes = COLUMNS * sizeof(T) + PAD;
    static constexpr int run_bytes = Layout::run * sizeof(T);
    static constexpr int alignment = minimum(alignment_of(row_bytes), run_bytes);
    static_assert(PAD % sizeof(T) == 0, "the pad must hold whole elements");
    static_assert(ROWS * COLUMNS % Layout::span == 0, "the swizzle would move elements out of the tile");

    u8 bytes[ROWS * row_bytes];

    static WB_CONSTEXPR u32 offset(u32 row, u32 column) {
        if constexpr (Layout::span == 1) return row * row_bytes + column * sizeof(T);
        const u32 element = Layout::apply(row * COLUMNS + column);
        return element * sizeof(T) + (COLUMNS % Layout::span == 0 ? row : element / COLUMNS) * PAD;
    }

    // The same for row `first + row`, where `first` is a multiple of STEP and `row` is less. If the swizzle repeats
    // every STEP rows, `first` only adds to the address, and a constant one costs neither a register nor an
    // instruction.
    template <int STEP>
    static WB_CONSTEXPR u32 offset(u32 first, u32 row, u32 column) {
        if constexpr (STEP * COLUMNS % Layout::period == 0) return first * row_bytes + offset(row, column);
        return offset(first + row, column);
    }

    // Reads a V that starts at a multiple of its own size within the row, at most WIDTH bytes at a time.
    template <class V = T, int WIDTH = 16>
    WB_DEVICE V read(u32 row, u32 column) const {
        return read_below<1, V, WIDTH>(0, row, column);
    }

    template <int STEP, class V, int WIDTH = 16>
    WB_DEVICE V read_below(u32 first, u32 row, u32 column) const {
        constexpr int piece = minimum(alignment_of(sizeof(V)), minimum(WIDTH, run_bytes));
        Vec<detail::Access<piece>, sizeof(V) / piece> pieces;
        WB_UNROLL
        for (int i = 0; i < pieces.size; ++i) {
            const u8* from = bytes + offset<STEP>(first, row, column + i * piece / sizeof(T));
            pieces[i] = load<detail::Access<piece>, minimum(piece, alignment)>(from);
        }
        return bit_cast<V>(pieces);
    }

    template <class V>
    WB_DEVICE void write(u32 row, u32 column, const V& value) {
        write_below<1>(0, row, column, value);
    }

    template <int STEP, class V>
    WB_DEVICE void write_below(u32 first, u32 row, u32 column, const V& value) {
        constexpr int piece = minimum(alignment_of(sizeof(V)), run_bytes);
        const auto pieces = bit_cast<Vec<detail::Access<piece>, sizeof(V) / piece>>(value);
        WB_UNROLL
        for (int i = 0; i < pieces.size; ++i) {
            u8* to = bytes + offset<STEP>(first, row, column + i * piece / sizeof(T));
            store<minimum(piece, alignment)>(to, pieces[i]);
        }
    }
};

}  // namespace wb
