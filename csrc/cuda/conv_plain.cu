// Dense and grouped convolution without tensor cores, for any dtype and card. NHWC, as implicit
// matrix products, one per group:
//   z  (output pixel, filter)  sums over (tap, channel)
//   dx (input pixel, channel)  sums over (tap, filter)
//   dw (filter, tap x channel) sums over output pixels, in shares that are then added in order
// Each element of an operand is read once per 64 rows or columns of the result.
#include "cuda/conv.cuh"
#include "cuda/gemm.cuh"

namespace dn::DN_TARGET {
namespace {

__device__ __forceinline__ float read_input(const View& x, const ConvShape& shape, Position out, Tap tap, int c) {
    const int row = out.y * shape.stride_y + tap.down, column = out.x * shape.stride_x + tap.across;
    return inside(x, row, column) ? read(x, x.pixel(out.image, row, column), c) : 0;
}

__device__ __forceinline__ float read_gradient(const View& dz, const ConvShape& shape, Position in, Tap tap, int c) {
    const int down = in.y - tap.down, across = in.x - tap.across;
    const int row = down / shape.stride_y, column = across / shape.stride_x;
    const bool reached = row * shape.stride_y == down && column * shape.stride_x == across && inside(dz, row, column);
    return reached ? read(dz, dz.pixel(in.image, row, column), c) : 0;
}

struct TapChannel {
    Tap tap;
    int channel;
};

// The pixels of `grid` against (tap, channel) of a source: the input's patches, or the gradient's.
template <bool GRADIENT>
struct Patches {
    static constexpr bool ALONG_K = true;
    using Outer = Position;
    View source, grid;
    ConvShape shape;
    int size, channels;

    __device__ Position outer(int64_t pixel) const { return position(grid, pixel); }
    __device__ TapChannel inner(int64_t k) const { return {tap_at(int(k) / channels, size, shape), int(k) % channels}; }
    __device__ float load(int group, Position at, TapChannel k) const {
        const int c = group * channels + k.channel;
        return GRADIENT ? read_gradient(source, shape, at, k.tap, c) : read_input(source, shape, at, k.tap, c);
    }
};

struct TransposedPatches {
    static constexpr bool ALONG_K = false;
    using Outer = TapChannel;
    Patches<false> patches;

    __device__ TapChannel outer(int64_t i) const { return patches.inner(i); }
    __device__ Position inner(int64_t pixel) const { return patches.outer(pixel); }
    __device__ float load(int group, TapChannel i, Position at) const { return patches.load(group, at, i); }
};

// Filters against (tap, channel).
struct Weights {
    static constexpr bool ALONG_K = true;
    using Outer = int64_t;
    const float* data;
    int64_t filters, filter_size;

    __device__ int64_t outer(int64_t filter) const { return filter * filter_size; }
    __device__ int64_t inner(int64_t k) const { return k; }
    __device__ float load(int group, int64_t start, int64_t k) const { return data[group * filters * filter_size + start + k]; }
};

// Channels against (tap, filter).
struct TransposedWeights {
    static constexpr bool ALONG_K = false;
    using Outer = int64_t;
    Weights weights;
    int channels;

    __device__ int64_t outer(int64_t channel) const { return channel; }
    __device__ int64_t inner(int64_t k) const {
        const int filters = int(weights.filters);
        return weights.outer(int(k) % filters) + int(k) / filters * channels;
    }
    __device__ float load(int group, int64_t channel, int64_t start) const { return weights.load(group, start, channel); }
};

// Filters against output pixels.
struct OutputGradient {
    static constexpr bool ALONG_K = false;
    using Outer = int;
    View dz;
    int filters;

    __device__ int outer(int64_t filter) const { return int(filter); }
    __device__ int64_t inner(int64_t pixel) const { return pixel; }
    __device__ float load(int group, int filter, int64_t pixel) const { return read(dz, pixel, group * filters + filter); }
};

struct ToView {
    View out;
    int channels;
    __device__ void store(int group, int, int64_t pixel, int c, float value) const { write(out, pixel, group * channels + c, value); }
};

struct ToShares {
    float* shares;
    int64_t filters, filter_size, total;
    __device__ void store(int group, int share, int64_t filter, int i, float value) const {
        shares[share * total + (group * filters + filter) * filter_size + i] = value;
    }
};

Weights matrix_of(const View& weights, int groups) { return {weights.at<float>(0), weights.n / groups, weights.size() / weights.n}; }

}  // namespace

void plain_forward(const Launch& launch, const Convolution& conv, const View& z) {
    const auto& [x, weights, shape] = conv;
    const Weights matrix = matrix_of(weights, shape.groups);
    gemm(launch, {z.pixels(), matrix.filters, matrix.filter_size}, shape.groups, 1, Patches<false>{x, z, shape, weights.h, weights.c},
         matrix, ToView{z, int(matrix.filters)});
}

void plain_input_gradient(const Launch& launch, const Convolution& conv, const View& dz, const View& dx) {
    const auto& [x, weights, shape] = conv;
    const Weights matrix = matrix_of(weights, shape.groups);
    gemm(launch, {dx.pixels(), weights.c, matrix.filters * weights.h * weights.w}, shape.groups, 1,
         Patches<true>{dz, dx, shape, weights.h, int(matrix.filters)}, TransposedWeights{matrix, weights.c}, ToView{dx, weights.c});
}

void plain_weight_gradient(const Launch& launch, const Convolution& conv, const View& dz, const View& dweights) {
    const ConvShape& shape = conv.shape;
    const Weights matrix = matrix_of(dweights, shape.groups);
    const GemmSize size{matrix.filters, matrix.filter_size, dz.pixels()};
    // Few weights make few tiles, so the pixels are shared out until there are blocks enough to fill a GPU.
    const int64_t wanted = least(ceil_div(8 * multiprocessors(launch), tile_count(size) * shape.groups), ceil_div(size.k, 16 * DEPTH));
    const int shares = int(most<int64_t>(1, least(wanted, launch.workspace.size / dweights.size())));
    gemm(launch, size, shape.groups, shares, OutputGradient{dz, int(size.m)},
         TransposedPatches{{conv.x, dz, shape, dweights.h, dweights.c}},
         ToShares{shares > 1 ? launch.workspace.data : dweights.at<float>(0), size.m, size.n, dweights.size()});
    if (shares > 1) add_shares(launch, shares, dweights);
}

}  // namespace dn::DN_TARGET
