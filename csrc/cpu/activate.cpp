// y = curve(x) and dx = dy curve'(x), NHWC, a chunk of pixels at a time. See math/curve.h.
// Each direction reads its inputs once and writes once.
#include "cpu/rows.h"
#include "math/curve.h"
#include "ops/activate.h"

namespace dn::DN_TARGET {
namespace {

struct Channels {
    const float* values;
    float operator()(int c) const { return values[c]; }
};

// Without dy it goes forward.
void share_out(Curve curve, const float* x, const float* dy, float* out, int channels) {
    const Shares<Channels> shares(curve, {x}, channels);
    const float mean = dy ? shares.mean_of(Channels{dy}) : 0;
    for (int c = 0; c < channels; ++c) out[c] = dy ? shares.slope(c) * (dy[c] - mean) : shares.value(c);
}

void apply(Curve curve, const float* x, const float* dy, float* out, int64_t pixels, int channels) {
    if (curve >= Curve::normalize_channels) {
        for (int64_t i = 0; i < pixels * channels; i += channels) share_out(curve, x + i, dy ? dy + i : nullptr, out + i, channels);
        return;
    }
    with_curve(curve, [=](auto act) {
        // Scratch has room for a whole last vector.
        for (int64_t i = 0; i < pixels * channels; i += LANES) put(out + i, dy ? act.backward(load(x + i), load(dy + i)) : act.value(load(x + i)));
    });
}

}  // namespace

void activate_backward(const Launch& launch, const Source& x, Curve curve, const View& dy, const View& out) {
    const Reader values(x), gradient(dy ? dy : out);
    const int64_t chunk = chunk_pixels(out.c), floats = chunk * out.c;
    parallel(launch, ceil_div(out.pixels(), chunk), [&](int, int64_t begin, int64_t end) {
        const Floats xs = Floats::zeros(floats), dys = dy ? Floats::zeros(floats) : Floats(), results = Floats::unset(floats);
        for (int64_t pixel = begin * chunk; pixel < end * chunk; pixel += chunk) {
            const int64_t count = least(chunk, out.pixels() - pixel);
            values.read(pixel, count, xs.data(), out.c);
            if (dy) gradient.read(pixel, count, dys.data(), out.c);
            apply(curve, xs.data(), dys.data(), results.data(), count, out.c);
            write(results.data(), out.c, out, pixel, count);
        }
    });
}

void activate_forward(const Launch& launch, const Source& x, Curve curve, const View& y) { activate_backward(launch, x, curve, {}, y); }

}  // namespace dn::DN_TARGET
