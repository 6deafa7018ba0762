// Darknet's SGD step, for a float or a vector of floats.
#pragma once

#include "core/learning.h"

namespace dn::DN_TARGET {

template <class F>
DN_INLINE void sgd_update(const Sgd& step, float rate, float decay, F gradient, F& velocity, F& parameter) {
    velocity = step.momentum * velocity + step.gradient_scale * gradient + decay * parameter;
    parameter -= rate * velocity;
}

}  // namespace dn::DN_TARGET
