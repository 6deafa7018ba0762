// Average pooling, NHWC: a thread per element of the result, which reads its whole window. See
// math/avgpool.h. The mean of a whole image would leave too few threads, so it is a sum of columns.
#include "cuda/reduce.cuh"
#include "math/avgpool.h"

namespace dn::DN_TARGET {
namespace {

struct Gather {
    Source in;
    PoolAxes axes;
    View out;
    __device__ float operator()(int64_t pixel, int c) const {
        const Position at = position(out, pixel);
        const Range rows = axes.down.gathered(at.y), columns = axes.across.gathered(at.x);
        float sum = 0;
        for (int y = rows.begin; y < rows.end; ++y)
            for (int x = columns.begin; x < columns.end; ++x)
                sum += axes.down.weight(at.y, y) * axes.across.weight(at.x, x) * read(in, in.values.pixel(at.image, y, x), c);
        return sum;
    }
};

struct ImageMean {
    Source x;
    View y;
    __device__ void add(int64_t pixel, int c, int, float& sum, float&) const { sum += read(x, pixel, c); }
    __device__ void finish(int c, int image, double sum, double) const { write(y, image, c, float(sum / x.values.h / x.values.w)); }
};

}  // namespace

void avgpool_forward(const Launch& launch, const Source& x, const MeanWindow& window, const View& y) {
    const View& in = x.values;
    if (window.pad == 0 && window.size_y == in.h && window.size_x == in.w)
        sum_columns(launch, in.n, int64_t(in.h) * in.w, in.c, ImageMean{x, y});
    else
        fill(launch, y, Gather{x, PoolAxes(window, in, y, false), y});
}

void avgpool_backward(const Launch& launch, const View& dy, const MeanWindow& window, const View& dx) {
    fill(launch, dx, Gather{{dy, {}, Activation::linear, {}}, PoolAxes(window, dx, dy, true), dx});
}

}  // namespace dn::DN_TARGET
