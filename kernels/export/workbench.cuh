// The workbench's kernels for quantized weights. GGML_WORKBENCH=0 in the environment turns them off.
#pragma once

#include "common.cuh"

struct ggml_cuda_mm_fusion_args_host;

// Queues MUL_MAT, or with `ids` MUL_MAT_ID. False if the product is left to ggml: then nothing has been queued.
bool ggml_workbench_mul_mat(ggml_backend_cuda_context& context, const ggml_tensor* weights,
                            const ggml_tensor* activations, const ggml_tensor* ids, ggml_tensor* output,
                            const ggml_cuda_mm_fusion_args_host* fusion);
