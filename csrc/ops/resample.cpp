// The argument checks of the kernels in ops/resample.h.
#include "ops/resample.h"

#include "core/require.h"

namespace dn::check {
namespace {

void upsampling(const View& x, const View& y) {
    REQUIRE(is_real(y) && x.n == y.n && x.c == y.c && y.h % x.h == 0 && y.w == y.h / x.h * x.w);
}

void reorganising(const View& x, const View& y) {
    REQUIRE(is_real(y) && x.n == y.n && x.h % y.h == 0);
    const int stride = x.h / y.h;
    REQUIRE(x.w == y.w * stride && y.c == x.c * stride * stride);
}

void shuffling(const View& x, const View& y) {
    reorganising(x, y);
    REQUIRE(x.c % (y.c / x.c) == 0);
}

}  // namespace

void upsample_forward(const Launch&, const Source& x, float, const View& y) {
    source(x);
    upsampling(x.values, y);
}

void upsample_backward(const Launch&, const View& dy, float, const View& dx) {
    REQUIRE(is_real(dx));
    upsampling(dx, dy);
}

void reorg_forward(const Launch&, const Source& x, const View& y) {
    source(x);
    shuffling(x.values, y);
}

void reorg_backward(const Launch&, const View& dy, const View& dx) {
    REQUIRE(is_real(dx));
    shuffling(dx, dy);
}

void reorg3d_forward(const Launch&, const Source& x, const View& y) {
    source(x);
    reorganising(x.values, y);
}

void reorg3d_backward(const Launch&, const View& dy, const View& dx) {
    REQUIRE(is_real(dx));
    reorganising(dx, dy);
}

}  // namespace dn::check
