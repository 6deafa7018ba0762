// Convolution.
#pragma once

#include "core/params.h"
#include "ops/norm.h"

namespace dn {

// Weights are a view of filters x size x size x (channels / groups). `pad` is in pixels per side.
struct ConvShape {
    int stride_y, stride_x, pad, dilation, groups;
    DN_FIELDS(stride_y, stride_x, pad, dilation, groups)
};

// z = x * weights. If `norm` has a table, also does norm_statistics on z.
DN_KERNEL(conv_forward, const Launch&, const Source& x, const View& weights, const ConvShape&, const View& z,
          const Norm& norm)

// Writes the gradients of the input and the weights. Either may be absent.
DN_KERNEL(conv_backward, const Launch&, const Source& x, const View& weights, const ConvShape&, const Source& dz,
          const View& dx, const View& dweights)

}  // namespace dn
