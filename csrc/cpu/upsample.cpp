// Nearest-neighbour upsampling times a scale, NHWC, a row of the small side at a time.
// Each direction reads its input once and writes its output once.
#include <algorithm>

#include "cpu/rows.h"
#include "ops/resample.h"

namespace dn::DN_TARGET {

void upsample_forward(const Launch& launch, const Source& x, float scale, const View& y) {
    const Reader reader(x);
    const View& small = x.values;
    const int64_t stride = y.h / small.h, channels = y.c;
    parallel(launch, int64_t(small.n) * small.h, [&](int, int64_t begin, int64_t end) {
        const Floats narrow = Floats::unset(small.w * channels), wide = Floats::unset(y.w * channels);
        for (int64_t line = begin; line < end; ++line) {
            reader.read(line * small.w, small.w, narrow.data(), channels);
            for (int column = 0; column < y.w; ++column) {
                float *in = &narrow[column / stride * channels], *out = &wide[column * channels];
                each_vector(channels, [=](int64_t c, int n) DN_LAMBDA { put(out + c, load(in + c) * scale, n); });
            }
            for (int copy = 0; copy < stride; ++copy) write(wide.data(), channels, y, (line * stride + copy) * y.w, y.w);
        }
    });
}

void upsample_backward(const Launch& launch, const View& dy, float scale, const View& dx) {
    const Reader reader(dy);
    const int64_t stride = dy.h / dx.h, channels = dx.c;
    parallel(launch, int64_t(dx.n) * dx.h, [&](int, int64_t begin, int64_t end) {
        const Floats sums = Floats::unset(dx.w * channels), wide = Floats::unset(stride * dy.w * channels);
        for (int64_t line = begin; line < end; ++line) {
            reader.read(line * stride * dy.w, stride * dy.w, wide.data(), channels);
            std::fill_n(sums.data(), dx.w * channels, 0.f);
            for (int64_t p = 0; p < stride * dy.w; ++p) {
                float *in = &wide[p * channels], *sum = &sums[p % dy.w / stride * channels];
                each_vector(channels, [=](int64_t c, int n) DN_LAMBDA { put(sum + c, load(sum + c) + load(in + c) * scale, n); });
            }
            write(sums.data(), channels, dx, line * dx.w, dx.w);
        }
    });
}

}  // namespace dn::DN_TARGET
