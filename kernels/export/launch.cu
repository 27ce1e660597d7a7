// A product's launches: sort the tokens by expert, convert the activations, multiply by the gate, then by the weights.
#include "instance.h"

#if WB_NVIDIA
#include <cuda.h>
#include <dlfcn.h>

#include <cstring>
#endif

#define WB_IS_COMPILED (WB_NVIDIA || WB_PASS)
#if WB_IS_COMPILED
#include "arch/prefetch.h"
#include "formats/q8.h"
#include "lanes.h"
#endif

namespace wb {

constexpr u32 THREADS = 256;

namespace runs_1 {
#define LAYOUT LanesTogether<1>
#include "entries/quantize_q8_1.h"
}  // namespace runs_1
namespace runs_2 {
#define LAYOUT LanesTogether<2>
#include "entries/quantize_q8_1.h"
}  // namespace runs_2
namespace runs_4 {
#define LAYOUT LanesTogether<4>
#include "entries/quantize_q8_1.h"
}  // namespace runs_4
namespace runs_8 {
#define LAYOUT LanesTogether<8>
#include "entries/quantize_q8_1.h"
}  // namespace runs_8
namespace columns {
#define LAYOUT ColumnsTogether
#include "entries/quantize_q8_1.h"
}  // namespace columns

namespace experts {
#if WB_IS_COMPILED
#include "route_experts.hip"
#endif

WB_GLOBAL(routing_threads) void route_tokens(Arguments a) {
#if WB_IS_COMPILED
    route([&](u32 pair) { return a.expert_of(pair); }, a.pairs, a.places, a.tiles, a.pair_count, a.experts, a.tile_n,
          a.tile_count);
#endif
}
}  // namespace experts

// For the tiled kernels, which have no Ending of their own.
WB_GLOBAL(THREADS) void apply_gate(Arguments a) {
#if WB_IS_COMPILED
    release_next_launch();
    await_previous_launch();
    const u32 values = a.shape.m * a.shape.n, first = workgroup_x() * 4 * THREADS + thread_id();
    const u64 batch = u64(workgroup_y()) * values;
    Vec<f32, 4> gated;
    WB_UNROLL
    for (int i = 0; i < gated.size; ++i) {
        const u64 at = batch + minimum(first + i * THREADS, values - 1);
        gated[i] = first + i * THREADS < values ? a.ending(a.output[at], at) : 0;
    }
    WB_UNROLL
    for (int i = 0; i < gated.size; ++i)
        if (first + i * THREADS < values) a.output[batch + first + i * THREADS] = gated[i];
#endif
}

namespace {

constexpr u32 group_values = 32, group_bytes = 40, group_lanes = 8;
constexpr u32 spreading_lds_bytes = lds_capacity / 2 + flag_lds_bytes;  // so that an SM holds one workgroup

Divisor divisor(u32 value) {
    u32 shift = 0;
    while (1ull << shift < value) ++shift;
    return {value, u32((1ull << 32) * ((1ull << shift) - value) / value + 1), shift};
}

// Hands out parts of a workspace. From address 0, it only measures.
struct Workspace {
    uintptr_t start;
    size_t used = 0;

    template <class T>
    T* take(size_t count) {
        const size_t first = ceil_div<size_t>(used, 256) * 256;
        used = first + count * sizeof(T);
        return reinterpret_cast<T*>(start + first);
    }
};

struct Plan {
    const Instance& instance;
    const Product& p;
    Workspace workspace;
    Arguments a = {};
    Shape given;  // with the strides of the f32 activations
    Entry converter;
    dim3 converter_grid, grid;
    f32* gate = nullptr;

    Plan(const Instance& instance, const Product& p, void* memory)
        : instance(instance), p(p), workspace{uintptr_t(memory)} {
        a.activations = static_cast<const u8*>(p.activations.data);
        describe_shape();
        lay_out_grid();
        instance.family == Family::mmqf ? convert_to_halves() : convert_to_codes();
        if (p.ids) list_experts();
        if (instance.split_k > 1) {
            a.arrival_count = grid.x * grid.y * (grid.z / instance.split_k);
            a.arrivals = workspace.take<u32>(a.arrival_count);
            const size_t tile_bytes = sizeof(f32) * instance.tile_m * maximum(instance.tile_n, 16u);
            a.partials = workspace.take<u8>(tile_bytes * a.arrival_count * instance.split_k);
        }
        if (p.gate) gate = workspace.take<f32>(size_t(a.shape.m) * p.output_columns() * p.batches());
    }

