// An instance is a kernel's source, compiled with one choice of its parameters, in a namespace of its own:
//
//     #define WB_IS_COMPILED (WB_PASS == 3)  // for the generations that the table sends here
//     namespace wb::mmvq_q4_K_0 {
//     constexpr int WAVES = 4, ...;
//     #include "entries/mmvq.h"
//     }
#pragma once

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

#include "product.h"
#include "routing.h"
#include "shape.h"

#if WB_NVIDIA
#include "arch/tensor_copy.h"
#endif

// A source's kernels become device functions, which the entry points call.
#undef WB_KERNEL
#undef WB_KERNEL_RESIDENT
#undef WB_TELL_HOST
#undef WB_IN_PLACE
#define WB_KERNEL(threads) WB_DEVICE
#define WB_KERNEL_RESIDENT(threads, workgroups) WB_DEVICE
#define WB_TELL_HOST constexpr
#define WB_IN_PLACE const

// The generation that this pass of the compiler is for. HIP's host pass has none, nor has any chip but RDNA2 to 4.
#if defined(__gfx1030__) || defined(__gfx1031__) || defined(__gfx1032__) || defined(__gfx1033__) || \
    defined(__gfx1034__) || defined(__gfx1035__) || defined(__gfx1036__) || defined(__gfx10_3_generic__)
#define WB_PASS 2
#elif defined(__gfx1100__) || defined(__gfx1101__) || defined(__gfx1102__) || defined(__gfx1103__) || \
    defined(__gfx1150__) || defined(__gfx1151__) || defined(__gfx1152__) || defined(__gfx1153__) ||   \
    defined(__gfx11_generic__)
#define WB_PASS 3
#elif defined(__gfx1200__) || defined(__gfx1201__) || defined(__gfx12_generic__)
#define WB_PASS 4
#else
#define WB_PASS 0
#endif

namespace wb {

// What follows a sum: (sum + bias) * activation(gate). Both are laid out as the output, and either may be null.
struct Ending {
    const f32 *bias, *gate;
    Activation activation;

    WB_DEVICE f32 operator()(f32 sum, u64 at) const {
        if (bias) sum += bias[at];
        if (!gate) return sum;
        // SiLU and GELU's tanh form are both x times a logistic function.
        const f32 x = gate[at];
        const f32 steepness = activation == Activation::silu ? 1 : 1.5957691216f * (1 + 0.044715f * x * x);
        return sum * x * fast_reciprocal(1 + fast_exp2(-log2_e * steepness * x));
    }
};

// The one argument of every entry point. Each takes what its kernel needs.
struct Arguments {
    Shape shape;
    const u8 *weights, *activations;
    f32* output;
    Ending ending;

    u8* converted;  // the activations, by the first launch
    f32* inverses;
    u32 layout, groups;
    u64 batch_bytes;

    u8* partials;
    u32* arrivals;
    u32 arrival_count;

    const u8* given_ids;
    u32 given_row_bytes;
    u32 *ids, *pairs, *places;
    ExpertTile* tiles;
    Divisor experts_used, pairs_per_column;
    u32 pair_count, experts, tile_n, tile_count;

#if WB_NVIDIA
    u32 is_mapped;
    TensorMap map;  // of the weights, for mmqf
#endif

    WB_DEVICE u32 expert_of(u32 pair) const {
        return load<u32>(given_ids +
                         (u64(experts_used.quotient(pair)) * given_row_bytes + experts_used.remainder(pair) * 4));
    }
};

// The converter's other job, since a workspace from ggml's pool holds anything, and mmvq takes ids without gaps.
template <int kThreads>
WB_DEVICE void prepare_workspace(const Arguments& a) {
    if (workgroup_x() | workgroup_y() | workgroup_z()) return;
    await_previous_launch();
    for (u32 i = thread_id(); i < a.arrival_count; i += kThreads) a.arrivals[i] = 0;
    for (u32 pair = thread_id(); a.ids && pair < a.pair_count; pair += kThreads) a.ids[pair] = a.expert_of(pair);
}

struct Entry {
    void (*kernel)(Arguments);
    u32 threads, lds_bytes;
};

enum class Family { mmvq, mmq, mmqf };

struct Instance {
    Family family;
    Entry product;
    u32 tile_m, tile_n, tile_k, split_k;  // of one workgroup
    u32 lane_values;                      // which must divide k
    // For mmqf alone, whose first launch is its own.
    Entry tiling;
    u32 activation_tile_bytes, scaled_values, weight_pitch, block_values, block_bytes;
    bool prefetches;
};

// One line of the dispatch table: the instances for weights of about m by k. A null one leaves the product to ggml.
struct Row {
    Chip chip;
    int type, m, k;
    int sparsity;                   // all experts over those that a token uses, or 0 if there are none
    const Instance* instances[16];  // for each of most_tokens
};
extern const int64_t most_tokens[];
extern const Row table[];
extern const int table_rows;

}  // namespace wb
