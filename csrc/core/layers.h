// The kernels of the layers beyond convolution, maxpool, dropout and the two common heads,
// and their parameter structs.
#pragma once

#include "core/params.h"

namespace dn {

using upsample_forward_t = void(const Launch&, const Source& x, float scale, const View& y);
using upsample_backward_t = void(const Launch&, const View& dy, float scale, const View& dx);

using reorg_forward_t = void(const Launch&, const Source& x, const View& y);
using reorg_backward_t = void(const Launch&, const View& dy, const View& dx);

// Space to depth: a block's pixels, row by row, become one pixel's channels.
using reorg3d_forward_t = reorg_forward_t;
using reorg3d_backward_t = reorg_backward_t;

// `pad` is the total over both sides; the smaller half comes first. Padding is left out of the mean.
struct MeanWindow {
    int size_y, size_x, stride_y, stride_x, pad;
    DN_FIELDS(size_y, size_x, stride_y, stride_x, pad)
};

using avgpool_forward_t = void(const Launch&, const Source& x, const MeanWindow&, const View& y);
using avgpool_backward_t = void(const Launch&, const View& dy, const MeanWindow&, const View& dx);

// A Curve may also have the number of an Activation.
using activate_forward_t = void(const Launch&, const Source& x, Curve, const View& y);
using activate_backward_t = void(const Launch&, const Source& x, Curve, const View& dy, const View& dx);

// y = x * gate. The gate has x's shape, or one channel, or one pixel for each image or for all of them.
using multiply_t = void(const Launch&, const Source& x, const Source& gate, const View& y);
// x * dy, summed over what a gate of this shape is repeated along.
using gate_gradient_t = void(const Launch&, const Source& x, const View& dy, const View& dgate);

// `classes` counts the four uncertainties too, so that a Slot has the right length.
struct Gaussian {
    Yolo yolo;
    int classes;
    float uc_normalizer;
    DN_FIELDS(yolo, classes, uc_normalizer)
};

// As for a yolo head. Each decoded slot ends in four zeros.
using gaussian_decode_t = void(const Launch&, const View& x, const Gaussian&, const View& out);
using gaussian_loss_t = void(const Launch&, const View& x, const Gaussian&, const Truths&, const View& dx,
                             const Span<float>& cost);

#define DN_LAYER_KERNELS(X)                                                                              \
    X(upsample_forward) X(upsample_backward) X(reorg_forward) X(reorg_backward) X(reorg3d_forward)       \
    X(reorg3d_backward) X(avgpool_forward) X(avgpool_backward) X(activate_forward) X(activate_backward)  \
    X(multiply) X(gate_gradient) X(gaussian_decode) X(gaussian_loss)

}  // namespace dn