    void describe_shape() {
        const Operand &w = p.weights, &x = p.activations;
        const Divisor one = divisor(1);
        given = {u32(w.rows), u32(p.columns()), u32(w.k), one, one, one};
        given.weights = {u32(w.row_bytes), 0, w.inner_bytes, w.outer_bytes};
        given.activations = {u32(p.ids ? x.inner_bytes / x.rows : x.row_bytes), 0, x.inner_bytes, x.outer_bytes};
        if (!p.ids) {
            given.batches2 = divisor(x.inner);
            given.repeat2 = divisor(x.inner / w.inner), given.repeat3 = divisor(x.outer / w.outer);
        }
        a.shape = given;
        a.shape.n = p.output_columns();
    }

    void lay_out_grid() {
        const u32 tiles_m = ceil_div(a.shape.m, instance.tile_m), batches = p.batches();
        u32 tiles_n = ceil_div(a.shape.n, instance.tile_n);
        if (instance.family == Family::mmvq) {
            grid = {tiles_m, tiles_n, batches};
            return;
        }
        if (p.ids) {  // enough for any ids: every expert in use can end in a tile that holds one pair
            const u32 in_use = minimum(p.weights.inner, p.pairs());
            a.tile_count = tiles_n = in_use + (a.shape.n - in_use) / instance.tile_n;
        }
        grid = {tiles_n, tiles_m, batches * instance.split_k};
        if (p.ids && instance.family == Family::mmq) grid = {tiles_m, tiles_n, grid.z};
    }

    void convert_to_codes() {
        const bool is_vector = instance.family == Family::mmvq;
        const u32 together = is_vector ? 1 : 4, columns = ceil_div(given.n, together) * together;
        a.groups = ceil_div(given.k, instance.tile_k) * instance.tile_k / group_values;
        const u32 column_bytes = a.groups * group_bytes;
        a.layout = is_vector ? column_bytes : columns;
        a.batch_bytes = u64(columns) * column_bytes;
        a.converted = workspace.take<u8>(a.batch_bytes * p.batches());
        a.shape.activations = {column_bytes, 0, a.batch_bytes, a.batch_bytes * given.batches2.value};

        const u32 runs = instance.tile_k / (16 * wave_size);
        converter.kernel = !is_vector  ? columns::quantize
                           : runs == 1 ? runs_1::quantize
                           : runs == 2 ? runs_2::quantize
                           : runs == 4 ? runs_4::quantize
                                       : runs_8::quantize;
        converter.threads = THREADS, converter.lds_bytes = 0;
        converter_grid = {columns / together, ceil_div(a.groups * together * group_lanes, THREADS), u32(p.batches())};
    }

    void convert_to_halves() {
        if (p.ids) a.shape.n = given.n = grid.x * instance.tile_n;  // a column for each place in the experts' tiles
        const u32 steps = ceil_div(given.k, instance.tile_k), blocks = ceil_div(given.k, instance.scaled_values);
        a.converted = workspace.take<u8>(size_t(instance.activation_tile_bytes) * steps * grid.x * p.batches());
        a.inverses = workspace.take<f32>(size_t(blocks) * given.n * p.batches());
        const u32 prefetchers = instance.prefetches ? grid.y * instance.split_k : 0;
        converter = instance.tiling;
        converter_grid = {u32(p.output_columns()) + ceil_div(prefetchers, blocks), blocks, u32(p.batches())};
    }

