// The probes of `workbench calibrate`. Each keeps one part of the card busy, and leaves a checksum of what it read.
#include "platform.h"

using namespace wb;

constexpr int threads = 256;

WB_DEVICE u32 fold(Words<4> x) { return x[0] ^ x[1] ^ x[2] ^ x[3]; }

// A store that almost never happens keeps the loads alive without adding traffic of its own.
WB_DEVICE void keep(u32* sink, u32 checksum) {
    if (checksum == 0x5eed5eedu) *sink = checksum;
}

WB_KERNEL(wave_size) void do_nothing() {}

// Each workgroup reads one chunk, and the grid goes round the buffer. The buffer's size decides which level serves it.
WB_KERNEL(threads) void read_chunks(const Words<4>* data, u32 chunks, u32* sink) {
    constexpr int loads = CHUNK_BYTES / sizeof(Words<4>) / threads;
    const Words<4>* own = data + u64(workgroup_x() % chunks) * loads * threads + thread_id();
    u32 checksum = 0;
    WB_UNROLL
    for (int i = 0; i < loads; ++i) checksum ^= fold(load<Words<4>>(own + i * threads));
    keep(sink, checksum);
}

// Every lane reads 16 bytes from a row of its own, in the column that `columns` gives it. A row spans all the banks, so
// two lanes conflict exactly when they have the same column and the LDS serves them in the same phase.
WB_KERNEL(threads) void read_lds_columns(const u32* columns, u32 rounds, u32* sink) {
    constexpr int row_vectors = 8, rows = 64, loads = 16;
    __shared__ Words<4> tile[rows * row_vectors];
    for (u32 i = thread_id(); i < rows * row_vectors; i += threads) tile[i] = {i, rounds, thread_id(), workgroup_x()};
    barrier();

    const Words<4>* own = tile + lane_id() * row_vectors + columns[lane_id()];
    u32 checksum = 0;
    WB_NO_UNROLL
    for (u32 round = 0; round < rounds; ++round) {
        const Words<4>* first = own + round % loads * row_vectors;  // moving on stops the loads being hoisted
        WB_UNROLL
        for (int i = 0; i < loads; ++i) checksum ^= fold(load<Words<4>>(first + i * row_vectors));
    }
    keep(sink, checksum);
}
