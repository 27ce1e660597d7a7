// Rows of quantized weights for lanes that each read a different row.
//
// NVIDIA's L1 looks up one line a cycle, so narrow loads from many rows crawl. Where there are bulk copies, each step's
// bytes go to LDS as they lie, some steps ahead. RDNA's loads are wide at any alignment, and read the rows in place.
#pragma once

#include "../arch/prefetch.h"
#include "../arch/tensor_copy.h"
#include "../arch/unaligned.h"

namespace wb {

// Starting a copy for each row takes half as many instructions as decoding it. Where rows start at multiples of 16
// bytes, a map of them in 8-byte words lets one copy take them all. `map` is null otherwise.
struct MappedRows {
    const TensorMap* map;
    u32 first_row, inner, outer;
};

// kRows rows that start at multiples of kAlignment, taken kStepBytes at a time. Rows past the edge hold anything
// finite.
template <int kRows, int kStepBytes, int kAlignment>
class PackedRows {
    // Copies start at a multiple of 16, so they need room for any skew.
    static constexpr u32 pieces = ceil_div(kStepBytes + 16 - kAlignment, 16);

    Address first;
    u32 stride, last_row, end;

    WB_DEVICE u32 offset(u32 row, u32 step) const {
        return first.offset + minimum(row, last_row) * stride + step * kStepBytes;
    }

public:
    static constexpr u32 pitch = (pieces | 1) * 16;  // an odd one spreads the rows over the banks

    struct alignas(has_bulk_copy ? 128 : 16) Buffer {
        u8 bytes[has_bulk_copy ? kRows * pitch : 16];
    };

    WB_DEVICE PackedRows(const u8* weights, u32 rows, u32 stride, u32 row_bytes)
        : first(address_of(weights)),
          stride(stride),
          last_row(minimum<u32>(rows, kRows) - 1),
          end((offset(last_row, 0) + row_bytes + 15) & ~15u) {}

    template <int kWaves>
    WB_DEVICE void start(Buffer& buffer, Delivery<kWaves>& delivery, u32 step, MappedRows mapped) const {
        if constexpr (has_bulk_copy) {
            if (mapped.map) {
                if (from_lane(wave_id() % kWaves, 0) != kWaves - 1 || !is_elected()) return;
                const Corner corner = {step * kStepBytes / 16 * 2, mapped.first_row, mapped.inner, mapped.outer};
                start_box<Reuse::streaming>(buffer.bytes, *mapped.map, corner, delivery);
                return delivery.expect(kRows * pitch);
            }
            delivery.template start<kRows, Reuse::streaming>([&](u32 row) {
                const u32 from = offset(row, step) & ~15u;
                return Copy{buffer.bytes + row * pitch, first.base + from, minimum(16 * pieces, end - from)};
            });
        }
    }

    // Asks L2 for a step's bytes, with all kThreads threads.
    template <int kThreads>
    WB_DEVICE void prefetch(u32 step) const {
        constexpr int lines = ceil_div(kStepBytes, line_bytes);
        for (u32 i = thread_id(); i < kRows * lines; i += kThreads) {
            if (const u32 at = offset(i / lines, step) + i % lines * line_bytes; at < end)
                prefetch_line(first.base + at);
        }
    }

    // Where a row's bytes for this step are, once the copies have landed.
    WB_DEVICE Address row(const Buffer& buffer, u32 row, u32 step) const {
        if constexpr (!has_bulk_copy) return {first.base, offset(row, step)};
        return {buffer.bytes, row * pitch + (kAlignment < 16 ? (offset(row, 0) + step * (kStepBytes % 16)) % 16 : 0)};
    }
};

}  // namespace wb
