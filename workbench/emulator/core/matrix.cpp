// WMMA: D = A B + C on 16 x 16 tiles, summed in f32 in order of k. Integer products are small enough to be exact.
//
// Lane l holds row l % 16 of A and column l % 16 of B, C and D. With h = l / 16, and e an element of that lane:
//            A and B                                          C and D
//   gfx11    k = e, the same in both halves of the wave       row 2e + h; 16-bit results take a register each
//   gfx12    k = 8h + e; for 16 bits, 8(e/4) + 4h + e%4       row 8h + e
#include "operands.h"

namespace {

enum Element { F16, BF16, IU8, IU4, FP8, BF8, F32, I32 };
constexpr int SIDE = 16;
using Line = Vector<f32, SIDE>;

// A or B as floats: element e of every lane is one row.
struct Fragment {
    Row elements[16];
    const f32* at[32];  // the 16 values at each k

    template <Element type>
    INLINE void unpack(const Row& packed, u32 shift, bool negate_or_signed, Row& to) {
        constexpr u32 bits = type == IU4 ? 4 : 8;
        if (type == F16)
            widen_halves(packed, shift, to);
        else if (type == BF16)
            EACH_LANE to[lane] = packed[lane] >> shift << 16;
        else if (type == FP8)
            EACH_LANE to[lane] = as<u32>(from_fp8(packed[lane] >> shift));
        else if (type == BF8)
            EACH_LANE to[lane] = as<u32>(from_bf8(packed[lane] >> shift));
        else if (negate_or_signed)
            EACH_LANE to[lane] = as<u32>(f32(sign_extend(packed[lane] >> shift, bits)));
        else
            EACH_LANE to[lane] = as<u32>(f32(i32(packed[lane] >> shift & low_bits(bits))));
        if (type <= BF16 && negate_or_signed) EACH_LANE to[lane] ^= SIGN;
    }

    template <Element type>
    void read(Wave& w, Instruction& i, int source, int depth) {
        constexpr int bits = type <= BF16 ? 16 : type == IU4 ? 4 : 8, per_register = 32 / bits;
        const Operand& operand = i.src[source];
        const Row* registers = &w.v[operand.index];
        bool mirrored = w.machine->generation == 11;
        int count = mirrored ? depth : depth / 2;
        for (int e = 0; e < count; ++e) {
            bool flag = bits == 16 && e % 2 ? operand.high_negate : operand.modifiers & Operand::NEGATE;
            unpack<type>(registers[e / per_register], e % per_register * bits, flag, elements[e]);
            const f32* values = reinterpret_cast<const f32*>(&elements[e]);
            if (mirrored)
                at[e] = values;
            else
                for (int h = 0; h < 2; ++h)
                    at[bits == 16 ? e / 4 * 8 + 4 * h + e % 4 : count * h + e] = values + SIDE * h;
        }
        if (mirrored) check_mirrored(w, i, source, registers, count / per_register);
    }

    static void check_mirrored(Wave& w, Instruction& i, int source, const Row* registers, int count) {
        Vector<u32, SIDE> differences = {};
        for (int r = 0; r < count; ++r) {
            differences |=
                load<Vector<u32, SIDE>>(registers[r].lanes) ^ load<Vector<u32, SIDE>>(registers[r].lanes + SIDE);
        }
        if (!__builtin_reduce_or(differences)) return;
        int lane = 0;
        while (!differences[lane]) ++lane;
        report(w, i, source ? UNMIRRORED_B : UNMIRRORED_A, SIDE + lane);
    }
};

void accumulate(const Fragment& a, const Fragment& b, int depth, bool interleaved, Row (&sums)[8]) {
    for (int e = 0; e < 8; e += 2) {  // four rows at a time keep the host's multipliers busy
        Line lines[4];
        __builtin_memcpy(lines, &sums[e], sizeof lines);
        int first = interleaved ? 2 * e : e, next_e = interleaved ? 2 : 1, next_h = interleaved ? 1 : 8;
        for (int k = 0; k < depth; ++k) {
            Line right = load<Line>(b.at[k]);
#pragma unroll
            for (int n = 0; n < 4; ++n) {
                Line left = a.at[k][first + n / 2 * next_e + n % 2 * next_h] - Line{};
                lines[n] = __builtin_elementwise_fma(left, right, lines[n]);
            }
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
    Fragment a, b;
    a.read<left>(w, i, 0, depth);
    b.read<right>(w, i, 1, depth);
    Row sums[8], integers[8];
    for (int e = 0; e < 8; ++e) {
        Operand c = element_of<result>(w, i.src[2], e);
        if (result <= BF16)
            read_floats16(w, c, result == F16 ? FLOAT16 : BFLOAT16, sums[e]);
        else
            read_row(w, c, BITS32, result == F32 ? sums[e] : integers[e]);
        if (result == I32) sums[e] = {};
    }
    accumulate(a, b, depth, w.machine->generation == 11, sums);
    for (int e = 0; e < 8; ++e) {
        Operand d = element_of<result>(w, i.dst, e);
        Row &to = w.v[d.index], &sum = sums[e];
        if (result == F16) narrow_to_halves(sum);
        if (result == BF16) EACH_LANE sum[lane] = to_bfloat(as<f32>(sum[lane]));
        if (result <= BF16)
            EACH_LANE to[lane] = (to[lane] & ~(0xffffu << d.shift)) | sum[lane] << d.shift;
        else if (result == F32)
            to = sum;
        else if (i.clamp)
            EACH_LANE to[lane] = __builtin_elementwise_add_sat(i32(integers[e][lane]), i32(as<f32>(sum[lane])));
        else
            EACH_LANE to[lane] = integers[e][lane] + i32(as<f32>(sum[lane]));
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