    void list_experts() {
        a.given_ids = static_cast<const u8*>(p.ids), a.given_row_bytes = p.ids_row_bytes;
        a.experts_used = divisor(p.experts_used);
        a.pairs_per_column = divisor(p.activations.rows == 1 ? p.experts_used : 1);
        a.pair_count = p.pairs();
        if (instance.family == Family::mmvq) {
            a.ids = workspace.take<u32>(a.pair_count);
            return;
        }
        a.experts = p.weights.inner, a.tile_n = instance.tile_n;
        a.pairs = workspace.take<u32>(a.tile_count * a.tile_n);
        a.places = workspace.take<u32>(a.pair_count);
        a.tiles = workspace.take<ExpertTile>(a.tile_count);
    }
};

// Sets the weights of a launch, and for mmqf their map in packed_rows.h's boxes, if the copy engine can take them.
void set_weights(Arguments& a, const void* weights, [[maybe_unused]] const Instance& instance,
                 [[maybe_unused]] const Operand& w) {
    a.weights = static_cast<const u8*>(weights);
#if WB_NVIDIA
    constexpr u32 word = 8, most_box_side = 256;
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);  // which ggml does not always link
    static const auto encode =
        reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(dlsym(driver, "cuTensorMapEncodeTiled"));
    a.is_mapped = false;
    if (instance.family != Family::mmqf || !encode || instance.weight_pitch > word * most_box_side) return;
    if ((uintptr_t(weights) | w.row_bytes | w.inner_bytes | w.outer_bytes) % 16) return;

    const cuuint64_t row_words = ceil_div<u64>(w.k / instance.block_values * instance.block_bytes, word);
    const cuuint64_t sizes[] = {row_words, u64(w.rows), u64(w.inner), u64(w.outer)};
    const cuuint64_t strides[] = {w.row_bytes, w.inner_bytes, w.outer_bytes};
    const cuuint32_t box[] = {instance.weight_pitch / word, instance.tile_m, 1, 1}, steps[] = {1, 1, 1, 1};
    CUtensorMap map;
    a.is_mapped = encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT64, 4, const_cast<void*>(weights), sizes, strides, box,
                         steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                         CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
    memcpy(&a.map, &map, sizeof(map));
#endif
}

// Errors are left for the caller's cudaGetLastError.
void start(const Entry& entry, dim3 grid, Arguments a, [[maybe_unused]] bool overlaps, void* stream) {
    const void* kernel = reinterpret_cast<const void*>(entry.kernel);
    void* arguments[] = {&a};
#if WB_NVIDIA
    // The limit is the kernel's, and other threads launch it too, so it is the same whether this launch spreads or not.
    const u32 limit = maximum(entry.lds_bytes, spreading_lds_bytes);
    if (entry.lds_bytes) cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit);
    cudaLaunchAttribute early = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = overlaps;
    const cudaLaunchConfig_t launch = {grid, entry.threads, entry.lds_bytes, cudaStream_t(stream), &early, 1};
    cudaLaunchKernelExC(&launch, kernel, arguments);
#else
    (void)hipLaunchKernel(kernel, grid, entry.threads, arguments, entry.lds_bytes, hipStream_t(stream));
#endif
}

}  // namespace

size_t workspace_bytes(const Instance& instance, const Product& product) {
    return Plan(instance, product, nullptr).workspace.used;
}

void launch(const Instance& instance, const Product& p, void* workspace, void* stream) {
    const Plan plan(instance, p, workspace);
    Arguments a = plan.a;
    set_weights(a, p.gate ? p.gate : p.weights.data, instance, p.weights);

    Arguments first = a;
    first.shape = plan.given;
    if (a.tiles) start({experts::route_tokens, routing_threads}, 1, a, p.may_overlap, stream);
    start(plan.converter, plan.converter_grid, first, p.may_overlap && p.has_constant_weights, stream);

    // A launch that overlaps the one before would pack two workgroups onto each idle SM, and take twice as long.
    Entry product = instance.product;
    if (instance.family == Family::mmqf && u64(plan.grid.x) * plan.grid.y * plan.grid.z <= u64(p.compute_units))
        product.lds_bytes = maximum(product.lds_bytes, spreading_lds_bytes);

    if (p.gate) {
        a.output = plan.gate, a.ending = {p.gate_bias};
        start(product, plan.grid, a, p.may_overlap, stream);
        set_weights(a, p.weights.data, instance, p.weights);
    }
    a.output = p.output, a.ending = {p.bias, plan.gate, p.activation};
    start(product, plan.grid, a, p.may_overlap, stream);
    if (p.gate && instance.family != Family::mmvq) {
        a.shape.n = p.output_columns();
        const dim3 grid = {ceil_div(a.shape.m * a.shape.n, 4 * THREADS), u32(p.batches())};
        start({apply_gate, THREADS}, grid, a, p.may_overlap, stream);
    }
}

}  // namespace wb
