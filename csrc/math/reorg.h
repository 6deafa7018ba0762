// Darknet's [reorg] is not space-to-depth: it permutes an image's NCHW memory as if the input were
// the output of a reorg, then gives the result the output's shape.
#pragma once

#include "core/view.h"

namespace dn::DN_TARGET {

struct Element {
    int64_t pixel;  // within its image
    int channel;
};

// The element of x that an element of y is a copy of.
DN_INLINE Element reorg_origin(const View& x, const View& y, Element element) {
    const int stride = x.h / y.h, planes = x.c / (stride * stride);
    const int64_t area = int64_t(x.h) * x.w, flat = int64_t(element.channel) * y.h * y.w + element.pixel;
    const int plane = int(flat / area), row = int(flat % area / x.w), column = int(flat % x.w);
    const int offset = plane / planes;
    const int64_t tall_row = (int64_t(plane % planes) * x.h + row) * stride + offset / stride;
    const int64_t origin = (tall_row * x.w + column) * stride + offset % stride;
    return {origin % area, int(origin / area)};
}

}  // namespace dn::DN_TARGET
