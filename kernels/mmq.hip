// Quantized weights times any number of columns of int8 activations, on int8 matrix instructions or on dot4.
//
// A workgroup owns TILE_M rows by TILE_N columns, and walks along k by TILE_K. At each step it decodes its weights
// into an int8 tile in LDS, once for all the columns, while the next step's loads are in flight. Integer sums cover
// one scale's worth of k, and are then scaled into f32. Where tiles are few, SPLIT_K workgroups share k.
#include "formats.h"
#include "integer_matrix.h"
#include "q8.h"
#include "shape.h"
#include "split_k.h"
#include "tile.h"

using namespace wb;

using Format = formats::FORMAT;
using Product = IntegerProduct<IntegerUnit::UNIT>;

constexpr int threads = WAVES * wave_size;
constexpr int wave_m = TILE_M / (WAVES / WAVES_N), wave_n = TILE_N / WAVES_N;
constexpr int row_fragments = wave_m / Product::rows, column_fragments = wave_n / Product::columns;
constexpr int tile_groups = TILE_K / group_values, group_scales = group_values / Format::scale_values;
constexpr int column_kinds = 1 + Format::has_minimum * group_scales;

// A thread decodes slices of 4 * VDR weights. Eight lanes store together, so they cover 128 bytes of a few rows.
constexpr int slice_groups = VDR / 8, row_slices = tile_groups / slice_groups;
constexpr int lanes_along_k = minimum(4 / slice_groups, row_slices), lanes_along_m = 8 / lanes_along_k;
constexpr int pass_rows = threads / row_slices;

struct Lds {
    LdsTile<i8, TILE_M, TILE_K, PAD, Swizzle<SWIZZLE>> weights;
    LdsTile<i8, TILE_N, TILE_K, PAD, Swizzle<SWIZZLE>> activations;
    // For each scale of a slice, [slice][slot(row)]. The pad spreads a wave's stores over all banks.
    using Scales =
        LdsTile<f32, row_slices, TILE_M, 4 * maximum(wave_size / row_slices, 4)>[slice_groups * group_scales];
    Scales scales[1 + Format::has_minimum];
    // For each group of activations its scale and then, for the minima, the sum of each part of it.
    alignas(16) f32 summaries[column_kinds][tile_groups][TILE_N];
};

// A thread's part of the weight tile, on its way from memory to LDS.
struct WeightStage {
    static constexpr int passes = TILE_M / pass_rows;
    Address weights;
    u32 last_slice, slice, first_row, row_offsets[passes];
    Slice<Format, 2 * slice_groups> packed[passes];

    // Rows past the edge repeat the last one, and are not stored.
    WB_DEVICE WeightStage(const u8* weights, u32 rows, const Shape& shape)
        : weights(address_of(weights)), last_slice(shape.k / (4 * VDR) - 1) {
        const u32 t = thread_id();
        slice = t / 8 * lanes_along_k % row_slices + t % lanes_along_k;
        first_row = t / (lanes_along_m * row_slices) * lanes_along_m + t / lanes_along_k % lanes_along_m;
        WB_UNROLL
        for (int pass = 0; pass < passes; ++pass)
            row_offsets[pass] = minimum(first_row + pass * pass_rows, rows - 1) * shape.weights.row;
    }

    // Slices past k repeat the last one, and meet activations that are zero.
    WB_DEVICE void load(u32 step) {
        const u32 wanted = step * row_slices | slice,
                  own = Format::block_values >= TILE_K ? wanted : minimum(wanted, last_slice);
        WB_UNROLL
        for (int pass = 0; pass < passes; ++pass) packed[pass] = {weights + row_offsets[pass], own};
    }

    WB_DEVICE void store(Lds& lds, u32 step) const {
        WB_UNROLL
        for (int i = 0; i < passes * slice_groups; ++i) {
            const int pass = i / slice_groups, group = i % slice_groups;
            const Run runs[] = {packed[pass].decode(step * row_slices | slice, 2 * group),
                                packed[pass].decode(step * row_slices | slice, 2 * group + 1)};
            Words<8> codes;
            WB_UNROLL
            for (int j = 0; j < 8; ++j) codes[j] = subtract_from_bytes<Format::zero>(runs[j / 4].codes[j % 4]);
            lds.weights.write_below<pass_rows>(pass * pass_rows, first_row,
                                               (slice * slice_groups + group) * group_values, Product::arrange(codes));

            const u32 slot = Product::slot(first_row + pass * pass_rows);
            WB_UNROLL
            for (int part = 0; part < group_scales; ++part) {
                lds.scales[0][group * group_scales + part].write(slice, slot, runs[part].scale);
                if (Format::has_minimum)
                    lds.scales[Format::has_minimum][group * group_scales + part].write(slice, slot,
                                                                                       -runs[part].minimum);
            }
        }
    }
};

