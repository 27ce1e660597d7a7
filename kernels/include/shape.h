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

struct BatchIndex {
    u32 inner, outer;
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
    WB_DEVICE BatchIndex activation_batch(u32 batch) const {
        return {batches2.remainder(batch), batches2.quotient(batch)};
    }

    WB_DEVICE BatchIndex weight_batch(BatchIndex x) const {
        return {repeat2.quotient(x.inner), repeat3.quotient(x.outer)};
    }

    WB_DEVICE BatchOffsets offsets(u32 batch) const {
        const u32 outer = batches2.quotient(batch), inner = batches2.remainder(batch);
        return {repeat2.quotient(inner) * weights.batch2 + repeat3.quotient(outer) * weights.batch3,
                inner * activations.batch2 + outer * activations.batch3, u64(batch) * n * m};
    }
};

// This workgroup's tile of the output. The grid is (tiles along n, tiles along m, batches times kSplits), so that
// neighbouring workgroups share their weights, and a batch wider than a tile finds them in the L2. With a kBand, the
// workgroups go down that many tiles along n at a time, whose activations then stay in a cache too.
template <int kTileM, int kTileN, int kSplits, int kBand = 0>
struct OutputTile {
    u32 first_row, first_column;
    u32 batch = workgroup_z() / kSplits, split = workgroup_z() % kSplits;
    u32 rows, columns;  // from the first to the edge of the matrix, so more than a tile's except there
    u32 number;         // among all tiles

    WB_DEVICE explicit OutputTile(const Shape& shape) {
        const u32 tiles_m = ceil_div<u32>(shape.m, kTileM), tiles_n = ceil_div<u32>(shape.n, kTileN);
        u32 x = workgroup_x(), y = workgroup_y();
        if (kBand > 0 && tiles_n > kBand) {
            const u32 turn = y * tiles_n + x, first = turn / (kBand * tiles_m) * kBand;
            const u32 width = minimum<u32>(tiles_n - first, kBand), within = turn - first * tiles_m;
            x = uniform(first + within % width), y = uniform(within / width);
        }
        first_row = y * kTileM, first_column = x * kTileN;
        rows = shape.m - first_row, columns = shape.n - first_column;
        number = (batch * tiles_n + x) * tiles_m + y;
    }
};

}  // namespace wb
