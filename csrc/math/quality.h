// One slot of a [yolo] head with loss=quality. Its deltas are the true gradient of
//   obj_normalizer BCE(objectness, IoU) + iou_normalizer (1 - DIoU) + cls_normalizer BCE(classes),
// times its box's class weight. The IoU counts as a constant. A slot without a box has only the
// first term, with an IoU of 0.
// With joint_score, the first term is instead the sum over the classes of BCE(objectness * class,
// target), where the target is the IoU for the box's class, and 0 for the others.
#pragma once

#include "math/head.h"

namespace dn::DN_TARGET {

class QualitySlot {
  public:
    DN_INLINE QualitySlot(const Quality& quality, const Slot& where) : rule(quality), head(quality.yolo), slot(where) {
        anchor = least(most(head.mask[slot.anchor], 0), int(head.anchors.size / 2) - 1);
    }

    DN_INLINE void loss(const ImageTruths& truths, CostSums& sums) const {
        // Of the boxes that it may take, a slot learns the one that it predicts best.
        Box box{};
        float iou = 0;
        int best = -1;
        for (int t = 0; t < truths.count; ++t) {
            const Box truth = truths.box(t);
            if (!reaches(truth.x, slot.column, slot.grid_w) || !reaches(truth.y, slot.row, slot.grid_h) || !suits(truth))
                continue;
            if (best < 0) box = predicted();
            const float fit = BoxPair(box, truth).iou();
            if (best < 0 || fit > iou) iou = fit, best = t;
        }
        for (int i = 0; i < 5 + head.classes; ++i) slot.out[i] = 0;
        if (best < 0) {
            sums.other_squares += score_loss(0, 0, head.obj_normalizer);
            return;
        }
        const int label = truths.label(best, head.classes);
        const float weight = rule.class_weights[label];
        sums.iou_loss += box_loss(BoxPair(box, truths.box(best)), weight * head.iou_normalizer);
        sums.other_squares += score_loss(label, iou, weight * head.obj_normalizer);
        for (int i = 0; i < head.classes; ++i)
            sums.other_squares += cross_entropy(5 + i, i == label, weight * head.cls_normalizer);
    }

    static DN_INLINE float cost(const Quality&, const CostSums& sums) { return sums.iou_loss + sums.other_squares; }

  private:
    const Quality& rule;
    const Yolo& head;
    const Slot& slot;
    int anchor;

    // With new_coords the convolution before the head has applied the logistic.
    DN_INLINE float score(int i) const { return head.new_coords ? slot.in[i] : logistic(slot.in[i]); }
    DN_INLINE float growth(int i) const { return head.new_coords ? 4 * slot.in[i] * slot.in[i] : expf(slot.in[i]); }
    DN_INLINE float margin() const { return .5f * (head.scale_x_y - 1); }

    // Whether this cell can place a centre there. With scale_x_y=2, two cells can along each axis.
    DN_INLINE bool reaches(float centre, int cell, int cells) const {
        const float place = least(centre * cells, cells - 1e-3f);
        return place >= cell - margin() && place < cell + 1 + margin();
    }

    DN_INLINE float misfit(int i, Box truth) const {
        const float w = truth.w * head.net_w / head.anchors[2 * i], h = truth.h * head.net_h / head.anchors[2 * i + 1];
        return most(most(w, 1 / w), most(h, 1 / h));
    }

    // A box that no anchor of any head suits still goes to the nearest.
    DN_INLINE bool suits(Box truth) const {
        const float own = misfit(anchor, truth);
        if (own < rule.anchor_ratio) return true;
        for (int i = 0; i < head.anchors.size / 2; ++i)
            if (i != anchor && misfit(i, truth) < own) return false;
        return true;
    }

    DN_INLINE Box predicted() const {
        return {(slot.column + (score(0) * head.scale_x_y - margin())) / slot.grid_w,
                (slot.row + (score(1) * head.scale_x_y - margin())) / slot.grid_h,
                growth(2) * head.anchors[2 * anchor] / head.net_w, growth(3) * head.anchors[2 * anchor + 1] / head.net_h};
    }

    DN_INLINE float box_loss(const BoxPair& pair, float weight) const {
        for (int axis = 0; axis < 2; ++axis) {
            float centre, size;
            diou_slope(pair, axis ? pair.y : pair.x, axis ? pair.x : pair.y,
                       axis ? pair.a.y - pair.b.y : pair.a.x - pair.b.x, centre, size);
            const float offset = score(axis), side = axis ? pair.a.h : pair.a.w;
            const float anchor_side = head.anchors[2 * anchor + axis] / (axis ? head.net_h : head.net_w);
            centre *= head.scale_x_y / (axis ? slot.grid_h : slot.grid_w) * (head.new_coords ? 1 : offset * (1 - offset));
            size *= head.new_coords ? 8 * slot.in[2 + axis] * anchor_side : side;
            slot.out[axis] = head.delta_normalizer * weight * centre;
            slot.out[2 + axis] = head.delta_normalizer * weight * size;
        }
        return weight * (1 - pair.iou() + pair.distance2() / pair.diagonal2());
    }

    // These add to the gradients of the outputs that they read, and return their cost.
    DN_INLINE float score_loss(int label, float iou, float weight) const {
        if (!rule.joint_score) return cross_entropy(4, iou, weight);
        const float objectness = score(4);
        float cost = 0, pull = 0;
        for (int i = 0; i < head.classes; ++i) {
            const float own = score(5 + i), p = objectness * own, target = i == label ? iou : 0;
            // As torch's BCE of a probability, floors included.
            const float slope = head.delta_normalizer * weight * (p - target) / most(p * (1 - p), 1e-12f);
            slot.out[5 + i] += slope * (head.new_coords ? objectness : p * (1 - own));
            pull += slope * own;
            // Nearly every score is so small that two terms of the series are exact, and far cheaper.
            cost += (1 - target) * (p < 4e-4f ? p + p * p / 2 : least(-log1pf(-p), 100.f));
            if (target > 0) cost -= target * most(logf(p), -100.f);
        }
        slot.out[4] += pull * (head.new_coords ? 1 : objectness * (1 - objectness));
        return weight * cost;
    }

    DN_INLINE float cross_entropy(int i, float target, float weight) const {
        const float x = slot.in[i], p = score(i), slope = head.delta_normalizer * weight * (p - target);
        if (!head.new_coords) {
            slot.out[i] += slope;
            return weight * (most(x, 0.f) - x * target + log1pf(expf(-fabsf(x))));
        }
        // Backward multiplies by p (1 - p) again. The floors are torch's.
        slot.out[i] += slope / most(p * (1 - p), 1e-12f);
        return -weight * (target * most(logf(p), -100.f) + (1 - target) * most(log1pf(-p), -100.f));
    }
};

}  // namespace dn::DN_TARGET