// The same for the activations: a thread copies whole groups of one column.
struct ActivationStage {
    static constexpr int pass_groups = threads / TILE_N, passes = ceil_div(tile_groups, pass_groups);
    const u8* activations;
    ColumnsTogether layout;
    u32 source_column;
    Vec<Words<4>, 2> codes[passes];
    Summary summaries[passes];

    static WB_DEVICE u32 column() { return thread_id() % TILE_N; }
    static WB_DEVICE u32 group(int pass) { return thread_id() / TILE_N + pass * pass_groups; }
    static WB_DEVICE bool takes_part(int pass) {
        return (threads % TILE_N == 0 || group(0) < pass_groups) &&
               ((pass + 1) * pass_groups <= tile_groups || group(pass) < tile_groups);
    }

    WB_DEVICE void load(u32 step) {
        WB_UNROLL
        for (int pass = 0; pass < passes; ++pass) {
            if (!takes_part(pass)) continue;
            const u8* first = activations + layout.codes(0, 2 * (step * tile_groups + pass * pass_groups));
            codes[pass][0] = wb::load<Words<4>>(first + layout.codes(source_column, 2 * group(0)));
            codes[pass][1] = wb::load<Words<4>>(first + layout.codes(source_column, 2 * group(0) + 1));
            summaries[pass] = wb::load<Summary>(first + layout.summary(source_column, group(0)));
        }
    }

    WB_DEVICE void store(Lds& lds) const {
        WB_UNROLL
        for (int pass = 0; pass < passes; ++pass) {
            if (!takes_part(pass)) continue;
            lds.activations.write(column(), group(pass) * group_values,
                                  Product::arrange(bit_cast<Words<8>>(codes[pass])));
            lds.summaries[0][group(pass)][column()] = summaries[pass].d;
            WB_UNROLL
            for (int part = 0; part < Format::has_minimum * group_scales; ++part) {
                lds.summaries[1 + part][group(pass)][column()] = summaries[pass].scaled_sum<Format::scale_values>(part);
            }
        }
    }
};

using PerRow = Vec<f32, Product::lane_rows>;
using PerColumn = Vec<f32, Product::lane_columns>;

// The scales or offsets of a lane's rows in the fragment from row `first` on, for one part of a group.
WB_DEVICE PerRow for_own_rows(const Lds::Scales& scales, u32 first, u32 group, int part) {
    return scales[group % slice_groups * group_scales + part].read<PerRow>(group / slice_groups,
                                                                           first + Product::slot(Product::row(0)));
}

WB_DEVICE PerColumn for_own_columns(const f32 (&columns)[TILE_N], u32 first) {
    return load<PerColumn>(&columns[first + Product::column(0)]);
}

// What a lane holds of one group of a fragment.
struct WeightFragment {
    Product::Left codes;
    PerRow scales[group_scales];

    WeightFragment() = default;
    WB_DEVICE WeightFragment(const Lds& lds, u32 first, u32 group)
        : codes(Product::left(lds.weights, first, group * group_values)) {
        WB_UNROLL
        for (int part = 0; part < group_scales; ++part) scales[part] = for_own_rows(lds.scales[0], first, group, part);
    }
};

struct ActivationFragment {
    Product::Right codes;
    PerColumn d;

    ActivationFragment() = default;
    WB_DEVICE ActivationFragment(const Lds& lds, u32 first, u32 group)
        : codes(Product::right(lds.activations, first, group * group_values)),
          d(for_own_columns(lds.summaries[0][group], first)) {}
};

// A wave's wave_m x wave_n part of the output.
struct WaveSums {
    static constexpr int lane_rows = row_fragments * Product::lane_rows;
    static constexpr int lane_columns = column_fragments * Product::lane_columns;
    u32 first_row = wave_id() / WAVES_N * wave_m, first_column = wave_id() % WAVES_N * wave_n;
    Vec<f32, lane_rows * lane_columns> values = {};  // [column][row]

    WB_DEVICE u32 row(int i) const {
        return first_row + i / Product::lane_rows * Product::rows + Product::row(i % Product::lane_rows);
    }
    WB_DEVICE u32 column(int j) const {
        return first_column + j / Product::lane_columns * Product::columns + Product::column(j % Product::lane_columns);
    }

    // Adds `term(i, j)` times `factors[i]` to each of the lane's sums in fragment (r, c).
    template <class Term>
    WB_DEVICE void add(int r, int c, const PerRow& factors, Term term) {
        WB_UNROLL
        for (int e = 0; e < Product::Sums::size; ++e) {
            const int i = e / Product::lane_columns, j = e % Product::lane_columns;
            f32& value = values[(c * Product::lane_columns + j) * lane_rows + r * Product::lane_rows + i];
            value = multiply_add(term(i, j), factors[i], value);
        }
    }

