// What multiplies 16 x 16 fragments on each generation, and which lane holds which value. Kernels use matrix.h.
//
// Every unit computes sums[i][j] += a[i][:] . b[j][:], where both operands have k along their rows. A unit states:
//   a_row(line), b_row(line)   the rows of each operand that this lane holds, a_lines and b_lines of them
//   k_groups, k_group()        how many lanes divide a row's k between them, and which of them this is
//   words                      registers per line in one multiply()
//   piece_bytes(step)          the contiguous run of a row that a lane takes before the next k_group's run
//   sum_i(index), sum_j(index) where the lane's 8 sums lie: sum e is at sum_i(e % sum_is), sum_j(e / sum_is)
//   sum_run                    how many of those at a time have consecutive i
// The order of k is free as long as both operands agree, so a lane takes contiguous runs wherever it can.
#pragma once

#include "async_copy.h"
#include "lanes.h"

namespace wb {

// Four lanes share each j. This is NVIDIA's layout of sums, and it suits plain vector instructions too.
struct QuadSums {
    static constexpr int sum_is = 4, sum_js = 2, sum_run = 2;
    static WB_DEVICE u32 sum_i(int index) { return lane_id() % 4 * 2 + index % 2 + index / 2 * 8; }
    static WB_DEVICE u32 sum_j(int index) { return lane_id() / 4 + index * 8; }

    template <class Combine>
    static WB_DEVICE f32 across_i(f32 x, Combine combine) {
        return butterfly<2, 1, Exchange::dpp>(x, combine);
    }
};

// No matrix instructions: each lane reads the 4 + 2 rows that its own 8 sums need. For RDNA2, and for f32 on RDNA.
template <class T, class Sum>
struct VectorUnit : QuadSums {
    static constexpr bool is_matrix = false;
    static constexpr int a_lines = 4, b_lines = 2, k_groups = 1, words = 4;
    static WB_DEVICE u32 a_row(int line) { return sum_i(line); }
    static WB_DEVICE u32 b_row(int line) { return sum_j(line); }
    static WB_DEVICE u32 k_group() { return 0; }
    static WB_CONSTEXPR int piece_bytes(int) { return 16; }

    // f16 sums are pairs: even k in the low half, odd k in the high one.
    using Sums = Vec<Conditional<is_same<Sum, f16>, f16x2, f32>, 8>;

    static WB_DEVICE void multiply(Sums& sums, const Vec<Words<4>, 4>& a, const Vec<Words<4>, 2>& b) {
        WB_UNROLL
        for (int word = 0; word < words; ++word) {
            WB_UNROLL
            for (int e = 0; e < 8; ++e) {
                const u32 x = a[e % 4][word], y = b[e / 4][word];
                if constexpr (is_same<Sum, f16>) {
                    sums[e] = multiply_add(f16x2{x}, f16x2{y}, sums[e]);
                } else if constexpr (is_same<T, f32>) {
                    sums[e] = multiply_add(bit_cast<f32>(x), bit_cast<f32>(y), sums[e]);
                } else {
                    sums[e] = dot2(Pair<T>{x}, Pair<T>{y}, sums[e]);
                }
            }
        }
    }

    static WB_DEVICE Vec<f32, 8> widen(const Sums& sums) {
        Vec<f32, 8> wide;
        WB_UNROLL
        for (int e = 0; e < 8; ++e) {
            if constexpr (is_same<Sum, f16>) wide[e] = to_f32(sums[e].low()) + to_f32(sums[e].high());
            if constexpr (is_same<Sum, f32>) wide[e] = sums[e];
        }
        return wide;
    }

    // Sums, rounded to 16 bits, as the b operands of a product over i. This unit takes two steps for the 16 values.
    static WB_DEVICE Vec<Vec<Words<4>, 2>, 2> as_b(const Words<4>& pairs) {
        Vec<Vec<Words<4>, 2>, 2> steps;
        WB_UNROLL
        for (int p = 0; p < 4; ++p) {
            const u32 x = pairs[p];
            steps[p % 2][p / 2] = {from_quad<0>(x), from_quad<1>(x), from_quad<2>(x), from_quad<3>(x)};
        }
        return steps;
    }
};

#if WB_RDNA >= 3
// What the two generations of WMMA share: a lane holds row l % 16 of each operand, and column l % 16 of the sums.
struct WmmaLanes {
    static constexpr bool is_matrix = true;
    static constexpr int a_lines = 1, b_lines = 1, sum_is = 8, sum_js = 1;
    static WB_DEVICE u32 half_wave() { return lane_id() / 16; }
    static WB_DEVICE u32 a_row(int) { return lane_id() % 16; }
    static WB_DEVICE u32 b_row(int) { return lane_id() % 16; }
    static WB_DEVICE u32 sum_j(int) { return lane_id() % 16; }

