// The activations that have kernels of their own, for a float or a vector of floats. Finite in, finite out.
#pragma once

#include "math/activation.h"

namespace dn::DN_TARGET {

template <class F>
DN_INLINE F held(F x, float low, float high) {
    x = x < low ? F{} + low : x;
    return x > high ? F{} + high : x;
}

// A line from `low` to `high`, which goes on with another slope outside them.
struct Segments {
    float low, high, inner, outer, offset;
    template <class F>
    DN_INLINE F value(F x) const {
        const F middle = held(x, low, high);
        return middle * inner + offset + (x - middle) * outer;
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        const F above = x < high ? dy * inner : dy * outer;
        return x > low ? above : dy * outer;
    }
};

struct Stair {
    // The floor of x / 2. Adding 1.5 * 2^23 rounds to a whole number.
    template <class F>
    static DN_INLINE F level(F x) {
        const F half = x * .5f, nearest = (half + 12582912.f) - 12582912.f;
        return nearest > half ? nearest - 1.f : nearest;
    }
    template <class F>
    DN_INLINE F value(F x) const {
        return level(x) + held(x - 2.f * level(x) - 1.f, 0, 1);
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        return x - 2.f * level(x) > 1.f ? dy : F{};
    }
};

// loggy, and with a steepness of 2, tanh.
struct Loggy {
    float steepness;
    template <class F>
    DN_INLINE F value(F x) const {
        return 2.f * logistic(x * steepness) - 1.f;
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        return Logistic{}.backward(x * steepness, dy * (2 * steepness));
    }
};

// elu and selu.
struct Elu {
    float above, below;
    template <class F>
    DN_INLINE F value(F x) const {
        return x > 0.f ? x * above : (Exp<F>::of(x) - 1.f) * below;
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        return x > 0.f ? dy * above : dy * Exp<F>::of(x) * below;
    }
};

// (1 + tanh(u)) / 2 = logistic(2 u). Past 10 that is 0 or 1 in fp32, and x³ could overflow.
struct Gelu {
    template <class F>
    static DN_INLINE F share(F x) {
        return logistic(x * (1.5957691f + .071354816f * x * x));
    }
    template <class F>
    DN_INLINE F value(F x) const {
        return held(x, -10, INFINITY) * share(held(x, -10, 10));
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        x = held(x, -10, 10);
        const F s = share(x);
        return dy * (s + x * s * (1.f - s) * (1.5957691f + .21406445f * x * x));
    }
};

struct HardMish {
    template <class F>
    DN_INLINE F value(F x) const {
        const F dip = held(x, -2, 0);
        return x > 0.f ? x : dip * (dip * .5f + 1.f);
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        return x > -2.f ? dy * (held(x, -2, 0) + 1.f) : F{};
    }
};

// Calls use(a) with the struct for a curve that takes each value by itself.
template <class Use>
DN_INLINE auto with_curve(Curve curve, Use use) {
    switch (curve) {
        case Curve::revleaky: return use(Piecewise{.1f});
        case Curve::relie: return use(Piecewise{.01f});
        case Curve::ramp: return use(Segments{0, INFINITY, 1.1f, .1f, 0});
        case Curve::relu6: return use(Segments{0, 6, 1, 0, 0});
        case Curve::hardtan: return use(Segments{-1, 1, 1, 0, 0});
        case Curve::lhtan: return use(Segments{0, 1, 1, .001f, 0});
        case Curve::plse: return use(Segments{-4, 4, .125f, .01f, .5f});
        case Curve::stair: return use(Stair{});
        case Curve::loggy: return use(Loggy{1});
        case Curve::tanh: return use(Loggy{2});
        case Curve::elu: return use(Elu{1, 1});
        case Curve::selu: return use(Elu{1.0507f, 1.0507f * 1.6732f});
        case Curve::gelu: return use(Gelu{});
        case Curve::hard_mish: return use(HardMish{});
        default: return with_activation(Activation(curve), use);
    }
}

// The normalize_channels curves, on one pixel: y(c) = part(c) / (0.0001 + the sum of the parts).
// x(c) reads the input. The largest value is a constant to the derivative.
template <class Input>
class Shares {
  public:
    DN_INLINE Shares(Curve curve, Input input, int count) : x(input), channels(count), linear(curve == Curve::normalize_channels) {
        for (int c = 0; c < channels && !linear; ++c) top = most(top, x(c));
        // Both softmaxes work below the largest value, so that no part overflows.
        total = curve == Curve::normalize_channels_softmax ? 1e-4f * expf(-top) : 1e-4f;
        for (int c = 0; c < channels; ++c) total += part(c);
    }
    DN_INLINE float value(int c) const { return part(c) / total; }

    template <class Gradient>
    DN_INLINE float mean_of(Gradient dy) const {
        float mean = 0;
        for (int c = 0; c < channels; ++c) mean += dy(c) * value(c);
        return mean;
    }
    DN_INLINE float slope(int c) const { return linear ? (x(c) > 0) / total : value(c); }

  private:
    Input x;
    int channels;
    bool linear;
    float top = -INFINITY, total;

    DN_INLINE float part(int c) const { return linear ? most(x(c), 0.f) : expf(x(c) - top); }
};

}  // namespace dn::DN_TARGET
