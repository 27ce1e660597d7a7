// Hopper's wgmma behind WaveSums' interface: four waves multiply together, with both operands read from LDS by the
// tensor cores themselves. The sums land in the same lanes and registers as with mma.sync.
#pragma once

#include "matrix.h"

namespace wb {

template <class T, int kIs, int kJs>
struct WarpgroupSums;

#if WB_NVIDIA
// Each wave has 16 rows of b, the four waves of a warpgroup consecutive ones, and all of them the same rows of a.
template <class T, int kIs, int kJs>
struct WarpgroupSums : WaveSums<Mma<T>, kIs, kJs> {
    static_assert(kJs == fragment && kIs % 128 == 0 && sizeof(T) == 2, "the instruction is m64n128k16");

    // The tensor cores read LDS through another path than threads write it. After this barrier the latest products
    // may still be running, which keeps the tensor cores busy across it; all earlier ones are done with their tiles.
    WB_DEVICE void tile_barrier() {
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        barrier();
    }

    // Returns while the products are still running.
    template <int kDepth, class TileA, class TileB>
    WB_DEVICE void accumulate(const TileA& a, u32 first_a, const TileB& b, u32 first_b, u32 k) {
        const u32 from_a = position(a, first_a, k), from_b = position(b, first_b / 64 * 64, k);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        WB_UNROLL
        for (int step = 0; step < kDepth * sizeof(T); step += 32) {
            WB_UNROLL
            for (int i = 0; i < kIs; i += 128) {
                multiply(&this->sums[i / fragment][0], descriptor(from_a, i * TileA::row_bytes + step),
                         descriptor(from_b, step));
            }
        }
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }

    WB_DEVICE auto values() {
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        WB_UNROLL
        for (int e = 0; e < kIs / 2; ++e) asm volatile("" : "+f"(this->sums[e / 8][0][e % 8])::"memory");
        return WaveSums<Mma<T>, kIs, kJs>::values();
    }

private:
    // An LDS address in units of 16 bytes. Taking it from lane 0 lets the compiler keep it in a uniform register.
    template <class Tile>
    static WB_DEVICE u32 position(const Tile& tile, u32 row, u32 k) {
        static_assert(Tile::row_bytes == 128 && Tile::offset(1, 0) == 144 && Tile::offset(7, 0) == 1008,
                      "wgmma's 128-byte swizzle is b3m3s3 on unpadded rows of 64 values");
        return from_lane((lds_address(tile.bytes) + row * 128 + k * u32(sizeof(T))) / 16 % (1 << 14), 0);
    }

    static WB_DEVICE u64 descriptor(u32 position, int more_bytes) {
        constexpr u32 leading = 1, eight_rows = 1024 / 16, swizzle_128 = 1;
        return bit_cast<u64>(Words<2>{position + more_bytes / 16 + (leading << 16), eight_rows | swizzle_128 << 30});
    }

    static WB_DEVICE void multiply(Vec<f32, 8>* s, u64 a, u64 b) {
        // clang-format off
#define WB_SUMS(f) "+f"(s[f][0]), "+f"(s[f][1]), "+f"(s[f][4]), "+f"(s[f][5]), \
                   "+f"(s[f][2]), "+f"(s[f][3]), "+f"(s[f][6]), "+f"(s[f][7])
#define WB_WGMMA(type) asm volatile(                                                                   \
    "{.reg .pred add; setp.eq.u32 add, 0, 0; "                                                         \
    "wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type " {"                                  \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                           \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "                 \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "                 \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "                \
    "%64, %65, add, 1, 1, 0, 0;}"                                                                      \
    : WB_SUMS(0), WB_SUMS(1), WB_SUMS(2), WB_SUMS(3), WB_SUMS(4), WB_SUMS(5), WB_SUMS(6), WB_SUMS(7)   \
    : "l"(b), "l"(a))
        // clang-format on
        if constexpr (is_same<T, f16>) WB_WGMMA("f16");
        if constexpr (is_same<T, bf16>) WB_WGMMA("bf16");
#undef WB_WGMMA
#undef WB_SUMS
    }
};
#endif

}  // namespace wb
