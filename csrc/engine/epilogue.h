// What follows a convolution's sums: the activation, and then a shortcut's other input.
// Linear, leaky and relu are applied in registers. The others need too many, so they take a second
// pass over a few pixels that are still in the cache.
#pragma once

#include "cpu/vec.h"
#include "engine/engine.h"
#include "engine/team.h"

namespace dn::DN_TARGET::engine {

// For slopes from 0 to 1. It compiles to a product and a maximum.
DN_INLINE Vec leaky(Vec x, Vec slope) {
    const Vec scaled = x * slope;
#if defined(__AVX512F__)
    return _mm512_maskz_max_ps(0xffff, scaled, x);
#elif defined(__AVX2__)
    return _mm256_max_ps(scaled, x);
#else
    return scaled > x ? scaled : x;
#endif
}

// Some channels of a convolution's output, from some pixel on.
struct Target {
    float* data;
    int64_t stride;
    Activation activation;
    const float* residual;  // or null
    int64_t residual_stride;

    static Target of(const View& y, Activation activation, const View& residual) {
        return {y.at<float>(0), y.stride, activation, static_cast<const float*>(residual.data), residual.stride};
    }
    static Target plain(float* data, int64_t stride) { return {data, stride, Activation::linear, nullptr, 0}; }

    DN_INLINE Target from(int64_t pixel, int channel) const {
        const float* other = residual ? residual + pixel * residual_stride + channel : nullptr;
        return {data + pixel * stride + channel, stride, activation, other, residual_stride};
    }

    DN_INLINE bool is_smooth() const { return activation > Activation::relu; }
    // What a kernel applies in registers.
    DN_INLINE float slope() const { return activation == Activation::leaky ? .1f : activation == Activation::relu ? 0.f : 1.f; }

    // The second pass, after a kernel that has applied the slope but not the residual.
    DN_INLINE void finish(int64_t pixels, int channels) const {
        if (is_smooth() || residual) second_pass(pixels, channels);
    }

  private:
    void second_pass(int64_t pixels, int channels) const;
};

}  // namespace dn::DN_TARGET::engine
