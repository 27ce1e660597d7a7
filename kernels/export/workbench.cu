// From ggml's tensors to a wb::Product. Nothing else of the workbench's sees ggml's back end.
#include "workbench.cuh"

#ifdef GGML_WORKBENCH_KERNELS

#include <cstdlib>
#include <cstring>

#include "workbench/fusion.h"
#include "workbench/product.h"

static bool is_off(const char* variable) {
    const char* value = getenv(variable);
    return value && strcmp(value, "0") == 0;
}

static wb::Chip chip_of(int cc) {
    if (cc == 900) return wb::Chip::hopper;
    switch ((cc - GGML_CUDA_CC_OFFSET_AMD) >> 4) {  // the gfx name, without its last digit
        case 0x103: return wb::Chip::rdna2;
        case 0x110: return wb::Chip::rdna3;
        case 0x115: return wb::Chip::rdna3_5;
        case 0x120: return wb::Chip::rdna4;
        default: return wb::Chip::other;
    }
}

static wb::Operand operand_of(const ggml_tensor* tensor) {
    const auto& [k, rows, inner, outer] = tensor->ne;
    return {tensor->data, k, rows, inner, outer, tensor->nb[1], tensor->nb[2], tensor->nb[3]};
}

static bool has_plain_rows(const ggml_tensor* tensor) { return tensor->nb[0] == ggml_type_size(tensor->type); }

// A model's own weights: no earlier launch writes them.
static bool is_constant(const ggml_tensor* tensor) {
    return ggml_backend_buffer_get_usage(tensor->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

#if WB_GGML_FUSES
// False if ggml has fused something that the kernels do not compute.
static bool add_fusion(wb::Product& product, const ggml_cuda_mm_fusion_args_host& fusion, const ggml_tensor* weights,
                       const ggml_tensor* output) {
    if (fuses_more(fusion)) return false;
    for (const ggml_tensor* bias : {fusion.x_bias, fusion.gate_bias}) {
        if (!bias) continue;
        if (product.ids || bias->type != GGML_TYPE_F32) return false;
        if (!ggml_are_same_shape(bias, output) || !ggml_is_contiguous(bias)) return false;
    }
    if (fusion.x_bias) product.bias = static_cast<const float*>(fusion.x_bias->data);
    if (fusion.gate_bias) product.gate_bias = static_cast<const float*>(fusion.gate_bias->data);
    if (!fusion.gate) return true;

    product.gate = fusion.gate->data;
    product.activation = fusion.glu_op == GGML_GLU_OP_SWIGLU ? wb::Activation::silu : wb::Activation::gelu;
    product.has_constant_weights &= is_constant(fusion.gate);
    return (fusion.glu_op == GGML_GLU_OP_SWIGLU || fusion.glu_op == GGML_GLU_OP_GEGLU) &&
           fusion.gate->type == weights->type && ggml_are_same_shape(fusion.gate, weights) &&
           ggml_are_same_stride(fusion.gate, weights);
}
#else
static bool add_fusion(wb::Product&, const ggml_cuda_mm_fusion_args_host&, const ggml_tensor*, const ggml_tensor*) {
    return false;
}
#endif

bool ggml_workbench_mul_mat(ggml_backend_cuda_context& context, const ggml_tensor* weights,
                            const ggml_tensor* activations, const ggml_tensor* ids, ggml_tensor* output,
                            const ggml_cuda_mm_fusion_args_host* fusion) {
    static const bool is_wanted = !is_off("GGML_WORKBENCH"), may_overlap = !is_off("GGML_CUDA_PDL");
    if (!is_wanted || activations->type != GGML_TYPE_F32 || output->type != GGML_TYPE_F32) return false;
    if (!has_plain_rows(weights) || !has_plain_rows(activations) || !ggml_is_contiguous(output)) return false;
    if (ids && (ids->type != GGML_TYPE_I32 || !has_plain_rows(ids))) return false;

    const auto& device = ggml_cuda_info().devices[context.device];
    wb::Product product = {};
    product.chip = chip_of(device.cc);
    product.compute_units = device.nsm;
    product.type = weights->type;
    product.weights = operand_of(weights);
    product.activations = operand_of(activations);
    product.output = static_cast<float*>(output->data);
    product.may_overlap = may_overlap;
    product.has_constant_weights = is_constant(weights);
    if (ids) product.ids = ids->data, product.experts_used = ids->ne[0], product.ids_row_bytes = ids->nb[1];
    if (fusion && !add_fusion(product, *fusion, weights, output)) return false;

    const wb::Instance* instance = wb::choose(product);
    if (!instance) return false;
    ggml_cuda_pool_alloc<char> workspace(context.pool(), wb::workspace_bytes(*instance, product));
    wb::launch(*instance, product, workspace.get(), context.stream());
    CUDA_CHECK(cudaGetLastError());
    return true;
}

#else

bool ggml_workbench_mul_mat(ggml_backend_cuda_context&, const ggml_tensor*, const ggml_tensor*, const ggml_tensor*,
                            ggml_tensor*, const ggml_cuda_mm_fusion_args_host*) {
    return false;
}

#endif
