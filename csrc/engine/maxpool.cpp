// Max pooling without backward's taps, NHWC, read where it lies. Padding and NaNs never win.
#include <cfloat>

#include "engine/epilogue.h"

namespace dn::DN_TARGET::engine {
namespace {

// Several vectors of channels at once, so that the comparisons do not wait for each other.
template <int VECTORS>
DN_INLINE void pool(const float* corner, int rows, int columns, int64_t row_step, int64_t step, float* out, int lanes) {
    Vec best[VECTORS];
    for (Vec& each : best) each = splat(-FLT_MAX);
    for (int row = 0; row < rows; ++row)
        for (int column = 0; column < columns; ++column)
            for (int j = 0; j < VECTORS; ++j) {
                const Vec value = load(corner + row * row_step + column * step + j * LANES, lanes);
                best[j] = value > best[j] ? value : best[j];
            }
    for (int j = 0; j < VECTORS; ++j) put(out + j * LANES, best[j], lanes);
}

}  // namespace

void max_pool(const Launch& launch, const View& x, const PoolShape& shape, const View& y) {
    const int64_t step = x.stride, row_step = x.w * step;
    share_out(launch, y.h, [=](int, int64_t begin, int64_t end) {
        for (int row = int(begin); row < end; ++row)
            for (int column = 0; column < y.w; ++column) {
                const int top = row * shape.stride_y - shape.pad / 2, left = column * shape.stride_x - shape.pad / 2;
                const int rows = least(top + shape.size, x.h) - most(top, 0), columns = least(left + shape.size, x.w) - most(left, 0);
                const float* corner = x.at<float>(x.pixel(0, most(top, 0), most(left, 0)));
                float* out = y.at<float>(y.pixel(0, row, column));
                int c = 0;
                for (; c + 4 * LANES <= y.c; c += 4 * LANES) pool<4>(corner + c, rows, columns, row_step, step, out + c, LANES);
                each_vector(y.c - c, [=](int64_t i, int n) DN_LAMBDA { pool<1>(corner + c + i, rows, columns, row_step, step, out + c + i, n); });
            }
    });
}

}  // namespace dn::DN_TARGET::engine
