// The argument checks of the kernels in ops/pool.h.
#include "ops/pool.h"

#include "core/require.h"

namespace dn::check {
namespace {

void pooling(const View& x, const PoolShape& s, const View& y, const View& taps) {
    REQUIRE(s.size > 0 && s.size <= 181 && s.stride_y > 0 && s.stride_x > 0 && s.pad >= 0);
    REQUIRE(is_real(y) && x.n == y.n && x.c == y.c && x.h + s.pad >= s.size && x.w + s.pad >= s.size);
    REQUIRE(y.h == (x.h + s.pad - s.size) / s.stride_y + 1 && y.w == (x.w + s.pad - s.size) / s.stride_x + 1);
    if (taps) REQUIRE(same_shape(taps, y) && taps.dtype == Dtype::i16);
}

void averaging(const View& x, const MeanWindow& window, const View& y) {
    REQUIRE(is_real(y) && x.n == y.n && x.c == y.c && window.stride_y > 0 && window.stride_x > 0);
    // No window lies wholly in the padding.
    REQUIRE(window.pad >= 0 && window.pad <= 2 * (least(window.size_y, window.size_x) - 1));
    const int down = x.h + window.pad - window.size_y, across = x.w + window.pad - window.size_x;
    REQUIRE(down >= 0 && across >= 0 && y.h == down / window.stride_y + 1 && y.w == across / window.stride_x + 1);
}

}  // namespace

void maxpool_forward(const Launch&, const Source& x, const PoolShape& shape, const View& y,
                     const View& taps) {
    source(x);
    REQUIRE(!x.gradient);
    pooling(x.values, shape, y, taps);
}

void maxpool_backward(const Launch&, const View& dy, const View& taps, const PoolShape& shape,
                      const View& dx) {
    REQUIRE(is_real(dx) && taps);
    pooling(dx, shape, dy, taps);
}

void avgpool_forward(const Launch&, const Source& x, const MeanWindow& window, const View& y) {
    source(x);
    averaging(x.values, window, y);
}

void avgpool_backward(const Launch&, const View& dy, const MeanWindow& window, const View& dx) {
    REQUIRE(is_real(dx));
    averaging(dx, window, dy);
}

}  // namespace dn::check
