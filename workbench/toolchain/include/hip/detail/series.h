// What the maths functions are made of: power series, and numbers held as an unevaluated sum of two.
// `Real` is float or double throughout.
#pragma once

#include "qualifiers.h"

#define __HIP_REAL        \
    template <class Real> \
    __HIP_DEVICE

namespace __hip {

template <class Real, class Value>
__HIP_ANYWHERE constexpr Value by_precision(Value for_float, Value for_double) {
    return is_same<Real, float> ? for_float : for_double;
}
template <class Real>
constexpr Real infinity = __builtin_inf();
template <class Real>
constexpr Real not_a_number = __builtin_nan("");

__HIP_REAL Real multiply_add(Real a, Real b, Real c) { return __builtin_elementwise_fma(a, b, c); }
__HIP_REAL Real magnitude(Real x) { return __builtin_elementwise_abs(x); }
__HIP_REAL Real with_sign(Real x, Real sign) { return __builtin_elementwise_copysign(x, sign); }
__HIP_REAL Real nearest_integer(Real x) { return __builtin_elementwise_roundeven(x); }
__HIP_REAL Real clamp(Real x, Real limit) { return x > limit ? limit : x < -limit ? -limit : x; }  // keeps NaN
__HIP_DEVICE float root(float x) { return __builtin_sqrtf(x); }
__HIP_DEVICE double root(double x) { return __builtin_sqrt(x); }
__HIP_DEVICE float scale(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
__HIP_DEVICE double scale(double x, int exponent) { return __builtin_ldexp(x, exponent); }
__HIP_DEVICE float split(float x, int* exponent) { return __builtin_frexpf(x, exponent); }
__HIP_DEVICE double split(double x, int* exponent) { return __builtin_frexp(x, exponent); }

// A float that is out of range converts to no defined integer, so NaN becomes 0 first.
__HIP_REAL int to_int(Real x) { return int(x == x ? x : 0); }

constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
constexpr double alternating(int n) { return n % 2 ? -1 : 1; }

// The sum of coefficient(n) x^n, by Horner's rule, to as many terms as each precision needs.
template <double (*coefficient)(int), int float_terms, int double_terms, int first = 0, class Real>
__HIP_DEVICE Real series(Real x) {
    constexpr Real constant = coefficient(first);
    if constexpr (first + 1 == by_precision<Real>(float_terms, double_terms)) {
        return constant;
    } else {
        return multiply_add(series<coefficient, float_terms, double_terms, first + 1>(x), x, constant);
    }
}

// high + low, which has twice Real's precision.
template <class Real>
struct Wide {
    Real high, low;
};

template <class Real>
__HIP_ANYWHERE constexpr Wide<Real> wide_constant(double high, double low) {
    return {Real(high), Real(high - Real(high) + low)};
}

// Exact if |large| >= |small|, or if large is 0.
__HIP_REAL Wide<Real> wide_sum(Real large, Real small) {
#pragma clang fp contract(off) reassociate(off)
    const Real high = large + small;
    return {high, small - (high - large)};
}

__HIP_REAL Wide<Real> wide_product(Wide<Real> a, Real b) {
#pragma clang fp contract(off) reassociate(off)
    const Real high = a.high * b;
    return {high, multiply_add(a.low, b, multiply_add(a.high, b, -high))};
}

}  // namespace __hip
