// Exponentials, logarithms, powers, and the hyperbolic and error functions that follow from them.
#pragma once

#include "series.h"

namespace __hip {

template <class Real>
constexpr Wide<Real> ln_2 = wide_constant<Real>(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56);
template <class Real>
constexpr Real past_exp_range = by_precision<Real>(110, 750);  // exp overflows, and exp(-x) is 0

constexpr double exp_term(int n) { return 1 / factorial(n + 2); }
constexpr double atanh_term(int n) { return 1.0 / (2 * n + 3); }

// exp(x) = 2^exponent (1 + excess)
template <class Real>
struct ExpParts {
    int exponent;
    Real excess;
};

__HIP_REAL ExpParts<Real> exp_parts(Wide<Real> x) {
    constexpr Wide<Real> step = ln_2<Real>;
    const Real high = clamp(x.high, past_exp_range<Real>);
    const Real steps = nearest_integer(high * Real(1 / step.high));
    const Real low = multiply_add(-steps, step.low, high == x.high ? x.low : 0);
    const Real exact = multiply_add(-steps, step.high, high), rest = exact + low;  // |rest| <= ln(2) / 2
    return {to_int(steps), exact + multiply_add(rest * rest, series<exp_term, 6, 12>(rest), low)};
}

__HIP_REAL Real exp_of(Wide<Real> x) {
    const auto [exponent, excess] = exp_parts(x);
    return scale(1 + excess, exponent);
}

// For a finite x > 0: log(2^exponent m) = exponent ln(2) + 2 atanh(s), where s = (m - 1) / (m + 1).
__HIP_REAL Wide<Real> wide_log(Real x) {
#pragma clang fp contract(off) reassociate(off)
    int exponent;
    Real m = split(x, &exponent);
    if (m < Real(0.7071067811865476)) m *= 2, --exponent;
    const Wide<Real> divisor = wide_sum(Real(1), m);
    const Real reciprocal = 1 / divisor.high, s = (m - 1) * reciprocal;
    const Real s_low = multiply_add(-s, divisor.low, multiply_add(-s, divisor.high, m - 1)) * reciprocal;
    const Real tail = multiply_add(s * s, multiply_add(s, series<atanh_term, 5, 11>(s * s), s_low), s_low);
    constexpr Wide<Real> step = ln_2<Real>;
    const Wide<Real> whole = wide_product(step, Real(exponent)), sum = wide_sum(whole.high, 2 * s);
    return wide_sum(sum.high, sum.low + whole.low + 2 * tail);
}

__HIP_DEVICE double scaled_log(double x, Wide<double> factor) {
    if (!(x > 0 && x < infinity<double>)) return x == 0 ? -infinity<double> : x > 0 ? x : not_a_number<double>;
    const Wide<double> log = wide_log(x), product = wide_product(log, factor.high);
    return product.high + multiply_add(log.high, factor.low, product.low);
}

// The compiler expands the float forms accurately from v_exp_f32 and v_log_f32.
__HIP_DEVICE float exp(float x) { return __builtin_expf(x); }
__HIP_DEVICE float exp2(float x) { return __builtin_exp2f(x); }
__HIP_DEVICE float log(float x) { return __builtin_logf(x); }
__HIP_DEVICE float log2(float x) { return __builtin_log2f(x); }
__HIP_DEVICE float log10(float x) { return __builtin_log10f(x); }
__HIP_DEVICE double exp(double x) { return exp_of(Wide<double>{x, 0}); }
__HIP_DEVICE double exp2(double x) { return exp_of(wide_product(ln_2<double>, x)); }
__HIP_DEVICE double log(double x) { return scaled_log(x, {1, 0}); }
__HIP_DEVICE double log2(double x) { return scaled_log(x, {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56}); }
__HIP_DEVICE double log10(double x) { return scaled_log(x, {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57}); }

__HIP_REAL Real exp10(Real x) {
    return exp_of(wide_product(wide_constant<Real>(0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53), x));
}

__HIP_REAL Real expm1(Real x) {
    const auto [exponent, excess] = exp_parts(Wide<Real>{x, 0});
    if (exponent > 60) return scale(1 + excess, exponent);  // 2^exponent alone may overflow
    const Real power = scale(Real(1), exponent);
    return x == 0 ? x : multiply_add(power, excess, power - 1);
}

__HIP_REAL Real log1p(Real x) {
#pragma clang fp reassociate(off)
    const Real sum = 1 + x, lost = x - (sum - 1);
    return x == 0 ? x : log(sum) + (sum > 0 && sum < infinity<Real> ? lost / sum : 0);
}

__HIP_REAL Real pow(Real x, Real y) {
    if (y == 2) return x * x;  // the usual case, and decided at compile time
    const Real base = magnitude(x);
    const bool is_integer = nearest_integer(y) == y, is_odd = is_integer && nearest_integer(y / 2) != y / 2;
    Real result = exp_of(wide_product(wide_log(base), y));
    if (base == 0 || base == infinity<Real>) result = (base == 0) == (y < 0) ? infinity<Real> : 0;
    if (base == 1) result = 1;
    if (is_odd) result = with_sign(result, x);
    if (x != x || y != y || (x < 0 && base < infinity<Real> && !is_integer)) result = not_a_number<Real>;
    return x == 1 || y == 0 ? 1 : result;
}

__HIP_REAL Real cbrt(Real x) {
    if (x == 0 || magnitude(x) == infinity<Real>) return x;
    const Real guess = with_sign(exp2(log2(magnitude(x)) / 3), x);
    return guess + (x / (guess * guess) - guess) / 3;
}

__HIP_REAL Real tanh(Real x) {
    const Real grown = expm1(2 * magnitude(clamp(x, Real(20))));
    return with_sign(grown / (grown + 2), x);
}

// exp(|x|) / 2, which is finite a little further than exp(|x|) is.
__HIP_REAL Real half_exp(Real x) {
    const auto [exponent, excess] = exp_parts(Wide<Real>{magnitude(x), 0});
    return scale(1 + excess, exponent - 1);
}

__HIP_REAL Real cosh(Real x) { return half_exp(x) + Real(0.25) / half_exp(x); }

__HIP_REAL Real sinh(Real x) {
    const Real grown = expm1(magnitude(x));
    return with_sign(magnitude(x) > 20 ? half_exp(x) : (grown + grown / (grown + 1)) / 2, x);
}

__HIP_REAL Real asinh(Real x) {
    const Real a = magnitude(x);
    return with_sign(a > Real(1e9) ? log(a) + Real(ln_2<Real>.high) : log1p(a + a * a / (1 + root(1 + a * a))), x);
}

__HIP_REAL Real acosh(Real x) {
    if (x < 1) return not_a_number<Real>;
    return x > Real(1e9) ? log(x) + Real(ln_2<Real>.high) : log1p(x - 1 + root((x - 1) * (x + 1)));
}

__HIP_REAL Real atanh(Real x) {
    const Real a = magnitude(x);
    return with_sign(a > 1 ? not_a_number<Real> : log1p(2 * a / (1 - a)) / 2, x);
}

constexpr double erf_term(int n) { return 1.1283791670955126 * alternating(n) / (factorial(n) * (2 * n + 1)); }

// (1 + 2x) exp(x^2) erfc(x) as polynomials in (x - 4) / (x + 4), interpolated at Chebyshev nodes from 0 to where erfc
// underflows: 10.5 for float, and 27.5 for double.
constexpr double erfc_float_term(int n) {
    constexpr double terms[] = {1.23299513,    -0.139621005, 0.0153775113,  0.0680909907,  -0.100996661,  0.0938416007,
                                -0.0665676141, 0.0364032941, -0.0161133853, 0.00678378371, 0.000803659493};
    return terms[n];
}
constexpr double erfc_double_term(int n) {
    constexpr double terms[] = {
        1.2329951186255526,     -0.13962111684056286,   0.015379652102620996,    0.06809705425473468,
        -0.10103906603636773,   0.0937328349968727,     -0.06633036581115447,    0.03716751556148306,
        -0.016197734063710445,  0.005031969762284736,   -0.0007577733091379332,  -0.00019925552619520982,
        0.00015062210715057866, -2.440316536962711e-05, -1.1224436722701745e-05, 5.718019430428633e-06,
        3.00822697160671e-07,   -8.355403600708081e-07, 6.309931892048124e-08,   1.1579545491817747e-07,
        -7.770852409868655e-09, -1.387063343675277e-08, -1.8822551750393533e-09};
    return terms[n];
}

__HIP_REAL Real erfc(Real x) {
    const Real a = magnitude(clamp(x, by_precision<Real, Real>(10.5, 27.5)));
    constexpr auto term = by_precision<Real>(erfc_float_term, erfc_double_term);
    const Real scaled = series<term, 11, 23>((a - 4) / (a + 4)) / (1 + 2 * a);
    const Real tail = scaled * exp_of(wide_product(Wide<Real>{-a, 0}, a));
    return x < 0 ? 2 - tail : tail;
}

__HIP_REAL Real erf(Real x) {
    return magnitude(x) < 1 ? x * series<erf_term, 11, 18>(x * x) : with_sign(1 - erfc(magnitude(x)), x);
}

}  // namespace __hip
