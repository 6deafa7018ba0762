// Darknet's reorg (see math/reorg.h), NHWC: a thread per element of y. One read and one write each.
#include "cuda/element.cuh"
#include "math/reorg.h"

namespace dn::DN_TARGET {
namespace {

// The origin of an element of y, with its pixel counted over the whole batch.
__device__ Element origin_in_batch(const View& x, const View& y, int64_t pixel, int c) {
    const int image = position(y, pixel).image;
    const Element origin = reorg_origin(x, y, {pixel - y.pixel(image, 0, 0), c});
    return {x.pixel(image, 0, 0) + origin.pixel, origin.channel};
}

struct Gather {
    Source x;
    View y;
    __device__ float operator()(int64_t pixel, int c) const {
        const Element origin = origin_in_batch(x.values, y, pixel, c);
        return read(x, origin.pixel, origin.channel);
    }
};

// The mapping is one to one, so each element of dx is written once.
struct Scatter {
    View dy, dx;
    __device__ void operator()(int64_t i) const {
        const int64_t pixel = quotient(i, dy.c);
        const int c = int(i - pixel * dy.c);
        const Element origin = origin_in_batch(dx, dy, pixel, c);
        write(dx, origin.pixel, origin.channel, read(dy, pixel, c));
    }
};

}  // namespace

void reorg_forward(const Launch& launch, const Source& x, const View& y) { fill(launch, y, Gather{x, y}); }

void reorg_backward(const Launch& launch, const View& dy, const View& dx) { each_index(launch, dy.size(), Scatter{dy, dx}); }

}  // namespace dn::DN_TARGET
