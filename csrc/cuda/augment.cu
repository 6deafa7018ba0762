// out = recolour(resample(image)) for each patch (math/augment.h), in bytes, NHWC. A warp takes a row
// of an output image, so it reads two runs of its source and writes one. A pixel has the same thread
// in every patch, so that patches which overlap need no barrier.
#include "math/augment.h"

#include "cuda/launch.cuh"

namespace dn::DN_TARGET {
namespace {

constexpr int ROW_THREADS = 32, BLOCK_ROWS = 8;

template <int C>
__device__ __forceinline__ void draw_pixel(const Patch& patch, const Recolouring<float>& recolour, const uint8_t* image, Taps across,
                                           Taps down, uint8_t* out) {
    const auto read = [&](int x, int y, int c) -> uint32_t {
        const bool is_inside = x >= 0 && x < patch.size[0] && y >= 0 && y < patch.size[1];
        return is_inside ? image[(int64_t(y) * patch.size[0] + x) * C + c] : uint8_t(patch.fill[c]);
    };
    float values[C];
#pragma unroll
    for (int c = 0; c < C; ++c) {
        const auto column = [&](int x) { return mix(read(x, down.first, c), read(x, down.first + 1, c), down.weight); };
        values[c] = float(mix(column(across.first), column(across.first + 1), across.weight));
    }
    if constexpr (C == 1) {
        values[0] = recolour.expose(values[0]);
    } else if (recolours(patch)) {
        recolour(values[0], values[1], values[2]);
    }
#pragma unroll
    for (int c = 0; c < C; ++c) {
        const uint8_t byte = uint8_t(int(rintf(values[c])));
        out[c] = patch.blend ? average(out[c], byte) : byte;
    }
}

template <int C>
__global__ void draw_patches(Pools pools, Span<const Patch> patches, Span<const int32_t> starts, View out) {
    const int image = blockIdx.x, lane = threadIdx.x % ROW_THREADS;
    const int y = blockIdx.y * BLOCK_ROWS + threadIdx.x / ROW_THREADS;
    const int end = int(least<int64_t>(starts[image + 1], patches.size));
    for (int number = most(starts[image], 0); number < end; ++number) {
        const Patch patch = patches[number];
        const Span<const uint8_t> pool = pool_of(pools, patch);
        if (y < patch.start[1] || y >= patch.stop[1] || !is_in_bounds(patch, pool, out)) continue;
        const Recolouring<float> recolour(patch);
        for (int x = patch.start[0] / ROW_THREADS * ROW_THREADS + lane; x < patch.stop[0]; x += ROW_THREADS) {
            if (x < patch.start[0]) continue;
            const int column = x - patch.start[0], row = y - patch.start[1];
            const Taps across = taps_at(patch, 0, patch.transpose ? row : column);
            const Taps down = taps_at(patch, 1, patch.transpose ? column : row);
            draw_pixel<C>(patch, recolour, pool.data + patch.offset, across, down, out.at<uint8_t>(out.pixel(image, y, x)));
        }
    }
}

}  // namespace

void augment(const Launch& launch, const Pools& pools, const Span<const int64_t>& words, const Span<const int32_t>& starts,
             const View& out) {
    const Span<const Patch> patches{reinterpret_cast<const Patch*>(words.data), words.size / PATCH_WORDS};
    const dim3 blocks(out.n, unsigned(ceil_div(out.h, BLOCK_ROWS)));
    run(launch, out.c == 1 ? draw_patches<1> : draw_patches<3>, blocks, ROW_THREADS * BLOCK_ROWS, pools, patches, starts, out);
}

}  // namespace dn::DN_TARGET
