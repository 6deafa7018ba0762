// Depthwise convolution, NHWC. A matrix tile would be 63/64 empty here, so each element of z and dx
// gets a thread, and each weight's gradient is a column sum. The taps' re-reads hit the cache.
#include "cuda/conv_taps.cuh"
#include "cuda/reduce.cuh"

namespace dn::DN_TARGET {
namespace {

template <bool GRADIENT>
struct Filtered {
    Source source;
    View weights, grid;
    ConvShape shape;
    __device__ float operator()(int64_t pixel, int c) const {
        const Position at = position(grid, pixel);
        const int taps = weights.h * weights.w;
        float sum = 0;
        for (int i = 0; i < taps; ++i) {
            const Tap tap = tap_at(i, weights.h, shape);
            const float value = GRADIENT ? read_gradient(source, shape, at, tap, c) : read_input(source, shape, at, tap, c);
            sum += value * *weights.at<float>(int64_t(c) * taps + i);
        }
        return sum;
    }
};

// Columns are (tap, channel).
struct WeightGradient {
    Source x, dz;
    View dweights;
    ConvShape shape;
    __device__ void add(int64_t pixel, int column, int, float& sum, float&) const {
        const int c = column % dweights.n;
        sum += read(dz, pixel, c) * read_input(x, shape, position(dz.values, pixel), tap_at(column / dweights.n, dweights.h, shape), c);
    }
    __device__ void finish(int column, int, double sum, double) const {
        *dweights.at<float>(dweights.pixel(column % dweights.n, 0, column / dweights.n)) = float(sum);
    }
};

}  // namespace

void depthwise_forward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const View& z) {
    fill(launch, z, Filtered<false>{x, weights, z, shape});
}

void depthwise_backward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const Source& dz,
                        const View& dx, const View& dweights) {
    if (dx) fill(launch, dx, Filtered<true>{dz, weights, dx, shape});
    if (dweights) sum_columns(launch, 1, dz.values.pixels(), int(dweights.size()), WeightGradient{x, dz, dweights, shape});
}

}  // namespace dn::DN_TARGET
