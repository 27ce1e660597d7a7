// WMMA: D = A B + C on 16 x 16 tiles, summed in f32 in order of k. Integer products are exact.
// A 16-bit sum is narrowed after every 2 products on gfx11 and every 4 on gfx12, as captures from cards show
// (ROCm/rocm-systems 12056): f16 to nearest, and bf16 toward zero.
//
// Lane l holds row l % 16 of A and column l % 16 of B, C and D. With h = l / 16, and e an element of that lane:
//            A and B                                          C and D
//   gfx11    k = e, the same in both halves of the wave       row 2e + h; 16-bit results take a register each
//   gfx12    k = 8h + e; for 16 bits, 8(e/4) + 4h + e%4       row 8h + e
// In a wave64, gfx11 has A and B four times over, and row 4e + h. On gfx12 the upper 32 lanes take over the upper half
// of each matrix's registers, if it has several.
#include "operands.h"

namespace {

enum Element { F16, BF16, IU8, IU4, FP8, BF8, F32, I32 };
constexpr u32 BITS[] = {16, 16, 16, 4, 8, 8, 32, 32};  // IU8 is taken in pairs of bytes, to half the depth
constexpr int SIDE = 16, SUMS = SIDE * SIDE / LANES;   // elements of C and D in a lane
using Line = Vector<f32, SIDE>;

// A or B as floats, or for IU8 as pairs of 16-bit integers: element e of every lane is one row.
struct Fragment {
    Row elements[16];
    const f32* at[32];  // the 16 values at each k

    // One register's elements. For integers, NEGATE means signed.
    template <Element type>
    INLINE static void unpack(const Wave& w, const Operand& operand, Row* to) {
        const Row& packed = w.v[operand.index];
        if (type == F16 && operand.plain() && !operand.high_negate) return widen_pairs(packed, to[0], to[1]);
        if (type <= BF16) return read_pairs(w, operand, type == F16 ? FLOAT16 : BFLOAT16, to[0], to[1]);
        if (type == IU8) {
            bool is_signed = operand.modifiers & Operand::NEGATE;
            EACH_OCTET {
                Halves bytes = load<Halves>(packed.lanes + first);
                store(&to[0][first], odd_bytes(bytes << 8, is_signed)),
                    store(&to[1][first], odd_bytes(bytes, is_signed));
            }
            return;
        }
        constexpr u32 bits = BITS[type];
        u32 kept = operand.modifiers & Operand::NEGATE ? ~0u : low_bits(bits);
        for (u32 e = 0; e < 32 / bits; ++e) EACH_LANE {
                u32 field = packed[lane] >> e * bits;
                f32 integer = i32(sign_extend(field, bits) & kept);
                to[e][lane] = as<u32>(type == FP8 ? from_fp8(field) : type == BF8 ? from_bf8(field) : integer);
            }
    }

    template <Element type, int depth, bool mirrored>
    INLINE void read(Wave& w, Instruction& i, int source) {
        constexpr int count = mirrored ? depth : depth / 2, per_register = 32 / BITS[type];
        constexpr int own = mirrored || count == per_register ? count : count * SIMD_LANES / LANES;
        Operand operand = i.src[source];
        if (mirrored) check_mirrored(w, i, source, &w.v[operand.index], count / per_register);
        for (int e = 0; e < own; e += per_register, ++operand.index) unpack<type>(w, operand, elements + e);
        for (int e = 0; e < count; ++e) {
            const f32* values = reinterpret_cast<const f32*>(&elements[e % own]) + e / own * SIMD_LANES;
            int k = mirrored || BITS[type] < 16 ? e : e / 4 * 8 + e % 4;
            at[k] = values;
            if (!mirrored) at[k + (BITS[type] < 16 ? count : 4)] = values + SIDE;
        }
    }

