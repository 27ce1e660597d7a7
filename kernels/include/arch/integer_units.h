// Products of int8 fragments from LDS tiles, one group of 32 values deep, on each chip's matrix unit or on dot4.
//
// A product multiplies `rows` rows of one tile by `columns` rows of another. A lane gets the sums of `lane_rows` rows
// with `lane_columns` columns: row(i) and column(j) say which. Whatever goes with each row, such as its scale, is best
// kept at slot(row), where a lane's rows are neighbours. Groups enter the tiles through arrange().
#pragma once

#include "../bytes.h"

namespace wb {

enum class IntegerUnit { matrix, dot4 };

template <IntegerUnit kUnit>
struct IntegerProduct;

// Every lane works alone. Lanes that share a row or a column read the same address, which LDS broadcasts.
template <>
struct IntegerProduct<IntegerUnit::dot4> {
    static constexpr int rows = 8, columns = 4, lane_rows = 1, lane_columns = 1;
    using Left = Words<8>;
    using Right = Words<8>;
    using Sums = Vec<i32, 1>;

    static WB_DEVICE u32 row(int) { return lane_id() % rows; }
    static WB_DEVICE u32 column(int) { return lane_id() / rows; }
    static WB_DEVICE u32 slot(u32 row) { return row; }
    static WB_DEVICE Words<8> arrange(Words<8> group) { return group; }

    template <class Tile>
    static WB_DEVICE Left left(const Tile& tile, u32 first, u32 k) {
        return tile.template read_below<rows, Left>(first, row(0), k);
    }
    template <class Tile>
    static WB_DEVICE Right right(const Tile& tile, u32 first, u32 k) {
        return tile.template read_below<columns, Right>(first, column(0), k);
    }

    // `start` plus the products of the whole group (kValues = 32) or of its run `part` (16), as [i][j].
    template <int kValues>
    static WB_DEVICE Sums multiply(const Left& a, const Right& b, int part, i32 start) {
        WB_UNROLL
        for (int i = 4 * part; i < 4 * part + kValues / 4; ++i) start = dot4(a[i], b[i], start);
        return {start};
    }
};

#if WB_SM >= 800
template <>
struct IntegerProduct<IntegerUnit::matrix> {
    static constexpr int rows = 16, columns = 8, lane_rows = 2, lane_columns = 2;
    using Left = Words<4>;
    using Right = Words<2>;
    using Sums = Vec<i32, 4>;

    static WB_DEVICE u32 row(int i) { return lane_id() / 4 + 8 * i; }
    static WB_DEVICE u32 column(int j) { return lane_id() % 4 * 2 + j; }
    static WB_DEVICE u32 slot(u32 row) { return row / 16 * 16 + row % 8 * 2 + row / 8 % 2; }
    static WB_DEVICE Words<8> arrange(Words<8> group) { return group; }

    template <class Tile>
    static WB_DEVICE Left left(const Tile& tile, u32 first, u32 k) {
        const u32 at =
            lds_address(tile.bytes) + Tile::template offset<16>(first, lane_id() % 16, k + lane_id() / 16 * 16);
        Left a;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                     : "r"(at));
        return a;
    }
    template <class Tile>
    static WB_DEVICE Right right(const Tile& tile, u32 first, u32 k) {
        const u32 at =
            lds_address(tile.bytes) + Tile::template offset<8>(first, lane_id() % 8, k + lane_id() / 8 % 2 * 16);
        Right b;
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];" : "=r"(b[0]), "=r"(b[1]) : "r"(at));
        return b;
    }

    template <int kValues>
    static WB_DEVICE Sums multiply(const Left& a, const Right& b, int part, i32 start) {
        Sums d;
        if constexpr (kValues == 32) {
            asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, "
                "%10, %10, %10};"
                : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
                : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(start));
        } else {
            asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%7, %7, %7, %7};"
                : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
                : "r"(a[2 * part]), "r"(a[2 * part + 1]), "r"(b[part]), "r"(start));
        }
        return d;
    }
};
#elif WB_RDNA >= 3
// On gfx11 both halves of the wave hold all of a row, and the sums alternate between them. On gfx12 each half holds 8
// of a run's 16 values, so arrange() interleaves the two runs and one 16-byte load serves both.
template <>
struct IntegerProduct<IntegerUnit::matrix> {
    static constexpr bool mirrored = WB_RDNA == 3;
    static constexpr int rows = 16, columns = 16, lane_rows = 8, lane_columns = 1;
    using Left = Vec<Native<i32, mirrored ? 4 : 2>, 2>;
    using Right = Left;
    using Sums = Vec<i32, 8>;

    static WB_DEVICE u32 row(int i) { return mirrored ? 2 * i + lane_id() / 16 : lane_id() / 16 * 8 + i; }
    static WB_DEVICE u32 column(int) { return lane_id() % 16; }
    static WB_DEVICE u32 slot(u32 row) { return mirrored ? row / 16 * 16 + row % 2 * 8 + row / 2 % 8 : row; }
    static WB_DEVICE Words<8> arrange(Words<8> w) {
        return mirrored ? w : Words<8>{w[0], w[1], w[4], w[5], w[2], w[3], w[6], w[7]};
    }

    template <class Tile>
    static WB_DEVICE Left left(const Tile& tile, u32 first, u32 k) {
        return tile.template read_below<16, Left>(first, lane_id() % 16, mirrored ? k : k + lane_id() / 16 * 16);
    }
    template <class Tile>
    static WB_DEVICE Right right(const Tile& tile, u32 first, u32 k) {
        return left(tile, first, k);
    }

    template <int kValues>
    static WB_DEVICE Sums multiply(const Left& a, const Right& b, int part, i32 start) {
        Native<i32, 8> sums = start;
        WB_UNROLL
        for (int run = part; run < part + kValues / 16; ++run) {
#if WB_RDNA == 3
            sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a[run], true, b[run], sums, false);
#else
            sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a[run], true, b[run], sums, false);
#endif
        }
        return bit_cast<Sums>(sums);
    }
};
#endif

}  // namespace wb
