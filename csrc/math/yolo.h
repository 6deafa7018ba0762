// One slot of a [yolo] head: its box, and the deltas that Darknet gives it.
#pragma once

#include "math/head.h"

namespace dn::DN_TARGET {

class YoloSlot {
  public:
    DN_INLINE YoloSlot(const Yolo& yolo, const Slot& where) : head(yolo), slot(where) {
        anchor = least(most(head.mask[slot.anchor], 0), int(head.anchors.size / 2) - 1);
        const float stretch = head.scale_x_y, shift = -.5f * (stretch - 1);
        output = {score(0) * stretch + shift, score(1) * stretch + shift, slot.in[2], slot.in[3]};
        growth_w = head.new_coords ? 4 * output.w * output.w : expf(output.w);
        growth_h = head.new_coords ? 4 * output.h * output.h : expf(output.h);
        box = {(slot.column + output.x) / slot.grid_w, (slot.row + output.y) / slot.grid_h,
               growth_w * head.anchors[2 * anchor] / head.net_w, growth_h * head.anchors[2 * anchor + 1] / head.net_h};
        objectness = score(4);
    }

    DN_INLINE void decode() const {
        slot.out[0] = box.x, slot.out[1] = box.y, slot.out[2] = box.w, slot.out[3] = box.h;
        slot.out[4] = objectness;
        for (int i = 5; i < 5 + head.classes; ++i) slot.out[i] = objectness * score(i);
    }

    DN_INLINE void loss(const ImageTruths& truths, CostSums& sums) const {
        for (int i = 0; i < 5 + head.classes; ++i) slot.out[i] = 0;
        judge_prediction(truths);
        for (int t = 0; t < truths.count; ++t)
            if (slot.holds(truths.box(t)) && takes(truths.box(t)))
                assign(truths.box(t), truths.label(t, head.classes), sums);
        if (head.iou_thresh < 1 && slot.out[4] != 0) average_over_classes();
        close_slot(slot, head.classes, head.delta_normalizer, sums);
    }

    static DN_INLINE float cost(const Yolo& yolo, const CostSums& sums) {
        if (yolo.squared_cost) return sums.box_squares + sums.other_squares;
        // With an IoU loss, obj_normalizer counts once more than it does in the deltas.
        return yolo.iou_normalizer * sums.iou_loss / most(sums.matches, 1.f) + yolo.obj_normalizer * sums.other_squares;
    }

  private:
    const Yolo& head;
    const Slot& slot;
    int anchor;
    Box output, box;
    float growth_w, growth_h, objectness;

    // With new_coords the convolution before the head has applied the logistic.
    DN_INLINE float activated(float x) const { return head.new_coords ? x : logistic(x); }
    DN_INLINE float score(int i) const { return activated(slot.in[i]); }
    DN_INLINE float multiplier(int label) const { return head.class_multipliers ? head.class_multipliers[label] : 1; }
    DN_INLINE float smoothed(float target) const {
        return target * (1 - head.label_smooth_eps) + .5f * head.label_smooth_eps;
    }

    // The objectness delta before any box is assigned, from how well the prediction fits some box.
    DN_INLINE void judge_prediction(const ImageTruths& truths) const {
        slot.out[4] = -head.obj_normalizer * objectness;
        float top = slot.in[5];
        for (int i = 6; i < 5 + head.classes; ++i) top = most(top, slot.in[i]);
        // ignore_thresh applies only where some class scores above 0.25.
        const bool confident = activated(top) > .25f;
        if (!confident && head.truth_thresh >= 1) return;

        float best_iou = 0;
        int best = -1;
        for (int t = 0; t < truths.count; ++t) {
            const float iou = BoxPair(box, truths.box(t)).iou();
            if (iou > best_iou) best_iou = iou, best = t;
        }
        if (confident && best_iou > head.ignore_thresh)
            slot.out[4] = head.objectness_smooth ? most(slot.out[4], head.obj_normalizer * (best_iou - objectness)) : 0;
        if (best >= 0 && head.truth_thresh < 1 && best_iou > head.truth_thresh) {
            const int label = truths.label(best, head.classes);
            const float target = head.objectness_smooth ? best_iou * best_iou : 1;
            slot.out[4] = head.obj_normalizer * (target - objectness);
            pull_classes(label);
            if (head.objectness_smooth) slot.out[5 + label] = multiplier(label) * (target - score(5 + label));
            pull_box(truths.box(best), label);
        }
    }

