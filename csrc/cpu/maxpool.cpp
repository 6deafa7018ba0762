// Max pooling, NHWC, a vector of channels at a time. The first maximum in a window wins, as in Darknet.
// Forward reads x and writes y and a 16-bit tap; backward reads dy and the taps and writes dx.
#include <algorithm>
#include <cfloat>

#include "cpu/rows.h"
#include "ops/pool.h"

namespace dn::DN_TARGET {

void maxpool_forward(const Launch& launch, const Source& x, const PoolShape& shape, const View& y, const View& taps) {
    const Reader reader(x);
    const WindowShape layout(-(shape.pad / 2), (y.w - 1) * shape.stride_x + shape.size, y.c);
    // Windows that overlap are loaded in strips, so that few rows are read twice.
    const int size = shape.size, strip_rows = least(y.h, most(1, 2 * (size - shape.stride_y)));
    const int64_t per_image = ceil_div(y.h, strip_rows);
    parallel(launch, y.n * per_image, [&](int, int64_t begin, int64_t end) {
        Window window(reader, layout, (strip_rows - 1) * shape.stride_y + size, -FLT_MAX);
        const Writer writer(y, int64_t(strip_rows) * y.w);
        for (int64_t strip = begin; strip < end; ++strip) {
            const int image = int(strip / per_image), top = int(strip % per_image) * strip_rows, rows = least(strip_rows, y.h - top);
            const float* in = window.load(image, top * shape.stride_y - shape.pad / 2, (rows - 1) * shape.stride_y + size);
            const int64_t first = y.pixel(image, top, 0), row_step = layout.row_floats(), step = layout.stride;
            for (int p = 0; p < rows * y.w; ++p) {
                const float* corner = in + p / y.w * shape.stride_y * row_step + p % y.w * shape.stride_x * step;
                float* out = writer.begin(first) + p * writer.stride;
                int16_t* out_taps = taps ? taps.at<int16_t>(first + p) : nullptr;
                each_vector(y.c, [=](int64_t c, int n) DN_LAMBDA {
                    Vec best = splat(-FLT_MAX);
                    Ints best_tap{}, tap{};
                    for (int down = 0; down < size; ++down)
                        for (int across = 0; across < size; ++across, tap += 1) {
                            const Vec value = load(corner + down * row_step + across * step + c);
                            best_tap = value > best ? tap : best_tap;
                            best = value > best ? value : best;
                        }
                    put(out + c, best, n);
                    if (out_taps) store_lanes(out_taps + c, __builtin_convertvector(best_tap, Lanes<int16_t>::type), n);
                });
            }
            writer.commit(first, int64_t(rows) * y.w);
        }
    });
}

// Each row of dx collects from the windows that cover it, so no two threads write one element.
void maxpool_backward(const Launch& launch, const View& dy, const View& taps, const PoolShape& shape, const View& dx) {
    const Reader reader(dy);
    const int before = shape.pad / 2;
    parallel(launch, int64_t(dx.n) * dx.h, [&](int, int64_t begin, int64_t end) {
        const Floats gradients = Floats::unset(int64_t(dy.w) * dy.c), sums = Floats::unset(int64_t(dx.w) * dx.c);
        for (int64_t line = begin; line < end; ++line) {
            const int image = int(line / dx.h), row = int(line % dx.h);
            std::fill_n(sums.data(), int64_t(dx.w) * dx.c, 0.f);
            for (int down = (row + before) % shape.stride_y; down < shape.size; down += shape.stride_y) {
                const int out_row = (row + before - down) / shape.stride_y;
                if (out_row < 0 || out_row >= dy.h) continue;
                reader.read(dy.pixel(image, out_row, 0), dy.w, gradients.data(), dy.c);
                for (int out = 0; out < dy.w; ++out) {
                    const int left = out * shape.stride_x - before;
                    const int16_t* chosen = taps.at<int16_t>(dy.pixel(image, out_row, out));
                    const float* gradient = &gradients[int64_t(out) * dy.c];
                    for (int column = most(left, 0); column < least(left + shape.size, dx.w); ++column) {
                        float* sum = &sums[int64_t(column) * dx.c];
                        const int tap = down * shape.size + column - left;
                        each_vector(dx.c, [=](int64_t c, int n) DN_LAMBDA {
                            const Ints mine = __builtin_convertvector(load_lanes(chosen + c, n), Ints) == tap;
                            put(sum + c, load(sum + c) + (mine ? load(gradient + c) : Vec{}), n);
                        });
                    }
                }
            }
            write(sums.data(), dx.c, dx, line * dx.w, dx.w);
        }
    });
}

}  // namespace dn::DN_TARGET
