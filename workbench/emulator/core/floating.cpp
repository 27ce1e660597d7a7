// Vector floating-point arithmetic.
#include "operands.h"

INLINE static f32 fused(f16 a, f16 b, f16 c) { return fused_half(a, b, c); }
INLINE static f64 scaled(f64 x, i32 exponent) { return __builtin_ldexp(x, exponent); }
INLINE static bool is_finite(f64 x) { return magnitude(x) < INFINITE; }
INLINE static i32 exponent_of(f64 x) {
    int exponent = 0;
    if (is_finite(x)) __builtin_frexp(x, &exponent);
    return exponent;
}
// Division's last step: the special cases, and the sign.
template <class T>
INLINE static T fix_quotient(T quotient, T denominator, T numerator) {
    T exact = numerator / denominator;
    bool special = (exact == 0) | !(magnitude(exact) < INFINITE);
    return special ? exact : __builtin_elementwise_copysign(quotient, exact);
}

// `Real` is the type that T is computed in; `below_one` is T's greatest value under 1.
#define ARITHMETIC(T, Real, below_one)                                              \
    VECTOR(T, v_add_##T, T a, T b) { return a + b; }                                \
    VECTOR(T, v_mul_##T, T a, T b) { return a * b; }                                \
    VECTOR(T, v_fma_##T, T a, T b, T c) { return fused(a, b, c); }                  \
    VECTOR(T, v_min_##T, T a, T b) { return min_number(a, b); }                     \
    VECTOR(T, v_max_##T, T a, T b) { return max_number(a, b); }                     \
    VECTOR(T, v_minimum_##T, T a, T b) { return minimum(a, b); }                    \
    VECTOR(T, v_maximum_##T, T a, T b) { return maximum(a, b); }                    \
    VECTOR(T, v_floor_##T, T a) { return round_down(a); }                           \
    VECTOR(T, v_ceil_##T, T a) { return round_up(a); }                              \
    VECTOR(T, v_trunc_##T, T a) { return round_to_zero(a); }                        \
    VECTOR(T, v_rndne_##T, T a) { return round_to_even(a); }                        \
    VECTOR(T, v_fract_##T, T a) { return min<Real>(a - round_down(a), below_one); } \
    VECTOR(T, v_frexp_mant_##T, T a) { return scaled(a, -exponent_of(a)); }         \
    VECTOR(T, v_div_fixup_##T, T a, T b, T c) { return fix_quotient<Real>(a, b, c); }
ARITHMETIC(f16, f32, 0x1.ffcp-1f)
ARITHMETIC(f32, f32, 0x1.fffffep-1f)
ARITHMETIC(f64, f64, 0x1.fffffffffffffp-1)

#define NARROW_ARITHMETIC(T)                                                             \
    VECTOR(T, v_sub_##T, T a, T b) { return a - b; }                                     \
    VECTOR(T, v_subrev_##T, T a, T b) { return b - a; }                                  \
    VECTOR(T, v_min3_##T, T a, T b, T c) { return min_number(min_number(a, b), c); }     \
    VECTOR(T, v_max3_##T, T a, T b, T c) { return max_number(max_number(a, b), c); }     \
    VECTOR(T, v_minmax_##T, T a, T b, T c) { return max_number(min_number(a, b), c); }   \
    VECTOR(T, v_maxmin_##T, T a, T b, T c) { return min_number(max_number(a, b), c); }   \
    VECTOR(T, v_minimum3_##T, T a, T b, T c) { return minimum(minimum(a, b), c); }       \
    VECTOR(T, v_maximum3_##T, T a, T b, T c) { return maximum(maximum(a, b), c); }       \
    VECTOR(T, v_minimummaximum_##T, T a, T b, T c) { return maximum(minimum(a, b), c); } \
    VECTOR(T, v_maximumminimum_##T, T a, T b, T c) { return minimum(maximum(a, b), c); } \
    VECTOR(T, v_med3_##T, T a, T b, T c) {                                               \
        if (a != a || b != b || c != c) return lane_v_min3_##T(a, b, c);                 \
        return max_number(min_number(a, b), min_number(max_number(a, b), c));            \
    }
NARROW_ARITHMETIC(f16)
NARROW_ARITHMETIC(f32)

VECTOR(f32, v_mul_dx9_zero_f32, f32 a, f32 b) { return a == 0 || b == 0 ? 0 : a * b; }
VECTOR(f32, v_fma_dx9_zero_f32, f32 a, f32 b, f32 c) { return a == 0 || b == 0 ? c : fused(a, b, c); }
VECTOR(f32, v_fma_mix_f32, Mixed a, Mixed b, Mixed c) { return fused(a.value, b.value, c.value); }
VECTOR(f16, v_fma_mix_f16, Mixed a, Mixed b, Mixed c) { return fused(a.value, b.value, c.value); }
VECTOR(f16, v_ldexp_f16, f16 a, i16 exponent) { return a * as<f32>((127 + median<i32>(exponent, -64, 64)) << 23); }
VECTOR(f32, v_ldexp_f32, f32 a, i32 exponent) { return a * as<f64>(u64(1023 + median(exponent, -512, 512)) << 52); }
VECTOR(f64, v_ldexp_f64, f64 a, i32 exponent) { return scaled(a, exponent); }
VECTOR(i16, v_frexp_exp_i16_f16, f16 a) { return exponent_of(a); }
VECTOR(i32, v_frexp_exp_i32_f32, f32 a) { return exponent_of(a); }
VECTOR(i32, v_frexp_exp_i32_f64, f64 a) { return exponent_of(a); }

PACKED(v_pk_add_f16, v_add_f16)
PACKED(v_pk_mul_f16, v_mul_f16)
PACKED(v_pk_fma_f16, v_fma_f16)
PACKED(v_pk_min_f16, v_min_f16)
PACKED(v_pk_max_f16, v_max_f16)
PACKED(v_pk_minimum_f16, v_minimum_f16)
PACKED(v_pk_maximum_f16, v_maximum_f16)

// The hardware's transcendentals are good to about one unit in the last place; these are correctly rounded. As there,
// the f32 ones flush subnormals whatever the mode, and angles are in turns.
static f64 sine_of_turns(f64 turns) {
    f64 halves = round_to_even(2 * turns), rest = turns - halves / 2;
    if (rest == 0) return turns == 0 ? turns : 0;
    return __builtin_sin((halves == 2 * round_down(halves / 2) ? rest : -rest) * 6.283185307179586);
}
#define TRANSCENDENTAL(name, formula) \
    VECTOR(f16, name##_f16, f16 a) {  \
        f64 x = a;                    \
        return formula;               \
    }                                 \
    VECTOR(f32, name##_f32, f32 a) {  \
        f64 x = flush(a);             \
        return flush(formula);        \
    }
TRANSCENDENTAL(v_rcp, 1 / x)
TRANSCENDENTAL(v_sqrt, square_root(x))
TRANSCENDENTAL(v_rsq, 1 / square_root(x))
TRANSCENDENTAL(v_exp, __builtin_exp2(x))
TRANSCENDENTAL(v_log, __builtin_log2(x))
TRANSCENDENTAL(v_sin, sine_of_turns(x))
TRANSCENDENTAL(v_cos, sine_of_turns(x - round_to_even(x) + 0.25))
VECTOR(f64, v_rcp_f64, f64 a) { return 1 / a; }
VECTOR(f64, v_sqrt_f64, f64 a) { return square_root(a); }
VECTOR(f64, v_rsq_f64, f64 a) { return 1 / square_root(a); }

// Double-precision sin and cos reduce a large angle with 53-bit segments of 2 / pi, of which the hardware has 1201
// bits.
constexpr u64 TWO_OVER_PI[] = {0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
                               0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
                               0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
                               0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
                               0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
VECTOR(f64, v_trig_preop_f64, f64 angle, u32 segment) {
    int exponent = as<u64>(magnitude(angle)) >> 52, first = segment % 32 * 53 + max(exponent - 1077, 0);
    u64 digits = 0;
    for (int bit = first; bit < first + 53; ++bit)
        digits = digits << 1 | (bit < 1201 && TWO_OVER_PI[bit / 64] << bit % 64 >> 63);
    return scaled(digits, (exponent >= 1968 ? 128 : 0) - 53 - first);
}

// Division scales its operands away from both ends of the range, and flags a quotient that must be scaled back.
template <class T>
struct Division {
    static constexpr bool single = sizeof(T) == 4;
    static constexpr T step = single ? 0x1p64 : 0x1p128, least_normal = single ? 0x1p-126 : 0x1p-1022;
    static constexpr int fraction_bits = single ? 23 : 52, widest_gap = single ? 96 : 768;

    INLINE static int biased_exponent(T x) {
        if constexpr (single)
            return as<u32>(magnitude(x)) >> fraction_bits;
        else
            return as<u64>(magnitude(x)) >> fraction_bits;
    }
    INLINE static Flagged<T> scale(T x, T denominator, T numerator) {
        bool tiny_inverse = magnitude(denominator) > 1 / least_normal;
        bool tiny_quotient = magnitude(numerator / denominator) < least_normal;
        bool tiny_denominator = magnitude(denominator) < least_normal;
        bool tiny_numerator = biased_exponent(numerator) <= fraction_bits + 1;
        bool wide_gap = biased_exponent(numerator) - biased_exponent(denominator) >= widest_gap;
        bool has_zero = (numerator == 0) | (denominator == 0);
        // From the weakest rule to the strongest, and with no branch, which would keep this from being SIMD.
        T factor = tiny_numerator ? step : 1;
        factor = tiny_quotient ? (x == numerator ? step : 1) : factor;
        factor = tiny_inverse ? (tiny_quotient & (x != denominator) ? 1 : 1 / step) : factor;
        factor = tiny_denominator ? step : factor;
        factor = wide_gap ? (x == denominator ? step : 1) : factor;
        return {x * (has_zero ? NOT_A_NUMBER : factor),
                bool(!has_zero & (wide_gap | (tiny_quotient & !tiny_denominator)))};
    }
    template <class Wider>
    INLINE static T scale_back(T a, T b, T c) {
        return (Wider(a) * b + c) * (magnitude(c) >= 1 ? step : 1 / step);
    }
};
VECTOR(Flagged<f32>, v_div_scale_f32, f32 a, f32 b, f32 c) { return Division<f32>::scale(a, b, c); }
VECTOR(Flagged<f64>, v_div_scale_f64, f64 a, f64 b, f64 c) { return Division<f64>::scale(a, b, c); }
VECTOR(f32, v_div_fmas_f32, f32 a, f32 b, f32 c, Flag vcc) {
    return vcc ? Division<f32>::scale_back<f64>(a, b, c) : fused(a, b, c);
}
VECTOR(f64, v_div_fmas_f64, f64 a, f64 b, f64 c, Flag vcc) {
    return vcc ? Division<f64>::scale_back<long double>(a, b, c) : fused(a, b, c);
}
