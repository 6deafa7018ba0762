// Nearest-neighbour upsampling times a scale, NHWC. Each direction moves x and y once.
#include "cuda/element.cuh"

namespace dn::DN_TARGET {
namespace {

struct Nearest {
    Source x;
    View y;
    int stride;
    float scale;
    __device__ float operator()(int64_t pixel, int c) const {
        const Position at = position(y, pixel);
        return scale * read(x, x.values.pixel(at.image, at.y / stride, at.x / stride), c);
    }
};

struct BlockSum {
    View dy, dx;
    int stride;
    float scale;
    __device__ float operator()(int64_t pixel, int c) const {
        const Position at = position(dx, pixel);
        float sum = 0;
        for (int down = 0; down < stride; ++down)
            for (int across = 0; across < stride; ++across)
                sum += read(dy, dy.pixel(at.image, at.y * stride + down, at.x * stride + across), c);
        return scale * sum;
    }
};

}  // namespace

void upsample_forward(const Launch& launch, const Source& x, float scale, const View& y) {
    fill(launch, y, Nearest{x, y, y.h / x.values.h, scale});
}

void upsample_backward(const Launch& launch, const View& dy, float scale, const View& dx) {
    fill(launch, dx, BlockSum{dy, dx, dy.h / dx.h, scale});
}

}  // namespace dn::DN_TARGET
