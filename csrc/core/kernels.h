// The one interface that every target (an instruction set, or CUDA) implements.
// A target's sources are compiled with DN_TARGET set to its name, which is also its namespace.
#pragma once

#include "core/layers.h"
#include "core/learning.h"
#include "core/params.h"

namespace dn {

// out = a + b. `b` may be absent, or have fewer channels than `a`. `out` may be `a`.
using store_t = void(const Launch&, const Source& a, const Source& b, const View& out);

// Fills the table from the rolling statistics, or from the bias alone.
using norm_fixed_t = void(const Launch&, const Norm& norm);
// Fills the table from z's own statistics, and moves the rolling ones towards them.
using norm_statistics_t = void(const Launch&, const View& z, const Norm& norm);
// Sums the gradients of the scales and biases. With `batch_statistics`, also fills SLOPE and OFFSET.
using norm_backward_t = void(const Launch&, const Source& dz, bool batch_statistics,
                             const Span<float>& dscales, const Span<float>& dbiases);

// z = x * weights. If `norm` has a table, also does norm_statistics on z.
using conv_forward_t = void(const Launch&, const Source& x, const View& weights, const ConvShape&,
                            const View& z, const Norm& norm);
// Writes the gradients of the input and the weights. Either may be absent.
using conv_backward_t = void(const Launch&, const Source& x, const View& weights, const ConvShape&,
                             const Source& dz, const View& dx, const View& dweights);

// `taps`, if present, gets each maximum's place in its window.
using maxpool_forward_t = void(const Launch&, const Source& x, const PoolShape&, const View& y,
                               const View& taps);
using maxpool_backward_t = void(const Launch&, const View& dy, const View& taps, const PoolShape&,
                                const View& dx);

// Its own backward pass: the mask depends only on the clock, the layer and the position.
using dropout_t = void(const Launch&, const Source& x, float probability, int layer, const Clock&,
                       const View& y);

// Per cell and anchor: x, y, w, h relative to the image, objectness, then objectness x each class.
using yolo_decode_t = void(const Launch&, const View& x, const Yolo&, const View& out);
using region_decode_t = void(const Launch&, const View& x, const Region&, const View& out);
// Writes minus Darknet's delta, and its cost.
using yolo_loss_t = void(const Launch&, const View& x, const Yolo&, const Truths&, const View& dx,
                         const Span<float>& cost);
using region_loss_t = void(const Launch&, const View& x, const Region&, const Truths&,
                           const View& dx, const Span<float>& cost);

// Rows of x, y, w, h, best first within each group. Group i starts at starts[i].
using nms_t = void(const Launch&, const Span<const float>& boxes, const Span<const int32_t>& starts,
                   const Suppression&, const Span<uint8_t>& keep);

#define DN_KERNELS(X)                                                                      \
    X(store) X(norm_fixed) X(norm_statistics) X(norm_backward) X(conv_forward)             \
    X(conv_backward) X(maxpool_forward) X(maxpool_backward) X(dropout) X(yolo_decode)      \
    X(region_decode) X(yolo_loss) X(region_loss) X(nms)                                    \
    DN_LAYER_KERNELS(X) DN_LEARNING_KERNELS(X)

#define DN_DECLARE(name) name##_t name;

struct Kernels {
#define DN_POINTER(name) name##_t* name;
    DN_KERNELS(DN_POINTER)
#undef DN_POINTER
};

// Each throws std::invalid_argument unless its kernel can safely run on these arguments.
namespace check {
DN_KERNELS(DN_DECLARE)
}

#ifdef DN_TARGET
namespace DN_TARGET {
DN_KERNELS(DN_DECLARE)
}
#endif

}  // namespace dn
