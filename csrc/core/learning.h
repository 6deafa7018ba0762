// The kernels that turn gradients into new parameters, and their parameter structs.
#pragma once

#include "core/params.h"

namespace dn {

// The first `decayed` parameters get weight decay.
struct Sgd {
    Span<const float> rate;
    float momentum, decay, gradient_scale;
    int64_t decayed;
    DN_FIELDS(rate, momentum, decay, gradient_scale, decayed)
};

// Also clears the gradients.
using sgd_t = void(const Launch&, const Sgd&, const Span<float>& parameters,
                   const Span<float>& gradients, const Span<float>& velocities);

#define DN_LEARNING_KERNELS(X) X(sgd)

}  // namespace dn
