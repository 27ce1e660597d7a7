// threadIdx, blockIdx, blockDim and gridDim.
#pragma once

#include "vector_types.h"

namespace __hip {

// The hidden kernel arguments of code object version 5 begin with the grid's size in workgroups.
__HIP_DEVICE unsigned workgroups(int axis) {
    return ((const __attribute__((address_space(4))) unsigned*)__builtin_amdgcn_implicitarg_ptr())[axis];
}

}  // namespace __hip

// Properties make `threadIdx.x` a plain unsigned value, as `auto` and templates need.
#define __HIP_AXIS(axis, value)                                 \
    __HIP_DEVICE static unsigned get_##axis() { return value; } \
    __declspec(property(get = get_##axis)) unsigned axis;
#define __HIP_INDEX(name, along_x, along_y, along_z)                                \
    struct __hip_##name {                                                           \
        __HIP_AXIS(x, along_x)                                                      \
        __HIP_AXIS(y, along_y)                                                      \
        __HIP_AXIS(z, along_z)                                                      \
        __HIP_DEVICE operator dim3() const { return {get_x(), get_y(), get_z()}; }  \
        __HIP_DEVICE operator uint3() const { return {get_x(), get_y(), get_z()}; } \
    };                                                                              \
    static constexpr __hip_##name name{};

__HIP_INDEX(threadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
            __builtin_amdgcn_workitem_id_z())
__HIP_INDEX(blockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
            __builtin_amdgcn_workgroup_id_z())
__HIP_INDEX(blockDim, __builtin_amdgcn_workgroup_size_x(), __builtin_amdgcn_workgroup_size_y(),
            __builtin_amdgcn_workgroup_size_z())
__HIP_INDEX(gridDim, __hip::workgroups(0), __hip::workgroups(1), __hip::workgroups(2))

#undef __HIP_INDEX
#undef __HIP_AXIS

#ifndef __AMDGCN_WAVEFRONT_SIZE__
#define __AMDGCN_WAVEFRONT_SIZE__ __AMDGCN_WAVEFRONT_SIZE
#endif

static constexpr int warpSize = __AMDGCN_WAVEFRONT_SIZE;
