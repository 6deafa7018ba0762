// Non-maximum suppression.
#pragma once

#include "core/params.h"

namespace dn {

// A box goes if IoU - (d² / c²)^beta with a better one passes `thresh`; plain IoU without `distance`.
struct Suppression {
    float thresh;
    bool distance;
    float beta;
    DN_FIELDS(thresh, distance, beta)
};

// Rows of x, y, w, h, best first within each group. Group i starts at starts[i].
DN_KERNEL(nms, const Launch&, const Span<const float>& boxes, const Span<const int32_t>& starts,
          const Suppression&, const Span<uint8_t>& keep)

}  // namespace dn
