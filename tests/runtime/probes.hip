// Small kernels that show what a session does, on any GPU.
#include "platform.h"

using namespace wb;

struct Affine {
    float scale, offset, unused;
};

// A 12-byte struct after a 4-byte count, which a runtime that aligned arguments by their size would misplace.
WB_KERNEL(64) void affine(const float* x, float* y, u32 count, Affine map) {
    release_next_launch();
    await_previous_launch();
    const u32 i = workgroup_x() * 64 + thread_id();
    if (i < count) y[i] = x[i] * map.scale + map.offset;
}

WB_KERNEL(64) void reverse_through_lds(float* x, u32 byte_offset) {
    float* tile = reinterpret_cast<float*>(dynamic_lds() + byte_offset);
    tile[thread_id()] = x[thread_id()];
    barrier();
    x[thread_id()] = tile[63 - thread_id()];
}

WB_KERNEL(64) void spin(u32* state, u32 steps) {
    u32 x = state[thread_id()];
    WB_NO_UNROLL
    for (u32 i = 0; i < steps; ++i) x = x * x + i;
    state[thread_id()] = x;
}