    // Each fragment is read where it is first needed. The side that takes fewer registers stays, and the other passes.
    WB_DEVICE void add_products(const Lds& lds, u32 group) {
        constexpr bool weights_stay = 2 * wave_m < wave_n;
        WeightFragment w[row_fragments];
        ActivationFragment x[column_fragments];
        WB_UNROLL
        for (int i = 0; i < row_fragments * column_fragments; ++i) {
            const int r = weights_stay ? i % row_fragments : i / column_fragments;
            const int c = weights_stay ? i / row_fragments : i % column_fragments;
            if (c == 0) w[r] = {lds, first_row + r * Product::rows, group};
            if (r == 0) x[c] = {lds, first_column + c * Product::columns, group};
            WB_UNROLL
            for (int part = 0; part < group_scales; ++part) {
                const auto sums = Product::multiply<Format::scale_values>(w[r].codes, x[c].codes, part, float_origin);
                add(r, c, w[r].scales[part],
                    [&](int i, int j) { return scaled(sums[i * Product::lane_columns + j], x[c].d[j]); });
            }
            // Left alone, the compiler starts so many products early that their sums spill.
            if (Product::Sums::size > 1 && values.size * group_scales >= 64 && i % 2) schedule_fence();
        }
    }

    // A minimum is taken from every weight, so it meets the activations only as their sum.
    WB_DEVICE void add_minima(const Lds& lds, u32 group) {
        WB_UNROLL
        for (int i = 0; i < group_scales * row_fragments * column_fragments; ++i) {
            const int c = i % column_fragments, r = i / column_fragments % row_fragments,
                      part = i / column_fragments / row_fragments;
            const PerColumn sums =
                for_own_columns(lds.summaries[(1 + part) % column_kinds][group], first_column + c * Product::columns);
            add(r, c, for_own_rows(lds.scales[Format::has_minimum], first_row + r * Product::rows, group, part),
                [&](int, int j) { return sums[j]; });
        }
    }
};

// One tile of the output, with `columns` columns. `source_column(column)` says which column of the activations each is,
// and `output_row(column)` where its sums go.
template <class SourceColumn, class OutputRow>
WB_DEVICE void multiply_tile(const u8* weights, const u8* activations, ColumnsTogether layout, const Shape& shape,
                             SplitK split_k, u32 tile, u32 columns, SourceColumn source_column, OutputRow output_row) {
    Lds& lds = workgroup_lds<Lds>();
    const u32 first_row = workgroup_y() * TILE_M, rows = shape.m - first_row, split = workgroup_z() % SPLIT_K;
    const u32 steps = ceil_div<u32>(shape.k, TILE_K), first = split * steps / SPLIT_K,
              end = (split + 1) * steps / SPLIT_K;
    weights += first_row * shape.weights.row;

    WeightStage w(weights, rows, shape);
    ActivationStage x{activations, layout, source_column(minimum(ActivationStage::column(), columns - 1))};
    w.load(first);
    Format::prepare<threads>();
    await_previous_launch();
    x.load(first);

    WaveSums sums;
    WB_NO_UNROLL
    for (u32 step = first; step < end; ++step) {
        w.store(lds, step);
        x.store(lds);
        if (step + 1 < end) w.load(step + 1), x.load(step + 1);  // in flight during the products
        barrier();
        constexpr int unroll = UNROLL;
#pragma unroll unroll
        for (u32 group = 0; group < tile_groups; ++group) {
            sums.add_products(lds, group);
            if constexpr (Format::has_minimum) sums.add_minima(lds, group);
        }
        barrier();  // the next step overwrites the tiles
    }
    release_next_launch();

    if (!split_k.add_up<SPLIT_K, threads>(sums.values, tile, split)) return;
    WB_UNROLL
    for (int j = 0; j < sums.lane_columns; ++j) {
        if (sums.column(j) >= columns) continue;
        f32* output = output_row(sums.column(j)) + first_row;
        WB_UNROLL
        for (int i = 0; i < sums.lane_rows; ++i) {
            if (sums.row(i) < rows) output[sums.row(i)] = sums.values[j * sums.lane_rows + i];
        }
    }
}

#ifndef MMQ_TILE_ONLY  // mmq_ids.hip has its own way to find a tile's columns
WB_KERNEL_RESIDENT(threads, RESIDENT)
void mmq(const u8* weights, const u8* activations, f32* output, u8* partials, u32* arrivals, ColumnsTogether layout,
         Shape shape) {
    const OutputTile<TILE_M, TILE_N, SPLIT_K> tile(shape);
    const BatchOffsets at = shape.offsets(tile.batch);
    multiply_tile(
        weights + at.weights, activations + at.activations, layout, shape, {partials, arrivals}, tile.number,
        tile.columns, [&](u32 column) { return tile.first_column + column; },
        [&](u32 column) { return output + at.output + (tile.first_column + column) * shape.m; });
}
#endif