    template <class Combine>
    static WB_DEVICE f32 across_i(f32 x, Combine combine) {
        return combine(x, exchange_xor<16>(x));
    }
};
#endif

#if WB_RDNA == 3
// RDNA3 and 3.5: a lane holds all 16 k, and lanes 16 to 31 must mirror lanes 0 to 15.
template <class T, class Sum>
struct MatrixUnit : WmmaLanes {
    static constexpr int k_groups = 1, words = 8, sum_run = 1;
    static WB_DEVICE u32 k_group() { return 0; }
    static WB_CONSTEXPR int piece_bytes(int) { return 32; }
    static WB_DEVICE u32 sum_i(int index) { return 2 * index + half_wave(); }

    // f16 sums use the low half of each register.
    using Sums = Conditional<is_same<Sum, f16>, Native<_Float16, 16>, Native<f32, 8>>;

    static WB_DEVICE void multiply(Sums& sums, const Vec<Words<8>, 1>& a, const Vec<Words<8>, 1>& b) {
        using Operand = Native<Conditional<is_same<T, f16>, _Float16, i16>, 16>;
        const auto x = bit_cast<Operand>(a), y = bit_cast<Operand>(b);
        if constexpr (is_same<Sum, f16>) {
            sums = __builtin_amdgcn_wmma_f16_16x16x16_f16_w32(x, y, sums, false);
        } else if constexpr (is_same<T, f16>) {
            sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, sums);
        } else {
            sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(x, y, sums);
        }
    }

    static WB_DEVICE Vec<f32, 8> widen(const Sums& sums) {
        if constexpr (is_same<Sum, f16>)
            return bit_cast<Vec<f32, 8>>(__builtin_convertvector(sums.even, Native<f32, 8>));
        if constexpr (is_same<Sum, f32>) return bit_cast<Vec<f32, 8>>(sums);
    }

    // One half of the wave has the even i and the other the odd: trade, and interleave.
    static WB_DEVICE Vec<Vec<Words<8>, 1>, 1> as_b(const Words<4>& pairs) {
        const u32 low_halves = half_wave() ? 0x01000504 : 0x05040100, high_halves = low_halves + 0x02020202;
        Words<8> line;
        WB_UNROLL
        for (int p = 0; p < 4; ++p) {
            const u32 theirs = exchange_xor<16>(pairs[p]);
            line[2 * p] = __builtin_amdgcn_perm(theirs, pairs[p], low_halves);
            line[2 * p + 1] = __builtin_amdgcn_perm(theirs, pairs[p], high_halves);
        }
        return {{{{line}}}};
    }
};

#elif WB_RDNA == 4
// RDNA4: each half of the wave holds half of k.
template <class T, class Sum>
struct MatrixUnit : WmmaLanes {
    static constexpr int k_groups = 2, words = 4, sum_run = 8;
    static WB_DEVICE u32 k_group() { return half_wave(); }
    static WB_CONSTEXPR int piece_bytes(int step) { return step / k_groups * sizeof(T); }
    static WB_DEVICE u32 sum_i(int index) { return 8 * half_wave() + index; }

    using Sums = Native<Conditional<is_same<Sum, f16>, _Float16, f32>, 8>;

    static WB_DEVICE void multiply(Sums& sums, const Vec<Words<4>, 1>& a, const Vec<Words<4>, 1>& b) {
        using Operand = Native<Conditional<is_same<T, f16>, _Float16, i16>, 8>;
        const auto x = bit_cast<Operand>(a), y = bit_cast<Operand>(b);
        if constexpr (is_same<Sum, f16>) {
            sums = __builtin_amdgcn_wmma_f16_16x16x16_f16_w32_gfx12(x, y, sums);
        } else if constexpr (is_same<T, f16>) {
            sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, sums);
        } else {
            sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(x, y, sums);
        }
    }

    static WB_DEVICE Vec<f32, 8> widen(const Sums& sums) {
        return bit_cast<Vec<f32, 8>>(__builtin_convertvector(sums, Native<f32, 8>));
    }

    static WB_DEVICE Vec<Vec<Words<4>, 1>, 1> as_b(const Words<4>& pairs) { return {{{{pairs}}}}; }
};

