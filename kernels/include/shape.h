// MUL_MAT's sizes, batches and strides, as one kernel argument. workbench/catalog/builtin/shape.py packs it.
#pragma once

#include "platform.h"

namespace wb {

// Divides a number below 2^31 by multiplying, which stays on the scalar unit: RDNA has no integer division.
struct Divisor {
    u32 value, multiplier, shift;
    WB_DEVICE u32 quotient(u32 x) const { return (u32(u64(x) * multiplier >> 32) + x) >> shift; }
    WB_DEVICE u32 remainder(u32 x) const { return x - quotient(x) * value; }
};

// In bytes. One batch of an operand spans less than 4 GiB, so offsets within it take 32 bits.
struct Strides {
    u32 row, unused;
    u64 batch2, batch3;
};

// Where one batch begins: in bytes for the inputs, in values for the output.
struct BatchOffsets {
    u64 weights, activations, output;
};

// output[batch][n][m] = activations[batch][n][k] . weights[batch / repeat][m][k], over two batch axes.
struct Shape {
    u32 m, n, k;
    Divisor batches2;          // the output's batches along the inner axis
    Divisor repeat2, repeat3;  // consecutive batches that share one batch of weights
    Strides weights, activations;

    // `batch` counts the output's batches, the inner axis first.
    WB_DEVICE BatchOffsets offsets(u32 batch) const {
        const u32 outer = batches2.quotient(batch), inner = batches2.remainder(batch);
        return {repeat2.quotient(inner) * weights.batch2 + repeat3.quotient(outer) * weights.batch3,
                inner * activations.batch2 + outer * activations.batch3, u64(batch) * n * m};
    }
};

}  // namespace wb
