// Max pooling, NHWC. The first maximum in a window wins, as in Darknet. Backward gathers from the
// windows that cover an element, so it needs no atomics. Moves x, y and a 16-bit tap per output.
#include <cfloat>

#include "cuda/element.cuh"

namespace dn::DN_TARGET {
namespace {

struct Maximum {
    Source x;
    PoolShape shape;
    View y, taps;
    __device__ float operator()(int64_t pixel, int c) const {
        const Position at = position(y, pixel);
        const int top = at.y * shape.stride_y - shape.pad / 2, left = at.x * shape.stride_x - shape.pad / 2;
        float best = -FLT_MAX;
        int best_tap = 0;
        for (int row = most(top, 0); row < least(top + shape.size, x.values.h); ++row)
            for (int column = most(left, 0); column < least(left + shape.size, x.values.w); ++column) {
                const float value = read(x, x.values.pixel(at.image, row, column), c);
                if (value > best) best = value, best_tap = (row - top) * shape.size + column - left;
            }
        if (taps) taps.at<int16_t>(pixel)[c] = int16_t(best_tap);
        return best;
    }
};

struct Collected {
    View dy, taps, dx;
    PoolShape shape;
    __device__ float operator()(int64_t pixel, int c) const {
        const Position at = position(dx, pixel);
        const int y = at.y + shape.pad / 2, x = at.x + shape.pad / 2;
        float sum = 0;
        for (int down = y % shape.stride_y; down < shape.size; down += shape.stride_y)
            for (int across = x % shape.stride_x; across < shape.size; across += shape.stride_x) {
                const int row = (y - down) / shape.stride_y, column = (x - across) / shape.stride_x;
                if (!inside(dy, row, column)) continue;
                const int64_t out = dy.pixel(at.image, row, column);
                if (taps.at<int16_t>(out)[c] == down * shape.size + across) sum += read(dy, out, c);
            }
        return sum;
    }
};

}  // namespace

void maxpool_forward(const Launch& launch, const Source& x, const PoolShape& shape, const View& y, const View& taps) {
    fill(launch, y, Maximum{x, shape, y, taps});
}

void maxpool_backward(const Launch& launch, const View& dy, const View& taps, const PoolShape& shape, const View& dx) {
    fill(launch, dx, Collected{dy, taps, dx, shape});
}

}  // namespace dn::DN_TARGET