#elif WB_NVIDIA
// Two mma.sync of 16 x 8 sums. Our b is the instruction's A, so that j lies across lanes as it does on RDNA.
// f32 operands are rounded to TF32, as ggml and cuBLAS do.
template <class T, class Sum>
struct MatrixUnit : QuadSums {
    static constexpr bool is_matrix = true;
    static constexpr int a_lines = 2, b_lines = 2, k_groups = 4, words = 2;
    static WB_DEVICE u32 a_row(int line) { return sum_j(line); }
    static WB_DEVICE u32 b_row(int line) { return sum_j(line); }
    static WB_DEVICE u32 k_group() { return lane_id() % 4; }
    // A step of 16 keeps the instruction's own order, which ldmatrix delivers.
    static WB_CONSTEXPR int piece_bytes(int step) { return step == 16 ? 4 : 16; }

    using Sums = Conditional<is_same<Sum, f16>, Words<4>, Vec<f32, 8>>;

    static WB_DEVICE u32 rounded(u32 x) {
        if constexpr (is_same<T, f32>) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(x) : "f"(bit_cast<f32>(x)));
        return x;
    }

    static WB_DEVICE void multiply(Sums& sums, const Vec<Words<2>, 2>& a, const Vec<Words<2>, 2>& b) {
#define WB_OPERANDS                                                                             \
    "r"(rounded(b[0][0])), "r"(rounded(b[1][0])), "r"(rounded(b[0][1])), "r"(rounded(b[1][1])), \
        "r"(rounded(a[line][0])), "r"(rounded(a[line][1]))
#define WB_MMA(shape, type)                                                                                  \
    asm("mma.sync.aligned." shape ".row.col.f32." type "." type                                              \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                               \
        : "+f"(sums[2 * line]), "+f"(sums[2 * line + 1]), "+f"(sums[2 * line + 4]), "+f"(sums[2 * line + 5]) \
        : WB_OPERANDS)
        WB_UNROLL
        for (int line = 0; line < 2; ++line) {
            if constexpr (is_same<Sum, f16>) {
                asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
                    : "+r"(sums[line]), "+r"(sums[line + 2])
                    : WB_OPERANDS);
            } else if constexpr (is_same<T, f16>) {
                WB_MMA("m16n8k16", "f16");
            } else if constexpr (is_same<T, bf16>) {
                WB_MMA("m16n8k16", "bf16");
            } else {
                WB_MMA("m16n8k8", "tf32");
            }
        }
#undef WB_MMA
#undef WB_OPERANDS
    }

    static WB_DEVICE Vec<f32, 8> widen(const Sums& sums) { return to_f32(bit_cast<Vec<Sum, 8>>(sums)); }

    static WB_DEVICE Vec<Vec<Words<2>, 2>, 1> as_b(const Words<4>& pairs) {
        return bit_cast<Vec<Vec<Words<2>, 2>, 1>>(pairs);
    }

    // One ldmatrix: 16 rows of 32 bytes from `first` on, in the register order that each operand needs.
    template <bool kIsA, class Tile>
    static WB_DEVICE Vec<Words<2>, 2> read_whole(const Tile& tile, u32 first, u32 k) {
        const u32 quarter = lane_id() / 8, line = kIsA ? quarter / 2 : quarter % 2,
                  word = kIsA ? quarter % 2 : quarter / 2;
        const u8* row =
            tile.bytes + Tile::template offset<16>(first, line * 8 + lane_id() % 8, k + word * 16 / sizeof(T));
        Words<4> x;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                     : "r"(lds_address(row))
                     : "memory");
        return bit_cast<Vec<Words<2>, 2>>(kIsA ? x : Words<4>{x[0], x[2], x[1], x[3]});
    }
};
#endif

constexpr bool has_ldmatrix = WB_NVIDIA;

// The fastest unit for a type.
#if WB_NVIDIA
template <class T, class Sum>
using BestUnit = MatrixUnit<T, Sum>;
#elif WB_RDNA >= 3
template <class T, class Sum>
using BestUnit = Conditional<is_same<T, f32>, VectorUnit<T, Sum>, MatrixUnit<T, Sum>>;
#else
template <class T, class Sum>
using BestUnit = VectorUnit<T, Sum>;
#endif

}  // namespace wb
