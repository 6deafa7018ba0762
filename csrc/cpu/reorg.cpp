// Darknet's reorg (see math/reorg.h), NHWC, an image at a time. The permutation is worked out once
// per call and applied in scratch; each direction reads once and writes once.
#include "math/reorg.h"

#include <vector>

#include "cpu/rows.h"
#include "ops/resample.h"

namespace dn::DN_TARGET {
namespace {

// For each element of an image of y, in NHWC order, the place of its origin in x.
std::vector<int64_t> origins_of(const Launch& launch, const View& x, const View& y) {
    std::vector<int64_t> origins(y.size() / y.n);
    parallel(launch, int64_t(y.h) * y.w, [&](int, int64_t begin, int64_t end) {
        for (int64_t pixel = begin; pixel < end; ++pixel)
            for (int c = 0; c < y.c; ++c) {
                const Element origin = reorg_origin(x, y, {pixel, c});
                origins[pixel * y.c + c] = origin.pixel * x.c + origin.channel;
            }
    });
    return origins;
}

template <class Move>
void permute(const Launch& launch, const Reader& reader, const View& out, Move move) {
    const View& in = reader.shape();
    const int64_t size = in.size() / in.n;
    parallel(launch, in.n, [&](int, int64_t begin, int64_t end) {
        const Floats before = Floats::unset(size), after = Floats::unset(size);
        for (int image = int(begin); image < end; ++image) {
            reader.read(in.pixel(image, 0, 0), size / in.c, before.data(), in.c);
            for (int64_t i = 0; i < size; ++i) move(i, before.data(), after.data());
            write(after.data(), out.c, out, out.pixel(image, 0, 0), size / out.c);
        }
    });
}

}  // namespace

void reorg_forward(const Launch& launch, const Source& x, const View& y) {
    const auto origins = origins_of(launch, x.values, y);
    permute(launch, Reader(x), y, [&](int64_t i, const float* in, float* out) { out[i] = in[origins[i]]; });
}

void reorg_backward(const Launch& launch, const View& dy, const View& dx) {
    const auto origins = origins_of(launch, dx, dy);
    permute(launch, Reader(dy), dx, [&](int64_t i, const float* in, float* out) { out[origins[i]] = in[i]; });
}

}  // namespace dn::DN_TARGET
