// Which instance serves a product: that of the table's nearest shape, if the operands are within the kernels' limits.
#include <cmath>

#include "instance.h"

namespace wb {
namespace {

constexpr int64_t most_workgroups = 65535;  // along a grid's second and third axes
constexpr int64_t most_bytes = 1ll << 31;   // in one batch of anything, so that offsets and their sums take 32 bits
constexpr int64_t most_experts = 4096;
constexpr int64_t least_k = 256;  // a shorter row, as of one attention head, would fill little of any instance's step

double ratio(double a, double b) { return std::fmax(a / b, b / a); }

const Row* nearest_row(const Product& p) {
    const Row* nearest = nullptr;
    double least = INFINITY;
    for (const Row* row = table; row < table + table_rows; ++row) {
        if (row->type != p.type || row->chip != p.chip || bool(row->sparsity) != bool(p.ids)) continue;
        double distance = ratio(row->m, p.weights.rows * p.batches()) * ratio(row->k, p.weights.k);
        if (p.ids) distance *= ratio(row->sparsity, double(p.weights.inner) / p.experts_used);
        if (distance < least) least = distance, nearest = row;
    }
    return nearest;
}

bool has_plain_experts(const Product& p) {
    const Operand& x = p.activations;
    return p.weights.inner <= most_experts && p.weights.outer == 1 && x.outer == 1 &&
           (x.rows == 1 || (x.rows == p.experts_used && x.inner_bytes == x.rows * x.row_bytes));
}

bool is_within_limits(const Instance& instance, const Product& p) {
    const Operand &w = p.weights, &x = p.activations;
    const bool is_vector = instance.family == Family::mmvq;
    if (w.k % instance.lane_values || (p.ids && !has_plain_experts(p))) return false;
    if ((uintptr_t(x.data) | x.row_bytes | x.inner_bytes | x.outer_bytes) % 16) return false;
    if ((p.bias || p.gate_bias) && !is_vector) return false;

    const int64_t column_bytes = p.ids ? x.inner_bytes / x.rows : x.row_bytes;
    const int64_t spans[] = {w.rows * int64_t(w.row_bytes), p.columns() * column_bytes, 4 * w.rows * p.output_columns(),
                             2 * (p.columns() + instance.tile_n) * (w.k + instance.tile_k)};
    for (const int64_t bytes : spans)
        if (bytes >= most_bytes) return false;

    int64_t tiles_y = is_vector ? p.output_columns() : ceil_div<int64_t>(w.rows, instance.tile_m);
    if (p.ids && instance.family == Family::mmq) tiles_y = w.inner + p.pairs() / instance.tile_n;
    return maximum(maximum(tiles_y, p.batches() * instance.split_k), w.k / 128) <= most_workgroups;
}

}  // namespace

const Instance* choose(const Product& product) {
    if (product.weights.k < least_k || !product.weights.rows || !product.output_columns() || !product.batches())
        return nullptr;
    const Row* row = nearest_row(product);
    if (!row) return nullptr;
    int column = 0;
    while (product.tokens() > most_tokens[column]) ++column;
    const Instance* instance = row->instances[column];
    return instance && is_within_limits(*instance, product) ? instance : nullptr;
}

}  // namespace wb
