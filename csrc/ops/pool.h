// Max and average pooling.
#pragma once

#include "core/params.h"

namespace dn {

// `pad` is the total over both sides; the smaller half comes first.
struct PoolShape {
    int size, stride_y, stride_x, pad;
    DN_FIELDS(size, stride_y, stride_x, pad)
};

// `taps`, if present, gets each maximum's place in its window.
DN_KERNEL(maxpool_forward, const Launch&, const Source& x, const PoolShape&, const View& y, const View& taps)

DN_KERNEL(maxpool_backward, const Launch&, const View& dy, const View& taps, const PoolShape&, const View& dx)

// `pad` is the total over both sides; the smaller half comes first. Padding is left out of the mean.
struct MeanWindow {
    int size_y, size_x, stride_y, stride_x, pad;
    DN_FIELDS(size_y, size_x, stride_y, stride_x, pad)
};

DN_KERNEL(avgpool_forward, const Launch&, const Source& x, const MeanWindow&, const View& y)

DN_KERNEL(avgpool_backward, const Launch&, const View& dy, const MeanWindow&, const View& dx)

}  // namespace dn
