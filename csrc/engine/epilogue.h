// What follows a convolution's sums: the activation, and then a shortcut's other input.
// Linear, leaky, relu and swish are applied in registers. The others need too many, so they take a second
// pass over a few pixels that are still in the cache.
#pragma once

#include "cpu/activations.h"
#include "engine/engine.h"
#include "engine/team.h"

namespace dn::DN_TARGET::engine {

DN_INLINE Vec swish(Vec x) {
#if defined(__AVX512F__)
    // e^-x = 2^floor(power) 2^fraction, with a polynomial that is good to 2e-7. It may overflow, and then gives 0.
    const Vec power = x * -1.44269504f, f = _mm512_maskz_reduce_ps(0xffff, power, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    const Vec p = ((((f * 1.86713e-3f + 9.01703e-3f) * f + 5.579991e-2f) * f + 0.24016445f) * f + 0.69315131f) * f + 1.f;
    return x / (1.f + Vec(_mm512_maskz_scalef_ps(0xffff, p, power)));
#else
    return x / (1.f + Precision<float>::exp(smaller(splat(88.f), -x)));
#endif
}

// The part of an activation that a kernel applies in registers.
struct Fused {
    bool is_swish;
    float slope;

    DN_INLINE bool is_linear() const { return !is_swish && slope == 1; }
    DN_INLINE Vec operator()(Vec x) const { return is_swish ? swish(x) : larger(x * slope, x); }
};

// Some channels of a convolution's output, from some pixel on.
struct Target {
    float* data;
    int64_t stride;
    Activation activation;
    const float* residual;  // or null
    int64_t residual_stride;

    static Target of(const ConvViews& views, Activation activation) {
        return {views.y.at<float>(0), views.y.stride, activation, static_cast<const float*>(views.residual.data), views.residual.stride};
    }
    static Target plain(float* data, int64_t stride) { return {data, stride, Activation::linear, nullptr, 0}; }

    DN_INLINE Target from(int64_t pixel, int channel) const {
        const float* other = residual ? residual + pixel * residual_stride + channel : nullptr;
        return {data + pixel * stride + channel, stride, activation, other, residual_stride};
    }

    DN_INLINE bool is_late() const { return activation == Activation::logistic || activation == Activation::mish; }
    DN_INLINE Fused fused() const { return {activation == Activation::swish, activation == Activation::leaky ? .1f : activation == Activation::relu ? 0.f : 1.f}; }

    // The second pass, after a kernel that has applied `fused` but not the residual.
    DN_INLINE void finish(int64_t pixels, int channels) const {
        if (is_late() || residual) second_pass(pixels, channels);
    }

  private:
    void second_pass(int64_t pixels, int channels) const;
};

}  // namespace dn::DN_TARGET::engine
