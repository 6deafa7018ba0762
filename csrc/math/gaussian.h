// One slot of a [Gaussian_yolo] head. Its inputs are x, y, w and h, each followed by its uncertainty,
// then objectness and the classes. Comments mark where its rules are not those of math/yolo.h.
#pragma once

#include "math/head.h"

namespace dn::DN_TARGET {

class GaussianSlot {
  public:
    DN_INLINE GaussianSlot(const Gaussian& gaussian, const Slot& where)
        : head(gaussian.yolo), slot(where), uc_normalizer(gaussian.uc_normalizer) {
        anchor = least(most(head.mask[slot.anchor], 0), int(head.anchors.size / 2) - 1);
        anchor_w = head.anchors[2 * anchor] / head.net_w, anchor_h = head.anchors[2 * anchor + 1] / head.net_h;
        const float stretch = head.scale_x_y, shift = -.5f * (stretch - 1);
        output = {score(0) * stretch + shift, score(2) * stretch + shift, slot.in[4], slot.in[6]};
        box = {(slot.column + output.x) / slot.grid_w, (slot.row + output.y) / slot.grid_h, expf(output.w) * anchor_w,
               expf(output.h) * anchor_h};
    }

    DN_INLINE void decode() const {
        const float objectness = score(OBJECTNESS), certainty = 1 - (score(1) + score(3) + score(5) + score(7)) / 4;
        slot.out[0] = box.x, slot.out[1] = box.y, slot.out[2] = box.w, slot.out[3] = box.h, slot.out[4] = objectness;
        for (int i = 0; i < head.classes + 4; ++i) slot.out[5 + i] = i < head.classes ? objectness * certainty * score(CLASSES + i) : 0;
    }

    DN_INLINE void loss(const ImageTruths& truths, CostSums& sums) const {
        for (int i = 0; i < CLASSES + head.classes; ++i) slot.out[i] = 0;
        weigh_prediction(truths);
        for (int t = 0; t < truths.count; ++t) {
            if (!slot.holds(truths.box(t)) || !is_for(truths.box(t))) continue;
            const int label = truths.label(t, head.classes);
            pull_box(truths.box(t), label);
            slot.out[OBJECTNESS] = weight_of(label) * head.obj_normalizer * (1 - score(OBJECTNESS));
            pull_classes(label);
        }
        // The box deltas are divided among the classes that pull, whatever iou_thresh is.
        int raised = 0;
        for (int i = 0; i < head.classes; ++i) raised += slot.out[CLASSES + i] > 0;
        for (int i = 0; i < OBJECTNESS && raised > 1; ++i) slot.out[i] /= raised;
        close_slot(slot, head.classes + 4, head.delta_normalizer, sums);
    }

    // Always the sum of squared deltas.
    static DN_INLINE float cost(const Gaussian&, const CostSums& sums) { return sums.box_squares + sums.other_squares; }

  private:
    static constexpr int OBJECTNESS = 8, CLASSES = 9;
    const Yolo& head;
    const Slot& slot;
    float uc_normalizer, anchor_w, anchor_h;
    int anchor;
    Box output, box;

    DN_INLINE float score(int i) const { return logistic(slot.in[i]); }
    DN_INLINE float weight_of(int label) const { return head.class_multipliers ? head.class_multipliers[label] : 1; }

    DN_INLINE void weigh_prediction(const ImageTruths& truths) const {
        const float objectness = score(OBJECTNESS);
        float top = slot.in[CLASSES], fit = 0;
        for (int i = 1; i < head.classes; ++i) top = most(top, slot.in[CLASSES + i]);
        const bool confident = logistic(top) > .25f;
        int best = -1;
        for (int t = 0; t < truths.count && (confident || head.truth_thresh < 1); ++t)
            if (const float iou = BoxPair(box, truths.box(t)).iou(); iou > fit) fit = iou, best = t;

        slot.out[OBJECTNESS] = -head.obj_normalizer * objectness;
        if (best < 0) return;
        const int label = truths.label(best, head.classes);
        const float target = head.objectness_smooth ? fit * fit : 1;
        if (confident && fit > head.ignore_thresh) {
            // objectness_smooth aims at the square of the IoU here too, and pulls the classes.
            slot.out[OBJECTNESS] = head.objectness_smooth ? head.obj_normalizer * (target - objectness) : 0;
            if (head.objectness_smooth) pull_classes(label);
        }
        if (head.truth_thresh < 1 && fit > head.truth_thresh) {
            slot.out[OBJECTNESS] = head.obj_normalizer * (target - objectness);
            pull_classes(label);
            if (head.objectness_smooth) slot.out[CLASSES + label] = weight_of(label) * (target - score(CLASSES + label));
            pull_box(truths.box(best), label);
        }
    }

    DN_INLINE bool is_for(Box truth) const {
        if (head.iou_thresh < 1 && shape_iou(anchor_w, anchor_h, truth, head.iou_thresh_kind) > head.iou_thresh) return true;
        float fit = 0;
        int best = 0;
        for (int i = 0; i < head.anchors.size / 2; ++i)
            if (const float iou = shape_iou(head.anchors[2 * i] / head.net_w, head.anchors[2 * i + 1] / head.net_h, truth); iou > fit)
                fit = iou, best = i;
        return best == anchor;
    }

    // Each coordinate climbs the log of a normal density. An IoU loss replaces the pull on the means.
    DN_INLINE void pull_box(Box truth, int label) const {
        const float gaps[] = {truth.x * slot.grid_w - slot.column - output.x, truth.y * slot.grid_h - slot.row - output.y,
                              logf(truth.w / anchor_w) - output.w, logf(truth.h / anchor_h) - output.h};
        Box pull{};
        if (head.iou_loss != IouKind::mse) pull = iou_pull({box.x, box.y, box.w == 0 ? 1 : box.w, box.h == 0 ? 1 : box.h}, truth, head.iou_loss);
        const float pulls[] = {pull.x, pull.y, pull.w * expf(output.w), pull.h * expf(output.h)};
        for (int i = 0; i < 4; ++i) {
            // Darknet adds 0.3 to the deviation in the density's divisor, but not in its exponent.
            const float deviation = score(2 * i + 1), z = gaps[i] / deviation, wide = deviation + .3f;
            const float density = expf(-.5f * z * z) / (2.5066283f * wide);
            const float scale = .5f * density / (density + 1e-9f) * (2 - truth.w * truth.h);
            const float mean = head.iou_loss == IouKind::mse ? scale * z / deviation : pulls[i];
            slot.out[2 * i] += bounded(mean * head.iou_normalizer * weight_of(label));
            slot.out[2 * i + 1] += bounded(scale * (z * z / deviation - 1 / wide) * uc_normalizer);
        }
    }

    // max_delta holds under mse too.
    DN_INLINE float bounded(float delta) const { return fabsf(delta) < INFINITY ? least(most(delta, -head.max_delta), head.max_delta) : 0; }

    DN_INLINE void pull_classes(int label) const {
        float* delta = slot.out + CLASSES;
        // Darknet tells a further box by the first class's delta, not by the box's own.
        const bool further = delta[0] != 0;
        for (int i = 0; i < head.classes; ++i)
            if (i == label || !further) delta[i] = (i == label) * (1 - head.label_smooth_eps) + .5f * head.label_smooth_eps - score(CLASSES + i);
        if (head.class_multipliers) delta[label] *= weight_of(label) * (further ? 1 : head.cls_normalizer);
    }
};

}  // namespace dn::DN_TARGET
