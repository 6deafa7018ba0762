// The shape and dtype checks that run before every kernel, on every target.
#include "core/require.h"

namespace dn::check {
namespace {

void normalising(const Norm& norm) {
    const int64_t channels = norm.biases.size;
    table(norm.table, channels);
    if (!norm.scales) return;
    REQUIRE(norm.scales.size == channels);
    REQUIRE(norm.rolling_mean.size == channels && norm.rolling_variance.size == channels);
}

// Only a launch on a GPU has a workspace.
bool on_gpu(const Launch& launch) { return bool(launch.workspace); }

void convolution(const Launch& launch, const View& x, const View& weights, const ConvShape& s, const View& z) {
    REQUIRE(s.stride_y > 0 && s.stride_x > 0 && s.pad >= 0 && s.dilation > 0 && s.groups > 0);
    REQUIRE((is_dense_f32(weights) || (on_gpu(launch) && weights && weights.dtype == Dtype::bf16)) && weights.h == weights.w);
    REQUIRE(int64_t(weights.c) * s.groups == x.c && weights.n == z.c && z.c % s.groups == 0);
    const int64_t spare = 2 * int64_t(s.pad) - int64_t(weights.h - 1) * s.dilation - 1;
    REQUIRE(x.n == z.n && x.h + spare >= 0 && x.w + spare >= 0);
    REQUIRE(z.h == (x.h + spare) / s.stride_y + 1 && z.w == (x.w + spare) / s.stride_x + 1);
}

void pooling(const View& x, const PoolShape& s, const View& y, const View& taps) {
    REQUIRE(s.size > 0 && s.size <= 181 && s.stride_y > 0 && s.stride_x > 0 && s.pad >= 0);
    REQUIRE(is_real(y) && x.n == y.n && x.c == y.c && x.h + s.pad >= s.size && x.w + s.pad >= s.size);
    REQUIRE(y.h == (x.h + s.pad - s.size) / s.stride_y + 1 && y.w == (x.w + s.pad - s.size) / s.stride_x + 1);
    if (taps) REQUIRE(same_shape(taps, y) && taps.dtype == Dtype::i16);
}

void head(const View& x, int64_t anchors, int classes, const View& out) {
    REQUIRE(x && out && x.dtype == Dtype::f32 && out.dtype == Dtype::f32 && same_shape(x, out));
    REQUIRE(classes > 0 && x.c == anchors * (5 + classes));
}

void loss(const View& x, const Truths& truths, const Span<float>& cost) {
    REQUIRE(truths.boxes.size % 5 == 0 && truths.starts.size == x.n + 1 && cost.size == 1);
}

}  // namespace

void store(const Launch&, const Source& a, const Source& b, const View& out) {
    source(a);
    REQUIRE(is_real(out) && same_shape(a.values, out));
    if (!b.values) return;
    source(b);
    REQUIRE(same_grid(b.values, out) && b.values.c <= out.c && !a.gradient && !b.gradient);
    if (a.table && b.table) REQUIRE(a.table.n == b.table.n || a.table.n == 1 || b.table.n == 1);
}

void norm_fixed(const Launch&, const Norm& norm) {
    normalising(norm);
    REQUIRE(norm.table.n == 1);
}

void norm_statistics(const Launch& launch, const View& z, const Norm& norm) {
    normalising(norm);
    REQUIRE(is_real(z) && norm.scales.size == z.c && z.n % norm.table.n == 0);
    REQUIRE(norm.table.n == most<int64_t>(norm.momentum.of_group.size, 1) && (norm.table.n == 1 || on_gpu(launch)));
}

void norm_backward(const Launch&, const Source& dz, bool, const Span<float>& dscales,
                   const Span<float>& dbiases) {
    source(dz);
    REQUIRE(dz.gradient && dbiases.size == dz.values.c && (!dscales || dscales.size == dbiases.size));
}

void conv_forward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape,
                  const View& z, const Norm& norm) {
    source(x);
    REQUIRE(is_real(z));
    convolution(launch, x.values, weights, shape, z);
    if (norm.table) norm_statistics(launch, z, norm);
}

void conv_backward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape,
                   const Source& dz, const View& dx, const View& dweights) {
    source(x);
    source(dz);
    convolution(launch, x.values, weights, shape, dz.values);
    if (dx) REQUIRE(is_real(dx) && same_shape(dx, x.values));
    if (dweights) REQUIRE(is_dense_f32(dweights) && same_shape(dweights, weights));
}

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

void dropout(const Launch&, const Source& x, float probability, int, const Clock& clock, const View& y) {
    source(x);
    REQUIRE(is_real(y) && same_shape(x.values, y) && clock.size == CLOCK_ENTRIES);
    REQUIRE(probability >= 0 && probability < 1);
}

void yolo_decode(const Launch&, const View& x, const Yolo& yolo, const View& out) {
    head(x, yolo.mask.size, yolo.classes, out);
    REQUIRE(yolo.anchors && yolo.anchors.size % 2 == 0 && yolo.net_w > 0 && yolo.net_h > 0);
    REQUIRE(!yolo.class_multipliers || yolo.class_multipliers.size == yolo.classes);
}

void region_decode(const Launch&, const View& x, const Region& region, const View& out) {
    head(x, region.anchors.size / 2, region.classes, out);
}

void yolo_loss(const Launch& launch, const View& x, const Yolo& yolo, const Truths& truths,
               const View& dx, const Span<float>& cost) {
    yolo_decode(launch, x, yolo, dx);
    loss(x, truths, cost);
}

void region_loss(const Launch& launch, const View& x, const Region& region, const Truths& truths,
                 const View& dx, const Span<float>& cost) {
    region_decode(launch, x, region, dx);
    loss(x, truths, cost);
    REQUIRE(region.clock.size == CLOCK_ENTRIES);
}

void nms(const Launch&, const Span<const float>& boxes, const Span<const int32_t>& starts,
         const Suppression&, const Span<uint8_t>& keep) {
    REQUIRE(boxes.size == 4 * keep.size && starts.size >= 2);
}

}  // namespace dn::check
