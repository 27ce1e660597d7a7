// What ggml's back end asks of the kernels. Unlike them, this is C++17 and has no device code.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wb {

enum class Chip { other, rdna2, rdna3, rdna3_5, rdna4, hopper };
enum class Activation { silu, gelu };

// data[outer][inner][row][k]
struct Operand {
    const void* data;
    int64_t k, rows, inner, outer;
    size_t row_bytes, inner_bytes, outer_bytes;
};

// output = (weights . activations + bias) * activation(gate . activations + gate_bias), less whatever is null.
// With `ids`, the weights' inner axis is the expert and the activations' is the token.
struct Product {
    Chip chip;
    int compute_units;
    int type;  // a ggml_type
    Operand weights, activations;
    float* output;  // contiguous, as the biases are

    const void* ids;  // [token][slot]
    int64_t experts_used;
    size_t ids_row_bytes;

    const void* gate;  // laid out as the weights
    const float *bias, *gate_bias;
    Activation activation;

    bool may_overlap;           // on NVIDIA, a launch may start before the previous one ends
    bool has_constant_weights;  // and so may the first, although the kernels read their weights early

    int64_t tokens() const { return ids ? activations.inner : activations.rows; }
    int64_t pairs() const { return tokens() * experts_used; }
    int64_t batches() const { return ids ? 1 : activations.inner * activations.outer; }
    int64_t columns() const { return ids ? activations.rows * activations.inner : activations.rows; }
    int64_t output_columns() const { return ids ? pairs() : activations.rows; }
};

struct Instance;

// Null if ggml should compute the product.
const Instance* choose(const Product& product);
size_t workspace_bytes(const Instance& instance, const Product& product);
void launch(const Instance& instance, const Product& product, void* workspace, void* stream);

}  // namespace wb
