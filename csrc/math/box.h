// Boxes: overlap measures, and Darknet's hand-made derivative of them.
#pragma once

#include <math.h>

#include "ops/heads.h"
#include "ops/nms.h"

namespace dn::DN_TARGET {

// Centre and size.
struct Box {
    float x, y, w, h;
};

DN_INLINE Box box_at(const float* p) { return {p[0], p[1], p[2], p[3]}; }

// Two boxes, a and b, seen along one axis.
struct Extents {
    float low_a, high_a, low_b, high_b;

    DN_INLINE Extents(float a, float size_a, float b, float size_b)
        : low_a(a - size_a / 2), high_a(a + size_a / 2), low_b(b - size_b / 2), high_b(b + size_b / 2) {}
    DN_INLINE float overlap() const { return least(high_a, high_b) - most(low_a, low_b); }
    DN_INLINE float hull() const { return most(high_a, high_b) - least(low_a, low_b); }
};

struct BoxPair {
    Box a, b;
    Extents x, y;

    DN_INLINE BoxPair(Box first, Box second)
        : a(first), b(second), x(a.x, a.w, b.x, b.w), y(a.y, a.h, b.y, b.h) {}

    DN_INLINE float intersection() const {
        return x.overlap() < 0 || y.overlap() < 0 ? 0 : x.overlap() * y.overlap();
    }
    DN_INLINE float united() const { return a.w * a.h + b.w * b.h - intersection(); }
    DN_INLINE float distance2() const { return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y); }
    DN_INLINE float diagonal2() const { return x.hull() * x.hull() + y.hull() * y.hull(); }
    DN_INLINE float aspect_gap() const { return atanf(b.w / b.h) - atanf(a.w / a.h); }

    DN_INLINE float iou() const { return intersection() == 0 || united() == 0 ? 0 : intersection() / united(); }
    DN_INLINE float giou() const {
        const float hull = x.hull() * y.hull();
        return hull == 0 ? iou() : iou() - (hull - united()) / hull;
    }
    DN_INLINE float diou(float beta) const {
        return diagonal2() == 0 ? iou() : iou() - powf(distance2() / diagonal2(), beta);
    }
    DN_INLINE float ciou() const {
        if (diagonal2() == 0) return iou();
        const float aspect = aspect_scale() * aspect_gap() * aspect_gap();
        return iou() - distance2() / diagonal2() - aspect * aspect / (1 - iou() + aspect + 1e-6f);
    }
    DN_INLINE float measure(IouKind kind) const {
        // Darknet's DIoU raises the distance term to 0.6, as its NMS does.
        return kind == IouKind::giou ? giou() : kind == IouKind::diou ? diou(.6f) : kind == IouKind::ciou ? ciou() : iou();
    }

    static DN_INLINE float aspect_scale() { return 0.40528473f; }  // 4 / pi²
};

DN_INLINE bool suppresses(Box better, Box other, const Suppression& rule) {
    const BoxPair pair(better, other);
    return pair.iou() > rule.thresh && (!rule.distance || pair.diou(rule.beta) > rule.thresh);
}

// The derivative of 1 - DIoU by the first box's centre and size along one axis.
DN_INLINE void diou_slope(const BoxPair& pair, const Extents& along, const Extents& across, float gap, float& centre,
                          float& size) {
    const float shared = pair.intersection(), united = pair.united(), diagonal2 = pair.diagonal2();
    const float by_overlap = shared > 0 ? across.overlap() * (united + shared) / (united * united) : 0;
    const float by_hull = 2 * along.hull() * pair.distance2() / (diagonal2 * diagonal2);
    // An edge bounds either the overlap or the hull.
    const float low = along.low_a > along.low_b ? by_overlap : by_hull;
    const float high = along.high_a < along.high_b ? -by_overlap : -by_hull;
    centre = low + high + 2 * gap / diagonal2;
    size = (high - low) / 2 + shared * (across.high_a - across.low_a) / (united * united);
}

// The pull on a's centre and size along the axis `along`; `across` is the other axis.
DN_INLINE void pull_along(const BoxPair& pair, const Extents& along, const Extents& across, float gap,
                          IouKind kind, float& centre, float& size) {
    // Darknet does not floor the overlaps at zero here.
    const float breadth = across.high_a - across.low_a, shared = along.overlap() * across.overlap();
    const float united = (along.high_a - along.low_a) * breadth +
                         (along.high_b - along.low_b) * (across.high_b - across.low_b) - shared;
    const bool apart = along.overlap() <= 0 || across.overlap() <= 0;
    const float low_out = along.low_a < along.low_b, high_out = along.high_a > along.high_b;

    const float shared_low = along.low_a > along.low_b ? -across.overlap() : 0;
    const float shared_high = along.high_a < along.high_b ? across.overlap() : 0;
    const float united_low = -breadth - shared_low, united_high = breadth - shared_high;
    float low = 0, high = 0;
    if (united > 0 && !(apart && kind != IouKind::iou)) {
        high = (united * shared_high - shared * united_high) / (united * united);
        low = along.low_a < along.high_a ? (united * shared_low - shared * united_low) / (united * united) : high;
    }
    if (kind == IouKind::giou) {
        const float hull = along.hull() * across.hull();
        low += (hull * united_low + united * low_out * across.hull()) / (hull * hull);
        high += (hull * united_high - united * high_out * across.hull()) / (hull * hull);
    }
    centre = low + high;
    size = high - low;  // Darknet leaves out the factor of a half.
    if (kind == IouKind::diou || kind == IouKind::ciou) {
        const float diagonal2 = pair.diagonal2(), weight = along.hull() * pair.distance2() / (diagonal2 * diagonal2);
        centre += 2 * gap / diagonal2 - 2 * weight * (high_out - low_out);
        size += weight * (high_out + low_out);
    }
}

// The direction in which Darknet moves a prediction to raise its IoU of this kind with `truth`.
DN_INLINE Box iou_pull(Box predicted, Box truth, IouKind kind) {
    const BoxPair pair(predicted, truth);
    Box pull;
    pull_along(pair, pair.x, pair.y, truth.x - predicted.x, kind, pull.x, pull.w);
    pull_along(pair, pair.y, pair.x, truth.y - predicted.y, kind, pull.y, pull.h);
    if (kind == IouKind::ciou) {
        const float shared = pair.x.overlap() * pair.y.overlap(), gap = pair.aspect_gap();
        const float iou = shared / (predicted.w * predicted.h + truth.w * truth.h - shared);
        const float aspect = BoxPair::aspect_scale() * gap * gap;
        const float turn = aspect / (1 - iou + aspect + 1e-6f) * 2 * BoxPair::aspect_scale() * gap;
        pull.w += turn * predicted.h;
        pull.h -= turn * predicted.w;
    }
    return pull;
}

}  // namespace dn::DN_TARGET