    // A box goes to its best anchor of all heads, and to any other that passes iou_thresh.
    DN_INLINE bool takes(Box truth) const {
        float best_iou = 0;
        int best = 0;
        for (int i = 0; i < head.anchors.size / 2; ++i) {
            const float iou = anchor_iou(i, truth, IouKind::iou);
            if (iou > best_iou) best_iou = iou, best = i;
        }
        return best == anchor || (head.iou_thresh < 1 && anchor_iou(anchor, truth, head.iou_thresh_kind) > head.iou_thresh);
    }

    DN_INLINE float anchor_iou(int i, Box truth, IouKind kind) const {
        return shape_iou(head.anchors[2 * i] / head.net_w, head.anchors[2 * i + 1] / head.net_h, truth, kind);
    }

    DN_INLINE void assign(Box truth, int label, CostSums& sums) const {
        pull_box(truth, label);
        // With objectness_smooth an earlier delta stands, even the one that pushes objectness down.
        if (!head.objectness_smooth || slot.out[4] == 0)
            slot.out[4] = multiplier(label) * head.obj_normalizer * (1 - objectness);
        pull_classes(label);
        // DIoU and CIoU losses report plain IoU.
        sums.iou_loss += 1 - BoxPair(box, truth).measure(head.iou_loss == IouKind::giou ? IouKind::giou : IouKind::iou);
        sums.matches += 1;
    }

    // The logistic's derivative is left out for x and y, as for objectness and classes.
    DN_INLINE void pull_box(Box truth, int label) const {
        const float weight = head.iou_normalizer * multiplier(label);
        if (head.iou_loss == IouKind::mse) {
            const float w = truth.w * head.net_w / head.anchors[2 * anchor];
            const float h = truth.h * head.net_h / head.anchors[2 * anchor + 1];
            const float scale = (2 - truth.w * truth.h) * weight;
            slot.out[0] += scale * (truth.x * slot.grid_w - slot.column - output.x);
            slot.out[1] += scale * (truth.y * slot.grid_h - slot.row - output.y);
            slot.out[2] += scale * ((head.new_coords ? sqrtf(w / 4) : logf(w)) - output.w);
            slot.out[3] += scale * ((head.new_coords ? sqrtf(h / 4) : logf(h)) - output.h);
            return;
        }
        const Box pull = iou_pull({box.x, box.y, box.w == 0 ? 1 : box.w, box.h == 0 ? 1 : box.h}, truth, head.iou_loss);
        slot.out[0] += limited(pull.x * weight);
        slot.out[1] += limited(pull.y * weight);
        slot.out[2] += limited(pull.w * (head.new_coords ? 1 : growth_w) * weight);
        slot.out[3] += limited(pull.h * (head.new_coords ? 1 : growth_h) * weight);
    }

    DN_INLINE float limited(float delta) const {
        return fabsf(delta) < INFINITY ? least(most(delta, -head.max_delta), head.max_delta) : 0;
    }

    DN_INLINE void pull_classes(int label) const {
        float* delta = slot.out + 5;
        if (delta[label] != 0) {
            // A further box in this slot raises its own class and leaves the others be.
            delta[label] = (smoothed(1) - score(5 + label)) * multiplier(label);
        } else if (head.focal_loss) {
            const float factor = focal_factor(score(5 + label));
            for (int i = 0; i < head.classes; ++i) delta[i] = ((i == label) - score(5 + i)) * factor;
        } else {
            for (int i = 0; i < head.classes; ++i) delta[i] = smoothed(i == label) - score(5 + i);
            // cls_normalizer acts only with counters_per_class.
            if (head.class_multipliers) delta[label] *= multiplier(label) * head.cls_normalizer;
        }
    }

    // Box deltas are divided by the number of classes that pull, not the number of boxes.
    DN_INLINE void average_over_classes() const {
        int raised = 0;
        for (int i = 5; i < 5 + head.classes; ++i) raised += slot.out[i] > 0;
        for (int i = 0; i < 4 && raised > 1; ++i) slot.out[i] /= raised;
    }
};

}  // namespace dn::DN_TARGET
