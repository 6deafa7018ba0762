// Average pooling, NHWC, a row of the result at a time: first down, then across. See math/avgpool.h.
// A row is read once for each row of the result that gathers from it, and the result written once.
#include "math/avgpool.h"

#include <algorithm>

#include "cpu/rows.h"

namespace dn::DN_TARGET {
namespace {

void add_scaled(float* sums, const float* terms, float weight, int64_t floats) {
    each_vector(floats, [=](int64_t i, int n) DN_LAMBDA { put(sums + i, load(sums + i, n) + load(terms + i, n) * weight, n); });
}

void gather(const Launch& launch, const Reader& reader, const PoolAxes& axes, const View& out) {
    const View& in = reader.shape();
    const int64_t channels = in.c, in_floats = in.w * channels, out_floats = out.w * channels;
    parallel(launch, int64_t(out.n) * out.h, [&](int, int64_t begin, int64_t end) {
        const Floats row = Floats::unset(in_floats), columns = Floats::unset(in_floats), result = Floats::unset(out_floats);
        for (int64_t line = begin; line < end; ++line) {
            const int image = int(line / out.h), y = int(line % out.h);
            std::fill_n(columns.data(), in_floats, 0.f);
            std::fill_n(result.data(), out_floats, 0.f);
            for (auto [from, last] = axes.down.gathered(y); from < last; ++from) {
                reader.read(in.pixel(image, from, 0), in.w, row.data(), channels);
                add_scaled(columns.data(), row.data(), axes.down.weight(y, from), in_floats);
            }
            for (int x = 0; x < out.w; ++x)
                for (auto [from, last] = axes.across.gathered(x); from < last; ++from)
                    add_scaled(&result[x * channels], &columns[from * channels], axes.across.weight(x, from), channels);
            write(result.data(), channels, out, line * out.w, out.w);
        }
    });
}

}  // namespace

void avgpool_forward(const Launch& launch, const Source& x, const MeanWindow& window, const View& y) {
    gather(launch, Reader(x), PoolAxes(window, x.values, y, false), y);
}

void avgpool_backward(const Launch& launch, const View& dy, const MeanWindow& window, const View& dx) {
    gather(launch, Reader(dy), PoolAxes(window, dx, dy, true), dx);
}

}  // namespace dn::DN_TARGET