    static void check_mirrored(Wave& w, Instruction& i, int source, const Row* registers, int count) {
        using Bits = Vector<u32, SIDE>;
        for (int first = SIDE; first < LANES; first += SIDE) {
            Bits differences = {};
            for (int r = 0; r < count; ++r)
                differences |= load<Bits>(registers[r].lanes) ^ load<Bits>(registers[r].lanes + first);
            if (!__builtin_reduce_or(differences)) continue;
            int lane = 0;
            while (!differences[lane]) ++lane;
            return report(w, i, source ? UNMIRRORED_B : UNMIRRORED_A, first + lane);
        }
    }
};

// What a 16-bit accumulator keeps of each sum.
template <Element type>
INLINE void narrow(Line& sums) {
#ifdef __F16C__
    if constexpr (type == F16) {
        sums = __builtin_convertvector(__builtin_convertvector(sums, Vector<_Float16, SIDE>), Line);
        return;
    }
#endif
    for (int n = 0; n < SIDE; ++n) sums[n] = type == F16 ? from_half(to_half(sums[n])) : truncate_to_bfloat(sums[n]);
}

// With I32, the bits of `sums` are integers, and those of the factors are pairs of them.
template <Element type>
INLINE Line add_products(Line sums, const f32* left, Line right) {
    if (type != I32) return __builtin_elementwise_fma(*left - Line{}, right, sums);
    Halves pair = as<Halves>(load<i32>(left) - Words{});
    auto [low, high] = as<Pair<Halves>>(right);
    auto total = as<Pair<Words>>(sums);
    return as<Line>(Pair<Words>{total.low + multiply_add(pair, low), total.high + multiply_add(pair, high)});
}

template <Element type>
void accumulate(const Fragment& a, const Fragment& b, int depth, bool gfx11, Row (&sums)[SUMS]) {
    const int last_of_step = gfx11 ? 1 : 3;
    for (int e = 0; e < SUMS; e += SUMS / 4) {  // four rows at a time keep the host's multipliers busy
        Line lines[4];
        __builtin_memcpy(lines, &sums[e], sizeof lines);
        int first = gfx11 ? LANES / SIDE * e : e, next_pair = gfx11 ? 2 : LANES == 32 ? 1 : 4, next_h = gfx11 ? 1 : 8;
        for (int k = 0; k < depth; ++k) {
            Line right = load<Line>(b.at[k]);
#pragma unroll
            for (int n = 0; n < 4; ++n)
                lines[n] = add_products<type>(lines[n], a.at[k] + first + n / 2 * next_pair + n % 2 * next_h, right);
            if (type > BF16 || (k & last_of_step) != last_of_step) continue;
#pragma unroll
            for (Line& line : lines) narrow<type>(line);
        }
        __builtin_memcpy(&sums[e], lines, sizeof lines);
    }
}

// Where element e of C or D lies.
template <Element type>
Operand element_of(const Wave& w, Operand matrix, int e) {
    bool paired = type <= BF16 && w.machine->generation == 12;
    if (matrix.kind == Operand::VGPR) matrix.index += paired ? e / 2 : e;
    if (matrix.kind != Operand::VGPR)
        matrix.shift = 0;
    else if (paired)
        matrix.shift = e % 2 * 16;
    if (type <= BF16) matrix.modifiers |= Operand::SELECT, matrix.bits = 16;
    if (matrix.high_negate) matrix.modifiers |= Operand::ABSOLUTE;
    return matrix;
}

template <Element result, Element left, Element right = left, int depth = 16>
void wmma(Wave& w, Instruction& i) {
    check_wmma_order(w, i);
    Fragment a, b;
    bool gfx11 = w.machine->generation == 11 && depth == 16;
    constexpr int terms = left == IU8 ? depth / 2 : depth;
    if (gfx11)
        a.read<left, terms, depth == 16>(w, i, 0), b.read<right, terms, depth == 16>(w, i, 1);
    else
        a.read<left, terms, false>(w, i, 0), b.read<right, terms, false>(w, i, 1);
    Row sums[SUMS], integers[SUMS];
    for (int e = 0; e < SUMS; ++e) {
        Operand c = element_of<result>(w, i.src[2], e);
        Row& to = result == I32 ? integers[e] : sums[e];
        if (result <= BF16)
            read_floats16(w, c, result == F16 ? FLOAT16 : BFLOAT16, to);
        else if (c.plain())
            to = w.v[c.index];
        else
            read_row(w, c, BITS32, to);
        if (result == I32) sums[e] = {};
    }
    accumulate<left == IU4 ? F32 : result>(a, b, terms, gfx11, sums);
    for (int e = 0; e < SUMS; ++e) {
        Operand d = element_of<result>(w, i.dst, e);
        Row &to = w.v[d.index], &sum = sums[e];
        if (left == IU4) EACH_LANE sum[lane] = i32(as<f32>(sum[lane]));
        if (result == F16) narrow_to_halves(sum);
        if (result == BF16) EACH_LANE sum[lane] = to_bfloat(as<f32>(sum[lane]));
        if (result <= BF16)
            EACH_LANE to[lane] = (to[lane] & ~(0xffffu << d.shift)) | sum[lane] << d.shift;
        else if (result == F32)
            to = sum;
        else if (i.clamp)
            EACH_LANE to[lane] = __builtin_elementwise_add_sat(i32(integers[e][lane]), i32(sum[lane]));
        else
            EACH_LANE to[lane] = integers[e][lane] + sum[lane];
    }
}

}  // namespace

INSTRUCTION(v_wmma_f32_16x16x16_f16) { wmma<F32, F16>(w, i); }
INSTRUCTION(v_wmma_f32_16x16x16_bf16) { wmma<F32, BF16>(w, i); }
INSTRUCTION(v_wmma_f16_16x16x16_f16) { wmma<F16, F16>(w, i); }
INSTRUCTION(v_wmma_bf16_16x16x16_bf16) { wmma<BF16, BF16>(w, i); }
INSTRUCTION(v_wmma_i32_16x16x16_iu8) { wmma<I32, IU8>(w, i); }
INSTRUCTION(v_wmma_i32_16x16x16_iu4) { wmma<I32, IU4>(w, i); }
INSTRUCTION(v_wmma_i32_16x16x32_iu4) { wmma<I32, IU4, IU4, 32>(w, i); }
INSTRUCTION(v_wmma_f32_16x16x16_fp8_fp8) { wmma<F32, FP8, FP8>(w, i); }
INSTRUCTION(v_wmma_f32_16x16x16_fp8_bf8) { wmma<F32, FP8, BF8>(w, i); }
INSTRUCTION(v_wmma_f32_16x16x16_bf8_fp8) { wmma<F32, BF8, FP8>(w, i); }
INSTRUCTION(v_wmma_f32_16x16x16_bf8_bf8) { wmma<F32, BF8, BF8>(w, i); }
