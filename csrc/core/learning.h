// The kernels of the optimisers and of the tuned recipe's loss, and their parameter structs.
#pragma once

#include "core/params.h"

namespace dn {

// The first `decayed` parameters get weight decay. Gradients are multiplied by `gradient_scale`,
// and by `unscale` if there is one. An `unscale` of 0 leaves everything but the gradients alone.
struct Sgd {
    Span<const float> rate;
    float momentum, decay, gradient_scale;
    int64_t decayed;
    Span<const float> unscale;
    DN_FIELDS(rate, momentum, decay, gradient_scale, decayed, unscale)
};

// The entries of Adam's `rate`: the rate itself, 1 / (1 - b1^t) and 1 / (1 - b2^t).
enum AdamEntry { RATE, FIRST_CORRECTION, SECOND_CORRECTION, ADAM_ENTRIES };

// As Sgd. With `decoupled`, decay shrinks the parameters instead of joining their gradients.
struct Adam {
    Span<const float> rate;
    float b1, b2, eps, decay, gradient_scale;
    int64_t decayed;
    bool decoupled;
    Span<const float> unscale;
    DN_FIELDS(rate, b1, b2, eps, decay, gradient_scale, decayed, decoupled, unscale)
};

// Both also clear the gradients.
using sgd_t = void(const Launch&, const Sgd&, const Span<float>& parameters,
                   const Span<float>& gradients, const Span<float>& velocities);
using adam_t = void(const Launch&, const Adam&, const Span<float>& parameters,
                    const Span<float>& gradients, const Span<float>& velocities, const Span<float>& squares);

struct Quality {
    Yolo yolo;
    float anchor_ratio;
    Span<const float> class_weights;
    int classes;  // the same as the head's, where the heads' drivers look for it
    DN_FIELDS(yolo, anchor_ratio, class_weights, classes)
};

// Writes the cost, and its gradient times delta_normalizer.
using quality_loss_t = void(const Launch&, const View& x, const Quality&, const Truths&, const View& dx,
                            const Span<float>& cost);

#define DN_LEARNING_KERNELS(X) X(sgd) X(adam) X(quality_loss)

}  // namespace dn
