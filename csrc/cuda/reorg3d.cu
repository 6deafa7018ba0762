// Space to depth, NHWC: a thread per element of the result. Each direction reads once and writes once.
#include "cuda/element.cuh"

namespace dn::DN_TARGET {
namespace {

struct ToDepth {
    Source x;
    View y;
    int stride;
    __device__ float operator()(int64_t pixel, int c) const {
        const Position at = position(y, pixel);
        const int place = c / x.values.c;
        return read(x, x.values.pixel(at.image, at.y * stride + place / stride, at.x * stride + place % stride), c % x.values.c);
    }
};

struct ToSpace {
    View dy, dx;
    int stride;
    __device__ float operator()(int64_t pixel, int c) const {
        const Position at = position(dx, pixel);
        const int place = at.y % stride * stride + at.x % stride;
        return read(dy, dy.pixel(at.image, at.y / stride, at.x / stride), place * dx.c + c);
    }
};

}  // namespace

void reorg3d_forward(const Launch& launch, const Source& x, const View& y) { fill(launch, y, ToDepth{x, y, x.values.h / y.h}); }

void reorg3d_backward(const Launch& launch, const View& dy, const View& dx) { fill(launch, dx, ToSpace{dy, dx, dx.h / dy.h}); }

}  // namespace dn::DN_TARGET
