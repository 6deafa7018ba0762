// A 3 x 3 convolution of up to three channels, NHWC: a net's first layer. With 27 terms to a sum it is
// bound by z, a net's largest tensor, so these kernels read the image's bytes as they are, and the weight
// gradient works out dz as it reads it. Forward writes z once; the gradient reads z and dy once.
//
// A block takes 32 filters, and gathers a tile of pixels' patches in shared memory as floats.
#include "cuda/conv.cuh"
#include "cuda/reader.cuh"

namespace dn::DN_TARGET {
namespace {

constexpr int FILTERS = 32, TERMS = 28;  // 3 x 3 x 3, and a zero to make whole vectors

struct FirstLayer {
    Convolution conv;
    Grid grid;   // of z
    int pixels;  // in each group
};

// Where term k of a filter is among its weights, or -1 if it has no such channel.
__device__ __forceinline__ int weight_index(const View& weights, int filter, int k) {
    return filter < weights.n && k < 27 && k % 3 < weights.c ? (filter * 9 + k / 3) * weights.c + k % 3 : -1;
}

// A thread takes one row of one patch at a time. Pixels from `end` on are zeros.
template <int PIXELS>
__device__ __forceinline__ void gather(float (&patches)[PIXELS][TERMS], const FirstLayer& layer, int first, int end) {
    const View& x = layer.conv.x;
    const ConvShape& shape = layer.conv.shape;
#pragma unroll 1
    for (int item = threadIdx.x; item < 3 * PIXELS; item += THREADS) {
        const int p = item % PIXELS, down = item / PIXELS;
        const Position at = layer.grid(least(first + p, end - 1));
        const int row = at.y * shape.stride_y + down * shape.dilation - shape.pad;
        Single::Raw raw[9] = {};
        DN_UNROLL for (int k = 0; k < 9; ++k) {
            const int column = at.x * shape.stride_x + k / 3 * shape.dilation - shape.pad;
            if (first + p < end && k % 3 < x.c && inside(x, row, column))
                raw[k] = Single::load(x, pixel_at(x, at.image, row, column), k % 3);
        }
        DN_UNROLL for (int k = 0; k < 9; ++k) patches[p][down * 9 + k] = Single::unpack(x, raw[k])[0];
        if (down == 0) patches[p][TERMS - 1] = 0;
    }
}

struct alignas(16) ForwardTile {
    static constexpr int PIXELS = 256;
    float patches[PIXELS][TERMS], weights[TERMS][FILTERS];
    LineSums sums;
};

template <class P>
__global__ void __launch_bounds__(THREADS) first_forward_kernel(FirstLayer layer, View z, Partials partials) {
    constexpr int N = P::N, LANES = FILTERS / N, LINES = THREADS / LANES, PIXELS = ForwardTile::PIXELS, AT_ONCE = 4;
    ForwardTile& tile = shared<ForwardTile>();
    for (int i = threadIdx.x; i < TERMS * FILTERS; i += THREADS) {
        const int index = weight_index(layer.conv.weights, blockIdx.x * FILTERS + i % FILTERS, i / FILTERS);
        tile.weights[i / FILTERS][i % FILTERS] = index < 0 ? 0 : layer.conv.weights.at<float>(0)[index];
    }
    const int lane = threadIdx.x % LANES, filter = blockIdx.x * FILTERS + lane * N, end = (blockIdx.z + 1) * layer.pixels;
    PairSums<N> moments;
    for (int first = blockIdx.z * layer.pixels + blockIdx.y * PIXELS; first < end; first += gridDim.y * PIXELS) {
        __syncthreads();
        gather(tile.patches, layer, first, end);
        __syncthreads();
#pragma unroll 1
        for (int line = threadIdx.x / LANES; line < PIXELS; line += AT_ONCE * LINES) {
            Floats<N> sums[AT_ONCE] = {};
#pragma unroll 1
            for (int k = 0; k < TERMS; k += 4) {
                Floats<4> terms[AT_ONCE];
                DN_UNROLL for (int u = 0; u < AT_ONCE; ++u) terms[u] = load_floats<4>(&tile.patches[line + u * LINES][k]);
                DN_UNROLL for (int j = 0; j < 4; ++j) {
                    const Floats<N> weight = load_floats<N>(&tile.weights[k + j][lane * N]);
                    DN_UNROLL for (int u = 0; u < AT_ONCE; ++u) {
                        DN_UNROLL for (int i = 0; i < N; ++i) sums[u][i] += terms[u][j] * weight[i];
                    }
                }
            }
            DN_UNROLL for (int u = 0; u < AT_ONCE; ++u) {
                const int pixel = first + line + u * LINES;
                if (pixel >= end || filter >= z.c) continue;
                const typename P::Raw rounded = P::pack(z, sums[u]);
                P::store(z, pixel, filter, rounded);
                moments.add_moments(P::unpack(z, rounded));
            }
        }
    }
    if (partials.data) moments.write(tile.sums, LANES, LINES, partials);
}

struct alignas(16) GradientTile {
    static constexpr int PIXELS = 128;
    float patches[PIXELS][TERMS], dz[PIXELS][FILTERS];
    LineSums sums;
};

// A thread sums 4 terms x 4 filters over a quarter of each tile's pixels. The last eight of each 64 have no terms.
template <class P>
__global__ void __launch_bounds__(THREADS) first_weights_kernel(FirstLayer layer, Source dz, float* shares) {
    constexpr int N = P::N, LANES = FILTERS / N, LINES = THREADS / LANES, PIXELS = GradientTile::PIXELS, QUARTERS = THREADS / 64;
    GradientTile& tile = shared<GradientTile>();
    const View& weights = layer.conv.weights;
    const int lane = threadIdx.x % LANES, end = (blockIdx.z + 1) * layer.pixels;
    const int my_filters = threadIdx.x % 8 * 4, my_terms = least<int>(threadIdx.x % 64 / 8 * 4, TERMS - 4);
    const GradientReader<P> reader(dz, least<int>(blockIdx.x * FILTERS + lane * N, weights.n - N), blockIdx.z);
    Floats<4> sums[4] = {};
    for (int first = blockIdx.z * layer.pixels + blockIdx.y * PIXELS; first < end; first += gridDim.y * PIXELS) {
        __syncthreads();
#pragma unroll 2
        for (int p = threadIdx.x / LANES; p < PIXELS; p += LINES) {
            const int pixel = least(first + p, end - 1);
            const typename P::Raw raw = reader.load(pixel);
            store_floats(&tile.dz[p][lane * N], dz.gradient ? reader.dz(raw, reader.load_gradient(pixel)) : reader.output(raw));
        }
        gather(tile.patches, layer, first, end);
        __syncthreads();
#pragma unroll 4
        for (int p = threadIdx.x / 64; p < PIXELS; p += QUARTERS) {
            const Floats<4> terms = load_floats<4>(&tile.patches[p][my_terms]), gradients = load_floats<4>(&tile.dz[p][my_filters]);
            DN_UNROLL for (int j = 0; j < 4; ++j) {
                DN_UNROLL for (int i = 0; i < 4; ++i) sums[j][i] += terms[j] * gradients[i];
            }
        }
    }
    float* share = shares + (int64_t(blockIdx.z) * gridDim.y + blockIdx.y) * weights.size();
    DN_UNROLL for (int j = 0; j < 4; ++j) {
        const float total = sum_lines(tile.sums, sums[j], 64, QUARTERS);
        const int index = weight_index(weights, blockIdx.x * FILTERS + threadIdx.x % FILTERS, threadIdx.x / FILTERS * 4 + j);
        if (index >= 0) share[index] = total;
    }
}

// Blocks along the filters, the pixels and the groups. Each split leaves `floats` for each group in the workspace.
dim3 plan(const Launch& launch, const FirstLayer& layer, int tile_pixels, int groups, int64_t floats) {
    const int64_t tiles = ceil_div(layer.conv.weights.n, FILTERS);
    const int64_t wanted = most<int64_t>(1, 12 * multiprocessors(launch) / (tiles * groups));
    const int64_t splits = least(least(wanted, ceil_div(layer.pixels, tile_pixels)), workspace_holds(launch, groups * floats));
    return dim3(unsigned(tiles), unsigned(splits), groups);
}

}  // namespace

Partials first_forward(const Launch& launch, const Convolution& conv, const View& z, int groups) {
    const FirstLayer layer{conv, Grid(z), pixel_count(z) / most(groups, 1)};
    const dim3 blocks = plan(launch, layer, ForwardTile::PIXELS, most(groups, 1), 2 * z.c);
    const Partials partials{groups ? launch.workspace.data : nullptr, groups, int(blocks.y), z.c};
    with_pack({z}, {},
              [&](auto pack) { run<ForwardTile>(launch, first_forward_kernel<decltype(pack)>, blocks, THREADS, layer, z, partials); });
    return partials;
}

void first_weight_gradient(const Launch& launch, const Convolution& conv, const Source& dz, const View& dweights) {
    const FirstLayer layer{conv, Grid(dz.values), pixel_count(dz.values) / groups_of(dz)};
    const dim3 blocks = plan(launch, layer, GradientTile::PIXELS, groups_of(dz), dweights.size());
    with_pack({dz.values, dz.gradient}, {dz.table}, [&](auto pack) {
        run<GradientTile>(launch, first_weights_kernel<decltype(pack)>, blocks, THREADS, layer, dz, launch.workspace.data);
    });
    add_shares(launch, blocks.y * blocks.z, dweights);
}

}  // namespace dn::DN_TARGET
