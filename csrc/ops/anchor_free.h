// The anchor-free head: decoding one scale, and the one loss over all scales.
#pragma once

#include "ops/heads.h"
#include "ops/update.h"

namespace dn {

constexpr int MOST_SCALES = 6, MOST_TOP_K = 32;
constexpr int CELL_FLOATS = 8, PICK_FLOATS = 3;  // of the loss's scratch memory

// A cell's channels are its box, any objectness, and its classes, all as logits.
struct AnchorFree {
    int bins;
    bool objectness;
    int classes;
    DN_FIELDS(bins, objectness, classes)

    DN_INLINE int box_channels() const { return 4 * most(bins, 1); }
    DN_INLINE int first_class() const { return box_channels() + objectness; }
    DN_INLINE int channels() const { return first_class() + classes; }
};

// Per cell, as for a yolo head. A head without objectness has its best score in that place.
DN_KERNEL(anchor_free_decode, const Launch&, const View& x, const AnchorFree&, const View& out)

struct AlignedLoss {
    AnchorFree head;
    int net_w, net_h, top_k;
    float least_w, least_h;  // of the area in which a box looks for cells, relative to the image
    float score_power, iou_power, cls_normalizer, iou_normalizer, dfl_normalizer;
    DN_FIELDS(head, net_w, net_h, top_k, least_w, least_h, score_power, iou_power, cls_normalizer, iou_normalizer,
              dfl_normalizer)
};

// A head's input, and its gradient.
struct Scale {
    View x, dx;
    DN_FIELDS(x, dx)
};
using Scales = List<Scale, MOST_SCALES>;

// Writes the cost and its gradient. `cells` has CELL_FLOATS for each cell of every scale, and `picks`
// has top_k times PICK_FLOATS for each row of the truths.
DN_KERNEL(anchor_free_loss, const Launch&, const Scales&, const AlignedLoss&, const Truths&, const Span<float>& cells,
          const Span<float>& picks, const Span<float>& cost)

}  // namespace dn
