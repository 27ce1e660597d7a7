// Relaxed atomics, each in three scopes: the device, `_block` and `_system`.
// They are templates so that a source's own overloads, such as atomicMax for float, take precedence.
#pragma once

#include "qualifiers.h"

#define __HIP_ATOMIC(name, builtin, scope)                                     \
    template <class Value>                                                     \
    __HIP_DEVICE Value name(Value* address, __hip::Converted<Value> operand) { \
        return builtin(address, operand, __ATOMIC_RELAXED, scope);             \
    }

#define __HIP_ATOMICS(suffix, scope)                                                                                  \
    __HIP_ATOMIC(atomicAdd##suffix, __hip_atomic_fetch_add, scope)                                                    \
    __HIP_ATOMIC(atomicSub##suffix, __hip_atomic_fetch_sub, scope)                                                    \
    __HIP_ATOMIC(atomicMin##suffix, __hip_atomic_fetch_min, scope)                                                    \
    __HIP_ATOMIC(atomicMax##suffix, __hip_atomic_fetch_max, scope)                                                    \
    __HIP_ATOMIC(atomicAnd##suffix, __hip_atomic_fetch_and, scope)                                                    \
    __HIP_ATOMIC(atomicOr##suffix, __hip_atomic_fetch_or, scope)                                                      \
    __HIP_ATOMIC(atomicXor##suffix, __hip_atomic_fetch_xor, scope)                                                    \
    __HIP_ATOMIC(atomicExch##suffix, __hip_atomic_exchange, scope)                                                    \
    template <class Value>                                                                                            \
    __HIP_DEVICE Value atomicCAS##suffix(Value* address, __hip::Converted<Value> expected,                            \
                                         __hip::Converted<Value> desired) {                                           \
        __hip_atomic_compare_exchange_strong(address, &expected, desired, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope); \
        return expected;                                                                                              \
    }

__HIP_ATOMICS(, __HIP_MEMORY_SCOPE_AGENT)
__HIP_ATOMICS(_block, __HIP_MEMORY_SCOPE_WORKGROUP)
__HIP_ATOMICS(_system, __HIP_MEMORY_SCOPE_SYSTEM)
__HIP_ATOMIC(safeAtomicAdd, __hip_atomic_fetch_add, __HIP_MEMORY_SCOPE_AGENT)

#undef __HIP_ATOMICS
#undef __HIP_ATOMIC

// The hardware's own float addition where it has one, in place of a compare-and-swap loop.
template <class Value>
__HIP_DEVICE Value unsafeAtomicAdd(Value* address, __hip::Converted<Value> operand) {
#if __has_cpp_attribute(clang::atomic)
    [[clang::atomic(no_fine_grained_memory, ignore_denormal_mode)]]
#endif
    {
        return __hip_atomic_fetch_add(address, operand, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    }
}

__HIP_DEVICE unsigned atomicInc(unsigned* address, unsigned limit) {
    return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
__HIP_DEVICE unsigned atomicDec(unsigned* address, unsigned limit) {
    return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}
