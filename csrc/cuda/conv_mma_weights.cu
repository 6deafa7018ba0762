// A convolution's weight gradient as an implicit matrix product on the tensor cores, NHWC in bf16:
//   dw (tap x channel, filter) sums over output pixels
// Few weights make few tiles, so the pixels are cut into shares, which a second kernel adds in order.
// Each operand is read once per tile of the result; the tiles of a share run together and meet in the L2 cache.
#include "cuda/mma.cuh"

namespace dn::DN_TARGET {
namespace {

// Blocks go along x by tile, along y by group of the convolution, and along z by share.
struct WeightSums {
    Convolution conv;
    View dz;
    Grid grid;             // of dz
    int filters;           // in each group
    int share_pixels;      // whole steps
    Divisor chunks, size;  // of a tap's channels; of a filter's side
    Divisor column_tiles;
    float* shares;
};

#if DN_AMPERE
template <int WIDTH>
__device__ __forceinline__ void sum_weights(const WeightSums& w) {
    using Tile = Product<WIDTH, true, true>;
    constexpr int PANELS = HEIGHT / 32;
    const View &x = w.conv.x, &weights = w.conv.weights;
    const ConvShape& shape = w.conv.shape;
    const int row_tile = w.column_tiles.quotient(blockIdx.x), first_filter = (blockIdx.x - row_tile * w.column_tiles.value) * WIDTH;
    const int first_chunk = row_tile * (HEIGHT / CHUNK), taps = weights.h * weights.w;

    // A thread copies the same taps and channels throughout, of one pixel a step. Taps past the last lie far outside.
    int down[PANELS], across[PANELS];
    const bf16* channels[PANELS];
    DN_UNROLL for (int i = 0; i < PANELS; ++i) {
        int tap = first_chunk + i * STEP_CHUNKS + copy_chunk();
        const int c = w.chunks.take_digit(tap) * CHUNK;
        across[i] = w.size.take_digit(tap) * shape.dilation - shape.pad;
        down[i] = tap < weights.h ? tap * shape.dilation - shape.pad : INT32_MIN;
        channels[i] = x.at<bf16>(x.pixel(0, tap * shape.dilation - shape.pad, across[i])) + blockIdx.y * weights.c + c;
    }
    const int first = blockIdx.z * w.share_pixels, end = first + least(w.share_pixels, int(w.dz.pixels()) - first);
    const int my_filter = first_filter + copy_chunk() * CHUNK;
    int pixel = first + copy_row(), last_origin = 0;
    const bf16* gradients = w.dz.at<bf16>(pixel) + blockIdx.y * w.filters + my_filter;
    Tile tile;
    tile.add(shared<Stages<WIDTH>>(), (end - first + STEP - 1) / STEP, [&](Stage<WIDTH>& stage) {
        const Position at = w.grid(least(pixel, end - 1));
        const int top = at.y * shape.stride_y, left = at.x * shape.stride_x, origin = pixel_at(x, at.image, top, left);
        const int64_t move = int64_t(origin - last_origin) * int(x.stride);
        DN_UNROLL for (int i = 0; i < PANELS; ++i) {
            channels[i] += move;
            const bool there = unsigned(top + down[i]) < unsigned(x.h) && unsigned(left + across[i]) < unsigned(x.w);
            stage.a.template copy<true>(i, channels[i], there && pixel < end);
        }
        DN_UNROLL for (int i = 0; i < WIDTH / 32; ++i)
            stage.b.template copy<false>(i, gradients + 32 * i, my_filter + 32 * i < w.filters && pixel < end);
        last_origin = origin;
        pixel += STEP;
        gradients += STEP * w.dz.stride;
    });

    // Eight lanes hold neighbouring channels of a filter, so these stores fill whole 32-byte sectors.
    const int filter_size = taps * weights.c;
    float* share = w.shares + blockIdx.z * weights.size() + int64_t(blockIdx.y * w.filters + first_filter) * filter_size;
    DN_UNROLL for (int half = 0; half < 2 * Tile::DOWN; ++half) {
        const int i = half / 2, r = half % 2 * 2, chunk = first_chunk + Tile::row(i, r) / CHUNK;
        const int tap = w.chunks.quotient(chunk), c = (chunk - tap * w.chunks.value) * CHUNK + Tile::row(i, r) % CHUNK;
        if (tap >= taps || c >= weights.c) continue;
        DN_UNROLL for (int j = 0; j < 2 * Tile::ALONG; ++j) {
            const int filter = Tile::column(j / 2, j % 2);
            if (first_filter + filter < w.filters) share[filter * filter_size + tap * weights.c + c] = tile.sums[i][j / 2][r + j % 2];
        }
    }
}
#endif

template <int WIDTH>
__global__ void __launch_bounds__(MMA_THREADS, resident_blocks(WIDTH)) weights_mma_kernel(WeightSums sums) {
#if DN_AMPERE
    sum_weights<WIDTH>(sums);
#else
    __trap();
#endif
}

// The count of shares that ends soonest, if the card runs `slots` blocks at once.
int best_shares(int64_t tiles, int64_t steps, int64_t slots, int64_t limit) {
    constexpr int OVERHEAD = 16;  // a block's start, its stores and their second reading, in steps
    const auto cost = [&](int64_t shares) { return ceil_div(tiles * shares, slots) * (ceil_div(steps, shares) + OVERHEAD); };
    int64_t best = 1;
    for (int waves = 1; waves <= 4; ++waves) {
        const int64_t shares = most<int64_t>(1, least(least(limit, ceil_div(steps, 4)), waves * slots / tiles));
        if (cost(shares) < cost(best)) best = shares;
    }
    return int(best);
}

}  // namespace

void mma_weight_gradient(const Launch& launch, const Convolution& conv, const View& dz, const View& dweights) {
    const int groups = conv.shape.groups, filters = dweights.n / groups, chunks = int(ceil_div(dweights.c, CHUNK));
    const int64_t steps = ceil_div(pixel_count(dz), STEP), row_tiles = ceil_div(int64_t(dweights.h) * dweights.w * chunks * CHUNK, HEIGHT);
    with_width(filters, [&](auto width) {
        const int column_tiles = int(ceil_div(filters, width)), slots = multiprocessors(launch) * resident_blocks(width);
        const int wanted = best_shares(row_tiles * column_tiles * groups, steps, slots, launch.workspace.size / dweights.size());
        const int share_steps = int(ceil_div(steps, wanted)), shares = int(ceil_div(steps, share_steps));
        const WeightSums sums{conv, dz, Grid(dz), filters, share_steps * STEP, Divisor(chunks), Divisor(dweights.w), Divisor(column_tiles),
                              shares > 1 ? launch.workspace.data : dweights.at<float>(0)};
        run<Stages<width>>(launch, weights_mma_kernel<width>, dim3(unsigned(row_tiles * column_tiles), groups, shares), MMA_THREADS, sums);
        if (shares > 1) add_shares(launch, shares, dweights);
    });
}

}  // namespace dn::DN_TARGET
