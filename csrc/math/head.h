// What the yolo and region heads share. A slot is one anchor of one cell of one image: it owns
// its 5 + classes outputs and walks its image's boxes in order, so no two threads ever meet.
#pragma once

#include "math/activation.h"
#include "math/box.h"

namespace dn::DN_TARGET {

struct Slot {
    int image, row, column, anchor;
    int grid_w, grid_h;
    int images;  // in the launch, up to the end of this slot's group
    const float* cell;  // the inputs of the cell's first anchor
    const float* in;
    float* out;

    DN_INLINE Slot(const View& x, const View& y, int classes, int64_t index) : grid_w(x.w), grid_h(x.h), images(x.n) {
        const int length = 5 + classes, anchors = x.c / length;
        const int64_t pixel = index / anchors;
        anchor = int(index % anchors);
        column = int(pixel % x.w);
        row = int(pixel / x.w % x.h);
        image = int(pixel / x.w / x.h);
        cell = x.at<float>(pixel);
        in = cell + anchor * length;
        out = y.at<float>(pixel) + anchor * length;
    }

    static DN_INLINE int64_t count(const View& x, int classes) { return x.size() / (5 + classes); }

    DN_INLINE bool holds(Box box) const {
        return least(int(box.x * grid_w), grid_w - 1) == column && least(int(box.y * grid_h), grid_h - 1) == row;
    }
};

// One image's labelled boxes.
struct ImageTruths {
    const float* rows;
    int count;

    DN_INLINE ImageTruths(const Truths& truths, int image) {
        const int total = int(truths.boxes.size / 5);
        const int first = least(most(truths.starts[image], 0), total);
        rows = truths.boxes.data + 5 * int64_t(first);
        count = least(truths.starts[image + 1], total) - first;
    }
    DN_INLINE Box box(int i) const { return box_at(rows + 5 * i + 1); }
    DN_INLINE int label(int i, int classes) const { return least(most(int(rows[5 * i]), 0), classes - 1); }
};

// The terms of a head's cost.
struct CostSums {
    float box_squares = 0, other_squares = 0, iou_loss = 0, matches = 0;

    DN_INLINE void operator+=(const CostSums& more) {
        box_squares += more.box_squares;
        other_squares += more.other_squares;
        iou_loss += more.iou_loss;
        matches += more.matches;
    }
};

// Adds the slot's deltas to the sums, and turns them into the gradient.
DN_INLINE void close_slot(const Slot& slot, int classes, float scale, CostSums& sums) {
    for (int i = 0; i < 5 + classes; ++i) {
        (i < 4 ? sums.box_squares : sums.other_squares) += slot.out[i] * slot.out[i];
        slot.out[i] *= -scale;
    }
}

DN_INLINE float shape_iou(float w, float h, Box truth, IouKind kind = IouKind::iou) {
    return BoxPair({0, 0, w, h}, {0, 0, truth.w, truth.h}).measure(kind);
}

// Focal loss, with alpha 0.5 and gamma 2, scales every class's delta by the true class's factor.
DN_INLINE float focal_factor(float true_score) {
    const float p = true_score + 1e-15f;
    return -.5f * (1 - p) * (2 * p * logf(p) + p - 1);
}

}  // namespace dn::DN_TARGET
