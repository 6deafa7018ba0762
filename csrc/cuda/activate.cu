// y = curve(x) and dx = dy curve'(x), NHWC: a thread per element, or per pixel for the curves that
// work across channels. See math/curve.h. Each direction reads its inputs once and writes once.
#include "cuda/element.cuh"
#include "math/curve.h"

namespace dn::DN_TARGET {
namespace {

// Without dy, these go forward.
struct EachValue {
    Source x;
    Curve curve;
    View dy;
    __device__ float operator()(int64_t pixel, int c) const {
        const float value = read(x, pixel, c);
        return dy ? with_curve(curve, Differentiate{value, read(dy, pixel, c)}) : with_curve(curve, Activate{value});
    }
};

template <class Tensor>
struct Channels {
    const Tensor& tensor;
    int64_t pixel;
    __device__ float operator()(int c) const { return read(tensor, pixel, c); }
};

struct EachPixel {
    Source x;
    Curve curve;
    View dy, out;
    __device__ void operator()(int64_t pixel) const {
        const Shares<Channels<Source>> shares(curve, {x, pixel}, out.c);
        const float mean = dy ? shares.mean_of(Channels<View>{dy, pixel}) : 0;
        for (int c = 0; c < out.c; ++c) write(out, pixel, c, dy ? shares.slope(c) * (read(dy, pixel, c) - mean) : shares.value(c));
    }
};

}  // namespace

void activate_backward(const Launch& launch, const Source& x, Curve curve, const View& dy, const View& out) {
    if (curve >= Curve::normalize_channels)
        each_index(launch, out.pixels(), EachPixel{x, curve, dy, out});
    else
        fill(launch, out, EachValue{x, curve, dy});
}

void activate_forward(const Launch& launch, const Source& x, Curve curve, const View& y) { activate_backward(launch, x, curve, {}, y); }

}  // namespace dn::DN_TARGET
