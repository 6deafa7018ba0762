// The optimisers' steps.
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
DN_KERNEL(sgd, const Launch&, const Sgd&, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities)

DN_KERNEL(adam, const Launch&, const Adam&, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities, const Span<float>& squares)

}  // namespace dn
