// The steps of SGD and Adam for one parameter. Each reads its device scalars once, as it is made.
#pragma once

#include <math.h>

#include "ops/update.h"

namespace dn::DN_TARGET {

template <class Step>
DN_INLINE float gradient_factor(const Step& step) {
    return step.gradient_scale * (step.unscale ? step.unscale[0] : 1);
}

struct SgdUpdate {
    float rate, momentum, decay, factor;

    DN_INLINE SgdUpdate(const Sgd& step, bool decayed)
        : rate(step.rate[0]), momentum(step.momentum), decay(decayed ? step.decay : 0), factor(gradient_factor(step)) {}

    // For a float or a vector of floats.
    template <class F>
    DN_INLINE void operator()(F gradient, F& velocity, F& parameter) const {
        velocity = momentum * velocity + factor * gradient + decay * parameter;
        parameter -= rate * velocity;
    }
};

struct AdamUpdate {
    float b1, b2, eps, factor, stride, correction, coupled, kept;

    DN_INLINE AdamUpdate(const Adam& step, bool decayed)
        : b1(step.b1), b2(step.b2), eps(step.eps), factor(gradient_factor(step)),
          stride(step.rate[RATE] * step.rate[FIRST_CORRECTION]), correction(step.rate[SECOND_CORRECTION]),
          coupled(decayed && !step.decoupled ? step.decay : 0),
          kept(decayed && step.decoupled ? 1 - step.rate[RATE] * step.decay : 1) {}

    DN_INLINE void operator()(float gradient, float& velocity, float& square, float& parameter) const {
        gradient = factor * gradient + coupled * parameter;
        velocity = b1 * velocity + (1 - b1) * gradient;
        square = b2 * square + (1 - b2) * gradient * gradient;
        parameter = kept * parameter - stride * velocity / (sqrtf(square * correction) + eps);
    }
};

}  // namespace dn::DN_TARGET
