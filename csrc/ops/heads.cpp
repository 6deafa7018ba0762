// The argument checks of the kernels in ops/heads.h.
#include "ops/heads.h"

#include "core/require.h"

namespace dn::check {
namespace {

void head(const View& x, int64_t anchors, int classes, const View& out) {
    REQUIRE(x && out && x.dtype == Dtype::f32 && out.dtype == Dtype::f32 && same_shape(x, out));
    REQUIRE(classes > 0 && x.c == anchors * (5 + classes));
}

// On a GPU, several costs cut the images into as many equal groups, as if each came alone and in turn.
void loss(const Launch& launch, const View& x, const Truths& truths, const Span<float>& cost) {
    REQUIRE(truths.boxes.size % 5 == 0 && truths.starts.size == x.n + 1);
    REQUIRE(cost.size == 1 || (on_gpu(launch) && cost && x.n % cost.size == 0));
}

}  // namespace

void yolo_decode(const Launch&, const View& x, const Yolo& yolo, const View& out) {
    head(x, yolo.mask.size, yolo.classes, out);
    REQUIRE(yolo.anchors && yolo.anchors.size % 2 == 0 && yolo.net_w > 0 && yolo.net_h > 0);
    REQUIRE(!yolo.class_multipliers || yolo.class_multipliers.size == yolo.classes);
}

void yolo_loss(const Launch& launch, const View& x, const Yolo& yolo, const Truths& truths,
               const View& dx, const Span<float>& cost) {
    yolo_decode(launch, x, yolo, dx);
    loss(launch, x, truths, cost);
}

void region_decode(const Launch&, const View& x, const Region& region, const View& out) {
    head(x, region.anchors.size / 2, region.classes, out);
}

void region_loss(const Launch& launch, const View& x, const Region& region, const Truths& truths,
                 const View& dx, const Span<float>& cost) {
    region_decode(launch, x, region, dx);
    loss(launch, x, truths, cost);
    REQUIRE(region.clock.size == CLOCK_ENTRIES);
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
    loss(launch, x, truths, cost);
}

void quality_loss(const Launch& launch, const View& x, const Quality& head, const Truths& truths, const View& dx,
                  const Span<float>& cost) {
    yolo_loss(launch, x, head.yolo, truths, dx, cost);
    REQUIRE(head.classes == head.yolo.classes && head.class_weights.size == head.classes);
}

}  // namespace dn::check
