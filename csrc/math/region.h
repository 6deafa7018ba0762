// One slot of a [region] head: its box, and the deltas that Darknet gives it.
#pragma once

#include "math/head.h"

namespace dn::DN_TARGET {

class RegionSlot {
  public:
    DN_INLINE RegionSlot(const Region& region, const Slot& where) : head(region), slot(where) {
        x = logistic(slot.in[0]);
        y = logistic(slot.in[1]);
        objectness = logistic(slot.in[4]);
        box = shape(slot.anchor, true);
        box.x = (slot.column + x) / slot.grid_w;
        box.y = (slot.row + y) / slot.grid_h;
    }

    DN_INLINE void decode() const {
        slot.out[0] = box.x, slot.out[1] = box.y, slot.out[2] = box.w, slot.out[3] = box.h;
        slot.out[4] = objectness;
        write_class_scores();
        for (int i = 5; i < 5 + head.classes; ++i) slot.out[i] *= objectness;
    }

    DN_INLINE void loss(const ImageTruths& truths, CostSums& sums) const {
        for (int i = 0; i < 5 + head.classes; ++i) slot.out[i] = 0;
        float best_iou = 0;
        int assigned = -1;
        for (int t = 0; t < truths.count; ++t) {
            best_iou = most(BoxPair(box, truths.box(t)).iou(), best_iou);
            // The last box in a slot replaces the earlier ones.
            if (slot.holds(truths.box(t)) && best_anchor(truths.box(t)) == slot.anchor) assigned = t;
        }
        if (assigned >= 0) {
            assign(truths.box(assigned), truths.label(assigned, head.classes));
        } else {
            if (!(best_iou > head.thresh)) pull_objectness(0, head.noobject_scale);
            // For the first 12,800 images, free slots are drawn to their anchors.
            if (head.clock[IMAGES_BEFORE] + slot.images < 12800) pull_box(.5f, .5f, 0, 0, .01f);
        }
        close_slot(slot, head.classes, 1, sums);
    }

    static DN_INLINE float cost(const Region&, const CostSums& sums) { return sums.box_squares + sums.other_squares; }

  private:
    const Region& head;
    const Slot& slot;
    float x, y, objectness;
    Box box;

    // The size of one of this cell's anchors, or of the box that it predicts.
    DN_INLINE Box shape(int anchor, bool predicted) const {
        const float* in = slot.cell + anchor * (5 + head.classes);
        return {0, 0, (predicted ? expf(in[2]) : 1) * head.anchors[2 * anchor] / slot.grid_w,
                (predicted ? expf(in[3]) : 1) * head.anchors[2 * anchor + 1] / slot.grid_h};
    }

    DN_INLINE int best_anchor(Box truth) const {
        float best_iou = 0;
        int best = 0;
        for (int i = 0; i < head.anchors.size / 2; ++i) {
            const Box candidate = shape(i, !head.bias_match);
            const float iou = shape_iou(candidate.w, candidate.h, truth);
            if (iou > best_iou) best_iou = iou, best = i;
        }
        return best;
    }

    DN_INLINE void write_class_scores() const {
        const float* in = slot.in + 5;
        float* out = slot.out + 5;
        float top = in[0], sum = 0;
        for (int i = 1; i < head.classes; ++i) top = most(top, in[i]);
        for (int i = 0; i < head.classes; ++i) sum += out[i] = head.softmax ? expf(in[i] - top) : in[i];
        for (int i = 0; i < head.classes && head.softmax; ++i) out[i] /= sum;
    }

    DN_INLINE void assign(Box truth, int label) const {
        const Box anchor = shape(slot.anchor, false);
        pull_box(truth.x * slot.grid_w - slot.column, truth.y * slot.grid_h - slot.row, logf(truth.w / anchor.w),
                 logf(truth.h / anchor.h), head.coord_scale);
        pull_objectness(head.rescore ? BoxPair(box, truth).iou() : 1, head.object_scale);
        write_class_scores();
        float* delta = slot.out + 5;
        const float scale = head.class_scale * (head.focal_loss ? focal_factor(delta[label]) : 1);
        for (int i = 0; i < head.classes; ++i) delta[i] = scale * ((i == label) - delta[i]);
    }

    // Unlike [yolo], these keep the logistic's derivative.
    DN_INLINE void pull_box(float to_x, float to_y, float to_w, float to_h, float scale) const {
        slot.out[0] = scale * (to_x - x) * x * (1 - x);
        slot.out[1] = scale * (to_y - y) * y * (1 - y);
        slot.out[2] = scale * (to_w - slot.in[2]);
        slot.out[3] = scale * (to_h - slot.in[3]);
    }

    DN_INLINE void pull_objectness(float target, float scale) const {
        slot.out[4] = scale * (target - objectness) * objectness * (1 - objectness);
    }
};

}  // namespace dn::DN_TARGET
