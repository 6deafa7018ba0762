// The argument checks of the kernels in core/layers.h.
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

void averaging(const View& x, const MeanWindow& window, const View& y) {
    REQUIRE(is_real(y) && x.n == y.n && x.c == y.c && window.stride_y > 0 && window.stride_x > 0);
    // No window lies wholly in the padding.
    REQUIRE(window.pad >= 0 && window.pad <= 2 * (least(window.size_y, window.size_x) - 1));
    const int down = x.h + window.pad - window.size_y, across = x.w + window.pad - window.size_x;
    REQUIRE(down >= 0 && across >= 0 && y.h == down / window.stride_y + 1 && y.w == across / window.stride_x + 1);
}

void gating(const View& x, const View& gate) {
    const bool per_channel = gate.c == x.c && gate.h == 1 && gate.w == 1 && (gate.n == 1 || gate.n == x.n);
    REQUIRE(per_channel || (same_grid(gate, x) && (gate.c == 1 || gate.c == x.c)));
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

void avgpool_forward(const Launch&, const Source& x, const MeanWindow& window, const View& y) {
    source(x);
    averaging(x.values, window, y);
}

void avgpool_backward(const Launch&, const View& dy, const MeanWindow& window, const View& dx) {
    REQUIRE(is_real(dx));
    averaging(dx, window, dy);
}

void activate_forward(const Launch&, const Source& x, Curve curve, const View& y) {
    source(x);
    REQUIRE(int(curve) >= 0 && curve < Curve::count && is_real(y) && same_shape(x.values, y));
}

void activate_backward(const Launch& launch, const Source& x, Curve curve, const View& dy, const View& dx) {
    activate_forward(launch, x, curve, dx);
    REQUIRE(is_real(dy) && same_shape(dy, dx));
}

void multiply(const Launch&, const Source& x, const Source& gate, const View& y) {
    source(x);
    source(gate);
    REQUIRE(is_real(y) && same_shape(x.values, y));
    gating(y, gate.values);
}

void gate_gradient(const Launch&, const Source& x, const View& dy, const View& dgate) {
    source(x);
    REQUIRE(is_real(dy) && is_real(dgate) && same_shape(x.values, dy));
    gating(dy, dgate);
}

void gaussian_decode(const Launch&, const View& x, const Gaussian& head, const View& out) {
    const Yolo& yolo = head.yolo;
    REQUIRE(is_dense_f32(x) && is_dense_f32(out) && same_shape(x, out));
    REQUIRE(yolo.classes > 0 && head.classes == yolo.classes + 4 && x.c == yolo.mask.size * (5 + head.classes));
    REQUIRE(yolo.anchors.size >= 2 && yolo.net_w > 0 && yolo.net_h > 0);
    REQUIRE(!yolo.class_multipliers || yolo.class_multipliers.size == yolo.classes);
}

void gaussian_loss(const Launch& launch, const View& x, const Gaussian& head, const Truths& truths, const View& dx,
                   const Span<float>& cost) {
    gaussian_decode(launch, x, head, dx);
    REQUIRE(truths.boxes.size % 5 == 0 && truths.starts.size == x.n + 1 && cost.size == 1);
}

}  // namespace dn::check
