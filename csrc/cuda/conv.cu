// Dense and grouped convolution as implicit matrix products, NHWC, one product per group:
//   z  (output pixel, filter)  sums over (tap, channel)
//   dx (input pixel, channel)  sums over (tap, filter)
//   dw (filter, tap x channel) sums over output pixels, in shares that are then added in order
// Each element of an operand is read once per 64 rows or columns of the result.
#include "cuda/conv_taps.cuh"
#include "cuda/gemm.cuh"

namespace dn::DN_TARGET {
namespace {

struct TapChannel {
    Tap tap;
    int channel;
};

// The pixels of `grid` against (tap, channel) of a source: the input's patches, or the gradient's.
template <bool GRADIENT>
struct Patches {
    static constexpr bool ALONG_K = true;
    using Outer = Position;
    Source source;
    View grid;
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
    Source dz;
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

struct AddShares {
    const float* shares;
    int64_t count, total;
    float* out;
    __device__ void operator()(int64_t i) const {
        float sum = 0;
        for (int64_t share = 0; share < count; ++share) sum += shares[share * total + i];
        out[i] = sum;
    }
};

bool is_depthwise(const View& weights, const ConvShape& shape) { return shape.groups > 1 && shape.groups == weights.n && weights.c == 1; }

Weights matrix_of(const View& weights, int groups) { return {weights.at<float>(0), weights.n / groups, weights.size() / weights.n}; }

void weight_gradient(const Launch& launch, const Source& x, const ConvShape& shape, const Source& dz, const View& dweights) {
    const Weights matrix = matrix_of(dweights, shape.groups);
    const GemmSize size{matrix.filters, matrix.filter_size, dz.values.pixels()};
    // Few weights make few tiles, so the pixels are shared out until there are blocks enough to fill a GPU.
    const int64_t wanted = least(ceil_div(1024, tile_count(size) * shape.groups), ceil_div(size.k, 16 * DEPTH));
    const int shares = int(most<int64_t>(1, least(wanted, launch.workspace.size / dweights.size())));
    float* out = dweights.at<float>(0);
    gemm(launch, size, shape.groups, shares, OutputGradient{dz, int(size.m)},
         TransposedPatches{{x, dz.values, shape, dweights.h, dweights.c}},
         ToShares{shares > 1 ? launch.workspace.data : out, size.m, size.n, dweights.size()});
    if (shares > 1) each_index(launch, dweights.size(), AddShares{launch.workspace.data, shares, dweights.size(), out});
}

}  // namespace

void conv_forward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const View& z, const Norm& norm) {
    const Weights matrix = matrix_of(weights, shape.groups);
    if (is_depthwise(weights, shape))
        depthwise_forward(launch, x, weights, shape, z);
    else
        gemm(launch, {z.pixels(), matrix.filters, matrix.filter_size}, shape.groups, 1, Patches<false>{x, z, shape, weights.h, weights.c},
             matrix, ToView{z, int(matrix.filters)});
    if (norm.table) norm_statistics(launch, z, norm);
}

void conv_backward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const Source& dz,
                   const View& dx, const View& dweights) {
    if (is_depthwise(weights, shape)) return depthwise_backward(launch, x, weights, shape, dz, dx, dweights);
    const Weights matrix = matrix_of(weights, shape.groups);
    if (dx)
        gemm(launch, {dx.pixels(), weights.c, matrix.filters * weights.h * weights.w}, shape.groups, 1,
             Patches<true>{dz, dx, shape, weights.h, int(matrix.filters)}, TransposedWeights{matrix, weights.c}, ToView{dx, weights.c});
    if (dweights) weight_gradient(launch, x, shape, dz, dweights);
}

}  // namespace dn::DN_TARGET
