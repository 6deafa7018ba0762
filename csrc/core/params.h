// The kernels' parameter structs. Each mirrors the NamedTuple of the same name in darknetpy/ops.
#pragma once

#include "core/activations.h"
#include "core/view.h"

namespace dn {

// Where a kernel runs. The CPU reads `threads`; CUDA reads the rest.
struct Launch {
    int threads;
    int device;
    uintptr_t stream;
    Span<float> workspace;
    DN_FIELDS(threads, device, stream, workspace)
};

// The rows of a layer's table, a G x 1 x 6 x C view that holds its batch norm or bias:
//   y  = activate(GAIN * z + SHIFT)
//   dz = GAIN * dy * activate'(GAIN * z + SHIFT) + SLOPE * z + OFFSET
// The images are cut into G equal groups, each with its own statistics and so its own rows.
enum TableRow { MEAN, INVERSE_STD, GAIN, SHIFT, SLOPE, OFFSET, TABLE_ROWS };

// A tensor that is computed as it is read, so that it never has to be stored. It reads as
// `values` alone, as y with a table, and as dz with a table and a gradient (dy).
struct Source {
    View values;
    View table;
    Activation activation;
    View gradient;
    DN_FIELDS(values, table, activation, gradient)
};

// How far the rolling statistics move towards a group's: Python gives a number, or a tensor of G.
struct Momentum {
    float single;
    Span<const float> of_group;
    DN_INLINE float operator[](int group) const { return of_group ? of_group[group] : single; }
};

// What a table is made from. Without `scales` the layer has only a bias.
struct Norm {
    View table;
    Span<const float> biases, scales;
    Span<float> rolling_mean, rolling_variance;
    Momentum momentum;
    DN_FIELDS(table, biases, scales, rolling_mean, rolling_variance, momentum)
};

// Weights are a view of filters x size x size x (channels / groups). `pad` is in pixels per side.
struct ConvShape {
    int stride_y, stride_x, pad, dilation, groups;
    DN_FIELDS(stride_y, stride_x, pad, dilation, groups)
};

// `pad` is the total over both sides; the smaller half comes first.
struct PoolShape {
    int size, stride_y, stride_x, pad;
    DN_FIELDS(size, stride_y, stride_x, pad)
};

// The entries of a clock: the run's seed, and how many images came before this mini-batch.
enum ClockEntry { SEED, IMAGES_BEFORE, CLOCK_ENTRIES };
using Clock = Span<const int64_t>;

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

struct Region {
    Span<const float> anchors;  // width and height in grid cells
    Clock clock;
    int classes;
    float thresh, coord_scale, object_scale, noobject_scale, class_scale;
    bool softmax, bias_match, rescore, focal_loss;
    DN_FIELDS(anchors, clock, classes, thresh, coord_scale, object_scale, noobject_scale,
              class_scale, softmax, bias_match, rescore, focal_loss)
};

// A box goes if IoU - (d² / c²)^beta with a better one passes `thresh`; plain IoU without `distance`.
struct Suppression {
    float thresh;
    bool distance;
    float beta;
    DN_FIELDS(thresh, distance, beta)
};

}  // namespace dn
