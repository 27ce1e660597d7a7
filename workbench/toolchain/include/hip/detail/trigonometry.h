// Sine, cosine, tangent and their inverses.
#pragma once

#include "series.h"

namespace __hip {

constexpr double pi = 0x1.921fb54442d18p+1;

// An angle as so many quarter turns and a rest within pi / 4 of zero.
template <class Real>
struct Angle {
    int quarters;
    Real rest;
};

// The binary digits of 2 / pi, after a word of zeros.
static __device__ const unsigned long long two_over_pi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

// Payne and Hanek's method, for a large finite x > 0. Digits of 2 / pi above a 192-bit window add only whole turns.
__HIP_DEVICE Angle<double> reduce_exactly(double x) {
    using Word = unsigned long long;
    const Word bits = bits_as<Word>(x), mantissa = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    const unsigned start = unsigned(bits >> 52) - 1075 + 62, shift = start % 64;
    const auto times_window = [&](int word) {
        const Word* digits = two_over_pi + start / 64 + word;
        return (unsigned __int128)mantissa * (digits[0] << shift | digits[1] >> 1 >> (63 - shift));
    };
    const unsigned __int128 quarters = (times_window(0) << 64) + times_window(1) + (times_window(2) >> 64);  // 2.126
    const long long high = quarters >> 62;  // the fraction, signed so as to be that of the nearest quarter turn
    const Word low = Word(quarters) << 2;
    const double fraction = double(high >> 11) * 0x1p-53 + double((Word(high) & 2047) << 42 | low >> 22) * 0x1p-106 +
                            double(low & 0x3fffff) * 0x1p-128;
    return {int(quarters >> 126) + (high < 0), fraction * (pi / 2)};
}

__HIP_REAL Angle<Real> reduce(Real x) {
    const Real size = magnitude(x);
    if (__builtin_expect(size > by_precision<Real, Real>(0x1p17, 0x1p30) && size < infinity<Real>, false)) {
        const auto [quarters, rest] = reduce_exactly(size);
        return {x < 0 ? -quarters : quarters, Real(x < 0 ? -rest : rest)};
    }
    // Cody and Waite's method: subtract pi / 2 in three parts, the first of them exactly.
    const Real quarters = nearest_integer(x * Real(2 / pi));
    Real rest = multiply_add(-quarters, Real(pi / 2), x);
    rest = multiply_add(-quarters, by_precision<Real, Real>(-0x1.777a5cp-25, 0x1.1a62633145c07p-54), rest);
    rest = multiply_add(-quarters, by_precision<Real, Real>(-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110), rest);
    return {to_int(clamp(quarters, Real(0x1p30))), x == 0 ? x : rest};
}

// pi x, reduced before it is rounded.
__HIP_REAL Angle<Real> reduce_half_turns(Real x) {
    const Real within_turn = x - 2 * nearest_integer(x / 2), quarters = nearest_integer(2 * within_turn);
    return {to_int(quarters), x == 0 ? x : (within_turn - quarters / 2) * Real(pi)};
}

constexpr double sine_term(int n) { return -alternating(n) / factorial(2 * n + 3); }
constexpr double cosine_term(int n) { return alternating(n) / factorial(2 * n); }
constexpr double arctangent_term(int n) { return -alternating(n) / (2 * n + 3); }

__HIP_REAL Real sine(Angle<Real> angle, int more_quarters = 0) {
    const Real x = angle.rest, square = x * x;
    const int quarters = angle.quarters + more_quarters;
    const Real odd = with_sign(multiply_add(x * square, series<sine_term, 4, 8>(square), x), x);
    const Real value = quarters & 1 ? series<cosine_term, 6, 9>(square) : odd;
    return quarters & 2 ? -value : value;
}

__HIP_REAL Real sin(Real x) { return sine(reduce(x)); }
__HIP_REAL Real cos(Real x) { return sine(reduce(x), 1); }
__HIP_REAL Real sinpi(Real x) { return sine(reduce_half_turns(x)); }
__HIP_REAL Real cospi(Real x) { return sine(reduce_half_turns(x), 1); }
__HIP_REAL void sine_and_cosine(Angle<Real> angle, Real* sin, Real* cos) { *sin = sine(angle), *cos = sine(angle, 1); }

__HIP_REAL Real tan(Real x) {
    const Angle<Real> angle = reduce(x);
    return sine(angle) / sine(angle, 1);
}

__HIP_REAL Real atan2(Real y, Real x) {
    const bool steep = magnitude(y) > magnitude(x);
    const Real small = magnitude(steep ? x : y), large = magnitude(steep ? y : x);
    const Real slope = small == large ? Real(large != 0) : small / large;
    const bool past_eighth = slope > Real(0.41421356237309503);  // tan(pi / 8)
    const Real t = past_eighth ? (slope - 1) / (slope + 1) : slope;
    Real angle = multiply_add(t * t * t, series<arctangent_term, 8, 19>(t * t), t);
    if (past_eighth) angle += Real(pi / 4);
    if (steep) angle = Real(pi / 2) - angle;
    return with_sign(__builtin_signbit(x) ? Real(pi) - angle : angle, y);
}

__HIP_REAL Real atan(Real x) { return atan2(x, Real(1)); }
__HIP_REAL Real asin(Real x) { return atan2(x, root((1 - x) * (1 + x))); }
__HIP_REAL Real acos(Real x) { return atan2(root((1 - x) * (1 + x)), x); }

}  // namespace __hip
