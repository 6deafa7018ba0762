// The detection heads: decoding their boxes, and their losses.
#pragma once

#include "core/params.h"

namespace dn {

// Rows of class, x, y, w, h. Image i owns the rows from starts[i] up to starts[i + 1].
struct Truths {
    Span<const float> boxes;
    Span<const int32_t> starts;
    DN_FIELDS(boxes, starts)
};

enum class IouKind { mse, iou, giou, diou, ciou };

struct Yolo {
    Span<const float> anchors;  // width and height in pixels, of every head's anchors
    Span<const int32_t> mask;
    Span<const float> class_multipliers;
    int net_w, net_h, classes;
    float scale_x_y, ignore_thresh, truth_thresh, iou_thresh;
    float iou_normalizer, obj_normalizer, cls_normalizer, delta_normalizer;
    float max_delta, label_smooth_eps;
    IouKind iou_loss, iou_thresh_kind;
    bool new_coords, objectness_smooth, focal_loss, squared_cost;
    DN_FIELDS(anchors, mask, class_multipliers, net_w, net_h, classes, scale_x_y, ignore_thresh,
              truth_thresh, iou_thresh, iou_normalizer, obj_normalizer, cls_normalizer,
              delta_normalizer, max_delta, label_smooth_eps, iou_loss, iou_thresh_kind, new_coords,
              objectness_smooth, focal_loss, squared_cost)
};

// Per cell and anchor: x, y, w, h relative to the image, objectness, then objectness x each class.
DN_KERNEL(yolo_decode, const Launch&, const View& x, const Yolo&, const View& out)

// Writes minus Darknet's delta, and its cost.
DN_KERNEL(yolo_loss, const Launch&, const View& x, const Yolo&, const Truths&, const View& dx,
          const Span<float>& cost)

struct Region {
    Span<const float> anchors;  // width and height in grid cells
    Clock clock;
    int classes;
    float thresh, coord_scale, object_scale, noobject_scale, class_scale;
    bool softmax, bias_match, rescore, focal_loss;
    DN_FIELDS(anchors, clock, classes, thresh, coord_scale, object_scale, noobject_scale,
              class_scale, softmax, bias_match, rescore, focal_loss)
};

DN_KERNEL(region_decode, const Launch&, const View& x, const Region&, const View& out)

DN_KERNEL(region_loss, const Launch&, const View& x, const Region&, const Truths&, const View& dx,
          const Span<float>& cost)

// `classes` counts the four uncertainties too, so that a Slot has the right length.
struct Gaussian {
    Yolo yolo;
    int classes;
    float uc_normalizer;
    DN_FIELDS(yolo, classes, uc_normalizer)
};

// As for a yolo head. Each decoded slot ends in four zeros.
DN_KERNEL(gaussian_decode, const Launch&, const View& x, const Gaussian&, const View& out)

DN_KERNEL(gaussian_loss, const Launch&, const View& x, const Gaussian&, const Truths&, const View& dx,
          const Span<float>& cost)

struct Quality {
    Yolo yolo;
    float anchor_ratio;
    Span<const float> class_weights;
    bool joint_score;
    int classes;  // the same as the head's, where the heads' drivers look for it
    DN_FIELDS(yolo, anchor_ratio, class_weights, joint_score, classes)
};

// Writes the cost, and its gradient times delta_normalizer.
DN_KERNEL(quality_loss, const Launch&, const View& x, const Quality&, const Truths&, const View& dx,
          const Span<float>& cost)

}  // namespace dn
